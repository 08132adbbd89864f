//! Records from the named arrays of a binary file.

mod axes;
mod facts;
pub mod labels;
pub mod pick;
#[cfg(test)]
mod tests;

use shmake_core::{Context, Problem, Result, count, listing};
use shmake_data::Channel;
use shmake_formats::{Format, Kind, Numbers, Values, Variable};

use crate::columns::{self, Column, Columns, Naming, Record};
use crate::load::{Load, unreadable};
use crate::time::{self, Times};
use axes::Axes;
use facts::Facts;

/// Each record is a file in the cache.
const MAX_RECORDS: usize = 100_000;
const MAX_CHANNELS: usize = 100_000;

pub struct File<'a> {
    /// For messages.
    pub name: &'a str,
    pub format: Format,
    pub variables: Vec<Variable<'a>>,
}

impl<'a> File<'a> {
    pub fn open(format: Format, name: &'a str, bytes: &'a [u8]) -> std::result::Result<Self, Problem> {
        Ok(File { name, format, variables: format.read(bytes).map_err(|error| unreadable(name, error))? })
    }

    fn problem(&self, message: impl std::fmt::Display) -> Problem {
        Problem::new(format!("{}: {message}", self.name))
    }

    fn values<'v>(&self, variable: &'v Variable<'a>) -> std::result::Result<&'v Values<'a>, Problem> {
        variable.values().map_err(|error| unreadable(&format!("{}: {}", self.name, called(variable)), error))
    }

    /// All of a variable's numbers; none if it holds text.
    fn numbers(&self, variable: &Variable<'a>) -> std::result::Result<Vec<f64>, Problem> {
        Ok(match self.values(variable)? {
            Values::Numbers(numbers) => numbers.pick(0, 1, variable.count(), |x| x),
            Values::Text(_) => Vec::new(),
        })
    }

    /// Whether its variables are the columns of one table, as those of a text file are.
    fn is_table(&self) -> bool {
        matches!(self.format, Format::Npy | Format::Parquet)
    }
}

/// A variable in a message.
fn called(variable: &Variable) -> String {
    if variable.name.is_empty() { "the array".into() } else { format!("`{}`", variable.path()) }
}

/// As in `3 x 2048`.
pub fn size(variable: &Variable) -> String {
    variable.shape.iter().map(usize::to_string).collect::<Vec<_>>().join(" x ")
}

fn is_vector(variable: &Variable) -> bool {
    variable.shape.len() <= 2 && variable.shape.iter().filter(|&&length| length > 1).count() <= 1
}

/// One picked variable, and the channels that it gives.
struct Source<'v, 'a> {
    variable: &'v Variable<'a>,
    axes: Axes,
    headings: Vec<Channel>,
    numbers: Option<&'v Numbers<'a>>,
}

impl Source<'_, '_> {
    fn channel<T>(&self, record: usize, channel: usize, convert: impl Fn(f64) -> T) -> Option<Vec<T>> {
        let Axes { records, channels, time } = self.axes;
        let first = records.map_or(0, |records| record * records.step) + channel * channels.step;
        Some(self.numbers?.pick(first, time.step, time.length, convert))
    }
}

fn sources<'v, 'a>(load: &Load, facts: &Facts<'v, 'a>, records: Option<usize>) -> Result<Vec<Source<'v, 'a>>> {
    let (file, mut sources) = (facts.file, Vec::<Source>::new());
    let picked = pick::signals(load, file)?;
    let is_alone = picked.len() == 1;
    for (variable, name) in picked {
        let axes = Axes::of(variable, load, records).map_err(|problem| columns::within(file.name, problem))?;
        if axes.records.map_or(1, |records| records.length) > MAX_RECORDS || axes.channels.length > MAX_CHANNELS {
            let message = format!(
                "{} is {}, which is more than {MAX_RECORDS} records or channels",
                called(variable),
                size(variable)
            );
            return Err(file.problem(message).hint("check `time_axis` and `record_axis`, or save it in parts").into());
        }
        let extent = |axes: &Axes| (axes.records.map(|records| records.length), axes.time.length);
        if let Some(first) = sources.first().filter(|first| extent(&first.axes) != extent(&axes)) {
            let [a, b] =
                [first.variable, variable].map(|variable| format!("{} is {}", called(variable), size(variable)));
            return Err(file.problem(format!("the lengths differ: {a}, and {b}")).hint(pick::hint(file)).into());
        }
        let headings = facts.headings(variable, &name, axes.channels.length, is_alone)?;
        let values = (variable.kind == Kind::Numbers).then(|| file.values(variable)).transpose()?;
        let numbers = if let Some(Values::Numbers(numbers)) = values { Some(numbers) } else { None };
        sources.push(Source { variable, axes, headings, numbers });
    }
    Ok(sources)
}

