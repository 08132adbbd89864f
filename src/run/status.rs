//! What a run would do, from records alone.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use shmake_cache::Digest;
use shmake_core::{Error, Problem, Result};

use super::history::History;
use super::recipe::Recipe;
use super::result::{Details, Results};
use super::task::Resolved;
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
    /// Each cell's recipe and, if its inputs are up to date, the keys of its tasks.
    pub recipes: HashMap<CellId, (Recipe, Vec<Digest>)>,
    /// The keys of all tasks and parts, as far as they are known.
    pub keys: Vec<Digest>,
    /// Cells whose files cannot be listed or read.
    pub problems: Vec<(CellId, Problem)>,
}

impl Engine {
    /// `cells` must list inputs first. Nothing is written.
    pub fn status(&self, cells: &[CellId]) -> Result<Status> {
        let (graph, history, mut status) = (&self.study.graph, self.history(), Status::default());
        // Cells that are equally deep need nothing of each other, so the remote is asked for them at once.
        let (mut depths, mut waves, mut stale) = (HashMap::new(), BTreeMap::<usize, Vec<_>>::new(), BTreeMap::new());
        for &id in cells {
            let depth = graph[id].needs().map(|need| depths[&need] + 1).max().unwrap_or(0);
            depths.insert(id, depth);
            waves.entry(depth).or_default().push(id);
        }
        for ids in waves.into_values() {
            let mut wave = Vec::new();
            for id in ids {
                match self.resolve(id, &status.results) {
                    Ok(resolved) if graph[id].needs().all(|need| status.results.contains_key(&need)) => {
                        wave.push((resolved.keys().into_iter().map(|(_, key)| key).collect(), resolved));
                    }
                    Ok(resolved) => wave.push((Vec::new(), resolved)),
                    Err(Error::Failed(problem)) => status.problems.push((id, *problem)),
                    Err(other) => return Err(other),
                }
            }
            self.cache.fetch_records(wave.iter().flat_map(|(keys, _)| keys).copied());
            for (keys, resolved) in wave {
                let id = resolved.cell;
                let parts = (!keys.is_empty()).then(|| resolved.part_keys(&graph[id].parsed.stage.work())).flatten();
                if let Some(finished) = self.stored(id, &keys) {
                    status.results.insert(id, finished);
                } else {
                    let share =
                        parts.as_ref().map_or_else(|| self.share(&keys, "folds"), |parts| self.share(parts, "records"));
                    stale.insert(id, self.stale(&resolved, share, &history, &status.results));
                }
                status.keys.extend(parts.iter().flatten().chain(&keys));
                status.recipes.insert(id, (resolved.recipe, keys));
            }
        }
        status.stale = stale.into_values().collect();
        Ok(status)
    }

    /// How many of a cell's pieces would run, unless all would.
    fn share(&self, keys: &[Digest], noun: &str) -> Option<String> {
        self.cache.fetch_records(keys.iter().copied());
        let cached = keys.iter().filter_map(|&key| self.cache.record::<Details>(key)).count();
        (cached > 0).then(|| format!("{} of {} {noun}", keys.len() - cached, keys.len()))
    }

    fn stale(&self, resolved: &Resolved, share: Option<String>, history: &History, done: &Results) -> Stale {
        let (graph, cell) = (&self.study.graph, &self.study.graph[resolved.cell]);
        let mut after: Vec<String> =
            cell.needs().filter(|need| !done.contains_key(need)).map(|need| graph[need].name.clone()).collect();
        after.dedup();
        let inputs: Vec<&str> = cell.needs().map(|need| &*graph[need].name).collect();
        let files: Vec<&str> = cell.parsed.stage.files().into_iter().map(|path| path.text()).collect();
        let mut reasons = match history.get(&cell.name) {
            Some(last) => explain::differences(last, &resolved.recipe, &inputs, &files),
            None => vec!["has not run yet".to_owned()],
        };
        if reasons.is_empty() && after.is_empty() {
            reasons.push("its result is no longer in the cache".to_owned());
        }
        Stale { name: cell.name.clone(), reasons, after, share }
    }

    /// A cell's problem, shown at the field at fault or else at its stage.
    pub fn render(&self, id: CellId, label: &str, problem: &Problem) -> String {
        let place = self.study.graph[id].node.place_of(problem.field.as_deref().unwrap_or(""));
        self.study.source.render(label, &problem.clone().at(place))
    }
}
