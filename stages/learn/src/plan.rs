//! From a list of layers and the shape of its input to blocks, with every misfit explained.

mod rules;

use std::sync::Arc;

use shmake_core::{Problem, count};
use shmake_kernels::perceptron::Step;
use shmake_kernels::window::Window;
use shmake_kernels::{attention, conv, pool};

use crate::blocks::attention::ClassToken;
use crate::blocks::flatten::Flatten;
use crate::blocks::fork::{Fork, Join};
use crate::blocks::stack::{BatchNorm, Op, Stack};
use crate::blocks::{Extent, Slots, Start, Unit};
use crate::layers::{Attention, Conv, CountOr, Layer, Padding, Pool};
pub use rules::check_settings;

/// Most parameters in a network.
const MAX_PARAMETERS: usize = 50_000_000;

/// Most values that one layer holds for one row.
const MAX_VALUES: usize = 1 << 26;

#[derive(Debug, Default)]
pub struct Plan {
    pub input: Extent,
    /// Each takes the output of the one before.
    pub units: Vec<Unit>,
    pub parameters: usize,
    /// Values that all layers together give for one row.
    pub activations: usize,
    /// Whether a batch norm has only one step, so that one row gives it no spread.
    pub needs_two_rows: bool,
    /// A line for each layer, before those inside it: its place and name, its output's shape and its parameters.
    pub summary: Vec<String>,
}

impl Plan {
    /// The last layer's values are laid flat and pass through the `output` layers, of which at most one has weights.
    pub fn new(layers: &[Layer], input: Extent, output: &[Layer]) -> Result<Plan, Problem> {
        let mut plan = Plan { input, summary: vec![describe("input", input, 0)], ..Plan::default() };
        let mut chain = Chain::new(&mut plan, input);
        chain.extend(layers, &Place { name: String::new(), field: "model".into() })?;
        chain.flatten();
        for layer in output {
            chain.push(layer, &Place { name: "output".into(), field: "model".into() })?;
        }
        plan.units = chain.finish().0;
        Ok(plan)
    }

    /// The whole network as dense layers and activations, if it is nothing else and the last unit holds them all.
    pub fn dense_steps(&self) -> Option<Vec<Step>> {
        let (last, others) = self.units.split_last()?;
        let are_idle = others.iter().all(|unit| unit.block.dense_steps().is_some_and(|steps| steps.is_empty()));
        last.block.dense_steps().filter(|_| are_idle)
    }
}

fn describe(label: &str, extent: Extent, parameters: usize) -> String {
    let shape = match extent.length {
        1 => count(extent.channels, "value"),
        length => format!("{} x {length}", count(extent.channels, "channel")),
    };
    let parameters = if parameters > 0 { count(parameters, "parameter") } else { String::new() };
    format!("{label:<24} {shape:<24} {parameters}").trim_end().to_owned()
}

/// A layer's name in a saved model (`0.2.1`) and its field in the study (`model.0.branches.2.1`).
struct Place {
    name: String,
    field: String,
}

impl Place {
    fn item(&self, index: usize) -> Place {
        let name = if self.name.is_empty() { index.to_string() } else { format!("{}.{index}", self.name) };
        Place { name, field: format!("{}.{index}", self.field) }
    }

    fn inside(&self, key: &str) -> Place {
        Place { name: self.name.clone(), field: format!("{}.{key}", self.field) }
    }
}

/// Layers in a row. Neighbours that a stack can hold are gathered in one.
struct Chain<'a> {
    plan: &'a mut Plan,
    units: Vec<Unit>,
    /// What the last layer gave.
    extent: Extent,
    /// The open stack: its input, layers, parameters and statistics.
    input: Extent,
    ops: Vec<Op>,
    parameters: Slots,
    statistics: Slots,
}

impl<'a> Chain<'a> {
    fn new(plan: &'a mut Plan, input: Extent) -> Self {
        let (parameters, statistics) = Default::default();
        Chain { plan, units: Vec::new(), extent: input, input, ops: Vec::new(), parameters, statistics }
    }

    fn finish(mut self) -> (Vec<Unit>, Extent) {
        self.close();
        (self.units, self.extent)
    }

    fn extend(&mut self, layers: &[Layer], place: &Place) -> Result<(), Problem> {
        layers.iter().enumerate().try_for_each(|(index, layer)| self.push(layer, &place.item(index)))
    }

