use std::f64::consts::PI;
use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{About, Check, Context, Outline, Problem, Result, RowWise, Stage, Work, cores};
use shmake_data::{Axis, Part};

use crate::measure::mean;
use crate::rows::{rate, require_finite, require_room};

/// The largest numerator or denominator of the ratio of rates.
const MAX_TERM: f64 = 1e5;
/// The kernel's reach each way, in samples of the lower rate.
const LOBES: usize = 10;
const KAISER_BETA: f64 = 5.0;
const LANES: usize = 16;

/// Changes the sampling rate, filtering out what the new rate cannot hold.
///
/// It is `scipy.signal.resample_poly` with `padtype="mean"`, so an offset leaves no ripple and no step at the ends.
/// The result is true up to 0.4 of the lower rate. `start` and `end` still count the original record's samples.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Resample {
    /// The new rate, in hertz.
    rate: f64,
    /// Designed once for all records, which have one rate.
    #[serde(skip)]
    kernel: OnceLock<Kernel>,
}

/// A windowed sinc at `up` times the old rate, of which every `down`th output is wanted.
struct Kernel {
    up: usize,
    down: usize,
    /// `[phase, tap]`, in the order of the samples that they weight, and filled with zeros to whole lanes.
    taps: Vec<f32>,
}

/// `[up, down]`: the last convergent of the ratio's continued fraction whose terms are small enough, if it is
/// nearer than a logger's clock could tell.
fn fraction(ratio: f64) -> Option<[usize; 2]> {
    let (mut rest, mut before, mut best) = (ratio, [0.0, 1.0], [1.0, 0.0]);
    let error = |[up, down]: [f64; 2]| (up / down / ratio - 1.0).abs();
    while error(best) > 1e-12 {
        let next = [0, 1].map(|at| rest.floor() * best[at] + before[at]);
        if !next.iter().all(|&term| term <= MAX_TERM) {
            break;
        }
        (rest, before, best) = (1.0 / rest.fract(), best, next);
    }
    (error(best) <= 1e-6).then(|| best.map(|term| term as usize))
}

/// The modified Bessel function of order 0, by its series, for arguments up to [`KAISER_BETA`].
fn bessel(x: f64) -> f64 {
    (1..20).rev().fold(1.0, |sum, k| 1.0 + sum * (x / f64::from(2 * k)).powi(2))
}

impl Kernel {
    fn new([up, down]: [usize; 2]) -> Kernel {
        let reach = LOBES * up.max(down);
        let weight = |at: usize| {
            let along = at as f64 / reach as f64 - 1.0;
            let angle = PI * LOBES as f64 * along;
            bessel(KAISER_BETA * (1.0 - along * along).sqrt()) * if at == reach { 1.0 } else { angle.sin() / angle }
        };
        let weights: Vec<f64> = (0..=2 * reach).map(weight).collect();
        let (gain, length) =
            (up as f64 / weights.iter().sum::<f64>(), weights.len().div_ceil(up).next_multiple_of(LANES));
        let tap = |at: usize| weights.get(at / length + (length - 1 - at % length) * up).map_or(0.0, |w| w * gain);
        Kernel { up, down, taps: (0..up * length).map(|at| tap(at) as f32).collect() }
    }

    fn apply(&self, x: &[f32], out: &mut [f32]) {
        let (length, reach, mean) = (self.taps.len() / self.up, LOBES * self.up.max(self.down), mean(x));
        let mut padded = vec![0.0; x.len() + 2 * length];
        padded[length - 1..].iter_mut().zip(x).for_each(|(padded, &x)| *padded = (f64::from(x) - mean) as f32);
        let (mut last, mut phase) = (reach / self.up, reach % self.up);
        let (stride, turn) = (self.down / self.up, self.down % self.up);
        for out in out {
            let (taps, x) = (&self.taps[phase * length..][..length], &padded[last..][..length]);
            let mut sums = [0.0; LANES];
            for (taps, x) in taps.as_chunks::<LANES>().0.iter().zip(x.as_chunks::<LANES>().0) {
                sums = std::array::from_fn(|lane| sums[lane] + taps[lane] * x[lane]);
            }
            let quarters: [f32; 4] = std::array::from_fn(|at| sums[at] + sums[at + 4] + sums[at + 8] + sums[at + 12]);
            *out = (f64::from(quarters.iter().sum::<f32>()) + mean) as f32;
            let wraps = usize::from(phase + turn >= self.up);
            (last, phase) = (last + stride + wraps, phase + turn - wraps * self.up);
        }
    }
}

