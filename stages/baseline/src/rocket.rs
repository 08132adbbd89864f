//! The transform of "MiniRocket: A Very Fast (Almost) Deterministic Transform for Time Series Classification".
//!
//! A kernel has nine taps: three of weight 2 and six of weight -1. Divided by 3, its output is the sum of those
//! three taps less a third of the sum of all nine, which the 84 kernels of a dilation share. A feature is the share
//! of the outputs that exceed a bias. Outputs take only additions, in one order, so every instruction set gives the
//! same bits.

mod count;
#[cfg(test)]
mod tests;

use std::ops::Range;

use rand::RngExt;
use shmake_core::{Context, Result, Seed, cores};

const TAPS: usize = 9;
/// The ways to choose three taps of nine.
const PATTERNS: usize = 84;
/// Features for each pattern, over all its dilations.
const BIASES: usize = 119;
/// The most dilations.
const EXPONENTS: usize = 32;
/// The most channels whose outputs one kernel adds up.
const MAX_CHANNELS: usize = 9;

/// One pattern at one dilation.
#[derive(Debug, PartialEq)]
struct Kernel {
    dilation: usize,
    /// The taps of weight 2.
    heavy: [usize; 3],
    /// The outputs that count: for every other kernel all, and for the rest those that touch no padding.
    outputs: Range<usize>,
    channels: Vec<usize>,
    biases: Vec<f32>,
}

impl Kernel {
    /// Kernels are numbered by dilation, then by pattern.
    fn new(number: usize, dilation: usize, samples: usize, channels: Vec<usize>, biases: Vec<f32>) -> Self {
        let mut patterns =
            (0..TAPS).flat_map(|a| (a + 1..TAPS).flat_map(move |b| (b + 1..TAPS).map(move |c| [a, b, c])));
        let heavy = patterns.nth(number % PATTERNS).expect("there are so many patterns");
        let margin = (number / PATTERNS + number) % 2 * (TAPS / 2) * dilation;
        Kernel { dilation, heavy, outputs: margin..samples - margin, channels, biases }
    }

    /// The outputs that count, in the order of [`count`]'s sums. `channel` gives one channel of a row.
    fn convolve(&self, channel: impl Fn(usize) -> Vec<f32>) -> Vec<f32> {
        let (mut sums, zeros) = (vec![0.0; self.outputs.len()], vec![0.0; TAPS / 2 * self.dilation]);
        let mut thirds = sums.clone();
        for &number in &self.channels {
            let padded = [&zeros[..], &channel(number), &zeros].concat();
            let x = &padded[self.outputs.start..];
            count::thirds(x, self.dilation, &mut thirds);
            let [a, b, c] = self.heavy.map(|tap| &x[tap * self.dilation..][..sums.len()]);
            sums.iter_mut()
                .zip(&thirds)
                .enumerate()
                .for_each(|(t, (sum, third))| *sum += (a[t] + b[t]) + (c[t] - third));
        }
        sums
    }
}

/// Dilations from 1 to the largest that fits, evenly spaced in their logarithm, each with its number of biases.
fn dilations(samples: usize) -> Vec<(usize, usize)> {
    let largest = (samples - 1) as f64 / (TAPS - 1) as f64;
    let all: Vec<(usize, usize)> = (0..EXPONENTS)
        .map(|at| {
            let dilation = largest.powf(at as f64 / (EXPONENTS - 1) as f64) as usize;
            (dilation, BIASES * (at + 1) / EXPONENTS - BIASES * at / EXPONENTS)
        })
        .collect();
    all.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, same.iter().map(|pair| pair.1).sum())).collect()
}

/// The kernels and biases for rows of one shape.
#[derive(Debug, PartialEq)]
pub struct Rocket {
    samples: usize,
    kernels: Vec<Kernel>,
}

impl Rocket {
    pub const FEATURES: usize = PATTERNS * BIASES;
    /// The lengths of row that it takes. Up to the longest, a dilation is exact in [`Rocket::to_arrays`].
    pub const SAMPLES: std::ops::RangeInclusive<usize> = TAPS..=1 << 24;
    /// Columns of the table of kernels: the dilation, the number of biases, and the channels, filled up with -1.
    pub const COLUMNS: usize = 2 + MAX_CHANNELS;

