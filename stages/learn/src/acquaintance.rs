//! Which of the records that `predict` gets are not new to the split that its networks were trained under.

use std::collections::HashMap;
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

/// The label columns that the split's groups are named after; none if it keeps only records whole.
fn grouping<'a>(old: &'a [Record], groups: &HashMap<&str, &str>) -> Vec<&'a String> {
    let known = || old.iter().filter_map(|record| Some((record, *groups.get(&*record.name)?)));
    let Some((first, group)) = known().next() else { return Vec::new() };
    let column = |at: usize| {
        let spells = |name: &&String| {
            known().all(|(record, group)| match Split::group_parts(group).get(at) {
                Some(part) => *part == record.labels[*name].to_string(),
                None => false,
            })
        };
        first.labels.keys().filter(spells).min()
    };
    (0..Split::group_parts(group).len()).map(column).collect::<Option<_>>().unwrap_or_default()
}

enum Tie {
    /// It has the samples of this record.
    Same(String),
    /// It is of the same group, such as a specimen, as this record.
    Kin(String),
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
        let group = |record: &Record| -> Option<Vec<String>> {
            let values = columns.iter().map(|&name| Some(record.labels.get(name)?.to_string()));
            values.collect::<Option<_>>().filter(|_| !columns.is_empty())
        };
        let by_name: HashMap<&str, &Record> = old.iter().map(|record| (&*record.name, record)).collect();
        let by_samples: HashMap<_, &Record> = old.iter().map(|record| (&record.channels, record)).collect();
        let by_group: HashMap<_, &Record> = old.iter().filter_map(|record| Some((group(record)?, record))).collect();

        let tie = |record: Record| {
            // One file can be loaded with different channels.
            let shares_a_channel =
                |old: &&&Record| old.channels.iter().any(|channel| record.channels.contains(channel));
            let same = by_name.get(&*record.name).filter(shares_a_channel).or_else(|| by_samples.get(&record.channels));
            let tie = match same {
                Some(same) => Tie::Same(same.name.clone()),
                None => Tie::Kin(by_group.get(&group(&record)?)?.name.clone()),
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
            Some(Tie::Kin(old)) => fold.place(old, 0, 1),
        };
        known.filter(|span| span.role == Role::Test).cloned()
    }
}
