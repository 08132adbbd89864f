//! Evenly spaced matrices, for the callers of the products that need no tables of their own.

use crate::dots::add_dots;
use crate::product::{Onto, Rows, RowsMut, Scattered, every, multiply};

/// A view whose element `(i, j)` is `values[i * steps[0] + j * steps[1]]`.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a> {
    values: &'a [f32],
    size: [usize; 2],
    steps: [usize; 2],
}

impl<'a> Matrix<'a> {
    /// Rows that follow each other with no gap.
    pub fn new(values: &'a [f32], rows: usize, columns: usize) -> Self {
        Self { values, size: [rows, columns], steps: [columns, 1] }
    }

    /// `count` columns from `first` on.
    pub fn columns(self, first: usize, count: usize) -> Self {
        let values = &self.values[first * self.steps[1]..];
        Self { values, size: [self.size[0], count], ..self }
    }

    /// `count` rows from `first` on.
    pub fn rows(self, first: usize, count: usize) -> Self {
        self.turned().columns(first, count).turned()
    }

    /// The transpose. It can only stand on the left of [`Self::times`].
    pub fn turned(self) -> Self {
        let [size, steps] = [self.size, self.steps].map(|[a, b]| [b, a]);
        Self { size, steps, ..self }
    }

    fn offsets(&self, axis: usize) -> Vec<u32> {
        every(self.size[axis], self.steps[axis])
    }

    /// `out = onto + self other`, with the rows of `out` lying `pitch` apart.
    pub fn times(self, other: Matrix, out: &mut [f32], pitch: usize, onto: Onto) {
        assert_eq!(other.steps[1], 1);
        multiply(
            Scattered { values: self.values, rows: &self.offsets(0), columns: &self.offsets(1) },
            Rows(other.values, &other.offsets(0)),
            RowsMut(out, &every(self.size[0], pitch)),
            other.size[1],
            onto,
        );
    }

    /// `out += self other'`, with the rows of `out` lying `pitch` apart.
    pub fn add_times_turned(self, other: Matrix, out: &mut [f32], pitch: usize) {
        assert_eq!((self.steps[1], other.steps[1], self.size[1]), (1, 1, other.size[1]));
        add_dots(
            Rows(self.values, &self.offsets(0)),
            Rows(other.values, &other.offsets(0)),
            RowsMut(out, &every(self.size[0], pitch)),
            self.size[1],
        );
    }

    /// Writes the sum of the rows.
    pub fn add_rows(self, out: &mut [f32]) {
        let ones = vec![1.0; self.size[0]];
        Matrix::new(&ones, 1, ones.len()).times(self, out, 0, Onto::Zero);
    }
}
