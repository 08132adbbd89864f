use std::f64::consts::{PI, TAU};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{Check, Generator, Label, Problem};

use super::scatter::{Draw, normal};
use super::{Complex, Grid};
use crate::frame::{Frame, Place, Water};

/// The most sensors, and the most places that a load visits. Each adds a residual vector to the modes.
const MAX_PLACES: usize = 1000;

/// A load. `at` is a joint or point and a direction, such as `53x`; `rx`, `ry` and `rz` take moments.
/// Several places, in a list or by `*`, are loaded in turn, each in records of its own, which get the
/// column `point`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Load {
    /// One impact on the structure at rest.
    HalfSine {
        at: Vec<Label>,
        /// In newtons.
        peak: f64,
        /// In seconds.
        length: f64,
        /// When it begins, in seconds.
        #[serde(default)]
        start: f64,
    },
    /// Equal half-sine impacts at even intervals, on the structure at rest.
    PulseTrain {
        at: Vec<Label>,
        /// In newtons.
        peak: f64,
        /// Of each pulse, in seconds.
        length: f64,
        /// From one pulse to the next, in seconds.
        period: f64,
        /// When the first begins, in seconds.
        #[serde(default)]
        start: f64,
    },
    /// A sine that begins on the structure at rest.
    Sine {
        at: Vec<Label>,
        /// In newtons.
        peak: f64,
        /// In hertz.
        frequency: f64,
        /// When it begins, in seconds.
        #[serde(default)]
        start: f64,
    },
    /// A Gaussian force with a flat spectrum, which has been acting since long before the record.
    WhiteNoise {
        at: Vec<Label>,
        /// In newtons.
        rms: f64,
        /// Where its spectrum ends, in hertz; half the rate unless given.
        band: Option<f64>,
    },
    Waves(Waves),
}

/// A long-crested JONSWAP sea, which has been running since long before the record. It needs the
/// structure's `water`. The flows of several seas add up before they load the members.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Waves {
    /// The significant height, in metres.
    pub height: f64,
    /// The period at the spectrum's peak, in seconds.
    pub period: f64,
    /// The peak enhancement factor; 1 gives the Pierson-Moskowitz spectrum.
    #[serde(default = "usual_gamma")]
    pub gamma: f64,
    /// Where the waves run to, in degrees from `x` towards `y`.
    #[serde(default)]
    pub direction: f64,
}

fn usual_gamma() -> f64 {
    3.3
}

