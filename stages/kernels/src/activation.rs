//! Functions of one value at a time, applied in place.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, mask32x16};

use crate::optimizer::blend;
use crate::sheet::Sheet;
use crate::simd::{load, splat, vectorised};

/// One bit for each value of a sheet, a cache line to a word.
pub(crate) type Bits = Vec<u16>;

/// Which values were above zero.
#[derive(Debug)]
pub struct Signs(Bits);

/// Multiplies what is not above zero by `slope`: ReLU for 0, else leaky ReLU. NaN stays NaN.
pub fn rectify(x: &mut Sheet, slope: f32) -> Signs {
    let lines = x.values.lines_mut();
    let mut signs = vec![0; lines.len()];
    vectorised!(simd => for (line, sign) in lines.iter_mut().zip(&mut signs) {
        let x = load(simd, line);
        let above = x.simd_gt(0.0);
        *sign = above.to_bitmask() as u16;
        above.select(x, x * slope).store_array(line);
    });
    Signs(signs)
}

/// Turns the gradient of [`rectify`]'s output into that of its input.
pub fn rectify_backward(g: &mut Sheet, slope: f32, signs: &Signs) {
    let lines = g.values.lines_mut();
    vectorised!(simd => for (line, &sign) in lines.iter_mut().zip(&signs.0) {
        let g = load(simd, line);
        mask32x16::from_bitmask(simd, sign.into()).select(g, g * slope).store_array(line);
    });
}

/// `1 / (1 + exp(-x))`.
pub fn sigmoid(x: &mut Sheet) {
    let lines = x.values.lines_mut();
    vectorised!(simd => for line in lines {
        logistic(simd, load(simd, line)).store_array(line);
    });
}

#[inline(always)]
pub(crate) fn logistic<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    splat(simd, 1.0) / (exp(simd, -x) + 1.0)
}

/// Turns the gradient of [`sigmoid`]'s output `y` into that of its input.
pub fn sigmoid_backward(g: &mut Sheet, y: &Sheet) {
    assert_eq!(g.frame, y.frame);
    let lines = g.values.lines_mut();
    vectorised!(simd => for (line, y) in lines.iter_mut().zip(y.values.lines()) {
        let y = load(simd, y);
        (load(simd, line) * y * (splat(simd, 1.0) - y)).store_array(line);
    });
}

/// Multiplies each value by its own factor, as dropout does in both directions.
pub fn scale(x: &mut Sheet, factors: &Sheet) {
    assert_eq!(x.frame, factors.frame);
    let lines = x.values.lines_mut();
    vectorised!(simd => for (line, factor) in lines.iter_mut().zip(factors.values.lines()) {
        (load(simd, line) * load(simd, factor)).store_array(line);
    });
}

/// Adds `other`, as a residual connection does in both directions.
pub fn add(x: &mut Sheet, other: Sheet) {
    let other = other.laid_out(x.frame.layout);
    assert_eq!(x.frame, other.frame);
    blend(&mut x.values, 1.0, 1.0, &other.values);
}

/// `exp(x)` to rounding for `|x| <= 80`, and constant beyond, which keeps subnormals out.
///
/// `exp(x) = 2^n exp(r)` with `|r| <= ln(2) / 2`, where Taylor's eighth term is under 1e-8.
#[inline(always)]
pub(crate) fn exp<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
    let x = x.abs().simd_gt(80.0).select(splat(simd, 80.0).copysign(x), x);
    let n = (x * std::f32::consts::LOG2_E).round_ties_even();
    let r = n.mul_add(-LN_2_LOW, n.mul_add(-LN_2_HIGH, x));
    let mut series = splat(simd, 1.0 / 5040.0);
    for factorial in [720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        series = series.mul_add(r, 1.0 / factorial);
    }
    let power: f32x16<S> = ((n.to_int::<i32x16<S>>() + 127) << 23).bitcast();
    series * power
}
