//! How fused bodies read a tensor.

use std::ops::Range;

use burn::backend::flex::FlexTensor;
use shmake_kernels::buffer::Buffer;
use shmake_kernels::optimizer::blend;
use shmake_kernels::sheet::{Frame, Sheet, copy_rows};

use crate::engine::{lend, values};

/// A batch of `[example, step, channel]` values whose channels lie side by side. The gradient of one
/// branch is such a view into that of all.
#[derive(Clone)]
pub struct View(FlexTensor);

impl View {
    pub fn new(tensor: &FlexTensor) -> Self {
        let usable = matches!(tensor.layout().strides(), &[example, step, 1] if example >= 0 && step >= 0);
        View(if usable { tensor.clone() } else { tensor.to_contiguous() })
    }

    pub fn of(values: Buffer, dims: [usize; 3]) -> Self {
        View(lend(values, &dims))
    }

    pub fn dims(&self) -> [usize; 3] {
        self.0.layout().shape().dims()
    }

    pub fn channels(&self, channels: &Range<usize>) -> Self {
        View(self.0.narrow(2, channels.start, channels.len()))
    }

    pub fn examples(&self) -> usize {
        self.0.layout().shape()[0]
    }

    /// The examples from `first` on that fill `frame`. Flat values are read as the steps they were.
    pub fn sheet(&self, first: usize, frame: Frame) -> Sheet {
        let layout = self.0.layout();
        let example = layout.strides()[0].unsigned_abs();
        let step = if layout.shape()[1] == 1 { frame.channels } else { layout.strides()[1].unsigned_abs() };
        Sheet::import(frame, &self.0.storage()[layout.start_offset() + first * example..], [example, step])
    }

    /// The channels of the first example's middle step.
    pub fn middle(&self) -> Vec<f32> {
        let layout = self.0.layout();
        self.0.storage()[layout.index(&[0, layout.shape()[1] / 2, 0])..][..layout.shape()[2]].to_vec()
    }

    /// Calls `body` with all values, in order and with no gaps.
    pub fn read<T>(&self, body: impl FnOnce(&[f32]) -> T) -> T {
        body(values(&self.0.to_contiguous()))
    }

    /// The channels of all `views` joined, with no gaps.
    pub fn side_by_side(views: &[View]) -> Buffer {
        let [examples, length, _] = views[0].dims();
        let width: usize = views.iter().map(|view| view.dims()[2]).sum();
        let mut joined = Buffer::stale(examples * length * width);
        let mut first = 0;
        for view in views {
            let channels = view.dims()[2];
            view.read(|values| copy_rows(values, channels, &mut joined[first..], width, [examples * length, channels]));
            first += channels;
        }
        joined
    }

    /// The sum of `views`, taken in order, with no gaps.
    pub fn sum(views: &[View]) -> Buffer {
        let mut sum = views[0].read(Buffer::copy_of);
        views[1..].iter().for_each(|view| view.read(|values| blend(&mut sum, 1.0, 1.0, values)));
        sum
    }
}
