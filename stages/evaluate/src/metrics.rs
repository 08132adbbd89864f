//! Scores of predictions, made of sums so that groups of rows can be resampled cheaply.

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{Problem, Result};
use shmake_data::Value;

use crate::predicted::Predicted;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    /// The share of rows that are predicted right.
    Accuracy,
    /// The mean over classes of 2 TP / (2 TP + FP + FN).
    F1,
    /// The mean over classes of FP / (FP + TN).
    Fpr,
    /// The mean over classes of FN / (FN + TP).
    Fnr,
    /// The mean absolute error, of a regression or of classes that are numbers.
    Mae,
    /// The root of the mean squared error, of a regression or of classes that are numbers.
    Rmse,
    /// A regression's mean of predicted minus actual.
    Bias,
    /// A regression's mean of predicted minus actual, as a share of the actual value's size. Rows whose
    /// actual value is 0 are left out.
    RelativeError,
    /// The accuracy on classes that were not trained on. Only an ordinal ensemble can score above 0.
    UntrainedAccuracy,
    /// The mean absolute error on classes that were not trained on.
    UntrainedMae,
}

// The places of the sums. Rows of untrained classes have their own, `UNTRAINED` further on.
const ROWS: usize = 0;
const RIGHT: usize = 1;
const ABSOLUTE: usize = 2;
const SQUARED: usize = 3;
const UNTRAINED: usize = 4;
/// Only a regression has these: its rows with their signed errors, and those not 0 with their relative ones.
const VALUES: usize = 8;
const SIGNED: usize = 9;
const NOT_ZERO: usize = 10;
const RELATIVE: usize = 11;
/// From here on, three for each class: rows that are it, rows predicted as it, and both.
const CLASSES: usize = 12;

impl Metric {
    pub const ALL: [Metric; 10] = [
        Metric::Accuracy,
        Metric::F1,
        Metric::Fpr,
        Metric::Fnr,
        Metric::Mae,
        Metric::Rmse,
        Metric::Bias,
        Metric::RelativeError,
        Metric::UntrainedAccuracy,
        Metric::UntrainedMae,
    ];

    pub fn name(self) -> &'static str {
        ["accuracy", "f1", "fpr", "fnr", "mae", "rmse", "bias", "relative_error", "untrained_accuracy", "untrained_mae"]
            [self as usize]
    }

    pub fn is_accuracy(self) -> bool {
        matches!(self, Metric::Accuracy | Metric::UntrainedAccuracy)
    }

    /// The higher, the better `value` is.
    pub fn merit(self, value: f64) -> f64 {
        if self.is_accuracy() || self == Metric::F1 { value } else { -value.abs() }
    }

    /// The metric asked for, or else the usual one for what `source` predicts.
    pub fn for_source(asked: Option<Metric>, source: &Predicted) -> Result<Metric> {
        let usual = if source.is_regression() { Metric::Mae } else { Metric::Accuracy };
        let metric = asked.unwrap_or(usual);
        let is_signed = matches!(metric, Metric::Bias | Metric::RelativeError);
        if matches!(metric, Metric::Mae | Metric::Rmse) || is_signed == source.is_regression() {
            return Ok(metric);
        }
        let predicted = if source.is_regression() { "numbers" } else { "classes" };
        let problem = Problem::new(format!("{} predicts {predicted}, which have no `{}`", source.name, metric.name()));
        Err(problem.hint(format!("use `{}`", usual.name())).field("metric").into())
    }

    /// `None` if no row counts for this metric. Means over classes take those that occur or are predicted.
    pub fn of(self, sums: &[f64]) -> Option<f64> {
        let per_row = |first: usize, sum: usize| sums[first + sum] / sums[first + ROWS];
        let over_classes = |rate: &dyn Fn(f64, f64, f64) -> f64| {
            let present =
                sums[CLASSES..].as_chunks().0.iter().filter(|[actual, predicted, _]| actual + predicted > 0.0);
            let rates =
                present.map(|&[actual, predicted, both]| rate(actual, predicted, both)).filter(|rate| !rate.is_nan());
            let (sum, count) = rates.fold((0.0, 0.0), |(sum, count), rate| (sum + rate, count + 1.0));
            sum / count
        };
        let value = match self {
            Metric::Accuracy => sums[RIGHT] / (sums[ROWS] - sums[VALUES]),
            Metric::F1 => over_classes(&|actual, predicted, both| 2.0 * both / (actual + predicted)),
            Metric::Fpr => over_classes(&|actual, predicted, both| (predicted - both) / (sums[ROWS] - actual)),
            Metric::Fnr => over_classes(&|actual, _, both| (actual - both) / actual),
            Metric::Mae => per_row(0, ABSOLUTE),
            Metric::Rmse => per_row(0, SQUARED).sqrt(),
            Metric::Bias => sums[SIGNED] / sums[VALUES],
            Metric::RelativeError => sums[RELATIVE] / sums[NOT_ZERO],
            Metric::UntrainedAccuracy => per_row(UNTRAINED, RIGHT),
            Metric::UntrainedMae => per_row(UNTRAINED, ABSOLUTE),
        };
        Some(value).filter(|value| !value.is_nan())
    }
}

