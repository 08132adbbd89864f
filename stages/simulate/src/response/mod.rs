//! Loads, and the response to them by modal superposition.

mod grid;
mod load;
mod morison;
mod record;
mod scatter;
mod sea;
mod timeline;

pub use grid::{Grid, Sampling};
pub use load::{Load, Waves, movable};
pub use morison::strips;
pub use record::{Basis, Recipe, Sensor};
pub use scatter::Scatter;
pub use sea::Sea;
pub use timeline::{Moment, Timeline};

type Complex = realfft::num_complex::Complex64;
