//! A cell becomes tasks only once its inputs are done: only then are its key and its folds known.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use shmake_cache::Digest;
use shmake_core::{Data, Error, Input, Listed, Listing, Problem, Result, UserPath, Work, cores};
use shmake_data::Split;

use super::Engine;
use super::recipe::{InputFact, Recipe, RecordFact};
use super::result::{Finished, Results};
use crate::study::{CellId, Study};

/// A cell with everything that it is made from resolved to content.
pub struct Resolved {
    pub cell: CellId,
    pub recipe: Recipe,
    pub listing: Listing,
    /// Those of the cell's inputs that are done.
    pub inputs: Vec<Arc<Finished>>,
    pub split: Option<Arc<Finished>>,
}

/// What the tasks of one cell share.
pub struct Job {
    pub resolved: Resolved,
    pub inputs: Vec<Input>,
    pub split: OnceLock<Result<Split>>,
}

impl Job {
    /// `data` opens the result of an input.
    pub fn new(
        study: &Study,
        resolved: Resolved,
        mut data: impl FnMut(CellId, &Arc<Finished>) -> Arc<Data>,
    ) -> Arc<Job> {
        let inputs = (study.graph[resolved.cell].inputs.iter().zip(&resolved.inputs))
            .map(|(link, finished)| Input {
                source: link.source.clone(),
                cell: link.values.clone(),
                data: data(link.cell, finished),
            })
            .collect();
        Arc::new(Job { resolved, inputs, split: OnceLock::new() })
    }
}

/// One cell, or one fold of it. It holds all that is needed to compute it anywhere.
#[derive(Clone)]
pub struct Task {
    pub job: Arc<Job>,
    pub fold: Option<usize>,
    pub key: Digest,
}

/// A task's place in a study.
pub type Slot = (CellId, Option<usize>);

impl Task {
    pub fn slot(&self) -> Slot {
        (self.job.resolved.cell, self.fold)
    }
}

impl Resolved {
    /// The fold and key of each task. All inputs must be done.
    pub fn keys(&self) -> Vec<(Option<usize>, Digest)> {
        match &self.split {
            Some(split) => {
                split.pieces().iter().enumerate().map(|(at, &fold)| (Some(at), self.recipe.fold_key(fold))).collect()
            }
            None => vec![(None, self.recipe.key())],
        }
    }

    /// The key of each part, if the work is cut by record.
    pub fn part_keys(&self, work: &Work) -> Option<Vec<Digest>> {
        match work {
            Work::Files(_) => Some(self.recipe.part_keys(&self.recipe.records)),
            Work::Rows(_) | Work::Tables(_) => Some(self.recipe.part_keys(self.inputs[0].pieces())),
            Work::Whole(_) | Work::Folds(_) => None,
        }
    }
}

impl Engine {
    /// Lists and hashes the cell's files, and takes the digests of those inputs that are in `results`.
    pub(super) fn resolve(&self, id: CellId, results: &Results) -> Result<Resolved> {
        let cell = &self.study.graph[id];
        let folder = self.study.source.folder();
        let listing = match cell.parsed.stage.work() {
            Work::Files(work) => work.list(folder)?,
            _ => Listing::default(),
        };
        let record = |file: &Listed| {
            let labels =
                listing.labels.iter().cloned().zip(file.labels.iter().map(|label| serde_json::json!(label))).collect();
            Ok(RecordFact { record: file.record.clone(), labels, content: self.file_digest(&file.path, true)? })
        };
        let input = |link: &crate::study::Link| InputFact {
            source: link.source.clone(),
            cell: link.values.clone(),
            digest: results.get(&link.cell).map(|finished| finished.digest),
        };
        let declared = |path: &UserPath| self.file_digest(&path.resolve(folder), false);
        let split = cell.split.and_then(|split| results.get(&split)).cloned();
        let recipe = Recipe {
            kind: cell.about.name.to_owned(),
            version: cell.about.version,
            fields: cell.parsed.fields.clone(),
            seed: cell.seed,
            inputs: cell.inputs.iter().map(input).collect(),
            split: split.as_ref().map(|split| split.digest),
            files: cell.parsed.stage.files().into_iter().map(declared).collect::<Result<_>>()?,
            records: cores::try_map(listing.files.len(), |at| record(&listing.files[at]))?,
        };
        let inputs = cell.inputs.iter().filter_map(|link| results.get(&link.cell).cloned()).collect();
        Ok(Resolved { cell: id, recipe, listing, inputs, split })
    }

    fn file_digest(&self, path: &Path, hold: bool) -> Result<Digest> {
        self.proceed()?;
        let hint = "paths are relative to the study's folder, or to the current one if given with --set";
        Ok(self.files.digest(path, hold).map_err(|error| Problem::new(error.to_string()).hint(hint))?)
    }

    /// A file's bytes, which are those that `digest` was made from.
    pub(super) fn read_file(&self, path: &Path, digest: Digest) -> Result<shmake_core::Bytes> {
        let changed = || {
            Problem::new(format!("{} changed while it was being read", path.display()))
                .hint("run again once it is written")
        };
        Ok(self.files.read(path, digest)?.ok_or_else(changed)?)
    }

    pub(super) fn proceed(&self) -> Result<()> {
        if self.interrupted.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }
}
