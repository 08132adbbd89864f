//! What each command prints or writes.

use serde_json::json;

use crate::project::{Ended, PIPELINE, Project, STUDY, tone};

#[test]
fn run_prints_scores_on_standard_output_and_progress_on_standard_error() {
    let project = Project::tones(PIPELINE);
    let first = project.shmake(&["run", STUDY]).exits(0).says(&["ran net fold 0", "6 ran"]);
    assert!(first.stdout.starts_with("\nscores\nsource  target  accuracy"), "{}", first.stdout);
    assert_eq!(project.shmake(&["run", STUDY]).exits(0).says(&["nothing to do"]).stdout, first.stdout);
    let report = project.run(&[]);
    assert_eq!([&report.task("net")["fold"], &report.task("scores")["fold"]], [&json!(0), &json!(null)]);
}

#[test]
fn show_refuses_a_result_that_is_out_of_date() {
    let project = Project::tones(PIPELINE);
    project.run(&[]);
    let ended = project.shmake(&["show", STUDY, "scores", "--set", "epochs=4"]).exits(3).says(&["epochs 3 -> 4"]);
    assert_eq!(ended.stdout, "");
}

#[test]
fn show_describes_signals_and_reaches_further_outputs() {
    let project = Project::tones(PIPELINE);
    project.run(&[]);
    let text = project.shmake(&["show", STUDY, "noisy"]).exits(0).stdout;
    assert!(
        text.starts_with("noisy: 320 rows from 16 records\n  32 samples along time at 64 Hz\n  channels: x, y"),
        "{text}"
    );
    assert_eq!(project.show(&["net", "--output", "history"]).len(), 3);
    let counted: u64 =
        project.show(&["scores", "--output", "confusion"]).iter().map(|row| row["rows"].as_u64().unwrap()).sum();
    assert_eq!(counted, 4 * 20);
}

#[test]
fn labels_stay_text_in_a_spreadsheet_and_a_terminal() {
    let project = Project::new("stages: {records: {kind: load, index: index.csv, rate: 2}}");
    project.write("a.csv", "x\n1.5\n-2.5\n");
    project.write("index.csv", "file,note,bell\na.csv,=1+2,a\u{1b}[31m\n");
    project.run(&[]);
    project.shmake(&["export", STUDY, "records", "out/records.csv"]).exits(0);
    let lines =
        "record,start,end,note,bell,time,x\na.csv,0,2,'=1+2,a\u{1b}[31m,0,1.5\na.csv,0,2,'=1+2,a\u{1b}[31m,0.5,-2.5\n";
    assert_eq!(project.read("out/records.csv"), lines);
    assert!(!project.shmake(&["show", STUDY, "records"]).exits(0).stdout.contains('\u{1b}'));
}

#[test]
fn a_failed_export_leaves_the_old_file() {
    let project = Project::tones(PIPELINE);
    project.write("data/low/0.csv", tone("short", 0.06).lines().take(100).collect::<Vec<_>>().join("\n"));
    project.write("out.npz", "old");
    project.run(&["records"]);
    project.shmake(&["export", STUDY, "records", "out.npz"]).exits(1).says(&["equally long", "low/0.csv"]);
    assert_eq!(project.read("out.npz"), "old");
}

#[test]
fn graph_draws_each_stage_and_edge() {
    let project = Project::new(PIPELINE);
    let [mermaid, dot] =
        ["mermaid", "dot"].map(|format| project.shmake(&["graph", STUDY, "--format", format]).exits(0).stdout);
    assert!(mermaid.starts_with("flowchart LR\n  s0[\"records<br>load\"]") && dot.starts_with("digraph"));
    assert_eq!((mermaid.matches("-->").count(), dot.matches("->").count()), (6, 6));
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let project = Project::new("");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ended = Ended::from(project.command(&["kinds", "--all"]).stdout(writer).output().unwrap()).exits(0);
    assert_eq!(ended.stderr, "");
}
