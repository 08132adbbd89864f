//! What a drawing of a structure shows, from the model that its stage has stored.

use std::f64::consts::TAU;

use nalgebra::Vector3;
use shmake_core::{Data, Result};

use crate::frame::{Frame, Motion, System};
use crate::model::Model;

/// Larger frames are drawn without their modes, which would take seconds to find again.
const MOST_NODES: usize = 3000;

/// In metres.
pub type Spot = [f64; 3];

pub struct Sketch {
    /// The intact structure's members, or a block's edges.
    pub lines: Vec<[Spot; 2]>,
    pub supports: Vec<Spot>,
    /// Where a case differs from the intact structure, with the first case that does. A block has one such place.
    pub damage: Vec<(String, Spot)>,
    frame: Frame,
    block: Option<Spot>,
}

pub struct ModeShape {
    pub hertz: f64,
    /// The ends of each element or edge, each with its displacement, in any scale.
    pub lines: Vec<[(Spot, Spot); 2]>,
}

/// The edges of a block, from its centre.
fn edges(size: Spot) -> impl Iterator<Item = [Vector3<f64>; 2]> {
    let corner = move |bits: usize| Vector3::from_fn(|axis, _| size[axis] * ((bits >> axis & 1) as f64 - 0.5));
    let pairs = (0..8).flat_map(|from| [1, 2, 4].map(|bit| [from, from | bit]));
    pairs.filter(|ends| ends[0] != ends[1]).map(move |ends| ends.map(corner))
}

/// Cracks and pits, the middles of weakened members, sunken joints, and the centre of a block's loss of bearing.
fn differences(intact: &Frame, damaged: &Frame, block: Option<Spot>) -> Vec<Vector3<f64>> {
    let mut places = Vec::new();
    for (was, member) in intact.members.iter().zip(&damaged.members) {
        let (start, span) = (damaged.at(member.ends[0]), damaged.span(member));
        places.extend(member.flaws.iter().map(|flaw| start + span.normalize() * flaw.distance));
        places.extend((was.section.material.young != member.section.material.young).then(|| start + span / 2.0));
    }
    let joints = intact.joints.iter().zip(&damaged.joints);
    places.extend(joints.filter(|(was, joint)| was.at != joint.at).map(|(was, _)| Vector3::from(was.at)));
    let (mut moment, mut lost) = (Vector3::zeros(), 0.0);
    for (was, spring) in intact.springs.iter().zip(&damaged.springs) {
        // An upright spring's weights on the rotations are its lever.
        let [_, _, upright, about_x, about_y, _] = spring.from.weights;
        let loss = upright * (was.stiffness - spring.stiffness);
        (moment, lost) = (moment + loss * Vector3::new(-about_y, about_x, 0.0), lost + loss);
    }
    places.extend(block.filter(|_| lost > 0.0).map(|size| intact.at(0) + moment / lost - Vector3::z() * size[2] / 2.0));
    places
}

impl Sketch {
    /// `block` is the caisson's size. It has no members, and is rigid about its first joint.
    pub fn of(structure: &Data, block: Option<Spot>) -> Result<Sketch> {
        let Model { intact: frame, cases, .. } = Model::read(structure)?;
        let members = frame.members.iter().map(|member| member.ends.map(|end| frame.joints[end].at));
        let outline = block.into_iter().flat_map(edges).map(|ends| ends.map(|end| (frame.at(0) + end).into()));
        let mut seen = std::collections::HashSet::new();
        let damage = cases.iter().flat_map(|case| {
            differences(&frame, &case.frame, block).into_iter().map(|at| (case.labels[0].clone(), Spot::from(at)))
        });
        Ok(Sketch {
            lines: members.chain(outline).collect(),
            supports: frame.joints.iter().filter(|joint| joint.fixed[..3] == [true; 3]).map(|joint| joint.at).collect(),
            damage: damage.filter(|(_, at)| seen.insert(at.map(|x| block.is_none().then_some(x.to_bits())))).collect(),
            frame,
            block,
        })
    }

    /// The places that a sensor or a load is given by, such as `23x` or `S*n`, with their names.
    pub fn places(&self, text: &str) -> Vec<(String, Spot)> {
        let places = self.frame.places(text).into_iter().flatten();
        places.map(|place| (place.name, (self.frame.at(place.motion.joint) + place.offset).into())).collect()
    }

    /// The intact structure's lowest modes.
    pub fn modes(&self, count: usize) -> Option<Vec<ModeShape>> {
        let nodes = self.frame.joints.len() + self.frame.members.len() * (self.frame.elements_per_member - 1);
        let system = (nodes <= MOST_NODES).then(|| System::new(&self.frame).ok())??;
        let modes = system.pencil.lowest(count, &|| true).ok()?;
        let shape = |(mode, omega): (usize, &f64)| {
            // In a mode of pure twist, the nodes move only by rounding.
            let least = 1e-7 * modes.shapes.col(mode).norm_max();
            let members = system.elements.iter().map(|element| {
                [0, 1].map(|end| {
                    let moved = |axis: usize| {
                        element.rows[6 * end + axis]
                            .map(|row| modes.shapes[(row, mode)])
                            .filter(|x| x.abs() > least)
                            .unwrap_or(0.0)
                    };
                    (element.at(end as f64 * element.beam.length).into(), [0, 1, 2].map(moved))
                })
            });
            let outline = self.block.into_iter().flat_map(edges).map(|ends| {
                ends.map(|end| {
                    let moved = |axis| system.in_modes(&Motion::along(0, end, Vector3::ith(axis, 1.0)), &modes)[mode];
                    ((self.frame.at(0) + end).into(), [0, 1, 2].map(moved))
                })
            });
            ModeShape { hertz: omega / TAU, lines: members.chain(outline).collect() }
        };
        Some(modes.omega.iter().enumerate().map(shape).collect())
    }
}
