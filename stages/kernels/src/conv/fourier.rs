//! The output of a convolution with a long kernel, by overlap-save: a few operations for each
//! output where the direct sum takes one for each tap. The two agree to rounding.
//!
//! Each lane transforms a series of its own, so no values cross lanes. The filters are real, so two
//! segments of a signal go through together, as the real and the imaginary part of one series.

use fearless_simd::prelude::*;

use super::Conv;
use crate::buffer::Buffer;
use crate::fft::{Complex, Point, Transform, points, points_mut};
use crate::sheet::{Layout, Sheet};
use crate::simd::{LANES, load, vectorised};
use crate::transpose;

/// Lengths of a segment to choose from.
const SIZES: [usize; 4] = [64, 256, 1024, 4096];

/// Shorter kernels are never worth it.
const SHORTEST: usize = 16;

/// Most points in all filters' spectra, which are read for every segment and so must stay in cache.
const MAX_POINTS: usize = 4096;

/// The filters' spectra, as `[group of filters, channel, frequency]` points.
#[derive(Debug)]
pub(super) struct Spectra {
    transform: Transform,
    values: Buffer,
}

/// The cheapest length of a segment, if that beats the direct sum by a margin. Costs are in
/// vector operations for one example.
pub(super) fn size(conv: &Conv) -> Option<usize> {
    let Conv { channels, window, .. } = *conv;
    let (groups, outputs) = (conv.filters.div_ceil(LANES), window.count(conv.length));
    let cost = |size: usize| {
        let (pairs, transform) = (pairs(conv, size), 5 * size.ilog(4) as usize);
        let inputs = (pairs * channels).div_ceil(LANES) * (transform + 16);
        size * (groups * pairs * (transform + 5 * channels) + groups * channels * transform + inputs)
    };
    let fits = |&size: &usize| size > window.span() && size * groups * channels <= MAX_POINTS;
    let best = SIZES.into_iter().filter(fits).min_by_key(|&size| cost(size))?;
    let direct = outputs * groups * conv.patch_len();
    (window.stride == 1 && window.size >= SHORTEST && cost(best) * 5 < direct * 4).then_some(best)
}

/// Outputs that one segment gives.
fn hop(conv: &Conv, size: usize) -> usize {
    size + 1 - conv.window.span()
}

/// Pairs of segments in one example.
fn pairs(conv: &Conv, size: usize) -> usize {
    conv.window.count(conv.length).div_ceil(2 * hop(conv, size))
}

impl Spectra {
    pub fn new(conv: &Conv, size: usize, weights: &[f32]) -> Self {
        let Conv { channels, filters, window, .. } = *conv;
        let transform = Transform::new(size);
        let mut values = Buffer::zeros(filters.div_ceil(LANES) * channels * size * 2 * LANES);
        for (index, series) in points_mut(&mut values).chunks_exact_mut(size).enumerate() {
            let (first, channel) = (index / channels * LANES, index % channels);
            for tap in 0..window.size {
                let row = &weights[(tap * channels + channel) * filters..][first..filters];
                let [real, _] = &mut series[tap * window.dilation];
                real.iter_mut().zip(row).for_each(|(to, weight)| *to = weight / size as f32);
            }
            transform.forward(series);
        }
        Spectra { transform, values }
    }

    /// Writes the output for a padded input `x`. `bias` holds whole cache lines.
    pub fn convolve(&self, conv: &Conv, x: &Sheet, bias: &[f32], y: &mut Sheet) {
        let (size, channels, frame) = (self.transform.size(), conv.channels, y.frame);
        let (hop, pairs, groups) = (hop(conv, size), pairs(conv, size), frame.pitch() / LANES);
        let turned = (x.frame.layout != Layout::AlongTime).then(|| x.clone().laid_out(Layout::AlongTime));
        let mut work = Buffer::stale(size * 2 * LANES);
        let work = points_mut(&mut work);
        for (x, y) in turned.as_ref().unwrap_or(x).examples().zip(y.examples_mut()) {
            let segments = self.segments(conv, x, work);
            let y = y.as_chunks_mut::<LANES>().0;
            for (pair, segments) in segments.chunks_exact(channels * size * 2).take(pairs).enumerate() {
                let filters = points(&self.values).chunks_exact(channels * size);
                for (group, (filters, bias)) in filters.zip(bias.as_chunks::<LANES>().0).enumerate() {
                    correlate(segments, filters, work);
                    // A constant is the first frequency alone.
                    work[0].iter_mut().for_each(|part| part.iter_mut().zip(bias).for_each(|(x, bias)| *x += bias));
                    self.transform.inverse(work);
                    for (part, y) in y.chunks_mut(hop * groups).skip(2 * pair).take(2).enumerate() {
                        vectorised!(simd => for (lines, point) in y.chunks_exact_mut(groups).zip(&*work) {
                            load(simd, &point[part]).store_array(&mut lines[group]);
                        });
                    }
                }
            }
        }
    }

    /// The spectra of one example's segments, as `[pair, channel, frequency, part]`.
    fn segments(&self, conv: &Conv, x: &[f32], work: &mut [Point]) -> Buffer {
        let (size, channels, length) = (self.transform.size(), conv.channels, conv.padded_length());
        let count = (pairs(conv, size) * channels).next_multiple_of(LANES);
        let (mut spectra, mut rows) = (Buffer::stale(count * size * 2), Buffer::stale(LANES * size));
        for (block, spectra) in spectra.chunks_exact_mut(LANES * size * 2).enumerate() {
            let flat = work.as_flattened_mut().as_flattened_mut();
            for part in 0..2 {
                for (series, row) in (block * LANES..).zip(rows.chunks_exact_mut(size)) {
                    let start = length.min((series / channels * 2 + part) * hop(conv, size));
                    let from = &x[series % channels * (x.len() / channels)..][start..length.min(start + size)];
                    row[..from.len()].copy_from_slice(from);
                    row[from.len()..].fill(0.0);
                }
                transpose(&rows, size, &mut flat[part * LANES..], 2 * LANES, [LANES, size]);
            }
            self.transform.forward(work);
            transpose(work.as_flattened().as_flattened(), LANES, spectra, size * 2, [size * 2, LANES]);
        }
        spectra
    }
}

/// `out = sum over channels of segment conj(filter)`, frequency by frequency.
fn correlate(segments: &[f32], filters: &[Point], out: &mut [Point]) {
    let channels = segments.as_chunks::<2>().0.chunks_exact(out.len()).zip(filters.chunks_exact(out.len()));
    vectorised!(simd => for (channel, (segment, filter)) in channels.enumerate() {
        for ((&x, filter), out) in segment.iter().zip(filter).zip(&mut *out) {
            correlate_point(simd, x, filter, out, channel == 0);
        }
    });
}

#[inline(always)]
fn correlate_point<S: Simd>(simd: S, x: [f32; 2], filter: &Point, out: &mut Point, first: bool) {
    for lane in (0..LANES).step_by(S::f32s::LEN) {
        let product = Complex::load(simd, filter, lane).conjugate().times(x);
        if first { product } else { product + Complex::load(simd, out, lane) }.store(out, lane);
    }
}
