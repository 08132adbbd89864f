//! What a network's outputs stand for: the scores of classes, or scaled values.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_kernels::perceptron::Loss;

use crate::layers::Layer;

/// What the training rows' range is mapped to under a sigmoid, which never reaches 0 or 1.
const SIGMOID_RANGE: [f64; 2] = [0.1, 0.9];

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// Any value can come out. Each target is trained on with mean 0 and standard deviation 1.
    #[default]
    Linear,
    /// Each target's range in the training rows is trained on as 0.1 to 0.9, so no prediction lies more
    /// than an eighth of that range outside it.
    Sigmoid,
}

/// A column whose value is `offset + width * output`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Target {
    pub name: String,
    offset: f64,
    width: f64,
}

impl Target {
    /// `values` are the training rows', of which there are some. `None` if they are all the same.
    pub fn fit(name: &str, values: &[f64], ending: Ending) -> Option<Self> {
        let mean = |term: &dyn Fn(f64) -> f64| values.iter().map(|&x| term(x)).sum::<f64>() / values.len() as f64;
        let [low, high] = [f64::min, f64::max].map(|pick| values.iter().copied().fold(values[0], pick));
        let (offset, width) = match ending {
            Ending::Linear => {
                let centre = mean(&|x| x);
                (centre, mean(&|x| (x - centre).powi(2)).sqrt())
            }
            Ending::Sigmoid => {
                let width = (high - low) / (SIGMOID_RANGE[1] - SIGMOID_RANGE[0]);
                (low - SIGMOID_RANGE[0] * width, width)
            }
        };
        (low < high).then(|| Target { name: name.to_owned(), offset, width })
    }

    pub fn output(&self, value: f64) -> f32 {
        ((value - self.offset) / self.width) as f32
    }

    pub fn value(&self, output: f32) -> f64 {
        self.offset + self.width * f64::from(output)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "task", rename_all = "kebab-case")]
pub enum Head {
    Classify { target: String, classes: Vec<String> },
    Regress { output: Ending, targets: Vec<Target> },
}

impl Head {
    pub fn outputs(&self) -> usize {
        match self {
            Head::Classify { classes, .. } => classes.len(),
            Head::Regress { targets, .. } => targets.len(),
        }
    }

    /// The layers that follow the model's own.
    pub fn layers(&self) -> Vec<Layer> {
        let is_squashed = matches!(self, Head::Regress { output: Ending::Sigmoid, .. });
        [Layer::Dense(self.outputs())].into_iter().chain(is_squashed.then_some(Layer::Sigmoid)).collect()
    }

    pub fn loss(&self) -> Loss {
        match self {
            Head::Classify { .. } => Loss::CrossEntropy,
            Head::Regress { .. } => Loss::Squared,
        }
    }
}

/// The first class with the highest score.
pub fn likeliest(scores: &[f32]) -> usize {
    (1..scores.len()).fold(0, |best, class| if scores[class] > scores[best] { class } else { best })
}
