//! How a text record is written: its separator, its decimal mark, its header, and where its data begins.

use std::collections::HashMap;

use shmake_core::Problem;
use shmake_data::Channel;

use crate::columns::{self, heading};
use crate::delimited::{self, Lines, Rows, Separator};
use crate::load::{Decimal, Load};
use crate::time::{self, Clock};

/// How many rows are looked at. Titles and comments must end well within them.
const SAMPLE_ROWS: usize = 400;
/// Rows of one form in a run that settle the question early.
const ENOUGH_ROWS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cell {
    Empty,
    Number,
    /// A time of day, with or without a date.
    Clock,
    Date,
    Text,
}

impl Cell {
    fn of(cell: &str, decimal: Decimal) -> Cell {
        let is_missing =
            || ["nan", "na", "n/a", "#n/a", "null", "inf", "-inf"].iter().any(|word| cell.eq_ignore_ascii_case(word));
        match cell {
            "" => Cell::Empty,
            _ if delimited::number(cell, decimal).is_some() || is_missing() => Cell::Number,
            _ if Clock::split(cell).is_some() => Cell::Clock,
            _ if time::is_date(cell) => Cell::Date,
            _ => Cell::Text,
        }
    }
}

pub struct Dialect {
    pub separator: Separator,
    pub decimal: Decimal,
    /// What each column holds.
    pub form: Vec<Cell>,
    pub headings: Option<Vec<Channel>>,
    /// The rows of names and units, which may come again among the data.
    pub header_rows: Vec<Vec<String>>,
    /// How many rows come before the data.
    pub skipped: usize,
}

/// The first rows, as one separator and decimal mark would have them.
struct Reading {
    separator: Separator,
    decimal: Decimal,
    rows: Vec<(usize, Vec<String>)>,
    forms: Vec<Vec<Cell>>,
    /// The first row of the commonest form that has a number.
    first: usize,
    /// The share of the rows from `first` on that have that form.
    fit: f64,
}

impl Reading {
    fn new(text: &str, separator: Separator, decimal: Decimal) -> Option<Reading> {
        let (mut reader, mut rows, mut forms) = (Rows::new(text, separator), Vec::new(), Vec::<Vec<Cell>>::new());
        let mut run = 0;
        while let Some(row) = reader.next().filter(|_| rows.len() < SAMPLE_ROWS && run < ENOUGH_ROWS) {
            let cells = row.to_vec();
            let form: Vec<Cell> = cells.iter().map(|cell| Cell::of(cell, decimal)).collect();
            let is_data = form.iter().filter(|&&cell| cell == Cell::Text).count() * 2 < form.len();
            run = if is_data && forms.last() == Some(&form) { run + 1 } else { 0 };
            rows.push((row.offset, cells));
            forms.push(form);
        }
        let mut counts: HashMap<&[Cell], (usize, usize)> = HashMap::new();
        for (at, form) in forms
            .iter()
            .enumerate()
            .filter(|(at, form)| form.contains(&Cell::Number) && !rows[*at].1[0].starts_with('#'))
        {
            counts.entry(form).or_insert((0, at)).0 += 1;
        }
        let numbers = |form: &[Cell]| form.iter().filter(|&&cell| cell == Cell::Number).count();
        let (_, (count, first)) =
            counts.into_iter().max_by_key(|&(form, (count, first))| (count * numbers(form), first))?;
        Some(Reading { separator, decimal, fit: count as f64 / (rows.len() - first) as f64, rows, forms, first })
    }

    fn form(&self) -> &[Cell] {
        &self.forms[self.first]
    }

    /// The share of columns that are understood, times how well the rows agree.
    fn score(&self) -> f64 {
        let understood = self.form().iter().filter(|&&cell| cell != Cell::Text).count();
        // With the wrong mark, `1,5;2,5` falls into `1`, `5;2` and `5`.
        let is_cut = |cell: &&String| {
            let numbers = cell.split(' ').filter(|word| word.parse::<f64>().is_ok()).count();
            cell.contains([';', '\t', '|']) || (numbers > 1 && !cell.split(' ').any(time::is_month))
        };
        let cut = self.rows[self.first].1.iter().filter(is_cut).count();
        self.fit * understood as f64 / self.form().len() as f64 / (1 + 4 * cut) as f64
    }

