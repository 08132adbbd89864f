//! The `predict` stage, and the predictions table that it shares with `train`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{
    About, Check, Context, Input, Outline, Output, Packed, Problem, Result, Stage, Type, Whole, Work, cores, count,
};
use shmake_data::{Span, Split, Table, Value, predictions};
use shmake_kernels::attention::softmax;

use crate::acquaintance::Acquaintance;
use crate::engine::Engine;
use crate::head::{Head, likeliest};
use crate::model::Model;

/// Applies the networks of a `train` stage to other signals, which need not have the target.
///
/// The signals must have passed through the same steps as those it was trained on. Every fold and repeat
/// predicts every row, as a test row; an `ensemble` with `per: record` joins them. A record with the samples
/// of one in the split, or of one of its groups, is predicted only by the folds that tested on that.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Predict {}

impl Stage for Predict {
    fn about() -> About {
        About { applies_model: true, ..About::new("predict", 1, &[Type::Signals], Type::Predictions) }
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        outline(&check.input)
    }

    fn work(&self) -> Work<'_> {
        Work::Whole(self)
    }
}

impl Whole for Predict {
    fn run(&self, inputs: &[Input], cx: &dyn Context) -> Result<Output> {
        let [signals, trained, split, new, old] = inputs else { unreachable!("see `About::applies_model`") };
        let (data, models) = (signals.data.packed(cx)?, trained.data.bytes("model")?);
        let folds = Split::from_table(&split.data.table(None)?)?.folds;
        let known = Acquaintance::new(&new.data, &old.data, &folds[0], cx)?;
        let tested = |fold: usize, row: usize| known.tested(&folds[fold], data.lineage(row));
        let rows = 0..data.index.rows.len();
        let seen: Vec<usize> =
            rows.clone().filter(|&row| (0..folds.len()).all(|fold| tested(fold, row).is_none())).collect();
        if let Some(&row) = seen.first() {
            let (rows, record) = (count(seen.len(), "row"), data.lineage(row).0);
            let message = format!(
                "{rows} cannot be predicted, because the networks were fitted on the same samples or the same group of the split, as for `{record}`"
            );
            if seen.len() == data.index.rows.len() {
                return Err(Problem::new(message)
                    .hint("give it other records, or a `model` whose split tests on these")
                    .field("input")
                    .into());
            }
            cx.caution(&message);
        }
        let tables = cores::try_map(folds.len(), |fold| {
            let rows: Vec<(usize, Span)> = rows.clone().filter_map(|row| Some((row, tested(fold, row)?))).collect();
            table(&Model::from_bytes(&models[fold])?, &Engine::cpu(), data, &rows, cx)
        })?;
        Ok(Output::table(predictions::join_folds(tables)))
    }
}

/// What is known of the predictions of such signals.
pub fn outline(input: &Outline) -> Outline {
    let columns =
        |columns: &Vec<String>| predictions::join_folds([predictions::table_for_fold(columns, &[""; 0])]).columns;
    Outline { columns: input.columns.as_ref().map(columns), ..Outline::default() }
}

/// A class in the type of the labels beside it, so that it can equal one.
fn typed(class: &str, label: Option<&Value>) -> Value {
    match label {
        Some(Value::Float(_)) => Value::from(class).number().map_or_else(|| class.into(), Value::from),
        Some(Value::Int(_)) => Value::from_label(class),
        _ => class.into(),
    }
}

/// One fold's predictions of the given rows, for each repeat and target.
pub fn table(model: &Model, engine: &Engine, data: &Packed, rows: &[(usize, Span)], cx: &dyn Context) -> Result<Table> {
    let classes: Vec<Value> = match model.head() {
        Head::Classify { target, classes } => {
            let label = data.index.column(target).and_then(|mut labels| labels.find(|label| !label.is_null()));
            classes.iter().map(|class| typed(class, label)).collect()
        }
        Head::Regress { .. } => Vec::new(),
    };
    let mut table = predictions::table_for_fold(&data.index.columns, &classes);
    let numbers: Vec<usize> = rows.iter().map(|row| row.0).collect();
    for repeat in 0..model.repeats() {
        let mut outputs = model.outputs(engine, repeat, data, &numbers, cx)?;
        for (&(row, ref span), outputs) in rows.iter().zip(outputs.chunks_exact_mut(model.head().outputs())) {
            if !outputs.iter().all(|output| output.is_finite()) {
                return Err(Problem::new(format!("the network overflows on a row of `{}`", data.lineage(row).0))
                    .hint("its values are far outside those of the training rows; check its units")
                    .into());
            }
            let cells = &data.index.rows[row];
            let start = [span.role.name().into(), repeat.into(), span.group.clone().into()];
            let start = start.into_iter().chain(cells.iter().cloned());
            match model.head() {
                Head::Classify { target, .. } => {
                    let actual = data.index.position(target).map_or(Value::Null, |at| cells[at].clone());
                    softmax(outputs);
                    let outcome = [target.as_str().into(), actual, classes[likeliest(outputs)].clone()];
                    table.push(start.chain(outcome).chain(outputs.iter().map(|&share| f64::from(share).into())));
                }
                Head::Regress { targets, .. } => {
                    for (target, &output) in targets.iter().zip(&*outputs) {
                        let actual = data.index.position(&target.name).and_then(|at| cells[at].number());
                        let outcome = [target.name.as_str().into(), actual.into(), target.value(output).into()];
                        table.push(start.clone().chain(outcome));
                    }
                }
            }
        }
    }
    Ok(table)
}
