//! What an array of jobs is told, what each task answers, and the job itself.
//!
//! A ticket freezes the study's text and the records of the inputs. So an edit made while jobs wait changes
//! nothing for them, and a task whose key no longer comes out the same is refused.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};
use shmake_cache::{Cache, Digest};
use shmake_core::{Error, Problem, Result, cores};

use crate::run::context::Gauge;
use crate::run::limits::STACK;
use crate::run::result::{Finished, Record, Results};
use crate::run::task::{Job, Task};
use crate::run::work::{self, Computed, Worker};
use crate::run::{Engine, Limits, progress, report};
use crate::study::{CellId, Source, Study};

pub const TICKET: &str = "ticket.json";
pub const MANIFEST: &str = "manifest.json";

/// All that a restarted coordinator needs to read of an array.
#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    /// Of each job's tasks.
    pub keys: Vec<Vec<Digest>>,
    /// What its jobs asked of Slurm.
    pub options: Vec<String>,
}

/// This program's path, and the digest of its bytes.
pub static BUILD: LazyLock<std::result::Result<(PathBuf, Digest), Problem>> = LazyLock::new(|| {
    let read = std::env::current_exe().and_then(|path| Ok((Digest::of(&fs_err::read(&path)?), path)));
    read.map(|(digest, path)| (path, digest)).map_err(|error| Problem::new(error.to_string()))
});

#[derive(Serialize, Deserialize)]
pub struct Ticket {
    pub build: Digest,
    /// The coordinator's current folder, which the other paths start from.
    pub folder: PathBuf,
    pub cache: PathBuf,
    pub source: Source,
    /// The blobs that the coordinator could not get.
    pub condemned: Vec<Digest>,
    /// The records of the cells that the tasks need, by the cells' indices.
    pub inputs: BTreeMap<usize, Vec<Arc<Record>>>,
    pub jobs: Vec<Vec<Order>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Order {
    pub cell: usize,
    pub fold: Option<usize>,
    pub key: Digest,
    pub force: bool,
}

/// It lies beside the ticket, under the task's key.
#[derive(Serialize, Deserialize)]
pub enum Answer {
    Done(Box<Computed>),
    Failed {
        message: String,
        hint: Option<String>,
        field: Option<String>,
    },
    /// The blobs that the job could not get.
    Damaged(Vec<Digest>),
}

pub fn to_json(value: &impl Serialize) -> std::io::Result<Vec<u8>> {
    Ok(serde_json::to_vec(value)?)
}

pub fn read<T: serde::de::DeserializeOwned>(path: &Path) -> std::io::Result<T> {
    Ok(serde_json::from_slice(&fs_err::read(path)?)?)
}

/// Runs the tasks of one job of an array, and answers for each.
pub fn work_off(folder: &Path, index: usize, interrupted: Arc<AtomicBool>) -> Result<()> {
    let ticket: Ticket = read(&folder.join(TICKET))?;
    if ticket.build != BUILD.clone()?.1 {
        return Err(Problem::new("shmake has been replaced since this job was submitted").hint("run again").into());
    }
    std::env::set_current_dir(&ticket.folder)?;
    let study = Study::new(ticket.source).map_err(Problem::new)?;
    let engine = Engine::new(study, Cache::new(&ticket.cache, None), interrupted);
    engine.cache.condemn(&ticket.condemned);
    Limits::new(None, None).install();
    let finished = |(cell, records)| {
        let id = CellId::new(cell);
        (id, Arc::new(Finished::new(records, engine.study.graph[id].about.per_fold)))
    };
    let results: Results = ticket.inputs.into_iter().map(finished).collect();
    let orders = ticket.jobs.get(index).ok_or_else(|| Problem::new(format!("the array has no job {index}")))?;
    let mut lease = engine.cache.lease();
    lease.iter_mut().for_each(|lease| lease.hold(&Vec::from_iter(orders.iter().map(|order| order.key))));

    let work_off = || {
        let (_core, mut last) = (cores::Claim::take(), None);
        for order in orders {
            engine.proceed()?;
            progress::say(&format!(
                "running {}",
                report::label(&engine.study.graph[CellId::new(order.cell)].name, order.fold)
            ));
            let answer = match work::contain(|| compute(&engine, order, &results, &mut last)) {
                Ok(computed) => Answer::Done(Box::new(computed)),
                Err(Error::Damaged) => Answer::Damaged(engine.cache.condemned()),
                Err(Error::Failed(problem)) => {
                    Answer::Failed { message: problem.message, hint: problem.hint, field: problem.field }
                }
                Err(interrupted) => return Err(interrupted),
            };
            engine.cache.write_job(&folder.join(order.key.to_string()), &to_json(&answer)?)?;
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, work_off)?;
        thread.join().expect("panics are contained")
    })
}

/// `last` is the job of the order before, which the folds of one cell share.
fn compute(engine: &Engine, order: &Order, results: &Results, last: &mut Option<Arc<Job>>) -> Result<Computed> {
    if let Some(record) = engine.cache.whole_record(order.key).found().filter(|_| !order.force) {
        return Ok(Computed { record, records: None, healed: false });
    }
    let id = CellId::new(order.cell);
    let job = match last.take().filter(|job| job.resolved.cell == id) {
        Some(job) => job,
        None => Job::new(&engine.study, engine.resolve(id, results)?, |_, finished| Arc::new(engine.data(finished))),
    };
    if job.resolved.keys().get(order.fold.unwrap_or(0)) != Some(&(order.fold, order.key)) {
        return Err(Problem::new("a file that the stage reads has changed since its job was submitted")
            .hint("run again")
            .into());
    }
    let task = Task { job: last.insert(job).clone(), fold: order.fold, key: order.key };
    Worker { engine, task: &task, gauge: &Gauge::default(), force: order.force }.compute()
}
