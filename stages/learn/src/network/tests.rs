//! The fused bodies against the plain ones, and the presets against PyTorch.

use std::io::Write;
use std::process::{Command, Stdio};

use rand::RngExt;
use rand::seq::IndexedRandom;
use shmake_kernels::simd;

use super::*;
use crate::blocks::{Extent, Start};
use crate::layers::{Layer, Layers};
use crate::learner::{Batch, Learner};
use crate::optimizer::{Method, Optimizer, Update};

const CLASSES: usize = 5;

/// Of an array's norm.
const TOLERANCE: f32 = 1e-3;

/// A network with random values, and a batch for it.
struct Case {
    label: String,
    plan: Plan,
    values: Values,
    x: Vec<f32>,
    dims: [usize; 3],
    wanted: Vec<usize>,
    loss: Loss,
}

/// What a case gives: its outputs in inference, then the loss, gradients and statistics of a step.
struct Outcome {
    outputs: Vec<f32>,
    loss: f32,
    step: Values,
}

fn plain() -> Engine {
    Engine { fused: false, ..Engine::cpu() }
}

impl Case {
    /// `None` if the layers do not fit the input.
    fn new(layers: &Layers, [examples, length, channels]: [usize; 3], seed: usize) -> Option<Case> {
        let plan = Plan::new(&layers.0, Extent { length, channels }, &[Layer::Dense(CLASSES)]).ok()?;
        let dims = [if plan.needs_two_rows { examples + 3 } else { examples }, length, channels];
        let seed = Seed::new(0, 0, "case").with_number(seed);
        let mut generator = seed.generator();
        let mut values = Values::initial(&plan, Init::Glorot, seed);
        for (unit, (parameters, statistics)) in
            plan.units.iter().zip(values.parameters.iter_mut().zip(&mut values.statistics))
        {
            for slot in &unit.parameters.all {
                for value in &mut parameters[slot.range.clone()] {
                    match slot.start {
                        // Gains of both signs, since a negative one turns a max-pool behind it around.
                        Start::Constant(1.0) => {
                            *value = generator.random_range(0.5..1.5) * pick(&mut generator, &[1.0, -1.0])
                        }
                        Start::Constant(_) => *value = generator.random_range(-0.3..0.3),
                        Start::Uniform(_) => {}
                    }
                }
            }
            for slot in &unit.statistics.all {
                statistics[slot.range.clone()].iter_mut().for_each(|value| *value += generator.random_range(-0.3..0.3));
            }
        }
        let x = (0..dims.iter().product()).map(|_: usize| generator.random_range(-1.5..2.0)).collect();
        let wanted = (0..dims[0]).map(|_| generator.random_range(0..CLASSES)).collect();
        let label = format!("{} on {dims:?}", serde_json::to_string(layers).unwrap());
        Some(Case { label, plan, values, x, dims, wanted, loss: Loss::CrossEntropy })
    }

    fn one_hot(&self) -> Buffer {
        let mut all = Buffer::zeros(self.wanted.len() * CLASSES);
        self.wanted.iter().enumerate().for_each(|(row, class)| all[row * CLASSES + class] = 1.0);
        all
    }

    fn gradients(&self, x: &[f32], network: &mut Network) -> (f32, Vec<Tensor<1>>) {
        let x = network.engine.tensor(Buffer::copy_of(x), self.dims);
        network.gradients(x, (self.one_hot(), self.loss), Seed::new(0, 0, "masks").generator())
    }

    fn run(&self, engine: &Engine) -> Outcome {
        self.run_on(self.x.clone(), engine)
    }

    fn run_on(&self, x: Vec<f32>, engine: &Engine) -> Outcome {
        let mut network = Network::new(&self.plan, engine, &self.values);
        let outputs = network.infer(engine.tensor(Buffer::copy_of(&x), self.dims));
        let (loss, gradients) = self.gradients(&x, &mut network);
        let step = Values { parameters: gradients.into_iter().map(download).collect(), statistics: network.statistics };
        Outcome { outputs, loss, step }
    }

