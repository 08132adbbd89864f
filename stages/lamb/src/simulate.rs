//! The `simulate-lamb` stage.

mod checks;

use rand::RngExt;
use rand_distr::StandardNormal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{
    About, Check, Context, Input, Main, Outline, Output, Progress, Result, Stage, Type, Whole, Work, cores,
};
use shmake_data::{Axis, Channel, Layout, Part};
use shmake_signal::Array;

use crate::crack::{self, COLUMNS, Crack, Sweep};
use crate::mesh::Mesh;
use crate::plate::{Mode, Plate};
use crate::shot::{Burst, Stand};

/// The pull on an actuator's rim in N/m, times microstrain in a strain.
const GAIN: f64 = 1e3 * 1e6;
/// Standard deviations at which a temperature's draw is cut off, so that one time step suits all records.
const WIDEST_DRAW: f64 = 4.0;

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
    /// The side of a cell, in metres: unless given, a twentieth of the shortest wave, or less for small sensors or cracks. Beside A0, the longer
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

    /// How many times as wide as `grid` a mode's cells are.
    fn widening(&self, mode: Mode) -> f64 {
        (self.wavelength(mode) / self.shortest_wave()).min(2.0)
    }

    fn spacing(&self, mode: Mode) -> f64 {
        self.widening(mode) * self.grid.expect("the grid is filled in when the stage is checked")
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
        if !self.is_sound(check) {
            return outline;
        }
        check.notes.extend(self.meshes().iter().map(|mesh| {
            let (Mesh { mode, spacing, cells: [x, y], .. }, steps) = (mesh, self.steps_per_sample(mesh) as usize);
            format!("{mode:?}: {x} x {y} cells of {:.3} mm, {} steps", spacing * 1e3, steps * (self.samples() - 1))
        }));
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
