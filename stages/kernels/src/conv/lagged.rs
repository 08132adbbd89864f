//! The weight gradient of a first convolution that feeds batch norm and a max-pool, without its
//! output.
//!
//! Behind such a pair the output's gradient is `dy = scale (g - mean g) + slope (y - mean y)`,
//! where `g` is zero except at the pool's winners. With `p` the patch under a window and
//! `y - mean y = weights (p - mean p)`, the sum of `dy p` over all windows is
//!
//! `scale (sum over winners of g p - mean p sum of g) + slope weights covariance(p)`.
//!
//! Neighbouring patches overlap, so their covariance follows from the input's products at each lag
//! and from its two ends. That costs `channels / filters` of the direct sum, and `y`, by far the
//! largest array of such a network, is never stored.

use fearless_simd::prelude::*;

use super::{Conv, Input};
use crate::buffer::Buffer;
use crate::dots::add_dots;
use crate::matrix::Matrix;
use crate::norm::{Backward, total};
use crate::pool::{Pool, Winners};
use crate::product::{Onto, Rows, RowsMut, Scattered, every, multiply, nested};
use crate::sheet::{Layout, Sheet, copy_rows};
use crate::simd::{LANES, vectorised};

/// What a few examples add to the gradient. Patches are indexed `(channel, tap)` here.
#[derive(Debug)]
pub struct Share {
    /// `[filter, patch]`: the sum of `g p` over the winners.
    winners: Buffer,
    /// `[channel, patch]`: the sum of each channel's first tap times the patch.
    products: Buffer,
    /// `[channel]`: the sum of each channel's first tap.
    totals: Vec<f32>,
    /// `[example, 2, patch]`: what leaves, then what enters, as a tap moves on by one.
    ends: Buffer,
}

/// Whether this way applies to `conv` followed by `pool`, and is the cheaper one.
pub fn pays(conv: &Conv, pool: &Pool) -> bool {
    (conv.window.stride, conv.window.dilation) == (1, 1)
        && (conv.input_layout(), conv.layout()) == (Layout::AlongTime, Layout::AlongChannels)
        && pool.window.stride >= 4
        && conv.channels * 4 <= conv.filters
        && conv.patch_len() * 4 <= conv.length
}

/// The share of some examples, given the gradient `g` of the pooled values.
///
/// `origin` holds a typical value of each input channel, the same for a whole batch. The result
/// does not depend on it, but sums taken around it keep their digits when the input has an offset.
pub fn share(conv: &Conv, input: Input, origin: &[f32], winners: &Winners, g: &Sheet) -> Share {
    let Conv { channels, filters, .. } = *conv;
    let (taps, patch_len) = (conv.window.size, conv.patch_len());
    let windows = conv.window.count(conv.length);
    let Input(x) = input;
    assert_eq!(x.frame.layout, Layout::AlongTime);

    // Each channel around its origin, with room to read whole lines of taps; and its first tap alone, between zeros.
    let wide = taps.next_multiple_of(LANES);
    let (terms, margin) = ((windows + wide - LANES).next_multiple_of(LANES), wide - LANES);
    let pitch = terms + wide;
    let (mut centred, mut first) = (Buffer::zeros(channels * pitch), Buffer::zeros(channels * pitch));
    // With a lag of `LANES a + b`, the first tap moves by whole lines and only `b` by single steps.
    let first_rows = nested(&every(channels, pitch), &Vec::from_iter(every(wide / LANES, LANES).into_iter().rev()));
    let product_rows = nested(&every(channels, channels * wide), &every(wide / LANES, LANES));
    let (near, g_pitch) = (every(taps.min(LANES), 1), g.frame.pitch());

    let mut sums = Buffer::zeros(g_pitch * channels * wide);
    let mut products = Buffer::zeros(channels * channels * wide);
    let (mut totals, mut ends) = (vec![0.0; channels], Buffer::zeros(x.frame.examples * 2 * patch_len));
    let examples = x.examples().zip(g.examples()).zip(winners.steps().examples());
    for (((example, g), steps), ends) in examples.zip(ends.chunks_exact_mut(2 * patch_len)) {
        for (channel, from) in example.chunks_exact(x.frame.pitch()).enumerate() {
            let row = &mut centred[channel * pitch..][..pitch];
            let origin = origin[channel];
            vectorised!(_ => row.iter_mut().zip(&from[..x.frame.length]).for_each(|(to, from)| *to = from - origin));
            first[channel * pitch + margin..][..windows].copy_from_slice(&row[..windows]);
            totals[channel] += total(&row[..windows]);
            for (end, from) in [0, windows].into_iter().enumerate() {
                ends[end * patch_len + channel * taps..][..taps - 1].copy_from_slice(&row[from..from + taps - 1]);
            }
        }
        for (channel, row) in centred.chunks_exact(pitch).enumerate() {
            let products = RowsMut(&mut products[channel * wide..], &product_rows);
            add_dots(Rows(&first, &first_rows), Rows(row, &near), products, terms);
            let pooled = Pooled { g, steps, pitch: g_pitch, filters };
            vectorised!(simd => pooled.add_patches(simd, row, taps, &mut sums[channel * wide..], channels * wide));
        }
    }
    let narrow = |padded: Buffer, rows: usize| {
        let mut values = Buffer::stale(rows * taps);
        copy_rows(&padded, wide, &mut values, taps, [rows, taps]);
        values
    };
    Share { winners: narrow(sums, filters * channels), products: narrow(products, channels * channels), totals, ends }
}

/// One example's pooled gradient and winning steps, both `[window, filter]`.
struct Pooled<'a> {
    g: &'a [f32],
    steps: &'a [f32],
    pitch: usize,
    filters: usize,
}