    /// Fails unless the fused bodies agree with `other`, or `other` disagrees with itself when the input moves
    /// by a few units of rounding, as it does at a kink or where batch norm gets a constant. True if they agree.
    fn assert_agrees(&self, other: &Engine) -> bool {
        let plain = self.run(other);
        let (gap, place) = self.gap(&self.run(&Engine::cpu()), &plain);
        let mut generator = Seed::new(0, 0, "nudge").generator();
        let mut own_gap = || {
            let x = self.x.iter().map(|x| x * (1.0 + generator.random_range(-1e-6..1e-6))).collect();
            self.gap(&self.run_on(x, other), &plain).0
        };
        let agrees = gap <= TOLERANCE;
        assert!(agrees || (0..8).any(|_| gap < 2.0 * own_gap()), "{place} is off by {gap} for {}", self.label);
        agrees
    }

    /// The largest relative gap between two outcomes, and where it is.
    fn gap(&self, ours: &Outcome, theirs: &Outcome) -> (f32, &str) {
        let outputs = (gap(&ours.outputs, &theirs.outputs, 0.0), "the output");
        let loss = (gap(&[ours.loss], &[theirs.loss], 0.01), "the loss");
        widest([outputs, loss, self.values_gap(&ours.step, &theirs.step)])
    }

    fn values_gap(&self, ours: &Values, theirs: &Values) -> (f32, &str) {
        // Some gradients are zero but for rounding, such as that of a bias before a pool and batch norm.
        let floor = 0.03 * norm(theirs.parameters.iter().flatten().copied());
        widest(self.plan.units.iter().enumerate().flat_map(|(at, unit)| {
            let slots = unit.parameters.all.iter().map(move |slot| {
                let [ours, theirs] = [ours, theirs].map(|values| &values.parameters[at][Slots::lines(slot)]);
                (gap(ours, theirs, floor), slot.name.as_str())
            });
            slots.chain([(gap(&ours.statistics[at], &theirs.statistics[at], 0.0), "a statistic")])
        }))
    }
}

/// Never NaN: values that are not finite are infinitely far off.
fn gap(ours: &[f32], theirs: &[f32], floor: f32) -> f32 {
    assert_eq!(ours.len(), theirs.len());
    let size = norm(theirs.iter().copied()) + floor + f32::MIN_POSITIVE;
    (norm(ours.iter().zip(theirs).map(|(a, b)| a - b)) / size).min(f32::INFINITY)
}

fn widest<'a>(gaps: impl IntoIterator<Item = (f32, &'a str)>) -> (f32, &'a str) {
    gaps.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
}

fn norm(values: impl Iterator<Item = f32>) -> f32 {
    values.map(|x| x * x).sum::<f32>().sqrt()
}

fn pick<T: Copy>(generator: &mut Generator, choices: &[T]) -> T {
    *choices.choose(generator).unwrap()
}

/// Fills in a template: each `<a|b|c>` becomes one of its choices, inner ones first.
fn draw(template: &str, generator: &mut Generator) -> String {
    let mut text = template.to_owned();
    while let Some(open) = text.rfind('<') {
        let close = open + text[open..].find('>').unwrap();
        let choice = pick(generator, &text[open + 1..close].split('|').collect::<Vec<_>>()).to_owned();
        text.replace_range(open..=close, &choice);
    }
    text
}

/// Checks `count` draws of a template, on inputs drawn from `dims`.
fn fuzz(count: usize, template: &str, dims: &str) {
    let template = template
        .replace("ANY", "<CONV|CONV|batch-norm|ACTIVATION|POOL|POOL|dropout: 0.3|layer-norm>")
        .replace("CONV", "conv: {filters: WIDTH, kernel: <1|2|3|4|7|18>, stride: <1|1|1|2|3|5>, dilation: <1|1|2|3>, padding: <0|same|2>}")
        .replace("POOL", "<max-pool|max-pool|average-pool>: <2|3|4|8|{size: <2|3|5>, stride: <1|2|6>, padding: <0|1|same>}>")
        .replace("ACTIVATION", "<relu|leaky-relu: 0.2|sigmoid>")
        .replace("WIDTH", "<3|4|5|7|9|13|16|24|33|48|80>");
    let mut generator = Seed::new(0, 0, &template).generator();
    let cases = (0..count * 20).filter_map(|seed| {
        let dims: [usize; 3] = serde_json::from_str(&draw(dims, &mut generator)).unwrap();
        Case::new(&Layers::read(&draw(&template, &mut generator)).unwrap(), dims, seed)
    });
    let agreed = cases.take(count).filter(|case| case.assert_agrees(&plain())).count();
    assert!(agreed + 1 + count / 50 >= count, "only {agreed} of {count} cases could be judged");
}

