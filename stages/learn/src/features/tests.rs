use shmake_core::testing::Bench;
use shmake_data::{Role, Span};

use super::*;

/// A row of `a` has two modes, and its noisy copy one. The row of `b` has three, and lacks a frequency.
fn modes() -> Table {
    let mut table = Table::new(["record", "noise", "mode", "frequency", "frequency_hz", "state"]);
    let lines = [
        ("a", 0, 1, 2.0),
        ("a", 0, 2, 7.0),
        ("a", 1, 1, 4.0),
        ("b", 0, 10, 9.0),
        ("b", 0, 2, 8.0),
        ("b", 0, 1, f64::NAN),
    ];
    for (record, noise, mode, frequency) in lines {
        table.push([record.into(), noise.into(), mode.into(), frequency.into(), 50.into(), record.into()]);
    }
    table
}

fn wide(features: &str, across: Option<&str>) -> std::result::Result<Wide, String> {
    Wide::new(&modes(), &[features.into()], across, &["state".into()]).map_err(|error| error.to_string())
}

#[test]
fn lines_are_laid_side_by_side_and_only_training_rows_choose_and_fill_the_features() {
    let (wide, cx) = (wide("frequency", Some("mode")).unwrap(), Bench::default());
    assert_eq!(wide.index.columns, ["record", "start", "end", "noise"]);
    assert_eq!(wide.names, ["frequency_1", "frequency_2", "frequency_10"]);
    let signals = Features::fit(&wide, &[0, 1]).unwrap().signals(&wide, &cx).unwrap();
    let data = signals.packed(&cx).unwrap();
    assert_eq!([0, 1, 2].map(|row| data.row(row)), [[2.0, 7.0], [4.0, 7.0], [3.0, 8.0]]);
    assert!(cx.cautions.lock().unwrap()[0].contains("no value for `frequency_1`, `frequency_2`"));
}

#[test]
fn patterns_take_what_they_say_and_never_the_target() {
    assert_eq!(wide("freq*", None).unwrap().names, ["frequency", "frequency_hz"]);
    let refusal = |features, across| wide(features, across).err().unwrap();
    assert!(refusal("frequency_#", None).contains("unknown column `frequency_#`"));
    assert!(refusal("*", None).contains("takes in the target `state`"));
    assert!(refusal("record", None).contains("`record` is `a` for `a`, which is not a number"));
    assert!(refusal("frequency", Some("noise")).contains("two lines that are both `0`"));
}

#[test]
fn a_line_about_a_whole_record_straddles_a_split_by_time() {
    let spans = [("a", 0, Role::Train), ("a", 10, Role::Test), ("b", 0, Role::Train)];
    let fold = Fold::from_iter(
        spans.map(|(record, start, role)| (record.into(), Span { start, end: start + 10, role, group: record.into() })),
    );
    let index = wide("frequency", Some("mode")).unwrap().within(&fold).index;
    let role = |cells: &Vec<Value>| {
        let (record, start, end) = lineage(cells);
        fold.place(record, start, end).map(|span| span.role)
    };
    assert_eq!(Vec::from_iter(index.rows.iter().map(role)), [None, None, Some(Role::Train)]);
}
