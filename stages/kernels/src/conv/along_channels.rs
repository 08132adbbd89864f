//! Convolution with the filters in a vector's lanes: a product of patches and weights.

use super::{Conv, Reversed};
use crate::buffer::Buffer;
use crate::dots::add_dots;
use crate::product::{Onto, Rows, RowsMut, Scattered, every, multiply};
use crate::sheet::{Frame, Sheet};
use crate::simd::LANES;
use crate::transpose;

/// Up to this many rows, dot products with the weights as they lie beat transposing them.
const FEW_ROWS: usize = 48;

pub(super) fn forward(conv: &Conv, x: Sheet, weights: &[f32], bias: &[f32]) -> (Sheet, Sheet) {
    let x = match conv.padded_length() {
        length if length == conv.length => x,
        length => x.shifted(conv.window.before as isize, length),
    };
    let mut y = Sheet::blank(conv.output(x.frame.examples));
    let (positions, patch) = (conv.positions(x.frame), conv.patch(x.frame));
    multiply(
        Scattered { values: &x.values, rows: &positions, columns: &patch },
        Rows(weights, &every(patch.len(), conv.filters)),
        RowsMut(&mut y.values, &every(positions.len(), y.frame.pitch())),
        conv.filters,
        Onto::ColumnBias(bias),
    );
    (y, x)
}

pub(super) fn weight_gradient(conv: &Conv, x: &Sheet, dy: &Sheet, weights: &mut [f32]) {
    let (positions, patch) = (conv.positions(x.frame), conv.patch(x.frame));
    multiply(
        Scattered { values: &x.values, rows: &patch, columns: &positions },
        Rows(&dy.values, &every(positions.len(), dy.frame.pitch())),
        RowsMut(weights, &every(patch.len(), conv.filters)),
        conv.filters,
        Onto::Zero,
    );
}

pub(super) fn turn(conv: &Conv, weights: &[f32], examples: usize) -> Option<Buffer> {
    if examples * conv.window.count(conv.length) <= FEW_ROWS {
        return None;
    }
    let Conv { channels, filters, .. } = *conv;
    let pitch = channels.next_multiple_of(LANES);
    let len = conv.window.size * filters * pitch;
    let mut turned = if pitch == channels { Buffer::stale(len) } else { Buffer::zeros(len) };
    let taps = weights.chunks_exact(channels * filters);
    for (from, to) in taps.zip(turned.chunks_exact_mut(filters * pitch)) {
        transpose(from, filters, to, pitch, [channels, filters]);
    }
    Some(turned)
}

pub(super) fn input_gradient(conv: &Conv, reversed: &Reversed, dy: &Sheet) -> Sheet {
    let Conv { channels, filters, window, .. } = *conv;
    let frame = Frame { length: conv.padded_length(), channels, ..dy.frame };
    let pitch = frame.pitch();
    let mut dx = Sheet::zeros(frame);
    let positions = conv.positions(frame);
    let dy_rows = every(positions.len(), dy.frame.pitch());
    for tap in 0..window.size {
        let out = RowsMut(&mut dx.values[tap * window.dilation * pitch..], &positions);
        if let Some(turned) = &reversed.turned {
            multiply(
                Scattered { values: &dy.values, rows: &dy_rows, columns: &every(filters, 1) },
                Rows(&turned[tap * filters * pitch..], &every(filters, pitch)),
                out,
                pitch,
                if tap == 0 { Onto::Zero } else { Onto::Output },
            );
        } else {
            let weights = &reversed.weights[tap * channels * filters..];
            let weight_rows = every(channels, filters);
            add_dots(Rows(&dy.values, &dy_rows), Rows(weights, &weight_rows), out, filters);
        }
    }
    if frame.length == conv.length { dx } else { dx.shifted(-(window.before as isize), conv.length) }
}
