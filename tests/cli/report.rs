//! `shmake report`.

use crate::project::{PIPELINE, Project, STUDY, score, tone};

/// Writes `out.html` and the folder `figures`, and gives the page.
#[track_caller]
fn report(project: &Project, more: &[&str]) -> String {
    project.shmake(&[&["report", STUDY, "-o", "out.html", "--figures", "figures"], more].concat()).exits(0);
    project.read("out.html")
}

/// The lines of a figure's data, each with its cells by their columns' names.
fn data(project: &Project, name: &str) -> Vec<std::collections::HashMap<String, String>> {
    let mut reader = csv::Reader::from_path(project.path(&format!("figures/{name}.csv"))).unwrap();
    reader.deserialize().map(Result::unwrap).collect()
}

fn number(cell: &str) -> f64 {
    cell.parse().unwrap()
}

#[test]
fn the_figures_hold_the_numbers_of_the_results() {
    let project = Project::tones(&PIPELINE.replace("input: net}", "input: net, by: noise}").replace("0.1]", "3]"));
    project.run(&[]);
    let page = report(&project, &[]);
    let order = ["Findings</h2>", "Graph</h2>", "id=\"stage-records\"", "Methods</h2>", "Provenance</h2>"];
    assert!(order.map(|part| page.find(part).unwrap()).is_sorted());
    assert!(page.contains("windows of 32 samples") && page.contains("learning rate of 0.02"));
    assert!(page.contains(project.run(&[]).task("scores")["digest"].as_str().unwrap()));

    let (scores, drawn) = (project.show(&["scores"]), data(&project, "scores.headline"));
    let (guesses, points): (Vec<_>, Vec<_>) = drawn.iter().partition(|line| line["series"].contains("commonest"));
    assert_eq!(points.len(), 3);
    for point in points {
        let accuracy = score(&scores, "accuracy", &[("noise", number(&point["x"]).into())]);
        assert_eq!((number(&point["y"]), &*point["y_axis"]), (100.0 * accuracy, "accuracy (%)"));
    }
    assert!(guesses.len() == 3 && guesses.iter().all(|line| line["y"] == "50"));

    let cells = data(&project, "scores.confusion");
    let counted = project.show(&["scores", "--output", "confusion"]);
    assert_eq!(cells.len(), counted.len());
    for (cell, row) in cells.iter().zip(&counted) {
        assert!(row["actual"] == cell["y"] && row["predicted"] == cell["x"] && row["rows"] == number(&cell["value"]));
    }

    let mut roles =
        Vec::from_iter(data(&project, "folds.roles").iter().map(|it| format!("{} {}", it["y"], it["series"])));
    let split = project.show(&["folds"]);
    roles.sort();
    assert_eq!(
        roles,
        Vec::from_iter(split.iter().map(|it| format!("{} {}", it["record"], it["role"]).replace('"', "")))
    );

    let losses = data(&project, "net.losses").into_iter().filter(|line| line["series"] == "training");
    let history = project.show(&["net", "--output", "history"]);
    assert!(losses.map(|line| number(&line["y"])).eq(history.iter().map(|row| row["loss"].as_f64().unwrap())));

    for name in ["records.signals", "noisy.copies", "scores.headline"] {
        assert!(page.contains(name) && project.read(&format!("figures/{name}.svg")).contains("<polyline"));
        assert!(std::fs::read(project.path(&format!("figures/{name}.png"))).unwrap().starts_with(b"\x89PNG"));
    }
}

#[test]
fn a_long_record_is_thinned_without_losing_its_one_spike() {
    let project = Project::new("stages: {records: {kind: load, files: a.csv, rate: 1000}}");
    let sample = |at: usize| if at == 123_457 { "7.5\n" } else { ["0.5\n", "-0.5\n"][at % 2] };
    project.write("a.csv", (0..400_000).map(sample).collect::<String>());
    project.run(&[]);
    assert!(report(&project, &[]).len() < 40_000);
    let lines = data(&project, "records.signals");
    assert!(lines.len() < 9000 && lines.iter().any(|line| line["x"] == "123.457" && line["y"] == "7.5"));
}

