//! Files that must not be mixed, skipped or filled without a word.

use crate::project::{Project, STUDY};

const CLEAN: &str = "time,x,y\n0.0,1.5,2\n0.1,2.5,3\n0.2,3.5,4\n0.3,4.5,5\n0.4,5.5,6\n";

fn with_second_file(content: &str) -> Project {
    let project = Project::new("stages: {records: {kind: load, files: 'data/*.csv'}}");
    project.write("data/a.csv", CLEAN);
    project.write("data/b.csv", content);
    project
}

#[test]
fn files_that_differ_in_rate_or_channels_are_never_mixed() {
    for (content, cause) in [(CLEAN.replace("0.", "0.0"), "100 Hz"), (CLEAN.replace(",y", ",z"), "z")] {
        with_second_file(&content).shmake(&["run", STUDY]).exits(1).says(&["a.csv", "b.csv", cause]);
    }
}

#[test]
fn damage_is_named_by_file_and_line_and_spares_the_other_files() {
    for (from, to, place) in [
        ("3.5,4", "3.5.1,4", "b.csv:4"),
        ("3.5,4", ",4", "b.csv:4"),
        ("3.5,4", "3.5", "b.csv:4"),
        ("3.5,4", "NaN,4", "b.csv:4"),
        ("0.3,4.5,5\n0.4", "0.5,4.5,5\n0.6", "b.csv:5"),
    ] {
        let project = with_second_file(&CLEAN.replace(from, to));
        project.shmake(&["run", STUDY]).exits(1).says(&[place, "help:"]);
        let report = project.run(&["--set", "records.exclude=b.csv"]);
        assert_eq!(report.task("records")["records"], serde_json::json!({"ran": 0, "cached": 1}));
    }
}

#[test]
fn files_as_people_save_them_give_the_clean_result() {
    let project = with_second_file(CLEAN);
    let expected = project.run(&[]);
    for content in [
        format!("time,x,y\n{CLEAN}"),
        CLEAN.replace("0.2,", "time,x,y\n0.2,"),
        format!("\u{feff}Test 12, north wall\r\n\r\n{}\r\n,,\r\n", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "\t").replace("time", "Time"),
    ] {
        project.write("data/b.csv", &content);
        assert_eq!(project.run(&[]).digests(), expected.digests(), "{content}");
    }
}

#[test]
fn a_glob_that_matches_nothing_says_where_it_looked() {
    let project = Project::new("stages: {records: {kind: load, files: 'data/*.csv', rate: 1}}");
    project.shmake(&["run", STUDY]).exits(1).says(&["data/*.csv", "study.yaml:1"]);
}

#[test]
fn paths_start_at_the_study_unless_they_come_from_the_command_line() {
    let project = Project::new("");
    project.write("sub/study.yaml", "params: {data: near}\nstages: {records: {kind: load, files: '${data}/*.csv'}}");
    project.write("sub/near/a.csv", CLEAN);
    project.write("far/a.csv", CLEAN);
    project.shmake(&["run", "sub/study.yaml"]).exits(0);
    project.shmake(&["run", "sub/study.yaml", "--set", "data=far"]).exits(0).says(&["nothing to do"]);
    assert!(project.path("sub/.shmake").is_dir());
}

#[test]
fn an_index_saved_with_decimal_commas_gives_the_same_labels() {
    let project = with_second_file(CLEAN);
    project.write(STUDY, "stages: {records: {kind: load, index: data/index.csv}}");
    project.write("data/index.csv", "file,depth,cut\na.csv,1.5,\"1,2\"\nb.csv,2,\"1,2,3\"\n");
    project.run(&[]);
    project.write("data/index.csv", "Scour tests\n\nFile;depth;cut\na.csv;1,5;1,2\nb.csv;2;1,2,3\n");
    assert!(project.run(&[]).ran_nothing());
}

#[test]
fn a_label_named_like_a_column_of_the_predictions_keeps_its_values() {
    let project = Project::tones(&crate::project::PIPELINE.replace("*.csv", "{repeat}.csv"));
    project.run(&[]);
    assert!(project.show(&["windows"]).iter().any(|row| row["repeat"] == "7"));
    for row in project.show(&["net"]) {
        let file = format!("/{}.csv", row["row_repeat"].as_str().unwrap());
        assert!(row["repeat"] == 0 && row["record"].as_str().unwrap().ends_with(&file));
    }
}

/// The same text as Windows, old Macs and editors save it.
fn encodings(text: &str) -> [Vec<u8>; 5] {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect();
    [
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        marked.clone().into(),
        text.replace('\n', "\r").into(),
        text.trim_end().into(),
    ]
}

/// The same table as spreadsheets and people write it. It has no commas or points but separators and decimal marks,
/// except in `.csv`.
fn variations(table: &str, units: &str) -> Vec<Vec<u8>> {
    let (header, body) = table.split_once('\n').unwrap();
    let commas = |separator| table.replace(',', separator).replace('.', ",").replace(",csv", ".csv");
    let texts = [
        table.replace(',', "\t"),
        table.replace(',', " ; "),
        table.replace(',', "   "),
        commas(";"),
        commas("\t"),
        format!("sep=;\n{}", commas(";")),
        format!("North span, second survey\n\n{header}\n{units}\n{body},,\n"),
        table.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\""))).collect(),
    ];
    texts.map(String::into_bytes).into_iter().chain(encodings(table)).collect()
}

