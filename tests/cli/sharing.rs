//! Remotes, and caches that several people use. `servers.rs` repeats the main cases on a real S3 server.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::path::PathBuf;

use shmake_cache::Digest;

use crate::project::{Ended, PIPELINE, Project, Report, STUDY, tone};

/// A project whose results are in the folder `lab`, and not in its own cache.
fn pushed() -> (Project, Report) {
    let project = Project::tones(PIPELINE);
    let expected = project.run(&["--cache", "first", "--remote", "lab", "--push"]);
    (project, expected)
}

fn entries(project: &Project, folder: &str) -> Vec<PathBuf> {
    project
        .files(&format!("{folder}/v1/blobs"))
        .into_iter()
        .chain(project.files(&format!("{folder}/v1/records")))
        .collect()
}

#[test]
fn a_warm_remote_gives_records_first_and_only_the_blobs_that_are_needed() {
    let (project, expected) = pushed();
    project.status(&["--check", "--remote", "lab"]);
    assert!(!project.path(".shmake").exists());
    let blobs = || project.files(".shmake/v1/blobs").len();

    let second = project.run(&["--remote", "lab"]);
    assert_eq!((second.with("fetched").len(), second.digests()), (6, expected.digests()));
    assert_eq!(blobs(), 1, "the scores");
    project
        .shmake(&["cache", "push", STUDY, "--remote", "other"])
        .exits(1)
        .says(&["neither here nor there", "cache pull"]);
    assert!(project.run(&[]).ran_nothing(), "what was fetched stands without the remote");

    assert_eq!(project.run(&["--remote", "lab", "--set", "scores.by=noise"]).ran(), ["scores"]);
    let is_fetched =
        |blob: &PathBuf| project.path("lab").join(blob.strip_prefix(project.path(".shmake")).unwrap()).exists();
    let fetched = project.files(".shmake/v1/blobs").into_iter().filter(is_fetched).count();
    assert_eq!(fetched, 2, "the predictions too, but no signals and no model");
}

#[test]
fn a_new_file_costs_a_colleague_that_file_alone() {
    let (project, _) = pushed();
    project.write("data/low/8.csv", tone("new", 0.06));
    assert!(project.status(&["--remote", "lab"]).contains("(1 of 17 records)"));
    let report = project.run(&["--remote", "lab", "noisy"]);
    assert_eq!(report.task("noisy")["records"], serde_json::json!({"ran": 1, "cached": 16}));
    assert_eq!(project.files(".shmake/v1/blobs").len(), 3, "the new record's parts");
    assert!(project.run(&["--remote", "lab", "noisy"]).ran_nothing());
    assert_eq!(project.run(&["--remote", "lab"]).digests(), project.run(&["--cache", "alone"]).digests());
}

#[test]
fn a_remote_is_written_only_by_a_push_and_a_pull_makes_it_needless() {
    let (project, _) = pushed();
    let (before, longer) = (project.files("lab"), ["--remote", "lab", "--set", "epochs=4"]);
    let expected = project.run(&longer);
    assert_eq!(project.files("lab"), before);
    let cache =
        |verb: &str, more: &[&str]| project.shmake(&[&["cache", verb, STUDY], &longer[..], more].concat()).exits(0);
    cache("push", &[]).says(&["pushed 2 records"]);
    cache("push", &[]).says(&["pushed 0 records and 0 blobs"]);
    cache("pull", &["--cache", "third"]);
    project.shmake(&["cache", "pull", "--cache", "all", "--remote", "lab"]).exits(0);
    assert_eq!(project.files("all/v1/blobs").len(), project.files("lab/v1/blobs").len());

    let ended =
        project.shmake(&["run", STUDY, "--json", "--cache", "third", "--set", "epochs=4", "--force", "net"]).exits(0);
    assert_eq!(
        (ended.report().ran(), ended.report().task("net")["digest"].clone()),
        (vec!["net"], expected.task("net")["digest"].clone())
    );
    project.shmake(&["run", STUDY, "--push"]).exits(2).says(&["there is no remote", "--remote"]);
}

