//! Batch norm (Ioffe and Szegedy, 2015) and layer norm (Ba, Kiros and Hinton, 2016).
//!
//! Batch norm needs sums over a whole batch, so it comes in halves: each sheet gives its sums, the
//! caller merges them in order, and each sheet is then mapped channel by channel.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};

use crate::sheet::{Frame, Layout, Sheet};
use crate::simd::{LANES, Line, load, splat, vectorised};

/// Added to a variance before its root is taken.
pub const EPSILON: f32 = 1e-5;

/// Lines that share their channels: `count` of them, `step` apart.
struct Run {
    first: usize,
    step: usize,
    count: usize,
    /// The channel of the first lane; along time, of every lane.
    channel: usize,
}

fn runs(frame: Frame) -> impl Iterator<Item = Run> {
    // Along channels a run is cut short, so that the next finds its rows still in cache.
    const ROWS: usize = 256;
    let width = frame.pitch() / LANES;
    let rows = frame.examples * frame.length;
    let count = match frame.layout {
        Layout::AlongTime => frame.examples * frame.channels,
        Layout::AlongChannels => rows.div_ceil(ROWS) * width,
    };
    (0..count).map(move |i| match frame.layout {
        Layout::AlongTime => Run { first: i * width, step: 1, count: width, channel: i % frame.channels },
        Layout::AlongChannels => {
            let (row, column) = (i / width * ROWS, i % width);
            Run { first: row * width + column, step: width, count: ROWS.min(rows - row), channel: column * LANES }
        }
    })
}

/// The entries of `per_channel` that belong to the lanes of `run`.
#[inline(always)]
fn lanes_of(per_channel: &[f32], run: &Run, layout: Layout) -> Line {
    let rest = &per_channel[run.channel..];
    match (layout, rest.first_chunk()) {
        (Layout::AlongTime, _) => [rest[0]; LANES],
        (Layout::AlongChannels, Some(line)) => *line,
        (Layout::AlongChannels, None) => std::array::from_fn(|i| rest.get(i).copied().unwrap_or(0.0)),
    }
}

#[inline(always)]
fn add_to<S: Simd>(per_channel: &mut [f64], run: &Run, layout: Layout, sums: f32x16<S>) {
    match layout {
        Layout::AlongTime => per_channel[run.channel] += f64::from(sums.reduce_sum()),
        Layout::AlongChannels => {
            for (total, sum) in per_channel[run.channel..].iter_mut().zip(sums.to_array()) {
                *total += f64::from(sum);
            }
        }
    }
}

/// For each channel, the sums of `a - a0` and of `(a - a0)(b - b0)`.
fn centred_sums(a: &Sheet, a0: &[f32], b: &Sheet, b0: &[f32]) -> [Vec<f64>; 2] {
    let frame = a.frame;
    assert_eq!(frame, b.frame);
    let mut totals = [vec![0.0; frame.channels], vec![0.0; frame.channels]];
    let last_lanes = match frame.layout {
        Layout::AlongTime => u16::MAX >> (frame.pitch() - frame.length),
        Layout::AlongChannels => u16::MAX,
    };
    let (a, b) = (a.values.lines(), b.values.lines());
    vectorised!(simd => for run in runs(frame) {
        let a0 = load(simd, &lanes_of(a0, &run, frame.layout));
        let b0 = load(simd, &lanes_of(b0, &run, frame.layout));
        let last = run.first + (run.count - 1) * run.step;
        let zero = splat(simd, 0.0);
        let valid = mask32x16::from_bitmask(simd, last_lanes.into());
        let end = valid.select(load(simd, &a[last]) - a0, zero);
        // Several sums take turns, to hide the latency of each.
        let (mut sums, mut products) = ([end, zero], [end * (load(simd, &b[last]) - b0), zero, zero, zero]);
        let (a, b) = (&a[run.first..last], &b[run.first..last]);
        let mut line = 0;
        while line + 3 * run.step < a.len() {
            for (turn, product) in products.iter_mut().enumerate() {
                let a = load(simd, &a[line]) - a0;
                sums[turn % 2] += a;
                *product = a.mul_add(load(simd, &b[line]) - b0, *product);
                line += run.step;
            }
        }
        while line < a.len() {
            let a = load(simd, &a[line]) - a0;
            sums[0] += a;
            products[0] = a.mul_add(load(simd, &b[line]) - b0, products[0]);
            line += run.step;
        }
        add_to(&mut totals[0], &run, frame.layout, sums[0] + sums[1]);
        add_to(&mut totals[1], &run, frame.layout, products[0] + products[1] + (products[2] + products[3]));
    });
    totals
}

