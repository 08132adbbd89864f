//! Singular values of Welch's estimate of a cross-spectral density matrix.
//!
//! At one line, let Z hold the segments' transforms as `[channel, segment]`. The density is a multiple
//! of `Z Z^H`, whose singular values are its eigenvalues. `Z^T conj(Z)` has the same ones apart from
//! zeros, so the smaller of the two is formed.

use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex32;
use realfft::{RealFftPlanner, RealToComplex};
use shmake_core::{Context, Result, cores};
use shmake_kernels::spectral::{Gram, LINES, Real};

use crate::measure::{mean, peak};

/// Columns of Z that are transformed and added at once; their spectra should stay in cache.
const COLUMNS: usize = 32;
/// The memory for matrices. Lines beyond it take another pass over the signal.
const MATRIX_BYTES: usize = 128 << 20;

pub struct Welch {
    window: Vec<f32>,
    /// The sum of the window's squares.
    power: f64,
    hop: usize,
    fft: Arc<dyn RealToComplex<f32>>,
}

impl Welch {
    pub fn new(window: Vec<f32>, hop: usize, nfft: usize) -> Self {
        let power = window.iter().map(|&weight| f64::from(weight).powi(2)).sum();
        Welch { window, power, hop, fft: RealFftPlanner::new().plan_fft_forward(nfft) }
    }

    pub fn segments(&self, samples: usize) -> usize {
        (samples - self.window.len()) / self.hop + 1
    }

    /// The `count` largest singular values at `lines`, as `[rank, line]`, in the unit squared per hertz.
    pub fn singular_values<T: Real>(
        &self,
        channels: &[&[f32]],
        rate: f64,
        lines: Range<usize>,
        count: usize,
        cx: &dyn Context,
    ) -> Result<Vec<f32>> {
        let segments = self.segments(channels[0].len());
        // Samples are scaled to about 1, by a power of two, so that their squares stay in range.
        let largest = channels.iter().map(|x| peak(x)).fold(f32::MIN_POSITIVE, f32::max);
        let gain = (-largest.log2().floor()).exp2();
        let density = 1.0 / (f64::from(gain).powi(2) * rate * self.power * segments as f64);
        let (order, columns) = (channels.len().min(segments), channels.len().max(segments));
        let piece = |row: usize, column: usize| {
            let (channel, segment) = if order == channels.len() { (row, column) } else { (column, row) };
            &channels[channel][segment * self.hop..][..self.window.len()]
        };

        // Each spectrum ends in zeros, so that a last group of lines can be read whole.
        let stride = self.fft.complex_len() + LINES;
        let batch = columns.min(COLUMNS);
        let mut spectra = vec![Complex32::ZERO; order * batch * stride];
        let mut values = vec![0.0; count * lines.len()];
        let starts: Vec<usize> = lines.clone().step_by(LINES).collect();
        for starts in starts.chunks((MATRIX_BYTES / Gram::<T>::bytes(order)).max(1)) {
            let mut grams: Vec<Gram<T>> = starts.iter().map(|_| Gram::new(order)).collect();
            for done in (0..columns).step_by(batch) {
                cx.proceed()?;
                let added = batch.min(columns - done);
                cores::for_each(spectra.chunks_mut(batch * stride).enumerate(), |(row, spectra)| {
                    self.transform(
                        (done..done + added).map(|column| piece(row, column)),
                        gain,
                        spectra.chunks_mut(stride),
                    );
                });
                cores::for_each(grams.iter_mut().zip(starts), |(gram, start)| {
                    gram.add(added, |row, column| parts(&spectra[(row * batch + column) * stride + start..]));
                });
            }
            let found = cores::map(grams.len(), |at| {
                grams[at]
                    .eigenvalues(count)
                    .into_iter()
                    .map(|lines| lines.map(Into::into))
                    .collect::<Vec<[f64; LINES]>>()
            });
            for (&start, found) in starts.iter().zip(found) {
                for (values, found) in values.chunks_mut(lines.len()).zip(found) {
                    for (line, value) in (start..lines.end).zip(found) {
                        // 0 Hz and the Nyquist line have no twin at a negative frequency.
                        let sides = if line == 0 || 2 * line == self.fft.len() { 1.0 } else { 2.0 };
                        values[line - lines.start] = (value * density * sides) as f32;
                    }
                }
            }
        }
        Ok(values)
    }

    fn transform<'a>(
        &self,
        pieces: impl Iterator<Item = &'a [f32]>,
        gain: f32,
        spectra: impl Iterator<Item = &'a mut [Complex32]>,
    ) {
        let (mut input, mut scratch) = (self.fft.make_input_vec(), self.fft.make_scratch_vec());
        for (piece, spectrum) in pieces.zip(spectra) {
            // In two parts, so that an offset far above the vibration leaves no rounding behind.
            let mean = mean(piece);
            let (coarse, fine) = (mean as f32, (mean - f64::from(mean as f32)) as f32);
            let (front, padding) = input.split_at_mut(piece.len());
            for ((input, x), weight) in front.iter_mut().zip(piece).zip(&self.window) {
                *input = (x - coarse - fine) * gain * weight;
            }
            padding.fill(0.0);
            let done = self.fft.process_with_scratch(&mut input, &mut spectrum[..self.fft.complex_len()], &mut scratch);
            done.expect("the buffers have the plan's lengths");
        }
    }
}

/// The real and imaginary parts of the first [`LINES`] lines.
fn parts(spectrum: &[Complex32]) -> &[f32; 2 * LINES] {
    bytemuck::cast_slice(&spectrum[..LINES]).first_chunk().expect("two parts a line")
}
