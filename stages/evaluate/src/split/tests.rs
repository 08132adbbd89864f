use std::collections::BTreeMap;

use shmake_core::testing::{Bench, record, signals, stage};
use shmake_data::{Part, Role};

use super::*;
use crate::leave_one_out::LeaveOneOut;

/// Records `r0`, `r1`, ... of 100 samples in 10 windows. States alternate; days change every fourth.
fn records(count: usize) -> Vec<Part> {
    let make = |at: usize| {
        let labels = [("state", ["sound", "cracked"][at % 2]), ("day", &*(at / 4).to_string())];
        let mut part = record(&format!("r{at}"), 1.0, &labels, &[(0..100).map(|x| (x * 100 + at) as f32).collect()]);
        part.rows = (0..10).map(|window| part.rows[0].cut(&part.layout, window * 10..window * 10 + 10)).collect();
        part
    };
    (0..count).map(make).collect()
}

fn run(yaml: &str, parts: Vec<Part>) -> std::result::Result<(Vec<Fold>, Vec<String>), String> {
    let stage = yaml.strip_prefix("leave-one-out").map_or_else(|| stage::<SplitStage>(yaml), stage::<LeaveOneOut>)?;
    let bench = Bench::default();
    let output = bench.run(&*stage, &[signals(parts)]).map_err(|error| error.to_string())?;
    let Main::Split(split) = output.main else { panic!("not a split") };
    Ok((split.folds, bench.cautions.into_inner().unwrap()))
}

fn side(fold: &Fold, role: Role) -> Vec<usize> {
    fold.spans().filter(|(_, span)| span.role == role).map(|(record, _)| record[1..].parse().unwrap()).collect()
}

#[test]
fn every_split_gives_each_sample_one_role_and_folds_test_on_each_once() {
    for (yaml, folds) in [
        ("{validation: 0.2}", 1),
        ("{by: time, test: 0.33, validation: 0.3}", 1),
        ("{test: {day: 1}, validation: 0.2, stratify: state}", 1),
        ("{folds: 5, stratify: state, validation: 0.2}", 5),
        ("{folds: 3, by: day, validation: 0.2}", 3),
        ("{folds: 7, by: time, validation: 0.4}", 7),
        ("{folds: 4, by: window, stratify: state, validation: 0.1}", 4),
        ("leave-one-out {validation: 0.2, stratify: state}", 24),
        ("leave-one-out {by: [day, state], validation: 0.2}", 12),
    ] {
        let (split, _) = run(yaml, records(24)).unwrap();
        assert_eq!(split.len(), folds, "{yaml}");
        let mut tested = BTreeMap::new();
        for fold in &split {
            let mut seen = BTreeMap::new();
            for (record, span) in fold.spans() {
                for sample in span.start..span.end {
                    assert!(seen.insert((record, sample), span.role).is_none(), "{yaml}");
                    *tested.entry((record, sample)).or_insert(0) += usize::from(span.role == Role::Test);
                }
            }
            assert_eq!(seen.len(), 2400, "{yaml}");
            assert!(Role::ALL.iter().all(|role| seen.values().any(|found| found == role)), "{yaml}");
        }
        assert!(folds == 1 || tested.values().all(|&times| times == 1), "{yaml}");
    }
}

#[test]
fn strata_get_their_shares_and_groups_stay_whole() {
    let (split, _) = run("{stratify: state, test: 0.25, validation: 0.2}", records(40)).unwrap();
    for (role, each) in [(Role::Test, 5), (Role::Validation, 3), (Role::Train, 12)] {
        let odd = side(&split[0], role).iter().filter(|&&at| at % 2 == 1).count();
        assert_eq!((odd, side(&split[0], role).len()), (each, 2 * each));
    }
    let (split, _) = run("{by: day, test: 0.1}", records(40)).unwrap();
    let tested = side(&split[0], Role::Test);
    assert!(tested.len() == 4 && tested.iter().all(|at| at / 4 == tested[0] / 4));
}

#[test]
fn blocks_of_time_end_with_the_test() {
    let (split, _) = run("{by: time, test: 0.2, validation: 0.25}", records(1)).unwrap();
    let spans: Vec<_> = split[0].spans().map(|(_, span)| (span.end, span.role)).collect();
    assert_eq!(spans, [(60, Role::Train), (80, Role::Validation), (100, Role::Test)]);
}

#[test]
fn the_order_of_records_does_not_matter() {
    let yaml = "{stratify: state, validation: 0.2}";
    assert_eq!(run(yaml, records(20)), run(yaml, records(20).into_iter().rev().collect()));
}

#[test]
fn overlapping_windows_are_refused_and_copies_stay_together() {
    let mut parts = records(2);
    parts[0].rows.extend_from_within(..);
    assert_eq!(run("{by: window}", parts.clone()).unwrap().0[0].spans().count(), 20);
    parts[1].rows[1].start -= 1;
    assert!(run("{by: window}", parts).unwrap_err().contains("windows of `r1` overlap"));
}

#[test]
fn records_with_the_same_samples_are_never_on_two_sides() {
    let mut parts = records(8);
    let first = parts[0].rows.clone();
    parts[6].rows.iter_mut().zip(first).for_each(|(row, first)| row.values = first.values);
    for yaml in ["leave-one-out {}", "{folds: 7}", "{folds: 5, by: window}"] {
        let (split, cautions) = run(yaml, parts.clone()).unwrap();
        let role = |fold: &Fold, record| fold.place(record, 30, 40).unwrap().role;
        assert!(split.iter().all(|fold| role(fold, "r0") == role(fold, "r6")), "{yaml}");
        assert!(cautions[0].contains("`r0` and `r6`"), "{yaml}");
    }
    assert!(run("leave-one-out {by: day}", parts.clone()).unwrap_err().contains("`r0` and `r6` have the same samples"));
    assert!(run("{test: {day: 1}}", parts).unwrap_err().contains("picks `r6` but not `r0`"));
}

#[test]
fn too_few_records_are_named() {
    let (split, cautions) = run("{stratify: state}", records(3)).unwrap();
    assert!(side(&split[0], Role::Train).contains(&1));
    assert!(cautions[0].contains("never tested: `cracked`"));
    for (yaml, count, message) in [
        ("{stratify: state}", 2, "each class has a single record"),
        ("{}", 1, "nothing to split"),
        ("{folds: 5}", 4, "5 folds cannot be made of 4 groups"),
        ("{validation: 0.1}", 2, "to spare for validation"),
        ("{by: day, stratify: state}", 8, "`state` is `sound` in `r0` and `cracked` in `r1`"),
        ("{test: {start: 0}}", 4, "picks some rows of `r0`"),
        ("{test: {day: 0}}", 4, "takes every row"),
    ] {
        let error = run(yaml, records(count)).unwrap_err();
        assert!(error.contains(message), "{yaml}: {error}");
    }
}
