//! A run of convolutions, dense layers, norms, activations, pools, dropout and residual connections.

mod backward;
mod forward;
mod schedule;

use std::ops::Range;
use std::sync::Arc;

use burn::tensor::ops::{AvgPoolOptions, ConvOptions, MaxPoolOptions};
use burn::tensor::{Tensor, activation, module};
use shmake_kernels::buffer::Buffer;
use shmake_kernels::conv::Conv;
use shmake_kernels::norm::EPSILON;
use shmake_kernels::perceptron::Step;
use shmake_kernels::pool::Pool;
use shmake_kernels::window::Window;

use super::{Block, Extent, Pass, Slots, Tape, View, slice};
use crate::engine::{download, upload};
use schedule::Schedule;

/// One layer of a stack. Ranges are places in the stack's flat parameters.
#[derive(Clone, Debug)]
pub enum Op {
    /// Also a dense layer: one step under a window of one.
    Conv {
        conv: Conv,
        weights: Range<usize>,
        bias: Range<usize>,
    },
    BatchNorm(BatchNorm),
    LayerNorm {
        gain: Range<usize>,
        bias: Range<usize>,
    },
    /// ReLU, or leaky ReLU with this slope, which is not negative.
    Rectify(f32),
    Sigmoid,
    MaxPool(Pool),
    MeanPool(Pool),
    Dropout {
        rate: f64,
        extent: Extent,
    },
    /// The start and the end of a residual connection. They nest like brackets.
    Remember,
    AddRemembered,
}

#[derive(Clone, Debug)]
pub struct BatchNorm {
    pub gain: Range<usize>,
    pub bias: Range<usize>,
    /// This and `variance` are places in the stack's statistics.
    pub mean: Range<usize>,
    pub variance: Range<usize>,
    /// Steps of its input.
    pub length: usize,
}

#[derive(Debug)]
pub struct Stack {
    ops: Vec<Op>,
    input: Extent,
    /// What the last layer gives, or the same values flat.
    output: Extent,
    slots: Slots,
    schedule: Schedule,
}

impl Stack {
    pub fn new(ops: Vec<Op>, input: Extent, output: Extent, slots: Slots) -> Self {
        let schedule = Schedule::new(&ops, input, slots.len);
        Stack { ops, input, output, slots, schedule }
    }
}

impl Block for Stack {
    fn output(&self, examples: usize) -> [usize; 3] {
        self.output.dims(examples)
    }

    fn work(&self) -> usize {
        self.schedule.work
    }

    fn dense_steps(&self) -> Option<Vec<Step>> {
        let step = |op: &Op| match op {
            Op::Conv { conv, weights, bias } if conv.length == 1 && conv.window == Window::new(1, 1) => {
                Some(Step::Dense { weights: weights.clone(), bias: bias.clone() })
            }
            Op::Rectify(slope) => Some(Step::Rectify(*slope)),
            Op::Sigmoid => Some(Step::Sigmoid),
            _ => None,
        };
        self.ops.iter().map(step).collect()
    }

    fn plain(&self, x: Tensor<3>, parameters: Tensor<1>, pass: &mut Pass) -> Tensor<3> {
        let dims = self.output(x.dims()[0]);
        let mut skipping = Vec::new();
        let y = self.ops.iter().enumerate().fold(x.swap_dims(1, 2), |x, (at, op)| {
            let before_norm = matches!(self.ops.get(at + 1), Some(Op::BatchNorm(_)));
            op.plain(x, &parameters, pass, &mut skipping, before_norm)
        });
        y.swap_dims(1, 2).reshape(dims)
    }

    fn fused(self: Arc<Self>, x: View, parameters: &[f32], pass: &mut Pass, input_gradient: bool) -> (Buffer, Tape) {
        let (y, record) = forward::run(&self, &x, parameters, pass, input_gradient);
        (y, Box::new(move |parameters, dy, out| backward::run(&self, record, parameters, &dy, input_gradient, out)))
    }
}

