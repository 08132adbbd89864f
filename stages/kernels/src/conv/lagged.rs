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

use super::{Conv, Input};
use crate::buffer::Buffer;
use crate::dots::add_dots;
use crate::matrix::Matrix;
use crate::norm::{Backward, total};
use crate::pool::{Pool, Winners};
use crate::product::{Onto, Rows, RowsMut, Scattered, every, multiply, nested};
use crate::sheet::{Layout, Sheet};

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
    let Input(mut x) = input;
    assert_eq!(x.frame.layout, Layout::AlongTime);
    let pitch = x.frame.pitch();
    for (row, origin) in x.values.chunks_exact_mut(pitch).zip(origin.iter().cycle()) {
        row.iter_mut().for_each(|value| *value -= origin);
    }

    let mut share = Share {
        winners: Buffer::zeros(filters * patch_len),
        products: Buffer::zeros(channels * patch_len),
        totals: vec![0.0; channels],
        ends: Buffer::zeros(x.frame.examples * 2 * patch_len),
    };
    let rows = every(channels, pitch);
    let (patch, product_rows) = (nested(&rows, &every(taps, 1)), every(channels, patch_len));
    let pooled_steps = every(g.frame.length, g.frame.pitch());
    let mut starts = vec![0; g.frame.length];
    for (example, (x, g)) in x.examples().zip(g.examples()).enumerate() {
        let products = RowsMut(&mut share.products, &product_rows);
        add_dots(Rows(x, &rows), Rows(x, &patch), products, windows);
        let ends = &mut share.ends[example * 2 * patch_len..];
        for (channel, row) in x.chunks_exact(pitch).enumerate() {
            share.totals[channel] += total(&row[..windows]);
            for (end, from) in [0, windows].into_iter().enumerate() {
                let to = &mut ends[end * patch_len + channel * taps..][..taps - 1];
                to.copy_from_slice(&row[from..from + taps - 1]);
            }
        }
        for filter in 0..filters {
            winners.steps(example, filter, &mut starts);
            let g = Scattered { values: g, rows: &[filter as u32], columns: &pooled_steps };
            for channel in 0..channels {
                let out = RowsMut(&mut share.winners, &[(filter * patch_len + channel * taps) as u32]);
                multiply(g, Rows(&x[channel * pitch..], &starts), out, taps, Onto::Output);
            }
        }
    }
    share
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
