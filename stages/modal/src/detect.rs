mod healthy;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{
    About, Check, Context, Filter, Input, Outline, Output, Problem, Result, Stage, Type, Whole, Work, count,
    find_column,
};
use shmake_data::{Table, Value};
use shmake_eigen::Mat;

use crate::track::{FREQUENCY, is_own};
use healthy::{Flaw, Healthy};

const COLUMNS: [&str; 6] = ["baseline", "score", "threshold", "alarm", "missing", "outside"];
const MAX_FEATURES: usize = 200;

/// Learns the healthy state from baseline rows alone, and raises an alarm for each row that leaves it.
///
/// The features are regressed on the `compensate` columns, and a row's `score` is -log10 of the chance that a
/// healthy row is as far from what that predicts. A row that lacks some features is judged by the others. The table
/// is the input's, with `baseline`, `score`, `threshold`, `alarm`, `missing` and `outside`. Further tables are
/// `summary` and `residuals`.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Detect {
    /// The rows that are known to be healthy.
    baseline: Filter,
    /// The columns to watch. The frequencies of a `track` stage, if left out.
    #[serde(default)]
    features: Vec<String>,
    /// Columns whose effect is taken out, such as a temperature.
    #[serde(default)]
    compensate: Vec<String>,
    /// The degree of the polynomial in each of `compensate`.
    #[serde(default = "one")]
    degree: usize,
    /// The share of healthy rows that may raise an alarm.
    #[serde(default = "hundredth")]
    false_alarms: f64,
    /// Columns whose values get lines of their own in the `summary`.
    #[serde(default)]
    by: Vec<String>,
}

fn one() -> usize {
    1
}

fn hundredth() -> f64 {
    0.01
}

impl Stage for Detect {
    fn about() -> About {
        About::new("detect", 1, &[Type::Table], Type::Table)
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        check.require(!self.baseline.is_empty(), "baseline", "pick the healthy rows, such as `{day: {max: 180}}`");
        check.filter("baseline", &self.baseline);
        for (field, columns) in [("features", &self.features), ("compensate", &self.compensate), ("by", &self.by)] {
            check.distinct(field, columns);
            check.require(columns.len() <= MAX_FEATURES, field, &format!("hold at most {MAX_FEATURES} columns"));
            columns.iter().for_each(|column| check.column(field, column));
        }
        let are_apart = !self.compensate.iter().any(|column| self.features.contains(column));
        check.require(are_apart, "compensate", "not hold one of the `features`");
        check.require((1..=5).contains(&self.degree), "degree", "be from 1 to 5");
        if self.compensate.is_empty() {
            check.unused("degree", "without `compensate`");
        }
        let is_share = self.false_alarms > 0.0 && self.false_alarms <= 0.5;
        check.require(is_share, "false_alarms", "be a share above 0 and at most 0.5, such as 0.01");
        check.input.clone().with_columns(&COLUMNS)
    }

    fn work(&self) -> Work<'_> {
        Work::Whole(self)
    }
}

/// A column of numbers, NaN where it is empty, scaled so that the baseline runs from -1 to 1.
struct Scaled {
    name: String,
    values: Vec<f64>,
    middle: f64,
    reach: f64,
}

impl Scaled {
    fn read(table: &Table, name: &str, field: &str, baseline: &[usize]) -> std::result::Result<Scaled, Problem> {
        let at = find_column(&table.columns, name, field)?;
        let number = |row: &Vec<Value>| match row[at].number().filter(|x| x.is_finite()) {
            None if !row[at].is_null() => {
                let problem = Problem::new(format!("`{name}` must hold numbers, but holds `{}`", row[at]));
                Err(problem.hint("mend the cell, or leave it empty").field(field))
            }
            number => Ok(number.unwrap_or(f64::NAN)),
        };
        let values = table.rows.iter().map(number).collect::<std::result::Result<Vec<f64>, _>>()?;
        let [low, high] = [f64::min, f64::max].map(|pick| baseline.iter().map(|&row| values[row]).fold(f64::NAN, pick));
        if low.is_nan() || low == high {
            let problem = Problem::new(format!("`{name}` does not vary within the baseline"));
            return Err(problem.hint(format!("widen `baseline`, or leave it out of `{field}`")).field(field));
        }
        let (middle, reach) = (low / 2.0 + high / 2.0, high / 2.0 - low / 2.0);
        Ok(Scaled { name: name.into(), values: values.iter().map(|x| (x - middle) / reach).collect(), middle, reach })
    }
}

struct Verdict {
    score: f64,
    /// The features that it rests on, each with its expected value.
    expected: Vec<(usize, f64)>,
}

