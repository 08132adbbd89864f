//! `shmake run`.

use std::io::Write;
use std::path::Path;
use std::time::Instant;

use indexmap::IndexMap;
use shmake_core::{Gather, Problem, count, listing};
use shmake_data::Table;

use super::args::{Executor, RunArgs};
use super::{Failure, note, text};
use crate::lock::Lock;
use crate::run::{Engine, Limits, Options, Outcome, Results, Run};
use crate::study::CellId;

pub fn run(args: &RunArgs, out: &mut impl Write) -> super::Outcome {
    let started = Instant::now();
    check(args)?;
    let engine = args.study.engine()?;
    let targets = engine.study.targets(&args.stages)?;
    let cells = engine.study.closure(&targets);
    let options = Options {
        limits: Limits::new(args.jobs, args.memory),
        keep_going: args.keep_going,
        forced: if args.force { targets.into_iter().collect() } else { Default::default() },
        slurm_retries: (args.executor == Executor::Slurm).then_some(args.retries.unwrap_or(0)),
    };
    options.limits.install();
    super::watch::stop_with_watcher(super::stop_on_signals()?);

    let (run, scores) = engine.run(&cells, &options, |results| scores(&engine, &cells, results));
    note(&cautions(&engine, &cells, &run.results));
    note(&summary(&run, started));
    let printed = if args.json {
        writeln!(out, "{}", serde_json::json!({"tasks": run.tasks.values().collect::<Vec<_>>()}))
    } else {
        let shown = scores.iter().flatten().filter(|_| !run.interrupted);
        shown.into_iter().try_for_each(|(name, table)| write!(out, "\n{name}\n{}", text::table(&text::scores(table))))
    };
    if !run.interrupted {
        // The scores do not wait for the push.
        let _ = out.flush();
        share(args, &engine, &run);
    }
    if engine.interrupted.load(std::sync::atomic::Ordering::Relaxed) {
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

fn check(args: &RunArgs) -> Result<(), Problem> {
    let useless = |option: &str, mend: &str| Err(Problem::new(format!("{option} has no effect here")).hint(mend));
    match args.executor {
        Executor::Local if args.retries.is_some() => return useless("--retries", "it is for --executor slurm"),
        Executor::Slurm if args.memory.is_some() => {
            return useless("--memory", "give `memory` under `slurm` in the study");
        }
        _ => {}
    }
    if args.push {
        args.study.places.require_remote()?;
        // A folder that cannot be made is reported when it is first read.
        args.study.places.remote()?.inspect(|remote| _ = remote.create());
    }
    Ok(())
}

/// Pins the study's lock file, and pushes if asked to. Neither can fail the run.
fn share(args: &RunArgs, engine: &Engine, run: &Run) {
    Lock::pin_beside(&args.study.study, &engine.cache);
    if args.push {
        let pushed = super::cache::push(&engine.cache, &run.keys, Some(&args.study.study));
        let pushed = pushed.map(|sent| super::cache::told("pushed", &sent));
        note(
            &pushed.unwrap_or_else(|error| {
                format!("warning: the push failed: {error}; `shmake cache push` tries again\n")
            }),
        );
    }
}

/// `shmake job`.
pub fn job(folder: &Path, index: usize) -> super::Outcome {
    Ok(crate::run::work_off(folder, index, super::stop_on_signals()?)?)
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
        for caution in finished.cautions().map(String::as_str).chain(engine.study.caution(id)) {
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
        (Outcome::Fetched, "fetched"),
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
