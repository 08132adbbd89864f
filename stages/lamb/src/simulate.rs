//! The `simulate-lamb` stage.

use rand::RngExt;
use rand_distr::StandardNormal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{
    About, Check, Context, Input, Main, Outline, Output, Problem, Progress, Result, Stage, Type, Whole, Work, cores,
};
use shmake_data::{Axis, Channel, Layout, Part};
use shmake_signal::Array;

use crate::crack::{self, COLUMNS, Crack, Sweep};
use crate::mesh::Mesh;
use crate::plate::{Mode, Plate};
use crate::shot::{Burst, Stand};

/// Cells along the shortest wave: by default, and the fewest that keep its group speed within 5 %.
const CELLS: f64 = 20.0;
const FEWEST_CELLS: f64 = 12.0;
/// The pull on an actuator's rim in N/m, times microstrain in a strain.
const GAIN: f64 = 1e3 * 1e6;
/// Standard deviations at which a temperature's draw is cut off, so that one time step suits all records.
const WIDEST_DRAW: f64 = 4.0;

const MAX_CRACKS: usize = 10_000;
const MAX_CELLS: f64 = 2.5e7;
const MAX_STEPS: f64 = 1e6;
const MAX_VALUES: f64 = 1e8;

/// Simulates pitch-catch signals on a plate, intact and with cracks, by solving its wave equations in time.
///
/// Each sensor in turn sends a burst to the later ones, which gives the channels `1-2`, `1-3`, ..., `2-3`,
/// ... in microstrain. There is one record of the intact plate and one of each crack, with the columns
/// `case` (`intact` or `crack`), `length`, `angle`, `x` and `y`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SimulateLamb {
    plate: Plate,
    /// Where the sensors are. They are discs on one face of the plate.
    sensors: Array,
    /// Of the sensors, in metres.
    #[serde(default = "default_diameter")]
    diameter: f64,
    burst: Burst,
    /// Straight cracks through the plate, whose faces carry no load: one mapping, or a list of them.
    #[serde(default)]
    cracks: Vec<Sweep>,
    /// In hertz.
    rate: f64,
    /// In seconds.
    duration: f64,
    /// The modes that are sent and heard.
    #[serde(default = "both")]
    modes: Vec<Mode>,
    /// The side of a cell, in metres: a twentieth of the shortest wave unless given. Beside A0, the longer
    /// waves of S0 get cells up to twice as wide.
    grid: Option<f64>,
    /// The RMS of the sensors' white noise, in microstrain.
    #[serde(default)]
    noise: f64,
    #[serde(default)]
    scatter: Scatter,
    /// Records are named `<name>/intact` and like `<name>/l0.02_a30_x0_y0`.
    #[serde(default = "default_name")]
    name: String,
}

/// Standard deviations of what is drawn anew for each record.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Scatter {
    /// Of the temperature, in kelvin. It changes the stiffness by the plate's `thermal`.
    temperature: f64,
}

fn default_diameter() -> f64 {
    0.005
}

fn both() -> Vec<Mode> {
    vec![Mode::S0, Mode::A0]
}

fn default_name() -> String {
    "plate".into()
}

/// With two digits, rounded down.
fn rounded(length: f64) -> f64 {
    let exponent = length.log10().floor() as i32 - 1;
    format!("{}e{exponent}", (length / 10f64.powi(exponent) + 1e-9).floor()).parse().unwrap_or(length)
}

impl SimulateLamb {
    fn samples(&self) -> usize {
        (self.rate * self.duration).round() as usize
    }

    fn cracks(&self) -> Vec<Crack> {
        self.cracks.iter().flat_map(Sweep::cracks).collect()
    }

    fn wavelength(&self, mode: Mode) -> f64 {
        self.plate.wavelengths(mode, self.burst.frequency)[0]
    }

    fn shortest_wave(&self) -> f64 {
        self.modes.iter().map(|&mode| self.wavelength(mode)).fold(f64::INFINITY, f64::min)
    }

