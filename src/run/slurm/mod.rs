//! Tasks as Slurm jobs over a shared cache.
//!
//! Each array has a folder in the cache with its ticket, its logs and its tasks' answers. Answers are found by
//! looking there; Slurm is asked seldom, and only to learn of jobs that ended without one.

mod array;
mod client;
mod ticket;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use shmake_cache::Digest;
use shmake_core::{Error, Problem, Result, Type, Work, count, listing};

use super::Engine;
use super::progress::say;
use super::task::Task;
use super::work::Computed;
use crate::study::{Cell, Resources};
use array::{Array, Orphan, name, orphans};
use client::Queue;
use ticket::{Answer, Manifest, Order, Ticket};

pub use ticket::work_off;

/// Slurm's default `MaxArraySize` allows one more.
const MOST_JOBS: usize = 1000;
const SMALL_TASKS_A_JOB: usize = 32;
/// The first and the longest pause between two looks at the answers, and between two calls of `squeue`.
const LOOK: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(5)];
const ASK: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(60)];

/// Something that is done ever less often.
struct Backoff {
    pause: Duration,
    longest: Duration,
    last: Instant,
}

impl Backoff {
    fn new([pause, longest]: [Duration; 2]) -> Self {
        Backoff { pause, longest, last: Instant::now() }
    }

    fn is_due(&mut self) -> bool {
        let is_due = self.last.elapsed() >= self.pause;
        if is_due {
            (self.last, self.pause) = (Instant::now(), self.pause.mul_f32(1.25).min(self.longest));
        }
        is_due
    }
}

pub struct Cluster {
    retries: usize,
    /// By their folders.
    arrays: BTreeMap<PathBuf, Array>,
    /// The tasks of jobs that an earlier coordinator left waiting or running; read at the first submission.
    orphans: Option<HashMap<Digest, Orphan>>,
    deaths: HashMap<Digest, usize>,
    look: Backoff,
    ask: Backoff,
    last_said: String,
}

/// What became of a task that was handed over. `None` if its job died and it may be submitted once more.
type Fate = Option<Result<Computed>>;

fn bundle(cell: &Cell) -> usize {
    let simulates = cell.about.gives == Type::Signals
        && matches!(cell.parsed.stage.work(), Work::Whole(_))
        && !cell.about.takes.contains(&Type::Signals);
    cell.resources.bundle.map_or(if cell.about.per_fold || simulates { 1 } else { SMALL_TASKS_A_JOB }, |n| n.get())
}

impl Cluster {
    pub fn new(retries: usize) -> Self {
        let (arrays, orphans, deaths, last_said) = Default::default();
        Cluster { retries, arrays, orphans, deaths, look: Backoff::new(LOOK), ask: Backoff::new(ASK), last_said }
    }

    /// Hands over tasks, each with whether it is forced. Gives those that Slurm refused.
    pub fn submit(&mut self, engine: &Engine, tasks: Vec<(Task, bool)>) -> Vec<(Digest, Fate)> {
        let mut groups: IndexMap<(&Resources, usize), Vec<(Task, bool)>> = IndexMap::new();
        let (mut adopted, mut outdated) = (0, indexmap::IndexSet::new());
        for (task, force) in tasks {
            let cell = &engine.study.graph[task.slot().0];
            let orphans = self.orphans.get_or_insert_with(|| orphans(&engine.cache.jobs()));
            let Some(Orphan { folder, array, job, options }) = orphans.remove(&task.key).filter(|_| !force) else {
                groups.entry((&cell.resources, bundle(cell))).or_default().push((task, force));
                continue;
            };
            outdated.extend((options != client::options(&cell.resources)).then(|| array.clone()));
            let new = |folder: &PathBuf| Array::new(&engine.cache, folder, array, usize::MAX, HashMap::new());
            self.arrays.entry(folder).or_insert_with_key(new).awaited.insert(task.key, job);
            adopted += 1;
        }
        if adopted > 0 {
            say(&format!("picked up {} from Slurm's queue", count(adopted, "task")));
        }
        if !outdated.is_empty() {
            let mend = "to submit it anew, press Ctrl-C and run again";
            say(&format!("warning: {} was submitted with other `slurm` settings; {mend}", listing(outdated)));
        }
        let mut refused = Vec::new();
        for ((resources, bundle), tasks) in &groups {
            for tasks in tasks.chunks(bundle.saturating_mul(MOST_JOBS)) {
                if let Err(error) = self.submit_array(engine, tasks, *bundle, resources) {
                    refused.extend(tasks.iter().map(|(task, _)| (task.key, Some(Err(error.clone())))));
                }
            }
        }
        self.look = Backoff::new(LOOK);
        refused
    }

