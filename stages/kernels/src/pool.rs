//! Max and average pooling along time. Padding is no value: it never wins and is not counted.

mod along_channels;
mod along_time;

use crate::activation::Bits;
use crate::sheet::{Frame, Layout, Sheet};
use crate::simd::LANES;
use crate::window::Window;

/// The shape of a pool. Its window has no dilation and less padding on a side than its size.
#[derive(Clone, Copy, Debug)]
pub struct Pool {
    /// Steps of the input.
    pub length: usize,
    /// Where the windows lie.
    pub window: Window,
}

/// Where each maximum came from. Of equal values the first wins.
#[derive(Debug)]
pub struct Winners(Record);

/// Steps and taps are held as the bits of a `u32`.
#[derive(Debug)]
enum Record {
    /// Along channels, the winning step of each window.
    Steps(Sheet),
    /// Along time, the winning tap of each window.
    Taps(Sheet),
    /// For each halving, its input's length and whether the second of each pair won.
    Halvings(Vec<(usize, Bits)>),
}

impl Winners {
    /// The winning steps of [`Pool::extreme`].
    pub(crate) fn steps(&self) -> &Sheet {
        let Record::Steps(steps) = &self.0 else { unreachable!("a pool along channels records steps") };
        steps
    }
}

impl Pool {
    /// The shape of the output. It has the input's layout, unless its windows would not fill a vector along time.
    pub fn output(&self, input: Frame) -> Frame {
        assert_eq!(input.length, self.length);
        let length = self.window.count(self.length);
        Frame { length, layout: if length < LANES { Layout::AlongChannels } else { input.layout }, ..input }
    }

    /// The largest value of each window.
    pub fn max(&self, x: Sheet) -> (Sheet, Winners) {
        let (size, layout) = (self.window.size, self.output(x.frame).layout);
        let halves = size > 1 && size.is_power_of_two() && self.window == Window::new(size, size);
        let mut x = x.laid_out(layout);
        match layout {
            Layout::AlongChannels => self.extreme(&x, &vec![1.0; x.frame.channels]),
            Layout::AlongTime if halves => {
                let mut halvings = Vec::new();
                for _ in 0..size.ilog2() {
                    let (half, bits) = along_time::halve(&x);
                    halvings.push((x.frame.length, bits));
                    x = half;
                }
                (x, Winners(Record::Halvings(halvings)))
            }
            Layout::AlongTime => {
                let (y, taps) = along_time::max(self, &x);
                (y, Winners(Record::Taps(taps)))
            }
        }
    }

    /// Each window's largest value in the channels whose `direction` is positive, and its smallest
    /// in the others: the value that wins once it is scaled by `direction`. `x` lies along channels.
    pub fn extreme(&self, x: &Sheet, direction: &[f32]) -> (Sheet, Winners) {
        let (y, steps) = along_channels::extreme(self, x, direction);
        (y, Winners(Record::Steps(steps)))
    }

    /// The gradient of a max-pool's input, in the layout of `g`.
    pub fn max_backward(&self, g: Sheet, winners: &Winners) -> Sheet {
        match &winners.0 {
            Record::Steps(steps) => along_channels::spread(self, &g, Some(steps)),
            Record::Taps(taps) => along_time::spread(self, &g, Some(taps)),
            Record::Halvings(all) => all.iter().rfold(g, |g, (length, bits)| along_time::double(&g, *length, bits)),
        }
    }

    /// The mean of each window.
    pub fn mean(&self, x: Sheet) -> Sheet {
        match self.output(x.frame).layout {
            Layout::AlongTime => along_time::mean(self, &x),
            Layout::AlongChannels => along_channels::mean(self, &x.laid_out(Layout::AlongChannels)),
        }
    }

    /// The gradient of an average pool's input, in the layout of `g`.
    pub fn mean_backward(&self, g: &Sheet) -> Sheet {
        match g.frame.layout {
            Layout::AlongTime => along_time::spread(self, g, None),
            Layout::AlongChannels => along_channels::spread(self, g, None),
        }
    }
}
