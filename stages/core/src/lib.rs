//! What a stage is, and what it may see: typed parameters, inputs, declared files and a seed.
//!
//! A kind is one struct that derives `Serialize`, `Deserialize` and `JsonSchema` and implements
//! [`Stage`] and one of the traits in [`Work`]. Its serialised form is what enters the key, and its
//! doc comments are its reference page.

mod check;
mod context;
pub mod cores;
mod filter;
mod input;
mod kind;
mod memory;
mod output;
mod path;
mod problem;
mod seed;
mod stage;
pub mod testing;
pub mod tree;

pub use bytes::Bytes;
pub use check::{Check, Outline};
pub use context::{Context, Kept, Progress};
pub use filter::Filter;
pub use input::{Data, Input, Packed, Stored, Summary};
pub use kind::{About, Gather, Kind, Parsed, Type};
pub use memory::Alone;
pub use output::{Extra, Main, Output};
pub use path::UserPath;
pub use problem::{Error, Problem, Result, count, find_column, listing, suggest};
pub use seed::{Generator, Seed};
pub use stage::{FromFiles, Listed, Listing, PerFold, PerRecord, RowWise, Stage, Whole, Work};
pub use tree::{Label, Shape};
