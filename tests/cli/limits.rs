//! Input past a limit is refused within a cap on memory and time, and awkward input within the limits is not.

use std::path::Path;
use std::process::Command;

use crate::project::{Ended, PIPELINE, Project, STUDY, tone};

impl Project {
    /// A program that starts after these commands of the shell.
    pub fn under(&self, limits: &str, program: &Path) -> Command {
        let mut command = self.program("sh");
        command.args(["-c", &format!("{limits}; exec \"$@\""), "sh"]).arg(program);
        command
    }

    /// Runs the binary with 3 GB of addresses and 20 s of processor time.
    pub fn capped(&self, args: &[&str]) -> Ended {
        let mut command = self.under("ulimit -v 3000000; ulimit -t 20", env!("CARGO_BIN_EXE_shmake").as_ref());
        command.args(args).output().unwrap().into()
    }
}

const RECORDS: &str = "records: {kind: load, files: 'data/{state}/*.csv', rate: 64}";

fn repeated(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect()
}

/// Each study must be refused by the command, with the message. All that are not are named.
fn assert_refused(project: &Project, command: &str, studies: &[(String, &str)]) {
    let mut faults = String::new();
    for (study, message) in studies {
        project.write(STUDY, study);
        let Ended { code, stderr, .. } = project.capped(&[command, STUDY]);
        if !matches!(code, Some(1 | 2)) || !stderr.contains(message) {
            faults += &format!("{study:.300}\ngave {code:?} and not `{message}`: {stderr:.400}\n\n");
        }
    }
    assert!(faults.is_empty(), "{faults}");
}

