//! The training loop, which can stop after any step and go on from there with the same result.
//!
//! No generator lives longer than a step: the order of rows is drawn from the epoch's number and
//! dropout from the step's, so a checkpoint needs only those numbers.

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};
use shmake_core::{Context, Packed, Problem, Result, Seed};
use shmake_data::Table;

use super::labels::Labels;
use super::{Plateau, Train};
use crate::archive::Archive;
use crate::blocks::loss::errors_of;
use crate::engine::Engine;
use crate::head::likeliest;
use crate::learner::{Batch, Learner};
use crate::model::infer;
use crate::network::{Network, Values};
use crate::optimizer::Update;
use crate::plan::Plan;
use crate::scaler::Scaler;

/// The history lists every epoch up to this one. After it come the last, and those whose number has two
/// significant digits.
const ALL_LISTED: usize = 500;

/// Products of a row and a parameter between two offers of a checkpoint, each of which reads the clock.
const WORK_BETWEEN_OFFERS: usize = 1 << 22;

/// All that stays the same while one fold trains.
pub struct Fit<'a> {
    pub stage: &'a Train,
    pub engine: &'a Engine,
    pub plan: &'a Plan,
    pub data: &'a Packed,
    pub labels: &'a Labels,
    pub scaler: &'a Scaler,
    /// Rows in a step; no more than there are.
    pub batch: usize,
    pub seed: Seed,
    pub cx: &'a dyn Context,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Epoch {
    number: usize,
    /// The mean over the epoch's rows, as each was trained on, without `l2`.
    loss: f64,
    /// The loss and, for a classifier, the accuracy.
    validation: Option<(f64, Option<f64>)>,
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
    /// How many epochs are done, and those that the history lists.
    done: usize,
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
    learner: Learner<'a>,
    /// The best epoch's values, if `patience` is set.
    best: Option<Values>,
}

impl<'a> Fit<'a> {
    /// The values of each repeat's network, and the table of all their epochs.
    pub fn run(&self) -> Result<(Vec<Values>, Table)> {
        let resumed = self.cx.checkpoint().and_then(|bytes| self.resume(&bytes));
        let mut state = resumed.unwrap_or_else(|| self.begin(Progress::default(), Vec::new()));
        let mut order: Vec<usize> = (0..self.labels.training.rows.len()).collect();
        loop {
            while !self.is_done(&state.progress.current) {
                self.epoch(&mut state, &mut order)?;
            }
            let State { mut progress, mut finished, learner, best } = state;
            let values = best.unwrap_or_else(|| learner.values());
            if !values.are_finite() {
                return Err(self.diverged(progress.current.done - 1).into());
            }
            finished.push(values);
            progress.finished.push(std::mem::take(&mut progress.current).epochs);
            if finished.len() == self.stage.repeats {
                return Ok((finished, history(&progress.finished)));
            }
            state = self.begin(progress, finished);
        }
    }

