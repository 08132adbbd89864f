//! Records as delimited text. Below the header, every row that is not blank, a `#` comment or the header
//! again is a sample, and one that cannot be read is an error: nothing is skipped or filled in.

mod dialect;
mod digits;
mod plain;
#[cfg(test)]
mod tests;

use shmake_core::{Context, Problem, Result, count, listing};
use shmake_data::Channel;
use shmake_formats::Start;

use crate::columns::{self, Column, Columns, Naming};
use crate::delimited::{self, Lines, Row, Rows, Separator};
use crate::load::Load;
use crate::time::{self, Clock, Times};
use dialect::{Cell, Dialect};

const COUNTERS: [&str; 9] = ["", "#", "index", "idx", "no", "nr", "row", "sample", "unnamed: 0"];
const SHOWN_LINES: usize = 5;

/// What is done with one column's cells.
#[derive(Clone)]
enum Use {
    Channel(Vec<f32>),
    /// A channel that is kept in full precision too, in case it is time.
    First(Vec<f32>),
    Time,
    Clock(Clock),
    /// Text, or not asked for. It still counts as a column.
    Unread,
    /// A date, a counter, a second time column, or empty.
    Dropped,
}

fn uses(load: &Load, dialect: &Dialect) -> (Vec<Use>, Option<Times>) {
    let (mut uses, mut times) = (Vec::new(), None::<Times>);
    let heading = |at: usize| dialect.headings.as_ref().map(|headings| &headings[at]);
    let is_wanted = |heading: &Channel| load.channels.iter().any(|wanted| columns::is_named(heading, wanted));
    for (at, cell) in dialect.form.iter().enumerate() {
        let named_time = heading(at).filter(|heading| !is_wanted(heading)).and_then(time::named_time);
        let is_counter = heading(at).is_some_and(|heading| {
            !is_wanted(heading) && COUNTERS.contains(&&*heading.name.to_lowercase().replace('.', ""))
        });
        uses.push(match (cell, named_time) {
            (Cell::Clock, _) | (Cell::Number, Some(_)) if times.is_none() && !load.ignore_time => {
                let unit = if *cell == Cell::Clock { Some(1.0) } else { named_time.flatten() };
                times = Some(Times { values: Vec::new(), unit, is_declared: true });
                if *cell == Cell::Clock { Use::Clock(Clock::default()) } else { Use::Time }
            }
            (Cell::Clock | Cell::Date, _) | (_, Some(_)) => Use::Dropped,
            (Cell::Empty, _) if heading(at).is_none_or(|heading| heading.name.is_empty()) => Use::Dropped,
            (Cell::Number, _) if at == 0 && is_counter => Use::Dropped,
            (Cell::Text, _) => Use::Unread,
            _ if uses.iter().all(|earlier| matches!(earlier, Use::Dropped)) => Use::First(Vec::new()),
            _ if heading(at).is_some_and(|heading| !load.channels.is_empty() && !is_wanted(heading)) => Use::Unread,
            _ => Use::Channel(Vec::new()),
        });
    }
    if let Some(at) = uses.iter().position(|column| matches!(column, Use::First(_))) {
        if times.is_some() {
            uses[at] = Use::Channel(Vec::new());
        } else {
            times = Some(Times {
                values: Vec::new(),
                unit: heading(at).and_then(|heading| time::seconds_in(&heading.unit)),
                is_declared: false,
            });
        }
    }
    (uses, times)
}

/// Why a row is not a sample.
enum Flaw {
    Cells(usize),
    Cell { column: usize, text: String },
}

/// Appends a row to the columns. After a flaw they are of no further use.
fn take(row: &Row, dialect: &Dialect, uses: &mut [Use], times: &mut Vec<f64>) -> std::result::Result<(), Flaw> {
    let mut cells = row.cells();
    for (column, used) in uses.iter_mut().enumerate() {
        let cell = cells.next().ok_or(Flaw::Cells(column))?;
        let flaw = || match row.to_vec().len() {
            cells if cells > dialect.form.len() => Flaw::Cells(cells),
            _ => Flaw::Cell { column, text: cell.to_owned() },
        };
        let number = || delimited::number(cell, dialect.decimal).filter(|&x| (x as f32).is_finite()).ok_or_else(flaw);
        match used {
            Use::Channel(values) => values.push(number()? as f32),
            Use::First(values) => {
                let x = number()?;
                values.push(x as f32);
                times.push(x);
            }
            Use::Time => times.push(number()?),
            Use::Clock(clock) => times.push(clock.seconds(cell).ok_or_else(flaw)?),
            Use::Unread | Use::Dropped => {}
        }
    }
    if cells.any(|cell| !cell.is_empty()) { Err(Flaw::Cells(row.to_vec().len())) } else { Ok(()) }
}

impl Dialect {
    /// Calls `visit` on each row that should be a sample, until it returns false. `text` begins with `skipped` rows that are none.
    fn samples(&self, text: &str, mut skipped: usize, mut visit: impl FnMut(&Row) -> bool) {
        if text.is_empty() {
            return;
        }
        let mut rows = Rows::new(text, self.separator);
        while let Some(row) = rows.next() {
            let first = row.cells().next().unwrap_or("");
            let is_comment = first.starts_with('#') && !first.starts_with("#N") && !first.ends_with('!');
            if skipped > 0 {
                skipped -= 1;
            } else if !is_comment
                && !self.header_rows.iter().any(|header| header[0] == first && *header == row.to_vec())
                && !visit(&row)
            {
                return;
            }
        }
    }

