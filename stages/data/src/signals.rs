use std::fmt;
use std::slice::{ChunksExact, ChunksExactMut};

use serde::{Deserialize, Serialize};

use crate::{Hasher, Table, Value};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Channel {
    pub name: String,
    /// Empty when the source gave none.
    pub unit: String,
}

impl Channel {
    pub fn new(name: impl Into<String>, unit: impl Into<String>) -> Self {
        Channel { name: name.into(), unit: unit.into() }
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.unit.is_empty() { f.write_str(&self.name) } else { write!(f, "{} [{}]", self.name, self.unit) }
    }
}

/// What the samples of a channel run along.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Axis {
    /// `rate` in hertz.
    Time {
        rate: f64,
    },
    /// The first line and the spacing of lines, in hertz.
    Frequency {
        first: f64,
        step: f64,
    },
    Index,
    /// A picture: samples run along x and channels along y, from this corner and `step` metres apart.
    Plane {
        x: f64,
        y: f64,
        step: f64,
    },
}

impl Axis {
    /// Where a sample lies: seconds from the row's start, hertz, metres, or its index.
    pub fn at(self, sample: usize) -> f64 {
        match self {
            Axis::Time { rate } => sample as f64 / rate,
            Axis::Frequency { first, step } | Axis::Plane { x: first, step, .. } => first + step * sample as f64,
            Axis::Index => sample as f64,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Axis::Time { .. } => "time",
            Axis::Frequency { .. } => "frequency",
            Axis::Index => "index",
            Axis::Plane { .. } => "position",
        }
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Axis::Time { rate } => write!(f, "time at {rate} Hz"),
            Axis::Frequency { first, step } => write!(f, "frequency from {first} Hz in steps of {step} Hz"),
            Axis::Index => write!(f, "index"),
            Axis::Plane { x, step, .. } => write!(f, "x from {x} m in steps of {step} m"),
        }
    }
}

/// What all rows of one stage's signals have in common.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// Never empty.
    pub channels: Vec<Channel>,
    pub axis: Axis,
    /// The names of the rows' labels. `record`, `start` and `end` are not among them.
    pub labels: Vec<String>,
}

impl Layout {
    /// The columns that every row has, before its labels.
    pub const LINEAGE: [&str; 3] = ["record", "start", "end"];

    /// All columns that describe a row: its lineage, then its labels.
    pub fn columns(&self) -> Vec<String> {
        Self::LINEAGE.iter().map(|&name| name.to_owned()).chain(self.labels.iter().cloned()).collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// The span of the original record, in its samples, that this row was made from.
    pub start: usize,
    pub end: usize,
    /// One per [`Layout::labels`].
    pub labels: Vec<Value>,
    /// `[channel, sample]`, never empty.
    pub values: Vec<f32>,
}

impl Row {
    /// A row with this one's lineage and labels, and other values.
    pub fn with_values(&self, values: Vec<f32>) -> Row {
        Row { start: self.start, end: self.end, labels: self.labels.clone(), values }
    }

    pub fn samples(&self, layout: &Layout) -> usize {
        self.values.len() / layout.channels.len()
    }

    pub fn channels(&self, layout: &Layout) -> ChunksExact<'_, f32> {
        self.values.chunks_exact(self.samples(layout))
    }

    pub fn channels_mut(&mut self, layout: &Layout) -> ChunksExactMut<'_, f32> {
        let samples = self.samples(layout);
        self.values.chunks_exact_mut(samples)
    }

    /// The given samples of every channel, with the span narrowed to match. The axis must be time.
    pub fn cut(&self, layout: &Layout, samples: std::ops::Range<usize>) -> Row {
        let (span, length) = (self.end - self.start, self.samples(layout));
        let mut values = Vec::with_capacity(layout.channels.len() * samples.len());
        self.channels(layout).for_each(|x| values.extend_from_slice(&x[samples.clone()]));
        Row {
            start: self.start + samples.start * span / length,
            end: self.start + (samples.end * span).div_ceil(length),
            labels: self.labels.clone(),
            values,
        }
    }

    /// The row's cells under [`Layout::columns`].
    pub fn cells(&self, record: &str) -> Vec<Value> {
        self.cells_of(record.into())
    }

    fn cells_of(&self, record: Value) -> Vec<Value> {
        let mut cells = Vec::with_capacity(3 + self.labels.len());
        cells.extend([record, self.start.into(), self.end.into()]);
        cells.extend_from_slice(&self.labels);
        cells
    }
}

/// All rows that come from one record.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub record: String,
    /// How many samples the original record has.
    pub length: usize,
    pub layout: Layout,
    pub rows: Vec<Row>,
}

impl Part {
    /// A fresh record: one row that spans all of `values`, which are `[channel, sample]`.
    pub fn whole(record: impl Into<String>, layout: Layout, labels: Vec<Value>, values: Vec<f32>) -> Part {
        let length = values.len() / layout.channels.len();
        Part { record: record.into(), length, layout, rows: vec![Row { start: 0, end: length, labels, values }] }
    }

    /// The rows' lineage and labels, without their values.
    pub fn index(&self) -> Table {
        Table { columns: self.layout.columns(), rows: self.cells(self.rows.iter()).collect() }
    }

    pub(crate) fn cells<'a>(&self, rows: impl Iterator<Item = &'a Row>) -> impl Iterator<Item = Vec<Value>> {
        let record = Value::from(self.record.as_str());
        rows.map(move |row| row.cells_of(record.clone()))
    }

    /// The digest of everything that a stage can see of this part, whatever file holds it.
    pub fn digest(&self) -> [u8; 32] {
        let mut hasher = Hasher::new("signals");
        let layout = serde_json::to_vec(&self.layout).expect("a layout is plain data");
        let index = crate::table::digest(&self.layout.columns(), self.rows.len(), self.cells(self.rows.iter()));
        hasher.text(&self.record).count(self.length).bytes(&layout).bytes(&index);
        for row in &self.rows {
            hasher.samples(&row.values);
        }
        hasher.finish()
    }
}
