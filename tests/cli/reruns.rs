//! Run, edit, run: exactly what the edit reaches must run, and `status` must say why beforehand.

use std::fs::File;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::project::{PIPELINE, Project, STUDY, tone};

fn finished() -> Project {
    let project = Project::tones(PIPELINE);
    assert_eq!(project.run(&[]).ran().len(), 6);
    project
}

#[test]
fn edits_that_change_no_meaning_run_nothing() {
    let project = finished();
    for (from, to) in [
        ("seed: 1", "# A comment.\nseed: 1"),
        ("input: records, length: 32", "length: 32, input: records"),
        ("0.001", "1e-3"),
        ("length: 32", "length: 32, hop: 32"),
        ("target: state", "target: state\n    batch: 32\n    optimizer: adam"),
        ("stratify: state", "stratify: [state], by: record"),
        ("[1e-3, 0.1]", "[0.1, 1e-3]"),
        ("windows", "pieces"),
    ] {
        project.edit(STUDY, from, to);
        assert!(project.run(&[]).ran_nothing(), "{to}");
    }
    let file = File::options().write(true).open(project.path("data/low/0.csv")).unwrap();
    file.set_modified(SystemTime::now() + Duration::from_secs(60)).unwrap();
    project.write("data/low/.DS_Store", "\0\0\0\u{1}Bud1");
    project.write("data/low/._0.csv", "\0\u{5}\u{16}\u{7}");
    assert!(project.run(&[]).ran_nothing());

    let elsewhere = Project::new("");
    std::fs::rename(project.path(""), elsewhere.path("moved é")).unwrap();
    assert!(elsewhere.shmake(&["run", "moved é/study.yaml", "--json"]).exits(0).report().ran_nothing());
}

#[test]
fn a_changed_field_reruns_what_follows_and_reverting_it_nothing() {
    let project = finished();
    project.shmake(&["status", STUDY, "--check"]).exits(0);
    let status = project.status(&["--set", "epochs=4"]);
    assert_eq!(status, "net: epochs 3 -> 4\nscores: after net\n2 of 6 cells would run\n");
    project.shmake(&["status", STUDY, "--check", "--set", "epochs=4"]).exits(3);
    assert_eq!(project.run(&["--set", "epochs=4"]).ran(), ["net", "scores"]);
    assert!(project.status(&["--set", "epochs=4", "--set", "noisy.copies=3"]).starts_with("noisy: copies 2 -> 3\n"));
    assert!(project.run(&[]).ran_nothing());
}

#[test]
fn the_seed_reaches_only_stages_that_draw() {
    let project = finished();
    assert_eq!(project.run(&["--set", "net.seed=2"]).ran(), ["net", "scores"]);
    project.edit(STUDY, "seed: 1", "seed: 2");
    assert_eq!(project.run(&[]).ran(), ["folds", "net", "noisy", "scores"]);
}

#[test]
fn a_rerun_with_the_same_result_stops_there() {
    let project = finished();
    project.edit("data/low/0.csv", "\n", "\r\n");
    assert_eq!(project.run(&[]).ran(), ["records"]);
    assert_eq!(project.run(&["windows", "--force"]).ran(), ["windows"]);
    assert!(project.run(&[]).ran_nothing());
}

#[test]
fn one_byte_changed_behind_the_same_size_and_time_reruns() {
    let project = Project::tones(PIPELINE);
    // Only a file that has been left alone for some seconds has its digest remembered.
    std::thread::sleep(Duration::from_millis(3100));
    project.run(&[]);
    let path = project.path("data/low/3.csv");
    let (modified, mut bytes) = (path.metadata().unwrap().modified().unwrap(), std::fs::read(&path).unwrap());
    let last_digit = bytes.len() - 2;
    bytes[last_digit] ^= 1;
    std::fs::write(&path, bytes).unwrap();
    File::options().write(true).open(&path).unwrap().set_modified(modified).unwrap();
    assert!(project.status(&[]).starts_with("records: file low/3.csv changed (1 of 16 records)\n"));
    assert_eq!(project.run(&[]).task("noisy")["records"], json!({"ran": 1, "cached": 15}));
}

