//! The fused backward pass of a stack. Each chunk has a gradient of its own; they are summed in order.

use shmake_core::cores;
use shmake_kernels::activation;
use shmake_kernels::buffer::Buffer;
use shmake_kernels::conv::{Reversed, lagged};
use shmake_kernels::norm::{self, GradientSums};
use shmake_kernels::optimizer::blend;
use shmake_kernels::sheet::Sheet;

use super::forward::{Chunk, Kept, Record};
use super::schedule::Step;
use super::{Op, Stack};
use crate::blocks::{View, slices_mut};

/// A chunk on its way back.
struct Returning<'a> {
    chunk: Chunk,
    /// Of the parameters; only the slots of [`Step::summed`] are written.
    gradient: &'a mut [f32],
    /// From the last batch norm passed: its sums, and what it normalised.
    sums: Option<GradientSums>,
    normalised: Option<Sheet>,
    /// Whether the last step passed was batch norm's.
    after_norm: bool,
}

/// What all chunks share within a phase.
struct Shared<'a> {
    parameters: &'a [f32],
    /// The batch norm that the phase begins with, and the one it ends with.
    first: Option<&'a norm::Forward>,
    last: Option<&'a norm::Backward>,
}

pub fn run(
    stack: &Stack,
    record: Record,
    parameters: &[f32],
    dy: &View,
    input_gradient: bool,
    gradient: &mut [f32],
) -> Option<Buffer> {
    let Record { chunks, norms, lagged } = record;
    let examples = dy.examples();
    let mut others: Vec<Buffer> = chunks[1..].iter().map(|_| Buffer::stale(gradient.len())).collect();
    let gradients = std::iter::once(&mut *gradient).chain(others.iter_mut().map(|other| &mut **other));
    let start = |(chunk, gradient)| Returning { chunk, gradient, sums: None, normalised: None, after_norm: false };
    let mut chunks: Vec<Returning> = chunks.into_iter().zip(gradients).map(start).collect();
    let mut dx = input_gradient.then(|| Buffer::stale(examples * stack.input.values()));
    let mut settled = Vec::new();
    let mut shares = Vec::new();

    for (index, phase) in stack.schedule.phases.iter().enumerate().rev() {
        if let Some(Step::Measure(norm, _)) = phase.last() {
            let sums: Vec<GradientSums> = chunks.iter_mut().filter_map(|chunk| chunk.sums.take()).collect();
            settled.push((norm, norms[index].backward(&sums, examples * norm.length)));
        }
        if let (0, Some(origin), Some(Step::Op(Op::Conv { conv, .. }))) = (index, &lagged, phase.first()) {
            shares.resize_with(chunks.len(), || None);
            cores::for_each(chunks.iter_mut().zip(&mut shares), |(Returning { chunk, .. }, share)| {
                let (Some(Kept::Pooled(winners, _)), Some(Kept::Conv(input, _)), Some(g)) =
                    (chunk.kept.pop(), chunk.kept.pop(), chunk.sheet.take())
                else {
                    unreachable!("a lagged phase is a convolution and a pool inside batch norm");
                };
                *share = Some(lagged::share(conv, input, origin, &winners, &g));
            });
            break;
        }

        let reversed = reverse(phase, parameters, examples, index > 0 || input_gradient);
        let first = index.checked_sub(1).map(|before| &norms[before]);
        let shared = Shared { parameters, first, last: settled.last().map(|(_, backward)| backward) };
        let size = stack.schedule.chunk(examples) * stack.input.values();
        let mut inputs = dx.as_deref_mut().filter(|_| index == 0).unwrap_or_default().chunks_mut(size);
        cores::for_each(chunks.iter_mut().map(|returning| (returning, inputs.next())), |(returning, dx)| {
            let Chunk { first, frame, sheet, .. } = &mut returning.chunk;
            let g = sheet.take().unwrap_or_else(|| dy.sheet(*first, *frame));
            let mut steps = phase.iter().zip(&reversed).rev();
            let g = steps.try_fold(g, |g, (step, reversed)| returning.step(step, g, reversed.as_ref(), &shared));
            match dx.zip(g.as_ref()) {
                Some((dx, g)) => g.export(dx),
                None => returning.chunk.sheet = g,
            }
        });
    }

    drop(chunks);
    stack.slots.clear_gaps(gradient);
    let steps = stack.schedule.phases[usize::from(lagged.is_some())..].iter().flatten();
    for slot in steps.flat_map(Step::summed).flatten() {
        others.iter().for_each(|other| blend(&mut gradient[slot.clone()], 1.0, 1.0, &other[slot.clone()]));
    }
    for (norm, backward) in &settled {
        gradient[norm.gain.clone()].copy_from_slice(&backward.gain_gradient);
        gradient[norm.bias.clone()].copy_from_slice(&backward.bias_gradient);
    }
    if let (Some(_), Some((_, norm)), Op::Conv { conv, weights, bias }) = (lagged, settled.last(), &stack.ops[0]) {
        let shares: Vec<lagged::Share> = shares.into_iter().flatten().collect();
        lagged::weight_gradient(conv, &shares, norm, &parameters[weights.clone()], &mut gradient[weights.clone()]);
        gradient[bias.clone()].fill(0.0);
    }
    dx
}