#[test]
fn what_is_out_of_date_is_never_reported() {
    let project = Project::tones(PIPELINE);
    project.shmake(&["report", STUDY]).exits(3).says(&["the study is not up to date", "shmake run"]);
    project.run(&[]);
    project.shmake(&["report", STUDY, "--set", "epochs=4"]).exits(3).says(&["net: epochs 3 -> 4"]);
    assert!(!project.path("study.html").exists());

    let part = report(&project, &["noisy", "--set", "epochs=4"]);
    assert!(part.contains("This is part of the study") && !part.contains("stage-net") && !part.contains("accuracy"));
    project.shmake(&["report", STUDY, "-o", STUDY]).exits(2).says(&["end it in .html"]);
    project.shmake(&["report", STUDY]).exits(0).says(&["wrote study.html"]);
    project.write("data/low/0.csv", tone("other", 0.1));
    project.shmake(&["report", STUDY]).exits(3).says(&["records"]);
}

#[test]
fn lost_results_are_computed_again_for_the_same_figures() {
    let project = Project::tones(PIPELINE);
    project.run(&[]);
    let figures = |page: String| page[..page.find("Provenance</h2>").unwrap()].to_owned();
    let before = figures(report(&project, &[]));
    std::fs::remove_dir_all(project.path(".shmake/v1/blobs")).unwrap();
    assert!(figures(report(&project, &[])) == before);
}

#[test]
fn labels_stay_text() {
    let study = PIPELINE
        .replace("files: 'data/{state}/*.csv'", "index: index.csv")
        .replace("input: net}", "input: net, by: state}");
    let project = Project::tones(&format!("# </p><script>a</script>{study}"));
    let labels = ["=1<script>&\u{1}]]>", "[x](y)|\\input{z}_$%"];
    let line = |at: usize| format!("data/{}/{}.csv,{}\n", ["low", "high"][at % 2], at / 2, labels[at % 2]);
    project.write("index.csv", "file,state\n".to_owned() + &(0..16).map(line).collect::<String>());
    project.run(&[]);
    let page = report(&project, &[]);
    let svg = project.read("figures/records.signals.svg");
    for text in [&page, &svg] {
        assert!(text.contains("=1&lt;script&gt;&amp;\u{fffd}") && !text.contains("<script") && !text.contains('\u{1}'));
    }
    assert!(data(&project, "records.signals").iter().any(|line| line["lane"] == format!("'{}", labels[0])));
    let cells = data(&project, "scores.confusion");
    assert!(cells.iter().all(|line| !line.values().any(|cell| cell.starts_with('=')) && !line.contains_key("panel")));
    let [markdown, latex] = ["md", "tex"].map(|ending| project.read(&format!("figures/scores.table.{ending}")));
    assert!(
        markdown.contains(r"| =1\<script\>\&") && markdown.contains(r"| \[x\](y)\|\\input{z}\_\$% |"),
        "{markdown}"
    );
    assert!(
        latex.contains(r"& {[}x](y)\textbar{}\textbackslash{}input\{z\}\_\$\% &") && latex.contains(r"95\% interval"),
        "{latex}"
    );
}

#[test]
fn cells_that_score_by_different_columns_share_a_figure() {
    let project =
        Project::tones(&PIPELINE.replace("input: net}", "input: net, matrix: {cut: [noise, state]}, by: '${cut}'}"));
    project.run(&[]);
    report(&project, &[]);
    let drawn = data(&project, "scores.headline").into_iter().filter(|line| !line["series"].contains("commonest"));
    assert_eq!(drawn.count(), 3 + 2);
}

