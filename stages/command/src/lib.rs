//! The user's own program as a stage.

mod command;
mod lineage;
mod program;

use std::sync::LazyLock;

use shmake_core::{About, Kind, Type};

pub use program::last_lines;

pub fn kinds() -> Vec<Kind> {
    vec![Kind::of::<command::Command>()]
}

/// The kind for `gives: table`. Only signals can be cut into records, so other inputs need `together`.
pub fn giving_table(together: bool) -> &'static Kind {
    static KINDS: LazyLock<[Kind; 2]> = LazyLock::new(|| {
        let kind = Kind::of::<command::Command>();
        let inputs: [&[Type]; 2] = [&[Type::Signals], &[Type::Signals, Type::Table, Type::Predictions]];
        inputs.map(|takes| Kind { about: About { takes, gives: Type::Table, ..kind.about }, ..kind })
    });
    &KINDS[usize::from(together)]
}
