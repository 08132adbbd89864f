//! The local compliance of cracks and pits, per unit `(N, My, Mz)`.
//!
//! By Castigliano's theorem a crack adds the compliance `(2 / E') ∫ k kᵀ dA` over its face, where `k` holds
//! the mode-I stress intensity per unit force and `E' = E / (1 - ν²)`. Cracks stay open, so the frame stays
//! linear. Angles are in radians, from the section's local `z` axis towards `y`.

use std::f64::consts::{FRAC_PI_2, PI};

use nalgebra::{Matrix3, Vector3};
use shmake_core::Problem;

use crate::frame::{Profile, Section, gauss};

/// The largest share of a tube's circumference for which the through-wall solution is used.
const MAX_AROUND: f64 = 0.55;

/// `∫ f dx` from 0 to `end`.
fn integral(end: f64, f: impl Fn(f64) -> Matrix3<f64>) -> Matrix3<f64> {
    let points = (0..8).flat_map(|piece| gauss(end * piece as f64 / 8.0, end * (piece + 1) as f64 / 8.0));
    points.map(|(x, weight)| f(x) * weight).sum()
}

fn square(k: Vector3<f64>) -> Matrix3<f64> {
    k * k.transpose()
}

/// The stress at a face, with its axial and its bending part scaled apart.
fn scaled(stress: Vector3<f64>, axial: f64, bending: f64) -> Vector3<f64> {
    stress.component_mul(&Vector3::new(axial, bending, bending))
}

/// The distance from the axis to the face at `angle`, the material beneath it, and its breadth.
fn face(section: &Section, angle: f64) -> Result<[f64; 3], Problem> {
    match section.profile {
        Profile::Tube { diameter, wall } => Ok([diameter / 2.0, wall, PI * diameter]),
        Profile::Rectangle { width, height } if angle.sin().abs() < 1e-9 => Ok([height / 2.0, height, width]),
        Profile::Rectangle { width, height } if angle.cos().abs() < 1e-9 => Ok([width / 2.0, width, height]),
        Profile::Rectangle { .. } => {
            Err(Problem::new("a rectangular member has faces at 0, 90, 180 and 270 degrees only")
                .hint("change `angle`"))
        }
        Profile::Other => Err(Problem::new("cracks and pits need a member that is a tube or a rectangle")
            .hint("use `loss` for this member")),
    }
}

/// A crack across the member. In a tube a missing size is that of a semicircle.
pub fn crack(section: &Section, angle: f64, depth: Option<f64>, length: Option<f64>) -> Result<Matrix3<f64>, Problem> {
    let [radius, thickness, breadth] = face(section, angle)?;
    let plane_strain = (1.0 - section.material.poisson().powi(2)) / section.material.young;
    if let Profile::Rectangle { .. } = section.profile {
        let depth = depth.filter(|&depth| length.is_none() && depth <= 0.8 * thickness).ok_or_else(|| {
            Problem::new("a crack in a rectangular member runs across its whole face")
                .hint(format!("give no `length`, and a `depth` of at most {:.4} m", 0.8 * thickness))
        })?;
        return Ok(edge(section.stress_at(radius, angle), depth, thickness) * 2.0 * breadth * plane_strain);
    }
    let half = length.map_or(depth.unwrap_or(0.0), |length| length / 2.0);
    let depth = depth.unwrap_or(half);
    let mean = radius - thickness / 2.0;
    if half > MAX_AROUND * PI * mean || (depth >= thickness && mean < 2.0 * thickness) {
        let (length, most) = (2.0 * half, MAX_AROUND * 2.0 * PI * mean);
        return Err(Problem::new(format!("a crack {length} m long and {depth} m deep all but severs this member"))
            .hint(format!("keep it under {most:.3} m, and within a thick wall; or use `loss`")));
    }
    if depth >= thickness {
        let energy = through(section.stress_at(mean, angle), half / mean);
        return Ok(energy * 4.0 * thickness * mean * mean / section.material.young);
    }
    if depth > half {
        return Err(Problem::new(format!("a surface crack {depth} m deep cannot be only {} m long", 2.0 * half))
            .hint("make `length` at least twice `depth`"));
    }
    let spread = half / radius;
    let stress = scaled(section.stress_at(radius - depth / 2.0, angle), 1.0, spread.sin() / spread);
    Ok(surface(stress, depth, half, thickness) * 2.0 * plane_strain)
}

