use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{
    About, Check, Context, Outline, Problem, Result, RowWise, Stage, UserPath, Work, find_column, listing,
};
use shmake_data::predictions::RESERVED;
use shmake_data::{Part, Value};

use crate::table::{TextRow, TextTable};
use crate::time::instants;

/// Adds columns from a table to each row, by key, by nearest time, or by both.
///
/// The columns in `by` and `nearest` have the same name in the table and in the rows. It is pandas's left `merge`,
/// or its `merge_asof` with `direction="nearest"`, except that a row which fits two different lines is an error.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Join {
    /// Delimited text with a header.
    table: UserPath,
    /// Columns whose cells must be equal, as written: `record`, or labels.
    #[serde(default)]
    by: Vec<String>,
    /// A column of dates and times, or of numbers. The nearest line is taken, and the earlier of two.
    nearest: Option<String>,
    /// How far away the nearest line may be, in seconds or in the column's numbers. If left out, as far as the
    /// table's lines usually are from each other.
    within: Option<f64>,
    /// The columns to add. All others of the table, if left out.
    #[serde(default)]
    columns: Vec<String>,
    /// What becomes of a row that no line fits.
    #[serde(default)]
    unmatched: Unmatched,
    /// Read once for all records.
    #[serde(skip)]
    lookup: OnceLock<Result<Lookup>>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Unmatched {
    /// It is an error.
    #[default]
    Error,
    /// Its new cells are empty.
    Empty,
    /// It is left out.
    Drop,
}

struct Lookup {
    table: TextTable,
    /// The positions of the columns to add.
    added: Vec<usize>,
    /// For each key, the times and positions of its lines, rising. Without `nearest`, all times are 0.
    lines: HashMap<Vec<String>, Vec<(f64, usize)>>,
    has_dates: bool,
    within: f64,
}

impl Stage for Join {
    fn about() -> About {
        About::signals("join", 1)
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        if self.by.is_empty() && self.nearest.is_none() {
            let problem = Problem::new("this `join` does not say which line of the table goes with a row");
            check.problem(problem.hint("give `by`, `nearest` or both"));
        }
        check.distinct("by", &self.by);
        check.distinct("columns", &self.columns);
        self.by.iter().for_each(|column| check.column("by", column));
        match &self.nearest {
            Some(column) => {
                check.column("nearest", column);
                check.require(!self.by.contains(column), "nearest", "not be one of `by`");
            }
            None => check.unused("within", "without `nearest`"),
        }
        check.require(self.within.is_none_or(|within| within >= 0.0), "within", "be 0 or more");
        let added: Vec<&str> = self.columns.iter().map(String::as_str).collect();
        let outline = check.input.clone().with_columns(&added);
        Outline { columns: outline.columns.filter(|_| !added.is_empty()), ..outline }
    }

    fn work(&self) -> Work<'_> {
        Work::Rows(self)
    }

    fn files(&self) -> Vec<&UserPath> {
        vec![&self.table]
    }
}

impl Join {
    fn read(&self, bytes: &[u8]) -> std::result::Result<Lookup, Problem> {
        let keys: Vec<&str> = self.by.iter().chain(&self.nearest).map(String::as_str).collect();
        let mut table = TextTable::read(self.table.text(), bytes, &keys)?;
        let keys: Vec<usize> = keys.iter().map(|name| table.column(name).expect("it is required")).collect();
        let written: Vec<Vec<String>> = table
            .rows
            .iter()
            .map(|row| keys[..self.by.len()].iter().map(|&at| row.cells[at].clone()).collect())
            .collect();
        table.point_decimals();
        let find = |name: &String| table.column(name).ok_or_else(|| Problem::unknown("column", name, &table.columns));
        let added = match self.columns[..] {
            [] => (0..table.columns.len()).filter(|at| !keys.contains(at) && !table.columns[*at].is_empty()).collect(),
            _ => self.columns.iter().map(find).collect::<std::result::Result<_, _>>()?,
        };

        let (mut times, mut has_dates) = (vec![0.0; table.rows.len()], false);
        if let Some(&column) = keys.get(self.by.len()) {
            let cells: Vec<&str> = table.rows.iter().map(|row| &*row.cells[column]).collect();
            let number = |row: &TextRow| table.number(row, column);
            // `20240131` is a date.
            has_dates = instants(&cells).is_ok() || table.rows.first().is_some_and(|row| number(row).is_err());
            times = match has_dates {
                true => instants(&cells).map_err(|(at, problem)| Problem {
                    hint: problem.hint,
                    ..table.problem(&table.rows[at], &problem.message)
                })?,
                false => table.rows.iter().map(number).collect::<std::result::Result<_, _>>()?,
            };
        }
        let mut lines: HashMap<_, Vec<(f64, usize)>> = HashMap::new();
        written
            .into_iter()
            .zip(times)
            .enumerate()
            .for_each(|(at, (key, time))| lines.entry(key).or_default().push((time, at)));
        lines.values_mut().for_each(|lines| lines.sort_by(|a, b| a.0.total_cmp(&b.0)));
        let steps = lines.values().flat_map(|lines| lines.array_windows().map(|[a, b]| b.0 - a.0));
        let mut steps: Vec<f64> = steps.filter(|&step| step > 0.0).collect();
        steps.sort_by(f64::total_cmp);
        let within = self.within.or(steps.get(steps.len() / 2).copied()).unwrap_or(0.0);
        Ok(Lookup { table, added, lines, has_dates, within })
    }
}

