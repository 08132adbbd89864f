//! Whatever shmake reads, damaged at random: it is read or refused, with no panic, hang or runaway allocation.
//! `SHMAKE_EFFORT=1000` tries a thousand times as many cases.

use std::collections::BTreeMap;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::Value;
use shmake_cache::{Bucket, Cache};
use shmake_core::{Outline, tree};
use shmake_load::table::TextTable;

use crate::mutation::{Dice, cases};
use crate::pins::FIXTURE;
use crate::project::{Ended, PIPELINE, Project, STUDY, repository};

const FIRST_CASE: &str = "SHMAKE_FIRST_CASE";

/// The files of a folder in the repository, with their content.
fn files(folder: &str) -> Vec<(PathBuf, Vec<u8>)> {
    let paths = Project::new("").files(repository().join(folder).to_str().unwrap());
    paths.into_iter().map(|path| (path.file_name().unwrap().into(), std::fs::read(path).unwrap())).collect()
}

fn shipped_studies() -> Vec<String> {
    let studies = files("pipelines").into_iter().filter(|(path, _)| path.extension().unwrap() == "yaml");
    studies.map(|(_, text)| String::from_utf8(text).unwrap()).chain([FIXTURE.to_owned()]).collect()
}

/// Keeps the input of a case that failed, and says where.
fn finding(name: &Path, input: &[u8], said: &str) -> String {
    let folder = tempfile::tempdir().unwrap().keep();
    std::fs::write(folder.join(name), input).unwrap();
    format!("{}: {}\n", folder.join(name).display(), said.trim())
}

/// Calls `read` on each case in a copy of the calling test, whose memory is capped and which a case may kill.
fn in_a_copy(usual: u64, input: impl Fn(&mut Dice) -> (PathBuf, Vec<u8>), read: impl Fn(&Path, &[u8])) {
    static CASE: AtomicU64 = AtomicU64::new(0);
    if let Ok(first) = std::env::var(FIRST_CASE) {
        // A library's panic may be caught and reported as damage, but none of ours.
        std::panic::set_hook(Box::new(|panic| {
            eprintln!("{panic}");
            if Path::new(panic.location().unwrap().file()).is_relative() {
                std::process::exit(1);
            }
        }));
        std::thread::spawn(|| {
            let (mut last, mut ticks) = (0, 0);
            while ticks < 200 {
                std::thread::sleep(std::time::Duration::from_millis(100));
                (last, ticks) = (CASE.load(Relaxed), if CASE.load(Relaxed) == last { ticks + 1 } else { 0 });
            }
            eprintln!("it hangs");
            std::process::exit(1);
        });
        let current = std::fs::File::create("case").unwrap();
        for case in first.parse().unwrap()..cases(usual).end {
            CASE.store(case, Relaxed);
            current.write_all_at(format!("{case:20}").as_bytes(), 0).unwrap();
            let (name, bytes) = input(&mut Dice::new(case));
            read(&name, &bytes);
        }
        return;
    }
    let (project, test) = (Project::new(""), std::thread::current().name().unwrap().to_owned());
    let (mut first, mut findings) = (0, Vec::new());
    while findings.len() < 40 {
        let mut copy = project.under("ulimit -v 2000000", &std::env::current_exe().unwrap());
        let copy = copy.args(["--exact", &test, "--nocapture"]).env(FIRST_CASE, first.to_string());
        let (output, case) = (copy.output().unwrap(), project.read("case").trim().parse().unwrap());
        if output.status.success() {
            break;
        }
        let (said, (name, bytes)) = (String::from_utf8_lossy(&output.stderr), input(&mut Dice::new(case)));
        findings.push(finding(&name, &bytes, &Vec::from_iter(said.lines().rev().take(3)).join(" < ")));
        first = case + 1;
    }
    assert!(findings.is_empty(), "in {first} cases or more:\n{}", findings.concat());
}

#[test]
fn damaged_data_files_are_read_or_refused() {
    let seeds = files("tests/cli/seeds");
    let input = |dice: &mut Dice| {
        let (name, bytes) = dice.pick(&seeds);
        (name.clone(), dice.bytes(bytes))
    };
    in_a_copy(5000, input, |name, bytes| drop(shmake_load::inspect(name, bytes)));
}