/// The sums of each of several groups of rows.
pub struct Tally {
    width: usize,
    /// Each group's sums that are not 0, with their places.
    groups: Vec<Vec<(usize, f64)>>,
}

impl Tally {
    pub fn new<'a>(source: &Predicted, groups: impl IntoIterator<Item = &'a Vec<usize>>) -> Self {
        let mut classes: IndexSet<&Value> = IndexSet::new();
        let mut sums: Vec<f64> = Vec::new();
        let mut tally = |rows: &Vec<usize>| {
            let mut add = |at: usize, amount: f64| {
                if at >= sums.len() {
                    sums.resize(at + 1, 0.0);
                }
                sums[at] += amount;
            };
            for row in rows.iter().map(|&row| &source.table.rows[row]) {
                let (actual, predicted) = (&row[source.actual], &row[source.predicted]);
                // One class that is no number leaves the errors without a value.
                let (size, error) =
                    actual.number().zip(predicted.number()).map_or((0.0, f64::NAN), |(a, b)| (a.abs(), b - a));
                if source.is_regression() {
                    let all = [
                        (ROWS, 1.0),
                        (ABSOLUTE, error.abs()),
                        (SQUARED, error * error),
                        (VALUES, 1.0),
                        (SIGNED, error),
                    ];
                    let relative = [(NOT_ZERO, 1.0), (RELATIVE, error / size)].into_iter().filter(|_| size > 0.0);
                    all.into_iter().chain(relative).for_each(|(sum, amount)| add(sum, amount));
                    continue;
                }
                let (right, is_trained) = (f64::from(actual == predicted), source.probability(row, actual).is_some());
                let first = if is_trained { 0 } else { UNTRAINED };
                for (sum, amount) in [(ROWS, 1.0), (RIGHT, right), (ABSOLUTE, error.abs()), (SQUARED, error * error)] {
                    add(first + sum, amount);
                }
                if is_trained {
                    // An ordinal ensemble can name a class that was not trained on, which has no rates here.
                    let is_known = f64::from(source.probability(row, predicted).is_some());
                    let [actual, predicted] =
                        [actual, predicted].map(|class| CLASSES + 3 * classes.insert_full(class).0);
                    add(actual, 1.0);
                    add(predicted + 1, is_known);
                    add(actual + 2, right);
                }
            }
            sums.drain(..).enumerate().filter(|sum| sum.1 != 0.0).collect()
        };
        let groups = groups.into_iter().map(&mut tally).collect();
        Tally { width: CLASSES + 3 * classes.len(), groups }
    }

    pub fn groups(&self) -> usize {
        self.groups.len()
    }

    /// The sums over these groups, each as often as it is named.
    pub fn sums(&self, groups: impl IntoIterator<Item = usize>) -> Vec<f64> {
        let mut sums = vec![0.0; self.width];
        for group in groups {
            self.groups[group].iter().for_each(|&(at, amount)| sums[at] += amount);
        }
        sums
    }

    pub fn total(&self) -> Vec<f64> {
        self.sums(0..self.groups())
    }

    /// How many groups have rows that count for `metric`.
    pub fn support(&self, metric: Metric) -> usize {
        let rows = match metric {
            Metric::UntrainedAccuracy | Metric::UntrainedMae => UNTRAINED,
            Metric::RelativeError => NOT_ZERO,
            _ => ROWS,
        };
        self.groups.iter().filter(|sums| sums.iter().any(|sum| sum.0 == rows)).count()
    }
}

/// The share of the values that a trimmed mean drops at each end, unless told.
pub const TRIM: f64 = 0.2;

/// The mean without the share `trim` of the values, rounded down, at each end. The values are sorted first,
/// so their order does not reach the last bit.
pub fn trimmed_mean(mut values: Vec<f64>, trim: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    let dropped = (trim * values.len() as f64 + 1e-9) as usize;
    values[dropped..values.len() - dropped].iter().sum::<f64>() / (values.len() - 2 * dropped) as f64
}
