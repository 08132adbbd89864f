//! Small tables that people keep in spreadsheets, such as an index of files or a frame's joints.

use shmake_core::Problem;
use shmake_formats::xlsx::Workbook;

use crate::columns;
use crate::delimited::{self, ENCODING_HINT, Lines, Rows, SEPARATORS, Separator};
use crate::load::Decimal;

/// How many rows may stand above the header.
const MAX_TITLE_ROWS: usize = 100;

pub struct TextTable {
    name: String,
    separator: Separator,
    /// As spelled in the file; a column without a name has an empty one.
    pub columns: Vec<String>,
    /// For each column, what a row of units below the header gives it; empty if nothing.
    pub units: Vec<String>,
    pub rows: Vec<TextRow>,
    /// Whether some cell shows that commas mark decimals.
    has_commas: bool,
}

pub struct TextRow {
    pub line: usize,
    /// One for each column, trimmed.
    pub cells: Vec<String>,
}

fn position(cells: &[String], name: &str) -> Option<usize> {
    cells.iter().position(|cell| cell.eq_ignore_ascii_case(name))
}

/// Whether a cell is like `7,850`, with that `mark`.
fn may_be_thousands(cell: &str, mark: char) -> bool {
    cell.trim_start_matches('-').split_once(mark).is_some_and(|(before, after)| {
        let is_digits = before.bytes().chain(after.bytes()).all(|byte| byte.is_ascii_digit());
        is_digits && (1..=3).contains(&before.len()) && !before.starts_with('0') && after.len() == 3
    })
}

/// Whether a row holds only units, and nothing that could be a name in the column `key`.
fn is_unit_row(cells: &[String], key: Option<usize>) -> bool {
    let is_nameless = |key: usize| {
        matches!(&*cells[key], "" | "-") || cells[key].starts_with(['[', '(']) && cells[key].ends_with([']', ')'])
    };
    key.is_none_or(is_nameless) && cells.iter().all(|cell| columns::is_unit(cell))
}

/// Joins `[mm]` to the word before it.
fn with_units(words: Vec<String>) -> Vec<String> {
    words.chunk_by(|_, next| next.starts_with(['[', '('])).map(|words| words.join(" ")).collect()
}

fn no_header(name: &str, required: &[&str]) -> Problem {
    let names = shmake_core::listing(required.iter().map(|name| format!("`{name}`")));
    Problem::new(format!("{name}: no row is a header with the columns {names}"))
        .hint("add or rename them, and save the table as CSV or xlsx")
}

impl TextTable {
    /// Reads a table whose header is the first row that names all `required` columns, in any letter case.
    /// Titles above it, blank rows, `#` comments and repeats of the header are passed over. Of a workbook,
    /// it is the sheet that has such a header. `name` is for messages.
    pub fn read(name: &str, bytes: &[u8], required: &[&str]) -> Result<TextTable, Problem> {
        if !Workbook::is_one(bytes) {
            return TextTable::from_text(name, &delimited::decode(bytes), &SEPARATORS, required)?
                .ok_or_else(|| no_header(name, required));
        }
        let mut found = Vec::new();
        for (sheet, text) in crate::workbook::sheets(name, bytes, |_| true)? {
            found.extend(
                TextTable::from_text(name, &text, &[Separator::Byte(b'\t')], required)
                    .transpose()
                    .map(|table| (sheet, table)),
            );
        }
        let is_named = |sheet: &String| {
            required.first().is_some_and(|first| sheet.to_lowercase().starts_with(&first.to_lowercase()))
        };
        if found.iter().any(|(sheet, _)| is_named(sheet)) {
            found.retain(|(sheet, _)| is_named(sheet));
        }
        if found.len() > 1 {
            let sheets = shmake_core::listing(found.iter().map(|(sheet, _)| format!("`{sheet}`")));
            return Err(Problem::new(format!("{name}: any of the sheets {sheets} may be the table"))
                .hint("hide or remove the others"));
        }
        found.pop().ok_or_else(|| no_header(name, required))?.1
    }

