//! Baselines, tables as input, and exported models.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::project::{PIPELINE, Project, STUDY, noise, repository, score, tone};

const MODEL: &str = "model.safetensors";
const LAYERS: &str = "[{conv: {filters: 4, kernel: 8}}, relu, global-max-pool]";

fn tested_files(project: &Project) -> Vec<String> {
    let spans = project.show(&["folds"]).into_iter().filter(|span| span["role"] == "test");
    spans.map(|span| format!("data/{}", span["record"].as_str().unwrap())).collect()
}

fn export(project: &Project, cell: &str) -> Vec<u8> {
    project.shmake(&["export", STUDY, cell, MODEL]).exits(0);
    std::fs::read(project.path(MODEL)).unwrap()
}

#[track_caller]
fn predict(project: &Project, args: &[&str]) -> Vec<Value> {
    serde_json::from_str(&project.shmake(&[&["predict", MODEL, "--json"], args].concat()).exits(0).stdout).unwrap()
}

/// `shmake predict` on the study's test files must give the bits of the test rows that `is_original` picks.
#[track_caller]
fn assert_replays(project: &Project, cell: &str, is_original: impl Fn(&Value) -> bool) {
    export(project, cell);
    let files = tested_files(project);
    let line = |row: &Value| {
        let record = row["record"].as_str().unwrap().trim_start_matches("data/");
        format!("{record} {:?}", ["start", "end", "channel", "repeat", "predicted", "p_low"].map(|column| &row[column]))
    };
    let mut found =
        Vec::from_iter(predict(project, &Vec::from_iter(files.iter().map(String::as_str))).iter().map(line));
    let study = project.show(&[cell]);
    let mut wanted = Vec::from_iter(study.iter().filter(|row| row["role"] == "test" && is_original(row)).map(line));
    found.sort();
    wanted.sort();
    assert!(!wanted.is_empty());
    assert_eq!(found, wanted, "{cell}");
}

#[test]
fn every_step_is_replayed_or_left_out_so_that_test_files_get_the_studys_probabilities() {
    let project = Project::tones(&format!(
        "stages:
  records: {{kind: load, files: 'data/{{state}}/{{take}}.csv', rate: 64}}
  most:    {{kind: select, input: records, where: {{take: {{not: 7}}}}, channels: [y, x]}}
  folds:   {{kind: split, input: most, stratify: state, test: 0.25}}
  sound:   {{kind: screen, input: most}}
  centred: {{kind: detrend, input: sound, method: linear}}
  single:  {{kind: split-channels, input: centred}}
  windows: {{kind: window, input: single, length: 48, hop: 16}}
  later:   {{kind: select, input: windows, where: {{channel: x, start: {{min: 16}}, state: [low, high]}}}}
  noisy:   {{kind: augment-noise, input: later, levels: 0.1}}
  sliced:  {{kind: augment, input: noisy, slice: 41, scale: [0.5, 2]}}
  spectra: {{kind: fdd, input: sliced, segment: 32}}
  curves:  {{kind: normalize, input: spectra, method: log}}
  net:
    kind: train
    matrix: {{model: {{layers: {LAYERS}, rocket: minirocket, stats: channel-stats, commonest: majority}}}}
    input: curves
    split: folds
    target: state
    model: ${{model}}
    epochs: 2
    repeats: 2"
    ));
    project.run(&[]);
    for model in ["layers", "rocket", "stats", "commonest"] {
        assert_replays(&project, &format!("net[model={model}]"), |row| row["noise"] == 0.0 && row["variant"] == 0);
    }
}

