//! Reads the predictions tables that stages take.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use shmake_core::{Check, Filter, Input, Problem, Result, cores, find_column};
use shmake_data::predictions::{self, ACTUAL, FOLD, GROUP, PREDICTED, PROBABILITY, ROLE, TARGET};
use shmake_data::{Role, Table, Value};

/// One cell's predictions.
pub struct Predicted {
    /// The stage, if it is known, and the values of the axes that were gathered, as people write them.
    pub name: String,
    pub table: Table,
    pub role: usize,
    pub fold: usize,
    pub group: usize,
    /// The columns before this one say which row was predicted.
    pub target: usize,
    pub actual: usize,
    pub predicted: usize,
    /// The column of each class's probability.
    classes: BTreeMap<String, usize>,
}

impl Predicted {
    pub fn all(inputs: &[Input]) -> Result<Vec<Self>> {
        cores::try_map(inputs.len(), |at| {
            let cell: Vec<String> = inputs[at].cell.iter().map(|(axis, value)| format!("{axis}={value}")).collect();
            let name = match (&*inputs[at].source, cell.join(",")) {
                ("", cell) if cell.is_empty() => format!("input {}", at + 1),
                (source, cell) if cell.is_empty() => format!("`{source}`"),
                (source, cell) => format!("`{source}[{cell}]`"),
            };
            Predicted::new(name, inputs[at].data.table(None)?)
        })
    }

    fn new(name: String, table: Table) -> Result<Self> {
        let at = |column| find_column(&table.columns, column, "input");
        let (role, fold, group) = (at(ROLE)?, at(FOLD)?, at(GROUP)?);
        let (target, actual, predicted) = (at(TARGET)?, at(ACTUAL)?, at(PREDICTED)?);
        let classes = predictions::classes(&table).into_iter().map(|(class, at)| (class.to_owned(), at)).collect();
        Ok(Predicted { name, table, role, fold, group, target, actual, predicted, classes })
    }

    /// Whether numbers were predicted, and not classes.
    pub fn is_regression(&self) -> bool {
        self.classes.is_empty()
    }

    /// The position of a column that the stage's `field` names.
    pub fn column(&self, name: &str, field: &str) -> Result<usize> {
        find_column(&self.table.columns, name, field).map_err(|problem| self.blame(problem).into())
    }

    pub fn columns(&self, names: &[String], field: &str) -> Result<Vec<usize>> {
        names.iter().map(|name| self.column(name, field)).collect()
    }

    fn blame(&self, problem: Problem) -> Problem {
        Problem { message: format!("{} in {}", problem.message, self.name), ..problem }
    }

    /// The rows that have this role and an actual value to be scored against.
    pub fn scorable(&self, role: Role) -> impl Iterator<Item = usize> {
        let rows = self.table.rows.iter().enumerate();
        rows.filter(move |(_, row)| row[self.role].is_spelled(role.name()) && !row[self.actual].is_null())
            .map(|row| row.0)
    }

    /// `None` if the model that predicted `row` was not trained on `class`.
    pub fn probability(&self, row: &[Value], class: &Value) -> Option<f64> {
        let at = match class {
            Value::Text(text) => self.classes.get(&**text),
            other => self.classes.get(&other.to_string()),
        };
        row[*at?].number()
    }

    /// The test rows that `filter` keeps, by their values in the columns `by` and then their target, in natural order.
    pub fn slices(&self, filter: &Filter, by: &[String]) -> Result<IndexMap<Vec<Value>, Vec<usize>>> {
        let kept = filter.select(&self.table, "where").map_err(|error| match error {
            shmake_core::Error::Failed(problem) => self.blame(*problem).into(),
            other => other,
        })?;
        let columns = [self.columns(by, "by")?, vec![self.target]].concat();
        let mut slices = self.table.group(self.scorable(Role::Test).filter(|&row| kept[row]), &columns);
        if slices.is_empty() {
            let problem = Problem::new(format!("{} has no labelled test rows to score", self.name));
            return Err(match filter.is_empty() {
                true if self.table.rows.iter().any(|row| row[self.actual].is_null()) => {
                    problem.hint("its rows lack the target; `shmake show` prints their predictions").field("input")
                }
                true => problem
                    .hint("give its split a `test` share; rows that straddle two blocks of a split are left out; use shorter windows")
                    .field("input"),
                false => problem.hint("`where` keeps only validation rows; widen it").field("where"),
            }
            .into());
        }
        slices.sort_by(|a, _, b, _| natural_order(a, b));
        Ok(slices)
    }
}

