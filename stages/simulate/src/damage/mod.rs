//! Kinds of damage, and what each does to a frame.

mod cases;
pub mod fracture;
mod site;
mod stress;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{Check, Label, Problem};

pub use cases::Cases;
use site::Site;
pub use stress::{HotSpot, hot_spots};

use crate::frame::{Flaw, Frame, matches};
use crate::shapes::Caisson;

/// One piece of damage. A size may be a list, which sweeps the case over it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Damage {
    /// An open crack across a member, as the local compliance that fracture mechanics gives for its size.
    /// In a tube it is a semi-ellipse, or runs through the wall if it is that deep. In a rectangle it runs
    /// across one whole face.
    Crack {
        at: Site,
        /// In metres. In a tube, half the length unless given.
        #[serde(default)]
        depth: Vec<f64>,
        /// Around a tube, in metres; twice the depth unless given.
        #[serde(default)]
        length: Vec<f64>,
    },
    /// A corrosion pit shaped like a spherical cap, as lost section and mass.
    Pit {
        at: Site,
        /// In metres.
        diameter: Vec<f64>,
        /// In metres.
        depth: Vec<f64>,
    },
    /// A plain loss of stiffness along whole members.
    Loss {
        /// Their names, in which `*` stands for any text.
        members: Vec<Label>,
        /// The share of the stiffness that is lost, from 0 to below 1.
        share: Vec<f64>,
    },
    /// Soil washed away from the foundation.
    Scour {
        /// For a frame: how far each fixed joint sinks along its pile, in metres.
        #[serde(default)]
        depth: Vec<f64>,
        /// For a frame: the fixed joints that sink, if not all.
        #[serde(default)]
        joints: Vec<Label>,
        /// For the caisson: the weight removed from the front of its mound, in newtons.
        #[serde(default)]
        weight: Vec<f64>,
    },
}

/// What damage needs to know of the structure, beyond its frame.
pub struct Setting<'a> {
    pub caisson: Option<&'a Caisson>,
    pub hot_spots: &'a [HotSpot],
}

