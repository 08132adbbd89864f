use std::collections::BTreeMap;
use std::path::Path;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{
    About, Check, Context, FromFiles, Listed, Listing, Outline, Problem, Result, Shape, Stage, Type, UserPath, Work,
    listing,
};
use shmake_data::{Axis, Layout, Part, predictions::RESERVED};
use shmake_formats::Format;

use crate::columns::{self, Record};
use crate::index::Index;
use crate::pattern::Pattern;
use crate::{arrays, delimited, text, workbook};

const START_TIME: &str = "start_time";

/// Reads records from delimited text, xlsx, NPY, NPZ, Parquet, MAT, HDF5, UFF 58, TDMS, LVM and WAV files.
/// `shmake inspect FILE` shows what a file holds, and prints a stage that loads it.
///
/// `record` is the file's path below the fixed part of its glob, or as the index spells it; the records of one
/// array add `#0`, `#1` and so on. All must have the same channels and rate. The rate is the one that the file
/// states, or comes from a time column: one named so, one that holds times of day, or a first column that rises
/// in even steps.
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
    /// Samples a second. Needed if the files neither state nor show it; otherwise it must agree with them within 1 %.
    pub(crate) rate: Option<f64>,
    /// The columns to take, in this order; all by default. Columns without a header are `ch1`, `ch2` and so
    /// on, unless as many names are listed here as there are columns.
    #[serde(default)]
    pub(crate) channels: Vec<String>,
    /// The arrays, channels or sheet to take, by name or glob: `run1/acc*` in a group, `data.signal` in a struct.
    /// Needed if a file holds more than one record's channels. `channels` may then name them anew.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) variables: Vec<String>,
    /// Variables that become labels: a list of names, or `{column: variable}`. Each holds one value, or one for
    /// each record of an array `[record, channel, sample]` or `[record, sample]`.
    #[serde(default, skip_serializing_if = "Labels::is_none")]
    pub(crate) labels: Labels,
    /// Another file that holds `labels`, such as `y.npy` beside `X.npy`.
    #[serde(default, skip_serializing)]
    pub(crate) labels_from: Option<UserPath>,
    /// Adds the column `start_time`: when the file says that its record starts, as `2024-01-31T14:30:00`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) start_time: bool,
    /// Whether a start such as `02/03/2024` is in March. Needed only if a message asks.
    #[serde(skip_serializing_if = "Option::is_none")]
    day_first: Option<bool>,
    /// Whether the first row of numbers in a text file is really a header. Needed only if a message asks.
    pub(crate) header: Option<bool>,
    /// The decimal mark of text files. Needed only if a message asks.
    pub(crate) decimal: Option<Decimal>,
    /// Of an array's axes for channels and samples, the one that time runs along; the longer one by default.
    pub(crate) time_axis: Option<End>,
    /// The axis of an array that counts its records. Needed only if a message asks, or for a matrix without `labels`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) record_axis: Option<End>,
    /// Takes samples as evenly spaced at `rate`, whatever the file says.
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
pub enum End {
    First,
    Last,
}

/// Each label's column and variable.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Shape<String, Vec<String>, IndexMap<String, String>>")]
pub struct Labels(IndexMap<String, String>);

impl From<Shape<String, Vec<String>, IndexMap<String, String>>> for Labels {
    fn from(shape: Shape<String, Vec<String>, IndexMap<String, String>>) -> Self {
        let own = |path: String| (path.rsplit(['/', '.']).next().unwrap_or_default().to_owned(), path);
        Labels(match shape {
            Shape::Scalar(path) => [own(path)].into(),
            Shape::List(paths) => match paths.iter().cloned().map(own).collect::<IndexMap<_, _>>() {
                named if named.len() == paths.len() => named,
                _ => paths.into_iter().map(|path| (path.clone(), path)).collect(),
            },
            Shape::Map(named) => named,
        })
    }
}

impl Labels {
    fn is_none(&self) -> bool {
        self.0.is_empty()
    }
}

impl std::ops::Deref for Labels {
    type Target = IndexMap<String, String>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Stage for Load {
    fn about() -> About {
        About::new("load", 2, &[], Type::Signals)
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
        check.distinct("variables", &self.variables);
        if self.labels.is_empty() {
            check.unused("labels_from", "without `labels`");
        }
        if !self.start_time {
            check.unused("day_first", "without `start_time: true`");
        }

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
        let all = self.columns(labels.as_deref().unwrap_or_default());
        let labels = labels.and(all.map_err(|problem| check.problem(problem)).ok());
        Outline { channels: (!self.channels.is_empty()).then_some(self.channels.len()), ..Outline::records(labels) }
    }

    fn work(&self) -> Work<'_> {
        Work::Files(self)
    }

