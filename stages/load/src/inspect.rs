//! What a file holds, and the fields that load it. They are found by loading it.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use shmake_core::{Alone, Error, Problem, count, tree};
use shmake_data::{Channel, Layout, Table, Value};
use shmake_formats::{Format, Kind, Variable};

use crate::arrays::{self, File, labels, pick};
use crate::columns::{Record, flow, scalar};
use crate::load::{self, Load};

/// The fields that a hint can ask for. Its value for `variables` or `channels` is a guess that is safe to see through.
static ASKED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        "`(variables|channels|decimal|header|time_axis|record_axis): ([^`]+)`|^give (the sampling rate|`rate`($|,))",
    )
    .expect("the pattern is valid")
});

pub struct Inspection {
    pub format: String,
    /// A row for each variable; none for text.
    pub contents: Table,
    /// Lines of YAML for a `load` stage, without `kind` and `files`. One that the user must settle is a comment.
    pub fields: Vec<String>,
    /// What those fields load, or why nothing can be.
    pub loaded: Result<Loaded, Problem>,
}

pub struct Loaded {
    pub records: usize,
    pub samples: usize,
    pub channels: Vec<Channel>,
    /// `None` if the user must give it.
    pub rate: Option<f64>,
    pub start: Option<String>,
    pub cautions: Vec<String>,
}

/// `path` is for messages, and its extension names the format.
pub fn inspect(path: &Path, bytes: &[u8]) -> Inspection {
    let (name, extension) = (path.display().to_string(), load::extension(path));
    let format = Format::of(&extension);
    let file = format.and_then(|format| File::open(format, &name, bytes).ok());
    let mut trial = Trial { path, bytes, tried: Vec::new(), shown: Vec::new() };
    if let Some(file) = &file {
        trial.suggest_labels(file);
    }
    let loaded = trial.settle();
    let otherwise = if load::is_workbook(&extension) { "Excel" } else { "delimited text" };
    let format = format.map_or(otherwise.into(), |format| format.to_string());
    Inspection { format, contents: file.as_ref().map(contents).unwrap_or_default(), fields: trial.shown, loaded }
}

fn contents<'a>(file: &File<'a>) -> Table {
    let mut table = Table::new(["variable", "size", "holds", "unit", "rate", "value"]);
    let value = |variable: &Variable<'a>| {
        let is_short = (1..=4).contains(&variable.count()) && !matches!(variable.kind, Kind::Other(_));
        let cells = labels::cells(file, Some(variable).filter(|_| is_short)?).ok()?;
        Some(shmake_core::listing(cells).chars().take(40).collect::<String>())
    };
    for variable in file.variables.iter().filter(|variable| !variable.is_attribute || file.format.is_workspace()) {
        let [path, size, unit] = [variable.path(), arrays::size(variable), variable.unit.clone()]
            .map(|text| Some(text).filter(|text| !text.is_empty()).into());
        table.push([path, size, arrays::content(variable).into(), unit, variable.rate.into(), value(variable).into()]);
    }
    for at in (0..table.columns.len()).rev() {
        if table.rows.iter().all(|row| row[at].is_null()) {
            table.columns.remove(at);
            table.rows.iter_mut().for_each(|row| drop::<Value>(row.remove(at)));
        }
    }
    table
}

struct Trial<'a> {
    path: &'a Path,
    bytes: &'a [u8],
    /// The fields that it is loaded with, in which open questions have a stand-in answer.
    tried: Vec<(String, String)>,
    shown: Vec<String>,
}

impl Trial<'_> {
    fn has(&self, field: &str) -> bool {
        self.tried.iter().any(|(name, _)| name == field)
    }

    fn set(&mut self, field: &str, value: String) {
        self.shown.push(format!("{field}: {value}"));
        self.tried.push((field.to_owned(), value));
    }

    fn suggest_labels(&mut self, file: &File) {
        let [signal] = pick::likeliest(file)[..] else { return };
        let found = labels::likeliest(file, signal);
        let entry = |variable: &&Variable| {
            let taken = Layout::LINEAGE.contains(&&*variable.name) || variable.name == "values";
            let column = if taken { format!("{}_label", variable.name) } else { variable.name.clone() };
            format!("{}: {}", scalar(&column), scalar(&variable.path()))
        };
        if !found.is_empty() {
            self.set("variables", flow([signal.path()]));
            self.set("labels", format!("{{{}}}", found.iter().map(entry).collect::<Vec<_>>().join(", ")));
        }
    }

    fn load(&self, cx: &Alone) -> Result<Vec<Record>, Problem> {
        let lines: String = self.tried.iter().map(|(field, value)| format!("{field}: {value}\n")).collect();
        let node = tree::parse(&format!("files: []\n{lines}")).map_err(|(_, problems)| problems[0].clone())?;
        let load: Load = tree::read(&node).map_err(|problems| problems[0].clone())?;
        load.records(self.path, self.bytes, cx).map_err(|error| match error {
            Error::Failed(problem) => *problem,
            other => Problem::new(other.to_string()),
        })
    }

    /// Loads the file, adding the field that each refusal asks for.
    fn settle(&mut self) -> Result<Loaded, Problem> {
        let cx = Alone::default();
        self.tried.push(("start_time".into(), "true".into()));
        let records = loop {
            let problem = match self.load(&cx) {
                Ok(records) => break records,
                Err(problem) => problem,
            };
            let hint = problem.hint.clone().unwrap_or_default();
            let asked = ASKED.captures(&hint).map(|asked| (asked.get(1).map_or("rate", |field| field.as_str()), asked));
            let Some((field, asked)) = asked.filter(|(field, _)| !self.has(field)) else { return Err(problem) };
            let cause = problem.message.split_once(": ").map_or("", |(_, cause)| cause);
            match field {
                "variables" | "channels" => self.set(field, asked[2].to_owned()),
                "rate" => {
                    self.shown.push(format!("# rate: 100  # needed, in hertz: {cause}"));
                    self.tried.extend([("rate".into(), "1".into()), ("ignore_time".into(), "true".into())]);
                }
                _ => {
                    self.shown.push(format!("# {field}: {}  # needed: {cause}; {hint}", &asked[2]));
                    self.tried.push((field.to_owned(), asked[2].to_owned()));
                }
            }
        };
        let first = &records[0];
        let start = first.start_time(None).ok();
        if start.is_some() {
            self.set("start_time", "true".into());
        }
        Ok(Loaded {
            records: records.len(),
            samples: first.values.len() / first.channels.len(),
            channels: first.channels.clone(),
            rate: (!self.has("rate")).then_some(first.rate),
            start,
            cautions: cx.0.into_inner().unwrap_or_default(),
        })
    }
}

impl std::fmt::Display for Loaded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (records, channels) = (count(self.records, "record"), count(self.channels.len(), "channel"));
        write!(f, "{records} of {channels} and {}", count(self.samples, "sample"))?;
        self.rate.iter().try_for_each(|rate| write!(f, " at {rate} Hz"))?;
        self.start.iter().try_for_each(|start| write!(f, ", from {start}"))
    }
}
