//! A few examples' activations, laid out for vector loops.

use crate::buffer::Buffer;
use crate::simd::LANES;
use crate::transpose;

/// Which neighbours share a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// `[example, channel, time]`: suits few channels and long signals.
    AlongTime,
    /// `[example, time, channel]`: suits many channels.
    AlongChannels,
}

impl Layout {
    /// The layout in which `length` steps of `channels` values fill their vectors best. Loops
    /// along time read unaligned and pool across lanes, so they must win by a margin.
    pub fn best(length: usize, channels: usize) -> Self {
        let along_time = length.next_multiple_of(LANES) * channels;
        let along_channels = channels.next_multiple_of(LANES) * length;
        if along_time * 5 < along_channels * 4 { Self::AlongTime } else { Self::AlongChannels }
    }
}

/// The shape and layout of a [`Sheet`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    /// Examples held.
    pub examples: usize,
    /// Steps in time.
    pub length: usize,
    /// Values at each step.
    pub channels: usize,
    /// Which of the last two runs along a row.
    pub layout: Layout,
}

impl Frame {
    /// Rows of one example, and values in a row.
    fn size(&self) -> [usize; 2] {
        match self.layout {
            Layout::AlongTime => [self.channels, self.length],
            Layout::AlongChannels => [self.length, self.channels],
        }
    }

    /// Distance between rows: their width, rounded up to whole cache lines.
    pub(crate) fn pitch(&self) -> usize {
        self.size()[1].next_multiple_of(LANES)
    }

    /// Floats that one example takes, padding included.
    pub fn example_len(&self) -> usize {
        self.size()[0] * self.pitch()
    }

    /// Distance between neighbours in time, and between neighbouring channels.
    pub(crate) fn steps(&self) -> [usize; 2] {
        match self.layout {
            Layout::AlongTime => [1, self.pitch()],
            Layout::AlongChannels => [self.pitch(), 1],
        }
    }
}

/// Values or gradients in rows padded to whole cache lines.
///
/// The padding of values is finite and otherwise arbitrary; that of gradients is zero.
#[derive(Clone, Debug)]
pub struct Sheet {
    pub(crate) frame: Frame,
    pub(crate) values: Buffer,
}

impl Sheet {
    /// A sheet whose every float, padding included, is still to be written.
    pub(crate) fn stale(frame: Frame) -> Self {
        Self { frame, values: Buffer::stale(frame.examples * frame.example_len()) }
    }

    /// A sheet with zeros as padding, whose values are still to be written.
    pub(crate) fn blank(frame: Frame) -> Self {
        let mut sheet = Self::stale(frame);
        if frame.size()[1] < frame.pitch() {
            for row in sheet.values.lines_mut().chunks_exact_mut(frame.pitch() / LANES) {
                row[row.len() - 1] = [0.0; LANES];
            }
        }
        sheet
    }

    pub(crate) fn zeros(frame: Frame) -> Self {
        Self { frame, values: Buffer::zeros(frame.examples * frame.example_len()) }
    }

    /// Reads `[example, time, channel]` values whose first two axes have the distances `steps`.
    pub fn import(frame: Frame, from: &[f32], steps: [usize; 2]) -> Self {
        let [example, pitch] = steps;
        let mut sheet = Self::blank(frame);
        let size = [frame.length, frame.channels];
        for (i, to) in sheet.examples_mut().enumerate() {
            let from = &from[i * example..];
            match frame.layout {
                Layout::AlongTime => transpose(from, pitch, to, frame.pitch(), size),
                Layout::AlongChannels => copy_rows(from, pitch, to, frame.pitch(), size),
            }
        }
        sheet
    }

    /// Writes `[example, time, channel]` values, with no gaps.
    pub fn export(&self, to: &mut [f32]) {
        let (frame, pitch) = (self.frame, self.frame.channels);
        for (i, from) in self.examples().enumerate() {
            let to = &mut to[i * frame.length * pitch..];
            match frame.layout {
                Layout::AlongTime => transpose(from, frame.pitch(), to, pitch, frame.size()),
                Layout::AlongChannels => copy_rows(from, frame.pitch(), to, pitch, frame.size()),
            }
        }
    }

    /// The shape and layout.
    pub fn frame(&self) -> Frame {
        self.frame
    }

    /// The same values in `layout`.
    pub fn laid_out(self, layout: Layout) -> Self {
        if layout == self.frame.layout {
            return self;
        }
        let frame = Frame { layout, ..self.frame };
        let mut turned = Self::blank(frame);
        for (from, to) in self.examples().zip(turned.examples_mut()) {
            transpose(from, self.frame.pitch(), to, frame.pitch(), self.frame.size());
        }
        turned
    }

    /// `length` steps that hold this sheet's from step `shift` on, and `fill` where it has none.
    /// A negative `shift` crops.
    pub(crate) fn shifted(&self, shift: isize, length: usize, fill: f32) -> Self {
        let frame = Frame { length, ..self.frame };
        let (skip, lead) = (shift.min(0).unsigned_abs(), shift.max(0).unsigned_abs());
        let kept = (self.frame.length - skip).min(length - lead);
        let step = frame.steps()[0];
        let series = |frame: Frame| match frame.layout {
            Layout::AlongTime => frame.pitch(),
            Layout::AlongChannels => frame.example_len(),
        };
        let mut moved = Self::stale(frame);
        let sources = self.values.chunks_exact(series(self.frame));
        for (from, to) in sources.zip(moved.values.chunks_exact_mut(series(frame))) {
            to[..lead * step].fill(fill);
            to[lead * step..][..kept * step].copy_from_slice(&from[skip * step..][..kept * step]);
            to[(lead + kept) * step..].fill(fill);
        }
        moved
    }

    /// Zeroes the padding of every row.
    pub(crate) fn clear_padding(&mut self) {
        let (width, pitch) = (self.frame.size()[1], self.frame.pitch());
        if width < pitch {
            self.values.chunks_exact_mut(pitch).for_each(|row| row[width..].fill(0.0));
        }
    }

    pub(crate) fn examples(&self) -> impl Iterator<Item = &[f32]> {
        self.values.chunks_exact(self.frame.example_len())
    }

    pub(crate) fn examples_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        self.values.chunks_exact_mut(self.frame.example_len())
    }
}

/// Copies a matrix of `[rows, columns]` between two pitches.
pub fn copy_rows(from: &[f32], from_pitch: usize, to: &mut [f32], to_pitch: usize, size: [usize; 2]) {
    let [rows, columns] = size;
    if from_pitch == columns && to_pitch == columns {
        return to[..rows * columns].copy_from_slice(&from[..rows * columns]);
    }
    for row in 0..rows {
        to[row * to_pitch..][..columns].copy_from_slice(&from[row * from_pitch..][..columns]);
    }
}
