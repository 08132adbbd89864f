//! Branches that each take the input, and the join of their outputs.
//!
//! Branches do not wait for each other, not even at a batch norm, so each can have a core to itself.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use burn::tensor::Tensor;
use rand::SeedableRng;
use shmake_core::{Generator, cores};
use shmake_kernels::buffer::Buffer;

use super::{Block, Extent, Pass, Slots, Tape, Unit, View, WORTH_A_CORE, slice};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Join {
    /// Each branch's channels follow those of the one before.
    Channels,
    /// With an empty branch beside another, this is a residual connection.
    Sum,
}

#[derive(Debug)]
pub struct Fork {
    branches: Vec<Branch>,
    join: Join,
    output: Extent,
}

#[derive(Debug)]
struct Branch {
    members: Vec<Member>,
    /// Its channels in the output.
    channels: Range<usize>,
    /// Its places in the fork's flat arrays.
    parameters: Range<usize>,
    statistics: Range<usize>,
}

/// A block, and its places in its branch's part of the flat arrays.
#[derive(Debug)]
struct Member {
    block: Arc<dyn Block>,
    parameters: Range<usize>,
    statistics: Range<usize>,
}

impl Fork {
    /// Each branch comes with the shape that it gives. Also gives the shape of the output.
    pub fn unit(branches: Vec<(Vec<Unit>, Extent)>, join: Join) -> (Unit, Extent) {
        let (mut parameters, mut statistics) = (Slots::default(), Slots::default());
        let mut output = branches[0].1;
        if join == Join::Channels {
            output.channels = branches.iter().map(|(_, extent)| extent.channels).sum();
        }
        let mut channels = 0..0;
        let branch = |(units, extent): (Vec<Unit>, Extent)| {
            let (mut own_parameters, mut own_statistics) = (Slots::default(), Slots::default());
            let member = |unit: Unit| Member {
                parameters: own_parameters.append(unit.parameters),
                statistics: own_statistics.append(unit.statistics),
                block: unit.block,
            };
            let members = units.into_iter().map(member).collect();
            let first = if join == Join::Channels { channels.end } else { 0 };
            channels = first..first + extent.channels;
            let (parameters, statistics) = (parameters.append(own_parameters), statistics.append(own_statistics));
            Branch { members, channels: channels.clone(), parameters, statistics }
        };
        let branches = branches.into_iter().map(branch).collect();
        (Unit { block: Arc::new(Fork { branches, join, output }), parameters, statistics }, output)
    }

    /// Each branch's pass. It has a generator of its own, so that its masks do not depend on when it runs.
    fn passes<'a>(&self, pass: &'a mut Pass) -> impl Iterator<Item = Pass<'a>> {
        let Pass { masks, statistics } = pass;
        let mut statistics = &mut **statistics;
        self.branches.iter().map(move |branch| Pass {
            masks: masks.as_mut().map(Generator::from_rng),
            statistics: take(&mut statistics, &branch.statistics),
        })
    }

    /// Maps each branch with its item. The largest go first, so that cores finish together.
    fn map<I: Send, T: Send>(
        &self,
        examples: usize,
        items: impl Iterator<Item = I>,
        body: impl Fn(&Branch, I) -> T + Sync,
    ) -> Vec<T> {
        let mut results: Vec<Option<T>> = self.branches.iter().map(|_| None).collect();
        let mut jobs: Vec<_> = self.branches.iter().zip(items).zip(&mut results).collect();
        jobs.sort_by_key(|((branch, _), _)| Reverse(branch.work()));
        let shared = jobs[1..].iter().map(|((branch, _), _)| branch.work()).sum::<usize>() * examples;
        let run = |((branch, item), result): (_, &mut Option<T>)| *result = Some(body(branch, item));
        if shared >= WORTH_A_CORE {
            cores::for_each(jobs, run)
        } else {
            jobs.into_iter().for_each(run)
        }
        results.into_iter().flatten().collect()
    }
}

