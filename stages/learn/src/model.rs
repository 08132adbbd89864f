//! One fold's trained networks or baselines, with all that is needed to apply them to new signals.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use shmake_core::{Context, Data, Packed, Problem, Result, listing};
use shmake_data::Axis;

use crate::archive::Archive;
use crate::baseline::{Baseline, Fit};
use crate::blocks::Extent;
use crate::engine::Engine;
use crate::features::Features;
use crate::head::Head;
use crate::layers::{Design, Layer, Layers};
use crate::network::{Network, Values};
use crate::origin::Origin;
use crate::plan::{Plan, check_settings};
use crate::scaler::{Scaler, require_finite};

/// Raised when a saved model's arrays or header change their meaning.
const FORMAT: u32 = 1;

/// The longest header that the safetensors format allows.
const MAX_HEADER: usize = 100_000_000;

/// Activations that one batch of inference may hold.
const INFERENCE_VALUES: usize = 1 << 25;

/// What a saved model says of itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    format: u32,
    layers: serde_json::Value,
    /// Names, with their units.
    channels: Vec<String>,
    axis: Axis,
    samples: usize,
    #[serde(flatten)]
    head: Head,
    repeats: usize,
    /// A baseline has no layers.
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline: Option<Baseline>,
    /// How a table becomes the channels, if the model takes one.
    #[serde(skip_serializing_if = "Option::is_none")]
    table: Option<Features>,
    /// Only an exported file has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    origin: Option<Origin>,
}

/// A `train` stage's `model` for one fold: a network for each repeat, and their scaler and what they predict.
#[derive(Debug)]
pub struct Model {
    header: Header,
    layers: Layers,
    scaler: Scaler,
    archive: Archive,
}

impl Model {
    /// With no repeat yet.
    pub(crate) fn new(design: &Design, table: Option<Features>, data: &Packed, scaler: &Scaler, head: Head) -> Self {
        let (layers, baseline) = match design {
            Design::Network(layers) => (layers.clone(), None),
            Design::Baseline(baseline) => (Layers(Vec::new()), Some(*baseline)),
        };
        let header = Header {
            format: FORMAT,
            layers: serde_json::to_value(&layers).expect("layers are plain data"),
            channels: data.layout.channels.iter().map(ToString::to_string).collect(),
            axis: data.layout.axis,
            samples: data.samples,
            head,
            repeats: 0,
            baseline,
            table,
            origin: None,
        };
        let mut archive = Archive::default();
        scaler.store(&mut archive);
        Model { header, layers, scaler: scaler.clone(), archive }
    }

    /// Adds the next repeat's network.
    pub(crate) fn push(&mut self, plan: &Plan, values: &Values) {
        values.store(plan, &mut self.archive, &prefix(self.header.repeats));
        self.header.repeats += 1;
    }

    /// Adds the next repeat's baseline.
    pub(crate) fn push_baseline(&mut self, fit: &Fit) {
        fit.store(&mut self.archive, &prefix(self.header.repeats));
        self.header.repeats += 1;
    }

    /// The model as a safetensors file that also says how its rows were made.
    pub fn export(mut self, origin: Origin) -> Result<Vec<u8>> {
        self.header.origin = Some(origin);
        // The header is a string within JSON, beside a line for each array.
        let header = serde_json::to_string(&self.header).and_then(|text| serde_json::to_string(&text));
        if header.expect("a header is plain data").len() > MAX_HEADER / 2 {
            return Err(Problem::new("the list of the records that the model was fitted on is longer than 50 MB")
                .hint("train on fewer and longer records, or apply the model with a `predict` stage in this study")
                .into());
        }
        Ok(self.to_bytes())
    }

    /// How the model's rows were made. Files from before shmake stored that have none.
    pub fn origin(&self) -> Option<&Origin> {
        self.header.origin.as_ref()
    }

