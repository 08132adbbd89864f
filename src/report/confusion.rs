//! Confusion matrices.

use indexmap::IndexMap;
use shmake_core::Result;
use shmake_data::{Table, Value};
use shmake_figures::{Axis, Figure, Form, Ink, Panel, Point, Series};

use super::methods::restriction;
use super::scene::{Stage, texts};
use super::sweep::{distinct, levels, name, number, some, varying};

const MOST_CLASSES: usize = 60;

/// The columns before `actual`, `predicted` and `rows`. The last of them is the target.
fn keys(table: &Table) -> Vec<usize> {
    (0..table.columns.len() - 3).collect()
}

fn total(table: &Table, rows: &[usize]) -> f64 {
    rows.iter().map(|&row| number(&table.rows[row][table.columns.len() - 1])).sum()
}

/// For each matrix with several classes, the share of its commonest.
pub fn guesses(table: &Table) -> IndexMap<Vec<Value>, f64> {
    let actual = table.columns.len() - 3;
    let share = |(key, rows): (Vec<Value>, Vec<usize>)| {
        let classes = table.group(rows.iter().copied(), &[actual]);
        (classes.len() > 1)
            .then(|| (key, classes.values().map(|rows| total(table, rows)).fold(0.0, f64::max) / total(table, &rows)))
    };
    table.group(0..table.rows.len(), &keys(table)).into_iter().filter_map(share).collect()
}

pub fn figure(stage: &Stage) -> Result<Figure> {
    let (table, most) = (stage.table_ending(Some("confusion"), 4)?, stage.scene.panels);
    let (all, actual) = (Vec::from_iter(0..table.rows.len()), table.columns.len() - 3);
    let mut named = varying(&table, &all, keys(&table));
    // Scored by class or by record, each matrix would be one line.
    if guesses(&table).is_empty() {
        named.retain(|&column| {
            !stage.cells.iter().any(|done| texts(done.field("by")).contains(&&*table.columns[column]))
        });
    }
    let matrices = table.group(all.iter().copied(), &named);
    let mut shown = Vec::from_iter(matrices.values());
    // Of a long sweep, a few places from end to end, and the same ones for every source.
    let longest = named.iter().copied().max_by_key(|&column| distinct(&table, &all, column).len());
    if let Some(column) = longest.filter(|_| shown.len() > most) {
        let values = distinct(&table, &all, column);
        let lines = matrices.len().div_ceil(values.len());
        let ends = some(values, (most / lines).min(most / 2).max(1));
        shown.retain(|rows| ends.contains(&&table.rows[rows[0]][column]));
        shown.sort_by_key(|rows| ends.iter().position(|end| **end == table.rows[rows[0]][column]));
    }
    let panels = Vec::from_iter(some(shown, most).into_iter().filter_map(|rows| {
        let classes = levels(rows.iter().flat_map(|&row| &table.rows[row][actual..][..2]));
        let place = |class| classes.get_index_of(class).expect("all are listed") as f64;
        let pairs = table.group(rows.iter().copied(), &[actual, actual + 1]).into_values();
        let cells = pairs.map(|rows| {
            let line = &table.rows[rows[0]][actual..];
            Point::at(place(&line[1]), place(&line[0])).holding(total(&table, &rows))
        });
        let axis = |side| Axis::names(format!("{side} {}", table.rows[rows[0]][actual - 1]), &classes);
        let series = [Series::new("", Form::Cells, Ink::nth(0), cells)];
        (classes.len() <= MOST_CLASSES)
            .then(|| Panel::new(name(&table, rows[0], &named), axis("predicted"), axis("actual"), series))
    }));
    let which = if panels.len() < matrices.len() {
        format!(" Shown are {} of {} matrices.", panels.len(), matrices.len())
    } else {
        String::new()
    };
    Ok(Figure::new(
        "confusion",
        format!(
            "Test rows{} by actual and predicted class, shaded by their share of the actual class.{which}",
            restriction(stage)
        ),
        panels,
    ))
}
