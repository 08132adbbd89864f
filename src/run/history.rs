//! The recipe that each cell last had. It serves only to explain reruns; no result depends on it.

use std::collections::{BTreeMap, HashSet};

use shmake_cache::Bucket;

use super::recipe::Recipe;
use super::{Engine, note_name};

/// By cell name.
pub type History = BTreeMap<String, Recipe>;

impl Engine {
    pub(super) fn history(&self) -> History {
        let json = self.cache.recall(Bucket::Notes, note_name(&self.study, "recipes"));
        json.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
    }

    /// Notes the recipes of cells that are done. Writes nothing if there is nothing new.
    pub(super) fn extend_history(&self, done: History) {
        let mut history = self.history();
        if done.iter().all(|(name, recipe)| history.get(name) == Some(recipe)) {
            return;
        }
        let names: HashSet<&String> = self.study.graph.node_weights().map(|cell| &cell.name).collect();
        history.retain(|name, _| names.contains(name));
        history.extend(done);
        let json = serde_json::to_vec(&history).expect("recipes are plain data");
        let _ = self.cache.remember(Bucket::Notes, note_name(&self.study, "recipes"), &json);
    }
}