#[test]
#[rustfmt::skip]
fn a_study_that_is_too_large_is_refused() {
    let (range, stages) = ("{from: 1, to: 100000}", format!("stages:\n  {RECORDS}\n"));
    let doubled = |value: fn(usize) -> String| format!("params:\n  p0: xx\n{}", repeated(25, |n| format!("  p{}: {}\n", n + 1, value(n))));
    let user = "stages: {a: {kind: load, files: '${p25}'}}";
    let sweep = |name: &str, fields: &str| format!("{stages}  {name}: {{matrix: {{x: {{from: 1, to: 40000}}}}, {fields}}}\n");
    assert_refused(&Project::new(""), "check", &[
        ("#".repeat(17 << 20), "larger than 16 MiB"),
        (format!("params: {{a: &a [{}], b: [{}]}}", "1,".repeat(1000), "*a,".repeat(1000)), "more than 1000000 values"),
        (format!("params: {{a: &a [{}], b: {}{}{}}}", "1,".repeat(1000), "&b [".repeat(60), "*a,".repeat(900), "]".repeat(60)), "more than 1000000 values"),
        (format!("params: {{a: {}{}}}", "[".repeat(64), "]".repeat(64)), "deeper than 64"),
        (doubled(|n| format!("['${{p{n}}}', '${{p{n}}}']")) + user, "more than 1000000 values"),
        (doubled(|n| format!("'${{p{n}}}${{p{n}}}'")).replace("xx", &"x".repeat(1000)) + user, "longer than"),
        (format!("stages:\n{}", repeated(10_001, |n| format!("  s{n}: {{}}\n"))), "more than 10000 stages"),
        (format!("stages: {{a: {{kind: load, files: a, matrix: {{x: {range}, y: [1, 2]}}}}}}"), "more than 100000 cells"),
        (format!("stages: {{a: {{kind: load, files: a, matrix: {{{}}}}}}}", repeated(100_000, |n| format!("x{n}: 1, "))), "more than 64 axes"),
        (format!("{stages}  a: {{kind: augment-noise, input: records, levels: {{from: 0, to: 100000}}}}"), "more than 100000 values"),
        (format!("{stages}  a: {{kind: modal, input: records, exclude: [{}]}}", format!("{range},").repeat(9000)), "in all its cells"),
        (format!("params: {{a: [{}]}}\n{}", "x,".repeat(100_000), sweep("a", "kind: select, input: records, where: {state: '${a}'}")), "in all its cells"),
        (sweep("a", &format!("kind: select, input: records, where: {{state: {}}}", "x".repeat(1 << 20))), "in all its cells"),
        (format!("{PIPELINE}  b: {{kind: evaluate, input: net, matrix: {{y: {range}}}}}").replace("100000", "9000").replace("kind: train", "kind: train\n    matrix: {x: {from: 1, to: 1000}}"), "inputs in all"),
        (format!("stages: {{{}: {{kind: detrend, input: {}}}}}", "a".repeat(1000), "b".repeat(4 << 20)), "unknown stage"),
        (format!("stages:\n{}", repeated(10_000, |n| format!("  stage-{n}: {{kind: detrend, input: other-{n}}}\n"))), "unknown stage"),
        (format!("{stages}  a: {{kind: evaluate, input: [{}]}}", repeated(200_000, |n| format!("s{n},"))), "unknown stage"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_stage_that_is_too_large_is_refused() {
    let train = |fields: &str| format!("kind: train, input: records, split: folds, target: state, {fields}");
    let simulate = |fields: &str| format!("kind: simulate-load, input: tube, load: {{sine: {{at: 1x, peak: 1, frequency: 1}}}}, sensors: 1x, rate: 100, {fields}");
    let plate = |fields: &str| format!("kind: simulate-lamb, plate: {{size: [0.5, 0.5], thickness: 0.002}}, burst: {{frequency: 1e5}}, rate: 1e6, {fields}");
    let pair = "sensors: {radius: 0.1, count: 2}";
    let stages = [
        ("kind: augment-noise, input: records, levels: [0.1, 0.2], copies: 50001".into(), "100000"),
        ("kind: augment, input: records, shift: 1, copies: 10001".into(), "10000"),
        ("kind: window, input: long, length: 50000, hop: 1".into(), "4 GiB"),
        ("kind: fdd, input: records, segment: 8, nfft: 16777217".into(), "16777216"),
        ("kind: filter, input: records, low: 1, order: 21".into(), "from 1 to 20"),
        ("kind: resample, input: records, rate: 1e9".into(), "100000"),
        ("kind: modal, input: records, order: 201".into(), "200"),
        ("kind: modal, input: wide".into(), "the limit is 256"),
        (format!("kind: detect, input: tube, baseline: {{mode: 1}}, features: [{}]", repeated(201, |n| format!("f{n},"))), "at most 200"),
        ("kind: rapid, input: records, sensors: {radius: 1, count: 3}, pixels: 2002".into(), "2001"),
        ("kind: compare, input: many".into(), "2 to 200 cells"),
        ("kind: embed, input: records, rows: 20001".into(), "20000"),
        ("kind: split, input: pieces, by: window, folds: 5000".into(), "10000000 spans"),
        (train("model: [flatten, {dense: 10000}, {dense: 10000}]"), "the limit is 50000000"),
        (train("model: [{conv: {filters: 1000000, kernel: 1}}, global-max-pool]"), "the limit is 67108864"),
        (train("model: [{conv: {filters: 500000, kernel: 1}}, sigmoid, batch-norm, global-max-pool]"), "the limit is 1073741824"),
        (train("model: bpnn, repeats: 1000000"), "the limit is 268435456"),
        (train("model: minirocket, repeats: 1001"), "at most 1000"),
        ("kind: structure, jacket: {elements_per_member: 1000}".into(), "the limit is 300000"),
        ("kind: structure, tube: {}, cases: {a: {damage: {loss: {members: '*', share: {from: 0.0001, to: 0.2, step: 0.0001}}}}}".into(), "1000 cases"),
        (simulate("duration: 1e6"), "20000000"),
        (simulate("duration: 1, repeats: 1000001"), "1000000"),
        (plate("duration: 1e-4, sensors: {radius: 0.1, count: 129}"), "128"),
        (plate(&format!("duration: 1e-4, {pair}, grid: 1e-5")), "cells"),
        (plate(&format!("duration: 10, {pair}")), "steps"),
        (plate(&format!("duration: 1e-4, {pair}, cracks: {{length: 0.01, angle: {{from: 0, to: 10000}}}}")), "10000 cracks"),
    ];
    let others = [
        ("tube", "kind: structure, tube: {}"),
        ("pieces", "kind: window, input: long, length: 20"),
        ("many", "kind: train, matrix: {x: {from: 0, to: 200}}, input: records, split: folds, target: state, model: majority"),
        ("folds", "kind: split, input: records"),
        ("long", "kind: load, files: long.csv, rate: 64"),
        ("wide", "kind: load, files: wide.csv, rate: 64"),
    ];
    let study = |stage: &str| {
        let mut study = format!("stages:\n  large: {{{stage}}}\n  {RECORDS}\n");
        for (name, other) in others {
            study.extend(study.contains(&format!(": {name}")).then(|| format!("  {name}: {{{other}}}\n")));
        }
        study
    };
    let project = Project::tones("");
    project.write("long.csv", format!("x\n{}", repeated(100_000, |n| format!("{}\n", n * n % 1009))));
    project.write("wide.csv", repeated(300, |n| format!("{}1\n", format!("{},", n * n % 7).repeat(256))));
    assert_refused(&project, "run", &stages.map(|(stage, message)| (study(&stage), message)));
}

/// An NPY file of bytes that declares this shape.
fn npy(shape: &str, length: usize) -> Vec<u8> {
    let header = format!("{:117}\n", format!("{{'descr': '|u1', 'fortran_order': False, 'shape': ({shape}), }}"));
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &vec![7; length]].concat()
}

/// A MAT file with a cell in a cell, so many deep.
fn nested_cells(depth: usize) -> Vec<u8> {
    let words = (0..depth).fold(vec![14, 0], |inner: Vec<u32>, _| {
        [&[14, 40 + 4 * inner.len() as u32, 6, 8, 1, 0, 5, 8, 1, 1, 0x1_0001, b'c'.into()], &inner[..]].concat()
    });
    format!("{:124}\0\x01IM", "MATLAB").bytes().chain(words.into_iter().flat_map(u32::to_le_bytes)).collect()
}

#[test]
fn a_file_that_is_too_large_is_refused() {
    let project = Project::new("");
    let files = [
        ("large.npy", npy("2000000000,", 8), "", "4 GiB"),
        ("records.npy", npy("100001, 1, 2", 200_002), "record_axis: first", "100000"),
        ("channels.npy", npy("100001, 2", 200_002), "time_axis: last", "100000"),
        ("axes.npy", npy("2, 2, 2, 2", 16), "", "axes"),
        (
            "many.mat",
            [0, 0, 0, 0, 4, b'x'.into()].map(u32::to_le_bytes).concat().repeat(100_001),
            "",
            "100000 variables",
        ),
        ("deep.mat", nested_cells(40), "", "32 levels"),
    ];
    let studies = files.map(|(name, bytes, fields, message)| {
        project.write(name, bytes);
        (format!("stages: {{records: {{kind: load, files: {name}, rate: 1, {fields}}}}}"), message)
    });
    assert_refused(&project, "run", &studies);

    for name in ["large.lock", "large.safetensors"] {
        std::fs::File::create(project.path(name)).unwrap().set_len(5 << 30).unwrap();
    }
    project.capped(&["diff", "large.lock", "large.lock"]).exits(2).says(&["too large"]);
    project.capped(&["predict", "large.safetensors", "large.npy"]).exits(2).says(&["too large"]);
}

#[test]
fn values_that_are_not_finite_are_neither_loaded_nor_passed_on() {
    let project = Project::new(&format!(
        "stages:
  {RECORDS}
  spectra: {{kind: fdd, input: records, segment: 16}}
  louder:  {{kind: augment, input: records, scale: [10, 20]}}"
    ));
    let with =
        |cell: &str| project.write("data/low/0.csv", format!("{}0.5,{cell}\n{}", tone("a", 0.1), "1,2\n".repeat(16)));
    for cell in ["NaN", "nan", "inf", "-Infinity", "1e39", "1e999", "#DIV/0!"] {
        with(cell);
        project.capped(&["run", STUDY]).exits(1).says(&["0.csv:130"]);
    }
    // Some loggers mark a missing sample so. Its square is past single precision.
    with("9.9e37");
    let ended = project.capped(&["run", STUDY, "--keep-going", "--json"]).exits(1).says(&["`low/0.csv`", "not finite"]);
    assert_eq!(ended.report().with("failed"), ["louder", "spectra"]);
}

#[test]
fn spaces_accents_and_marks_in_every_path_change_nothing() {
    let project = Project::tones(PIPELINE);
    let expected = project.run(&[]);
    let folder = "Brücke [süd] {1} #2 50%";
    for path in project.files("data").iter().chain([&project.path(STUDY)]) {
        let name = path.strip_prefix(project.path("")).unwrap().display().to_string();
        project.write(&format!("{folder}/{}", name.replace("study", "étude 1")), std::fs::read(path).unwrap());
    }
    let at = |name: &str| format!("{folder}/{name}");
    let (study, remote, model) = (at("étude 1.yaml"), at("dépôt commun"), at("réseau 1.safetensors"));
    let ended = project.shmake(&["run", &study, "--json", "--remote", &remote, "--push"]).exits(0);
    assert_eq!(ended.report().digests(), expected.digests());
    let ended = project.shmake(&["run", &study, "--json", "--remote", &remote, "--cache", &at("缓存 2")]).exits(0);
    assert!(ended.report().ran().is_empty());
    project.shmake(&["lock", &study]).exits(0);
    project.shmake(&["verify", &study]).exits(0);
    project.shmake(&["report", &study, "-o", &at("résumé 1.html")]).exits(0);
    project.shmake(&["export", &study, "net", &model]).exits(0);
    project.shmake(&["predict", &model, &at("data/low/0.csv")]).exits(0);
    project.write(STUDY, project.shmake(&["inspect", &at("data/low/0.csv")]).exits(0).stdout.replace("# rate", "rate"));
    project.run(&[]);
}

#[test]
fn a_full_disk_under_any_output_is_an_error_that_leaves_the_old_file() {
    let project = Project::tones(PIPELINE);
    project.run(&[]);
    project.shmake(&["lock", STUDY]).exits(0);
    project.shmake(&["export", STUDY, "net", "model.safetensors"]).exits(0);
    for (command, name) in [
        ("export study.yaml noisy old.npz", "old.npz"),
        ("export study.yaml noisy old.parquet", "old.parquet"),
        ("export study.yaml net old.csv", "old.csv"),
        ("export study.yaml net old.safetensors", "old.safetensors"),
        ("report study.yaml -o old.html", "old.html"),
        ("lock study.yaml", "study.lock"),
    ] {
        let old = "# Written by `shmake lock`.";
        project.write(name, old);
        let mut full = project.under("trap '' XFSZ; ulimit -f 1", env!("CARGO_BIN_EXE_shmake").as_ref());
        let ended = Ended::from(full.args(command.split(' ')).output().unwrap());
        assert!(matches!(ended.code, Some(1 | 2)) && ended.stderr.contains(name), "{command}: {ended:?}");
        assert_eq!(project.read(name), old);
    }
    let full = std::fs::File::create("/dev/full").unwrap();
    Ended::from(project.command(&["show", STUDY, "scores"]).stdout(full).output().unwrap()).exits(1);
}

#[test]
fn nothing_that_was_fitted_on_test_rows_is_trained_on() {
    let study = |stage: &str| {
        format!(
            "{PIPELINE}  modes: {{kind: modal, input: records}}
  fitted: {{{stage}}}
  more: {{kind: train, input: fitted, split: folds, target: state, model: bpnn, features: score}}"
        )
    };
    let stages = ["kind: embed, input: records", "kind: detect, input: modes, baseline: {state: low}, features: mpc"];
    assert_refused(&Project::new(""), "check", &stages.map(|stage| (study(stage), "test rows")));
}

#[test]
fn predict_overwrites_no_record_and_reads_no_other_file() {
    let project = Project::tones(PIPELINE);
    project.run(&[]);
    project.shmake(&["export", STUDY, "net", "model.safetensors"]).exits(0);
    let predict = |more: &[&str]| project.shmake(&[&["predict", "model.safetensors", "data/low/0.csv"], more].concat());
    predict(&["-o", "./data/low/0.csv"]).exits(2).says(&["one of the records"]);
    predict(&["--set", "labels=state", "--set", "labels_from=y.npy"]).exits(2).says(&["labels_from"]);
    assert_eq!(project.read("data/low/0.csv"), tone("data/low/0.csv", 0.06));
}
