//! The healthy state as a multivariate regression, and how unlikely a row is under it.

use shmake_eigen::{Mat, product, whitener};
use statrs::function::beta::beta_reg;

/// Scores stop here, where probabilities leave the range of numbers.
const MAX_SCORE: f64 = 300.0;

pub struct Healthy {
    /// Whitens the terms: a row's leverage is the squared length of its terms after this.
    terms: Mat<f64>,
    /// `[feature, whitened term]`.
    slopes: Mat<f64>,
    /// Whitens residuals by their sums of squares and products.
    residuals: Mat<f64>,
    /// Rows less terms.
    freedom: f64,
}

/// Why a baseline gives no model.
#[derive(Clone, Copy, PartialEq)]
pub enum Flaw {
    Rows,
    Terms,
    Features,
}

/// Like [`whitener`] of `columns columns^T`, but `None` if a row all but follows from those above it.
fn independent(columns: &Mat<f64>, before: &Mat<f64>) -> Option<Mat<f64>> {
    let root = whitener(product(columns.as_ref(), columns.transpose()).as_ref())?;
    let size = |row: usize| (0..before.ncols()).map(|at| before[(row, at)].powi(2)).sum::<f64>();
    (0..root.nrows()).all(|row| root[(row, row)].powi(2) * size(row) < 1e12).then_some(root)
}

fn apply(matrix: &Mat<f64>, vector: &[f64]) -> Vec<f64> {
    (0..matrix.nrows()).map(|row| vector.iter().enumerate().map(|(at, x)| matrix[(row, at)] * x).sum()).collect()
}

fn squared(vector: &[f64]) -> f64 {
    vector.iter().map(|x| x * x).sum()
}

impl Healthy {
    /// Rows beyond one for each term and feature, without which the spread would be a guess.
    pub const SPARE_ROWS: usize = 3;

    /// Least squares of `features` on `terms`, both with a column for each row of the baseline.
    pub fn fit(terms: &Mat<f64>, features: &Mat<f64>) -> Result<Healthy, Flaw> {
        if terms.ncols() < terms.nrows() + features.nrows() + Self::SPARE_ROWS {
            return Err(Flaw::Rows);
        }
        let root = independent(terms, terms).ok_or(Flaw::Terms)?;
        let white = product(root.as_ref(), terms.as_ref());
        let slopes = product(features.as_ref(), white.transpose());
        let fitted = product(slopes.as_ref(), white.as_ref());
        let left = Mat::from_fn(features.nrows(), features.ncols(), |a, b| features[(a, b)] - fitted[(a, b)]);
        let residuals = independent(&left, features).ok_or(Flaw::Features)?;
        Ok(Healthy { terms: root, slopes, residuals, freedom: (terms.ncols() - terms.nrows()) as f64 })
    }

    pub fn expected(&self, terms: &[f64]) -> Vec<f64> {
        apply(&self.slopes, &apply(&self.terms, terms))
    }

    /// `-log10` of the chance that a healthy row with normal scatter lies as far out: Hotelling's T² for a
    /// prediction. A row that the model `was_fitted` on is judged as by a model fitted without it.
    pub fn score(&self, terms: &[f64], features: &[f64], was_fitted: bool) -> f64 {
        let leverage = squared(&apply(&self.terms, terms));
        let left: Vec<f64> = features.iter().zip(self.expected(terms)).map(|(x, expected)| x - expected).collect();
        let (distance, size) = (squared(&apply(&self.residuals, &left)), features.len() as f64);
        // Wilks's ratio, which has a beta distribution.
        let (ratio, freedom) = match was_fitted {
            true => (1.0 - distance / (1.0 - leverage).max(1e-9), self.freedom - size),
            false => (1.0 / (1.0 + distance / (1.0 + leverage)), self.freedom + 1.0 - size),
        };
        let ratio = if ratio.is_nan() { 0.0 } else { ratio.clamp(0.0, 1.0) };
        (-beta_reg(freedom / 2.0, size / 2.0, ratio).log10()).clamp(0.0, MAX_SCORE)
    }
}