#[test]
fn damaged_tables_are_read_or_refused() {
    let seeds = Vec::from_iter(
        files("tests/cli/seeds")
            .into_iter()
            .filter(|(name, _)| ["csv", "txt"].iter().any(|extension| name.extension().unwrap() == *extension)),
    );
    let input = |dice: &mut Dice| {
        let (name, bytes) = dice.pick(&seeds);
        (name.clone(), dice.bytes(bytes))
    };
    in_a_copy(5000, input, |_, bytes| {
        let Ok(mut table) = TextTable::read("table", bytes, &["x"]) else { return };
        table.rows.iter().for_each(|row| (0..table.columns.len()).for_each(|at| drop(table.number(row, at))));
        table.point_decimals();
    });
}

#[test]
fn damaged_stages_are_read_or_refused() {
    let kinds = [
        shmake_load::kinds(),
        shmake_simulate::kinds(),
        shmake_lamb::kinds(),
        shmake_signal::kinds(),
        shmake_modal::kinds(),
        shmake_learn::kinds(),
        shmake_evaluate::kinds(),
        shmake_embed::kinds(),
    ]
    .concat();
    let mut stages = Vec::new();
    for study in shipped_studies() {
        let lines = Vec::from_iter(study.split_once("\nstages:\n").unwrap().1.lines());
        stages.extend(lines.chunk_by(|_, next| next.starts_with("   ")).map(|stage| stage.join("\n")));
    }
    stages.retain(|stage| stage.contains("kind:"));
    let input = |dice: &mut Dice| {
        let stage = dice.pick(&stages);
        (STUDY.into(), dice.bytes(stage.as_bytes()))
    };
    in_a_copy(10_000, input, |_, bytes| {
        let Ok(root) = tree::parse(&String::from_utf8_lossy(bytes)) else { return };
        for stage in root.entries().iter().map(|entry| &entry.value) {
            let kind = kinds.iter().find(|kind| stage.get("kind").and_then(tree::Node::text) == Some(kind.about.name));
            kind.inspect(|kind| drop((kind.parse)(stage, Outline::default())));
        }
    });
}

/// For each case, `damage` gives new content for a file, and the commands that are then run under a cap.
fn through_the_binary(project: &Project, usual: u64, damage: impl Fn(&mut Dice) -> (PathBuf, Vec<u8>, Vec<String>)) {
    let (mut findings, mut codes) = (String::new(), BTreeMap::<_, usize>::new());
    for case in cases(usual) {
        let (name, bytes, commands) = damage(&mut Dice::new(case));
        let old = std::fs::read(project.path("").join(&name)).unwrap_or_default();
        project.write(name.to_str().unwrap(), &bytes);
        for command in commands {
            let Ended { code, stderr, .. } = project.capped(&Vec::from_iter(command.split(' ')));
            *codes.entry(code).or_default() += 1;
            if !matches!(code, Some(0..=3)) || ["internal error", "panicked"].iter().any(|sign| stderr.contains(sign)) {
                let said = format!("case {case}, `{command}`, {code:?}: {}", stderr.replace('\n', " "));
                findings += &finding(name.file_name().unwrap().as_ref(), &bytes, &said);
                break;
            }
        }
        project.write(name.to_str().unwrap(), old);
    }
    println!("commands by their exit code: {codes:?}");
    assert!(findings.is_empty(), "{findings}");
    assert!(codes.len() > 1 && codes.contains_key(&Some(0)), "the damage is never felt, or never gets far");
}

#[test]
fn damaged_studies_are_checked_or_refused() {
    let studies = shipped_studies();
    through_the_binary(&Project::new(""), 60, |dice| {
        let study = dice.pick(&studies);
        (STUDY.into(), dice.bytes(study.as_bytes()), vec![format!("check {STUDY}")])
    });
}

#[test]
fn stages_with_extreme_numbers_run_or_are_refused() {
    let project = crate::pins::fixture();
    project.run(&[]);
    through_the_binary(&project, 30, |dice| {
        let mut study = FIXTURE.as_bytes().to_vec();
        dice.number(&mut study);
        (STUDY.into(), study, vec![format!("run {STUDY}")])
    });
}

#[test]
fn damaged_lock_files_are_read_or_refused() {
    let project = Project::tones(PIPELINE);
    project.run(&[]);
    project.shmake(&["lock", STUDY]).exits(0);
    let lock = project.read("study.lock");
    project.write("old.lock", &lock);
    through_the_binary(&project, 30, |dice| {
        let commands = ["diff old.lock study.lock", "diff study.lock old.lock", "verify study.yaml folds"];
        ("study.lock".into(), dice.bytes(lock.as_bytes()), commands.map(String::from).into())
    });
}

