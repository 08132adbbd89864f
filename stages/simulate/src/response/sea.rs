//! Linear (Airy) waves in water of even depth.

use std::f64::consts::TAU;

use nalgebra::{Vector2, Vector3};
use rand::RngExt;
use shmake_core::Generator;

use super::{Complex, Waves};
use crate::frame::Water;

const GRAVITY: f64 = 9.80665;
/// The spectrum is used between these multiples of its peak frequency, which hold over 99.5 % of its energy.
const SPAN: [f64; 2] = [0.5, 4.0];
/// The most likely highest of a thousand waves, in significant heights.
const HIGHEST: f64 = 1.86;

/// The surface rises by the real part of `amplitude e^(i (omega t - number heading·x))`.
pub struct Wave {
    /// How many of its periods fit the sea's.
    pub line: usize,
    pub omega: f64,
    /// In rad/m.
    number: f64,
    heading: Vector2<f64>,
    pub amplitude: Complex,
}

/// A sum of waves that repeats after `period` seconds.
pub struct Sea {
    pub water: Water,
    pub period: f64,
    pub waves: Vec<Wave>,
}

impl Sea {
    pub fn calm(water: &Water, period: f64) -> Sea {
        Sea { water: *water, period, waves: Vec::new() }
    }

    /// The regular wave that stands for a sea in design.
    pub fn design(waves: &Waves, water: &Water) -> Sea {
        let mut sea = Sea::calm(water, waves.period);
        sea.add_wave(1, (HIGHEST * waves.height / 2.0).into(), waves.direction);
        sea
    }

    /// `direction` is in degrees.
    pub fn add_wave(&mut self, line: usize, amplitude: Complex, direction: f64) {
        let omega = TAU * line as f64 / self.period;
        let (sin, cos) = direction.to_radians().sin_cos();
        let number = wave_number(omega, self.water.depth);
        self.waves.push(Wave { line, omega, number, heading: Vector2::new(cos, sin), amplitude });
    }

    /// Adds a wave of random phase on every line, with the JONSWAP spectrum `f⁻⁵ exp(-1.25 f⁻⁴) γ^r`, where `f`
    /// is in peak frequencies, scaled so that four standard deviations of the surface are the height.
    pub fn add_jonswap(&mut self, waves: &Waves, random: &mut Generator) {
        let peak = self.period / waves.period;
        let lines = (SPAN[0] * peak).ceil() as usize..=(SPAN[1] * peak) as usize;
        let density = |line: usize| {
            let f = line as f64 / peak;
            let width: f64 = if f < 1.0 { 0.07 } else { 0.09 };
            f.powi(-5) * (-1.25 * f.powi(-4)).exp() * waves.gamma.powf((-0.5 * ((f - 1.0) / width).powi(2)).exp())
        };
        let total: f64 = lines.clone().map(density).sum();
        for line in lines {
            let amplitude = waves.height / 4.0 * (2.0 * density(line) / total).sqrt();
            self.add_wave(line, Complex::from_polar(amplitude, TAU * random.random::<f64>()), waves.direction);
        }
    }

    pub fn last_line(&self) -> usize {
        self.waves.iter().map(|wave| wave.line).max().unwrap_or(0)
    }

    /// In metres.
    pub fn shortest_wave(&self) -> f64 {
        TAU / self.waves.iter().map(|wave| wave.number).fold(0.0, f64::max)
    }

    /// The complex amplitude of the water's velocity under one wave, along two directions.
    pub fn velocity(&self, wave: &Wave, at: Vector3<f64>, directions: &[Vector3<f64>; 2]) -> [Complex; 2] {
        let (k, depth) = (wave.number, self.water.depth);
        if k * at.z < -30.0 {
            return [Complex::ZERO; 2];
        }
        // cosh k(z + h) / sinh kh and its sinh twin, written so that deep water does not overflow.
        let (down, reflected) = ((k * at.z).exp(), (-k * (at.z + 2.0 * depth)).exp());
        let phase = Complex::cis(-k * wave.heading.dot(&at.xy()));
        let common = wave.amplitude * phase * wave.omega / -(-2.0 * k * depth).exp_m1();
        directions.map(|way| {
            common * Complex::new((down + reflected) * wave.heading.dot(&way.xy()), (down - reflected) * way.z)
        })
    }
}

/// Solves `ω² = g k tanh(k h)` by Newton's method.
fn wave_number(omega: f64, depth: f64) -> f64 {
    let deep = omega * omega * depth / GRAVITY;
    let step = |x: f64, _| x - (x * x.tanh() - deep) / (x.tanh() + x * (1.0 - x.tanh().powi(2)));
    (0..5).fold(deep / deep.tanh().sqrt(), step) / depth
}
