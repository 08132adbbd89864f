//! Tasks as Slurm jobs over a shared cache.
//!
//! Each array has a folder in the cache with its ticket, its logs and its tasks' answers. Answers are found by
//! looking there; Slurm is asked seldom, and only to learn of jobs that ended without one.

mod client;
mod ticket;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use shmake_cache::Digest;
use shmake_core::{Error, Problem, Result, Type, Work, count, listing};

use super::Engine;
use super::progress::say;
use super::task::Task;
use super::work::Computed;
use crate::study::{Cell, Resources};
use client::{Queue, Queued};
use ticket::{Answer, Order, Ticket};

pub use ticket::work_off;

/// Slurm's default `MaxArraySize` allows one more.
const MOST_JOBS: usize = 1000;
const SMALL_TASKS_A_JOB: usize = 32;
/// The first and the longest pause between two looks at the answers, and between two calls of `squeue`.
const LOOK: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(5)];
const ASK: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(60)];
/// How long an answer may take to become visible after its job has ended; NFS caches folders for up to 60 s.
const LAG: Duration = Duration::from_secs(70);
const LOG_LINES: usize = 12;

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

struct Array {
    id: String,
    /// The job of each task that has not answered.
    awaited: HashMap<Digest, usize>,
    /// When each job was first seen to be over, and how.
    ended: HashMap<usize, (Instant, String)>,
    /// The tasks that have not succeeded; the folder is removed when there are none.
    unfinished: usize,
}

pub struct Cluster {
    retries: usize,
    /// By their folders.
    arrays: BTreeMap<PathBuf, Array>,
    /// The tasks of jobs that an earlier coordinator left waiting or running; read at the first submission.
    orphans: Option<HashMap<Digest, (PathBuf, String, usize)>>,
    deaths: HashMap<Digest, usize>,
    look: Backoff,
    ask: Backoff,
    last_said: String,
}

/// What became of a task that was handed over. `None` if its job died and it may be submitted once more.
type Fate = Option<Result<Computed>>;

fn name(folder: &Path) -> String {
    format!("shmake-{}", folder.file_name().unwrap_or_default().display())
}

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
        let mut adopted = 0;
        for (task, force) in tasks {
            let orphans = self.orphans.get_or_insert_with(|| orphans(&engine.cache.jobs()));
            if let Some((folder, id, job)) = orphans.remove(&task.key).filter(|_| !force) {
                let new = || Array::new(id, 0, HashMap::new());
                let array = self.arrays.entry(folder).or_insert_with(new);
                array.awaited.insert(task.key, job);
                // It may hold tasks of another study, so its folder is left to `gc`.
                (array.unfinished, adopted) = (usize::MAX, adopted + 1);
            } else {
                let cell = &engine.study.graph[task.slot().0];
                groups.entry((&cell.resources, bundle(cell))).or_default().push((task, force));
            }
        }
        if adopted > 0 {
            say(&format!("picked up {} from Slurm's queue", count(adopted, "task")));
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
        cache.write_job(&folder.join(ticket::KEYS), &ticket::to_json(&keys)?)?;
        cache.write_job(&folder.join(client::SCRIPT.0), client::SCRIPT.1.as_bytes())?;
        let id = client::submit(&name(&folder), &folder, keys.len(), resources, &program)
            .inspect_err(|_| _ = std::fs::remove_dir_all(&folder))?;

        let stages: indexmap::IndexSet<_> = tasks.iter().map(|(task, _)| &graph[task.slot().0].stage).collect();
        let size = format!("{} in {}", count(tasks.len(), "task"), count(keys.len(), "job"));
        say(&format!("submitted {id}: {} ({size})", listing(stages)));
        let awaited = keys.iter().enumerate().flat_map(|(job, keys)| keys.iter().map(move |&key| (key, job)));
        self.arrays.insert(folder, Array::new(id, tasks.len(), awaited.collect()));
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

    /// Cancels all that is awaited, in one call.
    pub fn cancel(&mut self) {
        let arrays = std::mem::take(&mut self.arrays);
        let ids: Vec<&str> = arrays.values().map(|array| &*array.id).collect();
        if !ids.is_empty() {
            say(&match client::cancel(&ids) {
                Ok(()) => format!("cancelled {}", listing(&ids)),
                Err(problem) => format!("warning: {}; run `scancel {}`", problem.message, ids.join(" ")),
            });
        }
    }
}

