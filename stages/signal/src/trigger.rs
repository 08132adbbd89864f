use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{About, Check, Context, Outline, Problem, Result, RowWise, Stage, Work};
use shmake_data::{Layout, Part, Row};

use crate::measure::{extremes, median};

/// Cuts each row around its impact.
///
/// The impact is the first sample at which any channel is further from its own median than
/// `threshold` times the row's largest such distance. It is an error if the cut does not fit in the row.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Trigger {
    /// Samples to keep before the impact.
    before: usize,
    /// Samples to keep from the impact on.
    after: usize,
    /// The share of the peak that marks the impact. It must be above the noise.
    #[serde(default = "fifth")]
    threshold: f64,
}

fn fifth() -> f64 {
    0.2
}

impl Stage for Trigger {
    fn about() -> About {
        About::signals("trigger", 1)
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        check.time_input();
        check.positive("after", self.after);
        check.require(self.threshold > 0.0 && self.threshold <= 1.0, "threshold", "be above 0 and at most 1");
        let length = self.before.saturating_add(self.after);
        if let Some(samples) = check.input.samples {
            let rule = format!("fit, with `before`, in the input's {samples} samples");
            check.require(length <= samples, "after", &rule);
        }
        Outline { samples: Some(length), ..check.input.clone() }
    }

    fn work(&self) -> Work<'_> {
        Work::Rows(self)
    }
}

impl Trigger {
    /// `None` if every channel is constant.
    fn impact(&self, row: &Row, layout: &Layout) -> Option<usize> {
        let centred: Vec<(&[f32], f32)> = row.channels(layout).map(|x| (x, median(x))).collect();
        let reach = |&(x, centre): &(&[f32], f32)| {
            let (low, high) = extremes(x);
            (high - centre).max(centre - low)
        };
        let level = self.threshold as f32 * centred.iter().map(reach).fold(0.0, f32::max);
        let crossings = centred.iter().filter_map(|(x, centre)| x.iter().position(|x| (x - centre).abs() >= level));
        crossings.min().filter(|_| level > 0.0)
    }

    fn cut(&self, part: &Part, row: &Row) -> Result<Row> {
        let (record, samples) = (&part.record, row.samples(&part.layout));
        let Some(at) = self.impact(row, &part.layout) else {
            let problem = Problem::new(format!("`{record}` has no impact: every channel is constant"));
            return Err(problem.hint("leave it out with `exclude` or a `select` stage").into());
        };
        let (field, wanted, hint) = if at < self.before {
            ("before", self.before, "lower `before`, or raise `threshold` if noise set the trigger off")
        } else if samples - at < self.after {
            ("after", self.after, "lower `after`, or leave the record out")
        } else {
            return Ok(row.cut(&part.layout, at - self.before..at + self.after));
        };
        let message = format!("`{field}` is {wanted}, but the impact in `{record}` is at sample {at} of {samples}");
        Err(Problem::new(message).hint(hint).field(field).into())
    }
}

impl RowWise for Trigger {
    fn map(&self, part: Part, _: &dyn Context) -> Result<Part> {
        let rows = part.rows.iter().map(|row| self.cut(&part, row)).collect::<Result<_>>()?;
        Ok(Part { rows, ..part })
    }
}

#[cfg(test)]
mod tests {
    use shmake_core::testing::{Bench, record, stage};

    use super::*;

    #[test]
    fn the_earliest_channel_sets_the_cut_whatever_its_offset() {
        let mut channels = [vec![9.8; 20], vec![0.0; 20]];
        (channels[0][7], channels[1][9], channels[1][2]) = (8.8, 2.0, 0.1);
        let map = |yaml| Bench::default().map(&*stage::<Trigger>(yaml).unwrap(), record("a", 1.0, &[], &channels));
        let row = map("{before: 1, after: 3}").unwrap().rows.remove(0);
        assert_eq!((row.start, row.end, row.values), (6, 10, vec![9.8, 8.8, 9.8, 9.8, 0.0, 0.0, 0.0, 2.0]));
        assert!(map("{before: 8, after: 3}").unwrap_err().to_string().contains("`a` is at sample 7 of 20"));
        assert!(map("{before: 7, after: 13}").is_ok());
        assert!(map("{before: 7, after: 14}").unwrap_err().to_string().contains("`after` is 14"));
    }
}
