//! What an earlier build left in `stored/` must open. Nothing here compares computed bits, which processors differ in.
//!
//! If a kind's version rises, its cached results rightly stop being used. Then, in that folder: delete `cache`, run
//! `shmake run` and `shmake lock` with `--cache cache`, and keep only its `records` and `blobs`. Never write the model anew.

use serde_json::json;

use crate::project::{Project, STUDY, repository, score};

fn stored() -> Project {
    let (project, folder) = (Project::new(""), repository().join("tests/cli/stored"));
    for path in project.files(folder.to_str().unwrap()) {
        project.write(path.strip_prefix(&folder).unwrap().to_str().unwrap(), std::fs::read(&path).unwrap());
    }
    project
}

#[test]
fn a_stored_cache_serves_every_result_and_new_stages() {
    let project = stored();
    assert!(project.run(&["--cache", "cache"]).ran_nothing());
    assert_eq!(score(&project.show(&["scores", "--cache", "cache"]), "accuracy", &[]), 1.0);
    project.shmake(&["cache", "verify", "--cache", "cache"]).exits(0);
    project.shmake(&["report", STUDY, "--cache", "cache", "-o", "report.html"]).exits(0);

    project.write(STUDY, project.read(STUDY) + "  again: {kind: predict, input: windows, model: net}\n");
    let ended = project.shmake(&["run", STUDY, "--json", "--cache", "cache"]).exits(0);
    assert!(ended.report().ran() == ["again"] && !ended.stderr.contains("damaged"));
}

#[test]
fn a_stored_lock_file_says_what_the_stored_cache_holds() {
    let project = stored();
    let old = project.read("study.lock");
    project.shmake(&["lock", STUDY, "--cache", "cache"]).exits(0);
    assert_eq!(project.read("study.lock"), old);
    project.shmake(&["verify", STUDY, "windows", "folds", "--cache", "cache"]).exits(0);
}

#[test]
fn a_stored_model_predicts_raw_files() {
    let project = stored();
    for state in ["low", "high"] {
        project.write("new.csv", crate::project::tone("new", if state == "low" { 0.06 } else { 0.3 }));
        let printed = project.shmake(&["predict", "model.safetensors", "new.csv", "--pool", "--json"]).exits(0).stdout;
        assert_eq!(serde_json::from_str::<serde_json::Value>(&printed).unwrap()[0]["predicted"], json!(state));
    }
}
