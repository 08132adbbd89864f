//! The losses, as blocks. Their "parameters" are the wanted outputs, `[example, output]`, which get no gradient.

use std::sync::Arc;

use burn::tensor::Tensor;
use burn::tensor::activation::log_softmax;
use shmake_kernels::attention::softmax;
use shmake_kernels::buffer::Buffer;
use shmake_kernels::optimizer::blend;
use shmake_kernels::perceptron::Loss;

use super::{Block, Pass, Tape, View};

impl Block for Loss {
    fn output(&self, _: usize) -> [usize; 3] {
        [1; 3]
    }

    fn work(&self) -> usize {
        0
    }

    fn plain(&self, x: Tensor<3>, wanted: Tensor<1>, _: &mut Pass) -> Tensor<3> {
        let dims = x.dims();
        let loss = match self {
            Loss::CrossEntropy => (log_softmax(x, 2) * wanted.reshape(dims)).sum().div_scalar(-(dims[0] as f32)),
            Loss::Squared => (x - wanted.reshape(dims)).square().mean(),
        };
        loss.reshape([1; 3])
    }

    fn fused(self: Arc<Self>, x: View, wanted: &[f32], _: &mut Pass, _: bool) -> (Buffer, Tape) {
        let mut errors = x.read(Buffer::copy_of);
        let (loss, slope) = errors_of(*self, &mut errors, wanted, x.examples());
        let tape = move |_: &[f32], dy: View, gradient: &mut [f32]| {
            let factor = dy.read(|dy| dy[0]) * slope;
            errors.iter_mut().for_each(|error| *error *= factor);
            gradient.fill(0.0);
            Some(errors)
        };
        (Buffer::copy_of(&[loss as f32]), Box::new(tape))
    }
}

/// Turns `outputs` into their errors. Gives the loss, and what the errors are multiplied by to be its gradient.
pub fn errors_of(loss: Loss, outputs: &mut [f32], wanted: &[f32], examples: usize) -> (f64, f32) {
    let mut total = 0.0;
    if loss == Loss::CrossEntropy {
        let classes = wanted.len() / examples;
        for (scores, wanted) in outputs.chunks_exact_mut(classes).zip(wanted.chunks_exact(classes)) {
            let right: f32 = scores.iter().zip(wanted).map(|(score, wanted)| score * wanted).sum();
            total += f64::from(softmax(scores) - right);
        }
    }
    blend(outputs, 1.0, -1.0, wanted);
    match loss {
        Loss::CrossEntropy => (total / examples as f64, 1.0 / examples as f32),
        Loss::Squared => {
            let squares: f64 = outputs.iter().map(|&error| f64::from(error).powi(2)).sum();
            (squares / wanted.len() as f64, 2.0 / wanted.len() as f32)
        }
    }
}
