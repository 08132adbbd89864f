//! The units that a split deals out: each goes to one side whole.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;
use shmake_core::{Context, Data, Filter, Problem, Result, Seed, find_column, listing};
use shmake_data::{Fold, Hasher, Role, Span, Split, Table, Value};

pub struct Record {
    pub name: Arc<str>,
    length: usize,
    /// The spans of its rows, in order and each once, with those rows' places in the index.
    pub spans: BTreeMap<(usize, usize), Vec<usize>>,
    /// Among the records with these very samples, the one whose name sorts first.
    original: usize,
}

/// The records of a split's input, without their samples.
pub struct Records {
    index: Table,
    pub records: Vec<Record>,
}

pub struct Unit {
    /// What its draws are seeded by.
    name: String,
    group: Arc<str>,
    /// Spans of records.
    pieces: Vec<(usize, Range<usize>)>,
    rows: Vec<usize>,
}

impl Records {
    pub fn read(data: &Data, cx: &dyn Context) -> Result<Self> {
        let parts = data.map_parts(cx, |_, part| {
            let mut samples = Hasher::new("samples");
            part.rows.iter().for_each(|row| _ = samples.samples(&row.values));
            let spans: Vec<_> = part.rows.iter().map(|row| (row.start, row.end)).collect();
            Ok((part.index(), samples.finish(), spans, part.length, part.record))
        })?;
        let mut originals = HashMap::new();
        for (at, part) in parts.iter().enumerate() {
            let original = originals.entry(part.1).or_insert(at);
            *original = if part.4 < parts[*original].4 { at } else { *original };
        }
        let (mut indices, mut records, mut next) = (Vec::new(), Vec::new(), 0..);
        for (index, samples, rows, length, name) in parts {
            let mut spans: BTreeMap<_, Vec<usize>> = BTreeMap::new();
            rows.into_iter().zip(&mut next).for_each(|(span, row)| spans.entry(span).or_default().push(row));
            records.push(Record { name: name.into(), length, spans, original: originals[&samples] });
            indices.push(index);
        }
        Ok(Records { index: Table::stack(indices), records })
    }

    /// One unit per record, or per combination of the values in the columns `by`.
    pub fn whole(&self, by: &[String], cx: &dyn Context) -> Result<Vec<Unit>> {
        let by_record = by == ["record"];
        let columns = self.columns(by, "by")?;
        let mut units: IndexMap<Vec<Value>, Unit> = IndexMap::new();
        for (at, record) in self.records.iter().enumerate() {
            let rows: Vec<usize> = record.spans.values().flatten().copied().collect();
            let key = match by_record {
                true => vec![self.records[record.original].name.clone().into()],
                false => self.constant(&rows, &columns, "by", "a record goes to one side whole; split by `record`")?,
            };
            if let Some(empty) = key.iter().position(Value::is_null) {
                let problem = Problem::new(format!("`{}` has no `{}`", record.name, by[empty]));
                return Err(problem.hint("give it one, or leave it out").field("by").into());
            }
            let unit = units
                .entry(key)
                .or_insert_with_key(|key| Unit::new(Split::group_name(key), Split::group_name(key).into()));
            unit.pieces.push((at, 0..record.length));
            unit.rows.extend(rows);
        }
        if by_record {
            self.mention_twins(cx);
        }
        Ok(units.into_values().collect())
    }

    /// One unit per distinct span of a row.
    pub fn windows(&self, cx: &dyn Context) -> Result<Vec<Unit>> {
        let mut units: IndexMap<_, Unit> = IndexMap::new();
        for (at, record) in self.records.iter().enumerate() {
            let (original, mut reached) = (&self.records[record.original].name, 0);
            for (number, (&(start, end), rows)) in record.spans.iter().enumerate() {
                if start < reached {
                    let message = format!("windows of `{}` overlap, so samples would be on two sides", record.name);
                    let hint = "split by `time` or `record`, or make `hop` at least `length`";
                    return Err(Problem::new(message).hint(hint).field("by").into());
                }
                reached = end;
                let unit = units.entry((record.original, number));
                let unit = unit.or_insert_with(|| Unit::new(format!("{original}/{start}"), original.clone()));
                unit.pieces.push((at, start..end));
                unit.rows.extend(rows);
            }
        }
        self.mention_twins(cx);
        Ok(units.into_values().collect())
    }

