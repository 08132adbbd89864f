//! The jacket, tube and stern studies, in miniature.

use serde_json::{Value, json};

use crate::project::{Project, STUDY, repository, score};

/// One short sea, which is quicker to simulate than the studies' two.
const ONE_SEA: &str = "waves=[{waves: {height: 8, period: 7.4}}]";

/// A shipped study with some of its settings replaced.
struct Miniature {
    project: Project,
    settings: Vec<&'static str>,
}

impl Miniature {
    fn of(study: &str, settings: &[&'static str]) -> Self {
        let settings = settings.iter().flat_map(|setting| ["--set", setting]).collect();
        Miniature { project: Project::shipped(study), settings }
    }

    /// Runs these stages, or all, and gives what was said on the way.
    fn run(&self, stages: &[&str]) -> String {
        self.project.shmake(&[&["run", STUDY], stages, &self.settings].concat()).exits(0).stderr
    }

    /// `args` is a stage, and perhaps `--output` and a name, with spaces between them.
    fn show(&self, args: &str) -> Vec<Value> {
        self.project.show(&args.split(' ').chain(self.settings.iter().copied()).collect::<Vec<_>>())
    }

    fn accuracies(&self, stage: &str) -> usize {
        self.show(stage).iter().filter(|row| row["metric"] == "accuracy" && row["value"].is_number()).count()
    }

    /// How many classes the test rows of a scored stage have.
    fn classes(&self, stage: &str) -> usize {
        let cells = self.show(&format!("{stage} --output confusion"));
        cells.iter().map(|cell| cell["actual"].to_string()).collect::<std::collections::HashSet<_>>().len()
    }
}

#[test]
fn the_jacket_studies_score_every_network_noise_level_and_control() {
    for (study, classes) in [("jacket-three-pile.yaml", 11), ("jacket-four-pile.yaml", 9), ("jacket-pitting.yaml", 7)] {
        let study = Miniature::of(study, &["duration=200", "seas=4", "states.duration=16", "epochs=1", ONE_SEA]);
        assert!(study.run(&[]).contains("first mode lies above half the sampling rate"));
        let counts = ["paper-scores", "rival-scores", "independent-scores"].map(|stage| study.accuracies(stage));
        assert_eq!(counts, [2 * 4, 2 * 4, 2 * 2]);
        assert_eq!([study.classes("paper-scores"), study.classes("independent-scores")], [classes; 2]);
    }
}

#[test]
fn independent_seas_give_chance_without_damage_and_far_more_with_it() {
    let settings = ["seas=40", "unseen.test=0.5", "epochs=10", ONE_SEA];
    let study = Miniature::of("jacket-four-pile.yaml", &settings);
    let text = study.project.read(STUDY);
    let cases = &text[text.find("      intact:").unwrap()..text.find("\n\n  # The paper's protocol").unwrap()];
    let weak = r#"      intact: {labels: {cracks: 0}}
      weak: {labels: {cracks: 1}, damage: {loss: {members: A-pile-A0, share: "${damage}"}}}"#;
    study.project.edit(STUDY, cases, weak);
    study.project.edit(STUDY, "crack: 0.005", "crack: 0.5");
    study.run(&["independent-scores"]);
    let scores = study.show("independent-scores");
    let accuracy = |damage| score(&scores, "accuracy", &[("source", json!("per-sea")), ("damage", json!(damage))]);
    // Over 40 test records, chance is 0.5 with a standard deviation of at most 0.08.
    assert!((0.3..0.7).contains(&accuracy("none")), "{}", accuracy("none"));
    assert!(accuracy("real") > 0.9, "{}", accuracy("real"));
}

#[test]
fn the_sweep_gives_a_probability_of_detection_for_each_site_and_size() {
    let settings = ["seas=10", "lengths=[0.01, 1]", "duration=120", "false_alarms=0.4", "epochs=2", ONE_SEA];
    let study = Miniature::of("jacket-sweep.yaml", &settings);
    study.run(&[]);
    let rows = study.show("detection");
    let lines: Vec<String> =
        rows.iter().map(|row| format!("{} {} {}", row["metric"], row["site"], row["size"])).collect();
    let expected = ["pod brace 0.01", "pod brace 1.0", "false_alarms none 0.0", "pod pile 0.01", "pod pile 1.0"];
    assert_eq!(lines.join(",").replace('"', ""), [expected; 2].concat().join(","), "once for each detector");
    assert!(rows.iter().all(|row| row["low"].as_f64() <= row["value"].as_f64() && row["low"] != row["high"]));
}

#[test]
fn the_tube_study_scores_both_loads_and_its_control() {
    let study = Miniature::of("tube.yaml", &["duration=1.2", "tests=5", "epochs=1"]);
    study.run(&[]);
    let counts = ["paper-scores", "rival-scores", "independent-scores"].map(|stage| study.accuracies(stage));
    assert_eq!(counts, [2 * 2, 2 * 2, 2]);
    assert_eq!(study.classes("paper-scores"), 4);
}

#[test]
fn the_stern_study_screens_votes_and_maps_its_test_rows() {
    let settings = ["points=['P1.*n', 'P9.*n']", "sensors=S1*n", "band=300", "epochs=1", "ablation_epochs=1"];
    let study = Miniature::of("stern.yaml", &settings);
    assert!(study.run(&[]).contains(" of 330 rows ("), "30 strikes at 11 sensors are screened");
    assert_eq!([study.accuracies("scores"), study.accuracies("ablation-scores")], [2, 2 * 6]);

    let tested = |stage| study.show(stage).into_iter().filter(|row| row["role"] == "test").collect::<Vec<_>>();
    let names = |rows: &[Value]| Vec::from_iter(rows.iter().map(|row| format!("{} {}", row["record"], row["channel"])));
    let rows = tested("msff");
    assert_eq!(tested("vote").len(), rows.chunk_by(|a, b| a["record"] == b["record"]).count());
    let [inputs, features] = ["input-map", "feature-map"].map(|stage| study.show(stage));
    assert_eq!([names(&inputs), names(&features)], [names(&rows), names(&rows)]);
    assert_ne!(inputs[0]["tsne_1"], features[0]["tsne_1"]);

    let sides = study.show("by-point");
    let point = |row: &Value| row["record"].as_str().unwrap().rsplit_once('/').unwrap().0.to_owned();
    assert!(sides.iter().all(|a| sides.iter().all(|b| point(a) != point(b) || a["role"] == b["role"])));
}

#[test]
fn the_example_on_the_simulation_page_runs() {
    let page = std::fs::read_to_string(repository().join("docs/simulation.md")).unwrap();
    let project = Project::new(page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap());
    let short = ["--set", "records.duration=10", "--set", "records.repeats=7"];
    project.run(&short);
    let records = project.show(&[&["records"], &short[..]].concat());
    assert_eq!(records.len(), 4 * 7);
    assert!(records.iter().any(|row| row["record"] == "cracked-0.25/7" && row["size"] == 0.25));
    assert!(project.show(&["platform", "--output", "members"]).iter().any(|row| row["member"] == "C0-BC1"));
}
