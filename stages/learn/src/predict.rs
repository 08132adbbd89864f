//! The `predict` stage, and the predictions table that it shares with `train`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{
    About, Check, Context, Data, Error, Input, Outline, Output, Packed, Problem, Result, Stage, Type, UserPath, Whole,
    Work, cores, count,
};
use shmake_data::{Role, Span, Table, Value, predictions};
use shmake_kernels::attention::softmax;

use crate::acquaintance::{Acquaintance, Fitted, prints, stranger};
use crate::engine::Engine;
use crate::head::{Head, likeliest};
use crate::model::Model;
use crate::origin::require_joined_alike;

/// Applies the models of a `train` stage, or an exported one, to other rows, which need not have the target.
///
/// `model` names the stage, or a `.safetensors` file. The rows must have passed through the same steps as those it was
/// trained on. Every fold and repeat predicts every row, as a test row; an `ensemble` with `per: record` joins them. A
/// record with the samples of one in the split, or of one of its groups, is predicted only by the folds that tested on
/// that.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Predict {
    /// A stage's name is wiring, and never gets here.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    model: Option<UserPath>,
}

impl Stage for Predict {
    fn about() -> About {
        About { applies_model: true, ..About::new("predict", 2, &[Type::Signals, Type::Table], Type::Predictions) }
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        outline(&check.input)
    }

    fn work(&self) -> Work<'_> {
        Work::Whole(self)
    }

    fn files(&self) -> Vec<&UserPath> {
        self.model.iter().collect()
    }
}

impl Whole for Predict {
    /// After the inputs that `About::applies_model` lists come those of each side's `concat-channels`, if it has one.
    fn run(&self, inputs: &[Input], cx: &dyn Context) -> Result<Output> {
        let (models, known) = match (&self.model, inputs) {
            (None, [_, trained, split, new, old, joined @ ..]) => {
                if let [ours, theirs] = joined {
                    require_joined_alike(ours.data.layout(), theirs.data.layout())?;
                }
                let by = split.cell.iter().map(|(_, column)| column.clone()).collect();
                let folds = split.data.split()?.folds;
                (trained.data.bytes("model")?, Acquaintance::new(&new.data, &prints(&old.data, cx)?, by, folds, cx)?)
            }
            (Some(path), [_, new, joined @ ..]) => {
                let bytes = cx.file(path)?;
                let fitted = match Model::from_bytes(&bytes).map_err(|error| blame(error, path))?.origin() {
                    Some(origin) => {
                        origin.require_steps(new)?;
                        require_joined_alike(
                            joined.first().and_then(|ours| ours.data.layout()),
                            origin.joined.as_ref(),
                        )?;
                        origin.fitted.clone()
                    }
                    None => {
                        cx.caution("the model's file lists neither its steps nor its records, so they cannot be checked against the input's; export it again");
                        Fitted::default()
                    }
                };
                (vec![bytes], fitted.acquaintance(&new.data, cx)?)
            }
            _ => unreachable!("see `About::applies_model`"),
        };
        let folds = cores::try_map(models.len(), |fold| {
            let model = Model::from_bytes(&models[fold])?;
            let rows = model.rows(&inputs[0].data, cx)?;
            let data = rows.packed(cx)?;
            let tested = known.tested(fold, &data.index);
            let numbers: Vec<usize> = tested.iter().map(|row| row.0).collect();
            Ok((table(&model, &Engine::cpu(), data, &tested, cx)?, numbers, (fold == 0).then(|| data.index.clone())))
        })?;

        let index = folds[0].2.as_ref().expect("the first fold keeps it");
        let is_predicted = |row: &usize| folds.iter().any(|fold| fold.1.binary_search(row).is_ok());
        let seen: Vec<usize> = (0..index.rows.len()).filter(|row| !is_predicted(row)).collect();
        if let Some(&row) = seen.first() {
            let (rows, record) = (count(seen.len(), "row"), &index.rows[row][0]);
            let message = format!(
                "{rows} cannot be predicted, because the models were fitted on the same samples or the same group of the split, as for `{record}`"
            );
            if seen.len() == index.rows.len() {
                return Err(Problem::new(message)
                    .hint("give it other records, or a `model` whose split tests on these")
                    .field("input")
                    .into());
            }
            cx.caution(&message);
        }
        Ok(Output::table(predictions::join_folds(folds.into_iter().map(|fold| fold.0))))
    }
}

fn blame(error: Error, path: &UserPath) -> Error {
    let Error::Failed(problem) = error else { return error };
    Problem { message: format!("{}: {}", path.text(), problem.message), ..*problem }.field("model").into()
}

impl Model {
    /// The predictions of every row of signals or of a table, as those of a split with one fold that tests on all.
    pub fn predictions(&self, input: &Arc<Data>, cx: &dyn Context) -> Result<Table> {
        let rows = self.rows(input, cx)?;
        let data = rows.packed(cx)?;
        let all = Vec::from_iter(data.index.rows.iter().map(|cells| stranger(cells)).enumerate());
        Ok(predictions::join_folds([table(self, &Engine::cpu(), data, &all, cx)?]))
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
    let roles = Role::ALL.map(|role| Value::from(role.name()));
    for repeat in 0..model.repeats() {
        let mut outputs = model.outputs(engine, repeat, data, &numbers, cx)?;
        for (&(row, ref span), outputs) in rows.iter().zip(outputs.chunks_exact_mut(model.head().outputs())) {
            if !outputs.iter().all(|output| output.is_finite()) {
                return Err(Problem::new(format!("the model overflows on a row of `{}`", data.lineage(row).0))
                    .hint("its values are far outside those of the training rows; check its units")
                    .into());
            }
            let cells = &data.index.rows[row];
            let start = [roles[span.role as usize].clone(), repeat.into(), span.group.clone().into()];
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
