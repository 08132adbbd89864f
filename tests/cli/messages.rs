//! Studies that are wrong: every problem in one pass, with its place and a mend, before anything runs.

use crate::project::{PIPELINE, Project, STUDY};

#[test]
fn all_problems_come_in_one_pass() {
    let project = Project::new(
        "params: {size: 8}
stages:
  records: {kind: load, files: 'data/{state}/*.csv', rate: fast}
  windows: {kind: window, input: record, lenght: 8}
  spectra: {kind: ffd, input: records}
  centred: {kind: detrend, input: scaled}
  scaled:  {kind: normalize, input: centred, method: zscore}
  noisy:   {kind: augment-noise, input: records, levels: '${sise}'}
  folds:   {kind: split, input: records, folds: 3, test: 0.2}
  scores:  {kind: evaluate, input: folds}
  twice:   {kind: detrend, input: records, input: records}",
    );
    project.shmake(&["run", STUDY]).exits(2).says(&[
        "study.yaml:3",
        "`fast`",
        "did you mean `records`?",
        "did you mean `length`?",
        "did you mean `fdd`?",
        "cycle",
        "did you mean `size`?",
        "`test` has no effect",
        "`input` must be predictions, but `folds` gives a split",
        "study.yaml:11",
    ]);
    assert!(!project.path(".shmake").exists());
}

#[test]
fn each_slip_has_its_own_message() {
    for (from, to, message) in [
        ("length: 32", "length: ${epochs}", "quoted"),
        ("length: 32", "length: -1", "whole number"),
        ("length: 32", "length: 0", "greater than 0"),
        ("length: 32", "length: 32, seed: 2", "`seed` has no effect"),
        ("target: state", "target: State", "did you mean `state`?"),
        ("target: state", "target: state\n    fit_on: {nois: 0}", "did you mean `noise`?"),
        ("[0.001, 0.1]", "{from: 0, to: 1, step: 1e-9}", "100000"),
        ("[0.001, 0.1]", "[0.1, 0.10]", "twice"),
        ("input: net", "input: 'net[view=a]'", "view"),
        ("  scores:", "\tscores:", "tabs"),
        ("stages:", "stage:", "did you mean `stages`?"),
        ("split: folds", "", "`split`"),
    ] {
        let project = Project::new(PIPELINE);
        project.edit(STUDY, from, to);
        project.shmake(&["check", STUDY]).exits(2).says(&[message, "study.yaml:"]);
    }
}

#[test]
fn unknown_names_on_the_command_line_are_usage_errors() {
    let project = Project::tones(PIPELINE);
    for (args, message) in [
        (&["run", STUDY, "--set", "epoch=1"][..], "did you mean `epochs`?"),
        (&["run", STUDY, "--set", "net.epoch=1"], "did you mean `epochs`?"),
        (&["run", STUDY, "--set", "nett.epochs=1"], "did you mean `net`?"),
        (&["run", STUDY, "--set", "epochs"], "="),
        (&["run", STUDY, "score"], "did you mean `scores`?"),
        (&["run", "absent.yaml"], "absent.yaml"),
        (&["export", STUDY, "scores", "scores.cvs"], "`csv`"),
        (&["kinds", "windows"], "did you mean `window`?"),
    ] {
        project.shmake(args).exits(2).says(&[message]);
    }
}

#[test]
fn a_filter_that_matches_nothing_lists_what_there_is() {
    let project =
        Project::tones(&format!("{PIPELINE}  some: {{kind: select, input: records, where: {{state: {{not: Low}}}}}}"));
    project.shmake(&["run", STUDY, "some"]).exits(1).says(&["did you mean `low`?"]);
}

#[test]
fn studies_past_the_limits_are_refused() {
    let laughs: String = (1..40).map(|n| format!("  p{n}: &p{n} [*p{0}, *p{0}]\n", n - 1)).collect();
    let axis = "{from: 1, to: 1000, step: 1}";
    for (study, message) in [
        (format!("params:\n  p0: &p0 [1]\n{laughs}stages: {{}}"), "more than"),
        (format!("params: {{deep: {}{}}}", "[".repeat(200), "]".repeat(200)), "deep"),
        (format!("stages: {{a: {{kind: load, matrix: {{x: {axis}, y: {axis}}}, files: '${{x}}${{y}}'}}}}"), "cells"),
    ] {
        Project::new(&study).shmake(&["check", STUDY]).exits(2).says(&[message]);
    }
}

#[test]
fn labels_stay_as_written_and_ranges_give_typed_decimals() {
    let project = Project::new(
        "stages:
  records: {kind: load, files: 'data/{tag}.csv', rate: 1}
  some:    {kind: select, input: records, where: {tag: [no, 007, 1.10]}}
  noisy:   {kind: augment-noise, input: some, levels: {from: 0.1, to: 0.3, step: 0.1}}",
    );
    ["no", "false", "007", "7", "1.10", "1.1"]
        .iter()
        .for_each(|tag| project.write(&format!("data/{tag}.csv"), "x\n1.5\n"));
    project.run(&[]);
    let column = |stage, name| project.show(&[stage]).iter().map(|row| row[name].to_string()).collect::<Vec<_>>();
    let mut tags = column("some", "tag");
    tags.sort();
    assert_eq!(tags, ["\"007\"", "\"1.10\"", "\"no\""]);
    assert_eq!(column("noisy", "noise")[..4], ["0.0", "0.1", "0.2", "0.3"]);
}
