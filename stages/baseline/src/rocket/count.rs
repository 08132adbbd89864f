//! Convolves and counts in one pass: a block of outputs stays in registers while each bias is set against it.

use fearless_simd::{Select, Simd, SimdBase, dispatch};
use shmake_kernels::buffer::Buffer;

use super::{Kernel, MAX_CHANNELS, Rocket, TAPS};

/// Vectors in a block, and in the smaller blocks that finish a row.
const BLOCK: usize = 8;
const TAIL: usize = 2;
/// The most floats that the last block reads past its outputs.
const SLACK: usize = TAIL * 16;

/// What the last block's sums start from. Lanes past the outputs start too low to exceed a bias.
const EDGE: [[f32; SLACK]; 2] = [[0.0; SLACK], [f32::NEG_INFINITY; SLACK]];

/// A third of the sum of all taps, for each output.
#[inline(always)]
pub fn thirds(x: &[f32], dilation: usize, out: &mut [f32]) {
    let taps: [&[f32]; TAPS] = std::array::from_fn(|tap| &x[tap * dilation..][..out.len()]);
    for (t, out) in out.iter_mut().enumerate() {
        let three = |first: usize| taps[first][t] + taps[first + 1][t] + taps[first + 2][t];
        *out = (three(0) + three(3) + three(6)) * (1.0 / 3.0);
    }
}

pub fn shares(rocket: &Rocket, row: &[f32], out: &mut [f32]) {
    dispatch!(shmake_kernels::simd::level(), simd => all_kernels(simd, rocket, row, out));
}

#[inline(always)]
fn all_kernels<S: Simd>(simd: S, rocket: &Rocket, row: &[f32], mut out: &mut [f32]) {
    let (samples, channels) = (rocket.samples, row.len() / rocket.samples);
    // No kernel reaches further than half a row past either end.
    let (padding, length) = ((samples / 2).next_multiple_of(16), samples.next_multiple_of(16) + SLACK);
    let pitch = padding + length;
    let (mut padded, mut shared) = (Buffer::zeros(channels * pitch + padding), Buffer::zeros(channels * length));
    for (channel, x) in row.chunks_exact(samples).enumerate() {
        padded[channel * pitch + padding..][..samples].copy_from_slice(x);
    }
    // The dilation that each channel's thirds are for.
    let mut ready = vec![0; channels];
    let mut counts = Vec::new();
    for Kernel { dilation, heavy, outputs, channels, biases } in &rocket.kernels {
        let first_tap = |channel: usize| &padded[channel * pitch + padding - TAPS / 2 * dilation..];
        for &channel in channels {
            if std::mem::replace(&mut ready[channel], *dilation) != *dilation {
                thirds(first_tap(channel), *dilation, &mut shared[channel * length..][..length - SLACK]);
            }
        }
        let mut terms = [[&[][..]; 4]; MAX_CHANNELS];
        for (terms, &channel) in terms.iter_mut().zip(channels) {
            let tap = |at: usize| &first_tap(channel)[heavy[at] * dilation..];
            *terms = [tap(0), tap(1), tap(2), &shared[channel * length..]];
        }
        let terms = &terms[..channels.len()];

        counts.clear();
        counts.resize(biases.len(), S::i32s::splat(simd, 0));
        let mut at = outputs.start;
        while at + BLOCK * S::f32s::LEN <= outputs.end {
            at = block(simd, [S::f32s::splat(simd, 0.0); BLOCK], (terms, at), biases, &mut counts);
        }
        while at < outputs.end {
            let edge = &EDGE.as_flattened()[SLACK - SLACK.min(outputs.end - at)..];
            let sums = [vector(simd, edge, 0), vector(simd, edge, 1)];
            at = block::<S, TAIL>(simd, sums, (terms, at), biases, &mut counts);
        }
        let (own, each) =
            (out.split_off_mut(..biases.len()).expect("a feature for each bias"), 1.0 / outputs.len() as f32);
        for (share, count) in own.iter_mut().zip(&counts) {
            *share = count.reduce_sum() as f32 * each;
        }
    }
}

#[inline(always)]
fn vector<S: Simd>(simd: S, values: &[f32], number: usize) -> S::f32s {
    S::f32s::from_slice(simd, &values[number * S::f32s::LEN..][..S::f32s::LEN])
}

/// Counts the `N` vectors of outputs from `at` on, and gives the place after them.
#[inline(always)]
fn block<S: Simd, const N: usize>(
    simd: S,
    mut sums: [S::f32s; N],
    (terms, at): (&[[&[f32]; 4]], usize),
    biases: &[f32],
    counts: &mut [S::i32s],
) -> usize {
    let end = at + N * S::f32s::LEN;
    for [a, b, c, third] in terms {
        let (a, b, c, third) = (&a[at..end], &b[at..end], &c[at..end], &third[at..end]);
        for (n, sum) in sums.iter_mut().enumerate() {
            *sum += (vector(simd, a, n) + vector(simd, b, n)) + (vector(simd, c, n) - vector(simd, third, n));
        }
    }
    // Hidden from the compiler, which would spread AVX-512's mask into a vector instead of adding under it.
    let one = if S::f32s::LEN == 16 { std::hint::black_box(1) } else { 1 };
    for (&bias, count) in biases.iter().zip(counts) {
        let mut total = *count;
        for sum in sums {
            total = sum.simd_gt(bias).select(total + one, total);
        }
        *count = total;
    }
    end
}