impl Damage {
    fn name(&self) -> &'static str {
        match self {
            Damage::Crack { .. } => "crack",
            Damage::Pit { .. } => "pit",
            Damage::Loss { .. } => "loss",
            Damage::Scour { .. } => "scour",
        }
    }

    /// The sizes that are given, the most telling first.
    fn sizes(&self) -> Vec<(&'static str, &[f64])> {
        let all: Vec<(_, &[f64])> = match self {
            Damage::Crack { depth, length, .. } => vec![("length", length), ("depth", depth)],
            Damage::Pit { diameter, depth, .. } => vec![("diameter", diameter), ("depth", depth)],
            Damage::Loss { share, .. } => vec![("share", share)],
            Damage::Scour { depth, weight, .. } => vec![("depth", depth), ("weight", weight)],
        };
        all.into_iter().filter(|size| !size.1.is_empty()).collect()
    }

    fn check(&self, check: &mut Check, field: &str, caisson: bool, ranked: bool) {
        for (name, sizes) in self.sizes() {
            check.require(sizes.iter().all(|&size| size >= 0.0), &format!("{field}.{name}"), "be 0 or more");
        }
        match self {
            Damage::Scour { depth, joints, weight } if caisson => {
                let fits = depth.is_empty() && joints.is_empty() && !weight.is_empty();
                check.require(fits, field, "give just a `weight` for the caisson");
            }
            _ if caisson => check.require(false, field, "be `scour`: the caisson has no members"),
            Damage::Scour { depth, joints, weight } => {
                check.require(
                    weight.is_empty() && !depth.is_empty(),
                    field,
                    "give a `depth`, and no `weight`, for a frame",
                );
                check.distinct(&format!("{field}.joints"), joints);
            }
            Damage::Crack { at, .. } => {
                check.require(!self.sizes().is_empty(), field, "have a `depth` or a `length`");
                at.check(check, &format!("{field}.at"), ranked);
            }
            Damage::Pit { at, .. } => {
                check.require(self.sizes().len() == 2, field, "have a `diameter` and a `depth`");
                at.check(check, &format!("{field}.at"), ranked);
            }
            Damage::Loss { members, share } => {
                check.require(!members.is_empty() && !share.is_empty(), field, "have `members` and a `share`");
                check.require(share.iter().all(|&share| share < 1.0), &format!("{field}.share"), "be less than 1");
            }
        }
    }

    /// Damages `frame`, taking from each list of sizes the one at `step`.
    fn apply(&self, frame: &mut Frame, step: usize, setting: &Setting) -> Result<(), Problem> {
        let pick = |sizes: &[f64]| sizes.get(step).or(sizes.first()).copied();
        let size = |sizes: &[f64]| pick(sizes).expect("a size that is needed was checked for");
        match self {
            Damage::Crack { at, .. } | Damage::Pit { at, .. } => {
                let (member, distance, angle) = at.find(frame, setting.hot_spots)?;
                let member = &mut frame.members[member];
                let found = match self {
                    _ if self.sizes().iter().any(|(_, sizes)| size(sizes) == 0.0) => return Ok(()),
                    Damage::Crack { depth, length, .. } => {
                        fracture::crack(&member.section, angle, pick(depth), pick(length)).map(|crack| (crack, 0.0))
                    }
                    _ => fracture::pit(&member.section, angle, size(self.sizes()[0].1), size(self.sizes()[1].1)),
                };
                let (compliance, volume) = found.map_err(|problem| Problem {
                    message: format!("member `{}`: {}", member.name, problem.message),
                    ..problem
                })?;
                let lost_mass = volume * member.section.material.density;
                member.flaws.push(Flaw { distance, compliance: compliance.into(), lost_mass });
            }
            Damage::Loss { members, share } => {
                let known = |pattern: &&Label| frame.members.iter().any(|member| matches(pattern, &member.name));
                members.iter().find(|pattern| !known(pattern)).map(|absent| frame.member(absent)).transpose()?;
                for member in
                    frame.members.iter_mut().filter(|member| members.iter().any(|name| matches(name, &member.name)))
                {
                    member.section.material.young *= 1.0 - size(share);
                    member.section.material.shear *= 1.0 - size(share);
                }
            }
            Damage::Scour { depth, joints, weight } => match setting.caisson {
                Some(caisson) => caisson.scour(frame, size(weight)),
                None => scour(frame, joints, size(depth))?,
            },
        }
        Ok(())
    }
}

/// Lengthens piles downward by moving their points of fixity.
fn scour(frame: &mut Frame, named: &[Label], depth: f64) -> Result<(), Problem> {
    let mut feet = named.iter().map(|name| frame.joint(name)).collect::<Result<Vec<_>, _>>()?;
    if named.is_empty() {
        feet.extend((0..frame.joints.len()).filter(|&joint| frame.joints[joint].fixed == [true; 6]));
    }
    if feet.is_empty() {
        return Err(Problem::new("scour lowers fixed joints, and the frame has none").hint("fix the foot of each pile"));
    }
    for foot in feet {
        let piles: Vec<usize> = (0..frame.members.len()).filter(|&at| frame.members[at].ends.contains(&foot)).collect();
        let pile = piles.first().map(|&pile| (pile, frame.span(&frame.members[pile])));
        let fits = piles.len() == 1 && frame.joints[foot].fixed == [true; 6];
        let Some((pile, span)) = pile.filter(|(_, span)| fits && span.z.abs() > 0.5 * span.norm()) else {
            let message = format!("joint `{}` is not the fixed foot of one upright pile", frame.joints[foot].name);
            return Err(Problem::new(message).hint("list the piles' feet in `joints`"));
        };
        let lowering = span * depth / span.z;
        frame.joints[foot].at = (frame.at(foot) - lowering).into();
        if frame.members[pile].ends[0] == foot {
            frame.members[pile].flaws.iter_mut().for_each(|flaw| flaw.distance += lowering.norm());
        }
    }
    Ok(())
}
