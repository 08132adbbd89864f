//! Structures, their damage, and their response to loads. `docs/simulation.md` gives the models and their limits.

mod damage;
mod frame;
mod model;
mod response;
mod shapes;
mod simulate;
mod sketch;
mod structure;
#[cfg(test)]
mod tests;

use shmake_core::Kind;

pub use sketch::{ModeShape, Sketch, Spot};

pub fn kinds() -> Vec<Kind> {
    vec![Kind::of::<structure::Structure>(), Kind::of::<simulate::SimulateLoad>()]
}
