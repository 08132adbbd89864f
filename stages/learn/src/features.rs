//! A table as a model's input: each of its features becomes a channel of one sample.

#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use shmake_core::{Context, Data, Input, Problem, Result, find_column, listing};
use shmake_data::{Axis, Channel, Fold, Layout, Part, Row, Table, Value};

/// The most rows times features.
const MAX_VALUES: usize = 1 << 28;

/// Where a line without `start` and `end` ends until a split says how long its record is.
const WHOLE: usize = 1;

/// The record and span that the cells of an index begin with.
pub fn lineage(cells: &[Value]) -> (&str, usize, usize) {
    let [Value::Text(record), Value::Int(start), Value::Int(end), ..] = cells else {
        unreachable!("an index begins with the lineage columns");
    };
    (record, *start as usize, *end as usize)
}

fn matches(pattern: &str, column: &str) -> bool {
    let rest = |mark| column.strip_prefix(pattern.strip_suffix(mark)?);
    column == pattern || rest('*').is_some() || rest('#').is_some_and(|rest| rest.parse::<usize>().is_ok())
}

/// A table's rows, with the lines of one row side by side.
pub struct Wide {
    /// `record`, `start`, `end`, then the other columns that describe a whole row.
    pub index: Table,
    has_spans: bool,
    columns: Vec<String>,
    across: Option<String>,
    names: Vec<String>,
    /// `[row, name]`; NaN where there is no value.
    values: Vec<f32>,
}

impl Wide {
    pub fn new(table: &Table, columns: &[String], across: Option<&str>, targets: &[String]) -> Result<Self> {
        let record = find_column(&table.columns, "record", "input").map_err(|problem| {
            Problem { message: "the table has no column `record`".into(), ..problem }
                .hint("a split goes by records; use a table that keeps the columns of its signals' rows")
        })?;
        let span = table.position("start").zip(table.position("end"));
        let number = across.map(|column| find_column(&table.columns, column, "across")).transpose()?;
        let mut features = BTreeSet::new();
        for pattern in columns {
            let mut found = (0..table.columns.len()).filter(|&at| matches(pattern, &table.columns[at])).peekable();
            found.peek().ok_or_else(|| Problem::unknown("column", pattern, &table.columns).field("features"))?;
            features.extend(found);
        }
        if let Some(target) = features.iter().map(|&at| &table.columns[at]).find(|name| targets.contains(name)) {
            let problem = Problem::new(format!("`features` takes in the target `{target}`"));
            return Err(problem.hint("a model must not be given its answer; leave it out").field("features").into());
        }

        // A row's own columns stand before what was found in it.
        let describes = |at: &usize| !features.contains(at) && !Layout::LINEAGE.contains(&&*table.columns[*at]);
        let labels: Vec<usize> = (0..number.unwrap_or(table.columns.len())).filter(describes).collect();
        let key =
            Vec::from_iter(labels.iter().copied().chain([record]).chain(span.into_iter().flat_map(<[usize; 2]>::from)));
        let lines: Vec<Vec<usize>> = match number {
            None => (0..table.rows.len()).map(|line| vec![line]).collect(),
            Some(_) => table.group(0..table.rows.len(), &key).into_values().collect(),
        };
        let cell = |line: usize, at: usize| &table.rows[line][at];
        let mut index = Table::new(Layout::LINEAGE.into_iter().chain(labels.iter().map(|&at| &*table.columns[at])));
        for line in lines.iter().map(|lines| lines[0]) {
            let sample = |at| cell(line, at).number().filter(|x| *x >= 0.0 && x.fract() == 0.0).map(|x| x as usize);
            let ends = span.map_or(Some((0, WHOLE)), |(start, end)| sample(start).zip(sample(end)));
            let (start, end) = ends.filter(|(start, end)| start < end).ok_or_else(|| {
                Problem::new(format!("`start` and `end` of `{}` are no span of its samples", cell(line, record)))
                    .hint("keep the values that its signals had, or leave both columns out")
                    .field("input")
            })?;
            let own = [cell(line, record).to_string().into(), start.into(), end.into()];
            index.push(own.into_iter().chain(labels.iter().map(|&at| cell(line, at).clone())));
        }

        let slot = |line: usize| number.map_or(&Value::Null, |at| cell(line, at));
        let mut slots = Vec::from_iter(BTreeSet::from_iter((0..table.rows.len()).map(slot)));
        slots.sort_by(|a, b| a.natural_cmp(b));
        let width = features.len() * slots.len();
        if width.saturating_mul(lines.len()) > MAX_VALUES {
            let message =
                format!("{} rows of {width} features are more than the limit of {MAX_VALUES} in all", lines.len());
            return Err(Problem::new(message).hint("check `features` and `across`").field("features").into());
        }
        let mut values = vec![f32::NAN; lines.len() * width];
        for (lines, values) in lines.iter().zip(values.chunks_exact_mut(width.max(1))) {
            let mut taken = BTreeSet::new();
            for &line in lines {
                let place = slots.partition_point(|other| other.natural_cmp(slot(line)).is_lt());
                if !taken.insert(place) {
                    let message =
                        format!("a row of `{}` has two lines that are both `{}`", cell(line, record), slot(line));
                    let hint = "put the columns that tell rows apart before the one in `across`";
                    return Err(Problem::new(message).hint(hint).field("across").into());
                }
                for (feature, &at) in features.iter().enumerate().filter(|(_, at)| !cell(line, **at).is_null()) {
                    values[feature * slots.len() + place] = cell(line, at).number().ok_or_else(|| {
                        let (name, value) = (&table.columns[at], cell(line, at));
                        Problem::new(format!(
                            "`{name}` is `{value}` for `{}`, which is not a number",
                            cell(line, record)
                        ))
                        .hint("leave the column out of `features`")
                        .field("features")
                    })? as f32;
                }
            }
        }
        let name = |at: usize, slot: &Value| {
            if number.is_some() { format!("{}_{slot}", table.columns[at]) } else { table.columns[at].clone() }
        };
        let names = features.iter().flat_map(|&at| slots.iter().map(move |slot| name(at, slot))).collect();
        Ok(Wide {
            index,
            has_spans: span.is_some(),
            columns: columns.to_vec(),
            across: across.map(String::from),
            names,
            values,
        })
    }

