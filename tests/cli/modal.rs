//! `modal`, `track` and `detect` in a study.

use serde_json::json;

use crate::project::{Project, tone};

#[test]
fn a_new_file_costs_one_records_modes() {
    let project = Project::tones(
        "stages:
  records: {kind: load, files: 'data/{state}/*.csv', rate: 64}
  modes:   {kind: modal, input: records}
  tracks:  {kind: track, input: modes, baseline: {state: low}}",
    );
    project.run(&[]);
    project.write("data/low/8.csv", tone("8", 0.066));
    assert_eq!(project.run(&[]).task("modes")["records"], json!({"ran": 1, "cached": 16}));
    for row in project.show(&["tracks"]) {
        let expected = match (row["state"] == "low", row["record"] == "low/8.csv") {
            (false, _) => None,
            (true, is_new) => Some(64.0 * if is_new { 0.066 } else { 0.06 }),
        };
        // A tone is placed to a quarter of a line, and lines are 0.5 Hz apart.
        let found = row["frequency_1"].as_f64();
        assert!(found.zip(expected).map_or(found == expected, |(a, b)| (a - b).abs() < 0.125), "{row}");
    }
}

#[test]
fn the_monitoring_study_finds_scour_and_nothing_where_there_is_none() {
    let project = Project::shipped("monitoring.yaml");
    let small = ["--set", "records=80", "--set", "scour=0.25", "--set", "records.duration=400"];
    project.run(&small);
    let rate = |damage: &str, case: &str| {
        let cell = format!("alarms[damage={damage},weather=removed]");
        let rows = project.show(&[&[&*cell, "--output", "summary"], &small[..]].concat());
        rows.iter().find(|row| row["case"] == case && row["baseline"] == 0).unwrap()["rate"].as_f64().unwrap()
    };
    assert!(rate("real", "scoured") > 0.8);
    assert!(rate("none", "scoured") < 0.15 && rate("real", "intact") < 0.15);
}
