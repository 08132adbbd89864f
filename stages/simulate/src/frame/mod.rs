//! A structure as joints, members, masses and springs, and its finite-element form.
//!
//! Units are SI. `z` points up, and still water stands at `z = 0`.

mod beam;
mod mesh;
mod section;
mod stability;

use nalgebra::{Vector3, Vector6};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::Problem;

pub use beam::{Beam, Flaw, Theory, gauss};
pub use mesh::{Element, System, unsolved};
pub use section::{Material, Profile, Section};

/// A joint's freedoms, in the order of its six rows in the matrices.
pub const FREEDOMS: [&str; 6] = ["x", "y", "z", "rx", "ry", "rz"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Frame {
    pub joints: Vec<Joint>,
    pub members: Vec<Member>,
    pub masses: Vec<Mass>,
    pub springs: Vec<Spring>,
    pub points: Vec<Point>,
    pub elements_per_member: usize,
    pub theory: Theory,
    pub water: Option<Water>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Joint {
    pub name: String,
    pub at: [f64; 3],
    pub fixed: [bool; 6],
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub ends: [usize; 2],
    pub section: Section,
    /// A direction, not along the member, on the side of its local `z` axis.
    pub up: [f64; 3],
    pub flaws: Vec<Flaw>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mass {
    pub joint: usize,
    pub mass: f64,
    /// About the `x`, `y` and `z` axes through the joint.
    pub inertia: [f64; 3],
}

/// Resists the motion `from`, less the motion `to` if there is one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spring {
    pub from: Motion,
    pub to: Option<Motion>,
    pub stiffness: f64,
}

/// A named place that moves rigidly with a joint.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Point {
    pub name: String,
    pub joint: usize,
    pub offset: [f64; 3],
    /// The outward normal of the surface, which gives the point the direction `n`.
    pub normal: Option<[f64; 3]>,
    /// The numbered area that it lies in.
    pub area: Option<usize>,
}

/// The sea that a frame stands in. Its surface is at `z = 0`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Water {
    /// From the surface to the sea bed, in metres.
    pub depth: f64,
    /// In kg/m³.
    pub density: f64,
    /// Morison's drag coefficient.
    pub drag: f64,
    /// Morison's inertia coefficient. What exceeds 1 is the coefficient of added mass.
    pub inertia: f64,
}

impl Default for Water {
    fn default() -> Self {
        Water { depth: 40.0, density: 1025.0, drag: 1.0, inertia: 2.0 }
    }
}

/// One scalar motion, as weights on a joint's six freedoms. They are also the load of a unit force there.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Motion {
    pub joint: usize,
    pub weights: [f64; 6],
}

impl Motion {
    pub fn freedom(joint: usize, freedom: usize) -> Motion {
        Motion { joint, weights: Vector6::ith(freedom, 1.0).into() }
    }

    /// Along `direction`, at `offset` from the joint.
    pub fn along(joint: usize, offset: Vector3<f64>, direction: Vector3<f64>) -> Motion {
        let lever = offset.cross(&direction);
        Motion { joint, weights: [direction.x, direction.y, direction.z, lever.x, lever.y, lever.z] }
    }
}

/// A joint or a point with a direction, such as `23x`.
#[derive(Clone, Debug)]
pub struct Place {
    pub name: String,
    pub motion: Motion,
    pub offset: Vector3<f64>,
    pub area: Option<usize>,
}

impl Place {
    /// `None` for a rotation.
    pub fn direction(&self) -> Option<Vector3<f64>> {
        Some(Vector3::from_column_slice(&self.motion.weights[..3])).filter(|direction| direction.norm() > 0.0)
    }
}

impl Frame {
    pub fn add_joint(&mut self, name: impl Into<String>, at: Vector3<f64>) -> usize {
        self.joints.push(Joint { name: name.into(), at: at.into(), fixed: [false; 6] });
        self.joints.len() - 1
    }

