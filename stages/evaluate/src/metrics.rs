//! Scores of predicted classes, made of sums so that groups of rows can be resampled cheaply.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_data::Value;

use crate::predicted::Predicted;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    /// The share of rows that are predicted right.
    #[default]
    Accuracy,
    /// The mean over classes of 2 TP / (2 TP + FP + FN).
    F1,
    /// The mean over classes of FP / (FP + TN).
    Fpr,
    /// The mean over classes of FN / (FN + TP).
    Fnr,
    /// The mean absolute error, where the classes are numbers.
    Mae,
    /// The root of the mean squared error, where the classes are numbers.
    Rmse,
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
/// From here on, three for each class: rows that are it, rows predicted as it, and both.
const CLASSES: usize = 8;

impl Metric {
    pub const ALL: [Metric; 8] = [
        Metric::Accuracy,
        Metric::F1,
        Metric::Fpr,
        Metric::Fnr,
        Metric::Mae,
        Metric::Rmse,
        Metric::UntrainedAccuracy,
        Metric::UntrainedMae,
    ];

    pub fn name(self) -> &'static str {
        ["accuracy", "f1", "fpr", "fnr", "mae", "rmse", "untrained_accuracy", "untrained_mae"][self as usize]
    }

    pub fn is_accuracy(self) -> bool {
        matches!(self, Metric::Accuracy | Metric::UntrainedAccuracy)
    }

    pub fn higher_is_better(self) -> bool {
        self.is_accuracy() || self == Metric::F1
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
            Metric::Accuracy => per_row(0, RIGHT),
            Metric::F1 => over_classes(&|actual, predicted, both| 2.0 * both / (actual + predicted)),
            Metric::Fpr => over_classes(&|actual, predicted, both| (predicted - both) / (sums[ROWS] - actual)),
            Metric::Fnr => over_classes(&|actual, _, both| (actual - both) / actual),
            Metric::Mae => per_row(0, ABSOLUTE),
            Metric::Rmse => per_row(0, SQUARED).sqrt(),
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
        let mut tally = |rows: &Vec<usize>| {
            let mut sums: BTreeMap<usize, f64> = BTreeMap::new();
            let mut add = |at: usize, amount: f64| *sums.entry(at).or_default() += amount;
            for row in rows.iter().map(|&row| &source.table.rows[row]) {
                let (actual, predicted) = (&row[source.actual], &row[source.predicted]);
                let (right, is_trained) = (f64::from(actual == predicted), source.probability(row, actual).is_some());
                // One class that is no number leaves the errors without a value.
                let error = actual.number().zip(predicted.number()).map_or(f64::NAN, |(a, b)| (a - b).abs());
                let first = if is_trained { 0 } else { UNTRAINED };
                for (sum, amount) in [(ROWS, 1.0), (RIGHT, right), (ABSOLUTE, error), (SQUARED, error * error)] {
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
            sums.into_iter().filter(|sum| sum.1 != 0.0).collect()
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
        let rows = if matches!(metric, Metric::UntrainedAccuracy | Metric::UntrainedMae) { UNTRAINED } else { ROWS };
        self.groups.iter().filter(|sums| sums.iter().any(|sum| sum.0 == rows)).count()
    }
}
