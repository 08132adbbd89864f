//! The fused forward pass of a stack.

use shmake_core::cores;
use shmake_kernels::activation::{self, Signs};
use shmake_kernels::buffer::Buffer;
use shmake_kernels::conv;
use shmake_kernels::norm::{self, Moments, Standardised};
use shmake_kernels::pool::Winners;
use shmake_kernels::sheet::{Frame, Layout, Sheet};

use super::schedule::Step;
use super::{BatchNorm, Op, Stack};
use crate::blocks::{Mask, Pass, View};

/// What one step keeps of one chunk for the backward pass. A layout is that of the step's input.
pub enum Kept {
    Nothing,
    Conv(conv::Input, Layout),
    LayerNorm(Standardised, Layout),
    Signs(Signs),
    Winners(Winners, Layout),
    Averaged(Layout),
    /// Sigmoid's output, dropout's factors, or what batch norm normalised.
    Values(Sheet),
    /// A pool inside batch norm, with its input unless the backward pass does without.
    Pooled(Winners, Option<Sheet>),
}

/// Some consecutive examples of a batch.
pub struct Chunk {
    pub first: usize,
    /// Of its input; after the forward pass, of its output.
    pub frame: Frame,
    /// One entry for each step so far.
    pub kept: Vec<Kept>,
    /// Its values or their gradient, between phases.
    pub sheet: Option<Sheet>,
    /// What goes around the residual connections that are under way, innermost last.
    pub skipping: Vec<Sheet>,
    moments: Option<Moments>,
}

/// What a step needs that is made once for all chunks.
enum Prepared<'a> {
    Nothing,
    Filters(conv::Filters<'a>),
    Mask(Box<Mask>),
}

/// All that the backward pass needs.
pub struct Record {
    pub chunks: Vec<Chunk>,
    /// One for each phase but the last.
    pub norms: Vec<norm::Forward>,
    /// If the first convolution's gradient is taken by [`conv::lagged`], the origin for it.
    pub lagged: Option<Vec<f32>>,
}

/// What all chunks share within a phase.
struct Shared<'a> {
    parameters: &'a [f32],
    norm: Option<&'a norm::Forward>,
    trains: bool,
    lagged: bool,
}

pub fn run(stack: &Stack, x: &View, parameters: &[f32], pass: &mut Pass, input_gradient: bool) -> (Buffer, Record) {
    let (schedule, examples) = (&stack.schedule, x.examples());
    let size = schedule.chunk(examples);
    let chunk = |first: usize| {
        let frame = Frame { examples: size.min(examples - first), ..schedule.input };
        Chunk { first, frame, kept: Vec::new(), sheet: None, skipping: Vec::new(), moments: None }
    };
    let lagged = (schedule.lagged && !input_gradient).then(|| x.middle());
    let mut record = Record { chunks: (0..examples).step_by(size).map(chunk).collect(), norms: Vec::new(), lagged };
    let mut y = Buffer::stale(examples * stack.output.values());

    for phase in &schedule.phases {
        let prepare = |step: &Step| match step {
            Step::Op(Op::Conv { conv, weights, bias }) => {
                Prepared::Filters(conv.filters(&parameters[weights.clone()], &parameters[bias.clone()]))
            }
            Step::Op(Op::Dropout { rate, extent }) => {
                pass.dropout(*rate, examples * extent.values()).map(Box::new).map_or(Prepared::Nothing, Prepared::Mask)
            }
            _ => Prepared::Nothing,
        };
        let prepared: Vec<Prepared> = phase.iter().map(prepare).collect();
        let lagged = record.lagged.is_some() && record.norms.is_empty();
        let shared = Shared { parameters, norm: record.norms.last(), trains: pass.trains(), lagged };
        let norm = if let Some(Step::Measure(norm, _)) = phase.last() { Some(norm) } else { None };
        cores::for_each(record.chunks.iter_mut().zip(y.chunks_mut(size * stack.output.values())), |(chunk, y)| {
            let mut sheet = chunk.sheet.take().unwrap_or_else(|| x.sheet(chunk.first, chunk.frame));
            for (step, prepared) in phase.iter().zip(&prepared) {
                let kept;
                (sheet, kept) = chunk.step(step, sheet, prepared, &shared);
                chunk.kept.extend(shared.trains.then_some(kept));
            }
            chunk.frame = sheet.frame();
            match norm {
                Some(_) => chunk.sheet = Some(sheet),
                None => sheet.export(y),
            }
        });
        record.norms.extend(norm.map(|norm| settle(norm, &mut record.chunks, parameters, pass)));
    }
    (y, record)
}

