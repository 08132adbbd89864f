//! `{from, to, step}` as a list of numbers.

use serde::Deserialize;

use super::Node;
use crate::Problem;

const MAX_VALUES: i128 = 100_000;

#[derive(Deserialize)]
struct Range {
    from: f64,
    to: f64,
    step: Option<f64>,
}

impl Node {
    /// Whether this mapping is meant as a range.
    pub fn is_range(&self) -> bool {
        self.get("from").is_some() && self.get("to").is_some()
    }

    /// A range's values, both ends included. They are counted in whole units of the last decimal, so each
    /// is exactly the number that a person would type.
    pub fn expand_range(&self) -> Result<Vec<Node>, Problem> {
        let Range { from, to, step } = super::read(self).map_err(|mut problems| problems.remove(0))?;
        let step = step.unwrap_or(1.0);
        let fail = |message: String, hint: &str| Problem::new(message).hint(hint).at(self.place);
        let spelled = [from, to, step].map(|x| x.to_string());
        let decimals = |text: &str| text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let scale = spelled.iter().map(|text| decimals(text)).max().unwrap_or(0);
        let units = spelled.map(|text| (text.replace('.', "") + &"0".repeat(scale - decimals(&text))).parse::<i64>());
        let [Ok(first), Ok(last), Ok(stride)] = units.map(|units| units.map(i128::from)) else {
            return Err(fail("the numbers of this range span more than 18 digits".into(), "list its values instead"));
        };
        if stride == 0 || (last - first) % stride != 0 || (last - first) / stride < 0 {
            let hint = "a range includes both ends; change `to` or `step`";
            return Err(fail(format!("steps of {step} from {from} never reach {to}"), hint));
        }
        let steps = (last - first) / stride;
        if steps >= MAX_VALUES {
            return Err(fail(format!("this range has more than {MAX_VALUES} values"), "use a larger `step`"));
        }
        let value = |n| format!("{}e-{scale}", first + n * stride).parse::<f64>().expect("digits and an exponent");
        Ok((0..=steps).map(|n| Node::scalar(value(n).to_string(), self.place)).collect())
    }
}