#[test]
fn damage_on_a_remote_gives_a_warning_and_the_right_result_and_a_push_mends_it() {
    for (store, harm) in
        [("blobs", "flip"), ("blobs", "cut"), ("blobs", "delete"), ("records", "flip"), ("records", "cut")]
    {
        let (project, expected) = pushed();
        for path in project.files(&format!("lab/v1/{store}")) {
            let mut bytes = std::fs::read(&path).unwrap();
            let middle = bytes.len() / 2;
            if harm == "flip" {
                bytes[middle] ^= 1
            } else {
                bytes.truncate(middle)
            }
            if harm == "delete" { std::fs::remove_file(path) } else { std::fs::write(path, bytes) }.unwrap();
        }
        let ended = project
            .shmake(&["run", STUDY, "--json", "--remote", "lab"])
            .exits(0)
            .says(&["warning: the remote lab has a damaged"]);
        assert_eq!(ended.report().digests(), expected.digests(), "{harm} {store}");
        assert!(ended.report().ran().contains(&"net"));

        project.shmake(&["cache", "push", STUDY, "--remote", "lab"]).exits(0);
        project.shmake(&["cache", "verify", "--cache", "lab"]).exits(0);
        assert!(project.run(&["--cache", "third", "--remote", "lab"]).ran().is_empty(), "{harm} {store}");
    }
}

#[cfg(unix)]
#[test]
fn a_forced_result_replaces_the_remotes_and_an_unforced_one_does_not() {
    let project = Project::tones(
        "stages:
  records: {kind: load, files: data/low/0.csv, rate: 64}
  mine: {kind: command, input: records, gives: table, together: true, run: [sh, -c, 'cp $RESULT $SHMAKE_OUTPUT']}
  old: {kind: split, input: records, by: time, test: 0.5}
  new: {kind: split, input: records, by: time}",
    );
    project.run(&["old", "new"]);
    let run = |result: &str, args: &[&str]| {
        let file = project.path(&format!("{result}.parquet"));
        project.shmake(&["export", STUDY, result, file.to_str().unwrap()]).exits(0);
        let mut command = project.command(&[&["run", STUDY, "mine", "--json"], args].concat());
        Ended::from(command.env("RESULT", file).output().unwrap()).exits(0).report().task("mine")["digest"].clone()
    };
    let old = run("old", &["--cache", "a", "--remote", "lab", "--push"]);
    let new = run("new", &["--cache", "b"]);
    run("new", &["--cache", "b", "--remote", "lab", "--push"]);
    assert!(old != new && run("new", &["--cache", "c", "--remote", "lab"]) == old);
    run("new", &["--cache", "b", "--remote", "lab", "--push", "--force"]);
    assert_eq!(run("old", &["--cache", "d", "--remote", "lab"]), new);
}

#[test]
fn a_deleted_record_is_computed_again_and_a_damaged_local_blob_is_fetched() {
    let (project, expected) = pushed();
    let key = expected.task("net")["key"].as_str().unwrap();
    std::fs::remove_file(project.path(&format!("lab/v1/records/{}/{key}", &key[..2]))).unwrap();
    let report = project.run(&["--remote", "lab"]);
    assert_eq!((report.ran(), report.digests()), (vec!["net"], expected.digests()));

    project
        .files("first/v1/blobs")
        .iter()
        .for_each(|path| std::fs::write(path, vec![0; path.metadata().unwrap().len() as usize]).unwrap());
    let report = project.run(&["--cache", "first", "--remote", "lab", "--force", "net"]);
    assert_eq!((report.ran(), &report.task("net")["digest"]), (vec!["net"], &expected.task("net")["digest"]));
}

#[test]
fn a_record_from_a_remote_cannot_name_a_path() {
    let (project, expected) = pushed();
    let key = expected.task("scores")["key"].as_str().unwrap();
    let name = format!("lab/v1/records/{}/{key}", &key[..2]);
    let mut record: serde_json::Value = serde_json::from_str(&project.read(&name)[65..]).unwrap();
    let seal = |record: &serde_json::Value| {
        let body = record.to_string();
        format!("{}\n{body}", Digest::of(&[&key.parse::<Digest>().unwrap().0, body.as_bytes()].concat()))
    };
    assert_eq!(seal(&record), project.read(&name), "the test can seal a record");
    record["blobs"][0]["file"] = "../../../study.yaml".into();
    project.write(&name, seal(&record));
    let ended =
        project.shmake(&["run", STUDY, "--json", "--remote", "lab"]).exits(0).says(&["damaged or missing record"]);
    assert_eq!((ended.report().ran(), ended.report().digests()), (vec!["scores"], expected.digests()));
    assert_eq!(project.read(STUDY), PIPELINE);
}

