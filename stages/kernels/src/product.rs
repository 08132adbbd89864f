//! The matrix product behind convolutions, dense layers and attention.
//!
//! Operands are addressed through tables of offsets, so overlapping, strided and dilated patches
//! are read where they lie and never unfolded. Matrix libraries only take evenly spaced rows.

use std::ops::Range;

use fearless_simd::{Simd, SimdBase, SimdFloat};

use crate::buffer::Buffer;
use crate::simd::{has_32_registers, read, vectorised};

/// Terms summed before the next tile starts, so that their rows of `b` stay in cache.
const DEPTH_BLOCK: usize = 256;

/// A matrix whose element `(i, k)` is `values[rows[i] + columns[k]]`.
#[derive(Clone, Copy)]
pub(crate) struct Scattered<'a> {
    pub values: &'a [f32],
    pub rows: &'a [u32],
    pub columns: &'a [u32],
}

/// A matrix whose row `i` runs on from `values[starts[i]]`.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a>(pub &'a [f32], pub &'a [u32]);

/// [`Rows`] to write to.
pub(crate) struct RowsMut<'a>(pub &'a mut [f32], pub &'a [u32]);

/// What a product is added to.
#[derive(Clone, Copy)]
pub(crate) enum Onto<'a> {
    Zero,
    /// What the output holds.
    Output,
    /// One value for each row.
    RowBias(&'a [f32]),
    /// One value for each column.
    ColumnBias(&'a [f32]),
}

/// The offsets `0, step, 2 step, ...`.
pub(crate) fn every(count: usize, step: usize) -> Vec<u32> {
    (0..count as u32).map(|i| i * step as u32).collect()
}

/// Each offset of `outer` plus each of `inner`, with `inner` changing fastest.
pub(crate) fn nested(outer: &[u32], inner: &[u32]) -> Vec<u32> {
    let mut offsets = Vec::with_capacity(outer.len() * inner.len());
    for base in outer {
        offsets.extend(inner.iter().map(|offset| base + offset));
    }
    offsets
}

#[inline(always)]
pub(crate) fn furthest(offsets: &[u32]) -> usize {
    offsets.iter().fold(0, |most, &offset| most.max(offset)) as usize
}

/// `out[i][j] = onto + sum over k of a[i][k] b[k][j]`, for `j < width`.
pub(crate) fn multiply(a: Scattered, b: Rows, out: RowsMut, width: usize, onto: Onto) {
    vectorised!(simd => any_width(simd, a, b, out, width, onto));
}

#[inline(always)]
fn any_width<S: Simd>(simd: S, a: Scattered, b: Rows, out: RowsMut, width: usize, onto: Onto) {
    let lanes = S::f32s::LEN;
    let rest = width % lanes;
    let whole = width - rest;
    let RowsMut(out, out_starts) = out;
    if whole > 0 {
        in_tiles(simd, a, b, RowsMut(out, out_starts), whole, onto);
    }
    if rest == 0 {
        return;
    }

    // The last columns go through a vector's width of scratch. Lanes past them may read anything.
    let mut last = Buffer::stale(a.rows.len() * lanes);
    let last_starts = every(a.rows.len(), lanes);
    let (mut packed, packed_starts);
    let mut b = Rows(&b.0[whole..], b.1);
    if furthest(b.1) + lanes > b.0.len() {
        packed = Buffer::zeros(b.1.len() * lanes);
        packed_starts = every(b.1.len(), lanes);
        for (row, &start) in packed.chunks_exact_mut(lanes).zip(b.1) {
            let from = &b.0[start as usize..];
            match from.get(..lanes) {
                Some(vector) => row.copy_from_slice(vector),
                None => row[..rest].copy_from_slice(&from[..rest]),
            }
        }
        b = Rows(&packed, &packed_starts);
    }
    let mut bias = [0.0; 16];
    let onto = match onto {
        Onto::ColumnBias(all) => {
            bias[..rest].copy_from_slice(&all[whole..width]);
            Onto::ColumnBias(&bias)
        }
        Onto::Output => {
            last.fill(0.0);
            for (row, &start) in last.chunks_exact_mut(lanes).zip(out_starts) {
                row[..rest].copy_from_slice(&out[start as usize + whole..][..rest]);
            }
            onto
        }
        Onto::Zero | Onto::RowBias(_) => onto,
    };
    in_tiles(simd, a, b, RowsMut(&mut last, &last_starts), lanes, onto);
    for (row, &start) in last.chunks_exact(lanes).zip(out_starts) {
        out[start as usize + whole..][..rest].copy_from_slice(&row[..rest]);
    }
}

/// A product whose offsets have been checked against its slices for all columns of its width.
struct Checked<'a> {
    a: Scattered<'a>,
    b: Rows<'a>,
    out: RowsMut<'a>,
    onto: Onto<'a>,
}

