use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{
    About, Check, Context, FromFiles, Listed, Listing, Outline, Problem, Result, Stage, Type, UserPath, Work, listing,
};
use shmake_data::{Axis, Layout, Part, predictions::RESERVED};

use crate::index::Index;
use crate::pattern::Pattern;
use crate::{npy, text};

/// Reads one record from each file: delimited text (CSV, TSV, columns apart by spaces) or NPY.
///
/// `record` is the file's path below the fixed part of its glob, or as the index spells it. All files
/// must have the same channels and rate. The rate comes from a time column: one named so, one that holds
/// times of day, or a first column that rises in even steps.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Load {
    /// Globs with `*`, `**`, `?`, `[a-z]` and `{a,b}`. `{name}` matches part of a name and makes it a label.
    #[serde(default, skip_serializing)]
    files: Vec<UserPath>,
    /// Instead of `files`: a table with a `file` column, relative to the table. Its other columns become labels.
    #[serde(default, skip_serializing)]
    index: Option<UserPath>,
    /// Files to leave out, as globs of their names, their records or their paths.
    #[serde(default, skip_serializing)]
    exclude: Vec<UserPath>,
    /// Samples a second. Needed if the files have no time column; otherwise it must agree with that within 1 %.
    pub(crate) rate: Option<f64>,
    /// The columns to take, in this order; all by default. Columns without a header are `ch1`, `ch2` and so
    /// on, unless as many names are listed here as there are columns.
    #[serde(default)]
    pub(crate) channels: Vec<String>,
    /// Whether the first row of numbers in a text file is really a header. Needed only if a message asks.
    pub(crate) header: Option<bool>,
    /// The decimal mark of text files. Needed only if a message asks.
    pub(crate) decimal: Option<Decimal>,
    /// The axis of an NPY array that time runs along; the longer one by default.
    pub(crate) time_axis: Option<TimeAxis>,
    /// Takes samples as evenly spaced at `rate`, whatever the time column says.
    #[serde(default)]
    pub(crate) ignore_time: bool,
    /// Leaves out files that cannot be read, and lists them in the output `skipped`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    skip_unreadable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Decimal {
    Point,
    Comma,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TimeAxis {
    /// `[sample, channel]`
    First,
    /// `[channel, sample]`
    Last,
}

impl Stage for Load {
    fn about() -> About {
        About::new("load", 1, &[], Type::Signals)
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        match (self.files.is_empty(), &self.index) {
            (true, None) => check.problem(
                Problem::new("`load` needs `files` or `index`").hint("add `files: data/*.csv`").field("files"),
            ),
            (false, Some(_)) => check.unused("index", "beside `files`"),
            _ => {}
        }
        self.rate.inspect(|&rate| check.positive("rate", rate));
        check.require(!self.ignore_time || self.rate.is_some(), "ignore_time", "come with a `rate`");
        check.distinct("channels", &self.channels);

        let mut labels: Option<Vec<String>> = None;
        for (field, patterns) in [("files", &self.files), ("exclude", &self.exclude)] {
            for (at, path) in patterns.iter().enumerate() {
                let captured = Pattern::new(path.text()).map(|pattern| pattern.captures());
                let problem = match captured {
                    Err(problem) => Some(problem),
                    Ok(_) if field == "exclude" => None,
                    Ok(captured) if labels.as_ref().is_some_and(|first| !same_set(first, &captured)) => Some(
                        Problem::new("these globs do not capture the same labels").hint("give each the same {names}"),
                    ),
                    Ok(captured) => check_labels(labels.get_or_insert(captured)).err(),
                };
                check.problems.extend(problem.map(|problem| problem.field(format!("{field}.{at}"))));
            }
        }
        Outline { channels: (!self.channels.is_empty()).then_some(self.channels.len()), ..Outline::records(labels) }
    }

    fn work(&self) -> Work<'_> {
        Work::Files(self)
    }
}

fn same_set(a: &[String], b: &[String]) -> bool {
    a.len() == b.len() && a.iter().all(|name| b.contains(name))
}

pub(crate) fn check_labels(labels: &[String]) -> std::result::Result<(), Problem> {
    match labels.iter().find(|label| RESERVED.contains(&label.as_str())) {
        Some(label) => {
            Err(Problem::new(format!("a label cannot be named `{label}`: results have a column of that name"))
                .hint(format!("rename it, for example to `{label}_label`")))
        }
        None => Ok(()),
    }
}

impl Load {
    fn globbed(&self, study_folder: &Path) -> Result<Listing> {
        let mut found = Listing::default();
        for (at, path) in self.files.iter().enumerate() {
            let here = |problem: Problem| problem.field(format!("files.{at}"));
            let pattern = Pattern::new(path.text()).map_err(here)?;
            if at == 0 {
                found.labels = pattern.captures();
            }
            found.files.extend(pattern.find(path.base(study_folder), &found.labels).map_err(here)?);
        }
        Ok(found)
    }

