//! What a layer's settings must meet, whatever its input.

use shmake_core::Problem;

use crate::layers::{Attention, Conv, CountOr, Layer, Padding, Pool, Slope};

/// The largest size, stride or count that a layer may name.
const MAX_SETTING: usize = 1_000_000;

/// Every setting of `layers` that is out of range. `field` is the list's place in the study.
pub fn check_settings(layers: &[Layer], field: &str) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (index, layer) in layers.iter().enumerate() {
        let (name, field) = (layer.name(), format!("{field}.{index}"));
        let broken = rules(layer).into_iter().filter(|(holds, _)| !holds);
        problems.extend(broken.map(|(_, rule)| Problem::new(format!("`{name}` needs {rule}")).field(&field)));
        match layer {
            Layer::Residual(layers) => problems.extend(check_settings(layers, &format!("{field}.{name}"))),
            Layer::Branches(branches) => {
                for (index, layers) in branches.iter().enumerate() {
                    problems.extend(check_settings(layers, &format!("{field}.{name}.{index}")));
                }
            }
            _ => {}
        }
    }
    problems
}

/// Each rule of one layer: whether it holds, and what it asks for.
fn rules(layer: &Layer) -> Vec<(bool, String)> {
    let size =
        |what: &str, value: usize| ((1..=MAX_SETTING).contains(&value), format!("{what} from 1 to {MAX_SETTING}"));
    let share = |what: &str, value: f64| ((0.0..1.0).contains(&value), format!("{what} of at least 0 and below 1"));
    let padding_below = |padding: Padding, limit: usize| {
        (!matches!(padding, CountOr::Count(each) if each >= limit.max(1)), format!("a `padding` below {limit}"))
    };
    match *layer {
        Layer::Conv(Conv { filters, kernel, stride, dilation, padding }) => vec![
            size("`filters`", filters),
            size("a `kernel`", kernel),
            size("a `stride`", stride),
            size("a `dilation`", dilation),
            padding_below(padding, MAX_SETTING),
            (kernel != 1 || dilation == 1, "a `kernel` above 1 for `dilation` to have an effect".into()),
        ],
        Layer::MaxPool(Pool { size: steps, stride, padding })
        | Layer::AveragePool(Pool { size: steps, stride, padding }) => {
            vec![
                size("a `size`", steps),
                size("a `stride`", if stride == steps { 1 } else { stride }),
                padding_below(padding, steps),
            ]
        }
        Layer::LeakyRelu(Slope(slope)) => vec![share("a slope", slope)],
        Layer::Dropout(rate) => vec![share("a share", rate)],
        Layer::Dense(units) => vec![size("units", units)],
        Layer::Attention(Attention { heads, size: width, dropout }) => {
            vec![size("`heads`", heads), size("a `size`", width), share("a `dropout`", dropout)]
        }
        Layer::Branches(ref branches) => vec![(!branches.is_empty(), "at least one list of layers".into())],
        Layer::Residual(ref layers) => vec![(!layers.is_empty(), "at least one layer".into())],
        _ => Vec::new(),
    }
}