    /// The model as a safetensors file.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.archive.to_bytes(&self.header)
    }

    /// Reads what [`Model::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (header, archive) = Archive::from_bytes::<serde_json::Value>(bytes).ok_or_else(damaged)?;
        if let Some(format) = header["format"].as_u64().filter(|&format| format != u64::from(FORMAT)) {
            let message = format!("the model has format {format}, and this shmake reads format {FORMAT}");
            return Err(Problem::new(message).hint("use the release that wrote it, or train it again").into());
        }
        let header: Header = serde_json::from_value(header).map_err(|_| damaged())?;
        let layers = Layers::read(&header.layers.to_string()).filter(|layers| check_settings(&layers.0, "").is_empty());
        let scaler = Scaler::load(&archive, header.channels.len());
        let (layers, scaler) =
            layers.zip(scaler).filter(|_| header.head.outputs() > 0 && header.repeats > 0).ok_or_else(damaged)?;
        Ok(Model { header, layers, scaler, archive })
    }

    pub(crate) fn head(&self) -> &Head {
        &self.header.head
    }

    /// The rows that the model takes of signals or of a table.
    pub(crate) fn rows(&self, input: &Arc<Data>, cx: &dyn Context) -> Result<Arc<Data>> {
        let unlike = |trained, given| {
            let problem = Problem::new(format!("the model was trained on {trained}, but the input is {given}"));
            Err(problem.hint("pass the records through the same stages as the training rows").field("input").into())
        };
        match (&self.header.table, input.layout()) {
            (None, Some(_)) => Ok(input.clone()),
            (Some(features), None) => features.apply(&input.table(None)?, cx),
            (None, None) => unlike("signals", "a table"),
            (Some(_), Some(_)) => unlike("a table", "signals"),
        }
    }

    /// How many networks or baselines the model holds.
    pub fn repeats(&self) -> usize {
        self.header.repeats
    }

    /// How many layers the model's list has; `branches` and `residual` count as one each.
    pub fn layers(&self) -> usize {
        self.layers.0.len()
    }

    /// `[row, feature]`: what the first `layers` layers of one repeat's network give, flat. With 0 that is
    /// the scaled input, and with [`Model::layers`] what the output layer gets.
    pub fn features(
        &self,
        repeat: usize,
        layers: usize,
        data: &Packed,
        rows: &[usize],
        cx: &dyn Context,
    ) -> Result<Vec<f32>> {
        if self.header.baseline.is_some() {
            let problem = Problem::new("the model is a baseline, which has no layers");
            return Err(problem.hint("name a stage that trains a network, or the signals alone").field("input").into());
        }
        let first = self.layers.0.get(..layers);
        let first = first.ok_or_else(|| Problem::new(format!("the model has only {} layers", self.layers())))?;
        self.apply(&Engine::cpu(), (repeat, first, &[]), data, rows, cx)
    }

    /// `[row, output]` of one repeat's network for the given rows.
    pub(crate) fn outputs(
        &self,
        engine: &Engine,
        repeat: usize,
        data: &Packed,
        rows: &[usize],
        cx: &dyn Context,
    ) -> Result<Vec<f32>> {
        self.apply(engine, (repeat, &self.layers.0, &self.head().layers()), data, rows, cx)
    }

    fn apply(
        &self,
        engine: &Engine,
        (repeat, layers, output): (usize, &[Layer], &[Layer]),
        data: &Packed,
        rows: &[usize],
        cx: &dyn Context,
    ) -> Result<Vec<f32>> {
        self.require_layout(data)?;
        require_finite(data, rows.iter().copied(), cx)?;
        if repeat >= self.repeats() {
            return Err(Problem::new(format!("the model has no repeat {repeat}: it holds {}", self.repeats())).into());
        }
        if let Some(baseline) = self.header.baseline {
            let fit = Fit::load(baseline, &self.archive, &prefix(repeat), extent(data), self.head().outputs());
            return fit.ok_or_else(damaged)?.outputs(&self.scaler, data, rows, cx);
        }
        let plan = Plan::new(layers, extent(data), output)?;
        let values = Values::load(&plan, &self.archive, &prefix(repeat)).ok_or_else(damaged)?;
        infer(&Network::new(&plan, engine, &values), &self.scaler, data, rows, cx)
    }

    fn require_layout(&self, data: &Packed) -> Result<()> {
        let Header { channels, axis, samples, .. } = &self.header;
        let names: Vec<String> = data.layout.channels.iter().map(ToString::to_string).collect();
        if (&names, data.layout.axis, data.samples) == (channels, *axis, *samples) {
            return Ok(());
        }
        let describe =
            |names, samples, axis| format!("{samples} samples along {axis} in the channels {}", listing(names));
        let (trained, given) = (describe(channels, samples, axis), describe(&names, &data.samples, &data.layout.axis));
        Err(Problem::new(format!("the model was trained on {trained}, but the input has {given}"))
            .hint("pass the signals through the same stages as the training rows")
            .field("input")
            .into())
    }
}

fn prefix(repeat: usize) -> String {
    format!("repeat{repeat}")
}

fn damaged() -> Problem {
    Problem::new("the file is not a whole shmake model").hint("export it again from its `train` stage")
}

/// The shape of each row of `data`.
pub fn extent(data: &Packed) -> Extent {
    Extent { length: data.samples, channels: data.layout.channels.len() }
}

/// A network's outputs for the given rows, end to end. No row's depend on its neighbours.
pub fn infer(network: &Network, scaler: &Scaler, data: &Packed, rows: &[usize], cx: &dyn Context) -> Result<Vec<f32>> {
    let size = INFERENCE_VALUES / (network.plan.activations + extent(data).values());
    let mut outputs = Vec::new();
    for rows in rows.chunks(size.clamp(1, 128)) {
        cx.proceed()?;
        outputs.extend(network.infer(network.engine.tensor(scaler.batch(data, rows), extent(data).dims(rows.len()))));
    }
    Ok(outputs)
}
