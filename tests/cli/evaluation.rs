//! No test row may reach a model, a choice or another cell's ensemble.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::project::{PIPELINE, Project, STUDY, noise, score, tone};

fn tested_records(project: &Project) -> Vec<String> {
    let spans = project.show(&["folds"]).into_iter().filter(|span| span["role"] == "test");
    spans.map(|span| format!("data/{}", span["record"].as_str().unwrap())).collect()
}

#[test]
fn fingerprints_with_random_labels_score_at_chance_unless_a_split_leaks() {
    let project = Project::new(
        "stages:
  records: {kind: load, files: 'data/{state}/*.csv', rate: 1}
  windows: {kind: window, input: records, length: 16}
  noisy:   {kind: augment-noise, input: windows, levels: 0.05}
  folds:   {kind: split, input: windows, matrix: {unit: [record, window]}, by: '${unit}', stratify: state, folds: 4}
  net:     {kind: train, input: noisy, split: folds, target: state, model: [flatten, {dense: 64}, relu], epochs: 40}
  scores:  {kind: evaluate, input: net}",
    );
    for number in 0..80 {
        let (name, mut text) = (format!("data/{}/{number}.csv", ["a", "b"][number % 2]), "x\n".to_owned());
        let mut noise = noise(&name);
        let fingerprint: Vec<f64> = (0..16).map(|_| noise()).collect();
        fingerprint.iter().cycle().take(128).for_each(|x| writeln!(text, "{:.4}", x + 0.05 * noise()).unwrap());
        project.write(&name, text);
    }
    project.run(&[]);
    let accuracy = |unit: &str| score(&project.show(&["scores"]), "accuracy", &[("unit", unit.into())]);
    // Three standard deviations of 80 tosses of a coin.
    assert!((accuracy("record") - 0.5).abs() < 0.17, "{}", accuracy("record"));
    assert!(accuracy("window") > 0.9, "the network could have told the records apart: {}", accuracy("window"));
}

#[test]
fn changing_test_rows_changes_no_weight_and_no_choice() {
    let project = Project::tones(&format!("{PIPELINE}  tuned: {{kind: choose, input: net, over: rate}}"));
    project.edit(
        STUDY,
        "learning_rate: 0.02",
        "matrix: {rate: [0.00001, 0.02]}\n    learning_rate: ${rate}\n    patience: 2",
    );
    let outcome = || {
        project.run(&[]);
        project.shmake(&["export", STUDY, "net[rate=0.02]", "model.safetensors"]).exits(0);
        let accuracy = score(&project.show(&["scores"]), "accuracy", &[("rate", json!(0.02))]);
        (
            std::fs::read(project.path("model.safetensors")).unwrap(),
            project.show(&["tuned", "--output", "choices"]),
            accuracy,
        )
    };
    let before = outcome();
    for name in tested_records(&project) {
        project.write(&name, tone(&name, if name.contains("low") { 0.3 } else { 0.06 }));
    }
    let after = outcome();
    assert!(before.2 > 0.9 && after.2 < 0.1, "the test rows now favour the other cell");
    assert!(before.0 == after.0 && before.1 == after.1);
    assert_eq!(after.1[1]["chosen"], 1);
}

#[test]
fn an_ensemble_over_one_axis_never_mixes_the_other() {
    let project = Project::tones(&format!("{PIPELINE}  fused: {{kind: ensemble, input: net, over: copy-of}}"));
    project.edit(
        STUDY,
        "learning_rate: 0.02",
        "matrix: {rate: [0.001, 0.02], copy-of: [1, 2]}\n    learning_rate: ${rate}\n    seed: ${copy-of}",
    );
    project.run(&[]);
    let shares =
        |cell: String| project.show(&[&cell]).iter().map(|row| row["p_low"].as_f64().unwrap()).collect::<Vec<_>>();
    for rate in ["0.001", "0.02"] {
        let [first, second] = [1, 2].map(|seed| shares(format!("net[rate={rate},copy-of={seed}]")));
        assert_ne!(first, second);
        let fused = shares(format!("fused[rate={rate}]"));
        assert_eq!(fused.len(), first.len());
        assert!(fused.iter().zip(first.iter().zip(second)).all(|(fused, (a, b))| (fused - (a + b) / 2.0).abs() < 1e-6));
    }
}

#[test]
fn records_with_the_same_samples_are_reported_in_every_run() {
    let project = Project::tones(PIPELINE);
    project.write("data/low/copy.csv", project.read("data/low/2.csv").replace(',', ";"));
    for _ in 0..2 {
        project.shmake(&["run", STUDY]).exits(0).says(&["caution: folds:", "`low/2.csv` and `low/copy.csv`"]);
    }
    let apart = ["run", STUDY, "--set", "folds.test={record: [low/copy.csv, high/0.csv]}"];
    project.shmake(&apart).exits(1).says(&["`low/copy.csv` but not `low/2.csv`, which has the same samples"]);
}

#[test]
fn a_class_missing_from_training_is_scored_apart() {
    let project = Project::tones(PIPELINE);
    (0..4).for_each(|number| project.write(&format!("data/middle/{number}.csv"), tone(&number.to_string(), 0.15)));
    project.edit(STUDY, "target: state", "target: state\n    fit_on: {state: {not: middle}}");
    project.shmake(&["run", STUDY]).exits(0).says(&["caution: net:", "`middle`"]);
    let scores = project.show(&["scores"]);
    assert!(score(&scores, "accuracy", &[]) > 0.9);
    assert_eq!(score(&scores, "untrained_accuracy", &[]), 0.0);
}

#[test]
fn a_class_with_one_record_is_named() {
    let project = Project::tones(PIPELINE);
    project.write("data/rare/0.csv", tone("rare", 0.15));
    project.shmake(&["run", STUDY]).exits(0).says(&["caution: folds:", "never tested: `rare`"]);
    project.edit(STUDY, "stratify: state", "by: time");
    project.edit(STUDY, "length: 32", "length: 16");
    project.shmake(&["run", STUDY]).exits(0).says(&["caution: net:", "`rare`", "a single record"]);
}

#[test]
fn a_row_that_straddles_two_sides_is_left_out() {
    let project = Project::tones(PIPELINE);
    project.edit(STUDY, "stratify: state, test: 0.25, validation: 0.25", "by: time, test: 0.4");
    project.edit(STUDY, "length: 32", "length: 32, hop: 4");
    project.run(&[]);
    let starts = |rows: Vec<Value>| {
        rows.iter().filter(|row| row["role"] == "test").filter_map(|row| row["start"].as_u64()).min()
    };
    assert_eq!((starts(project.show(&["folds"])), starts(project.show(&["net"]))), (Some(77), Some(80)));
}

#[test]
fn a_split_of_other_records_is_refused() {
    let project =
        Project::tones(&format!("{PIPELINE}  others: {{kind: load, files: 'elsewhere/{{state}}/*.csv', rate: 64}}"));
    project.edit(STUDY, "split, input: records", "split, input: others");
    project.shmake(&["check", STUDY]).exits(2).says(&["`others`", "`records`"]);
}
