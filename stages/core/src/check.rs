use shmake_data::Layout;

use crate::{Filter, Problem, find_column};

/// What is known of a result before anything has run. `None` means "not yet".
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outline {
    pub channels: Option<usize>,
    /// Samples in each channel of every row.
    pub samples: Option<usize>,
    /// Whether samples run along time.
    pub time: Option<bool>,
    /// The rows' columns, lineage included.
    pub columns: Option<Vec<String>>,
}

impl Outline {
    /// Fresh time records that carry these labels.
    pub fn records(labels: Option<Vec<String>>) -> Self {
        let columns = labels.map(|labels| Layout::LINEAGE.map(String::from).into_iter().chain(labels).collect());
        Outline { time: Some(true), columns, ..Outline::default() }
    }

    pub fn with_columns(mut self, added: &[&str]) -> Self {
        if let Some(columns) = &mut self.columns {
            columns.extend(added.iter().map(|&name| name.to_owned()));
        }
        self
    }
}

/// Collects everything that is wrong with one stage's parameters.
#[derive(Debug, Default)]
pub struct Check {
    /// The outline of the stage's input; of the first, if there are several.
    pub input: Outline,
    /// The fields that the study spells out.
    pub given: Vec<String>,
    pub problems: Vec<Problem>,
    /// Lines that `shmake check` prints under the stage, such as a network's layers.
    pub notes: Vec<String>,
}

impl Check {
    pub fn problem(&mut self, problem: Problem) {
        self.problems.push(problem);
    }

    /// Unless `holds`, reports "`field` must {rule}".
    pub fn require(&mut self, holds: bool, field: &str, rule: &str) {
        if !holds {
            self.problem(Problem::new(format!("`{field}` must {rule}")).field(field));
        }
    }

    pub fn positive<T: PartialOrd + Default>(&mut self, field: &str, value: T) {
        self.require(value > T::default(), field, "be greater than 0");
    }

    /// Reports `field` if the study gives it although it has no effect `when`, as in "without `patience`".
    pub fn unused(&mut self, field: &str, when: &str) {
        if self.given.iter().any(|given| given == field) {
            self.problem(Problem::new(format!("`{field}` has no effect {when}")).hint("remove it").field(field));
        }
    }

    /// Reports a list that holds one item twice.
    pub fn distinct<T: std::fmt::Display>(&mut self, field: &str, items: &[T]) {
        let mut seen = std::collections::HashSet::new();
        if let Some(twice) = items.iter().find(|item| !seen.insert(item.to_string())) {
            self.problem(Problem::new(format!("`{field}` lists `{twice}` twice")).hint("remove one").field(field));
        }
    }

    /// Reports a column that the input is known not to have.
    pub fn column(&mut self, field: &str, name: &str) {
        self.problems.extend(self.input.columns.as_ref().and_then(|columns| find_column(columns, name, field).err()));
    }

    pub fn filter(&mut self, field: &str, filter: &Filter) {
        for column in filter.columns() {
            self.column(&format!("{field}.{column}"), column);
        }
    }

    /// Reports an input that is known not to run along time.
    pub fn time_input(&mut self) {
        if self.input.time == Some(false) {
            self.problem(
                Problem::new("this stage needs signals along time, and its input's are not")
                    .hint("put it before `fdd`, `concat-channels` or `sdc`")
                    .field("input"),
            );
        }
    }
}
