//! Small predictions tables for this crate's tests.

use serde::Serialize;
use serde::de::DeserializeOwned;
use shmake_core::testing::{Bench, stage};
use shmake_core::{Extra, Input, Main, Stage};
use shmake_data::{Table, predictions};

/// One fold's rows of record, actual class and the probabilities of the classes 0, 1 and 2.
pub fn predictions(role: &str, rows: &[(&str, usize, [f64; 3])]) -> Table {
    let mut table = predictions::table_for_fold(&["record".into(), "level".into()], &[0, 1, 2]);
    for &(record, actual, shares) in rows {
        let best = (0..3usize).max_by(|&a, &b| shares[a].total_cmp(&shares[b])).unwrap();
        let cells = [role.into(), 0.into(), record.into(), record.into(), actual.into(), "level".into(), actual.into()];
        table.push(cells.into_iter().chain([best.into()]).chain(shares.map(Into::into)));
    }
    predictions::join_folds([table])
}

/// Like [`predictions`], given the predicted class.
pub fn guesses(role: &str, rows: &[(&str, usize, usize)]) -> Table {
    let shares = |predicted: usize| std::array::from_fn(|class| if class == predicted { 0.8 } else { 0.1 });
    predictions(
        role,
        &Vec::from_iter(rows.iter().map(|&(record, actual, predicted)| (record, actual, shares(predicted)))),
    )
}

/// One fold's regression: each record's actual value, and what each repeat predicts.
pub fn estimates(role: &str, rows: &[(&str, f64, &[f64])]) -> Table {
    let mut table = predictions::table_for_fold(&["record".into()], &[""; 0]);
    for &(record, actual, repeats) in rows {
        for (repeat, &value) in repeats.iter().enumerate() {
            table.push([
                role.into(),
                repeat.into(),
                record.into(),
                record.into(),
                "size".into(),
                actual.into(),
                value.into(),
            ]);
        }
    }
    predictions::join_folds([table])
}

/// A stage's main table and its further ones.
pub fn run<S>(yaml: &str, inputs: &[Input]) -> Result<(Table, Vec<Table>), String>
where
    S: Stage + Serialize + DeserializeOwned + schemars::JsonSchema + 'static,
{
    let output = Bench::default().run(&*stage::<S>(yaml)?, inputs).map_err(|error| error.to_string())?;
    let Main::Table(table) = output.main else { panic!("not a table") };
    let tables = output
        .extras
        .into_iter()
        .filter_map(|extra| if let Extra::Table(table) = extra.1 { Some(table) } else { None });
    Ok((table, tables.collect()))
}

/// NaN for an empty cell.
pub fn number(table: &Table, row: usize, column: &str) -> f64 {
    table.rows[row][table.position(column).unwrap()].number().unwrap_or(f64::NAN)
}
