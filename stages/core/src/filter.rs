use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_data::{Table, Value};

use crate::{Label, Problem, Result, Shape, find_column, listing};

/// Keeps the rows that meet a condition on every column named: a value, a list of values,
/// `{min: , max: }` (both ends included) or `{not: }`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Filter(BTreeMap<String, Condition>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Shape<Label, Vec<Label>, Limits>")]
enum Condition {
    Among(Vec<Label>),
    Within(Limits),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Limits {
    /// The smallest value kept.
    min: Option<f64>,
    /// The largest value kept.
    max: Option<f64>,
    /// A condition that the value must not meet.
    not: Option<Box<Condition>>,
}

impl From<Shape<Label, Vec<Label>, Limits>> for Condition {
    fn from(written: Shape<Label, Vec<Label>, Limits>) -> Self {
        match written {
            Shape::Scalar(value) => Condition::Among(vec![value]),
            Shape::List(mut values) => {
                values.sort();
                Condition::Among(values)
            }
            Shape::Map(limits) => Condition::Within(limits),
        }
    }
}

impl Condition {
    /// `None` if the condition compares numbers and the value is not one.
    fn holds(&self, value: &Value) -> Option<bool> {
        match self {
            Condition::Among(values) => Some(values.iter().any(|typed| value.is_spelled(typed))),
            Condition::Within(Limits { min, max, not }) => {
                let excluded = not.as_ref().map_or(Some(false), |not| not.holds(value))?;
                if min.is_none() && max.is_none() {
                    return Some(!excluded);
                }
                if value.is_null() {
                    return Some(false);
                }
                let x = value.number()?;
                Some(!excluded && min.is_none_or(|min| x >= min) && max.is_none_or(|max| x <= max))
            }
        }
    }

    fn named(&self) -> &[Label] {
        match self {
            Condition::Among(values) => values,
            Condition::Within(limits) => limits.not.as_ref().map_or(&[], |not| not.named()),
        }
    }
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// For each row of `table`, whether it is kept. `field` is the stage's field that holds the filter.
    pub fn test(&self, table: &Table, field: &str) -> Result<Vec<bool>> {
        let mut kept = vec![true; table.rows.len()];
        for (column, condition) in &self.0 {
            let field = format!("{field}.{column}");
            let at = find_column(&table.columns, column, &field)?;
            for (row, kept) in table.rows.iter().zip(&mut kept) {
                *kept &= condition.holds(&row[at]).ok_or_else(|| {
                    Problem::new(format!("`min` and `max` compare numbers, but `{column}` holds `{}`", row[at]))
                        .hint("list the values instead")
                        .field(&field)
                })?;
            }
        }
        Ok(kept)
    }

    /// Like [`Filter::test`], where `table` holds all the rows there are. It is then an error to keep
    /// none, or to name a value that no row has: a misspelt `not` would silently leave out nothing.
    pub fn select(&self, table: &Table, field: &str) -> Result<Vec<bool>> {
        let kept = self.test(table, field)?;
        for (column, condition) in &self.0 {
            let cells = || table.column(column).into_iter().flatten();
            if let Some(absent) = condition.named().iter().find(|typed| !cells().any(|cell| cell.is_spelled(typed))) {
                let mut problem = Problem::unknown("value", absent, &distinct(cells()));
                problem.message = format!("`{field}` matches no row with `{column}` equal to `{absent}`");
                return Err(problem.field(format!("{field}.{column}")).into());
            }
        }
        if !self.is_empty() && !kept.contains(&true) {
            let held = self.columns().map(|column| {
                format!("`{column}` holds {}", listing(distinct(table.column(column).into_iter().flatten())))
            });
            let hint = held.collect::<Vec<_>>().join("; ");
            return Err(Problem::new(format!("`{field}` matches no row")).hint(hint).field(field).into());
        }
        Ok(kept)
    }
}

fn distinct<'a>(cells: impl Iterator<Item = &'a Value>) -> Vec<String> {
    let mut values: Vec<&Value> = cells.collect();
    values.sort_by(|a, b| a.natural_cmp(b));
    values.dedup();
    values.into_iter().map(Value::to_string).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::read;

    fn select(filter: &str) -> std::result::Result<Vec<usize>, String> {
        let mut table = Table::new(["state", "noise"]);
        for (state, noise) in [("no", 0.0), ("007", 0.01), ("7", 0.05), ("1.10", 0.1)] {
            table.push([state.into(), noise.into()]);
        }
        let kept = read::<Filter>(filter).select(&table, "where").map_err(|error| error.to_string())?;
        Ok((0..4).filter(|&row| kept[row]).collect())
    }

    #[test]
    fn labels_match_as_written_and_numbers_by_value() {
        assert_eq!(select("{state: 007}"), Ok(vec![1]));
        assert_eq!(select("{state: [no, 1.10]}"), Ok(vec![0, 3]));
        assert_eq!(select("{noise: 1e-2}"), Ok(vec![1]));
        assert_eq!(select("{noise: {min: 0.01, max: 0.05}}"), Ok(vec![1, 2]));
        assert_eq!(select("{noise: {max: 0.05}, state: {not: [no, 7]}}"), Ok(vec![1]));
        assert_eq!(select("{noise: {from: 0, to: 0.1, step: 0.05}}"), Ok(vec![0, 2, 3]));
    }

    #[test]
    fn slips_are_errors() {
        assert!(select("{stat: no}").unwrap_err().contains("did you mean `state`"));
        assert!(select("{state: {not: No}}").unwrap_err().contains("did you mean `no`"));
        assert!(select("{noise: {min: 1}}").unwrap_err().contains("matches no row"));
        assert!(select("{state: {min: 1}}").unwrap_err().contains("compare numbers"));
    }
}
