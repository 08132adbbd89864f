use shmake_core::testing::{Bench, read};
use shmake_core::{FromFiles, Listed, listing};
use shmake_data::Axis;

use crate::load::Load;

/// "channels @ rate: values", or the error.
fn load(settings: &str, text: impl AsRef<[u8]>) -> String {
    let file = Listed { path: "a.csv".into(), record: "a.csv".into(), labels: Vec::new() };
    match read::<Load>(settings).read(&[], &file, text.as_ref(), &Bench::default()) {
        Ok(parts) => {
            let part = &parts[0];
            let Axis::Time { rate } = part.layout.axis else { panic!("records run along time") };
            format!("{} @ {rate}: {}", listing(&part.layout.channels), listing(&part.rows[0].values))
        }
        Err(error) => error.to_string(),
    }
}

const CLEAN: &str = "time,x [g],y [g]\n0.00,1.5,-2\n0.01,0.25,4\n0.02,-3,0.001\n";

#[test]
fn files_as_people_save_them_give_the_clean_result() {
    let expected = "x [g], y [g] @ 100: 1.5, 0.25, -3, -2, 4, 0.001";
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(load("{}", utf16), expected);
    for text in [
        CLEAN.to_owned(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "\t").replace('.', ","),
        CLEAN.replace(',', "   "),
        CLEAN.replace(',', " , "),
        CLEAN.replace('\n', ",\n,,,\n\n"),
        CLEAN.replace("-", "\u{2212}").replace("0.001", "1.0D-3"),
        format!("Bridge test 3, north span\nGain,10\n\n{CLEAN}"),
        format!("Bridge test,,\n,,\n{CLEAN}"),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        format!("time,x [g],y [g]\n{CLEAN}"),
        format!("# {CLEAN}# end\n"),
        CLEAN.replace("x [g],y [g]", "x,y\ns,g,g"),
        CLEAN.replace("time", "Time (ms)").replace("0.01,", "10,").replace("0.02,", "20,"),
        CLEAN.replace("time", "x_value"),
        "\"time\",\"x [g]\",\"y [g]\"\n\"0,00\",\"1,5\",\"-2\"\n\"0,01\",\"0,25\",\"4\"\n\"0,02\",\"-3\",\"0,001\"\n".into(),
        ",time,x [g],y [g]\n0,0.00,1.5,-2\n1,0.01,0.25,4\n2,0.02,-3,0.001\n".into(),
        "when,x [g],y [g]\n31/12/2024 23:59:59.99,1.5,-2\n01/01/2025 00:00:00.00,0.25,4\n01/01/2025 00:00:00.01,-3,1e-3\n".into(),
        "when,x [g],y [g]\n4 Nov 2022 08:36:24.89,1.5,-2\n4 Nov 2022 08:36:24.90,0.25,4\n4 Nov 2022 08:36:24.91,-3,1e-3\n".into(),
        "day;at;x [g];y [g]\nNov 4, 2022;8:36:24.89;1.5;-2\nNov 4, 2022;8:36:24.90;0.25;4\nNov 4, 2022;8:36:24.91;-3;1e-3\n".into(),
        "Date;Time;x [g];y [g]\n4.11.22;08:36:24,89;1,5;-2\n4.11.22;08:36:24,90;0,25;4\n4.11.22;08:36:24,91;-3;0,001\n".into(),
    ] {
        assert_eq!(load("{}", &text), expected, "{text}");
    }
}

#[test]
fn long_files_give_the_same_whether_their_rows_are_plain_or_quoted() {
    let cell = |n: i32| [format!("{}", f64::from(n).sin()), format!("{:.3e}", f64::from(-n).exp()), format!("+{n}")];
    let rows: Vec<_> = (0..100)
        .map(|n| [&[format!("2024-01-31 23:59:{:06.3}", 59.0 + f64::from(n) / 100.0)], &cell(n)[..]].concat())
        .collect();
    let record = |separator: &str, quote: &str, mark: &str| {
        let line = |row: &Vec<String>| format!("{quote}{}{quote}\r\n", row.join(&format!("{quote}{separator}{quote}")));
        let text =
            format!("{}\n{}", ["when", "x", "y", "z"].join(separator), rows.iter().map(line).collect::<String>());
        let record = read::<Load>("{}")
            .records("a.csv".as_ref(), text.replace('.', mark).as_bytes(), &Bench::default())
            .unwrap()
            .remove(0);
        (record.rate, record.start_time(None).unwrap(), record.values)
    };
    let quoted = record(",", "\"", ".");
    assert_eq!(
        (quoted.0, &*quoted.1, quoted.2[7], quoted.2.len()),
        (100.0, "2024-01-31T23:59:59", 7f64.sin() as f32, 300)
    );
    for (separator, mark) in [(",", "."), (" , ", "."), (";", ","), ("\t", ","), ("  ", ".")] {
        assert_eq!(record(separator, "", mark), quoted, "{separator}");
    }
}

