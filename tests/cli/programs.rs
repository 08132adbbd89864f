//! The `command` kind.

use serde_json::json;

use crate::project::{Ended, PIPELINE, Project, STUDY, repository, score, tone};
use crate::reference::setting;

const COPY: &str = "cp \"$1\" \"$2\"\n";

fn with_program(fields: &str) -> Project {
    let stage =
        format!("  mine: {{kind: command, input: windows, run: [sh, copy.sh, '{{input}}', '{{output}}'], {fields}}}\n");
    let project =
        Project::tones(&(PIPELINE.replace("augment-noise, input: windows", "augment-noise, input: mine") + &stage));
    project.write("copy.sh", COPY);
    project
}

#[test]
fn rows_keep_their_lineage_through_a_program_which_runs_again_when_its_files_change() {
    let expected = Project::tones(PIPELINE).run(&[]);
    let project = with_program("deps: [lib, '*.cfg']");
    ["lib/a.txt", "one.cfg"].iter().for_each(|name| project.write(name, "1"));
    let report = project.run(&[]);
    assert_eq!(
        (&report.task("mine")["digest"], &report.task("net")["digest"]),
        (&expected.task("windows")["digest"], &expected.task("net")["digest"])
    );

    ["lib/__pycache__/a.pyc", "lib/.DS_Store", "notes.txt"].iter().for_each(|name| project.write(name, "1"));
    assert!(project.run(&[]).ran_nothing());
    for (name, text, reason) in [
        ("copy.sh", format!("{COPY}# edited"), "file copy.sh changed"),
        ("lib/a.txt", "2".into(), "file lib/a.txt changed"),
        ("two.cfg", "1".into(), "two.cfg"),
    ] {
        project.write(name, text);
        assert!(project.status(&[]).contains(reason), "{}", project.status(&[]));
        assert_eq!(project.run(&[]).ran(), ["mine"]);
    }
    std::fs::rename(project.path("lib/a.txt"), project.path("lib/b.txt")).unwrap();
    assert_eq!(project.run(&[]).ran(), ["mine"]);
    project.write("data/low/8.csv", tone("new", 0.06));
    assert_eq!(project.run(&["mine"]).task("mine")["records"], json!({"ran": 1, "cached": 16}));
}

#[test]
fn a_program_finds_only_its_declared_files_and_its_arguments_stay_text() {
    let project = with_program("");
    project.write("copy.sh", format!("set -e\necho starting\ncat settings.txt\n{COPY}"));
    project.write("settings.txt", "1");
    project.shmake(&["run", STUDY]).exits(1).says(&[
        "exit status: 1",
        "starting",
        "settings.txt: No such file",
        "`deps`",
    ]);
    project.run(&["mine", "--set", "mine.deps=settings.txt"]);
    project
        .shmake(&["check", STUDY, "--set", "mine.deps=setings.txt"])
        .exits(2)
        .says(&["no file matches `setings.txt`"]);

    project.write("copy.sh", format!("set -e\ntest \"$3\" = '$(exit 1); * \"x\"'\n{COPY}"));
    project.edit(STUDY, "'{output}'", "'{output}', '$(exit 1); * \"x\"'");
    project.run(&["mine"]);
    let outside = format!("mine.run=[sh, copy.sh, '{}']", project.path("data").display());
    project.shmake(&["check", STUDY, "--set", &outside]).exits(2).says(&["would go unnoticed", "`deps`"]);
    project
        .shmake(&["check", STUDY, "--set", "mine.run='sh copy.sh {input} {output}'"])
        .exits(2)
        .says(&["no shell splits it"]);
    project
        .shmake(&["run", STUDY, "--set", "mine.run=[no-such-program]"])
        .exits(1)
        .says(&["cannot start `no-such-program`"]);
    project.shmake(&["run", STUDY, "--set", "mine.run=['true']"]).exits(1).says(&["output is missing"]);
}