impl Pooled<'_> {
    /// `out[filter][tap] += sum over windows of g x[step + tap]`, in whole vectors of taps.
    #[inline(always)]
    fn add_patches<S: Simd>(&self, simd: S, x: &[f32], taps: usize, out: &mut [f32], out_pitch: usize) {
        let lanes = S::f32s::LEN;
        let blocked = taps - taps % (4 * lanes);
        for tap in (0..blocked).step_by(4 * lanes) {
            self.add_block::<S, 2, 4>(simd, &x[tap..], &mut out[tap..], out_pitch);
        }
        for tap in (blocked..taps).step_by(lanes) {
            self.add_block::<S, 8, 1>(simd, &x[tap..], &mut out[tap..], out_pitch);
        }
    }

    /// `N` vectors of taps, for `M` filters at a time.
    #[inline(always)]
    fn add_block<S: Simd, const M: usize, const N: usize>(
        &self,
        simd: S,
        x: &[f32],
        out: &mut [f32],
        out_pitch: usize,
    ) {
        let lanes = S::f32s::LEN;
        for filter in (0..self.filters).step_by(M) {
            let mut sums = [[S::f32s::splat(simd, 0.0); N]; M];
            for (g, steps) in self.g.chunks_exact(self.pitch).zip(self.steps.chunks_exact(self.pitch)) {
                let (g, steps) = (&g[filter..filter + M], &steps[filter..filter + M]);
                for m in 0..M {
                    let step = steps[m].to_bits() as usize;
                    let patch = &x[step..step + N * lanes];
                    for n in 0..N {
                        sums[m][n] = S::f32s::from_slice(simd, &patch[n * lanes..][..lanes]).mul_add(g[m], sums[m][n]);
                    }
                }
            }
            for m in 0..M {
                for n in 0..N {
                    let out = &mut out[(filter + m) * out_pitch + n * lanes..][..lanes];
                    (sums[m][n] + S::f32s::from_slice(simd, out)).store_slice(out);
                }
            }
        }
    }
}

/// Writes the gradient of the weights for a whole batch. That of the bias is zero.
pub fn weight_gradient(conv: &Conv, shares: &[Share], norm: &Backward, weights: &[f32], out: &mut [f32]) {
    let Conv { channels, filters, .. } = *conv;
    let (taps, patch_len) = (conv.window.size, conv.patch_len());
    let (mean, covariance) = patch_moments(conv, shares);
    let winners = add_up(shares.iter().map(|share| &share.winners[..]));

    let by_channel = nested(&every(channels, filters), &every(taps, channels * filters));
    let (rows, columns) = (every(patch_len, patch_len), every(patch_len, 1));
    let covariance = Scattered { values: &covariance, rows: &rows, columns: &columns };
    multiply(covariance, Rows(weights, &by_channel), RowsMut(out, &by_channel), filters, Onto::Zero);
    for (i, &start) in by_channel.iter().enumerate() {
        for (f, out) in out[start as usize..][..filters].iter_mut().enumerate() {
            let own = winners[f * patch_len + i] - mean[i] * f64::from(norm.bias_gradient[f]);
            *out = norm.scale[f] * own as f32 + norm.slope[f] * *out;
        }
    }
}

/// The mean patch, and the sum over all windows of `(p - mean)(p - mean)'`.
fn patch_moments(conv: &Conv, shares: &[Share]) -> (Vec<f64>, Buffer) {
    let (taps, len) = (conv.window.size, conv.patch_len());
    let ends: Vec<f32> = shares.iter().map(|share| &share.ends[..]).collect::<Vec<_>>().concat();
    let mut signed = ends.clone();
    for leaving in signed.chunks_exact_mut(len).step_by(2) {
        leaving.iter_mut().for_each(|value| *value = -*value);
    }
    let rows = ends.len() / len;
    let mut changes = Buffer::stale(len * len);
    Matrix::new(&signed, rows, len).turned().times(Matrix::new(&ends, rows, len), &mut changes, len, Onto::Zero);

    let moved = add_up(signed.chunks_exact(len));
    let totals = add_up(shares.iter().map(|share| &share.totals[..]));
    let mut sums = vec![0.0; len];
    for i in 0..len {
        sums[i] = if i % taps == 0 { totals[i / taps] } else { sums[i - 1] + moved[i - 1] };
    }
    let windows = (rows / 2 * conv.window.count(conv.length)) as f64;
    let mean: Vec<f64> = sums.iter().map(|sum| sum / windows).collect();

    let products = add_up(shares.iter().map(|share| &share.products[..]));
    let mut covariance = Buffer::stale(len * len);
    let (mut above, mut row) = (vec![0.0; len], vec![0.0; len]);
    for (i, out) in covariance.chunks_exact_mut(len).enumerate() {
        if i % taps == 0 {
            row.copy_from_slice(&products[i / taps * len..][..len]);
        } else {
            for ((value, above), change) in row[1..].iter_mut().zip(&above).zip(&changes[(i - 1) * len..]) {
                *value = above + f64::from(*change);
            }
            for channel in 0..conv.channels {
                row[channel * taps] = products[channel * len + i];
            }
        }
        for ((out, value), mean) in out.iter_mut().zip(&row).zip(&mean) {
            *out = (value - sums[i] * mean) as f32;
        }
        std::mem::swap(&mut above, &mut row);
    }
    (mean, covariance)
}

fn add_up<'a>(parts: impl Iterator<Item = &'a [f32]>) -> Vec<f64> {
    let mut sums = Vec::new();
    for part in parts {
        sums.resize(part.len(), 0.0);
        sums.iter_mut().zip(part).for_each(|(sum, &value)| *sum += f64::from(value));
    }
    sums
}
