//! `filter`, `resample` and `join` in a study.

use serde_json::{Value, json};

use crate::project::{PIPELINE, Project, STUDY};

#[test]
fn the_rate_and_the_spans_travel_through_resampling() {
    let project = Project::tones(
        "stages:
  records: {kind: load, files: data/low/0.csv, rate: 64}
  slow:    {kind: resample, input: records, rate: 16}
  windows: {kind: window, input: slow, length: 16}
  spectra: {kind: fdd, input: windows, segment: 16}",
    );
    project.run(&[]);
    project.shmake(&["export", STUDY, "spectra", "spectra.csv"]).exits(0);
    let text = project.read("spectra.csv");
    let lines: Vec<Vec<f64>> =
        text.lines().skip(1).map(|line| line.split(',').skip(1).map(|cell| cell.parse().unwrap()).collect()).collect();
    // The tone is at 3.84 Hz.
    let peaks = lines.chunks(9).map(|row| &row.iter().max_by(|a, b| a[3].total_cmp(&b[3])).unwrap()[..3]);
    assert_eq!(peaks.collect::<Vec<_>>(), [[0.0, 64.0, 4.0], [64.0, 128.0, 4.0]]);
}

#[test]
fn a_filter_that_reaches_across_a_split_by_time_raises_a_caution() {
    let project = Project::tones(&format!("{PIPELINE}  smooth: {{kind: filter, input: records, high: 25}}\n"));
    let warns = |settings: &[&str]| {
        let settings = settings.iter().flat_map(|setting| ["--set", setting]);
        let args: Vec<&str> = ["run", STUDY].into_iter().chain(settings).collect();
        project.shmake(&args).exits(0).stderr.contains("caution: net: a `filter` or `resample` runs over whole")
    };
    assert!(!warns(&["windows.input=smooth"]));
    project.edit(STUDY, "stratify: state, test: 0.25, validation: 0.25", "by: time, test: 0.25");
    assert!(warns(&["windows.input=smooth"]));
    assert!(!warns(&["smooth.input=windows", "noisy.input=smooth"]));
}

fn joined(fields: &str, table: &str) -> Result<Vec<Value>, String> {
    let project = Project::new(&format!(
        "stages:
  records: {{kind: load, files: 'data/{{site}}/{{time}}.csv', rate: 1}}
  joined:  {{kind: join, input: records, table: weather.csv, {fields}}}"
    ));
    for name in ["north/20240301_0010", "north/20240301_0030", "south/20240301_0440"] {
        project.write(&format!("data/{name}.csv"), "x\n1\n3\n2\n");
    }
    project.write("weather.csv", table);
    let ended = project.shmake(&["run", STUDY]);
    if ended.code != Some(0) {
        return Err(ended.stderr);
    }
    Ok(project.show(&["joined"]).iter().map(|row| row["heat"].clone()).collect())
}

#[test]
fn join_takes_the_line_with_the_key_or_the_nearest_time_and_never_guesses() {
    let hourly = "Station 7\nTime;heat\n01.03.2024 01:00;2,5\n01.03.2024 00:00;1,5\n01.03.2024 02:00;3,5\n";
    assert!(joined("nearest: time", hourly).unwrap_err().contains("has time `20240301_0440`, within 3600 s"));
    assert_eq!(joined("nearest: time, within: 1e4", hourly).unwrap(), ["1.5", "1.5", "3.5"]);
    assert_eq!(joined("nearest: time, unmatched: drop", hourly).unwrap(), ["1.5", "1.5"]);

    let sites = "site,heat\nnorth,007\nnorth,007\nwest,1\nwest,2\n";
    assert_eq!(joined("by: site, unmatched: empty", sites).unwrap(), [json!("007"), json!("007"), Value::Null]);
    let twice = joined("by: site", &sites.replace("west", "south")).unwrap_err();
    assert!(twice.contains("weather.csv:5: this line fits the same rows as line 4"), "{twice}");
    assert!(joined("by: site", "site,time\nnorth,1\n").unwrap_err().contains("that the rows already use"));
}