    /// The date and the time of day in a row, if it has both.
    fn start(&self, row: &Row) -> Option<Start> {
        let find = |kind: Cell| row.cells().zip(&self.form).find(|(_, cell)| **cell == kind).map(|(text, _)| text);
        let clock = find(Cell::Clock)?;
        let has_date = !Clock::split(clock)?.0.is_empty();
        Some(Start::Spelled(if has_date { clock.to_owned() } else { format!("{} {clock}", find(Cell::Date)?) }))
    }

    fn describe(&self, flaw: &Flaw) -> String {
        match flaw {
            Flaw::Cells(cells) => {
                format!("the row has {}, where the others have {}", count(*cells, "cell"), self.form.len())
            }
            Flaw::Cell { column, text } => {
                let name = self
                    .headings
                    .as_ref()
                    .map_or(format!("column {}", column + 1), |headings| format!("`{}`", headings[*column].name));
                match self.form[*column] {
                    _ if text.is_empty() => format!("the cell under {name} is empty"),
                    Cell::Clock => format!("{} under {name} is not a time", delimited::quoted(text)),
                    _ => format!("{} under {name} is not a number", delimited::quoted(text)),
                }
            }
        }
    }
}

/// `separators` are those that the text may have.
pub fn read<'a>(
    load: &Load,
    name: &'a str,
    text: &'a str,
    separators: &[Separator],
    cx: &dyn Context,
) -> Result<Columns<'a>> {
    let dialect = dialect::detect(load, name, text, separators)?;
    let (mut uses, mut times) = uses(load, &dialect);
    let mut first = None;
    dialect.samples(text, dialect.skipped, |row| first.replace((row.offset, dialect.start(row))).is_some());
    let Some((body, start)) = first else {
        return Err(Problem::new(format!("{name}: the file holds no samples"))
            .hint("leave it out with `exclude`")
            .into());
    };

    let (mut seconds, mut samples) = (Vec::new(), 0usize);
    let rest = plain::take(text, body, &dialect, &mut uses, &mut seconds, cx)?;
    let (mut lines, mut flawed, mut first_flaw) = (Lines::new(text), Vec::new(), None);
    dialect.samples(&text[rest..], 0, |row| {
        if let Err(flaw) = take(row, &dialect, &mut uses, &mut seconds) {
            flawed.push(lines.at(rest + row.offset));
            first_flaw.get_or_insert(flaw);
        }
        samples += 1;
        flawed.len() <= SHOWN_LINES && (!samples.is_multiple_of(1 << 14) || cx.proceed().is_ok())
    });
    cx.proceed()?;
    if let Some(flaw) = first_flaw {
        let more = if flawed.len() > SHOWN_LINES { " and more" } else { "" };
        let others = &flawed[1..flawed.len().min(SHOWN_LINES)];
        let others =
            if others.is_empty() { String::new() } else { format!(" (also wrong: line {}{more})", listing(others)) };
        let problem = Problem::new(format!("{name}:{}: {}{others}", flawed[0], dialect.describe(&flaw)));
        return Err(problem.hint("mend the row, or leave the file out with `exclude`").into());
    }

    let column = |(at, used)| {
        let heading = dialect
            .headings
            .as_ref()
            .map_or(Channel::new("", ""), |headings: &Vec<Channel>| Channel::clone(&headings[at]));
        match used {
            Use::Channel(values) | Use::First(values) => Some(Column { heading, values: Some(values) }),
            Use::Unread => Some(Column { heading, values: None }),
            Use::Time | Use::Clock(_) | Use::Dropped => None,
        }
    };
    let columns = uses.into_iter().enumerate().filter_map(column).collect();
    if let Some(times) = &mut times {
        times.values = seconds;
    }
    let has_rate = load.rate.is_some()
        || times.as_ref().is_some_and(|times| times.is_declared || time::rises_evenly(&times.values));
    let is_spelled_time =
        |(cell, heading): &(&Cell, &Channel)| **cell == Cell::Text && time::named_time(heading).is_some();
    if let Some((_, heading)) =
        dialect.form.iter().zip(dialect.headings.iter().flatten()).find(is_spelled_time).filter(|_| !has_rate)
    {
        let message = format!(
            "{name}:{}: the column `{}` holds neither numbers nor times",
            Lines::new(text).at(body),
            heading.name
        );
        return Err(Problem::new(message).hint("give `rate`, or put the unit in the header").into());
    }
    let naming = if dialect.headings.is_some() { Naming::Fixed } else { Naming::None };
    let place = move |sample: usize| {
        let (mut seen, mut offset) = (0, 0);
        dialect.samples(text, dialect.skipped, |row| {
            (seen, offset) = (seen + 1, row.offset);
            seen <= sample
        });
        format!("{name}:{}", Lines::new(text).at(offset))
    };
    Ok(Columns { name, columns, naming, times, stated: None, start, place: Box::new(place) })
}
