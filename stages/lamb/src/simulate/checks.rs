//! What `simulate-lamb` refuses, and what it says to change.

use shmake_core::{Check, Problem};
use shmake_signal::distance;

use super::SimulateLamb;
use crate::crack::{Crack, Sweep};
use crate::mesh::Mesh;
use crate::shot::Burst;

/// Cells along the shortest wave: by default, and the fewest that keep its group speed within 5 %.
const CELLS: f64 = 20.0;
const FEWEST_CELLS: f64 = 12.0;

const MAX_CRACKS: usize = 10_000;
const MAX_CELLS: f64 = 2.5e7;
const MAX_STEPS: f64 = 1e6;
const MAX_VALUES: f64 = 1e8;

/// With two digits, rounded down.
fn rounded(length: f64) -> f64 {
    let exponent = length.log10().floor() as i32 - 1;
    format!("{}e{exponent}", (length / 10f64.powi(exponent) + 1e-9).floor()).parse().unwrap_or(length)
}

impl SimulateLamb {
    /// Reports what is wrong, fills in the grid, and says whether all is sound.
    pub(super) fn is_sound(&mut self, check: &mut Check) -> bool {
        // Each of these takes for granted what the ones before it have checked.
        let steps: [fn(&mut Self, &mut Check); 6] = [
            Self::check_fields,
            |stage, check| stage.check_places(check),
            |stage, check| stage.check_burst(check),
            Self::check_grid,
            |stage, check| stage.check_clearance(check),
            |stage, check| stage.check_size(check),
        ];
        for step in steps {
            step(self, check);
            if !check.problems.is_empty() {
                return false;
            }
        }
        true
    }

    /// The fields, each on its own.
    fn check_fields(&mut self, check: &mut Check) {
        self.plate.check(check);
        self.sensors.check(check, self.diameter);
        check.positive("diameter", self.diameter);
        check.positive("burst.frequency", self.burst.frequency);
        check.require(self.burst.cycles >= 2.0, "burst.cycles", "be at least 2");
        check.positive("rate", self.rate);
        check.positive("duration", self.duration);
        check.positive("grid", self.grid.unwrap_or(1.0));
        check.require(self.noise >= 0.0, "noise", "be 0 or more");
        check.require((0.0..=100.0).contains(&self.scatter.temperature), "scatter.temperature", "be from 0 to 100");
        check.require(!self.modes.is_empty(), "modes", "hold `s0`, `a0` or both");
        self.modes.sort();
        self.modes.dedup();
        let mut counts = self.cracks.iter().map(Sweep::count);
        let are_few = counts.clone().fold(0, usize::saturating_add) <= MAX_CRACKS;
        check.require(are_few, "cracks", &format!("make at most {MAX_CRACKS} cracks"));
        check.require(counts.all(|count| count > 0), "cracks", "not hold an empty list");
        let have_length = !are_few || self.cracks().iter().all(|crack| crack.length > 0.0);
        check.require(have_length, "cracks", "be longer than 0; an intact record is always made");
    }

    /// Whether the sensors and cracks lie on the plate.
    fn check_places(&self, check: &mut Check) {
        let (sensors, cracks, radius) = (self.sensors.points(), self.cracks(), self.diameter / 2.0);
        let [x, y] = self.plate.size.map(|side| side / 2.0);
        let off = |what: String, field| {
            let problem = Problem::new(format!("{what} is off the plate, which spans ±{x} m in x and ±{y} m in y"));
            problem.hint("move it, or raise `plate.size`; the origin is the plate's centre").field(field)
        };
        if let Some(at) = sensors.iter().position(|&centre| !self.plate.holds(centre, radius)) {
            check.problem(off(
                format!("sensor {} at [{:.4}, {:.4}]", at + 1, sensors[at][0], sensors[at][1]),
                "sensors",
            ));
        }
        if let Some(crack) = cracks.iter().find(|crack| crack.tips().iter().any(|&tip| !self.plate.holds(tip, 0.0))) {
            check.problem(off(format!("a tip of the crack `{crack}`"), "cracks"));
        }
    }

