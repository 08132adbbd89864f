//! A real S3 server and a real Slurm, which `.ci/servers` starts on loopback.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::Child;
use std::time::Duration;

use crate::project::{Ended, PIPELINE, Project, STUDY};

fn variable(name: &str) -> String {
    assert!(std::env::var_os("SHMAKE_TEST_BUCKET").is_some(), "run this suite through .ci/servers");
    std::env::var(name).unwrap()
}

/// `bucket/prefix`, a place of the project's own.
fn bucket_folder(project: &Project) -> String {
    format!("{}/t{}", variable("SHMAKE_TEST_BUCKET"), project.path("").file_name().unwrap().display())
}

#[test]
#[ignore = "needs .ci/servers"]
fn the_quickstart_is_shared_through_s3() {
    let project = Project::shipped("quickstart.yaml");
    let remote = format!("s3://{}", bucket_folder(&project));
    let expected =
        project.shmake(&["run", STUDY, "--json", "--cache", "first", "--remote", &remote, "--push"]).exits(0);
    assert!(!expected.stderr.contains("warning"), "{}", expected.stderr);
    project.status(&["--check", "--remote", &remote]);
    let second = project.run(&["--remote", &remote]);
    assert!(second.ran().is_empty() && second.digests() == expected.report().digests());
    assert!(project.files(".shmake/v1/blobs").len() < 5, "only the tables of scores");
    assert_eq!(project.show(&["scores"]), project.show(&["scores", "--cache", "first"]));

    project.shmake(&["cache", "push", STUDY, "--remote", &remote]).exits(0).says(&["pushed 0 records and 0 blobs"]);
    let again = project.run(&["--remote", &remote, "--force", "cnn"]);
    assert!(again.ran().iter().all(|cell| cell.starts_with("cnn[")), "{:?}", again.ran());
    project.shmake(&["cache", "pull", "--cache", "all", "--remote", &remote]).exits(0);
    assert_eq!(project.files("all/v1/blobs").len(), project.files("first/v1/blobs").len());

    let push = |remote: &str, secret: &str| {
        let mut command = project.command(&["cache", "push", STUDY, "--remote", remote]);
        Ended::from(command.env("AWS_SECRET_ACCESS_KEY", secret).output().unwrap()).exits(1)
    };
    push(&remote, "wrong").says(&["access was refused", "AWS_SECRET_ACCESS_KEY"]);
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_blob_of_many_pieces_arrives_whole_and_one_that_is_damaged_on_s3_is_mended() {
    let project = Project::new("stages: {long: {kind: load, files: long.csv, rate: 1}}");
    project.write("long.csv", "1\n2\n4\n".repeat(1_700_000));
    let remote = format!("s3://{}", bucket_folder(&project));
    project.run(&["--remote", &remote, "--push"]);
    let [blob] = &project.files(".shmake/v1/blobs")[..] else { panic!("one record is one blob") };
    let pull = |cache: &str| project.shmake(&["cache", "pull", STUDY, "--remote", &remote, "--cache", cache]).exits(0);
    let is_whole = |cache: &str| {
        project
            .files(&format!("{cache}/v1/blobs"))
            .iter()
            .any(|copy| std::fs::read(copy).unwrap() == std::fs::read(blob).unwrap())
    };
    pull("second").says(&["1 blob (20.4 MB)"]);
    assert!(is_whole("second"));

    let mut flipped = std::fs::read(blob).unwrap();
    flipped[10_000_000] ^= 1;
    project.write("flipped", flipped);
    let entry = blob.strip_prefix(project.path(".shmake")).unwrap().display();
    let mut curl = project.program("curl");
    curl.args(["--fail", "--upload-file", "flipped", "--aws-sigv4", "aws:amz:us-east-1:s3"]);
    curl.args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "--user"]);
    curl.arg(format!("{}:{}", variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY")));
    Ended::from(
        curl.arg(format!("{}/{}/{entry}", variable("AWS_ENDPOINT_URL"), bucket_folder(&project))).output().unwrap(),
    )
    .exits(0);
    let damaged = project.shmake(&["cache", "pull", STUDY, "--remote", &remote, "--cache", "third"]);
    damaged.exits(1).says(&["damaged or missing blob"]);
    assert!(!is_whole("third"));
    project
        .shmake(&["run", STUDY, "--remote", &remote, "--cache", "third", "--force", "--push"])
        .exits(0)
        .says(&["and 1 blob"]);
    pull("fourth");
    assert!(is_whole("fourth"));
}

/// A project whose runs call Slurm through wrappers that note each call in the file `calls`.
struct Cluster(Project);

/// A task that waits for the file `go` beside the study, after a line for its log.
const GATED: &str = "
stages:
  records: {kind: load, files: 'data/low/0.csv', rate: 64}
  slow:
    kind: command
    matrix: {copy: [1, 2]}
    input: records
    slurm: {bundle: 1}
    run: [sh, -c, 'until [ -e \"$GATE\" ]; do sleep 0.1; done; cp $SHMAKE_INPUT $SHMAKE_OUTPUT', '${copy}']
";

impl Cluster {
    fn new(project: Project) -> Self {
        for name in ["sbatch", "squeue", "scancel", "sacct"] {
            let (calls, path) = (project.path("calls"), variable("PATH"));
            project.write(
                &format!("bin/{name}"),
                format!("#!/bin/sh\necho {name} \"$@\" >>'{}'\nPATH='{path}' exec {name} \"$@\"\n", calls.display()),
            );
            std::fs::set_permissions(project.path("bin").join(name), PermissionsExt::from_mode(0o755)).unwrap();
        }
        Cluster(project)
    }

    fn start(&self, args: &[&str]) -> Child {
        let mut command = self.0.command(&[&["run", STUDY, "--json", "--executor", "slurm"], args].concat());
        command
            .env("PATH", format!("{}:{}", self.0.path("bin").display(), variable("PATH")))
            .env("GATE", self.0.path("go"));
        command.spawn().unwrap()
    }

    fn run(&self, args: &[&str]) -> Ended {
        ended(self.start(args))
    }

    fn calls(&self, name: &str) -> Vec<String> {
        self.0.read("calls").lines().filter(|line| line.starts_with(name)).map(String::from).collect()
    }

    fn states(&self, array: &str) -> Vec<String> {
        let squeue = self.0.program("squeue").args(["-h", "-r", "-t", "all", "-o", "%T", "-j", array]).output();
        Ended::from(squeue.unwrap()).exits(0).stdout.lines().map(String::from).collect()
    }

    /// Starts [`GATED`], and gives the id of its array once both jobs have begun their tasks.
    fn start_gated(&self, args: &[&str]) -> (Child, String) {
        let mut child = self.start(args);
        let mut said = BufReader::with_capacity(1, child.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
        let line = said.find(|line| line.starts_with("submitted") && line.contains("slow")).unwrap();
        let has_begun =
            |path: &&std::path::PathBuf| std::fs::read_to_string(path).is_ok_and(|log| log.starts_with("running slow"));
        eventually(|| self.0.files(".shmake/v1/jobs").iter().filter(has_begun).count() >= 2);
        (child, line.split([' ', ':']).nth(1).unwrap().to_owned())
    }
}

#[track_caller]
fn eventually(holds: impl Fn() -> bool) {
    assert!((0..1200).any(|_| holds() || (std::thread::sleep(Duration::from_millis(100)), false).1));
}

#[test]
#[ignore = "needs .ci/servers"]
fn the_quickstart_gives_the_same_digests_on_slurm() {
    let cluster = Cluster::new(Project::shipped("quickstart.yaml"));
    let expected = cluster.0.run(&["--cache", "local"]);
    let asks = ["--set", "slurm.time=10m", "--set", "cnn.slurm={partition: other, memory: 1G, cores: 2, bundle: 3}"];
    let report = cluster.run(&asks).exits(0).report();
    assert_eq!((report.ran(), report.digests()), (expected.ran(), expected.digests()));
    assert!(cluster.0.run(&[]).ran_nothing(), "no resource is in a key");

    let submitted = cluster.calls("sbatch");
    let trainings: Vec<_> = submitted
        .iter()
        .filter(|call| call.contains("--partition=other --time=10 --mem=1024M --cpus-per-task=2"))
        .collect();
    assert!(!trainings.is_empty() && trainings.iter().all(|call| !call.contains("--array=0-0")), "{submitted:?}");
    assert!(submitted.len() < report.0.len() && submitted.iter().all(|call| call.contains("--time=10")));
    assert!(cluster.calls("sacct").is_empty() && cluster.0.files(".shmake/v1/jobs").is_empty());
}

#[test]
#[ignore = "needs .ci/servers"]
fn jobs_report_failures_heal_damage_and_need_no_remote() {
    let cluster = Cluster::new(Project::tones(PIPELINE));
    let expected = cluster.0.run(&["--cache", "local", "--remote", "lab", "--push", "--set", "epochs=2"]);
    assert_eq!(cluster.run(&["--remote", "lab"]).exits(0).report().ran(), ["net", "scores"]);
    for path in cluster.0.files(".shmake/v1/blobs") {
        std::fs::write(&path, vec![0; path.metadata().unwrap().len() as usize]).unwrap();
    }
    let healed = cluster.run(&["--set", "epochs=2"]).exits(0).says(&["damaged"]);
    assert_eq!(healed.report().digests(), expected.digests());
    cluster.run(&["--set", "windows.length=500"]).exits(1).says(&["`length` is 500 samples", "--set windows.length"]);
    cluster
        .run(&["--set", "epochs=1", "--set", "net.slurm.partition=none"])
        .exits(1)
        .says(&["`sbatch` failed", "partition"]);
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_job_that_is_killed_is_reported_with_its_log_or_tried_again() {
    let cluster = Cluster::new(Project::tones(GATED));
    let kill = |job: String| Ended::from(cluster.0.program("scancel").arg(job).output().unwrap()).exits(0);
    let (child, array) = cluster.start_gated(&[]);
    kill(array.clone());
    ended(child)
        .exits(1)
        .says(&[&format!("its Slurm job {array}_1 was cancelled"), "1.log, ends:\n    running slow[copy=2]"]);

    std::fs::remove_dir_all(cluster.0.path(".shmake/v1/jobs")).unwrap();
    let (child, array) = cluster.start_gated(&["--retries", "1"]);
    kill(format!("{array}_0"));
    eventually(|| cluster.calls("sbatch").len() == 4);
    cluster.0.write("go", "");
    let done = ended(child).exits(0).says(&["trying again (1 of 1)"]);
    assert_eq!(done.report().ran(), ["slow[copy=1]", "slow[copy=2]"]);
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_job_that_runs_out_of_time_says_so_after_few_polls() {
    let cluster = Cluster::new(Project::tones(GATED));
    cluster.run(&["--set", "slurm.time=1m"]).exits(1).says(&[
        "ran out of time (TIMEOUT)",
        "DUE TO TIME LIMIT",
        "raise `time`",
    ]);
    assert!(cluster.calls("squeue").len() < 15);
}

/// Starts a command, and waits until it has found the jobs of [`GATED`].
fn pick_up(cluster: &Cluster) -> Child {
    let (mut child, mut said) = (cluster.start(&[]), String::new());
    BufReader::with_capacity(1, child.stderr.as_mut().unwrap()).read_line(&mut said).unwrap();
    assert_eq!(said, "picked up 2 tasks from Slurm's queue\n");
    child
}

fn send(cluster: &Cluster, signal: &str, child: &Child) {
    let sent = cluster.0.program("sh").args(["-c", "kill -s $0 $1", signal, &child.id().to_string()]).status();
    assert!(sent.unwrap().success());
}

fn ended(child: Child) -> Ended {
    child.wait_with_output().unwrap().into()
}

#[test]
#[ignore = "needs .ci/servers"]
fn ctrl_c_cancels_in_one_call_but_not_the_jobs_of_another_command() {
    let cluster = Cluster::new(Project::tones(GATED));
    let (owner, array) = cluster.start_gated(&[]);
    let onlooker = pick_up(&cluster);
    send(&cluster, "INT", &onlooker);
    ended(onlooker).exits(130);
    assert!(cluster.calls("scancel").is_empty());
    send(&cluster, "INT", &owner);
    ended(owner).exits(130).says(&["cancelled"]);
    assert_eq!(cluster.calls("scancel").len(), 1);
    eventually(|| cluster.states(&array) == ["CANCELLED"; 2]);
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_restarted_coordinator_picks_up_running_jobs() {
    let cluster = Cluster::new(Project::tones(GATED));
    let (mut first, _) = cluster.start_gated(&[]);
    first.kill().unwrap();
    first.wait().unwrap();
    let second = pick_up(&cluster);
    cluster.0.write("go", "");
    assert_eq!(ended(second).exits(0).report().ran().len(), 2);
    assert_eq!(cluster.calls("sbatch").len(), 2, "one for `records` and one for `slow`");
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_second_command_gets_the_results_of_jobs_whose_answers_are_gone() {
    let cluster = Cluster::new(Project::tones(GATED));
    let (owner, _) = cluster.start_gated(&[]);
    let onlooker = pick_up(&cluster);
    send(&cluster, "STOP", &onlooker);
    cluster.0.write("go", "");
    let first = ended(owner);
    send(&cluster, "CONT", &onlooker);
    assert_eq!(ended(onlooker).exits(0).report().digests(), first.exits(0).report().digests());
}