/// For each step that is a convolution whose input needs a gradient, its reversed weights.
fn reverse<'a>(phase: &[Step], parameters: &'a [f32], examples: usize, mut needed: bool) -> Vec<Option<Reversed<'a>>> {
    let reverse = |step: &Step| match step {
        Step::Op(Op::Conv { conv, weights, .. }) => {
            std::mem::replace(&mut needed, true).then(|| conv.reverse(&parameters[weights.clone()], examples))
        }
        other => {
            needed |= matches!(other, Step::Op(Op::LayerNorm { .. }));
            None
        }
    };
    phase.iter().map(reverse).collect()
}

impl Returning<'_> {
    /// The gradient of a step's input; `None` from the convolution before which nothing is learned.
    fn step(&mut self, step: &Step, mut g: Sheet, reversed: Option<&Reversed>, shared: &Shared) -> Option<Sheet> {
        let after_norm = std::mem::replace(&mut self.after_norm, matches!(step, Step::Measure(..)));
        let norm = || shared.last.expect("the phase after has summed");
        match (step, self.chunk.kept.pop().expect("each step of a training pass keeps an entry")) {
            (Step::Op(Op::Conv { conv, weights, bias }), Kept::Conv(input, layout)) => {
                let [weights, bias] = slices_mut(self.gradient, [weights.clone(), bias.clone()]);
                conv.weight_gradient(&input, &g, weights);
                drop(input);
                // Batch norm takes a bias out again. Adam would blow the rounding in its gradient up into steps.
                if after_norm {
                    bias.fill(0.0)
                } else {
                    norm::channel_totals(&g, bias)
                }
                g = conv.input_gradient(reversed?, &g).laid_out(layout);
            }
            (Step::Op(Op::LayerNorm { gain, bias }), Kept::LayerNorm(saved, layout)) => {
                let gradients = slices_mut(self.gradient, [gain.clone(), bias.clone()]);
                norm::layer_norm_backward(&mut g, &saved, &shared.parameters[gain.clone()], gradients);
                g = g.laid_out(layout);
            }
            (Step::Op(Op::Rectify(slope)), Kept::Signs(signs)) => activation::rectify_backward(&mut g, *slope, &signs),
            (Step::Op(Op::Sigmoid), Kept::Values(y)) => activation::sigmoid_backward(&mut g, &y),
            (Step::Op(Op::MaxPool(pool)), Kept::Winners(winners, layout)) => {
                g = pool.max_backward(g, &winners).laid_out(layout)
            }
            (Step::Op(Op::MeanPool(pool)), Kept::Averaged(layout)) => g = pool.mean_backward(&g).laid_out(layout),
            (Step::Op(Op::AddRemembered), _) => self.chunk.skipping.push(g.clone()),
            (Step::Op(Op::Remember), _) => activation::add(&mut g, self.chunk.skipping.pop().expect("it has an end")),
            (Step::Op(Op::Dropout { .. }), Kept::Values(factors)) => activation::scale(&mut g, &factors),
            (Step::Op(Op::Dropout { .. }), Kept::Nothing) => {}
            (Step::Normalise, Kept::Values(x)) => {
                self.sums = shared.first.map(|norm| norm.gradient_sums(&g, &x));
                self.normalised = Some(x);
            }
            (Step::Measure(_, Some(pool)), Kept::Pooled(winners, Some(x))) => {
                g = pool.max_backward(g, &winners);
                norm().apply(&mut g, &x);
            }
            (Step::Measure(_, None), _) => norm().apply(&mut g, &self.normalised.take().expect("it was normalised")),
            _ => unreachable!("each step finds what it kept"),
        }
        Some(g)
    }
}
