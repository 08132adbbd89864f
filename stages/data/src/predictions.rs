//! The columns of a predictions table.
//!
//! In order: `role`, `fold`, `repeat`, `split_group`, the row's own columns, `target`, `actual`,
//! `predicted`, then `p_<class>` for each class that the model was trained on. A stage that runs per
//! fold leaves `fold` out: the fold's number is not part of its identity, so it is added when the
//! folds are read together. Where folds know different classes, the others' `p_` cells are null.

use crate::Table;

pub const ROLE: &str = "role";
pub const FOLD: &str = "fold";
pub const REPEAT: &str = "repeat";
pub const GROUP: &str = "split_group";
/// The name of the column that was predicted.
pub const TARGET: &str = "target";
pub const ACTUAL: &str = "actual";
pub const PREDICTED: &str = "predicted";
/// Goes before a class's name in the column of its probability.
pub const PROBABILITY: &str = "p_";

/// Names that a label cannot have, because signals use them beside the labels.
pub const RESERVED: [&str; 4] = ["record", "start", "end", "values"];

/// What a row's own column is called among the predictions' columns: a label `repeat` becomes `row_repeat`.
pub fn row_column(name: &str) -> String {
    let is_taken = [ROLE, FOLD, REPEAT, GROUP, TARGET, ACTUAL, PREDICTED].contains(&name.trim_start_matches("row_"));
    if is_taken { format!("row_{name}") } else { name.to_owned() }
}

/// An empty table of one fold's predictions for rows with `row_columns`.
pub fn table_for_fold(row_columns: &[String], classes: &[impl std::fmt::Display]) -> Table {
    let mut table = Table::new([ROLE, REPEAT, GROUP]);
    table.columns.extend(row_columns.iter().map(|name| row_column(name)));
    table.columns.extend([TARGET, ACTUAL, PREDICTED].map(String::from));
    table.columns.extend(classes.iter().map(|class| format!("{PROBABILITY}{class}")));
    table
}

/// Puts the tables of a stage's folds together, numbering them in a `fold` column.
pub fn join_folds(folds: impl IntoIterator<Item = Table>) -> Table {
    Table::stack(folds.into_iter().enumerate().map(|(number, mut table)| {
        let at = table.position(ROLE).map_or(0, |role| role + 1);
        table.insert_constant(at, FOLD, number.into());
        table
    }))
}

/// The classes that have a probability column, each with that column's position.
pub fn classes(table: &Table) -> Vec<(&str, usize)> {
    // A label may itself begin with `p_`, but labels stand before `predicted`.
    let first = table.position(PREDICTED).unwrap_or(table.columns.len());
    (table.columns.iter().enumerate().skip(first))
        .filter_map(|(at, name)| Some((name.strip_prefix(PROBABILITY)?, at)))
        .collect()
}