    /// A row's cells as a header would have them: without a leading `#`, and with `[s]` joined to its name.
    fn as_header(&self, at: usize) -> Vec<String> {
        let mut cells: Vec<String> = Vec::new();
        for (column, cell) in self.rows[at].1.iter().enumerate() {
            let cell = if column == 0 { cell.trim_start_matches(['#', '%', ' ']) } else { cell };
            match cells.last_mut().filter(|last| self.separator == Separator::Spaces && !last.ends_with([']', ')'])) {
                Some(last) if cell.starts_with(['[', '(']) => *last += &format!(" {cell}"),
                _ if cell.is_empty() && self.separator == Separator::Spaces => {}
                _ => cells.push(cell.to_owned()),
            }
        }
        // One heading stands over a date and a time that are apart by a space.
        if self.separator == Separator::Spaces
            && self.form().starts_with(&[Cell::Date, Cell::Clock])
            && cells.len() + 1 == self.form().len()
        {
            cells.insert(0, "date".into());
        }
        cells
    }

    fn is_unit_row(&self, at: usize) -> bool {
        let Some(above) = at.checked_sub(1).filter(|&above| self.rows[at].1 != self.rows[above].1) else {
            return false;
        };
        let (names, cells) = (self.as_header(above), self.as_header(at));
        let is_time = |cell: &String| time::named_time(&heading(cell)).is_some();
        // Units that are not known count if most are, or if the one for time is.
        let is_likely = || {
            let known = cells.iter().filter(|cell| columns::is_unit(cell)).count();
            let has_time = names.iter().zip(&cells).any(|(name, cell)| is_time(name) && columns::is_unit(cell));
            let is_word = |cell: &String| matches!(Cell::of(cell, self.decimal), Cell::Text | Cell::Empty);
            cells.iter().chain(&names).all(is_word)
                && (has_time || (2 * known > cells.len() && !cells.iter().any(is_time)))
        };
        names.len() == self.form().len() && (cells.iter().all(|cell| columns::is_unit(cell)) || is_likely())
    }

    /// Whether a row names every column, perhaps but the first. Names may be whole numbers, if the first is not.
    fn is_names_row(&self, at: usize) -> bool {
        let cells = self.as_header(at);
        let is_text = |cell: &String| Cell::of(cell, self.decimal) == Cell::Text && cell.contains(char::is_alphabetic);
        // Paths between sensors are named like `1-2`.
        let is_path = |cell: &String| {
            cell.split_once(['-', '_', '>']).is_some_and(|(a, b)| [a, b].iter().all(|n| n.parse::<u16>().is_ok()))
        };
        let is_name = |(column, cell): (usize, &String)| match cell.is_empty() {
            true => column == 0 || self.form()[column] == Cell::Empty,
            false => Cell::of(cell, self.decimal) == Cell::Text || (column > 0 && cell.parse::<u32>().is_ok()),
        };
        // pandas numbers columns that have no names, beside an index without one.
        let is_numbered = cells.len() > 2
            && cells[0].is_empty()
            && self.form()[0] == Cell::Number
            && cells[1..].iter().zip(0..).all(|(cell, n)| *cell == n.to_string());
        cells.len() == self.form().len()
            && (is_numbered || cells.iter().any(is_text) || cells.iter().all(is_path))
            && cells.iter().enumerate().all(is_name)
            && !self.is_unit_row(at)
    }

    fn names_row(&self) -> Option<usize> {
        let candidates = || (0..self.first).rev().filter(|&at| self.is_names_row(at));
        // Below a row of names, a row with numbers in it is garbled data and not another header.
        candidates()
            .find(|&at| !self.forms[at].contains(&Cell::Number) && self.form().len() > 1)
            .or_else(|| candidates().next())
    }

    /// Whether the first row of numbers looks like `0,1,2` or `101,102` over rows that are not whole.
    fn may_be_numbered_header(&self) -> bool {
        let whole = |at: usize| {
            self.rows[at]
                .1
                .iter()
                .skip_while(|cell| cell.is_empty())
                .map(|cell| cell.parse::<u32>().ok())
                .collect::<Option<Vec<_>>>()
        };
        let is_rising = whole(self.first).is_some_and(|names| names.len() > 1 && names.is_sorted_by(|a, b| a < b));
        is_rising && self.first + 1 < self.rows.len() && (self.first + 1..self.rows.len()).all(|at| whole(at).is_none())
    }
}