/// The file's records: one, or as many as an array's axis of records is long.
pub fn read(load: &Load, name: &str, format: Format, bytes: &[u8], cx: &dyn Context) -> Result<Vec<Record>> {
    let file = File::open(format, name, bytes)?;
    let (facts, labels) = (Facts::new(&file), labels::read(load, &file, cx)?);
    let sources = sources(load, &facts, labels.iter().map(Vec::len).find(|&length| length > 1))?;
    let Source { variable: first, axes, .. } = sources[0];
    let records = axes.records.map_or(1, |records| records.length);
    if let Some((wanted, cells)) =
        load.labels.values().zip(&labels).find(|(_, cells)| ![1, records].contains(&cells.len()))
    {
        let message = format!("`{wanted}` has {} for {}", count(cells.len(), "value"), count(records, "record"));
        return Err(file
            .problem(message)
            .hint("`labels` takes vectors with one value for each record")
            .field("labels")
            .into());
    }

    let (stated, clock) =
        (if load.ignore_time { None } else { facts.rate(first)? }, facts.clock(first, axes.time.length, load));
    let times = clock.map(|clock| facts.times(clock)).transpose()?;
    for Source { variable, .. } in sources[1..].iter().filter(|_| !load.ignore_time) {
        let own = facts
            .clock(variable, axes.time.length, load)
            .filter(|&own| clock.is_none_or(|clock| !std::ptr::eq(own, clock)));
        let is_apart = match own {
            Some(own) => Some(facts.times(own)?.values).as_ref() != times.as_ref().map(|times| &times.values),
            None => false,
        };
        if is_apart || facts.rate(variable)? != stated {
            let message = format!("{} and {} are not sampled at the same times", called(first), called(variable));
            return Err(file.problem(message).hint(pick::hint(&file)).into());
        }
    }
    let starts = if load.start_time { facts.starts(first, clock)? } else { Vec::new() };
    // As in text, the first column of a table or of a lone matrix may be time without saying so.
    let may_lead = first.rate.is_none() && (file.is_table() && load.variables.is_empty() || sources.len() == 1);

    let record = |at: usize| {
        cx.proceed()?;
        let mut all = Vec::new();
        for source in &sources {
            let column = |(channel, heading): (usize, &Channel)| Column {
                heading: heading.clone(),
                values: source.channel(at, channel, |x| x as f32),
            };
            all.extend(source.headings.iter().enumerate().map(column));
        }
        let leading = || {
            let unit = time::seconds_in(&sources[0].headings[0].unit);
            Some(Times { values: sources[0].channel(at, 0, |x| x)?, unit, is_declared: false })
        };
        let name = if axes.records.is_some() { format!("{name}#{at}") } else { name.to_owned() };
        let place = |sample: usize| match clock.and_then(|clock| clock.lines.get(sample)) {
            Some(line) => format!("{name}:{line}"),
            None => format!("{name}, sample {sample}"),
        };
        let columns = Columns {
            name: &name,
            times: times.clone().or_else(|| (may_lead && all.len() > 1).then(leading)?),
            columns: all,
            stated,
            start: starts.get(at).filter(|_| starts.len() == records).cloned(),
            naming: if sources.iter().all(|source| source.headings[0].name.is_empty()) {
                Naming::None
            } else if load.variables.is_empty() {
                Naming::Fixed
            } else {
                Naming::Picked
            },
            place: Box::new(place),
        };
        let mut record = columns.into_record(load, cx)?;
        require_finite(&record, &name)?;
        record.number = axes.records.map(|_| at);
        record.labels = labels.iter().map(|cells| cells[at.min(cells.len() - 1)].clone()).collect();
        Ok(record)
    };
    (0..records).map(record).collect()
}

fn require_finite(record: &Record, name: &str) -> std::result::Result<(), Problem> {
    if record.values.iter().fold(true, |all, x| all & x.is_finite()) {
        return Ok(());
    }
    let at = record.values.iter().take_while(|x| x.is_finite()).count();
    let samples = record.values.len() / record.channels.len();
    let (sample, channel) = (at % samples, &record.channels[at / samples].name);
    let what = if record.values[at].is_nan() { "missing or NaN" } else { "infinite in single precision" };
    Err(Problem::new(format!("{name}: sample {sample} (counting from 0) of `{channel}` is {what}"))
        .hint("mend it, list the other channels under `channels`, or leave the file out with `exclude`"))
}

/// What a variable holds, in a word or two.
pub fn content<'v>(variable: &'v Variable) -> &'v str {
    match &variable.kind {
        Kind::Numbers => "numbers",
        Kind::Times => "times",
        Kind::Text => "text",
        Kind::Other(what) => what,
    }
}

/// What a file holds, for a message.
fn inventory(file: &File) -> String {
    let item = |variable: &Variable| match &*size(variable) {
        "" => format!("{} ({})", called(variable), content(variable)),
        size => format!("{} ({size}, {})", called(variable), content(variable)),
    };
    let listed = listing(file.variables.iter().filter(|variable| !variable.is_attribute).map(item));
    if listed.is_empty() { "nothing".into() } else { listed }
}
