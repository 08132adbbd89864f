//! Which rows of one fold are trained on, watched and predicted.

use std::collections::{BTreeMap, BTreeSet};

use shmake_core::{Context, Packed, Problem, Result, find_column, listing};
use shmake_data::{Fold, Role, Span, Value};

use super::Train;

/// Rows of the input, and the index of each one's class.
#[derive(Default)]
pub struct Labelled {
    pub rows: Vec<usize>,
    pub classes: Vec<usize>,
}

pub struct Rows<'a> {
    /// The target's column in the input's index.
    pub target: usize,
    /// The target's values among the training rows, in natural order.
    pub classes: Vec<Value>,
    pub training: Labelled,
    /// Without the rows of other classes, which have no loss.
    pub validation: Labelled,
    /// The validation and test rows, with their spans.
    pub held_out: Vec<(usize, &'a Span)>,
}

impl<'a> Rows<'a> {
    pub fn choose(stage: &Train, data: &Packed, fold: &'a Fold, cx: &dyn Context) -> Result<Self> {
        let target = find_column(&data.index.columns, &stage.target, "target")?;
        let label = |row: usize| &data.index.rows[row][target];
        let fitted = stage.fit_on.select(&data.index, "fit_on")?;
        let (mut training, mut held_out, mut straddling) = (Vec::new(), Vec::new(), 0);
        for (row, fitted) in fitted.into_iter().enumerate() {
            let (record, start, end) = data.lineage(row);
            if !fold.knows(record) {
                return Err(Problem::new(format!("the split does not know the record `{record}`"))
                    .hint("make the split from the records that `input` comes from")
                    .field("split")
                    .into());
            }
            match fold.place(record, start, end) {
                None => straddling += 1,
                Some(span) if span.role == Role::Test => held_out.push((row, span)),
                Some(_) if !fitted => {}
                Some(_) if label(row).is_null() => {
                    return Err(Problem::new(format!("`{record}` has no `{}` to learn from", stage.target))
                        .hint("give it one, or leave it out with `fit_on`")
                        .field("target")
                        .into());
                }
                Some(span) if span.role == Role::Train => training.push(row),
                Some(span) => held_out.push((row, span)),
            }
        }

        let mut classes: Vec<Value> =
            Vec::from_iter(BTreeSet::from_iter(training.iter().map(|&row| label(row).clone())));
        classes.sort_by(Value::natural_cmp);
        require_classes(stage, &classes, straddling)?;
        let numbers: BTreeMap<&Value, usize> = classes.iter().zip(0..).collect();
        let unseen = held_out
            .iter()
            .map(|&(row, _)| label(row))
            .filter(|class| !class.is_null() && !numbers.contains_key(class));
        for class in BTreeSet::from_iter(unseen) {
            let target = &stage.target;
            cx.caution(&format!("`{target}` is `{class}` in held-out rows but in no training row of their fold, so it is never predicted there"));
        }
        if straddling > 0 && !held_out.iter().any(|(_, span)| span.role == Role::Test) {
            cx.caution("a fold has no test rows, and rows that straddle two of the split's blocks were left out; use shorter windows");
        }
        let mut records: BTreeMap<&Value, BTreeSet<&str>> = BTreeMap::new();
        let tested = held_out.iter().filter(|(_, span)| span.role == Role::Test).map(|&(row, _)| row);
        for row in training.iter().copied().chain(tested.clone()) {
            records.entry(label(row)).or_default().insert(data.lineage(row).0);
        }
        let lone = tested.map(label).filter(|class| numbers.contains_key(class) && records[class].len() == 1);
        let lone = listing(BTreeSet::from_iter(lone).iter().map(|class| format!("`{class}`")));
        if !lone.is_empty() {
            cx.caution(&format!("classes that are trained and tested on a single record can be told by that record's quirks alone: {lone}"));
        }

        let labelled = |rows: &[usize]| {
            let (rows, classes) = rows.iter().filter_map(|&row| Some((row, *numbers.get(label(row))?))).unzip();
            Labelled { rows, classes }
        };
        let validation: Vec<usize> =
            held_out.iter().filter(|(_, span)| span.role == Role::Validation).map(|&(row, _)| row).collect();
        let (training, validation) = (labelled(&training), labelled(&validation));
        Ok(Rows { target, classes, training, validation, held_out })
    }

    pub fn predicted(&self) -> impl Iterator<Item = usize> {
        self.held_out.iter().map(|&(row, _)| row)
    }
}

fn require_classes(stage: &Train, classes: &[Value], straddling: usize) -> Result<()> {
    let field = if stage.fit_on.is_empty() { "split" } else { "fit_on" };
    let problem = match classes.len() {
        0 if straddling > 0 => Problem::new("this fold has no training rows: the rows straddle the split's blocks")
            .hint("cut them with a `window` stage that is shorter than a block"),
        0 => Problem::new("this fold has no training rows").hint("hold out less, or widen `fit_on`"),
        1 => Problem::new(format!(
            "every training row of this fold has `{}` equal to `{}`",
            stage.target,
            listing(classes)
        ))
        .hint("a classifier needs two classes; stratify the split by the target, or widen `fit_on`"),
        _ => return Ok(()),
    };
    Err(problem.field(field).into())
}