    fn push(&mut self, layer: &Layer, place: &Place) -> Result<(), Problem> {
        let (before, line) = (self.plan.parameters, self.plan.summary.len());
        let blame = |mut problem: Problem| {
            if problem.field.is_some() {
                return problem;
            }
            problem.message = format!("layer {} (`{}`) {}", place.name, layer.name(), problem.message);
            problem.field(&place.field)
        };
        self.add(layer, place).map_err(blame)?;
        self.plan.activations += self.extent.values();
        if self.plan.parameters > MAX_PARAMETERS {
            let message = format!("brings the parameters to {}; the limit is {MAX_PARAMETERS}", self.plan.parameters);
            let hint = "pool the signal down before `flatten`, or use fewer filters or units";
            return Err(blame(Problem::new(message).hint(hint)));
        }
        within_limit(self.extent).map_err(blame)?;
        let label = format!("{} {}", place.name, layer.name());
        let own =
            if matches!(layer, Layer::Branches(_) | Layer::Residual(_)) { 0 } else { self.plan.parameters - before };
        self.plan.summary.insert(line, describe(&label, self.extent, own));
        Ok(())
    }

    fn add(&mut self, layer: &Layer, place: &Place) -> Result<(), Problem> {
        let Extent { length, channels } = self.extent;
        match *layer {
            Layer::Conv(Conv { filters, kernel, stride, dilation, padding }) => {
                let window = self.window(Window { dilation, ..Window::new(kernel, stride) }, padding)?;
                self.conv(place, filters, window, &[kernel, channels, filters]);
            }
            Layer::Dense(_) if length > 1 => {
                return Err(Problem::new(format!("needs flat values, but gets {length} steps"))
                    .hint("put `flatten` or a global pool before it"));
            }
            Layer::Dense(units) => self.conv(place, units, Window::new(1, 1), &[channels, units]),
            Layer::BatchNorm => {
                let [gain, bias] = self.gain_and_bias(place);
                let [mean, variance] = [("mean", 0.0), ("variance", 1.0)].map(|(part, start)| {
                    self.statistics.add(format!("{}.{part}", place.name), &[channels], Start::Constant(start))
                });
                self.plan.needs_two_rows |= length == 1;
                self.ops.push(Op::BatchNorm(BatchNorm { gain, bias, mean, variance, length }));
            }
            Layer::LayerNorm if channels == 1 => {
                return Err(Problem::new("gets one channel, which it would turn into a constant")
                    .hint("put it after a `conv`, or use `batch-norm`"));
            }
            Layer::LayerNorm => {
                let [gain, bias] = self.gain_and_bias(place);
                self.ops.push(Op::LayerNorm { gain, bias });
            }
            Layer::Relu => self.ops.push(Op::Rectify(0.0)),
            Layer::LeakyRelu(slope) => self.ops.push(Op::Rectify(slope.0 as f32)),
            Layer::Sigmoid => self.ops.push(Op::Sigmoid),
            Layer::MaxPool(pool) => self.pool(pool, Op::MaxPool)?,
            Layer::AveragePool(pool) => self.pool(pool, Op::MeanPool)?,
            Layer::GlobalMaxPool | Layer::GlobalAveragePool => {
                let op = if *layer == Layer::GlobalMaxPool { Op::MaxPool } else { Op::MeanPool };
                self.pool(Pool { size: length, stride: length, padding: Padding::default() }, op)?;
            }
            Layer::Dropout(rate) => self.ops.push(Op::Dropout { rate, extent: self.extent }),
            Layer::Flatten => self.flatten(),
            Layer::Branches(ref branches) => self.branches(branches, &place.inside("branches"))?,
            Layer::Residual(ref layers) => self.residual(layers, &place.inside("residual"))?,
            Layer::Attention(Attention { heads, size, dropout }) => {
                self.close();
                within_limit(Extent { length: length + 1, channels: heads })?;
                within_limit(Extent { length: heads, channels: size.max(channels) })?;
                self.plan.activations += (length + 1) * (channels + 2 * heads) + heads * (channels + size);
                let block =
                    ClassToken::new(&place.name, attention::Attention { length, channels, heads, size }, dropout);
                self.plan.parameters += block.slots.all.iter().map(|slot| slot.range.len()).sum::<usize>();
                self.extent.length = 1;
                self.unit(Unit {
                    parameters: block.slots.clone(),
                    statistics: Slots::default(),
                    block: Arc::new(block),
                });
            }
        }
        Ok(())
    }

    fn parameter(&mut self, place: &Place, part: &str, dims: &[usize], start: Start) -> std::ops::Range<usize> {
        self.plan.parameters += dims.iter().product::<usize>();
        self.parameters.add(format!("{}.{part}", place.name), dims, start)
    }

    fn gain_and_bias(&mut self, place: &Place) -> [std::ops::Range<usize>; 2] {
        let dims = [self.extent.channels];
        [("weight", 1.0), ("bias", 0.0)].map(|(part, start)| self.parameter(place, part, &dims, Start::Constant(start)))
    }

    fn conv(&mut self, place: &Place, filters: usize, window: Window, dims: &[usize]) {
        let Extent { length, channels } = self.extent;
        let start = Start::glorot(window.size * channels, window.size * filters);
        let weights = self.parameter(place, "weight", dims, start);
        let bias = self.parameter(place, "bias", &[filters], Start::Constant(0.0));
        self.ops.push(Op::Conv { conv: conv::Conv { length, channels, filters, window }, weights, bias });
        self.extent = Extent { length: window.count(length), channels: filters };
    }

