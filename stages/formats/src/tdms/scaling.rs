//! From stored values to measured ones. Each scale takes another's output, and the last gives the result.

use super::Properties;
use super::segments::Object;
use crate::{Error, Result};

/// The input of a scale that takes the stored values.
const STORED: f64 = u32::MAX as f64;
const MAX_SCALES: usize = 100;
const MAX_COEFFICIENTS: usize = 100;

/// How many scales are still to be applied.
pub fn count(properties: &Properties) -> usize {
    let typed = || (0..MAX_SCALES).rfind(|scale| properties.text(&format!("NI_Scale[{scale}]_Scale_Type")).is_some());
    let is_scaled = properties.text("NI_Scaling_Status") == Some("scaled");
    match properties.number("NI_Number_Of_Scales") {
        _ if is_scaled || !properties.0.keys().any(|name| name.starts_with("NI_")) => 0,
        Some(count) => count as usize,
        None => typed().map_or(0, |last| last + 1),
    }
}

pub fn apply(channel: &Object, scales: Option<&Properties>) -> Result<Vec<f64>> {
    let mut values = channel.values()?;
    for coefficients in scales.map_or(Ok(Vec::new()), |scales| chain(channel, scales))?.iter().rev() {
        values
            .iter_mut()
            .for_each(|x| *x = coefficients.iter().rev().fold(0.0, |sum, coefficient| sum * *x + coefficient));
    }
    Ok(values)
}

/// Each scale as a polynomial, from the last back to the one that takes the stored values.
fn chain(channel: &Object, properties: &Properties) -> Result<Vec<Vec<f64>>> {
    let (mut chain, mut scale) = (Vec::new(), count(properties) - 1);
    while Some(scale) != channel.stored_scale {
        let lacking = || Error::damaged(format!("its scale {scale} is incomplete"));
        let kind = properties
            .text(&format!("NI_Scale[{scale}]_Scale_Type"))
            .filter(|_| chain.len() < MAX_SCALES)
            .ok_or_else(lacking)?;
        let number = |name: &str| properties.number(&format!("NI_Scale[{scale}]_{kind}_{name}"));
        let coefficients: Option<Vec<f64>> = match kind {
            "Linear" => [number("Y_Intercept"), number("Slope")].into_iter().collect(),
            "Polynomial" => {
                let count = number("Coefficients_Size").map_or(4, |count| count as usize);
                (0..count).map(|at| number(&format!("Coefficients[{at}]")).filter(|_| at < MAX_COEFFICIENTS)).collect()
            }
            "AdvancedAPI" => Some(vec![0.0, 1.0]),
            _ => {
                return Err(Error::new(format!(
                    "it needs a scale of the type `{kind}`, and only linear and polynomial ones are applied"
                )));
            }
        };
        chain.push(coefficients.ok_or_else(lacking)?);
        match number("Input_Source").filter(|source| (0.0..STORED).contains(source)) {
            Some(source) => scale = source as usize,
            None => break,
        }
    }
    Ok(chain)
}