const SIGNALS: &str = "[<1|2|3|5>, <9|25|33|64|97|130|257>, <1|2|3|8|18>]";

#[test]
fn convolutions_match_their_plain_bodies() {
    fuzz(150, "[CONV, CONV]", SIGNALS);
    fuzz(20, "[CONV, conv: {filters: <1|2>, kernel: 3}, CONV]", SIGNALS);
}

#[test]
fn each_layer_behind_a_convolution_matches_its_plain_body() {
    fuzz(
        150,
        "[CONV, <POOL|POOL|batch-norm|layer-norm|ACTIVATION|dropout: 0.4|global-max-pool|global-average-pool>]",
        SIGNALS,
    );
}

#[test]
fn layers_in_any_order_match_their_plain_bodies() {
    fuzz(150, "[ANY, ANY, ANY, ANY, ANY]", SIGNALS);
}

#[test]
fn batch_norm_with_a_pool_inside_matches_its_plain_body() {
    let first = "conv: {filters: <16|24|32>, kernel: <1|2|5|16|37>, padding: <0|same>}";
    let pool = "max-pool: <2|4|16|{size: 5, stride: 4, padding: same}>";
    fuzz(60, &format!("[{first}, batch-norm, ACTIVATION, {pool}, ANY]"), "[<1|3>, <150|401|700>, <1|2|3>]");
}

#[test]
fn batches_of_several_chunks_match_their_plain_bodies() {
    let stack = "conv: {filters: <6|16>, kernel: 5}, <batch-norm|dropout: 0.2>, <max-pool|average-pool>: 8";
    fuzz(10, &format!("[<residual: [sigmoid]|sigmoid|branches: [[]]>, {stack}, CONV, batch-norm]"), "[<7|9>, 2100, 1]");
    fuzz(4, "[conv: {filters: 16, kernel: 9}, batch-norm, max-pool: 8]", "[<7|9>, 2100, <1|2>]");
}

#[test]
fn dense_layers_match_their_plain_bodies() {
    let layers = "[flatten, dense: WIDTH, <batch-norm|layer-norm|dropout: 0.5>, ACTIVATION, dense: WIDTH]";
    fuzz(60, layers, "[<1|2|16|49|70>, <1|7|300>, <2|5>]");
}

#[test]
fn branches_and_residuals_match_their_plain_bodies() {
    fuzz(30, "[CONV, branches: [[ANY, flatten], [flatten], [ANY, ANY, flatten]], dropout: 0.5]", SIGNALS);
    let same = "conv: {filters: <3|16>, kernel: <2|3>, padding: same}";
    fuzz(
        30,
        &format!("[branches: [[{same}], [{same}, batch-norm], []], {same}, residual: [{same}, ACTIVATION]]"),
        SIGNALS,
    );
}

#[test]
fn residuals_around_any_layers_match_their_plain_bodies() {
    let same = "conv: {filters: <6|16>, kernel: 3, padding: same}";
    let inner = format!(
        "<{same}|batch-norm|layer-norm|ACTIVATION|dropout: 0.2|residual: [batch-norm, relu]|branches: [[sigmoid]]|max-pool: {{size: 3, stride: 1, padding: 1}}>"
    );
    fuzz(60, &format!("[<{same}|relu>, residual: [{inner}, {inner}, {inner}], ANY]"), "[<1|3>, <20|70>, <6|16>]");
}

#[test]
fn long_kernels_match_their_plain_bodies() {
    let long = "conv: {filters: <13|16|40>, kernel: <16|31|64|150|300>, dilation: <1|1|1|2>, padding: <0|same>}";
    fuzz(
        40,
        &format!("[<{long}|{long}|CONV>, <sigmoid|batch-norm>, <{long}|max-pool: 8>]"),
        "[<1|2>, <700|1531>, <1|3>]",
    );
}

#[test]
fn three_taps_on_many_channels_match_their_plain_bodies() {
    let wide = "conv: {filters: <48|53|72>, kernel: 3, dilation: <1|1|2|3>, padding: <0|same|2|7>}";
    let between = "<sigmoid|batch-norm|max-pool: 2>";
    fuzz(40, &format!("[{wide}, {between}, {wide}]"), "[<1|2|3>, <18|37|51|64>, <48|59>]");
    fuzz(2, &format!("[{wide}, sigmoid, {wide}, global-average-pool]"), "[5, 400, 50]");
}

