//! Eigenvalues of many small Hermitian matrices at once, one frequency line in each SIMD lane.

use fearless_simd::SimdFloatElement;
use fearless_simd::prelude::*;

use crate::simd::vectorised;

/// The frequency lines that one [`Gram`] holds.
pub const LINES: usize = 16;

/// The precision of a [`Gram`]. Eigenvalues are exact to its epsilon times the largest, so `f32`
/// serves for the largest alone.
pub trait Real: SimdFloatElement + From<f32> + Into<f64> + Send + Sync {
    /// Far below epsilon, yet with a square that is not subnormal.
    const TINY: Self;
    /// Bisections that take the unit interval below epsilon.
    const HALVINGS: usize;
}

impl Real for f32 {
    const TINY: f32 = 1e-18;
    const HALVINGS: usize = 30;
}

impl Real for f64 {
    const TINY: f64 = 1e-100;
    const HALVINGS: usize = 60;
}

#[derive(Clone, Copy)]
struct Complex<V> {
    re: V,
    im: V,
}

/// `sum + a b`.
#[inline(always)]
fn add_product<S: Simd, V: SimdFloat<S>>(sum: Complex<V>, a: Complex<V>, b: Complex<V>) -> Complex<V> {
    Complex {
        re: (-a.im).mul_add(b.im, a.re.mul_add(b.re, sum.re)),
        im: a.re.mul_add(b.im, a.im.mul_add(b.re, sum.im)),
    }
}

#[inline(always)]
fn conjugate<S: Simd, V: SimdFloat<S>>(z: Complex<V>) -> Complex<V> {
    Complex { re: z.re, im: -z.im }
}

/// Where `[row, column]` lies in a lower triangle that is stored row by row.
fn lower(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}

/// `Z Z^H` at each of [`LINES`] frequency lines, summed as the columns of `Z` come in.
pub struct Gram<T> {
    order: usize,
    /// `[lower triangle, real or imaginary, line]`.
    sums: Vec<[[T; LINES]; 2]>,
}

impl<T: Real> Gram<T> {
    pub fn new(order: usize) -> Self {
        Gram { order, sums: vec![[[T::default(); LINES]; 2]; lower(order, 0)] }
    }

    /// The memory that a matrix of this order takes.
    pub fn bytes(order: usize) -> usize {
        lower(order, 0) * size_of::<[[T; LINES]; 2]>()
    }

    /// Adds `columns` columns of `Z`. `entry(row, column)` gives each line's real and imaginary part in turn.
    pub fn add<'a>(&mut self, columns: usize, entry: impl Fn(usize, usize) -> &'a [f32; 2 * LINES]) {
        vectorised!(simd => self.add_with(simd, columns, &entry));
    }

    #[inline(always)]
    fn add_with<'a, S: Simd>(
        &mut self,
        simd: S,
        columns: usize,
        entry: &impl Fn(usize, usize) -> &'a [f32; 2 * LINES],
    ) {
        let (order, width) = (self.order, T::Native::<S>::LEN);
        let zero = T::Native::<S>::splat(simd, T::default());
        let zero = Complex { re: zero, im: zero };
        // Rows go in pairs, so that four products share four loads; an odd last row is paired with itself.
        let mut panel = Vec::with_capacity(order.div_ceil(2) * columns);
        for first in (0..LINES).step_by(width) {
            panel.clear();
            for row in (0..order).step_by(2) {
                for column in 0..columns {
                    let mut pair = [zero; 2];
                    for (z, row) in pair.iter_mut().zip([row, (row + 1).min(order - 1)]) {
                        let parts = &entry(row, column)[2 * first..][..2 * width];
                        let front = T::Native::<S>::from_fn(simd, |at| parts[at].into());
                        (z.re, z.im) = front.deinterleave(T::Native::<S>::from_fn(simd, |at| parts[width + at].into()));
                    }
                    panel.push(pair);
                }
            }
            for (i, left) in panel.chunks_exact(columns).enumerate() {
                for (j, right) in panel.chunks_exact(columns).enumerate().take(i + 1) {
                    let mut tile = [zero; 4];
                    for (a, b) in left.iter().zip(right) {
                        for (at, sum) in tile.iter_mut().enumerate() {
                            *sum = add_product(*sum, a[at / 2], conjugate(b[at % 2]));
                        }
                    }
                    for (at, z) in tile.into_iter().enumerate() {
                        let (row, column) = (2 * i + at / 2, 2 * j + at % 2);
                        if column <= row && row < order {
                            for (sums, part) in self.sums[lower(row, column)].iter_mut().zip([z.re, z.im]) {
                                let sums = &mut sums[first..][..width];
                                (T::Native::<S>::from_slice(simd, sums) + part).store_slice(sums);
                            }
                        }
                    }
                }
            }
        }
    }

    /// The `count` largest eigenvalues at each line, largest first. Those beyond the order are 0.
    pub fn eigenvalues(&self, count: usize) -> Vec<[T; LINES]> {
        let mut found = vec![[T::default(); LINES]; count];
        vectorised!(simd => self.eigenvalues_with(simd, &mut found[..count.min(self.order)]));
        found
    }

    #[inline(always)]
    fn eigenvalues_with<S: Simd>(&self, simd: S, found: &mut [[T; LINES]]) {
        let width = T::Native::<S>::LEN;
        let zero = T::Native::<S>::splat(simd, T::default());
        let mut matrix = Vec::with_capacity(self.sums.len());
        for first in (0..LINES).step_by(width) {
            matrix.clear();
            for [re, im] in &self.sums {
                let re = T::Native::<S>::from_slice(simd, &re[first..][..width]);
                matrix.push(Complex { re, im: T::Native::<S>::from_slice(simd, &im[first..][..width]) });
            }
            // With a trace of 1, the eigenvalues lie in the unit interval.
            let mut trace = zero;
            for row in 0..self.order {
                trace += matrix[lower(row, row)].re;
            }
            let scale = trace.simd_gt(zero + T::TINY * T::TINY).select(trace.recip(), zero);
            for z in &mut matrix {
                *z = Complex { re: z.re * scale, im: z.im * scale };
            }
            let bands = tridiagonalise::<S, T>(simd, &mut matrix, self.order);
            for (rank, lines) in found.iter_mut().enumerate() {
                (bisect::<S, T>(simd, &bands, rank) * trace).store_slice(&mut lines[first..][..width]);
            }
        }
    }
}

