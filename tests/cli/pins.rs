//! Each kind's result on a small fixture, beside its version. Caches trust the version, so a kind that
//! computes something else needs a new one.

use std::fmt::Write;

use serde_json::Value;
use shmake_data::Hasher;

use crate::keys::{kinds, write_mast};
use crate::project::{Project, STUDY, repository};

/// A stage named after each kind.
pub const FIXTURE: &str = "
stages:
  load: {kind: load, files: 'data/{state}/*.csv', rate: 64}
  structure:
    kind: structure
    frame: {joints: joints.csv, members: members.csv, sections: sections.csv, elements_per_member: 4}
    cases: {sound: {}, weak: {damage: {loss: {members: mast, share: 0.1}}}}
  simulate-load:
    kind: simulate-load
    input: structure
    load: [{half-sine: {at: topx, peak: 100, length: 0.05}}, {white-noise: {at: topx, rms: 5}}]
    sensors: topx
    rate: 100
    duration: 1
    noise: 0.1
    scatter: {load: 0.1}
  simulate-lamb:
    kind: simulate-lamb
    plate: {size: [0.06, 0.05], thickness: 0.002}
    sensors: {radius: 0.02, count: 3}
    burst: {frequency: 1e5}
    cracks: {length: 0.01, angle: 20, x: 0.005}
    rate: 1e6
    duration: 8e-5
    noise: 0.001
  sdc:             {kind: sdc, input: simulate-lamb, baseline: {case: intact}}
  rapid:           {kind: rapid, input: sdc, sensors: {radius: 0.02, count: 3}, pixels: 9}
  predict:         {kind: predict, input: window, model: 'train[rate=0.02]'}
  select:          {kind: select, input: load, where: {state: low}, channels: y}
  screen:          {kind: screen, input: load, floor: 0.355}
  command:         {kind: command, input: load, run: [cp, '{input}', '{output}'], channels: ['a [g]', b]}
  detrend:         {kind: detrend, input: load, method: linear}
  filter:          {kind: filter, input: load, low: 3, high: 20}
  resample:        {kind: resample, input: load, rate: 48}
  join:            {kind: join, input: load, table: states.csv, by: state}
  ambient:
    kind: simulate-load
    input: structure
    load: {white-noise: {at: topx, rms: 5}}
    timeline: {cases: {sound: 0, weak: 300}}
    sensors: topx
    rate: 40
    duration: 60
    repeats: 12
    noise: 0.2
  modal:           {kind: modal, matrix: {method: [fdd, efdd, ssi-cov]}, input: ambient, method: '${method}'}
  track:           {kind: track, input: 'modal[method=ssi-cov]', baseline: {case: sound}}
  detect:          {kind: detect, input: track, baseline: {case: sound}, compensate: temperature}
  trigger:         {kind: trigger, input: load, before: 0, after: 20, threshold: 0.8}
  window:          {kind: window, input: load, length: 32, hop: 24}
  concat-channels: {kind: concat-channels, input: load}
  split-channels:  {kind: split-channels, input: load}
  augment-noise:   {kind: augment-noise, input: load, levels: 0.5}
  augment:         {kind: augment, input: load, shift: 5, scale: [0.5, 2]}
  normalize:       {kind: normalize, input: load, method: zscore}
  fdd:             {kind: fdd, input: load, segment: 32, singular_values: 2}
  split:           {kind: split, input: load, stratify: state, folds: 2, validation: 0.25}
  leave-one-out:   {kind: leave-one-out, input: load, validation: 0.2}
  train:
    kind: train
    matrix: {rate: [0.001, 0.02]}
    input: window
    split: split
    target: state
    model: [{conv: {filters: 4, kernel: 8}}, sigmoid, global-max-pool]
    learning_rate: ${rate}
    epochs: 10
  choose:   {kind: choose, input: train, over: rate}
  ensemble: {kind: ensemble, input: train, over: rate}
  evaluate: {kind: evaluate, input: train}
  compare:  {kind: compare, input: train}
  pod:      {kind: pod, input: train, healthy: low, false_alarms: 0.2}
  embed:    {kind: embed, input: load, perplexity: 4, steps: 100}
";

/// A digest of the result's text and, for each column with fractions, its size and one projection.
fn fingerprint(csv: &str) -> (String, Vec<f64>) {
    let rows: Vec<Vec<&str>> = csv.lines().map(|line| line.split(',').collect()).collect();
    let (mut text, mut figures) = (Hasher::new("pin"), Vec::new());
    for column in 0..rows[0].len() {
        let cells = || rows.iter().map(|row| row[column]);
        let numbers: Vec<f64> =
            cells().filter(|cell| cell.contains(['.', 'e'])).filter_map(|cell| cell.parse().ok()).collect();
        cells().filter(|cell| numbers.is_empty() || cell.parse::<f64>().is_err()).for_each(|cell| _ = text.text(cell));
        if !numbers.is_empty() {
            figures.push(numbers.iter().map(|x| x * x).sum::<f64>().sqrt());
            figures.push(numbers.iter().zip(0..).map(|(x, at)| x * f64::from(at).powi(2).cos()).sum());
        }
    }
    (text.finish()[..6].iter().map(|byte| format!("{byte:02x}")).collect(), figures)
}

pub fn fixture() -> Project {
    let project = Project::tones(FIXTURE);
    write_mast(&project);
    project.write("states.csv", "state,load\nlow,1.5\nhigh,2.5\n");
    project
}

#[test]
fn each_kind_gives_what_its_version_gave() {
    let project = fixture();
    project.run(&[]);
    let pins = std::fs::read_to_string(repository().join("tests/cli/pins.txt")).unwrap();
    let mut wanted = String::new();
    for kind in kinds() {
        let (Value::String(name), version) = (&kind["kind"], &kind["version"]) else { panic!("{kind}") };
        project.shmake(&["export", STUDY, name, "result.csv"]).exits(0);
        let (text, figures) = fingerprint(&project.read("result.csv"));
        let head = format!("{name} {version} {text}");
        let holds = pins.lines().filter_map(|line| line.strip_prefix(&head)).any(|pinned| {
            let pinned: Vec<f64> = pinned.split_whitespace().map(|figure| figure.parse().unwrap()).collect();
            let agree = |(old, new): (&[f64], &[f64])| (0..2).all(|at| (old[at] - new[at]).abs() <= 1e-3 * old[0]);
            pinned.len() == figures.len() && pinned.chunks(2).zip(figures.chunks(2)).all(agree)
        });
        if !holds {
            writeln!(wanted, "{head}{}", figures.iter().map(|figure| format!(" {figure:.5e}")).collect::<String>())
                .unwrap();
        }
    }
    assert!(
        wanted.is_empty(),
        "raise the version of each kind that now behaves otherwise, then put in pins.txt:\n{wanted}"
    );
}