#[test]
fn attention_matches_its_plain_body() {
    fuzz(50, "[CONV, attention: {heads: <1|2|5>, size: <3|16|20>, dropout: <0|0.3>}]", "[<1|3|7>, <1|6|25|40>, 3]");
}

#[test]
fn an_offset_in_the_input_costs_a_first_convolution_no_digits() {
    let layers = Layers::read("[conv: {filters: 16, kernel: 8}, batch-norm, max-pool: 4]").unwrap();
    let mut case = Case::new(&layers, [3, 200, 1], 0).unwrap();
    let centred = case.run(&plain());
    // Batch norm takes a constant out again, so the gradients must stay as they were.
    case.x.iter_mut().for_each(|x| *x += 100.0);
    let shifted = case.run(&Engine::cpu());
    assert!(gap(&shifted.step.parameters[0], &centred.step.parameters[0], 0.0) <= TOLERANCE);
}

#[test]
fn optimizers_match_their_plain_bodies_and_leave_biases_out_of_l2() {
    let layers = Layers::read("[conv: {filters: 5, kernel: 3}, batch-norm, sigmoid, layer-norm]").unwrap();
    let case = Case::new(&layers, [4, 21, 2], 0).unwrap();
    let train = |engine: &Engine, method, l2, steps| {
        let mut network = Network::new(&case.plan, engine, &case.values);
        let mut optimizer = Optimizer::new(method, &network, &Archive::default());
        for number in 1..=steps {
            let (_, gradients) = case.gradients(&case.x, &mut network);
            optimizer.step(&mut network, gradients, Update { rate: 0.01, l2, number });
        }
        network.values()
    };
    for (method, l2) in [(Method::Adam, 0.0), (Method::Adam, 0.5), (Method::Sgd, 0.0), (Method::Sgd, 0.5)] {
        let (gap, place) = case.values_gap(&train(&Engine::cpu(), method, l2, 6), &train(&plain(), method, l2, 6));
        assert!(gap <= TOLERANCE, "{place} is off by {gap} with {method:?} and an l2 of {l2}");
    }
    let [free, decayed] = [0.0, 0.5].map(|l2| train(&Engine::cpu(), Method::Sgd, l2, 1));
    for slot in &case.plan.units[0].parameters.all {
        let [free, decayed] = [&free, &decayed].map(|values| &values.parameters[0][slot.range.clone()]);
        assert_eq!(free != decayed, slot.name == "0.weight", "{}", slot.name);
    }
}

#[test]
fn the_squared_error_matches_its_plain_body() {
    let case = Case::new(&Layers::read("[conv: {filters: 5, kernel: 3}, sigmoid]").unwrap(), [4, 21, 2], 0).unwrap();
    assert!(Case { loss: Loss::Squared, ..case }.assert_agrees(&plain()));
}

#[test]
fn small_dense_networks_step_like_their_plain_bodies() {
    let mut generator = Seed::new(0, 0, "small").generator();
    let (fused, plain) = (Engine::cpu(), plain());
    for seed in 0..120 {
        let hidden = "dense: <1|2|3|14|16|17|35>, <relu|leaky-relu: 0.2|sigmoid|sigmoid>";
        let layers = draw(&format!("[flatten<|, sigmoid><|, {hidden}|, {hidden}, {hidden}>]"), &mut generator);
        let dims = serde_json::from_str(&draw("[<1|5|16|31|50>, <1|7|28>, <1|2>]", &mut generator)).unwrap();
        let case = Case::new(&Layers::read(&layers).unwrap(), dims, seed).unwrap();
        let (loss, l2) =
            (pick(&mut generator, &[Loss::CrossEntropy, Loss::Squared]), pick(&mut generator, &[0.0, 0.1]));
        // What gradient descent adds to the parameters in two steps, and the losses on the way.
        let descend = |engine| {
            let mut learner =
                Learner::new((&case.plan, engine), (loss, Method::Sgd), case.values.clone(), &Archive::default());
            assert_eq!(matches!(learner, Learner::Small(_)), engine.fused);
            let batch = || Batch { x: Buffer::copy_of(&case.x), dims: case.dims, wanted: case.one_hot() };
            let masks = || Seed::new(0, 0, "masks").generator();
            let losses = [1, 2].map(|number| learner.step((batch, true), masks, Update { rate: 0.1, l2, number }));
            let (mut moved, before) = (learner.values(), case.values.parameters.iter().flatten());
            moved.parameters.iter_mut().flatten().zip(before).for_each(|(after, before)| *after -= before);
            Outcome { outputs: losses.to_vec(), loss: losses[0], step: moved }
        };
        let (gap, place) = case.gap(&descend(&fused), &descend(&plain));
        assert!(gap <= TOLERANCE, "{place} is off by {gap} under {loss:?} for {}", case.label);
    }
}

