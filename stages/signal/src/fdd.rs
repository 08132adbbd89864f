mod spectrum;
#[cfg(test)]
mod tests;

use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{About, Check, Context, Outline, Problem, Result, RowWise, Stage, Work, cores, count};
use shmake_data::{Axis, Channel, Layout, Part};

use crate::rows::{common_unit, rate, require_room, require_samples};
use spectrum::Welch;

const MAX_NFFT: usize = 1 << 24;

/// Frequency domain decomposition: the largest singular values of the cross-spectral density matrix,
/// line by line.
///
/// The density is one-sided and averaged over segments whose mean is removed, as `scipy.signal.csd`
/// defines it. The result has the channels `sv1`, `sv2`, ... along frequency, in the input's unit
/// squared per hertz. With one channel it is the power spectral density.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Fdd {
    /// Samples in a segment.
    segment: usize,
    /// The share of a segment that the next one repeats, rounded down to whole samples.
    #[serde(default = "half")]
    overlap: f64,
    /// The weights on a segment's samples.
    #[serde(default)]
    window: Taper,
    /// What the exponential window has fallen to at the end of a segment.
    #[serde(default = "hundredth")]
    decay: f64,
    /// The length that segments are padded to with zeros. `segment`, if left out.
    nfft: Option<usize>,
    /// How many singular values to keep.
    #[serde(default = "one")]
    singular_values: usize,
    /// The lowest and highest frequency to keep, in hertz, both included. All lines, if left out.
    band: Option<[f64; 2]>,
    /// Planned once for all records.
    #[serde(skip)]
    welch: OnceLock<Welch>,
}

fn half() -> f64 {
    0.5
}

fn hundredth() -> f64 {
    0.01
}

fn one() -> usize {
    1
}

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Taper {
    /// For ambient vibration. It flattens an impact near the start of a segment.
    #[default]
    Hann,
    /// Equal weights, for an impact that dies away within the segment.
    Boxcar,
    /// Falls from 1 at the first sample, for an impact that does not.
    Exponential,
}

impl Stage for Fdd {
    fn about() -> About {
        About { transforms: true, ..About::signals("fdd", 1) }
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        check.time_input();
        check.require((2..=MAX_NFFT).contains(&self.segment), "segment", &format!("be from 2 to {MAX_NFFT}"));
        let padded = self.nfft.is_none_or(|nfft| (self.segment..=MAX_NFFT).contains(&nfft));
        check.require(padded, "nfft", &format!("be from `segment` to {MAX_NFFT}"));
        self.nfft = Some(self.nfft());
        check.require((0.0..1.0).contains(&self.overlap), "overlap", "be a share from 0 to below 1, such as 0.5");
        check.require(self.decay > 0.0 && self.decay < 1.0, "decay", "be above 0 and below 1");
        if self.window != Taper::Exponential {
            check.unused("decay", "unless `window` is `exponential`");
        }
        check.positive("singular_values", self.singular_values);
        let ordered = self.band.is_none_or(|[low, high]| 0.0 <= low && low < high);
        check.require(ordered, "band", "be a low frequency, then a higher one");
        if let Some(samples) = check.input.samples {
            check.require(self.segment <= samples, "segment", &format!("be at most the input's {samples} samples"));
        }
        check.problems.extend(check.input.channels.and_then(|channels| self.require_channels(channels).err()));
        let samples = self.band.is_none().then(|| self.nfft() / 2 + 1);
        Outline { channels: Some(self.singular_values), samples, time: Some(false), ..check.input.clone() }
    }

    fn work(&self) -> Work<'_> {
        Work::Rows(self)
    }
}

impl Fdd {
    fn nfft(&self) -> usize {
        self.nfft.unwrap_or(self.segment)
    }

    fn require_channels(&self, channels: usize) -> std::result::Result<(), Problem> {
        if self.singular_values <= channels {
            return Ok(());
        }
        let message = format!("`singular_values` must be at most the input's {}", count(channels, "channel"));
        Err(Problem::new(message).field("singular_values"))
    }

    fn plan(&self) -> Welch {
        let weight = |at: usize| {
            let along = at as f64 / self.segment as f64;
            match self.window {
                Taper::Hann => 0.5 - 0.5 * (TAU * along).cos(),
                Taper::Boxcar => 1.0,
                Taper::Exponential => self.decay.powf(along),
            }
        };
        // The margin keeps 0.29 * 100 from rounding down to 28.
        let repeated = ((self.overlap * self.segment as f64 + 1e-9) as usize).min(self.segment - 1);
        Welch::new((0..self.segment).map(|at| weight(at) as f32).collect(), self.segment - repeated, self.nfft())
    }

    /// The lines in the band, when they are `step` hertz apart.
    fn lines(&self, step: f64) -> Result<Range<usize>> {
        let last = self.nfft() / 2;
        let Some([low, high]) = self.band else { return Ok(0..last + 1) };
        let lines = (low / step - 1e-9).ceil() as usize..((high / step + 1e-9) as usize).min(last) + 1;
        if lines.is_empty() {
            let hint = format!("lines run from 0 to {} Hz in steps of {step} Hz", last as f64 * step);
            return Err(Problem::new("`band` holds no frequency line").hint(hint).field("band").into());
        }
        Ok(lines)
    }
}

impl RowWise for Fdd {
    fn map(&self, part: Part, cx: &dyn Context) -> Result<Part> {
        let (rate, wanted) = (rate(&part.layout)?, self.singular_values);
        let step = rate / self.nfft() as f64;
        let lines = self.lines(step)?;
        self.require_channels(part.layout.channels.len())?;
        require_room(&part, part.rows.len(), wanted * lines.len(), "nfft", "lower `nfft`, or give a `band`")?;
        let welch = self.welch.get_or_init(|| self.plan());

        let rows = cores::try_map(part.rows.len(), |at| {
            let row = &part.rows[at];
            require_samples(&part, row, self.segment, "segment")?;
            let segments = welch.segments(row.samples(&part.layout));
            if segments < wanted {
                cx.caution(
                    "rows have fewer segments than `singular_values`, so the last values are 0; shorten `segment`",
                );
            } else if segments == 1 && part.layout.channels.len() > 1 {
                cx.caution(
                    "with a single segment nothing is averaged: the first singular value is the sum of the \
                     channels' spectra, and does not tell close modes apart",
                );
            }
            let channels: Vec<&[f32]> = row.channels(&part.layout).collect();
            let values = match wanted {
                1 => welch.singular_values::<f32>(&channels, rate, lines.clone(), wanted, cx)?,
                _ => welch.singular_values::<f64>(&channels, rate, lines.clone(), wanted, cx)?,
            };
            if values.iter().any(|value| value.is_infinite()) {
                let problem =
                    Problem::new(format!("the spectrum of `{}` is too large for 32-bit numbers", part.record));
                return Err(problem
                    .hint("look for a placeholder such as 1e30 in the record, or `normalize` it")
                    .into());
            }
            Ok(row.with_values(values))
        })?;

        let unit = match common_unit(&part.layout) {
            "" => String::new(),
            unit => format!("({unit})^2/Hz"),
        };
        let channels = (1..=wanted).map(|rank| Channel::new(format!("sv{rank}"), &unit)).collect();
        let axis = Axis::Frequency { first: lines.start as f64 * step, step };
        Ok(Part { layout: Layout { channels, axis, ..part.layout }, rows, ..part })
    }
}