    /// Lets a row without a span stand for all that the fold holds of its record, so that it is on one side or on none.
    pub fn within(mut self, fold: &Fold) -> Self {
        let mut spans: HashMap<&str, [usize; 2]> = HashMap::new();
        for (record, span) in fold.spans().filter(|_| !self.has_spans) {
            spans.entry(record).or_insert([span.start, span.end])[1] = span.end;
        }
        for cells in &mut self.index.rows {
            if let Some(ends) = spans.get(lineage(cells).0) {
                cells[1..3].clone_from_slice(&ends.map(Value::from));
            }
        }
        self
    }

    fn value(&self, row: usize, name: usize) -> Option<f32> {
        Some(self.values[row * self.names.len() + name]).filter(|value| !value.is_nan())
    }
}

/// How a model takes a table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Features {
    columns: Vec<String>,
    across: Option<String>,
    /// The features that some training row has, each with their mean, which stands in for an empty cell.
    means: Vec<(String, f32)>,
}

impl Features {
    pub fn fit(wide: &Wide, training: &[usize]) -> Result<Self> {
        let mean = |(at, name): (usize, &String)| {
            let values = || training.iter().filter_map(|&row| wide.value(row, at));
            let mean = (values().map(f64::from).sum::<f64>() / values().count() as f64) as f32;
            // An infinite value is reported with its row later.
            values().next().map(|_| (name.clone(), if mean.is_finite() { mean } else { 0.0 }))
        };
        let means: Vec<_> = wide.names.iter().enumerate().filter_map(mean).collect();
        if means.is_empty() {
            let problem = Problem::new("no training row has a value in any of the features");
            return Err(problem.hint("see the input with `shmake show`").field("features").into());
        }
        Ok(Features { columns: wide.columns.clone(), across: wide.across.clone(), means })
    }

    /// The rows of a table like the one that the model was trained on.
    pub fn apply(&self, table: &Table, cx: &dyn Context) -> Result<Arc<Data>> {
        self.signals(&Wide::new(table, &self.columns, self.across.as_deref(), &[])?, cx)
    }

    pub fn signals(&self, wide: &Wide, cx: &dyn Context) -> Result<Arc<Data>> {
        if wide.index.rows.is_empty() || self.means.is_empty() {
            return Err(Problem::new("the table has no rows to predict").field("input").into());
        }
        let places: HashMap<&String, usize> = wide.names.iter().zip(0..).collect();
        let places: Vec<Option<usize>> = self.means.iter().map(|(name, _)| places.get(name).copied()).collect();
        let layout = Layout {
            channels: self.means.iter().map(|(name, _)| Channel::new(name, "")).collect(),
            axis: Axis::Index,
            labels: wide.index.columns[Layout::LINEAGE.len()..].to_vec(),
        };
        let (mut parts, mut has_gaps) = (Vec::<Part>::new(), vec![false; places.len()]);
        for (row, cells) in wide.index.rows.iter().enumerate() {
            let value = |(feature, place): (usize, &Option<usize>)| {
                place.and_then(|at| wide.value(row, at)).unwrap_or_else(|| {
                    has_gaps[feature] = true;
                    self.means[feature].1
                })
            };
            let (record, start, end) = lineage(cells);
            let (labels, values) =
                (cells[Layout::LINEAGE.len()..].to_vec(), places.iter().enumerate().map(value).collect());
            let row = Row { start, end, labels, values };
            match parts.last_mut().filter(|part| part.record == record) {
                Some(part) => part.rows.push(row),
                None => {
                    parts.push(Part { record: record.into(), length: end, layout: layout.clone(), rows: vec![row] })
                }
            }
        }
        let gaps =
            listing(self.means.iter().zip(has_gaps).filter(|pair| pair.1).map(|((name, _), _)| format!("`{name}`")));
        if !gaps.is_empty() {
            cx.caution(&format!("some rows have no value for {gaps}; the training rows' mean stands in"));
        }
        Ok(Input::from(parts).data)
    }
}
