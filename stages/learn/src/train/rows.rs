//! Which rows of one fold are trained on, watched and predicted.

use shmake_core::{Context, Problem, Result, find_column};
use shmake_data::{Fold, Role, Span, Table};

use super::Train;
use crate::features::lineage;

pub struct Rows {
    /// The targets' columns in the input's index. Only test rows may be empty there.
    pub targets: Vec<usize>,
    /// Never empty.
    pub training: Vec<usize>,
    /// The validation and test rows, with their spans.
    pub held_out: Vec<(usize, Span)>,
}

impl Rows {
    pub fn choose(stage: &Train, index: &Table, fold: &Fold, cx: &dyn Context) -> Result<Self> {
        let targets = stage.target.iter().map(|name| Ok(find_column(&index.columns, name, "target")?));
        let mut rows = Rows { targets: targets.collect::<Result<_>>()?, training: Vec::new(), held_out: Vec::new() };
        let mut straddling = 0;
        for (row, fitted) in stage.fit_on.select(index, "fit_on")?.into_iter().enumerate() {
            let (record, start, end) = lineage(&index.rows[row]);
            let span = fold.place(record, start, end);
            if span.is_none() && !fold.knows(record) {
                return Err(Problem::new(format!("the split does not know the record `{record}`"))
                    .hint("make the split from the records that `input` comes from")
                    .field("split")
                    .into());
            }
            let empty = rows.targets.iter().find(|&&column| index.rows[row][column].is_null());
            match (span, empty) {
                (None, _) => straddling += 1,
                (Some(span), _) if span.role == Role::Test => rows.held_out.push((row, span.clone())),
                _ if !fitted => {}
                (_, Some(&column)) => {
                    return Err(Problem::new(format!("`{record}` has no `{}` to learn from", index.columns[column]))
                        .hint("give it one, or leave it out with `fit_on`")
                        .field("target")
                        .into());
                }
                (Some(span), _) if span.role == Role::Train => rows.training.push(row),
                (Some(span), _) => rows.held_out.push((row, span.clone())),
            }
        }
        if rows.training.is_empty() {
            let problem = match straddling {
                0 => Problem::new("this fold has no training rows").hint("hold out less, or widen `fit_on`"),
                _ => Problem::new("this fold has no training rows: the rows straddle the split's blocks")
                    .hint("cut them with a `window` stage that is shorter than a block"),
            };
            return Err(problem.field(stage.narrowing_field()).into());
        }
        if straddling > 0 && rows.with_role(Role::Test).next().is_none() {
            cx.caution("a fold has no test rows, and rows that straddle two of the split's blocks were left out; use shorter windows");
        }
        Ok(rows)
    }

    pub fn predicted(&self) -> impl Iterator<Item = usize> {
        self.held_out.iter().map(|&(row, _)| row)
    }

    /// Of the validation or the test rows.
    pub fn with_role(&self, role: Role) -> impl Iterator<Item = usize> {
        self.held_out.iter().filter(move |(_, span)| span.role == role).map(|&(row, _)| row)
    }
}
