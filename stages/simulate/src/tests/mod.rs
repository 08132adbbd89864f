//! The two stages, driven by YAML, against closed forms and another solver.

mod beams;
mod damage;
mod loads;
mod oc4;
mod records;
mod refusals;
mod waves;

use std::f64::consts::{PI, TAU};

use shmake_core::testing::{Bench, stage};
use shmake_core::{Input, Stage};
use shmake_data::{Part, Table};

use crate::simulate::SimulateLoad;
use crate::structure::Structure;

const YOUNG: f64 = 210e9;
const SHEAR: f64 = YOUNG / 2.6;
const DENSITY: f64 = 7850.0;

/// `frame:` for the tables that [`Rig::with_tables`] holds, without its closing brace.
const FRAME: &str = "frame: {joints: joints.csv, members: members.csv, sections: sections.csv";

#[derive(Default)]
struct Rig(Bench);

impl Rig {
    fn with_tables(joints: &str, members: &str, sections: &str) -> Rig {
        let files = [("joints.csv", joints), ("members.csv", members), ("sections.csv", sections)];
        Rig(Bench {
            files: files.map(|(name, text)| (name.to_owned(), text.to_owned().into())).into(),
            ..Bench::default()
        })
    }

    /// One steel member `m`, from the joint `root` at the origin to `tip`. `shape` is a header and a row.
    fn member(tip: [f64; 3], fixed: [&str; 2], angle: f64, shape: [&str; 2]) -> Rig {
        let [x, y, z] = tip;
        Rig::with_tables(
            &format!("joint,x,y,z,fixed\nroot,0,0,0,{}\ntip,{x},{y},{z},{}\n", fixed[0], fixed[1]),
            &format!("member,from,to,section,angle\nm,root,tip,s,{angle}\n"),
            &format!("section,youngs_modulus,poisson,density,{}\ns,{YOUNG},0.3,{DENSITY},{}\n", shape[0], shape[1]),
        )
    }

    fn run(&self, stage: Result<Box<dyn Stage>, String>, inputs: &[Input]) -> Result<Input, String> {
        Ok(self.0.input(self.0.run(&*stage?, inputs).map_err(|error| error.to_string())?))
    }

    fn structure(&self, yaml: &str) -> Result<Input, String> {
        self.run(stage::<Structure>(&format!("{{{yaml}}}")), &[])
    }

    /// In hertz, of all cases one after another.
    fn frequencies(&self, yaml: &str) -> Vec<f64> {
        numbers(&self.structure(yaml).unwrap().data.table(None).unwrap(), "frequency")
    }

    fn simulate(&self, structure: &str, load: &str) -> Result<Vec<Part>, String> {
        let records = self.run(stage::<SimulateLoad>(&format!("{{{load}}}")), &[self.structure(structure)?])?.data;
        Ok((0..records.summaries().len()).map(|at| records.part(at).unwrap()).collect())
    }

    /// The channels of the first record.
    fn signals(&self, structure: &str, load: &str) -> Vec<Vec<f64>> {
        channels(&self.simulate(structure, load).unwrap()[0])
    }
}

fn channels(part: &Part) -> Vec<Vec<f64>> {
    part.rows[0].channels(&part.layout).map(|channel| channel.iter().map(|&x| x.into()).collect()).collect()
}

fn numbers(table: &Table, column: &str) -> Vec<f64> {
    table.column(column).unwrap().map(|cell| cell.number().unwrap()).collect()
}

/// A tube's area and second moment of area.
fn tube(diameter: f64, wall: f64) -> (f64, f64) {
    let bore = diameter - 2.0 * wall;
    (PI / 4.0 * (diameter.powi(2) - bore.powi(2)), PI / 64.0 * (diameter.powi(4) - bore.powi(4)))
}

/// The frequency, in hertz, of the Euler-Bernoulli mode with the eigenvalue `root` (1.875 for a cantilever's first).
fn bending(root: f64, length: f64, inertia: f64, mass_per_metre: f64) -> f64 {
    (root / length).powi(2) * (YOUNG * inertia / mass_per_metre).sqrt() / TAU
}

const CANTILEVER_ROOTS: [f64; 3] = [1.875_104_068_7, 4.694_091_133_0, 7.854_757_438_2];

fn rms(signal: &[f64]) -> f64 {
    (signal.iter().map(|x| x * x).sum::<f64>() / signal.len() as f64).sqrt()
}

/// The 2-norm of the difference, as a share of that of `expected`.
fn misfit(found: &[f64], expected: &[f64]) -> f64 {
    assert_eq!(found.len(), expected.len());
    rms(&found.iter().zip(expected).map(|(a, b)| a - b).collect::<Vec<_>>()) / rms(expected)
}

/// The amplitude of the part of `signal` that has `cycles` cycles a sample.
fn amplitude(signal: &[f64], cycles: f64) -> f64 {
    let part =
        |wave: fn(f64) -> f64| -> f64 { (0..).zip(signal).map(|(at, x)| x * wave(TAU * cycles * f64::from(at))).sum() };
    2.0 * part(f64::sin).hypot(part(f64::cos)) / signal.len() as f64
}

/// The zero of `f` between two places where its signs differ.
fn bisect(mut low: f64, mut high: f64, f: impl Fn(f64) -> f64) -> f64 {
    assert!(f(low) * f(high) < 0.0, "no zero is bracketed");
    for _ in 0..60 {
        let middle = (low + high) / 2.0;
        *(if f(middle) * f(low) > 0.0 { &mut low } else { &mut high }) = middle;
    }
    low
}

/// Prints the error too, so that `--nocapture` gives the figures of `docs/simulation.md`.
#[track_caller]
fn assert_small(error: f64, limit: f64, what: &str) {
    println!("{}: off by {error:.1e}: {what}", std::panic::Location::caller());
    assert!(error <= limit, "{what}: off by {error}, and the limit is {limit}");
}

#[track_caller]
fn assert_near(found: f64, expected: f64, share: f64) {
    assert_small((found / expected - 1.0).abs(), share, &format!("{found} against {expected}"));
}

#[track_caller]
fn assert_among(frequencies: &[f64], expected: f64, share: f64) {
    let nearest = frequencies.iter().min_by(|a, b| (*a - expected).abs().total_cmp(&(*b - expected).abs()));
    assert_near(*nearest.unwrap(), expected, share);
}
