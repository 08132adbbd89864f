//! One job array as its coordinator knows it: what it still owes, and what became of its jobs.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use shmake_cache::{Cache, Digest, Lock};
use shmake_core::Problem;

use super::MOST_JOBS;
use super::client::{self, Queue, Queued};
use super::ticket::{self, Answer, Manifest};

/// How long an answer may take to become visible after its job has ended; NFS caches folders for up to 60 s.
const LAG: Duration = Duration::from_secs(70);
const LOG_LINES: usize = 12;

pub struct Array {
    pub id: String,
    /// Held by the one live coordinator that may cancel it. Others only wait for its answers.
    pub ownership: Option<Lock>,
    /// The job of each task that has not answered.
    pub awaited: HashMap<Digest, usize>,
    /// When each job was first seen to be over, and how.
    ended: HashMap<usize, (Instant, String)>,
    /// The tasks that have not succeeded; the folder is removed when there are none. An array that was picked
    /// up may hold tasks of another study, so it has `usize::MAX` and its folder is left to `gc`.
    pub unfinished: usize,
}

pub fn name(folder: &Path) -> String {
    format!("shmake-{}", folder.file_name().unwrap_or_default().display())
}

impl Array {
    pub fn new(cache: &Cache, folder: &Path, id: String, unfinished: usize, awaited: HashMap<Digest, usize>) -> Self {
        let ownership = cache.try_lock(Digest::of(name(folder).as_bytes()));
        Array { id, ownership, awaited, ended: HashMap::new(), unfinished }
    }

    pub fn answers(&mut self, folder: &Path) -> Vec<(Digest, Answer)> {
        let answer = |file: std::fs::DirEntry| {
            let key = file.file_name().to_str()?.parse().ok().filter(|key| self.awaited.contains_key(key))?;
            let answer = ticket::read(&file.path()).ok()?;
            self.awaited.remove(&key).map(|_| (key, answer))
        };
        std::fs::read_dir(folder).into_iter().flatten().flatten().filter_map(answer).collect()
    }

    pub fn note_ends<'a>(&mut self, queued: impl Fn(usize) -> Option<&'a Queued>) {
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
    pub fn deaths(&mut self, folder: &Path) -> Vec<(Digest, Problem)> {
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

/// A task without an answer in a job that Slurm still has.
pub struct Orphan {
    pub folder: PathBuf,
    pub array: String,
    pub job: usize,
    pub options: Vec<String>,
}

pub fn orphans(jobs: &Path) -> HashMap<Digest, Orphan> {
    let folders = std::path::absolute(jobs).and_then(std::fs::read_dir).into_iter().flatten().flatten();
    let folders: IndexMap<String, PathBuf> = folders.map(|entry| (name(&entry.path()), entry.path())).collect();
    let names: Vec<&str> = folders.keys().map(String::as_str).collect();
    let queue: Queue = names.chunks(MOST_JOBS).flat_map(client::queue).flatten().collect();
    let is_alive = |queued: &Queued| !queued.has_ended() && queued.state != "COMPLETING";
    let (mut manifests, mut orphans) = (HashMap::new(), HashMap::new());
    for ((name, job), queued) in queue.iter().filter(|(_, queued)| is_alive(queued)) {
        let Some(folder) = folders.get(name) else { continue };
        let Manifest { keys, options } =
            manifests.entry(name).or_insert_with(|| ticket::read(&folder.join(ticket::MANIFEST)).unwrap_or_default());
        for &key in keys.get(*job).into_iter().flatten().filter(|key| !folder.join(key.to_string()).exists()) {
            let (folder, array) = (folder.clone(), queued.array.clone());
            orphans.insert(key, Orphan { folder, array, job: *job, options: options.clone() });
        }
    }
    orphans
}
