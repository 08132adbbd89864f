//! A network and its optimizer, which take one step at a time.

use shmake_core::Generator;
use shmake_kernels::buffer::Buffer;
use shmake_kernels::perceptron::{Loss, Perceptron};

use crate::archive::Archive;
use crate::engine::Engine;
use crate::network::{Network, Values};
use crate::optimizer::{MOMENTS, Method, Optimizer, Update};
use crate::plan::Plan;

/// The most parameters of a network that steps outside Burn's graph. Larger ones leave the first-level cache.
const SMALL: usize = 4096;

pub struct Batch {
    /// `[row, step, channel]`.
    pub x: Buffer,
    pub dims: [usize; 3],
    /// `[row, output]`.
    pub wanted: Buffer,
}

pub enum Learner<'a> {
    Graph(Network<'a>, Optimizer, Loss),
    /// Dense layers so few and narrow that a whole step costs less than building its graph.
    Small(Box<Small<'a>>),
}

pub struct Small<'a> {
    plan: &'a Plan,
    kernel: Perceptron,
    has_batch: bool,
    /// As it began. Only the last unit has parameters, and those are kept below.
    values: Values,
    parameters: Buffer,
    gradient: Buffer,
    moments: Option<[Buffer; 2]>,
}

impl<'a> Learner<'a> {
    /// With the optimizer's state that `saved` holds, if any.
    pub fn new(
        (plan, engine): (&'a Plan, &'a Engine),
        (loss, method): (Loss, Method),
        values: Values,
        saved: &Archive,
    ) -> Self {
        let Some((steps, last)) =
            plan.dense_steps().zip(plan.units.last()).filter(|_| engine.fused && plan.parameters <= SMALL)
        else {
            let network = Network::new(plan, engine, &values);
            let optimizer = Optimizer::new(method, &network, saved);
            return Learner::Graph(network, optimizer, loss);
        };
        Learner::Small(Box::new(Small {
            plan,
            kernel: Perceptron::new(steps, plan.input.values(), loss),
            has_batch: false,
            parameters: Buffer::copy_of(&values.parameters[plan.units.len() - 1]),
            gradient: Buffer::zeros(last.parameters.flat_len()),
            moments: method.moments(&last.parameters, saved).map(|moments| moments.map(|flat| Buffer::copy_of(&flat))),
            values,
        }))
    }

    /// Gives the batch's loss before the step. If the batch `is_unchanged` since the last step, it may
    /// not be asked for again.
    pub fn step(
        &mut self,
        (batch, is_unchanged): (impl FnOnce() -> Batch, bool),
        masks: impl FnOnce() -> Generator,
        update: Update,
    ) -> f32 {
        match self {
            Learner::Graph(network, optimizer, loss) => {
                let Batch { x, dims, wanted } = batch();
                let (loss, gradients) = network.gradients(network.engine.tensor(x, dims), (wanted, *loss), masks());
                optimizer.step(network, gradients, update);
                loss
            }
            Learner::Small(small) => {
                if !(std::mem::replace(&mut small.has_batch, true) && is_unchanged) {
                    let Batch { x, wanted, .. } = batch();
                    small.kernel.set_batch(&x, &wanted);
                }
                let Small { plan, kernel, parameters, gradient, moments, .. } = &mut **small;
                let loss = kernel.gradient(parameters, gradient);
                let moments = moments.as_mut().map(|moments| moments.each_mut().map(|flat| &mut **flat));
                update.in_place(&plan.units[plan.units.len() - 1].parameters, parameters, moments, gradient);
                loss
            }
        }
    }

    pub fn values(&self) -> Values {
        match self {
            Learner::Graph(network, ..) => network.values(),
            Learner::Small(small) => {
                let mut values = small.values.clone();
                values.parameters[small.plan.units.len() - 1].copy_from_slice(&small.parameters);
                values
            }
        }
    }

    pub fn store_optimizer(&self, archive: &mut Archive) {
        match self {
            Learner::Graph(network, optimizer, _) => optimizer.store(network, archive),
            Learner::Small(small) => {
                for (name, moment) in MOMENTS.into_iter().zip(small.moments.iter().flatten()) {
                    archive.put_slots(name, &small.plan.units[small.plan.units.len() - 1].parameters, moment);
                }
            }
        }
    }
}
