//! Files that must not be mixed, skipped or filled without a word.

use crate::project::{Project, STUDY};

const CLEAN: &str = "time,x,y\n0.0,1.5,2\n0.1,2.5,3\n0.2,3.5,4\n0.3,4.5,5\n0.4,5.5,6\n";

fn with_second_file(content: &str) -> Project {
    let project = Project::new("stages: {records: {kind: load, files: 'data/*.csv'}}");
    project.write("data/a.csv", CLEAN);
    project.write("data/b.csv", content);
    project
}

#[test]
fn files_that_differ_in_rate_or_channels_are_never_mixed() {
    for (content, cause) in [(CLEAN.replace("0.", "0.0"), "100 Hz"), (CLEAN.replace(",y", ",z"), "z")] {
        with_second_file(&content).shmake(&["run", STUDY]).exits(1).says(&["a.csv", "b.csv", cause]);
    }
}

#[test]
fn damage_is_named_by_file_and_line_and_spares_the_other_files() {
    for (from, to, place) in [
        ("3.5,4", "3.5.1,4", "b.csv:4"),
        ("3.5,4", ",4", "b.csv:4"),
        ("3.5,4", "3.5", "b.csv:4"),
        ("3.5,4", "NaN,4", "b.csv:4"),
        ("0.3,4.5,5\n0.4", "0.5,4.5,5\n0.6", "b.csv:5"),
    ] {
        let project = with_second_file(&CLEAN.replace(from, to));
        project.shmake(&["run", STUDY]).exits(1).says(&[place, "help:"]);
        let report = project.run(&["--set", "records.exclude=b.csv"]);
        assert_eq!(report.task("records")["records"], serde_json::json!({"ran": 0, "cached": 1}));
    }
}

#[test]
fn files_as_people_save_them_give_the_clean_result() {
    let project = with_second_file(CLEAN);
    let expected = project.run(&[]);
    for content in [
        format!("time,x,y\n{CLEAN}"),
        CLEAN.replace("0.2,", "time,x,y\n0.2,"),
        format!("\u{feff}Test 12, north wall\r\n\r\n{}\r\n,,\r\n", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "\t").replace("time", "Time"),
    ] {
        project.write("data/b.csv", &content);
        assert_eq!(project.run(&[]).digests(), expected.digests(), "{content}");
    }
}

#[test]
fn a_glob_that_matches_nothing_says_where_it_looked() {
    let project = Project::new("stages: {records: {kind: load, files: 'data/*.csv', rate: 1}}");
    project.shmake(&["run", STUDY]).exits(1).says(&["data/*.csv", "study.yaml:1"]);
}

#[test]
fn paths_start_at_the_study_unless_they_come_from_the_command_line() {
    let project = Project::new("");
    project.write("sub/study.yaml", "params: {data: near}\nstages: {records: {kind: load, files: '${data}/*.csv'}}");
    project.write("sub/near/a.csv", CLEAN);
    project.write("far/a.csv", CLEAN);
    project.shmake(&["run", "sub/study.yaml"]).exits(0);
    project.shmake(&["run", "sub/study.yaml", "--set", "data=far"]).exits(0).says(&["nothing to do"]);
    assert!(project.path("sub/.shmake").is_dir());
}

#[test]
fn an_index_saved_with_decimal_commas_gives_the_same_labels() {
    let project = with_second_file(CLEAN);
    project.write(STUDY, "stages: {records: {kind: load, index: data/index.csv}}");
    project.write("data/index.csv", "file,depth,cut\na.csv,1.5,\"1,2\"\nb.csv,2,\"1,2,3\"\n");
    project.run(&[]);
    project.write("data/index.csv", "Scour tests\n\nFile;depth;cut\na.csv;1,5;1,2\nb.csv;2;1,2,3\n");
    assert!(project.run(&[]).ran_nothing());
}

#[test]
fn a_label_named_like_a_column_of_the_predictions_keeps_its_values() {
    let project = Project::tones(&crate::project::PIPELINE.replace("*.csv", "{repeat}.csv"));
    project.run(&[]);
    assert!(project.show(&["windows"]).iter().any(|row| row["repeat"] == "7"));
    for row in project.show(&["net"]) {
        let file = format!("/{}.csv", row["row_repeat"].as_str().unwrap());
        assert!(row["repeat"] == 0 && row["record"].as_str().unwrap().ends_with(&file));
    }
}
