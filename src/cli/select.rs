//! Finds the result that `show` or `export` is asked for.

use std::sync::Arc;

use shmake_core::{Data, Error, Problem, Result, Type, listing};
use shmake_data::{Table, Value};

use super::args::ResultArgs;
use super::{Failure, inspect, note, spelled};
use crate::run::{Engine, Finished, Form, Limits, Options, Outcome, Results};
use crate::study::{Cell, CellId};

/// Up-to-date cells of one stage.
pub struct Selection<'a> {
    pub cells: Vec<(&'a Cell, Data)>,
    /// The extra output asked for.
    pub output: Option<&'a str>,
    pub extras: &'a [(String, Form)],
}

impl Selection<'_> {
    pub fn is_signals(&self) -> bool {
        self.output.is_none() && self.cells[0].0.about.gives == Type::Signals
    }

    /// The cells' tables as one. Where there are several, each matrix axis becomes a column.
    pub fn table(&self) -> Result<Table> {
        let tables = self.cells.iter().map(|(cell, data)| {
            let mut table = match self.is_signals() {
                true => Table::stack(
                    (0..data.summaries().len()).map(|at| Ok(data.part(at)?.index())).collect::<Result<Vec<_>>>()?,
                ),
                false => data.table(self.output)?,
            };
            for (axis, value) in cell.values.iter().rev().filter(|_| self.cells.len() > 1) {
                table.insert_constant(0, &table.free_name(axis), Value::from_label(value));
            }
            Ok(table)
        });
        Ok(Table::stack(tables.collect::<Result<Vec<_>>>()?))
    }

    pub fn only(&self) -> std::result::Result<&Data, Problem> {
        match &self.cells[..] {
            [(_, data)] => Ok(data),
            cells => Err(Problem::new(format!("`{}` has {} cells, and this takes one", cells[0].0.stage, cells.len()))
                .hint(format!("name one of {}", listing(cells.iter().map(|(cell, _)| format!("'{}'", cell.name)))))),
        }
    }
}

/// Calls `check`, then `read`, on the stage's result. A result that has not been computed is an error;
/// one that turns out damaged is computed again.
pub fn with_result<T>(
    args: &ResultArgs,
    check: impl Fn(&Selection) -> std::result::Result<(), Problem>,
    read: impl Fn(&Selection) -> Result<T>,
) -> std::result::Result<T, Failure> {
    let engine = args.study.engine()?;
    let targets = engine.study.find(&args.stage)?;
    let cells = engine.study.closure(&targets);
    let limits = Limits::new(None, None);
    let status = inspect::look(&engine, &cells, &limits)?;
    if let Some(first) = status.stale.first() {
        let message = format!("`{}` is not up to date ({}: {})", args.stage, first.name, first.reasons.join("; "));
        let options =
            if args.study.set.is_empty() && args.study.places.cache.is_none() { "" } else { ", with the same options" };
        let hint = format!("run `shmake run {}` first{options}", args.study.study.display());
        return Err(Failure::OutOfDate(spelled(&Problem::new(message).hint(hint))));
    }

    let selection = select(&engine, &targets, &status.results, args)?;
    if let Some(name) = selection.output.filter(|name| !selection.extras.iter().any(|extra| extra.0 == *name)) {
        return Err(Problem::unknown(
            "output",
            name,
            &selection.extras.iter().map(|extra| &extra.0).collect::<Vec<_>>(),
        )
        .into());
    }
    check(&selection)?;
    note(&super::run::cautions(&engine, &targets, &status.results));
    match read(&selection) {
        Err(Error::Damaged) => {
            let options = Options::new(limits);
            let (run, value) = engine.run(&cells, &options, |results| read(&select(&engine, &targets, results, args)?));
            if run.with_outcome(Outcome::Failed).next().is_some() {
                Err(Failure::Stage(String::new()))
            } else {
                Ok(value?)
            }
        }
        value => Ok(value?),
    }
}

fn select<'a>(
    engine: &'a Engine,
    targets: &[CellId],
    results: &'a Results,
    args: &'a ResultArgs,
) -> Result<Selection<'a>> {
    let finished: Vec<&Arc<Finished>> =
        targets.iter().map(|id| results.get(id).ok_or(Error::Damaged)).collect::<Result<_>>()?;
    let cells =
        targets.iter().zip(&finished).map(|(&id, finished)| (&engine.study.graph[id], engine.data(finished))).collect();
    Ok(Selection { cells, output: args.output.as_deref(), extras: finished[0].extras() })
}

/// Refuses an output that is not a table.
pub fn require_tabular(selection: &Selection) -> std::result::Result<(), Problem> {
    match selection.extras.iter().find(|(name, form)| Some(&**name) == selection.output && *form == Form::Bytes) {
        Some((name, _)) => Err(Problem::new(format!("the output `{name}` is not a table"))
            .hint("a model is exported to a .safetensors file")),
        None => Ok(()),
    }
}
