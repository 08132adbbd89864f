use shmake_core::testing::table;
use shmake_data::Table;

use super::*;
use crate::fixtures::{guesses, number, predictions, run};

fn members(shares: &[[f64; 3]]) -> Vec<Input> {
    shares.iter().map(|&shares| table("", &[], predictions("test", &[("a", 1, shares)]))).collect()
}

fn joined(yaml: &str, inputs: &[Input]) -> Table {
    run::<Ensemble>(yaml, inputs).unwrap().0
}

#[test]
fn each_method_has_its_own_answer() {
    let inputs = members(&[[0.5, 0.125, 0.375], [0.5, 0.125, 0.375], [0.0, 0.0, 1.0]]);
    for (yaml, predicted, share) in [
        ("{}", 2.0, 1.75 / 3.0),
        ("{method: vote}", 0.0, 1.0 / 3.0),
        ("{method: trimmed, trim: 0.34}", 0.0, 0.375),
        ("{method: ordinal}", 1.0, 1.75 / 3.0),
    ] {
        let result = joined(yaml, &inputs);
        assert_eq!((number(&result, 0, "predicted"), number(&result, 0, "p_2")), (predicted, share), "{yaml}");
    }
    let result = joined("{method: ordinal}", &inputs);
    assert_eq!(number(&result, 0, "mean"), 2.0 / 3.0);
    assert!((number(&result, 0, "sigma") - (8f64 / 9.0).sqrt()).abs() < 1e-12);
}

#[test]
fn ties_go_by_probability() {
    for (last, predicted) in [([0.4, 0.6, 0.0], 0.0), ([0.0, 1.0, 0.0], 1.0)] {
        for yaml in ["{method: vote}", "{method: ordinal}"] {
            assert_eq!(number(&joined(yaml, &members(&[[0.8, 0.2, 0.0], last])), 0, "predicted"), predicted, "{yaml}");
        }
    }
}

#[test]
fn an_order_can_hold_levels_that_no_member_knows() {
    let inputs = members(&[[0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]);
    let result = joined("{method: ordinal, order: [0, 1, 7, 2]}", &inputs);
    assert_eq!((number(&result, 0, "predicted"), number(&result, 0, "mean")), (7.0, 2.0));
    assert!(
        run::<Ensemble>("{method: ordinal, order: [0, 1]}", &inputs).unwrap_err().contains("`2` is not in `order`")
    );
}

#[test]
fn rows_are_matched_by_what_they_are_and_must_all_be_there() {
    let input = |rows: &[_]| table("", &[], guesses("test", rows));
    let first = input(&[("a", 0, 0), ("b", 1, 1)]);
    let result = joined("{}", &[first.clone(), input(&[("b", 1, 1), ("a", 0, 0)])]);
    assert_eq!([0, 1].map(|row| number(&result, row, "p_0")), [0.8, 0.1]);
    let error = run::<Ensemble>("{}", &[first, input(&[("a", 0, 0)])]).unwrap_err();
    assert!(error.contains("input 1 tests `level` of `b`") && error.contains("input 2 does not"), "{error}");
}

#[test]
fn pools_keep_roles_apart_and_have_one_actual_class() {
    let tested = guesses("test", &[("a", 0, 0), ("a", 0, 0), ("a", 0, 1), ("b", 0, 1), ("c", 1, 1)]);
    let inputs = [table("", &[], Table::stack([guesses("validation", &[("a", 0, 2); 5]), tested]))];
    let result = joined("{method: vote, per: record}", &inputs);
    assert_eq!([0, 1, 2, 3].map(|row| number(&result, row, "predicted")), [2.0, 0.0, 1.0, 1.0]);
    let result = joined("{per: level}", &inputs);
    assert_eq!(result.rows[1][3..6], ["several".into(), Value::Null, 0.into()]);
    assert!(run::<Ensemble>("{per: fold}", &inputs).unwrap_err().contains("`level` is `0` and `1`"));
}

#[test]
fn a_trimmed_mean_of_repeats_ignores_an_outlier() {
    let inputs = [table("", &[], crate::fixtures::estimates("test", &[("a", 20.0, &[19.0, 90.0, 21.0, 18.0, 23.0])]))];
    let joined =
        |method| run::<Ensemble>(&format!("{{per: record, method: {method}}}"), &inputs).map(|result| result.0);
    assert_eq!(
        ["predicted", "min", "max"].map(|name| number(&joined("trimmed").unwrap(), 0, name)),
        [21.0, 18.0, 90.0]
    );
    assert_eq!(number(&joined("mean").unwrap(), 0, "predicted"), 34.2);
    assert!((number(&joined("mean").unwrap(), 0, "sd") - 976.7f64.sqrt()).abs() < 1e-9);
    assert!(joined("vote").unwrap_err().contains("use `mean` or `trimmed`"));
    let mixed = [inputs[0].clone(), table("", &[], guesses("test", &[("a", 0, 0)]))];
    assert!(run::<Ensemble>("{}", &mixed).unwrap_err().contains("one classifies and the other regresses"));
}
