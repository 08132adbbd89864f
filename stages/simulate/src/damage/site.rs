use nalgebra::Vector3;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{Check, Label, Problem};

use super::HotSpot;
use crate::frame::Frame;

/// A place on a member: `{member, along}`, `{member, joint}`, `{near}` or `{hot_spot}`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Site {
    /// The member's name.
    member: Option<Label>,
    /// How far along the member, from 0 at its first joint to 1 at its second.
    along: Option<f64>,
    /// The end of the member at this joint.
    joint: Option<Label>,
    /// The place on any member's axis that is nearest to these coordinates, in metres.
    near: Option<[f64; 3]>,
    /// The joint of this rank in the structure's table `stresses`, from 1, at its most stressed fibre.
    hot_spot: Option<usize>,
    /// Around the member, in degrees from its local `z` axis towards `y`. 0 unless given, or the hot spot's.
    angle: Option<f64>,
}

impl Site {
    /// `ranked` says whether the structure has hot spots.
    pub fn check(&self, check: &mut Check, field: &str, ranked: bool) {
        let ways = [self.along.is_some(), self.joint.is_some(), self.near.is_some(), self.hot_spot.is_some()];
        let fits = ways.iter().filter(|&&way| way).count() == 1 && self.member.is_some() == (ways[0] || ways[1]);
        check.require(fits, field, "be {member, along}, {member, joint}, {near} or {hot_spot}");
        check.require(
            self.along.is_none_or(|along| (0.0..=1.0).contains(&along)),
            &format!("{field}.along"),
            "be from 0 to 1",
        );
        check.require(self.hot_spot != Some(0), &format!("{field}.hot_spot"), "be 1 or more");
        if self.hot_spot.is_some() && !ranked {
            let problem = Problem::new("`hot_spot` needs a load to rank the joints under");
            check.problem(problem.hint("give the structure a `design_load`").field(field));
        }
    }

    /// The member, the distance along it in metres, and the angle around it in radians.
    pub fn find(&self, frame: &Frame, hot_spots: &[HotSpot]) -> Result<(usize, f64, f64), Problem> {
        let (member, along, angle) = if let Some(rank) = self.hot_spot {
            let spot = hot_spots.get(rank - 1).ok_or_else(|| {
                Problem::new(format!("there is no hot spot {rank}")).hint(format!("there are {}", hot_spots.len()))
            })?;
            (spot.member, spot.end as f64, spot.angle)
        } else if let Some(name) = &self.member {
            let member = frame.member(name)?;
            (member, self.along_member(frame, member)?, 0.0)
        } else {
            let (member, along) = nearest(frame, self.near.expect("one way was checked to be given").into())?;
            (member, along, 0.0)
        };
        Ok((member, along * frame.span(&frame.members[member]).norm(), self.angle.map_or(angle, f64::to_radians)))
    }

    fn along_member(&self, frame: &Frame, member: usize) -> Result<f64, Problem> {
        let Some(name) = &self.joint else { return Ok(self.along.expect("one way was checked to be given")) };
        let (member, joint) = (&frame.members[member], frame.joint(name)?);
        let [first, second] = member.ends.map(|end| &frame.joints[end].name);
        member.ends.iter().position(|&end| end == joint).map(|end| end as f64).ok_or_else(|| {
            Problem::new(format!("member `{}` does not end at joint `{name}`", member.name))
                .hint(format!("it runs from `{first}` to `{second}`"))
        })
    }
}

fn nearest(frame: &Frame, point: Vector3<f64>) -> Result<(usize, f64), Problem> {
    let candidates = frame.members.iter().enumerate().map(|(number, member)| {
        let (span, offset) = (frame.span(member), point - frame.at(member.ends[0]));
        let along = (offset.dot(&span) / span.norm_squared()).clamp(0.0, 1.0);
        ((offset - span * along).norm(), number, along)
    });
    let best = candidates.min_by(|a, b| a.0.total_cmp(&b.0));
    let (gap, member, along) = best.ok_or_else(|| Problem::new("the frame has no members"))?;
    if gap > frame.members[member].section.breadth() {
        let message = format!("`near` is {gap:.3} m from the nearest member, `{}`", frame.members[member].name);
        return Err(Problem::new(message).hint("give a point on a member"));
    }
    Ok((member, along))
}