    /// Draws each kernel's channels, and takes its biases from the quantiles of its output for one training row.
    /// `training` gives a channel of one of the `rows`.
    pub fn fit(
        [rows, channels, samples]: [usize; 3],
        training: &(dyn Fn(usize, usize) -> Vec<f32> + Sync),
        seed: Seed,
        cx: &dyn Context,
    ) -> Result<Self> {
        let dilations = dilations(samples);
        let kernels = cores::try_map(dilations.len() * PATTERNS, |number| {
            cx.proceed()?;
            let (dilation, biases) = dilations[number / PATTERNS];
            let mut generator = seed.with_number(number).generator();
            // Evenly spread in the logarithm, so that many kernels see one channel alone.
            let most = channels.min(MAX_CHANNELS);
            let picks = (((most + 1) as f64).powf(generator.random()) as usize).min(most);
            let picked = rand::seq::index::sample(&mut generator, channels, picks).into_vec();
            let mut kernel = Kernel::new(number, dilation, samples, picked, Vec::new());

            let row = generator.random_range(0..rows as u64) as usize;
            let mut outputs = kernel.convolve(|channel| training(row, channel));
            outputs.sort_unstable_by(f32::total_cmp);
            let earlier: usize = dilations[..number / PATTERNS].iter().map(|pair| PATTERNS * pair.1).sum();
            let first = earlier + number % PATTERNS * biases + 1;
            // Multiples of the golden ratio fill the range of quantiles evenly.
            let quantile = |feature: usize| {
                let place = (feature as f64 * std::f64::consts::GOLDEN_RATIO).fract() * (outputs.len() - 1) as f64;
                let [below, above] = [place.floor(), place.ceil()].map(|at| outputs[at as usize]);
                below + (above - below) * place.fract() as f32
            };
            kernel.biases = (first..first + biases).map(quantile).collect();
            Ok(kernel)
        })?;
        Ok(Rocket { samples, kernels })
    }

    /// Writes the [`Rocket::FEATURES`] features of a row, which is `[channel, sample]`.
    pub fn transform(&self, row: &[f32], out: &mut [f32]) {
        count::shares(self, row, out);
    }

    /// The table of kernels, and all their biases.
    pub fn to_arrays(&self) -> [Vec<f32>; 2] {
        let line = |kernel: &Kernel| {
            let numbers = [kernel.dilation, kernel.biases.len()].into_iter().chain(kernel.channels.clone());
            numbers.map(|number| number as f32).chain(std::iter::repeat(-1.0)).take(Self::COLUMNS)
        };
        let biases = self.kernels.iter().flat_map(|kernel| &kernel.biases);
        [self.kernels.iter().flat_map(line).collect(), biases.copied().collect()]
    }

    /// `None` unless the arrays describe a transform of rows with this shape.
    pub fn from_arrays([table, mut biases]: [&[f32]; 2], [channels, samples]: [usize; 2]) -> Option<Self> {
        let is_sound = Self::SAMPLES.contains(&samples) && biases.len() == Self::FEATURES;
        let kernel = |(number, [dilation, count, picked @ ..]): (usize, &[f32; Self::COLUMNS])| {
            let picked: Vec<usize> = picked.iter().filter(|&&at| at >= 0.0).map(|&at| at as usize).collect();
            let (dilation, own) = (*dilation as usize, biases.split_off(..*count as usize)?);
            let fits = is_sound && (1..=(samples - 1) / (TAPS - 1)).contains(&dilation) && !own.is_empty();
            (fits && picked.iter().all(|&at| at < channels))
                .then(|| Kernel::new(number, dilation, samples, picked, own.to_vec()))
        };
        let kernels = table.as_chunks().0.iter().enumerate().map(kernel).collect::<Option<_>>()?;
        (is_sound && biases.is_empty()).then_some(Rocket { samples, kernels })
    }
}
