//! Ridge regression on standardised features, with its penalty chosen on rows that a trial fit has not seen.

mod system;
#[cfg(test)]
mod tests;

use faer::Mat;
use shmake_core::{Context, Problem, Result};

use system::Systems;

/// The penalties that are tried, over the number of features.
const PENALTIES: [f64; 7] = [100.0, 10.0, 1.0, 0.1, 0.01, 1e-3, 1e-4];
/// The one that is taken if there is no row to try them on.
const UNTRIED: usize = 4;
/// Trials are made until they have scored this many rows. One trial scores at most ten times as many.
const ENOUGH_ROWS: usize = 300;

/// The training rows, followed by any validation rows.
pub struct Examples {
    /// `[row, feature]`.
    pub features: Vec<f32>,
    pub width: usize,
    /// `[row, output]`: scaled values, or 1 for a row's class and 0 for the others.
    pub wanted: Vec<f32>,
    pub outputs: usize,
    pub training: usize,
}

impl Examples {
    fn row(&self, at: usize) -> &[f32] {
        &self.features[at * self.width..][..self.width]
    }

    fn mean_wanted(&self) -> Vec<f64> {
        means(&self.wanted[..self.training * self.outputs], self.outputs, |_, y| y)
    }

    /// Brings each feature to mean 0 and variance 1 over the training rows, and gives the offsets and factors.
    /// One that varies only by rounding becomes 0.
    fn standardise(&mut self) -> [Vec<f32>; 2] {
        let training = &self.features[..self.training * self.width];
        let centres = means(training, self.width, |_, x| x);
        let variances = means(training, self.width, |at, x| (x - centres[at]).powi(2));
        let factor = |(centre, variance): (&f64, f64)| {
            Some(variance.sqrt().recip() as f32)
                .filter(|factor| factor.is_finite() && variance > 1e-12 * centre * centre)
        };
        let factors: Vec<f32> = centres.iter().zip(variances).map(|pair| factor(pair).unwrap_or(0.0)).collect();
        let offsets: Vec<f32> = centres.iter().map(|&centre| centre as f32).collect();
        for row in self.features.chunks_exact_mut(self.width) {
            row.iter_mut().zip(&offsets).zip(&factors).for_each(|((x, offset), factor)| *x = (*x - offset) * factor);
        }
        [offsets, factors]
    }
}

/// Each column's mean of a term of the column's number and its value.
fn means(rows: &[f32], width: usize, term: impl Fn(usize, f64) -> f64) -> Vec<f64> {
    let mut sums = vec![0.0; width];
    for row in rows.chunks_exact(width) {
        sums.iter_mut().zip(row).enumerate().for_each(|(at, (sum, &x))| *sum += term(at, x.into()));
    }
    sums.into_iter().map(|sum| sum / (rows.len() / width) as f64).collect()
}

/// Maps features to `weights (features - offset) + bias`. A classifier's outputs are the logits of its probabilities.
#[derive(Debug, PartialEq)]
pub struct Linear {
    pub offset: Vec<f32>,
    /// `[output, feature]`.
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
}

/// What one penalty gave for the rows of the trials.
#[derive(Clone, Default)]
struct Tried {
    /// `[row, output]`.
    scores: Vec<f64>,
    wanted: Vec<f64>,
    /// Whether rounding left a system unsolvable.
    failed: bool,
}

impl Tried {
    fn error(&self) -> f64 {
        self.scores.iter().zip(&self.wanted).map(|(score, wanted)| (score - wanted).powi(2)).sum()
    }

    /// The factor on the scores under which their softmax best fits the classes. Each row gives a little of its weight
    /// to the other classes, as in Platt's scaling, so that a few rows without an error do not make for certainty.
    fn sharpness(&self, classes: usize) -> f64 {
        let doubt = 1.0 / (self.wanted.len() / classes + 2) as f64;
        let loss = |factor: f64| {
            let row = |(scores, wanted): (&[f64], &[f64])| {
                let top = scores.iter().copied().fold(f64::MIN, f64::max);
                let logits = scores.iter().map(|score| factor * (score - top));
                let shares = wanted.iter().map(|y| y * (1.0 - doubt) + (1.0 - y) * doubt / (classes - 1) as f64);
                logits.clone().map(f64::exp).sum::<f64>().ln() - logits.zip(shares).map(|(z, y)| z * y).sum::<f64>()
            };
            self.scores.chunks_exact(classes).zip(self.wanted.chunks_exact(classes)).map(row).sum::<f64>()
        };
        // Without rows all are equal, and the first stands.
        let factors = (0..40).map(|quarter| 2f64.powf(f64::from(quarter) / 4.0));
        factors.map(|factor| (loss(factor), factor)).min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are factors").1
    }
}

