use std::f64::consts::TAU;

use nalgebra::Vector3;
use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{Check, Context, Result, Seed};

use super::{Source, check_mesh};
use crate::frame::{Frame, Material, Motion, Point, Profile, Section, Spring, Water};

const STRINGERS: usize = 30;
/// The areas around each bay; the last bay is the cone.
const SECTORS: [usize; 3] = [6, 6, 5];
const SPACINGS_PER_BAY: usize = 4;
const RINGS: usize = SECTORS.len() * SPACINGS_PER_BAY + 1;
const SENSORS: usize = 94;

/// A ship's stern: two bays of stiffened steel cylinder and one of cone along `x`, as a grillage of 13
/// rings and 30 stringers, resting on two cradles.
///
/// Its surface is divided into 17 areas. `P3.1` to `P3.5` are the points of area 3, and `S1` to `S94` are
/// spread over the whole hull for sensors. All have the direction `n`, the outward normal. Joint `R2.7` is
/// where ring 2 meets stringer 7; stringer 0 is the keel.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Stern {
    /// Of the cylinder and of the cone's far end, in metres.
    radius: [f64; 2],
    /// The length of each bay, in metres.
    bay: f64,
    /// The plating's thickness, in metres.
    plating: f64,
    /// The height and thickness of the rings' flat bars, in metres.
    ring: [f64; 2],
    /// The height and thickness of the stringers' flat bars, in metres. The keel's is twice as large each way.
    stringer: [f64; 2],
    /// Each member's thicknesses are off by up to this share, as built. The pattern is always the same.
    tolerance: f64,
    /// The stiffness of each of the cradles' four pads in every direction, in N/m.
    pads: f64,
    /// How many equal elements each member is cut into.
    elements_per_member: usize,
}

impl Default for Stern {
    fn default() -> Self {
        Stern {
            radius: [1.0, 0.6],
            bay: 0.8,
            plating: 0.01,
            ring: [0.08, 0.008],
            stringer: [0.06, 0.008],
            tolerance: 0.05,
            pads: 2e7,
            elements_per_member: 1,
        }
    }
}

impl Stern {
    /// A flat bar on a strip of plating `width` wide. Rings and stringers both get the plating's stiffness,
    /// so each gets half its mass.
    fn stiffener(&self, width: f64, [height, web]: [f64; 2], as_built: f64) -> Section {
        let plate = Section::rectangle(Material::STEEL, width, self.plating * as_built);
        let bar = Section::rectangle(Material::STEEL, web * as_built, height);
        let area = plate.area + bar.area;
        let apart = plate.area * bar.area / area * ((height + self.plating * as_built) / 2.0).powi(2);
        Section {
            material: Material {
                density: Material::STEEL.density * (1.0 - plate.area / area / 2.0),
                ..Material::STEEL
            },
            profile: Profile::Other,
            area,
            inertia: [plate.inertia[0] + bar.inertia[0] + apart, plate.inertia[1] + bar.inertia[1]],
            torsion: plate.torsion / 2.0 + bar.torsion,
            shear_area: bar.shear_area + plate.shear_area / 2.0,
        }
    }

    /// The radius at a ring, and the slope of the hull behind it.
    fn contour(&self, ring: usize) -> (f64, f64) {
        let narrowing = self.radius[1] - self.radius[0];
        match ring.checked_sub(RINGS - 1 - SPACINGS_PER_BAY).filter(|&into| into > 0) {
            Some(into) => (self.radius[0] + narrowing * into as f64 / SPACINGS_PER_BAY as f64, narrowing / self.bay),
            None => (self.radius[0], 0.0),
        }
    }
}

fn joint(ring: usize, stringer: usize) -> usize {
    ring * STRINGERS + stringer % STRINGERS
}

impl Source for Stern {
    fn check(&self, check: &mut Check) {
        for (field, pair) in
            [("stern.radius", self.radius), ("stern.ring", self.ring), ("stern.stringer", self.stringer)]
        {
            check.require(pair.iter().all(|&size| size > 0.0), field, "be two lengths above 0");
        }
        check.positive("stern.bay", self.bay);
        check.positive("stern.plating", self.plating);
        check.positive("stern.pads", self.pads);
        check.require((0.0..=0.5).contains(&self.tolerance), "stern.tolerance", "be from 0 to 0.5");
        check_mesh(check, "stern", self.elements_per_member);
    }

    fn frame(&self, _: Option<&Water>, _: &dyn Context) -> Result<Frame> {
        let mut frame = Frame { elements_per_member: self.elements_per_member, ..Frame::default() };
        let spacing = self.bay / SPACINGS_PER_BAY as f64;
        let grid = || (0..RINGS * STRINGERS).map(|at| (at / STRINGERS, at % STRINGERS));
        let mut normals = Vec::new();
        for (ring, stringer) in grid() {
            let ((radius, slope), (sin, cos)) =
                (self.contour(ring), (TAU * stringer as f64 / STRINGERS as f64).sin_cos());
            frame.add_joint(
                format!("R{ring}.{stringer}"),
                Vector3::new(spacing * ring as f64, radius * sin, -radius * cos),
            );
            normals.push(Vector3::new(-slope, sin, -cos).normalize());
        }
        let mut shipyard = Seed::new(0, 0, "stern").generator();
        for (ring, stringer) in grid() {
            let here = joint(ring, stringer);
            let mut add = |there: usize, width, bar| {
                let section = self.stiffener(width, bar, 1.0 + self.tolerance * shipyard.random_range(-1.0..1.0));
                frame.add_member([here, there], section).up = (normals[here] + normals[there]).into();
            };
            add(joint(ring, stringer + 1), if ring % (RINGS - 1) == 0 { spacing / 2.0 } else { spacing }, self.ring);
            if ring + 1 < RINGS {
                let bar = self.stringer.map(|size| if stringer == 0 { 2.0 * size } else { size });
                add(joint(ring + 1, stringer), TAU * self.contour(ring).0 / STRINGERS as f64, bar);
            }
        }
        for pad in [joint(0, 3), joint(0, 27), joint(8, 3), joint(8, 27)] {
            let spring = |axis| Spring { from: Motion::freedom(pad, axis), to: None, stiffness: self.pads };
            frame.springs.extend((0..3).map(spring));
        }
        let point = |name, joint: usize, area| Point {
            name,
            joint,
            offset: [0.0; 3],
            normal: Some(normals[joint].into()),
            area,
        };
        let areas =
            SECTORS.iter().enumerate().flat_map(|(bay, &sectors)| (0..sectors).map(move |sector| (bay, sector)));
        for (area, (bay, sector)) in (1..).zip(areas) {
            let (ring, middle) = (bay * SPACINGS_PER_BAY + 1, (2 * sector + 1) * STRINGERS / (2 * SECTORS[bay]) - 1);
            for (number, (along, around)) in (1..).zip([(1, 1), (0, 0), (0, 2), (2, 0), (2, 2)]) {
                frame.points.push(point(format!("P{area}.{number}"), joint(ring + along, middle + around), Some(area)));
            }
        }
        let unstruck: Vec<usize> =
            (0..normals.len()).filter(|&at| frame.points.iter().all(|point| point.joint != at)).collect();
        let sensor = |at| point(format!("S{}", at + 1), unstruck[at * unstruck.len() / SENSORS], None);
        frame.points.extend((0..SENSORS).map(sensor));
        Ok(frame)
    }
}
