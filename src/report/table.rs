//! Tables for people: their numbers, and their forms as Markdown and LaTeX.

use indexmap::{IndexMap, IndexSet};
use shmake_data::{Table, Value};
use shmake_figures::printable;

use crate::study::Cell;

pub struct Column {
    /// Its name, then its cells.
    pub texts: Vec<String>,
    /// Text stands at the left, and numbers at the right.
    pub is_text: bool,
}

/// The decimals that show three digits of a number.
pub fn three_digits(x: f64) -> usize {
    if x == 0.0 { 0 } else { (2.0 - x.abs().log10().floor()) as usize }
}

/// Formats a column's floats alike, with the decimals that it needs, up to four. Small ones get more.
fn formatted(cells: &[&Value]) -> Vec<String> {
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

pub fn columns(table: &Table) -> Vec<Column> {
    let column = |(at, name): (usize, &String)| {
        let cells: Vec<&Value> = table.rows.iter().map(|row| &row[at]).collect();
        let is_text = cells.iter().any(|cell| matches!(cell, Value::Text(_)));
        Column { texts: [vec![printable(name)], formatted(&cells)].concat(), is_text }
    };
    table.columns.iter().enumerate().map(column).collect()
}

/// The table with only those of these columns that it has.
pub fn narrowed(table: &Table, columns: &[&str]) -> Table {
    let kept = Vec::from_iter(columns.iter().filter_map(|column| table.position(column)));
    let mut narrow = Table::new(kept.iter().map(|&at| &table.columns[at]));
    table.rows.iter().for_each(|row| narrow.push(kept.iter().map(|&at| row[at].clone())));
    narrow
}

/// The tables of a stage's cells as one. Where there are several, each matrix axis becomes a column.
pub fn with_axes(tables: Vec<(&Cell, Table)>) -> Table {
    let are_several = tables.len() > 1;
    Table::stack(tables.into_iter().map(|(cell, mut table)| {
        for (axis, value) in cell.values.iter().rev().filter(|_| are_several) {
            table.insert_constant(0, &table.free_name(axis), Value::from_label(value));
        }
        table
    }))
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

/// The header and each row, with every text made safe by `escape`.
fn lines(columns: &[Column], escape: fn(&str) -> String, between: &str) -> Vec<String> {
    let line = |at: usize| Vec::from_iter(columns.iter().map(|column| escape(&column.texts[at]))).join(between);
    (0..columns.first().map_or(1, |column| column.texts.len())).map(line).collect()
}

/// Text that Markdown shows as it is. An underscore within a word means nothing to it.
fn markdown_text(text: &str) -> String {
    let chars: Vec<char> = text.chars().collect();
    let is_in_word =
        |at: usize| [at.wrapping_sub(1), at + 1].iter().all(|&at| chars.get(at).is_some_and(|c| c.is_alphanumeric()));
    let is_mark = |at: usize| "\\`*[]<>|~&$".contains(chars[at]) || (chars[at] == '_' && !is_in_word(at));
    (0..chars.len()).flat_map(|at| is_mark(at).then_some('\\').into_iter().chain([chars[at]])).collect()
}

pub fn markdown(table: &Table) -> String {
    let columns = columns(table);
    let mut lines = lines(&columns, markdown_text, " | ");
    lines.insert(1, Vec::from_iter(columns.iter().map(|it| if it.is_text { ":--" } else { "--:" })).join(" | "));
    lines.iter().map(|line| format!("| {line} |\n")).collect()
}

fn latex_text(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '#' | '$' | '%' | '&' | '_' | '{' | '}' => format!("\\{c}"),
        '\\' => "\\textbackslash{}".into(),
        '~' => "\\textasciitilde{}".into(),
        '^' => "\\textasciicircum{}".into(),
        '<' => "\\textless{}".into(),
        '>' => "\\textgreater{}".into(),
        '|' => "\\textbar{}".into(),
        '`' => "\\textasciigrave{}".into(),
        char::REPLACEMENT_CHARACTER => "?".into(),
        // At the start of a line, these would be read as part of the line break before it.
        '[' | '*' => format!("{{{c}}}"),
        _ => c.into(),
    });
    let text: String = escaped.collect::<Vec<String>>().concat();
    match text.strip_prefix('-') {
        Some(size) if size.parse::<f64>().is_ok() => format!("$-${size}"),
        _ => text.replace("--", "-{}-"),
    }
}

/// It needs the package `booktabs`.
pub fn latex(table: &Table) -> String {
    let columns = columns(table);
    let sides = String::from_iter(columns.iter().map(|column| if column.is_text { 'l' } else { 'r' }));
    let lines = Vec::from_iter(lines(&columns, latex_text, " & ").into_iter().map(|line| line + " \\\\\n"));
    let (head, body) = (&lines[0], lines[1..].concat());
    format!("\\begin{{tabular}}{{{sides}}}\n\\toprule\n{head}\\midrule\n{body}\\bottomrule\n\\end{{tabular}}\n")
}
