//! The spectrum of one oscillator, fitted to a stretch of a periodogram.
//!
//! A periodogram's lines scatter exponentially about the true spectrum `S`, so the fit maximises Whittle's
//! likelihood, `-sum(ln S + P / S)`. That needs no smoothing, which would widen a sharp peak.

use shmake_eigen::{Mat, whitener};

/// The mean power of some neighbouring lines.
pub struct Bin {
    pub line: f64,
    pub count: f64,
    pub power: f64,
}

/// `S = height (1 + skew u)² / (1 + u²) + floor`, where `u = (f² - line²) / (2 width f)`. The skew stands for other
/// modes that the same force drives, for a force that is not white, and for what the sensors measure.
#[derive(Clone, Copy, Debug)]
pub struct Bell {
    pub line: f64,
    pub width: f64,
    pub height: f64,
    pub skew: f64,
    pub floor: f64,
}

/// No record shows a narrower peak than this, in lines.
const NARROWEST: f64 = 0.05;

impl Bell {
    pub fn at(&self, line: f64) -> f64 {
        self.slopes(line).0
    }

    /// `S`, and the slopes of `ln S` along the five directions of [`Bell::moved`].
    fn slopes(&self, f: f64) -> (f64, [f64; 5]) {
        let u = (f - self.line) * (f + self.line) / (2.0 * self.width * f);
        let (lean, fall) = (1.0 + self.skew * u, 1.0 / (1.0 + u * u));
        let peak = self.height * lean * lean * fall;
        let by_lean = 2.0 * self.height * lean * fall;
        let by_u = by_lean * self.skew - 2.0 * u * peak * fall;
        let total = peak + self.floor;
        (total, [-by_u * self.line / f, -by_u * u, peak, by_lean * u, self.floor].map(|slope| slope / total))
    }

    fn moved(&self, step: [f64; 5]) -> Bell {
        let [line, width, height, skew, floor] = step.map(|step| step.clamp(-2.0, 2.0));
        Bell {
            line: self.line + line * self.width,
            width: (self.width * width.exp()).max(NARROWEST),
            height: self.height * height.exp(),
            skew: self.skew + skew,
            floor: self.floor * floor.exp(),
        }
    }

    /// The best bell near this one, and by how much its log-likelihood exceeds that of a plain slope.
    pub fn fit(self, bins: &[Bin]) -> (Bell, f64) {
        let (bell, cost) = descend(self, bins, Bell::slopes, Bell::moved);
        let (first, last) = (bins[0].line, bins[bins.len() - 1].line);
        let ramp = |[level, slope]: &[f64; 2], line: f64| {
            let along = (line - first) / (last - first) - 0.5;
            ((level + slope * along).exp(), [1.0, along])
        };
        let level = (bins.iter().map(|bin| bin.power).sum::<f64>() / bins.len() as f64).ln();
        let (_, plain) = descend([level, 0.0], bins, ramp, |from, step| [from[0] + step[0], from[1] + step[1]]);
        (bell, plain - cost)
    }
}

/// Fisher scoring, damped after Levenberg. Gives the model and its negative log-likelihood.
fn descend<M, const N: usize>(
    mut model: M,
    bins: &[Bin],
    slopes: impl Fn(&M, f64) -> (f64, [f64; N]),
    moved: impl Fn(&M, [f64; N]) -> M,
) -> (M, f64) {
    let assess = |model: &M| {
        let (mut cost, mut score, mut information) = (0.0, [0.0; N], [[0.0; N]; N]);
        for bin in bins {
            let (expected, slopes) = slopes(model, bin.line);
            let ratio = bin.power / expected;
            cost += bin.count * (expected.ln() + ratio);
            for ((score, row), slope) in score.iter_mut().zip(&mut information).zip(slopes) {
                *score += bin.count * slope * (ratio - 1.0);
                row.iter_mut().zip(slopes).for_each(|(entry, other)| *entry += bin.count * slope * other);
            }
        }
        (cost, score, information)
    };
    let (mut best, mut brake) = (assess(&model), 1.0);
    for _ in 0..60 {
        let (cost, score, information) = &best;
        let damped = Mat::from_fn(N, N, |a, b| information[a][b] + if a == b { brake } else { 0.0 });
        let Some(root) = whitener(damped.as_ref()) else { break };
        let half: [f64; N] = std::array::from_fn(|a| (0..N).map(|b| root[(a, b)] * score[b]).sum());
        if half.iter().map(|x| x * x).sum::<f64>() < 1e-3 {
            break;
        }
        let next = moved(&model, std::array::from_fn(|b| (0..N).map(|a| root[(a, b)] * half[a]).sum()));
        let assessed = assess(&next);
        if assessed.0 < *cost {
            (model, best, brake) = (next, assessed, (brake / 4.0).max(1e-3));
        } else {
            brake *= 8.0;
        }
    }
    (model, best.0)
}
