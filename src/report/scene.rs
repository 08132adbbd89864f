//! The finished cells of a study, and what one stage's figures need to know of the others.

use std::sync::{Arc, OnceLock};

use indexmap::{IndexMap, IndexSet};
use serde_json::Value as Json;
use shmake_core::{Data, Error, Result, Type, Work};
use shmake_data::{Table, Value};

use super::sweep::some;
use super::table::{narrowed, with_axes};
use crate::run::{Engine, Finished, Results};
use crate::study::{Cell, CellId, Study};

/// The most records whose signals are drawn side by side.
const EXAMPLES: usize = 8;

pub struct Scene<'a> {
    pub study: &'a Study,
    pub done: IndexMap<CellId, Done<'a>>,
    /// The most panels in a figure.
    pub panels: usize,
}

pub struct Done<'a> {
    pub id: CellId,
    pub cell: &'a Cell,
    pub finished: &'a Arc<Finished>,
    pub data: Data,
    examples: OnceLock<Vec<String>>,
}

/// The cells of one stage. There is at least one.
pub struct Stage<'a> {
    pub scene: &'a Scene<'a>,
    pub cells: Vec<&'a Done<'a>>,
}

/// A field that is text, or a list of texts.
pub fn texts(field: &Json) -> Vec<&str> {
    field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice).iter().filter_map(Json::as_str).collect()
}

impl Done<'_> {
    /// A resolved field; null if the kind has none of this name.
    pub fn field(&self, name: &str) -> &Json {
        self.cell.parsed.fields.get(name).unwrap_or(&Json::Null)
    }

    /// A structure's first case without damage.
    pub fn intact(&self) -> Option<&str> {
        let mut cases = self.field("cases").as_object()?.iter();
        cases.find(|case| case.1["damage"].as_array().is_some_and(Vec::is_empty)).map(|case| &**case.0)
    }

    /// Its matrix values, as in `view=svd, rate=0.01`.
    pub fn label(&self) -> String {
        Vec::from_iter(self.cell.values.iter().map(|(axis, value)| format!("{axis}={value}"))).join(", ")
    }
}

impl<'a> Scene<'a> {
    pub fn new(engine: &'a Engine, cells: &[CellId], results: &'a Results, panels: usize) -> Result<Self> {
        let done = |&id: &CellId| {
            let finished = results.get(&id).ok_or(Error::Damaged)?;
            let (cell, data) = (&engine.study.graph[id], engine.data(finished));
            Ok((id, Done { id, cell, finished, data, examples: OnceLock::new() }))
        };
        Ok(Scene { study: &engine.study, done: cells.iter().map(done).collect::<Result<_>>()?, panels })
    }

    pub fn stages(&'a self) -> Vec<Stage<'a>> {
        let mut stages: IndexMap<&str, Vec<&Done>> = IndexMap::new();
        self.done.values().for_each(|done| stages.entry(&done.cell.stage).or_default().push(done));
        stages.into_values().map(|cells| Stage { scene: self, cells }).collect()
    }

    pub fn inputs(&self, done: &Done) -> Vec<&Done<'a>> {
        done.cell.inputs.iter().map(|link| &self.done[&link.cell]).collect()
    }