    fn twins(&self) -> impl Iterator<Item = (usize, usize)> {
        self.records.iter().map(|record| record.original).zip(0..).filter(|(original, at)| original != at)
    }

    fn mention_twins(&self, cx: &dyn Context) {
        let name = |at: usize| &self.records[at].name;
        let pairs = listing(self.twins().map(|(original, at)| format!("`{}` and `{}`", name(original), name(at))));
        if !pairs.is_empty() {
            cx.caution(&format!("records with the same samples count as one and stay on one side: {pairs}"));
        }
    }

    fn columns(&self, names: &[String], field: &str) -> Result<Vec<usize>> {
        names.iter().map(|name| Ok(find_column(&self.index.columns, name, field)?)).collect()
    }

    /// The cells that `rows` must all have in `columns`.
    fn constant(&self, rows: &[usize], columns: &[usize], field: &str, hint: &str) -> Result<Vec<Value>> {
        let first = &self.index.rows[rows[0]];
        for other in rows.iter().map(|&row| &self.index.rows[row]) {
            if let Some(&at) = columns.iter().find(|&&at| first[at] != other[at]) {
                let message = format!(
                    "`{}` is `{}` in `{}` and `{}` in `{}`, which must stay on one side",
                    self.index.columns[at], first[at], first[0], other[at], other[0]
                );
                return Err(Problem::new(message).hint(hint).field(field).into());
            }
        }
        Ok(columns.iter().map(|&at| first[at].clone()).collect())
    }

    /// The units of each stratum.
    pub fn strata(&self, units: &[Unit], stratify: &[String]) -> Result<BTreeMap<Vec<Value>, Vec<usize>>> {
        let columns = self.columns(stratify, "stratify")?;
        let hint = "remove it from `stratify`, add it to `by`, or leave out a record that is a copy of another";
        let mut strata: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (at, unit) in units.iter().enumerate() {
            strata.entry(self.constant(&unit.rows, &columns, "stratify", hint)?).or_default().push(at);
        }
        Ok(strata)
    }

    /// For each unit, whether `filter` picks it. It must pick all of a unit's rows or none.
    pub fn picked(&self, units: &[Unit], filter: &Filter) -> Result<Vec<bool>> {
        let picked = filter.select(&self.index, "test")?;
        let whole = |unit: &Unit| {
            let side =
                |wanted| unit.rows.iter().find(|&&row| picked[row] == wanted).map(|&row| &self.index.rows[row][0]);
            let (Some(taken), Some(left)) = (side(true), side(false)) else { return Ok(picked[unit.rows[0]]) };
            let problem = if taken == left {
                Problem::new(format!("`test` picks some rows of `{taken}` and not others that must stay with them"))
                    .hint("filter on a label of whole records; to train on some copies only, use `fit_on` in `train`")
            } else {
                Problem::new(format!(
                    "`test` picks `{taken}` but not `{left}`, which has the same samples or the same `by`"
                ))
                .hint("pick both or neither, or leave one out")
            };
            Err(problem.field("test").into())
        };
        units.iter().map(whole).collect()
    }

    /// The fold in which each unit has its role.
    pub fn fold(&self, units: &[Unit], roles: &[Role]) -> Result<Fold> {
        let mut spans = Vec::with_capacity(units.len());
        let mut sides = vec![[false; 3]; self.records.len()];
        for (unit, &role) in units.iter().zip(roles) {
            for (record, span) in &unit.pieces {
                let span = Span { start: span.start, end: span.end, role, group: unit.group.clone() };
                spans.push((self.records[*record].name.clone(), span));
                sides[*record][role as usize] = true;
            }
        }
        if let Some((a, b)) = self.twins().find(|&(a, b)| sides[a] != sides[b]) {
            let (a, b) = (&self.records[a].name, &self.records[b].name);
            let problem = Problem::new(format!("`{a}` and `{b}` have the same samples and would be on two sides"));
            return Err(problem.hint("leave one out, with `exclude` or a `select` stage").field("input").into());
        }
        Ok(Fold::from_iter(spans))
    }
}

impl Unit {
    fn new(name: String, group: Arc<str>) -> Self {
        Unit { name, group, pieces: Vec::new(), rows: Vec::new() }
    }

    pub fn rank(&self, seed: Seed) -> [u8; 32] {
        seed.with(&self.name).rank()
    }
}