const PRESETS: [(&str, [usize; 3]); 5] = [
    ("caisson-cnn", [3, 5000, 1]),
    ("cnn", [4, 25, 18]),
    ("mscnn", [4, 25, 18]),
    ("mscnn-mha", [4, 25, 18]),
    ("msff-cnn", [2, 1024, 1]),
];

fn assert_presets_agree(engine: &Engine) {
    for (name, dims) in PRESETS {
        assert!(Case::new(&Layers::read(name).unwrap(), dims, 0).unwrap().assert_agrees(engine), "{name}");
    }
}

#[test]
fn presets_match_their_plain_bodies() {
    assert_presets_agree(&plain());
}

/// The instruction set is chosen once in a process, so each of the others gets a process of its own.
#[test]
fn every_instruction_set_agrees() {
    for cap in ["avx2", "baseline"].into_iter().filter(|&cap| cap != "avx2" || cfg!(target_arch = "x86_64")) {
        let mut tests = Command::new(std::env::current_exe().unwrap());
        let output = tests.args(["plain_bod", "no_digits", "same_bits"]).env(simd::CAP_VARIABLE, cap).output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && report.contains("their_plain_bodies ... ok"), "with {cap}: {report}");
    }
}

#[cfg(feature = "tch")]
#[test]
fn presets_match_libtorch() {
    assert_presets_agree(&Engine::on(crate::engine::Device::Torch).unwrap());
}

/// PyTorch cannot be given our masks.
fn switch_dropout_off(layers: &mut [Layer]) {
    for layer in layers {
        match layer {
            Layer::Dropout(rate) => *rate = 0.0,
            Layer::Attention(attention) => attention.dropout = 0.0,
            Layer::Residual(layers) => switch_dropout_off(layers),
            Layer::Branches(branches) => branches.iter_mut().for_each(|layers| switch_dropout_off(layers)),
            _ => {}
        }
    }
}

#[test]
#[ignore = "needs SHMAKE_PYTHON, with torch and safetensors"]
fn presets_match_pytorch() {
    for (name, dims) in PRESETS {
        let mut layers = Layers::read(name).unwrap();
        switch_dropout_off(&mut layers.0);
        let case = Case::new(&layers, dims, 0).unwrap();
        let outcome = case.run(&Engine::cpu());
        let mut archive = Archive::default();
        case.values.store(&case.plan, &mut archive, "values");
        outcome.step.store(&case.plan, &mut archive, "step");
        archive.put("x".into(), &case.dims, &case.x);
        archive.put("outputs".into(), &[case.dims[0], CLASSES], &outcome.outputs);

        let engine = Engine::cpu();
        let mut network = Network::new(&case.plan, &engine, &case.values);
        let mut adam = Optimizer::new(Method::Adam, &network, &archive);
        let rate = 1e-5;
        let losses = (1..=4).map(|number| {
            let (loss, gradients) = case.gradients(&case.x, &mut network);
            adam.step(&mut network, gradients, Update { rate, l2: 0.0, number });
            loss
        });
        let losses: Vec<f32> = losses.collect();
        let header = serde_json::json!({"preset": name, "wanted": case.wanted, "rate": rate, "losses": losses});

        let mut python = Command::new(std::env::var_os("SHMAKE_PYTHON").unwrap_or("python3".into()))
            .args(["-m", "peers.agreement"])
            .env("PYTHONPATH", concat!(env!("CARGO_MANIFEST_DIR"), "/../../benches"))
            .stdin(Stdio::piped())
            .spawn()
            .expect("SHMAKE_PYTHON names a Python");
        python.stdin.take().unwrap().write_all(&archive.to_bytes(&header)).unwrap();
        assert!(python.wait().unwrap().success(), "{name} differs from PyTorch");
    }
}
