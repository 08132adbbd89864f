//! `shmake lock`, `verify` and `diff`.

use crate::project::{Ended, PIPELINE, Project, STUDY, score, tone};

const LOCK: &str = "study.lock";

fn locked(study: &str) -> Project {
    let project = Project::tones(study);
    relock(&project);
    project
}

fn relock(project: &Project) -> String {
    project.run(&[]);
    project.shmake(&["lock", STUDY]).exits(0);
    project.read(LOCK)
}

#[test]
fn a_lock_file_holds_keys_digests_and_scores_and_is_the_same_for_the_same_results() {
    let project = Project::tones(PIPELINE);
    project.shmake(&["lock", STUDY]).exits(3).says(&["not up to date", "shmake run study.yaml"]);
    let (text, report) = (relock(&project), project.run(&[]));
    assert!(report.0.iter().all(|task| text.contains(task["key"].as_str().unwrap())));
    let accuracy = score(&project.show(&["scores"]), "accuracy", &[]);
    for part in [
        report.task("scores")["digest"].as_str().unwrap(),
        env!("CARGO_PKG_VERSION"),
        &format!("accuracy\": {accuracy:?}"),
    ] {
        assert!(text.contains(part), "{part} in {text}");
    }
    assert_eq!(locked(PIPELINE).read(LOCK), text);

    project.shmake(&["lock", STUDY, "--check"]).exits(0);
    project.run(&["--set", "epochs=4"]);
    project.shmake(&["lock", STUDY, "--check", "--set", "epochs=4"]).exits(3).says(&["net: epochs 3 -> 4"]);
    project.write("Cargo.lock", "another tool's");
    project.shmake(&["lock", STUDY, "--lock", "Cargo.lock"]).exits(2).says(&["not a lock file of shmake"]);
    assert_eq!((project.read(LOCK), project.read("Cargo.lock")), (text, "another tool's".into()));
}

#[test]
fn edits_to_different_stages_merge() {
    let study = "stages:
  records: {kind: load, files: 'data/low/*.csv', rate: 64}
  a: {kind: window, input: records, length: 10}
  b: {kind: window, input: records, length: 20}";
    let (project, ours, theirs) = (locked(study), study.replace("10", "11"), study.replace("20", "21"));
    project.write("ours", locked(&ours).read(LOCK));
    project.write("theirs", locked(&theirs).read(LOCK));
    let merged =
        Ended::from(project.program("git").args(["merge-file", "-p", "ours", LOCK, "theirs"]).output().unwrap());
    assert_eq!(merged.exits(0).stdout, locked(&ours.replace("20", "21")).read(LOCK));

    project.edit(LOCK, "  \"b\":", "<<<<<<< HEAD\n  \"b\":");
    project.shmake(&["verify", STUDY]).exits(2).says(&["study.lock:", "merge conflict"]);
    assert!(!relock(&project).contains("<<<"));
    project.edit(LOCK, "format: 1", "format: 2");
    project.shmake(&["diff", LOCK, LOCK]).exits(2).says(&["later release"]);
}

#[test]
fn diff_names_each_cause_and_its_effect_on_the_scores() {
    let project = locked(&PIPELINE.replace("rate: 0.02", "rate: 0.00001"));
    assert_eq!(project.shmake(&["diff", LOCK, LOCK]).exits(0).stdout, "No change.\n");
    let accuracy = || score(&project.show(&["scores"]), "accuracy", &[]);
    let before = accuracy();
    project.write("old.lock", project.read(LOCK));
    project.edit(STUDY, "rate: 0.00001", "rate: 0.02");
    project.write(STUDY, project.read(STUDY) + "  centred: {kind: detrend, input: records}\n");
    relock(&project);
    let text = project.shmake(&["diff", "old.lock", LOCK]).exits(0).stdout;
    assert!(
        text.starts_with("centred: added\nnet: learning_rate 0.00001 -> 0.02\nscores: an input changed\n"),
        "{text}"
    );
    let markdown = project.shmake(&["diff", "old.lock", LOCK, "--format", "markdown"]).exits(0).stdout;
    let row = markdown.lines().find(|line| line.contains("accuracy")).unwrap();
    let figures: Vec<f64> = row.split('|').filter_map(|cell| cell.trim().parse().ok()).collect();
    assert!(
        figures.iter().zip([before, accuracy(), accuracy() - before]).filter(|(a, b)| (*a - b).abs() < 1e-3).count()
            == 3,
        "{row}"
    );

    project.write("old.lock", project.read(LOCK).replace("source=net", "a|b `@all <img>"));
    let markdown = project.shmake(&["diff", "old.lock", LOCK, "--format", "markdown"]).exits(0).stdout;
    assert!(markdown.contains("| `a\\|b '@all <img> target=state accuracy` |"), "{markdown}");
    project.write("old.lock", "");
    assert!(project.shmake(&["diff", "old.lock", LOCK]).exits(0).stdout.contains("windows: added"));
}

#[test]
fn verify_computes_afresh_publishes_nothing_and_refuses_another_study() {
    let project = locked(PIPELINE);
    std::fs::remove_dir_all(project.path(".shmake")).unwrap();
    let ended = project.shmake(&["verify", STUDY]).exits(0).says(&["ran net"]);
    assert!(ended.stdout.ends_with("6 identical\n") && !project.path(".shmake").exists(), "{ended:?}");
    project.shmake(&["verify", STUDY, "--set", "epochs=4"]).exits(3).says(&["net: epochs 3 -> 4"]);
    project.edit(STUDY, "  scores:", "#");
    project.shmake(&["verify", STUDY]).exits(3).says(&["scores: removed"]);
    project.write("data/low/0.csv", tone("other", 0.06));
    project.shmake(&["verify", STUDY]).exits(3).says(&["records: its files changed"]);
}

#[cfg(unix)]
#[test]
fn verify_tells_rounding_from_a_real_difference() {
    // The program's output depends on something that is not in its key, as results do on the processor.
    let project = Project::new(
        "stages:
  records: {kind: load, files: x.csv, rate: 1}
  drifts: {kind: command, input: records, run: [sh, -c, 'cp $DRIFT $SHMAKE_OUTPUT']}",
    );
    for (name, last) in [("far", "4.1"), ("near", "4.00004"), ("same", "4")] {
        project.write("x.csv", format!("x\n1\n-2\n{last}\n"));
        project.run(&["records"]);
        project.shmake(&["export", STUDY, "records", &format!("{name}.parquet")]).exits(0);
    }
    let with = |drift: &str, args: &[&str]| {
        Ended::from(project.command(args).env("DRIFT", project.path(&format!("{drift}.parquet"))).output().unwrap())
    };
    with("same", &["run", STUDY]).exits(0);
    project.shmake(&["lock", STUDY]).exits(0);
    let verdict = |drift, more: &[&str], code| {
        let text = with(drift, &[&["verify", STUDY], more].concat()).exits(code).stdout;
        text.lines()
            .find(|line| line.starts_with("drifts"))
            .unwrap()
            .split_whitespace()
            .skip(1)
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(verdict("same", &[], 0), "identical");
    assert_eq!(verdict("near", &[], 0), "within tolerance by 1.0e-5");
    assert_eq!(verdict("near", &["--tolerance", "1e-6"], 1), "different by 1.0e-5");
    assert_eq!(verdict("far", &[], 1), "different by 2.4e-2");
    assert!(verdict("near", &["--cache", "empty"], 1).starts_with("different by its digest"));
    assert!(verdict("near", &["--cache", "empty", "--remote", ".shmake"], 0).starts_with("within"));
}
