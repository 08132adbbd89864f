use std::f64::consts::PI;

use num_complex::Complex64;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{About, Check, Context, Outline, Problem, Result, RowWise, Stage, Work, cores};
use shmake_data::Part;

use crate::rows::{rate, require_finite};

const MAX_ORDER: usize = 20;
/// Channels that are filtered side by side, since each sample of one must wait for the last.
const LANES: usize = 4;

/// A Butterworth filter, run forwards and backwards so that it shifts no phase.
///
/// `low` alone makes a high-pass filter and `high` alone a low-pass one. Half the amplitude passes at an edge. It is
/// `scipy.signal.sosfiltfilt` of `butter`: each row is filtered on its own, continued at its ends by its reflection
/// through them.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Filter {
    /// The lower edge of the pass band, in hertz.
    low: Option<f64>,
    /// Its upper edge, in hertz.
    high: Option<f64>,
    /// The order of one pass, at each edge.
    #[serde(default = "four")]
    order: usize,
    /// Whether to remove the band from `low` to `high` instead, as for mains hum.
    #[serde(default)]
    stop: bool,
}

fn four() -> usize {
    4
}

/// `(b0 + b1/z + b2/z²) / (1 + a1/z + a2/z²)`.
struct Section {
    b: [f64; 3],
    a: [f64; 2],
}

impl Stage for Filter {
    fn about() -> About {
        About { transforms: true, ..About::signals("filter", 1) }
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        check.time_input();
        if self.low.is_none() && self.high.is_none() {
            check.problem(Problem::new("this `filter` passes everything").hint("give `low`, `high` or both"));
        }
        check.require(self.low.is_none_or(|low| low > 0.0), "low", "be above 0, or left out for a low-pass filter");
        let lowest = self.low.unwrap_or(0.0);
        check.require(self.high.is_none_or(|high| high > lowest), "high", "be above 0 and above `low`");
        check.require((1..=MAX_ORDER).contains(&self.order), "order", &format!("be from 1 to {MAX_ORDER}"));
        check.require(!self.stop || self.low.and(self.high).is_some(), "stop", "come with both `low` and `high`");
        check.input.clone()
    }

    fn work(&self) -> Work<'_> {
        Work::Rows(self)
    }

    fn memory(&self, input_bytes: u64) -> u64 {
        10 * input_bytes
    }
}

impl Filter {
    /// The analogue prototype's poles, moved to the band and through the bilinear transform `z = (1 + s) / (1 - s)`.
    fn design(&self, rate: f64) -> Vec<Section> {
        let [low, high] = [self.low, self.high].map(|edge| edge.map(|hertz| (PI * hertz / rate).tan()));
        let digital = |s: Complex64| (1.0 + s) / (1.0 - s);
        // A section's two zeros and, if it has one pole, its one; and a point where the gain is 1.
        let (zeros, zero, passed) = match (low, high) {
            (None, _) => ([1.0, 2.0, 1.0], [1.0, 1.0, 0.0], Complex64::ONE),
            (_, None) => ([1.0, -2.0, 1.0], [1.0, -1.0, 0.0], -Complex64::ONE),
            (Some(low), Some(high)) => match digital(Complex64::I * (low * high).sqrt()) {
                centre if self.stop => ([1.0, -2.0 * centre.re, 1.0], [0.0; 3], Complex64::ONE),
                centre => ([1.0, 0.0, -1.0], [0.0; 3], centre),
            },
        };
        let section = |poles: &[Complex64]| {
            let (b, a) = match poles.iter().map(|&pole| digital(pole)).collect::<Vec<_>>()[..] {
                [p, q] => (zeros, [-(p + q).re, (p * q).re]),
                ref lone => (zero, [-lone[0].re, 0.0]),
            };
            let gain = (b[0] + (b[1] + b[2] / passed) / passed) / (1.0 + (a[0] + a[1] / passed) / passed);
            Section { b: b.map(|b| b / gain.norm()), a }
        };
        let mut sections = Vec::new();
        for at in (0..self.order.div_ceil(2)).rev() {
            let pole = Complex64::cis(PI / 2.0 + PI * (at as f64 + 0.5) / self.order as f64);
            let is_real = 2 * at + 1 == self.order;
            // The prototype's poles are each other's inverses, so high-pass and stop filters share them.
            if let Some((low, high)) = low.zip(high) {
                let half = pole * (high - low) / 2.0;
                let both = [1.0, -1.0].map(|sign| half + sign * (half * half - low * high).sqrt());
                match is_real {
                    true => sections.push(section(&both)),
                    false => sections.extend(both.map(|pole| section(&[pole, pole.conj()]))),
                }
            } else {
                let pole = pole * low.or(high).expect("there is an edge");
                sections.push(section(&[pole, pole.conj()][..if is_real { 1 } else { 2 }]));
            }
        }
        sections
    }
}