    fn pool(&mut self, pool: Pool, op: fn(pool::Pool) -> Op) -> Result<(), Problem> {
        let (length, window) = (self.extent.length, self.window(Window::new(pool.size, pool.stride), pool.padding)?);
        self.ops.push(op(pool::Pool { length, window }));
        self.extent.length = window.count(length);
        Ok(())
    }

    /// Pads `window`, and checks that it then fits.
    fn window(&self, window: Window, padding: Padding) -> Result<Window, Problem> {
        let length = self.extent.length;
        let total = match padding {
            CountOr::Count(each) => 2 * each,
            CountOr::Word(_) => {
                ((length.div_ceil(window.stride) - 1) * window.stride + window.span()).saturating_sub(length)
            }
        };
        within_limit(Extent { length: length + total, ..self.extent })?;
        let window = Window { before: total / 2, after: total - total / 2, ..window };
        if window.count(length) > 0 {
            return Ok(window);
        }
        Err(Problem::new(format!("spans {} steps, but gets only {length}", window.span()))
            .hint("give the network longer rows, pool less before this layer, or make it smaller"))
    }

    fn flatten(&mut self) {
        if self.extent.length > 1 {
            let block = Arc::new(Flatten(self.extent));
            self.extent = self.extent.flat();
            if self.ops.is_empty() {
                self.unit(Unit { block, parameters: Slots::default(), statistics: Slots::default() });
            }
            self.close();
        }
    }

    fn nested(&mut self, layers: &[Layer], place: &Place) -> Result<(Vec<Unit>, Extent), Problem> {
        self.close();
        let mut chain = Chain::new(self.plan, self.extent);
        chain.extend(layers, place)?;
        Ok(chain.finish())
    }

    fn branches(&mut self, branches: &[Vec<Layer>], place: &Place) -> Result<(), Problem> {
        let built = branches.iter().enumerate().map(|(index, layers)| self.nested(layers, &place.item(index)));
        let built: Vec<_> = built.collect::<Result<_, _>>()?;
        let length = built[0].1.length;
        if let Some((_, other)) = built.iter().find(|(_, output)| output.length != length) {
            return Err(Problem::new(format!(
                "cannot join {} with {}",
                count(length, "step"),
                count(other.length, "step")
            ))
            .hint("use `padding: same` and the same pooling in every branch, or end each with `flatten`"));
        }
        self.fork(built, Join::Channels);
        Ok(())
    }

    fn residual(&mut self, layers: &[Layer], place: &Place) -> Result<(), Problem> {
        let input = self.extent;
        if layers.iter().all(stays_in_a_stack) {
            self.ops.push(Op::Remember);
            self.extend(layers, place)?;
            self.ops.push(Op::AddRemembered);
        } else {
            let branch = self.nested(layers, place)?;
            self.fork(vec![branch, (Vec::new(), input)], Join::Sum);
        }
        if self.extent == input {
            return Ok(());
        }
        let [given, needed] = [self.extent, input].map(|Extent { length, channels }| format!("{channels} x {length}"));
        Err(Problem::new(format!("gets {needed} values, but its layers give {given}"))
            .hint("end them in as many filters or units as they get, with `padding: same`"))
    }

    fn fork(&mut self, branches: Vec<(Vec<Unit>, Extent)>, join: Join) {
        let (unit, output) = Fork::unit(branches, join);
        self.extent = output;
        self.unit(unit);
    }

    /// Ends the open stack, if it holds a layer.
    fn close(&mut self) {
        if !self.ops.is_empty() {
            let (parameters, statistics) = (std::mem::take(&mut self.parameters), std::mem::take(&mut self.statistics));
            let stack = Stack::new(std::mem::take(&mut self.ops), self.input, self.extent, parameters.clone());
            self.unit(Unit { block: Arc::new(stack), parameters, statistics });
        }
        self.input = self.extent;
    }

    fn unit(&mut self, unit: Unit) {
        self.units.push(unit);
        self.input = self.extent;
    }
}

fn stays_in_a_stack(layer: &Layer) -> bool {
    match layer {
        Layer::Residual(layers) => layers.iter().all(stays_in_a_stack),
        Layer::Branches(_) | Layer::Attention(_) | Layer::Flatten => false,
        _ => true,
    }
}

fn within_limit(extent: Extent) -> Result<(), Problem> {
    let values = extent.length.saturating_mul(extent.channels);
    if values <= MAX_VALUES {
        return Ok(());
    }
    Err(Problem::new(format!("holds {values} values for each row; the limit is {MAX_VALUES}"))
        .hint("cut the rows with a `window` stage, or make the layer smaller"))
}