/// Every variation of the file `name` must give the digests that `table` gives.
#[track_caller]
fn vary(project: &Project, name: &str, table: &str, units: &str) {
    project.write(name, table);
    let expected = project.run(&[]);
    for content in variations(table, units) {
        project.write(name, &content);
        assert_eq!(project.run(&[]).digests(), expected.digests(), "{}", String::from_utf8_lossy(&content));
    }
}

#[test]
fn variations_of_a_record_give_the_clean_result() {
    vary(&with_second_file(CLEAN), "data/b.csv", CLEAN, "s,-,-");
}

#[test]
fn every_spelling_of_a_date_gives_the_same_start_or_a_question() {
    let project = Project::new("stages: {records: {kind: load, files: a.csv, start_time: true}}");
    let dated = |date: &str| project.write("a.csv", format!("Time;x\n{date} 14:30:05,0;1\n{date} 14:30:05,5;2\n"));
    let starts_in_march = |args: &[&str]| {
        project.run(args);
        assert_eq!(project.show(&[&["records"], args].concat())[0]["start_time"], "2024-03-02T14:30:05");
    };
    for date in ["2024-03-02", "2024/3/2", "02.03.2024", "2.3.24", "2 Mar 2024", "02-MAR-24", "March 2, 2024"] {
        dated(date);
        starts_in_march(&[]);
    }
    dated("02/03/2024");
    project.shmake(&["run", STUDY]).exits(1).says(&["a.csv: `02/03/2024 14:30:05,0` may have its day or", "day_first"]);
    starts_in_march(&["--set", "records.day_first=true"]);
}

#[test]
fn variations_of_an_index_give_the_clean_result_or_a_question() {
    let project = with_second_file(CLEAN);
    project.write(STUDY, "stages: {records: {kind: load, index: data/index.csv}}");
    vary(&project, "data/index.csv", "FILE,state,depth\na.csv,béton,0.5\nb.csv,cracked,1.125\n", ",,mm");
    project.write("data/index.csv", "file;depth;load\na.csv;0,5;1.200\nb.csv;1;900\n");
    project.shmake(&["run", STUDY]).exits(1).says(&["index.csv:2", "`1.200` may be for thousands", "1200 or 1,200"]);
    project.write("data/index.csv", "file,depth\na.csv,1\nb.csv,1.0\n");
    project.shmake(&["run", STUDY]).exits(0).says(&["`1.0`, `1`, which count as different"]);
}

#[test]
fn variations_of_a_frame_table_give_the_clean_result_or_a_question() {
    let frame = "{joints: joints.csv, members: members.csv, sections: sections.csv}";
    let project = Project::new(&format!("stages: {{mast: {{kind: structure, frame: {frame}, modes: 2}}}}"));
    crate::keys::write_mast(&project);
    let header = "Section,YOUNGS_MODULUS [MPa],density,poisson,diameter [mm],thickness [mm]";
    vary(&project, "sections.csv", &format!("{header}\ntube,210000,7850,0.3,50,2.125\n"), ",MPa,kg/m³,-,mm,[mm]");
    let expected = project.run(&[]);
    let bare = "section,youngs_modulus,density,poisson,diameter,thickness";
    project.write("sections.csv", format!("{bare}\n-,MPa,,,mm,mm\ntube,210000,7850,0.3,50,2.125\n"));
    assert_eq!(project.run(&[]).digests(), expected.digests());

    for (table, cause) in [
        (format!("{header}\ntube,210000,\"7,850\",0.3,50,2\n"), "sections.csv:2: the mark in `7,850` may be"),
        (format!("{}\ntube;210000;7.850;0,3;50;2\n", header.replace(',', ";")), "sections.csv:2: the mark in `7.850`"),
        (format!("{header}\n,GPa\ntube,210,7850,0.3,50,2\n"), "`YOUNGS_MODULUS [MPa]` has the unit `GPa` below it"),
    ] {
        project.write("sections.csv", table);
        project.shmake(&["run", STUDY]).exits(1).says(&[cause]);
    }
}

#[test]
fn variations_of_a_study_give_the_clean_result_or_name_the_line() {
    let study = "# Béton\nstages:\n  records:\n    kind: load\n    files: data/{état}.csv\n    rate: 10.0\n";
    let project = with_second_file(CLEAN);
    project.write(STUDY, study);
    project.run(&[]);
    let latin = |text: &str| Vec::from_iter(text.chars().map(|c| c as u8));
    for content in encodings(study).into_iter().chain([[latin("# Béton\n"), study.into()].concat()]) {
        project.write(STUDY, content);
        assert!(project.run(&[]).ran_nothing());
    }
    for (content, causes) in [
        (latin(study), ["study.yaml:5", "not UTF-8"]),
        (study.encode_utf16().flat_map(u16::to_le_bytes).collect(), ["study.yaml:2", "not UTF-8"]),
        (study.replace("10.0", "10,0").replace('\n', "\r").into(), ["study.yaml:6", "|     rate: 10,0"]),
        (study.replace("10.0", "[0,05]").into(), ["study.yaml:6", "may part two numbers or mark decimals"]),
        (study.replace("rate", "Rate").into(), ["study.yaml:6", "did you mean `rate`"]),
    ] {
        project.write(STUDY, content);
        project.shmake(&["run", STUDY]).exits(2).says(&causes);
    }
}
