//! Convolution with three taps and many channels by Winograd's minimal filtering, F(4, 3) of Lavin
//! and Gray (2016): four outputs take six products where the direct sum takes twelve. The two agree
//! to rounding.
//!
//! A *tile* is four outputs and the six inputs under them. Inputs and taps are mapped to six *points*,
//! multiplied point by point as matrices, and mapped back: `y = A' [(B' x) (G weights)]`. The backward
//! pass goes through the transposes of the same maps.

use fearless_simd::prelude::*;

use super::Conv;
use crate::matrix::Matrix;
use crate::product::Onto;
use crate::sheet::{Frame, Layout, Sheet, copy_rows};
use crate::simd::{LANES, Line, load, splat, vectorised};
use crate::transpose;

const TAPS: usize = 3;
const OUTPUTS: usize = 4;
const INPUTS: usize = OUTPUTS + TAPS - 1;

/// Polynomials are evaluated at 0, 1, -1, 2, -2 and infinity.
const POINTS: usize = INPUTS;

/// The point that goes into every output with a factor of 1, and so can carry the bias.
const CARRIER: usize = 1;

/// The factor between a point and one of `N` inputs (`B'`), outputs (`A`) or taps (`G`).
#[inline(always)]
const fn factor<const N: usize>(point: usize, step: usize) -> f32 {
    const B: [[i8; INPUTS]; POINTS] = [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ];
    const A: [[i8; OUTPUTS]; POINTS] =
        [[1, 0, 0, 0], [1, 1, 1, 1], [1, -1, 1, -1], [1, 2, 4, 8], [1, -2, 4, -8], [0, 0, 0, 1]];
    const G_TIMES_24: [[i8; TAPS]; POINTS] = [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]];
    match N {
        INPUTS => B[point][step] as f32,
        OUTPUTS => A[point][step] as f32,
        _ => G_TIMES_24[point][step] as f32 / 24.0,
    }
}

/// Whether this way applies to `conv`, and is the cheaper one. The maps cost in proportion to the sum of
/// channels and filters, and the products saved to their product.
pub(super) fn pays(conv: &Conv) -> bool {
    let Conv { channels, filters, window, length } = *conv;
    let outputs = window.count(length);
    (window.size, window.stride, conv.layout()) == (TAPS, 1, Layout::AlongChannels)
        && channels * filters >= 24 * (channels + filters)
        && outputs >= 4 * OUTPUTS * window.dilation
}

/// Where one example's tiles lie: step `n` of a tile is `start + n dilation - before`.
struct Tiles {
    starts: Vec<usize>,
    dilation: usize,
    before: usize,
}

impl Tiles {
    fn of_outputs(conv: &Conv) -> Self {
        let dilation = conv.window.dilation;
        let starts = (0..conv.window.count(conv.length)).filter(|step| (step / dilation).is_multiple_of(OUTPUTS));
        Tiles { starts: starts.collect(), dilation, before: 0 }
    }

    fn of_inputs(conv: &Conv) -> Self {
        Tiles { before: conv.window.before, ..Self::of_outputs(conv) }
    }

    /// The weights are one tile, with a whole matrix at each step.
    fn of_taps() -> Self {
        Tiles { starts: vec![0], dilation: 1, before: 0 }
    }

    /// For each tile of `frame`, the rows of its steps; `None` where they lie outside their example.
    fn rows<const N: usize>(&self, frame: Frame) -> impl Iterator<Item = [Option<usize>; N]> {
        let tiles = (0..frame.examples).flat_map(|example| self.starts.iter().map(move |start| (example, start)));
        tiles.map(move |(example, start)| {
            std::array::from_fn(|n| {
                let step = (start + n * self.dilation).checked_sub(self.before)?;
                (step < frame.length).then_some(example * frame.length + step)
            })
        })
    }

    /// The points of each tile's `N` steps. The rows of the result are ordered `[point, example, tile]`.
    fn to_points<const N: usize>(&self, steps: &Sheet) -> Sheet {
        let mut points = Sheet::stale(Frame { length: POINTS * self.starts.len(), ..steps.frame });
        let (width, plane) = (steps.frame.pitch() / LANES, points.values.len() / LANES / POINTS);
        let (from, to, zeros) = (steps.values.lines(), points.values.lines_mut(), vec![[0.0; LANES]; width]);
        vectorised!(simd => for (tile, rows) in self.rows::<N>(steps.frame).enumerate() {
            let rows = rows.map(|row| row.map_or(&zeros[..], |row| &from[row * width..][..width]));
            for column in 0..width {
                let lines = mix::<_, N, POINTS, true>(simd, rows.map(|row| &row[column]));
                for (point, line) in lines.into_iter().enumerate() {
                    to[point * plane + tile * width + column] = line;
                }
            }
        });
        points
    }

    /// The transpose of [`Self::to_points`]. Where tiles overlap, their steps add up.
    fn to_steps<const N: usize>(&self, points: &Sheet, length: usize) -> Sheet {
        let frame = Frame { length, ..points.frame };
        let mut steps = if N == INPUTS { Sheet::zeros(frame) } else { Sheet::stale(frame) };
        let (width, plane) = (frame.pitch() / LANES, points.values.len() / LANES / POINTS);
        let (from, to) = (points.values.lines(), steps.values.lines_mut());
        vectorised!(simd => for (tile, rows) in self.rows::<N>(frame).enumerate() {
            let points: [&[Line]; POINTS] = std::array::from_fn(|point| &from[point * plane + tile * width..][..width]);
            for column in 0..width {
                let lines = mix::<_, POINTS, N, false>(simd, points.map(|point| &point[column]));
                for (row, line) in rows.into_iter().zip(lines) {
                    let Some(row) = row else { continue };
                    let to = &mut to[row * width + column];
                    *to = if N == INPUTS { (load(simd, to) + load(simd, &line)).to_array() } else { line };
                }
            }
        });
        steps
    }
}