#[test]
fn a_file_added_or_moved_costs_one_record() {
    let project = finished();
    let costs_one = || {
        let report = project.run(&[]);
        for stage in ["records", "windows", "noisy"] {
            assert_eq!(report.task(stage)["records"], json!({"ran": 1, "cached": 16}), "{stage}");
        }
    };
    project.write("data/high/00 new.csv", tone("new", 0.3));
    costs_one();
    std::fs::rename(project.path("data/high/00 new.csv"), project.path("data/low/00 new.csv")).unwrap();
    costs_one();
    assert_eq!(project.show(&["records"]).iter().filter(|row| row["state"] == "low").count(), 9);
}

#[test]
fn an_edited_index_or_table_reruns() {
    let project = Project::tones(
        "stages:
  records: {kind: load, index: data/index.csv, rate: 64}
  mast: {kind: structure, frame: {joints: joints.csv, members: members.csv, sections: sections.csv}}",
    );
    project.write("data/index.csv", "file,day\nlow/0.csv,1\nlow/1.csv,2\n");
    crate::keys::write_mast(&project);
    project.run(&[]);
    project.edit("data/index.csv", "1.csv,2", "1.csv,3");
    assert!(project.status(&[]).starts_with("records: file low/1.csv relabelled"));
    assert_eq!(project.run(&[]).ran(), ["records"]);
    project.edit("joints.csv", "0,0,2", "0,0,3");
    assert!(project.status(&[]).starts_with("mast: file joints.csv changed"));
    assert_eq!(project.run(&[]).ran(), ["mast"]);
}

#[test]
fn a_new_matrix_value_runs_only_its_cells_and_equal_cells_run_once() {
    let project = Project::tones(PIPELINE);
    project.edit(STUDY, "length: 32", "matrix: {size: {b: 32, twin: 32}}, length: '${size}'");
    let report = project.run(&[]);
    assert_eq!((report.ran().len(), report.with("cached").len()), (6, 3));
    project.edit(STUDY, "{b: 32", "{a: 16, b: 32");
    assert_eq!(project.run(&[]).ran(), ["net[size=a]", "noisy[size=a]", "scores", "windows[size=a]"]);
}

#[test]
fn a_fold_is_cached_by_its_members() {
    let project = Project::tones(PIPELINE);
    project.edit(
        STUDY,
        "split, input: records, stratify: state, test: 0.25, validation: 0.25",
        "leave-one-out, input: records",
    );
    let report = project.run(&["net"]);
    assert_eq!(report.ran().iter().filter(|&&cell| cell == "net").count(), 16);
    let same_fold = ["--set", "folds.kind=split", "--set", "folds.test={record: low/2.csv}"];
    assert_eq!(project.run(&[&["net"], &same_fold[..]].concat()).ran(), ["folds"]);
}

#[test]
fn repeats_differ_and_more_of_them_leave_the_first_alone() {
    let project = finished();
    let once = project.show(&["net"]);
    project.edit(STUDY, "target: state", "target: state\n    repeats: 2");
    project.run(&[]);
    let (first, second): (Vec<_>, Vec<_>) = project.show(&["net"]).into_iter().partition(|row| row["repeat"] == 0);
    assert_eq!(first, once);
    assert!(first.iter().zip(&second).any(|(a, b)| a["p_low"] != b["p_low"]));
}

#[test]
fn another_rate_or_unit_is_another_result() {
    let project = Project::new("stages: {records: {kind: load, files: a.csv, rate: 64}}");
    project.write("a.csv", "x [g]\n1.5\n2.5\n");
    let digest = |args: &[&str]| project.run(args).task("records")["digest"].clone();
    let (first, faster) = (digest(&[]), digest(&["--set", "records.rate=128"]));
    project.edit("a.csv", "[g]", "[m/s2]");
    assert!(first != faster && first != digest(&[]));
}

#[test]
fn results_do_not_depend_on_the_cores() {
    let project = Project::shipped("quickstart.yaml");
    let [one, five] = ["1", "5"].map(|cores| project.run(&["-j", cores, "--cache", cores, "--set", "epochs=2"]));
    assert_eq!(one.digests(), five.digests());
}