/// Writes the sum of each channel of a gradient.
pub fn channel_totals(g: &Sheet, out: &mut [f32]) {
    let (frame, lines) = (g.frame, g.values.lines());
    let mut totals = vec![0.0; frame.channels];
    vectorised!(simd => for run in runs(frame) {
        let (mut sum, mut other) = (splat(simd, 0.0), splat(simd, 0.0));
        for i in 0..run.count {
            (sum, other) = (other + load(simd, &lines[run.first + i * run.step]), sum);
        }
        add_to(&mut totals, &run, frame.layout, sum + other);
    });
    out.iter_mut().zip(totals).for_each(|(out, total)| *out = total as f32);
}

/// `scale x + shift`, channel by channel.
fn affine(x: &Sheet, scale: &[f32], shift: &[f32]) -> Sheet {
    let mut y = Sheet::stale(x.frame);
    let (frame, x, lines) = (x.frame, x.values.lines(), y.values.lines_mut());
    vectorised!(simd => for run in runs(frame) {
        let scale = load(simd, &lanes_of(scale, &run, frame.layout));
        let shift = load(simd, &lanes_of(shift, &run, frame.layout));
        for i in 0..run.count {
            let line = run.first + i * run.step;
            load(simd, &x[line]).mul_add(scale, shift).store_array(&mut lines[line]);
        }
    });
    y
}

/// Each channel's mean and spread over some examples.
#[derive(Clone, Debug)]
pub struct Moments {
    /// Values in each channel.
    pub count: f64,
    /// Their mean.
    pub mean: Vec<f64>,
    /// The sum of their squared distances from it.
    pub squares: Vec<f64>,
}

impl Moments {
    /// Taken in one pass around a value from the middle, so that an offset costs no digits.
    pub fn of(x: &Sheet) -> Self {
        let [time, channel] = x.frame.steps();
        let middle = &x.values[x.frame.length / 2 * time..];
        let origin: Vec<f32> = (0..x.frame.channels).map(|c| middle[c * channel]).collect();
        let [mut mean, mut squares] = centred_sums(x, &origin, x, &origin);
        let count = (x.frame.examples * x.frame.length) as f64;
        for ((mean, squares), origin) in mean.iter_mut().zip(&mut squares).zip(origin) {
            *squares -= (*mean * *mean / count).min(*squares);
            *mean = f64::from(origin) + *mean / count;
        }
        Self { count, mean, squares }
    }

    /// The moments of both sets of examples (Chan, Golub and LeVeque, 1979).
    pub fn merge(mut self, other: Self) -> Self {
        let share = other.count / (self.count + other.count);
        for c in 0..self.mean.len() {
            let gap = other.mean[c] - self.mean[c];
            self.mean[c] += gap * share;
            self.squares[c] += other.squares[c] + gap * gap * self.count * share;
        }
        self.count += other.count;
        self
    }
}

/// Batch norm's map `scale x + shift` for known statistics.
#[derive(Debug)]
pub struct Forward {
    scale: Vec<f32>,
    shift: Vec<f32>,
    mean: Vec<f32>,
    inverse_deviation: Vec<f32>,
}

/// What a few examples add to [`Backward`].
#[derive(Debug)]
pub struct GradientSums([Vec<f64>; 2]);

/// The gradients of batch norm. That of its input is `scale g + slope x + shift`.
#[derive(Debug)]
pub struct Backward {
    /// The gradient of each channel's gain.
    pub gain_gradient: Vec<f32>,
    /// The gradient of each channel's bias.
    pub bias_gradient: Vec<f32>,
    pub(crate) scale: Vec<f32>,
    pub(crate) slope: Vec<f32>,
    shift: Vec<f32>,
}

impl Forward {
    /// All four hold one value for each channel.
    pub fn new(mean: &[f32], variance: &[f32], gain: &[f32], bias: &[f32]) -> Self {
        let inverse_deviation: Vec<f32> = variance.iter().map(|v| 1.0 / (v + EPSILON).sqrt()).collect();
        let scale: Vec<f32> = gain.iter().zip(&inverse_deviation).map(|(g, d)| g * d).collect();
        let shift = (0..mean.len()).map(|c| bias[c] - scale[c] * mean[c]).collect();
        Self { scale, shift, mean: mean.to_vec(), inverse_deviation }
    }

    /// The outputs for the inputs `x`.
    pub fn apply(&self, x: &Sheet) -> Sheet {
        affine(x, &self.scale, &self.shift)
    }

    /// The sums of some examples, from the gradient `g` of the outputs for the inputs `x`.
    pub fn gradient_sums(&self, g: &Sheet, x: &Sheet) -> GradientSums {
        GradientSums(centred_sums(g, &vec![0.0; self.mean.len()], x, &self.mean))
    }

