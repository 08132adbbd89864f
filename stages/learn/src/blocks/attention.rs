//! Class-token attention.

use std::ops::Range;
use std::sync::Arc;

use burn::tensor::Tensor;
use burn::tensor::activation::softmax;
use shmake_kernels::attention::{Attention, Parameters};
use shmake_kernels::buffer::Buffer;

use super::{Block, Pass, Slots, Start, Tape, View, slice, slices_mut};
use crate::engine::upload;

#[derive(Debug)]
pub struct ClassToken {
    shape: Attention,
    dropout: f64,
    pub slots: Slots,
    /// In the order of [`Parameters`].
    ranges: [Range<usize>; 8],
}

impl ClassToken {
    pub fn new(name: &str, shape: Attention, dropout: f64) -> Self {
        let (channels, width) = (shape.channels, shape.heads * shape.size);
        let (zero, random) = (Start::Constant(0.0), Start::glorot(channels, width));
        let mut slots = Slots::default();
        let ranges = [
            ("token", &[channels][..], zero),
            ("query.weight", &[channels, width], random),
            ("query.bias", &[width], zero),
            ("key.weight", &[channels, width], random),
            ("value.weight", &[channels, width], random),
            ("value.bias", &[width], zero),
            ("output.weight", &[width, channels], random),
            ("output.bias", &[channels], zero),
        ]
        .map(|(part, dims, start)| slots.add(format!("{name}.{part}"), dims, start));
        ClassToken { shape, dropout, slots, ranges }
    }

    fn parameters<'a>(&self, flat: &'a [f32]) -> Parameters<&'a [f32]> {
        self.ranges.clone().map(|range| &flat[range]).into()
    }

    fn mask(&self, pass: &mut Pass, examples: usize) -> Option<Buffer> {
        let count = examples * self.shape.heads * (self.shape.length + 1);
        pass.dropout(self.dropout, count).map(|mask| mask.factors(0, count))
    }
}

impl Block for ClassToken {
    fn output(&self, examples: usize) -> [usize; 3] {
        [examples, 1, self.shape.channels]
    }

    fn work(&self) -> usize {
        let Attention { length, channels, heads, size } = self.shape;
        2 * channels * heads * (length + size)
    }

    fn plain(&self, x: Tensor<3>, parameters: Tensor<1>, pass: &mut Pass) -> Tensor<3> {
        let Attention { length, channels, heads, size } = self.shape;
        let (examples, count, width) = (x.dims()[0], length + 1, heads * size);
        let at = Parameters::from(self.ranges.clone());
        let matrix = |range, rows, columns| slice(&parameters, range, [1, rows, columns]);
        let by_head = |x: Tensor<3>| x.reshape([examples as i64, -1, heads as i64, size as i64]).swap_dims(1, 2);

        let token = matrix(&at.token, 1, channels).expand([examples, 1, channels]);
        let steps = Tensor::cat(vec![token.clone(), x], 1);
        let query = token.clone().matmul(matrix(&at.query, channels, width)) + matrix(&at.query_bias, 1, width);
        let keys = steps.clone().matmul(matrix(&at.key, channels, width));
        let values = steps.matmul(matrix(&at.value, channels, width)) + matrix(&at.value_bias, 1, width);
        let scores = by_head(query).matmul(by_head(keys).swap_dims(2, 3)).div_scalar((size as f32).sqrt());
        let mut shares = softmax(scores, 3);
        if let Some(factors) = self.mask(pass, examples) {
            shares = shares * upload(&factors, [examples, heads, 1, count], &parameters.device());
        }
        let joined = shares.matmul(by_head(values)).reshape([examples, 1, width]);
        token + joined.matmul(matrix(&at.output, width, channels)) + matrix(&at.output_bias, 1, channels)
    }

    fn fused(self: Arc<Self>, x: View, parameters: &[f32], pass: &mut Pass, _: bool) -> (Buffer, Tape) {
        let mask = self.mask(pass, x.examples());
        let (y, saved) = x.read(|x| self.shape.forward(x, &self.parameters(parameters), mask.as_deref()));
        let tape = move |parameters: &[f32], dy: View, gradient: &mut [f32]| {
            self.slots.clear_gaps(gradient);
            let parts = slices_mut(gradient, self.ranges.clone()).into();
            Some(dy.read(|dy| self.shape.backward(&saved, &self.parameters(parameters), dy, parts)))
        };
        (y, Box::new(tape))
    }
}
