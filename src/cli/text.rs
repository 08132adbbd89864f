//! Tables as aligned text.

use indexmap::{IndexMap, IndexSet};
use shmake_data::{Table, Value};

/// Labels come from files, and must not be able to steer the terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c }).collect()
}

/// The decimals that show three digits of a number.
pub fn three_digits(x: f64) -> usize {
    if x == 0.0 { 0 } else { (2.0 - x.abs().log10().floor()) as usize }
}

/// Formats a column's floats alike, with the decimals that it needs, up to four. Small ones get more.
fn column(cells: &[&Value]) -> Vec<String> {
    let floats = cells.iter().filter_map(|cell| if let Value::Float(x) = cell { Some(*x) } else { None });
    let least = if floats.clone().any(|x| x.abs() >= 0.01) { 1e-4 } else { 1e-3 };
    let is_plain = |x: f64| x == 0.0 || (least..1e9).contains(&x.abs());
    let needed = floats
        .filter(|&x| is_plain(x))
        .map(|x| x.to_string().split_once('.').map_or(0, |(_, decimals)| decimals.len()));
    let decimals = needed.max().unwrap_or(0).min(4);
    let cell = |cell: &&Value| match cell {
        Value::Float(x) if is_plain(*x) => {
            let shown = format!("{x:.decimals$}");
            if shown.parse() == Ok(*x) { shown } else { format!("{x:.*}", decimals.max(three_digits(*x))) }
        }
        Value::Float(x) => format!("{x:.2e}"),
        other => printable(&other.to_string()),
    };
    cells.iter().map(cell).collect()
}

pub fn table(table: &Table) -> String {
    let mut lines = vec![String::new(); table.rows.len() + 1];
    for (at, name) in table.columns.iter().enumerate() {
        let cells: Vec<&Value> = table.rows.iter().map(|row| &row[at]).collect();
        let is_text = cells.iter().any(|cell| matches!(cell, Value::Text(_)));
        let texts = [vec![printable(name)], column(&cells)].concat();
        let width = texts.iter().map(|text| text.chars().count()).max().unwrap_or(0);
        for (line, text) in lines.iter_mut().zip(texts) {
            *line += &if is_text { format!("{text:<width$}  ") } else { format!("{text:>width$}  ") };
        }
    }
    lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
}

/// A table of scores with a column for each metric, and the interval of the first. Any other table
/// comes back as it is.
pub fn scores(long: &Table) -> Table {
    let [.., metric, value, low, high] = &long.columns[..] else { return long.clone() };
    if [metric, value, low, high] != ["metric", "value", "low", "high"] {
        return long.clone();
    }
    let keys = long.columns.len() - 4;
    let metrics: IndexSet<&Value> = long.rows.iter().map(|row| &row[keys]).collect();
    let mut groups: IndexMap<&[Value], Vec<Value>> = IndexMap::new();
    for row in &long.rows {
        let cells = groups.entry(&row[..keys]).or_insert_with(|| vec![Value::Null; metrics.len() + 1]);
        let at = metrics.get_index_of(&row[keys]).expect("every metric is listed");
        cells[at + usize::from(at > 0)] = row[keys + 1].clone();
        if let (0, Some(low), Some(high)) = (at, row[keys + 2].number(), row[keys + 3].number()) {
            let decimals = three_digits(low.abs().max(high.abs())).clamp(3, 12);
            cells[1] = format!("{low:.decimals$} to {high:.decimals$}").into();
        }
    }
    let mut wide = Table::new(long.columns[..keys].iter().cloned().chain(metrics.iter().map(ToString::to_string)));
    wide.columns.insert((keys + 1).min(wide.columns.len()), "95% interval".into());
    wide.rows = groups.into_iter().map(|(key, cells)| [key, &cells].concat()).collect();
    wide
}
