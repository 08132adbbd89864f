//! The stage from its YAML to its results.

use std::sync::atomic::Ordering::Relaxed;

use rand::RngExt;
use shmake_core::testing::{self, Bench};
use shmake_core::{Error, Input, Kind, Seed, cores, tree};
use shmake_data::{Part, Role, Span, Value};

use super::*;
use crate::archive::Archive;
use crate::head::Head;

const SMALL: &str = "model: [conv: {filters: 4, kernel: 5}, batch-norm, relu, max-pool: 4, dropout: 0.1]";

/// Thirty noisy tones of two channels, whose pitch is their `state`, and a fold of them.
struct Study {
    parts: Vec<Part>,
    fold: Fold,
}

fn role(record: usize) -> Role {
    [Role::Train, Role::Train, Role::Train, Role::Validation, Role::Test][record % 5]
}

impl Study {
    fn new(samples: usize) -> Self {
        let (mut parts, mut spans) = (Vec::new(), Vec::new());
        for record in 0..30 {
            let (name, state) = (format!("r{record:02}"), record % 3);
            let mut generator = Seed::new(0, 0, &name).generator();
            let mut channel = |offset: f32| -> Vec<f32> {
                let tone = |t: usize| (0.4 * ((state + 1) * t) as f32).sin();
                (0..samples).map(|t| offset + tone(t) + generator.random_range(-0.5..0.5)).collect()
            };
            let labels = [("state", ["10", "2", "9"][state]), ("parity", ["even", "odd"][record % 2])];
            parts.push(testing::record(&name, 100.0, &labels, &[channel(0.0), channel(50.0)]));
            let span = Span { start: 0, end: samples, role: role(record), group: name.into() };
            spans.push((span.group.clone(), span));
        }
        Study { parts, fold: Fold::from_iter(spans) }
    }

    fn run_on(&self, bench: &Bench, fields: &str) -> Result<Input> {
        let target = if fields.contains("target") { "" } else { "target: state, " };
        let stage = testing::stage::<Train>(&format!("{{{target}{fields}}}")).unwrap();
        let Work::Folds(work) = stage.work() else { unreachable!() };
        Ok(bench.input(work.run(&testing::signals(self.parts.clone()).data, &self.fold, bench)?))
    }

    fn run(&self, fields: &str) -> Input {
        self.run_on(&Bench::default(), fields).unwrap()
    }

    fn failure(&self, fields: &str) -> String {
        self.run_on(&Bench::default(), fields).err().expect("the stage should fail").to_string()
    }
}

fn model(result: &Input) -> Vec<u8> {
    result.data.bytes("model").unwrap()[0].to_vec()
}

fn numbers(result: &Input, extra: Option<&str>, column: &str) -> Vec<f64> {
    result.data.table(extra).unwrap().column(column).unwrap().map(|cell| cell.number().unwrap()).collect()
}

fn history(result: &Input, column: &str) -> Vec<f64> {
    numbers(result, Some("history"), column)
}

#[test]
fn tones_are_told_apart() {
    let result = Study::new(64).run(&format!("{SMALL}, epochs: 30, batch: 6, learning_rate: 0.01"));
    let table = result.data.table(None).unwrap();
    let columns = "role repeat split_group record start end state parity target actual predicted p_2 p_9 p_10";
    assert_eq!(table.columns.join(" "), columns);
    assert_eq!(table.rows.len(), 12);
    assert_eq!(numbers(&result, None, "predicted"), numbers(&result, None, "actual"));
    assert_eq!(history(&result, "validation_accuracy").last(), Some(&1.0));
}

#[test]
fn version_1_is_pinned() {
    let result = Study::new(64).run(&format!("{SMALL}, epochs: 3, batch: 4, learning_rate: 0.01, l2: 0.1"));
    let found =
        [history(&result, "loss"), history(&result, "validation_loss"), numbers(&result, None, "p_2")[..2].to_vec()]
            .concat();
    let pinned = [1.0341, 0.5357, 0.4126, 0.8009, 0.3484, 0.1858, 0.0136, 0.8719f64];
    assert_eq!(Train::about().version, 1);
    assert!(found.iter().zip(pinned).all(|(a, b)| (a - b).abs() < 1e-3), "raise the version and pin {found:.4?}");
}

