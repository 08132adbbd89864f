//! Picks from, names and sums up the many things that a sweep gives.

use indexmap::IndexSet;
use shmake_data::{Table, Value, predictions};
use shmake_figures::Ink;

/// All items, or `most` of them at even steps from the first to the last.
pub fn some<T>(items: impl IntoIterator<Item = T>, most: usize) -> Vec<T> {
    let all = Vec::from_iter(items);
    let (last, steps) = (all.len().saturating_sub(1), most.saturating_sub(1).max(1));
    let mut wanted = (0..most).map(|at| if last < most { at } else { (at * last + steps / 2) / steps }).peekable();
    all.into_iter().enumerate().filter_map(|(at, item)| wanted.next_if_eq(&at).map(|_| item)).collect()
}

/// NaN for a cell that holds no number.
pub fn number(cell: &Value) -> f64 {
    cell.number().unwrap_or(f64::NAN)
}

/// A column's numbers, row by row. All are NaN if the table lacks it.
pub fn numbers(table: &Table, column: &str) -> Vec<f64> {
    table.column(column).map_or_else(|| vec![f64::NAN; table.rows.len()], |cells| cells.map(number).collect())
}

/// The different values, in the order for people.
pub fn levels<'a>(cells: impl IntoIterator<Item = &'a Value>) -> IndexSet<&'a Value> {
    let mut levels = IndexSet::from_iter(cells);
    levels.sort_by(|a, b| a.natural_cmp(b));
    levels
}

/// The values of a column in some rows, as they come.
pub fn distinct<'a>(table: &'a Table, rows: &[usize], column: usize) -> IndexSet<&'a Value> {
    rows.iter().map(|&row| &table.rows[row][column]).collect()
}

/// Those of the columns that differ between some rows.
pub fn varying(table: &Table, rows: &[usize], columns: impl IntoIterator<Item = usize>) -> Vec<usize> {
    columns.into_iter().filter(|&column| distinct(table, rows, column).len() > 1).collect()
}

/// A row by some of its columns: `cnn, view=svd`.
pub fn name(table: &Table, row: usize, columns: &[usize]) -> String {
    let cells = columns.iter().map(|&at| (&*table.columns[at], &table.rows[row][at])).filter(|cell| !cell.1.is_null());
    let part = |(column, cell): (&str, &Value)| match column {
        "source" | "against" | predictions::TARGET => cell.to_string(),
        _ => format!("{column}={cell}"),
    };
    Vec::from_iter(cells.map(part)).join(", ")
}

/// The parts of a title that are not empty.
pub fn title(parts: &[&str]) -> String {
    Vec::from_iter(parts.iter().copied().filter(|part| !part.is_empty())).join(", ")
}

/// Records without the folder that they all lie in.
pub fn without_folder<'a>(records: impl Iterator<Item = &'a str> + Clone) -> Vec<&'a str> {
    let folder = records.clone().next().and_then(|record| Some(&record[..=record.find('/')?]));
    let shared = folder.filter(|folder| records.clone().all(|record| record.starts_with(folder))).map_or(0, str::len);
    records.map(|record| &record[shared..]).collect()
}

/// A ramp for more than a few numbers, and otherwise colours that stand apart.
pub fn ink(levels: &IndexSet<&Value>, at: usize) -> Ink {
    let is_ranked = (4..=12).contains(&levels.len()) && levels.iter().all(|level| level.number().is_some());
    if is_ranked { Ink::ranked(at, levels.len()) } else { Ink::nth(at) }
}

/// The values at these shares of the way through those that are not NaN.
pub fn quantiles<const N: usize>(values: impl IntoIterator<Item = f64>, shares: [f64; N]) -> [f64; N] {
    let mut values = Vec::from_iter(values.into_iter().filter(|value| !value.is_nan()));
    values.sort_by(f64::total_cmp);
    shares.map(|share| {
        let at = share * values.len().saturating_sub(1) as f64;
        let [below, above] = [at.floor(), at.ceil()].map(|at| values.get(at as usize).copied().unwrap_or(f64::NAN));
        below + at.fract() * (above - below)
    })
}

/// With three digits, or as few as it takes.
pub fn short(x: f64) -> String {
    rounded(x, 3)
}

/// Modes can lie closer than three digits tell.
pub fn frequency(x: f64) -> String {
    rounded(x, 4)
}

fn rounded(x: f64, digits: usize) -> String {
    let value = format!("{x:.*e}", digits - 1).parse().unwrap_or(x);
    let text = match value.abs() {
        size if size == 0.0 || (1e-4..1e7).contains(&size) => (value + 0.0).to_string(),
        _ => format!("{value:e}"),
    };
    if x < 0.0 { text.replacen('-', "−", 1) } else { text }
}

/// "1 row", "12,000 rows".
pub fn count(n: usize, noun: &str) -> String {
    let digits = n.to_string();
    let groups = Vec::from_iter(digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy));
    shmake_core::count(n, noun).replacen(&digits, &groups.join(","), 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_are_spread_from_the_first_to_the_last() {
        assert_eq!(some(0..11, 3), [0, 5, 10]);
        assert_eq!(some(0..9, 8), [0, 1, 2, 3, 5, 6, 7, 8]);
        assert_eq!([some(0..3, 6), some(0..3, 1), some(0..0, 2)], [vec![0, 1, 2], vec![0], vec![]]);
    }

    #[test]
    fn quantiles_interpolate_and_pass_over_gaps() {
        assert_eq!(quantiles([4.0, f64::NAN, 1.0, 2.0, 3.0], [0.0, 0.5, 1.0]), [1.0, 2.5, 4.0]);
        assert!(quantiles([], [0.5])[0].is_nan());
    }
}
