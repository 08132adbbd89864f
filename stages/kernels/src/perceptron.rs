//! The whole gradient of a small network of dense layers, in one call.
//!
//! Sixteen rows at a time lie side by side in a vector and go through all layers and back, so that a layer
//! of any width fills the vectors and nothing leaves the first-level cache.

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::activation::{exp, logistic};
use crate::buffer::Buffer;
use crate::simd::{LANES, Line, has_32_registers, load, splat, vectorised};
use crate::transpose;

/// A dense layer with no more units than this sums its gradient lane by lane, and needs no transposing.
const NARROW: usize = 2;

/// Ranges are places in the flat parameters.
#[derive(Clone, Debug)]
pub enum Step {
    /// The weights are `[input, unit]`.
    Dense {
        weights: Range<usize>,
        bias: Range<usize>,
    },
    /// Multiplies what is not above zero by this slope, which is not negative.
    Rectify(f32),
    Sigmoid,
}

/// What training lowers. Both are means over the rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// Of the softmax of the outputs, against wanted probabilities.
    CrossEntropy,
    /// The mean over the outputs of the squared error.
    Squared,
}

pub struct Perceptron {
    steps: Vec<Step>,
    loss: Loss,
    /// The values that each step takes, and last those that the network gives.
    widths: Vec<usize>,
    rows: usize,
    /// `[block of rows, value, lane]`, with zeros past the last row.
    inputs: Buffer,
    wanted: Buffer,
    /// For each step: its output for one block, and its gradient summed over the blocks.
    outputs: Vec<Buffer>,
    sums: Vec<Buffer>,
    /// The gradients of a step's output and of its input.
    after: Buffer,
    before: Buffer,
    turned: Buffer,
}

/// `[row, value]` as `[block of rows, value, lane]`.
fn in_blocks(values: &[f32], width: usize) -> Buffer {
    let mut blocks = Buffer::zeros((values.len() / width).next_multiple_of(LANES) * width);
    for (from, to) in values.chunks(LANES * width).zip(blocks.chunks_exact_mut(LANES * width)) {
        transpose(from, width, to, LANES, [from.len() / width, width]);
    }
    blocks
}

impl Perceptron {
    pub fn new(steps: Vec<Step>, inputs: usize, loss: Loss) -> Self {
        let (mut widths, mut sums) = (vec![inputs], Vec::new());
        for step in &steps {
            let inputs = widths[widths.len() - 1];
            let (units, groups) = match step {
                Step::Dense { bias, .. } if bias.len() <= NARROW => (bias.len(), bias.len()),
                Step::Dense { bias, .. } => (bias.len(), bias.len().div_ceil(LANES)),
                _ => (inputs, 0),
            };
            widths.push(units);
            sums.push(Buffer::zeros(groups * (inputs + 1) * LANES));
        }
        let outputs = widths[1..].iter().map(|width| Buffer::zeros(width * LANES)).collect();
        let widest = widths.iter().fold(0, |widest, width| widest.max(width.next_multiple_of(LANES)));
        let [inputs, wanted, after, before, turned] = [0, 0, widest, widest, LANES].map(|n| Buffer::zeros(n * LANES));
        Perceptron { steps, loss, widths, rows: 0, inputs, wanted, outputs, sums, after, before, turned }
    }

    /// Takes the batch that the gradients are of: `[row, input]` and `[row, output]`.
    pub fn set_batch(&mut self, inputs: &[f32], wanted: &[f32]) {
        self.rows = inputs.len() / self.widths[0];
        self.inputs = in_blocks(inputs, self.widths[0]);
        self.wanted = in_blocks(wanted, self.widths[self.steps.len()]);
    }

    /// Gives the batch's loss, and writes its gradient in the places of the parameters.
    pub fn gradient(&mut self, parameters: &[f32], gradient: &mut [f32]) -> f32 {
        vectorised!(simd => {
            let mut loss = splat(simd, 0.0);
            for block in 0..self.rows.div_ceil(LANES) {
                self.forward(simd, block, parameters);
                loss += self.judge(simd, block);
                self.backward(simd, block, parameters);
            }
            self.collect(simd, gradient);
            total(simd, loss)
        })
    }

