use nalgebra::Vector3;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{Check, Context, Result};

use super::Source;
use crate::frame::{Frame, Mass, Motion, Point, Spring, Water};

/// Cells of the bed along each side of the base.
const CELLS: usize = 24;
/// How far under the base, in metres, the loss of confinement falls to 1/e.
const REACH: f64 = 0.3;
/// The loss of stiffness per newton of mound removed, as an exponent: of the bed at the front edge along
/// `x`, `y` and `z`, and of the keys. Fitted, with the default stiffnesses, to the ranges of the three peaks
/// in "CNN-Based Damage Identification of Submerged Structure-Foundation System Using Vibration Data".
const BED_LOSS: [f64; 3] = [1.068e-4, 1.068e-4, 2.922e-4];
const KEY_LOSS: f64 = 3.27e-6;

/// A rigid block on a bed of springs, kept from turning about `z` by shear keys. Its front faces `-y`.
/// The points `1`, `2` and `3` are on its cap, and `face` is on its front, off the centre line.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Caisson {
    /// Along `x`, `y` and `z`, in metres.
    size: [f64; 3],
    /// In kg/m³.
    density: f64,
    /// The mound's vertical stiffness per area of the base, in N/m³.
    bearing: f64,
    /// The mound's horizontal stiffness per area of the base, in N/m³.
    sliding: f64,
    /// The shear keys' stiffness about `z`, in N m/rad.
    keys: f64,
}

impl Default for Caisson {
    fn default() -> Self {
        Caisson { size: [1.2, 1.1, 1.3], density: 2400.0, bearing: 6.308e8, sliding: 1.5017e9, keys: 2.4021e9 }
    }
}

impl Caisson {
    /// The middle of each cell of the base, from the block's centre, once for each direction.
    fn bed(&self) -> impl Iterator<Item = (Vector3<f64>, usize)> {
        let share = |cell: usize| (cell as f64 + 0.5) / CELLS as f64 - 0.5;
        let middle = move |cell| Vector3::new(share(cell / CELLS), share(cell % CELLS), -0.5);
        (0..3 * CELLS * CELLS).map(move |at| (middle(at / 3).component_mul(&Vector3::from(self.size)), at % 3))
    }

    /// Softens the bed behind a cut of half the front's width, from which `weight` newtons have been removed.
    pub fn scour(&self, frame: &mut Frame, weight: f64) {
        frame.springs[0].stiffness *= (-KEY_LOSS * weight).exp();
        for (spring, (at, axis)) in frame.springs[1..].iter_mut().zip(self.bed()) {
            if at.x.abs() < self.size[0] / 4.0 {
                let nearness = (-(at.y + self.size[1] / 2.0) / REACH).exp();
                spring.stiffness *= (-BED_LOSS[axis] * weight * nearness).exp();
            }
        }
    }
}

impl Source for Caisson {
    fn check(&self, check: &mut Check) {
        check.require(self.size.iter().all(|&side| side > 0.0), "caisson.size", "be three lengths above 0");
        check.positive("caisson.density", self.density);
        check.positive("caisson.bearing", self.bearing);
        check.positive("caisson.sliding", self.sliding);
        check.positive("caisson.keys", self.keys);
    }

    fn frame(&self, _: Option<&Water>, _: &dyn Context) -> Result<Frame> {
        let size = Vector3::from(self.size);
        let mut frame = Frame { elements_per_member: 1, ..Frame::default() };
        let joint = frame.add_joint("centre", Vector3::z() * size.z / 2.0);
        let mass = self.density * size.product();
        let inertia = self.size.map(|side| mass * (size.norm_squared() - side * side) / 12.0);
        frame.masses.push(Mass { joint, mass, inertia });
        frame.springs.push(Spring { from: Motion::freedom(joint, 5), to: None, stiffness: self.keys });
        let cell = size.x * size.y / (CELLS * CELLS) as f64;
        frame.springs.extend(self.bed().map(|(at, axis)| Spring {
            from: Motion::along(joint, at, Vector3::ith(axis, 1.0)),
            to: None,
            stiffness: cell * [self.sliding, self.sliding, self.bearing][axis],
        }));
        let shares =
            [("1", [0.0, -0.3, 0.5]), ("2", [0.4, 0.3, 0.5]), ("3", [-0.4, -0.4, 0.5]), ("face", [0.25, -0.5, 0.0])];
        frame.points.extend(shares.map(|(name, share)| {
            let offset = size.component_mul(&Vector3::from(share)).into();
            Point { name: name.into(), joint, offset, normal: None, area: None }
        }));
        Ok(frame)
    }
}
