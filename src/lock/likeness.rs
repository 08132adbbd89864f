//! How far two results of one cell are apart.

use indexmap::IndexMap;
use shmake_core::{Data, Result};
use shmake_data::{Table, Value};

use crate::run::Form;

/// The largest difference between two numbers, as a share of the largest magnitude in their column or signal
/// row. It is infinite if anything but floats differs. Stored models are judged by their predictions.
pub fn deviation(ours: &Data, theirs: &Data, extras: &[(String, Form)]) -> Result<f64> {
    if ours.layout() != theirs.layout() || ours.summaries() != theirs.summaries() {
        return Ok(f64::INFINITY);
    }
    let mut worst = if ours.layout().is_some() { 0.0 } else { tables(&ours.table(None)?, &theirs.table(None)?) };
    for at in 0..ours.summaries().len() {
        let (ours, theirs) = (ours.part(at)?, theirs.part(at)?);
        worst = worst.max(tables(&ours.index(), &theirs.index()));
        for (ours, theirs) in ours.rows.iter().zip(&theirs.rows) {
            worst = worst.max(numbers(ours.values.iter().zip(&theirs.values).map(|(&a, &b)| (a.into(), b.into()))));
        }
    }
    for (name, _) in extras.iter().filter(|extra| extra.1 == Form::Table) {
        worst = worst.max(tables(&ours.table(Some(name))?, &theirs.table(Some(name))?));
    }
    Ok(worst)
}

fn tables(ours: &Table, theirs: &Table) -> f64 {
    if ours.columns != theirs.columns || ours.rows.len() != theirs.rows.len() {
        return f64::INFINITY;
    }
    let column = |at: usize| {
        numbers(ours.rows.iter().zip(&theirs.rows).map(|(ours, theirs)| match (&ours[at], &theirs[at]) {
            (Value::Float(a), Value::Float(b)) => (*a, *b),
            (a, b) if a == b => (0.0, 0.0),
            _ => (0.0, f64::INFINITY),
        }))
    };
    (0..ours.columns.len()).map(column).fold(0.0, f64::max)
}

fn numbers(pairs: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (mut difference, mut scale) = (0.0, f64::MIN_POSITIVE);
    for (a, b) in pairs {
        if a.is_finite() && b.is_finite() {
            (difference, scale) = ((a - b).abs().max(difference), scale.max(a.abs()).max(b.abs()));
        } else if a != b && !(a.is_nan() && b.is_nan()) {
            return f64::INFINITY;
        }
    }
    difference / scale
}

/// The same for the scores of a lock file, each on its own scale.
pub fn score_deviation(ours: &IndexMap<String, f64>, theirs: &IndexMap<String, f64>) -> f64 {
    if !ours.keys().eq(theirs.keys()) {
        return f64::INFINITY;
    }
    ours.values().zip(theirs.values()).map(|(&a, &b)| numbers([(a, b)].into_iter())).fold(0.0, f64::max)
}
