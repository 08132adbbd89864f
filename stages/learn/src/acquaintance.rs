//! Which of the records that a model is applied to are not new to the split that it was trained under.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use shmake_core::{Context, Data, Result};
use shmake_data::{Fold, Hasher, Part, Role, Span, Split, Table, Value};

use crate::features::lineage;

/// What a record is known by, as it was loaded or simulated.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Print {
    record: String,
    /// The start of the digest of each channel's samples, sorted.
    channels: Vec<u64>,
}

impl Print {
    fn of(part: &Part) -> Self {
        let digest = |x| u64::from_le_bytes(Hasher::new("channel").samples(x).finish().as_chunks().0[0]);
        let mut channels: Vec<u64> = part.rows[0].channels(&part.layout).map(digest).collect();
        channels.sort_unstable();
        Print { record: part.record.clone(), channels }
    }
}

pub fn prints(source: &Data, cx: &dyn Context) -> Result<Vec<Print>> {
    source.map_parts(cx, |_, part| Ok(Print::of(&part)))
}

/// What an exported model keeps of its fold. It holds nothing of a record that was only tested on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Fitted {
    /// The labels whose values the split keeps on one side, if it does so.
    by: Vec<String>,
    records: Vec<FittedRecord>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct FittedRecord {
    print: Print,
    group: String,
    /// The spans of the record that were tested on.
    tested: Vec<[usize; 2]>,
}

impl Fitted {
    /// `source` holds the records that `fold` is made of.
    pub fn new(source: &Data, fold: &Fold, by: Vec<String>, cx: &dyn Context) -> Result<Self> {
        let mut spans: HashMap<&str, Vec<&Span>> = HashMap::new();
        fold.spans().for_each(|(record, span)| spans.entry(record).or_default().push(span));
        let record = |print: Print| {
            let (tested, fitted): (Vec<&Span>, _) =
                spans.get(&*print.record)?.iter().partition(|span| span.role == Role::Test);
            let tested = tested.iter().map(|span| [span.start, span.end]).collect();
            Some(FittedRecord { print, group: fitted.first()?.group.to_string(), tested })
        };
        Ok(Fitted { by, records: prints(source, cx)?.into_iter().filter_map(record).collect() })
    }

    /// Whether a record with the samples of this one was fitted on.
    pub fn knows(&self, loaded: &Part) -> bool {
        let channels = Print::of(loaded).channels;
        self.records.iter().any(|old| old.print.channels == channels)
    }

    pub(crate) fn acquaintance(self, new: &Data, cx: &dyn Context) -> Result<Acquaintance> {
        let mut spans = Vec::new();
        for FittedRecord { print, group, tested } in &self.records {
            let span = |[start, end]: [usize; 2], role| Span { start, end, role, group: group.as_str().into() };
            let whole = tested.is_empty().then(|| span([0, usize::MAX], Role::Train));
            let own = tested.iter().map(|&ends| span(ends, Role::Test)).chain(whole);
            spans.extend(own.map(|span| (print.record.as_str().into(), span)));
        }
        let old = Vec::from_iter(self.records.into_iter().map(|record| record.print));
        Acquaintance::new(new, &old, self.by, vec![Fold::from_iter(spans)], cx)
    }
}

pub struct Acquaintance {
    /// For the new records that have the samples of one in the split, that one's name.
    twins: HashMap<String, String>,
    by: Vec<String>,
    folds: Vec<Fold>,
}

impl Acquaintance {
    /// `new` is the source of the rows to predict, and `old` that of the rows trained on.
    pub fn new(new: &Data, old: &[Print], by: Vec<String>, folds: Vec<Fold>, cx: &dyn Context) -> Result<Self> {
        let old = || old.iter().filter(|old| folds[0].knows(&old.record));
        let by_name: HashMap<&str, &Print> = old().map(|old| (&*old.record, old)).collect();
        let by_samples: HashMap<_, &Print> = old().map(|old| (&old.channels, old)).collect();
        let twin = |new: Print| {
            // One file can be loaded with different channels.
            let shares_a_channel = |old: &&&Print| old.channels.iter().any(|channel| new.channels.contains(channel));
            let old = by_name.get(&*new.record).filter(shares_a_channel).or_else(|| by_samples.get(&new.channels))?;
            Some((new.record, old.record.clone()))
        };
        Ok(Acquaintance { twins: prints(new, cx)?.into_iter().filter_map(twin).collect(), by, folds })
    }

    /// The rows of `index` with their spans as test rows, but for those whose samples or group the fold was fitted on.
    pub fn tested(&self, fold: usize, index: &Table) -> Vec<(usize, Span)> {
        let fold = &self.folds[fold];
        let by: Option<Vec<usize>> = self.by.iter().map(|column| index.position(column)).collect();
        let by = by.filter(|by| !by.is_empty());
        let groups: HashMap<&str, &Span> = fold.spans().map(|(_, span)| (&*span.group, span)).collect();
        let span = |cells: &[Value]| {
            let (record, start, end) = lineage(cells);
            let group =
                by.as_ref().map(|by| Split::group_name(&Vec::from_iter(by.iter().map(|&at| cells[at].clone()))));
            let known = match (self.twins.get(record), group.and_then(|group| groups.get(&*group))) {
                (Some(old), _) => fold.place(old, start, end)?,
                (None, Some(kin)) => kin,
                (None, None) => return Some(stranger(cells)),
            };
            (known.role == Role::Test).then(|| known.clone())
        };
        index.rows.iter().enumerate().filter_map(|(row, cells)| Some((row, span(cells)?))).collect()
    }
}

/// The span of a row that no split knows.
pub fn stranger(cells: &[Value]) -> Span {
    let (record, start, end) = lineage(cells);
    Span { start, end, role: Role::Test, group: record.into() }
}
