//! Measurement files as lists of named arrays. Readers take bytes, and know nothing of studies.

mod cursor;
mod hdf5;
mod lvm;
mod mat;
mod numbers;
mod numpy;
mod parquet;
mod tdms;
mod uff;
mod variable;
mod wav;
pub mod xlsx;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub use numbers::Numbers;
pub use variable::{Kind, Start, Values, Variable};

/// The most that one array, or all that a file unpacks at once, may take.
const MAX_BYTES: usize = 4 << 30;
const MAX_VARIABLES: usize = 100_000;
/// How deep structs, cells and groups may lie in each other.
const MAX_DEPTH: usize = 32;

/// Why a file cannot be read.
#[derive(Clone, Debug)]
pub struct Error {
    pub message: String,
    /// In a format of text.
    pub line: Option<usize>,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    fn new(message: impl Into<String>) -> Self {
        Error { message: message.into(), line: None }
    }

    fn at(line: usize, message: impl Into<String>) -> Self {
        Error { message: message.into(), line: Some(line) }
    }

    fn damaged(why: impl fmt::Display) -> Self {
        Error::new(format!("the file is damaged, or not of the format that its name says ({why})"))
    }

    fn cut() -> Self {
        Error::new("the file is cut off: it holds less than it declares")
    }

    fn too_large() -> Self {
        Error::new(format!("the data would take more than {} GiB of memory", MAX_BYTES >> 30))
    }

    fn too_many() -> Self {
        Error::new(format!("the file holds more than {MAX_VARIABLES} variables, or more than {MAX_DEPTH} levels"))
    }
}

/// Libraries panic on some damaged files, and one bad file must not stop an archive.
fn contain<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(Error::damaged("it contradicts itself")))
}

/// UFF and LVM name no encoding: older programs write the Windows code page, and newer ones UTF-8.
fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    let encoding = if str::from_utf8(bytes).is_ok() { encoding_rs::UTF_8 } else { encoding_rs::WINDOWS_1252 };
    encoding.decode(bytes).0
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Npy,
    Npz,
    Mat,
    Hdf5,
    Parquet,
    Tdms,
    Uff,
    Lvm,
    Wav,
}

impl Format {
    /// `extension` is in lower case.
    pub fn of(extension: &str) -> Option<Format> {
        Some(match extension {
            "npy" => Format::Npy,
            "npz" => Format::Npz,
            "mat" => Format::Mat,
            "h5" | "hdf5" | "hdf" => Format::Hdf5,
            "parquet" | "pq" => Format::Parquet,
            "tdms" => Format::Tdms,
            "uff" | "unv" | "uff58" | "uf" => Format::Uff,
            "lvm" => Format::Lvm,
            "wav" => Format::Wav,
            _ => return None,
        })
    }

    /// Whether a file holds whatever its author saved, and not just channels.
    pub fn is_workspace(self) -> bool {
        matches!(self, Format::Npz | Format::Mat | Format::Hdf5)
    }

    /// Lists what a file holds. Where the format allows it, values are read only when they are asked for.
    pub fn read(self, bytes: &[u8]) -> Result<Vec<Variable<'_>>> {
        let variables = contain(|| match self {
            Format::Npy => numpy::array("", bytes),
            Format::Npz => numpy::archive(bytes),
            Format::Mat => mat::read(bytes),
            Format::Hdf5 => hdf5::read(bytes),
            Format::Parquet => parquet::read(bytes),
            Format::Tdms => tdms::read(bytes),
            Format::Uff => uff::read(bytes),
            Format::Lvm => lvm::read(bytes),
            Format::Wav => wav::read(bytes),
        })?;
        if variables.len() > MAX_VARIABLES { Err(Error::too_many()) } else { Ok(variables) }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&if *self == Format::Parquet { "Parquet".into() } else { format!("{self:?}").to_uppercase() })
    }
}