    fn spacing(&self, mode: Mode) -> f64 {
        let grid = self.grid.expect("the grid is filled in when the stage is checked");
        grid * (self.wavelength(mode) / self.shortest_wave()).min(2.0)
    }

    fn stiffest(&self) -> Plate {
        self.plate.warmed((WIDEST_DRAW * self.scatter.temperature).copysign(self.plate.thermal))
    }

    fn meshes(&self) -> Vec<Mesh> {
        let (sensors, cracks) = (self.sensors.points(), self.cracks());
        let reach = self.stiffest().speed() * self.duration + self.diameter;
        let mesh =
            |&mode| Mesh::new(&self.plate, mode, [self.spacing(mode), self.burst.frequency, reach], &sensors, &cracks);
        self.modes.iter().map(mesh).collect()
    }

    fn steps_per_sample(&self, mesh: &Mesh) -> f64 {
        (1.001 / (self.rate * self.stiffest().stable_step(mesh.mode, mesh.spacing))).ceil()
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
    }

    /// Whether the sensors and cracks lie on the plate, and apart.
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
        let margin = radius + self.modes.iter().map(|&mode| self.spacing(mode)).fold(0.0, f64::max) * 1.5;
        let under = |crack: &Crack| sensors.iter().position(|&centre| crack.distance(centre) < margin);
        if let Some((crack, at)) = cracks.iter().find_map(|crack| Some((crack, under(crack)?))) {
            let problem = Problem::new(format!("the crack `{crack}` touches sensor {}", at + 1));
            check.problem(problem.hint("move one of them, or shorten the crack").field("cracks"));
        }
        check.require(
            cracks.iter().all(|crack| crack.length > 0.0),
            "cracks",
            "be longer than 0; an intact record is always made",
        );
        check.distinct("cracks", &cracks);
    }

    /// Whether the theory, the grid and the rate resolve the burst, the sensors and the cracks.
    fn check_resolution(&self, check: &mut Check, grid: f64) {
        let highest = self.plate.highest_frequency();
        if self.burst.frequency > highest {
            let problem =
                Problem::new("the plate is too thick for this burst: its waves are no longer S0 and A0 alone");
            let hint = format!("set `burst.frequency` to at most {} Hz, or check `plate.thickness`", rounded(highest));
            return check.problem(problem.hint(hint).field("burst.frequency"));
        }
        let top = self.burst.top();
        let rule = format!("be above {:.0} Hz, twice the burst's highest frequency", 2.0 * top);
        check.require(self.rate > 2.0 * top, "rate", &rule);
        let rule = format!("be longer than the burst, which lasts {:.3e} s", self.burst.cycles / self.burst.frequency);
        check.require(self.duration * self.burst.frequency > self.burst.cycles, "duration", &rule);

        let widest = self.modes.iter().map(|&mode| self.spacing(mode) / grid).fold(0.0, f64::max);
        let shortest =
            self.cracks().iter().map(|crack| crack.length).filter(|&length| length > 0.0).fold(f64::INFINITY, f64::min);
        let needs = [
            ("the shortest wave", self.shortest_wave(), FEWEST_CELLS),
            ("a sensor", self.diameter, 2.0 * widest),
            ("the shortest crack", shortest, 2.0 * widest),
        ];
        let tightest = needs.into_iter().min_by(|a, b| (a.1 / a.2).total_cmp(&(b.1 / b.2)));
        if let Some((what, length, cells)) = tightest.filter(|(_, length, cells)| grid * cells > length * (1.0 + 1e-9))
        {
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

    fn layout(&self) -> Layout {
        let channel = |&[from, to]: &[usize; 2]| Channel::new(format!("{}-{}", from + 1, to + 1), "microstrain");
        Layout {
            channels: self.sensors.paths().iter().map(channel).collect(),
            axis: Axis::Time { rate: self.rate },
            labels: COLUMNS.map(String::from).to_vec(),
        }
    }

    fn record(&self, crack: Option<Crack>, stands: &[Stand], progress: &Progress, cx: &dyn Context) -> Result<Part> {
        let name = format!("{}/{}", self.name, crack.map_or("intact".into(), |crack| crack.to_string()));
        let mut generator = cx.seed().with(&name).generator();
        let mut draw = || generator.sample::<f64, _>(StandardNormal);
        let plate = self.plate.warmed(self.scatter.temperature * draw().clamp(-WIDEST_DRAW, WIDEST_DRAW));
        let cuts: Vec<_> = stands.iter().map(|stand| stand.mesh.cuts(crack)).collect();
        let shots = cores::try_map((self.sensors.count() - 1) * stands.len(), |shot| {
            let (actuator, mode) = (shot / stands.len(), shot % stands.len());
            progress.step(|| stands[mode].fire(&plate, &cuts[mode], actuator, cx))
        })?;
        let strains = shots
            .chunks_exact(stands.len())
            .flat_map(|modes| (0..modes[0].len()).map(|at| modes.iter().map(|heard| heard[at]).sum::<f64>()));
        let values = strains.map(|strain| (GAIN * strain + self.noise * draw()) as f32).collect();
        Ok(Part::whole(name, self.layout(), crack::labels(crack), values))
    }
}

impl Stage for SimulateLamb {
    fn about() -> About {
        About::new("simulate-lamb", 1, &[], Type::Signals)
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        let outline = Outline::records(Some(COLUMNS.map(String::from).to_vec()));
        self.check_fields(check);
        if !check.problems.is_empty() {
            return outline;
        }
        let grid = self.grid.unwrap_or_else(|| rounded(self.shortest_wave() / CELLS));
        self.grid = Some(grid);
        self.check_resolution(check, grid);
        self.check_places(check);
        if check.problems.is_empty() {
            self.check_size(check);
        }
        if check.problems.is_empty() {
            check.notes.extend(self.meshes().iter().map(|mesh| {
                let (Mesh { mode, spacing, cells: [x, y], .. }, steps) = (mesh, self.steps_per_sample(mesh) as usize);
                format!("{mode:?}: {x} x {y} cells of {:.3} mm, {} steps", spacing * 1e3, steps * (self.samples() - 1))
            }));
        }
        Outline { channels: Some(self.sensors.paths().len()), samples: Some(self.samples()), ..outline }
    }

    fn work(&self) -> Work<'_> {
        Work::Whole(self)
    }

    fn is_random(&self) -> bool {
        self.noise + self.scatter.temperature > 0.0
    }

    /// Each core holds one grid of up to eight fields; this allows for four cores.
    fn memory(&self, _: u64) -> u64 {
        let cells = self.meshes().iter().map(Mesh::count).fold(0.0, f64::max) as u64;
        4 * (32 * cells + 24 * (self.sensors.paths().len() * self.samples()) as u64)
    }
}

impl Whole for SimulateLamb {
    fn run(&self, _: &[Input], cx: &dyn Context) -> Result<Output> {
        let (sensors, meshes) = (self.sensors.points(), self.meshes());
        let stand = |mesh| {
            let steps = self.steps_per_sample(mesh);
            Stand {
                mesh,
                burst: self.burst,
                sensors: &sensors,
                diameter: self.diameter,
                strips: mesh.strips(&sensors, self.diameter),
                samples: self.samples(),
                step: 1.0 / (self.rate * steps),
                steps_per_sample: steps as usize,
            }
        };
        let stands: Vec<Stand> = meshes.iter().map(stand).collect();
        let cases: Vec<Option<Crack>> = [None].into_iter().chain(self.cracks().into_iter().map(Some)).collect();
        let progress = Progress::new(cases.len() * (sensors.len() - 1) * stands.len(), cx);
        let kept = cores::try_map(cases.len(), |at| cx.keep(&self.record(cases[at], &stands, &progress, cx)?))?;
        Ok(Output::new(Main::Signals(kept)))
    }
}
