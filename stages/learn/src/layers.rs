//! Layer lists as a study writes them, and the presets, which are such lists.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize, Serializer};
use shmake_core::{Label, Shape, tree};

use crate::baseline::Baseline;

/// A preset, a baseline or a list of layers. The output layer is added from the target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, from = "Shape<Preset, Vec<Layer>, Layer>")]
pub enum Design {
    Network(Layers),
    Baseline(Baseline),
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Layers(pub Vec<Layer>);

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Preset {
    /// Three narrow convolutions with pooling and two dense layers, for one long channel.
    CaissonCnn,
    /// Three convolutions of 32 to 128 filters and a dense layer, for short windows.
    Cnn,
    /// Three branches with kernels of 1, 2 and 4, for short windows of many channels.
    Mscnn,
    /// `mscnn` with class-token attention over its steps.
    MscnnMha,
    /// Four branches with first kernels of 2 to 128, for at least 256 samples.
    MsffCnn,
    /// One hidden layer of 16 logistic units, for a few features such as those of `sdc`.
    Bpnn,
    /// A baseline that ignores its input: the commonest class, or the mean of a regression's targets.
    Majority,
    /// A baseline: ridge regression on each channel's mean, standard deviation, lowest and highest value.
    ChannelStats,
    /// A strong baseline: ridge regression on 9,996 features from fixed convolutions, for at least 9 samples.
    Minirocket,
}

impl From<Shape<Preset, Vec<Layer>, Layer>> for Design {
    fn from(written: Shape<Preset, Vec<Layer>, Layer>) -> Self {
        let yaml = match written {
            Shape::List(layers) => return Design::Network(Layers(layers)),
            Shape::Map(layer) => return Design::Network(Layers(vec![layer])),
            Shape::Scalar(Preset::Majority) => return Design::Baseline(Baseline::Majority),
            Shape::Scalar(Preset::ChannelStats) => return Design::Baseline(Baseline::ChannelStats),
            Shape::Scalar(Preset::Minirocket) => return Design::Baseline(Baseline::Minirocket),
            Shape::Scalar(Preset::CaissonCnn) => include_str!("../presets/caisson-cnn.yaml"),
            Shape::Scalar(Preset::Cnn) => include_str!("../presets/cnn.yaml"),
            Shape::Scalar(Preset::Mscnn) => include_str!("../presets/mscnn.yaml"),
            Shape::Scalar(Preset::MscnnMha) => include_str!("../presets/mscnn-mha.yaml"),
            Shape::Scalar(Preset::MsffCnn) => include_str!("../presets/msff-cnn.yaml"),
            Shape::Scalar(Preset::Bpnn) => include_str!("../presets/bpnn.yaml"),
        };
        Design::Network(Layers::read(yaml).expect("a preset is a list of layers"))
    }
}

impl Design {
    pub fn is_trivial(&self) -> bool {
        matches!(self, Design::Baseline(baseline) if baseline.is_trivial())
    }
}

impl Layers {
    /// Reads YAML, or the JSON that layers serialise to.
    pub fn read(text: &str) -> Option<Self> {
        match tree::read(&tree::parse(text).ok()?).ok()? {
            Design::Network(layers) => Some(layers),
            Design::Baseline(_) => None,
        }
    }
}

/// One layer. It maps `[steps, channels]` to `[steps, channels]`; values with one step are flat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[expect(clippy::enum_variant_names, reason = "`layer-norm` is what the field calls it")]
pub enum Layer {
    /// Convolution along the steps, with a bias.
    Conv(Conv),
    /// Brings each channel to mean 0 and variance 1 over the batch, then applies a gain and a bias.
    BatchNorm,
    /// Brings each step to mean 0 and variance 1 over its channels, then applies a gain and a bias.
    LayerNorm,
    /// `max(x, 0)`.
    Relu,
    /// Multiplies negative values by this slope, 0.01 unless told.
    LeakyRelu(Slope),
    /// `1 / (1 + exp(-x))`.
    Sigmoid,
    /// The largest value of each window.
    MaxPool(Pool),
    /// The mean of each window.
    AveragePool(Pool),
    /// The largest value of each channel; the result is flat.
    GlobalMaxPool,
    /// The mean of each channel; the result is flat.
    GlobalAveragePool,
    /// Sets this share of the values to zero while training, and scales up the rest.
    Dropout(f64),
    /// Lays all steps end to end.
    Flatten,
    /// A fully connected layer with this many units, on flat values.
    Dense(usize),
    /// Lists of layers that each take the input; their channels are joined.
    Branches(Vec<Vec<Layer>>),
    /// Adds the input to the output of these layers.
    Residual(Vec<Layer>),
    /// A learned class token attends to itself and to every step; gives the token plus what it read, flat.
    Attention(Attention),
}

impl Layer {
    /// The name that a study uses.
    pub fn name(&self) -> String {
        match serde_json::to_value(self) {
            Ok(serde_json::Value::String(name)) => name,
            Ok(serde_json::Value::Object(entry)) => entry.keys().cloned().collect(),
            _ => unreachable!("a layer serialises to its name or to a mapping of its name"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Conv {
    /// Channels of the output.
    pub filters: usize,
    /// Steps that each filter reads.
    pub kernel: usize,
    /// Steps from one output to the next.
    #[serde(default = "one")]
    pub stride: usize,
    /// Steps between the taps of a filter.
    #[serde(default = "one")]
    pub dilation: usize,
    /// Zeros added at each end, or `same` for as many outputs as `steps / stride`, rounded up.
    #[serde(default)]
    pub padding: Padding,
}

pub fn one() -> usize {
    1
}

/// A window's size, or a mapping.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Shape<usize, usize, PoolFields>")]
pub struct Pool {
    pub size: usize,
    pub stride: usize,
    pub padding: Padding,
}

#[derive(Deserialize, JsonSchema)]
struct PoolFields {
    /// Steps in a window.
    size: usize,
    /// Steps from one window to the next; `size` unless told.
    stride: Option<usize>,
    /// Steps added at each end, or `same`. They never win and are not counted.
    #[serde(default)]
    padding: Padding,
}

impl From<Shape<usize, usize, PoolFields>> for Pool {
    fn from(written: Shape<usize, usize, PoolFields>) -> Self {
        match written {
            Shape::Scalar(size) | Shape::List(size) => Pool { size, stride: size, padding: Padding::default() },
            Shape::Map(PoolFields { size, stride, padding }) => Pool { size, stride: stride.unwrap_or(size), padding },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Option<f64>")]
pub struct Slope(pub f64);

impl From<Option<f64>> for Slope {
    fn from(written: Option<f64>) -> Self {
        Slope(written.unwrap_or(0.01))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attention {
    /// Number of heads.
    pub heads: usize,
    /// Width of each head's query, keys and values.
    pub size: usize,
    /// The share of attention weights set to zero while training.
    #[serde(default)]
    pub dropout: f64,
}

/// A word that may stand in place of a number.
pub trait Word {
    const WORD: &str;
}

/// A whole number, or one word.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Label", bound = "W: Word + Default")]
pub enum CountOr<W> {
    Count(usize),
    Word(W),
}

impl<W: Word + Default> TryFrom<Label> for CountOr<W> {
    type Error = String;

    fn try_from(text: Label) -> Result<Self, String> {
        match text.parse::<f64>() {
            Ok(count) if count >= 0.0 && count.fract() == 0.0 => Ok(CountOr::Count(count as usize)),
            _ if &*text == W::WORD => Ok(CountOr::Word(W::default())),
            _ => Err(format!("expected a whole number or `{}`, found `{text}`", W::WORD)),
        }
    }
}

impl<W: Word> Serialize for CountOr<W> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            CountOr::Count(count) => count.serialize(serializer),
            CountOr::Word(_) => W::WORD.serialize(serializer),
        }
    }
}

impl<W: Word> JsonSchema for CountOr<W> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("count or {}", W::WORD).into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"type": "integer", "minimum": 0}, {"type": "string", "const": W::WORD}]})
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Same;

impl Word for Same {
    const WORD: &str = "same";
}

pub type Padding = CountOr<Same>;

impl Default for Padding {
    fn default() -> Self {
        CountOr::Count(0)
    }
}
