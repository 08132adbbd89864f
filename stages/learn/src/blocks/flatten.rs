//! Lays all steps end to end, where there is no stack before it to do so.

use std::sync::Arc;

use burn::tensor::Tensor;
use shmake_kernels::buffer::Buffer;
use shmake_kernels::perceptron::Step;

use super::{Block, Extent, Pass, Tape, View};

/// Holds the shape of its input.
#[derive(Debug)]
pub struct Flatten(pub Extent);

impl Block for Flatten {
    fn output(&self, examples: usize) -> [usize; 3] {
        self.0.flat().dims(examples)
    }

    fn work(&self) -> usize {
        self.0.values()
    }

    fn dense_steps(&self) -> Option<Vec<Step>> {
        Some(Vec::new())
    }

    fn plain(&self, x: Tensor<3>, _: Tensor<1>, _: &mut Pass) -> Tensor<3> {
        let dims = self.output(x.dims()[0]);
        x.reshape(dims)
    }

    fn fused(self: Arc<Self>, x: View, _: &[f32], _: &mut Pass, input_gradient: bool) -> (Buffer, Tape) {
        let tape = move |_: &[f32], dy: View, gradient: &mut [f32]| {
            gradient.fill(0.0);
            input_gradient.then(|| dy.read(Buffer::copy_of))
        };
        (x.read(Buffer::copy_of), Box::new(tape))
    }
}