/// Steps to points, or points to steps.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "constant bounds let the factors, and their zeros, be folded")]
fn mix<S: Simd, const FROM: usize, const TO: usize, const TO_POINTS: bool>(simd: S, from: [&Line; FROM]) -> [Line; TO] {
    let mut to = [[0.0; LANES]; TO];
    for i in 0..TO {
        let mut sum = splat(simd, 0.0);
        for j in 0..FROM {
            let factor = if TO_POINTS { factor::<FROM>(i, j) } else { factor::<TO>(j, i) };
            if factor != 0.0 {
                sum = load(simd, from[j]).mul_add(factor, sum);
            }
        }
        to[i] = sum.to_array();
    }
    to
}

/// The shape in which each tap's matrix of `[rows, columns]`, with padded rows, is one step.
fn taps_frame([rows, columns]: [usize; 2]) -> Frame {
    Frame { examples: 1, length: TAPS, channels: rows * columns.next_multiple_of(LANES), layout: Layout::AlongChannels }
}

/// The weights' points, each as `[channel, filter]`.
pub(super) fn arrange(conv: &Conv, weights: &[f32]) -> Sheet {
    let Conv { channels, filters, .. } = *conv;
    let mut taps = Sheet::zeros(taps_frame([channels, filters]));
    copy_rows(weights, filters, &mut taps.values, filters.next_multiple_of(LANES), [TAPS * channels, filters]);
    Tiles::of_taps().to_points::<TAPS>(&taps)
}

/// The weights' points, each as `[filter, channel]`.
pub(super) fn turn(conv: &Conv, weights: &[f32]) -> Sheet {
    let Conv { channels, filters, .. } = *conv;
    let mut taps = Sheet::zeros(taps_frame([filters, channels]));
    let len = taps.frame.channels;
    for (from, to) in weights.chunks_exact(channels * filters).zip(taps.values.chunks_exact_mut(len)) {
        transpose(from, filters, to, len / filters, [channels, filters]);
    }
    Tiles::of_taps().to_points::<TAPS>(&taps)
}

/// Each point's matrix, with its padding.
fn planes(points: &Sheet, pitch: usize) -> impl Iterator<Item = Matrix<'_>> {
    let planes = points.values.chunks_exact(points.values.len() / POINTS);
    planes.map(move |plane| Matrix::new(plane, plane.len() / pitch, pitch))
}

fn planes_mut(points: &mut Sheet) -> impl Iterator<Item = &mut [f32]> {
    let len = points.values.len() / POINTS;
    points.values.chunks_exact_mut(len)
}

/// The tiles' points times the weights', which give `channels` for each.
fn multiply(tiles: &Sheet, weights: &Sheet, channels: usize, bias: Option<&[f32]>) -> Sheet {
    let mut products = Sheet::stale(Frame { channels, ..tiles.frame });
    let pitch = products.frame.pitch();
    let factors = planes(tiles, tiles.frame.pitch()).zip(planes(weights, pitch));
    for (point, ((left, right), out)) in factors.zip(planes_mut(&mut products)).enumerate() {
        let onto = bias.filter(|_| point == CARRIER).map_or(Onto::Zero, Onto::ColumnBias);
        left.columns(0, tiles.frame.channels).times(right, out, pitch, onto);
    }
    products
}

/// The output, and the input's points. `bias` holds whole cache lines.
pub(super) fn forward(conv: &Conv, x: Sheet, weights: &Sheet, bias: &[f32]) -> (Sheet, Sheet) {
    let x = Tiles::of_inputs(conv).to_points::<INPUTS>(&x.laid_out(Layout::AlongChannels));
    let y = multiply(&x, weights, conv.filters, Some(bias));
    (Tiles::of_outputs(conv).to_steps::<OUTPUTS>(&y, conv.window.count(conv.length)), x)
}

pub(super) fn weight_gradient(conv: &Conv, x: &Sheet, dy: &Sheet, weights: &mut [f32]) {
    let Conv { channels, filters, .. } = *conv;
    let (dy, pitch) = (Tiles::of_outputs(conv).to_points::<OUTPUTS>(dy), dy.frame.pitch());
    let mut points = Sheet::stale(Frame { length: POINTS, ..taps_frame([channels, filters]) });
    for ((x, dy), out) in planes(x, x.frame.pitch()).zip(planes(&dy, pitch)).zip(planes_mut(&mut points)) {
        x.columns(0, channels).turned().times(dy, out, pitch, Onto::Zero);
    }
    let taps = Tiles::of_taps().to_steps::<TAPS>(&points, TAPS);
    copy_rows(&taps.values, pitch, weights, filters, [TAPS * channels, filters]);
}

pub(super) fn input_gradient(conv: &Conv, turned: &Sheet, dy: &Sheet) -> Sheet {
    let dx = multiply(&Tiles::of_outputs(conv).to_points::<OUTPUTS>(dy), turned, conv.channels, None);
    Tiles::of_inputs(conv).to_steps::<INPUTS>(&dx, conv.length)
}