#[test]
fn predict_refuses_another_rate_channel_set_or_unit_and_takes_another_order() {
    let project = Project::tones(&format!("{PIPELINE}  joined: {{kind: concat-channels, input: noisy}}"));
    project.edit(STUDY, "input: noisy\n", "input: joined\n");
    for path in project.files("data") {
        project.edit(path.to_str().unwrap(), "x,y", "x [g],y [g]");
    }
    project.run(&["--set", "epochs=10"]);
    project.shmake(&["export", STUDY, "net", MODEL, "--set", "epochs=10"]).exits(0);
    let write = |name: &str, header: &str, line: &dyn Fn(f64, &str, &str) -> String| {
        let record = tone("new", 0.3);
        let pairs = record.lines().skip(1).filter_map(|line| line.split_once(','));
        let lines = pairs.zip(0..).map(|((x, y), at)| line(f64::from(at), x, y) + "\n");
        project.write(name, format!("{header}\n{}", String::from_iter(lines)));
    };
    write("plain.csv", "x [g],y [g]", &|_, x, y| format!("{x},{y}"));
    write("swapped.csv", "time;y;x", &|at, x, y| format!("{};{y};{x}", at / 64.0));
    write("fast.csv", "time,x,y", &|at, x, y| format!("{},{x},{y}", at / 128.0));
    write("other.csv", "x,z", &|_, x, y| format!("{x},{y}"));
    write("more.csv", "x,y,z", &|_, x, y| format!("{x},{y},{x}"));
    write("metric.csv", "x [m/s2],y [g]", &|_, x, y| format!("{x},{y}"));

    let pooled = predict(&project, &["--pool", "plain.csv", "swapped.csv"]);
    assert!(pooled.len() == 2 && pooled[0]["predicted"] == "high" && pooled[0]["p_low"] == pooled[1]["p_low"]);
    assert_eq!(predict(&project, &["--pool", "more.csv", "--set", "channels=[x, y]"])[0]["p_low"], pooled[0]["p_low"]);
    let all = project.shmake(&["predict", MODEL, "fast.csv", "other.csv", "plain.csv", "more.csv", "metric.csv"]);
    assert_eq!(all.stdout.lines().filter(|line| line.contains("plain.csv")).count(), all.stdout.lines().count() - 1);
    all.exits(1).says(&["shows 128 Hz", "this record has x, z", "has x, y, z", "has x [m/s2]", "refused 4 of 5 files"]);
    project.shmake(&["predict", MODEL, "plain.csv", "--set", "rate=100"]).exits(1).says(&["takes time at 64 Hz"]);
    project
        .shmake(&["predict", MODEL, "data/low/0.csv", "data/low/1.csv", "data/low/2.csv"])
        .exits(0)
        .says(&["no test of it"]);
    project.shmake(&["predict", "plain.csv", "plain.csv"]).exits(2).says(&["not a whole shmake model"]);

    // End to end, the channels no longer show their order.
    let more = "  new: {kind: load, files: plain.csv, rate: 64, channels: [y, x]}
  cut: {kind: window, input: new, length: 32}
  ends: {kind: concat-channels, input: cut}
  guesses: {kind: predict, input: ends, model: net}";
    project.write(STUDY, format!("{}\n{more}", project.read(STUDY)));
    for model in ["guesses.model=net", "guesses.model=model.safetensors"] {
        project.shmake(&["run", STUDY, "--set", model]).exits(1).says(&["the input joins y [g], x [g]"]);
        project.run(&["--set", model, "--set", "new.channels=[x, y]"]);
    }
}

#[test]
fn a_step_that_needs_other_records_or_a_program_is_refused_with_its_reason() {
    let project = Project::tones(
        "stages:
  records: {kind: load, files: 'data/{state}/{take}.csv', rate: 64}
  centred: {kind: detrend, input: records}
  changes: {kind: sdc, input: centred, baseline: {take: 0, state: low}}
  folds:   {kind: split, input: records, stratify: state, folds: 2}
  net:     {kind: train, matrix: {of: [changes, centred]}, input: '${of}', split: folds, target: state, model: majority}",
    );
    project.run(&[]);
    let export = |cell, more: &[&str]| project.shmake(&[&["export", STUDY, cell, MODEL], more].concat());
    export("net[of=changes]", &[]).exits(2).says(&["--fold, from 0 to 1"]);
    export("net[of=changes]", &["--fold", "1"]).exits(0).says(&["caution:", "`changes` (sdc)"]);
    project.shmake(&["predict", MODEL, "data/low/1.csv"]).exits(2).says(&["`changes` (sdc)", "a `predict` stage"]);

    export("net[of=centred]", &["--fold", "1"]).exits(0);
    let mut bytes = std::fs::read(project.path(MODEL)).unwrap();
    let at = bytes.windows(7).position(|word| word == b"detrend").unwrap();
    bytes[at..at + 7].copy_from_slice(b"command");
    project.write(MODEL, bytes);
    project.shmake(&["predict", MODEL, "data/low/1.csv"]).exits(2).says(&["`command` cannot be a step"]);
}

