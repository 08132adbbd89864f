//! How a network's weights begin.

use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{Check, Seed};

use crate::blocks::{Slots, Start};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Init {
    /// Weights uniform within `sqrt(6 / (inputs + outputs))`, and biases of 0.
    #[default]
    Glorot,
    /// Weights uniform within `sqrt(6 / inputs)`, and biases of 0.
    He,
    /// Weights and biases uniform in these ranges. Norms begin as usual.
    Uniform(Ranges),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ranges {
    /// The lowest and the highest weight.
    weights: [f32; 2],
    /// The lowest and the highest bias.
    #[serde(default)]
    biases: [f32; 2],
}

impl Init {
    pub fn check(&self, check: &mut Check) {
        if let Init::Uniform(Ranges { weights, biases }) = self {
            for (name, [low, high]) in [("weights", weights), ("biases", biases)] {
                let is_sound = -1e6 <= *low && low <= high && *high <= 1e6;
                check.require(
                    is_sound,
                    &format!("init.uniform.{name}"),
                    "be a low value, then a higher one, within 1e6",
                );
            }
        }
    }

    /// Each array is drawn from `seed` and its own name, so one layer's draws do not move another's.
    pub fn draw(self, slots: &Slots, seed: Seed) -> Vec<f32> {
        let mut flat = vec![0.0; slots.flat_len()];
        // A layer's bias follows its weights.
        let mut follows_weights = false;
        for slot in &slots.all {
            let [low, high] = match (slot.start, self) {
                (Start::Uniform(limit), Init::Glorot) => [-limit, limit],
                (Start::Uniform(_), Init::He) => {
                    let inputs: usize = slot.dims[..slot.dims.len() - 1].iter().product();
                    [-1.0, 1.0].map(|sign| sign * (6.0 / inputs as f32).sqrt())
                }
                (Start::Uniform(_), Init::Uniform(ranges)) => ranges.weights,
                (Start::Constant(_), Init::Uniform(ranges)) if follows_weights => ranges.biases,
                (Start::Constant(value), _) => [value; 2],
            };
            follows_weights = matches!(slot.start, Start::Uniform(_));
            let mut generator = seed.with(&slot.name).generator();
            flat[slot.range.clone()].fill_with(|| if low < high { generator.random_range(low..high) } else { low });
        }
        flat
    }
}
