//! Dates and times of day, however they are spelled, as seconds since 1970.

use std::sync::LazyLock;

use chrono::{DateTime, NaiveDate};
use regex::Regex;
use shmake_core::Problem;

use crate::delimited::quoted;

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// Where the year, the month and the day stand among a date's three parts.
type Order = [usize; 3];
const YEAR_FIRST: Order = [0, 1, 2];
const DAY_FIRST: Order = [2, 1, 0];
const MONTH_FIRST: Order = [2, 0, 1];

static SPELLING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?ix)^ (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
        (?: ([0-9]{4})([0-9]{2})([0-9]{2})
          | ([0-9]{1,4}|[a-z]{3,9}) [-/._\ ]+ ([0-9]{1,2}|[a-z]{3,9}) [-/._,\ ]+ ([0-9]{4}|[0-9]{1,2}) )
        (?: ([-t_,\ ]*) ([0-9]{1,2}) [-:._h]? ([0-9]{2}) (?: [-:._m]? ([0-9]{2}(?:[.,][0-9]+)?) )? \ *(am|pm)?
            \ *(?:z|utc|gmt)? (?: ([-+])([0-9]{2}):?([0-9]{2})? )? )? $";
    Regex::new(pattern).expect("the pattern is valid")
});

pub fn month(word: &str) -> Option<u32> {
    let start = word.get(..3)?;
    MONTHS.iter().position(|month| start.eq_ignore_ascii_case(month)).map(|at| at as u32 + 1)
}

/// What a cell means if its date is in each of the three orders.
fn readings(cell: &str) -> Option<[Option<f64>; 3]> {
    let found = SPELLING.captures(cell.trim())?;
    let text = |at: usize| found.get(at).map_or("", |part| part.as_str());
    let number = |at: usize| text(at).replace(',', ".").parse().unwrap_or(0.0);
    let is_packed = !text(1).is_empty();
    let parts = if is_packed { [1, 2, 3] } else { [4, 5, 6] }.map(text);
    if !is_packed && !text(8).is_empty() && text(7).is_empty() {
        return None;
    }
    let hours: f64 = match &*text(11).to_lowercase() {
        "" => number(8),
        half => number(8) % 12.0 + if half == "pm" { 12.0 } else { 0.0 },
    };
    let zone = (3600.0 * number(13) + 60.0 * number(14)) * if text(12) == "-" { -1.0 } else { 1.0 };
    let seconds = 3600.0 * hours + 60.0 * number(9) + number(10);
    if seconds > 86_400.0 || number(9) >= 60.0 || number(10) >= 61.0 {
        return None;
    }
    let has_name = parts.iter().any(|part| month(part).is_some());
    let has_dots = !is_packed && cell[..].contains(&format!("{}.{}.", parts[0], parts[1]));
    Some([YEAR_FIRST, DAY_FIRST, MONTH_FIRST].map(|order| {
        let [year, name, day] = order.map(|at| parts[at]);
        // Nobody writes `12.31.2024`, or `24-Jan-31` for a day in 2024.
        let is_odd = match order {
            YEAR_FIRST => year.len() == 2 && (has_name || has_dots || cell.contains('/')),
            MONTH_FIRST => has_dots,
            _ => false,
        };
        let year = match (year.len(), year.parse::<i32>().ok()?) {
            (4, year) => year,
            (2, year) => year + if year < 69 { 2000 } else { 1900 },
            _ => return None,
        };
        let date = NaiveDate::from_ymd_opt(year, month(name).or(name.parse().ok())?, day.parse().ok()?)?;
        (!is_odd && day.len() <= 2)
            .then(|| date.and_time(Default::default()).and_utc().timestamp() as f64 + seconds - zone)
    }))
}

