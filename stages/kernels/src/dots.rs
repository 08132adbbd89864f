//! Dot products of every row of one matrix with every row of another.

use std::ops::Range;

use fearless_simd::{Simd, SimdBase, SimdFloat};

use crate::product::{Rows, RowsMut, even_tiles, furthest};
use crate::simd::{has_32_registers, read, vectorised};

/// Rows of `b` in a tile.
const WIDTH: usize = 4;

/// Terms summed before the next tile starts, so that all rows stay in cache.
const BLOCK: usize = 1024;

/// `out[i][j] += sum over k < len of a[i][k] b[j][k]`.
pub(crate) fn add_dots(a: Rows, b: Rows, out: RowsMut, len: usize) {
    vectorised!(simd => all_tiles(simd, a, b, out, len));
}

/// Operands whose offsets have been checked against their slices for `terms`.
struct Checked<'a> {
    a: Rows<'a>,
    b: Rows<'a>,
    out: RowsMut<'a>,
    terms: Range<usize>,
}

#[inline(always)]
fn all_tiles<S: Simd>(simd: S, a: Rows, b: Rows, out: RowsMut, len: usize) {
    assert!(a.1.len() == out.1.len() && !a.1.is_empty());
    assert!(furthest(a.1) + len <= a.0.len() && furthest(b.1) + len <= b.0.len());
    let tallest = if has_32_registers::<S>() { 6 } else { 3 };
    let by_height = [tiles::<S, 1>, tiles::<S, 2>, tiles::<S, 3>, tiles::<S, 4>, tiles::<S, 5>, tiles::<S, 6>];
    let mut job = Checked { a, b, out, terms: 0..0 };
    for start in (0..len).step_by(BLOCK) {
        job.terms = start..len.min(start + BLOCK);
        for (rows, height) in even_tiles(a.1.len(), tallest) {
            by_height[height - 1](simd, &mut job, rows);
        }
    }
}

fn tiles<S: Simd, const M: usize>(simd: S, job: &mut Checked, rows: Range<usize>) {
    simd.vectorize(
        #[inline(always)]
        || {
            for column in (0..job.b.1.len()).step_by(WIDTH) {
                for row in rows.clone().step_by(M) {
                    tile::<S, M>(simd, job, row, column);
                }
            }
        },
    );
}

#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "constant bounds keep the tile in registers")]
fn tile<S: Simd, const M: usize>(simd: S, job: &mut Checked, row: usize, column: usize) {
    let lanes = S::f32s::LEN;
    let zero = S::f32s::splat(simd, 0.0);
    let Range { start, end } = job.terms;
    let whole = end - (end - start) % lanes;
    let (a_rows, out_rows) = (&job.a.1[row..row + M], &job.out.1[row..row + M]);
    // A tile at the edge repeats its last row of `b` and drops the copies.
    let width = WIDTH.min(job.b.1.len() - column);
    let mut b_rows = [0; WIDTH];
    for n in 0..WIDTH {
        b_rows[n] = job.b.1[column + n.min(width - 1)] as usize;
    }

    let mut sums = [[zero; WIDTH]; M];
    let mut k = start;
    while k < whole {
        let mut left = [zero; M];
        for m in 0..M {
            // SAFETY: `all_tiles` checked that every row holds `len >= k + lanes` values.
            left[m] = unsafe { read(simd, job.a.0.as_ptr().add(a_rows[m] as usize + k)) };
        }
        for n in 0..WIDTH {
            // SAFETY: as above.
            let right = unsafe { read(simd, job.b.0.as_ptr().add(b_rows[n] + k)) };
            for m in 0..M {
                sums[m][n] = left[m].mul_add(right, sums[m][n]);
            }
        }
        k += lanes;
    }

    let mut totals = [[0.0; WIDTH]; M];
    for m in 0..M {
        totals[m] = add_lanes::<S>(sums[m]);
    }
    for k in whole..end {
        for m in 0..M {
            for n in 0..WIDTH {
                totals[m][n] += job.a.0[a_rows[m] as usize + k] * job.b.0[b_rows[n] + k];
            }
        }
    }
    for m in 0..M {
        let out = &mut job.out.0[out_rows[m] as usize + column..][..width];
        match <&mut [f32; WIDTH]>::try_from(&mut *out) {
            Ok(out) => *out = std::array::from_fn(|n| out[n] + totals[m][n]),
            Err(_) => out.iter_mut().zip(totals[m]).for_each(|(out, total)| *out += total),
        }
    }
}

/// The sum of each vector's lanes.
#[inline(always)]
fn add_lanes<S: Simd>([a, b, c, d]: [S::f32s; WIDTH]) -> [f32; WIDTH] {
    let mut all = add_pairs::<S>(add_pairs::<S>(a, b), add_pairs::<S>(c, d));
    for _ in 0..(S::f32s::LEN / WIDTH).ilog2() {
        all = add_pairs::<S>(all, all);
    }
    [all[0], all[1], all[2], all[3]]
}

/// Sums of neighbouring lanes: those of `a`, then those of `b`.
#[inline(always)]
fn add_pairs<S: Simd>(a: S::f32s, b: S::f32s) -> S::f32s {
    let (even, odd) = a.deinterleave(b);
    even + odd
}
