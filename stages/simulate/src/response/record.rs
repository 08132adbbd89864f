//! One record: every load drawn, answered and summed.

use nalgebra::{Rotation3, Vector3};
use shmake_core::{Context, Result, Seed};
use shmake_data::Channel;
use shmake_eigen::{Failure, Mat, Modes};

use super::grid::Oscillator;
use super::{Complex, Grid, Load, Sampling, Scatter, Sea, Waves};
use crate::frame::{Motion, Place, System, unsolved};
use crate::model::Model;

/// A sea repeats after no fewer than this many peak periods, so that its peak is resolved in short records.
const SEA_PERIODS: f64 = 50.0;

pub enum Sensor {
    Accelerometer(Place),
    /// The height of the water's surface at the origin.
    WaveGauge,
}

impl Sensor {
    pub const WAVE_GAUGE: &str = "sea";

    pub fn channel(&self) -> Channel {
        match self {
            Sensor::Accelerometer(place) if place.direction().is_some() => Channel::new(&place.name, "m/s2"),
            Sensor::Accelerometer(place) => Channel::new(&place.name, "rad/s2"),
            Sensor::WaveGauge => Channel::new(Sensor::WAVE_GAUGE, "m"),
        }
    }

    fn motion(&self) -> Option<Motion> {
        if let Sensor::Accelerometer(place) = self { Some(place.motion) } else { None }
    }
}

/// One case, reduced to the modes that a simulation needs.
pub struct Basis<'a> {
    system: System<'a>,
    modes: Modes,
    /// `[mode, sensor]`.
    at_sensors: Mat<f64>,
}

impl<'a> Basis<'a> {
    /// The lowest `count` modes, and residual vectors for the sensors and the `loaded` places.
    pub fn new(
        system: System<'a>,
        count: usize,
        sensors: &[Sensor],
        loaded: &[&Place],
        cx: &dyn Context,
    ) -> Result<Self> {
        const MEND: &str = "lower `band` or `rate`, or the structure's `elements_per_member`";
        let motions: Vec<Motion> =
            sensors.iter().filter_map(Sensor::motion).chain(loaded.iter().map(|place| place.motion)).collect();
        if !system.pencil.has_room_for(motions.len()) {
            return Err(unsolved(Failure::TooLarge, "use fewer sensors and loaded places, or a coarser mesh"));
        }
        let modes = system.lowest(count, MEND, cx)?;
        let modes = system.pencil.enrich(modes, system.forces(&motions)).map_err(|failure| unsolved(failure, MEND))?;
        let mut at_sensors = Mat::zeros(modes.omega.len(), sensors.len());
        for (at, motion) in sensors.iter().enumerate().filter_map(|(at, sensor)| Some((at, sensor.motion()?))) {
            at_sensors.col_as_slice_mut(at).copy_from_slice(&system.in_modes(&motion, &modes));
        }
        Ok(Basis { system, modes, at_sensors })
    }

    /// In rad/s.
    pub fn first_mode(&self) -> Option<f64> {
        self.modes.omega.first().copied()
    }
}

/// What all records of a simulation share.
pub struct Recipe<'a> {
    pub model: &'a Model,
    pub loads: &'a [Load],
    pub sensors: &'a [Sensor],
    pub sampling: Sampling,
    pub scatter: Scatter,
}

impl Recipe<'_> {
    /// The shortest period of the stationary loads' grid, in seconds.
    pub fn least_period(loads: &[Load]) -> f64 {
        let period = |load: &Load| if let Load::Waves(waves) = load { SEA_PERIODS * waves.period } else { 0.0 };
        loads.iter().map(period).fold(0.0, f64::max)
    }

    /// The true signals, as `[sensor][sample]`. `places` has an entry for each load, which is `None` for a sea.
    /// `warming` is in kelvin, besides the scatter.
    pub fn record(
        &self,
        basis: &Basis,
        places: &[Option<&Place>],
        warming: f64,
        seed: Seed,
        cx: &dyn Context,
    ) -> Result<Vec<Vec<f64>>> {
        let (stiffening, damping) = self.scatter.weather(self.model.thermal, seed);
        let stiffening = stiffening * (self.model.thermal * warming).exp();
        let oscillator = |omega: &f64| {
            let omega = omega * stiffening.sqrt();
            Oscillator { stiffness: omega * omega, damping: damping * self.model.damping.coefficient(omega) }
        };
        let modes: Vec<Oscillator> = basis.modes.omega.iter().map(oscillator).collect();
        let mut signals = vec![vec![0.0; self.sampling.samples]; self.sensors.len()];
        let (transient, stationary) =
            (Grid::transient(self.sampling), Grid::stationary(self.sampling, Self::least_period(self.loads)));
        let mut sea = None;
        for (at, (load, place)) in self.loads.iter().zip(places).enumerate() {
            let earlier = self.loads[..at].iter().filter(|other| other.name() == load.name()).count();
            let random = &mut seed.with(load.name()).with_number(earlier).generator();
            let draw = self.scatter.draw(random);
            if let Load::Waves(waves) = load {
                let water = load.water(basis.system.frame, "load")?;
                let (height, direction) = (waves.height * draw.size, waves.direction + draw.tilt[0].to_degrees());
                sea.get_or_insert_with(|| Sea::calm(water, stationary.period()))
                    .add_jonswap(&Waves { height, direction, ..*waves }, random);
            } else if let Some(place) = place {
                let grid = if load.start().is_some() { &transient } else { &stationary };
                let lines = load.lines(grid, self.sampling.rate, &draw, random);
                let shares = basis.system.in_modes(&tilted(place, draw.tilt), &basis.modes);
                let force = |mode: usize, first: usize, force: &mut [Complex]| {
                    force.iter_mut().zip(&lines[first..]).for_each(|(force, line)| *force = line * shares[mode]);
                };
                grid.respond(&modes, &basis.at_sensors, &force, &mut signals, cx)?;
            }
        }
        if let Some(sea) = sea {
            let lines = sea.modal_forces(&basis.system, &basis.modes, stationary.lines(), cx)?;
            let force = |mode: usize, first: usize, force: &mut [Complex]| {
                force.fill(Complex::ZERO);
                force.iter_mut().zip(lines[mode].iter().skip(first)).for_each(|(force, line)| *force = *line);
            };
            stationary.respond(&modes, &basis.at_sensors, &force, &mut signals, cx)?;
            if let Some(gauge) = self.sensors.iter().position(|sensor| matches!(sensor, Sensor::WaveGauge)) {
                let within = sea.waves.iter().filter(|wave| wave.line < stationary.lines());
                stationary.sample(within.map(|wave| (wave.line, wave.amplitude / 2.0)), &mut signals[gauge]);
            }
        }
        Ok(signals)
    }
}

/// A force's motion, turned by `tilt` about two axes across it. Moments are not turned.
fn tilted(place: &Place, tilt: [f64; 2]) -> Motion {
    let Some(direction) = place.direction() else { return place.motion };
    let across = direction.cross(&Vector3::ith(direction.iamin(), 1.0)).normalize();
    let turn = Rotation3::new(across * tilt[0] + direction.cross(&across) * tilt[1]);
    Motion::along(place.motion.joint, place.offset, turn * direction)
}
