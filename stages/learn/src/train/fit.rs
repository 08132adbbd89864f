//! The training loop, which can stop after any step and go on from there with the same result.
//!
//! No generator lives longer than a step: the order of rows is drawn from the epoch's number and
//! dropout from the step's, so a checkpoint needs only those numbers.

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use shmake_core::{Context, Packed, Problem, Result, Seed};
use shmake_data::Table;
use shmake_kernels::attention::softmax;

use super::rows::Rows;
use super::{Plateau, Train, likeliest};
use crate::archive::Archive;
use crate::engine::Engine;
use crate::model::infer;
use crate::network::{Network, Values};
use crate::optimizer::Optimizer;
use crate::plan::Plan;
use crate::scaler::Scaler;

/// All that stays the same while one fold trains.
pub struct Fit<'a> {
    pub stage: &'a Train,
    pub engine: &'a Engine,
    pub plan: &'a Plan,
    pub data: &'a Packed,
    pub rows: &'a Rows<'a>,
    pub scaler: &'a Scaler,
    /// Rows in a step; no more than there are.
    pub batch: usize,
    pub seed: Seed,
    pub cx: &'a dyn Context,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Epoch {
    /// The mean over the epoch's rows, as each was trained on, without `l2`.
    loss: f64,
    /// The loss and the accuracy.
    validation: Option<[f64; 2]>,
    rate: f64,
}

/// A checkpoint's header.
#[derive(Default, Serialize, Deserialize)]
struct Progress {
    /// The epochs of each finished repeat.
    finished: Vec<Vec<Epoch>>,
    current: Course,
}

/// How far the current repeat is.
#[derive(Default, Serialize, Deserialize)]
struct Course {
    epochs: Vec<Epoch>,
    /// Steps taken in the epoch under way, and the sum of their rows' losses.
    steps: usize,
    loss: f64,
    /// The lowest validation loss, and how many epochs were done when it was reached.
    best: Option<(f64, usize)>,
    /// Cuts of the learning rate, and how many epochs were done at the last.
    cuts: i32,
    last_cut: usize,
}

/// All that changes, which is all that a checkpoint holds.
struct State<'a> {
    progress: Progress,
    finished: Vec<Values>,
    network: Network<'a>,
    optimizer: Optimizer,
    /// The best epoch's values, if `patience` is set.
    best: Option<Values>,
}

impl<'a> Fit<'a> {
    /// The values of each repeat's network, and the table of all their epochs.
    pub fn run(&self) -> Result<(Vec<Values>, Table)> {
        let resumed = self.cx.checkpoint().and_then(|bytes| self.resume(&bytes));
        let mut state = resumed.unwrap_or_else(|| self.begin(Progress::default(), Vec::new()));
        loop {
            while !self.is_done(&state.progress.current) {
                self.epoch(&mut state)?;
            }
            let State { mut progress, mut finished, network, best, .. } = state;
            finished.push(best.unwrap_or_else(|| network.values()));
            progress.finished.push(std::mem::take(&mut progress.current).epochs);
            if finished.len() == self.stage.repeats {
                return Ok((finished, history(&progress.finished)));
            }
            state = self.begin(progress, finished);
        }
    }