/// A class in the type of the other labels, so that it can equal an actual one.
pub fn like(other: &Value, class: &str) -> Value {
    if matches!(other, Value::Text(_)) { class.into() } else { Value::from_label(class) }
}

pub fn natural_order(a: &[Value], b: &[Value]) -> std::cmp::Ordering {
    a.iter().zip(b).map(|(a, b)| a.natural_cmp(b)).find(|order| order.is_ne()).unwrap_or(a.len().cmp(&b.len()))
}

/// Checks the fields that [`Predicted::slices`] takes, for a result that has the columns `own` too.
pub fn check_slicing(check: &mut Check, filter: &Filter, by: &[String], own: &[&str]) {
    check.filter("where", filter);
    check.distinct("by", by);
    for column in by {
        check.column("by", column);
        let rule = format!("not name `{column}`, which the result has as a column of its own");
        check.require(!own.contains(&&**column), "by", &rule);
    }
}

/// Puts a column for each of the inputs' axes into `table` at `at`. `input_of` gives each row's input.
pub fn insert_axes(table: &mut Table, at: usize, prefix: &str, inputs: &[Input], input_of: &[usize]) -> usize {
    let axes: indexmap::IndexSet<&str> = inputs.iter().flat_map(|input| &input.cell).map(|pair| &*pair.0).collect();
    for (offset, axis) in axes.iter().enumerate() {
        let label =
            |input: &'_ Input| input.cell.iter().find(|pair| pair.0 == *axis).map(|pair| Value::from_label(&pair.1));
        let mut values: Vec<Value> = inputs.iter().map(|input| label(input).into()).collect();
        // A column has one type.
        if values.iter().any(|value| matches!(value, Value::Text(_))) {
            values.iter_mut().filter(|value| !value.is_null()).for_each(|value| *value = value.to_string().into());
        }
        table.columns.insert(at + offset, table.free_name(&format!("{prefix}{axis}")));
        table.rows.iter_mut().zip(input_of).for_each(|(row, &input)| row.insert(at + offset, values[input].clone()));
    }
    axes.len()
}

/// What several inputs' predictions have in common.
pub struct Common {
    /// The columns, before `target`, that all inputs have.
    pub columns: Vec<String>,
    /// The classes that any of them was trained on, in natural order.
    pub classes: Vec<Value>,
}

impl Common {
    pub fn of(members: &[Predicted]) -> Result<Self> {
        if let Some(other) = members.iter().find(|member| member.is_regression() != members[0].is_regression()) {
            let message = format!("of {} and {}, one classifies and the other regresses", members[0].name, other.name);
            return Err(Problem::new(message).hint("give them one `task`").field("input").into());
        }
        let everywhere =
            |name: &&String| members.iter().all(|member| member.table.columns[..member.target].contains(name));
        let columns = members[0].table.columns[..members[0].target].iter().filter(everywhere).cloned().collect();
        // A column's name has lost the type of its class, which the labels still show.
        let mut labels = members.iter().flat_map(|member| member.table.rows.iter().map(|row| &row[member.predicted]));
        let label = labels.find(|label| matches!(label, Value::Text(_))).unwrap_or(&Value::Null);
        let typed = |class: &String| like(label, class);
        let mut classes: Vec<Value> = members.iter().flat_map(|member| member.classes.keys()).map(typed).collect();
        classes.sort_by(Value::natural_cmp);
        classes.dedup();
        Ok(Common { columns, classes })
    }

    /// An empty predictions table, with the columns `extra` after `predicted`.
    pub fn table(&self, extra: &[&str]) -> Table {
        let mut table = Table::new(&self.columns);
        table.columns.extend([TARGET, ACTUAL, PREDICTED].iter().chain(extra).map(|&name| name.to_owned()));
        table.columns.extend(self.classes.iter().map(|class| format!("{PROBABILITY}{class}")));
        table
    }
}
