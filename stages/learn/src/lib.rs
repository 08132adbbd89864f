//! Networks, baselines and their training. This is the only crate that sees Burn.
//!
//! A list of [`layers`] becomes a [`plan`] of blocks. Each block has a plain body in Burn's
//! operations, which runs on any device, and a fused one on `shmake-kernels` with its own backward
//! pass, which the processor uses and which is tested against the plain one.

mod acquaintance;
mod archive;
mod baseline;
mod blocks;
mod engine;
mod features;
mod head;
mod init;
mod layers;
mod learner;
mod model;
mod network;
mod optimizer;
mod origin;
mod plan;
mod predict;
mod scaler;
mod train;

pub use acquaintance::Fitted;
pub use baseline::Baseline;
pub use model::Model;
pub use origin::{Origin, Step};
use shmake_core::Kind;

/// The kinds of stage that this crate defines.
pub fn kinds() -> Vec<Kind> {
    vec![Kind::of::<train::Train>(), Kind::of::<predict::Predict>()]
}