    /// Whether the cracks keep off the sensors, and differ from each other.
    fn check_clearance(&self, check: &mut Check) {
        let (sensors, cracks) = (self.sensors.points(), self.cracks());
        let margin = self.diameter / 2.0 + self.modes.iter().map(|&mode| self.spacing(mode)).fold(0.0, f64::max) * 3.0;
        let under = |crack: &Crack| sensors.iter().position(|&centre| crack.distance(centre) < margin);
        if let Some((crack, at)) = cracks.iter().find_map(|crack| Some((crack, under(crack)?))) {
            let problem = Problem::new(format!("the crack `{crack}` touches sensor {}", at + 1));
            check.problem(problem.hint("move one of them, or shorten the crack").field("cracks"));
        }
        let turned = |crack: &Crack| Crack { angle: crack.angle.rem_euclid(180.0), ..*crack };
        check.distinct("cracks", &Vec::from_iter(cracks.iter().map(turned)));
    }

    /// Whether the theory and the rate suit the burst, and the record is long enough to hear it.
    fn check_burst(&self, check: &mut Check) {
        let (Burst { frequency, cycles }, highest) = (self.burst, self.plate.highest_frequency());
        if frequency > highest {
            let problem =
                Problem::new("the plate is too thick for this burst: its waves are no longer S0 and A0 alone");
            let hint = format!("set `burst.frequency` to at most {} Hz, or check `plate.thickness`", rounded(highest));
            return check.problem(problem.hint(hint).field("burst.frequency"));
        }
        let top = self.burst.top();
        let rule = format!("be above {:.0} Hz, twice the burst's highest frequency", 2.0 * top);
        check.require(self.rate > 2.0 * top, "rate", &rule);

        let sensors = self.sensors.points();
        let longest = self.sensors.paths().iter().map(|&[a, b]| distance(sensors[a], sensors[b])).fold(0.0, f64::max);
        for &mode in &self.modes {
            let needed = longest / self.plate.group_speed(mode, frequency) + cycles / frequency;
            let fact =
                format!("at {frequency} Hz, the burst takes {needed:.2e} s to pass the furthest sensor as {mode:?}");
            // A record may end before the slower mode, to keep the faster one apart.
            match self.duration >= needed {
                false if mode == self.modes[0] => {
                    return check.require(false, "duration", &format!("be longer: {fact}"));
                }
                false => check.notes.push(format!("{fact}, so the record misses some of it")),
                true => {}
            }
        }
    }

    /// Fills in the grid, or checks that it resolves the waves, the sensors and the cracks.
    fn check_grid(&mut self, check: &mut Check) {
        let widest = self.modes.iter().map(|&mode| self.widening(mode)).fold(0.0, f64::max);
        let shortest = self.cracks().iter().map(|crack| crack.length).fold(f64::INFINITY, f64::min);
        let needs = [
            ("the shortest wave", self.shortest_wave(), FEWEST_CELLS),
            ("a sensor", self.diameter, 2.0 * widest),
            ("the shortest crack", shortest, 2.0 * widest),
        ];
        let (what, length, cells) = needs.into_iter().fold(needs[0], |a, b| if b.1 / b.2 < a.1 / a.2 { b } else { a });
        let usual = rounded((self.shortest_wave() / CELLS).min(length / cells));
        let grid = *self.grid.get_or_insert(usual);
        if grid * cells > length * (1.0 + 1e-9) {
            let problem =
                Problem::new(format!("a grid of {grid} m is too coarse for {what}, of {} m", rounded(length)));
            check.problem(problem.hint(format!("set `grid` to at most {}", rounded(length / cells))).field("grid"));
        }
    }

    fn check_size(&self, check: &mut Check) {
        let meshes = self.meshes();
        let most = |of: &dyn Fn(&Mesh) -> f64| meshes.iter().map(of).fold(0.0, f64::max);
        let samples = self.rate * self.duration;
        let limits = [
            (
                most(&|mesh| self.steps_per_sample(mesh)) * samples,
                MAX_STEPS,
                "time steps",
                "duration",
                "lower it; it is in seconds",
            ),
            (
                self.sensors.paths().len() as f64 * samples,
                MAX_VALUES,
                "samples in a record",
                "rate",
                "lower it, or `duration`",
            ),
            (
                most(&Mesh::count),
                MAX_CELLS,
                "cells",
                "grid",
                "widen it, or use `edges: absorbing`; lengths are in metres",
            ),
        ];
        if let Some((count, limit, what, field, hint)) = limits.into_iter().find(|(count, limit, ..)| count > limit) {
            let problem =
                Problem::new(format!("this `{field}` needs {count:.1e} {what}, and the limit is {limit:.1e}"));
            check.problem(problem.hint(hint).field(field));
        }
    }
}
