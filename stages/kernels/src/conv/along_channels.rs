//! Convolution with the filters in a vector's lanes: a product of patches and weights.

use super::{Conv, Filters, Form, Reversed, Turned, fourier};
use crate::buffer::Buffer;
use crate::dots::add_dots;
use crate::product::{Onto, Rows, RowsMut, Scattered, every, multiply};
use crate::sheet::{Frame, Sheet, copy_rows};
use crate::simd::{LANES, whole_vectors};
use crate::transpose;

/// Up to this many rows, dot products with the weights as they lie beat transposing them.
const FEW_ROWS: usize = 48;

pub(super) fn arrange(conv: &Conv, weights: &[f32]) -> Form {
    let (filters, width) = (conv.filters, whole_vectors(conv.filters));
    match fourier::size(conv) {
        Some(size) => Form::Spectra(fourier::Spectra::new(conv, size, weights)),
        None if width == filters => Form::AsGiven,
        None => {
            let mut padded = Buffer::zeros(conv.patch_len() * width);
            copy_rows(weights, filters, &mut padded, width, [conv.patch_len(), filters]);
            Form::Padded(padded)
        }
    }
}

pub(super) fn forward(conv: &Conv, x: Sheet, filters: &Filters) -> (Sheet, Sheet) {
    let x = match conv.padded_length() {
        length if length == conv.length => x,
        length => x.shifted(conv.window.before as isize, length, 0.0),
    };
    let (frame, width) = (conv.output(x.frame.examples), whole_vectors(conv.filters));
    let mut y = if width == frame.pitch() { Sheet::stale(frame) } else { Sheet::blank(frame) };
    let weights = match &filters.form {
        Form::AsGiven => filters.weights,
        Form::Padded(padded) => padded,
        Form::Points(_) => unreachable!("points are multiplied by `winograd`"),
        Form::Spectra(spectra) => {
            spectra.convolve(conv, &x, &filters.bias, &mut y);
            return (y, x);
        }
    };
    let (positions, patch) = (conv.positions(x.frame), conv.patch(x.frame));
    multiply(
        Scattered { values: &x.values, rows: &positions, columns: &patch },
        Rows(weights, &every(patch.len(), width)),
        RowsMut(&mut y.values, &every(positions.len(), frame.pitch())),
        width,
        Onto::ColumnBias(&filters.bias),
    );
    (y, x)
}

pub(super) fn weight_gradient(conv: &Conv, x: &Sheet, dy: &Sheet, weights: &mut [f32]) {
    let (positions, patch, width) = (conv.positions(x.frame), conv.patch(x.frame), whole_vectors(conv.filters));
    let mut padded = (width > conv.filters).then(|| Buffer::stale(patch.len() * width));
    multiply(
        Scattered { values: &x.values, rows: &patch, columns: &positions },
        Rows(&dy.values, &every(positions.len(), dy.frame.pitch())),
        RowsMut(padded.as_deref_mut().unwrap_or(weights), &every(patch.len(), width)),
        width,
        Onto::Zero,
    );
    if let Some(padded) = padded {
        copy_rows(&padded, width, weights, conv.filters, [patch.len(), conv.filters]);
    }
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
        if let Some(Turned::Taps(turned)) = &reversed.turned {
            multiply(
                Scattered { values: &dy.values, rows: &dy_rows, columns: &every(filters, 1) },
                Rows(&turned[tap * filters * pitch..], &every(filters, pitch)),
                out,
                whole_vectors(channels),
                if tap == 0 { Onto::Zero } else { Onto::Output },
            );
        } else {
            let weights = &reversed.weights[tap * channels * filters..];
            let weight_rows = every(channels, filters);
            add_dots(Rows(&dy.values, &dy_rows), Rows(weights, &weight_rows), out, filters);
        }
    }
    if frame.length == conv.length { dx } else { dx.shifted(-(window.before as isize), conv.length, 0.0) }
}