impl Array {
    fn new(id: String, unfinished: usize, awaited: HashMap<Digest, usize>) -> Self {
        Array { id, awaited, ended: HashMap::new(), unfinished }
    }

    fn answers(&mut self, folder: &Path) -> Vec<(Digest, Answer)> {
        let answer = |file: std::fs::DirEntry| {
            let key = file.file_name().to_str()?.parse().ok().filter(|key| self.awaited.contains_key(key))?;
            let answer = ticket::read(&file.path()).ok()?;
            self.awaited.remove(&key).map(|_| (key, answer))
        };
        std::fs::read_dir(folder).into_iter().flatten().flatten().filter_map(answer).collect()
    }

    fn note_ends<'a>(&mut self, queued: impl Fn(usize) -> Option<&'a Queued>) {
        for &job in self.awaited.values() {
            match queued(job) {
                // Slurm may put a job that has ended back in the queue.
                Some(queued) if !queued.has_ended() => _ = self.ended.remove(&job),
                queued => {
                    let state = queued.map_or("", |queued| &queued.state);
                    self.ended.entry(job).or_insert_with(|| (Instant::now(), state.to_owned()));
                }
            }
        }
    }

    /// Gives up the tasks of jobs that are over.
    fn deaths(&mut self, folder: &Path) -> Vec<(Digest, Problem)> {
        let is_dead =
            |(since, state): &(Instant, String)| !["", "COMPLETED"].contains(&&**state) || since.elapsed() > LAG;
        let dead = self.awaited.extract_if(|_, job| self.ended.get(job).is_some_and(is_dead));
        dead.map(|(key, job)| {
            (key, obituary(&format!("{}_{job}", self.id), &self.ended[&job].1, &folder.join(format!("{job}.log"))))
        })
        .collect()
    }
}

fn obituary(job: &str, state: &str, log: &Path) -> Problem {
    let (how, mend) = match state {
        "TIMEOUT" => {
            ("ran out of time", "raise `time` under `slurm` and run again; a training goes on from its checkpoint")
        }
        "OUT_OF_MEMORY" => ("ran out of memory", "raise `memory` under `slurm` and run again"),
        "CANCELLED" => ("was cancelled", "run the same command again"),
        _ => (
            "ended without a result",
            "run again, or give --retries; the nodes must see shmake, the study's folder and the cache at the same paths",
        ),
    };
    let state = if state.is_empty() { String::new() } else { format!(" ({state})") };
    let ending = match std::fs::read(log) {
        Ok(text) => format!("its log, {}, ends:{}", log.display(), shmake_command::last_lines(&text, LOG_LINES)),
        Err(_) => "it left no log".into(),
    };
    Problem::new(format!("its Slurm job {job} {how}{state}; {ending}")).hint(mend)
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

/// The tasks without an answer in jobs that Slurm still has, with each one's folder, array and job.
fn orphans(jobs: &Path) -> HashMap<Digest, (PathBuf, String, usize)> {
    let folders = std::path::absolute(jobs).and_then(std::fs::read_dir).into_iter().flatten().flatten();
    let folders: IndexMap<String, PathBuf> = folders.map(|entry| (name(&entry.path()), entry.path())).collect();
    let names: Vec<&str> = folders.keys().map(String::as_str).collect();
    let queue: Queue = names.chunks(MOST_JOBS).flat_map(client::queue).flatten().collect();
    let (mut keys, mut orphans) = (HashMap::new(), HashMap::new());
    for ((name, job), queued) in queue.iter().filter(|(_, queued)| !queued.has_ended() && queued.state != "COMPLETING")
    {
        let Some(folder) = folders.get(name) else { continue };
        let keys: &Vec<Vec<Digest>> =
            keys.entry(name).or_insert_with(|| ticket::read(&folder.join(ticket::KEYS)).unwrap_or_default());
        for &key in keys.get(*job).into_iter().flatten().filter(|key| !folder.join(key.to_string()).exists()) {
            orphans.insert(key, (folder.clone(), queued.array.clone(), *job));
        }
    }
    orphans
}