#[test]
fn sealed_records_that_contradict_themselves_are_used_or_refused() {
    let project = Project::tones(&format!("{PIPELINE}  modes: {{kind: modal, input: records, method: fdd}}"));
    let (tasks, cache) = (project.run(&[]).0, Cache::new(&project.path("sealed"), None));
    through_the_binary(&project, 20, |dice| {
        let task = dice.pick(&tasks);
        let (key, stage) = (task["key"].as_str().unwrap(), task["stage"].as_str().unwrap());
        let path = |cache| format!("{cache}/v1/records/{}/{key}", &key[..2]);
        let mut record: Value =
            serde_json::from_str(project.read(&path(".shmake")).split_once('\n').unwrap().1).unwrap();
        let part = *dice.pick(&["", "/blobs", "/details", "/details/main", "/details/main"]);
        dice.json(record.pointer_mut(part).unwrap());
        cache.remember(Bucket::Records, key.parse().unwrap(), record.to_string().as_bytes()).unwrap();
        // A seed of its own makes what follows the stage run again.
        let seed = dice.below(1 << 30);
        let commands = vec![
            format!("show {STUDY} {stage}"),
            format!("export {STUDY} {stage} result.npz"),
            format!("run {STUDY} --set noisy.seed={seed} --set folds.seed={seed}"),
            format!("run {STUDY} --set net.seed={seed}"),
            format!("report {STUDY} -o report.html"),
        ];
        (path(".shmake").into(), project.read(&path("sealed")).into(), commands)
    });
}

#[test]
fn damaged_models_are_applied_or_refused() {
    let project = Project::tones(
        "stages:
  records: {kind: load, files: 'data/{state}/*.csv', rate: 64}
  folds:   {kind: split, input: records, stratify: state}
  windows: {kind: window, input: records, length: 64}
  spectra: {kind: fdd, input: windows, segment: 32}
  net:
    kind: train
    input: spectra
    split: folds
    target: state
    epochs: 1
    model: [{conv: {filters: 4, kernel: 3}}, batch-norm, {max-pool: 2}, {attention: {heads: 2, size: 2}}, {dense: 3}]
  rocket: {kind: train, input: spectra, split: folds, target: start, task: regress, model: minirocket}
  modes:  {kind: modal, input: records, method: fdd}
  stats:  {kind: train, input: modes, split: folds, target: state, model: channel-stats, features: frequency}",
    );
    project.run(&[]);
    let models = ["net", "net", "rocket", "stats"].map(|stage| {
        project.shmake(&["export", STUDY, stage, "model.safetensors"]).exits(0);
        std::fs::read(project.path("model.safetensors")).unwrap()
    });
    through_the_binary(&project, 60, |dice| {
        let model = dice.pick(&models);
        let (head, arrays) = model[8..].split_at(usize::from_le_bytes(*model.first_chunk().unwrap()));
        let (mut head, mut arrays): (Value, _) = (serde_json::from_slice(head).unwrap(), arrays.to_vec());
        let mut ours: Value = serde_json::from_str(head["__metadata__"]["shmake"].as_str().unwrap()).unwrap();
        match *dice.pick(&["arrays", "head", "", "", "/layers", "/origin", "/origin/steps", "/origin/load"]) {
            "arrays" => arrays = dice.bytes(&arrays),
            "head" => dice.json(&mut head),
            part => {
                dice.json(ours.pointer_mut(part).unwrap());
                head["__metadata__"]["shmake"] = ours.to_string().into();
            }
        }
        let head = head.to_string();
        let bytes = [&head.len().to_le_bytes(), head.as_bytes(), &arrays].concat();
        ("model.safetensors".into(), bytes, vec!["predict model.safetensors data/low/0.csv --pool".into()])
    });
}

#[test]
fn a_programs_damaged_output_is_used_or_refused() {
    let project = Project::tones(
        "stages:
  records: {kind: load, files: 'data/{state}/[0].csv', exclude: high/*, rate: 64}
  own:     {kind: command, input: records, run: [cp, output.parquet, '{output}']}",
    );
    let output = std::fs::read(repository().join("tests/cli/seeds/output.parquet")).unwrap();
    project.write("output.parquet", &output);
    project.run(&[]);
    through_the_binary(&project, 40, |dice| {
        ("output.parquet".into(), dice.bytes(&output), vec![format!("run {STUDY}")])
    });
}