const CREDENTIALS: [(&str, &str); 3] =
    [("AWS_ACCESS_KEY_ID", "hush-id"), ("AWS_SECRET_ACCESS_KEY", "hush-key"), ("AWS_SESSION_TOKEN", "hush-token")];

/// Runs shmake with an S3 remote on a port of the test's own.
fn against(project: &Project, server: &str, args: &[&str]) -> Ended {
    let mut command = project.command(&[args, &["--remote", "s3://lab/cache"]].concat());
    command.env_clear().env("AWS_ENDPOINT_URL", format!("http://{server}")).envs(CREDENTIALS);
    command.output().unwrap().into()
}

/// A server that answers each request with what `answer` makes of it, and hangs up.
fn serve(answer: impl Fn(&str) -> Vec<u8> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut request = [0; 4096];
            let size = stream.read(&mut request).unwrap_or(0);
            let _ = stream.write_all(&answer(&String::from_utf8_lossy(&request[..size])));
        }
    });
    address
}

fn response(status: &str, length: usize, body: &[u8]) -> Vec<u8> {
    let head = "Connection: close\r\nETag: \"1\"\r\nLast-Modified: Mon, 01 Jan 2024 00:00:00 GMT";
    [format!("HTTP/1.1 {status}\r\n{head}\r\nContent-Length: {length}\r\n\r\n").as_bytes(), body].concat()
}

#[test]
fn a_remote_that_is_absent_hangs_up_or_stays_silent_does_not_stop_a_run() {
    let project = Project::tones(PIPELINE);
    let expected = project.run(&["--cache", "alone"]);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let rude = serve(|_| Vec::new());
    let ends = [
        project.shmake(&["run", STUDY, "--json", "--push", "--cache", "a", "--remote", "unmounted/lab"]),
        against(&project, &rude, &["run", STUDY, "--json", "--push", "--cache", "b"]),
        against(
            &project,
            &silent.local_addr().unwrap().to_string(),
            &["run", STUDY, "--json", "--push", "--cache", "c"],
        ),
    ];
    for ended in ends {
        let ended = ended.exits(0).says(&["the push failed"]);
        assert_eq!(ended.stderr.matches("going on without the remote").count(), 1, "{}", ended.stderr);
        assert_eq!(ended.report().digests(), expected.digests());
    }
    assert!(!project.path("unmounted").exists());
    against(&project, &rude, &["cache", "push", STUDY, "--cache", "b"]).exits(1).says(&["the remote s3://lab/cache"]);
}

#[test]
fn a_remote_that_drops_in_the_middle_of_a_blob_leaves_no_entry() {
    let (project, expected) = pushed();
    let lab = project.path("lab");
    let server = serve(move |request| {
        let entry = request.split(' ').nth(1).unwrap_or("").trim_start_matches("/lab/cache/");
        match std::fs::read(lab.join(entry)) {
            Ok(bytes) => {
                response("200 OK", bytes.len(), &bytes[..bytes.len() / if entry.contains("blobs") { 2 } else { 1 }])
            }
            Err(_) => response("404 Not Found", 0, b""),
        }
    });
    assert_eq!(
        against(&project, &server, &["run", STUDY, "--json", "noisy"]).exits(0).report().with("fetched").len(),
        3
    );
    let ended = against(&project, &server, &["run", STUDY, "--json"]).exits(0).says(&["going on without the remote"]);
    assert_eq!(ended.report().digests(), expected.digests());
    assert!(project.files(".shmake/v1/tmp").is_empty());
    project.shmake(&["cache", "verify"]).exits(0);
}

