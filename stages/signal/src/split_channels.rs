use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{About, Check, Context, Outline, Result, RowWise, Stage, Work};
use shmake_data::{Channel, Layout, Part, Row};

use crate::rows::{add_labels, common_unit};

const COLUMN: &str = "channel";

/// Makes each channel a row of its own, and adds the column `channel` with its name.
///
/// The rows keep their record and span, so a split puts all channels of one event on the same side.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SplitChannels {}

impl Stage for SplitChannels {
    fn about() -> About {
        About::signals("split-channels", 1)
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        Outline { channels: Some(1), ..check.input.clone() }.with_columns(&[COLUMN])
    }

    fn work(&self) -> Work<'_> {
        Work::Rows(self)
    }
}

impl RowWise for SplitChannels {
    fn map(&self, part: Part, cx: &dyn Context) -> Result<Part> {
        let (channels, unit) = (&part.layout.channels, common_unit(&part.layout));
        let mut layout = Layout { channels: vec![Channel::new("signal", unit)], ..part.layout.clone() };
        add_labels(&mut layout, &[COLUMN])?;
        if channels.iter().any(|channel| channel.unit != unit) {
            cx.caution("the channels have different units, and their rows are now treated alike");
        }
        let mut rows: Vec<Row> = Vec::with_capacity(part.rows.len() * channels.len());
        for row in &part.rows {
            for (channel, values) in channels.iter().zip(row.channels(&part.layout)) {
                let mut single = row.with_values(values.to_vec());
                single.labels.push(channel.name.as_str().into());
                rows.push(single);
            }
        }
        Ok(Part { layout, rows, ..part })
    }
}

#[cfg(test)]
mod tests {
    use shmake_core::testing::{Bench, record};

    use super::*;

    #[test]
    fn each_channel_becomes_a_row_with_its_name_and_its_records_span() {
        let bench = Bench::default();
        let part = record("a", 10.0, &[("state", "sound")], &[vec![1.0, 2.0], vec![3.0, 4.0]]);
        let split = bench.map(&SplitChannels {}, part).unwrap();
        assert_eq!(split.layout.labels, ["state", "channel"]);
        let row = |name: &str, values: [f32; 2]| Row {
            start: 0,
            end: 2,
            labels: vec!["sound".into(), name.into()],
            values: values.into(),
        };
        assert_eq!(split.rows, [row("c0", [1.0, 2.0]), row("c1", [3.0, 4.0])]);
        assert!(bench.map(&SplitChannels {}, split).unwrap_err().to_string().contains("already has"));
    }
}
