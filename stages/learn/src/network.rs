//! A plan with values: the forward pass, and the gradients of a batch.

use std::sync::Arc;

use burn::tensor::Tensor;
use shmake_core::{Generator, Seed};
use shmake_kernels::buffer::Buffer;
use shmake_kernels::perceptron::Loss;

use crate::archive::Archive;
use crate::blocks::{self, Pass, Slots};
use crate::engine::{Engine, download};
use crate::init::Init;
use crate::plan::Plan;

/// A network's numbers, away from any device: one flat array of each sort for each unit.
#[derive(Clone, Debug, PartialEq)]
pub struct Values {
    pub parameters: Vec<Vec<f32>>,
    pub statistics: Vec<Vec<f32>>,
}

impl Values {
    pub fn initial(plan: &Plan, init: Init, seed: Seed) -> Self {
        Self::build(plan, |slots| Some(init.draw(slots, seed))).expect("drawing cannot fail")
    }

    /// `None` if an array is missing or has another shape.
    pub fn load(plan: &Plan, archive: &Archive, prefix: &str) -> Option<Self> {
        Self::build(plan, |slots| archive.get_slots(prefix, slots))
    }

    pub fn store(&self, plan: &Plan, archive: &mut Archive, prefix: &str) {
        for ((unit, parameters), statistics) in plan.units.iter().zip(&self.parameters).zip(&self.statistics) {
            archive.put_slots(prefix, &unit.parameters, parameters);
            archive.put_slots(prefix, &unit.statistics, statistics);
        }
    }

    fn build(plan: &Plan, flat: impl Fn(&Slots) -> Option<Vec<f32>>) -> Option<Self> {
        Some(Values {
            parameters: plan.units.iter().map(|unit| flat(&unit.parameters)).collect::<Option<_>>()?,
            statistics: plan.units.iter().map(|unit| flat(&unit.statistics)).collect::<Option<_>>()?,
        })
    }

    pub fn are_finite(&self) -> bool {
        self.parameters.iter().chain(&self.statistics).all(|flat| flat.iter().fold(true, |all, x| all & x.is_finite()))
    }
}

pub struct Network<'a> {
    pub plan: &'a Plan,
    pub engine: &'a Engine,
    /// Untracked, and held nowhere else between steps, so that they can be updated in place.
    pub parameters: Vec<Tensor<1>>,
    statistics: Vec<Vec<f32>>,
}

impl<'a> Network<'a> {
    pub fn new(plan: &'a Plan, engine: &'a Engine, values: &Values) -> Self {
        let parameters = values.parameters.iter().map(|flat| engine.variable(flat)).collect();
        Network { plan, engine, parameters, statistics: values.statistics.clone() }
    }

    pub fn values(&self) -> Values {
        Values {
            parameters: self.parameters.iter().cloned().map(download).collect(),
            statistics: self.statistics.clone(),
        }
    }

    /// The flat outputs for `[example, step, channel]` inputs, with no dropout and the running statistics.
    pub fn infer(&self, x: Tensor<3>) -> Vec<f32> {
        download(forward(self.plan, self.engine, (&self.parameters, &mut self.statistics.clone()), None, x))
    }

    /// The mean loss of a batch against the `[example, output]` values `wanted`, and its gradient for each unit.
    /// The running statistics take the batch in.
    pub fn gradients(
        &mut self,
        x: Tensor<3>,
        (wanted, loss): (Buffer, Loss),
        masks: Generator,
    ) -> (f32, Vec<Tensor<1>>) {
        let tracked: Vec<Tensor<1>> =
            self.parameters.iter().map(|flat| flat.clone().autodiff().require_grad()).collect();
        let Network { plan, engine, .. } = *self;
        let scores = forward(plan, engine, (&tracked, &mut self.statistics), Some(masks), x.autodiff());

        let count = wanted.len();
        let wanted = engine.tensor(wanted, [count]).autodiff();
        let pass = &mut Pass { masks: None, statistics: &mut [] };
        let loss = blocks::apply(engine, Arc::new(loss), scores, wanted, pass);

        let mut all = loss.backward();
        // A plain stack of activations alone never reads its parameters.
        let gradient =
            |flat: &Tensor<1>| flat.grad_remove(&mut all).unwrap_or_else(|| Tensor::zeros(flat.dims(), &engine.device));
        (download(loss)[0], tracked.iter().map(gradient).collect())
    }
}

/// One forward pass. It trains if there are `masks`.
fn forward(
    plan: &Plan,
    engine: &Engine,
    (parameters, statistics): (&[Tensor<1>], &mut [Vec<f32>]),
    mut masks: Option<Generator>,
    x: Tensor<3>,
) -> Tensor<3> {
    plan.units.iter().zip(parameters).zip(statistics).fold(x, |x, ((unit, parameters), statistics)| {
        let mut pass = Pass { masks: masks.take(), statistics };
        let y = blocks::apply(engine, unit.block.clone(), x, parameters.clone(), &mut pass);
        masks = pass.masks;
        y
    })
}

#[cfg(test)]
mod tests;
