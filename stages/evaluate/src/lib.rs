//! Splits, and what is made of predictions: ensembles, choices, scores and tests.

mod choose;
mod compare;
mod ensemble;
mod evaluate;
#[cfg(test)]
mod fixtures;
mod leave_one_out;
mod metrics;
mod pod;
mod predicted;
mod significance;
mod split;

use shmake_core::Kind;

pub fn kinds() -> Vec<Kind> {
    vec![
        Kind::of::<split::SplitStage>(),
        Kind::of::<leave_one_out::LeaveOneOut>(),
        Kind::of::<choose::Choose>(),
        Kind::of::<ensemble::Ensemble>(),
        Kind::of::<evaluate::Evaluate>(),
        Kind::of::<compare::Compare>(),
        Kind::of::<pod::Pod>(),
    ]
}
