//! Pools with the channels in a vector's lanes.

use fearless_simd::prelude::*;

use super::Pool;
use crate::sheet::{Frame, Layout, Sheet};
use crate::simd::{LANES, load, splat, vectorised};

/// The values of [`Pool::extreme`], and the step of each.
pub(super) fn extreme(pool: &Pool, x: &Sheet, direction: &[f32]) -> (Sheet, Sheet) {
    assert_eq!(x.frame.layout, Layout::AlongChannels);
    let frame = pool.output(x.frame);
    let (mut y, mut steps) = (Sheet::stale(frame), Sheet::stale(frame));
    let width = frame.pitch() / LANES;
    let mut signs = vec![[1.0; LANES]; width];
    for (sign, direction) in signs.as_flattened_mut().iter_mut().zip(direction) {
        *sign = direction.signum();
    }
    let (y_lines, step_lines) = (y.values.lines_mut(), steps.values.lines_mut());
    let mut outputs = y_lines.iter_mut().zip(step_lines);
    vectorised!(simd => for x in x.values.lines().chunks_exact(pool.length * width) {
        for index in 0..frame.length {
            let covered = pool.window.covers(index, pool.length);
            for ((column, sign), (y, step)) in signs.iter().enumerate().zip(&mut outputs) {
                let sign = load(simd, sign);
                let mut best = load(simd, &x[covered.start * width + column]) * sign;
                let mut winner = splat(simd, f32::from_bits(covered.start as u32));
                for t in covered.start + 1..covered.end {
                    let value = load(simd, &x[t * width + column]) * sign;
                    winner = value.simd_gt(best).select(splat(simd, f32::from_bits(t as u32)), winner);
                    best = value.max(best);
                }
                (best * sign).store_array(y);
                winner.store_array(step);
            }
        }
    });
    (y, steps)
}

pub(super) fn mean(pool: &Pool, x: &Sheet) -> Sheet {
    let frame = pool.output(x.frame);
    let mut y = Sheet::stale(frame);
    let width = frame.pitch() / LANES;
    let mut outputs = y.values.lines_mut().iter_mut();
    vectorised!(simd => for x in x.values.lines().chunks_exact(pool.length * width) {
        for index in 0..frame.length {
            let covered = pool.window.covers(index, pool.length);
            for (column, y) in (0..width).zip(&mut outputs) {
                let mut sum = splat(simd, 0.0);
                for t in covered.clone() {
                    sum += load(simd, &x[t * width + column]);
                }
                (sum * (1.0 / covered.len() as f32)).store_array(y);
            }
        }
    });
    y
}

/// Hands each gradient to its winner, or evenly to its whole window.
pub(super) fn spread(pool: &Pool, g: &Sheet, winners: Option<&Sheet>) -> Sheet {
    let mut dx = Sheet::zeros(Frame { length: pool.length, ..g.frame });
    let width = g.frame.pitch() / LANES;
    let winners = winners.map(|steps| steps.values.lines());
    let mut gradients = g.values.lines().iter().enumerate();
    vectorised!(simd => for dx in dx.values.lines_mut().chunks_exact_mut(pool.length * width) {
        for index in 0..g.frame.length {
            let covered = pool.window.covers(index, pool.length);
            let part = if winners.is_some() { 1.0 } else { 1.0 / covered.len() as f32 };
            for (column, (line, g)) in (0..width).zip(&mut gradients) {
                let g = load(simd, g) * part;
                for t in covered.clone() {
                    let dx = &mut dx[t * width + column];
                    let old = load(simd, dx);
                    let new = match winners {
                        Some(steps) => load(simd, &steps[line]).to_bits().simd_eq(t as u32).select(old + g, old),
                        None => old + g,
                    };
                    new.store_array(dx);
                }
            }
        }
    });
    dx
}
