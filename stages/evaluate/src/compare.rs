use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{
    About, Check, Context, Filter, Gather, Input, Outline, Output, Problem, Result, Stage, Type, Whole, Work,
};
use shmake_data::predictions::{FOLD, GROUP, TARGET};
use shmake_data::{Table, Value};
use statrs::statistics::Statistics;

use crate::metrics::{Metric, Tally};
use crate::predicted::{Predicted, check_slicing, insert_axes};
use crate::significance::{holm, signed_rank, t_test};

const MAX_SOURCES: usize = 200;
const FIGURES: [&str; 6] = ["metric", "pairs", "difference", "statistic", "p_value", "p_holm"];

/// Tests whether its inputs' cells score differently on the same test rows, each against each later one.
///
/// The table has `source` and `against`, each with its matrix axes; the `by` columns; `target`;
/// `metric`; the number of `pairs`; the mean `difference`, source minus against; the `statistic`; the
/// `p_value`; and `p_holm`, which allows for all the tests in the table. The last three are empty where
/// the differences leave nothing to test.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Compare {
    /// The paired test.
    #[serde(default)]
    test: Test,
    /// What a small p-value says of the source's metric.
    #[serde(default)]
    alternative: Alternative,
    /// The columns whose values make the pairs. The split's groups, if left out.
    #[serde(default = "groups")]
    pair: Vec<String>,
    /// The metrics to compare: `accuracy` unless told, or `mae` for a regression.
    #[serde(default)]
    metric: Vec<Metric>,
    /// Columns whose values are compared apart.
    #[serde(default)]
    by: Vec<String>,
    /// The rows to compare on. All test rows, if left out.
    #[serde(default, rename = "where")]
    filter: Filter,
}

