//! Traces each row that a program wrote to a row that it was given, so that splits still hold.

use std::collections::HashMap;

use shmake_core::Problem;
use shmake_data::{Layout, Table, Value};

pub fn wrong(cause: &str, mend: &str) -> Problem {
    Problem::new(format!("the program's output {cause}")).hint(mend).field("run")
}

/// The rows that a program was given.
pub struct Sources<'a> {
    table: &'a Table,
    /// Those of `record`, `start` and `end` that the table has, with their positions.
    lineage: Vec<(&'static str, usize)>,
    by_lineage: HashMap<Vec<Value>, Vec<usize>>,
    /// In the order of their starts, if they have spans.
    by_record: HashMap<&'a Value, Vec<usize>>,
    longest: f64,
}

impl<'a> Sources<'a> {
    /// `table` must have a column `record`.
    pub fn new(table: &'a Table) -> Self {
        let lineage: Vec<_> =
            Layout::LINEAGE.into_iter().filter_map(|name| Some((name, table.position(name)?))).collect();
        let (mut by_lineage, mut by_record) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (at, row) in table.rows.iter().enumerate() {
            by_lineage.entry(lineage.iter().map(|&(_, column)| row[column].clone()).collect()).or_default().push(at);
            by_record.entry(&row[lineage[0].1]).or_default().push(at);
        }
        let mut longest = 0.0;
        if let [_, (_, start), (_, end)] = lineage[..] {
            by_record.values_mut().for_each(|rows| rows.sort_by_key(|&at| &table.rows[at][start]));
            let spans = table.rows.iter().filter_map(|row| Some(row[end].number()? - row[start].number()?));
            longest = spans.fold(0.0, f64::max);
        }
        Sources { table, lineage, by_lineage, by_record, longest }
    }

    /// The rows with this very span, or else those that contain it.
    fn containing(&self, lineage: &[Value]) -> Vec<usize> {
        if let Some(rows) = self.by_lineage.get(lineage) {
            return rows.clone();
        }
        let ([record, start, end], [_, (_, first), (_, last)]) = (lineage, &self.lineage[..]) else {
            return Vec::new();
        };
        let is_whole =
            |cell: &Value| !matches!(cell, Value::Text(_)) && cell.number().is_some_and(|x| x.fract() == 0.0);
        let contains = |&at: &usize| self.table.rows[at][*first] <= *start && *end <= self.table.rows[at][*last];
        let rows = self.by_record.get(record).filter(|_| is_whole(start) && is_whole(end) && start < end);
        let (rows, earliest) =
            (rows.map_or(&[][..], Vec::as_slice), Value::from(end.number().map(|end| end - self.longest)));
        let rows = &rows[rows.partition_point(|&at| self.table.rows[at][*first] < earliest)..];
        rows.iter().copied().take_while(|&at| self.table.rows[at][*first] <= *start).filter(contains).collect()
    }

    /// Checks `written`, and puts its lineage first. With `inherit`, the input's other columns follow, taken from
    /// the input where the program left them out. Also gives an input row for each row.
    pub fn trace(&self, written: Table, inherit: bool) -> Result<(Table, Vec<usize>), Problem> {
        let find = |&(name, _): &(&str, usize)| {
            let mend = "copy `record`, `start` and `end` from the input's rows: splits go by them";
            written.position(name).ok_or_else(|| wrong(&format!("has no column `{name}`"), mend))
        };
        let lineage = self.lineage.iter().map(find).collect::<Result<Vec<_>, _>>()?;
        let mut columns: Vec<&String> = lineage.iter().map(|&at| &written.columns[at]).collect();
        for name in self.table.columns.iter().filter(|_| inherit).chain(&written.columns) {
            if !columns.contains(&name) {
                columns.push(name);
            }
        }
        let places: Vec<_> = columns.iter().map(|name| (written.position(name), self.table.position(name))).collect();

        let (mut traced, mut from) = (Table::new(columns), Vec::new());
        for (number, row) in written.rows.iter().enumerate() {
            let span: Vec<Value> = lineage.iter().map(|&at| row[at].clone()).collect();
            let sources = self.containing(&span);
            let Some(&source) = sources.first() else {
                let cause = format!(
                    "has, in row {number}, a span that lies in no row of the input: {}",
                    shmake_core::listing(&span)
                );
                return Err(wrong(&cause, "keep each row's `record`, and its `start` and `end` or a part of them"));
            };
            let cell = |(name, place): (&String, &(Option<usize>, Option<usize>))| match *place {
                (Some(at), _) if lineage[1..].contains(&at) => Ok(row[at].number().map(|x| x as usize).into()),
                (Some(at), _) => Ok(row[at].clone()),
                (None, at) => {
                    let of = |source: usize| &self.table.rows[source][at.expect("a column is in one of the two")];
                    if sources.iter().all(|&other| of(other) == of(source)) {
                        return Ok(of(source).clone());
                    }
                    let cause = format!("has no column `{name}`, and input rows with one span differ in it");
                    Err(wrong(&cause, "copy that column too"))
                }
            };
            let cells = traced.columns.iter().zip(&places).map(cell).collect::<Result<_, _>>()?;
            traced.rows.push(cells);
            from.push(source);
        }
        Ok((traced, from))
    }
}
