//! Pools with consecutive windows in a vector's lanes.

use fearless_simd::mask32x16;
use fearless_simd::prelude::*;

use super::Pool;
use crate::activation::Bits;
use crate::buffer::Buffer;
use crate::phases::{deal, dealt, gather, taps};
use crate::sheet::{Frame, Sheet};
use crate::simd::{LANES, Line, load, load_at, splat, vectorised};

/// The largest value of each window, and the number of its tap.
pub(super) fn max(pool: &Pool, x: &Sheet) -> (Sheet, Sheet) {
    let (frame, dealt) = (pool.output(x.frame), deal(x, pool.window, f32::NEG_INFINITY));
    let (taps, mut y, mut winners) = (taps(pool.window, dealt.frame), Sheet::stale(frame), Sheet::stale(frame));
    let mut outputs = y.values.lines_mut().iter_mut().zip(winners.values.lines_mut());
    vectorised!(simd => for phases in dealt.values.chunks_exact(pool.window.stride * dealt.frame.pitch()) {
        for (start, (y, winners)) in (0..frame.pitch()).step_by(LANES).zip(&mut outputs) {
            let (mut best, mut winner) = (load_at(simd, phases, start), splat(simd, 0.0));
            for (number, &tap) in (1..).zip(&taps[1..]) {
                let value = load_at(simd, phases, start + tap as usize);
                winner = value.simd_gt(best).select(splat(simd, f32::from_bits(number)), winner);
                best = value.max(best);
            }
            best.store_array(y);
            winner.store_array(winners);
        }
    });
    y.clear_padding();
    (y, winners)
}

pub(super) fn mean(pool: &Pool, x: &Sheet) -> Sheet {
    let (frame, dealt) = (pool.output(x.frame), deal(x, pool.window, 0.0));
    let (taps, shares, mut y) = (taps(pool.window, dealt.frame), shares(pool, frame), Sheet::stale(frame));
    let mut outputs = y.values.lines_mut().iter_mut();
    vectorised!(simd => for phases in dealt.values.chunks_exact(pool.window.stride * dealt.frame.pitch()) {
        for ((line, share), y) in shares.lines().iter().enumerate().zip(&mut outputs) {
            let mut sum = splat(simd, 0.0);
            for &tap in &taps {
                sum += load_at(simd, phases, line * LANES + tap as usize);
            }
            (sum * load(simd, share)).store_array(y);
        }
    });
    y
}

/// Hands each gradient to its winner, or evenly to its whole window.
pub(super) fn spread(pool: &Pool, g: &Sheet, winners: Option<&Sheet>) -> Sheet {
    let (window, width) = (pool.window, g.frame.pitch() / LANES);
    let mut dx = Sheet::zeros(dealt(Frame { length: pool.length, ..g.frame }, window));
    let (taps, shares) = (taps(window, dx.frame), shares(pool, g.frame));
    let rows = dx.values.chunks_exact_mut(window.stride * dx.frame.pitch()).zip(g.values.lines().chunks_exact(width));
    vectorised!(simd => for (row, (phases, g)) in rows.enumerate() {
        let beside = winners.map_or(shares.lines(), |taps| &taps.values.lines()[row * width..]);
        for (number, &tap) in (0..).zip(&taps) {
            for ((dx, g), beside) in phases[tap as usize..].as_chunks_mut().0.iter_mut().zip(g).zip(beside) {
                let (old, g, beside) = (load(simd, dx), load(simd, g), load(simd, beside));
                let new = match winners {
                    Some(_) => beside.to_bits().simd_eq(number).select(old + g, old),
                    None => g.mul_add(beside, old),
                };
                new.store_array(dx);
            }
        }
    });
    gather(dx, window.stride).shifted(-(window.before as isize), pool.length, 0.0)
}

/// For each window of a row, one over the values that it covers.
fn shares(pool: &Pool, output: Frame) -> Buffer {
    let mut shares = Buffer::zeros(output.pitch());
    for (index, share) in shares[..output.length].iter_mut().enumerate() {
        *share = 1.0 / pool.window.covers(index, pool.length).len() as f32;
    }
    shares
}

/// The larger of each pair of neighbours, for a sheet along time.
pub(super) fn halve(x: &Sheet) -> (Sheet, Bits) {
    let mut y = Sheet::stale(Frame { length: x.frame.length / 2, ..x.frame });
    let (wide, narrow) = (x.frame.pitch() / LANES, y.frame.pitch() / LANES);
    let mut bits = vec![0; y.values.len() / LANES];
    let rows = y.values.lines_mut().chunks_exact_mut(narrow).zip(bits.chunks_exact_mut(narrow));
    vectorised!(simd => for (x, (y, bits)) in x.values.lines().chunks_exact(wide).zip(rows) {
        for (pair, (y, bits)) in x.chunks(2).zip(y.iter_mut().zip(bits)) {
            let (first, second) = load(simd, &pair[0]).deinterleave(load(simd, &pair[pair.len() - 1]));
            *bits = second.simd_gt(first).to_bitmask() as u16;
            second.max(first).store_array(y);
        }
    });
    (y, bits)
}

/// The gradient of [`halve`]'s input, which had `length` steps.
pub(super) fn double(g: &Sheet, length: usize, bits: &Bits) -> Sheet {
    const ZEROS: Line = [0.0; LANES];
    let mut dx = Sheet::stale(Frame { length, ..g.frame });
    let (wide, narrow) = (dx.frame.pitch() / LANES, g.frame.pitch() / LANES);
    let rows = g.values.lines().chunks_exact(narrow).zip(bits.chunks_exact(narrow));
    vectorised!(simd => for (dx, (g, bits)) in dx.values.lines_mut().chunks_exact_mut(wide).zip(rows) {
        // An odd last step, which no window covers, may have a line to itself.
        dx[wide - 1] = ZEROS;
        for (pair, (g, &bits)) in dx.chunks_mut(2).zip(g.iter().zip(bits)) {
            let (g, zero) = (load(simd, g), load(simd, &ZEROS));
            let second = mask32x16::from_bitmask(simd, bits.into());
            let (low, high) = second.select(zero, g).interleave(second.select(g, zero));
            high.store_array(&mut pair[pair.len() - 1]);
            low.store_array(&mut pair[0]);
        }
    });
    dx
}
