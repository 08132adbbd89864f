//! The loss of a classifier.

use std::sync::Arc;

use burn::tensor::Tensor;
use burn::tensor::activation::log_softmax;
use shmake_kernels::attention::softmax;
use shmake_kernels::buffer::Buffer;
use shmake_kernels::optimizer::blend;

use super::{Block, Pass, Tape, View};

/// The mean cross-entropy of a batch of flat scores. Its "parameters" are the wanted probabilities,
/// `[example, class]`, which get no gradient.
#[derive(Debug)]
pub struct CrossEntropy;

impl Block for CrossEntropy {
    fn output(&self, _: usize) -> [usize; 3] {
        [1; 3]
    }

    fn work(&self) -> usize {
        0
    }

    fn plain(&self, x: Tensor<3>, wanted: Tensor<1>, _: &mut Pass) -> Tensor<3> {
        let dims = x.dims();
        (log_softmax(x, 2) * wanted.reshape(dims)).sum().div_scalar(-(dims[0] as f32)).reshape([1; 3])
    }

    fn fused(self: Arc<Self>, x: View, wanted: &[f32], _: &mut Pass, _: bool) -> (Buffer, Tape) {
        let examples = x.examples() as f32;
        let classes = wanted.len() / x.examples();
        let mut shares = x.read(Buffer::copy_of);
        let mut total = 0.0;
        for (scores, wanted) in shares.chunks_exact_mut(classes).zip(wanted.chunks_exact(classes)) {
            let right: f32 = scores.iter().zip(wanted).map(|(score, wanted)| score * wanted).sum();
            total += softmax(scores) - right;
        }
        let tape = move |wanted: &[f32], dy: View, gradient: &mut [f32]| {
            let factor = dy.read(|dy| dy[0]) / examples;
            blend(&mut shares, 1.0, -1.0, wanted);
            shares.iter_mut().for_each(|share| *share *= factor);
            gradient.fill(0.0);
            Some(shares)
        };
        (Buffer::copy_of(&[total / examples]), Box::new(tape))
    }
}