    fn submit_array(
        &mut self,
        engine: &Engine,
        tasks: &[(Task, bool)],
        bundle: usize,
        resources: &Resources,
    ) -> Result<()> {
        let (cache, graph, (program, build)) = (&engine.cache, &engine.study.graph, ticket::BUILD.clone()?);
        let mut inputs = BTreeMap::new();
        for (task, force) in tasks {
            let resolved = &task.job.resolved;
            for (need, finished) in graph[resolved.cell].needs().zip(resolved.inputs.iter().chain(&resolved.split)) {
                inputs.entry(need.index()).or_insert_with(|| finished.records.clone());
            }
            // Jobs get no remote, since compute nodes often reach none.
            let parts = resolved.part_keys(&graph[resolved.cell].parsed.stage.work()).filter(|_| !force);
            cache.fetch_whole(&parts.unwrap_or_default());
        }
        cache.fetch_blobs(inputs.values().flatten().flat_map(|record| &record.blobs));
        engine.proceed()?;

        let order = |(task, force): &(Task, bool)| Order {
            cell: task.slot().0.index(),
            fold: task.fold,
            key: task.key,
            force: *force,
        };
        let jobs: Vec<Vec<Order>> = tasks.chunks(bundle).map(|job| job.iter().map(order).collect()).collect();
        let keys: Vec<Vec<Digest>> = jobs.iter().map(|job| job.iter().map(|order| order.key).collect()).collect();
        let ticket = Ticket {
            build,
            folder: std::env::current_dir()?,
            cache: cache.location().to_owned(),
            source: engine.study.source.clone(),
            condemned: cache.condemned(),
            inputs,
            jobs,
        };
        let folder = std::path::absolute(cache.new_job()?)?;
        cache.write_job(&folder.join(ticket::TICKET), &ticket::to_json(&ticket)?)?;
        let manifest = Manifest { keys, options: client::options(resources) };
        cache.write_job(&folder.join(ticket::MANIFEST), &ticket::to_json(&manifest)?)?;
        let Manifest { keys, options } = manifest;
        cache.write_job(&folder.join(client::SCRIPT.0), client::SCRIPT.1.as_bytes())?;
        let id = client::submit(&name(&folder), &folder, keys.len(), &options, &program)
            .inspect_err(|_| _ = std::fs::remove_dir_all(&folder))?;

        let stages: indexmap::IndexSet<_> = tasks.iter().map(|(task, _)| &graph[task.slot().0].stage).collect();
        let size = format!("{} in {}", count(tasks.len(), "task"), count(keys.len(), "job"));
        say(&format!("submitted {id}: {} ({size})", listing(stages)));
        let awaited = keys.iter().enumerate().flat_map(|(job, keys)| keys.iter().map(move |&key| (key, job)));
        let array = Array::new(cache, &folder, id, tasks.len(), awaited.collect());
        self.arrays.insert(folder, array);
        Ok(())
    }

    /// The tasks whose fate has become known. Call it as often as you like.
    pub fn poll(&mut self, engine: &Engine) -> Vec<(Digest, Fate)> {
        if self.arrays.is_empty() || !self.look.is_due() {
            return Vec::new();
        }
        // Before the answers are read, so that a job that answers and ends in between is not taken for dead.
        if self.ask.is_due() {
            self.ask_slurm();
        }
        let mut fates = Vec::new();
        for (folder, array) in &mut self.arrays {
            for (key, answer) in array.answers(folder) {
                let result = match answer {
                    Answer::Done(computed) => Ok(*computed),
                    Answer::Failed { message, hint, field } => {
                        Err(Problem { message, hint, field, place: None }.into())
                    }
                    Answer::Damaged(blobs) => {
                        engine.cache.condemn(&blobs);
                        Err(Error::Damaged)
                    }
                };
                array.unfinished -= usize::from(result.is_ok());
                fates.push((key, Some(result)));
            }
            // Another coordinator has seen all its answers, and cleared them away.
            if !folder.exists() {
                array.awaited.retain(|&key, _| {
                    let Some(record) = engine.cache.whole_record(key).found() else { return true };
                    fates.push((key, Some(Ok(Computed { record, records: None, healed: false }))));
                    false
                });
            }
            for (key, problem) in array.deaths(folder) {
                let deaths = self.deaths.entry(key).or_default();
                *deaths += 1;
                if *deaths > self.retries {
                    fates.push((key, Some(Err(problem.into()))));
                } else {
                    say(&format!("warning: trying again ({deaths} of {}): {}", self.retries, problem.message));
                    fates.push((key, None));
                }
            }
            if array.unfinished == 0 {
                let _ = std::fs::remove_dir_all(folder);
            }
        }
        self.arrays.retain(|_, array| !array.awaited.is_empty());
        engine.cache.pardon();
        fates
    }

    fn ask_slurm(&mut self) {
        let names: Vec<String> = self.arrays.keys().map(|folder| name(folder)).collect();
        let line = match client::queue(&Vec::from_iter(names.iter().map(String::as_str))) {
            Err(problem) => format!("warning: {}; the jobs are still awaited", problem.message),
            Ok(queue) => {
                for (name, array) in names.iter().zip(self.arrays.values_mut()) {
                    array.note_ends(|job| queue.get(&(name.clone(), job)));
                }
                summary(&queue)
            }
        };
        if !line.is_empty() && line != self.last_said {
            say(&line);
            self.last_said = line;
        }
    }

    /// Cancels all that is awaited and no other coordinator owns, in one call.
    pub fn cancel(&mut self) {
        let arrays = std::mem::take(&mut self.arrays);
        let ids: Vec<&str> =
            arrays.values().filter(|array| array.ownership.is_some()).map(|array| &*array.id).collect();
        if !ids.is_empty() {
            say(&match client::cancel(&ids) {
                Ok(()) => format!("cancelled {}", listing(&ids)),
                Err(problem) => format!("warning: {}; run `scancel {}`", problem.message, ids.join(" ")),
            });
        }
    }
}

/// How many jobs run, and how many wait for each reason.
fn summary(queue: &Queue) -> String {
    let mut states: BTreeMap<String, usize> = BTreeMap::new();
    for job in queue.values().filter(|job| !job.has_ended()) {
        let reason = if job.reason == "None" { String::new() } else { format!(" ({})", job.reason) };
        *states.entry(job.state.to_lowercase() + &reason).or_default() += 1;
    }
    let counts = listing(states.iter().map(|(state, jobs)| format!("{jobs} {state}")));
    if states.is_empty() { String::new() } else { format!("jobs: {counts}") }
}