#[test]
fn the_baselines_of_version_1_are_pinned() {
    let figures = |model| {
        let result = Study::new(64).run(&format!("model: {model}, task: regress"));
        [numbers(&result, Some("penalty"), "penalty"), numbers(&result, None, "predicted")[..3].to_vec()].concat()
    };
    let found = ["channel-stats", "minirocket"].map(figures).concat();
    let pinned = [0.8, 9.9964, 5.6269, 6.4215, 0.9996, 9.8955, 2.2570, 8.9156];
    assert!(found.iter().zip(pinned).all(|(a, b)| (a - b).abs() < 1e-2), "raise the version and pin {found:.4?}");
}

#[test]
fn test_rows_do_not_reach_the_weights() {
    let fields = format!("{SMALL}, epochs: 8, batch: 5, patience: 3, plateau: 1, learning_rate: 0.05");
    let (study, mut changed) = (Study::new(64), Study::new(64));
    for (_, part) in changed.parts.iter_mut().enumerate().filter(|&(record, _)| role(record) == Role::Test) {
        part.rows[0].values.iter_mut().for_each(|x| *x = *x * -7.0 + 3.0);
        part.rows[0].labels[0] = "unseen".into();
    }
    changed.parts.remove(4);
    let bench = Bench::default();
    assert!(model(&study.run(&fields)) == model(&changed.run_on(&bench, &fields).unwrap()));
    assert!(bench.cautions.lock().unwrap()[0].contains("`unseen` in held-out rows but in no training row"));
}

#[test]
fn fit_on_narrows_the_scaler_and_the_classes_but_not_the_test_rows() {
    let fields = format!("{SMALL}, epochs: 2, fit_on: {{state: {{not: 9}}}}");
    let (study, mut changed) = (Study::new(64), Study::new(64));
    changed.parts.iter_mut().skip(2).step_by(3).for_each(|part| part.rows[0].values.fill(1e3));
    let result = study.run(&fields);
    assert!(model(&result) == model(&changed.run(&fields)));
    let saved = Model::from_bytes(&model(&result)).unwrap();
    assert!(matches!(saved.head(), Head::Classify { classes, .. } if classes == &["2", "10"]));
    assert_eq!(result.data.table(None).unwrap().rows.len(), 4 + 6);
}

#[test]
fn a_saved_model_gives_the_same_predictions_every_time() {
    let study = Study::new(64);
    let result = study.run("model: mscnn-mha, epochs: 1, repeats: 2");
    let (bench, input) = (Bench::default(), testing::signals(study.parts));
    let data = input.data.packed(&bench).unwrap();
    let saved = Model::from_bytes(&model(&result)).unwrap();
    assert!(saved.to_bytes() == model(&result));

    let rows: Vec<usize> = (0..30).filter(|&record| role(record) != Role::Train).collect();
    let apply = |repeat, rows: &[usize]| {
        let mut scores = saved.outputs(&Engine::cpu(), repeat, data, rows, &bench).unwrap();
        scores.chunks_exact_mut(3).for_each(|scores| _ = shmake_kernels::attention::softmax(scores));
        scores
    };
    let both = [apply(0, &rows), apply(1, &rows)];
    assert_eq!(numbers(&result, None, "p_2"), Vec::from_iter(both.concat().iter().step_by(3).map(|&p| f64::from(p))));
    assert_eq!(apply(0, &rows), both[0]);
    assert_eq!(apply(0, &rows[5..6]), both[0][15..18], "a row's neighbours do not matter");
    assert_ne!(both[0], both[1], "repeats differ");

    let features = |layers| saved.features(0, layers, data, &rows[..1], &bench).map(|features| features.len());
    assert_eq!([0, 1, 2, saved.layers()].map(|layers| features(layers).unwrap()), [128, 64 * 384, 384, 256]);
    assert!(features(99).is_err());

    let other = testing::signals(Study::new(48).parts);
    let refusal = saved.outputs(&Engine::cpu(), 0, other.data.packed(&bench).unwrap(), &[0], &bench).unwrap_err();
    assert!(refusal.to_string().contains("trained on 64 samples"));
    assert!(Model::from_bytes(&model(&result)[..4000]).unwrap_err().to_string().contains("not a whole shmake model"));
}