impl Block for Fork {
    fn output(&self, examples: usize) -> [usize; 3] {
        self.output.dims(examples)
    }

    fn work(&self) -> usize {
        self.branches.iter().map(Branch::work).sum()
    }

    fn plain(&self, x: Tensor<3>, parameters: Tensor<1>, pass: &mut Pass) -> Tensor<3> {
        let outputs = self.branches.iter().zip(self.passes(pass)).map(|(branch, mut pass)| {
            branch.members.iter().fold(x.clone(), |x, Member { block, parameters: at, statistics }| {
                // A block without parameters reads none, and not every device has empty tensors.
                let own = if at.is_empty() {
                    0..1
                } else {
                    branch.parameters.start + at.start..branch.parameters.start + at.end
                };
                pass.within(statistics, |pass| block.plain(x, slice(&parameters, &own, [own.len()]), pass))
            })
        });
        match self.join {
            Join::Channels => Tensor::cat(outputs.collect(), 2),
            Join::Sum => outputs.reduce(|sum, y| sum + y).expect("there is a branch"),
        }
    }

    fn fused(self: Arc<Self>, x: View, parameters: &[f32], pass: &mut Pass, input_gradient: bool) -> (Buffer, Tape) {
        let examples = x.examples();
        let forward = |branch: &Branch, mut pass: Pass| {
            branch.forward(x.clone(), &parameters[branch.parameters.clone()], &mut pass, input_gradient)
        };
        let (outputs, tapes): (Vec<_>, Vec<_>) = self.map(examples, self.passes(pass), forward).into_iter().unzip();
        let y = if self.join == Join::Channels { View::side_by_side(&outputs) } else { View::sum(&outputs) };

        let tape = move |parameters: &[f32], dy: View, mut gradient: &mut [f32]| {
            let items = self.branches.iter().zip(tapes);
            let items = items.map(|(branch, tapes)| (tapes, take(&mut gradient, &branch.parameters)));
            let inputs = self.map(examples, items, |branch, (tapes, gradient)| {
                branch.backward(tapes, &parameters[branch.parameters.clone()], dy.channels(&branch.channels), gradient)
            });
            gradient.fill(0.0);
            input_gradient.then(|| View::sum(&Vec::from_iter(inputs.into_iter().flatten())))
        };
        (y, Box::new(tape))
    }
}

/// A member's backward pass, and the dimensions of its input.
type Taped = (Tape, [usize; 3]);

impl Branch {
    fn work(&self) -> usize {
        self.members.iter().map(|member| member.block.work()).sum()
    }

    fn forward(&self, mut x: View, parameters: &[f32], pass: &mut Pass, input_gradient: bool) -> (View, Vec<Taped>) {
        let mut tapes = Vec::new();
        for (index, Member { block, parameters: at, statistics }) in self.members.iter().enumerate() {
            let (input, output) = (x.dims(), block.output(x.examples()));
            let (parameters, input_gradient) = (&parameters[at.clone()], input_gradient || index > 0);
            let (y, tape) = pass.within(statistics, |pass| block.clone().fused(x, parameters, pass, input_gradient));
            tapes.push((tape, input));
            x = View::of(y, output);
        }
        (x, tapes)
    }

    fn backward(&self, tapes: Vec<Taped>, parameters: &[f32], dy: View, gradient: &mut [f32]) -> Option<View> {
        self.members.iter().zip(tapes).try_rfold(dy, |dy, (Member { parameters: at, .. }, (tape, input))| {
            tape(&parameters[at.clone()], dy, &mut gradient[at.clone()]).map(|dx| View::of(dx, input))
        })
    }
}

/// Splits the next branch's part off a flat array.
fn take<'a>(flat: &mut &'a mut [f32], part: &Range<usize>) -> &'a mut [f32] {
    flat.split_off_mut(..part.len()).expect("the branches' parts lie end to end")
}
