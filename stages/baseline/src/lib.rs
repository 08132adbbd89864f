//! Simple models that keep a network honest: features of a row, and ridge regression on them.

mod ridge;
mod rocket;
mod stats;

pub use ridge::{Examples, Linear};
pub use rocket::Rocket;
pub use stats::{STATISTICS, channel_stats};
