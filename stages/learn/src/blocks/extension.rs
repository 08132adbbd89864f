//! Runs a block's fused body as one operation of Burn's Flex back end, with its own backward pass.

use std::sync::Arc;

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops};
use burn::backend::flex::FlexTensor;
use burn::backend::{Autodiff, Flex};
use burn::tensor::Tensor;
use shmake_kernels::buffer::Buffer;

use super::{Block, Pass, Tape, View};
use crate::engine::{Engine, lend, primitive, values};

/// Applies a block in the engine's way. Both tensors are on an autodiff device, or neither is.
pub fn apply(
    engine: &Engine,
    block: Arc<dyn Block>,
    x: Tensor<3>,
    parameters: Tensor<1>,
    pass: &mut Pass,
) -> Tensor<3> {
    if !engine.fused {
        return block.plain(x, parameters, pass);
    }
    let input_dims = x.dims();
    let output_dims = block.output(input_dims[0]);
    if !x.is_autodiff() {
        let (y, _) = block.fused(View::new(&primitive(x)), values(&primitive(parameters)), pass, false);
        return Tensor::from_primitive::<Flex>(lend(y, &output_dims));
    }
    let on_flex = "the fused engine keeps its tensors on Flex";
    let x = x.try_into_primitive::<Autodiff<Flex>>().expect(on_flex);
    let parameters = parameters.try_into_primitive::<Autodiff<Flex>>().expect(on_flex);
    let (y, tape) = block.fused(View::new(x.primitive()), values(parameters.primitive()), pass, x.is_tracked());
    let step = Fused { tape, parameters: parameters.primitive().clone(), input_dims };
    let prepared = step.prepare::<NoCheckpointing>([x.node(), parameters.node()]);
    Tensor::from_primitive::<Autodiff<Flex>>(prepared.compute_bound().stateless(lend(y, &output_dims)))
}

struct Fused {
    tape: Tape,
    parameters: FlexTensor,
    input_dims: [usize; 3],
}

impl std::fmt::Debug for Fused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a fused block on {:?}", self.input_dims)
    }
}

impl Backward<Flex, 2> for Fused {
    type State = ();

    fn backward(self, ops: Ops<(), 2>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let dy = gradients.consume::<Flex>(&ops.node);
        let parameters = values(&self.parameters);
        let mut d_parameters = Buffer::stale(parameters.len());
        let dx = (self.tape)(parameters, View::new(&dy), &mut d_parameters);
        let [x, parameters] = ops.parents;
        if let Some((x, dx)) = x.zip(dx) {
            gradients.register::<Flex>(x.id, lend(dx, &self.input_dims));
        }
        if let Some(parameters) = parameters {
            let dims = [d_parameters.len()];
            gradients.register::<Flex>(parameters.id, lend(d_parameters, &dims));
        }
    }
}
