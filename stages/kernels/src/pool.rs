//! Max and average pooling along time. Padding is no value: it never wins and is not counted.

use fearless_simd::mask32x16;
use fearless_simd::prelude::*;

use crate::activation::Bits;
use crate::sheet::{Frame, Layout, Sheet};
use crate::simd::{LANES, Line, load, splat, vectorised};
use crate::window::Window;

/// The shape of a pool. Its window has no dilation and less padding on a side than its size.
#[derive(Clone, Copy, Debug)]
pub struct Pool {
    /// Steps of the input.
    pub length: usize,
    /// Where the windows lie.
    pub window: Window,
}

/// Where each maximum came from. Of equal values the first wins.
#[derive(Debug)]
pub struct Winners(Record);

#[derive(Debug)]
enum Record {
    /// The winning step of each window, as the bits of a `u32`.
    Steps(Sheet),
    /// For each halving, its input's length and whether the second of each pair won.
    Halvings(Vec<(usize, Bits)>),
}

impl Winners {
    /// Writes the winning step of each window of one channel, for a pool along channels.
    pub(crate) fn steps(&self, example: usize, channel: usize, out: &mut [u32]) {
        let Record::Steps(steps) = &self.0 else {
            unreachable!("only pools along time halve");
        };
        let rows = steps.values[example * steps.frame.example_len()..].chunks(steps.frame.pitch());
        out.iter_mut().zip(rows).for_each(|(out, row)| *out = row[channel].to_bits());
    }
}

impl Pool {
    /// The shape of the output, whose layout is that of the input.
    pub fn output(&self, input: Frame) -> Frame {
        assert_eq!(input.length, self.length);
        Frame { length: self.window.count(self.length), ..input }
    }

    /// The largest value of each window.
    pub fn max(&self, x: &Sheet) -> (Sheet, Winners) {
        let size = self.window.size;
        let halves = size > 1 && size.is_power_of_two() && self.window == Window::new(size, size);
        match x.frame.layout {
            Layout::AlongChannels => self.extreme(x, &vec![1.0; x.frame.channels]),
            Layout::AlongTime if halves => {
                let (mut y, bits) = halve(x);
                let mut halvings = vec![(self.length, bits)];
                for _ in 1..size.ilog2() {
                    let (half, bits) = halve(&y);
                    halvings.push((y.frame.length, bits));
                    y = half;
                }
                (y, Winners(Record::Halvings(halvings)))
            }
            Layout::AlongTime => self.max_one_by_one(x),
        }
    }

