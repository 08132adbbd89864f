//! Runs a block's fused body as one operation of Burn's Flex back end, with its own backward pass.

use std::sync::Arc;

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops};
use burn::backend::flex::FlexTensor;
use burn::backend::{Autodiff, Flex};
use burn::tensor::Tensor;
use shmake_kernels::sheet::{Frame, Sheet};

use super::{Block, Pass, Tape};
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
        let (dx, d_parameters) = (self.tape)(values(&self.parameters), View::new(&dy));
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

/// A batch of `[example, step, channel]` values whose channels lie side by side. The gradient of one
/// branch is such a view into that of all.
pub struct View(FlexTensor);

impl View {
    fn new(tensor: &FlexTensor) -> Self {
        let usable = matches!(tensor.layout().strides(), &[example, step, 1] if example >= 0 && step >= 0);
        View(if usable { tensor.clone() } else { tensor.to_contiguous() })
    }

    pub fn examples(&self) -> usize {
        self.0.layout().shape()[0]
    }

    /// The examples from `first` on that fill `frame`. Flat values are read as the steps they were.
    pub fn sheet(&self, first: usize, frame: Frame) -> Sheet {
        let layout = self.0.layout();
        let example = layout.strides()[0].unsigned_abs();
        let step = if layout.shape()[1] == 1 { frame.channels } else { layout.strides()[1].unsigned_abs() };
        Sheet::import(frame, &self.0.storage()[layout.start_offset() + first * example..], [example, step])
    }

    /// The channels of the first example's middle step.
    pub fn middle(&self) -> Vec<f32> {
        let layout = self.0.layout();
        self.0.storage()[layout.index(&[0, layout.shape()[1] / 2, 0])..][..layout.shape()[2]].to_vec()
    }

    /// Calls `body` with all values, in order and with no gaps.
    pub fn read<T>(&self, body: impl FnOnce(&[f32]) -> T) -> T {
        body(values(&self.0.to_contiguous()))
    }
}
