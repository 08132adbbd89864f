//! From the columns of any file to a record: which is time, and which are channels.

use shmake_core::{Context, Problem};
use shmake_data::{Channel, Value};
use shmake_formats::Start;

use crate::load::Load;
use crate::time::{self, Times};

pub struct Column {
    pub heading: Channel,
    /// `None` if the column holds text, or was not asked for.
    pub values: Option<Vec<f32>>,
}

/// What a file's headings are worth.
#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    /// The columns have no names, and are numbered.
    None,
    /// They are those of variables that the study has picked, and may name otherwise.
    Picked,
    Fixed,
}

pub struct Columns<'a> {
    /// The file, for messages.
    pub name: &'a str,
    /// Without those that are known to be times, dates or counters.
    pub columns: Vec<Column>,
    pub naming: Naming,
    /// A time column, or the first of `columns` in case it is one.
    pub times: Option<Times>,
    /// The rate that the file states.
    pub stated: Option<f64>,
    pub start: Option<Start>,
    /// Where a sample stands in the file, for messages.
    pub place: Box<dyn Fn(usize) -> String + 'a>,
}

pub struct Record {
    pub channels: Vec<Channel>,
    pub rate: f64,
    /// `[channel, sample]`
    pub values: Vec<f32>,
    pub start: Option<Start>,
    /// Its position, if its file holds an array of records.
    pub number: Option<usize>,
    /// Those that the file holds.
    pub labels: Vec<Value>,
}

impl Record {
    /// As `2024-01-31T14:30:00`.
    pub fn start_time(&self, day_first: Option<bool>) -> Result<String, Problem> {
        let seconds = match &self.start {
            Some(Start::Spelled(text)) => Some(time::instant(text, day_first)?),
            Some(Start::Seconds(seconds)) => Some(*seconds),
            None => None,
        };
        seconds.and_then(time::spelled).ok_or_else(|| {
            Problem::new("the file does not say when the record starts")
                .hint("remove `start_time`, and capture the time from the file's name or list it in an `index`")
        })
    }
}

/// A problem in the file `name`.
pub fn within(name: &str, problem: Problem) -> Problem {
    Problem { message: format!("{name}: {}", problem.message), ..problem }
}

/// Text as a study would have it, even within `[...]`.
pub fn scalar(text: &str) -> String {
    let is_bare = text.starts_with(|c: char| c.is_alphanumeric() || c == '_')
        && text.chars().all(|c| c.is_alphanumeric() || "_-+./".contains(c))
        && !text.eq_ignore_ascii_case("null");
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() || c == '`' => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    if is_bare { text.to_owned() } else { format!("\"{}\"", text.chars().map(escape).collect::<String>()) }
}

/// Names as a list in a study.
pub fn flow(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!("[{}]", names.into_iter().map(|name| scalar(name.as_ref())).collect::<Vec<_>>().join(", "))
}

/// Splits `accel [g]` or `accel (g)` into name and unit.
pub fn heading(cell: &str) -> Channel {
    let split = |open, close| cell.strip_suffix(close)?.rsplit_once(open).filter(|(name, _)| !name.trim().is_empty());
    let (name, unit) = split('[', ']').or_else(|| split('(', ')')).unwrap_or((cell, ""));
    Channel::new(name.trim(), self::unit(unit))
}

/// A unit as written; `-` stands for none.
pub fn unit(text: &str) -> &str {
    Some(text.trim()).filter(|unit| *unit != "-").unwrap_or("")
}

/// Whether a cell could stand in a row of units.
pub fn is_unit(cell: &str) -> bool {
    const UNITS: &str = "- % g mg gal m/s2 m/s/s cm/s2 mm/s2 m/s mm/s m cm mm um m2 cm2 mm2 m4 cm4 mm4 um/m ue uε ustrain \
        microstrain v mv volts n kn pa hpa kpa mpa gpa n/m2 n/mm2 bar kg kg/m3 t/m3 g/cm3 t/mm3 hz deg ° rad rad/s deg/s °c degc";
    let plain = cell
        .to_lowercase()
        .replace('^', "")
        .replace('²', "2")
        .replace('³', "3")
        .replace('⁴', "4")
        .replace(['µ', 'μ'], "u");
    cell.is_empty()
        || cell.starts_with(['[', '('])
        || time::seconds_in(cell).is_some()
        || UNITS.split(' ').any(|unit| unit == plain)
}

/// Whether an entry of `channels` names this column.
pub fn is_named(column: &Channel, wanted: &str) -> bool {
    let (name, both) = (column.name.to_lowercase(), heading(wanted));
    name == wanted.to_lowercase() || (name == both.name.to_lowercase() && column.unit == both.unit)
}

