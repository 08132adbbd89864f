//! A table whose rows have names, and whose headings may carry units: `Youngs modulus [GPa]`.

use std::collections::HashMap;

use shmake_core::{Problem, listing};
use shmake_load::table::{TextRow, TextTable};

pub type Result<T> = std::result::Result<T, Problem>;

/// The units that a heading may name, and what each is multiplied by. The first holds if it names none.
pub type Units = &'static [(&'static str, f64)];

pub const PLAIN: Units = &[("-", 1.0)];
pub const LENGTH: Units = &[("m", 1.0), ("cm", 1e-2), ("mm", 1e-3)];
pub const AREA: Units = &[("m2", 1.0), ("cm2", 1e-4), ("mm2", 1e-6)];
pub const MOMENT: Units = &[("m4", 1.0), ("cm4", 1e-8), ("mm4", 1e-12)];
pub const MODULUS: Units = &[("Pa", 1.0), ("kPa", 1e3), ("MPa", 1e6), ("GPa", 1e9), ("N/m2", 1.0), ("N/mm2", 1e6)];
pub const DENSITY: Units = &[("kg/m3", 1.0), ("t/m3", 1e3), ("g/cm3", 1e3), ("t/mm3", 1e12)];
pub const ANGLE: Units = &[("deg", 1.0), ("degrees", 1.0), ("°", 1.0), ("rad", 180.0 / std::f64::consts::PI)];

/// The columns that a table can have. The first required one holds the rows' names, and is what a row is called.
pub struct Form {
    pub required: &'static [(&'static str, Units)],
    pub optional: &'static [(&'static str, Units)],
}

pub struct Sheet {
    table: TextTable,
    noun: &'static str,
    /// Each known column's position and the factor on its numbers.
    columns: HashMap<&'static str, (usize, f64)>,
    /// The headings that the form does not know.
    unread: Vec<String>,
    positions: HashMap<String, usize>,
}

/// A heading's name in lower case with `_` between its words, and its unit if it has one in brackets.
fn parse_heading(heading: &str) -> (String, Option<String>) {
    let (name, unit) = heading.split_once(['[', '(']).unwrap_or((heading, ""));
    let name = name.to_lowercase().replace(['\'', '’'], "");
    let words: Vec<&str> = name.split([' ', '_', '-']).filter(|word| !word.is_empty()).collect();
    let unit = unit.replace([']', ')', '^', ' '], "").replace('²', "2").replace('³', "3").replace('⁴', "4");
    (words.join("_"), Some(unit).filter(|unit| !unit.is_empty()))
}

fn quoted(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    listing(names.into_iter().map(|name| format!("`{}`", name.as_ref())))
}

impl Sheet {
    pub fn read(file: &str, bytes: &[u8], form: &Form) -> Result<Sheet> {
        let required: Vec<&'static str> = form.required.iter().map(|column| column.0).collect();
        // Where headings carry units, the column of names alone shows which row is the header.
        let table =
            TextTable::read(file, bytes, &required).or_else(|_| TextTable::read(file, bytes, &required[..1]))?;
        let (mut columns, mut unread) = (HashMap::new(), Vec::new());
        for (at, heading) in table.columns.iter().enumerate().filter(|column| !column.1.is_empty()) {
            let ((name, unit), below) = (parse_heading(heading), parse_heading(&format!("[{}]", table.units[at])).1);
            if unit.as_ref().zip(below.as_ref()).is_some_and(|(unit, below)| !unit.eq_ignore_ascii_case(below)) {
                let problem = Problem::new(format!("{file}: `{heading}` has the unit `{}` below it", table.units[at]));
                return Err(problem.hint("remove the one that is wrong"));
            }
            let unit = unit.or(below);
            let Some(&(name, units)) = form.required.iter().chain(form.optional).find(|column| column.0 == name) else {
                unread.push(heading.clone());
                continue;
            };
            let known = units.iter().find(|known| unit.as_ref().is_none_or(|unit| known.0.eq_ignore_ascii_case(unit)));
            let Some(&(_, factor)) = known else {
                let problem = Problem::new(format!("{file}: the unit in the heading `{heading}` is not known"));
                return Err(problem.hint(format!("use one of {}", quoted(units.iter().map(|unit| unit.0)))));
            };
            if columns.insert(name, (at, factor)).is_some() {
                return Err(Problem::new(format!("{file}: two columns give `{name}`")).hint("remove one"));
            }
        }
        if let Some(absent) = required.iter().find(|name| !columns.contains_key(**name)) {
            let problem = Problem::new(format!("{file}: the header has no column `{absent}`"));
            return Err(problem.hint(format!("add or rename it; the table needs {}", quoted(&required))));
        }
        let mut sheet = Sheet { table, noun: required[0], columns, unread, positions: HashMap::new() };
        sheet.positions = sheet.index()?;
        if sheet.positions.is_empty() {
            return Err(Problem::new(format!("{file}: the table has no rows")).hint(format!("add a {}", sheet.noun)));
        }
        Ok(sheet)
    }

