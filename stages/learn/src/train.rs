//! The `train` stage.

mod baselines;
mod fit;
mod labels;
mod rows;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{
    About, Check, Context, Data, Filter, Outline, Output, Packed, PerFold, Problem, Result, Shape, Stage, Type, Work,
    count,
};
use shmake_data::{Fold, Table};
use shmake_kernels::buffer::release_spares;

use crate::blocks::Extent;
use crate::engine::{Device, Engine};
use crate::features::{Features, Wide};
use crate::head::Ending;
use crate::init::Init;
use crate::layers::{CountOr, Design, Layer, Word, one};
use crate::model::{Model, extent};
use crate::optimizer::Method;
use crate::plan::{Plan, check_settings};
use crate::predict;
use crate::scaler::{Scale, Scaler, require_finite};
use baselines::Lesson;
use fit::Fit;
use labels::Labels;
use rows::Rows;

/// Most activations in one training step: 4 GiB of them.
const MAX_STEP_VALUES: usize = 1 << 30;

/// Most parameters in all repeats of one fold: 1 GiB of them.
const MAX_MODEL_VALUES: usize = 1 << 28;

/// The most epochs, and the most repeats.
const MAX_COUNT: usize = 10_000_000;

/// Trains a network or a baseline on each fold's training rows and predicts its validation and test rows.
///
/// Gives predictions, with the extras `history` (a network's losses by epoch), `model` (a safetensors file for
/// each fold) and a baseline's `penalty`. The scalers and the classes come from the training rows alone,
/// and test rows have no effect on the weights. An interrupted training resumes and ends with the same weights.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Train {
    /// The column whose values are the classes; or, to regress, one or more columns of numbers.
    target: Vec<String>,
    /// What is predicted.
    #[serde(default)]
    task: Task,
    /// A preset, a baseline or a list of layers. The output layer is added from the target.
    model: Design,
    /// If the input is a table, the columns to learn from. At the end of a name, `*` stands for any text and `#` for a
    /// number. The frequencies and damping of `modal` and `track`, if left out; other tables need it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    features: Vec<String>,
    /// A table's column that numbers the lines of one row, whose features are then laid side by side. `mode` for the
    /// table of `modal`, if left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    across: Option<String>,
    /// How a regression's output layer ends.
    #[serde(default)]
    output: Ending,
    /// How the weights begin.
    #[serde(default)]
    init: Init,
    /// Narrows the training and validation rows. Every test row is still predicted.
    #[serde(default)]
    fit_on: Filter,
    /// How each channel is scaled. It is fitted on the training rows and stored in the model.
    #[serde(default)]
    scale: Scale,
    /// Passes over the training rows. All are run unless `patience` is set.
    #[serde(default = "default_epochs")]
    epochs: usize,
    /// Rows in each step, or `all`.
    #[serde(default = "default_batch")]
    batch: CountOr<All>,
    /// How the gradients move the weights.
    #[serde(default)]
    optimizer: Method,
    /// The optimizer's step size.
    #[serde(default = "default_learning_rate")]
    learning_rate: f64,
    /// Adds `l2 / 2` times the sum of the squared weights to the loss. Biases and norms' gains are left out.
    #[serde(default)]
    l2: f64,
    /// The standard deviation of normal noise that is added to the scaled training rows, anew in each step.
    #[serde(default)]
    noise: f32,
    /// Stops after this many epochs without a lower validation loss, and keeps the best epoch's weights.
    patience: Option<usize>,
    /// Lowers the learning rate when the validation loss stops falling: a number of epochs, or a mapping.
    plateau: Option<Plateau>,
    /// Models trained on each fold, each from its own random draws.
    #[serde(default = "one")]
    repeats: usize,
    /// Where the networks are trained.
    #[serde(default)]
    device: Device,
    /// Bytes that a network's training holds, once the input's shape is known.
    #[serde(skip)]
    footprint: Option<usize>,
    /// Values in a row of the input, once they are known.
    #[serde(skip)]
    row_values: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Task {
    /// A class, with its probability. The loss is the cross-entropy.
    #[default]
    Classify,
    /// A number for each target. The loss is the mean squared error of the scaled targets.
    Regress,
}

fn default_epochs() -> usize {
    100
}

fn default_batch() -> CountOr<All> {
    CountOr::Count(32)
}

