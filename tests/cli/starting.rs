//! `shmake init`, `completions`, `run --watch` and the help.

use std::io::{BufRead, BufReader};

use serde_json::json;

use crate::project::{PIPELINE, Project, STUDY, repository, score, tone};

fn empty() -> Project {
    let project = Project::new("");
    std::fs::remove_file(project.path(STUDY)).unwrap();
    project
}

#[test]
fn init_writes_every_shipped_study_and_overwrites_nothing() {
    let project = empty();
    let listed = project.shmake(&["init", "--list"]).exits(0).stdout;
    let mut studies = 0;
    for path in std::fs::read_dir(repository().join("pipelines")).unwrap().map(|entry| entry.unwrap().path()) {
        let Some(name) = path.file_name().unwrap().to_str().unwrap().strip_suffix(".yaml") else { continue };
        assert!(listed.lines().any(|line| line.starts_with(&format!("{name} "))), "add {name} to `init`");
        project.shmake(&["init", name]).exits(0).says(&[&format!("Next:\n  shmake run {name}.yaml")]);
        project.shmake(&["check", &format!("{name}.yaml")]).exits(0);
        assert!(
            project.read(&format!("{name}.yaml")).starts_with("# yaml-language-server: $schema=shmake.schema.json\n")
        );
        studies += 1;
    }
    assert_eq!(studies, listed.lines().count());
    assert!(project.path("own-code.py").exists());
    assert_eq!(project.read("shmake.schema.json"), project.shmake(&["schema"]).stdout);

    project.write("quickstart.yaml", "mine");
    project.shmake(&["init"]).exits(2).says(&["quickstart.yaml exists already", "--output"]);
    assert_eq!(project.read("quickstart.yaml"), "mine");
    project.shmake(&["init", "caison"]).exits(2).says(&["did you mean `caisson`"]);
}

#[test]
fn a_starter_for_a_folder_runs_as_it_is_written() {
    for layout in ["my data/STATE/N.csv", "my data/STATE/day N/run.CSV", "my data/STATE_N.csv"] {
        let project = empty();
        for (state, frequency) in [("low", 0.06), ("high", 0.3)] {
            for name in (0..4).map(|number| layout.replace("STATE", state).replace('N', &number.to_string())) {
                project.write(&name, tone(&name, frequency));
            }
        }
        project.write("my data/README.txt", "Four records of each state.");
        project.shmake(&["init", "my data/", "--rate", "64"]).exits(0).says(&[
            "8 csv files",
            "x, y",
            "high (4), low (4)",
        ]);
        project.run(&[]);
        let scores = project.show(&["scores"]);
        assert!(score(&scores, "accuracy", &[("source", json!("net"))]) > 0.9, "{layout}");
    }
}

#[test]
fn a_starter_asks_for_a_rate_that_the_files_lack_and_needs_no_labels() {
    let project = empty();
    (0..2).for_each(|number| project.write(&format!("data/{number}.csv"), tone("a", 0.1) + &tone("b", 0.1).repeat(30)));
    project.shmake(&["init", "data"]).exits(0).says(&["settle this line", "rate"]);
    project.shmake(&["run", STUDY]).exits(1).says(&["rate"]);
    project.shmake(&["init", "data", "--rate", "64", "-o", "studies/modes.yaml"]).exits(0);
    project.shmake(&["run", "studies/modes.yaml"]).exits(0).says(&["ran modes"]);
    project.shmake(&["init", "studies"]).exits(2).says(&["no records in studies"]);
}

#[test]
fn watch_runs_again_on_each_save_and_outlives_a_bad_one() {
    let project = Project::tones(PIPELINE);
    let mut child = project.command(&["run", STUDY, "--watch"]).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let mut next_run =
        || lines.by_ref().take_while(|line| !line.starts_with("watching")).collect::<Vec<_>>().join("\n");
    let mut said = vec![next_run()];
    project.edit(STUDY, "length: 32", "lenght: 32");
    said.push(next_run());
    project.write(STUDY, PIPELINE.replace("epochs: 3", "epochs: 4"));
    said.push(next_run());
    project.write("data/low/8.csv", tone("new", 0.06));
    said.push(next_run());
    child.kill().unwrap();
    child.wait().unwrap();
    for (said, wanted) in said.iter().zip(["6 ran", "did you mean `length`", "2 ran, 4 cached", "1 of 17 records"]) {
        assert!(said.contains(wanted), "`{wanted}` is not in:\n{said}");
    }
}

#[test]
fn every_command_has_an_example_and_completions() {
    let project = empty();
    let help = project.shmake(&["--help"]).exits(0).stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<&str> =
        listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help").collect();
    assert!(commands.len() > 15);
    let scripts =
        ["bash", "zsh", "fish", "powershell"].map(|shell| project.shmake(&["completions", shell]).exits(0).stdout);
    for command in commands {
        let help = project.shmake(&[command, "--help"]).exits(0).stdout;
        assert!(
            help.split("Example").nth(1).is_some_and(|example| example.contains(&format!("shmake {command}"))),
            "{help}"
        );
        assert!(scripts.iter().all(|script| script.contains(command)));
    }
}