#[test]
fn the_predict_stage_takes_a_file_and_never_tests_on_what_it_was_fitted_on() {
    let project = Project::tones(&format!("{PIPELINE}  again: {{kind: predict, input: noisy, model: {MODEL}}}\n"));
    project.edit(STUDY, "data/{state}/*.csv", "data/{state}/{specimen}.csv");
    project.edit(STUDY, "stratify: state", "by: specimen");
    project.run(&["net"]);
    export(&project, "net");
    project.shmake(&["run", STUDY]).exits(0).says(&["caution: again", "fitted on the same samples"]);
    let shares = |rows: Vec<Value>| {
        Vec::from_iter(rows.iter().filter(|row| row["role"] == "test").map(|row| json!([row["record"], row["p_low"]])))
    };
    assert_eq!(shares(project.show(&["again"])), shares(project.show(&["net"])));

    // A further record of each specimen.
    (0..8).for_each(|number| project.write(&format!("new/{number}.csv"), tone(&format!("new {number}"), 0.3)));
    let more = "  new: {kind: load, files: 'new/{specimen}.csv', rate: 64}
  centred: {kind: detrend, input: new}
  cut: {kind: window, input: new, length: 32, hop: 128}";
    project.write(STUDY, project.read(STUDY).replace("predict, input: noisy", "predict, input: cut") + more);
    project.run(&[]);
    assert_eq!(project.show(&["again"]).len(), tested_files(&project).len() / 2);
    project.shmake(&["run", STUDY, "--set", "cut.input=centred"]).exits(1).says(&["passes through detrend"]);

    std::fs::rename(project.path(MODEL), project.path("moved.safetensors")).unwrap();
    assert!(project.run(&["--set", "again.model=moved.safetensors"]).ran_nothing());
    project.run(&["net", "--set", "epochs=1"]);
    project.shmake(&["export", STUDY, "net", MODEL, "--set", "epochs=1"]).exits(0);
    assert_eq!(project.run(&[]).ran(), ["again"]);
}

#[test]
fn a_file_without_an_origin_still_gives_what_its_release_gave() {
    let project = Project::new(&format!(
        "stages: {{new: {{kind: load, files: new.csv, rate: 4}}, guess: {{kind: predict, input: new, model: {MODEL}}}}}"
    ));
    project.write(MODEL, std::fs::read(repository().join("tests/cli/without-origin.safetensors")).unwrap());
    project.write("new.csv", "x\n0.5\n0.25\n1\n0.75\n");
    project.shmake(&["run", STUDY]).exits(0).says(&["caution: guess", "export it again"]);
    assert!((project.show(&["guess"])[0]["p_low"].as_f64().unwrap() - 0.522_866_8).abs() < 1e-6);
    project.shmake(&["predict", MODEL, "new.csv"]).exits(2).says(&["does not say how its rows were made"]);
}

#[test]
fn an_offset_that_gives_the_state_away_is_pointed_out_until_it_is_removed() {
    let project = Project::new(&format!(
        "stages:
  records: {{kind: load, files: 'data/{{state}}/*.csv', rate: 64}}
  scaled:  {{kind: normalize, input: records, method: zscore}}
  folds:   {{kind: split, input: records, stratify: state, folds: 2}}
  net:     {{kind: train, input: records, split: folds, target: state, model: {LAYERS}, learning_rate: 0.02, epochs: 60}}
  stats:   {{kind: train, input: records, split: folds, target: state, model: channel-stats}}
  pooled:  {{kind: ensemble, input: stats, per: record}}
  scores:  {{kind: evaluate, input: [net, pooled]}}"
    ));
    for (state, frequency, offset) in [("low", 1.0 / 32.0, 0.0), ("high", 7.0 / 32.0, 0.5)] {
        for name in (0..20).map(|number| format!("data/{state}/{number}.csv")) {
            let (mut text, mut noise) = ("x\n".to_owned(), noise(&name));
            let wave = |at: i32| (std::f64::consts::TAU * frequency * f64::from(at)).sin();
            (0..64).for_each(|at| writeln!(text, "{:.4}", offset + wave(at) + 0.3 * noise()).unwrap());
            project.write(&name, text);
        }
    }
    project
        .shmake(&["run", STUDY])
        .exits(0)
        .says(&["caution: scores: the baseline `pooled` (accuracy 1 for `state`)", "`net`"]);
    let fair = project.shmake(&["run", STUDY, "--set", "net.input=scaled", "--set", "stats.input=scaled"]).exits(0);
    assert!(!fair.stderr.contains("caution"), "{}{}", fair.stdout, fair.stderr);
    project.shmake(&["run", STUDY, "--set", "scores.baselines=nett"]).exits(1).says(&["did you mean `net`"]);
}

#[test]
fn baselines_learn_from_training_and_validation_rows_alone() {
    for validation in ["0.25", "0"] {
        let project = Project::tones(&PIPELINE.replace("validation: 0.25", &format!("validation: {validation}")));
        project.edit(
            STUDY,
            &format!("model: {LAYERS}"),
            "matrix: {model: [channel-stats, minirocket]}\n    model: ${model}",
        );
        project.run(&[]);
        assert_eq!(score(&project.show(&["scores"]), "accuracy", &[("model", json!("minirocket"))]), 1.0);
        let files = || ["net[model=channel-stats]", "net[model=minirocket]"].map(|cell| export(&project, cell));
        let before = files();
        tested_files(&project).iter().for_each(|name| project.write(name, tone(name, 0.15)));
        project.run(&[]);
        assert!(before == files());
    }
}