fn default_learning_rate() -> f64 {
    0.001
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct All;

impl Word for All {
    const WORD: &str = "all";
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Shape<usize, usize, PlateauFields>")]
struct Plateau(PlateauFields);

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
struct PlateauFields {
    /// Epochs without a lower validation loss before each cut.
    patience: usize,
    /// What each cut multiplies the learning rate by.
    #[serde(default = "half")]
    factor: f64,
}

fn half() -> f64 {
    0.5
}

impl From<Shape<usize, usize, PlateauFields>> for Plateau {
    fn from(written: Shape<usize, usize, PlateauFields>) -> Self {
        match written {
            Shape::Scalar(patience) | Shape::List(patience) => Plateau(PlateauFields { patience, factor: half() }),
            Shape::Map(fields) => Plateau(fields),
        }
    }
}

impl Stage for Train {
    fn about() -> About {
        About { per_fold: true, ..About::new("train", 1, &[Type::Signals, Type::Table], Type::Predictions) }
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        check.require(!self.target.is_empty(), "target", "name a column");
        check.distinct("target", &self.target);
        self.target.iter().for_each(|column| check.column("target", column));
        if self.task == Task::Classify {
            check.require(self.target.len() < 2, "target", "be one column, unless `task` is `regress`");
            check.unused("output", "unless `task` is `regress`");
        }
        self.init.check(check);
        check.require((0.0..=1e6).contains(&self.noise), "noise", "be from 0 to 1e6");
        check.filter("fit_on", &self.fit_on);
        for (field, value) in [("epochs", self.epochs), ("repeats", self.repeats)] {
            check.require((1..=MAX_COUNT).contains(&value), field, &format!("be from 1 to {MAX_COUNT}"));
        }
        check.require(self.batch != CountOr::Count(0), "batch", "be greater than 0, or `all`");
        check.positive("learning_rate", self.learning_rate);
        check.require(self.l2 >= 0.0, "l2", "not be negative");
        self.patience.inspect(|&patience| check.positive("patience", patience));
        if let Some(Plateau(PlateauFields { patience, factor })) = self.plateau {
            check.positive("plateau.patience", patience);
            check.require(factor > 0.0 && factor < 1.0, "plateau.factor", "be between 0 and 1");
            if self.patience.is_some_and(|stop| patience >= stop) {
                check.unused("plateau", "when it waits as long as `patience`, which stops the training");
            }
        }
        check.problems.extend(self.device.check().err());

        check.distinct("features", &self.features);
        if self.features.is_empty() {
            check.unused("across", "on signals");
        } else {
            // Which columns a table keeps, and how many are features, shows only when it is read.
            check.input = Outline::default();
        }
        self.row_values = check.input.samples.zip(check.input.channels).and_then(|(a, b)| a.checked_mul(b));
        match self.model.clone() {
            Design::Network(layers) => self.check_network(&layers.0, check),
            Design::Baseline(baseline) => baseline.check(self.repeats, check),
        }
        predict::outline(&check.input)
    }

    fn work(&self) -> Work<'_> {
        Work::Folds(self)
    }

    fn is_random(&self) -> bool {
        !self.model.is_trivial()
    }

    /// The input itself is mapped from a file that all folds share.
    fn memory(&self, input_bytes: u64) -> u64 {
        match self.model {
            Design::Network(_) => self.footprint.map_or(256 << 20, |bytes| bytes as u64) + input_bytes / 16,
            Design::Baseline(baseline) => baseline.memory(input_bytes, self.row_values),
        }
    }
}

impl PerFold for Train {
    fn run(&self, input: &Data, fold: &Fold, cx: &dyn Context) -> Result<Output> {
        let output = match input.layout() {
            Some(_) => self.train(input.packed(cx)?, None, fold, cx),
            None => self.train_on_table(&input.table(None)?, fold, cx),
        };
        release_spares();
        output
    }
}

impl Train {
    fn check_network(&mut self, layers: &[Layer], check: &mut Check) {
        let problems = check_settings(layers, "model");
        if let (Some(length), Some(channels), true) = (check.input.samples, check.input.channels, problems.is_empty()) {
            let input = Extent { length, channels };
            // The classes are not known yet, so the output layer is left out.
            let rows = if let CountOr::Count(rows) = self.batch { rows } else { 2 };
            match Plan::new(layers, input, &[]).and_then(|plan| Ok((self.fits(&plan, input, rows.min(2))?, plan))) {
                Ok((_, plan)) => {
                    self.footprint = self.fits(&plan, input, rows).ok().filter(|_| self.batch == CountOr::Count(rows));
                    check.notes.extend(plan.summary);
                    check.notes.push(format!("{} before the output layer", count(plan.parameters, "parameter")));
                }
                Err(problem) => check.problem(problem),
            }
        }
        check.problems.extend(problems);
    }

    /// The field to blame if too few rows are trained on.
    fn narrowing_field(&self) -> &'static str {
        if self.fit_on.is_empty() { "split" } else { "fit_on" }
    }

    /// Checks that `plan` can train on batches of `rows`, and gives about how many bytes that takes.
    fn fits(&self, plan: &Plan, input: Extent, rows: usize) -> std::result::Result<usize, Problem> {
        if plan.needs_two_rows && rows == 1 {
            return Err(Problem::new("`batch-norm` on flat values needs at least 2 rows in a batch")
                .hint("raise `batch`, or use `layer-norm`")
                .field("batch"));
        }
        let per_row = plan.activations + input.values();
        if rows.saturating_mul(per_row) > MAX_STEP_VALUES {
            return Err(Problem::new(format!(
                "a batch of {rows} rows holds {per_row} values a row; the limit is {MAX_STEP_VALUES} in all"
            ))
            .hint(format!("set `batch` to at most {}, or use a smaller network", MAX_STEP_VALUES / per_row))
            .field("batch"));
        }
        let kept = self.repeats.saturating_mul(plan.parameters);
        if kept > MAX_MODEL_VALUES {
            return Err(Problem::new(format!(
                "the repeats hold {kept} parameters together; the limit is {MAX_MODEL_VALUES}"
            ))
            .hint(format!("set `repeats` to at most {}, or use a smaller network", MAX_MODEL_VALUES / plan.parameters))
            .field("repeats"));
        }
        // Beside the parameters: their gradient, two moments, the best epoch's and a checkpoint of them. Finished
        // networks are also held in the model and in its file.
        Ok(size_of::<f32>() * (rows * per_row + 10 * plan.parameters + 3 * kept))
    }

    fn train_on_table(&self, table: &Table, fold: &Fold, cx: &dyn Context) -> Result<Output> {
        let wide = Wide::new(table, &self.features, self.across.as_deref(), &self.target)?.within(fold);
        let training = Rows::choose(self, &wide.index, fold, cx)?.training;
        let features = Features::fit(&wide, &training)?;
        self.train(features.signals(&wide, cx)?.packed(cx)?, Some(features), fold, cx)
    }

    fn train(&self, data: &Packed, features: Option<Features>, fold: &Fold, cx: &dyn Context) -> Result<Output> {
        let (engine, rows) = (Engine::on(self.device)?, Rows::choose(self, &data.index, fold, cx)?);
        let labels = Labels::new(self, data, &rows, cx)?;
        require_finite(data, rows.training.iter().copied().chain(rows.predicted()), cx)?;
        let scale = if self.model.is_trivial() { Scale::None } else { self.scale };
        let scaler = Scaler::fit(scale, data, &rows.training, cx)?;
        let mut model = Model::new(&self.model, features, data, &scaler, labels.head.clone());
        let seed = cx.seed().with(fold.fitted_digest());

        let (history, penalties) = match &self.model {
            Design::Network(layers) => {
                let (plan, batch) = self.plan(&layers.0, data, &labels)?;
                let fit = Fit {
                    stage: self,
                    engine: &engine,
                    plan: &plan,
                    data,
                    labels: &labels,
                    scaler: &scaler,
                    batch,
                    seed,
                    cx,
                };
                let (networks, history) = fit.run()?;
                networks.iter().for_each(|values| model.push(&plan, values));
                (history, None)
            }
            Design::Baseline(baseline) => {
                let lesson = Lesson { data, labels: &labels, scaler: &scaler, fold };
                let mut penalties = Table::new(["repeat", "penalty"]);
                for repeat in 0..self.repeats {
                    let (fit, penalty) = lesson.fit(*baseline, seed.with_number(repeat), cx)?;
                    model.push_baseline(&fit);
                    penalties.push([repeat.into(), penalty.into()]);
                }
                (fit::history(&[]), Some(penalties))
            }
        };
        let table = predict::table(&model, &engine, data, &rows.held_out, cx)?;
        let output = Output::table(table).with_table("history", history).with_bytes("model", model.to_bytes());
        Ok(penalties.into_iter().fold(output, |output, penalties| output.with_table("penalty", penalties)))
    }

    /// The network for one fold, and the rows in its batches.
    fn plan(&self, layers: &[Layer], data: &Packed, labels: &Labels) -> Result<(Plan, usize)> {
        let watchers = [("patience", self.patience.is_some()), ("plateau", self.plateau.is_some())];
        if let Some((field, _)) = watchers.into_iter().find(|&(_, set)| set && labels.validation.rows.is_empty()) {
            return Err(Problem::new(format!(
                "`{field}` watches the validation loss, but this fold has no validation rows"
            ))
            .hint(format!("give the split a `validation` share that `fit_on` leaves rows in, or remove `{field}`"))
            .field(field)
            .into());
        }
        let plan = Plan::new(layers, extent(data), &labels.head.layers())?;
        let all = labels.training.rows.len();
        let batch = if let CountOr::Count(batch) = self.batch { batch.min(all) } else { all };
        self.fits(&plan, extent(data), batch)?;
        Ok((plan, batch))
    }
}
