//! Frequency domain decomposition without a person to pick the peaks.
//!
//! Every peak of the first two singular values, at several resolutions, is a candidate with its singular vector for
//! a shape. Weighting the channels by that shape, less what it shares with its neighbours', leaves the spectrum of
//! one oscillator. A candidate is a mode if such a bell fits far better than chance would allow.

use shmake_core::{Context, Result};
use shmake_eigen::{c64, symmetric_eigen};

use crate::bell::{Bell, Bin};
use crate::mode::{Mode, Span, dot, energy, mpc, unit, upright};
use crate::spectra::Spectra;

/// A new bell is fitted up to this many widths from its top, and over at least `LEAST_REACH` lines each way.
const REACH: f64 = 8.0;
const LEAST_REACH: f64 = 16.0;
/// The share of a mode's power that may be given up to cancel its neighbours.
const SACRIFICE: f64 = 0.9;
/// The share of a neighbour's power that errors in its shape let through.
const LEAK: f64 = 0.01;

struct Candidate {
    line: f64,
    /// The lines that were averaged.
    span: usize,
    height: f64,
}

#[derive(Clone)]
pub struct Found {
    pub mode: Mode,
    height: f64,
    /// The top of the smoothed spectrum, which is what plain FDD reads.
    pub top: f64,
}

impl Found {
    fn power_at(&self, line: f64) -> f64 {
        self.height / (1.0 + ((line - self.mode.line) / self.mode.width).powi(2))
    }
}

/// The peaks of the first and of the second singular value, the sharpest first.
fn candidates(spectra: &Spectra, cx: &dyn Context) -> Result<[Vec<Candidate>; 2]> {
    let mut found = [Vec::new(), Vec::new()];
    // Modes just outside the band are found too, so that they can be cancelled.
    let [low, high] = [0.85 * spectra.search.band[0], 1.15 * spectra.search.band[1]];
    for span in std::iter::successors(Some(2), |span| Some(3 * span)).take_while(|span| 4 * span < spectra.lines()) {
        cx.proceed()?;
        // Each resolution serves the frequencies at which it is a likely bandwidth.
        let size = span as f64;
        let [low, high] = [low.max(if span == 2 { 3.0 } else { 6.0 * size }), high.min(1500.0 * size)];
        let lines = spectra.between(low - 4.0 * size, high + 4.0 * size);
        let starts: Vec<usize> = lines.take_while(|start| start + span <= spectra.lines()).step_by(span / 2).collect();
        if low > high || starts.len() < 8 {
            continue;
        }
        let values = spectra.singular_values::<2>(&starts, span);
        for (rank, found) in found.iter_mut().enumerate().take(spectra.channels()) {
            let around = |at: usize, from: isize, to: isize| {
                (from..=to).filter_map(move |by| at.checked_add_signed(by)).filter_map(|at| Some(values.get(at)?[rank]))
            };
            let before = found.len();
            for (at, start) in starts.iter().enumerate() {
                let (line, height) = (*start as f64 + (size - 1.0) / 2.0, values[at][rank]);
                let is_top = around(at, -2, 2).all(|other| other <= height) && height > 1e-4 * values[at][0];
                if !is_top || !(low..=high).contains(&line) || spectra.search.excludes(line) {
                    continue;
                }
                let flanks = [(-6, -3), (3, 6)]
                    .map(|(from, to)| around(at, from, to).sum::<f64>() / around(at, from, to).count() as f64);
                // The logarithm of a mean of n lines scatters by 1 / sqrt(n).
                let deviations = if spectra.search.is_hinted(line) { 2.0 } else { 3.5 };
                if (height / (flanks[0] * flanks[1]).sqrt()).ln() > (deviations / size.sqrt()).max(0.3) {
                    found.push(Candidate { line, span, height });
                }
            }
            found[before..].sort_by(|a, b| b.height.total_cmp(&a.height));
        }
    }
    Ok(found)
}

