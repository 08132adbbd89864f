//! What differs from one record to the next. Nothing here knows the case, so it is drawn alike for all.

use rand::RngExt;
use rand_distr::StandardNormal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{Check, Generator, Seed};

use super::Load;

/// Standard deviations of what is drawn anew for each record. Shares are of a log-normal factor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Scatter {
    /// Of each load's force or wave height, as a share.
    pub load: f64,
    /// Of a pulse's length, as a share.
    pub length: f64,
    /// Of a load's start, in seconds.
    pub start: f64,
    /// Of a force's or a sea's direction, in degrees.
    pub direction: f64,
    /// Of the temperature, in kelvin. It changes the stiffness by the structure's `thermal`.
    pub temperature: f64,
    /// Of the damping, as a share.
    pub damping: f64,
    /// Of each sensor's `noise`, as a share.
    pub noise: f64,
}

/// One load's departure from its settings in one record.
pub struct Draw {
    pub size: f64,
    pub length: f64,
    pub delay: f64,
    /// In radians, about two axes across the load. A sea uses the first.
    pub tilt: [f64; 2],
}

pub fn normal(random: &mut Generator) -> f64 {
    random.sample(StandardNormal)
}

/// A log-normal factor whose median is 1.
fn factor(share: f64, random: &mut Generator) -> f64 {
    (share * normal(random)).exp()
}

impl Scatter {
    pub fn check(&self, check: &mut Check, loads: &[Load], noise: f64) {
        for (name, share) in
            [("load", self.load), ("length", self.length), ("damping", self.damping), ("noise", self.noise)]
        {
            check.require((0.0..=1.0).contains(&share), &format!("scatter.{name}"), "be a share from 0 to 1");
        }
        check.require(self.start >= 0.0, "scatter.start", "be 0 or more");
        check.require((0.0..=180.0).contains(&self.direction), "scatter.direction", "be from 0 to 180");
        check.require((0.0..=100.0).contains(&self.temperature), "scatter.temperature", "be from 0 to 100");
        let pulses = loads.iter().any(|load| load.pulse_length().is_some());
        check.require(self.length == 0.0 || pulses, "scatter.length", "be left out when no load is a pulse");
        let starts = loads.iter().any(|load| load.start().is_some());
        check.require(self.start == 0.0 || starts, "scatter.start", "be left out when no load has a start");
        check.require(self.noise == 0.0 || noise > 0.0, "scatter.noise", "be left out when there is no `noise`");
    }

    pub fn draw(&self, random: &mut Generator) -> Draw {
        Draw {
            size: factor(self.load, random),
            length: factor(self.length, random),
            delay: self.start * normal(random),
            tilt: [(); 2].map(|()| self.direction.to_radians() * normal(random)),
        }
    }

    /// The factors on stiffness and on damping in one record.
    pub fn weather(&self, thermal: f64, record: Seed) -> (f64, f64) {
        let random = &mut record.with("weather").generator();
        ((thermal * self.temperature * normal(random)).exp(), factor(self.damping, random))
    }

    /// What a sensor makes of the true `signal`: noise of this RMS and, with the chance `faults`, a fault.
    pub fn measure(&self, signal: &mut [f64], noise: f64, faults: f64, sensor: Seed) {
        if noise > 0.0 {
            let random = &mut sensor.with("noise").generator();
            let level = noise * factor(self.noise, random);
            signal.iter_mut().for_each(|x| *x += level * normal(random));
        }
        let random = &mut sensor.with("fault").generator();
        if !random.random_bool(faults) {
            return;
        }
        let peak = signal.iter().fold(0.0, |peak: f64, x| peak.max(x.abs()));
        match random.random_range(0..3) {
            0 => signal.fill(0.0),
            1 => signal.iter_mut().for_each(|x| *x = x.max(-0.2 * peak).min(0.2 * peak)),
            _ => (0..5).for_each(|_| signal[random.random_range(0..signal.len())] += 0.8 * peak),
        }
    }
}
