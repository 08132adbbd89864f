//! Every field of every kind, changed alone, changes the key.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use crate::project::{PIPELINE, Project, STUDY};

/// A kind, fields that it can be given, and changes to them that are each tried alone.
type Case = (&'static str, &'static [&'static str], &'static [&'static str]);

const MAST: &str = "frame: {joints: joints.csv, members: members.csv, sections: sections.csv}";

#[rustfmt::skip]
const CASES: &[Case] = &[
    ("load", &["files: data/low/*.csv", "rate: 64"], &[
        "files: data/high/*.csv", "exclude: 0.csv", "rate: 32", "channels: [x]", "header: true", "decimal: point",
        "time_axis: last", "ignore_time: true", "variables: x", "labels: y", "record_axis: last", "skip_unreadable: true",
        "start_time: true",
    ]),
    ("load", &["files: data/low/*.csv", "labels: y", "start_time: true"], &["labels_from: first.csv", "day_first: true"]),
    ("load", &["index: first.csv", "rate: 64"], &["index: second.csv"]),
    ("structure", &[MAST], &[
        "frame: {joints: joints.csv, members: members.csv, sections: sections.csv, beam: euler}", "supports: [topx]",
        "masses: {at: top, mass: 1}", "springs: {at: topx, stiffness: 1}", "water: {depth: 1}", "damping: {ratio: 0.1}",
        "thermal: 0", "cases: {other: {}}", "design_load: {sine: {at: topx, peak: 1, frequency: 1}}", "modes: 2",
    ]),
    ("structure", &["jacket: {bays: 2}"], &["jacket: {bays: 2, piles: 3}"]),
    ("structure", &["tube: {}"], &["tube: {length: 0.4}"]),
    ("structure", &["stern: {}", "modes: 1"], &["stern: {bay: 0.7}"]),
    ("structure", &["caisson: {}"], &["caisson: {density: 2300}"]),
    ("simulate-load", &["input: mast", "load: {sine: {at: topx, peak: 1, frequency: 1}}", "sensors: topx", "rate: 50", "duration: 1"], &[
        "load: {sine: {at: topx, peak: 2, frequency: 1}}", "sensors: topy", "rate: 60", "duration: 2", "repeats: 2",
        "anti_alias: false", "band: 20", "noise: 0.1", "faults: 0.1", "scatter: {load: 0.1}",
        "timeline: {cases: {intact: 0}}", "timeline: {cases: {intact: 0}, daily: 1}",
    ]),
    ("simulate-lamb", &[
        "plate: {size: [0.04, 0.04], thickness: 0.002}", "sensors: {radius: 0.01, count: 2}", "burst: {frequency: 1e5}",
        "rate: 1e6", "duration: 6e-5", "grid: 0.0008",
    ], &[
        "plate: {size: [0.04, 0.05], thickness: 0.002}", "sensors: [[0, 0], [0.01, 0]]", "diameter: 0.004",
        "burst: {frequency: 1e5, cycles: 3}", "cracks: {length: 0.01}", "rate: 2e6", "duration: 7e-5", "modes: s0",
        "grid: 0.0007", "noise: 0.1", "scatter: {temperature: 1}", "name: other",
    ]),
    ("sdc", &["input: noisy", "baseline: {state: low}"], &["baseline: {state: high}", "per: noise"]),
    ("rapid", &["input: records", "sensors: {radius: 1, count: 3}"], &[
        "sensors: {radius: 2, count: 3}", "paths: [[1, 2]]", "beta: 1.1", "pixels: 9", "threshold: 0.5", "actual: [start, end]",
    ]),
    ("predict", &["input: noisy", "model: net"], &["model: other"]),
    ("train", &["input: noisy", "split: folds", "target: copy", "task: regress", "epochs: 1", "model: []"], &[
        "task: classify", "output: sigmoid", "init: he", "noise: 0.1",
    ]),
    ("select", &["input: records", "channels: [x, y]"], &["channels: [y, x]", "where: {state: low}"]),
    ("screen", &["input: records"], &["faults: dead", "floor: 0.001", "pile: 9", "spike: 9"]),
    ("command", &["input: records", "run: [cp, '{input}', '{output}']"], &[
        "run: [mv, '{input}', '{output}']", "deps: first.csv", "gives: table", "together: true", "channels: [a, b]",
        "rate: 64", "axis: index",
    ]),
    ("detrend", &["input: records"], &["method: linear"]),
    ("filter", &["input: records", "low: 2", "high: 9"], &["low: 3", "high: 8", "order: 2", "stop: true"]),
    ("resample", &["input: records", "rate: 32"], &["rate: 16"]),
    ("join", &["input: records", "table: first.csv", "nearest: start"], &[
        "table: second.csv", "by: state", "nearest: end", "within: 1", "columns: file", "unmatched: drop",
    ]),
    ("modal", &["input: records"], &[
        "method: fdd", "band: [1, 9]", "exclude: [[1, 2]]", "near: 4", "max_damping: 0.2", "order: 20", "block_rows: 9",
    ]),
    ("track", &["input: modes"], &["baseline: {state: low}", "shift: 0.1", "mac: 0.5", "presence: 0.4"]),
    ("detect", &["input: modes", "baseline: {state: low}", "compensate: mpc"], &[
        "baseline: {state: high}", "features: frequency", "compensate: quality", "degree: 2", "false_alarms: 0.1", "by: state",
    ]),
    ("trigger", &["input: records", "before: 0", "after: 8"], &["before: 1", "after: 9", "threshold: 0.9"]),
    ("window", &["input: records", "length: 8", "hop: 8"], &["length: 9", "hop: 9"]),
    ("augment-noise", &["input: records", "levels: 0.1"], &["levels: 0.2", "copies: 2", "type: multiplicative", "relative_to: rms"]),
    ("augment", &["input: records", "shift: 1"], &["copies: 2", "shift: 2", "scale: [1, 2]"]),
    ("augment", &["input: records", "slice: 8"], &["slice: 9"]),
    ("normalize", &["input: records", "method: minmax"], &["method: zscore", "over: channel", "range: [0, 2]"]),
    ("normalize", &["input: records", "method: log"], &["bounds: [1, 2]"]),
    ("fdd", &["input: records", "segment: 16", "nfft: 32", "window: exponential"], &[
        "segment: 17", "overlap: 0", "window: hann", "decay: 0.1", "nfft: 33", "singular_values: 2", "band: [1, 9]",
    ]),
    ("split", &["input: records"], &["by: time", "stratify: state", "test: 0.5", "validation: 0.1", "folds: 2"]),
    ("leave-one-out", &["input: records", "validation: 0.2"], &["by: [state, record]", "validation: 0.3", "stratify: state"]),
    ("train", &["input: noisy", "split: folds", "target: state", "epochs: 1", "model: [{branches: [[relu, sigmoid], [relu]]}, flatten]"], &[
        "model: [{branches: [[relu], [sigmoid, relu]]}, flatten]", "target: copy", "fit_on: {noise: 0}", "scale: none",
        "epochs: 2", "batch: all", "optimizer: sgd", "learning_rate: 0.1", "l2: 0.1", "patience: 1", "plateau: 1",
        "repeats: 2",
    ]),
    ("train", &["input: measured", "split: folds", "target: state", "model: channel-stats", "features: frequency"], &[
        "features: quality", "across: quality", "model: majority",
    ]),
    ("choose", &["input: [net, other]"], &["metric: f1", "input: [other, net]"]),
    ("ensemble", &["input: [net, other]", "method: trimmed"], &["method: vote", "per: record", "trim: 0.3"]),
    ("ensemble", &["input: [net, other]", "method: ordinal"], &["order: [low, high]"]),
    ("evaluate", &["input: net"], &["by: noise", "where: {noise: 0}", "baselines: net"]),
    ("compare", &["input: [net, other]"], &[
        "input: [other, net]", "test: wilcoxon", "alternative: less", "pair: noise", "metric: f1", "by: noise",
        "where: {noise: 0}",
    ]),
    ("pod", &["input: net", "healthy: low"], &["healthy: high", "false_alarms: 0.1", "by: noise", "where: {noise: 0}"]),
    ("embed", &["input: [noisy, net]", "steps: 300", "rows: 40", "perplexity: 5"], &[
        "layer: 1", "fold: 1", "where: {noise: 0.1}", "rows: 41", "perplexity: 6", "steps: 301",
    ]),
];

/// Its other values are refused by a default build, so it is only checked to be serialised.
const UNTRIED: [(&str, &str); 1] = [("train", "device")];

/// The tables of a steel tube that stands 2 m tall.
pub fn write_mast(project: &Project) {
    project.write("joints.csv", "joint,x,y,z,fixed\nfoot,0,0,0,true\ntop,0,0,2,false\n");
    project.write("members.csv", "member,from,to,section\nmast,foot,top,tube\n");
    project.write(
        "sections.csv",
        "section,youngs_modulus,density,poisson,diameter,thickness\ntube,2e11,7850,0.3,0.05,0.005\n",
    );
}

/// Each kind's name, version and schema.
pub fn kinds() -> Vec<Value> {
    serde_json::from_str(&Project::new("").shmake(&["kinds", "--json"]).exits(0).stdout).unwrap()
}

fn name(field: &str) -> &str {
    field.split(':').next().unwrap()
}

#[test]
fn every_field_changed_alone_changes_the_key() {
    let mut study = format!(
        "{PIPELINE}  mast: {{kind: structure, {MAST}}}
  measured: {{kind: modal, input: records}}
  modes: {{kind: modal, input: records}}
  other: {{kind: train, input: noisy, split: folds, target: state, model: [flatten], epochs: 1}}\n"
    );
    for (case, (kind, base, changes)) in CASES.iter().enumerate() {
        for (variant, change) in [""].iter().chain(*changes).enumerate() {
            let fields = base.iter().filter(|field| name(field) != name(change)).chain([change]);
            study += &format!("  s{case}-{variant}:\n    kind: {kind}\n");
            study.extend(fields.map(|field| format!("    {field}\n")));
        }
    }
    let project = Project::tones(&study);
    write_mast(&project);
    project.write("first.csv", "file\ndata/low/0.csv\n");
    project.write("second.csv", "file\ndata/low/1.csv\n");
    project.shmake(&["check", STUDY]).exits(0);
    // A task has its key even if it then fails.
    let report = project.shmake(&["run", STUDY, "--keep-going", "--json"]).report();
    for (case, (kind, _, changes)) in CASES.iter().enumerate() {
        let mut seen = HashMap::new();
        for (variant, change) in ["no change"].iter().chain(*changes).enumerate() {
            let key = report.task(&format!("s{case}-{variant}"))["key"].as_str().unwrap();
            assert_eq!(seen.insert(key, change), None, "{kind}: {change}");
        }
    }
}

/// The fields, at any depth, that are read and not serialised.
fn unkeyed(schema: &Value, found: &mut Vec<String>) {
    let fields = schema["properties"].as_object().into_iter().flatten();
    found.extend(fields.filter(|field| field.1["writeOnly"] == true).map(|field| field.0.clone()));
    let nested = schema.as_object().into_iter().flat_map(|object| object.values());
    nested.chain(schema.as_array().into_iter().flatten()).for_each(|inner| unkeyed(inner, found));
}

#[test]
fn no_field_escapes() {
    let changed = CASES.iter().flat_map(|(kind, _, changes)| changes.iter().map(|change| (*kind, name(change))));
    let tried: BTreeSet<(&str, &str)> = changed.chain(UNTRIED).collect();
    let mut found = Vec::new();
    for kind in kinds() {
        for field in kind["schema"]["properties"].as_object().into_iter().flat_map(|fields| fields.keys()) {
            assert!(
                tried.contains(&(kind["kind"].as_str().unwrap(), field)),
                "add {}'s `{field}` to CASES",
                kind["kind"]
            );
        }
        unkeyed(&kind["schema"], &mut found);
    }
    // These enter the key as the records that they list, or as their content.
    assert_eq!(found, ["files", "index", "exclude", "labels_from"]);
}