/// One pass, in transposed direct form II, as if the first sample had always been there.
fn pass(sections: &[Section], samples: &mut [[f64; LANES]]) {
    let mut level = samples[0];
    let settled = |Section { b, a }: &Section| {
        let (x, gain) = (level, (b[0] + b[1] + b[2]) / (1.0 + a[0] + a[1]));
        level = x.map(|x| x * gain);
        [x.map(|x| x * (gain - b[0])), x.map(|x| x * (b[2] - a[1] * gain))]
    };
    let mut states: Vec<[[f64; LANES]; 2]> = sections.iter().map(settled).collect();
    for sample in samples {
        let mut x = *sample;
        for (Section { b, a }, [first, second]) in sections.iter().zip(&mut states) {
            let y: [f64; LANES] = std::array::from_fn(|at| b[0] * x[at] + first[at]);
            *first = std::array::from_fn(|at| b[1] * x[at] + second[at] - a[0] * y[at]);
            // The constant, which single precision cannot hold, keeps silence from decaying into slow subnormals.
            *second = std::array::from_fn(|at| b[2] * x[at] + 1e-200 - a[1] * y[at]);
            x = y;
        }
        *sample = x;
    }
}

/// Filters up to [`LANES`] channels of `length` samples, each continued by `pad` at both ends.
fn both_ways(sections: &[Section], channels: &mut [f32], length: usize, pad: usize) {
    let mut samples = vec![[0.0; LANES]; length + 2 * pad];
    for (lane, x) in channels.chunks(length).enumerate() {
        let reflected = |end: usize, at: usize| 2.0 * f64::from(x[end]) - f64::from(x[at]);
        let before = (1..=pad).rev().map(|at| reflected(0, at));
        let after = (1..=pad).map(|at| reflected(length - 1, length - 1 - at));
        let padded = before.chain(x.iter().map(|&x| x.into())).chain(after);
        padded.enumerate().for_each(|(at, x)| samples[at][lane] = x);
    }
    pass(sections, &mut samples);
    samples.reverse();
    pass(sections, &mut samples);
    for (lane, x) in channels.chunks_mut(length).enumerate() {
        x.iter_mut().zip(samples.iter().rev().skip(pad)).for_each(|(x, sample)| *x = sample[lane] as f32);
    }
}

impl RowWise for Filter {
    fn map(&self, mut part: Part, cx: &dyn Context) -> Result<Part> {
        let rate = rate(&part.layout)?;
        for (field, edge) in [("low", self.low), ("high", self.high)] {
            if let Some(edge) = edge.filter(|edge| !(1e-6 * rate..rate / 2.0).contains(edge)) {
                let message =
                    format!("`{field}` is {edge} Hz, and must lie from {} to below {} Hz", rate / 1e6, rate / 2.0);
                let hint = format!("the rate is {rate} Hz; change `{field}`, or leave it out");
                return Err(Problem::new(message).hint(hint).field(field).into());
            }
        }
        let (sections, poles) = (self.design(rate), self.order * (self.low.iter().chain(&self.high).count()));
        let pad = 3 * (poles + 1);
        // The slowest pole's time constant, in samples.
        let memory = sections.iter().map(|section| -2.0 / section.a[1].abs().ln()).fold(0.0, f64::max);
        for row in &mut part.rows {
            cx.proceed()?;
            let length = row.samples(&part.layout);
            if length <= pad {
                let message =
                    format!("`{}` has a row of {length} samples, and this filter needs over {pad}", part.record);
                return Err(Problem::new(message)
                    .hint("lower `order`, or filter before `window`")
                    .field("order")
                    .into());
            }
            if 4.0 * memory > length as f64 {
                cx.caution("the filter rings for much of a row, so its ends distort it; filter longer rows");
            }
            cores::for_each(row.values.chunks_mut(LANES * length), |x| both_ways(&sections, x, length, pad));
        }
        require_finite(part)
    }
}

#[cfg(test)]
mod tests {
    use shmake_core::testing::{Bench, record, stage};

    use super::*;

    fn map(yaml: &str, channels: &[Vec<f32>]) -> Result<Part> {
        Bench::default().map(&*stage::<Filter>(yaml).unwrap(), record("a", 100.0, &[], channels))
    }

    #[test]
    fn tones_come_out_in_phase_with_butterworths_gain() {
        let tones = [2.0, 9.0, 14.0, 20.0, 33.0];
        let channels = tones.map(|f| (0..1000).map(|at| (0.02 * PI * f * f64::from(at)).sin() as f32).collect());
        let [low, high] = [9.0, 20.0].map(|f: f64| (PI * f / 100.0).tan());
        let band = |w: f64| (w * w - low * high) / (w * (high - low));
        let cases: [(&str, &dyn Fn(f64) -> f64); 4] = [
            ("high: 20", &|w| w / high),
            ("low: 9", &|w| low / w),
            ("low: 9, high: 20", &band),
            ("low: 9, high: 20, stop: true", &|w| 1.0 / band(w)),
        ];
        for ((edges, prototype), order) in cases.iter().flat_map(|case| [1, 4, 7].map(|order| (case, order))) {
            let part = map(&format!("{{{edges}, order: {order}}}"), &channels).unwrap();
            for ((f, x), y) in tones.iter().zip(&channels).zip(part.rows[0].channels(&part.layout)) {
                let gain = 1.0 / (1.0 + prototype((PI * f / 100.0).tan()).powi(2 * order)) as f32;
                assert!((400..600).all(|at| (y[at] - gain * x[at]).abs() < 1e-5), "{edges}, {order}, {f} Hz");
            }
        }
    }

    #[test]
    fn an_edge_beyond_half_the_rate_and_a_short_row_are_named() {
        assert!(map("{high: 50}", &[vec![0.0; 99]]).unwrap_err().to_string().contains("to below 50 Hz"));
        assert!(map("{high: 5}", &[vec![0.0; 15]]).unwrap_err().to_string().contains("needs over 15"));
    }
}
