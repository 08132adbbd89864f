//! `shmake cache size`, `verify` and `gc`, and runs that are killed or robbed.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::project::{Ended, PIPELINE, Project, STUDY, noise};

const DAY: Duration = Duration::from_secs(24 * 3600);

fn gc(project: &Project, args: &[&str]) -> Ended {
    project.shmake(&[&["cache", "gc"], args].concat()).exits(0)
}

fn size(project: &Project) -> u64 {
    project.files(".shmake").iter().map(|path| path.metadata().unwrap().len()).sum()
}

fn age_all(project: &Project, by: Duration) {
    for path in project.files(".shmake") {
        let file = std::fs::File::options().append(true).open(path).unwrap();
        file.set_modified(file.metadata().unwrap().modified().unwrap() - by).unwrap();
    }
}

fn levels(level: &str) -> [String; 2] {
    ["--set".into(), format!("noisy.levels=[{level}]")]
}

fn run_at(project: &Project, level: &str) -> crate::project::Report {
    project.run(&levels(level).each_ref().map(String::as_str))
}

#[test]
fn gc_meets_its_cap_with_what_was_used_longest_ago_and_does_what_its_dry_run_said() {
    let project = Project::tones(PIPELINE);
    // The first is made first, and used last.
    for level in ["0.1", "0.2", "0.3", "0.1"] {
        age_all(&project, DAY);
        run_at(&project, level);
    }
    let census: serde_json::Value =
        serde_json::from_str(&project.shmake(&["cache", "size", "--json"]).exits(0).stdout).unwrap();
    assert_eq!(census["total"]["bytes"], size(&project));

    let (before, cap) = (project.files(".shmake"), size(&project) * 9 / 10);
    let said = gc(&project, &["--max-size", &format!("{cap}B"), "--dry-run"]).stdout;
    assert_eq!(project.files(".shmake"), before);
    let done = gc(&project, &["--max-size", &format!("{cap}B")]).stdout;
    assert!(size(&project) <= cap && said.ends_with(&done.replace("removed", "would remove")), "{said}{done}");
    let mut named: Vec<PathBuf> =
        said.lines().filter(|line| line.starts_with(".shmake")).map(|line| project.path(line)).collect();
    named.sort();
    assert_eq!(named, Vec::from_iter(before.into_iter().filter(|path| !path.exists())));

    project.shmake(&["cache", "verify"]).exits(0);
    assert!(run_at(&project, "0.1").ran_nothing() && run_at(&project, "0.3").ran_nothing());
    assert_eq!(run_at(&project, "0.2").ran(), ["noisy"]);
}

#[test]
fn gc_goes_by_last_use_and_by_default_takes_only_old_leftovers() {
    let project = Project::tones(PIPELINE);
    run_at(&project, "0.1");
    run_at(&project, "0.2");
    let orphan = |digit: &str| format!(".shmake/v1/blobs/{}/{}", digit.repeat(2), digit.repeat(64));
    let (old, young) = ([orphan("a"), ".shmake/v1/tmp/old".into()], [orphan("b"), ".shmake/v1/tmp/young".into()]);
    old.iter().for_each(|name| project.write(name, "left"));
    age_all(&project, 40 * DAY);
    young.iter().for_each(|name| project.write(name, "being written"));
    assert!(gc(&project, &[]).stdout.contains("(0 records"));
    assert!(
        old.iter().all(|name| !project.path(name).exists()) && young.iter().all(|name| project.path(name).exists())
    );

    assert!(run_at(&project, "0.1").ran_nothing());
    gc(&project, &["--older-than", "30d"]);
    project.write("data/low/8.csv", crate::project::tone("new", 0.06));
    assert_eq!(run_at(&project, "0.1").task("noisy")["records"]["cached"], 16);
    assert_eq!(run_at(&project, "0.2").task("noisy")["records"]["cached"], 0);
    project.shmake(&["cache", "gc", "--max-size", "20"]).exits(2).says(&["with its unit"]);
    project.shmake(&["cache", "gc", "--older-than", "6m"]).exits(2).says(&["6months"]);
    project.shmake(&["cache", "gc", "data", "--max-size", "0"]).exits(2).says(&["not a study's file", "--cache"]);
}

#[test]
fn gc_spares_what_lock_files_pin_wherever_it_is_run_from() {
    let project = Project::tones(PIPELINE);
    project.run(&[]);
    project.shmake(&["lock", STUDY]).exits(0);
    project.shmake(&["cache", "push", "--remote", "lab"]).exits(0);
    run_at(&project, "0.3");
    let elsewhere = Project::new("");
    let empty = |cache: &str| gc(&elsewhere, &["--max-size", "0", "--cache", project.path(cache).to_str().unwrap()]);
    empty(".shmake").says(&["is pinned"]);
    empty("lab");
    assert!(project.run(&[]).ran_nothing() && project.run(&["--cache", "lab"]).ran_nothing());
    assert_eq!(run_at(&project, "0.3").ran(), ["net", "noisy", "scores"]);
    assert!(project.shmake(&["cache", "size"]).stdout.contains("pinned: 6 tasks by"));

    // A lock file that came with a checkout counts before any run has pinned it.
    project.shmake(&["cache", "unpin", "study.lock"]).exits(0);
    gc(&project, &["--max-size", "0"]);
    project.status(&["--check"]);
    empty(".shmake");
    assert!(project.files(".shmake/v1/blobs").is_empty() && project.files(".shmake/v1/records").is_empty());
}