#[inline(always)]
fn in_tiles<S: Simd>(simd: S, a: Scattered, b: Rows, out: RowsMut, width: usize, onto: Onto) {
    let (rows, depth) = (a.rows.len(), a.columns.len());
    assert!(rows == out.1.len() && depth == b.1.len() && rows > 0 && depth > 0);
    assert!(furthest(a.rows) + furthest(a.columns) < a.values.len());
    assert!(furthest(b.1) + width <= b.0.len() && furthest(out.1) + width <= out.0.len());

    let lanes = S::f32s::LEN;
    let (widest, accumulators) = if has_32_registers::<S>() { (4, 24) } else { (2, 12) };
    let mut job = Checked { a, b, out, onto };
    for (a_block, b_block) in a.columns.chunks(DEPTH_BLOCK).zip(b.1.chunks(DEPTH_BLOCK)) {
        (job.a.columns, job.b.1) = (a_block, b_block);
        for (columns, vectors) in even_tiles(width / lanes, widest) {
            for (rows, height) in even_tiles(rows, (accumulators / vectors).min(8)) {
                tiles_of(simd, height, vectors)(simd, &mut job, rows, columns.start * lanes..columns.end * lanes);
            }
        }
        job.onto = Onto::Output;
    }
}

/// Cuts `rows` into the fewest tiles no taller than `tallest`, of at most two heights.
pub(crate) fn even_tiles(rows: usize, tallest: usize) -> impl Iterator<Item = (Range<usize>, usize)> {
    let count = rows.div_ceil(tallest);
    let height = rows / count;
    let tall = rows % count * (height + 1);
    [(0..tall, height + 1), (tall..rows, height)].into_iter().filter(|(rows, _)| !rows.is_empty())
}

type Tiles<S> = fn(S, &mut Checked, Range<usize>, Range<usize>);

fn tiles_of<S: Simd>(_: S, height: usize, vectors: usize) -> Tiles<S> {
    macro_rules! by_height {
        ($vectors:literal: $($height:literal)*) => {
            [$(tiles::<S, $height, $vectors> as Tiles<S>),*][height - 1]
        };
    }
    match vectors {
        1 => by_height!(1: 1 2 3 4 5 6 7 8),
        2 if const { !has_32_registers::<S>() } => by_height!(2: 1 2 3 4 5 6),
        _ if const { !has_32_registers::<S>() } => unreachable!("tiles are two vectors wide"),
        2 => by_height!(2: 1 2 3 4 5 6 7 8),
        3 => by_height!(3: 1 2 3 4 5 6 7 8),
        _ => by_height!(4: 1 2 3 4 5 6),
    }
}

/// Covers `rows` and `columns` with tiles of `M` rows and `N` vectors, each summed in registers.
fn tiles<S: Simd, const M: usize, const N: usize>(
    simd: S,
    job: &mut Checked,
    rows: Range<usize>,
    columns: Range<usize>,
) {
    simd.vectorize(
        #[inline(always)]
        || {
            for column in columns.step_by(N * S::f32s::LEN) {
                for row in rows.clone().step_by(M) {
                    tile::<S, M, N>(simd, job, row, column);
                }
            }
        },
    );
}

#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "constant bounds keep the tile in registers")]
fn tile<S: Simd, const M: usize, const N: usize>(simd: S, job: &mut Checked, row: usize, column: usize) {
    let lanes = S::f32s::LEN;
    let zero = S::f32s::splat(simd, 0.0);
    let (a_rows, out_rows) = (&job.a.rows[row..row + M], &job.out.1[row..row + M]);
    let out = job.out.0.as_mut_ptr();

    // SAFETY: `in_tiles` checked the furthest offset of each table, plus the product's width,
    // against its slice, and hands out only columns `column + N * lanes <= width`.
    unsafe {
        let mut sums = [[zero; N]; M];
        match job.onto {
            Onto::Zero => {}
            Onto::Output => {
                for m in 0..M {
                    for n in 0..N {
                        sums[m][n] = read(simd, out.add(out_rows[m] as usize + column + n * lanes));
                    }
                }
            }
            Onto::RowBias(bias) => {
                let bias = &bias[row..row + M];
                for m in 0..M {
                    sums[m] = [S::f32s::splat(simd, bias[m]); N];
                }
            }
            Onto::ColumnBias(bias) => {
                let bias = &bias[column..column + N * lanes];
                for n in 0..N {
                    sums[0][n] = S::f32s::from_slice(simd, &bias[n * lanes..][..lanes]);
                }
                sums = [sums[0]; M];
            }
        }

        let mut a = [job.a.values.as_ptr(); M];
        for m in 0..M {
            a[m] = a[m].add(a_rows[m] as usize);
        }
        let b = job.b.0.as_ptr().add(column);
        for (&in_a, &in_b) in job.a.columns.iter().zip(job.b.1) {
            let mut vectors = [zero; N];
            for n in 0..N {
                vectors[n] = read(simd, b.add(in_b as usize + n * lanes));
            }
            for m in 0..M {
                let factor = S::f32s::splat(simd, *a[m].add(in_a as usize));
                for n in 0..N {
                    sums[m][n] = vectors[n].mul_add(factor, sums[m][n]);
                }
            }
        }

        for m in 0..M {
            let to = out.add(out_rows[m] as usize + column);
            for n in 0..N {
                sums[m][n].store_slice(std::slice::from_raw_parts_mut(to.add(n * lanes), lanes));
            }
        }
    }
}
