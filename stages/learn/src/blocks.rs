//! Blocks: the operations that a network is made of, each with a plain and a fused body.
//!
//! A block takes `[example, step, channel]` values and one flat tensor of all its parameters, so
//! that it is a single node of Burn's graph however many layers it holds.

pub mod attention;
mod extension;
pub mod flatten;
pub mod fork;
pub mod loss;
mod pass;
pub mod stack;
mod view;

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use burn::tensor::Tensor;
use shmake_kernels::buffer::Buffer;
use shmake_kernels::perceptron::Step;

pub use extension::apply;
pub use pass::{Mask, Pass};
pub use view::View;

/// The least [`Block::work`] that is worth waking another core for.
const WORTH_A_CORE: usize = 4_000_000;

/// The shape of one example's values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    pub length: usize,
    pub channels: usize,
}

impl Extent {
    pub fn values(self) -> usize {
        self.length * self.channels
    }

    pub fn flat(self) -> Self {
        Extent { length: 1, channels: self.values() }
    }

    pub fn dims(self, examples: usize) -> [usize; 3] {
        [examples, self.length, self.channels]
    }
}

/// A fused body's backward pass. From the parameters and the gradient of the output, it writes the gradient
/// of the parameters and gives that of the input, if it was asked for.
pub type Tape = Box<dyn FnOnce(&[f32], View, &mut [f32]) -> Option<Buffer> + Send>;

pub trait Block: Debug + Send + Sync {
    /// The dimensions of the output for a batch of `examples`.
    fn output(&self, examples: usize) -> [usize; 3];

    /// About what the forward pass of one example costs, in multiplications.
    fn work(&self) -> usize;

    /// The block in Burn's own operations.
    fn plain(&self, x: Tensor<3>, parameters: Tensor<1>, pass: &mut Pass) -> Tensor<3>;

    /// The block on the kernels. The tape may be run only if the pass trains.
    fn fused(self: Arc<Self>, x: View, parameters: &[f32], pass: &mut Pass, input_gradient: bool) -> (Buffer, Tape);

    /// The block as dense layers and activations on flat values, if it is nothing else.
    fn dense_steps(&self) -> Option<Vec<Step>> {
        None
    }
}

/// A block with the names and places of its arrays.
#[derive(Debug)]
pub struct Unit {
    pub block: Arc<dyn Block>,
    pub parameters: Slots,
    pub statistics: Slots,
}

/// One named array of a block.
#[derive(Clone, Debug)]
pub struct Slot {
    pub name: String,
    pub dims: Vec<usize>,
    pub range: Range<usize>,
    pub start: Start,
}

/// How an array begins. Those that begin at random are the weights, which `l2` acts on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    Constant(f32),
    /// Uniform within plus and minus this.
    Uniform(f32),
}

impl Start {
    /// Glorot and Bengio (2010), equation 16.
    pub fn glorot(fan_in: usize, fan_out: usize) -> Self {
        Start::Uniform((6.0 / (fan_in + fan_out) as f32).sqrt())
    }
}

/// Named arrays laid end to end, each from the start of a cache line. The gaps hold zeros.
#[derive(Clone, Debug, Default)]
pub struct Slots {
    pub all: Vec<Slot>,
    pub len: usize,
}

impl Slots {
    const LINE: usize = 16;

    pub fn add(&mut self, name: String, dims: &[usize], start: Start) -> Range<usize> {
        let range = self.len..self.len + dims.iter().product::<usize>();
        self.len = range.end.next_multiple_of(Self::LINE);
        self.all.push(Slot { name, dims: dims.to_vec(), range: range.clone(), start });
        range
    }

    /// Floats in the flat array: never none, which Burn's devices do not all take.
    pub fn flat_len(&self) -> usize {
        self.len.max(Self::LINE)
    }

    /// Adds all of `other`, and gives the place of its flat array.
    pub fn append(&mut self, other: Slots) -> Range<usize> {
        let start = self.len;
        for Slot { name, dims, start, .. } in other.all {
            self.add(name, &dims, start);
        }
        start..self.len
    }

    /// Zeroes what lies between and after the slots of a flat array.
    pub fn clear_gaps(&self, flat: &mut [f32]) {
        let mut gap = 0;
        for slot in &self.all {
            flat[gap..slot.range.start].fill(0.0);
            gap = slot.range.end;
        }
        flat[gap..].fill(0.0);
    }

    /// A slot with the gap after it.
    pub fn lines(slot: &Slot) -> Range<usize> {
        slot.range.start..slot.range.end.next_multiple_of(Self::LINE)
    }
}

/// One array of a block's flat parameters, for plain bodies.
fn slice<const D: usize>(parameters: &Tensor<1>, range: &Range<usize>, dims: [usize; D]) -> Tensor<D> {
    parameters.clone().narrow(0, range.start, range.len()).reshape(dims)
}

/// Separate arrays of a block's flat gradient.
fn slices_mut<const N: usize>(flat: &mut [f32], ranges: [Range<usize>; N]) -> [&mut [f32]; N] {
    flat.get_disjoint_mut(ranges).expect("slots do not overlap")
}