impl Detect {
    fn features(&self, table: &Table) -> std::result::Result<Vec<String>, Problem> {
        if let Some(taken) = COLUMNS.iter().find(|column| table.position(column).is_some()) {
            let problem = Problem::new(format!("this stage adds the column `{taken}`, which its input already has"));
            return Err(problem.hint("give your own column another name").field("input"));
        }
        if !self.features.is_empty() {
            return Ok(self.features.clone());
        }
        let is_tracked =
            |name: &&String| name.starts_with(FREQUENCY) && is_own(name) && !self.compensate.contains(name);
        let tracked: Vec<String> = table.columns.iter().filter(is_tracked).cloned().collect();
        let problem = match tracked.len() {
            0 => Problem::new("the input has no tracked frequencies").hint("put a `track` stage before this one"),
            1..=MAX_FEATURES => return Ok(tracked),
            _ => Problem::new(format!("the input has more than {MAX_FEATURES} tracks")).hint("narrow the band"),
        };
        Err(Problem { hint: problem.hint.map(|hint| format!("{hint}, or name the `features`")), ..problem }
            .field("input"))
    }

    fn explain(&self, flaw: Flaw, rows: usize, needed: usize) -> Problem {
        match flaw {
            Flaw::Rows => Problem::new(format!("the baseline has {}, and needs {needed}", count(rows, "usable row")))
                .hint("widen it, or watch fewer `features`")
                .field("baseline"),
            Flaw::Terms => Problem::new("within the baseline, `compensate` has too few values, or repeats itself")
                .hint("lower `degree`, or leave a column out")
                .field("compensate"),
            Flaw::Features => Problem::new("within the baseline, one feature follows exactly from other columns")
                .hint("leave it out of `features`")
                .field("features"),
        }
    }

    /// Judges each row by a model of the features that it has, fitted on the baseline rows that have them too.
    fn judge(
        &self,
        features: &[Scaled],
        conditions: &[Scaled],
        in_baseline: &[bool],
        cx: &dyn Context,
    ) -> Result<Vec<Option<Verdict>>> {
        let terms_of = |row: usize| -> Vec<f64> {
            let powers = |of: &Scaled| (1..=self.degree as i32).map(|n| of.values[row].powi(n)).collect::<Vec<_>>();
            [1.0].into_iter().chain(conditions.iter().flat_map(powers)).collect()
        };
        let terms: Vec<Vec<f64>> = (0..in_baseline.len()).map(terms_of).collect();
        let usable = || (0..terms.len()).filter(|&row| !terms[row].iter().any(|term| term.is_nan()));
        let baseline: Vec<usize> = usable().filter(|&row| in_baseline[row]).collect();
        let needed = terms[0].len() + features.len() + Healthy::SPARE_ROWS;
        if baseline.len() < needed {
            return Err(self.explain(Flaw::Rows, baseline.len(), needed).into());
        }
        let has = |row: usize, feature: usize| !features[feature].values[row].is_nan();
        let mut commonest: Vec<usize> = (0..features.len()).collect();
        commonest.sort_by_cached_key(|&feature| baseline.iter().filter(|&&row| !has(row, feature)).count());
        let mut patterns: BTreeMap<Vec<usize>, Vec<usize>> = BTreeMap::new();
        for row in usable() {
            patterns.entry(commonest.iter().copied().filter(|&at| has(row, at)).collect()).or_default().push(row);
        }

        let mut verdicts: Vec<Option<Verdict>> = terms.iter().map(|_| None).collect();
        for (pattern, rows) in patterns {
            cx.proceed()?;
            // A feature that would leave too few of the baseline's rows is done without.
            let (mut used, mut fitted) = (Vec::new(), baseline.clone());
            for feature in pattern {
                let left: Vec<usize> = fitted.iter().copied().filter(|&row| has(row, feature)).collect();
                if left.len() > terms[0].len() + used.len() + Healthy::SPARE_ROWS {
                    fitted = left;
                    used.push(feature);
                }
            }
            if used.is_empty() {
                continue;
            }
            let model = Healthy::fit(
                &Mat::from_fn(terms[0].len(), fitted.len(), |term, at| terms[fitted[at]][term]),
                &Mat::from_fn(used.len(), fitted.len(), |feature, at| features[used[feature]].values[fitted[at]]),
            );
            let model = model.map_err(|flaw| self.explain(flaw, fitted.len(), needed))?;
            for row in rows {
                let values: Vec<f64> = used.iter().map(|&feature| features[feature].values[row]).collect();
                let expected = used.iter().copied().zip(model.expected(&terms[row])).collect();
                verdicts[row] = Some(Verdict { score: model.score(&terms[row], &values, in_baseline[row]), expected });
            }
        }
        Ok(verdicts)
    }

