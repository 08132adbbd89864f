use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{About, Check, Context, Outline, Result, RowWise, Stage, Work};
use shmake_data::Part;

use crate::measure::mean;

/// Removes each channel's mean, or its best straight line, row by row.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Detrend {
    /// What to remove.
    #[serde(default)]
    method: Method,
}

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Method {
    /// The mean.
    #[default]
    Mean,
    /// The least-squares line.
    Linear,
}

impl Stage for Detrend {
    fn about() -> About {
        About { transforms: true, ..About::signals("detrend", 1) }
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        check.input.clone()
    }

    fn work(&self) -> Work<'_> {
        Work::Rows(self)
    }
}

impl RowWise for Detrend {
    fn map(&self, mut part: Part, _: &dyn Context) -> Result<Part> {
        for x in part.rows.iter_mut().flat_map(|row| row.channels_mut(&part.layout)) {
            let (n, mean) = (x.len() as f64, mean(x));
            if self.method == Method::Mean || x.len() == 1 {
                x.iter_mut().for_each(|x| *x = (f64::from(*x) - mean) as f32);
                continue;
            }
            // Counted from the middle, the times sum to 0 and their squares to n (n^2 - 1) / 12.
            let time = |at: usize| at as f64 - (n - 1.0) / 2.0;
            let moment: f64 = x.iter().enumerate().map(|(at, &x)| time(at) * (f64::from(x) - mean)).sum();
            let slope = 12.0 * moment / (n * (n * n - 1.0));
            x.iter_mut().enumerate().for_each(|(at, x)| *x = (f64::from(*x) - mean - slope * time(at)) as f32);
        }
        Ok(part)
    }
}

#[cfg(test)]
mod tests {
    use shmake_core::testing::{Bench, record, stage};

    use super::*;

    #[test]
    fn what_is_left_is_orthogonal_to_the_trend() {
        // 10 + 2 t, plus a pattern with no mean and no slope.
        let map = |yaml| {
            let part = record("a", 1.0, &[], &[vec![11.0, 11.0, 13.0, 17.0], vec![4.0; 4]]);
            Bench::default().map(&*stage::<Detrend>(yaml).unwrap(), part).unwrap().rows.remove(0).values
        };
        assert_eq!(map("{}"), [-2.0, -2.0, 0.0, 4.0, 0.0, 0.0, 0.0, 0.0]);
        assert_eq!(map("{method: linear}"), [1.0, -1.0, -1.0, 1.0, 0.0, 0.0, 0.0, 0.0]);
    }
}