#[test]
fn gc_spares_what_a_live_run_holds_until_that_run_is_dead() {
    let project = Project::tones(PIPELINE);
    project.run(&[]);
    let mut child = project
        .command(&["run", STUDY, "-j", "1", "--set", "noisy.copies=1", "--set", "epochs=1000000"])
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(lines.next().unwrap().unwrap().starts_with("ran noisy"));
    let ended = project.shmake(&["cache", "gc", "--max-size", "0"]);
    child.kill().unwrap();
    child.wait().unwrap();
    ended.exits(0).says(&["held by 1 live run"]);
    project.status(&["--check", "--set", "noisy.copies=1", "noisy", "folds"]);
    project.shmake(&["status", STUDY, "--check", "noisy"]).exits(3);

    age_all(&project, Duration::from_secs(600));
    gc(&project, &["--max-size", "0"]);
    assert!(project.files(".shmake/v1/records").is_empty() && project.files(".shmake/v1/leases").is_empty());
}

#[test]
fn verify_names_and_drops_what_is_damaged() {
    let project = Project::tones(PIPELINE);
    let expected = project.run(&[]);
    let broken = [project.files(".shmake/v1/blobs").remove(0), project.files(".shmake/v1/records").remove(0)];
    broken.iter().for_each(|path| std::fs::write(path, vec![0; path.metadata().unwrap().len() as usize]).unwrap());
    let listed = project.shmake(&["cache", "verify", STUDY]).exits(1).stdout;
    assert!(broken.iter().all(|path| listed.contains(path.file_name().unwrap().to_str().unwrap())), "{listed}");
    project.shmake(&["cache", "verify"]).exits(0);
    assert_eq!(project.run(&[]).digests(), expected.digests());
}

#[test]
fn ten_runs_that_race_a_gc_give_the_right_results() {
    let project = Project::tones(PIPELINE);
    let sets: Vec<_> = ["0.1", "0.2", "0.3"].map(levels).into();
    let expected: Vec<_> =
        sets.iter().map(|[option, value]| project.run(&[option, value, "--cache", "alone"])).collect();
    run_at(&project, "0.1");
    let start = |turn: usize| {
        project.command(&["run", STUDY, "--json", &sets[turn % 3][0], &sets[turn % 3][1]]).spawn().unwrap()
    };
    std::thread::scope(|scope| {
        let runs = scope.spawn(|| {
            let children: Vec<_> = (0..10).map(start).collect();
            for (turn, child) in children.into_iter().enumerate() {
                let report = Ended::from(child.wait_with_output().unwrap()).exits(0).report();
                assert_eq!(report.digests(), expected[turn % 3].digests());
            }
        });
        while !runs.is_finished() {
            gc(&project, &["--max-size", "0"]);
        }
    });
}

#[test]
#[ignore = "slow"]
fn two_hundred_runs_killed_at_random_moments_give_no_wrong_result() {
    let project = Project::tones(PIPELINE);
    let started = Instant::now();
    let expected = project.run(&["--cache", "undisturbed", "--remote", "whole", "--push"]);
    let (mut longest, mut moment) = (started.elapsed(), noise("kills"));
    let (scores, mut killed) = (project.show(&["scores", "--cache", "undisturbed"]), 0);
    while killed < 200 {
        // While it computes and pushes, or while it fetches what a training needs and trains.
        let fetches = killed % 4 == 3;
        let more: &[&str] =
            if fetches { &["--remote", "whole", "--force", "net"] } else { &["--remote", "lab", "--push"] };
        let mut child = project.command(&[&["run", STUDY], more].concat()).spawn().unwrap();
        std::thread::sleep(longest.mul_f64(moment().abs()));
        child.kill().unwrap();
        if child.wait().unwrap().success() {
            longest = longest.mul_f64(0.98);
        } else {
            killed += 1;
        }
        let next: &[&str] = if fetches {
            &["--remote", "whole"]
        } else if killed % 2 == 0 {
            &[]
        } else {
            &["--cache", "colleague", "--remote", "lab"]
        };
        assert_eq!(project.run(next).digests(), expected.digests());
        assert_eq!(project.show(&[&["scores"], next].concat()), scores);
        [".shmake", "lab", "colleague"].iter().for_each(|folder| _ = std::fs::remove_dir_all(project.path(folder)));
    }
}