    /// The stricter of two thresholds. One is exact for normal scatter. The other is the rank among the baseline's
    /// scores that a further row like them exceeds no more often than asked, whatever their distribution.
    fn threshold(&self, mut scores: Vec<f64>, cx: &dyn Context) -> f64 {
        scores.sort_by(|a, b| b.total_cmp(a));
        let above = (self.false_alarms * (scores.len() + 1) as f64 + 1e-9) as usize;
        if above == 0 {
            cx.caution(&format!(
                "the baseline has {}; with fewer than {}, the rate of false alarms holds only if the features \
                 scatter normally",
                count(scores.len(), "row"),
                (1.0 / self.false_alarms - 1.0 - 1e-9).ceil()
            ));
        }
        scores.get(above.saturating_sub(1)).map_or(0.0, |&score| score).max(-self.false_alarms.log10())
    }

    fn summary(&self, table: &Table) -> Result<Table> {
        let named = self.by.iter().filter(|&name| name != "baseline").map(String::as_str).chain(["baseline"]);
        let by = named.clone().map(|name| Ok(find_column(&table.columns, name, "by")?)).collect::<Result<Vec<_>>>()?;
        let alarms: Vec<&Value> = table.column("alarm").expect("it has been added").collect();
        let mut summary = Table::new(named.chain(["rows", "alarms", "rate"]));
        for (group, rows) in table.group((0..alarms.len()).filter(|&row| !alarms[row].is_null()), &by) {
            let raised = rows.iter().filter(|&&row| *alarms[row] == Value::Int(1)).count();
            let figures = [rows.len().into(), raised.into(), (raised as f64 / rows.len() as f64).into()];
            summary.push(group.into_iter().chain(figures));
        }
        Ok(summary)
    }
}

impl Whole for Detect {
    fn run(&self, inputs: &[Input], cx: &dyn Context) -> Result<Output> {
        let mut table = inputs[0].data.table(None)?;
        let in_baseline = self.baseline.select(&table, "baseline")?;
        let baseline: Vec<usize> = (0..table.rows.len()).filter(|&row| in_baseline[row]).collect();
        let read = |names: &[String], field: &str| -> Result<Vec<Scaled>> {
            names.iter().map(|name| Ok(Scaled::read(&table, name, field, &baseline)?)).collect()
        };
        let (features, conditions) =
            (read(&self.features(&table)?, "features")?, read(&self.compensate, "compensate")?);
        let verdicts = self.judge(&features, &conditions, &in_baseline, cx)?;
        let threshold =
            self.threshold(baseline.iter().filter_map(|&row| Some(verdicts[row].as_ref()?.score)).collect(), cx);

        let mut residuals = Table::new(["row", "record", "feature", "value", "expected"]);
        let record = table.position("record");
        // A little beyond the baseline's range, a fit is still good, and some healthy row is always there.
        let excess = |row: usize| conditions.iter().map(|of| of.values[row].abs() - 1.0).fold(0.0, f64::max);
        for (row, (cells, verdict)) in table.rows.iter_mut().zip(&verdicts).enumerate() {
            for &(feature, expected) in verdict.iter().flat_map(|verdict| &verdict.expected) {
                let Scaled { name, values, middle, reach } = &features[feature];
                let about = [row.into(), record.map(|at| cells[at].clone()).into(), name.as_str().into()];
                residuals.push(about.into_iter().chain([values[row], expected].map(|x| (middle + reach * x).into())));
            }
            let score = verdict.as_ref().map(|verdict| verdict.score);
            cells.extend([
                usize::from(in_baseline[row]).into(),
                score.into(),
                threshold.into(),
                score.map(|score| usize::from(score > threshold)).into(),
                features.iter().filter(|of| of.values[row].is_nan()).count().into(),
                usize::from(excess(row) > 1e-9).into(),
            ]);
        }
        table.columns.extend(COLUMNS.map(String::from));
        let far = (0..verdicts.len()).filter(|&row| excess(row) > 0.5).count();
        if far > 0 {
            cx.caution(&format!(
                "in {}, `compensate` lies far outside the baseline's range, so alarms there may be due to it; a \
                 baseline should cover all seasons",
                count(far, "row")
            ));
        }
        let unjudged = verdicts.iter().filter(|verdict| verdict.is_none()).count();
        if unjudged > 0 {
            let rows = count(unjudged, "row");
            cx.caution(&format!("{rows} could not be judged, for want of any feature or of a `compensate` value"));
        }
        let summary = self.summary(&table)?;
        Ok(Output::table(table).with_table("summary", summary).with_table("residuals", residuals))
    }
}
