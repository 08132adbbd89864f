use indexmap::IndexMap;

use crate::{Hasher, Value};

/// Named columns over rows of cells. Every row is as long as `columns`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
}

impl Table {
    pub fn new(columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Table { columns: columns.into_iter().map(Into::into).collect(), rows: Vec::new() }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = Value>) {
        let mut cells = Vec::with_capacity(self.columns.len());
        cells.extend(row);
        assert_eq!(cells.len(), self.columns.len(), "a row must have one cell per column");
        self.rows.push(cells);
    }

    pub fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|name| name == column)
    }

    /// The cells of one column, if the table has it.
    pub fn column(&self, column: &str) -> Option<impl Iterator<Item = &Value>> {
        let at = self.position(column)?;
        Some(self.rows.iter().map(move |row| &row[at]))
    }

    /// The column for a matrix axis: the axis's name, or `matrix_<axis>` if a column has that name.
    pub fn free_name(&self, axis: &str) -> String {
        if self.position(axis).is_some() { self.free_name(&format!("matrix_{axis}")) } else { axis.to_owned() }
    }

    /// Inserts a column that holds `value` in every row.
    pub fn insert_constant(&mut self, at: usize, column: &str, value: Value) {
        self.columns.insert(at, column.to_owned());
        for row in &mut self.rows {
            row.insert(at, value.clone());
        }
    }

    /// Stacks tables, matching columns by name. Cells of a column that a table lacks are null.
    pub fn stack(tables: impl IntoIterator<Item = Table>) -> Table {
        let mut stacked = Table::default();
        for table in tables {
            let places: Vec<usize> = (table.columns.into_iter())
                .map(|name| {
                    stacked.position(&name).unwrap_or_else(|| {
                        stacked.insert_constant(stacked.columns.len(), &name, Value::Null);
                        stacked.columns.len() - 1
                    })
                })
                .collect();
            if places.iter().copied().eq(0..stacked.columns.len()) {
                stacked.rows.extend(table.rows);
                continue;
            }
            for row in table.rows {
                let mut wide = vec![Value::Null; stacked.columns.len()];
                for (cell, &place) in row.into_iter().zip(&places) {
                    wide[place] = cell;
                }
                stacked.rows.push(wide);
            }
        }
        stacked
    }

    /// Groups `rows` by their cells in the columns at `by`, in order of first appearance.
    pub fn group(&self, rows: impl IntoIterator<Item = usize>, by: &[usize]) -> IndexMap<Vec<Value>, Vec<usize>> {
        let mut groups: IndexMap<_, Vec<usize>> = IndexMap::new();
        let (mut key, mut place) = (Vec::new(), None);
        for row in rows {
            let cells = || by.iter().map(|&at| &self.rows[row][at]);
            // Most rows belong to the group of the row before.
            let at = place.filter(|_| cells().eq(&key)).unwrap_or_else(|| {
                key.clear();
                key.extend(cells().cloned());
                groups.get_index_of(&key).unwrap_or_else(|| groups.insert_full(key.clone(), Vec::new()).0)
            });
            groups[*place.insert(at)].push(row);
        }
        groups
    }

    /// The digest of the column names and cells, whatever file holds them.
    pub fn digest(&self) -> [u8; 32] {
        digest(&self.columns, self.rows.len(), &self.rows)
    }
}

/// The digest of a table with so many rows, which need not be in memory together.
pub(crate) fn digest(
    columns: &[impl AsRef<str>],
    count: usize,
    rows: impl IntoIterator<Item: AsRef<[Value]>>,
) -> [u8; 32] {
    let mut hasher = Hasher::new("table");
    hasher.count(columns.len()).count(count);
    columns.iter().for_each(|name| _ = hasher.text(name.as_ref()));
    rows.into_iter().for_each(|row| row.as_ref().iter().for_each(|cell| _ = hasher.value(cell)));
    hasher.finish()
}