impl Op {
    /// On `[example, channel, step]`, as Burn's convolutions and pools want it.
    fn plain(
        &self,
        x: Tensor<3>,
        parameters: &Tensor<1>,
        pass: &mut Pass,
        skipping: &mut Vec<Tensor<3>>,
        before_norm: bool,
    ) -> Tensor<3> {
        let [examples, channels, length] = x.dims();
        let per_channel = |range| slice(parameters, range, [1, channels, 1]);
        match self {
            Op::Conv { conv: Conv { filters, window, .. }, weights, bias } => {
                let bias = slice(parameters, bias, [*filters]);
                // Its gradient is then zero but for rounding, which Adam would blow up into steps.
                let bias = if before_norm { bias.detach() } else { bias };
                if window.before + length + window.after == 1 {
                    let weights = slice(parameters, weights, [channels, *filters]);
                    return (x.reshape([examples, channels]).matmul(weights) + bias.unsqueeze()).unsqueeze_dim(2);
                }
                let weights = slice(parameters, weights, [window.size, channels, *filters]).swap_dims(0, 2);
                let padding = [(window.before, window.after)];
                let options = ConvOptions::new_with_padding([window.stride], padding, [window.dilation], 1);
                module::conv1d(x, weights, Some(bias), options)
            }
            Op::BatchNorm(norm) => {
                let (mean, variance) = if pass.trains() {
                    let mean = x.clone().mean_dims(&[0, 2]);
                    let variance = (x.clone() - mean.clone()).square().mean_dims(&[0, 2]);
                    pass.observe(norm, &download(mean.clone()), &download(variance.clone()), examples * length);
                    (mean, variance)
                } else {
                    let running =
                        |range: &Range<usize>| upload(&pass.statistics[range.clone()], [1, channels, 1], &x.device());
                    (running(&norm.mean), running(&norm.variance))
                };
                (x - mean) * (per_channel(&norm.gain) / (variance + EPSILON).sqrt()) + per_channel(&norm.bias)
            }
            Op::LayerNorm { gain, bias } => {
                let centred = x.clone() - x.mean_dim(1);
                let deviation = (centred.clone().square().mean_dim(1) + EPSILON).sqrt();
                centred / deviation * per_channel(gain) + per_channel(bias)
            }
            // Burn's own leaky ReLU has slope 1 at zero, where PyTorch's and the kernel have `slope`.
            Op::Rectify(0.0) => activation::relu(x),
            Op::Rectify(slope) => activation::relu(x.clone()) * (1.0 - slope) + x * *slope,
            Op::Sigmoid => activation::sigmoid(x),
            Op::MaxPool(Pool { window, .. }) => {
                let padded = x.pad([(window.before, window.after)], f32::NEG_INFINITY);
                module::max_pool1d(padded, MaxPoolOptions::new([window.size]).with_stride([window.stride]))
            }
            Op::MeanPool(Pool { window, .. }) => {
                let shares: Vec<f32> = (0..window.count(length))
                    .map(|index| window.size as f32 / window.covers(index, length).len() as f32)
                    .collect();
                let shares = upload(&shares, [1, 1, shares.len()], &x.device());
                let padded = x.pad([(window.before, window.after)], 0.0);
                module::avg_pool1d(padded, AvgPoolOptions::new([window.size]).with_stride([window.stride])) * shares
            }
            Op::Dropout { rate, extent } => match pass.dropout(*rate, examples * extent.values()) {
                Some(mask) => {
                    let factors = mask.factors(0, examples * extent.values());
                    upload(&factors, extent.dims(examples), &x.device()).swap_dims(1, 2) * x
                }
                None => x,
            },
            Op::Remember => skipping.push_mut(x).clone(),
            Op::AddRemembered => x + skipping.pop().expect("a residual connection has begun"),
        }
    }
}