    /// Adds a member named after its ends, with its local `z` axis upward, or along `x` if it is vertical.
    pub fn add_member(&mut self, ends: [usize; 2], section: Section) -> &mut Member {
        let name = format!("{}-{}", self.joints[ends[0]].name, self.joints[ends[1]].name);
        let span = self.at(ends[1]) - self.at(ends[0]);
        let up = if span.xy().norm() > 1e-6 * span.norm() { Vector3::z() } else { Vector3::x() };
        self.members.push(Member { name, ends, section, up: up.into(), flaws: Vec::new() });
        self.members.last_mut().expect("one was just added")
    }

    pub fn at(&self, joint: usize) -> Vector3<f64> {
        self.joints[joint].at.into()
    }

    /// From a member's first end to its second.
    pub fn span(&self, member: &Member) -> Vector3<f64> {
        self.at(member.ends[1]) - self.at(member.ends[0])
    }

    pub fn joint(&self, name: &str) -> Result<usize, Problem> {
        let names = self.joints.iter().map(|joint| joint.name.as_str());
        find("joint", name, names.collect())
    }

    pub fn member(&self, name: &str) -> Result<usize, Problem> {
        find("member", name, self.members.iter().map(|member| member.name.as_str()).collect())
    }

    /// The places that `text` names: a joint or point, in which `*` stands for any text, then a direction.
    pub fn places(&self, text: &str) -> Result<Vec<Place>, Problem> {
        let joints = self.joints.iter().enumerate().map(|(joint, Joint { name, .. })| Point {
            name: name.clone(),
            joint,
            offset: [0.0; 3],
            normal: None,
            area: None,
        });
        let points: Vec<Point> = joints.chain(self.points.iter().cloned()).collect();
        let mut stem = None;
        // The longer ending first, so that `5rx` is joint 5's rotation unless there is no joint 5.
        for (freedom, ending) in [(6, "n")].into_iter().chain(FREEDOMS.into_iter().enumerate().rev()) {
            let Some(pattern) = text.strip_suffix(ending) else { continue };
            stem.get_or_insert(pattern);
            let place = |point: &Point| {
                let offset = point.offset.into();
                let motion = match freedom {
                    0..3 => Motion::along(point.joint, offset, Vector3::ith(freedom, 1.0)),
                    3..6 => Motion::freedom(point.joint, freedom),
                    _ => Motion::along(point.joint, offset, point.normal?.into()),
                };
                Some(Place { name: format!("{}{ending}", point.name), motion, offset, area: point.area })
            };
            let found: Vec<Place> =
                points.iter().filter(|point| matches(pattern, &point.name)).filter_map(place).collect();
            if !found.is_empty() {
                return Ok(found);
            }
        }
        let names: Vec<&str> = points.iter().map(|point| point.name.as_str()).collect();
        Err(match stem.filter(|stem| !names.contains(stem) && !names.contains(&text)) {
            Some(stem) => Problem {
                message: format!("`{text}` is not on the structure, which has no joint or point `{stem}`"),
                ..Problem::unknown("joint", stem, &names)
            },
            None => Problem::new(format!("`{text}` does not end in a direction that it has"))
                .hint("write a joint and one of x, y, z, rx, ry, rz, such as `23x`"),
        })
    }

    /// Whether supports keep this motion from happening.
    pub fn holds(&self, motion: &Motion) -> bool {
        motion.weights.iter().zip(self.joints[motion.joint].fixed).all(|(&weight, fixed)| fixed || weight == 0.0)
    }
}

fn find(noun: &str, name: &str, names: Vec<&str>) -> Result<usize, Problem> {
    names.iter().position(|known| *known == name).ok_or_else(|| Problem::unknown(noun, name, &names))
}

/// Whether `name` fits `pattern`, in which `*` stands for any text.
pub fn matches(pattern: &str, name: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(head).and_then(|name| name.strip_suffix(tail));
    inner.is_some_and(|inner| middle.split('*').try_fold(inner, |left, part| Some(left.split_once(part)?.1)).is_some())
}
