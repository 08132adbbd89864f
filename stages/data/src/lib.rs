//! What flows between stages: signals, splits, predictions and tables, with their Parquet form and
//! the digests of their logical content.

mod digest;
pub mod foreign;
pub mod parquet;
pub mod predictions;
mod signals;
mod split;
mod table;
mod value;

pub use digest::Hasher;
pub use signals::{Axis, Channel, Layout, Part, Row};
pub use split::{Fold, Role, Span, Split};
pub use table::Table;
pub use value::Value;

/// Stored data that does not have the form its type promises.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Parquet(#[from] ::parquet::errors::ParquetError),
    #[error(transparent)]
    Arrow(#[from] arrow_schema::ArrowError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("{0}")]
    Malformed(String),
}

pub type Result<T> = std::result::Result<T, Error>;
