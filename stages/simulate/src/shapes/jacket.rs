use std::f64::consts::PI;

use nalgebra::Vector3;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{Check, Context, Result};

use super::{Source, check_mesh, check_tube};
use crate::frame::{Frame, Mass, Material, Section, Theory, Water};

/// A steel jacket with X-braced bays, standing in the structure's `water` and carrying a deck.
///
/// The legs are `A`, `B`, `C` and `D`. Joint `A0` is at the mudline, `A1` at the top of the first bay, and
/// so on; `A-deck` carries the deck and `A-pile` is fixed six pile diameters below the mudline. Braces
/// cross at `AB1`, `BC1` and so on. A member is named by its ends, the lower first: `A0-A1`, `A0-AB1`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Jacket {
    /// 3 or 4.
    piles: usize,
    /// How many braced bays lie between the mudline and the top.
    bays: usize,
    /// The distance between neighbouring legs at the mudline and at the top, in metres.
    width: [f64; 2],
    /// The height of the top bay's upper joints above the water, in metres.
    top: f64,
    /// The height of the deck above the water, in metres.
    deck: f64,
    /// In kilograms, shared between the legs.
    deck_mass: f64,
    /// A pile's diameter and wall, in metres.
    pile: [f64; 2],
    /// A leg's diameter and wall, in metres. The deck's beams have them too.
    leg: [f64; 2],
    /// A brace's diameter and wall, in metres.
    brace: [f64; 2],
    /// How many equal elements each member is cut into.
    elements_per_member: usize,
    beam: Theory,
}

impl Default for Jacket {
    fn default() -> Self {
        Jacket {
            piles: 4,
            bays: 3,
            width: [22.0, 12.0],
            top: 10.0,
            deck: 16.0,
            deck_mass: 6e5,
            pile: [1.4, 0.05],
            leg: [1.2, 0.035],
            brace: [0.6, 0.02],
            elements_per_member: 2,
            beam: Theory::default(),
        }
    }
}

impl Source for Jacket {
    fn check(&self, check: &mut Check) {
        check.require((3..=4).contains(&self.piles), "jacket.piles", "be 3 or 4");
        check.require((1..=50).contains(&self.bays), "jacket.bays", "be from 1 to 50");
        check.require(self.width.iter().all(|&width| width > 0.0), "jacket.width", "be two lengths above 0");
        check.require(self.top >= 0.0, "jacket.top", "be 0 or more");
        check.require(self.deck > self.top, "jacket.deck", "be above `top`");
        check.require(self.deck_mass >= 0.0, "jacket.deck_mass", "be 0 or more");
        for (field, tube) in [("jacket.pile", self.pile), ("jacket.leg", self.leg), ("jacket.brace", self.brace)] {
            check_tube(check, field, tube);
        }
        check_mesh(check, "jacket", self.elements_per_member);
    }

    fn frame(&self, water: Option<&Water>, _: &dyn Context) -> Result<Frame> {
        let depth = water.expect("a jacket's water is filled in when it is checked").depth;
        let mut frame = Frame { elements_per_member: self.elements_per_member, theory: self.beam, ..Frame::default() };
        let [pile, leg, brace] =
            [self.pile, self.leg, self.brace].map(|[diameter, wall]| Section::tube(Material::STEEL, diameter, wall));
        let letters = &["A", "B", "C", "D"][..self.piles];
        let half_turn = PI / self.piles as f64;
        let width_at = |level: usize| self.width[0] + (self.width[1] - self.width[0]) * level as f64 / self.bays as f64;
        // One joint on each leg.
        let storey = |frame: &mut Frame, suffix: &str, width: f64, z: f64| -> Vec<usize> {
            let radius = width / (2.0 * half_turn.sin());
            let joint = |(number, letter)| {
                let (sin, cos) = (half_turn * (2 * number + 1) as f64).sin_cos();
                frame.add_joint(format!("{letter}{suffix}"), Vector3::new(radius * cos, radius * sin, z))
            };
            letters.iter().enumerate().map(joint).collect()
        };
        let feet = storey(&mut frame, "-pile", self.width[0], -depth - 6.0 * self.pile[0]);
        let height = |level: usize| -depth + (depth + self.top) * level as f64 / self.bays as f64;
        let levels: Vec<Vec<usize>> = (0..=self.bays)
            .map(|level| storey(&mut frame, &level.to_string(), width_at(level), height(level)))
            .collect();
        let deck = storey(&mut frame, "-deck", self.width[1], self.deck);
        for this in 0..self.piles {
            let next = (this + 1) % self.piles;
            frame.joints[feet[this]].fixed = [true; 6];
            frame.add_member([feet[this], levels[0][this]], pile);
            frame.add_member([levels[self.bays][this], deck[this]], leg);
            frame.add_member([deck[this], deck[next]], leg);
            frame.masses.push(Mass { joint: deck[this], mass: self.deck_mass / self.piles as f64, inertia: [0.0; 3] });
            for level in &levels {
                frame.add_member([level[this], level[next]], brace);
            }
            for (bay, pair) in levels.windows(2).enumerate() {
                let (low, high) = (&pair[0], &pair[1]);
                frame.add_member([low[this], high[this]], leg);
                let share = width_at(bay) / (width_at(bay) + width_at(bay + 1));
                let at = frame.at(low[this]).lerp(&frame.at(high[next]), share);
                let crossing = frame.add_joint(format!("{}{}{}", letters[this], letters[next], bay + 1), at);
                for side in [this, next] {
                    frame.add_member([low[side], crossing], brace);
                    frame.add_member([crossing, high[side]], brace);
                }
            }
        }
        Ok(frame)
    }
}
