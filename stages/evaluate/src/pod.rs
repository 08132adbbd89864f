use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{
    About, Check, Context, Filter, Gather, Input, Label, Outline, Output, Problem, Result, Stage, Type, Whole, Work,
    count,
};
use shmake_data::predictions::{self, REPEAT, TARGET};
use shmake_data::{Role, Table, Value};
use statrs::distribution::{Beta, ContinuousCDF};

use crate::predicted::{Predicted, check_slicing, insert_axes};

const COLUMNS: [&str; 4] = ["metric", "value", "low", "high"];
/// The share of a 95 % interval's doubt on each side.
const TAIL: f64 = 0.025;

/// The probability of detection at a fixed false-alarm rate.
///
/// A row raises an alarm if the classifier finds it less likely to be `healthy` than a threshold. Each fold and
/// repeat sets its threshold on its healthy validation rows, so that a new healthy row passes it with at most the
/// chance `false_alarms`. Test rows have no say in it.
///
/// The table has `source`, the matrix axes, the `by` columns, `target`, `metric`, `value`, `low` and `high`. The
/// metric `pod` is the share of damaged test rows that raise an alarm, and `false_alarms` that of healthy ones.
/// `low` and `high` are Clopper and Pearson's 95 % interval for as many trials as the split has groups there. They
/// take the thresholds as given.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Pod {
    /// The class of the undamaged structure. Every other class counts as damage, trained on or not.
    healthy: Label,
    /// The share of healthy rows that may raise an alarm. 0.05 needs 19 healthy validation rows in each fold.
    #[serde(default = "one_in_twenty")]
    false_alarms: f64,
    /// Columns whose values are scored apart, such as the damage's `size`.
    #[serde(default)]
    by: Vec<String>,
    /// The test rows to score; all, if left out. It does not change the thresholds.
    #[serde(default, rename = "where")]
    filter: Filter,
}

fn one_in_twenty() -> f64 {
    0.05
}

impl Stage for Pod {
    fn about() -> About {
        About { gather: Gather::All, ..About::new("pod", 1, &[Type::Predictions], Type::Table) }
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        check.require(self.false_alarms > 0.0 && self.false_alarms < 1.0, "false_alarms", "be between 0 and 1");
        check_slicing(check, &self.filter, &self.by, &[&["source", TARGET][..], &COLUMNS].concat());
        Outline::default()
    }

    fn work(&self) -> Work<'_> {
        Work::Whole(self)
    }
}

impl Pod {
    /// For each row, whether it is a test row that raises an alarm.
    fn alarms(&self, source: &Predicted) -> Result<Vec<bool>> {
        if source.is_regression() {
            let problem = Problem::new(format!("{} predicts numbers, which raise no alarms", source.name));
            return Err(problem.hint("train it with `task: classify`").field("input").into());
        }
        let table = &source.table;
        let (classes, columns): (Vec<&str>, Vec<usize>) = predictions::classes(table).into_iter().unzip();
        let healthy = classes.iter().position(|class| **class == *self.healthy);
        let column =
            columns[healthy.ok_or_else(|| Problem::unknown("class", &self.healthy, &classes).field("healthy"))?];
        let belief = |&row: &usize| table.rows[row][column].number();
        let is_healthy = |&row: &usize| table.rows[row][source.actual].is_spelled(&self.healthy);

        let model: Vec<usize> = [source.fold, source.target].into_iter().chain(table.position(REPEAT)).collect();
        let references = table.group(source.scorable(Role::Validation).filter(is_healthy), &model);
        let mut alarms = vec![false; table.rows.len()];
        for (key, tested) in table.group(source.scorable(Role::Test), &model) {
            let mut beliefs: Vec<f64> = references.get(&key).into_iter().flatten().filter_map(belief).collect();
            beliefs.sort_by(f64::total_cmp);
            // A new row falls below the k-th lowest of n like it with the chance k / (n + 1).
            let rank = (self.false_alarms * (beliefs.len() + 1) as f64 + 1e-9) as usize;
            let Some(&threshold) = beliefs[..rank.min(beliefs.len())].last() else {
                let (held, needed) =
                    (count(beliefs.len(), "healthy validation row"), (1.0 / self.false_alarms - 1e-9) as usize);
                let message =
                    format!("fold {} of {} has {held}, and this false-alarm rate needs {needed}", key[0], source.name);
                let hint = "give the split a larger `validation` share, add healthy records, or raise `false_alarms`";
                return Err(Problem::new(message).hint(hint).field("false_alarms").into());
            };
            tested.iter().for_each(|row| alarms[*row] = belief(row).is_some_and(|belief| belief < threshold));
        }
        Ok(alarms)
    }
}

/// Clopper and Pearson's interval for this share of so many trials.
fn interval(share: f64, trials: usize) -> [f64; 2] {
    let lower = |share: f64| {
        let hits = share * trials as f64;
        Beta::new(hits, trials as f64 - hits + 1.0).map_or(0.0, |beta| beta.inverse_cdf(TAIL))
    };
    [lower(share), 1.0 - lower(1.0 - share)]
}