    fn begin(&self, progress: Progress, finished: Vec<Values>) -> State<'a> {
        let values = Values::initial(self.plan, self.stage.init, self.seed.with_number(finished.len()).with("weights"));
        self.state(progress, finished, values, &Archive::default())
    }

    fn resume(&self, bytes: &[u8]) -> Option<State<'a>> {
        let (progress, saved) = Archive::from_bytes::<Progress>(bytes)?;
        let load = |prefix: &str| Values::load(self.plan, &saved, prefix);
        let finished = (0..progress.finished.len()).map(|repeat| load(&repeat.to_string())).collect::<Option<_>>()?;
        Some(self.state(progress, finished, load("current")?, &saved))
    }

    fn state(&self, progress: Progress, finished: Vec<Values>, values: Values, saved: &Archive) -> State<'a> {
        let learner =
            Learner::new((self.plan, self.engine), (self.labels.head.loss(), self.stage.optimizer), values, saved);
        State { progress, finished, learner, best: Values::load(self.plan, saved, "best") }
    }

    fn checkpoint(&self, state: &State) -> Vec<u8> {
        let mut archive = Archive::default();
        for (repeat, values) in state.finished.iter().enumerate() {
            values.store(self.plan, &mut archive, &repeat.to_string());
        }
        state.learner.values().store(self.plan, &mut archive, "current");
        state.best.iter().for_each(|best| best.store(self.plan, &mut archive, "best"));
        state.learner.store_optimizer(&mut archive);
        archive.to_bytes(&state.progress)
    }

    fn is_done(&self, course: &Course) -> bool {
        let waited = course.best.map_or(0, |(_, at)| course.done - at);
        course.done >= self.stage.epochs || self.stage.patience.is_some_and(|patience| waited >= patience)
    }

    /// Steps in an epoch. A last row on its own joins the batch before if batch norm could not take it.
    fn steps(&self) -> usize {
        let rows = self.labels.training.rows.len();
        rows.div_ceil(self.batch) - usize::from(self.plan.needs_two_rows && rows % self.batch == 1)
    }

    /// Runs the rest of the epoch under way. `order` holds each place in the training rows once.
    fn epoch(&self, state: &mut State, order: &mut [usize]) -> Result<()> {
        let (steps, repeat, epoch) = (self.steps(), state.finished.len(), state.progress.current.done);
        // Drawn only if it is needed: hashing costs more than a small network's step.
        let seed = std::cell::LazyCell::new(|| self.seed.with_number(repeat).with_number(epoch));
        if steps > 1 {
            order.iter_mut().zip(0..).for_each(|(place, at)| *place = at);
            order.shuffle(&mut seed.with("order").generator());
        }
        let cut = self.stage.plateau.map_or(1.0, |Plateau(plateau)| plateau.factor.powi(state.progress.current.cuts));
        let rate = self.stage.learning_rate * cut;
        let work = self.batch * (self.plan.parameters + self.plan.activations);
        let between_offers = (WORK_BETWEEN_OFFERS >> work.ilog2()).saturating_sub(1);

        for step in state.progress.current.steps..steps {
            let (proceed, taken) = (self.cx.proceed(), epoch * steps + step);
            if proceed.is_err() || taken & between_offers == 0 {
                self.cx.offer_checkpoint(&mut || self.checkpoint(state));
                let per_repeat = self.stage.epochs * steps;
                self.cx.progress(repeat * per_repeat + taken, self.stage.repeats.saturating_mul(per_repeat));
            }
            proceed?;
            let picks =
                &order[step * self.batch..if step + 1 == steps { order.len() } else { (step + 1) * self.batch }];
            let batch = (|| self.gather(picks, || seed.with_number(step)), steps == 1 && self.stage.noise == 0.0);
            let update = Update { rate, l2: self.stage.l2 as f32, number: taken as u64 + 1 };
            let loss = state.learner.step(batch, || seed.with_number(step).generator(), update);
            if !loss.is_finite() {
                return Err(self.diverged(epoch).into());
            }
            state.progress.current.steps += 1;
            state.progress.current.loss += f64::from(loss) * picks.len() as f64;
        }

        let values = (!self.labels.validation.rows.is_empty()).then(|| state.learner.values());
        let validation = values.as_ref().map(|values| self.validate(values)).transpose();
        let validation = validation.inspect_err(|_| self.cx.offer_checkpoint(&mut || self.checkpoint(state)))?;
        if validation.is_some_and(|(loss, _)| !loss.is_finite()) {
            return Err(self.diverged(epoch).into());
        }
        let course = &mut state.progress.current;
        let (number, loss) = (epoch + 1, std::mem::take(&mut course.loss) / order.len() as f64);
        (course.done, course.steps) = (number, 0);
        if validation.is_some_and(|(loss, _)| self.watch(course, loss)) && self.stage.patience.is_some() {
            state.best = values;
        }
        if number <= ALL_LISTED || number.is_multiple_of(10usize.pow(number.ilog10() - 1)) || self.is_done(course) {
            course.epochs.push(Epoch { number, loss, validation, rate });
        }
        Ok(())
    }

    /// These places in the training rows, scaled and with the stage's noise.
    fn gather(&self, picks: &[usize], seed: impl FnOnce() -> Seed) -> Batch {
        let Labels { head, training, .. } = self.labels;
        let mut x = self.scaler.batch(self.data, &Vec::from_iter(picks.iter().map(|&pick| training.rows[pick])));
        if self.stage.noise > 0.0 {
            let mut generator = seed().with("noise").generator();
            x.iter_mut().for_each(|x| *x += self.stage.noise * generator.sample::<f32, _>(StandardNormal));
        }
        Batch { x, dims: self.plan.input.dims(picks.len()), wanted: training.wanted(picks, head.outputs()) }
    }

    /// The mean loss on the validation rows, of which there are some, and a classifier's accuracy.
    fn validate(&self, values: &Values) -> Result<(f64, Option<f64>)> {
        let Labels { head, validation, .. } = self.labels;
        let (network, rows) = (Network::new(self.plan, self.engine, values), validation.rows.len());
        let mut outputs = infer(&network, self.scaler, self.data, &validation.rows, self.cx)?;
        let accuracy = validation.classes().map(|classes| {
            let predicted = outputs.chunks_exact(head.outputs()).map(likeliest);
            predicted.zip(classes).filter(|(predicted, class)| predicted == *class).count() as f64 / rows as f64
        });
        let wanted = validation.wanted(&Vec::from_iter(0..rows), head.outputs());
        Ok((errors_of(head.loss(), &mut outputs, &wanted, rows).0, accuracy))
    }

    /// Takes in the validation loss of the epoch just done, and says whether it is the lowest yet.
    fn watch(&self, course: &mut Course, loss: f64) -> bool {
        let done = course.done;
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

pub fn history(repeats: &[Vec<Epoch>]) -> Table {
    let mut table = Table::new(["repeat", "epoch", "loss", "validation_loss", "validation_accuracy", "learning_rate"]);
    for (repeat, epochs) in repeats.iter().enumerate() {
        for &Epoch { number, loss, validation, rate } in epochs {
            let (validation_loss, accuracy) = validation.unzip();
            table.push([
                repeat.into(),
                number.into(),
                loss.into(),
                validation_loss.into(),
                accuracy.into(),
                rate.into(),
            ]);
        }
    }
    table
}
