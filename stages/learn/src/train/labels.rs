//! What one fold's rows are to be trained towards: classes, or scaled values.

use std::collections::{BTreeMap, BTreeSet};

use shmake_core::{Context, Packed, Problem, Result, listing};
use shmake_data::{Role, Value};
use shmake_kernels::buffer::Buffer;

use super::rows::Rows;
use super::{Task, Train};
use crate::head::{Ending, Head, Target};

/// Rows of the input, and what the network should give for them.
pub struct Labelled {
    pub rows: Vec<usize>,
    labels: Wanted,
}

enum Wanted {
    Classes(Vec<usize>),
    /// `[row, target]`.
    Values(Vec<f32>),
}

impl Labelled {
    /// `[pick, output]` for these places in `rows`.
    pub fn wanted(&self, picks: &[usize], outputs: usize) -> Buffer {
        let mut all = Buffer::zeros(picks.len() * outputs);
        for (&pick, wanted) in picks.iter().zip(all.chunks_exact_mut(outputs)) {
            match &self.labels {
                Wanted::Classes(classes) => wanted[classes[pick]] = 1.0,
                Wanted::Values(values) => wanted.copy_from_slice(&values[pick * outputs..][..outputs]),
            }
        }
        all
    }

    pub fn classes(&self) -> Option<&[usize]> {
        if let Wanted::Classes(classes) = &self.labels { Some(classes) } else { None }
    }
}

pub struct Labels {
    /// Fitted on the training rows alone.
    pub head: Head,
    pub training: Labelled,
    /// Without the rows of other classes, which have no loss.
    pub validation: Labelled,
}

impl Labels {
    pub fn new(stage: &Train, data: &Packed, rows: &Rows, cx: &dyn Context) -> Result<Self> {
        match stage.task {
            Task::Classify => classes(stage, data, rows, cx),
            Task::Regress => values(stage, data, rows, cx),
        }
    }
}

fn classes(stage: &Train, data: &Packed, rows: &Rows, cx: &dyn Context) -> Result<Labels> {
    let (target, label) = (&stage.target[0], |row: usize| &data.index.rows[row][rows.targets[0]]);
    let mut classes = Vec::from_iter(BTreeSet::from_iter(rows.training.iter().map(|&row| label(row))));
    classes.sort_by(|a, b| a.natural_cmp(b));
    if let [class] = classes[..] {
        return Err(Problem::new(format!("every training row of this fold has `{target}` equal to `{class}`"))
            .hint("a classifier needs two classes; stratify the split by the target, or widen `fit_on`")
            .field(stage.narrowing_field())
            .into());
    }
    let numbers: BTreeMap<&Value, usize> = classes.iter().copied().zip(0..).collect();
    let unseen = rows.predicted().map(label).filter(|class| !class.is_null() && !numbers.contains_key(class));
    let unseen = listing(BTreeSet::from_iter(unseen).iter().map(|class| format!("`{class}`")));
    if !unseen.is_empty() {
        cx.caution(&format!("`{target}` is {unseen} in held-out rows but in no training row of their fold, so it is never predicted there"));
        if stage.fit_on.is_empty() && classes.iter().all(|class| class.number().is_some()) {
            cx.caution(&format!(
                "the values of `{target}` are taken as classes; to predict it as a number, set `task: regress`"
            ));
        }
    }
    let mut records: BTreeMap<&Value, BTreeSet<&str>> = BTreeMap::new();
    for row in rows.training.iter().copied().chain(rows.with_role(Role::Test)) {
        records.entry(label(row)).or_default().insert(data.lineage(row).0);
    }
    let lone =
        rows.with_role(Role::Test).map(label).filter(|class| numbers.contains_key(class) && records[class].len() == 1);
    let lone = listing(BTreeSet::from_iter(lone).iter().map(|class| format!("`{class}`")));
    if !lone.is_empty() {
        cx.caution(&format!(
            "classes that are trained and tested on a single record can be told by that record's quirks alone: {lone}"
        ));
    }

    let labelled = |rows: &mut dyn Iterator<Item = usize>| {
        let (rows, classes) = rows.filter_map(|row| Some((row, *numbers.get(label(row))?))).unzip();
        Labelled { rows, labels: Wanted::Classes(classes) }
    };
    Ok(Labels {
        head: Head::Classify { target: target.clone(), classes: classes.iter().map(ToString::to_string).collect() },
        training: labelled(&mut rows.training.iter().copied()),
        validation: labelled(&mut rows.with_role(Role::Validation)),
    })
}

/// A regression target's value in a row, if the row has one.
fn quantity(data: &Packed, row: usize, column: usize) -> Result<Option<f64>> {
    let cell = &data.index.rows[row][column];
    if cell.is_null() || cell.number().is_some() {
        return Ok(cell.number());
    }
    let (name, record) = (&data.index.columns[column], data.lineage(row).0);
    let problem = Problem::new(format!("`{name}` is `{cell}` for `{record}`, which is not a number"));
    Err(problem.hint("write it without a unit, or use `task: classify`").field("target").into())
}

fn values(stage: &Train, data: &Packed, rows: &Rows, cx: &dyn Context) -> Result<Labels> {
    let read = |rows: &mut dyn Iterator<Item = usize>, column: usize| -> Result<Vec<f64>> {
        rows.filter_map(|row| quantity(data, row, column).transpose()).collect()
    };
    let mut targets = Vec::new();
    for (name, &column) in stage.target.iter().zip(&rows.targets) {
        let values = read(&mut rows.training.iter().copied(), column)?;
        let Some(target) = Target::fit(name, &values, stage.output) else {
            return Err(Problem::new(format!("every training row of this fold has `{name}` equal to `{}`", values[0]))
                .hint("there is nothing to learn; remove it from `target`, or train on more rows")
                .field("target")
                .into());
        };
        let is_beyond = |value| !(0.0..=1.0).contains(&target.output(value));
        if read(&mut rows.predicted(), column)?.into_iter().any(is_beyond) && stage.output == Ending::Sigmoid {
            cx.caution(&format!("some held-out values of `{name}` lie outside what `output: sigmoid` can predict"));
        }
        targets.push(target);
    }
    let labelled = |numbers: Vec<usize>| {
        let outputs = |&row: &usize| {
            let cells = rows.targets.iter().filter_map(move |&column| data.index.rows[row][column].number());
            targets.iter().zip(cells).map(|(target, value)| target.output(value))
        };
        Labelled { labels: Wanted::Values(numbers.iter().flat_map(outputs).collect()), rows: numbers }
    };
    let (training, validation) =
        (labelled(rows.training.clone()), labelled(rows.with_role(Role::Validation).collect()));
    Ok(Labels { head: Head::Regress { output: stage.output, targets }, training, validation })
}