#[test]
fn scalers_map_the_training_rows_as_they_say() {
    let mut study = Study::new(64);
    study.parts.iter_mut().for_each(|part| part.rows[0].values[..64].fill(3.0));
    let (bench, input) = (Bench::default(), testing::signals(study.parts.clone()));
    let rows: Vec<usize> = (0..30).filter(|&record| role(record) == Role::Train).collect();
    let scaled = |scale: &str, channel: usize| -> Vec<f32> {
        let saved = Model::from_bytes(&model(&study.run(&format!("model: [], epochs: 1, scale: {scale}")))).unwrap();
        let all = saved.features(0, 0, input.data.packed(&bench).unwrap(), &rows, &bench).unwrap();
        all.into_iter().skip(channel).step_by(2).collect()
    };
    let mean_power = |x: Vec<f32>, power| x.iter().map(|x| x.powi(power)).sum::<f32>() / x.len() as f32;
    assert!(mean_power(scaled("zscore", 1), 1).abs() < 1e-4 && (mean_power(scaled("zscore", 1), 2) - 1.0).abs() < 1e-4);
    let ends = scaled("minmax", 1).into_iter().fold([f32::MAX, f32::MIN], |[low, high], x| [low.min(x), high.max(x)]);
    assert!(ends[0] == 0.0 && (ends[1] - 1.0).abs() < 1e-6);
    assert_eq!(scaled("none", 1)[..64], study.parts[0].rows[0].values[64..]);
    assert!(scaled("zscore", 0).iter().all(|&x| x == 0.0), "a dead channel stays finite");
}

#[test]
fn a_training_stopped_anywhere_resumes_to_the_same_bits() {
    assert_resumes(&format!("{SMALL}, target: parity, batch: 7"));
    assert_resumes("model: bpnn, task: regress, batch: all");
    assert_resumes("model: bpnn, task: regress, batch: 7, noise: 0.1");
}

fn assert_resumes(fields: &str) {
    let fields = format!("{fields}, epochs: 9, repeats: 2, patience: 3, plateau: 1, learning_rate: 0.05");
    let study = Study::new(64);
    let counter = Bench::default();
    let whole = study.run_on(&counter, &fields).unwrap();
    let calls = usize::MAX - counter.patience.load(Relaxed);
    let mut fewest = calls;
    for allowed in 0..calls {
        let bench = Bench::default();
        bench.patience.store(allowed, Relaxed);
        assert!(matches!(study.run_on(&bench, &fields), Err(Error::Interrupted)));
        bench.patience.store(usize::MAX, Relaxed);
        let resumed = study.run_on(&bench, &fields).unwrap();
        assert!(model(&resumed) == model(&whole), "stopped after {allowed} calls");
        assert_eq!(resumed.data.table(Some("history")).unwrap(), whole.data.table(Some("history")).unwrap());
        fewest = fewest.min(usize::MAX - bench.patience.load(Relaxed));
    }
    assert!(fewest + 12 < calls, "finished steps are not repeated");
}

#[test]
fn more_cores_give_the_same_bits() {
    let train = || {
        [(4096, "msff-cnn"), (64, "mscnn-mha"), (5000, "caisson-cnn")]
            .map(|(samples, name)| model(&Study::new(samples).run(&format!("model: {name}, epochs: 2, batch: 9"))))
    };
    let alone = train();
    cores::give(3);
    assert!(alone == train());
}

