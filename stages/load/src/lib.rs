//! Reads records from the user's files.

mod calendar;
mod columns;
mod delimited;
mod index;
mod load;
mod npy;
mod pattern;
pub mod table;
mod text;
pub mod time;

use shmake_core::Kind;

pub fn kinds() -> Vec<Kind> {
    vec![Kind::of::<load::Load>()]
}
