use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{About, Check, Context, Input, Main, Outline, Output, Result, Stage, Type, Whole, Work};
use shmake_data::Split;

use crate::split::deal::Dealer;
use crate::split::units::Records;
use crate::split::{by_record, check_grouping, require_room};

/// A split with one fold for each record, or for each value of some label columns, which tests on it alone.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct LeaveOneOut {
    /// What is left out at a time: a `record`, or all records with the same values in these columns.
    #[serde(default = "by_record")]
    by: Vec<String>,
    /// The share of the other groups that is watched for validation. Groups stay whole here too.
    #[serde(default)]
    validation: f64,
    /// Columns whose values each give that share.
    #[serde(default)]
    stratify: Vec<String>,
}

impl Stage for LeaveOneOut {
    fn about() -> About {
        About::new("leave-one-out", 1, &[Type::Signals], Type::Split)
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        check.require(!self.by.is_empty(), "by", "be `record` or label columns");
        if self.validation == 0.0 {
            check.unused("stratify", "without `validation`");
        }
        check_grouping(check, &self.by, &self.stratify, self.validation)
    }

    fn work(&self) -> Work<'_> {
        Work::Whole(self)
    }

    fn is_random(&self) -> bool {
        self.validation > 0.0
    }

    /// Only a few records are held at once.
    fn memory(&self, input_bytes: u64) -> u64 {
        input_bytes / 8
    }
}

impl Whole for LeaveOneOut {
    fn run(&self, inputs: &[Input], cx: &dyn Context) -> Result<Output> {
        let records = Records::read(&inputs[0].data, cx)?;
        let units = records.whole(&self.by, cx)?;
        require_room(units.len(), records.records.len(), "by")?;
        let dealer = Dealer::new(&records, &units, &self.stratify, self.validation, cx)?;
        let folds = (0..units.len()).map(|left_out| dealer.fold(|unit| unit == left_out)).collect::<Result<_>>()?;
        Ok(Output::new(Main::Split(Split { folds })))
    }
}
