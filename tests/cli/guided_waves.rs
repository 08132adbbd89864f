//! The weld-crack studies in miniature, their pictures, and `predict`.

use serde_json::{Value, json};

use crate::project::{PIPELINE, Project, STUDY, score};

fn with_settings<'a>(first: &[&'a str], settings: &[&'a str]) -> Vec<&'a str> {
    first.iter().copied().chain(settings.iter().flat_map(|setting| ["--set", setting])).collect()
}

#[test]
fn the_weld_crack_study_runs_in_miniature() {
    let project = Project::shipped("weld-crack.yaml");
    project.edit(STUDY, "duration: 130e-6", "duration: 65e-6");
    let small =
        ["grid=0.0008", "sensors={radius: 0.035, count: 4}", "lengths=[0.01, 0.02]", "angles=[0, 45]", "epochs=20"];
    project.run(&with_settings(&[], &small));
    let show = |stage| project.show(&with_settings(&[stage], &small));
    let scores = show("scores");
    assert!(
        score(&scores, "mae", &[("training", json!("adam")), ("network", json!("joint")), ("target", json!("angle"))])
            > 0.0
    );
    assert!(show("tomograms").iter().all(|row| row["miss"].as_f64().unwrap() < 0.015));
    let estimates = show("estimate");
    assert_eq!(
        Vec::from_iter(estimates.iter().map(|row| row["actual"].as_f64().unwrap())),
        [0.02, 0.0, 0.02, 0.0].repeat(3)
    );
    assert!(estimates.iter().all(|row| row["min"].as_f64() < row["predicted"].as_f64()));

    project.shmake(&with_settings(&["export", STUDY, "tomograms", "all.png"], &small)).exits(0);
    let file = std::io::BufReader::new(std::fs::File::open(project.path("all.png")).unwrap());
    let mut picture = png::Decoder::new(file).read_info().unwrap();
    let mut pixels = vec![0; picture.output_buffer_size().unwrap()];
    picture.next_frame(&mut pixels).unwrap();
    assert!(std::collections::HashSet::<&[u8]>::from_iter(pixels.chunks(3)).len() > 100);
    project.shmake(&with_settings(&["export", STUDY, "changes", "no.png"], &small)).exits(2).says(&["no tomograms"]);
}

#[test]
fn a_crack_off_the_centre_is_found_and_one_that_is_not_heard_changes_nothing() {
    let project = Project::shipped("weld-location.yaml");
    project.edit(STUDY, "radius: 0.1", "radius: 0.05");
    project.edit(STUDY, "duration: 130e-6", "duration: 75e-6");
    project.edit(STUDY, "length: 0.02", "length: 0.01");
    let near = ["grid=0.0008", "counts=[12]", "x=0.02", "y=-0.012"];
    project.run(&with_settings(&[], &near));
    assert!(project.show(&with_settings(&["tomograms"], &near))[0]["miss"].as_f64().unwrap() < 0.008);

    let far = ["grid=0.0008", "counts=[3]", "x=0.3", "y=0", "signals.noise=0", "signals.scatter={}"];
    project.run(&with_settings(&[], &far));
    project.shmake(&with_settings(&["export", STUDY, "changes", "sdc.csv"], &far)).exits(0);
    assert_eq!(project.read("sdc.csv").lines().filter(|line| line.ends_with(",0.0")).count(), 3);
}

#[test]
fn predict_applies_networks_to_new_records_and_never_to_those_they_were_fitted_on() {
    let more = "  fresh:   {kind: load, files: 'new/*.csv', rate: 64}
  cut:     {kind: window, input: fresh, length: 32}
  guesses: {kind: predict, input: cut, model: net}
  again:   {kind: predict, input: noisy, model: net}\n";
    let project = Project::tones(&format!("{PIPELINE}{more}").replace("epochs: 3", "epochs: 20"));
    project.write("new/a.csv", crate::project::tone("a", 0.3));
    project.shmake(&["run", STUDY]).exits(0).says(&["caution: again", "fitted on the same samples"]);
    let guesses = project.show(&["guesses"]);
    assert!(guesses.len() == 4 && guesses.iter().all(|row| row["predicted"] == "high" && row["actual"].is_null()));
    let tested: Vec<Value> = project.show(&["net"]).into_iter().filter(|row| row["role"] == "test").collect();
    assert_eq!(project.show(&["again"]), tested);
    assert!(project.status(&["--set", "epochs=21"]).contains("guesses: after net"));

    let copies = ["run", STUDY, "guesses", "--set", "fresh.files=data/*/*.csv", "--set", "folds.test=0"];
    project.shmake(&copies).exits(1).says(&["64 rows cannot be predicted"]);
    project.shmake(&["run", STUDY, "--set", "cut.length=16"]).exits(1).says(&["trained on 32 samples"]);
    let pooled =
        "  pooled: {kind: ensemble, input: net, per: record}\n  bad: {kind: predict, input: cut, model: pooled}\n";
    project.write(STUDY, project.read(STUDY) + pooled);
    project.shmake(&["check", STUDY]).exits(2).says(&["`pooled` has predictions, but no networks"]);
    project.edit(STUDY, "  cut: ", "  centred: {kind: detrend, input: fresh}\n  cut: ");
    let unlike = "passes through `centred` (detrend) where the training rows passed through nothing";
    project.shmake(&["check", STUDY, "--set", "cut.input=centred"]).exits(2).says(&[unlike]);
}

#[test]
fn predict_knows_records_by_their_samples_and_their_group_and_not_by_their_name() {
    let project = Project::tones(
        "stages:
  records: {kind: load, files: 'data/{state}/{specimen}.csv', rate: 64}
  folds:   {kind: leave-one-out, input: records, by: specimen}
  net:     {kind: train, input: records, split: folds, target: state, model: [], epochs: 1}
  fresh:   {kind: load, files: 'new/*/{specimen}.csv', rate: 64}
  guesses: {kind: predict, input: fresh, model: net}",
    );
    project.write("new/low/3.csv", crate::project::tone("same specimen", 0.1));
    project.write("new/low/8.csv", crate::project::tone("new specimen", 0.1));
    project.write("new/low/9.csv", project.read("data/high/5.csv"));
    let folds = |settings: &[&str], record: &str| {
        project.run(&with_settings(&[], settings));
        let rows = project.show(&with_settings(&["guesses"], settings));
        Vec::from_iter(rows.iter().filter(|row| row["record"] == record).map(|row| row["fold"].as_u64().unwrap()))
    };
    assert_eq!(
        (folds(&[], "low/3.csv"), folds(&[], "low/8.csv").len(), folds(&[], "low/9.csv")),
        (vec![3], 8, vec![5])
    );
    assert_eq!(folds(&["folds.by=record"], "low/3.csv").len(), 16);
}

#[test]
fn predict_knows_a_specimen_although_another_label_agreed_with_it_in_training() {
    let project = Project::new(
        "stages:
  records: {kind: load, files: 'data/{day}/{specimen}/{state}.csv', rate: 64}
  folds:   {kind: leave-one-out, input: records, by: specimen}
  net:     {kind: train, input: records, split: folds, target: state, model: [], epochs: 1}
  fresh:   {kind: load, files: 'new/{day}/{specimen}.csv', rate: 64}
  guesses: {kind: predict, input: fresh, model: net}",
    );
    let old = (0..3).flat_map(|n| ["low", "high"].map(|state| format!("data/{n}/{n}/{state}.csv")));
    old.chain(["new/9/1.csv".into()]).for_each(|name| project.write(&name, crate::project::tone(&name, 0.1)));
    project.run(&[]);
    assert_eq!(Vec::from_iter(project.show(&["guesses"]).iter().map(|row| row["fold"].clone())), [1]);
}
