mod baselines;

use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{
    About, Check, Context, Filter, Gather, Input, Outline, Output, Result, Seed, Stage, Type, Whole, Work, cores,
};
use shmake_data::predictions::{ACTUAL, GROUP, PREDICTED, REPEAT, TARGET};
use shmake_data::{Table, Value};
use statrs::statistics::{Data, OrderStatistics, Statistics};

use crate::metrics::{Metric, TRIM, Tally, trimmed_mean};
use crate::predicted::{Predicted, check_slicing, insert_axes, natural_order};

const RESAMPLES: usize = 1000;
/// The share of a 95 % interval's doubt on each side.
const TAIL: f64 = 0.025;
const FEWEST_GROUPS: usize = 5;

const SCORES: [&str; 4] = ["metric", "value", "low", "high"];
const CONFUSION: [&str; 3] = [ACTUAL, PREDICTED, "rows"];
const SPREAD: [&str; 5] = ["mean", "trimmed_mean", "sd", "min", "max"];

/// Scores the test rows of every cell of its inputs, all folds and repeats together.
///
/// The table has `source`, the matrix axes, the `by` columns, `target`, `metric`, `value`, `low` and
/// `high`. A classifier's metrics are `accuracy`; `f1`, `fpr` and `fnr` as means over the classes; and
/// `mae` and `rmse` where the classes are numbers. Rows of a class that their model was not trained on
/// count only for `untrained_accuracy` and `untrained_mae`. A regression's are `mae`, `rmse`, `bias`
/// (predicted minus actual) and `relative_error` (the same as a share of the actual value, if that is not 0).
///
/// `low` and `high` bound a 95 % interval from 1,000 resamples of the split's groups, and are empty
/// with fewer than 5 groups. Where all resamples agree, an accuracy of 0 or 1 gets the exact binomial
/// interval for that many groups, and other metrics get none.
///
/// Further outputs: `confusion` counts rows by actual and predicted class; `repeats` gives each
/// metric's spread over the repeats of a training, and `groups` that over the split's groups. Their
/// `trimmed_mean` drops a fifth at each end.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Evaluate {
    /// Columns whose values are scored apart.
    #[serde(default)]
    by: Vec<String>,
    /// The rows to score. All test rows, if left out.
    #[serde(default, rename = "where")]
    filter: Filter,
    /// The inputs, as stages or cells, that the others should beat in accuracy or `mae` over all scored rows. A caution
    /// names those that do not. If left out, the inputs whose model is `majority` or `channel-stats`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    baselines: Vec<String>,
}

impl Stage for Evaluate {
    fn about() -> About {
        About { gather: Gather::All, ..About::new("evaluate", 1, &[Type::Predictions], Type::Table) }
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        check_slicing(check, &self.filter, &self.by, &[&["source", TARGET][..], &SCORES].concat());
        Outline::default()
    }

    fn work(&self) -> Work<'_> {
        Work::Whole(self)
    }

    fn is_random(&self) -> bool {
        true
    }
}

/// The lines that a table gets for some rows of a source.
type Lines<'a> = dyn Fn(&Predicted, &[usize]) -> Vec<Vec<Value>> + Sync + 'a;

impl Whole for Evaluate {
    fn run(&self, inputs: &[Input], cx: &dyn Context) -> Result<Output> {
        let sources = Predicted::all(inputs)?;
        let mut slices = Vec::new();
        for (input, source) in sources.iter().enumerate() {
            slices.extend(source.slices(&self.filter, &self.by)?.into_iter().map(|(key, rows)| (input, key, rows)));
        }
        let mut scored = vec![Vec::new(); inputs.len()];
        slices.iter().for_each(|(input, _, rows)| scored[*input].extend(rows));
        baselines::compare(&self.baselines, inputs, &sources, &scored, cx)?;
        let table = |columns: &[&str], lines: &Lines| {
            let found =
                cores::try_map(slices.len(), |at| cx.proceed().map(|()| lines(&sources[slices[at].0], &slices[at].2)))?;
            let mut table =
                Table::new(["source"].into_iter().chain(self.by.iter().map(String::as_str)).chain([TARGET]));
            // `by: actual` has already made one of the confusion table's columns.
            columns.iter().for_each(|name| table.columns.push(table.free_name(name)));
            let mut input_of = Vec::new();
            for ((input, key, _), lines) in slices.iter().zip(found) {
                for line in lines {
                    table.push(
                        [inputs[*input].source.as_str().into()].into_iter().chain(key.iter().cloned()).chain(line),
                    );
                    input_of.push(*input);
                }
            }
            insert_axes(&mut table, 1, "", inputs, &input_of);
            Ok::<_, shmake_core::Error>(table)
        };
        let spread_over = |column: &str, counted: &str| {
            table(&[&["metric", counted][..], &SPREAD].concat(), &|source, rows| spread(source, rows, column))
        };
        let seed = cx.seed();
        Ok(Output::table(table(&SCORES, &|source, rows| scores(source, rows, seed))?)
            .with_table("confusion", table(&CONFUSION, &confusion)?)
            .with_table("repeats", spread_over(REPEAT, "repeats")?)
            .with_table("groups", spread_over(GROUP, "groups")?))
    }
}