    /// The gradients for a batch whose statistics were taken over `count` values a channel.
    pub fn backward(&self, sums: &[GradientSums], count: usize) -> Backward {
        let channels = 0..self.mean.len();
        let total = |which: usize, c: usize| sums.iter().map(|sums| sums.0[which][c]).sum::<f64>() as f32;
        let bias_gradient: Vec<f32> = channels.clone().map(|c| total(0, c)).collect();
        let gain_gradient: Vec<f32> = channels.clone().map(|c| total(1, c) * self.inverse_deviation[c]).collect();
        let pull = |c: usize| -self.scale[c] / count as f32;
        let slope: Vec<f32> =
            channels.clone().map(|c| pull(c) * gain_gradient[c] * self.inverse_deviation[c]).collect();
        let shift = channels.map(|c| pull(c) * bias_gradient[c] - slope[c] * self.mean[c]).collect();
        Backward { gain_gradient, bias_gradient, scale: self.scale.clone(), slope, shift }
    }
}

impl Backward {
    /// Turns the gradient `g` of the outputs into that of the inputs `x`.
    pub fn apply(&self, g: &mut Sheet, x: &Sheet) {
        let frame = x.frame;
        assert_eq!(g.frame, frame);
        let (lines, x) = (g.values.lines_mut(), x.values.lines());
        vectorised!(simd => for run in runs(frame) {
            let scale = load(simd, &lanes_of(&self.scale, &run, frame.layout));
            let slope = load(simd, &lanes_of(&self.slope, &run, frame.layout));
            let shift = load(simd, &lanes_of(&self.shift, &run, frame.layout));
            for i in 0..run.count {
                let line = run.first + i * run.step;
                let pull = load(simd, &x[line]).mul_add(slope, shift);
                load(simd, &lines[line]).mul_add(scale, pull).store_array(&mut lines[line]);
            }
        });
        if frame.layout == Layout::AlongTime {
            g.clear_padding();
        }
    }
}

/// The sum of `values`, a cache line at a time.
#[inline]
pub(crate) fn total(values: &[f32]) -> f32 {
    let (lines, rest) = values.as_chunks::<LANES>();
    let rest = rest.iter().sum();
    if lines.is_empty() {
        return rest;
    }
    let lanes = lines.iter().fold([0.0; LANES], |sums, line| std::array::from_fn(|i| sums[i] + line[i]));
    lanes.iter().sum::<f32>() + rest
}

/// Layer norm's inputs at zero mean and unit variance, and each step's `1 / deviation`.
#[derive(Debug)]
pub struct Standardised(Sheet, Vec<f32>);

/// Normalises each step over its channels, in place. `x` lies along channels.
pub fn layer_norm(x: &mut Sheet, gain: &[f32], bias: &[f32]) -> Standardised {
    assert_eq!(x.frame.layout, Layout::AlongChannels);
    let (channels, pitch) = (x.frame.channels, x.frame.pitch());
    let mut squares = vec![0.0; channels];
    let standardise = |row: &mut [f32]| {
        let row = &mut row[..channels];
        let mean = total(row) / channels as f32;
        squares.iter_mut().zip(&*row).for_each(|(square, x)| *square = (x - mean).powi(2));
        let inverse = 1.0 / (total(&squares) / channels as f32 + EPSILON).sqrt();
        row.iter_mut().for_each(|x| *x = (*x - mean) * inverse);
        inverse
    };
    let inverses = x.values.chunks_exact_mut(pitch).map(standardise).collect();
    let y = affine(x, gain, bias);
    Standardised(std::mem::replace(x, y), inverses)
}

/// Turns the gradient `g` of [`layer_norm`]'s output into that of its input, and writes those of
/// its gain and bias.
pub fn layer_norm_backward(g: &mut Sheet, saved: &Standardised, gain: &[f32], gradients: [&mut [f32]; 2]) {
    let Standardised(x, inverses) = saved;
    let (channels, pitch) = (x.frame.channels, x.frame.pitch());
    let zeros = vec![0.0; channels];
    for (out, sums) in gradients.into_iter().rev().zip(centred_sums(g, &zeros, x, &zeros)) {
        out.iter_mut().zip(sums).for_each(|(out, sum)| *out = sum as f32);
    }
    *g = affine(g, gain, &zeros);
    let mut products = zeros;
    let rows = g.values.chunks_exact_mut(pitch).zip(x.values.chunks_exact(pitch));
    for ((g, x), inverse) in rows.zip(inverses) {
        let g = &mut g[..channels];
        products.iter_mut().zip(g.iter().zip(x)).for_each(|(product, (g, x))| *product = g * x);
        let (shift, slope) = (total(g) / channels as f32, total(&products) / channels as f32);
        g.iter_mut().zip(x).for_each(|(g, x)| *g = (*g - shift - slope * x) * inverse);
    }
}
