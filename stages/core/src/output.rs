use shmake_data::{Split, Table};

use crate::Kept;

/// What a stage gives: the result that flows on, and named extras that `show` and `export` can reach.
#[derive(Debug)]
pub struct Output {
    pub main: Main,
    pub extras: Vec<(&'static str, Extra)>,
}

#[derive(Debug)]
pub enum Main {
    /// One part per record, in order.
    Signals(Vec<Kept>),
    Split(Split),
    /// Also predictions, and the modes that stand for a structure.
    Table(Table),
}

#[derive(Debug)]
pub enum Extra {
    Table(Table),
    Bytes(Vec<u8>),
}

impl Output {
    pub fn new(main: Main) -> Self {
        Output { main, extras: Vec::new() }
    }

    pub fn table(table: Table) -> Self {
        Output::new(Main::Table(table))
    }

    pub fn with_table(mut self, name: &'static str, table: Table) -> Self {
        self.extras.push((name, Extra::Table(table)));
        self
    }

    pub fn with_bytes(mut self, name: &'static str, bytes: Vec<u8>) -> Self {
        self.extras.push((name, Extra::Bytes(bytes)));
        self
    }
}
