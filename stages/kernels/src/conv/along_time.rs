//! Convolution with consecutive steps in a vector's lanes.

use super::Conv;
use crate::buffer::Buffer;
use crate::dots::add_dots;
use crate::phases::{deal, gather, staggered, taps};
use crate::product::{Onto, Rows, RowsMut, Scattered, every, multiply, nested};
use crate::sheet::{Frame, Layout, Sheet};
use crate::transpose;

/// Where each `(tap, channel)` starts in one example of the dealt input.
fn patch(conv: &Conv, dealt: Frame) -> Vec<u32> {
    nested(&taps(conv.window, dealt), &every(conv.channels, conv.window.stride * dealt.pitch()))
}

pub(super) fn forward(conv: &Conv, x: Sheet, weights: &[f32], bias: &[f32]) -> (Sheet, Sheet) {
    let dealt = deal(&x.laid_out(Layout::AlongTime), conv.window, 0.0);
    let mut y = Sheet::stale(conv.output(dealt.frame.examples));
    let (patch, pitch) = (patch(conv, dealt.frame), y.frame.pitch());
    let (rows, columns) = (every(conv.filters, 1), every(patch.len(), conv.filters));
    let weights = Scattered { values: weights, rows: &rows, columns: &columns };
    let y_rows = every(conv.filters, pitch);
    for (x, y) in dealt.examples().zip(y.examples_mut()) {
        multiply(weights, Rows(x, &patch), RowsMut(y, &y_rows), pitch, Onto::RowBias(bias));
    }
    (y, dealt)
}

pub(super) fn weight_gradient(conv: &Conv, dealt: &Sheet, dy: &Sheet, weights: &mut [f32]) {
    let (patch, pitch) = (patch(conv, dealt.frame), dy.frame.pitch());
    let mut by_filter = Buffer::zeros(weights.len());
    let (dy_rows, out_rows) = (every(conv.filters, pitch), every(conv.filters, patch.len()));
    for (x, dy) in dealt.examples().zip(dy.examples()) {
        add_dots(Rows(dy, &dy_rows), Rows(x, &patch), RowsMut(&mut by_filter, &out_rows), pitch);
    }
    transpose(&by_filter, patch.len(), weights, conv.filters, [conv.filters, patch.len()]);
}

/// Each phase of the input's gradient is a convolution of `dy` with the taps that reach it.
pub(super) fn input_gradient(conv: &Conv, weights: &[f32], dy: &Sheet) -> Sheet {
    let Conv { channels, filters, window, .. } = *conv;
    let stride = window.stride;
    let length = conv.length.div_ceil(stride);
    let mut dealt = Sheet::stale(Frame { length, channels: channels * stride, ..dy.frame });
    let pitch = dealt.frame.pitch();
    let margin = (window.span() - 1).div_ceil(stride);
    let dy = dy.shifted(margin as isize, staggered(margin + pitch + window.before / stride + 1), 0.0);
    let (weight_rows, out_rows) = (every(channels, filters), every(channels, stride * pitch));

    for phase in 0..stride {
        let (taps, lags): (Vec<u32>, Vec<u32>) = (0..window.size)
            .map(|tap| (tap, margin * stride + phase + window.before - tap * window.dilation))
            .filter(|(_, at)| at % stride == 0)
            .map(|(tap, at)| ((tap * channels * filters) as u32, (at / stride) as u32))
            .unzip();
        let columns = nested(&taps, &every(filters, 1));
        let dy_rows = nested(&lags, &every(filters, dy.frame.pitch()));
        let weights = Scattered { values: weights, rows: &weight_rows, columns: &columns };
        for (dy, dx) in dy.examples().zip(dealt.examples_mut()) {
            let dx = &mut dx[phase * pitch..];
            if taps.is_empty() {
                out_rows.iter().for_each(|&row| dx[row as usize..][..pitch].fill(0.0));
            } else {
                multiply(weights, Rows(dy, &dy_rows), RowsMut(dx, &out_rows), pitch, Onto::Zero);
            }
        }
    }
    if stride == 1 {
        dealt.clear_padding();
        return dealt;
    }
    gather(dealt, stride).shifted(0, conv.length, 0.0)
}