impl Lookup {
    /// A row's cell in the column `nearest`, on the scale of the table's.
    fn time(&self, cell: &Value) -> std::result::Result<f64, Problem> {
        if self.has_dates {
            return Ok(instants(&[cell.to_string()]).map_err(|(_, problem)| problem)?[0]);
        }
        let problem = || Problem::new(format!("`{cell}` is not a number, and the table's column holds numbers"));
        cell.number().ok_or_else(|| problem().hint("give both as numbers, or both as dates"))
    }

    /// The line for a key and a time, if there is one.
    fn line(&self, key: &[String], time: f64) -> std::result::Result<Option<&TextRow>, Problem> {
        let Some(lines) = self.lines.get(key) else { return Ok(None) };
        let after = lines.partition_point(|line| line.0 < time);
        let beside = lines[after.saturating_sub(1)..].iter().take(2).map(|line| line.0);
        let nearest = beside.min_by(|a, b| (a - time).abs().total_cmp(&(b - time).abs())).expect("a key has a line");
        if (nearest - time).abs() > self.within {
            return Ok(None);
        }
        let equal = lines[lines.partition_point(|line| line.0 < nearest)..].iter().take_while(|line| line.0 == nearest);
        let mut rows = equal.map(|line| &self.table.rows[line.1]);
        let first = rows.next().expect("the nearest is among them");
        match rows.find(|row| self.added.iter().any(|&at| row.cells[at] != first.cells[at])) {
            Some(other) => Err(self
                .table
                .problem(other, &format!("this line fits the same rows as line {}, with other values", first.line))
                .hint("remove one, or add a column to `by`")),
            None => Ok(Some(first)),
        }
    }
}

impl RowWise for Join {
    fn map(&self, mut part: Part, cx: &dyn Context) -> Result<Part> {
        let read = || Ok(self.read(&cx.file(&self.table)?).map_err(|problem| problem.field("table"))?);
        let lookup = self.lookup.get_or_init(read).as_ref().map_err(Clone::clone)?;
        let columns = part.layout.columns();
        let by = self.by.iter().map(|name| Ok(find_column(&columns, name, "by")?)).collect::<Result<Vec<_>>>()?;
        let nearest = self.nearest.as_ref().map(|name| find_column(&columns, name, "nearest")).transpose()?;
        let spelled = |(order, &at): (usize, &usize)| self.columns.get(order).unwrap_or(&lookup.table.columns[at]);
        let names: Vec<&String> = lookup.added.iter().enumerate().map(spelled).collect();
        if let Some(name) = names.iter().find(|&&name| columns.contains(name) || RESERVED.contains(&name.as_str())) {
            let problem = Problem::new(format!("the table's column `{name}` has a name that the rows already use"));
            return Err(problem.hint("rename it, or list the others under `columns`").field("columns").into());
        }
        part.layout.labels.extend(names.into_iter().cloned());

        let mut unmatched = BTreeSet::new();
        for mut row in std::mem::take(&mut part.rows) {
            let cells = row.cells(&part.record);
            let key: Vec<String> = by.iter().map(|&at| cells[at].to_string()).collect();
            let sought = || by.iter().chain(&nearest);
            let line = if sought().any(|&at| cells[at].is_null()) {
                None
            } else {
                let named = |problem: Problem| {
                    Problem { message: format!("`{}`: {}", part.record, problem.message), ..problem }.field("nearest")
                };
                let time = nearest.map_or(Ok(0.0), |at| lookup.time(&cells[at])).map_err(named)?;
                lookup.line(&key, time).map_err(|problem| problem.field("table"))?
            };
            let cell = |&at: &usize| Value::from(line.map(|line| &*line.cells[at]).filter(|cell| !cell.is_empty()));
            row.labels.extend(lookup.added.iter().map(cell));
            if line.is_none() {
                unmatched.insert(listing(sought().map(|&at| format!("{} `{}`", columns[at], cells[at]))));
            }
            if line.is_some() || !matches!(self.unmatched, Unmatched::Drop) {
                part.rows.push(row);
            }
        }
        match (unmatched.first(), self.unmatched) {
            (None, _) => {}
            (Some(_), Unmatched::Empty) => cx.caution("some rows fit no line of the table, and got empty cells"),
            (Some(_), Unmatched::Drop) => cx.caution("some rows fit no line of the table, and were left out"),
            (Some(sought), Unmatched::Error) => {
                let unit = if lookup.has_dates { " s" } else { "" };
                let reach = nearest.map_or(String::new(), |_| format!(", within {}{unit}", lookup.within));
                let message = format!("`{}`: no line of {} has {sought}{reach}", part.record, self.table.text());
                let mend = if nearest.is_some() { "add one, raise `within`" } else { "add one" };
                let hint = format!("{mend}, or set `unmatched` to `empty` or `drop`");
                return Err(Problem::new(message).hint(hint).field("table").into());
            }
        }
        Ok(part)
    }
}