    fn begin(&self, progress: Progress, finished: Vec<Values>) -> State<'a> {
        let values = Values::initial(self.plan, self.seed.with_number(finished.len()).with("weights"));
        self.state(progress, finished, &values, &Archive::default())
    }

    fn resume(&self, bytes: &[u8]) -> Option<State<'a>> {
        let (progress, saved) = Archive::from_bytes::<Progress>(bytes)?;
        let load = |prefix: &str| Values::load(self.plan, &saved, prefix);
        let finished = (0..progress.finished.len()).map(|repeat| load(&repeat.to_string())).collect::<Option<_>>()?;
        Some(self.state(progress, finished, &load("current")?, &saved))
    }

    fn state(&self, progress: Progress, finished: Vec<Values>, values: &Values, saved: &Archive) -> State<'a> {
        let network = Network::new(self.plan, self.engine, values);
        let optimizer = Optimizer::new(self.stage.optimizer, self.stage.l2, &network, saved);
        State { progress, finished, network, optimizer, best: Values::load(self.plan, saved, "best") }
    }

    fn checkpoint(&self, state: &State) -> Vec<u8> {
        let mut archive = Archive::default();
        for (repeat, values) in state.finished.iter().enumerate() {
            values.store(self.plan, &mut archive, &repeat.to_string());
        }
        state.network.values().store(self.plan, &mut archive, "current");
        state.best.iter().for_each(|best| best.store(self.plan, &mut archive, "best"));
        state.optimizer.store(&state.network, &mut archive);
        archive.to_bytes(&state.progress)
    }

    fn is_done(&self, course: &Course) -> bool {
        let waited = course.best.map_or(0, |(_, at)| course.epochs.len() - at);
        course.epochs.len() >= self.stage.epochs || self.stage.patience.is_some_and(|patience| waited >= patience)
    }

    /// Steps in an epoch. A last row on its own joins the batch before if batch norm could not take it.
    fn steps(&self) -> usize {
        let rows = self.rows.training.rows.len();
        rows.div_ceil(self.batch) - usize::from(self.plan.needs_two_rows && rows % self.batch == 1)
    }

    /// Runs the rest of the epoch under way.
    fn epoch(&self, state: &mut State) -> Result<()> {
        let (training, steps) = (&self.rows.training, self.steps());
        let (repeat, epoch) = (state.finished.len(), state.progress.current.epochs.len());
        let seed = self.seed.with_number(repeat).with_number(epoch);
        let mut order: Vec<usize> = (0..training.rows.len()).collect();
        order.shuffle(&mut seed.with("order").generator());
        let cut = self.stage.plateau.map_or(1.0, |Plateau(plateau)| plateau.factor);
        let rate = self.stage.learning_rate * cut.powi(state.progress.current.cuts);

        for step in state.progress.current.steps..steps {
            let proceed = self.cx.proceed();
            self.cx.offer_checkpoint(&mut || self.checkpoint(state));
            proceed?;
            let end = if step + 1 == steps { order.len() } else { (step + 1) * self.batch };
            let batch = order[step * self.batch..end].iter().map(|&at| (training.rows[at], training.classes[at]));
            let (rows, classes): (Vec<usize>, Vec<usize>) = batch.unzip();
            let x = self.scaler.batch(self.engine, self.data, &rows);
            let (loss, gradients) = state.network.gradients(x, &classes, seed.with_number(step).generator());
            if !loss.is_finite() {
                return Err(self.diverged(epoch).into());
            }
            state.optimizer.step(&mut state.network, gradients, rate, (epoch * steps + step + 1) as u64);
            state.progress.current.steps += 1;
            state.progress.current.loss += f64::from(loss) * rows.len() as f64;
            let per_repeat = self.stage.epochs * steps;
            self.cx.progress(
                repeat * per_repeat + epoch * steps + step + 1,
                self.stage.repeats.saturating_mul(per_repeat),
            );
        }

        let validation = self.validate(&state.network);
        let validation = validation.inspect_err(|_| self.cx.offer_checkpoint(&mut || self.checkpoint(state)))?;
        let values = state.network.values();
        if !values.are_finite() || validation.is_some_and(|[loss, _]| !loss.is_finite()) {
            return Err(self.diverged(epoch).into());
        }
        let course = &mut state.progress.current;
        course.epochs.push(Epoch { loss: std::mem::take(&mut course.loss) / order.len() as f64, validation, rate });
        course.steps = 0;
        if validation.is_some_and(|[loss, _]| self.watch(course, loss)) && self.stage.patience.is_some() {
            state.best = Some(values);
        }
        Ok(())
    }

    /// The mean loss and the accuracy on the validation rows, if there are any.
    fn validate(&self, network: &Network) -> Result<Option<[f64; 2]>> {
        let validation = &self.rows.validation;
        let mut scores = infer(network, self.scaler, self.data, &validation.rows, self.cx)?;
        let (mut loss, mut right) = (0.0, 0.0);
        for (scores, &class) in scores.chunks_exact_mut(self.rows.classes.len()).zip(&validation.classes) {
            let score = scores[class];
            right += f64::from(likeliest(scores) == class);
            loss += f64::from(softmax(scores) - score);
        }
        Ok((!scores.is_empty()).then(|| [loss, right].map(|sum| sum / validation.rows.len() as f64)))
    }

    /// Takes in the validation loss of the epoch just done, and says whether it is the lowest yet.
    fn watch(&self, course: &mut Course, loss: f64) -> bool {
        let done = course.epochs.len();
        let Some((_, best_at)) = course.best.filter(|&(best, _)| loss >= best) else {
            course.best = Some((loss, done));
            return true;
        };
        if self.stage.plateau.is_some_and(|Plateau(plateau)| done - best_at.max(course.last_cut) >= plateau.patience) {
            (course.cuts, course.last_cut) = (course.cuts + 1, done);
        }
        false
    }

    fn diverged(&self, epoch: usize) -> Problem {
        let scale = if self.stage.scale == crate::scaler::Scale::None {
            ", or scale the input with `scale: zscore`"
        } else {
            ""
        };
        Problem::new(format!("training diverged in epoch {}: the loss or a weight is no longer finite", epoch + 1))
            .hint(format!("lower `learning_rate` tenfold or more{scale}"))
            .field("learning_rate")
    }
}

fn history(repeats: &[Vec<Epoch>]) -> Table {
    let mut table = Table::new(["repeat", "epoch", "loss", "validation_loss", "validation_accuracy", "learning_rate"]);
    for (repeat, epochs) in repeats.iter().enumerate() {
        for (number, Epoch { loss, validation, rate }) in (1..).zip(epochs.iter().copied()) {
            let [validation_loss, accuracy] = [0, 1].map(|at| validation.map(|scores| scores[at]).into());
            table.push([repeat.into(), usize::into(number), loss.into(), validation_loss, accuracy, rate.into()]);
        }
    }
    table
}
