//! Modal superposition in the frequency domain, which has no time step and so no error from one.
//!
//! A signal is a sum of lines `X e^(s t)` with `s = σ + 2πik / T`. A stationary load is periodic in `T`, and
//! `σ` is 0. For a load that starts from rest the lines sample its Laplace transform, and `σ > 0` keeps the
//! response from wrapping around the period however light the damping.

use std::f64::consts::TAU;

use realfft::RealFftPlanner;
use shmake_core::{Context, Result};
use shmake_eigen::{Mat, multiply_add};

use super::Complex;

/// `σ T`. What wraps around is `e^-12` of the response.
const DECAY: f64 = 12.0;
/// The low-pass filter is `exp(-(f / (EDGE band))^ORDER)`: 0.9995 at 0.8 of the band and 1e-10 at its end.
/// Unlike a piecewise one it is defined at complex frequencies.
const ORDER: i32 = 48;
const EDGE: f64 = 0.937;
/// How long that filter rings, in periods of the band's end.
const RINGING: f64 = 160.0;
/// Lines that are worked on together.
const BLOCK: usize = 128;

/// What a record holds.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    pub rate: f64,
    pub samples: usize,
    /// The highest frequency, in hertz. What lies above half the rate is aliased.
    pub band: f64,
}

impl Sampling {
    pub fn duration(&self) -> f64 {
        self.samples as f64 / self.rate
    }

    /// The shortest period, in seconds, for a load that starts from rest.
    pub fn transient_period(&self) -> f64 {
        1.5 * self.duration() + RINGING / self.band
    }
}

/// The smallest even number with no prime factor above 5 that is at least `least`.
pub fn smooth(least: f64) -> usize {
    let least = (least.ceil() as usize).max(2);
    let odd = (0..6).flat_map(|threes| (0..5).map(move |fives| 3_usize.pow(threes) * 5_usize.pow(fives)));
    odd.map(|odd| odd * least.div_ceil(odd).next_power_of_two().max(2)).min().expect("there are candidates")
}

pub struct Grid {
    sampling: Sampling,
    /// Samples in one period.
    points: usize,
    sigma: f64,
}

/// `q'' + damping q' + stiffness q = force` for one mode.
#[derive(Clone, Copy)]
pub struct Oscillator {
    pub stiffness: f64,
    pub damping: f64,
}

impl Grid {
    pub fn transient(sampling: Sampling) -> Grid {
        let points = smooth(sampling.transient_period() * sampling.rate);
        Grid { sampling, points, sigma: DECAY * sampling.rate / points as f64 }
    }

    /// With a period of at least `least` seconds, and long enough that a record's end does not lead back to its start.
    pub fn stationary(sampling: Sampling, least: f64) -> Grid {
        Grid { sampling, points: smooth((1.05 * sampling.duration()).max(least) * sampling.rate), sigma: 0.0 }
    }

    /// In seconds.
    pub fn period(&self) -> f64 {
        self.points as f64 / self.sampling.rate
    }

    /// How many lines lie in the band, that at 0 Hz included.
    pub fn lines(&self) -> usize {
        (self.sampling.band * self.period()) as usize + 1
    }

    pub fn s(&self, line: usize) -> Complex {
        Complex::new(self.sigma, TAU * line as f64 / self.period())
    }

    /// Adds the accelerations at the sensors to `sum`, which is `[sensor, sample]`. `shapes` is `[mode, sensor]`,
    /// and `force(mode, first, lines)` fills in that mode's force from line `first` on.
    pub fn respond(
        &self,
        modes: &[Oscillator],
        shapes: &Mat<f64>,
        force: &dyn Fn(usize, usize, &mut [Complex]),
        sum: &mut [Vec<f64>],
        cx: &dyn Context,
    ) -> Result<()> {
        let mut spectra = vec![self.spectrum(); shapes.ncols()];
        let mut modal = Mat::zeros(2 * BLOCK, modes.len());
        for first in (0..self.lines()).step_by(BLOCK) {
            cx.proceed()?;
            let s: Vec<Complex> = (first..self.lines()).take(BLOCK).map(|line| self.s(line)).collect();
            let gain: Vec<Complex> = s.iter().map(|&s| s * s * self.filter(s)).collect();
            let mut lines = vec![Complex::ZERO; s.len()];
            for (number, mode) in modes.iter().enumerate() {
                force(number, first, &mut lines);
                let (real, imaginary) = modal.col_as_slice_mut(number).split_at_mut(BLOCK);
                for (((re, im), force), s) in real.iter_mut().zip(imaginary).zip(&lines).zip(&s) {
                    let dynamic = s * (s + mode.damping) + mode.stiffness;
                    Complex { re: *re, im: *im } = force * dynamic.conj() * dynamic.norm_sqr().recip();
                }
            }
            let mut sensed = Mat::zeros(2 * BLOCK, shapes.ncols());
            multiply_add(sensed.as_mut(), 1.0, modal.as_ref(), shapes.as_ref());
            for (sensor, spectrum) in spectra.iter_mut().enumerate() {
                let parts = sensed.col_as_slice(sensor);
                for (at, gain) in gain.iter().enumerate() {
                    self.fold(spectrum, first + at, Complex::new(parts[at], parts[BLOCK + at]) * gain);
                }
            }
        }
        self.add_signals(spectra, sum);
        Ok(())
    }

    /// Adds the filtered signal with these lines to `sum`.
    pub fn sample(&self, lines: impl Iterator<Item = (usize, Complex)>, sum: &mut Vec<f64>) {
        let mut spectrum = self.spectrum();
        lines.for_each(|(line, value)| self.fold(&mut spectrum, line, value * self.filter(self.s(line))));
        self.add_signals(vec![spectrum], std::slice::from_mut(sum));
    }

    fn filter(&self, s: Complex) -> Complex {
        (-(s / (TAU * EDGE * self.sampling.band)).powi(ORDER)).exp()
    }

    fn spectrum(&self) -> Vec<Complex> {
        vec![Complex::ZERO; self.points / 2 + 1]
    }

    /// Adds a line and its mirror image where sampling puts them.
    fn fold(&self, spectrum: &mut [Complex], line: usize, value: Complex) {
        match line % self.points {
            _ if line == 0 => spectrum[0] += value.re,
            at if at == 0 || 2 * at == self.points => spectrum[at] += 2.0 * value.re,
            at if 2 * at < self.points => spectrum[at] += value,
            at => spectrum[self.points - at] += value.conj(),
        }
    }

    fn add_signals(&self, spectra: Vec<Vec<Complex>>, sums: &mut [Vec<f64>]) {
        let inverse = RealFftPlanner::new().plan_fft_inverse(self.points);
        let mut signal = inverse.make_output_vec();
        let growth: Vec<f64> =
            (0..self.sampling.samples).map(|at| (self.sigma * at as f64 / self.sampling.rate).exp()).collect();
        for (mut spectrum, sum) in spectra.into_iter().zip(sums) {
            inverse.process(&mut spectrum, &mut signal).expect("the first and last lines are real");
            sum.iter_mut().zip(&signal).zip(&growth).for_each(|((sum, x), growth)| *sum += x * growth);
        }
    }
}
