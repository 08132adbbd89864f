use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{About, Check, Context, Outline, Problem, Result, RowWise, Stage, Work};
use shmake_data::Part;

use crate::measure::{extremes, mean, rms_about};

/// Scales each row on its own. Scaling that is fitted on many rows belongs to `train`.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Normalize {
    /// How to scale.
    method: Method,
    /// The values that `zscore` and `minmax` take together.
    #[serde(default)]
    over: Over,
    /// The low and high end that `minmax`, and `log` with `bounds`, map to.
    #[serde(default = "unit_range")]
    range: [f64; 2],
    /// For `log`: the two values, before the logarithm, that go to the ends of `range`. Values
    /// outside them are not clipped.
    bounds: Option<[f64; 2]>,
}

fn unit_range() -> [f64; 2] {
    [0.0, 1.0]
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Method {
    /// To mean 0 and standard deviation 1. Constant values become 0.
    Zscore,
    /// The smallest and largest value to the ends of `range`. Constant values go to its low end.
    Minmax,
    /// The logarithm to base 10. A zero counts as the lower bound, or without `bounds` as the row's
    /// smallest positive value. A negative value is an error.
    Log,
}

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Over {
    /// All channels of a row, which keeps their proportions.
    #[default]
    Row,
    /// Each channel of a row.
    Channel,
}

impl Stage for Normalize {
    fn about() -> About {
        About { transforms: true, ..About::signals("normalize", 1) }
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        match (self.method, self.bounds) {
            (Method::Zscore, _) => check.unused("range", "on `zscore`"),
            (Method::Log, None) => check.unused("range", "on `log` without `bounds`"),
            _ => check.require(self.range[0] < self.range[1], "range", "be a low value, then a higher one"),
        }
        if self.method == Method::Log {
            check.unused("over", "on `log`");
            let ordered = self.bounds.is_none_or(|[low, high]| 0.0 < low && low < high);
            check.require(ordered, "bounds", "be two values before the logarithm, lowest first, such as [1e-6, 1e-1]");
        } else {
            check.unused("bounds", "unless `method` is `log`");
        }
        check.input.clone()
    }

    fn work(&self) -> Work<'_> {
        Work::Rows(self)
    }
}

/// Maps the interval `from` onto `to`; an empty one onto the low end.
fn rescale(x: &mut [f32], from: [f64; 2], to: [f64; 2]) {
    let gain = if from[1] > from[0] { (to[1] - to[0]) / (from[1] - from[0]) } else { 0.0 };
    x.iter_mut().for_each(|x| *x = ((f64::from(*x) - from[0]) * gain + to[0]) as f32);
}

impl Normalize {
    fn log(&self, x: &mut [f32], record: &str) -> Result<()> {
        let (low, high) = extremes(x);
        if low < 0.0 {
            let problem = Problem::new(format!("`log` needs values that are not negative, but `{record}` holds {low}"));
            return Err(problem.hint("use it on spectra, or use `zscore` or `minmax`").field("method").into());
        }
        if low == 0.0 {
            let least = || x.iter().copied().filter(|&x| x > 0.0).fold(high, f32::min);
            let floor = self.bounds.map_or_else(least, |[low, _]| low as f32);
            if floor == 0.0 {
                let problem = Problem::new(format!("`{record}` has a row of zeros, which has no logarithm"));
                return Err(problem.hint("give `bounds`, or leave the record out").field("method").into());
            }
            x.iter_mut().filter(|x| **x == 0.0).for_each(|x| *x = floor);
        }
        x.iter_mut().for_each(|x| *x = x.log10());
        self.bounds.inspect(|bounds| rescale(x, bounds.map(f64::log10), self.range));
        Ok(())
    }
}

impl RowWise for Normalize {
    fn map(&self, mut part: Part, _: &dyn Context) -> Result<Part> {
        for row in &mut part.rows {
            let together = if self.over == Over::Row { row.values.len() } else { row.samples(&part.layout) };
            for x in row.values.chunks_exact_mut(together) {
                match self.method {
                    Method::Zscore => {
                        let mean = mean(x);
                        rescale(x, [mean, mean + rms_about(x, mean)], unit_range());
                    }
                    Method::Minmax => {
                        let (low, high) = extremes(x);
                        rescale(x, [low.into(), high.into()], self.range);
                    }
                    Method::Log => self.log(x, &part.record)?,
                }
            }
        }
        part.layout.channels.iter_mut().for_each(|channel| channel.unit.clear());
        Ok(part)
    }
}

#[cfg(test)]
mod tests {
    use shmake_core::testing::{Bench, record, stage};

    use super::*;

    fn scaled(yaml: &str, channels: &[Vec<f32>]) -> std::result::Result<Vec<f32>, String> {
        let part = Bench::default().map(&*stage::<Normalize>(yaml)?, record("a", 1.0, &[], channels));
        part.map(|mut part| part.rows.remove(0).values).map_err(|error| error.to_string())
    }

    #[test]
    fn each_method_gives_its_closed_form() {
        let channels = [vec![1.0, 5.0], vec![3.0, 3.0]];
        let root = 2f32.sqrt();
        assert_eq!(scaled("{method: zscore}", &channels).unwrap(), [-root, root, 0.0, 0.0]);
        assert_eq!(scaled("{method: zscore, over: channel}", &channels).unwrap(), [-1.0, 1.0, 0.0, 0.0]);
        assert_eq!(scaled("{method: minmax, range: [-1, 1]}", &channels).unwrap(), [-1.0, 1.0, 0.0, 0.0]);
        assert_eq!(scaled("{method: minmax, over: channel}", &channels).unwrap(), [0.0, 1.0, 0.0, 0.0]);
        let powers = [vec![0.0, 10.0, 100.0, 1e5]];
        assert_eq!(scaled("{method: log}", &powers).unwrap(), [1.0, 1.0, 2.0, 5.0]);
        assert_eq!(scaled("{method: log, bounds: [1, 1e4]}", &powers).unwrap(), [0.0, 0.25, 0.5, 1.25]);
    }

    #[test]
    fn what_has_no_logarithm_is_an_error() {
        assert!(scaled("{method: log}", &[vec![1.0, -2.0]]).unwrap_err().contains("`a` holds -2"));
        assert!(scaled("{method: log}", &[vec![0.0, 0.0]]).unwrap_err().contains("row of zeros"));
        assert!(scaled("{method: log, bounds: [-6, -1]}", &[]).unwrap_err().contains("before the logarithm"));
    }
}
