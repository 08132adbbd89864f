//! What other variables say about a signal: its rate, its times, its start, and its channels' names and units.
//! They are known by their names, and looked for among its attributes, then beside it, then further out.

use std::collections::HashMap;

use shmake_core::Problem;
use shmake_data::Channel;
use shmake_formats::{Format, Kind, Start, Values, Variable};

use super::{File, called, is_vector};
use crate::columns::{self, heading};
use crate::load::Load;
use crate::time::{self, Clock, Times};

type Result<T> = std::result::Result<T, Problem>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Fact {
    Rate,
    Step,
    Start,
    Names,
    Units,
    Clock,
}

fn fact(variable: &Variable) -> Option<Fact> {
    let name: String = variable.name.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect();
    let (is_number, is_text) = (variable.kind == Kind::Numbers && variable.count() == 1, variable.kind == Kind::Text);
    Some(match name.strip_suffix("hz").unwrap_or(&name) {
        "fs" | "sr" | "rate" | "srate" | "sfreq" | "fsample" | "samplerate" | "samplingrate" | "samplefrequency"
        | "samplingfrequency" | "samplingfreq"
            if is_number =>
        {
            Fact::Rate
        }
        "dt" | "deltat" | "timestep" | "tinterval" | "sampleinterval" | "samplinginterval" | "samplingperiod"
            if is_number =>
        {
            Fact::Step
        }
        "start" | "starttime" | "startdatetime" | "t0" => Fact::Start,
        "time" | "timestamp" | "datetime" | "date" if variable.count() == 1 && variable.kind != Kind::Numbers => {
            Fact::Start
        }
        "channels" | "channelnames" | "names" | "columns" if is_text => Fact::Names,
        "unit" | "units" if is_text => Fact::Units,
        _ if is_clock(variable) => Fact::Clock,
        _ => return None,
    })
}

/// Whether a variable says something of the others, and is neither a signal nor a label.
pub fn is_fact(variable: &Variable) -> bool {
    fact(variable).is_some()
}

/// The seconds in a time vector's unit, if it is known, for a variable that is named like one.
fn named_time(variable: &Variable) -> Option<Option<f64>> {
    let mut named = heading(&variable.name);
    if named.unit.is_empty() {
        named.unit.clone_from(&variable.unit);
    }
    time::named_time(&named)
}

pub fn is_clock(variable: &Variable) -> bool {
    is_vector(variable)
        && (variable.kind == Kind::Times
            || (!matches!(variable.kind, Kind::Other(_)) && named_time(variable).is_some()))
}

pub struct Facts<'v, 'a> {
    pub file: &'v File<'a>,
    by_scope: HashMap<(&'v str, Fact), Vec<&'v Variable<'a>>>,
}

impl<'v, 'a> Facts<'v, 'a> {
    pub fn new(file: &'v File<'a>) -> Self {
        let mut by_scope: HashMap<_, Vec<_>> = HashMap::new();
        for variable in &file.variables {
            fact(variable).inspect(|&fact| by_scope.entry((&*variable.scope, fact)).or_default().push(variable));
        }
        Facts { file, by_scope }
    }

    /// The variables that give one of `facts` and that `fit`, in the nearest scope that has any.
    fn nearest(&self, signal: &Variable, facts: &[Fact], fit: impl Fn(&Variable) -> bool) -> Vec<&'v Variable<'a>> {
        let (own, by_scope): (_, &HashMap<(&str, Fact), _>) = (format!("{}/", signal.path()), &self.by_scope);
        let ends = signal.scope.rmatch_indices(['/', '.']).map(|(at, _)| at + 1).chain([0]);
        let within = |scope: &str| -> Vec<&'v Variable<'a>> {
            let all = facts.iter().filter_map(|&fact| by_scope.get(&(scope, fact))).flatten();
            all.copied().filter(|variable| fit(variable) && !std::ptr::addr_eq(*variable, signal)).collect()
        };
        [own.len()]
            .into_iter()
            .chain(ends)
            .map(|end| within(&own[..end]))
            .find(|found| !found.is_empty())
            .unwrap_or_default()
    }

