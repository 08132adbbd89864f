//! Caches that are damaged, full or shared.

use crate::project::{Ended, PIPELINE, Project, STUDY};

#[test]
fn any_damaged_entry_heals_with_the_right_result() {
    let project = Project::tones(PIPELINE);
    project.edit(STUDY, "*.csv", "[0-3].csv");
    let expected = project.run(&["--cache", "clean"]);
    project.run(&[]);
    let entries = [project.files(".shmake/v1/blobs"), project.files(".shmake/v1/records")].concat();
    assert!(entries.len() > 50);
    for (turn, path) in entries.iter().enumerate() {
        let mut bytes = std::fs::read(path).unwrap();
        let middle = bytes.len() / 2;
        match turn % 3 {
            0 => bytes[middle] ^= 1,
            1 => bytes.truncate(middle),
            _ => bytes.clear(),
        }
        if bytes.is_empty() { std::fs::remove_file(path) } else { std::fs::write(path, bytes) }.unwrap();
        // These read every blob of signals between them.
        assert_eq!(project.run(&["windows", "net", "scores", "--force"]).digests(), expected.digests());
    }
}

#[test]
fn a_damaged_result_is_computed_again_with_a_warning_when_it_is_shown() {
    let project = Project::tones(PIPELINE);
    project.run(&[]);
    let expected = project.shmake(&["show", STUDY, "scores"]).stdout;
    for path in project.files(".shmake/v1/blobs") {
        std::fs::write(&path, vec![0; path.metadata().unwrap().len() as usize]).unwrap();
    }
    let ended =
        project.shmake(&["show", STUDY, "scores"]).exits(0).says(&["warning: scores: its cached result is damaged"]);
    assert_eq!(ended.stdout, expected);
}

#[cfg(unix)]
#[test]
fn a_full_disk_leaves_no_entry() {
    let project = Project::tones(PIPELINE);
    // No file may grow past 8 blocks, which is enough for a record and too little for its noisy copies.
    let script = "trap '' XFSZ; ulimit -f 8; exec \"$0\" run study.yaml noisy";
    let output = project.program("sh").args(["-c", script, env!("CARGO_BIN_EXE_shmake")]).output().unwrap();
    Ended::from(output).exits(1).says(&["cannot write to the cache", "make room"]);
    assert!(project.files(".shmake/v1/tmp").is_empty());
    let after = project.shmake(&["run", STUDY, "--json"]).exits(0);
    assert!(!after.stderr.contains("damaged"));
    assert_eq!(after.report().task("noisy")["records"]["cached"], 0);
    assert_eq!(after.report().digests(), project.run(&["--cache", "roomy"]).digests());
}

#[test]
fn ten_runs_share_one_cache_with_or_without_locks() {
    for locks_work in [true, false] {
        let project = Project::tones(PIPELINE);
        let expected = project.run(&["--cache", "alone"]);
        if !locks_work {
            // No lock can be made, and so every run believes that it holds each.
            project.write(".shmake/v1/locks", "");
        }
        let children: Vec<_> = (0..10).map(|_| project.command(&["run", STUDY, "--json"]).spawn().unwrap()).collect();
        project.status(&[]);
        let ended = children.into_iter().map(|child| Ended::from(child.wait_with_output().unwrap()).exits(0));
        let reports: Vec<_> = ended.map(|ended| ended.report()).collect();
        assert!(reports.iter().all(|report| report.digests() == expected.digests()));
        let trainings = reports.iter().filter(|report| report.ran().contains(&"net")).count();
        assert!(trainings == 1 || !locks_work, "{trainings} runs trained");
    }
}

#[test]
fn looking_and_idle_runs_write_nothing() {
    let project = Project::tones(PIPELINE);
    for command in ["check", "status", "graph"] {
        project.shmake(&[command, STUDY]).exits(0);
    }
    assert!(!project.path(".shmake").exists());
    project.run(&[]);
    let results = || [project.files(".shmake/v1/blobs"), project.files(".shmake/v1/records")].concat();
    let times = || results().iter().map(|path| path.metadata().unwrap().modified().unwrap()).collect::<Vec<_>>();
    let before = times();
    project.run(&[]);
    assert_eq!(times(), before);
}

#[test]
fn the_cache_is_where_the_option_or_the_environment_says() {
    let project = Project::tones(PIPELINE);
    let run = |args: &[&str]| {
        let mut command = project.command(&[&["run", STUDY, "records", "--json"], args].concat());
        Ended::from(command.env("SHMAKE_CACHE", "first").output().unwrap()).exits(0).report().ran_nothing()
    };
    assert_eq!([run(&[]), run(&["--cache", "second"]), run(&["--cache", "first"])], [false, false, true]);
    assert!(!project.path(".shmake").exists());
}