    #[inline(always)]
    fn forward<S: Simd>(&mut self, simd: S, block: usize, parameters: &[f32]) {
        let mut x = &self.inputs.lines()[block * self.widths[0]..][..self.widths[0]];
        for (step, y) in self.steps.iter().zip(&mut self.outputs) {
            let y = y.lines_mut();
            match step {
                Step::Dense { weights, bias } => {
                    for (y, &bias) in y.iter_mut().zip(&parameters[bias.clone()]) {
                        splat(simd, bias).store_array(y);
                    }
                    add_products(simd, y, &parameters[weights.clone()], [1, bias.len()], x);
                }
                Step::Rectify(slope) => {
                    for (y, x) in y.iter_mut().zip(x) {
                        let x = load(simd, x);
                        x.simd_gt(0.0).select(x, x * *slope).store_array(y);
                    }
                }
                Step::Sigmoid => {
                    for (y, x) in y.iter_mut().zip(x) {
                        logistic(simd, load(simd, x)).store_array(y);
                    }
                }
            }
            x = y;
        }
    }

    /// Gives each row's part of the loss, and leaves the gradient of the outputs in `after`.
    #[inline(always)]
    fn judge<S: Simd>(&mut self, simd: S, block: usize) -> fearless_simd::f32x16<S> {
        let y = self.outputs[self.steps.len() - 1].lines();
        let (wanted, dy) = (&self.wanted.lines()[block * y.len()..][..y.len()], self.after.lines_mut());
        let lanes: Line = std::array::from_fn(|lane| lane as f32);
        let is_row = load(simd, &lanes).simd_lt((self.rows - block * LANES) as f32);
        let terms = self.rows * if self.loss == Loss::Squared { y.len() } else { 1 };
        let weight = is_row.select(splat(simd, 1.0 / terms as f32), splat(simd, 0.0));
        let mut loss = splat(simd, 0.0);
        if self.loss == Loss::Squared {
            for ((y, wanted), dy) in y.iter().zip(wanted).zip(dy) {
                let error = load(simd, y) - load(simd, wanted);
                (error * weight * 2.0).store_array(dy);
                loss = error.mul_add(error, loss);
            }
            return loss * weight;
        }
        let (mut highest, mut sum) = (load(simd, &y[0]), splat(simd, 0.0));
        for y in y {
            highest = highest.max(load(simd, y));
        }
        for ((y, wanted), dy) in y.iter().zip(wanted).zip(dy.iter_mut()) {
            let (score, wanted) = (load(simd, y) - highest, load(simd, wanted));
            let power = exp(simd, score);
            power.store_array(dy);
            (sum, loss) = (sum + power, loss - score * wanted);
        }
        for (wanted, dy) in wanted.iter().zip(dy) {
            ((load(simd, dy) / sum - load(simd, wanted)) * weight).store_array(dy);
        }
        let mut sums = [0.0; LANES];
        sum.store_array(&mut sums);
        (loss + load(simd, &sums.map(f32::ln))) * weight
    }

    #[inline(always)]
    fn backward<S: Simd>(&mut self, simd: S, block: usize, parameters: &[f32]) {
        let first = self.steps.iter().position(|step| matches!(step, Step::Dense { .. })).unwrap_or(0);
        for at in (first..self.steps.len()).rev() {
            let (inputs, units) = (self.widths[at], self.widths[at + 1]);
            let (y, dy) = (self.outputs[at].lines(), &mut self.after.lines_mut()[..units]);
            let weights = match &self.steps[at] {
                Step::Dense { weights, .. } => &parameters[weights.clone()],
                Step::Rectify(slope) => {
                    for (dy, y) in dy.iter_mut().zip(y) {
                        let g = load(simd, dy);
                        load(simd, y).simd_gt(0.0).select(g, g * *slope).store_array(dy);
                    }
                    continue;
                }
                Step::Sigmoid => {
                    for (dy, y) in dy.iter_mut().zip(y) {
                        let y = load(simd, y);
                        (load(simd, dy) * y * (splat(simd, 1.0) - y)).store_array(dy);
                    }
                    continue;
                }
            };
            let x =
                if at == 0 { &self.inputs.lines()[block * inputs..][..inputs] } else { self.outputs[at - 1].lines() };
            let sums = self.sums[at].lines_mut();
            if block == 0 {
                sums.fill([0.0; LANES]);
            }
            for (group, sums) in sums.chunks_exact_mut(inputs + 1).enumerate() {
                let (sums, bias) = sums.split_at_mut(inputs);
                let mut of_bias = load(simd, &bias[0]);
                if units <= NARROW {
                    let dy = load(simd, &dy[group]);
                    for (sum, x) in sums.iter_mut().zip(x) {
                        load(simd, x).mul_add(dy, load(simd, sum)).store_array(sum);
                    }
                    of_bias += dy;
                } else {
                    let (these, turned) = (&dy[group * LANES..units.min((group + 1) * LANES)], self.turned.lines_mut());
                    turn(simd, these, turned);
                    add_products(simd, sums, x.as_flattened(), [LANES, 1], turned);
                    for row in turned {
                        of_bias += load(simd, row);
                    }
                }
                of_bias.store_array(&mut bias[0]);
            }
            if at > first {
                let dx = &mut self.before.lines_mut()[..inputs];
                dx.fill([0.0; LANES]);
                add_products(simd, dx, weights, [units, 1], dy);
                std::mem::swap(&mut self.before, &mut self.after);
            }
        }
    }