impl Stage for Resample {
    fn about() -> About {
        About { transforms: true, ..About::signals("resample", 1) }
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        check.time_input();
        check.positive("rate", self.rate);
        Outline { samples: None, ..check.input.clone() }
    }

    fn work(&self) -> Work<'_> {
        Work::Rows(self)
    }
}

impl RowWise for Resample {
    fn map(&self, mut part: Part, cx: &dyn Context) -> Result<Part> {
        let from = rate(&part.layout)?;
        let [up, down] = fraction(self.rate / from).ok_or_else(|| {
            let message = format!("{} Hz to {from} Hz is no ratio of whole numbers up to {MAX_TERM}", self.rate);
            Problem::new(message).hint("choose a nearby `rate`, or resample in two stages").field("rate")
        })?;
        part.layout.axis = Axis::Time { rate: self.rate };
        if up == down {
            return Ok(part);
        }
        let (channels, resampled) = (part.layout.channels.len(), |samples: usize| (samples * up).div_ceil(down));
        let longest = part.rows.iter().map(|row| resampled(row.samples(&part.layout))).max().unwrap_or(0);
        require_room(&part, part.rows.len(), channels * longest, "rate", "lower `rate`")?;
        let kernel = self.kernel.get_or_init(|| Kernel::new([up, down]));
        assert_eq!([kernel.up, kernel.down], [up, down], "all of a stage's records have one rate");
        for row in &mut part.rows {
            cx.proceed()?;
            let length = resampled(row.samples(&part.layout));
            let mut values = vec![0.0; channels * length];
            cores::for_each(row.channels(&part.layout).zip(values.chunks_mut(length)), |(x, out)| kernel.apply(x, out));
            row.values = values;
        }
        require_finite(part)
    }
}

#[cfg(test)]
mod tests {
    use shmake_core::testing::{Bench, record, stage};

    use super::*;

    #[test]
    fn a_tone_keeps_its_times_and_one_above_the_new_rate_goes() {
        let tone = |hertz: f64, time: f64| (2.0 * PI * hertz * time).sin();
        for (rate, samples) in [(25.0, 251), (64.0, 641), (33.3, 334), (250.0, 2503)] {
            let unwanted = if rate < 100.0 { 1.0 } else { 0.0 };
            let x = (0..1001)
                .map(|at| f64::from(at) / 100.0)
                .map(|t| (9.81 + tone(3.0, t) + unwanted * tone(45.0, t)) as f32);
            let stage = stage::<Resample>(&format!("{{rate: {rate}}}")).unwrap();
            let part = Bench::default().map(&*stage, record("a", 100.0, &[], &[x.collect()])).unwrap();
            let row = &part.rows[0];
            assert_eq!((part.layout.axis, row.end, row.values.len()), (Axis::Time { rate }, 1001, samples));
            let error = |at: usize| (f64::from(row.values[at]) - 9.81 - tone(3.0, at as f64 / rate)).abs();
            assert!((30..samples - 30).all(|at| error(at) < 5e-3), "{rate}");
        }
    }

    #[test]
    fn ratios_are_exact_where_they_can_be() {
        assert_eq!(fraction(48.0 / 44.1), Some([160, 147]));
        assert_eq!(fraction(50.0 / 99.987), Some([50_000, 99_987]));
        assert_eq!(fraction(0.1), Some([1, 10]));
        assert_eq!([fraction(1e-9), fraction(1e300), fraction(1.000_003)], [None; 3]);
    }
}