impl Candidate {
    fn guess(&self, spectra: &Spectra, rank: usize) -> Option<Found> {
        let (n, half) = (spectra.channels(), (self.span - 1) as f64 / 2.0);
        let matrix = spectra.matrix(spectra.between(self.line - half, self.line + half));
        // In the real form of a Hermitian matrix, every eigenvalue comes twice.
        let (_, vectors) = symmetric_eigen(matrix.as_ref()).ok()?;
        let vector = vectors.col_as_slice(2 * (n - rank) - 1);
        let shape = (0..n).map(|channel| c64::new(vector[channel], vector[n + channel])).collect();
        let mode = Mode { line: self.line, width: self.span as f64 / 2.0, shape, quality: 0.0 };
        Some(Found { mode, height: self.height, top: self.line })
    }
}

/// Weights on the channels that pass a mode unchanged, and cancel as many of its neighbours as they can afford to.
fn isolate(own: &Found, others: &[&Found]) -> Vec<c64> {
    let Mode { line, width, shape, .. } = &own.mode;
    let nuisance = |other: &Found| other.power_at(other.mode.line.clamp(line - 4.0 * width, line + 4.0 * width));
    let mut others: Vec<&Found> = others.iter().copied().filter(|other| nuisance(other) > 1e-3 * own.height).collect();
    others.sort_by(|a, b| nuisance(b).total_cmp(&nuisance(a)));
    let mut cancelled = Span::default();
    for other in others {
        let mut wider = cancelled.clone();
        // Under one force, a singular vector holds the tails of the other modes, a quarter of a cycle out of phase.
        let real = || unit(upright(&other.mode.shape).iter().map(|entry| entry.re.into()).collect());
        wider.extend(&if mpc(&other.mode.shape) > 0.5 { real() } else { other.mode.shape.clone() });
        if energy(&wider.remainder(shape)) > 1.0 - SACRIFICE {
            cancelled = wider;
        }
    }
    let weights = cancelled.remainder(shape);
    weights.iter().map(|weight| weight / energy(&weights)).collect()
}

/// The filtered periodogram around a mode, as far as no neighbour outweighs it.
fn periodogram(spectra: &Spectra, own: &Found, others: &[&Found], filter: &[c64], widths: f64) -> Vec<Bin> {
    let Mode { line, width, .. } = own.mode;
    let mut reach = [(widths * width).min(0.35 * line).max(LEAST_REACH); 2];
    for other in others {
        let passed = other.height * dot(filter, &other.mode.shape).norm_sqr().max(LEAK);
        if passed > 0.5 * own.power_at(other.mode.line) {
            // Where the two tails cross.
            let share = 1.0 / (1.0 + (passed / own.height).sqrt() * other.mode.width / width);
            let side = &mut reach[usize::from(other.mode.line > line)];
            *side = side.min((share * (other.mode.line - line).abs()).max(2.5 * width).max(4.0));
        }
    }
    let lines = spectra.between(line - reach[0], line + reach[1]);
    let lines: Vec<usize> = lines.filter(|&line| !spectra.search.excludes(line as f64)).collect();
    let bin = |lines: &[usize]| {
        let count = lines.len() as f64;
        let power = lines.iter().map(|&line| spectra.through(filter, line).norm_sqr()).sum::<f64>() / count;
        Bin { line: lines.iter().sum::<usize>() as f64 / count, count, power }
    };
    lines.chunks(((width / 5.0) as usize).max(1)).map(bin).collect()
}

