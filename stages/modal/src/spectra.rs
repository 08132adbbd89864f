//! A row's Fourier transform, which every method starts from.
//!
//! The whole row is transformed once. Averages over neighbouring lines then give the spectral matrix at any
//! resolution, so no length of segment has to suit both a sharp mode and a broad one.

use std::f64::consts::PI;
use std::ops::{Range, RangeInclusive};
use std::sync::Mutex;

use realfft::RealFftPlanner;
use realfft::num_complex::Complex32;
use shmake_core::{Context, Result, cores};
use shmake_eigen::{Mat, c64, multiply_add};
use shmake_kernels::spectral::{Gram, LINES};
use shmake_signal::measure::{extremes, mean, rms_about};

/// The share of a row that fades in or out, so that drift and tones do not leak far.
const FADE: f64 = 0.05;
const STRETCHES: usize = 32;
/// Lines that are gathered at once, and stay in cache.
pub const BLOCK: usize = 256;
/// How far a mode may lie from its hint, as a share.
pub const HINT_REACH: f64 = 0.05;

/// Where modes are looked for. In hertz for the user, and in lines within [`Spectra`].
#[derive(Clone)]
pub struct Search {
    pub band: [f64; 2],
    pub excluded: Vec<[f64; 2]>,
    pub hints: Vec<f64>,
    pub max_damping: f64,
}

impl Search {
    pub fn excludes(&self, line: f64) -> bool {
        self.excluded.iter().any(|[low, high]| (*low..=*high).contains(&line))
    }

    pub fn holds(&self, line: f64) -> bool {
        (self.band[0]..=self.band[1]).contains(&line) && !self.excludes(line)
    }

    pub fn is_hinted(&self, line: f64) -> bool {
        self.hints.iter().any(|hint| (line / hint - 1.0).abs() <= HINT_REACH)
    }
}

pub struct Spectra {
    /// Hertz from one line to the next.
    pub step: f64,
    pub search: Search,
    /// Each channel's RMS in the band, by which it is divided. So units do not matter.
    pub rms: Vec<f64>,
    /// By how much gusts leave fewer independent lines than there are: 1 if the level is steady.
    pub gustiness: f64,
    /// `[line, channel]`, from 0 Hz to some way above the band. The mean square in the band is 1.
    values: Vec<Complex32>,
}

/// The first length from `samples` on that transforms quickly.
fn fast_length(samples: usize) -> usize {
    let odd = (0..5).flat_map(|threes| (0..4).map(move |fives| 3usize.pow(threes) * 5usize.pow(fives)));
    odd.map(|odd| odd * samples.div_ceil(odd).next_power_of_two().max(2)).min().expect("there are factors")
}

impl Spectra {
    pub fn new(
        channels: &[&[f32]],
        rate: f64,
        search: &Search,
        planner: &Mutex<RealFftPlanner<f32>>,
        cx: &dyn Context,
    ) -> Result<Spectra> {
        let samples = channels[0].len();
        let fft = planner.lock().expect("planning does not panic").plan_fft_forward(fast_length(samples));
        let step = rate / fft.len() as f64;
        let in_lines = |band: &[f64; 2]| band.map(|hertz| hertz / step);
        let search = Search {
            band: in_lines(&search.band),
            excluded: search.excluded.iter().map(in_lines).collect(),
            hints: search.hints.iter().map(|hertz| hertz / step).collect(),
            ..*search
        };
        let count = fft.complex_len().min((1.4 * search.band[1]) as usize + 2 * BLOCK);
        let band = (search.band[0] as usize).clamp(1, count - 1)..count.min(search.band[1] as usize + 2);

        // Each channel's mean, and the factor that brings it to about 1; 0 if it is constant.
        let scales = cores::map(channels.len(), |at| {
            let (low, high) = extremes(channels[at]);
            (mean(channels[at]), if low < high { 1.0 / (f64::from(high) - f64::from(low)) } else { 0.0 })
        });
        let fade = (FADE * samples as f64) as usize;
        let weights: Vec<f32> =
            (0..fade).map(|at| (0.5 - 0.5 * (PI * (at as f64 + 0.5) / fade as f64).cos()) as f32).collect();
        // An impact at the very start must not be faded away.
        let loudness = |range: Range<usize>| -> f64 {
            let each = channels.iter().zip(&scales);
            each.map(|(x, (mean, gain))| (gain * rms_about(&x[range.clone()], *mean)).powi(2)).sum()
        };
        let fades_in = loudness(0..fade) < 10.0 * loudness(samples - fade..samples);

        // The mean square of the level of stretches of the row, over its squared mean. Steps leave out slow drift.
        let mut levels = [0.0; STRETCHES];
        for (x, (_, gain)) in channels.iter().zip(&scales) {
            for (level, stretch) in levels.iter_mut().zip(x.chunks_exact(samples / STRETCHES)) {
                let steps = stretch.array_windows().step_by(stretch.len().div_ceil(512));
                *level += steps.map(|&[a, b]| (gain * (f64::from(b) - f64::from(a))).powi(2)).sum::<f64>();
            }
        }
        let total: f64 = levels.iter().sum();
        let gustiness = STRETCHES as f64 * levels.iter().map(|level| (level / total).powi(2)).sum::<f64>();
        // An impact is one gust, but no chance draws its spectrum.
        let gustiness = if fades_in && total > 0.0 { gustiness.min(5.0) } else { 1.0 };

        let transforms = cores::try_map(channels.len(), |at| {
            cx.proceed()?;
            let ((mean, gain), mut input) = (scales[at], Vec::with_capacity(fft.len()));
            input.extend(channels[at].iter().map(|&x| ((f64::from(x) - mean) * gain) as f32));
            input.iter_mut().rev().zip(&weights).for_each(|(x, weight)| *x *= weight);
            input.iter_mut().zip(&weights).filter(|_| fades_in).for_each(|(x, weight)| *x *= weight);
            input.resize(fft.len(), 0.0);
            let mut lines = fft.make_output_vec();
            fft.process(&mut input, &mut lines).expect("the buffers have the plan's lengths");
            let mut lines = lines[..count].to_vec();
            search.excluded.iter().for_each(|&band| bridge(&mut lines, band));
            let power: f64 = lines[band.clone()].iter().map(|line| f64::from(line.norm_sqr())).sum();
            Ok((lines, power))
        })?;
        let (mut values, mut rms) = (vec![Complex32::ZERO; count * channels.len()], vec![0.0; channels.len()]);
        for (at, (lines, power)) in transforms.iter().enumerate().filter(|(_, (_, power))| *power > 0.0) {
            rms[at] = (2.0 * power / (fft.len() as f64 * samples as f64)).sqrt() / scales[at].1;
            let scale = (band.len() as f64 / power).sqrt() as f32;
            values[at..].iter_mut().step_by(channels.len()).zip(lines).for_each(|(value, line)| *value = line * scale);
        }
        Ok(Spectra { step, search, rms, gustiness, values })
    }