    /// Moves the sums to the places of the parameters.
    #[inline(always)]
    fn collect<S: Simd>(&self, simd: S, gradient: &mut [f32]) {
        for ((step, sums), &inputs) in self.steps.iter().zip(&self.sums).zip(&self.widths) {
            let Step::Dense { weights, bias } = step else { continue };
            let units = bias.len();
            for (group, sums) in sums.lines().chunks_exact(inputs + 1).enumerate() {
                for (input, sum) in sums.iter().enumerate() {
                    let row = if input < inputs { weights.start + input * units } else { bias.start };
                    let row = &mut gradient[row..row + units];
                    if units <= NARROW {
                        row[group] = total(simd, load(simd, sum));
                    } else if let Some(whole) = row[group * LANES..].first_chunk_mut() {
                        *whole = *sum;
                    } else {
                        row[group * LANES..].copy_from_slice(&sum[..units % LANES]);
                    }
                }
            }
        }
    }
}

/// The sum of the lanes.
#[inline(always)]
fn total<S: Simd>(_: S, x: fearless_simd::f32x16<S>) -> f32 {
    let (low, high) = x.split();
    let (low, high) = (low + high).split();
    let four = low + high;
    (four[0] + four[2]) + (four[1] + four[3])
}

/// Transposes a square whose lines past those of `from` are zeros.
#[inline(always)]
fn turn<S: Simd>(simd: S, from: &[Line], to: &mut [Line]) {
    let mut square = [splat(simd, 0.0); LANES];
    for (at, vector) in square.iter_mut().enumerate() {
        *vector = load(simd, from.get(at).unwrap_or(&[0.0; LANES]));
    }
    for (vector, to) in crate::transpose::turned::<S, _, LANES>(square).into_iter().zip(&mut to[..LANES]) {
        vector.store_array(to);
    }
}

/// `out[m] += sum over k of factors[m * steps[0] + k * steps[1]] * lines[k]`.
#[inline(always)]
fn add_products<S: Simd>(simd: S, out: &mut [Line], factors: &[f32], steps: [usize; 2], lines: &[Line]) {
    let mut done = 0;
    if has_32_registers::<S>() {
        done = in_tiles::<S, 14>(simd, out, done, factors, steps, lines);
        done = in_tiles::<S, 8>(simd, out, done, factors, steps, lines);
    }
    done = in_tiles::<S, 4>(simd, out, done, factors, steps, lines);
    done = in_tiles::<S, 2>(simd, out, done, factors, steps, lines);
    in_tiles::<S, 1>(simd, out, done, factors, steps, lines);
}

/// Takes the lines of `out` from `done` on, `M` at a time, and says how far that gets.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "constant bounds keep the tile in registers")]
fn in_tiles<S: Simd, const M: usize>(
    simd: S,
    out: &mut [Line],
    mut done: usize,
    factors: &[f32],
    steps: [usize; 2],
    lines: &[Line],
) -> usize {
    // Two tiles of 8 beat one of 14 and one of 2, which waits for its own sums.
    if M > 8 && (out.len() - done).is_multiple_of(8) {
        return done;
    }
    for tile in out[done..].as_chunks_mut::<M>().0 {
        let mut sums = [splat(simd, 0.0); M];
        for m in 0..M {
            sums[m] = load(simd, &tile[m]);
        }
        let factors = &factors[done * steps[0]..][..=(M - 1) * steps[0] + (lines.len() - 1) * steps[1]];
        for (k, line) in lines.iter().enumerate() {
            let line = load(simd, line);
            for m in 0..M {
                // SAFETY: `factors` was cut to end with the place of the last `m` and the last `k`.
                let factor = unsafe { *factors.get_unchecked(m * steps[0] + k * steps[1]) };
                sums[m] = line.mul_add(factor, sums[m]);
            }
        }
        for m in 0..M {
            sums[m].store_array(&mut tile[m]);
        }
        done += M;
    }
    done
}
