//! From a plan to results: keys, tasks, the scheduler, and the reasons for a rerun.

mod context;
mod explain;
mod history;
mod limits;
mod made;
mod pass;
mod progress;
mod recipe;
mod report;
mod result;
mod schedule;
mod slurm;
mod status;
mod task;
mod work;

#[cfg(test)]
pub mod tests;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use shmake_cache::{Cache, Digest, FileDigests};

use crate::study::Study;
pub use explain::{as_typed, differences};
pub use limits::Limits;
pub use progress::Transfers;
pub use recipe::Recipe;
pub use report::{Outcome, Run};
pub use result::{Finished, Form, Results};
pub use schedule::Options;
pub use slurm::work_off;
pub use status::Status;

/// A study together with the cache that it runs on.
pub struct Engine {
    pub study: Study,
    pub cache: Arc<Cache>,
    files: FileDigests,
    /// Set once the user has asked to stop.
    pub interrupted: Arc<AtomicBool>,
}

impl Engine {
    pub fn new(study: Study, cache: Cache, interrupted: Arc<AtomicBool>) -> Arc<Engine> {
        let cache = Arc::new(cache);
        let files = FileDigests::load(&cache, note_name(&study, "files"));
        Arc::new(Engine { study, cache, files, interrupted })
    }
}

/// Notes go by the study's file name, so that they follow a project that is moved.
fn note_name(study: &Study, topic: &str) -> Digest {
    Digest::of_json(&(topic, study.source.path.file_name().map(|name| name.to_string_lossy())))
}
