//! `shmake run`.

use std::io::Write;
use std::time::Instant;

use indexmap::IndexMap;
use shmake_core::{Gather, count, listing};
use shmake_data::Table;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::args::RunArgs;
use super::{Failure, note, text};
use crate::run::{Engine, Limits, Options, Outcome, Results, Run};
use crate::study::CellId;

pub fn run(args: &RunArgs, out: &mut impl Write) -> super::Outcome {
    let started = Instant::now();
    let engine = args.study.engine()?;
    let targets = engine.study.targets(&args.stages)?;
    let cells = engine.study.closure(&targets);
    let options = Options {
        limits: Limits::new(args.jobs, args.memory),
        keep_going: args.keep_going,
        forced: if args.force { targets.into_iter().collect() } else { Default::default() },
    };
    options.limits.install();
    for signal in [SIGINT, SIGTERM] {
        // In this order, the first signal sets the flag and the second finds it set.
        signal_hook::flag::register_conditional_shutdown(signal, 130, engine.interrupted.clone())?;
        signal_hook::flag::register(signal, engine.interrupted.clone())?;
    }

    let (run, scores) = engine.run(&cells, &options, |results| scores(&engine, &cells, results));
    note(&cautions(&engine, &cells, &run.results));
    note(&summary(&run, started));
    let printed = if args.json {
        writeln!(out, "{}", serde_json::json!({"tasks": run.tasks.values().collect::<Vec<_>>()}))
    } else {
        let shown = scores.iter().flatten().filter(|_| !run.interrupted);
        shown.into_iter().try_for_each(|(name, table)| write!(out, "\n{name}\n{}", text::table(&text::scores(table))))
    };
    if run.interrupted {
        return Err(Failure::Interrupted);
    }
    if run.with_outcome(Outcome::Failed).next().is_some() {
        let has_more = !args.keep_going && run.with_outcome(Outcome::Skipped).next().is_some();
        return Err(Failure::Stage(
            if has_more { "--keep-going runs all that does not depend on a failure\n" } else { "" }.into(),
        ));
    }
    scores?;
    Ok(printed?)
}

/// The tables of the kinds that gather a whole sweep, which are what a study is run for.
fn scores<'a>(engine: &'a Engine, cells: &[CellId], results: &Results) -> shmake_core::Result<Vec<(&'a str, Table)>> {
    let done = cells.iter().filter_map(|id| Some((&engine.study.graph[*id], results.get(id)?)));
    let scores = done.filter(|(cell, _)| cell.about.gather == Gather::All);
    scores.map(|(cell, finished)| Ok((&*cell.name, engine.data(finished).table(None)?))).collect()
}

/// Each caution once, with the stages that raise it.
pub fn cautions(engine: &Engine, cells: &[CellId], results: &Results) -> String {
    let mut stages: IndexMap<&str, indexmap::IndexSet<&str>> = IndexMap::new();
    for (id, finished) in cells.iter().filter_map(|id| Some((*id, results.get(id)?))) {
        for caution in finished.cautions() {
            stages.entry(caution).or_default().insert(&engine.study.graph[id].stage);
        }
    }
    stages.into_iter().map(|(caution, stages)| format!("caution: {}: {caution}\n", listing(stages))).collect()
}

fn summary(run: &Run, started: Instant) -> String {
    let number = |outcome| run.with_outcome(outcome).count();
    if number(Outcome::Cached) == run.tasks.len() {
        return format!("nothing to do: {} up to date\n", count(run.tasks.len(), "task"));
    }
    let outcomes = [
        (Outcome::Ran, "ran"),
        (Outcome::Cached, "cached"),
        (Outcome::Failed, "failed"),
        (Outcome::Skipped, "skipped"),
    ];
    let counts = outcomes
        .iter()
        .filter(|(outcome, _)| number(*outcome) > 0)
        .map(|(outcome, word)| format!("{} {word}", number(*outcome)));
    let failed: String = run.with_outcome(Outcome::Failed).map(|task| format!("failed: {}\n", task.label())).collect();
    format!(
        "{failed}{} in {:.1} s: {}\n",
        count(run.tasks.len(), "task"),
        started.elapsed().as_secs_f64(),
        listing(counts)
    )
}