/// Fits a mode anew among its neighbours. `None` if it is none.
fn refit(spectra: &Spectra, mut own: Found, others: &[&Found], is_new: bool) -> Option<Found> {
    // Noise gains about 1 for each channel by the choice of a shape, and more by the choice of a frequency.
    let search = if spectra.search.is_hinted(own.mode.line) { 6.0 } else { 14.0 };
    let needed = spectra.gustiness * (2.0 * spectra.channels() as f64 + search);
    for pass in 0..6 {
        let is_first = is_new && pass == 0;
        let filter = isolate(&own, others);
        // Once its neighbours are known, a sharp mode's long tails can steady its damping.
        let settled = (0.04 / own.mode.damping()).clamp(REACH, 4.0 * REACH);
        let widths = if is_first {
            REACH / 2.0
        } else if is_new {
            REACH
        } else {
            settled
        };
        let bins = periodogram(spectra, &own, others, &filter, widths);
        let ends = bins.first().zip(bins.last()).filter(|_| bins.len() >= 8).map(|ends| [ends.0.line, ends.1.line])?;
        let Mode { line, width, .. } = own.mode;
        let (bell, gain) = Bell { line, width, height: own.height, skew: 0.0, floor: 0.02 * own.height }.fit(&bins);
        if !(gain > needed / 4.0 && ends[0] < bell.line && bell.line < ends[1] && bell.width < 0.3 * bell.line) {
            return None;
        }
        // The shape is the regression of the channels on the mode's own coordinate.
        let mut shape = vec![c64::ZERO; spectra.channels()];
        for line in spectra.between(bell.line - bell.width.max(1.0), bell.line + bell.width.max(1.0)) {
            let coordinate = spectra.through(&filter, line).conj();
            for (sum, y) in shape.iter_mut().zip(spectra.line(line)) {
                *sum += c64::new(y.re.into(), y.im.into()) * coordinate;
            }
        }
        let quality = bell.height / (bell.height + bell.floor);
        let mode = Mode { line: bell.line, width: bell.width, shape: unit(shape), quality };
        own = Found { mode, height: bell.height, top: top(&bins, &bell) };
        if !is_first && (pass == 5 || (bell.width / width).ln().abs() < 0.2) {
            let stands_out = ends.iter().all(|&end| bell.at(bell.line) > 2.0 * bell.at(end));
            // A mode that wavers in frequency or shape leaves a faint echo in the second singular value.
            let is_echo = others
                .iter()
                .any(|other| own.mode.overlaps(&other.mode) && own.height < LEAK * other.power_at(own.mode.line));
            let is_own = !is_echo && !own.mode.repeats(others.iter().map(|other| &other.mode));
            return (gain > needed && stands_out && is_own).then_some(own);
        }
    }
    None
}

/// Where the periodogram is highest, once it is smoothed over a bandwidth each way.
fn top(bins: &[Bin], bell: &Bell) -> f64 {
    let smoothed = |line: f64| -> f64 {
        let weight = |bin: &Bin| (1.0 - ((bin.line - line) / (2.0 * bell.width.max(1.0))).powi(2)).max(0.0);
        bins.iter().map(|bin| weight(bin).powi(2) * bin.power * bin.count).sum()
    };
    let near = bins.iter().filter(|bin| (bin.line - bell.line).abs() <= bell.width.max(1.0));
    near.map(|bin| (smoothed(bin.line), bin.line)).max_by(|a, b| a.0.total_cmp(&b.0)).map_or(bell.line, |top| top.1)
}

/// The modes in and around the band.
pub fn identify(spectra: &Spectra, cx: &dyn Context) -> Result<Vec<Found>> {
    let mut modes: Vec<Found> = Vec::new();
    for (rank, candidates) in candidates(spectra, cx)?.iter().enumerate() {
        let before = modes.len();
        for candidate in candidates {
            cx.proceed()?;
            let known = || modes.iter().map(|found| &found.mode);
            let guess = candidate.guess(spectra, rank).filter(|guess| !guess.mode.repeats(known()));
            let found = guess.and_then(|guess| refit(spectra, guess, &modes.iter().collect::<Vec<_>>(), true));
            modes.extend(found);
        }
        // A better shape for one mode is a better filter for its neighbours. The weakest go first, so that of
        // two that turn out to be one, the stronger stays.
        modes.sort_by(|a, b| b.height.total_cmp(&a.height));
        for _ in 0..if modes.len() > before { 3 } else { 0 } {
            for at in (0..modes.len()).rev() {
                cx.proceed()?;
                let own = modes.remove(at);
                let found = refit(spectra, own, &modes.iter().collect::<Vec<_>>(), false);
                modes.splice(at..at, found);
            }
        }
    }
    Ok(modes)
}
