//! A table that lists files and their labels.

use std::collections::HashMap;
use std::path::Path;

use shmake_core::{Listed, Listing, Problem};
use shmake_data::Value;

use crate::table::TextTable;

pub struct Index {
    pub listing: Listing,
    name: String,
    /// The line of each record.
    lines: HashMap<String, usize>,
}

impl Index {
    pub fn read(path: &Path) -> Result<Index, Problem> {
        let name = path.display().to_string();
        let bytes = std::fs::read(path).map_err(|error| {
            Problem::new(format!("cannot read the index {name}: {error}")).hint(crate::pattern::PATH_HINT)
        })?;
        let mut table = TextTable::read(&name, &bytes, &["file"])?;
        table.point_decimals();
        let file = table.column("file").expect("it is required");
        let others: Vec<usize> =
            (0..table.columns.len()).filter(|&at| at != file && !table.columns[at].is_empty()).collect();
        let labels: Vec<String> = others.iter().map(|&at| table.columns[at].clone()).collect();
        crate::load::check_labels(&labels)
            .map_err(|problem| Problem { message: format!("{name}: {}", problem.message), ..problem })?;

        let (mut files, mut lines) = (Vec::new(), HashMap::new());
        for row in &table.rows {
            let record = row.cells[file].replace('\\', "/").trim_start_matches("./").to_owned();
            if record.is_empty() {
                return Err(table.problem(row, "the `file` cell is empty").hint("fill it in, or remove the row"));
            }
            if let Some(first) = lines.insert(record.clone(), row.line) {
                return Err(table
                    .problem(row, &format!("`{record}` is also listed on line {first}"))
                    .hint("keep one row for each file"));
            }
            let label = |&at: &usize| Value::from(Some(&*row.cells[at]).filter(|cell| !cell.is_empty()));
            files.push(Listed {
                path: path.with_file_name("").join(&record),
                record,
                labels: others.iter().map(label).collect(),
            });
        }
        if files.is_empty() {
            return Err(Problem::new(format!("{name} lists no file")).hint("add a row for each record"));
        }
        Ok(Index { listing: Listing { labels, files, warnings: Vec::new() }, name, lines })
    }

    pub fn require_present(&self, files: &[Listed]) -> Result<(), Problem> {
        let absent = files.iter().filter(|file| !file.path.is_file());
        let absent: Vec<String> = absent
            .map(|file| format!("{}:{}: there is no file {}", self.name, self.lines[&file.record], file.path.display()))
            .collect();
        if absent.is_empty() {
            return Ok(());
        }
        Err(Problem::new(shmake_core::listing(absent))
            .hint("paths in an index are relative to the index; mend the row, or use `exclude`"))
    }
}
