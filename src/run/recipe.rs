//! Everything that decides a result. A key is the digest of a recipe, and the reason for a rerun is the
//! difference between two, so the two cannot disagree.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use shmake_cache::Digest;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub kind: String,
    pub version: u32,
    pub fields: Map<String, Value>,
    /// The study's and the stage's.
    pub seed: Option<[u64; 2]>,
    pub inputs: Vec<InputFact>,
    /// The whole split's digest; in a fold's key, that fold's.
    pub split: Option<Digest>,
    /// The content of the stage's declared files, in order.
    pub files: Vec<Digest>,
    /// The files that become records.
    pub records: Vec<RecordFact>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InputFact {
    pub source: String,
    pub cell: Vec<(String, String)>,
    /// Unknown while the input has not been computed; such a recipe has no key.
    pub digest: Option<Digest>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordFact {
    pub record: String,
    pub labels: Vec<(String, Value)>,
    pub content: Digest,
}

impl Recipe {
    pub fn key(&self) -> Digest {
        Digest::of_json(self)
    }

    pub fn fold_key(&self, fold: Digest) -> Digest {
        Recipe { split: Some(fold), ..self.clone() }.key()
    }

    /// Gives the key of each part from what that part alone is made of.
    pub fn part_keys<T: Serialize>(&self, parts: &[T]) -> Vec<Digest> {
        let Recipe { kind, version, fields, seed, inputs: _, split, files, records: _ } = self;
        let shared = Digest::of_json(&(kind, version, fields, seed, split, files));
        parts.iter().map(|part| Digest::of_json(&("part", shared, part))).collect()
    }
}