    fn files(&self) -> Vec<&UserPath> {
        self.labels_from.iter().collect()
    }
}

/// In lower case.
pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(crate) fn is_workbook(extension: &str) -> bool {
    matches!(extension, "xlsx" | "xlsm")
}

pub(crate) fn unreadable(name: &str, error: shmake_formats::Error) -> Problem {
    let line = error.line.map(|line| format!(":{line}")).unwrap_or_default();
    Problem::new(format!("{name}{line}: {}", error.message))
        .hint("save the file again, or leave it out with `exclude` or `skip_unreadable: true`")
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
    /// The records' labels: those that the listing gives, then those that the files hold.
    fn columns(&self, listed: &[String]) -> std::result::Result<Vec<String>, Problem> {
        let mut all = listed.to_vec();
        let own = self
            .labels
            .keys()
            .map(|label| ("labels", &**label))
            .chain(self.start_time.then_some((START_TIME, START_TIME)));
        for (field, label) in own {
            check_labels(&[label.to_owned()]).map_err(|problem| problem.field(field))?;
            if all.iter().any(|other| other == label) {
                return Err(Problem::new(format!("two labels are named `{label}`"))
                    .hint("rename or remove one")
                    .field(field));
            }
            all.push(label.to_owned());
        }
        Ok(all)
    }

    pub(crate) fn records(&self, path: &Path, bytes: &[u8], cx: &dyn Context) -> Result<Vec<Record>> {
        let (name, extension) = (path.display().to_string(), extension(path));
        let refusal = |message: &str, hint: &str| Err(Problem::new(format!("{name}: {message}")).hint(hint).into());
        if let Some(format) = Format::of(&extension) {
            return arrays::read(self, &name, format, bytes, cx);
        }
        match &*extension {
            "xls" | "ods" => refusal(&format!("`.{extension}` files cannot be loaded"), "save it as xlsx or CSV"),
            "zip" | "gz" => refusal("the file is packed", "unpack it first"),
            _ if !self.labels.is_empty() => refusal("`labels` is for files of arrays", "list the labels in an `index`"),
            _ if is_workbook(&extension) => Ok(vec![workbook::read(self, &name, bytes, cx)?]),
            _ if !self.variables.is_empty() => refusal("text has no `variables`", "pick its columns with `channels`"),
            _ => {
                let text = delimited::decode(bytes);
                Ok(vec![text::read(self, &name, &text, &delimited::SEPARATORS, cx)?.into_record(self, cx)?])
            }
        }
    }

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

/// Labels that differ only in letter case, or like `1` and `1.0`, are most likely one label typed twice.
fn spelling_warnings(found: &Listing) -> Vec<String> {
    let mut warnings = Vec::new();
    for (at, column) in found.labels.iter().enumerate() {
        let mut spellings: BTreeMap<String, std::collections::BTreeSet<String>> = BTreeMap::new();
        for label in found.files.iter().map(|file| file.labels[at].to_string()) {
            let plain = label.parse().map_or(label.to_lowercase(), |number: f64| number.to_string());
            spellings.entry(plain).or_default().insert(format!("`{label}`"));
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
        self.columns(&found.labels)?;
        found.warnings.extend(spelling_warnings(&found));
        Ok(found)
    }

    fn read(&self, labels: &[String], file: &Listed, bytes: &[u8], cx: &dyn Context) -> Result<Vec<Part>> {
        let labels = self.columns(labels)?;
        let part = |record: Record| {
            let start = self.start_time.then(|| record.start_time(self.day_first)).transpose();
            let start = start.map_err(|problem| columns::within(&file.path.to_string_lossy(), problem))?;
            let cells = file.labels.iter().cloned().chain(record.labels).chain(start.map(Into::into)).collect();
            let name = record.number.map_or(file.record.clone(), |number| format!("{}#{number}", file.record));
            let layout =
                Layout { channels: record.channels, axis: Axis::Time { rate: record.rate }, labels: labels.clone() };
            Ok(Part::whole(name, layout, cells, record.values))
        };
        self.records(&file.path, bytes, cx)?.into_iter().map(part).collect()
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