    /// The rate that the file states, to the 12 digits that survive taking a step's inverse.
    pub fn rate(&self, signal: &Variable) -> Result<Option<f64>> {
        let (mut rate, mut source) = (signal.rate, None);
        for variable in self.nearest(signal, &[Fact::Rate, Fact::Step], |_| signal.rate.is_none()) {
            let stored = self.file.numbers(variable)?[0];
            // A step of 0.01 that was stored in single precision is still 0.01.
            let x = time::shortest(stored);
            let said = if fact(variable) == Some(Fact::Step) { x.recip() } else { x };
            if !(said.is_finite() && said > 0.0) {
                continue;
            }
            if let Some((_, other)) = rate.zip(source).filter(|(rate, _)| !time::agree(*rate, said)) {
                let message = format!("{} and {} state different rates", called(other), called(variable));
                return Err(self.file.problem(message).hint("give `rate` and `ignore_time: true`"));
            }
            if rate.is_none() {
                (rate, source) = (Some(said), Some(variable));
            }
        }
        Ok(rate.map(|rate| format!("{rate:.11e}").parse().unwrap_or(rate)))
    }

    /// The vector that holds the times of a signal's samples.
    pub fn clock(&self, signal: &Variable, samples: usize, load: &Load) -> Option<&'v Variable<'a>> {
        let is_signal = |variable: &Variable| load.channels.contains(&variable.name);
        self.nearest(signal, &[Fact::Clock], |variable| variable.count() == samples && !is_signal(variable))
            .first()
            .copied()
    }

    pub fn times(&self, clock: &Variable<'a>) -> Result<Times> {
        let Values::Text(cells) = self.file.values(clock)? else {
            let attribute = self.texts(clock, Fact::Units, 1, true)?.and_then(|unit| time::seconds_in(&unit[0]));
            let unit = if clock.kind == Kind::Times { Some(1.0) } else { named_time(clock).flatten().or(attribute) };
            return Ok(Times { values: self.file.numbers(clock)?, unit, is_declared: true });
        };
        let mut reader = Clock::default();
        let seconds = |(at, cell): (usize, &String)| {
            let message = || format!("sample {at} of {} is not a time of day", called(clock));
            reader.seconds(cell).ok_or_else(|| self.file.problem(message()).hint("save the times as numbers"))
        };
        Ok(Times {
            values: cells.iter().enumerate().map(seconds).collect::<Result<_>>()?,
            unit: Some(1.0),
            is_declared: true,
        })
    }

    /// When the signal starts, or each of its records.
    pub fn starts(&self, signal: &Variable, clock: Option<&Variable<'a>>) -> Result<Vec<Start>> {
        if let Some(start) = &signal.start {
            return Ok(vec![start.clone()]);
        }
        if let Some(Values::Text(cells)) = clock.map(|clock| self.file.values(clock)).transpose()? {
            return Ok(vec![Start::Spelled(cells[0].clone())]);
        }
        let found = self.nearest(signal, &[Fact::Start], |variable| !matches!(variable.kind, Kind::Other(_)));
        let Some(variable) = found.first() else { return Ok(Vec::new()) };
        Ok(match self.file.values(variable)? {
            Values::Text(cells) => cells.iter().cloned().map(Start::Spelled).collect(),
            Values::Numbers(_) => {
                self.file.numbers(variable)?.into_iter().map_while(time::absolute).map(Start::Seconds).collect()
            }
        })
    }

    fn texts(&self, signal: &Variable, fact: Fact, count: usize, only_own: bool) -> Result<Option<&'v [String]>> {
        let found = self.nearest(signal, &[fact], |variable| {
            variable.count() == count && (!only_own || variable.scope.len() > signal.scope.len())
        });
        Ok(match found.first().map(|variable| self.file.values(variable)).transpose()? {
            Some(Values::Text(texts)) => Some(&texts[..count]),
            _ => None,
        })
    }

    /// The headings of a signal's `count` channels. A lone matrix without names has none, like text without a header.
    pub fn headings(&self, signal: &Variable, name: &str, count: usize, is_alone: bool) -> Result<Vec<Channel>> {
        let names = self.texts(signal, Fact::Names, count, !is_alone)?;
        let units = self.texts(signal, Fact::Units, count, false)?.or(self.texts(signal, Fact::Units, 1, false)?);
        let is_headed = self.file.is_table() || self.file.format == Format::Hdf5;
        let channel = |at: usize| {
            let mut channel = match names {
                Some(names) => heading(&names[at]),
                None if name.is_empty() || (is_alone && !is_vector(signal)) => Channel::new("", ""),
                None if count > 1 => Channel::new(format!("{name}_{}", at + 1), ""),
                None if is_headed => heading(name),
                None => Channel::new(name, ""),
            };
            let unit = units.map_or(&signal.unit, |units| &units[at.min(units.len() - 1)]);
            if !unit.is_empty() {
                channel.unit = columns::unit(unit).to_owned();
            }
            channel
        };
        Ok((0..count).map(channel).collect())
    }
}