#[cfg(feature = "tch")]
#[test]
fn a_training_on_libtorch_follows_the_default() {
    let fields = format!("{SMALL}, epochs: 10, batch: 4, learning_rate: 0.01, l2: 0.01");
    let [ours, theirs] = ["cpu", "torch"].map(|device| {
        let result = Study::new(64).run(&format!("{fields}, device: {device}"));
        [history(&result, "loss"), history(&result, "validation_loss"), numbers(&result, None, "p_2")].concat()
    });
    assert!(ours.iter().zip(&theirs).all(|(a, b)| (a - b).abs() < 1e-3), "{ours:?} against {theirs:?}");
}

#[test]
fn patience_stops_and_restores_the_best_epoch() {
    let (study, fields) = (Study::new(64), format!("{SMALL}, target: parity, learning_rate: 0.03"));
    let stopped = study.run(&format!("{fields}, epochs: 200, patience: 5"));
    let losses = history(&stopped, "validation_loss");
    let best = (0..losses.len()).min_by(|&a, &b| losses[a].total_cmp(&losses[b])).unwrap() + 1;
    assert_eq!(losses.len(), best + 5);
    assert!(model(&stopped) == model(&study.run(&format!("{fields}, epochs: {best}"))));
}

#[test]
fn a_plateau_cuts_the_learning_rate() {
    // Far too slow to move a weight, so that the first epoch stays the best.
    let fields = "model: [], optimizer: sgd, learning_rate: 1e-30, epochs: 6, plateau: {patience: 2, factor: 0.25}";
    let rates = history(&Study::new(64).run(fields), "learning_rate");
    assert_eq!(rates, [1.0, 1.0, 1.0, 0.25, 0.25, 0.0625].map(|share| share * 1e-30));
}

#[test]
fn a_last_row_is_not_left_alone_with_batch_norm() {
    let result = Study::new(64).run("model: [flatten, dense: 4, batch-norm], epochs: 2, batch: 17");
    let whole = Study::new(64).run("model: [flatten, dense: 4, batch-norm], epochs: 2, batch: all");
    assert!(model(&result) == model(&whole));
}

#[test]
fn failures_name_their_cause_and_a_mend() {
    let fails = |study: &Study, fields: &str, expected: &str| {
        let found = study.failure(fields);
        assert!(found.contains(expected) && found.contains("; "), "{found}");
    };
    let study = Study::new(64);
    fails(&study, "model: [flatten, dense: 9, relu], optimizer: sgd, learning_rate: 1e30", "lower `learning_rate`");
    fails(&study, "model: msff-cnn", "layer 0.0.7 (`max-pool`) spans 16 steps, but gets only 4");
    fails(&study, "model: [], fit_on: {state: 2}", "every training row of this fold has `state` equal to `2`");
    fails(&study, "model: [], task: regress, fit_on: {state: 2}", "there is nothing to learn");
    fails(&study, "model: [], fit_on: {record: r04}", "no training rows");
    fails(&study, "model: [], patience: 2, fit_on: {record: [r00, r01]}", "`patience` watches the validation loss");
    fails(&study, "model: [], plateau: 2, fit_on: {record: [r00, r01]}", "`plateau` watches the validation loss");
    fails(&study, "model: [flatten, batch-norm], batch: 1", "at least 2 rows");
    fails(&study, "model: [conv: {filters: 1000000, kernel: 1}, global-max-pool]", "set `batch` to at most 16");
    fails(&study, "model: [], target: stat", "did you mean `state`");

    let mut broken = Study::new(64);
    broken.parts[9].rows[0].values[3] = f32::NAN;
    fails(&broken, "model: []", "of `r09` hold a value that is not finite");
    broken.parts[1].rows[0].labels[0] = Value::Null;
    fails(&broken, "model: []", "`r01` has no `state`");
    broken.parts[0].record = "stranger".into();
    fails(&broken, "model: []", "the split does not know the record `stranger`");
}

/// Thirty rows of three values, with two targets that are straight lines in them.
fn lines() -> Study {
    let mut study = Study::new(3);
    for part in &mut study.parts {
        let x: Vec<f64> = part.rows[0].values.iter().map(|&x| f64::from(x)).collect();
        part.rows[0].labels = vec![(1e3 + 200.0 * x[0] - 50.0 * x[4]).to_string().into(), (1e-3 * x[2]).into()];
    }
    study
}

