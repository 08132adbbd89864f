//! Windows along time as whole vectors.
//!
//! A row is dealt into one row for each phase of the stride. After that, what one tap reads under
//! consecutive windows lies side by side.

use crate::sheet::{Frame, Sheet};
use crate::simd::LANES;
use crate::transpose;
use crate::window::Window;

/// At least `len`, in an odd number of cache lines, so that rows fall into different cache sets.
pub(crate) fn staggered(len: usize) -> usize {
    (len.div_ceil(LANES) | 1) * LANES
}

/// The shape of [`deal`]'s result: long enough to read whole vectors of windows.
pub(crate) fn dealt(input: Frame, window: Window) -> Frame {
    let windows = window.count(input.length).next_multiple_of(LANES);
    let length = staggered(windows + (window.span() - 1) / window.stride);
    Frame { length, channels: input.channels * window.stride, ..input }
}

/// A sheet along time, padded with `fill`, as `[example, channel, phase, step]`.
pub(crate) fn deal(x: &Sheet, window: Window, fill: f32) -> Sheet {
    let frame = dealt(x.frame, window);
    let (length, stride) = (frame.length, window.stride);
    let padded = x.shifted(window.before as isize, length * stride, fill);
    if stride == 1 {
        return padded;
    }
    let mut dealt = Sheet::stale(frame);
    for (from, to) in padded.values.chunks_exact(length * stride).zip(dealt.values.chunks_exact_mut(length * stride)) {
        transpose(from, stride, to, length, [length, stride]);
    }
    dealt
}

/// Puts the phases of each row together again, with all their padding.
pub(crate) fn gather(dealt: Sheet, stride: usize) -> Sheet {
    let pitch = dealt.frame.pitch();
    let frame = Frame { length: pitch * stride, channels: dealt.frame.channels / stride, ..dealt.frame };
    if stride == 1 {
        return Sheet { frame, ..dealt };
    }
    let mut whole = Sheet::stale(frame);
    for (from, to) in dealt.values.chunks_exact(pitch * stride).zip(whole.values.chunks_exact_mut(pitch * stride)) {
        transpose(from, pitch, to, stride, [stride, pitch]);
    }
    whole
}

/// Where each tap's values start among one channel's phases.
pub(crate) fn taps(window: Window, dealt: Frame) -> Vec<u32> {
    let lags = (0..window.size).map(|tap| tap * window.dilation);
    lags.map(|lag| (lag % window.stride * dealt.pitch() + lag / window.stride) as u32).collect()
}
