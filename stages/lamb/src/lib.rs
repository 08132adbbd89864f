//! Guided waves in cracked plates. `docs/guided-waves.md` gives the model and its limits.

mod crack;
mod mesh;
mod plate;
mod shot;
mod simulate;
#[cfg(test)]
mod tests;

use shmake_core::Kind;

pub fn kinds() -> Vec<Kind> {
    vec![Kind::of::<simulate::SimulateLamb>()]
}
