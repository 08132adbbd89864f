//! Finds the result that `show`, `export` or `report` is asked for.

use std::sync::Arc;

use shmake_core::{Data, Error, Problem, Result, Type, listing};
use shmake_data::Table;

use super::args::{ResultArgs, StudyArgs};
use super::{Failure, inspect, note, spelled};
use crate::report::table::with_axes;
use crate::run::{Engine, Finished, Form, Limits, Options, Outcome, Results, Status};
use crate::study::{Cell, CellId, Study};

/// A cell, its result and its study.
pub struct Picked<'a>(pub &'a Cell, pub Data, pub &'a Study);

impl std::ops::Deref for Picked<'_> {
    type Target = Data;

    fn deref(&self) -> &Data {
        &self.1
    }
}

/// Up-to-date cells of one stage.
pub struct Selection<'a> {
    pub cells: Vec<Picked<'a>>,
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
        let tables = self.cells.iter().map(|Picked(cell, data, _)| {
            let table = match self.is_signals() {
                true => Table::stack(
                    (0..data.summaries().len()).map(|at| Ok(data.part(at)?.index())).collect::<Result<Vec<_>>>()?,
                ),
                false => data.table(self.output)?,
            };
            Ok((*cell, table))
        });
        Ok(with_axes(tables.collect::<Result<_>>()?))
    }

    pub fn only(&self) -> std::result::Result<&Picked<'_>, Problem> {
        match &self.cells[..] {
            [only] => Ok(only),
            cells => {
                Err(Problem::new(format!("`{}` has {} cells, and this takes one", cells[0].0.stage, cells.len())).hint(
                    format!("name one of {}", listing(cells.iter().map(|Picked(cell, ..)| format!("'{}'", cell.name)))),
                ))
            }
        }
    }
}

/// The status of `cells`, which make up `what`. It is an error if any has not been computed.
pub fn current(
    engine: &Engine,
    args: &StudyArgs,
    cells: &[CellId],
    what: &str,
) -> std::result::Result<Status, Failure> {
    let status = inspect::look(engine, cells, &Limits::new(None, None))?;
    let Some(first) = status.stale.first() else { return Ok(status) };
    let message = format!("{what} is not up to date ({}: {})", first.name, first.reasons.join("; "));
    let options = if args.set.is_empty() && args.places.cache.is_none() { "" } else { ", with the same options" };
    let hint = format!("run `shmake run {}` first{options}", args.study.display());
    Err(Failure::OutOfDate(spelled(&Problem::new(message).hint(hint))))
}

/// Calls `read`. If a result turns out damaged, it is computed again and `read` starts over.
pub fn healing<T>(
    engine: &Arc<Engine>,
    cells: &[CellId],
    results: &Results,
    read: impl Fn(&Results) -> Result<T>,
) -> std::result::Result<T, Failure> {
    match read(results) {
        Err(Error::Damaged) => {
            let options = Options::new(Limits::new(None, None));
            let (run, value) = engine.run(cells, &options, read);
            if run.with_outcome(Outcome::Failed).next().is_some() {
                Err(Failure::Stage(String::new()))
            } else {
                Ok(value?)
            }
        }
        value => Ok(value?),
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
    let results = current(&engine, &args.study, &cells, &format!("`{}`", args.stage))?.results;
    let selection = select(&engine, &targets, &results, args)?;
    if let Some(name) = selection.output.filter(|name| !selection.extras.iter().any(|extra| extra.0 == *name)) {
        return Err(Problem::unknown(
            "output",
            name,
            &selection.extras.iter().map(|extra| &extra.0).collect::<Vec<_>>(),
        )
        .into());
    }
    check(&selection)?;
    note(&super::run::cautions(&engine, &targets, &results));
    healing(&engine, &cells, &results, |results| read(&select(&engine, &targets, results, args)?))
}

fn select<'a>(
    engine: &'a Engine,
    targets: &[CellId],
    results: &'a Results,
    args: &'a ResultArgs,
) -> Result<Selection<'a>> {
    let finished: Vec<&Arc<Finished>> =
        targets.iter().map(|id| results.get(id).ok_or(Error::Damaged)).collect::<Result<_>>()?;
    let cells = targets
        .iter()
        .zip(&finished)
        .map(|(&id, finished)| Picked(&engine.study.graph[id], engine.data(finished), &engine.study))
        .collect();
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
