//! Times in files, and the sampling rate that a column of them shows.

use shmake_core::Problem;
use shmake_data::Channel;

pub use crate::calendar::{instant, instants, spelled};

/// A step this much longer than the usual one is a gap.
const GAP: f64 = 1.5;
/// How far a given rate may be from the time column's.
const RATE_TOLERANCE: f64 = 0.01;
const DAY: f64 = 86_400.0;
/// The years from 1980 to 2100, in seconds since 1970.
const RECENT: std::ops::Range<f64> = 3.15e8..4.1e9;
const UNEVEN_HINT: &str =
    "mend or `exclude` the file; or give `rate` and `ignore_time: true` to take the samples as evenly spaced";

#[derive(Clone)]
pub struct Times {
    pub values: Vec<f64>,
    /// Seconds in one unit of `values`, if the file says.
    pub unit: Option<f64>,
    /// Whether the column's name or form says that it is time.
    pub is_declared: bool,
}

/// Whether two rates are one, as far as clocks and rounding allow.
pub fn agree(rate: f64, other: f64) -> bool {
    (other / rate - 1.0).abs() <= RATE_TOLERANCE
}

/// The decimal that a fraction stood for, if it has passed through single precision.
pub fn shortest(x: f64) -> f64 {
    if x.fract() != 0.0 && f64::from(x as f32) == x { (x as f32).to_string().parse().unwrap_or(x) } else { x }
}

/// The seconds since 1970 that a large number stands for: such seconds or thousandths of them, or MATLAB's days.
pub fn absolute(x: f64) -> Option<f64> {
    let readings = [x, x / 1e3, x / 1e6, x / 1e9, (x - 719_529.0) * DAY];
    readings.into_iter().find(|seconds| RECENT.contains(seconds))
}

pub fn seconds_in(unit: &str) -> Option<f64> {
    Some(match unit.to_lowercase().as_str() {
        "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "ms" | "msec" | "millis" | "milliseconds" => 1e-3,
        "us" | "µs" | "μs" | "usec" | "micros" | "microseconds" => 1e-6,
        "ns" | "nanoseconds" => 1e-9,
        "min" | "minutes" => 60.0,
        "h" | "hours" => 3600.0,
        "d" | "days" => DAY,
        _ => return None,
    })
}

/// If the heading names time (`t`, `Time [ms]`, `time_s`, `seconds`), the seconds in its unit if it has one.
pub fn named_time(heading: &Channel) -> Option<Option<f64>> {
    let name = heading.name.to_lowercase();
    let mut words: Vec<&str> = name.split(['_', ' ', '-', '/', '.']).filter(|word| !word.is_empty()).collect();
    let suffix = words.last().filter(|word| words.len() > 1 || word.len() > 3).and_then(|word| seconds_in(word));
    words.truncate(words.len() - usize::from(suffix.is_some()));
    let unit = seconds_in(&heading.unit).or(suffix);
    let is_time = match &*words.concat() {
        "time" | "times" | "timestamp" | "datetime" | "elapsed" | "elapsedtime" | "zeit" | "temps" | "tiempo" => true,
        // `T [degC]` is a temperature, and so is a bare `T` often enough.
        "t" => unit.is_some() || (heading.name == "t" && heading.unit.is_empty()),
        "" => suffix.is_some(),
        _ => false,
    };
    is_time.then_some(unit)
}

pub fn is_month(word: &str) -> bool {
    crate::calendar::month(word).is_some()
}

/// Whether a cell is like `2024-01-31`, `31.1.24` or `Jan 31, 2024`.
pub fn is_date(cell: &str) -> bool {
    if cell.len() < 6 || cell.contains([';', '\t']) {
        return false;
    }
    let is_part = |part: &&str| part.trim_end_matches([',', '.']).parse::<u16>().is_ok() || is_month(part);
    let marks = ['-', '/', '.', ' '].into_iter().filter(|&mark| mark != ' ' || cell.split(' ').any(is_month));
    marks.into_iter().any(|mark| cell.split(mark).filter(is_part).count() == 3)
}

/// Reads times of day, with or without a date, into seconds. Dates are only compared, so their spelling
/// does not matter: each new one is the next day.
#[derive(Clone, Default)]
pub struct Clock {
    date: Option<String>,
    /// The last cell's [`trailing`] numbers.
    trailing: String,
    days: f64,
    last: f64,
    /// The last cell up to its seconds, and the time of day at that minute.
    minute: (String, f64),
}

/// What follows a time of day after a space, from its first digit, unless that is a date. It may be a zone or a year,
/// which stay the same from row to row, but not a sample.
fn trailing(cell: &str) -> &str {
    let after = cell.split_once(':').and_then(|(_, after)| after.split_once(char::is_whitespace));
    let after = after.map(|(_, after)| after).filter(|after| !is_date(after.trim()));
    after.and_then(|after| after.get(after.find(|c: char| c.is_ascii_digit())?..)).unwrap_or("")
}

