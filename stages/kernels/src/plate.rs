//! Half-steps of elastic waves in a plate: velocities and stresses on a staggered grid.
//!
//! Stretching follows plane stress. Bending follows Mindlin's plate, whose rotations and moments obey
//! the same equations as those velocities and stresses, with a deflection and two shear forces added.
//! Stresses are scaled by `step / (density * spacing)`, and rotations by `thickness / sqrt(12)`.

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::buffer::aligned_zeros;
use crate::simd::{LANES, Line, load, vectorised};

/// What a cell holds. Its `Vx` and `Qx` lie half a cell to the left of its centre, its `Vy` and `Qy` half
/// a cell below, and its `Sxy` at the corner between them. Only bending has the last three.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    Vx,
    Vy,
    Sxx,
    Syy,
    Sxy,
    W,
    Qx,
    Qy,
}

/// Each stiffness is a wave speed in cells a step, squared.
#[derive(Clone, Copy, Debug)]
pub struct Medium {
    pub normal: f32,
    pub poisson: f32,
    pub shear: f32,
    /// For bending: the stiffness in transverse shear, and `sqrt(12) * spacing / thickness`.
    pub bending: Option<[f32; 2]>,
}

/// All fields, row by row. Zeros surround them.
pub struct Grid {
    medium: Medium,
    memory: Vec<f32>,
    start: usize,
    /// Floats from one field of a row to the next, and from one row to the next.
    pitch: usize,
    row_pitch: usize,
    /// The share of its values that a cell keeps in a step is its column's times its row's.
    kept_by_column: Vec<f32>,
    kept_by_row: Vec<f32>,
}

/// `count` whole lines of a row, from the float `start` on.
#[inline(always)]
fn lines(row: &[f32], start: usize, count: usize) -> &[Line] {
    &row[start..].as_chunks().0[..count]
}

#[inline(always)]
fn lines_mut(row: &mut [f32], start: usize, count: usize) -> &mut [Line] {
    &mut row[start..].as_chunks_mut().0[..count]
}

/// One row's fields, each with the line of zeros before it and the one after.
#[inline(always)]
fn fields<const N: usize>(row: &mut [f32], pitch: usize) -> [&mut [f32]; N] {
    let mut fields = row.chunks_exact_mut(pitch);
    std::array::from_fn(|_| fields.next().unwrap_or_default())
}

impl Grid {
    /// At rest. `kept` holds the share that each column, and each row, keeps in a step.
    pub fn new(medium: Medium, [mut kept_by_column, kept_by_row]: [Vec<f32>; 2]) -> Self {
        kept_by_column.resize(kept_by_column.len().next_multiple_of(LANES), 0.0);
        let pitch = kept_by_column.len() + 2 * LANES;
        let row_pitch = pitch * if medium.bending.is_some() { 8 } else { 5 };
        let (memory, start) = aligned_zeros((kept_by_row.len() + 2) * row_pitch);
        Grid { medium, memory, start, pitch, row_pitch, kept_by_column, kept_by_row }
    }

    pub fn row_bytes(&self) -> usize {
        self.row_pitch * size_of::<f32>()
    }

    /// One field of one row, from its first column on.
    #[inline]
    pub fn field(&mut self, row: usize, field: Field) -> &mut [f32] {
        let start = self.start + (row + 1) * self.row_pitch + field as usize * self.pitch + LANES;
        &mut self.memory[start..][..self.kept_by_column.len()]
    }

    /// Moves on the stresses of a row, in at least these columns, from the velocities around it.
    pub fn stresses(&mut self, row: usize, columns: Range<usize>) {
        match self.medium.bending {
            Some(bending) => vectorised!(simd => self.all_stresses::<_, true>(simd, row, columns, bending)),
            None => vectorised!(simd => self.all_stresses::<_, false>(simd, row, columns, [0.0; 2])),
        }
    }

    /// Moves on the velocities of a row, in at least these columns, from the stresses around it.
    pub fn velocities(&mut self, row: usize, columns: Range<usize>) {
        match self.medium.bending {
            Some([_, lever]) => vectorised!(simd => self.all_velocities::<_, true>(simd, row, columns, lever)),
            None => vectorised!(simd => self.all_velocities::<_, false>(simd, row, columns, 0.0)),
        }
    }

    /// The fields of the row below, of `row` and of the row above, and the kept shares of the lines that
    /// cover `columns`, with the place in a field where those lines start.
    #[inline(always)]
    fn around(&mut self, row: usize, columns: Range<usize>) -> ([[&mut [f32]; 8]; 3], &[Line], usize) {
        let rows: [_; 3] = fields(&mut self.memory[self.start + row * self.row_pitch..], self.row_pitch);
        let [below, here, above] = rows;
        let kept = &self.kept_by_column.as_chunks().0[columns.start / LANES..columns.end.div_ceil(LANES)];
        let rows = [fields(below, self.pitch), fields(here, self.pitch), fields(above, self.pitch)];
        (rows, kept, (columns.start / LANES + 1) * LANES)
    }