/// `∫ k kᵀ da` for an edge crack in a strip, with Tada's factors for tension and bending.
fn edge(stress: Vector3<f64>, depth: f64, height: f64) -> Matrix3<f64> {
    integral(depth, |a| {
        let x = FRAC_PI_2 * a / height;
        let (common, rest) = ((PI * a * x.tan() / x).sqrt() / x.cos(), 1.0 - x.sin());
        square(scaled(stress, 0.752 + 2.02 * a / height + 0.37 * rest.powi(3), 0.923 + 0.199 * rest.powi(4)) * common)
    })
}

/// `∫ k kᵀ dA` for a semi-elliptical surface crack grown in proportion, with Newman and Raju's factors.
fn surface(stress: Vector3<f64>, depth: f64, half: f64, wall: f64) -> Matrix3<f64> {
    let aspect = depth / half;
    let m2 = 0.89 / (0.2 + aspect) - 0.54;
    let m3 = 0.5 - 1.0 / (0.65 + aspect) + 14.0 * (1.0 - aspect).powi(24);
    integral(depth, |a| {
        let reach = (a / wall).powi(2);
        let common = (1.13 - 0.09 * aspect + m2 * reach + m3 * reach * reach)
            * (PI * a / (1.0 + 1.464 * aspect.powf(1.65))).sqrt();
        let front = integral(FRAC_PI_2, |phi| {
            let free_surface = 1.0 + (0.1 + 0.35 * reach) * (1.0 - phi.sin()).powi(2);
            square(stress * common * free_surface * (aspect * phi.cos()).hypot(phi.sin()).sqrt())
        });
        front * 2.0 * a / aspect
    })
}

/// `∫ k kᵀ dθ / R` for a crack through a thin tube's wall, `half` radians to either side, with Tada and Paris's
/// factors for a radius of ten walls.
fn through(stress: Vector3<f64>, half: f64) -> Matrix3<f64> {
    integral(half, |theta| {
        let x = theta / PI;
        let factor = |[a, b, c]: [f64; 3]| 1.0 + x.powf(1.5) * (a + x * (b + x * c));
        square(scaled(stress, factor([7.5, -15.0, 33.0]), factor([6.8, -13.6, 20.0])) * (PI * theta).sqrt())
    })
}

/// The compliance and the volume of a pit shaped like a spherical cap. Each slice of the member loses the
/// circular segment that the pit cuts from it, and stays plane.
pub fn pit(section: &Section, angle: f64, diameter: f64, depth: f64) -> Result<(Matrix3<f64>, f64), Problem> {
    let [radius, thickness, breadth] = face(section, angle)?;
    let mouth = diameter / 2.0;
    let sphere = (mouth * mouth + depth * depth) / (2.0 * depth);
    let lost_at = |x: f64| {
        let (circle, sunk) = ((sphere * sphere - x * x).sqrt(), sphere - depth);
        circle * circle * (sunk / circle).min(1.0).acos() - sunk * (mouth * mouth - x * x).sqrt()
    };
    let arm = radius - 0.4 * depth;
    let stress = section.stress_at(arm, angle);
    // The stress that a unit force causes at the pit when it acts there.
    let own = stress.dot(&Vector3::new(1.0, arm * angle.cos(), -arm * angle.sin()));
    if depth > thickness.min(mouth) || diameter > breadth.min(2.0 * radius) || own * lost_at(0.0) > 0.8 {
        return Err(Problem::new(format!("a pit {diameter} m wide and {depth} m deep does not fit this member")).hint(
            format!("keep it narrower than the member, and no deeper than its radius or the wall of {thickness} m"),
        ));
    }
    let softening = integral(mouth, |x| square(stress) * lost_at(x) / (1.0 - own * lost_at(x)));
    Ok((softening * 2.0 / section.material.young, PI * depth * depth * (sphere - depth / 3.0)))
}
