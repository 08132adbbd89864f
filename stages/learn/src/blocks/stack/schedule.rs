//! Matches a stack's layers to kernels, by their pattern and shapes alone.
//!
//! A batch is cut into chunks whose activations fit the cache, and each chunk goes through all
//! steps before the next starts. Only batch norm makes the chunks wait for each other.

use std::ops::Range;

use shmake_kernels::conv::lagged;
use shmake_kernels::pool::Pool;
use shmake_kernels::sheet::{Frame, Layout};

use super::{BatchNorm, Op};
use crate::blocks::Extent;

/// Floats in a chunk's largest activation, unless one example has more.
const CHUNK: usize = 64 * 1024;

/// Reading and writing a value takes about as long as this many multiplications.
const PASS: usize = 4;

#[derive(Clone, Debug)]
pub enum Step {
    /// Any layer but batch norm.
    Op(Op),
    /// Batch norm's first half: takes a chunk's moments. If a max-pool follows the norm it is done
    /// here, so that only the winners are normalised.
    Measure(BatchNorm, Option<Pool>),
    /// Batch norm's second half, once every chunk has been measured.
    Normalise,
}

impl Step {
    /// The parameters whose gradient is a sum over the chunks.
    pub fn summed(&self) -> Option<[&Range<usize>; 2]> {
        match self {
            Step::Op(Op::Conv { weights, bias, .. } | Op::LayerNorm { gain: weights, bias }) => Some([weights, bias]),
            _ => None,
        }
    }
}

#[derive(Debug)]
pub struct Schedule {
    /// All but the last end in [`Step::Measure`]; all but the first begin with [`Step::Normalise`].
    pub phases: Vec<Vec<Step>>,
    /// The input of one example, laid out as the first layer likes it.
    pub input: Frame,
    /// Most examples in a chunk.
    chunk: usize,
    /// Whether the first phase is a convolution, batch norm and max-pool that [`lagged`] serves.
    pub lagged: bool,
    /// See [`crate::blocks::Block::work`].
    pub work: usize,
}

impl Schedule {
    pub fn new(ops: &[Op], input: Extent, parameters: usize) -> Self {
        let Extent { length, channels } = input;
        let layout = match ops.first() {
            Some(Op::Conv { conv, .. }) => conv.input_layout(),
            _ => Layout::best(length, channels),
        };
        let input = Frame { examples: 1, length, channels, layout };

        let (mut frame, mut largest, mut work) = (input, input.example_len(), 0);
        let (mut phases, mut phase) = (Vec::new(), Vec::new());
        let mut ops = pools_first(ops).into_iter().peekable();
        while let Some(op) = ops.next() {
            frame = output(&op, frame);
            largest = largest.max(frame.example_len());
            work += frame.example_len() * (PASS + if let Op::Conv { conv, .. } = &op { conv.patch_len() } else { 0 });
            let Op::BatchNorm(norm) = op else {
                phase.push(Step::Op(op));
                continue;
            };
            let next = ops.next_if(|next| matches!(next, Op::MaxPool(_)) && frame.layout == Layout::AlongChannels);
            frame = next.iter().fold(frame, |frame, pool| output(pool, frame));
            phase.push(Step::Measure(norm, if let Some(Op::MaxPool(pool)) = next { Some(pool) } else { None }));
            phases.push(std::mem::replace(&mut phase, vec![Step::Normalise]));
        }
        phases.push(phase);

        let lagged = matches!(
            &phases[0][..],
            [Step::Op(Op::Conv { conv, .. }), Step::Measure(_, Some(pool))] if lagged::pays(conv, pool)
        );
        // Each chunk reads all parameters and writes a gradient for them, so it should not be smaller than they.
        let chunk = (CHUNK.max(parameters) / largest).max(1);
        Schedule { phases, input, chunk, lagged, work }
    }

    /// Examples in each chunk of a batch, but for its last, which may have fewer.
    pub fn chunk(&self, examples: usize) -> usize {
        examples.div_ceil(examples.div_ceil(self.chunk))
    }
}

/// Moves each max-pool ahead of the activations before it. They never decrease, so the result is
/// the same, and they get fewer values.
fn pools_first(ops: &[Op]) -> Vec<Op> {
    let mut ordered: Vec<Op> = Vec::with_capacity(ops.len());
    for op in ops {
        let passes = |before: &&Op| matches!((before, op), (Op::Rectify(_) | Op::Sigmoid, Op::MaxPool(_)));
        let passed = ordered.iter().rev().take_while(passes).count();
        ordered.insert(ordered.len() - passed, op.clone());
    }
    ordered
}

fn output(op: &Op, input: Frame) -> Frame {
    match op {
        Op::Conv { conv, .. } => conv.output(input.examples),
        Op::MaxPool(pool) | Op::MeanPool(pool) => pool.output(input),
        Op::LayerNorm { .. } => Frame { layout: Layout::AlongChannels, ..input },
        Op::BatchNorm(_) | Op::Rectify(_) | Op::Sigmoid | Op::Dropout { .. } | Op::Remember | Op::AddRemembered => {
            input
        }
    }
}
