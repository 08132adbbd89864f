use std::path::{Path, PathBuf};

use shmake_data::{Fold, Layout, Part, Value};

use crate::{About, Check, Context, Data, Input, Outline, Output, Problem, Result, Summary, UserPath};

/// A kind's parameters, and through [`Stage::work`] the function they configure.
pub trait Stage: Send + Sync {
    fn about() -> About
    where
        Self: Sized;

    /// Reports what is wrong with the parameters, and says what is known of the result. It also fills
    /// in defaults that depend on other fields and expands presets: the key is made afterwards.
    fn check(&mut self, check: &mut Check) -> Outline;

    fn work(&self) -> Work<'_>;

    /// Whether these parameters make the stage draw random numbers. Only then is the seed in its key.
    fn is_random(&self) -> bool {
        false
    }

    /// Completes [`Stage::files`] where that depends on what exists. Gives the names of the files that it found
    /// if the result may depend on them; they then enter the key.
    fn locate(&mut self, _study_folder: &Path) -> std::result::Result<Vec<String>, Problem> {
        Ok(Vec::new())
    }

    /// The files that the stage reads through [`Context::file`]. Their content enters the key.
    fn files(&self) -> Vec<&UserPath> {
        Vec::new()
    }

    /// About how many bytes the stage holds at once, given the size of what it is handed at once: one
    /// part if it works record by record, otherwise all its inputs.
    fn memory(&self, input_bytes: u64) -> u64 {
        3 * input_bytes
    }
}

/// How the engine cuts a stage into pieces that run and are cached on their own.
pub enum Work<'a> {
    Files(&'a dyn FromFiles),
    Rows(&'a dyn RowWise),
    Tables(&'a dyn PerRecord),
    Whole(&'a dyn Whole),
    Folds(&'a dyn PerFold),
}

/// One file, and the name and labels of the record that it holds.
#[derive(Clone, Debug)]
pub struct Listed {
    pub path: PathBuf,
    pub record: String,
    pub labels: Vec<Value>,
}

#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// The names of every file's labels.
    pub labels: Vec<String>,
    pub files: Vec<Listed>,
    /// Likely slips in what was listed. Every run shows them.
    pub warnings: Vec<String>,
}

/// Reads records from files. A record's key holds its name, its labels and its file's content.
pub trait FromFiles: Sync {
    fn list(&self, study_folder: &Path) -> Result<Listing>;

    /// The file's records, at least one. `file.path` is for messages; only its extension may shape the result.
    fn read(&self, labels: &[String], file: &Listed, bytes: &[u8], cx: &dyn Context) -> Result<Vec<Part>>;

    /// Whether a file that [`FromFiles::read`] refuses is listed and left out, instead of failing the stage.
    fn skips_unreadable(&self) -> bool;

    /// Says why two records, each with its layout, cannot be loaded together.
    fn mismatch(&self, first: (&str, &Layout), second: (&str, &Layout)) -> Problem;
}

/// Maps each part to one part. Parts left without rows are dropped.
pub trait RowWise: Sync {
    fn map(&self, part: Part, cx: &dyn Context) -> Result<Part>;

    /// Judges the whole result once all parts are mapped: `after` lists those that kept rows.
    fn finish(&self, _before: &Data, _after: &[Summary], _cx: &dyn Context) -> Result<()> {
        Ok(())
    }
}

/// Maps each part to a table, perhaps with extra tables. The stage's result is these, stacked in order.
pub trait PerRecord: Sync {
    fn run(&self, part: Part, cx: &dyn Context) -> Result<Output>;
}

pub trait Whole: Sync {
    /// `inputs` has exactly one entry unless the kind gathers cells, applies a model or takes no input.
    fn run(&self, inputs: &[Input], cx: &dyn Context) -> Result<Output>;
}

/// Runs once for each fold of the stage's `split`, without knowing the fold's number.
pub trait PerFold: Sync {
    fn run(&self, input: &Data, fold: &Fold, cx: &dyn Context) -> Result<Output>;
}
