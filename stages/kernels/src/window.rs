//! Where a convolution's or a pool's window lies along time.

use std::ops::Range;

/// A sliding window. All lengths are in samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// Samples that the window reads.
    pub size: usize,
    /// Distance from one window to the next.
    pub stride: usize,
    /// Distance between the samples of one window.
    pub dilation: usize,
    /// Padding before the first sample.
    pub before: usize,
    /// Padding after the last sample.
    pub after: usize,
}

impl Window {
    /// Windows of `size` neighbours, `stride` apart, with no padding.
    pub const fn new(size: usize, stride: usize) -> Self {
        Self { size, stride, dilation: 1, before: 0, after: 0 }
    }

    /// Samples from the window's first to its last, both included.
    pub const fn span(&self) -> usize {
        (self.size - 1) * self.dilation + 1
    }

    /// How many windows fit `length` samples.
    pub const fn count(&self, length: usize) -> usize {
        match (self.before + length + self.after).checked_sub(self.span()) {
            Some(room) => room / self.stride + 1,
            None => 0,
        }
    }

    /// The samples under window `index`, without the padding.
    #[inline(always)]
    pub fn covers(&self, index: usize, length: usize) -> Range<usize> {
        let start = index * self.stride;
        start.saturating_sub(self.before)..(start + self.span() - self.before).min(length)
    }
}