#[test]
fn a_sweep_gets_a_few_panels_and_more_on_request() {
    let project = Project::tones(
        &PIPELINE.replace("epochs: ${epochs}", "epochs: ${n}\n    matrix: {n: {from: 1, to: 12, step: 1}}"),
    );
    project.run(&[]);
    let panels = |more: &[&str]| {
        report(&project, more);
        let lines = data(&project, "scores.confusion");
        lines.chunk_by(|a, b| a["panel"] == b["panel"]).map(|run| run[0]["panel"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(panels(&[]), ["n=1", "n=7", "n=12"]);
    assert!(project.read("out.html").contains("Shown are 3 of 12 matrices"));
    assert_eq!(panels(&["--panels", "12"]).len(), 12);
}

#[test]
fn a_structure_is_drawn_with_its_damage_and_against_its_intact_case() {
    let project = Project::new(
        "stages:
  tube:
    kind: structure
    tube: {}
    cases: {sound: {}, cracked: {damage: {crack: {at: {near: [0, 0, 0.15]}, depth: 0.004}}}}
  records: {kind: simulate-load, input: tube, load: {half-sine: {at: shakerx, peak: 50, length: 0.002}}, sensors: [1x, 4x], rate: 3000, duration: 0.05}",
    );
    project.run(&[]);
    let page = report(&project, &[]);
    let layout = data(&project, "tube.layout");
    let height = |note: &str| number(&layout.iter().find(|line| line["note"] == note).unwrap()["y"]);
    // The sensors are at a fifth and four fifths of the length, and the crack half way.
    assert!((height("cracked") - (height("1x") + height("4x")) / 2.0).abs() < 1e-9 && height("4x") > height("1x"));
    let shifts = data(&project, "tube.frequencies");
    assert!(shifts.iter().all(|line| line["y"] == "cracked" && number(&line["x"]) <= 0.0));
    let first = project.show(&["tube"]).into_iter().find(|row| row["case"] == "sound").unwrap();
    assert!(page.contains(&format!("mode 1, {:.0} Hz", first["frequency"].as_f64().unwrap())));
}

#[test]
fn tomograms_show_the_sensors_and_both_places() {
    let project = Project::new(
        "stages:
  records: {kind: load, files: 'plates/{x}_{y}_{case}.csv', rate: 1}
  changes: {kind: sdc, input: records, baseline: {case: intact}}
  maps:    {kind: rapid, input: changes, sensors: [[0, 0], [0.2, 0], [0.2, 0.2], [0, 0.2]], actual: [x, y]}
  some:    {kind: select, input: maps, where: {case: cracked}}",
    );
    // Only the two diagonals change.
    project.write("plates/0_0_intact.csv", "1-2,1-3,2-4\n1,1,1\n2,2,2\n0,0,0\n");
    project.write("plates/0.13_0.14_cracked.csv", "1-2,1-3,2-4\n1,0,0\n2,1,1\n0,2,2\n");
    project.run(&[]);
    assert!(report(&project, &[]).contains("50\u{a0}mm"));
    let lines = data(&project, "maps.tomograms");
    let places = |name: &str| {
        let marks = lines.iter().filter(|line| line["series"] == name);
        Vec::from_iter(marks.map(|line| [number(&line["x"]).round(), number(&line["y"]).round()]))
    };
    assert_eq!([places("found"), places("true place")], [[[100.0, 100.0]], [[130.0, 140.0]]]);
    assert_eq!(places("sensor").len(), 4);
    let picture = |stage| {
        project.shmake(&["export", STUDY, stage, "maps.png"]).exits(0);
        std::fs::read(project.path("maps.png")).unwrap()
    };
    assert!(picture("some") == picture("maps"));
}

#[test]
fn the_monitoring_study_shows_its_modes_tracks_and_alarms() {
    let project = Project::shipped("monitoring.yaml");
    let small = [
        "alarms[damage=real]",
        "--set",
        "records=40",
        "--set",
        "records.duration=300",
        "--set",
        "alarms.false_alarms=0.2",
    ];
    project.run(&small);
    report(&project, &small);
    let raised = project.show(&small).into_iter().filter(|row| row["alarm"] == 1).count();
    assert_eq!(data(&project, "alarms.alarms").iter().filter(|line| line["series"] == "alarm").count(), raised);
    assert!(data(&project, "modes.spectrum").iter().any(|line| line["series"] == "mode"));
    assert!(data(&project, "modes.stabilisation").iter().any(|line| line["series"] == "pole of a mode"));
    assert!(data(&project, "tracks.tracks").iter().all(|line| line["x_axis"] == "day"));
}

#[test]
#[ignore = "needs Python and Chromium"]
fn a_browser_shows_a_report_without_errors_requests_or_overflow() {
    crate::reference::python("browser.py");
}