impl Clock {
    /// The date before `hh:mm:ss.fff`, and the seconds since midnight.
    pub fn split(cell: &str) -> Option<(&str, f64)> {
        Clock::parts(cell).map(|(date, minute, seconds, _)| (date, minute + seconds))
    }

    /// The date, the time of day at the full minute, the seconds, and the text before them if nothing follows them.
    fn parts(cell: &str) -> Option<(&str, f64, f64, &str)> {
        let (before, after) = cell.split_once(':')?;
        let date = before.trim_end_matches(|c: char| c.is_ascii_digit());
        let (minutes, rest) = after.split_once(':').unwrap_or((after, "0"));
        let (seconds, suffix) =
            rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.' && c != ',').unwrap_or(rest.len()));
        let hours: f64 = before[date.len()..].parse().ok().filter(|_| !trailing(cell).contains(['.', ',']))?;
        let hours = match suffix.trim() {
            half if half.eq_ignore_ascii_case("am") => hours % 12.0,
            half if half.eq_ignore_ascii_case("pm") => hours % 12.0 + 12.0,
            _ => hours,
        };
        let stem = if suffix.is_empty() && after.contains(':') { &cell[..cell.len() - rest.len()] } else { "" };
        let minute = 3600.0 * hours + 60.0 * f64::from(minutes.parse::<u8>().ok()?);
        Some((date, minute, seconds.replace(',', ".").parse().ok()?, stem))
    }

    /// The quick way for a cell that differs from the last one only in its seconds.
    #[inline]
    pub fn within_minute(&mut self, cell: &str) -> Option<f64> {
        let (stem, minute) = &self.minute;
        let rest = cell
            .as_bytes()
            .strip_prefix(stem.as_bytes())
            .filter(|rest| !stem.is_empty() && (1..16).contains(&rest.len()))?;
        let (mut whole, mut divisor) = (0, None);
        for &byte in rest {
            match (byte, divisor) {
                (b'0'..=b'9', _) => {
                    (whole, divisor) = (10 * whole + i64::from(byte - b'0'), divisor.map(|n: i64| 10 * n))
                }
                (b'.' | b',', None) if rest.len() > 1 => divisor = Some(1),
                _ => return None,
            }
        }
        self.last = minute + whole as f64 / divisor.unwrap_or(1) as f64;
        Some(self.days * DAY + self.last)
    }

    pub fn seconds(&mut self, cell: &str) -> Option<f64> {
        let (date, minute, seconds, stem) = Clock::parts(cell)?;
        let seconds = minute + seconds;
        if self.date.as_deref() != Some(date) {
            self.days += f64::from(self.date.replace(date.to_owned()).is_some());
            trailing(cell).clone_into(&mut self.trailing);
        } else if trailing(cell) != self.trailing {
            return None;
        } else if date.is_empty() && seconds < self.last - DAY / 2.0 {
            self.days += 1.0;
        }
        stem.clone_into(&mut self.minute.0);
        (self.last, self.minute.1) = (seconds, minute);
        Some(self.days * DAY + seconds)
    }
}

fn median_step<T: Copy + Into<f64>>(values: &[T]) -> f64 {
    let mut steps: Vec<f64> = values.array_windows().map(|&[a, b]| b.into() - a.into()).collect();
    let middle = (steps.len() - 1) / 2;
    *steps.select_nth_unstable_by(middle, f64::total_cmp).1
}

/// Whether values rise like a time column, a few gaps apart.
pub fn rises_evenly<T: Copy + Into<f64>>(values: &[T]) -> bool {
    let steps = || values.array_windows().map(|&[a, b]| b.into() - a.into());
    if values.len() < 3 || steps().filter(|&step| step <= 0.0).nth(values.len() / 20).is_some() {
        return false;
    }
    let usual = median_step(values);
    let tolerance = if values.len() < 30 { 0.01 } else { 0.4 };
    steps().filter(|step| (step - usual).abs() > tolerance * usual).count() <= values.len() / 10
}

impl Times {
    /// The first time in seconds since 1970, if it is that kind of time.
    pub fn start(&self) -> Option<f64> {
        let first = *self.values.first()?;
        match self.unit {
            // A spreadsheet's days, or MATLAB's.
            Some(DAY) => Some((first - 25_569.0) * DAY).filter(|seconds| RECENT.contains(seconds)).or(absolute(first)),
            Some(unit) => Some(first * unit).filter(|seconds| RECENT.contains(seconds)),
            None => absolute(first).filter(|_| first >= 1e9),
        }
    }