    pub fn channels(&self) -> usize {
        self.rms.len()
    }

    pub fn lines(&self) -> usize {
        self.values.len() / self.channels()
    }

    pub fn line(&self, line: usize) -> &[Complex32] {
        &self.values[line * self.channels()..][..self.channels()]
    }

    /// The lines from `low` to `high`, without 0 Hz; at least one.
    pub fn between(&self, low: f64, high: f64) -> RangeInclusive<usize> {
        let [low, high] = [low, high].map(|line| (line.round() as usize).clamp(1, self.lines() - 1));
        low..=high
    }

    /// `filter^H y` at a line.
    pub fn through(&self, filter: &[c64], line: usize) -> c64 {
        filter.iter().zip(self.line(line)).map(|(weight, y)| weight.conj() * c64::new(y.re.into(), y.im.into())).sum()
    }

    /// The real parts of some lines, then their imaginary parts, as `[channel, part]`.
    pub fn parts(&self, lines: Range<usize>) -> Mat<f64> {
        let mut parts = Mat::zeros(self.channels(), 2 * lines.len());
        for (at, line) in lines.clone().enumerate() {
            let line = self.line(line);
            parts.col_as_slice_mut(at).iter_mut().zip(line).for_each(|(part, y)| *part = y.re.into());
            parts.col_as_slice_mut(lines.len() + at).iter_mut().zip(line).for_each(|(part, y)| *part = y.im.into());
        }
        parts
    }

    /// The sum of `y y^H` over some lines, as the real matrix `[[re, -im], [im, re]]`.
    pub fn matrix(&self, lines: RangeInclusive<usize>) -> Mat<f64> {
        let (n, end) = (self.channels(), lines.end() + 1);
        let (mut real, mut mixed) = (Mat::zeros(n, n), Mat::zeros(n, n));
        for first in lines.step_by(BLOCK) {
            let parts = self.parts(first..end.min(first + BLOCK));
            let (re, im) = parts.as_ref().split_at_col(parts.ncols() / 2);
            multiply_add(real.as_mut(), 1.0, parts.as_ref(), parts.transpose());
            multiply_add(mixed.as_mut(), 1.0, im, re.transpose());
        }
        Mat::from_fn(2 * n, 2 * n, |row, column| match (row / n, column / n, row % n, column % n) {
            (1, 0, a, b) => mixed[(a, b)] - mixed[(b, a)],
            (0, 1, a, b) => mixed[(b, a)] - mixed[(a, b)],
            (_, _, a, b) => real[(a, b)],
        })
    }

    /// The `RANKS` largest singular values of the spectral matrix, averaged over `width` lines from each of `starts`.
    pub fn singular_values<const RANKS: usize>(&self, starts: &[usize], width: usize) -> Vec<[f64; RANKS]> {
        const COLUMNS: usize = 32;
        let groups = cores::map(starts.len().div_ceil(LINES), |group| {
            let starts = &starts[group * LINES..starts.len().min((group + 1) * LINES)];
            let mut gram = Gram::<f32>::new(self.channels());
            let mut lanes = vec![[0.0; 2 * LINES]; self.channels() * width.min(COLUMNS)];
            for done in (0..width).step_by(COLUMNS) {
                let columns = COLUMNS.min(width - done);
                for (lane, start) in starts.iter().enumerate() {
                    let lines = &self.values[(start + done) * self.channels()..][..columns * self.channels()];
                    for (lanes, y) in lanes.iter_mut().zip(lines) {
                        lanes.as_chunks_mut().0[lane] = [y.re, y.im];
                    }
                }
                gram.add(columns, |channel, column| &lanes[column * self.channels() + channel]);
            }
            let found = gram.eigenvalues(RANKS);
            let lane = |lane: usize| std::array::from_fn(|rank| f64::from(found[rank][lane]) / width as f64);
            (0..starts.len()).map(lane).collect::<Vec<_>>()
        });
        groups.concat()
    }
}

/// Fills an excluded band with the mirror images of its two sides. Zeros would leave edges that ring like modes.
fn bridge(lines: &mut [Complex32], [low, high]: [f64; 2]) {
    let (first, end) = (low as usize, lines.len().min((high.ceil() as usize).saturating_add(1)));
    for line in first..end {
        let below = (2 * first).checked_sub(line + 1);
        let above = Some(2 * end - 1 - line).filter(|&above| above < lines.len());
        let source = if line - first < end - line { below.or(above) } else { above.or(below) };
        lines[line] = source.map_or(Complex32::ZERO, |source| lines[source]);
    }
}
