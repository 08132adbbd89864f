//! From the columns of any file to a record: which is time, and which are channels.

use shmake_core::{Problem, listing};
use shmake_data::Channel;

use crate::load::Load;
use crate::time::{self, Times};

pub struct Column {
    /// `None` if the file has no header.
    pub heading: Option<Channel>,
    /// `None` if the column holds text, or was not asked for.
    pub values: Option<Vec<f32>>,
}

pub struct Columns<'a> {
    /// The file, for messages.
    pub name: &'a str,
    /// Without those that are known to be times, dates or counters.
    pub columns: Vec<Column>,
    /// A time column, or the first of `columns` in case it is one.
    pub times: Option<Times>,
    /// Where a sample stands in the file, for messages.
    pub place: Box<dyn Fn(usize) -> String + 'a>,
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
        let is_wanted = match &self.columns[0].heading {
            Some(first) => load.channels.iter().any(|wanted| is_named(first, wanted)),
            None => load.channels.len() == self.columns.len(),
        };
        let is_ramp = |column: &Column| column.values.as_ref().is_some_and(|values| time::rises_evenly(values));
        !is_wanted && time::rises_evenly(&times.values) && !self.columns[1..].iter().all(is_ramp)
    }

    /// The channels, the rate and the values as `[channel, sample]`.
    pub fn into_record(mut self, load: &Load) -> Result<(Vec<Channel>, f64, Vec<f32>), Problem> {
        let times = self.times.take().filter(|times| times.is_declared || self.first_is_time(load, times));
        if times.as_ref().is_some_and(|times| !times.is_declared) {
            self.columns.remove(0);
        }
        let rate = match (times, load.rate) {
            (Some(times), given) if !load.ignore_time => times.rate(given, self.name, &self.place)?,
            (_, Some(rate)) => rate,
            (_, None) => {
                return Err(self
                    .problem("there is no time column")
                    .hint("give the sampling rate in hertz: `rate: 100`"));
            }
        };

        let is_unnamed = self.columns.iter().all(|column| column.heading.is_none());
        let name = |(at, column): (usize, &Column)| {
            column.heading.clone().unwrap_or_else(|| Channel::new(format!("ch{}", at + 1), ""))
        };
        let found: Vec<Channel> = self.columns.iter().enumerate().map(name).collect();
        let is_found = |wanted: &String| found.iter().any(|column| is_named(column, wanted));
        let picked: Vec<(usize, Channel)> = if load.channels.is_empty() {
            found.iter().cloned().enumerate().collect()
        } else if is_unnamed && load.channels.len() == found.len() && !load.channels.iter().all(is_found) {
            load.channels.iter().map(|name| heading(name)).enumerate().collect()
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
                    .hint(format!("take only the signals: `channels: [{}]`", listing(others)))
            };
            values.extend_from_slice(self.columns[*at].values.as_ref().ok_or_else(text)?);
        }
        Ok((picked.into_iter().map(|(_, channel)| channel).collect(), rate, values))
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
                Err(Problem { message: format!("{}: {}", self.name, problem.message), ..problem }.field("channels"))
            }
            _ => Err(self.problem(&format!("two columns are named `{wanted}`")).hint("rename one")),
        }
    }
}