    /// The rate in hertz. `place` says where a sample stands in the file `name`.
    pub fn rate(&self, given: Option<f64>, name: &str, place: &dyn Fn(usize) -> String) -> Result<f64, Problem> {
        let problem = |message: String| Problem::new(format!("{name}: {message}"));
        if self.values.len() < 2 {
            return given.ok_or_else(|| problem("one sample shows no rate".into()).hint("give `rate`"));
        }
        let (step, uncertainty) = self.step(place)?;
        // Counts since 1970 tell their unit by their size.
        let by_size = [(1e17, 1e-9), (1e14, 1e-6), (1e11, 1e-3)].into_iter().find(|(size, _)| self.values[0] > *size);
        let unit = self.unit.or(by_size.map(|(_, unit)| unit));
        let rate = |unit: f64| simplest(1.0 / (step * unit), uncertainty);
        let is_counter = unit.is_none() && step == 1.0;
        // A spreadsheet counts days from 1900, and MATLAB from the year 0.
        let may_be_days = [25e3..75e3, 7.2e5..7.7e5].iter().any(|days| days.contains(&self.values[0])) && step < 1e-3;
        let may_be_ticks = self.values[0] < 1e9 && step > 1.0 && self.values.iter().all(|time| time.fract() == 0.0);
        match given {
            None if unit.is_none() && (may_be_days || may_be_ticks) => {
                let (other, short) = if may_be_days { ("days", "d") } else { ("milliseconds", "ms") };
                Err(problem(format!("the time column has no unit, and may count seconds or {other}"))
                    .hint(format!("give `rate`, or head the column `time [s]` or `time [{short}]`")))
            }
            None if is_counter && !self.is_declared => {
                Err(problem("the first column counts up by 1, which may be samples or seconds".into())
                    .hint("give `rate`"))
            }
            None => Ok(rate(unit.unwrap_or(1.0))),
            Some(given) => {
                let units = unit.map_or(vec![1.0, 1e-3, 1e-6, DAY], |unit| vec![unit]);
                if is_counter
                    || units.iter().any(|&unit| (rate(unit) / given - 1.0).abs() <= RATE_TOLERANCE.max(uncertainty))
                {
                    return Ok(given);
                }
                let (column, mend) = match self.is_declared {
                    true => ("time column", "or add `ignore_time: true`"),
                    false => ("first column", "or list that column under `channels` if it is a signal"),
                };
                let message = format!("`rate` is {given} Hz, but the {column} shows {} Hz", rate(units[0]));
                Err(problem(message).hint(format!("remove `rate`, {mend}")).field("rate"))
            }
        }
    }

    /// The mean step, and how uncertain rounding and jitter leave it, as a share.
    fn step(&self, place: &dyn Fn(usize) -> String) -> Result<(f64, f64), Problem> {
        let times = &self.values;
        let span = times[times.len() - 1] - times[0];
        let (mean, usual) = (span / (times.len() - 1) as f64, median_step(times));
        let offset = |at: usize| (times[at] - times[0] - at as f64 * mean).abs();
        let farthest = (0..times.len()).max_by(|&a, &b| offset(a).total_cmp(&offset(b))).expect("there are two times");
        let odd: Vec<usize> = (1..times.len())
            .filter(|&at| !(times[at] > times[at - 1] && times[at] - times[at - 1] <= GAP * usual))
            .collect();
        // At 800 Hz, times rounded to milliseconds step by 1, 1, 1, 2: often, and without leaving the line.
        let is_rounding = odd.len() > (times.len() / 50).max(2) && offset(farthest) <= usual.min(mean) && span > 0.0;

        let uneven = |at: usize, message: String| Problem::new(format!("{}: {message}", place(at))).hint(UNEVEN_HINT);
        if let Some(&at) = odd.first().filter(|_| !is_rounding) {
            let (from, to) = (times[at - 1], times[at]);
            return Err(match to > from {
                true => uneven(
                    at,
                    format!(
                        "there is a gap in time, from {from} to {to}, where the usual step is {}",
                        simplest(usual, 1e-3)
                    ),
                ),
                false => uneven(at, format!("time does not rise: {to} follows {from}")),
            });
        }
        if offset(farthest) > (2.0 * mean).max(0.01 * span) {
            return Err(uneven(farthest, "the time step changes around here".into()));
        }
        let float_error = 4.0 * f64::EPSILON * times[0].abs();
        Ok((mean, ((2.0 * offset(farthest) + float_error) / span).max(1e-7)))
    }
}

/// The number with the fewest digits within a share `uncertainty` of `x`, so that files of one rate agree.
fn simplest(x: f64, uncertainty: f64) -> f64 {
    let rounded = (0..17).filter_map(|digits| format!("{x:.digits$e}").parse::<f64>().ok());
    rounded.into_iter().find(|near| (near - x).abs() <= uncertainty.min(RATE_TOLERANCE) * x.abs()).unwrap_or(x)
}