impl Columns<'_> {
    fn problem(&self, message: &str) -> Problem {
        Problem::new(format!("{}: {message}", self.name))
    }

    /// Whether the first column is time although nothing says so: it alone rises in even steps.
    fn first_is_time(&self, load: &Load, times: &Times) -> bool {
        let is_wanted = match self.naming {
            Naming::None => load.channels.len() == self.columns.len(),
            _ => load.channels.iter().any(|wanted| is_named(&self.columns[0].heading, wanted)),
        };
        let is_ramp = |column: &Column| column.values.as_ref().is_some_and(|values| time::rises_evenly(values));
        !is_wanted && time::rises_evenly(&times.values) && !self.columns[1..].iter().all(is_ramp)
    }

    fn rate(&self, load: &Load, times: Option<&Times>, cx: &dyn Context) -> Result<f64, Problem> {
        let disagree = |what: String| self.problem(&what).hint("give the true `rate`, and `ignore_time: true`");
        match (times, load.rate, self.stated) {
            (_, Some(rate), _) if load.ignore_time => Ok(rate),
            (Some(times), None, Some(stated)) => {
                times.rate(Some(stated), self.name, &self.place).map_err(|problem| match problem.field {
                    Some(_) => disagree(format!("the file states a rate of {stated} Hz, which its times do not show")),
                    None => problem,
                })
            }
            (Some(times), given, _) => times.rate(given, self.name, &self.place),
            (None, Some(rate), Some(stated)) if !time::agree(rate, stated) => {
                let problem = self.problem(&format!("`rate` is {rate} Hz, but the file states {stated} Hz"));
                Err(problem.hint("remove `rate`, or add `ignore_time: true`").field("rate"))
            }
            (None, Some(rate), _) => Ok(rate),
            (None, None, Some(stated)) => {
                // As where 1024 Hz is written as 0.000977 s.
                let step = stated.recip();
                if stated > 100.0 && (stated * 10.0).fract() != 0.0 && (step * 1e6 - (step * 1e6).round()).abs() < 1e-6
                {
                    cx.caution(&format!("the rate, {stated:.2} Hz, comes from a time step of {step:.6} s that may be rounded; if you know it better, give `rate`"));
                }
                Ok(stated)
            }
            (None, None, None) => Err(self
                .problem("there is no time column, and no stated rate")
                .hint("give the sampling rate in hertz: `rate: 100`")),
        }
    }

    pub fn into_record(mut self, load: &Load, cx: &dyn Context) -> Result<Record, Problem> {
        let times = self.times.take().filter(|times| times.is_declared || self.first_is_time(load, times));
        if times.as_ref().is_some_and(|times| !times.is_declared) {
            self.columns.remove(0);
        }
        let rate = self.rate(load, times.as_ref(), cx)?;

        let name = |(at, column): (usize, &Column)| match self.naming {
            Naming::None => Channel::new(format!("ch{}", at + 1), &column.heading.unit),
            _ => column.heading.clone(),
        };
        let found: Vec<Channel> = self.columns.iter().enumerate().map(name).collect();
        let is_found = |wanted: &String| found.iter().any(|column| is_named(column, wanted));
        let is_renamed = load.channels.len() == found.len()
            && match self.naming {
                Naming::None => !load.channels.iter().all(is_found),
                Naming::Picked => !load.channels.iter().any(is_found),
                Naming::Fixed => false,
            };
        let picked: Vec<(usize, Channel)> = if load.channels.is_empty() {
            found.iter().cloned().enumerate().collect()
        } else if is_renamed {
            let rename = |(name, found): (&String, &Channel)| match heading(name) {
                named if named.unit.is_empty() => Channel::new(named.name, &found.unit),
                named => named,
            };
            load.channels.iter().zip(&found).map(rename).enumerate().collect()
        } else {
            load.channels.iter().map(|wanted| self.pick(&found, wanted)).collect::<Result<_, _>>()?
        };

        if picked.is_empty() {
            return Err(self.problem("there is no column besides time").hint("leave the file out with `exclude`"));
        }
        let mut names = std::collections::HashSet::new();
        if let Some((_, twice)) = picked.iter().find(|(_, channel)| !names.insert(&channel.name)) {
            return Err(self
                .problem(&format!("two columns are named `{}`", twice.name))
                .hint("rename one, or list the others under `channels`"));
        }
        let mut values =
            Vec::with_capacity(self.columns.iter().filter_map(|column| Some(column.values.as_ref()?.len())).sum());
        for (at, channel) in &picked {
            let others = found
                .iter()
                .zip(&self.columns)
                .filter(|(_, column)| column.values.is_some())
                .map(|(channel, _)| &channel.name);
            let text = || {
                self.problem(&format!("the column `{}` holds no numbers", channel.name))
                    .hint(format!("take only the signals: `channels: {}`", flow(others)))
            };
            values.extend_from_slice(self.columns[*at].values.as_ref().ok_or_else(text)?);
        }
        let start = self.start.or_else(|| times?.start().map(Start::Seconds));
        let channels = picked.into_iter().map(|(_, channel)| channel).collect();
        Ok(Record { channels, rate, values, start, number: None, labels: Vec::new() })
    }

    /// The column that `wanted` names, under the study's spelling so that all files agree.
    fn pick(&self, found: &[Channel], wanted: &str) -> Result<(usize, Channel), Problem> {
        let mut named: Vec<usize> = (0..found.len()).filter(|&at| is_named(&found[at], wanted)).collect();
        if named.iter().any(|&at| found[at].name == wanted) {
            named.retain(|&at| found[at].name == wanted);
        }
        match named[..] {
            [at] => {
                let name = if found[at].name.to_lowercase() == wanted.to_lowercase() {
                    wanted.to_owned()
                } else {
                    heading(wanted).name
                };
                Ok((at, Channel::new(name, &found[at].unit)))
            }
            [] => {
                let problem =
                    Problem::unknown("channel", wanted, &found.iter().map(|channel| &channel.name).collect::<Vec<_>>());
                Err(within(self.name, problem).field("channels"))
            }
            _ => Err(self.problem(&format!("two columns are named `{wanted}`")).hint("rename one")),
        }
    }
}
