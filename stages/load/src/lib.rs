//! Reads records from the user's files.

mod arrays;
mod calendar;
mod columns;
mod delimited;
mod index;
mod inspect;
mod join;
mod load;
mod pattern;
pub mod table;
mod text;
pub mod time;
mod workbook;

use shmake_core::Kind;

pub use columns::scalar as yaml_scalar;
pub use inspect::{Inspection, Loaded, inspect};
pub use pattern::Pattern;

pub fn kinds() -> Vec<Kind> {
    vec![Kind::of::<load::Load>(), Kind::of::<join::Join>()]
}
