//! Adam and plain gradient descent: in place on the fused engine, in Burn's operations elsewhere.

use burn::backend::Flex;
use burn::tensor::Tensor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_kernels::optimizer::{Adam, BETA_1, BETA_2, blend};

use crate::archive::Archive;
use crate::blocks::{Slots, Start};
use crate::engine::{download, primitive, upload, values, values_mut};
use crate::network::Network;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// Adam, with betas of 0.9 and 0.999 and an epsilon of 1e-8.
    #[default]
    Adam,
    /// Gradient descent without momentum.
    Sgd,
}

pub const MOMENTS: [&str; 2] = ["first-moment", "second-moment"];

impl Method {
    /// Adam's moments of one unit: those that `saved` holds, or else zeros.
    pub fn moments(self, slots: &Slots, saved: &Archive) -> Option<[Vec<f32>; 2]> {
        let moment = |name| saved.get_slots(name, slots).unwrap_or_else(|| vec![0.0; slots.flat_len()]);
        (self == Method::Adam).then(|| MOMENTS.map(moment))
    }
}

pub struct Optimizer {
    /// Adam's two moments for each unit; none for gradient descent.
    moments: Vec<[Tensor<1>; 2]>,
}

impl Optimizer {
    pub fn new(method: Method, network: &Network, saved: &Archive) -> Self {
        let moments = network.plan.units.iter().filter_map(|unit| method.moments(&unit.parameters, saved));
        Optimizer { moments: moments.map(|moments| moments.map(|flat| network.engine.variable(&flat))).collect() }
    }

    pub fn store(&self, network: &Network, archive: &mut Archive) {
        for (unit, moments) in network.plan.units.iter().zip(&self.moments) {
            for (name, moment) in MOMENTS.into_iter().zip(moments) {
                archive.put_slots(name, &unit.parameters, &download(moment.clone()));
            }
        }
    }

    pub fn step(&mut self, network: &mut Network, gradients: Vec<Tensor<1>>, update: Update) {
        let mut moments = std::mem::take(&mut self.moments).into_iter();
        let units = network.plan.units.iter().zip(std::mem::take(&mut network.parameters)).zip(gradients);
        for ((unit, parameters), gradient) in units {
            let apply = if network.engine.fused { Update::fused } else { Update::plain };
            let (parameters, moments) = apply(&update, &unit.parameters, parameters, moments.next(), gradient);
            network.parameters.push(parameters);
            self.moments.extend(moments);
        }
    }
}

/// The settings of one step.
#[derive(Clone, Copy)]
pub struct Update {
    pub rate: f64,
    pub l2: f32,
    /// Counted from 1.
    pub number: u64,
}

type Moments = Option<[Tensor<1>; 2]>;

impl Update {
    /// Each slot's lines with the `l2` that acts on them.
    fn decays(&self, slots: &Slots) -> impl Iterator<Item = (std::ops::Range<usize>, f32)> {
        slots
            .all
            .iter()
            .map(|slot| (Slots::lines(slot), if matches!(slot.start, Start::Uniform(_)) { self.l2 } else { 0.0 }))
    }

    pub fn in_place(&self, slots: &Slots, flat: &mut [f32], moments: Option<[&mut [f32]; 2]>, gradient: &[f32]) {
        let (mut adam, rate) = (moments.map(|moments| (Adam::new(self.rate, self.number), moments)), self.rate as f32);
        let mut update = |lines: std::ops::Range<usize>, l2: f32| {
            let (weights, gradient) = (&mut flat[lines.clone()], &gradient[lines.clone()]);
            match &mut adam {
                Some((adam, moments)) => {
                    adam.update(weights, moments.each_mut().map(|flat| &mut flat[lines.clone()]), gradient, l2)
                }
                None => blend(weights, 1.0 - rate * l2, -rate, gradient),
            }
        };
        if self.l2 > 0.0 {
            self.decays(slots).for_each(|(lines, l2)| update(lines, l2))
        } else {
            update(0..slots.len, 0.0)
        }
    }

    fn fused(
        &self,
        slots: &Slots,
        parameters: Tensor<1>,
        moments: Moments,
        gradient: Tensor<1>,
    ) -> (Tensor<1>, Moments) {
        let (mut parameters, gradient) = (primitive(parameters), primitive(gradient));
        let mut moments = moments.map(|moments| moments.map(primitive));
        let flat_moments = moments.as_mut().map(|moments| moments.each_mut().map(values_mut));
        self.in_place(slots, values_mut(&mut parameters), flat_moments, values(&gradient));
        let tensor = Tensor::from_primitive::<Flex>;
        (tensor(parameters), moments.map(|moments| moments.map(tensor)))
    }

    fn plain(
        &self,
        slots: &Slots,
        parameters: Tensor<1>,
        moments: Moments,
        mut gradient: Tensor<1>,
    ) -> (Tensor<1>, Moments) {
        if self.l2 > 0.0 {
            let mut decays = vec![0.0; slots.flat_len()];
            self.decays(slots).for_each(|(lines, l2)| decays[lines].fill(l2));
            gradient = gradient + parameters.clone() * upload(&decays, [decays.len()], &parameters.device());
        }
        let Some([first, second]) = moments else { return (parameters - gradient * self.rate as f32, None) };
        let adam = Adam::new(self.rate, self.number);
        let first = first * BETA_1 + gradient.clone() * (1.0 - BETA_1);
        let second = second * BETA_2 + gradient.square() * (1.0 - BETA_2);
        let direction = first.clone() / (second.clone().sqrt() + adam.epsilon);
        (parameters - direction * adam.rate, Some([first, second]))
    }
}