fn scores(source: &Predicted, rows: &[usize], seed: Seed) -> Vec<Vec<Value>> {
    let mut groups = source.table.group(rows.iter().copied(), &[source.group]);
    groups.sort_keys();
    let tally = Tally::new(source, groups.values());
    let total = tally.total();
    let metrics: Vec<(Metric, f64)> =
        Metric::ALL.into_iter().filter_map(|metric| Some((metric, metric.of(&total)?))).collect();

    let (mut generator, n) = (seed.generator(), tally.groups());
    let mut resampled = vec![Vec::new(); metrics.len()];
    for _ in 0..if n < FEWEST_GROUPS { 0 } else { RESAMPLES } {
        let sums = tally.sums((0..n).map(|_| generator.random_range(0..n as u32) as usize));
        resampled.iter_mut().zip(&metrics).for_each(|(values, (metric, _))| values.extend(metric.of(&sums)));
    }
    let line = |(&(metric, value), resampled): (&(Metric, f64), Vec<f64>)| {
        let [low, high] = interval(metric, value, resampled, tally.support(metric)).unwrap_or([f64::NAN; 2]);
        vec![metric.name().into(), value.into(), low.into(), high.into()]
    };
    metrics.iter().zip(resampled).map(line).collect()
}

fn interval(metric: Metric, value: f64, resampled: Vec<f64>, groups: usize) -> Option<[f64; 2]> {
    if groups < FEWEST_GROUPS {
        return None;
    }
    let mut resampled = Data::new(resampled);
    let [low, high] = [TAIL, 1.0 - TAIL].map(|share| resampled.quantile(share));
    // Clopper and Pearson's bound when all groups come out alike.
    let bound = TAIL.powf(1.0 / groups as f64);
    match value {
        _ if high - low > 1e-12 => Some([low.min(value), high.max(value)]),
        1.0 if metric.is_accuracy() => Some([bound, 1.0]),
        0.0 if metric.is_accuracy() => Some([0.0, 1.0 - bound]),
        _ => None,
    }
}

fn confusion(source: &Predicted, rows: &[usize]) -> Vec<Vec<Value>> {
    let mut cells = source
        .table
        .group(rows.iter().copied().filter(|_| !source.is_regression()), &[source.actual, source.predicted]);
    cells.sort_by(|a, _, b, _| natural_order(a, b));
    cells.into_iter().map(|(pair, rows)| [pair, vec![rows.len().into()]].concat()).collect()
}

fn spread(source: &Predicted, rows: &[usize], column: &str) -> Vec<Vec<Value>> {
    let column = Vec::from_iter(source.table.position(column));
    let tally = Tally::new(source, source.table.group(rows.iter().copied(), &column).values());
    let sums: Vec<Vec<f64>> = (0..tally.groups()).map(|group| tally.sums([group])).collect();
    let line = |metric: Metric| {
        let values: Vec<f64> = sums.iter().filter_map(|sums| metric.of(sums)).collect();
        let figures = [
            Statistics::mean(&values),
            trimmed_mean(values.clone(), TRIM),
            Statistics::std_dev(&values),
            Statistics::min(&values),
            Statistics::max(&values),
        ];
        let line = [metric.name().into(), values.len().into()].into_iter().chain(figures.map(Value::from));
        (!values.is_empty()).then(|| line.collect())
    };
    Metric::ALL.into_iter().filter_map(line).collect()
}

#[cfg(test)]
mod tests {
    use shmake_core::testing::table;

    use super::*;
    use crate::fixtures::{estimates, guesses, number, run};

