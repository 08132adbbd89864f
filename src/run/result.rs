//! A stage's output as a cache record, and the way back.

use std::collections::HashMap;
use std::sync::{Arc, Once};

use serde::{Deserialize, Serialize};
use shmake_cache::{Blob, Cache, Describes, Digest};
use shmake_core::{Bytes, Data, Error, Extra, Problem, Result, Stored, Summary, cores};
use shmake_data::{Layout, Part, Split, Table, parquet, predictions};

use super::Engine;
use super::made::Made;
use crate::study::CellId;

pub type Record = shmake_cache::Record<Details>;

/// What a record's blobs are: those of `main`, then those of each extra.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Details {
    pub main: Content,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extras: Vec<(String, Form)>,
    /// How many blobs each extra has, if not one: a table stays in its records' pieces until it is read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pieces: Vec<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cautions: Vec<String>,
    /// Only in the record of a whole task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub made: Option<Made>,
}

impl Details {
    /// How many blobs the extras from this one on have.
    fn blobs_from(&self, extra: usize) -> usize {
        (extra..self.extras.len()).fold(0, |sum, at| self.pieces.get(at).unwrap_or(&1).saturating_add(sum))
    }
}

impl Describes for Details {
    fn fits(&self, blobs: &[Blob]) -> bool {
        let main = blobs.len().checked_sub(self.blobs_from(0)).filter(|_| !self.pieces.contains(&0));
        let Content::Signals { layout, parts, digests } = &self.main else { return main == Some(1) };
        let sample = layout.as_ref().map_or(0, |layout| layout.channels.len() * size_of::<f32>());
        let holds = |(&Summary { rows, samples: [least, most], .. }, blob): (&Summary, &Blob)| {
            let bytes = rows.saturating_mul(least).max(most).saturating_mul(sample);
            rows > 0 && (1..=most).contains(&least) && (1..=blob.size).contains(&(bytes as u64))
        };
        let is_counted = main == Some(parts.len()) && digests.len() == parts.len();
        is_counted && layout.is_none() == parts.is_empty() && parts.iter().zip(blobs).all(holds)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Content {
    /// A blob for each part.
    Signals { layout: Option<Layout>, parts: Vec<Summary>, digests: Vec<Digest> },
    /// One blob. A split lists the digests of its folds, so that they can be keyed without reading it.
    Table { folds: Vec<Digest> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Form {
    Table,
    Bytes,
}

/// Stores one part. A part without rows takes no blob.
pub fn store_part(cache: &Cache, part: &Part) -> Result<Record> {
    if part.rows.is_empty() {
        return Ok(signals(None, Vec::new(), Vec::new(), Vec::new(), Vec::new()));
    }
    if !part.rows.iter().all(|row| row.values.iter().fold(true, |all, x| all & x.is_finite())) {
        let problem = Problem::new(format!("`{}` comes out with values that are not finite", part.record));
        let hint =
            "single precision ends at 3e38; look for a setting that is too large, or a placeholder in the record";
        return Err(problem.hint(hint).into());
    }
    let blob = cache.put(&parquet::write_part(part)?)?;
    Ok(signals(Some(part.layout.clone()), vec![Summary::of(part)], vec![Digest(part.digest())], vec![blob], Vec::new()))
}

fn signals(
    layout: Option<Layout>,
    parts: Vec<Summary>,
    digests: Vec<Digest>,
    blobs: Vec<Blob>,
    cautions: Vec<String>,
) -> Record {
    let digest = Digest::of_json(&("signals", &digests));
    Record {
        digest,
        blobs,
        details: Details {
            main: Content::Signals { layout, parts, digests },
            extras: Vec::new(),
            pieces: Vec::new(),
            cautions,
            made: None,
        },
    }
}

/// Puts the records of single parts end to end. `mismatch` says why two of them do not go together.
pub fn join_parts(
    records: Vec<Record>,
    mismatch: impl Fn((&str, &Layout), (&str, &Layout)) -> Problem,
) -> Result<Record> {
    let (mut shared, mut all, mut all_digests, mut blobs, mut cautions) =
        (None, Vec::<Summary>::new(), Vec::new(), Vec::new(), Vec::new());
    for record in records {
        cautions.extend(record.details.cautions);
        let Content::Signals { layout: Some(layout), parts, digests } = record.details.main else { continue };
        if let Some(first) = shared.as_ref().filter(|first| **first != layout) {
            return Err(mismatch((&all[0].record, first), (&parts[0].record, &layout)).into());
        }
        shared = Some(layout);
        all.extend(parts);
        all_digests.extend(digests);
        blobs.extend(record.blobs);
    }
    Ok(signals(shared, all, all_digests, blobs, cautions))
}

pub fn store_table(cache: &Cache, table: &Table) -> Result<Record> {
    Ok(tabular(table.digest(), cache.put(&parquet::write_table(table)?)?, Vec::new()))
}

pub fn store_split(cache: &Cache, split: &Split) -> Result<Record> {
    let folds = cores::map(split.folds.len(), |at| Digest(split.folds[at].digest()));
    Ok(tabular(split.digest(), cache.put(&parquet::write_split(split)?)?, folds))
}

fn tabular(digest: [u8; 32], blob: Blob, folds: Vec<Digest>) -> Record {
    let details = Details {
        main: Content::Table { folds },
        extras: Vec::new(),
        pieces: Vec::new(),
        cautions: Vec::new(),
        made: None,
    };
    Record { digest: Digest(digest), blobs: vec![blob], details }
}

/// Adds an extra. The record's digest then covers it too, since a later stage may read it.
pub fn attach(cache: &Cache, record: &mut Record, name: &str, extra: &Extra) -> Result<()> {
    let (form, blob, digest) = match extra {
        Extra::Table(table) => (Form::Table, cache.put(&parquet::write_table(table)?)?, Digest(table.digest())),
        Extra::Bytes(bytes) => cache.put(bytes).map(|blob| (Form::Bytes, blob, blob.file))?,
    };
    record.digest = Digest::of_json(&(record.digest, name, digest));
    record.blobs.push(blob);
    record.details.extras.push((name.to_owned(), form));
    Ok(())
}

/// A cell whose tasks all have a record.
#[derive(Debug)]
pub struct Finished {
    pub digest: Digest,
    /// One, or one per fold.
    pub records: Vec<Arc<Record>>,
    per_fold: bool,
}

pub type Results = HashMap<CellId, Arc<Finished>>;

impl Finished {
    pub(super) fn new(records: Vec<Arc<Record>>, per_fold: bool) -> Self {
        let folds = || Digest::of_json(&("folds", records.iter().map(|record| record.digest).collect::<Vec<_>>()));
        Finished { digest: if per_fold { folds() } else { records[0].digest }, records, per_fold }
    }

    fn main(&self) -> &Content {
        &self.records[0].details.main
    }

    /// The digests of the parts of signals, or of the folds of a split.
    pub(super) fn pieces(&self) -> &[Digest] {
        let (Content::Signals { digests, .. } | Content::Table { folds: digests }) = self.main();
        digests
    }

    pub(super) fn sizes(&self) -> impl Iterator<Item = u64> {
        self.records.iter().flat_map(|record| &record.blobs).map(|blob| blob.size)
    }

    /// The blobs of the result itself, without those of its extras.
    pub fn main_blobs(&self) -> impl Iterator<Item = &Blob> {
        self.records
            .iter()
            .flat_map(|record| &record.blobs[..record.blobs.len().saturating_sub(record.details.blobs_from(0))])
    }

    pub fn extras(&self) -> &[(String, Form)] {
        &self.records[0].details.extras
    }

    pub fn cautions(&self) -> impl Iterator<Item = &String> {
        self.records.iter().flat_map(|record| &record.details.cautions)
    }
}

impl Engine {
    /// A finished cell's result, to be read from the cache on demand.
    pub fn data(&self, finished: &Arc<Finished>) -> Data {
        Data::new(Reader { cache: self.cache.clone(), finished: finished.clone(), searched: Once::new() })
    }

    /// The result under a cell's keys, here or among the records that the remote has been asked for.
    pub fn stored(&self, id: CellId, keys: &[Digest]) -> Option<Arc<Finished>> {
        let records = keys.iter().map(|&key| self.cache.record(key).map(Arc::new)).collect::<Option<Vec<_>>>()?;
        (!records.is_empty()).then(|| Arc::new(Finished::new(records, self.study.graph[id].about.per_fold)))
    }

    /// Stacks the tables of single records. Their extras can be large, and are only listed.
    pub(super) fn stack_tables(&self, records: Vec<Record>) -> Result<Record> {
        self.cache.fetch_blobs(records.iter().filter_map(|record| record.blobs.first()));
        // Every table is read before the first error counts, so that one pass finds all damage.
        let tables = cores::map(records.len(), |at| {
            let bytes = records[at].blobs.first().and_then(|blob| self.cache.get(blob)).ok_or(Error::Damaged)?;
            Ok(parquet::read_table(bytes)?)
        });
        let table = Table::stack(tables.into_iter().collect::<Result<Vec<_>>>()?);
        let mut stacked = store_table(&self.cache, &table)?;
        stacked.digest = Digest::of_json(&("tables", records.iter().map(|record| record.digest).collect::<Vec<_>>()));
        let mut extras = indexmap::IndexMap::<_, Vec<Blob>>::new();
        for Record { blobs, details, .. } in records {
            stacked.details.cautions.extend(details.cautions);
            details
                .extras
                .into_iter()
                .zip(&blobs[1..])
                .for_each(|(extra, &blob)| extras.entry(extra).or_default().push(blob));
        }
        for (extra, blobs) in extras {
            stacked.details.extras.push(extra);
            stacked.details.pieces.push(blobs.len());
            stacked.blobs.extend(blobs);
        }
        Ok(stacked)
    }
}

/// A record is sealed, and its writer has listed something that its blobs do not hold.
pub(super) fn contradiction() -> Error {
    Problem::new("a record in the cache contradicts its data").hint("compute it again with `shmake run --force`").into()
}

struct Reader {
    cache: Arc<Cache>,
    finished: Arc<Finished>,
    searched: Once,
}

impl Reader {
    fn blob(&self, record: &Record, at: usize) -> Result<Bytes> {
        record.blobs.get(at).and_then(|blob| self.cache.get(blob)).ok_or_else(|| {
            // Damage seldom comes alone. Finding all of it now lets one pass heal the whole result.
            let all = self.finished.records.iter().flat_map(|record| &record.blobs);
            self.searched.call_once(|| {
                self.cache.fetch_blobs(all.clone());
                all.for_each(|blob| drop(self.cache.get(blob)));
            });
            Error::Damaged
        })
    }

    /// The main blob of each record, or those of an extra.
    fn of_each(&self, extra: Option<&str>) -> Result<impl Iterator<Item = Result<Bytes>>> {
        let mut places = Vec::new();
        for record in &self.finished.records {
            let (details, extras) = (&record.details, &record.details.extras);
            let unknown =
                |name| Problem::unknown("output", name, &extras.iter().map(|extra| &extra.0).collect::<Vec<_>>());
            let at = extra
                .map(|name| extras.iter().position(|extra| extra.0 == name).ok_or_else(|| unknown(name)))
                .transpose()?;
            let start = |extra| record.blobs.len().saturating_sub(details.blobs_from(extra));
            let first = at.map_or(0, start);
            places.extend((first..at.map_or(0, |at| start(at + 1)).max(first + 1)).map(|at| (record, at)));
        }
        self.cache.fetch_blobs(places.iter().filter_map(|&(record, at)| record.blobs.get(at)));
        Ok(places.into_iter().map(|(record, at)| self.blob(record, at)))
    }
}

impl Stored for Reader {
    fn layout(&self) -> Option<&Layout> {
        if let Content::Signals { layout, .. } = self.finished.main() { layout.as_ref() } else { None }
    }

    fn summaries(&self) -> &[Summary] {
        if let Content::Signals { parts, .. } = self.finished.main() { parts } else { &[] }
    }

    fn part(&self, at: usize) -> Result<Part> {
        let part = parquet::read_part(self.blob(&self.finished.records[0], at)?)?;
        let is_listed = Some(&part.layout) == self.layout() && Summary::of(&part) == self.summaries()[at];
        if is_listed { Ok(part) } else { Err(contradiction()) }
    }

    fn table(&self, extra: Option<&str>) -> Result<Table> {
        let tables = self.of_each(extra)?.map(|bytes| Ok(parquet::read_table(bytes?)?));
        let mut tables = tables.collect::<Result<Vec<_>>>()?;
        Ok(match tables.len() {
            _ if self.finished.per_fold => predictions::join_folds(tables),
            1 => tables.swap_remove(0),
            _ => Table::stack(tables),
        })
    }

    fn split(&self) -> Result<Split> {
        Ok(parquet::read_split(self.blob(&self.finished.records[0], 0)?)?)
    }

    fn bytes(&self, extra: &str) -> Result<Vec<Bytes>> {
        self.of_each(Some(extra))?.collect()
    }

    fn scratch(&self) -> Result<std::fs::File> {
        Ok(self.cache.scratch()?)
    }
}