const BOTH: &str = "task: regress, target: [state, parity]";

#[test]
fn a_linear_network_recovers_lines_of_any_scale() {
    let result =
        lines().run(&format!("{BOTH}, model: [], batch: all, optimizer: sgd, learning_rate: 0.2, epochs: 5001"));
    let table = result.data.table(None).unwrap();
    assert_eq!((table.columns.last().unwrap().as_str(), table.rows.len()), ("predicted", 2 * 12));
    let pairs = numbers(&result, None, "actual").into_iter().zip(numbers(&result, None, "predicted"));
    for ((actual, predicted), size) in pairs.zip([100.0, 1e-3].repeat(12)) {
        assert!((actual - predicted).abs() < 1e-3 * size, "{predicted} for {actual}");
    }
    let epochs = history(&result, "epoch");
    assert_eq!(
        (&epochs[499..502], &epochs[epochs.len() - 3..]),
        (&[500.0, 510.0, 520.0][..], &[4900.0, 5000.0, 5001.0][..])
    );
}

#[test]
fn test_values_reach_neither_the_weights_nor_the_scale_of_the_targets() {
    let fields = format!("{BOTH}, model: bpnn, output: sigmoid, epochs: 5");
    let (mut changed, bench) = (lines(), Bench::default());
    changed.parts[4].rows[0].labels = vec!["1e9".into(), Value::Null];
    assert!(model(&lines().run(&fields)) == model(&changed.run_on(&bench, &fields).unwrap()));
    assert!(bench.cautions.lock().unwrap()[0].contains("`state` lie outside what `output: sigmoid` can predict"));
    changed.parts[4].rows[0].labels[0] = "10 mm".into();
    assert!(changed.failure(&fields).contains("`state` is `10 mm` for `r04`, which is not a number"));
}

fn array(result: &Input, name: &str, dims: &[usize]) -> Vec<f32> {
    Archive::from_bytes::<serde_json::Value>(&model(result)).unwrap().1.get(name, dims).unwrap().to_vec()
}

#[test]
fn weights_begin_in_the_range_asked_for() {
    let uniform = "{uniform: {weights: [0, 1], biases: [-3, -2]}}";
    let cases =
        [("glorot", [-0.12, 0.12], [0.0; 2]), ("he", [-0.22, 0.22], [0.0; 2]), (uniform, [0.0, 1.0], [-3.0, -2.0])];
    for (init, weights, biases) in cases {
        let fields = format!("model: [flatten, dense: 300, layer-norm], init: {init}, epochs: 1, learning_rate: 1e-30");
        let result = Study::new(64).run(&fields);
        let arrays = [("1.weight", &[128, 300][..], weights), ("1.bias", &[300], biases), ("2.bias", &[300], [0.0; 2])];
        for (name, dims, [low, high]) in arrays {
            let values = array(&result, &format!("repeat0.{name}"), dims);
            let [least, most] = [f32::min, f32::max].map(|pick| values.iter().copied().fold(values[0], pick));
            assert!((least - low).abs() < 0.02 && (most - high).abs() < 0.02, "{init}: {name} is {least} to {most}");
        }
    }
}

/// Noise of variance `v` on an input of variance 1 shrinks a line's slope by `1 / (1 + v)`.
#[test]
fn injected_noise_shrinks_a_line_as_ridge_regression_does() {
    let mut study = Study::new(1);
    for part in &mut study.parts {
        part.rows[0].values[1] = 0.0;
        part.rows[0].labels[0] = f64::from(part.rows[0].values[0]).into();
    }
    let fields = "task: regress, model: [], batch: all, optimizer: sgd, learning_rate: 0.002, epochs: 4000, noise: 0.5";
    let slope = array(&study.run(fields), "repeat0.output.weight", &[2, 1])[0];
    assert!((slope - 0.8).abs() < 0.02, "{slope}");
}