    pub fn takers(&self, done: &Done) -> Vec<&Done<'a>> {
        let ids = std::collections::BTreeSet::from_iter(self.study.graph.neighbors(done.id));
        ids.iter().filter_map(|id| self.done.get(id)).collect()
    }

    /// The cell, its first input, that one's, and so on.
    pub fn lineage(&self, done: &Done) -> impl Iterator<Item = &Done<'a>> {
        std::iter::successors(self.done.get(&done.id), |done| self.done.get(&done.cell.inputs.first()?.cell))
    }

    /// The cell that loads or simulates the records that this one derives from.
    pub fn source(&self, done: &Done) -> &Done<'a> {
        self.lineage(done).filter(|done| done.cell.about.gives == Type::Signals).last().unwrap_or(&self.done[&done.id])
    }

    /// Which of `labels` tells classes apart: what the study classifies or stratifies by, or else the first.
    pub fn class(&self, labels: &[String]) -> Option<usize> {
        let cells = || self.study.graph.node_weights().map(|cell| &cell.parsed.fields);
        let classifiers = cells().filter(|fields| fields.get("task").is_some_and(|task| task == "classify"));
        let named = classifiers.filter_map(|it| it.get("target")).chain(cells().filter_map(|it| it.get("stratify")));
        let mut found = named.flat_map(texts).filter_map(|name| labels.iter().position(|label| label == name));
        found.next().or((!labels.is_empty()).then_some(0))
    }

    /// The positions of a few records of different classes, found without reading any. All stages that derive
    /// from one source show the same ones, as far as they keep them.
    pub fn examples(&self, done: &Done) -> Vec<usize> {
        let (source, parts) = (self.source(done), done.data.summaries());
        let names = source.examples.get_or_init(|| self.pick(source));
        let kept = Vec::from_iter((0..parts.len()).filter(|&at| names.contains(&parts[at].record)));
        if kept.len() > 1 { kept } else { some(0..parts.len(), EXAMPLES / 2) }
    }

    fn pick(&self, source: &Done) -> Vec<String> {
        let records = source.data.summaries().iter().map(|part| &*part.record);
        let mut firsts: IndexMap<Value, &str> = IndexMap::new();
        if let Work::Files(work) = source.cell.parsed.stage.work() {
            let listing = work.list(self.study.source.folder()).unwrap_or_default();
            let loaded = IndexSet::<&str>::from_iter(records.clone());
            for (file, class) in listing.files.iter().zip(self.class(&listing.labels).into_iter().cycle()) {
                loaded.get(&*file.record).map(|record| firsts.entry(file.labels[class].clone()).or_insert(record));
            }
        }
        if firsts.len() < 2 {
            // Simulations name a record after its case, and then its trial.
            for record in records.clone() {
                firsts.entry(record.rsplit_once('/').map_or("", |(case, _)| case).into()).or_insert(record);
            }
        }
        let intact = self.lineage(source).last().and_then(Done::intact);
        intact.and_then(|case| firsts.get_index_of(&Value::from(case))).inspect(|&at| firsts.move_index(at, 0));
        let picked = if firsts.len() < 2 { some(records, EXAMPLES / 2) } else { some(firsts.into_values(), EXAMPLES) };
        picked.into_iter().map(String::from).collect()
    }

    /// A column's name with its unit, where the stage that made the column says what that is.
    pub fn quantity(&self, done: &Done, column: &str) -> String {
        self.unit(done, column).map_or_else(|| column.to_owned(), |unit| format!("{column} ({unit})"))
    }

    pub fn unit(&self, done: &Done, column: &str) -> Option<&'static str> {
        let root = self.lineage(done).last()?;
        match (root.cell.about.name, column) {
            ("simulate-lamb", "length" | "x" | "y") => Some("m"),
            ("simulate-lamb", "angle") => Some("°"),
            ("structure", "size") => {
                let cases = root.field("cases").as_object()?.values();
                let mut damage = cases.filter_map(|case| case["damage"].as_array()).flatten();
                damage.all(|one| one.get("crack").or(one.get("pit")).is_some()).then_some("m")
            }
            _ if column == "noise" && self.lineage(done).any(|done| done.cell.about.name == "augment-noise") => {
                Some("share")
            }
            _ => None,
        }
    }
}

impl<'a> Stage<'a> {
    pub fn first(&self) -> &'a Done<'a> {
        self.cells[0]
    }

    pub fn name(&self) -> &'a str {
        &self.first().cell.stage
    }

    pub fn kind(&self) -> &'static str {
        self.first().cell.about.name
    }

    /// At most `most` of its cells, evenly spread.
    pub fn some(&self, most: usize) -> Vec<&'a Done<'a>> {
        some(self.cells.iter().copied(), most)
    }

    /// Ends a caption that is about `shown` of the cells.
    pub fn showing(&self, shown: usize) -> String {
        match (shown, self.cells.len()) {
            (_, all) if shown >= all => String::new(),
            (1, all) => format!(" Shown for {}, the first of {all} cells.", self.first().label()),
            (_, all) => format!(" Shown for {shown} of {all} cells."),
        }
    }

    /// The cells' tables as one that ends in the same `last` columns as each of them, even if their others differ.
    pub fn table_ending(&self, extra: Option<&str>, last: usize) -> Result<Table> {
        let tables =
            self.cells.iter().map(|done| Ok((done.cell, done.data.table(extra)?))).collect::<Result<Vec<_>>>()?;
        let ending = tables[0].1.columns[tables[0].1.columns.len() - last..].to_vec();
        let table = with_axes(tables);
        let mut columns = Vec::from_iter(table.columns.iter().map(String::as_str));
        columns.sort_by_key(|&name| ending.iter().any(|end| end == name));
        Ok(narrowed(&table, &columns))
    }

    /// The cells' tables as one.
    pub fn table(&self, extra: Option<&str>) -> Result<Table> {
        self.table_ending(extra, 0)
    }
}
