//! Files of arrays, `inspect`, and the formats' own libraries as references.

use serde_json::json;

use crate::project::{Project, STUDY};
use crate::reference::python;

/// `all.npz`, which holds the 16 records of [`Project::tones`] in one array, and their labels.
fn with_archive() -> Project {
    let project = Project::tones("stages: {records: {kind: load, files: 'data/{state}/*.csv', rate: 64}}");
    project.run(&[]);
    project.shmake(&["export", STUDY, "records", "all.npz"]).exits(0);
    project
}

#[test]
fn one_array_gives_the_records_that_it_was_made_from() {
    let project = with_archive();
    project.shmake(&["export", STUDY, "records", "files.csv"]).exits(0);
    project.write(STUDY, "stages: {records: {kind: load, files: all.npz, variables: values, labels: state, rate: 64}}");
    project.run(&[]);
    assert_eq!(project.show(&["records"])[15]["record"], "all.npz#15");
    project.shmake(&["export", STUDY, "records", "array.csv"]).exits(0);
    let unnamed =
        |name| Vec::from_iter(project.read(name).lines().map(|line| line.split_once(',').unwrap().1.to_owned()));
    assert_eq!(unnamed("array.csv"), unnamed("files.csv"));
}

#[test]
fn inspect_prints_a_study_that_runs_once_its_open_questions_are_answered() {
    let project = with_archive();
    project.write("run [2].txt", "when;x [g];note, long\n31.01.2024 14:30:05,0;1,5;ok\n31.01.2024 14:30:05,5;2,5;ok\n");
    let printed = project.shmake(&["inspect", "run [2].txt"]).exits(0).stdout;
    assert!(printed.contains("1 record of 1 channel and 2 samples at 2 Hz"), "{printed}");
    project.write(STUDY, printed);
    project.run(&[]);
    assert_eq!(project.show(&["records"])[0]["start_time"], "2024-01-31T14:30:05");

    let printed = project.shmake(&["inspect", "all.npz"]).exits(0).stdout;
    assert!(printed.contains("16 x 2 x 128") && printed.contains("16 records of 2 channels"), "{printed}");
    project.write(STUDY, printed);
    project.shmake(&["run", STUDY]).exits(1).says(&["no stated rate"]);
    project.edit(STUDY, "# rate:", "rate:");
    project.run(&[]);
    assert_eq!(project.show(&["records"])[15]["state"], "low");

    project.write("bad.tdms", "TDSm");
    project.shmake(&["inspect", "bad.tdms"]).exits(1).says(&["bad.tdms: the file is cut off"]);
}

#[test]
fn unreadable_files_are_skipped_only_if_asked_and_are_then_listed() {
    let project = Project::tones(
        "stages:
          records: {kind: load, files: 'data/{state}/*', rate: 64}
          folds: {kind: split, input: records}",
    );
    let clean = project.run(&[]);
    project.write("data/low/cut.csv", "x,y\n0.5,1\n0.5\n0.25,2\n");
    project.shmake(&["run", STUDY]).exits(1).says(&["cut.csv:3"]);
    project.edit(STUDY, "rate: 64", "rate: 64, skip_unreadable: true");
    assert_eq!(project.run(&[]).digests(), clean.digests());

    project.write("data/high/empty.mat", "");
    let report = project.run(&[]);
    assert_eq!((report.ran(), &report.task("records")["records"]), (vec!["records"], &json!({"ran": 1, "cached": 17})));
    project.shmake(&["run", STUDY]).exits(0).says(&["skipped 2 of 18 files", "high/empty.mat, low/cut.csv"]);
    let skipped = project.show(&["records", "--output", "skipped"]);
    assert!(
        skipped.len() == 2 && skipped[1]["reason"].as_str().unwrap().starts_with("low/cut.csv:3: the row has 1 cell")
    );
    project.shmake(&["run", STUDY, "--set", "records.channels=z"]).exits(1).says(&["none of the files", "`z`"]);
}

#[test]
fn one_more_file_costs_a_stage_of_tables_one_record_and_gives_what_a_fresh_run_does() {
    let project = Project::tones(
        "stages:
          records: {kind: load, files: 'data/low/*.csv', rate: 64}
          modes: {kind: modal, input: records, method: fdd}",
    );
    project.run(&[]);
    project.write("data/low/33.csv", crate::project::tone("another", 0.1));
    let (report, fresh) = (project.run(&[]), project.run(&["--cache", "fresh"]));
    assert_eq!(report.task("modes")["records"], json!({"ran": 1, "cached": 8}));
    assert_eq!(report.digests(), fresh.digests());
    let names = |stage: &[&str]| Vec::from_iter(project.show(stage).iter().map(|row| row["record"].clone()));
    assert_eq!(names(&["modes", "--output", "rows"]), names(&["records"]));
}

#[test]
#[ignore = "needs Python"]
fn files_load_as_their_formats_libraries_wrote_them() {
    python("formats.py");
}

#[test]
#[ignore = "needs Python and measured data"]
fn public_test_files_load_with_their_expected_values() {
    python("public_files.py");
}
