use std::fs::File;
use std::io::{BufWriter, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use memmap2::Mmap;
use serde::{Deserialize, Serialize};
use shmake_data::{Layout, Part, Split, Table};

use crate::{Context, Problem, Result, cores};

/// What is known of a part without reading it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub record: String,
    pub rows: usize,
    /// The samples in a channel of the shortest and of the longest row.
    pub samples: [usize; 2],
}

impl Summary {
    pub fn of(part: &Part) -> Self {
        let lengths = || part.rows.iter().map(|row| row.samples(&part.layout));
        let samples = [lengths().min().unwrap_or(0), lengths().max().unwrap_or(0)];
        Summary { record: part.record.clone(), rows: part.rows.len(), samples }
    }
}

/// Where a result is read from. Stages use it through [`Data`].
pub trait Stored: Send + Sync {
    /// `None` unless the result is signals.
    fn layout(&self) -> Option<&Layout>;
    fn summaries(&self) -> &[Summary];
    fn part(&self, at: usize) -> Result<Part>;
    /// The main table, or the extra of that name. The tables of a stage's folds come joined.
    fn table(&self, extra: Option<&str>) -> Result<Table>;
    /// The main table, if it is a split.
    fn split(&self) -> Result<Split> {
        Ok(Split::from_table(&self.table(None)?)?)
    }
    /// An extra's bytes: one entry, or one per fold.
    fn bytes(&self, extra: &str) -> Result<Vec<Bytes>>;
    /// An empty file that no other process can open, gone when it is closed.
    fn scratch(&self) -> Result<File>;
}

/// One cell of a stage that another stage takes as input.
#[derive(Clone)]
pub struct Input {
    /// The stage's name, if the taker gathers all; otherwise empty, for names are not in its key.
    pub source: String,
    /// Axis and value of each matrix axis that the taker gathers.
    pub cell: Vec<(String, String)>,
    pub data: Arc<Data>,
}

/// A stage's result, read on demand and shared by the tasks that take it.
pub struct Data {
    stored: Box<dyn Stored>,
    packed: OnceLock<Result<Packed>>,
}

impl std::ops::Deref for Data {
    type Target = dyn Stored;

    fn deref(&self) -> &Self::Target {
        &*self.stored
    }
}

impl Data {
    pub fn new(stored: impl Stored + 'static) -> Self {
        Data { stored: Box::new(stored), packed: OnceLock::new() }
    }

    /// Maps each part, in parallel, holding only a few in memory. Results are in the parts' order.
    pub fn map_parts<T: Send>(
        &self,
        cx: &dyn Context,
        body: impl Fn(usize, Part) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        cores::try_map(self.summaries().len(), |at| {
            cx.proceed()?;
            body(at, self.part(at)?)
        })
    }

    /// The lineage and labels of all signal rows.
    pub fn index(&self, cx: &dyn Context) -> Result<Table> {
        Ok(Table::stack(self.map_parts(cx, |_, part| Ok(part.index()))?))
    }

    /// The samples in a channel, which must be the same for all rows.
    pub fn equal_length(&self) -> Result<usize> {
        let shortest = self.summaries().iter().min_by_key(|part| part.samples[0]);
        let longest = self.summaries().iter().max_by_key(|part| part.samples[1]);
        let (shortest, longest) = shortest.zip(longest).ok_or_else(|| Problem::new("the input holds no signals"))?;
        if shortest.samples[0] == longest.samples[1] {
            return Ok(longest.samples[1]);
        }
        let message = format!(
            "rows must be equally long, but `{}` has one of {} samples and `{}` one of {}",
            shortest.record, shortest.samples[0], longest.record, longest.samples[1]
        );
        Err(Problem::new(message)
            .hint("cut them to one length with a `window` or `trigger` stage")
            .field("input")
            .into())
    }

    /// All signal rows as one memory-mapped array, made once however many tasks ask.
    pub fn packed(&self, cx: &dyn Context) -> Result<&Packed> {
        self.packed.get_or_init(|| self.pack(cx)).as_ref().map_err(Clone::clone)
    }

    fn pack(&self, cx: &dyn Context) -> Result<Packed> {
        let samples = self.equal_length()?;
        let layout = self.layout().expect("only signals have parts").clone();
        let row_bytes = (layout.channels.len() * samples * size_of::<f32>()) as u64;
        let starts: Vec<u64> = (self.summaries().iter())
            .scan(0, |next, part| Some(std::mem::replace(next, *next + part.rows as u64 * row_bytes)))
            .collect();
        let file = Mutex::new(self.scratch()?);
        let index = Table::stack(self.map_parts(cx, |at, part| {
            let mut file = file.lock().expect("writing does not panic");
            file.seek(SeekFrom::Start(starts[at]))?;
            let mut writer = BufWriter::with_capacity(1 << 18, &*file);
            part.rows.iter().try_for_each(|row| writer.write_all(bytemuck::cast_slice(&row.values)))?;
            writer.flush()?;
            Ok(part.index())
        })?);
        let file = file.into_inner().expect("writing does not panic");
        // SAFETY: the file has no name and this is its last use, so nothing can change it under the map.
        let values = unsafe { Mmap::map(&file)? };
        Ok(Packed { layout, index, samples, values, is_finite: OnceLock::new(), statistics: OnceLock::new() })
    }
}

/// Equally long signal rows, side by side in memory.
pub struct Packed {
    pub layout: Layout,
    /// One row per signal row: `record`, `start`, `end`, then its labels.
    pub index: Table,
    /// Samples in each channel.
    pub samples: usize,
    values: Mmap,
    is_finite: OnceLock<bool>,
    /// `[row, channel, statistic]` for `channel-stats`, worked out by the first fold that needs them.
    pub statistics: OnceLock<Vec<f32>>,
}

impl Packed {
    /// One row, as `[channel, sample]`.
    pub fn row(&self, at: usize) -> &[f32] {
        let size = self.layout.channels.len() * self.samples;
        &bytemuck::cast_slice(&self.values)[at * size..][..size]
    }

    /// Whether no row holds a NaN or an infinity.
    pub fn is_finite(&self) -> bool {
        let values: &[f32] = bytemuck::cast_slice(&self.values);
        *self.is_finite.get_or_init(|| values.iter().fold(true, |all, x| all & x.is_finite()))
    }

    /// A row's record and its span in that record.
    pub fn lineage(&self, at: usize) -> (&str, usize, usize) {
        use shmake_data::Value::{Int, Text};
        let [Text(record), Int(start), Int(end), ..] = &self.index.rows[at][..] else {
            unreachable!("an index begins with the lineage columns");
        };
        (record, *start as usize, *end as usize)
    }
}
