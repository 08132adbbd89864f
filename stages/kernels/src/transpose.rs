//! Turning rows into columns.

use fearless_simd::{Simd, SimdBase, f32x4, f32x8};

use crate::simd::vectorised;

/// `to[c * to_pitch + r] = from[r * from_pitch + c]` for a matrix of `[rows, columns]`.
pub fn transpose(from: &[f32], from_pitch: usize, to: &mut [f32], to_pitch: usize, size: [usize; 2]) {
    let [rows, columns] = size;
    if (columns == 1 && from_pitch == 1) || (rows == 1 && to_pitch == 1) {
        return to[..rows * columns].copy_from_slice(&from[..rows * columns]);
    }
    let job = Transposition { from, from_pitch, to, to_pitch, rows, columns };
    let gapless = if rows < columns { to_pitch == rows } else { from_pitch == columns };
    match rows.min(columns) {
        2 if gapless => vectorised!(_ => job.narrow::<2>()),
        3 if gapless => vectorised!(_ => job.narrow::<3>()),
        4 if gapless => vectorised!(_ => job.narrow::<4>()),
        5 if gapless => vectorised!(_ => job.narrow::<5>()),
        6 if gapless => vectorised!(_ => job.narrow::<6>()),
        0..4 => job.one_by_one(),
        4..8 => vectorised!(simd => job.in_squares::<_, f32x4<_>, 4>(simd)),
        _ => vectorised!(simd => job.in_squares::<_, f32x8<_>, 8>(simd)),
    }
}

struct Transposition<'a> {
    from: &'a [f32],
    from_pitch: usize,
    to: &'a mut [f32],
    to_pitch: usize,
    rows: usize,
    columns: usize,
}

impl Transposition<'_> {
    fn one_by_one(self) {
        let steps = [(self.rows, self.from_pitch, 1), (self.columns, 1, self.to_pitch)];
        let [few, many] = if self.rows < self.columns { steps } else { [steps[1], steps[0]] };
        for i in 0..few.0 {
            for j in 0..many.0 {
                self.to[i * few.2 + j * many.2] = self.from[i * few.1 + j * many.1];
            }
        }
    }

    /// Weaves `N` long rows into one, or parts them. The compiler turns these loops into shuffles.
    #[inline(always)]
    fn narrow<const N: usize>(self) {
        let Transposition { from, from_pitch, to, to_pitch, rows, columns } = self;
        if rows < columns {
            let from: [&[f32]; N] = std::array::from_fn(|row| &from[row * from_pitch..][..columns]);
            let to = &mut to.as_chunks_mut::<N>().0[..columns];
            for i in 0..columns {
                for n in 0..N {
                    to[i][n] = from[n][i];
                }
            }
        } else {
            let mut parts = to.chunks_mut(to_pitch);
            let to: [&mut [f32]; N] = std::array::from_fn(|_| &mut parts.next().unwrap_or_default()[..rows]);
            let from = &from.as_chunks::<N>().0[..rows];
            for i in 0..rows {
                for n in 0..N {
                    to[n][i] = from[i][n];
                }
            }
        }
    }

    /// Squares of `N` by `N`; those at the edges overlap their neighbours.
    #[inline(always)]
    fn in_squares<S: Simd, V: SimdBase<S, Element = f32>, const N: usize>(self, simd: S) {
        for row in (0..self.rows).step_by(N) {
            let row = row.min(self.rows - N);
            for column in (0..self.columns).step_by(N) {
                let column = column.min(self.columns - N);
                let mut square = [V::splat(simd, 0.0); N];
                for (i, vector) in square.iter_mut().enumerate() {
                    let start = (row + i) * self.from_pitch + column;
                    *vector = V::from_slice(simd, &self.from[start..start + N]);
                }
                for (i, vector) in turned::<S, V, N>(square).iter().enumerate() {
                    let start = (column + i) * self.to_pitch + row;
                    vector.store_slice(&mut self.to[start..start + N]);
                }
            }
        }
    }
}

/// The transpose of `N` vectors of `N` lanes.
#[inline(always)]
pub(crate) fn turned<S: Simd, V: SimdBase<S, Element = f32>, const N: usize>(mut square: [V; N]) -> [V; N] {
    for _ in 0..N.ilog2() {
        let before = square;
        for i in 0..N / 2 {
            (square[2 * i], square[2 * i + 1]) = before[i].interleave(before[i + N / 2]);
        }
    }
    square
}