    /// Each window's largest value in the channels whose `direction` is positive, and its smallest
    /// in the others: the value that wins once it is scaled by `direction`.
    pub fn extreme(&self, x: &Sheet, direction: &[f32]) -> (Sheet, Winners) {
        assert_eq!(x.frame.layout, Layout::AlongChannels);
        let frame = self.output(x.frame);
        let (mut y, mut steps) = (Sheet::stale(frame), Sheet::stale(frame));
        let width = frame.pitch() / LANES;
        let mut signs = vec![[1.0; LANES]; width];
        for (sign, direction) in signs.as_flattened_mut().iter_mut().zip(direction) {
            *sign = direction.signum();
        }
        let (y_lines, step_lines) = (y.values.lines_mut(), steps.values.lines_mut());
        let mut outputs = y_lines.iter_mut().zip(step_lines);
        vectorised!(simd => for x in x.values.lines().chunks_exact(self.length * width) {
            for index in 0..frame.length {
                let covered = self.window.covers(index, self.length);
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
        (y, Winners(Record::Steps(steps)))
    }

    fn max_one_by_one(&self, x: &Sheet) -> (Sheet, Winners) {
        let frame = self.output(x.frame);
        let (mut y, mut steps) = (Sheet::blank(frame), Sheet::blank(frame));
        let outputs = y.values.chunks_exact_mut(frame.pitch());
        let outputs = outputs.zip(steps.values.chunks_exact_mut(frame.pitch()));
        for (x, (y, steps)) in x.values.chunks_exact(x.frame.pitch()).zip(outputs) {
            for index in 0..frame.length {
                let covered = self.window.covers(index, self.length);
                let (mut best, mut winner) = (x[covered.start], covered.start);
                for (t, &value) in covered.clone().zip(&x[covered]).skip(1) {
                    winner = std::hint::select_unpredictable(value > best, t, winner);
                    best = if value > best { value } else { best };
                }
                (y[index], steps[index]) = (best, f32::from_bits(winner as u32));
            }
        }
        (y, Winners(Record::Steps(steps)))
    }

    /// The gradient of a max-pool's input.
    pub fn max_backward(&self, g: Sheet, winners: &Winners) -> Sheet {
        let steps = match &winners.0 {
            Record::Steps(steps) => steps,
            Record::Halvings(halvings) => {
                return halvings.iter().rfold(g, |g, (length, bits)| double(&g, *length, bits));
            }
        };
        assert_eq!(g.frame, steps.frame);
        if g.frame.layout == Layout::AlongChannels {
            return self.spread(&g, Some(steps));
        }
        let mut dx = Sheet::zeros(Frame { length: self.length, ..g.frame });
        let pitch = g.frame.pitch();
        let rows = g.values.chunks_exact(pitch).zip(steps.values.chunks_exact(pitch));
        for (dx, (g, steps)) in dx.values.chunks_exact_mut(dx.frame.pitch()).zip(rows) {
            for (g, step) in g.iter().zip(steps) {
                dx[step.to_bits() as usize] += g;
            }
        }
        dx
    }

    /// The mean of each window.
    pub fn mean(&self, x: &Sheet) -> Sheet {
        let frame = self.output(x.frame);
        let mut y = Sheet::blank(frame);
        if frame.layout == Layout::AlongTime {
            let outputs = y.values.chunks_exact_mut(frame.pitch());
            for (x, y) in x.values.chunks_exact(x.frame.pitch()).zip(outputs) {
                for (index, y) in y[..frame.length].iter_mut().enumerate() {
                    let covered = &x[self.window.covers(index, self.length)];
                    *y = crate::norm::total(covered) / covered.len() as f32;
                }
            }
            return y;
        }
        let width = frame.pitch() / LANES;
        let mut outputs = y.values.lines_mut().iter_mut();
        vectorised!(simd => for x in x.values.lines().chunks_exact(self.length * width) {
            for index in 0..frame.length {
                let covered = self.window.covers(index, self.length);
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

    /// The gradient of an average pool's input.
    pub fn mean_backward(&self, g: &Sheet) -> Sheet {
        if g.frame.layout == Layout::AlongChannels {
            return self.spread(g, None);
        }
        let mut dx = Sheet::zeros(Frame { length: self.length, ..g.frame });
        let rows = g.values.chunks_exact(g.frame.pitch());
        for (dx, row) in dx.values.chunks_exact_mut(dx.frame.pitch()).zip(rows) {
            for (index, g) in row[..g.frame.length].iter().enumerate() {
                let covered = &mut dx[self.window.covers(index, self.length)];
                let share = g / covered.len() as f32;
                covered.iter_mut().for_each(|dx| *dx += share);
            }
        }
        dx
    }

    /// Hands each gradient of a pool along channels to its winner, or evenly to its whole window.
    fn spread(&self, g: &Sheet, winners: Option<&Sheet>) -> Sheet {
        let mut dx = Sheet::zeros(Frame { length: self.length, ..g.frame });
        let width = g.frame.pitch() / LANES;
        let winners = winners.map(|steps| steps.values.lines());
        let mut gradients = g.values.lines().iter().enumerate();
        vectorised!(simd => for dx in dx.values.lines_mut().chunks_exact_mut(self.length * width) {
            for index in 0..g.frame.length {
                let covered = self.window.covers(index, self.length);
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
}

/// The larger of each pair of neighbours, for a sheet along time.
fn halve(x: &Sheet) -> (Sheet, Bits) {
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
fn double(g: &Sheet, length: usize, bits: &Bits) -> Sheet {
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
