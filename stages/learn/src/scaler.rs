//! Per-channel scaling fitted on training rows, and the batches that go through it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{Context, Packed, Problem, Result, cores};
use shmake_kernels::buffer::Buffer;
use shmake_kernels::norm::Moments;
use shmake_kernels::transpose;

use crate::archive::Archive;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Scale {
    /// To mean 0 and standard deviation 1.
    #[default]
    Zscore,
    /// From the smallest and largest value to 0 and 1.
    Minmax,
    /// The values as they are.
    None,
}

/// Maps each channel by `(x - offset) * factor`. A constant channel keeps a factor of 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Scaler {
    offset: Vec<f32>,
    factor: Vec<f32>,
}

/// Each channel's moments, and its smallest and largest value.
struct Spread(Moments, Vec<[f32; 2]>);

impl Spread {
    fn of(row: &[f32], samples: usize) -> Self {
        let mut spread = Spread(Moments { count: samples as f64, mean: Vec::new(), squares: Vec::new() }, Vec::new());
        for channel in row.chunks_exact(samples) {
            let mean = fold(channel, 0.0, |sum, x| sum + f64::from(x)).iter().sum::<f64>() / samples as f64;
            spread.0.mean.push(mean);
            spread.0.squares.push(fold(channel, 0.0, |sum, x| sum + (f64::from(x) - mean).powi(2)).iter().sum());
            spread.1.push([
                fold(channel, channel[0], f32::min).into_iter().fold(channel[0], f32::min),
                fold(channel, channel[0], f32::max).into_iter().fold(channel[0], f32::max),
            ]);
        }
        spread
    }

    fn merge(self, other: Self) -> Self {
        let ends = self.1.iter().zip(other.1).map(|(a, b)| [a[0].min(b[0]), a[1].max(b[1])]);
        Spread(self.0.merge(other.0), ends.collect())
    }
}

/// Folds every eighth value into a result of its own, so that no step waits for the one before.
fn fold<T: Copy>(values: &[f32], start: T, step: impl Fn(T, f32) -> T) -> [T; 8] {
    let (whole, rest) = values.as_chunks::<8>();
    let mut results = whole.iter().fold([start; 8], |results, x| std::array::from_fn(|i| step(results[i], x[i])));
    results.iter_mut().zip(rest).for_each(|(result, &x)| *result = step(*result, x));
    results
}

impl Scaler {
    /// `rows` is not empty, and its values are finite.
    pub fn fit(scale: Scale, data: &Packed, rows: &[usize], cx: &dyn Context) -> Result<Self> {
        let channels = data.layout.channels.len();
        if scale == Scale::None {
            return Ok(Scaler { offset: vec![0.0; channels], factor: vec![1.0; channels] });
        }
        let groups: Vec<&[usize]> = rows.chunks(64).collect();
        let spreads = cores::try_map(groups.len(), |group| {
            cx.proceed()?;
            Ok(groups[group].iter().map(|&row| Spread::of(data.row(row), data.samples)).reduce(Spread::merge))
        })?;
        let Spread(moments, ends) = spreads.into_iter().flatten().reduce(Spread::merge).expect("there are rows");
        let fit = |(channel, &[low, high]): (usize, &[f32; 2])| {
            let (offset, width) = match scale {
                Scale::Zscore => (moments.mean[channel] as f32, (moments.squares[channel] / moments.count).sqrt()),
                _ => (low, f64::from(high) - f64::from(low)),
            };
            let factor = (1.0 / width) as f32;
            (offset, if low < high && factor.is_finite() { factor } else { 1.0 })
        };
        let (offset, factor) = ends.iter().enumerate().map(fit).unzip();
        Ok(Scaler { offset, factor })
    }

    pub fn store(&self, archive: &mut Archive) {
        archive.put("scaler.offset".into(), &[self.offset.len()], &self.offset);
        archive.put("scaler.factor".into(), &[self.factor.len()], &self.factor);
    }

    pub fn load(archive: &Archive, channels: usize) -> Option<Self> {
        let read = |name| archive.get(name, &[channels]).map(<[f32]>::to_vec);
        Some(Scaler { offset: read("scaler.offset")?, factor: read("scaler.factor")? })
    }

    /// One channel of one row, scaled.
    pub fn channel<'a>(&self, data: &'a Packed, row: usize, channel: usize) -> impl Iterator<Item = f32> + use<'a> {
        let (offset, factor) = (self.offset[channel], self.factor[channel]);
        data.row(row)[channel * data.samples..][..data.samples].iter().map(move |x| (x - offset) * factor)
    }

    /// The given rows, scaled, as `[row, sample, channel]`.
    pub fn batch(&self, data: &Packed, rows: &[usize]) -> Buffer {
        let (channels, samples) = (self.offset.len(), data.samples);
        let mut batch = Buffer::stale(rows.len() * channels * samples);
        let mut scratch = (channels > 1).then(|| Buffer::stale(channels * samples));
        for (&row, out) in rows.iter().zip(batch.chunks_exact_mut(channels * samples)) {
            let scaled = scratch.as_deref_mut().unwrap_or(out).chunks_exact_mut(samples);
            for (channel, to) in scaled.enumerate() {
                to.iter_mut().zip(self.channel(data, row, channel)).for_each(|(to, x)| *to = x);
            }
            if let Some(scaled) = &scratch {
                transpose(scaled, samples, out, channels, [channels, samples]);
            }
        }
        batch
    }
}

/// Fails on the first of `rows` that holds a NaN or an infinity.
pub fn require_finite(data: &Packed, rows: impl IntoIterator<Item = usize>, cx: &dyn Context) -> Result<()> {
    for row in rows.into_iter().take_while(|_| !data.is_finite()) {
        cx.proceed()?;
        if !data.row(row).iter().fold(true, |all, x| all & x.is_finite()) {
            let (record, start, end) = data.lineage(row);
            return Err(Problem::new(format!(
                "samples {start} to {end} of `{record}` hold a value that is not finite"
            ))
            .hint("mend the stage that made it, or leave the record out with `select`")
            .field("input")
            .into());
        }
    }
    Ok(())
}