/// Householder's reduction of a Hermitian lower triangle, from its last row up. Gives each row's
/// diagonal entry and the squared modulus of the entry to its left.
#[inline(always)]
fn tridiagonalise<S: Simd, T: Real>(simd: S, a: &mut [Complex<T::Native<S>>], order: usize) -> Vec<[T::Native<S>; 2]> {
    let zero = T::Native::<S>::splat(simd, T::default());
    let (one, tiny) = (zero + T::from(1.0f32), zero + T::TINY);
    let mut bands = vec![[zero; 2]; order];
    let mut work = vec![Complex { re: zero, im: zero }; 2 * order];
    for k in (0..order).rev() {
        let (v, p) = work[..2 * k].split_at_mut(k);
        let mut squared = zero;
        for ((v, p), &z) in v.iter_mut().zip(&mut *p).zip(&a[lower(k, 0)..]) {
            (*v, *p) = (conjugate(z), Complex { re: zero, im: zero });
            squared = z.re.mul_add(z.re, z.im.mul_add(z.im, squared));
        }
        bands[k] = [a[lower(k, k)].re, squared];
        if k < 2 {
            continue;
        }
        // The reflection I - tau v v^H turns the column into a multiple of its last unit vector.
        let (norm, last) = (squared.sqrt(), v[k - 1]);
        let modulus = last.re.mul_add(last.re, last.im * last.im).sqrt();
        let (has_phase, stretch) = (modulus.simd_gt(tiny), one + norm / modulus);
        v[k - 1] =
            Complex { re: has_phase.select(last.re * stretch, norm), im: has_phase.select(last.im * stretch, zero) };
        let tau = squared.simd_gt(tiny).select((norm * (norm + modulus)).recip(), zero);

        for i in 0..k {
            let (row, diagonal) = (&a[lower(i, 0)..][..i], a[lower(i, i)].re);
            let mut sum = Complex { re: diagonal * v[i].re, im: diagonal * v[i].im };
            for ((&z, &vj), pj) in row.iter().zip(&*v).zip(&mut *p) {
                sum = add_product(sum, z, vj);
                *pj = add_product(*pj, conjugate(z), v[i]);
            }
            p[i] = sum;
        }
        let mut along = zero;
        for (v, p) in v.iter().zip(&*p) {
            along = v.re.mul_add(p.re, v.im.mul_add(p.im, along));
        }
        along *= tau * T::from(0.5f32);
        for (v, p) in v.iter().zip(&mut *p) {
            *p = Complex { re: (along * v.re - p.re) * tau, im: (along * v.im - p.im) * tau };
        }
        for i in 0..k {
            for ((z, &vj), &pj) in a[lower(i, 0)..][..=i].iter_mut().zip(&*v).zip(&*p) {
                *z = add_product(add_product(*z, v[i], conjugate(pj)), p[i], conjugate(vj));
            }
        }
    }
    bands
}

/// The eigenvalue that has `rank` above it, from the unit interval, by Sturm's count of negative pivots.
#[inline(always)]
fn bisect<S: Simd, T: Real>(simd: S, bands: &[[T::Native<S>; 2]], rank: usize) -> T::Native<S> {
    let zero = T::Native::<S>::splat(simd, T::default());
    let (one, least) = (zero + T::from(1.0f32), zero + T::TINY * T::TINY);
    let (mut low, mut step) = (zero, T::from(1.0f32));
    for _ in 0..T::HALVINGS {
        step *= T::from(0.5f32);
        let (middle, mut pivot, mut above) = (low + step, one, zero);
        for &[diagonal, squared] in bands {
            pivot = diagonal - middle - squared / pivot;
            pivot = pivot.abs().simd_lt(least).select(least, pivot);
            above += pivot.simd_gt(zero).select(one, zero);
        }
        low = above.simd_gt(zero + T::from(rank as f32)).select(middle, low);
    }
    low
}
