//! What changed between two lock files, and what it did to each score.

use indexmap::{IndexMap, IndexSet};
use shmake_core::{count, listing};
use shmake_data::Table;

use super::{Entry, Lock};

pub struct Diff<'a> {
    /// Each change, with the cells that have it.
    pub changes: IndexMap<String, Vec<&'a str>>,
    /// `stage`, `score`, `before`, `after` and `change`, for the scores that differ.
    pub scores: Table,
    pub same_scores: usize,
}

impl<'a> Diff<'a> {
    pub fn new(old: &'a Lock, new: &'a Lock) -> Self {
        let scores = Table::new(["stage", "score", "before", "after", "change"]);
        let mut diff = Diff { changes: IndexMap::new(), scores, same_scores: 0 };
        let names: IndexSet<&String> = new.0.keys().chain(old.0.keys()).collect();
        for name in names {
            let entries = [old.0.get(name), new.0.get(name)];
            let change = match entries {
                [None, _] => Some("added".into()),
                [_, None] => Some("removed".into()),
                [Some(before), Some(after)] => change(before, after),
            };
            change.into_iter().for_each(|change| diff.changes.entry(change).or_default().push(name));
            let scores: IndexSet<&String> =
                entries.iter().rev().flatten().flat_map(|entry| entry.scores.keys()).collect();
            for score in scores {
                let [before, after] = entries.map(|entry| entry?.scores.get(score).copied());
                if before == after {
                    diff.same_scores += 1;
                } else {
                    let change = before.zip(after).map(|(before, after)| after - before);
                    diff.scores.push([(&**name).into(), (&**score).into(), before.into(), after.into(), change.into()]);
                }
            }
        }
        // Causes before their effects.
        diff.changes.sort_by_key(|change, _| change.starts_with(FOLLOWS));
        diff
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.scores.rows.is_empty()
    }

    pub fn tally(&self) -> String {
        format!("{} changed, {} did not", count(self.scores.rows.len(), "score"), self.same_scores)
    }
}

const FOLLOWS: &str = "an input changed";

fn change(before: &Entry, after: &Entry) -> Option<String> {
    let (changes, is_same) = (after.settings.changes(&before.settings), before.digest == after.digest);
    let cause = if !changes.is_empty() {
        changes.join("; ")
    } else if before.keys != after.keys {
        FOLLOWS.into()
    } else if is_same {
        return None;
    } else if before.made != after.made {
        format!(
            "another result from the same inputs, made by {} instead of {}",
            listing(&after.made),
            listing(&before.made)
        )
    } else {
        "another result from the same inputs".into()
    };
    Some(if is_same { format!("{cause}, with the same result") } else { cause })
}
