//! Runs stages in memory, for the unit tests of the crates that define them.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use shmake_data::{Axis, Channel, Layout, Part, Table};

use crate::memory::in_memory;
use crate::{
    Context, Error, Input, Kept, Kind, Main, Outline, Output, Problem, Result, Seed, Stage, UserPath, Work, tree,
};

/// Reads a value from YAML, panicking if it is wrong.
pub fn read<T: DeserializeOwned>(yaml: &str) -> T {
    tree::read(&tree::parse(yaml).unwrap()).unwrap()
}

/// Reads and checks a stage's parameters; the error holds every problem, one a line.
pub fn stage<S>(yaml: &str) -> std::result::Result<Box<dyn Stage>, String>
where
    S: Stage + Serialize + DeserializeOwned + schemars::JsonSchema + 'static,
{
    let parsed = (Kind::of::<S>().parse)(&tree::parse(yaml).unwrap(), Outline::default());
    parsed
        .map(|parsed| parsed.stage)
        .map_err(|problems| problems.iter().map(|problem| format!("{problem}\n")).collect())
}

/// A time record with channels `c0`, `c1`, ... and the given text labels.
pub fn record(name: &str, rate: f64, labels: &[(&str, &str)], channels: &[Vec<f32>]) -> Part {
    let layout = Layout {
        channels: (0..channels.len()).map(|at| Channel::new(format!("c{at}"), "")).collect(),
        axis: Axis::Time { rate },
        labels: labels.iter().map(|label| label.0.to_owned()).collect(),
    };
    Part::whole(name, layout, labels.iter().map(|label| label.1.into()).collect(), channels.concat())
}

/// A [`Context`] whose state a test can set and inspect.
pub struct Bench {
    pub seed: Seed,
    pub files: HashMap<String, Bytes>,
    pub cautions: Mutex<Vec<String>>,
    pub kept: Mutex<Vec<Part>>,
    pub checkpoint: Mutex<Option<Bytes>>,
    /// How many more calls of [`Context::proceed`] succeed.
    pub patience: AtomicUsize,
}

impl Default for Bench {
    fn default() -> Self {
        Bench {
            seed: Seed::new(0, 0, "test"),
            files: HashMap::new(),
            cautions: Mutex::default(),
            kept: Mutex::default(),
            checkpoint: Mutex::default(),
            patience: AtomicUsize::new(usize::MAX),
        }
    }
}

impl Bench {
    /// Maps one part through a row-wise stage.
    pub fn map(&self, stage: &dyn Stage, part: Part) -> Result<Part> {
        let Work::Rows(work) = stage.work() else { panic!("the stage is not row-wise") };
        work.map(part, self)
    }

    /// Runs one part through a stage that gives a table for each record.
    pub fn tabulate(&self, stage: &dyn Stage, part: Part) -> Result<Output> {
        let Work::Tables(work) = stage.work() else { panic!("the stage does not give a table per record") };
        work.run(part, self)
    }

    /// Runs a whole stage.
    pub fn run(&self, stage: &dyn Stage, inputs: &[Input]) -> Result<Output> {
        let Work::Whole(work) = stage.work() else { panic!("the stage is not whole") };
        work.run(inputs, self)
    }

    /// A stage's output as another stage would take it.
    pub fn input(&self, output: Output) -> Input {
        let kept = self.kept.lock().unwrap();
        let (parts, table) = match output.main {
            Main::Signals(tickets) => (tickets.iter().map(|ticket| kept[ticket.0].clone()).collect(), Table::default()),
            Main::Split(split) => (Vec::new(), split.to_table()),
            Main::Table(table) => (Vec::new(), table),
        };
        in_memory(parts, table, output.extras)
    }
}

impl Context for Bench {
    fn seed(&self) -> Seed {
        self.seed
    }

    fn proceed(&self) -> Result<()> {
        self.patience
            .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1))
            .map(drop)
            .map_err(|_| Error::Interrupted)
    }

    fn progress(&self, _: usize, _: usize) {}

    fn caution(&self, text: &str) {
        self.cautions.lock().unwrap().push(text.to_owned());
    }

    fn file(&self, path: &UserPath) -> Result<Bytes> {
        Ok(self.files.get(path.text()).ok_or_else(|| Problem::new(format!("no file `{}`", path.text())))?.clone())
    }

    fn keep(&self, part: &Part) -> Result<Kept> {
        let mut kept = self.kept.lock().unwrap();
        kept.push(part.clone());
        Ok(Kept(kept.len() - 1))
    }

    fn checkpoint(&self) -> Option<Bytes> {
        self.checkpoint.lock().unwrap().clone()
    }

    fn offer_checkpoint(&self, state: &mut dyn FnMut() -> Vec<u8>) {
        *self.checkpoint.lock().unwrap() = Some(state().into());
    }
}

pub fn signals(parts: Vec<Part>) -> Input {
    parts.into()
}

/// A table as one cell of the stage `source`.
pub fn table(source: &str, cell: &[(&str, &str)], table: Table) -> Input {
    let cell = cell.iter().map(|&(axis, value)| (axis.to_owned(), value.to_owned())).collect();
    Input { source: source.to_owned(), cell, ..table.into() }
}