#[test]
fn a_program_that_sees_all_rows_at_once_raises_a_caution() {
    let project = with_program("together: true");
    let ended = project.shmake(&["run", STUDY, "--json"]).exits(0).says(&["caution: mine: with `together`"]);
    assert_eq!(ended.report().task("mine")["digest"], ended.report().task("windows")["digest"]);

    project.edit(STUDY, "stratify: state", "by: time");
    project.edit(STUDY, "together: true", "");
    project.shmake(&["run", STUDY]).exits(0).says(&["caution: net: a `command` sees whole records"]);

    let on_scores = "  summary: {kind: command, input: scores, run: [cp, '{input}', '{output}'], gives: table}\n";
    project.write(STUDY, PIPELINE.to_owned() + on_scores);
    project.shmake(&["check", STUDY]).exits(2).says(&["`input` must be signals", "together"]);
    project.edit(STUDY, "gives: table", "gives: table, together: true");
    assert!(!project.shmake(&["run", STUDY]).exits(0).stderr.contains("with `together`"));
    assert_eq!(project.show(&["summary"]), project.show(&["scores"]));
}

#[test]
#[ignore = "needs Python"]
fn the_shipped_python_program_feeds_a_model() {
    let project = Project::shipped("own-code.yaml");
    project.write("own-code.py", std::fs::read(repository().join("pipelines/own-code.py")).unwrap());
    project.edit(STUDY, "python3", &setting("SHMAKE_PYTHON"));
    project.run(&[]);
    let rows = project.show(&["features"]);
    assert!(
        rows.len() == 16
            && rows.iter().all(|row| row["state"].is_string() && row["kurtosis_2"].as_f64().unwrap() >= 1.0)
    );
    assert!(score(&project.show(&["scores"]), "accuracy", &[]) > 0.5);
}

#[test]
#[ignore = "needs Python"]
fn what_pandas_writes_is_taken_if_it_is_sound_and_refused_with_its_cause_if_not() {
    let project = Project::tones(
        "stages:
  records: {kind: load, files: data/low/0.csv, rate: 64}
  noisy: {kind: augment-noise, input: records, levels: 0.1}
  mine: {kind: command, input: noisy, run: [PYTHON, edit.py, '{input}', '{output}']}",
    );
    project.edit(STUDY, "PYTHON", &setting("SHMAKE_PYTHON"));
    let run = |edit: &str, set: &[&str]| -> Ended {
        let each = "def each(f): t['values'] = [list(f(np.stack(v))) for v in t['values']]";
        project.write("edit.py", format!("import sys, numpy as np, pandas as pd\nt = pd.read_parquet(sys.argv[1])\n{each}\n{edit}\nt.to_parquet(sys.argv[2])"));
        project.shmake(&[&["run", STUDY], set].concat())
    };
    run("each(lambda v: v[:, 8:].astype(float)); t['start'] += 8.0; t['record'] = t['record'].astype('category'); t['flag'] = True; t['small'] = np.int8(3); t = t.iloc[[1]]", &[]).exits(0);
    assert_eq!(
        project.show(&["mine"]),
        [json!({"record": "0.csv", "start": 8, "end": 128, "noise": 0.1, "copy": 1, "flag": "true", "small": 3})]
    );
    let halved = "each(lambda v: v[:, ::2])";
    run(halved, &["--set", "mine.rate=32"]).exits(0);
    for (edit, cause) in [
        (halved, "64 samples where its span has 128"),
        ("t['record'] = 'other.csv'", "lies in no row of the input"),
        ("t['end'] += 1", "lies in no row of the input"),
        ("del t['start']", "no column `start`"),
        ("del t['noise']", "no column `noise`"),
        ("del t['values']", "gives: table"),
        ("each(lambda v: v[:1])", "1 channel instead of 2"),
        ("each(lambda v: v * np.inf)", "not a finite number"),
        ("t['when'] = pd.Timestamp(0)", "the column `when`"),
    ] {
        run(edit, &[]).exits(1).says(&[cause]);
    }
}