impl Linear {
    /// What is right on average for the training rows, whatever their features.
    pub fn constant(examples: &Examples, classifies: bool) -> Self {
        let bias = examples.mean_wanted().into_iter().map(|mean| if classifies { mean.ln() } else { mean } as f32);
        Linear { offset: Vec::new(), weights: Vec::new(), bias: bias.collect() }
    }

    /// Fits the training rows under the penalty with the least squared error in the `trials`, and gives that penalty.
    /// A trial lists, in order, rows to score, and fits the training rows that it does not list.
    pub fn ridge(
        mut examples: Examples,
        trials: &[Vec<usize>],
        classifies: bool,
        cx: &dyn Context,
    ) -> Result<(Self, f64)> {
        let [offset, factors] = examples.standardise();
        let (width, outputs, centre) = (examples.width, examples.outputs, examples.mean_wanted());
        let stride = |rows: &[usize]| rows.len().div_ceil(10 * ENOUGH_ROWS);
        let (mut tried, mut scored) = (vec![Tried::default(); PENALTIES.len()], 0);
        let is_needed = |rows: &&Vec<usize>| {
            let before = scored;
            scored += rows.len().div_ceil(stride(rows));
            before < ENOUGH_ROWS
        };
        let trials = Vec::from_iter(trials.iter().filter(|rows| !rows.is_empty()).take_while(is_needed));
        // The caller's features are the first half of the task. The products take about as long as three solutions.
        let steps = 3 + trials.len() * PENALTIES.len() + 1;
        let (systems, mut done) = (Systems::new(&examples, &centre, cx)?, steps + 3..);
        for left_out in trials {
            let rows = Vec::from_iter(left_out.iter().copied().step_by(stride(left_out)));
            let mut system = systems.without(left_out, cx)?;
            let reader = systems.reader(&system, &rows);
            for ((tried, penalty), done) in tried.iter_mut().zip(PENALTIES).zip(&mut done) {
                cx.proceed()?;
                cx.progress(done, 2 * steps);
                let Some(solution) = system.solve(penalty * width as f64) else {
                    tried.failed = true;
                    continue;
                };
                let scores: Mat<f64> = &reader * solution;
                for (at, &row) in rows.iter().enumerate() {
                    tried.scores.extend((0..outputs).map(|output| scores[(at, output)] + centre[output]));
                    tried.wanted.extend(examples.wanted[row * outputs..][..outputs].iter().map(|&y| f64::from(y)));
                }
            }
        }
        let solved = (0..PENALTIES.len()).filter(|&at| scored > 0 && !tried[at].failed);
        let best = solved.min_by(|&a, &b| tried[a].error().total_cmp(&tried[b].error())).unwrap_or(UNTRIED);

        let mut system = systems.without(&[], cx)?;
        let solution =
            PENALTIES[..=best].iter().rev().find_map(|&penalty| Some((system.solve(penalty * width as f64)?, penalty)));
        let (solution, penalty) = solution.ok_or_else(|| {
            Problem::new("the features overflow, so no ridge regression fits them").hint("check the input's units")
        })?;
        let gain = if classifies { tried[best].sharpness(outputs) } else { 1.0 };
        let weights = systems.weights(&solution).into_iter().zip(factors.iter().cycle());
        let weights = weights.map(|(weight, &factor)| (gain * weight * f64::from(factor)) as f32).collect();
        let bias = centre.iter().map(|centre| (gain * centre) as f32).collect();
        Ok((Linear { offset, weights, bias }, penalty * width as f64))
    }

    /// The outputs for one row's features.
    pub fn apply(&self, features: &[f32]) -> impl Iterator<Item = f32> {
        let width = self.offset.len();
        self.bias.iter().enumerate().map(move |(output, &bias)| {
            let (weights, mut sums) = (&self.weights[output * width..][..width], [0.0; 16]);
            // Sums side by side, so that none waits for the one before.
            for ((x, offset), weights) in features.chunks(16).zip(self.offset.chunks(16)).zip(weights.chunks(16)) {
                for (((sum, x), offset), weight) in sums.iter_mut().zip(x).zip(offset).zip(weights) {
                    *sum += (x - offset) * weight;
                }
            }
            sums.iter().sum::<f32>() + bias
        })
    }
}
