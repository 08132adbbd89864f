//! Radix-4 Fourier transforms (Cooley and Tukey, 1965) of one series in each lane.
//!
//! A spectrum's frequencies lie in digit-reversed order, which products of spectra do not mind,
//! so nothing is ever sorted. Libraries transform one series at a time, across the lanes.

use std::f64::consts::TAU;
use std::ops::{Add, Sub};

use fearless_simd::prelude::*;

use crate::simd::{LANES, Line, vectorised};

/// The real and the imaginary parts of one point of every lane's series.
pub(crate) type Point = [Line; 2];

pub(crate) fn points(values: &[f32]) -> &[Point] {
    values.as_chunks().0.as_chunks().0
}

pub(crate) fn points_mut(values: &mut [f32]) -> &mut [Point] {
    values.as_chunks_mut().0.as_chunks_mut().0
}

/// For each `k` below a quarter of the size: `w^k`, `w^2k` and `w^3k`, with `w = exp(2 pi i / size)`.
#[derive(Debug)]
pub(crate) struct Transform(Vec<[[f32; 2]; 3]>);

impl Transform {
    /// `size` is a power of 4.
    pub fn new(size: usize) -> Self {
        assert!(size >= 4 && size == 4usize.pow(size.ilog(4)));
        let root = |k: usize| (TAU * k as f64 / size as f64).sin_cos();
        Transform(
            (0..size / 4).map(|k| [1, 2, 3].map(|n| root(n * k)).map(|(im, re)| [re as f32, im as f32])).collect(),
        )
    }

    pub fn size(&self) -> usize {
        4 * self.0.len()
    }

    /// `X[f] = sum over t of x[t] exp(-2 pi i f t / size)`, by decimation in frequency.
    pub fn forward(&self, series: &mut [Point]) {
        let quarters = (0..self.size().ilog(4)).rev().map(|pass| 4usize.pow(pass));
        vectorised!(simd => for quarter in quarters {
            self.pass::<_, false>(simd, series, quarter);
        });
    }

    /// Undoes [`Self::forward`], but for a factor of the size.
    pub fn inverse(&self, series: &mut [Point]) {
        let quarters = (0..self.size().ilog(4)).map(|pass| 4usize.pow(pass));
        vectorised!(simd => for quarter in quarters {
            self.pass::<_, true>(simd, series, quarter);
        });
    }

    /// The butterflies between points that lie `quarter` apart.
    #[inline(always)]
    fn pass<S: Simd, const INVERSE: bool>(&self, simd: S, series: &mut [Point], quarter: usize) {
        assert_eq!(series.len(), self.size());
        if quarter == 1 {
            for points in series.as_chunks_mut::<4>().0 {
                butterfly::<S, INVERSE>(simd, points.each_mut(), None);
            }
            return;
        }
        let step = self.0.len() / quarter;
        for block in series.chunks_exact_mut(4 * quarter) {
            let (low, high) = block.split_at_mut(2 * quarter);
            let ((a, b), (c, d)) = (low.split_at_mut(quarter), high.split_at_mut(quarter));
            for (k, (((a, b), c), d)) in a.iter_mut().zip(b).zip(c).zip(d).enumerate() {
                butterfly::<S, INVERSE>(simd, [a, b, c, d], Some(self.0[k * step]));
            }
        }
    }
}

#[inline(always)]
fn butterfly<S: Simd, const INVERSE: bool>(simd: S, points: [&mut Point; 4], roots: Option<[[f32; 2]; 3]>) {
    let [p, q, r, s] = points;
    for lane in (0..LANES).step_by(S::f32s::LEN) {
        let (a, mut b) = (Complex::load(simd, p, lane), Complex::load(simd, q, lane));
        let (mut c, mut d) = (Complex::load(simd, r, lane), Complex::load(simd, s, lane));
        if let (true, Some([one, two, three])) = (INVERSE, roots) {
            (b, c, d) = (b.times(one), c.times(two), d.times(three));
        }
        let turned = if INVERSE { b - d } else { d - b }.times_i();
        (a + c + (b + d)).store(p, lane);
        (b, c, d) = (a - c + turned, a + c - (b + d), a - c - turned);
        if let (false, Some([one, two, three])) = (INVERSE, roots) {
            (b, c, d) = (b.times([one[0], -one[1]]), c.times([two[0], -two[1]]), d.times([three[0], -three[1]]));
        }
        b.store(q, lane);
        c.store(r, lane);
        d.store(s, lane);
    }
}

/// One native vector's lanes of a [`Point`].
#[derive(Clone, Copy)]
pub(crate) struct Complex<S: Simd>(S::f32s, S::f32s);

impl<S: Simd> Complex<S> {
    #[inline(always)]
    pub fn load(simd: S, [re, im]: &Point, lane: usize) -> Self {
        let lanes = lane..lane + S::f32s::LEN;
        Complex(S::f32s::from_slice(simd, &re[lanes.clone()]), S::f32s::from_slice(simd, &im[lanes]))
    }

    #[inline(always)]
    pub fn store(self, [re, im]: &mut Point, lane: usize) {
        self.0.store_slice(&mut re[lane..lane + S::f32s::LEN]);
        self.1.store_slice(&mut im[lane..lane + S::f32s::LEN]);
    }

    #[inline(always)]
    pub fn times(self, [re, im]: [f32; 2]) -> Self {
        Complex(self.0.mul_sub(re, self.1 * im), self.1.mul_add(re, self.0 * im))
    }

    #[inline(always)]
    pub fn conjugate(self) -> Self {
        Complex(self.0, -self.1)
    }

    #[inline(always)]
    fn times_i(self) -> Self {
        Complex(-self.1, self.0)
    }
}

impl<S: Simd> Add for Complex<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Complex(self.0 + other.0, self.1 + other.1)
    }
}

impl<S: Simd> Sub for Complex<S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Complex(self.0 - other.0, self.1 - other.1)
    }
}
