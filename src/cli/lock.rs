//! `shmake lock`, `verify` and `diff`.

use std::io::Write;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use clap::ValueEnum;
use indexmap::IndexMap;
use shmake_cache::Cache;
use shmake_core::{Error, Gather, Problem, count, listing};
use shmake_data::{Table, Value};

use super::args::StudyArgs;
use super::{Failure, Outcome, export, inspect, note, select, spelled, text};
use crate::lock::{self, Diff, Entry, Lock, Settings};
use crate::run::{Engine, Finished, Limits, Options};
use crate::study::CellId;

#[derive(clap::Args)]
pub struct LockFile {
    #[command(flatten)]
    study: StudyArgs,
    /// The lock file [default: the study's name with .lock]
    #[arg(long, value_name = "FILE")]
    lock: Option<PathBuf>,
}

impl LockFile {
    fn path(&self) -> PathBuf {
        self.lock.clone().unwrap_or_else(|| Lock::beside(&self.study.study))
    }
}

#[derive(clap::Args)]
pub struct LockArgs {
    #[command(flatten)]
    file: LockFile,
    /// Write nothing, and exit with 3 if the lock file does not hold today's results
    #[arg(long)]
    check: bool,
}

#[derive(clap::Args)]
pub struct VerifyArgs {
    #[command(flatten)]
    file: LockFile,
    /// Verify only these stages or cells, and what they need
    #[arg(value_name = "STAGE")]
    stages: Vec<String>,
    /// The difference allowed, as a share of the largest magnitude in a column or signal
    #[arg(long, value_name = "SHARE", default_value_t = 1e-4, value_parser = super::args::positive)]
    tolerance: f64,
    /// Cores to use in all [default: those allotted to the process]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
}

#[derive(clap::Args)]
pub struct DiffArgs {
    /// The earlier lock file
    old: PathBuf,
    /// The later one
    new: PathBuf,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    /// For a pull request
    Markdown,
}

pub fn lock(args: &LockArgs) -> Outcome {
    let (engine, path) = (args.file.study.engine()?, args.file.path());
    let status = select::current(&engine, &args.file.study, &engine.study.targets(&[])?, "the study")?;
    let run_first = format!("run `shmake run {}` first, with the same options", args.file.study.study.display());
    let lock = match Lock::new(&engine, &status) {
        Err(Error::Damaged) => Err(Problem::new("the cached scores are damaged").hint(run_first).into()),
        lock => lock,
    }?;
    if args.check {
        let old = Lock::read(&path)?;
        let diff = Diff::new(&old, &lock);
        if diff.is_empty() {
            note(&format!("{} is up to date\n", path.display()));
            return Ok(());
        }
        let problem =
            Problem::new(format!("{} is out of date", path.display())).hint("run `shmake lock` and commit the file");
        return Err(Failure::OutOfDate(as_text(&diff) + &spelled(&problem)));
    }
    if path.metadata().is_ok_and(|old| old.len() > 0) && !Lock::is_at(&path) {
        let problem = Problem::new(format!("{} exists, and is not a lock file of shmake", path.display()));
        return Err(problem.hint("name another with --lock").into());
    }
    export::replace(&path, |file| Ok(write!(file, "{lock}")?))?;
    if let Err(error) = lock.pin(&path, &engine.cache) {
        note(&format!("warning: `cache gc` will not know of the lock file: {error}\n"));
    }
    note(&format!("wrote {}: {}\n", path.display(), count(lock.0.len(), "cell")));
    Ok(())
}

