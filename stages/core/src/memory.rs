//! Inputs that are held in memory, and a context for work outside a study.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use shmake_data::{Layout, Part, Table};

use crate::{Context, Data, Extra, Input, Kept, Result, Seed, Stored, Summary, UserPath};

impl From<Vec<Part>> for Input {
    fn from(parts: Vec<Part>) -> Self {
        in_memory(parts, Table::default(), Vec::new())
    }
}

impl From<Table> for Input {
    fn from(table: Table) -> Self {
        in_memory(Vec::new(), table, Vec::new())
    }
}

pub(crate) fn in_memory(parts: Vec<Part>, table: Table, extras: Vec<(&'static str, Extra)>) -> Input {
    let memory = Memory {
        summaries: parts.iter().map(Summary::of).collect(),
        parts,
        table,
        extras: extras.into_iter().collect(),
    };
    Input { source: String::new(), cell: Vec::new(), data: Arc::new(Data::new(memory)) }
}

struct Memory {
    summaries: Vec<Summary>,
    parts: Vec<Part>,
    table: Table,
    extras: HashMap<&'static str, Extra>,
}

impl Stored for Memory {
    fn layout(&self) -> Option<&Layout> {
        self.parts.first().map(|part| &part.layout)
    }

    fn summaries(&self) -> &[Summary] {
        &self.summaries
    }

    fn part(&self, at: usize) -> Result<Part> {
        Ok(self.parts[at].clone())
    }

    fn table(&self, extra: Option<&str>) -> Result<Table> {
        match extra.map(|name| &self.extras[name]) {
            None => Ok(self.table.clone()),
            Some(Extra::Table(table)) => Ok(table.clone()),
            Some(Extra::Bytes(_)) => panic!("the extra is not a table"),
        }
    }

    fn bytes(&self, extra: &str) -> Result<Vec<Bytes>> {
        let Extra::Bytes(bytes) = &self.extras[extra] else { panic!("the extra is a table") };
        Ok(vec![bytes.clone().into()])
    }

    fn scratch(&self) -> Result<std::fs::File> {
        Ok(tempfile::tempfile()?)
    }
}

/// What a stage sees outside a study. It collects the cautions.
#[derive(Default)]
pub struct Alone(pub Mutex<Vec<String>>);

impl Context for Alone {
    fn seed(&self) -> Seed {
        Seed::new(0, 0, "")
    }

    fn proceed(&self) -> Result<()> {
        Ok(())
    }

    fn progress(&self, _: usize, _: usize) {}

    fn caution(&self, text: &str) {
        self.0.lock().expect("pushing does not panic").push(text.to_owned());
    }

    fn file(&self, _: &UserPath) -> Result<Bytes> {
        unreachable!("only a study's stages read files")
    }

    fn keep(&self, _: &Part) -> Result<Kept> {
        unreachable!("only a study's stages keep parts")
    }

    fn checkpoint(&self) -> Option<Bytes> {
        None
    }

    fn offer_checkpoint(&self, _: &mut dyn FnMut() -> Vec<u8>) {}
}
