//! What a run would do, from records alone.

use std::sync::Arc;

use serde::Serialize;
use shmake_core::{Error, Problem, Result};

use super::result::{Details, Finished, Results};
use super::{Engine, explain};
use crate::study::CellId;

#[derive(Serialize)]
pub struct Stale {
    #[serde(rename = "stage")]
    pub name: String,
    pub reasons: Vec<String>,
    /// The inputs that would run first. If they give what they gave before, this cell may not run.
    pub after: Vec<String>,
    /// How much of it would run, where that is known and not all of it.
    pub share: Option<String>,
}

#[derive(Default)]
pub struct Status {
    /// The cells that are up to date.
    pub results: Results,
    pub stale: Vec<Stale>,
    /// Cells whose files cannot be listed or read.
    pub problems: Vec<(CellId, Problem)>,
}

impl Engine {
    /// `cells` must list inputs first. Nothing is written.
    pub fn status(&self, cells: &[CellId]) -> Result<Status> {
        let (graph, history, mut status) = (&self.study.graph, self.history(), Status::default());
        for &id in cells {
            let cell = &graph[id];
            let resolved = match self.resolve(id, &status.results) {
                Ok(resolved) => resolved,
                Err(Error::Failed(problem)) => {
                    status.problems.push((id, *problem));
                    continue;
                }
                Err(other) => return Err(other),
            };
            let mut after: Vec<CellId> = cell.needs().filter(|need| !status.results.contains_key(need)).collect();
            after.dedup();
            let mut share = None;
            if after.is_empty() {
                let keys = resolved.keys();
                let records: Vec<_> =
                    keys.iter().filter_map(|&(_, key)| self.cache.record(key).found().map(Arc::new)).collect();
                if records.len() == keys.len() {
                    status.results.insert(id, Arc::new(Finished::new(records, cell.about.per_fold)));
                    continue;
                }
                let (cached, all, noun) = match resolved.part_keys(&cell.parsed.stage.work()) {
                    Some(parts) => (
                        parts.iter().filter_map(|&key| self.cache.record::<Details>(key).found()).count(),
                        parts.len(),
                        "records",
                    ),
                    None => (records.len(), keys.len(), "folds"),
                };
                share = (cached > 0).then(|| format!("{} of {all} {noun}", all - cached));
            }
            let inputs: Vec<&str> = cell.needs().map(|need| &*graph[need].name).collect();
            let files: Vec<&str> = cell.parsed.stage.files().into_iter().map(|path| path.text()).collect();
            let mut reasons = match history.get(&cell.name) {
                Some(last) => explain::differences(last, &resolved.recipe, &inputs, &files),
                None => vec!["has not run yet".to_owned()],
            };
            if reasons.is_empty() && after.is_empty() {
                reasons.push("its result is no longer in the cache".to_owned());
            }
            let after = after.iter().map(|&need| graph[need].name.clone()).collect();
            status.stale.push(Stale { name: cell.name.clone(), reasons, after, share });
        }
        Ok(status)
    }

    /// A cell's problem, shown at the field at fault or else at its stage.
    pub fn render(&self, id: CellId, label: &str, problem: &Problem) -> String {
        let place = self.study.graph[id].node.place_of(problem.field.as_deref().unwrap_or(""));
        self.study.source.render(label, &problem.clone().at(place))
    }
}
