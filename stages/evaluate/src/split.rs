mod blocks;
pub mod deal;
#[cfg(test)]
mod tests;
pub mod units;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{
    About, Check, Context, Filter, Input, Main, Outline, Output, Problem, Result, Shape, Stage, Type, Whole, Work,
};
use shmake_data::{Fold, Split};

use deal::Dealer;
use units::Records;

/// The most spans in all folds together.
const MAX_SPANS: usize = 10_000_000;

/// Says which samples are trained on, watched for validation and tested on.
///
/// A split holds spans of the original records, so it serves every stage that is derived from them: a
/// row takes the role of its span, and one that straddles two roles is left out. Records with the same
/// samples are never on two sides.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SplitStage {
    /// What stays on one side: a `record`; all records with the same values in some label columns;
    /// `time`, for contiguous blocks of each record, the last of them tested on; or `window`, for the
    /// input's rows at random, which must not overlap.
    #[serde(default = "by_record")]
    by: Vec<String>,
    /// Columns whose values get the same shares. Each keeps at least one group to train on, and gives
    /// at least one to test on if it has two.
    #[serde(default)]
    stratify: Vec<String>,
    /// The share to test on, or a filter that picks it. 0.2, if left out without `folds`. With 0, a
    /// network for `predict` is trained on everything.
    test: Option<Shape<f64, f64, Filter>>,
    /// The share of the rest that is watched for validation.
    #[serde(default)]
    validation: f64,
    /// Makes this many folds, which test on everything once.
    folds: Option<usize>,
}

pub fn by_record() -> Vec<String> {
    vec!["record".to_owned()]
}

/// Checks the fields that all kinds of split share.
pub fn check_grouping(check: &mut Check, by: &[String], stratify: &[String], validation: f64) -> Outline {
    check.distinct("by", by);
    by.iter().for_each(|column| check.column("by", column));
    check.distinct("stratify", stratify);
    stratify.iter().for_each(|column| check.column("stratify", column));
    check.require((0.0..1.0).contains(&validation), "validation", "be a share from 0 to below 1, such as 0.15");
    Outline { columns: Some(Split::COLUMNS.map(String::from).to_vec()), ..Outline::default() }
}

/// Refuses more folds than could be held.
pub fn require_room(folds: usize, spans: usize, field: &str) -> Result<()> {
    if folds.saturating_mul(spans) <= MAX_SPANS {
        return Ok(());
    }
    let problem = Problem::new(format!("{folds} folds of {spans} spans each are more than {MAX_SPANS} spans in all"));
    Err(problem.hint("use a `split` stage with fewer `folds`").field(field).into())
}

impl SplitStage {
    fn is_by(&self, word: &str) -> bool {
        self.by == [word]
    }

    fn by_time(&self, records: &Records) -> Vec<Fold> {
        let tests: Vec<_> = match (&self.test, self.folds) {
            (Some(Shape::Scalar(share)), _) => vec![1.0 - share..1.0],
            (_, folds) => {
                let folds = folds.expect("`check` allows no filter by time");
                (0..folds).map(|fold| fold as f64 / folds as f64..(fold + 1) as f64 / folds as f64).collect()
            }
        };
        tests.into_iter().map(|test| blocks::fold(records, test, self.validation)).collect()
    }
}

impl Stage for SplitStage {
    fn about() -> About {
        About::new("split", 1, &[Type::Signals], Type::Split)
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        check.require(!self.by.is_empty(), "by", "be `record`, `time`, `window` or label columns");
        match (&self.test, self.folds) {
            (_, Some(folds)) => {
                check.require(folds >= 2, "folds", "be at least 2");
                check.unused("test", "with `folds`, which test on everything once");
            }
            (None, None) => self.test = Some(Shape::Scalar(0.2)),
            (Some(Shape::Scalar(share) | Shape::List(share)), _) => {
                check.require((0.0..1.0).contains(share), "test", "be a share from 0 to below 1, such as 0.25");
                check.require(*share != 0.0 || !self.is_by("time"), "test", "be above 0 when the split is by `time`");
            }
            (Some(Shape::Map(filter)), _) => {
                check.filter("test", filter);
                check.require(!self.is_by("time"), "test", "be a share when the split is by `time`");
                if self.validation == 0.0 {
                    check.unused("stratify", "when `test` is a filter and there is no `validation`");
                }
            }
        }
        if self.is_by("time") {
            check.unused("stratify", "on a split by `time`, which gives every record the same shares");
        }
        let columns = if self.is_by("time") || self.is_by("window") { &[] } else { &self.by[..] };
        check_grouping(check, columns, &self.stratify, self.validation)
    }

    fn work(&self) -> Work<'_> {
        Work::Whole(self)
    }

    fn is_random(&self) -> bool {
        !self.is_by("time") && (self.validation > 0.0 || !matches!(self.test, Some(Shape::Map(_))))
    }

    /// Only a few records are held at once.
    fn memory(&self, input_bytes: u64) -> u64 {
        input_bytes / 8
    }
}

impl Whole for SplitStage {
    fn run(&self, inputs: &[Input], cx: &dyn Context) -> Result<Output> {
        let records = Records::read(&inputs[0].data, cx)?;
        let spans = |record: &units::Record| if self.is_by("window") { record.spans.len() } else { 1 };
        require_room(self.folds.unwrap_or(1), records.records.iter().map(spans).sum(), "folds")?;
        if self.is_by("time") {
            return Ok(Output::new(Main::Split(Split { folds: self.by_time(&records) })));
        }
        let units = if self.is_by("window") { records.windows(cx)? } else { records.whole(&self.by, cx)? };
        let dealer = Dealer::new(&records, &units, &self.stratify, self.validation, cx)?;
        let folds = match &self.test {
            Some(Shape::Scalar(0.0)) => vec![dealer.fold(|_| false)?],
            Some(Shape::Scalar(share) | Shape::List(share)) => vec![dealer.share(*share)?],
            Some(Shape::Map(filter)) => {
                let picked = records.picked(&units, filter)?;
                vec![dealer.fold(|unit| picked[unit])?]
            }
            None => dealer.folds(self.folds.expect("`check` fills in `test` without `folds`"))?,
        };
        Ok(Output::new(Main::Split(Split { folds })))
    }
}
