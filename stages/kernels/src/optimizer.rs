//! One pass over the parameters for each step of an optimiser.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use crate::simd::{LANES, load, splat, vectorised};

/// How much of Adam's first moment is kept from step to step.
pub const BETA_1: f32 = 0.9;
/// How much of its second moment is kept.
pub const BETA_2: f32 = 0.999;
/// Added to the root of the second moment.
pub const EPSILON: f32 = 1e-8;

/// Gradients and first moments below this count as zero. It is far too small to move a weight
/// past [`EPSILON`], and its square is still a normal number: subnormal ones are very slow.
pub const NEGLIGIBLE: f32 = 1e-17;

/// One step of Adam (Kingma and Ba, 2015, section 2), with both bias corrections folded in.
#[derive(Clone, Copy, Debug)]
pub struct Adam {
    /// Multiplies `first / (sqrt(second) + epsilon)`.
    pub rate: f32,
    /// [`EPSILON`] on the scale of the uncorrected second moment.
    pub epsilon: f32,
}

impl Adam {
    /// For step number `step`, counted from 1.
    pub fn new(learning_rate: f64, step: u64) -> Self {
        let correction = |beta: f32| 1.0 - f64::from(beta).powf(step as f64);
        let root = correction(BETA_2).sqrt();
        Self { rate: (learning_rate * root / correction(BETA_1)) as f32, epsilon: EPSILON * root as f32 }
    }

    /// Updates `weights` and `moments` in place from `gradient + l2 weights`. All four slices hold
    /// the same whole number of cache lines.
    pub fn update(&self, weights: &mut [f32], moments: [&mut [f32]; 2], gradient: &[f32], l2: f32) {
        let [first, second] = moments;
        assert!(gradient.len().is_multiple_of(LANES));
        assert_eq!([weights.len(), first.len(), second.len()], [gradient.len(); 3]);
        let Self { rate, epsilon } = *self;
        let moments = first.as_chunks_mut().0.iter_mut().zip(second.as_chunks_mut().0);
        let lines = weights.as_chunks_mut().0.iter_mut().zip(gradient.as_chunks().0).zip(moments);
        vectorised!(simd => for ((weight, gradient), (first, second)) in lines {
            let w = load(simd, weight);
            let g = flush(simd, w.mul_add(l2, load(simd, gradient)), NEGLIGIBLE);
            let m = load(simd, first).mul_add(BETA_1, g * (1.0 - BETA_1));
            let v = load(simd, second).mul_add(BETA_2, g * g * (1.0 - BETA_2));
            let v = v.max(NEGLIGIBLE * NEGLIGIBLE);
            let m = flush(simd, m, NEGLIGIBLE);
            (m / (v.sqrt() + epsilon)).mul_add(-rate, w).store_array(weight);
            m.store_array(first);
            v.store_array(second);
        });
    }
}

#[inline(always)]
fn flush<S: Simd>(simd: S, x: f32x16<S>, below: f32) -> f32x16<S> {
    x.abs().simd_lt(below).select(splat(simd, 0.0), x)
}

/// `to = keep to + factor from`: a step of gradient descent, or a sum of gradients.
pub fn blend(to: &mut [f32], keep: f32, factor: f32, from: &[f32]) {
    assert_eq!(to.len(), from.len());
    vectorised!(_ => for (to, from) in to.iter_mut().zip(from) {
        *to = keep * *to + factor * from;
    });
}
