//! The engine's side of what a running stage sees.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use indexmap::IndexSet;
use shmake_cache::Bucket;
use shmake_core::{Bytes, Context, Kept, Result, Seed, UserPath};
use shmake_data::Part;

use super::Engine;
use super::result::{self, Record};
use super::task::Task;

/// The most work that a killed task loses.
const CHECKPOINT_EVERY: Duration = Duration::from_secs(20);

/// How far a task is, as a share of 1.
#[derive(Default)]
pub struct Gauge(AtomicU64);

impl Gauge {
    pub fn set(&self, done: usize, total: usize) {
        self.0.store((done as f64 / total.max(1) as f64).min(1.0).to_bits(), Relaxed);
    }

    pub fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Relaxed))
    }
}

pub struct TaskContext<'a> {
    engine: &'a Engine,
    task: &'a Task,
    /// `None` for one part of a task, whose progress is counted in parts.
    gauge: Option<&'a Gauge>,
    cautions: Mutex<IndexSet<String>>,
    kept: Mutex<Vec<Record>>,
    last_checkpoint: Mutex<Instant>,
    has_checkpoint: AtomicBool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

impl<'a> TaskContext<'a> {
    pub fn new(engine: &'a Engine, task: &'a Task, gauge: Option<&'a Gauge>) -> Self {
        let (cautions, kept, has_checkpoint) = Default::default();
        TaskContext { engine, task, gauge, cautions, kept, last_checkpoint: Mutex::new(Instant::now()), has_checkpoint }
    }

    pub fn cautions(&self) -> Vec<String> {
        lock(&self.cautions).iter().cloned().collect()
    }

    pub fn kept(&self, ticket: Kept) -> Record {
        lock(&self.kept)[ticket.0].clone()
    }

    pub fn drop_checkpoint(&self) {
        if self.has_checkpoint.load(Relaxed) {
            self.engine.cache.forget(Bucket::Checkpoints, self.task.key);
        }
    }
}

impl Context for TaskContext<'_> {
    fn seed(&self) -> Seed {
        let recipe = &self.task.job.resolved.recipe;
        // A stage that is not random has no seed in its key, so it must not see the study's.
        let [study, stage] = recipe.seed.unwrap_or_default();
        Seed::new(study, stage, &recipe.kind)
    }

    fn proceed(&self) -> Result<()> {
        self.engine.proceed()
    }

    fn progress(&self, done: usize, total: usize) {
        self.gauge.inspect(|gauge| gauge.set(done, total));
    }

    fn caution(&self, text: &str) {
        lock(&self.cautions).insert(text.to_owned());
    }

    fn file(&self, path: &UserPath) -> Result<Bytes> {
        let (study, resolved) = (&self.engine.study, &self.task.job.resolved);
        let declared = study.graph[resolved.cell].parsed.stage.files();
        let at = declared.iter().position(|file| *file == path).expect("a stage reads only the files it declares");
        self.engine.read_file(&path.resolve(study.source.folder()), resolved.recipe.files[at])
    }

    fn keep(&self, part: &Part) -> Result<Kept> {
        let record = result::store_part(&self.engine.cache, part)?;
        let mut kept = lock(&self.kept);
        kept.push(record);
        Ok(Kept(kept.len() - 1))
    }

    fn checkpoint(&self) -> Option<Bytes> {
        let state = self.engine.cache.recall(Bucket::Checkpoints, self.task.key);
        self.has_checkpoint.fetch_or(state.is_some(), Relaxed);
        state
    }

    fn offer_checkpoint(&self, state: &mut dyn FnMut() -> Vec<u8>) {
        let mut last = lock(&self.last_checkpoint);
        if last.elapsed() >= CHECKPOINT_EVERY || self.proceed().is_err() {
            let saved = self.engine.cache.remember(Bucket::Checkpoints, self.task.key, &state());
            self.has_checkpoint.fetch_or(saved.is_ok(), Relaxed);
            *last = Instant::now();
        }
    }
}