pub fn verify(args: &VerifyArgs, out: &mut impl Write) -> Outcome {
    let (engine, path) = (args.file.study.engine()?, args.file.path());
    let (lock, limits) = (Lock::read(&path)?, Limits::new(args.jobs, None));
    let cells = engine.study.closure(&engine.study.targets(&args.stages)?);
    let status = inspect::look(&engine, &cells, &limits)?;
    let name = |id: CellId| &engine.study.graph[id].name;
    let edits = cells.iter().flat_map(|&id| {
        let settings = Settings::new(&engine, id, &status.recipes[&id].0);
        let changes = lock.0.get(name(id)).map_or(vec!["added".into()], |entry| settings.changes(&entry.settings));
        changes.into_iter().map(move |change| format!("\n  {}: {change}", name(id)))
    });
    let names: std::collections::HashSet<&String> = cells.iter().map(|&id| name(id)).collect();
    let removed = lock.0.keys().filter(|name| args.stages.is_empty() && !names.contains(name));
    let edits: String = edits.chain(removed.map(|name| format!("\n  {name}: removed"))).take(20).collect();
    if !edits.is_empty() {
        let problem = Problem::new(format!("the study is not the one that {} pins:{edits}", path.display()));
        return Err(Failure::OutOfDate(spelled(
            &problem.hint("give the --set options that it was locked with, or lock it again"),
        )));
    }

    // An empty cache of its own: nothing is reused, and nothing is published.
    let scratch = tempfile::tempdir()?;
    let fresh = Engine::new(args.file.study.load()?, Cache::new(scratch.path(), None), super::stop_on_signals()?);
    let (run, _) = fresh.run(&cells, &Options { keep_going: true, ..Options::new(limits) }, |_| Ok(()));
    if run.interrupted {
        return Err(Failure::Stage("interrupted\n".into()));
    }
    let (mut table, mut tally) = (Table::new(["stage", "verdict", "note"]), IndexMap::<&str, usize>::new());
    for &id in &cells {
        let pinned = &lock.0[name(id)];
        let (verdict, why) = match run.results.get(&id) {
            None => (DIFFERENT, "it gave no result".into()),
            Some(finished) if finished.digest == pinned.digest => ("identical", String::new()),
            Some(finished) => judge((&fresh, finished), (&engine, pinned), id, args.tolerance)?,
        };
        table.push([name(id), verdict, &why].map(Value::from));
        *tally.entry(verdict).or_default() += 1;
    }
    write!(out, "{}", text::table(&table))?;
    writeln!(out, "{}", listing(tally.iter().map(|(verdict, cells)| format!("{cells} {verdict}"))))?;
    if tally.contains_key(DIFFERENT) { Err(Failure::Stage(String::new())) } else { Ok(()) }
}

const DIFFERENT: &str = "different";

/// Judges a result whose digest is not the pinned one, by the pinned result if that can be had.
fn judge(
    (fresh, finished): (&Engine, &Arc<Finished>),
    (engine, pinned): (&Engine, &Entry),
    id: CellId,
    tolerance: f64,
) -> shmake_core::Result<(&'static str, String)> {
    let (cell, ours) = (&engine.study.graph[id], fresh.data(finished));
    engine.cache.fetch_records(pinned.keys.iter().copied());
    let stored = engine.stored(id, &pinned.keys).filter(|stored| stored.digest == pinned.digest);
    let deviation = match stored.map(|stored| lock::deviation(&ours, &engine.data(&stored), finished.extras())) {
        None | Some(Err(Error::Damaged)) if cell.about.gather == Gather::All => {
            lock::score_deviation(&lock::scores(&ours.table(None)?), &pinned.scores)
        }
        None | Some(Err(Error::Damaged)) => {
            return Ok((
                DIFFERENT,
                "by its digest; the pinned result is not in the cache to measure by how much".into(),
            ));
        }
        Some(deviation) => deviation?,
    };
    Ok(match deviation {
        f64::INFINITY => (DIFFERENT, "in its rows, labels or counts".into()),
        _ => (if deviation <= tolerance { "within tolerance" } else { DIFFERENT }, format!("by {deviation:.1e}")),
    })
}

pub fn diff(args: &DiffArgs, out: &mut impl Write) -> Outcome {
    let (old, new) = (Lock::read(&args.old)?, Lock::read(&args.new)?);
    let diff = Diff::new(&old, &new);
    let text = match args.format {
        _ if diff.is_empty() => "No change.\n".into(),
        Format::Text => as_text(&diff),
        Format::Markdown => as_markdown(&diff),
    };
    Ok(out.write_all(text.as_bytes())?)
}

fn as_text(diff: &Diff) -> String {
    let lines =
        diff.changes.iter().map(|(change, cells)| text::printable(&format!("{}: {change}", listing(cells))) + "\n");
    let table = if diff.scores.rows.is_empty() { String::new() } else { format!("\n{}", text::table(&diff.scores)) };
    format!("{}{table}\n{}\n", lines.collect::<String>(), diff.tally())
}

fn as_markdown(diff: &Diff) -> String {
    // In a code span, no name can become a link, a mention or a tag.
    let code = |text: &str| format!("`{}`", text::printable(text).replace('`', "'"));
    let mut page = "### What changed\n\n".to_owned();
    for (change, cells) in &diff.changes {
        page += &format!("- {}: {}\n", listing(cells.iter().map(|cell| code(cell))), code(change));
    }
    page += &format!("\n### Scores\n\n{}.\n", diff.tally());
    if !diff.scores.rows.is_empty() {
        page += "\n| Stage | Score | Before | After | Change |\n|---|---|--:|--:|--:|\n";
    }
    for row in &diff.scores.rows {
        let cell = |(at, cell): (usize, &Value)| match cell {
            Value::Text(name) => code(name).replace('|', "\\|"),
            Value::Float(x) if at == 4 => format!("{x:+.*}", text::three_digits(*x).min(12)),
            Value::Float(x) => format!("{x:.*}", text::three_digits(*x).min(11) + 1),
            _ => String::new(),
        };
        page += &format!("| {} |\n", row.iter().enumerate().map(cell).collect::<Vec<_>>().join(" | "));
    }
    page
}
