//! Ranks joints by the nominal stress at the ends of their members, without stress concentration.

use std::f64::consts::FRAC_PI_2;

use nalgebra::{SVector, Vector3};
use shmake_core::{Context, Result};
use shmake_eigen::Mat;

use crate::frame::{Profile, Section, System};
use crate::response::{Load, Sea, strips};

/// Phases at which a design wave is tried.
const PHASES: usize = 24;

type Vector12 = SVector<f64, 12>;

/// A joint's most stressed fibre.
#[derive(Clone, Copy, Debug)]
pub struct HotSpot {
    pub joint: usize,
    pub member: usize,
    /// 0 at the member's first joint, 1 at its second.
    pub end: usize,
    /// Around the member, in radians.
    pub angle: f64,
    /// In pascals.
    pub stress: f64,
}

/// The joints, most stressed first, under each of `loads` alone and applied statically.
pub fn hot_spots(system: &System, loads: &[Load], cx: &dyn Context) -> Result<Vec<HotSpot>> {
    let mut worst: Vec<Option<HotSpot>> = vec![None; system.frame.joints.len()];
    for load in loads {
        let (forces, spread) = statics(system, load, cx)?;
        let deflections = system.pencil.deflect(forces);
        for (number, element) in system.elements.iter().enumerate() {
            let stiffness = element.beam.stiffness();
            for case in 0..deflections.ncols() {
                let motion = Vector12::from(element.rows.map(|row| row.map_or(0.0, |row| deflections[(row, case)])));
                let on_nodes = stiffness * motion - spread.get(number).map_or(Vector12::zeros(), |loads| loads[case]);
                for (end, &joint) in element.nodes.iter().enumerate() {
                    let fibre = fibre(&element.beam.section, element.beam.section_forces(end, &on_nodes));
                    let (Some(best), Some((stress, angle))) = (worst.get_mut(joint), fibre) else { continue };
                    // The margin keeps rounding from choosing between members that symmetry loads alike.
                    if best.is_none_or(|best| stress > best.stress * (1.0 + 1e-6)) {
                        *best = Some(HotSpot { joint, member: element.member, end, angle, stress });
                    }
                }
            }
        }
    }
    let mut spots: Vec<HotSpot> = worst.into_iter().flatten().collect();
    let top = spots.iter().map(|spot| spot.stress).fold(f64::MIN_POSITIVE, f64::max);
    spots.sort_by_key(|spot| std::cmp::Reverse((1e6 * spot.stress / top).round() as u64));
    Ok(spots)
}

/// The load's cases as `[row, case]`, and, if it is spread along elements, its share on each one's nodes.
fn statics(system: &System, load: &Load, cx: &dyn Context) -> Result<(Mat<f64>, Vec<Vec<Vector12>>)> {
    let Load::Waves(waves) = load else {
        let mut motions: Vec<_> = load.places(system.frame, "design_load")?.iter().map(|place| place.motion).collect();
        motions.iter_mut().flat_map(|motion| &mut motion.weights).for_each(|weight| *weight *= load.size());
        return Ok((system.forces(&motions), Vec::new()));
    };
    let sea = Sea::design(waves, load.water(system.frame, "design_load")?);
    let strips = strips(system, &sea);
    let mut spread = vec![vec![Vector12::zeros(); PHASES]; system.elements.len()];
    let across = sea.morison(PHASES).forces(&strips, cx)?;
    for (at, strip) in strips.iter().enumerate() {
        for (phase, load) in spread[strip.element].iter_mut().enumerate() {
            *load += strip.on_nodes[0] * across[(phase, 2 * at)] + strip.on_nodes[1] * across[(phase, 2 * at + 1)];
        }
    }
    let mut forces = Mat::zeros(system.pencil.size(), PHASES);
    for (element, loads) in system.elements.iter().zip(&spread) {
        for (at, row) in element.rows.iter().enumerate().filter_map(|(at, row)| Some((at, (*row)?))) {
            (0..PHASES).for_each(|phase| forces[(row, phase)] += loads[phase][at]);
        }
    }
    Ok((forces, spread))
}

/// The largest stress under `(N, My, Mz)` and the angle at which it acts; for a rectangle, its nearest face.
fn fibre(section: &Section, forces: Vector3<f64>) -> Option<(f64, f64)> {
    let [axial, about_y, about_z] =
        section.stress_at(1.0, 0.0).xy().push(1.0 / section.inertia[1]).component_mul(&forces).into();
    let angle = |top: f64, side: f64| (-side * axial.signum()).atan2(top * axial.signum());
    match section.profile {
        Profile::Tube { diameter, .. } => {
            Some((axial.abs() + about_y.hypot(about_z) * diameter / 2.0, angle(about_y, about_z)))
        }
        Profile::Rectangle { width, height } => {
            let (top, side) = (about_y * height / 2.0, about_z * width / 2.0);
            Some((axial.abs() + top.abs() + side.abs(), (angle(top, side) / FRAC_PI_2).round() * FRAC_PI_2))
        }
        Profile::Other => None,
    }
}
