//! SIMD loops on plain slices, written once and dispatched at run time.
//!
//! Every kernel runs on the calling thread and sums in an order fixed by its shapes, so one kind
//! of processor always gives the same bits. Shapes that do not fit together are a caller's bug
//! and panic.

pub mod activation;
pub mod attention;
pub mod buffer;
pub mod conv;
mod dots;
mod fft;
mod matrix;
pub mod norm;
pub mod optimizer;
pub mod perceptron;
mod phases;
pub mod plate;
pub mod pool;
mod product;
pub mod sheet;
pub mod simd;
pub mod spectral;
mod transpose;
pub mod window;

pub use transpose::transpose;