impl Load {
    pub fn name(&self) -> &'static str {
        match self {
            Load::HalfSine { .. } => "half-sine",
            Load::PulseTrain { .. } => "pulse-train",
            Load::Sine { .. } => "sine",
            Load::WhiteNoise { .. } => "white-noise",
            Load::Waves(_) => "waves",
        }
    }

    pub fn at(&self) -> &[Label] {
        match self {
            Load::HalfSine { at, .. }
            | Load::PulseTrain { at, .. }
            | Load::Sine { at, .. }
            | Load::WhiteNoise { at, .. } => at,
            Load::Waves(_) => &[],
        }
    }

    pub fn is_sea(&self) -> bool {
        matches!(self, Load::Waves(_))
    }

    /// Whether it visits several places in turn.
    pub fn roves(&self) -> bool {
        self.at().len() > 1 || self.at().iter().any(|at| at.contains('*'))
    }

    /// The peak or RMS force, or the height of a sea.
    pub fn size(&self) -> f64 {
        match *self {
            Load::HalfSine { peak, .. } | Load::PulseTrain { peak, .. } | Load::Sine { peak, .. } => peak,
            Load::WhiteNoise { rms, .. } => rms,
            Load::Waves(waves) => waves.height,
        }
    }

    /// `None` for a load that has always been acting.
    pub fn start(&self) -> Option<f64> {
        match *self {
            Load::HalfSine { start, .. } | Load::PulseTrain { start, .. } | Load::Sine { start, .. } => Some(start),
            Load::WhiteNoise { .. } | Load::Waves(_) => None,
        }
    }

    pub fn pulse_length(&self) -> Option<f64> {
        if let Load::HalfSine { length, .. } | Load::PulseTrain { length, .. } = *self { Some(length) } else { None }
    }

    /// The frequency, in hertz, above which the load has next to nothing.
    pub fn reach(&self) -> f64 {
        match *self {
            Load::HalfSine { length, .. } | Load::PulseTrain { length, .. } => 20.0 / length,
            Load::Sine { frequency, .. } => 40.0 * frequency,
            Load::WhiteNoise { band, .. } => 1.25 * band.unwrap_or(0.0),
            Load::Waves(waves) => 16.0 / waves.period,
        }
    }

    /// The path to each load of a list. A lone one is usually written without the list.
    pub fn fields(loads: &[Load], list: &str) -> Vec<String> {
        let position = |at| if loads.len() > 1 { format!("{at}.") } else { String::new() };
        loads.iter().enumerate().map(|(at, load)| format!("{list}.{}{}", position(at), load.name())).collect()
    }

    pub fn check_all(loads: &[Load], check: &mut Check, list: &str) {
        for (load, path) in loads.iter().zip(Load::fields(loads, list)) {
            let field = |name| format!("{path}.{name}");
            check.require(load.start().is_none_or(|start| start >= 0.0), &field("start"), "be 0 or more");
            check.require(load.is_sea() || !load.at().is_empty(), &field("at"), "name a place");
            match *load {
                Load::HalfSine { length, .. } => check.positive(&field("length"), length),
                Load::PulseTrain { length, period, .. } => {
                    check.positive(&field("length"), length);
                    check.require(period >= length, &field("period"), "be at least `length`");
                }
                Load::Sine { frequency, .. } => check.positive(&field("frequency"), frequency),
                Load::WhiteNoise { rms, band, .. } => {
                    check.positive(&field("rms"), rms);
                    check.positive(&field("band"), band.unwrap_or(1.0));
                }
                Load::Waves(waves) => {
                    check.positive(&field("height"), waves.height);
                    check.require((0.2..=100.0).contains(&waves.period), &field("period"), "be from 0.2 to 100");
                    check.require((1.0..=20.0).contains(&waves.gamma), &field("gamma"), "be from 1 to 20");
                }
            }
        }
    }

    /// The places that it visits; none for a sea.
    pub fn places(&self, frame: &Frame, field: &str) -> Result<Vec<Place>, Problem> {
        movable(frame, self.at()).map_err(|problem| problem.field(format!("{field}.at")))
    }

    pub fn water<'a>(&self, frame: &'a Frame, field: &str) -> Result<&'a Water, Problem> {
        let problem = || Problem::new("waves need a structure that stands in water");
        frame.water.as_ref().ok_or_else(|| problem().hint("give the structure `water: {depth: ...}`").field(field))
    }

    /// The lines of one realisation of a point load.
    pub fn lines(&self, grid: &Grid, rate: f64, draw: &Draw, random: &mut Generator) -> Vec<Complex> {
        let size = self.size() * draw.size;
        let start = self.start().map_or(0.0, |start| (start + draw.delay).max(0.0));
        // The Laplace transforms of a sine and of its first half, divided by the period.
        let sine = |s: Complex, omega: f64| size / grid.period() * omega / (s * s + omega * omega) * (-s * start).exp();
        let pulse = |s: Complex, length: f64| sine(s, PI / length) * (1.0 + (-s * length).exp());
        let line = |line: usize| match (self, grid.s(line)) {
            (Load::HalfSine { length, .. }, s) => pulse(s, length * draw.length),
            (Load::PulseTrain { length, period, .. }, s) => {
                pulse(s, length * draw.length) / (1.0 - (-s * period).exp())
            }
            (Load::Sine { frequency, .. }, s) => sine(s, TAU * frequency),
            (Load::WhiteNoise { band, .. }, _) => {
                let filled = (band.unwrap_or(rate / 2.0) * grid.period()).floor().max(1.0);
                let share = if line > 0 && line as f64 <= filled { 0.5 / filled.sqrt() } else { 0.0 };
                Complex::new(normal(random), normal(random)) * size * share
            }
            (Load::Waves(_), _) => unreachable!("a sea is not a point load"),
        };
        (0..grid.lines()).map(line).collect()
    }
}

/// The places that `names` stand for, each once. A pattern passes over those that supports hold.
pub fn movable(frame: &Frame, names: &[Label]) -> Result<Vec<Place>, Problem> {
    let mut all: Vec<Place> = Vec::new();
    for name in names {
        let mut places = frame.places(name)?;
        places.retain(|place| !frame.holds(&place.motion));
        if places.is_empty() {
            return Err(
                Problem::new(format!("`{name}` is held by a support and cannot move")).hint("choose a free joint")
            );
        }
        if all.len() + places.len() > MAX_PLACES {
            let problem = Problem::new(format!("`{name}` brings the places to more than the limit of {MAX_PLACES}"));
            return Err(problem.hint("name fewer, or share them between several stages"));
        }
        if let Some(twice) = places.iter().find(|place| all.iter().any(|other| other.name == place.name)) {
            return Err(Problem::new(format!("`{}` is named twice", twice.name)).hint("remove one"));
        }
        all.extend(places);
    }
    Ok(all)
}
