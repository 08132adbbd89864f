//! What became of each task.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use shmake_cache::Digest;

use super::result::Results;
use super::task::Slot;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Ran,
    Cached,
    /// Taken from the remote.
    Fetched,
    Failed,
    /// Not started, or stopped, because of a failure or an interruption.
    Skipped,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordCounts {
    pub ran: usize,
    pub cached: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct TaskReport {
    pub stage: String,
    pub fold: Option<usize>,
    pub outcome: Outcome,
    pub key: Option<Digest>,
    pub digest: Option<Digest>,
    pub seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub records: Option<RecordCounts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl TaskReport {
    pub fn new(stage: &str, fold: Option<usize>, outcome: Outcome, key: Option<Digest>) -> Self {
        TaskReport {
            stage: stage.to_owned(),
            fold,
            outcome,
            key,
            digest: None,
            seconds: 0.0,
            records: None,
            error: None,
        }
    }

    pub fn label(&self) -> String {
        label(&self.stage, self.fold)
    }
}

pub fn label(cell: &str, fold: Option<usize>) -> String {
    fold.map_or_else(|| cell.to_owned(), |fold| format!("{cell} fold {fold}"))
}

#[derive(Default)]
pub struct Run {
    /// The cells that are done.
    pub results: Results,
    pub tasks: BTreeMap<Slot, TaskReport>,
    /// The keys of all tasks and parts that were looked for.
    pub keys: Vec<Digest>,
    pub interrupted: bool,
}

impl Run {
    pub fn with_outcome(&self, outcome: Outcome) -> impl Iterator<Item = &TaskReport> {
        self.tasks.values().filter(move |task| task.outcome == outcome)
    }
}
