//! What a block needs beside its input and parameters: dropout's masks and batch norm's statistics.

use std::ops::Range;

use rand::Rng;
use shmake_core::Generator;
use shmake_kernels::buffer::Buffer;

use super::stack::BatchNorm;

/// The share of batch norm's running statistics that each batch replaces.
const MOMENTUM: f32 = 0.1;

pub struct Pass<'a> {
    /// Draws dropout's masks. `None` unless the pass trains.
    pub masks: Option<Generator>,
    /// The running means and variances of the block's batch norms.
    pub statistics: &'a mut [f32],
}

impl Pass<'_> {
    pub fn trains(&self) -> bool {
        self.masks.is_some()
    }

    /// Runs an inner block, whose statistics lie at `part`.
    pub fn within<T>(&mut self, part: &Range<usize>, body: impl FnOnce(&mut Pass) -> T) -> T {
        let mut inner = Pass { masks: self.masks.take(), statistics: &mut self.statistics[part.clone()] };
        let result = body(&mut inner);
        self.masks = inner.masks;
        result
    }

    /// Dropout's mask for `count` values, if it acts.
    pub fn dropout(&mut self, rate: f64, count: usize) -> Option<Mask> {
        let generator = self.masks.as_mut().filter(|_| rate > 0.0)?;
        let mask = Mask { generator: generator.clone(), rate };
        skip(generator, count);
        Some(mask)
    }

    /// Moves a batch norm's running statistics towards those of a batch of `count` values a channel.
    pub fn observe(&mut self, norm: &BatchNorm, mean: &[f32], variance: &[f32], count: usize) {
        let unbiased = count as f32 / (count - 1).max(1) as f32;
        for (range, batch, factor) in [(&norm.mean, mean, 1.0), (&norm.variance, variance, unbiased)] {
            for (running, batch) in self.statistics[range.clone()].iter_mut().zip(batch) {
                *running += MOMENTUM * (batch * factor - *running);
            }
        }
    }
}

/// A stretch of a generator's words, one for each value, so that any part can be drawn on its own.
pub struct Mask {
    generator: Generator,
    rate: f64,
}

impl Mask {
    /// What dropout multiplies `count` values from `first` on by.
    pub fn factors(&self, first: usize, count: usize) -> Buffer {
        let (mut generator, mut factors) = (self.generator.clone(), Buffer::stale(count));
        skip(&mut generator, first);
        generator.fill_bytes(bytemuck::cast_slice_mut(&mut factors));
        let (dropped, kept) = ((self.rate * 2f64.powi(32)) as u32, (1.0 / (1.0 - self.rate)) as f32);
        for factor in factors.iter_mut() {
            *factor = if u32::from_le(factor.to_bits()) < dropped { 0.0 } else { kept };
        }
        factors
    }
}

fn skip(generator: &mut Generator, words: usize) {
    generator.set_word_pos(generator.get_word_pos() + words as u128);
}
