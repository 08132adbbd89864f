//! Where a frame comes from: the user's tables, or a generator.

pub mod caisson;
mod jacket;
mod sheet;
mod stern;
mod tables;
mod tube;

pub use caisson::Caisson;
pub use jacket::Jacket;
pub use stern::Stern;
pub use tables::Tables;
pub use tube::Tube;

use shmake_core::{Check, Context, Result};

use crate::frame::{Frame, Water};

pub trait Source {
    fn check(&self, check: &mut Check);

    fn frame(&self, water: Option<&Water>, cx: &dyn Context) -> Result<Frame>;
}

/// Checks a tube's `[diameter, wall]`.
fn check_tube(check: &mut Check, field: &str, [diameter, wall]: [f64; 2]) {
    check.require(wall > 0.0 && wall <= diameter / 2.0, field, "have a wall above 0 and at most half the diameter");
}

fn check_mesh(check: &mut Check, shape: &str, elements_per_member: usize) {
    check.require(
        (1..=1000).contains(&elements_per_member),
        &format!("{shape}.elements_per_member"),
        "be from 1 to 1000",
    );
}
