//! The manual and the studies that ship agree with the binary.

use serde_json::json;

use crate::project::{Project, STUDY, repository, score};
use crate::reference::python;

fn read(name: &str) -> String {
    std::fs::read_to_string(repository().join(name)).unwrap()
}

#[test]
fn the_stage_reference_is_current() {
    let printed = Project::new("").shmake(&["kinds", "--all"]).exits(0).stdout;
    assert!(read("docs/stages.md") == printed, "run `shmake kinds --all > docs/stages.md`");
}

#[test]
fn the_schema_beside_the_shipped_studies_is_current() {
    let printed = Project::new("").shmake(&["schema"]).exits(0).stdout;
    assert!(read("pipelines/shmake.schema.json") == printed, "run `shmake schema > pipelines/shmake.schema.json`");
}

#[test]
fn every_test_that_a_guarantee_names_exists() {
    let files = |folder| Project::new("").files(repository().join(folder).to_str().unwrap());
    let sources = ["cache", "src", "stages", "tests"].map(files).concat();
    let sources = sources.iter().filter(|path| path.extension().is_some_and(|extension| extension == "rs"));
    let code: String = sources.map(|path| std::fs::read_to_string(path).unwrap()).collect();
    let tests = code.split("#[test]").skip(1).filter_map(|rest| Some(rest.split_once("fn ")?.1.split_once('(')?.0));
    let (tests, page) = (Vec::from_iter(tests), read("docs/guarantees.md"));
    let tables =
        page.split("\n\n").filter(|block| block.lines().next().is_some_and(|head| head.ends_with("| Tests |")));
    let cells =
        Vec::from_iter(tables.flat_map(|table| table.lines().skip(2)).map(|row| row.rsplit('|').nth(1).unwrap()));
    assert!(!cells.is_empty());
    for name in cells.iter().flat_map(|cell| cell.trim().split(", ")).filter(|&name| name != "The same") {
        assert!(tests.contains(&name.trim_matches('`')), "there is no test {name}");
    }
}

#[test]
fn the_quickstart_tells_levels_of_scour_apart_and_nothing_where_there_is_none() {
    let project = Project::shipped("quickstart.yaml");
    let accuracy = || {
        project.run(&[]);
        score(&project.show(&["scores"]), "accuracy", &[("source", json!("fused")), ("noise", json!(0.0))])
    };
    // Chance is 0.25, with a standard deviation of 0.0625 over 48 records.
    assert!(accuracy() > 0.44);
    for weight in ["800", "1600", "2400"] {
        project.edit(STUDY, &format!(", damage: {{scour: {{weight: {weight}}}}}"), "");
    }
    assert!(accuracy() < 0.44);
}

#[test]
fn the_caisson_study_runs_in_miniature() {
    let project = Project::shipped("caisson.yaml");
    let small = ["--set", "impacts=4", "--set", "copies=1", "--set", "epochs=1"];
    project.run(&small);
    let curves = project.show(&[&["curves[without=case-1]"], &small[..]].concat());
    assert_eq!(curves.iter().filter(|row| row["role"] == "test" && row["sigma"].is_number()).count(), 8);
}

#[test]
#[ignore = "needs Python"]
fn studies_pass_the_schema() {
    python("schema.py");
}

#[test]
#[ignore = "needs Python and .ci/servers"]
fn the_ci_recipes_run() {
    python("recipes.py");
}

#[test]
#[ignore = "needs Python, measured data and .ci/servers"]
fn the_studies_and_commands_of_the_manual_run() {
    python("manual.py");
}
