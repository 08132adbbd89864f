//! Computes one task in this process and publishes its record.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use shmake_cache::{Digest, Lookup};
use shmake_core::{Error, Extra, FromFiles, Main, Output, Problem, Result, Work, cores};
use shmake_data::{Layout, Split, Table};

use super::Engine;
use super::context::{Gauge, TaskContext};
use super::made::Made;
use super::report::RecordCounts;
use super::result::{self, Content, Record};
use super::task::{Resolved, Task};

#[derive(serde::Serialize, serde::Deserialize)]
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
        let (engine, task, started) = (self.engine, self.task, std::time::Instant::now());
        let (job, cx) = (&task.job, TaskContext::new(engine, task, Some(self.gauge)));
        let work = engine.study.graph[job.resolved.cell].parsed.stage.work();
        let keys = job.resolved.part_keys(&work).unwrap_or_default();
        let whole =
            |output| Ok::<_, Error>(Computed { record: self.store(output, &cx)?, records: None, healed: false });
        if matches!(work, Work::Whole(_) | Work::Folds(_)) {
            let inputs = job.resolved.inputs.iter().chain(&job.resolved.split);
            engine.cache.fetch_blobs(inputs.flat_map(|input| input.main_blobs()));
        }
        let mut computed = match work {
            Work::Files(work) => self.files(work, &keys)?,
            Work::Rows(work) => {
                let input = &job.inputs[0].data;
                let map = |at, cx: &TaskContext| result::store_part(&engine.cache, &work.map(input.part(at)?, cx)?);
                let computed = self.parts(&keys, map, |records| result::join_parts(records, unlike))?;
                if let Content::Signals { parts, .. } = &computed.record.details.main {
                    work.finish(input, parts, &cx)?;
                }
                computed
            }
            Work::Tables(work) => {
                let run = |at, cx: &TaskContext| self.store(work.run(job.inputs[0].data.part(at)?, cx)?, cx);
                self.parts(&keys, run, |records| engine.stack_tables(records))?
            }
            Work::Whole(work) => whole(work.run(&job.inputs, &cx)?)?,
            Work::Folds(work) => {
                let fold = self.split()?.folds.get(task.fold.expect("a task per fold"));
                let fold = fold.ok_or_else(result::contradiction)?;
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
        let read = || self.engine.data(finished).split();
        job.split.get_or_init(read).as_ref().map_err(Clone::clone)
    }

    /// A file that is skipped gets a record without parts, whose one caution says why.
    fn files(&self, work: &dyn FromFiles, keys: &[Digest]) -> Result<Computed> {
        let (cache, Resolved { listing, recipe, .. }) = (&self.engine.cache, &self.task.job.resolved);
        let join = |records| result::join_parts(records, |first, second| work.mismatch(first, second));
        let read = |at: usize, cx: &TaskContext| {
            let file = &listing.files[at];
            let bytes = self.engine.read_file(&file.path, recipe.records[at].content)?;
            match work.read(&listing.labels, file, &bytes, cx) {
                Err(Error::Failed(problem)) if work.skips_unreadable() => {
                    let mut record = join(Vec::new())?;
                    record.details.cautions =
                        vec![problem.message.replace(&*file.path.to_string_lossy(), &file.record)];
                    Ok(record)
                }
                parts => join(parts?.iter().map(|part| result::store_part(cache, part)).collect::<Result<_>>()?),
            }
        };
        self.parts(keys, read, |records| {
            let (mut kept, mut skipped) = (Vec::new(), Table::new(["file", "reason"]));
            for (file, record) in listing.files.iter().zip(records) {
                if record.blobs.is_empty() {
                    skipped.push([&file.record, &record.details.cautions[0]].map(|text| text.as_str().into()));
                } else {
                    kept.push(record);
                }
            }
            if kept.is_empty() {
                let problem = Problem::new(format!("none of the files can be read; {}", skipped.rows[0][1]));
                return Err(problem.hint("turn `skip_unreadable` off to see how to mend them").into());
            }
            let mut record = join(kept)?;
            if !skipped.rows.is_empty() {
                record.details.cautions.push(format!(
                    "skipped {} of {} files as unreadable: {}; the stage's output `skipped` gives the reasons",
                    skipped.rows.len(),
                    keys.len(),
                    shmake_core::listing(skipped.rows.iter().map(|row| &row[0]))
                ));
            }
            if work.skips_unreadable() {
                // No stage reads the list, so one more bad file reruns nothing.
                let digest = record.digest;
                result::attach(cache, &mut record, "skipped", &Extra::Table(skipped))?;
                record.digest = digest;
            }
            Ok(record)
        })
    }

    /// Takes each part's record from the cache, or makes and publishes it, and then joins them.
    fn parts(
        &self,
        keys: &[Digest],
        make: impl Fn(usize, &TaskContext) -> Result<Record> + Sync,
        join: impl FnOnce(Vec<Record>) -> Result<Record>,
    ) -> Result<Computed> {
        let cache = &self.engine.cache;
        cache.fetch_records(keys.iter().copied().filter(|_| !self.force));
        let found = cores::map(keys.len(), |at| if self.force { Lookup::Absent } else { cache.whole_record(keys[at]) });
        let healed = found.iter().any(|lookup| matches!(lookup, Lookup::Damaged));
        let mut records: Vec<Option<Record>> = found.into_iter().map(Lookup::found).collect();
        let missing: Vec<usize> = (0..keys.len()).filter(|&at| records[at].is_none()).collect();
        if let Some(input) = self.task.job.resolved.inputs.first() {
            cache.fetch_blobs(missing.iter().filter_map(|&at| input.records[0].blobs.get(at)));
        }

        let done = AtomicUsize::new(0);
        // A bad file does not stop the others, so that one run names them all.
        let made = cores::try_map(missing.len(), |at| {
            self.engine.proceed()?;
            let (at, cx) = (missing[at], TaskContext::new(self.engine, self.task, None));
            let made = match make(at, &cx) {
                Ok(mut record) => {
                    record.details.cautions.extend(cx.cautions());
                    Ok(self.publish(keys[at], record)?)
                }
                Err(Error::Failed(problem)) => Err(*problem),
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
        Ok(Computed { record: join(records.into_iter().flatten().collect())?, records: Some(counts), healed })
    }

    fn store(&self, output: Output, cx: &TaskContext) -> Result<Record> {
        let cache = &self.engine.cache;
        let mut record = match &output.main {
            Main::Signals(tickets) => {
                result::join_parts(tickets.iter().map(|&ticket| cx.kept(ticket)).collect(), unlike)?
            }
            Main::Split(split) => result::store_split(cache, split)?,
            Main::Table(table) => result::store_table(cache, table)?,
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