pub fn detect(load: &Load, name: &str, text: &str, separators: &[Separator]) -> Result<Dialect, Problem> {
    let head = &text[..text.floor_char_boundary(1 << 16)];
    let is_present = |separator: &Separator| {
        separators.len() == 1
            || !matches!(separator, Separator::Byte(byte @ (b'\t' | b'|')) if !head.contains(*byte as char))
    };
    let marks =
        [Decimal::Point, Decimal::Comma].into_iter().filter(|&mark| load.decimal.is_none_or(|given| given == mark));
    let mut readings: Vec<Reading> = Vec::new();
    // A tie goes to the earlier reading, and a comma that marks decimals is the least likely separator.
    let separators =
        |mark| separators.iter().copied().cycle().skip(usize::from(mark == Decimal::Comma)).take(separators.len());
    for (separator, decimal) in
        marks.flat_map(|mark| separators(mark).filter(is_present).map(move |separator| (separator, mark)))
    {
        readings.extend(Reading::new(text, separator, decimal));
        // Decimal points between separators can be read in no other way.
        let is_plain = |reading: &Reading| {
            reading.score() == 1.0
                && reading.form().len() > 1
                && reading.rows[reading.first].1.iter().any(|cell| cell.contains('.'))
        };
        if decimal == Decimal::Point && readings.last().is_some_and(is_plain) {
            break;
        }
    }
    let rank = |reading: &Reading| (reading.score(), reading.names_row());
    let Some(best) = readings.iter().reduce(|best, other| if rank(other) > rank(best) { other } else { best }) else {
        let what = if text.trim().is_empty() { "is empty" } else { "holds no rows of numbers" };
        return Err(Problem::new(format!("{name}: the file {what}")).hint(
            "a file in another format than text needs that format's extension; leave other files out with `exclude`",
        ));
    };
    let at_row =
        |at: usize, message: &str| Problem::new(format!("{name}:{}: {message}", Lines::new(text).at(best.rows[at].0)));
    let has_rival = readings.iter().any(|other| {
        rank(other) == rank(best) && other.decimal != best.decimal && other.form().len() != best.form().len()
    });
    if has_rival && best.names_row().is_none() {
        let message = "the commas may part columns or mark decimals";
        return Err(at_row(best.first, message).hint("say which: `decimal: point` or `decimal: comma`"));
    }

    let mut names = best.names_row();
    match load.header {
        Some(true) if names.is_none() => {
            let fits =
                |at: &usize| best.forms[*at].contains(&Cell::Number) || best.as_header(*at).len() == best.form().len();
            names = Some(best.first.checked_sub(1).filter(fits).unwrap_or(best.first))
        }
        None if names.is_none() && best.may_be_numbered_header() => {
            return Err(at_row(best.first, "this row may be data, or a header that numbers the columns")
                .hint("say which: `header: true` or `header: false`"));
        }
        _ => {}
    }
    let mut dialect = Dialect {
        separator: best.separator,
        decimal: best.decimal,
        form: best.form().to_vec(),
        headings: None,
        header_rows: Vec::new(),
        skipped: best.first,
    };
    let Some(names) = names else {
        // Rows above the first whole one that begin like data are data, and will be reported as garbled.
        let is_data = |at: &usize| {
            best.forms[*at].iter().find(|&&cell| cell != Cell::Empty).is_some_and(|&cell| cell == Cell::Number)
        };
        dialect.skipped = (0..best.first).rev().take_while(is_data).last().unwrap_or(best.first);
        let is_header = |at: &usize| {
            best.separator != Separator::Spaces
                && best.forms[*at].iter().filter(|&&cell| cell == Cell::Text).count() > 1
                && !best.rows[*at].1[0].starts_with('#')
        };
        if let Some(at) = dialect.skipped.checked_sub(1).filter(is_header) {
            let named = best.rows[at].1.iter().filter(|cell| !cell.is_empty()).count();
            let message = format!("the header names {named} columns, but the rows have {}", best.form().len());
            return Err(at_row(at, &message).hint("name every column, or put `#` before the line if it is a title"));
        }
        return Ok(dialect);
    };
    if best.rows[names].1.iter().any(|cell| cell.contains(char::REPLACEMENT_CHARACTER)) {
        return Err(at_row(names, "the header is not UTF-8 text").hint(delimited::ENCODING_HINT));
    }
    let mut headings: Vec<Channel> = best.as_header(names).iter().map(|cell| heading(cell)).collect();
    headings.resize(dialect.form.len(), Channel::new("", ""));
    dialect.header_rows.push(best.rows[names].1.clone());
    dialect.skipped = names + 1;
    for at in (names + 1..best.first).take_while(|&at| {
        best.is_unit_row(at) || !best.rows[at].1.iter().any(|cell| cell.contains(|c: char| c.is_ascii_digit()))
    }) {
        if best.is_unit_row(at) {
            headings.iter_mut().zip(best.as_header(at)).for_each(|(heading, unit)| {
                heading.unit = columns::unit(unit.trim_matches(['[', ']', '(', ')'])).into()
            });
            dialect.header_rows.push(best.rows[at].1.clone());
        } else if best.forms[at].contains(&Cell::Number) {
            break;
        }
        dialect.skipped = at + 1;
    }
    Ok(Dialect { headings: Some(headings), ..dialect })
}