    fn leave_out(&self, study_folder: &Path, found: &mut Listing) -> Result<()> {
        let mut excluded = vec![false; found.files.len()];
        for path in &self.exclude {
            let pattern = Pattern::new(path.text())?;
            let by_path = pattern.find(path.base(study_folder), &[]).unwrap_or_default();
            let by_path: Vec<_> = by_path.iter().filter_map(|file| std::path::absolute(&file.path).ok()).collect();
            let is_named = |file: &Listed| {
                pattern.matches_end(&file.record)
                    || std::path::absolute(&file.path).is_ok_and(|path| by_path.contains(&path))
            };
            let named: Vec<usize> = (0..excluded.len()).filter(|&at| is_named(&found.files[at])).collect();
            if named.is_empty() {
                found.warnings.push(format!("`exclude` names `{}`, which matches none of the files", path.text()));
            }
            named.into_iter().for_each(|at| excluded[at] = true);
        }
        let mut excluded = excluded.into_iter();
        found.files.retain(|_| excluded.next() == Some(false));
        if found.files.is_empty() {
            return Err(Problem::new("`exclude` leaves no file").hint("narrow its globs").field("exclude").into());
        }
        Ok(())
    }
}

/// Labels that differ only in letter case are most likely one label typed twice.
fn spelling_warnings(found: &Listing) -> Vec<String> {
    let mut warnings = Vec::new();
    for (at, column) in found.labels.iter().enumerate() {
        let mut spellings: BTreeMap<String, std::collections::BTreeSet<String>> = BTreeMap::new();
        for label in found.files.iter().map(|file| file.labels[at].to_string()) {
            spellings.entry(label.to_lowercase()).or_default().insert(format!("`{label}`"));
        }
        let twins = spellings.into_values().filter(|spellings| spellings.len() > 1);
        warnings
            .extend(twins.map(|twins| format!("`{column}` holds {}, which count as different values", listing(twins))));
    }
    warnings
}

impl FromFiles for Load {
    fn list(&self, study_folder: &Path) -> Result<Listing> {
        let index = self.index.as_ref().map(|index| Index::read(&index.resolve(study_folder)));
        let index = index.transpose().map_err(|problem| problem.field("index"))?;
        let mut found = index.as_ref().map_or_else(|| self.globbed(study_folder), |index| Ok(index.listing.clone()))?;
        self.leave_out(study_folder, &mut found)?;
        if let Some(index) = index {
            index.require_present(&found.files).map_err(|problem| problem.field("index"))?;
        }
        found.files.sort_by(|a, b| a.record.cmp(&b.record));
        found.files.dedup_by(|a, b| a.path == b.path && a.record == b.record && a.labels == b.labels);
        if let Some([a, b]) = found.files.array_windows().find(|[a, b]| a.record == b.record) {
            let message =
                format!("{} and {} would both be the record `{}`", a.path.display(), b.path.display(), a.record);
            return Err(Problem::new(message)
                .hint("use one glob whose wildcards cover the folders, such as data/{state}/*.csv")
                .field("files")
                .into());
        }
        found.warnings.extend(spelling_warnings(&found));
        Ok(found)
    }

    fn read(&self, labels: &[String], file: &Listed, bytes: &[u8], cx: &dyn Context) -> Result<Vec<Part>> {
        let name = file.path.display().to_string();
        let extension = file.path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let columns = match &*extension {
            "npy" => npy::read(self, &name, bytes)?,
            "npz" | "mat" | "h5" | "hdf5" | "xls" | "xlsx" | "parquet" | "tdms" | "uff" | "unv" | "lvm" | "wav"
            | "zip" | "gz" => {
                return Err(Problem::new(format!("{name}: `.{extension}` files cannot be loaded"))
                    .hint("save the record as CSV or NPY")
                    .into());
            }
            _ => text::read(self, &name, bytes, cx)?,
        };
        let (channels, rate, values) = columns.into_record(self)?;
        let layout = Layout { channels, axis: Axis::Time { rate }, labels: labels.to_vec() };
        Ok(vec![Part::whole(&file.record, layout, file.labels.clone(), values)])
    }

    fn skips_unreadable(&self) -> bool {
        self.skip_unreadable
    }

    fn mismatch(&self, (a, first): (&str, &Layout), (b, second): (&str, &Layout)) -> Problem {
        if first.axis != second.axis {
            return Problem::new(format!("the rates differ: `{a}` has {}, and `{b}` {}", first.axis, second.axis))
                .hint(
                    "load them in separate stages; or, if the difference is only their clocks', give the true `rate`",
                );
        }
        Problem::new(format!(
            "the channels differ: `{a}` has {}, and `{b}` has {}",
            listing(&first.channels),
            listing(&second.channels)
        ))
        .hint("list the ones they share under `channels` (their units must agree), or leave files out with `exclude`")
    }
}
