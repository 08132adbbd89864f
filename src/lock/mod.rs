//! Lock files: a study's keys, digests and scores, pinned in a small file for git.

mod diff;
mod file;
mod likeness;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use shmake_cache::{Cache, Digest};
use shmake_core::{Gather, Result, count};
use shmake_data::{Table, Value};

use crate::run::{Engine, Recipe, Status, differences};
use crate::study::CellId;
pub use diff::Diff;
pub use likeness::{deviation, score_deviation};

/// By cell name.
#[derive(Debug, Default, PartialEq)]
pub struct Lock(pub BTreeMap<String, Entry>);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub settings: Settings,
    /// The builds and processors that computed its tasks.
    #[serde(default)]
    pub made: Vec<String>,
    pub digest: Digest,
    /// One, or one for each fold.
    pub keys: Vec<Digest>,
    #[serde(default)]
    pub scores: IndexMap<String, f64>,
}

/// What the study and its files say about a cell, as opposed to what its inputs gave.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    kind: String,
    version: u32,
    #[serde(default)]
    fields: Map<String, Json>,
    seed: Option<[u64; 2]>,
    /// How many files it reads, and a digest of them all.
    files: Option<String>,
    #[serde(default)]
    needs: Vec<String>,
}

impl Settings {
    pub fn new(engine: &Engine, id: CellId, recipe: &Recipe) -> Self {
        let graph = &engine.study.graph;
        let files = recipe.files.len() + recipe.records.len();
        let content = Digest::of_json(&(&recipe.files, &recipe.records));
        Settings {
            kind: recipe.kind.clone(),
            version: recipe.version,
            fields: recipe.fields.clone().into_iter().filter(|(_, value)| !value.is_null()).collect(),
            seed: recipe.seed,
            files: (files > 0).then(|| format!("{}, {content:.16}", count(files, "file"))),
            needs: graph[id]
                .needs()
                .map(|need| graph[need].name.clone())
                .collect::<IndexSet<_>>()
                .into_iter()
                .collect(),
        }
    }

    /// What has changed since `old`, in the words of `status`.
    pub fn changes(&self, old: &Settings) -> Vec<String> {
        let recipe = |settings: &Settings| Recipe {
            kind: settings.kind.clone(),
            version: settings.version,
            fields: settings.fields.clone(),
            seed: settings.seed,
            ..Recipe::default()
        };
        let mut changes = differences(&recipe(old), &recipe(self), &[], &[]);
        if self.files != old.files {
            let [old, new] = [old, self].map(|settings| settings.files.as_deref().unwrap_or("no files"));
            changes.push(format!("its files changed ({old} -> {new})"));
        }
        for (sign, ours, theirs) in [("now", self, old), ("no longer", old, self)] {
            let only: Vec<&String> = ours.needs.iter().filter(|need| !theirs.needs.contains(need)).collect();
            changes.extend((!only.is_empty()).then(|| format!("{sign} takes {}", shmake_core::listing(only))));
        }
        changes
    }
}

impl Lock {
    /// Where a study's lock file lies unless the user says otherwise.
    pub fn beside(study: &Path) -> PathBuf {
        study.with_extension("lock")
    }

    /// Pins the cells that `status` finds up to date.
    pub fn new(engine: &Engine, status: &Status) -> Result<Lock> {
        let entry = |(&id, finished): (&CellId, &std::sync::Arc<crate::run::Finished>)| {
            let (cell, (recipe, keys)) = (&engine.study.graph[id], &status.recipes[&id]);
            let made = finished.records.iter().filter_map(|record| record.details.made.as_ref());
            let made: IndexSet<String> = made.map(|made| format!("{} on {}", made.build, made.processor)).collect();
            let entry = Entry {
                settings: Settings::new(engine, id, recipe),
                made: made.into_iter().collect(),
                digest: finished.digest,
                keys: keys.clone(),
                scores: match cell.about.gather {
                    Gather::All => scores(&engine.data(finished).table(None)?),
                    _ => IndexMap::new(),
                },
            };
            Ok((cell.name.clone(), entry))
        };
        status.results.iter().map(entry).collect::<Result<_>>().map(Lock)
    }

    pub fn keys(&self) -> Vec<Digest> {
        self.0.values().flat_map(|entry| &entry.keys).copied().collect()
    }

    /// Pins the lock file beside a study, if there is one and the cache can be written.
    pub fn pin_beside(study: &Path, cache: &Cache) {
        let path = Lock::beside(study);
        if Lock::is_at(&path) {
            let _ = Lock::read(&path).map(|lock| lock.pin(&path, cache));
        }
    }

    /// Tells the cache that the lock file at `path` wants its results kept.
    pub fn pin(&self, path: &Path, cache: &Cache) -> std::io::Result<()> {
        cache.pin(&pin_name(path), &self.keys())
    }
}

/// How a cache knows a lock file, which need no longer exist.
pub fn pin_name(path: &Path) -> String {
    let full = std::fs::canonicalize(path).or_else(|_| std::path::absolute(path));
    full.as_deref().unwrap_or(path).display().to_string()
}

/// Each figure of a table, named by the rest of its row.
pub fn scores(table: &Table) -> IndexMap<String, f64> {
    let is_figure = |at: usize| table.rows.iter().any(|row| matches!(row[at], Value::Float(_)));
    let (names, figures): (Vec<usize>, Vec<usize>) = match table.position("metric").zip(table.position("value")) {
        Some((metric, value)) => ((0..=metric).collect(), vec![value]),
        None => (0..table.columns.len()).partition(|&at| {
            let is_count = table.rows.iter().all(|row| matches!(row[at], Value::Int(_)));
            !is_figure(at) && !is_count
        }),
    };
    let mut scores = IndexMap::new();
    let mut seen: IndexMap<String, usize> = IndexMap::new();
    for row in &table.rows {
        let name = names.iter().filter(|&&at| !row[at].is_null()).map(|&at| match &*table.columns[at] {
            "metric" => row[at].to_string(),
            column => format!("{column}={}", row[at]),
        });
        let name = name.collect::<Vec<_>>().join(" ");
        let turn = *seen.entry(name.clone()).and_modify(|turn| *turn += 1).or_insert(1);
        let name = if turn > 1 { format!("{name} ({turn})") } else { name };
        for &at in &figures {
            let name = if figures.len() > 1 { format!("{name} {}", table.columns[at]) } else { name.clone() };
            scores.extend(row[at].number().filter(|x| x.is_finite()).map(|x| (name.trim().to_owned(), x)));
        }
    }
    scores
}