#[test]
fn credentials_appear_in_no_message_or_file() {
    let project = Project::tones(PIPELINE);
    for (status, code) in
        [("403 Forbidden", "<Code>SignatureDoesNotMatch</Code>"), ("400 Bad Request", ""), ("500 Oops", "")]
    {
        // As S3 does when it refuses a signature, the server quotes the request.
        let server = serve(move |request| {
            assert!(request.contains("hush-token"));
            let body = format!("{code}{request}");
            response(status, body.len(), body.as_bytes())
        });
        let ended = against(&project, &server, &["run", STUDY, "--json", "--push"]).exits(0).says(&["the push failed"]);
        assert!(!format!("{ended:?}").contains("hush"), "{ended:?}");
        assert!(
            ended.stderr.contains(if code.is_empty() { &status[..3] } else { "SignatureDoesNotMatch" }),
            "{ended:?}"
        );
    }
    against(&project, &serve(|_| Vec::new()), &["lock", STUDY]).exits(0);
    against(&project, &serve(|_| Vec::new()), &["report", STUDY, "-o", "report.html"]).exits(0);
    for path in project.files("") {
        assert!(!String::from_utf8_lossy(&std::fs::read(&path).unwrap()).contains("hush"), "{}", path.display());
    }
    let ended = project
        .shmake(&["status", STUDY, "--remote", "s3://id:hush@lab/cache"])
        .exits(2)
        .says(&["AWS_SECRET_ACCESS_KEY"]);
    assert!(!ended.stderr.contains("hush"));
}

#[cfg(unix)]
mod permissions {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    use super::*;

    /// Every file and folder, the given one too.
    fn tree(project: &Project, folder: &str) -> std::collections::BTreeSet<PathBuf> {
        let (files, top) = (project.files(folder), project.path(folder));
        files
            .iter()
            .flat_map(|file| file.ancestors().take_while(|path| path.starts_with(&top)))
            .map(PathBuf::from)
            .collect()
    }

    #[test]
    fn a_read_only_cache_is_read_without_a_write_chmod_or_touch() {
        let (project, expected) = pushed();
        let both = || tree(&project, "first").into_iter().chain(tree(&project, "lab"));
        let set_modes = |change: fn(u32) -> u32| {
            both().for_each(|path| {
                std::fs::set_permissions(&path, PermissionsExt::from_mode(change(path.metadata().unwrap().mode())))
                    .unwrap()
            });
        };
        // Without them, any run would want to write its notes.
        ["notes", "uses"]
            .iter()
            .for_each(|notes| std::fs::remove_dir_all(project.path("first/v1").join(notes)).unwrap());
        set_modes(|mode| mode & !0o222);
        let stamps = || {
            both()
                .map(|path| (path.metadata().map(|file| (file.ctime(), file.ctime_nsec())).unwrap(), path))
                .collect::<Vec<_>>()
        };
        let before = stamps();
        assert!(project.run(&["--cache", "first"]).ran_nothing());
        assert!(!project.show(&["scores", "--cache", "first"]).is_empty());
        assert_eq!(project.run(&["--remote", "lab"]).digests(), expected.digests());
        assert_eq!(project.run(&["--remote", "lab", "--set", "epochs=4"]).ran(), ["net", "scores"]);
        assert_eq!(stamps(), before);
        set_modes(|mode| mode | 0o200);
    }

    #[test]
    fn what_is_made_in_a_group_folder_is_the_groups_under_any_umask_and_elsewhere_is_not() {
        for umask in ["022", "077"] {
            let project = Project::tones(PIPELINE);
            for (folder, mode) in [("group", 0o2770), ("lab", 0o770)] {
                std::fs::create_dir(project.path(folder)).unwrap();
                std::fs::set_permissions(project.path(folder), PermissionsExt::from_mode(mode)).unwrap();
            }
            let script = "umask $1; \"$0\" run study.yaml --cache group/cache --remote lab --push && \"$0\" run study.yaml --remote lab";
            Ended::from(
                project.program("sh").args(["-c", script, env!("CARGO_BIN_EXE_shmake"), umask]).output().unwrap(),
            )
            .exits(0);
            assert!(entries(&project, "lab").len() > 50);
            let mode = |path: &PathBuf| path.metadata().unwrap().mode();
            for path in tree(&project, "group").into_iter().chain(tree(&project, "lab")) {
                let wanted = if path.is_dir() { 0o070 } else { 0o060 };
                assert_eq!(mode(&path) & (wanted | 0o002), wanted, "{}", path.display());
            }
            assert!(tree(&project, ".shmake").iter().all(|path| mode(path) & 0o020 == 0));
        }
    }
}
