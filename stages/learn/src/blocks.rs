//! Blocks: the operations that a network is made of, each with a plain and a fused body.
//!
//! A block takes `[example, step, channel]` values and one flat tensor of all its parameters, so
//! that it is a single node of Burn's graph however many layers it holds.

pub mod attention;
mod extension;
pub mod loss;
pub mod stack;

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use burn::tensor::Tensor;
use rand::Rng;
use shmake_core::Generator;
use shmake_kernels::buffer::Buffer;

pub use extension::{View, apply};

/// The share of batch norm's running statistics that each batch replaces.
const MOMENTUM: f32 = 0.1;

/// The shape of one example's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

/// The gradients of a block's input, if it was asked for, and of its parameters.
pub type Gradients = (Option<Buffer>, Buffer);

/// A fused body's backward pass: from the parameters and the gradient of the output.
pub type Tape = Box<dyn FnOnce(&[f32], View) -> Gradients + Send>;

pub trait Block: Debug + Send + Sync {
    /// The dimensions of the output for a batch of `examples`.
    fn output(&self, examples: usize) -> [usize; 3];

    /// The block in Burn's own operations.
    fn plain(&self, x: Tensor<3>, parameters: Tensor<1>, pass: &mut Pass) -> Tensor<3>;

    /// The block on the kernels. The tape may be run only if the pass trains.
    fn fused(self: Arc<Self>, x: View, parameters: &[f32], pass: &mut Pass, input_gradient: bool) -> (Buffer, Tape);
}

/// What a block needs beside its input and parameters.
pub struct Pass<'a> {
    /// Draws dropout's masks. `None` unless the pass trains.
    pub generator: Option<&'a mut Generator>,
    /// The running means and variances of the block's batch norms.
    pub statistics: &'a mut [f32],
}

impl Pass<'_> {
    pub fn trains(&self) -> bool {
        self.generator.is_some()
    }

    /// What dropout multiplies `count` values by, if it acts.
    pub fn dropout(&mut self, rate: f64, count: usize) -> Option<Buffer> {
        let generator = self.generator.as_mut().filter(|_| rate > 0.0)?;
        let mut factors = Buffer::stale(count);
        generator.fill_bytes(bytemuck::cast_slice_mut(&mut factors));
        let (dropped, kept) = ((rate * 2f64.powi(32)) as u32, (1.0 / (1.0 - rate)) as f32);
        for factor in factors.iter_mut() {
            *factor = if u32::from_le(factor.to_bits()) < dropped { 0.0 } else { kept };
        }
        Some(factors)
    }

    /// Moves a batch norm's running statistics towards those of a batch of `count` values a channel.
    pub fn observe(&mut self, norm: &stack::BatchNorm, mean: &[f32], variance: &[f32], count: usize) {
        let unbiased = count as f32 / (count - 1).max(1) as f32;
        for (range, batch, factor) in [(&norm.mean, mean, 1.0), (&norm.variance, variance, unbiased)] {
            for (running, batch) in self.statistics[range.clone()].iter_mut().zip(batch) {
                *running += MOMENTUM * (batch * factor - *running);
            }
        }
    }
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

    /// A flat array whose gaps are zeros and whose slots are still to be written.
    pub fn blank(&self) -> Buffer {
        let mut flat = Buffer::stale(self.flat_len());
        let mut gap = 0;
        for slot in &self.all {
            flat[gap..slot.range.start].fill(0.0);
            gap = slot.range.end;
        }
        flat[gap..].fill(0.0);
        flat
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