fn groups() -> Vec<String> {
    vec![GROUP.to_owned()]
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Test {
    /// Student's t-test.
    #[default]
    #[serde(alias = "t-test")]
    T,
    /// Wilcoxon's signed-rank test: exact up to 50 pairs that differ, then by the normal approximation.
    Wilcoxon,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Alternative {
    /// It differs from the other's.
    #[default]
    TwoSided,
    /// It is higher.
    Greater,
    /// It is lower.
    Less,
}

impl Stage for Compare {
    fn about() -> About {
        About { gather: Gather::All, ..About::new("compare", 1, &[Type::Predictions], Type::Table) }
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        check_slicing(check, &self.filter, &self.by, &[&["source", "against", TARGET][..], &FIGURES].concat());
        check.require(!self.pair.is_empty(), "pair", "name at least one column");
        self.pair.iter().for_each(|column| check.column("pair", column));
        check.distinct("metric", &self.metric.iter().map(|metric| metric.name()).collect::<Vec<_>>());
        Outline::default()
    }

    fn work(&self) -> Work<'_> {
        Work::Whole(self)
    }
}

/// For each slice and then each pair, the value of every metric asked for.
type Scores = IndexMap<Vec<Value>, IndexMap<Vec<Value>, Vec<Option<f64>>>>;

impl Compare {
    fn scores(&self, source: &Predicted, metrics: &[Metric], cx: &dyn Context) -> Result<Scores> {
        metrics.iter().try_for_each(|&metric| Metric::for_source(Some(metric), source).map(drop))?;
        let columns = source.columns(&self.pair, "pair")?;
        let mut scores = Scores::new();
        for (slice, rows) in source.slices(&self.filter, &self.by)? {
            let groups = source.table.group(rows.iter().copied(), &[source.group]).len();
            let shared =
                source.table.group(rows.iter().copied(), &[&columns[..], &[source.group]].concat()).len() > groups;
            if shared && self.pair != [FOLD] {
                cx.caution("the pairs share records, so they are not independent and the p-values are too small");
            }
            let pairs = source.table.group(rows, &columns);
            let tally = Tally::new(source, pairs.values());
            let values = (0..pairs.len()).map(|pair| tally.sums([pair]));
            let values = values.map(|sums| metrics.iter().map(|metric| metric.of(&sums)).collect());
            scores.insert(slice, pairs.into_keys().zip(values).collect());
        }
        Ok(scores)
    }

    /// The statistic and the p-value; NaN if there are none.
    fn judge(&self, differences: &[f64]) -> [f64; 2] {
        let tails = match self.test {
            Test::T => t_test(differences),
            Test::Wilcoxon => signed_rank(differences),
        };
        tails.map_or([f64::NAN; 2], |tails| match self.alternative {
            Alternative::TwoSided => [tails.statistic, (2.0 * tails.below.min(tails.above)).min(1.0)],
            Alternative::Greater => [tails.statistic, tails.above],
            Alternative::Less => [tails.statistic, tails.below],
        })
    }
}

impl Whole for Compare {
    fn run(&self, inputs: &[Input], cx: &dyn Context) -> Result<Output> {
        if !(2..=MAX_SOURCES).contains(&inputs.len()) {
            let problem = Problem::new(format!("`compare` takes 2 to {MAX_SOURCES} cells, and has {}", inputs.len()));
            return Err(problem.hint("name them, as in input: [\"cnn[view=svd]\", other]").field("input").into());
        }
        let sources = Predicted::all(inputs)?;
        let usual = [Metric::for_source(None, &sources[0])?];
        let metrics = if self.metric.is_empty() { &usual } else { &self.metric[..] };
        let scores = sources.iter().map(|source| self.scores(source, metrics, cx)).collect::<Result<Vec<_>>>()?;
        let columns = ["source", "against"].into_iter().chain(self.by.iter().map(String::as_str));
        let mut table = Table::new(columns.chain([TARGET]).chain(FIGURES));
        let (mut sides, mut p_values) = ([Vec::new(), Vec::new()], Vec::new());
        for (a, b) in (0..inputs.len()).flat_map(|a| (a + 1..inputs.len()).map(move |b| (a, b))) {
            cx.proceed()?;
            for (slice, ours, theirs) in
                scores[a].iter().filter_map(|(slice, ours)| Some((slice, ours, scores[b].get(slice)?)))
            {
                if ours.len() != theirs.len() || ours.keys().any(|pair| !theirs.contains_key(pair)) {
                    let problem = Problem::new(format!(
                        "{} and {} were not tested on the same pairs",
                        sources[a].name, sources[b].name
                    ));
                    return Err(problem
                        .hint("train both with one split, or narrow the rows with `where`")
                        .field("input")
                        .into());
                }
                for (at, metric) in metrics.iter().enumerate() {
                    let differences: Vec<f64> =
                        ours.iter().filter_map(|(pair, ours)| Some(ours[at]? - theirs[pair][at]?)).collect();
                    let [statistic, p_value] = self.judge(&differences);
                    let names = [a, b].map(|input| Value::from(inputs[input].source.as_str()));
                    let figures = [Statistics::mean(&differences), statistic, p_value, f64::NAN].map(Value::from);
                    table.push(
                        [&names[..], slice, &[metric.name().into(), differences.len().into()], &figures].concat(),
                    );
                    sides[0].push(a);
                    sides[1].push(b);
                    p_values.push(p_value);
                }
            }
        }
        if table.rows.is_empty() {
            return Err(Problem::new("no two inputs share a target and the values of `by`").field("input").into());
        }
        let last = table.columns.len() - 1;
        table.rows.iter_mut().zip(holm(&p_values)).for_each(|(row, adjusted)| row[last] = adjusted.into());
        let added = insert_axes(&mut table, 1, "", inputs, &sides[0]);
        insert_axes(&mut table, 2 + added, "against_", inputs, &sides[1]);
        Ok(Output::table(table))
    }
}

#[cfg(test)]
mod tests {
    use shmake_core::testing::table;

    use super::*;
    use crate::fixtures::{guesses, number, run};

    #[test]
    fn pairs_are_groups_whatever_the_order_of_rows() {
        // The differences in accuracy are 1 and 1/2, so t is 3 with one degree of freedom.
        let good = table("net", &[("view", "svd")], guesses("test", &[("a", 0, 0), ("b", 1, 1), ("b", 1, 1)]));
        let poor = table("net", &[("view", "time")], guesses("test", &[("b", 1, 1), ("b", 1, 0), ("a", 0, 2)]));
        let tail = 0.5 - 3f64.atan() / std::f64::consts::PI;
        for (alternative, p_value) in [("greater", tail), ("less", 1.0 - tail), ("two-sided", 2.0 * tail)] {
            let result =
                run::<Compare>(&format!("{{alternative: {alternative}}}"), &[good.clone(), poor.clone()]).unwrap().0;
            assert_eq!(result.columns[..4], ["source", "view", "against", "against_view"]);
            assert_eq!((number(&result, 0, "pairs"), number(&result, 0, "difference")), (2.0, 0.75));
            assert!((number(&result, 0, "p_value") - p_value).abs() < 1e-10, "{alternative}");
        }
        let other = table("other", &[], guesses("test", &[("a", 0, 0), ("c", 1, 1)]));
        assert!(
            run::<Compare>("{}", &[good, other]).unwrap_err().contains("`net[view=svd]` and `other` were not tested")
        );
    }
}