/// Batch norm's map, from the chunks' moments if the pass trains and else from the running ones.
fn settle(norm: &BatchNorm, chunks: &mut [Chunk], parameters: &[f32], pass: &mut Pass) -> norm::Forward {
    let (gain, bias) = (&parameters[norm.gain.clone()], &parameters[norm.bias.clone()]);
    let Some(moments) = chunks.iter_mut().filter_map(|chunk| chunk.moments.take()).reduce(Moments::merge) else {
        let (mean, variance) = (&pass.statistics[norm.mean.clone()], &pass.statistics[norm.variance.clone()]);
        return norm::Forward::new(mean, variance, gain, bias);
    };
    let mean: Vec<f32> = moments.mean.iter().map(|&mean| mean as f32).collect();
    let variance: Vec<f32> = moments.squares.iter().map(|squares| (squares / moments.count) as f32).collect();
    pass.observe(norm, &mean, &variance, moments.count as usize);
    norm::Forward::new(&mean, &variance, gain, bias)
}

impl Chunk {
    fn step(&mut self, step: &Step, mut x: Sheet, prepared: &Prepared, shared: &Shared) -> (Sheet, Kept) {
        let part = |range: &std::ops::Range<usize>| &shared.parameters[range.clone()];
        let frame = x.frame();
        let kept = match step {
            Step::Op(Op::Conv { conv, .. }) => {
                let Prepared::Filters(filters) = prepared else { unreachable!("a convolution is prepared") };
                let (y, input) = conv.forward(x, filters);
                return (y, Kept::Conv(input, frame.layout));
            }
            Step::Op(Op::MaxPool(pool)) => {
                let (y, winners) = pool.max(x);
                return (y, Kept::Winners(winners, frame.layout));
            }
            Step::Op(Op::MeanPool(pool)) => return (pool.mean(x), Kept::Averaged(frame.layout)),
            Step::Op(Op::Remember) => {
                self.skipping.push(x.clone());
                Kept::Nothing
            }
            Step::Op(Op::AddRemembered) => {
                activation::add(&mut x, self.skipping.pop().expect("a residual connection has begun"));
                Kept::Nothing
            }
            Step::Op(Op::LayerNorm { gain, bias }) => {
                x = x.laid_out(Layout::AlongChannels);
                Kept::LayerNorm(norm::layer_norm(&mut x, part(gain), part(bias)), frame.layout)
            }
            Step::Op(Op::Rectify(slope)) => Kept::Signs(activation::rectify(&mut x, *slope)),
            Step::Op(Op::Sigmoid) => {
                activation::sigmoid(&mut x);
                Kept::Values(x.clone())
            }
            Step::Op(Op::Dropout { extent, .. }) => {
                let Prepared::Mask(mask) = prepared else { return (x, Kept::Nothing) };
                let factors = mask.factors(self.first * extent.values(), frame.examples * extent.values());
                let factors = Sheet::import(frame, &factors, [extent.values(), extent.channels]);
                activation::scale(&mut x, &factors);
                Kept::Values(factors)
            }
            Step::Op(Op::BatchNorm(_)) => unreachable!("the schedule has cut batch norm in two"),
            Step::Measure(norm, pool) => {
                self.moments = shared.trains.then(|| Moments::of(&x));
                let Some(pool) = pool else { return (x, Kept::Nothing) };
                let (y, winners) = pool.extreme(&x, part(&norm.gain));
                return (y, Kept::Pooled(winners, (!shared.lagged).then_some(x)));
            }
            Step::Normalise => {
                let norm = shared.norm.expect("the phase before has measured");
                return (norm.apply(&x), Kept::Values(x));
            }
        };
        (x, kept)
    }
}
