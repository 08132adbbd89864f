//! Stages that fail, and runs that are stopped.

use crate::project::{PIPELINE, Project, STUDY};

const SWEEP: &str = "
params: {sizes: {a: 500, b: 10, c: 11, d: 12, e: 13, f: 14, g: 15, h: 16, i: 17, j: 600}}
stages:
  records: {kind: load, files: data/low/0.csv, rate: 64}
  windows: {kind: window, input: records, matrix: {size: '${sizes}'}, length: '${size}'}
  centred: {kind: detrend, input: windows}
";

#[test]
fn failed_cells_are_all_shown_and_the_retry_runs_only_them() {
    let project = Project::tones(SWEEP);
    let ended = project.shmake(&["run", STUDY, "--keep-going", "--json"]).exits(1).says(&[
        "`length` is 500 samples, but `0.csv` has a row of only 128",
        "`length` is 600",
        "study.yaml:5",
        "failed: windows[size=a]\nfailed: windows[size=j]\n",
    ]);
    assert!(ended.stderr.find("`length` is 500") < ended.stderr.rfind("ran centred"), "shown at once");
    assert_eq!(ended.report().with("skipped"), ["centred[size=a]", "centred[size=j]"]);
    project.edit(STUDY, "00", "0");
    assert_eq!(project.run(&[]).ran(), ["centred[size=a]", "centred[size=j]", "windows[size=a]", "windows[size=j]"]);
}

#[test]
fn without_keep_going_nothing_starts_after_a_failure() {
    let ended = Project::tones(SWEEP).shmake(&["run", STUDY, "-j", "1", "--json"]).exits(1).says(&["--keep-going"]);
    assert_eq!(ended.report().ran(), ["records"]);
}

#[test]
fn training_that_diverges_fails_with_advice_and_is_not_cached() {
    let project = Project::tones(PIPELINE);
    project.edit(STUDY, "learning_rate: 0.02", "learning_rate: 1e30\n    optimizer: sgd");
    for _ in 0..2 {
        let ended = project.shmake(&["run", STUDY, "--json"]).exits(1).says(&["diverged", "learning_rate"]);
        assert_eq!(ended.report().with("failed"), ["net"]);
    }
}

#[test]
fn a_run_killed_at_any_moment_is_finished_by_the_same_command() {
    let project = Project::tones(PIPELINE);
    let started = std::time::Instant::now();
    let expected = project.run(&["--cache", "undisturbed"]);
    let whole = started.elapsed();
    for step in 0..25 {
        let cache = format!("killed-{step}");
        let mut child = project.command(&["run", STUDY, "--cache", &cache]).spawn().unwrap();
        std::thread::sleep(whole * step / 25);
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(project.run(&["--cache", &cache]).digests(), expected.digests());
    }
}

#[cfg(unix)]
mod signals {
    use std::io::{BufRead, BufReader};
    use std::process::Child;
    use std::time::Duration;

    use super::*;
    use crate::project::Ended;

    fn signal(project: &Project, child: &Child, name: &str) {
        let sent = project.program("sh").args(["-c", "kill -s $0 $1", name, &child.id().to_string()]).status();
        assert!(sent.unwrap().success());
    }

    #[test]
    fn a_signal_stops_an_endless_training_and_keeps_finished_tasks() {
        for name in ["INT", "TERM"] {
            let project = Project::tones(PIPELINE);
            let endless = ["run", STUDY, "--json", "-j", "1", "--set", "epochs=1000000"];
            let mut child = project.command(&endless).spawn().unwrap();
            let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
            assert_eq!(lines.by_ref().filter(|line| line.starts_with("ran ")).take(4).count(), 4);
            std::thread::sleep(Duration::from_millis(100));
            signal(&project, &child, name);
            assert!(lines.last().unwrap().starts_with("interrupted; finished tasks are kept"));
            let ended = Ended::from(child.wait_with_output().unwrap()).exits(130);
            assert_eq!(ended.report().with("skipped"), ["net", "scores"]);
            assert_eq!(project.run(&[]).ran(), ["net", "scores"]);
        }
    }

    #[test]
    fn a_second_signal_ends_a_run_that_hangs() {
        let project = Project::new("stages: {records: {kind: load, index: index.csv, rate: 1}}");
        assert!(project.program("mkfifo").arg("index.csv").status().unwrap().success());
        let mut child = project.command(&["run", STUDY]).spawn().unwrap();
        // Opening returns once the run reads the pipe, which then never ends.
        let _writer = std::fs::File::options().write(true).open(project.path("index.csv")).unwrap();
        while child.try_wait().unwrap().is_none() {
            signal(&project, &child, "INT");
            std::thread::sleep(Duration::from_millis(50));
        }
        assert_eq!(child.wait().unwrap().code(), Some(130));
    }
}