    /// `None` if no row is the header.
    fn from_text(
        name: &str,
        text: &str,
        separators: &[Separator],
        required: &[&str],
    ) -> Result<Option<TextTable>, Problem> {
        let header = |separator: Separator| {
            let mut rows = Rows::new(text, separator);
            let mut titles = std::iter::from_fn(|| rows.next().map(|row| row.to_vec())).take(MAX_TITLE_ROWS);
            let header = titles.find(|cells| required.iter().all(|name| position(cells, name).is_some()))?;
            Some((separator, if separator == Separator::Spaces { with_units(header) } else { header }, rows))
        };
        // Where tabs part the columns, spaces are within cells.
        let has_tabs = || {
            let mut titles = text.split(['\n', '\r']).take(2 * MAX_TITLE_ROWS).filter(|line| line.contains('\t'));
            titles.any(|line| line.split('\t').any(|cell| required.iter().any(|name| cell.eq_ignore_ascii_case(name))))
        };
        let mut separators =
            separators.iter().copied().filter(|&separator| separator != Separator::Spaces || !has_tabs());
        // A title of several words could pass for a header apart by spaces, so that comes last.
        let Some((separator, columns, mut rows)) = separators.find_map(header) else { return Ok(None) };
        let (name, units) = (name.to_owned(), vec![String::new(); columns.len()]);
        let mut table =
            TextTable { name: name.clone(), separator, columns, units, rows: Vec::new(), has_commas: false };
        if let Some(twice) = (0..table.columns.len())
            .find(|&at| !table.columns[at].is_empty() && table.column(&table.columns[at]) != Some(at))
        {
            return Err(
                Problem::new(format!("{name}: two columns are named `{}`", table.columns[twice])).hint("rename one")
            );
        }
        let mut lines = Lines::new(text);
        while let Some(row) = rows.next() {
            let mut row = TextRow { line: lines.at(row.offset), cells: row.to_vec() };
            if row.cells == table.columns || row.cells[0].starts_with("# ") {
                continue;
            }
            if row.cells.len() > table.columns.len() {
                let message = format!("the row has {} cells, and the header {}", row.cells.len(), table.columns.len());
                return Err(table.problem(&row, &message).hint("put quotes around a cell that holds the separator"));
            }
            if row.cells.iter().chain(&table.columns).any(|cell| cell.contains(char::REPLACEMENT_CHARACTER)) {
                return Err(table.problem(&row, "this row or the header is not UTF-8 text").hint(ENCODING_HINT));
            }
            row.cells.resize(table.columns.len(), String::new());
            table.rows.push(row);
        }
        let key = required.first().and_then(|name| table.column(name));
        if table.rows.first().is_some_and(|row| is_unit_row(&row.cells, key)) {
            table.units = table
                .rows
                .remove(0)
                .cells
                .iter()
                .map(|cell| columns::unit(cell.trim_matches(['[', ']', '(', ')'])).into())
                .collect();
        }
        table.settle_marks()?;
        Ok(Some(table))
    }

    /// Refuses a number such as `7.850` or `7,850` if its mark is not the one that the other cells give decimals.
    fn settle_marks(&mut self) -> Result<(), Problem> {
        let cells = || self.rows.iter().flat_map(|row| row.cells.iter().map(move |cell| (row, cell)));
        let shows = |mark, decimal| {
            cells().any(|(_, cell)| {
                cell.contains(mark) && !may_be_thousands(cell, mark) && delimited::number(cell, decimal).is_some()
            })
        };
        let (has_points, has_commas) = (shows('.', Decimal::Point), shows(',', Decimal::Comma));
        let doubted = match (self.separator, has_points, has_commas) {
            (Separator::Byte(b','), ..) | (Separator::Byte(b';'), false, false) | (_, true, true) => None,
            (_, false, true) => Some('.'),
            (_, _, false) => Some(','),
        };
        if let Some((row, cell)) = doubted.and_then(|mark| cells().find(|(_, cell)| may_be_thousands(cell, mark))) {
            return Err(self.doubt(row, cell));
        }
        self.has_commas = has_commas;
        Ok(())
    }

    fn doubt(&self, row: &TextRow, cell: &str) -> Problem {
        let (whole, decimal) = (
            cell.replace(['.', ','], ""),
            if cell.contains(',') { cell.replace(',', ".") } else { cell.replace('.', ",") },
        );
        self.problem(row, &format!("the mark in `{cell}` may be for thousands or for decimals"))
            .hint(format!("write {whole} or {decimal}"))
    }

    /// A column's position, in any letter case.
    pub fn column(&self, name: &str) -> Option<usize> {
        position(&self.columns, name)
    }

    /// A cell as a number, with either decimal mark.
    pub fn number(&self, row: &TextRow, column: usize) -> Result<f64, Problem> {
        let cell = &row.cells[column];
        if self.separator == Separator::Byte(b',') && !self.has_commas && may_be_thousands(cell, ',') {
            return Err(self.doubt(row, cell));
        }
        let number = delimited::number(cell, Decimal::Point).or_else(|| {
            // Beside decimal points, a comma more likely marks thousands.
            let has_points = || self.rows.iter().any(|row| row.cells[column].contains('.'));
            delimited::number(cell, Decimal::Comma).filter(|_| !(may_be_thousands(cell, ',') && has_points()))
        });
        number.ok_or_else(|| {
            self.problem(row, &format!("`{}` must be a number, not {}", self.columns[column], delimited::quoted(cell)))
                .hint("write it without a unit or marks for thousands")
        })
    }

    /// Respells with decimal points each column that holds only numbers with decimal commas.
    pub fn point_decimals(&mut self) {
        for column in (0..self.columns.len()).filter(|_| self.separator != Separator::Byte(b',')) {
            let mut cells = self.rows.iter().map(|row| &row.cells[column]).filter(|cell| !cell.is_empty());
            if cells.all(|cell| delimited::number(cell, Decimal::Comma).is_some()) {
                self.rows.iter_mut().for_each(|row| row.cells[column] = row.cells[column].replace(',', "."));
            }
        }
    }

    /// A problem at a row, named by file and line.
    pub fn problem(&self, row: &TextRow, message: &str) -> Problem {
        Problem::new(format!("{}:{}: {message}", self.name, row.line))
    }
}
