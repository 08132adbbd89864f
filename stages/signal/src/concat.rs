use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{About, Check, Context, Outline, Result, RowWise, Stage, Work};
use shmake_data::{Axis, Channel, Part};

use crate::rows::common_unit;

/// Lays a row's channels end to end in one channel, named `joined`, whose axis is an index.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ConcatChannels {}

impl Stage for ConcatChannels {
    fn about() -> About {
        About::signals("concat-channels", 1)
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        let samples = check.input.channels.zip(check.input.samples).and_then(|(a, b)| a.checked_mul(b));
        Outline { channels: Some(1), samples, time: Some(false), ..check.input.clone() }
    }

    fn work(&self) -> Work<'_> {
        Work::Rows(self)
    }
}

impl RowWise for ConcatChannels {
    fn map(&self, mut part: Part, _: &dyn Context) -> Result<Part> {
        // Values are stored channel after channel already.
        part.layout.channels = vec![Channel::new("joined", common_unit(&part.layout))];
        part.layout.axis = Axis::Index;
        Ok(part)
    }
}
