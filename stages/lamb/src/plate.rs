//! The plate, and the speeds and lengths of its waves.

use std::f64::consts::TAU;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::Check;
use shmake_kernels::plate::Medium;
use shmake_signal::Point;

/// The frequency times the thickness over the shear speed, up to which plane stress gives the group
/// speed of S0 within 3 %.
const THINNEST: f64 = 0.28;

/// A flat, isotropic plate with its centre at the origin. The default material is steel.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Plate {
    /// Along x and y, in metres.
    pub size: [f64; 2],
    /// In metres.
    pub thickness: f64,
    /// In pascals.
    #[serde(default = "steel_modulus")]
    pub youngs_modulus: f64,
    /// Poisson's ratio.
    #[serde(default = "steel_poisson")]
    pub poisson: f64,
    /// In kg/m³.
    #[serde(default = "steel_density")]
    pub density: f64,
    /// The relative change of stiffness per kelvin.
    #[serde(default = "steel_thermal")]
    pub thermal: f64,
    /// What the edges do to waves.
    #[serde(default)]
    pub edges: Edges,
}

fn steel_modulus() -> f64 {
    2e11
}

fn steel_poisson() -> f64 {
    0.3
}

fn steel_density() -> f64 {
    7850.0
}

fn steel_thermal() -> f64 {
    -3.6e-4
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Edges {
    /// They are free, and give echoes.
    #[default]
    Reflecting,
    /// They give no echoes, as if the plate went on for ever. Only the area around the sensors and the
    /// cracks is computed.
    Absorbing,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// Stretching, with the shear waves that edges and cracks make of it.
    #[serde(alias = "S0")]
    S0,
    /// Bending.
    #[serde(alias = "A0")]
    A0,
}

impl Plate {
    pub fn check(&self, check: &mut Check) {
        check.require(self.size.iter().all(|&side| side > 0.0), "plate.size", "be two lengths above 0");
        check.positive("plate.thickness", self.thickness);
        check.positive("plate.youngs_modulus", self.youngs_modulus);
        check.positive("plate.density", self.density);
        check.require((0.0..0.5).contains(&self.poisson), "plate.poisson", "be from 0 to below 0.5");
        let speed = (self.youngs_modulus / self.density).sqrt();
        let rule =
            format!("have its `youngs_modulus` in Pa and its `density` in kg/m³: sound would travel at {speed:.0} m/s");
        check.require(speed.is_nan() || (100.0..=30_000.0).contains(&speed), "plate", &rule);
        check.require(self.thermal.abs() <= 0.05, "plate.thermal", "be from -0.05 to 0.05");
    }

    /// Whether a disc lies on the plate.
    pub fn holds(&self, centre: Point, radius: f64) -> bool {
        (0..2).all(|axis| centre[axis].abs() + radius <= self.size[axis] / 2.0 * (1.0 + 1e-9))
    }

    /// The same plate, this many kelvin warmer.
    pub fn warmed(self, kelvin: f64) -> Plate {
        Plate { youngs_modulus: self.youngs_modulus * (self.thermal * kelvin).exp(), ..self }
    }

    /// Of S0, which nothing outruns.
    pub fn speed(&self) -> f64 {
        (self.youngs_modulus / (self.density * (1.0 - self.poisson.powi(2)))).sqrt()
    }

    pub fn shear_speed(&self) -> f64 {
        self.speed() * ((1.0 - self.poisson) / 2.0).sqrt()
    }

    /// The square of the speed of transverse shear. The coefficient `5 / (6 - poisson)` keeps Mindlin's plate
    /// on the Rayleigh-Lamb curve at low frequencies.
    fn transverse(&self) -> f64 {
        5.0 / (6.0 - self.poisson) * self.shear_speed().powi(2)
    }

    /// The square of the angular frequency at which the faces slide over each other.
    fn cutoff(&self) -> f64 {
        12.0 * self.transverse() / self.thickness.powi(2)
    }

    /// In hertz: the highest burst that the theories of plates describe well.
    pub fn highest_frequency(&self) -> f64 {
        THINNEST * self.shear_speed() / self.thickness
    }

    /// The shortest and the longest wave of a mode at this frequency, in metres.
    pub fn wavelengths(&self, mode: Mode, frequency: f64) -> [f64; 2] {
        if mode == Mode::S0 {
            return [self.shear_speed() / frequency, self.speed() / frequency];
        }
        // Mindlin's dispersion relation is a quadratic in the square of the wave number.
        let (omega, normal) = ((TAU * frequency).powi(2), self.speed().powi(2));
        let (a, b, c) =
            (normal * self.transverse(), omega * (normal + self.transverse()), omega * (omega - self.cutoff()));
        [TAU / ((b + (b * b - 4.0 * a * c).sqrt()) / (2.0 * a)).sqrt(); 2]
    }

    /// At which a burst of this frequency travels.
    pub fn group_speed(&self, mode: Mode, frequency: f64) -> f64 {
        let [low, high] = [0.999, 1.001].map(|share| 1.0 / self.wavelengths(mode, share * frequency)[1]);
        0.002 * frequency / (high - low)
    }

    /// The longest time step that is stable on this grid: 2 over the angular frequency of its chequerboard.
    pub fn stable_step(&self, mode: Mode, spacing: f64) -> f64 {
        let number = 8.0 / spacing.powi(2);
        let stretching = self.speed().powi(2) * number;
        if mode == Mode::S0 {
            return 2.0 / stretching.sqrt();
        }
        let (turning, lifting) = (stretching + self.cutoff(), self.transverse() * number);
        let apart = ((turning - lifting).powi(2) + 4.0 * self.cutoff() * lifting).sqrt();
        2.0 / ((turning + lifting + apart) / 2.0).sqrt()
    }

    pub fn medium(&self, mode: Mode, spacing: f64, step: f64) -> Medium {
        let in_cells = |squared_speed: f64| (squared_speed * (step / spacing).powi(2)) as f32;
        let lever = 12f64.sqrt() * spacing / self.thickness;
        Medium {
            normal: in_cells(self.speed().powi(2)),
            poisson: self.poisson as f32,
            shear: in_cells(self.shear_speed().powi(2)),
            bending: (mode == Mode::A0).then(|| [in_cells(self.transverse()), lever as f32]),
        }
    }

    /// The areal strain of a face that a grid's two normal stresses stand for, if a unit of its source
    /// stands for a pull of 1 N/m on that face. A face moves `sqrt(3)` times as far as the scaled
    /// rotation, at the actuator and again at the sensor.
    pub fn strain(&self, mode: Mode) -> f64 {
        let lever = if mode == Mode::A0 { 3.0 } else { 1.0 };
        -lever * (1.0 - self.poisson) / (self.youngs_modulus * self.thickness)
    }
}
