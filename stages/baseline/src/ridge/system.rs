//! The equations of a ridge regression: one for each row, or one for each feature, whichever are fewer.
//!
//! The features are centred on all training rows. A trial fits only some of those, so every row gets one more
//! feature, a constant, for an intercept. On all training rows its weight is 0.

use faer::linalg::matmul::matmul;
use faer::linalg::solvers::Solve;
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};
use shmake_core::{Context, Result, cores};

use super::Examples;

/// Rows that are multiplied at a time.
const CHUNK: usize = 256;

/// `(square + penalty) solution = right`.
#[derive(Clone)]
pub struct System {
    /// Only the lower triangle is read.
    square: Mat<f64>,
    right: Mat<f64>,
    /// The rows that the equations stand for, if they do.
    rows: Vec<usize>,
}

impl System {
    /// `None` if rounding has left the matrix indefinite.
    pub fn solve(&mut self, penalty: f64) -> Option<Mat<f64>> {
        let diagonal = self.square.diagonal().column_vector().to_owned();
        self.square.diagonal_mut().column_vector_mut().iter_mut().for_each(|x| *x += penalty);
        let factor = self.square.llt(Side::Lower);
        self.square.diagonal_mut().column_vector_mut().copy_from(diagonal);
        Some(factor.ok()?.solve(&self.right))
    }
}

enum Products {
    /// `[row, training row]`, up to the diagonal.
    OfRows(Vec<f32>),
    /// Over all training rows.
    OfFeatures(System),
}

/// What the systems for all sets of rows are made from.
pub struct Systems<'a> {
    examples: &'a Examples,
    centre: &'a [f64],
    products: Products,
}

impl<'a> Systems<'a> {
    /// `centre` is taken from the wanted outputs.
    pub fn new(examples: &'a Examples, centre: &'a [f64], cx: &dyn Context) -> Result<Self> {
        let &Examples { width, training, outputs, .. } = examples;
        let mut systems = Systems { examples, centre, products: Products::OfRows(Vec::new()) };
        if training > width {
            let (square, right) = (Mat::zeros(width + 1, width + 1), Mat::zeros(width + 1, outputs));
            let mut all = System { square, right, rows: Vec::new() };
            systems.add(&mut all, &Vec::from_iter(0..training), 1.0, cx)?;
            return Ok(Systems { products: Products::OfFeatures(all), ..systems });
        }
        let x = MatRef::from_row_major_slice(&examples.features, examples.features.len() / width, width);
        let mut products = vec![0.0; x.nrows() * training];
        cores::for_each(products.chunks_mut(CHUNK * training).enumerate(), |(chunk, out)| {
            let (first, rows) = (chunk * CHUNK, out.len() / training);
            let columns = training.min(first + rows);
            let out = MatMut::from_row_major_slice_mut(out, rows, training).subcols_mut(0, columns);
            if cx.proceed().is_ok() {
                matmul(out, Accum::Replace, x.subrows(first, rows), x.subrows(0, columns).transpose(), 1.0, Par::Seq);
            }
        });
        systems.products = Products::OfRows(products);
        cx.proceed().map(|()| systems)
    }

    /// The square of the constant feature: as large as all others together, so that the penalty hardly holds it back.
    fn constant_squared(&self) -> f64 {
        self.examples.width as f64
    }

    fn features(&self, rows: &[usize]) -> Mat<f64> {
        let constant = self.constant_squared().sqrt();
        let value =
            |at: usize, feature: usize| self.examples.row(rows[at]).get(feature).map_or(constant, |&x| x.into());
        Mat::from_fn(rows.len(), self.examples.width + 1, value)
    }

    fn wanted(&self, rows: &[usize]) -> Mat<f64> {
        let Examples { wanted, outputs, .. } = self.examples;
        Mat::from_fn(rows.len(), *outputs, |at, output| {
            f64::from(wanted[rows[at] * outputs + output]) - self.centre[output]
        })
    }

    /// Adds `sign` times these rows' terms to a system of features.
    fn add(&self, system: &mut System, rows: &[usize], sign: f64, cx: &dyn Context) -> Result<()> {
        for rows in rows.chunks(CHUNK) {
            cx.proceed()?;
            let x = self.features(rows);
            let (mut strips, mut rest) = (Vec::new(), system.square.as_mut());
            while rest.ncols() > 0 {
                let columns = CHUNK.min(rest.ncols());
                let (strip, others) = rest.split_at_col_mut(columns);
                strips.push(strip);
                rest = others.split_at_row_mut(columns).1;
            }
            cores::for_each(strips, |strip| {
                let x = x.subcols(x.ncols() - strip.nrows(), strip.nrows());
                let own = x.subcols(0, strip.ncols());
                matmul(strip, Accum::Add, x.transpose(), own, sign, Par::Seq);
            });
            matmul(system.right.as_mut(), Accum::Add, x.transpose(), self.wanted(rows).as_ref(), sign, Par::Seq);
        }
        Ok(())
    }

    fn between(&self, products: &[f32], left: &[usize], right: &[usize]) -> Mat<f64> {
        let product = |a: usize, b: usize| f64::from(products[a.max(b) * self.examples.training + a.min(b)]);
        Mat::from_fn(left.len(), right.len(), |a, b| product(left[a], right[b]) + self.constant_squared())
    }

    /// The system of the training rows that are not among `left_out`, which is sorted.
    pub fn without(&self, left_out: &[usize], cx: &dyn Context) -> Result<System> {
        let (dropped, rows): (Vec<usize>, _) =
            (0..self.examples.training).partition(|row| left_out.binary_search(row).is_ok());
        match &self.products {
            Products::OfRows(products) => {
                Ok(System { square: self.between(products, &rows, &rows), right: self.wanted(&rows), rows })
            }
            Products::OfFeatures(all) => {
                let mut system = all.clone();
                self.add(&mut system, &dropped, -1.0, cx).map(|()| system)
            }
        }
    }

    /// The matrix that turns a solution of `system` into the centred scores of `rows`.
    pub fn reader(&self, system: &System, rows: &[usize]) -> Mat<f64> {
        match &self.products {
            Products::OfRows(products) => self.between(products, rows, &system.rows),
            Products::OfFeatures(_) => self.features(rows),
        }
    }

    /// `[output, feature]`, from a solution for all training rows.
    pub fn weights(&self, solution: &Mat<f64>) -> Vec<f64> {
        let mut weights = vec![0.0; self.examples.outputs * self.examples.width];
        for (weights, solution) in weights.chunks_exact_mut(self.examples.width).zip(solution.col_iter()) {
            if let Products::OfFeatures(_) = self.products {
                weights.iter_mut().zip(solution.iter()).for_each(|(weight, x)| *weight = *x);
                continue;
            }
            for (row, share) in solution.iter().enumerate() {
                weights.iter_mut().zip(self.examples.row(row)).for_each(|(weight, &x)| *weight += share * f64::from(x));
            }
        }
        weights
    }
}