    #[inline(always)]
    fn all_stresses<S: Simd, const BENDS: bool>(
        &mut self,
        simd: S,
        row: usize,
        columns: Range<usize>,
        [transverse, lever]: [f32; 2],
    ) {
        let (Medium { normal, poisson, shear, .. }, row_kept) = (self.medium, self.kept_by_row[row]);
        let ([below, [vx, vy, sxx, syy, sxy, w, qx, qy], above], kept, at) = self.around(row, columns);
        let n = kept.len();
        let (vx_right, vx_below) = (lines(vx, at + 1, n), lines(below[Field::Vx as usize], at, n));
        let (vy_left, vy_above) = (lines(vy, at - 1, n), lines(above[Field::Vy as usize], at, n));
        let (vx, vy) = (lines(vx, at, n), lines(vy, at, n));
        let (sxx, syy, sxy) = (lines_mut(sxx, at, n), lines_mut(syy, at, n), lines_mut(sxy, at, n));
        // Stretching has no such fields, and never reads these.
        let (first, m) = if BENDS { (at, n) } else { (0, 0) };
        let (w_left, w_below) = (lines(w, first.saturating_sub(1), m), lines(below[Field::W as usize], first, m));
        let (w, qx, qy) = (lines(w, first, m), lines_mut(qx, first, m), lines_mut(qy, first, m));
        for i in 0..n {
            let (kept, x, y) = (load(simd, &kept[i]) * row_kept, load(simd, &vx[i]), load(simd, &vy[i]));
            let (along_x, along_y) = (load(simd, &vx_right[i]) - x, load(simd, &vy_above[i]) - y);
            let slide = (x - load(simd, &vx_below[i])) + (y - load(simd, &vy_left[i]));
            (along_y.mul_add(poisson, along_x).mul_add(normal, load(simd, &sxx[i])) * kept).store_array(&mut sxx[i]);
            (along_x.mul_add(poisson, along_y).mul_add(normal, load(simd, &syy[i])) * kept).store_array(&mut syy[i]);
            (slide.mul_add(shear, load(simd, &sxy[i])) * kept).store_array(&mut sxy[i]);
            if BENDS {
                let w = load(simd, &w[i]);
                let tilt_x = x.mul_add(lever, w - load(simd, &w_left[i]));
                let tilt_y = y.mul_add(lever, w - load(simd, &w_below[i]));
                (tilt_x.mul_add(transverse, load(simd, &qx[i])) * kept).store_array(&mut qx[i]);
                (tilt_y.mul_add(transverse, load(simd, &qy[i])) * kept).store_array(&mut qy[i]);
            }
        }
    }

    #[inline(always)]
    fn all_velocities<S: Simd, const BENDS: bool>(&mut self, simd: S, row: usize, columns: Range<usize>, lever: f32) {
        let row_kept = self.kept_by_row[row];
        let ([below, [vx, vy, sxx, syy, sxy, w, qx, qy], above], kept, at) = self.around(row, columns);
        let n = kept.len();
        let (sxx_left, syy_below) = (lines(sxx, at - 1, n), lines(below[Field::Syy as usize], at, n));
        let (sxy_right, sxy_above) = (lines(sxy, at + 1, n), lines(above[Field::Sxy as usize], at, n));
        let (sxx, syy, sxy) = (lines(sxx, at, n), lines(syy, at, n), lines(sxy, at, n));
        let (vx, vy) = (lines_mut(vx, at, n), lines_mut(vy, at, n));
        let (first, m) = if BENDS { (at, n) } else { (0, 0) };
        let (qx_right, qy_above) =
            (lines(qx, first + usize::from(BENDS), m), lines(above[Field::Qy as usize], first, m));
        let (qx, qy, w) = (lines(qx, first, m), lines(qy, first, m), lines_mut(w, first, m));
        for i in 0..n {
            let (kept, corner) = (load(simd, &kept[i]) * row_kept, load(simd, &sxy[i]));
            let mut x = (load(simd, &sxx[i]) - load(simd, &sxx_left[i])) + (load(simd, &sxy_above[i]) - corner);
            let mut y = (load(simd, &syy[i]) - load(simd, &syy_below[i])) + (load(simd, &sxy_right[i]) - corner);
            if BENDS {
                let (left, under) = (load(simd, &qx[i]), load(simd, &qy[i]));
                let push = (load(simd, &qx_right[i]) - left) + (load(simd, &qy_above[i]) - under);
                ((load(simd, &w[i]) + push) * kept).store_array(&mut w[i]);
                (x, y) = (left.mul_add(-lever, x), under.mul_add(-lever, y));
            }
            ((load(simd, &vx[i]) + x) * kept).store_array(&mut vx[i]);
            ((load(simd, &vy[i]) + y) * kept).store_array(&mut vy[i]);
        }
    }
}