#[test]
fn a_flaw_far_down_is_named_and_a_comment_there_changes_nothing() {
    for (separator, end) in [(",", "\n"), (";", ";\r\n"), (" ", " \r")] {
        let with = |extra: &str| {
            let row = |n: i32| {
                format!("{}23:{}:{:02},{n},1{end}", if n == 150 { extra } else { "" }, 57 + n / 60 % 3, n % 60)
            };
            format!("time,x,y\n{}", (0..180).map(row).collect::<String>()).replace(',', separator)
        };
        assert!(load("{}", with("")).starts_with("x, y @ 1: 0, 1, 2"));
        let values = |text: String| {
            read::<Load>("{}").records("a.csv".as_ref(), text.as_bytes(), &Bench::default()).unwrap().remove(0).values
        };
        assert_eq!(values(with("# note,1,2\n\n")), values(with("")));
        for flaw in ["23:59:30,1\n", "23:59:30,1,2,3\n", "23:59:30,1,-\n", "23:59:30,1\n2\n"] {
            assert!(load("{}", with(flaw)).starts_with("a.csv:152: "), "{flaw}");
        }
    }
}

#[test]
fn a_row_of_units_may_hold_ones_that_are_not_known() {
    assert!(load("{}", CLEAN.replace("x [g],y [g]", "x,y\ns,furlong,µε")).starts_with("x [furlong], y [µε] @ 100"));
    assert!(
        load("{}", format!("Bridge,north,test\n{}", CLEAN.replace("x [g],y [g]", "v,n"))).starts_with("v, n @ 100")
    );
}

#[test]
fn a_sample_beside_a_time_of_day_is_not_taken_for_its_zone() {
    let spaced = "14:30:05 0.25 -1.5\n14:30:06 0.5 2.5\n14:30:07 -7.5 0.75\n";
    let mixed = spaced.replace("5 -1", "5\t-1").replace("5 2", "5\t2").replace("5 0.7", "5\t0.7");
    assert_eq!(load("{}", mixed), load("{}", spaced));
    assert_eq!(load("{}", "14:30:05 -0500,1\n14:30:06 -0500,4\n"), load("{}", "14:30:05,1\n14:30:06,4\n"));
}

#[test]
fn flaws_are_named_by_line() {
    for (text, message) in [
        (CLEAN.replace("0.25", ""), "a.csv:3: the cell under `x` is empty"),
        (CLEAN.replace("1.5", ""), "a.csv:2: the cell under `x` is empty"),
        (CLEAN.replace("1.5", "NaN"), "a.csv:2: `NaN` under `x` is not a number"),
        (CLEAN.replace("1.5", "1.5x"), "a.csv:2: `1.5x` under `x` is not a number"),
        (CLEAN.replace("0.25", "1e60"), "a.csv:3: `1e60` under `x` is not a number"),
        (CLEAN.replace("0.25", "\0\0").replace('\n', "\r\n\r\n"), "a.csv:5: `\\0\\0` under `x` is not a number"),
        (format!("{CLEAN}0.03,1"), "a.csv:5: the row has 2 cells, where the others have 3"),
        (format!("{CLEAN}0.03,1,2,0.04,1,2\n"), "a.csv:5: the row has 6 cells"),
        (format!("{CLEAN}0.03,1,1\n0.05,1,1\n"), "a.csv:6: there is a gap in time, from 0.03 to 0.05"),
        (format!("{CLEAN}0.02,1,1\n"), "a.csv:5: time does not rise"),
        ("1.5\n1.5,2\n2.5,1\n3,0\n".into(), "a.csv:1: the row has 1 cell"),
        (CLEAN.replace(",y [g]", ""), "a.csv:1: the header names 2 columns, but the rows have 3"),
        (CLEAN.replace("y [g]", "x"), "two columns are named `x`"),
        ("time,x\n0 s,3\n1 s,1\n".into(), "a.csv:2: the column `time` holds neither numbers nor times"),
        ("14:30:05 7,1\n14:30:06 9,4\n".into(), "a.csv:2: `14:30:06 9` under"),
        ("x,y\n".into(), "holds no rows of numbers"),
        ("x,y\n1,2\n0,1\n".into(), "there is no time column"),
    ] {
        let result = load("{}", &text);
        assert!(result.contains(message), "{text} gave {result}");
    }
    assert!(load("{}", b"t,\xb5\n0,1\n1,2\n").contains("a.csv:1: the header is not UTF-8"));
}

