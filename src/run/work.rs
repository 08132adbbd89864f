//! Computes one task in this process and publishes its record.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use shmake_cache::{Digest, Lookup};
use shmake_core::{Context, Main, Output, Problem, Result, Work, cores};
use shmake_data::{Layout, Part, Split};

use super::Engine;
use super::context::{Gauge, TaskContext};
use super::made::Made;
use super::report::RecordCounts;
use super::result::{self, Content, Record};
use super::task::Task;

pub struct Computed {
    pub record: Record,
    pub records: Option<RecordCounts>,
    /// Whether an entry of the cache was found damaged on the way.
    pub healed: bool,
}

pub struct Worker<'a> {
    pub engine: &'a Engine,
    pub task: &'a Task,
    pub gauge: &'a Gauge,
    /// Whether to compute, and replace, what the cache already has.
    pub force: bool,
}

/// Turns a panic in a stage's code into that stage's failure.
pub fn contain<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let problem = Problem::new(format!("internal error: {}", message.unwrap_or("a panic")));
        Err(problem.hint("this is a fault in shmake; please report it with the study").into())
    })
}

impl Worker<'_> {
    pub fn compute(&self) -> Result<Computed> {
        let (Worker { engine, task, .. }, started) = (*self, std::time::Instant::now());
        let (job, cx) = (&task.job, TaskContext::new(engine, task, Some(self.gauge)));
        let work = engine.study.graph[job.resolved.cell].parsed.stage.work();
        let keys = job.resolved.part_keys(&work).unwrap_or_default();
        let whole = |output| {
            Ok::<_, shmake_core::Error>(Computed { record: self.store(output, &cx)?, records: None, healed: false })
        };
        let mut computed = match work {
            Work::Files(work) => {
                let listing = &job.resolved.listing;
                let read = |at: usize, cx: &dyn Context| {
                    let bytes = engine.read_file(&listing.files[at].path, job.resolved.recipe.records[at].content)?;
                    work.read(&listing.labels, &listing.files[at], &bytes, cx)
                };
                self.parts(&keys, read, |first, second| work.mismatch(first, second))?
            }
            Work::Rows(work) => {
                let input = &job.inputs[0].data;
                let computed = self.parts(&keys, |at, cx| work.map(input.part(at)?, cx), unlike)?;
                if let Content::Signals { parts, .. } = &computed.record.details.main {
                    work.finish(input, parts, &cx)?;
                }
                computed
            }
            Work::Whole(work) => whole(work.run(&job.inputs, &cx)?)?,
            Work::Folds(work) => {
                let fold = &self.split()?.folds[task.fold.expect("a task per fold")];
                whole(work.run(&job.inputs[0].data, fold, &cx)?)?
            }
        };
        let details = &mut computed.record.details;
        if matches!(details.main, Content::Signals { layout: None, .. }) {
            return Err(Problem::new("the stage leaves no rows")
                .hint("check its settings against `shmake show` of its input")
                .into());
        }
        let cautions: indexmap::IndexSet<String> = details.cautions.drain(..).chain(cx.cautions()).collect();
        details.cautions.extend(cautions);
        details.made = Some(Made::here(started.elapsed()));
        computed.record = self.publish(task.key, computed.record)?;
        cx.drop_checkpoint();
        Ok(computed)
    }

    fn publish(&self, key: Digest, record: Record) -> Result<Record> {
        let cache = &self.engine.cache;
        Ok(if self.force { cache.replace(key, record) } else { cache.publish(key, record) }?)
    }

    fn split(&self) -> Result<&Split> {
        let job = &self.task.job;
        let finished: &Arc<_> = job.resolved.split.as_ref().expect("a kind that runs per fold has a split");
        let read = || Ok(Split::from_table(&self.engine.data(finished).table(None)?)?);
        job.split.get_or_init(read).as_ref().map_err(Clone::clone)
    }

    /// Takes each part from the cache, or makes and publishes it.
    fn parts(
        &self,
        keys: &[Digest],
        make: impl Fn(usize, &dyn Context) -> Result<Part> + Sync,
        mismatch: impl Fn((&str, &Layout), (&str, &Layout)) -> Problem,
    ) -> Result<Computed> {
        let cache = &self.engine.cache;
        let found = cores::map(keys.len(), |at| if self.force { Lookup::Absent } else { cache.whole_record(keys[at]) });
        let healed = found.iter().any(|lookup| matches!(lookup, Lookup::Damaged));
        let mut records: Vec<Option<Record>> = found.into_iter().map(Lookup::found).collect();
        let missing: Vec<usize> = (0..keys.len()).filter(|&at| records[at].is_none()).collect();

        let done = AtomicUsize::new(0);
        // A bad file does not stop the others, so that one run names them all.
        let made = cores::try_map(missing.len(), |at| {
            self.engine.proceed()?;
            let (at, cx) = (missing[at], TaskContext::new(self.engine, self.task, None));
            let made = match make(at, &cx) {
                Ok(part) => Ok(self.publish(keys[at], result::store_part(cache, &part, cx.cautions())?)?),
                Err(shmake_core::Error::Failed(problem)) => Err(*problem),
                Err(other) => return Err(other),
            };
            self.gauge.set(done.fetch_add(1, Relaxed) + 1, missing.len());
            Ok(made)
        })?;
        let mut problems = Vec::new();
        for (&at, made) in missing.iter().zip(made) {
            records[at] = made.map_err(|problem| problems.push(problem)).ok();
        }
        if let Some(problem) = together(problems) {
            return Err(problem.into());
        }
        let counts = RecordCounts { ran: missing.len(), cached: keys.len() - missing.len() };
        Ok(Computed {
            record: result::join_parts(records.into_iter().flatten().collect(), mismatch)?,
            records: Some(counts),
            healed,
        })
    }

    fn store(&self, output: Output, cx: &TaskContext) -> Result<Record> {
        let cache = &self.engine.cache;
        let mut record = match &output.main {
            Main::Signals(tickets) => {
                result::join_parts(tickets.iter().map(|&ticket| cx.kept(ticket)).collect(), unlike)?
            }
            Main::Split(split) => result::store_table(
                cache,
                &split.to_table(),
                split.folds.iter().map(|fold| Digest(fold.digest())).collect(),
            )?,
            Main::Table(table) => result::store_table(cache, table, Vec::new())?,
        };
        for (name, extra) in &output.extras {
            result::attach(cache, &mut record, name, extra)?;
        }
        Ok(record)
    }
}

fn unlike(first: (&str, &Layout), second: (&str, &Layout)) -> Problem {
    Problem::new(format!("`{}` and `{}` come out with different channels, axes or columns", first.0, second.0))
        .hint("make the records alike first, for example with a `window` stage")
}

/// The problems of several records as one, each cause once.
fn together(problems: Vec<Problem>) -> Option<Problem> {
    const SHOWN: usize = 10;
    let messages: indexmap::IndexSet<&str> = problems.iter().map(|problem| &*problem.message).collect();
    let hints: indexmap::IndexSet<&str> = problems.iter().filter_map(|problem| problem.hint.as_deref()).collect();
    let first = problems.first()?.clone();
    if messages.len() == 1 {
        return Some(first);
    }
    let lines: String = messages.iter().take(SHOWN).map(|message| format!("\n  {message}")).collect();
    let more = if messages.len() > SHOWN { format!("\n  and {} more", messages.len() - SHOWN) } else { String::new() };
    let hint = (!hints.is_empty()).then(|| hints.iter().take(3).copied().collect::<Vec<_>>().join("\n        "));
    Some(Problem { message: format!("{} records failed:{lines}{more}", problems.len()), hint, ..first })
}
