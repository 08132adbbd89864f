//! The models that are no networks: features of a row, and a linear map of them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_baseline::{Linear, Rocket, STATISTICS, channel_stats};
use shmake_core::{Check, Context, Packed, Problem, Result, cores};

use crate::archive::Archive;
use crate::blocks::Extent;
use crate::scaler::Scaler;

/// The fields of `train` that only a network has a use for, then two more that a trivial baseline has none for.
const IDLE: [&str; 13] = [
    "output",
    "init",
    "epochs",
    "batch",
    "optimizer",
    "learning_rate",
    "l2",
    "noise",
    "patience",
    "plateau",
    "device",
    "scale",
    "repeats",
];

const MAX_REPEATS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Baseline {
    Majority,
    ChannelStats,
    Minirocket,
}

impl Baseline {
    pub fn named(model: &str) -> Option<Self> {
        serde_json::from_value(model.into()).ok()
    }

    /// Whether it cannot see vibration, so that a network which does no better has shown nothing.
    pub fn is_trivial(self) -> bool {
        self != Baseline::Minirocket
    }

    /// The fields of `train` that have no effect on it.
    pub fn idle_fields(self) -> &'static [&'static str] {
        &IDLE[..IDLE.len() - if self.is_trivial() { 0 } else { 2 }]
    }

    pub(crate) fn check(self, repeats: usize, check: &mut Check) {
        self.idle_fields().iter().for_each(|field| check.unused(field, "on this baseline"));
        check.require(repeats <= MAX_REPEATS, "repeats", &format!("be at most {MAX_REPEATS} for a baseline"));
        check.problems.extend(check.input.samples.and_then(|samples| self.require_length(samples).err()));
    }

    pub(crate) fn require_length(self, samples: usize) -> std::result::Result<(), Problem> {
        if self.is_trivial() || Rocket::SAMPLES.contains(&samples) {
            return Ok(());
        }
        let (least, most) = Rocket::SAMPLES.into_inner();
        Err(Problem::new(format!("`minirocket` takes rows of {least} to {most} samples, and these have {samples}"))
            .hint("for a table or a few values use `channel-stats` or `bpnn`; cut long rows with `window`")
            .field("model"))
    }

    /// Features of a row with so many channels.
    pub(crate) fn width(self, channels: usize) -> usize {
        match self {
            Baseline::Majority => 0,
            Baseline::ChannelStats => STATISTICS * channels,
            Baseline::Minirocket => Rocket::FEATURES,
        }
    }

    /// About how many bytes a fit holds: the features of all rows, and a few copies of the ridge's equations.
    pub(crate) fn memory(self, input_bytes: u64, row_values: Option<usize>) -> u64 {
        let rows = input_bytes / 4 / row_values.unwrap_or(256).max(1) as u64;
        let width = if self.is_trivial() { 0 } else { Rocket::FEATURES as u64 };
        input_bytes / 16 + (4 * rows * width).min(4 << 30) + 24 * rows.min(width).pow(2)
    }
}

/// What a baseline makes of a row: MiniRocket's features, or else the channels' statistics, or nothing.
pub struct Transform(pub Option<Rocket>);

impl Transform {
    pub fn write(&self, scaler: &Scaler, data: &Packed, row: usize, out: &mut [f32]) {
        match &self.0 {
            Some(rocket) => {
                let mut scaled = Vec::with_capacity(data.row(row).len());
                (0..data.layout.channels.len()).for_each(|channel| scaled.extend(scaler.channel(data, row, channel)));
                rocket.transform(&scaled, out);
            }
            None if out.is_empty() => {}
            None => {
                let width = out.len();
                let all = data.statistics.get_or_init(|| {
                    let mut all = vec![0.0; data.index.rows.len() * width];
                    let rows = all.chunks_exact_mut(width).enumerate();
                    rows.for_each(|(row, out)| channel_stats(data.row(row), data.samples, out));
                    all
                });
                out.copy_from_slice(&all[row * width..][..width]);
            }
        }
    }
}

/// One repeat of a baseline, fitted.
pub struct Fit {
    pub transform: Transform,
    pub linear: Linear,
}

impl Fit {
    pub fn store(&self, archive: &mut Archive, prefix: &str) {
        let Linear { offset, weights, bias } = &self.linear;
        archive.put(format!("{prefix}.linear.bias"), &[bias.len()], bias);
        if !offset.is_empty() {
            archive.put(format!("{prefix}.linear.offset"), &[offset.len()], offset);
            archive.put(format!("{prefix}.linear.weight"), &[bias.len(), offset.len()], weights);
        }
        if let Some([kernels, biases]) = self.transform.0.as_ref().map(Rocket::to_arrays) {
            archive.put(
                format!("{prefix}.rocket.kernels"),
                &[kernels.len() / Rocket::COLUMNS, Rocket::COLUMNS],
                &kernels,
            );
            archive.put(format!("{prefix}.rocket.biases"), &[biases.len()], &biases);
        }
    }

    pub fn load(baseline: Baseline, archive: &Archive, prefix: &str, row: Extent, outputs: usize) -> Option<Self> {
        let linear = |name: &str, dims: &[usize]| match dims.contains(&0) {
            true => Some(Vec::new()),
            false => archive.get(&format!("{prefix}.linear.{name}"), dims).map(<[f32]>::to_vec),
        };
        let rocket = |name: &str| archive.get_any(&format!("{prefix}.rocket.{name}"));
        let rocket = match baseline {
            Baseline::Minirocket => {
                Some(Rocket::from_arrays([rocket("kernels")?, rocket("biases")?], [row.channels, row.length])?)
            }
            _ => None,
        };
        let width = baseline.width(row.channels);
        let linear = Linear {
            offset: linear("offset", &[width])?,
            weights: linear("weight", &[outputs, width])?,
            bias: linear("bias", &[outputs])?,
        };
        Some(Fit { transform: Transform(rocket), linear })
    }

    /// `[row, output]`.
    pub fn outputs(&self, scaler: &Scaler, data: &Packed, rows: &[usize], cx: &dyn Context) -> Result<Vec<f32>> {
        let outputs = cores::try_map(rows.len(), |at| {
            cx.proceed()?;
            let mut features = vec![0.0; self.linear.offset.len()];
            self.transform.write(scaler, data, rows[at], &mut features);
            Ok(Vec::from_iter(self.linear.apply(&features)))
        })?;
        Ok(outputs.concat())
    }
}
