//! Checks against other people's code and data.

use serde_json::json;

use crate::project::{Ended, Project, STUDY, repository, score};

pub fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("this test needs {name}; see .ci/run"))
}

pub fn python(script: &str) {
    let mut command = Project::new("").program(&setting("SHMAKE_PYTHON"));
    command.current_dir(repository()).arg(format!("tests/reference/{script}")).arg(env!("CARGO_BIN_EXE_shmake"));
    print!("{}", Ended::from(command.output().unwrap()).exits(0).stdout);
}

#[test]
#[ignore = "needs Python"]
fn signal_stages_match_scipy() {
    python("signals.py");
}

#[test]
#[ignore = "needs Python"]
fn scores_and_tests_match_scikit_learn_and_scipy() {
    python("scores.py");
}

#[test]
#[ignore = "needs measured data"]
fn the_frame_study_runs_on_measured_records() {
    let project = Project::shipped("frame.yaml");
    let data = format!("data={}/data/frame3-adxl345", setting("SHMAKE_SHARED"));
    let with = |more: &[&'static str]| [&["--set", &*data], more].concat();
    let unfiltered = [&["run", STUDY], &with(&["--set", "records.exclude=[]"])[..]].concat();
    project.shmake(&unfiltered).exits(1).says(&["2 records failed", "_164225.csv:", "_165851.csv:"]);

    project.run(&with(&[]));
    let scores = project.show(&with(&["scores"]));
    let accuracy = score(&scores, "accuracy", &[("source", json!("fused")), ("noise", json!(0.0))]);
    assert!(accuracy > 0.95, "PyTorch gets 0.99 to 1, and this {accuracy}");
    assert!(project.run(&with(&[])).ran_nothing());
    let longer = with(&["--set", "cnn.epochs=21"]);
    assert!(project.status(&longer).contains("cnn[view=svd]: epochs 20 -> 21"));
    assert_eq!(project.run(&longer).ran(), ["cnn[view=history]", "cnn[view=svd]", "fused", "scores", "shortcut"]);

    let shown = project.shmake(&[&["run", STUDY], &with(&[])[..]].concat()).exits(0);
    shown
        .says(&["caution: shortcut: the baseline `offsets` (accuracy 1 for `state`) does at least as well as `fused`"]);
}

#[test]
#[ignore = "needs Python"]
fn guided_waves_match_their_closed_forms_and_tomograms_match_numpy() {
    python("waves.py");
}

#[test]
#[ignore = "needs Python"]
fn regression_matches_pytorch_and_scikit_learn() {
    python("regression.py");
}

#[test]
#[ignore = "needs Python and measured data"]
fn sdc_matches_numpy_on_measured_waves() {
    python("delamination.py");
}

#[test]
#[ignore = "needs measured data"]
fn the_delamination_study_tests_each_temperature_on_networks_trained_at_the_other() {
    let project = Project::shipped("delamination.yaml");
    let data = format!("data={}/data/lamb-delamination", setting("SHMAKE_SHARED"));
    project.run(&["--set", &data]);
    let rows = project.show(&["network[baseline=matched]", "--set", &data]);
    assert_eq!(rows.len(), 70 * 20);
    assert!(rows.iter().all(|row| (row["fold"] == 0) == (row["temperature_c"] == "20")));
}

#[test]
#[ignore = "needs Python"]
fn filters_and_joins_match_scipy_and_pandas() {
    python("filters.py");
}

#[test]
#[ignore = "needs Python"]
fn the_modes_of_simulated_frames_are_found() {
    python("modes.py");
}

#[test]
#[ignore = "needs measured data"]
fn palisadens_three_modes_are_found_from_the_band_alone() {
    let project = Project::new(&format!(
        "stages:
  records: {{kind: load, files: '{}/data/palisaden-ambient/*.npy', rate: 100}}
  modes:   {{kind: modal, matrix: {{method: [fdd, efdd, ssi-cov]}}, input: records, method: '${{method}}', band: [1, 4]}}",
        setting("SHMAKE_SHARED")
    ));
    project.run(&[]);
    for method in ["fdd", "efdd", "ssi-cov"] {
        let rows = project.show(&[&format!("modes[method={method}]")]);
        let found: Vec<f64> = rows.iter().map(|row| row["frequency"].as_f64().unwrap()).collect();
        let is_found = |published: &f64| found.iter().any(|found| (found / published - 1.0).abs() < 0.01);
        assert!([1.8821, 2.4212, 2.6885].iter().all(is_found) && found.len() <= 5, "{method}: {found:?}");
    }
}