impl Whole for Pod {
    fn run(&self, inputs: &[Input], cx: &dyn Context) -> Result<Output> {
        let by = self.by.iter().map(String::as_str);
        let mut table = Table::new(["source"].into_iter().chain(by).chain([TARGET]).chain(COLUMNS));
        let mut input_of = Vec::new();
        for (input, source) in Predicted::all(inputs)?.iter().enumerate() {
            cx.proceed()?;
            let alarms = self.alarms(source)?;
            for (key, rows) in source.slices(&self.filter, &self.by)? {
                let is_healthy = |&row: &usize| source.table.rows[row][source.actual].is_spelled(&self.healthy);
                let (healthy, damaged): (Vec<usize>, Vec<usize>) = rows.into_iter().partition(is_healthy);
                for (metric, rows) in
                    [("false_alarms", healthy), ("pod", damaged)].into_iter().filter(|side| !side.1.is_empty())
                {
                    let share = rows.iter().filter(|&&row| alarms[row]).count() as f64 / rows.len() as f64;
                    let [low, high] = interval(share, source.table.group(rows, &[source.group]).len());
                    let name = Value::from(inputs[input].source.as_str());
                    let figures = [metric.into(), share.into(), low.into(), high.into()];
                    table.push([name].into_iter().chain(key.iter().cloned()).chain(figures));
                    input_of.push(input);
                }
            }
        }
        insert_axes(&mut table, 1, "", inputs, &input_of);
        Ok(Output::table(table))
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use shmake_core::Seed;
    use shmake_core::testing::table;
    use statrs::distribution::Normal;

    use super::*;
    use crate::fixtures::{number, predictions, run};

    /// Rows of one class, each from a record of its own, with these probabilities of the class 0.
    fn rows(role: &str, class: usize, beliefs: impl IntoIterator<Item = f64>) -> Table {
        let named: Vec<(String, f64)> =
            (0..).zip(beliefs).map(|(at, belief)| (format!("{role}{class}-{at}"), belief)).collect();
        predictions(
            role,
            &Vec::from_iter(named.iter().map(|(name, belief)| (&**name, class, [*belief, 1.0 - belief, 0.0]))),
        )
    }

    fn pod(yaml: &str, parts: impl IntoIterator<Item = Table>) -> std::result::Result<Table, String> {
        Ok(run::<Pod>(yaml, &[table("net", &[], Table::stack(parts))])?.0)
    }

    #[test]
    fn two_shifted_normal_distributions_give_the_textbook_curve() {
        let (normal, mut random) = (Normal::standard(), Seed::new(0, 0, "").generator());
        let mut draws =
            |shift: f64| Vec::from_iter((0..4000).map(|_| normal.cdf(normal.inverse_cdf(random.random()) - shift)));
        let parts = [("validation", 0, 0.0), ("test", 0, 0.0), ("test", 1, 1.0), ("test", 2, 3.0)];
        let scores =
            pod("{healthy: 0, by: level}", parts.map(|(role, class, shift)| rows(role, class, draws(shift)))).unwrap();
        assert!(scores.column("metric").unwrap().eq(&["false_alarms", "pod", "pod"].map(Value::from)));
        for (row, shift) in [0.0, 1.0, 3.0].into_iter().enumerate() {
            let (found, expected) = (number(&scores, row, "value"), normal.cdf(shift - 1.645));
            assert!((found - expected).abs() < 0.025, "{found} and {expected}");
        }
    }

    #[test]
    fn the_threshold_is_an_order_statistic_of_the_healthy_validation_rows_alone() {
        let parts = || {
            let healthy = rows("validation", 0, (1..=9).map(|at| f64::from(at) / 10.0));
            [
                healthy,
                rows("validation", 1, [0.0; 9]),
                rows("test", 0, [0.0; 5]),
                rows("test", 1, [0.05, 0.15, 0.2, 0.25]),
            ]
        };
        for (rate, found) in [(0.1, 0.25), (0.2, 0.5), (0.29, 0.5), (0.3, 1.0)] {
            let scores = pod(&format!("{{healthy: 0, false_alarms: {rate}}}"), parts()).unwrap();
            assert_eq!([0, 1].map(|row| number(&scores, row, "value")), [1.0, found], "at {rate}");
        }
        let refusal = pod("{healthy: 0}", parts()).unwrap_err();
        assert!(refusal.contains("has 9 healthy validation rows, and this false-alarm rate needs 19"), "{refusal}");
        assert!(pod("{healthy: sound}", parts()).unwrap_err().contains("unknown class `sound`"));
    }

    #[test]
    fn intervals_are_those_of_the_binomial_tables() {
        for (share, trials, expected) in
            [(0.5, 10, [0.1871, 0.8129]), (1.0, 29, [0.8806, 1.0]), (0.0, 5, [0.0, 0.5218])]
        {
            let found = interval(share, trials);
            assert!((0..2).all(|end| (found[end] - expected[end]).abs() < 1e-4), "{found:?}");
        }
    }
}