    #[test]
    fn metrics_are_those_worked_out_by_hand() {
        // Class 0: 2 right, 1 taken for 2. Class 1: 1 right. Class 2: 1 right, 1 taken for 1. Class 5 is untrained.
        let rows = [("a", 0, 0), ("b", 0, 0), ("c", 0, 2), ("d", 1, 1), ("e", 2, 2), ("f", 2, 1), ("g", 5, 2)];
        let input = table("net", &[("depth", "2")], guesses("test", &rows));
        let (scores, extras) = run::<Evaluate>("{}", &[input]).unwrap();
        assert_eq!(scores.columns, ["source", "depth", "target", "metric", "value", "low", "high"]);
        let expected = [
            4.0 / 6.0,
            (0.8 + 2.0 / 3.0 + 0.5) / 3.0,
            (0.0 + 0.2 + 0.25) / 3.0,
            (1.0 / 3.0 + 0.0 + 0.5) / 3.0,
            3.0 / 6.0,
            (5.0f64 / 6.0).sqrt(),
            0.0,
            3.0,
        ];
        for (row, expected) in expected.into_iter().enumerate() {
            assert!((number(&scores, row, "value") - expected).abs() < 1e-12, "{}", scores.rows[row][3]);
        }
        assert!(scores.rows[7][5].is_null(), "one group is too few for an interval");
        assert_eq!(extras[0].rows[0][3..], [0.into(), 0.into(), 2.into()]);
    }

    #[test]
    fn a_regression_has_signed_errors_and_their_spread() {
        // The errors are 1 and 3 on 10, -4 twice on -20, and 2 twice on 0.
        let rows = [("a", 10.0, &[11.0, 13.0][..]), ("b", -20.0, &[-24.0, -24.0]), ("c", 0.0, &[2.0, 2.0])];
        let (scores, extras) = run::<Evaluate>("{}", &[table("net", &[], estimates("test", &rows))]).unwrap();
        let expected = [("mae", 16.0 / 6.0), ("rmse", (50.0f64 / 6.0).sqrt()), ("bias", 0.0), ("relative_error", 0.0)];
        assert_eq!(scores.rows.len(), expected.len());
        for (row, (metric, expected)) in expected.into_iter().enumerate() {
            assert!(scores.rows[row][2].is_spelled(metric) && (number(&scores, row, "value") - expected).abs() < 1e-12);
        }
        let [confusion, repeats, groups] = &extras[..] else { panic!() };
        assert!(confusion.rows.is_empty());
        assert_eq!(["repeats", "min", "max"].map(|column| number(repeats, 2, column)), [2.0, -1.0 / 3.0, 1.0 / 3.0]);
        assert_eq!(["groups", "min", "max"].map(|column| number(groups, 3, column)), [2.0, -0.2, 0.2]);
    }

    #[test]
    fn intervals_count_groups_and_not_rows() {
        let names: Vec<String> = (0..100).map(|at| format!("r{at}")).collect();
        let interval = |groups: usize, copies: usize, right: usize| {
            let rows = (0..groups).flat_map(|at| vec![(&*names[at], 0, usize::from(at >= right)); copies]);
            let input = table("net", &[], guesses("test", &rows.collect::<Vec<_>>()));
            let scores = run::<Evaluate>("{}", &[input]).unwrap().0;
            ["low", "high"].map(|end| number(&scores, 0, end))
        };
        // The binomial distribution of 100 with a half has its 2.5 % points at 40 and 60.
        let [low, high] = interval(100, 1, 50);
        assert!((low - 0.4).abs() < 0.015 && (high - 0.6).abs() < 0.015, "{low} to {high}");
        assert_eq!(interval(100, 20, 50), [low, high]);
        assert!((interval(10, 20, 10)[0] - 0.6915).abs() < 1e-4);
        assert!(interval(4, 20, 2)[0].is_nan());
    }

    #[test]
    fn validation_rows_are_never_scored() {
        let both = Table::stack([guesses("validation", &[("a", 0, 1)]), guesses("test", &[("b", 0, 0)])]);
        let inputs = [table("net", &[], both)];
        assert_eq!(number(&run::<Evaluate>("{}", &inputs).unwrap().0, 0, "value"), 1.0);
        assert!(run::<Evaluate>("{where: {record: a}}", &inputs).unwrap_err().contains("only validation rows"));
        assert!(run::<Evaluate>("{by: noise}", &inputs).unwrap_err().contains("unknown column `noise` in `net`"));
    }
}