#[test]
fn majority_gives_the_shares_or_the_mean_and_other_baselines_regress() {
    let project = Project::new(
        "stages:
  records: {kind: load, files: 'data/{state}/{cycles}.csv', rate: 64}
  folds:   {kind: split, input: records, test: {cycles: [13, 22]}}
  class:   {kind: train, input: records, split: folds, target: state, model: majority}
  number:  {kind: train, matrix: {model: [majority, minirocket]}, input: records, split: folds, task: regress, target: cycles, model: '${model}'}",
    );
    for cycles in 10..28 {
        let name = format!("data/{}/{cycles}.csv", if cycles < 15 { "low" } else { "high" });
        project.write(&name, tone(&name, f64::from(cycles) / 200.0));
    }
    project.run(&[]);
    let near = |value: &Value, wanted: f64, margin| (value.as_f64().unwrap() - wanted).abs() < margin;
    assert!(project.show(&["class"]).iter().all(|row| row["predicted"] == "high" && near(&row["p_low"], 0.25, 1e-6)));
    assert!(project.show(&["number[model=majority]"]).iter().all(|row| near(&row["predicted"], 298.0 / 16.0, 1e-5)));
    let estimates = project.show(&["number[model=minirocket]"]);
    assert!(estimates.iter().all(|row| near(&row["predicted"], row["actual"].as_f64().unwrap(), 1.0)), "{estimates:?}");

    project
        .shmake(&["check", STUDY, "--set", "class.epochs=3"])
        .exits(2)
        .says(&["`epochs` has no effect on this baseline"]);
    project
        .shmake(&["check", STUDY, "--set", "class.features=x"])
        .exits(2)
        .says(&["`features` has no effect on signals"]);
}

#[test]
fn a_table_of_modes_is_trained_on_without_its_labels_and_replayed() {
    let project = Project::new(
        "stages:
  records: {kind: load, files: 'data/{state}/{hertz}_*.csv', rate: 64}
  folds:   {kind: split, input: records, stratify: state, test: 0.25}
  modes:   {kind: modal, input: records, method: ssi-cov, order: 10}
  map:     {kind: embed, input: records, perplexity: 3, steps: 10}
  net:     {kind: train, input: modes, split: folds, target: state, model: channel-stats}
  again:   {kind: predict, input: modes, model: net}
  scores:  {kind: evaluate, input: [net, again]}",
    );
    for (state, hertz) in [("low", 7.0), ("high", 8.0)] {
        for name in (0..8).map(|number| format!("data/{state}/{hertz}_{number}.csv")) {
            let (mut text, mut noise, mut past) = ("x\n".to_owned(), noise(&name), [0.0; 2]);
            for _ in 0..2048 {
                past = [
                    1.96 * (std::f64::consts::TAU * hertz / 64.0).cos() * past[0] - 0.9604 * past[1] + noise(),
                    past[0],
                ];
                writeln!(text, "{:.4}", past[0]).unwrap();
            }
            project.write(&name, text);
        }
    }
    project.run(&["scores"]);
    for source in ["net", "again"] {
        assert_eq!(score(&project.show(&["scores"]), "accuracy", &[("source", json!(source))]), 1.0);
    }
    assert_replays(&project, "net", |_| true);
    let header = String::from_utf8_lossy(&export(&project, "net")).replace('\\', "");
    assert!(header.contains(r#""channels":["frequency_1","damping_1"]"#), "{header}");

    project
        .shmake(&["run", STUDY, "net", "--set", "net.features=[frequency, state]"])
        .exits(1)
        .says(&["the target `state`"]);
    project.shmake(&["check", STUDY, "--set", "net.input=map"]).exits(2).says(&["test rows too"]);
    let program = "  own: {kind: command, input: records, run: [cp, '{input}', '{output}'], gives: table}";
    project.write(STUDY, format!("{}\n{program}", project.read(STUDY)));
    project.shmake(&["check", STUDY, "--set", "net.input=own"]).exits(2).says(&["may hold labels", "`features: ["]);
}

#[test]
fn the_manuals_study_runs_with_its_new_records() {
    let page = std::fs::read_to_string(repository().join("docs/models.md")).unwrap();
    let blocks = Vec::from_iter(page.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next()));
    let project = Project::tones(&blocks.concat().replace("length: 512", "length: 32"));
    project.write("new/a.csv", tone("a", 0.3));
    project.run(&["scores", "verdicts", "--set", "models.epochs=1"]);
    export(&project, "models[model=minirocket]");
    assert_eq!(predict(&project, &["new/a.csv", "--pool"])[0]["predicted"], "high");
}
