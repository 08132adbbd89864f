//! `shmake status`, `check` and `graph`: the commands that look at a study and run nothing.

use std::io::Write;

use indexmap::{IndexMap, IndexSet};
use shmake_core::{count, listing};

use super::args::{GraphArgs, GraphFormat, StatusArgs, StudyArgs};
use super::{Failure, Outcome};
use crate::run::{Engine, Limits, Status};
use crate::study::{Cell, CellId};

/// The status of `cells`, failing if a file that they need cannot be read.
pub fn look(engine: &Engine, cells: &[CellId], limits: &Limits) -> Result<Status, Failure> {
    limits.install();
    let status = engine.status(cells)?;
    let problems =
        status.problems.iter().map(|(id, problem)| engine.render(*id, &engine.study.graph[*id].stage, problem));
    match problems.collect::<IndexSet<_>>().into_iter().collect::<String>() {
        text if text.is_empty() => Ok(status),
        text => Err(Failure::Stage(text)),
    }
}

pub fn status(args: &StatusArgs, out: &mut impl Write) -> Outcome {
    let engine = args.study.engine()?;
    let cells = engine.study.closure(&engine.study.targets(&args.stages)?);
    let stale = look(&engine, &cells, &Limits::new(None, None))?.stale;
    let text = if args.json {
        format!("{}\n", serde_json::json!({"stale": stale}))
    } else if stale.is_empty() {
        format!("up to date: {}\n", count(cells.len(), "cell"))
    } else {
        let lines = stale.iter().map(|cell| {
            let after = (!cell.after.is_empty()).then(|| format!("after {}", listing(&cell.after)));
            let share = cell.share.as_ref().map(|share| format!(" ({share})")).unwrap_or_default();
            format!(
                "{}: {}{share}\n",
                cell.name,
                cell.reasons.iter().cloned().chain(after).collect::<Vec<_>>().join("; ")
            )
        });
        format!("{}{} of {} would run\n", lines.collect::<String>(), stale.len(), count(cells.len(), "cell"))
    };
    let printed = out.write_all(text.as_bytes());
    if args.check && !stale.is_empty() { Err(Failure::OutOfDate(String::new())) } else { Ok(printed?) }
}

pub fn check(args: &StudyArgs, out: &mut impl Write) -> Outcome {
    let study = args.load()?;
    let mut notes: IndexMap<&[String], Vec<&str>> = IndexMap::new();
    for cell in study.graph.node_weights().filter(|cell| !cell.parsed.notes.is_empty()) {
        notes.entry(&cell.parsed.notes).or_default().push(&cell.name);
    }
    for (lines, cells) in notes {
        writeln!(out, "{}", listing(cells))?;
        lines.iter().try_for_each(|line| writeln!(out, "  {line}"))?;
        writeln!(out)?;
    }
    let stages: IndexSet<_> = study.graph.node_weights().map(|cell| &cell.stage).collect();
    let size = format!("{}, {}", count(stages.len(), "stage"), count(study.graph.node_count(), "cell"));
    Ok(writeln!(out, "{} is valid: {size}", study.source.path.display())?)
}

/// Draws stages, not cells. Their names hold no mark that either format would have to escape.
pub fn graph(args: &GraphArgs, out: &mut impl Write) -> Outcome {
    let study = args.study.load()?;
    let mut stages: IndexMap<&str, Vec<&Cell>> = IndexMap::new();
    study.graph.node_weights().for_each(|cell| stages.entry(&cell.stage).or_default().push(cell));
    let number = |id: CellId| stages.get_index_of(&*study.graph[id].stage).expect("every cell's stage is listed");
    let edges: IndexSet<_> =
        study.graph.raw_edges().iter().map(|edge| (number(edge.source()), number(edge.target()))).collect();

    let is_dot = matches!(args.format, GraphFormat::Dot);
    writeln!(out, "{}", if is_dot { "digraph study {\n  rankdir=LR\n  node [shape=box]" } else { "flowchart LR" })?;
    for (at, (name, cells)) in stages.iter().enumerate() {
        let kind = cells[0].about.name;
        let about = if cells.len() > 1 { format!("{kind}, {} cells", cells.len()) } else { kind.to_owned() };
        if is_dot {
            writeln!(out, "  s{at} [label=\"{name}\\n{about}\"]")
        } else {
            writeln!(out, "  s{at}[\"{name}<br>{about}\"]")
        }?;
    }
    for (from, to) in edges {
        writeln!(out, "  s{from} {} s{to}", if is_dot { "->" } else { "-->" })?;
    }
    Ok(if is_dot { writeln!(out, "}}") } else { Ok(()) }?)
}
