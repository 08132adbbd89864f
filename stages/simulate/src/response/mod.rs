//! Loads, and the response to them by modal superposition.

mod grid;
mod load;
mod morison;
mod record;
mod scatter;
mod sea;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use shmake_core::{Context, Result};

pub use grid::{Grid, Sampling};
pub use load::{Load, Waves, movable};
pub use morison::strips;
pub use record::{Basis, Recipe, Sensor};
pub use scatter::Scatter;
pub use sea::Sea;

type Complex = realfft::num_complex::Complex64;

/// Counts the steps of a parallel loop for the progress bar.
pub struct Progress<'a> {
    done: AtomicUsize,
    total: usize,
    cx: &'a dyn Context,
}

impl<'a> Progress<'a> {
    pub fn new(total: usize, cx: &'a dyn Context) -> Self {
        Progress { done: AtomicUsize::new(0), total, cx }
    }

    pub fn step<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        self.cx.proceed()?;
        body().inspect(|_| self.cx.progress(self.done.fetch_add(1, Relaxed) + 1, self.total))
    }
}