    fn index(&self) -> Result<HashMap<String, usize>> {
        let mut positions = HashMap::new();
        for (at, row) in self.rows().enumerate() {
            if row.name().is_empty() || row.name().contains('*') {
                let message = format!("a {} needs a name, without `*`", self.noun);
                return Err(self.table.problem(row.row, &message).hint("name it, or remove the row"));
            }
            if let Some(first) = positions.insert(row.name().to_owned(), at) {
                return Err(row.problem(&format!("is also on line {}", self.table.rows[first].line), "rename one"));
            }
        }
        Ok(positions)
    }

    pub fn has(&self, column: &str) -> bool {
        self.columns.contains_key(column)
    }

    /// The headings that are passed over, for a message.
    pub fn unread(&self) -> Option<String> {
        (!self.unread.is_empty()).then(|| quoted(&self.unread))
    }

    pub fn rows(&self) -> impl Iterator<Item = Cells<'_>> {
        self.table.rows.iter().map(|row| Cells { sheet: self, row })
    }

    /// The position of the row that another table's `row` names under `column`.
    pub fn find(&self, row: Cells, column: &str) -> Result<usize> {
        let name = row.text(column);
        self.positions.get(name).copied().ok_or_else(|| {
            let known: Vec<&str> = self.rows().map(Cells::name).collect();
            let hint = Problem::unknown(self.noun, name, &known).hint.unwrap_or_default();
            row.problem(&format!("names the unknown {} `{name}`", self.noun), &hint)
        })
    }
}

#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub sheet: &'a Sheet,
    row: &'a TextRow,
}

impl<'a> Cells<'a> {
    pub fn name(self) -> &'a str {
        self.text(self.sheet.noun)
    }

    /// Empty if the table has no such column.
    pub fn text(self, column: &str) -> &'a str {
        self.sheet.columns.get(column).map_or("", |&(at, _)| &self.row.cells[at])
    }

    pub fn problem(self, predicate: &str, hint: &str) -> Problem {
        self.sheet.table.problem(self.row, &format!("{} `{}` {predicate}", self.sheet.noun, self.name())).hint(hint)
    }

    /// In the first of the column's units.
    pub fn optional(self, column: &str) -> Result<Option<f64>> {
        let place = self.sheet.columns.get(column).filter(|_| !self.text(column).is_empty());
        place.map(|&(at, factor)| Ok(factor * self.sheet.table.number(self.row, at)?)).transpose()
    }

    pub fn number(self, column: &str) -> Result<f64> {
        self.optional(column)?.ok_or_else(|| self.problem(&format!("has no `{column}`"), "fill it in"))
    }

    pub fn positive(self, column: &str) -> Result<f64> {
        let refusal = || self.problem(&format!("must have a `{column}` above 0"), "correct it");
        Some(self.number(column)?).filter(|&x| x > 0.0).ok_or_else(refusal)
    }
}
