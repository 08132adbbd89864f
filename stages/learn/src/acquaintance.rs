//! Which of the records that `predict` gets are not new to the split that its networks were trained under.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use shmake_core::{Context, Data, Result};
use shmake_data::{Fold, Hasher, Role, Span, Split, Value};

/// A record as it was loaded or simulated.
struct Record {
    name: String,
    labels: HashMap<String, Value>,
    /// The digest of each channel's samples.
    channels: Vec<[u8; 32]>,
}

fn records(source: &Data, cx: &dyn Context) -> Result<Vec<Record>> {
    source.map_parts(cx, |_, part| {
        let row = &part.rows[0];
        let mut channels: Vec<_> =
            row.channels(&part.layout).map(|x| Hasher::new("channel").samples(x).finish()).collect();
        channels.sort_unstable();
        let labels = part.layout.labels.iter().cloned().zip(row.labels.iter().cloned()).collect();
        Ok(Record { name: part.record, labels, channels })
    })
}

/// For each part of a group's name, the label columns that it may come from: a split holds only the names, and
/// two labels can agree in all its records. A part has none if the split keeps only records whole.
fn grouping<'a>(old: &'a [Record], groups: &HashMap<&str, &str>) -> Vec<Vec<&'a String>> {
    let parts: Vec<Vec<String>> = old.iter().map(|record| Split::group_parts(groups[&*record.name])).collect();
    let columns = |at: usize| {
        let spells = |name: &&String| {
            old.iter().zip(&parts).all(|(record, parts)| parts.get(at) == Some(&record.labels[*name].to_string()))
        };
        old[0].labels.keys().filter(spells).collect()
    };
    (0..parts.first().map_or(0, Vec::len)).map(columns).collect()
}

enum Tie {
    /// It has the samples of this record.
    Same(String),
    /// It may be of the same group, such as a specimen, as any of these records.
    Kin(Vec<String>),
}

/// The ties of those new records that have one.
pub struct Acquaintance(HashMap<String, Tie>);

impl Acquaintance {
    /// `new` and `old` are the sources of the signals to predict and of those trained on.
    pub fn new(new: &Data, old: &Data, fold: &Fold, cx: &dyn Context) -> Result<Self> {
        let groups: HashMap<&str, &str> = fold.spans().map(|(record, span)| (&**record, &*span.group)).collect();
        let mut old = records(old, cx)?;
        old.retain(|record| fold.knows(&record.name));
        let columns = grouping(&old, &groups);
        let are_kin = |new: &Record, old: &Record| {
            let agree = |name: &&String| {
                new.labels.get(*name).is_some_and(|label| label.to_string() == old.labels[*name].to_string())
            };
            columns.iter().all(|names| names.iter().any(agree))
        };
        let by_name: HashMap<&str, &Record> = old.iter().map(|record| (&*record.name, record)).collect();
        let by_samples: HashMap<_, &Record> = old.iter().map(|record| (&record.channels, record)).collect();
        let is_grouped = columns.iter().all(|names| !names.is_empty());
        let by_group: BTreeMap<&str, &Record> =
            old.iter().filter(|_| is_grouped).map(|record| (groups[&*record.name], record)).collect();

        let tie = |record: Record| {
            // One file can be loaded with different channels.
            let shares_a_channel =
                |old: &&&Record| old.channels.iter().any(|channel| record.channels.contains(channel));
            let same = by_name.get(&*record.name).filter(shares_a_channel).or_else(|| by_samples.get(&record.channels));
            let tie = match same {
                Some(same) => Tie::Same(same.name.clone()),
                None => {
                    let kin = Vec::from_iter(
                        by_group.values().filter(|old| are_kin(&record, old)).map(|old| old.name.clone()),
                    );
                    (!kin.is_empty()).then_some(Tie::Kin(kin))?
                }
            };
            Some((record.name, tie))
        };
        Ok(Acquaintance(records(new, cx)?.into_iter().filter_map(tie).collect()))
    }

    /// A row's span as a test row, unless this fold was fitted on its samples or on its group.
    pub fn tested(&self, fold: &Fold, (record, start, end): (&str, usize, usize)) -> Option<Span> {
        let known = match self.0.get(record) {
            None => return Some(Span { start, end, role: Role::Test, group: Arc::from(record) }),
            Some(Tie::Same(old)) => fold.place(old, start, end),
            Some(Tie::Kin(all)) => {
                all.iter().filter_map(|old| fold.place(old, 0, 1)).min_by_key(|span| span.role == Role::Test)
            }
        };
        known.filter(|span| span.role == Role::Test).cloned()
    }
}