/// Checks the stage for an input of 18 channels and 25 samples.
fn check(fields: &str) -> std::result::Result<shmake_core::Parsed, Vec<Problem>> {
    let input = Outline { channels: Some(18), samples: Some(25), ..Outline::default() };
    (Kind::of::<Train>().parse)(&tree::parse(&format!("{{target: state, {fields}}}")).unwrap(), input)
}

#[test]
fn mistakes_are_found_before_anything_runs() {
    let mut cases = vec![
        ("model: caison-cnn", "did you mean `caisson-cnn`", None),
        ("model: [rellu]", "did you mean `relu`", None),
        ("model: [conv: {filters: 2, kernel: 3, padding: sam}]", "a whole number or `same`", None),
        ("model: [], batch: half", "a whole number or `all`", None),
        ("model: [], batch: 0", "greater than 0", Some("batch")),
        ("model: [], output: sigmoid", "unless `task` is `regress`", Some("output")),
        ("model: [], init: {uniform: {weights: [1, 0]}}", "a low value, then", Some("init.uniform.weights")),
        ("model: [], epochs: 0", "be from 1", Some("epochs")),
        ("model: [], l2: -1", "not be negative", Some("l2")),
        ("model: [], patience: 3, plateau: 3", "has no effect", Some("plateau")),
        ("model: [], plateau: {patience: 3, factor: 2}", "between 0 and 1", Some("plateau.factor")),
        ("model: [relu, max-pool: 0]", "a `size` from 1", Some("model.1")),
        ("model: [max-pool: {size: 2, padding: 2}]", "a `padding` below 2", Some("model.0")),
        ("model: [branches: [[], [relu, dropout: 1]]]", "below 1", Some("model.0.branches.1.1")),
        ("model: [dense: 3]", "put `flatten`", Some("model.0")),
        ("model: [residual: [conv: {filters: 2, kernel: 26}]]", "spans 26 steps", Some("model.0.residual.0")),
        ("model: [residual: [max-pool: 2]]", "its layers give 18 x 12", Some("model.0")),
        ("model: [branches: [[], [max-pool: 2]]]", "cannot join 25 steps with 12", Some("model.0")),
        ("model: cnn, repeats: 1000", "set `repeats` to at most", Some("repeats")),
        ("model: [flatten, dense: 200000]", "the limit is 50000000", Some("model.1")),
    ];
    cases.extend((!cfg!(feature = "tch")).then_some(("model: [], device: torch", "--features tch", Some("device"))));
    cases.extend((!cfg!(feature = "cuda")).then_some(("model: [], device: cuda", "--features cuda", Some("device"))));
    for (fields, expected, field) in cases {
        let problems = check(fields).err().expect(fields);
        assert!(problems.len() == 1 && problems[0].to_string().contains(expected), "{fields}: {problems:?}");
        assert!(
            problems[0].field.as_deref() == field && (field.is_some() || problems[0].place.is_some()),
            "{problems:?}"
        );
    }
}

#[test]
fn check_lists_each_layer() {
    let layers = "[conv: {filters: 8, kernel: 3, stride: 2}, branches: [[relu], [batch-norm]], global-average-pool]";
    let notes = check(&format!("model: {layers}")).ok().unwrap().notes;
    let expected = [
        "input                    18 channels x 25",
        "0 conv                   8 channels x 12          440 parameters",
        "1 branches               16 channels x 12",
        "1.0.0 relu               8 channels x 12",
        "1.1.0 batch-norm         8 channels x 12          16 parameters",
        "2 global-average-pool    16 values",
        "456 parameters before the output layer",
    ];
    assert_eq!(notes, expected);
}

#[test]
fn spellings_of_one_meaning_have_one_key() {
    let fields = |text: &str| check(text).ok().unwrap().fields;
    assert_eq!(
        fields("model: [max-pool: 2, leaky-relu], plateau: 4"),
        fields(
            "model: [max-pool: {size: 2, stride: 2, padding: 0}, leaky-relu: 1e-2], plateau: {patience: 4}, batch: 32"
        )
    );
    let preset = fields("model: mscnn-mha");
    assert_eq!(preset, fields(&format!("model: {}", preset["model"])));
}