/// Reads a column of dates, with or without times of day, into seconds since 1970. A time without a zone is
/// taken as UTC. All cells together settle whether days or months come first; if they do not, or if one is no
/// date, the error holds that cell's position.
pub fn instants(cells: &[impl AsRef<str>]) -> Result<Vec<f64>, (usize, Problem)> {
    let problem = |at: usize, message: &str| {
        let problem = Problem::new(format!("{} {message}", quoted(cells[at].as_ref())));
        (at, problem.hint("write dates as 2024-01-31 14:30:00"))
    };
    let (mut all, mut possible) = (Vec::with_capacity(cells.len()), [true; 3]);
    for (at, cell) in cells.iter().enumerate() {
        let read = readings(cell.as_ref()).unwrap_or_default();
        let mut meanings = read.iter().flatten();
        let first = *meanings.next().ok_or_else(|| problem(at, "is not a date"))?;
        // `2024-01-31` and `31 Jan 2024` go with any order, and say nothing of the other cells'.
        let is_plain = meanings.next().is_none()
            && (read[0].is_some()
                || cell.as_ref().split(|c: char| !c.is_alphabetic()).any(|word| month(word).is_some()));
        let is_short_iso = is_plain
            && read[0].is_some()
            && cell.as_ref().trim().get(..4).is_none_or(|year| year.parse::<u16>().is_err());
        let read = if is_plain && !is_short_iso { [Some(first); 3] } else { read };
        possible = std::array::from_fn(|order| possible[order] && read[order].is_some());
        if possible == [false; 3] {
            return Err(problem(at, "has its day and month in another order than the dates before it"));
        }
        all.push(read);
    }
    let settle = |(at, read): (usize, &[Option<f64>; 3])| {
        let mut meanings = (0..3).filter(|&order| possible[order]).filter_map(|order| read[order]);
        let first = meanings.next().expect("an order is left");
        if meanings.all(|other| other == first) {
            Ok(first)
        } else {
            Err(problem(at, "may have its day or its month first"))
        }
    };
    all.iter().enumerate().map(settle).collect()
}

/// Reads one date. `day_first` says how to read one such as `02/03/2024`.
pub fn instant(cell: &str, day_first: Option<bool>) -> Result<f64, Problem> {
    let read = readings(cell).unwrap_or_default();
    instants(&[cell]).map(|all| all[0]).or_else(|(_, problem)| match day_first {
        _ if read == [None; 3] => Err(problem),
        Some(day_first) => read[if day_first { 1 } else { 2 }].ok_or(problem),
        None => Err(problem.hint("say which: `day_first: true` or `false`")),
    })
}

/// Seconds since 1970 as `2024-01-31T14:30:00.250`, to the microsecond; `None` outside the years 1 to 9999.
pub fn spelled(seconds: f64) -> Option<String> {
    let is_near = (-62_135_596_800.0..253_402_300_800.0).contains(&seconds);
    let time = DateTime::from_timestamp_micros((seconds * 1e6).round() as i64).filter(|_| is_near)?;
    Some(format!("{:?}", time.naive_utc()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(cells: &[&str]) -> String {
        match instants(cells) {
            Ok(all) => spelled(all[0]).unwrap(),
            Err((at, problem)) => format!("{at}: {}", problem.message),
        }
    }

    #[test]
    fn every_spelling_of_a_time_gives_the_same_instant() {
        for cell in [
            "2024-01-31 14:30:05",
            "2024-01-31T15:30:05+01:00",
            "2024-01-31T14:30:05.000Z",
            "2024-01-31 09:30:05 -0500",
            "2024/1/31 14:30:05",
            "31.01.2024 14:30:05",
            "31.1.24, 14:30:05,0",
            "31/01/2024 14:30:05",
            "1/31/24 2:30:05 PM",
            "31-Jan-24 14:30:05",
            "Wed, 31 January 2024 14:30:05 GMT",
            "Jan 31, 2024 14:30:05",
            "20240131_143005",
            "20240131143005",
            "2024-01-31_14-30-05",
        ] {
            assert_eq!(read(&[cell]), "2024-01-31T14:30:05", "{cell}");
        }
        assert_eq!(instants(&["1970-01-02", "2.1.1970 0:01"]).unwrap(), [86_400.0, 86_460.0]);
    }

    #[test]
    fn the_column_settles_the_order_or_the_doubt_is_named() {
        assert_eq!(read(&["02/03/2024", "13/03/2024"]), "2024-03-02T00:00:00");
        assert_eq!(read(&["02/03/2024", "02/13/2024"]), "2024-02-03T00:00:00");
        assert_eq!(read(&["02/03/2024", "2024-03-13"]), "0: `02/03/2024` may have its day or its month first");
        assert!(read(&["13/03/2024", "03/13/2024"]).starts_with("1: `03/13/2024` has its day and month in another"));
        for cell in ["2024-02-30", "12.5", "1700000000", "2024-01-31 25:00", "14:30", ""] {
            assert!(read(&[cell]).ends_with("is not a date"), "{cell}");
        }
    }
}