#[test]
fn ambiguous_files_ask_and_the_answer_settles_it() {
    assert!(load("{rate: 5}", "3,5\n1,25\n2,0\n").contains("may part columns or mark decimals"));
    assert_eq!(load("{rate: 5, decimal: comma}", "3,5\n1,25\n2,0\n"), "ch1 @ 5: 3.5, 1.25, 2");
    assert_eq!(load("{rate: 5, decimal: point}", "3,5\n1,25\n2,0\n"), "ch1, ch2 @ 5: 3, 1, 2, 5, 25, 0");
    assert_eq!(load("{rate: 5}", "x\n3,5\n1,25\n"), "x @ 5: 3.5, 1.25");
    assert_eq!(load("{rate: 5}", "x,y\n3,5\n1,25\n"), "x, y @ 5: 3, 1, 5, 25");

    assert!(load("{rate: 5}", "0,1\n0.5,2\n0.1,3\n").contains("a header that numbers the columns"));
    assert_eq!(load("{rate: 5, header: true}", "0,1\n0.5,2\n0.1,3\n"), "0, 1 @ 5: 0.5, 0.1, 2, 3");
    assert_eq!(load("{rate: 5, header: false}", "0,1\n0.5,2\n0.1,3\n"), "ch1, ch2 @ 5: 0, 0.5, 0.1, 1, 2, 3");

    assert_eq!(load("{rate: 5}", ",0,1\n0,0.5,2\n1,0.1,3\n"), "0, 1 @ 5: 0.5, 0.1, 2, 3");
    assert_eq!(load("{rate: 5}", "1-2,1-3\n0.5,1\n0.1,2\n"), "1-2, 1-3 @ 5: 0.5, 0.1, 1, 2");
    assert_eq!(load("{rate: 5, header: true}", "+,-\n0.5,1\n0.1,2\n"), "+, - @ 5: 0.5, 0.1, 1, 2");
    assert!(load("{}", "n,x\n1,0.5\n2,0.1\n3,0.7\n").contains("samples or seconds"));
    assert_eq!(load("{rate: 5}", "n,x\n1,0.5\n2,0.1\n3,0.7\n"), "x @ 5: 0.5, 0.1, 0.7");
    for (times, other) in [([0.0, 20.0, 40.0], "milliseconds"), ([0.0, 1.0, 2.0].map(|n| 46e3 + n / 4.32e6), "days")] {
        let text = format!("time,x\n{},0.5\n{},0.1\n{},0.7\n", times[0], times[1], times[2]);
        assert!(load("{}", &text).contains(&format!("may count seconds or {other}")));
        assert_eq!(load("{rate: 50}", &text), "x @ 50: 0.5, 0.1, 0.7");
        assert_eq!(load("{}", text.replace("time", &format!("time [{other}]"))), "x @ 50: 0.5, 0.1, 0.7");
    }
    assert!(load("{rate: 50}", CLEAN).contains("`rate` is 50 Hz, but the time column shows 100 Hz"));
    assert!(load("{rate: 50, ignore_time: true}", CLEAN).starts_with("x [g], y [g] @ 50"));
}

#[test]
fn channels_are_picked_by_name_or_named() {
    assert_eq!(load("{channels: [Y, 'x [g]']}", CLEAN), "Y [g], x [g] @ 100: -2, 4, 0.001, 1.5, 0.25, -3");
    assert!(load("{channels: z}", CLEAN).contains("unknown channel `z`"));
    assert_eq!(load("{rate: 5, channels: [a, b]}", "0.5 2\n0.1 3\n"), "a, b @ 5: 0.5, 0.1, 2, 3");
    let labelled = "x,y,note\n0.5,2,ok\n0.1,3,ok\n";
    assert!(load("{rate: 5}", labelled).contains("`note` holds no numbers; take only the signals: `channels: [x, y]`"));
    assert_eq!(load("{rate: 5, channels: y}", labelled), "y @ 5: 2, 3");
}

#[test]
fn rounded_times_give_the_true_rate() {
    for (rate, samples) in [(256.0, 3000), (800.0, 1000), (51.2, 4000), (1000.0, 50), (1024.0, 9000)] {
        let rows: String = (0..samples).map(|n| format!("{:.3},{}\n", f64::from(n) / rate, n % 3)).collect();
        let result = load("{}", format!("t,x\n{rows}"));
        assert!(result.starts_with(&format!("x @ {rate}:")), "{result}");
    }
}
