use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{About, Check, Context, Gather, Input, Outline, Output, Problem, Result, Stage, Type, Whole, Work};
use shmake_data::predictions::{FOLD, TARGET};
use shmake_data::{Role, Table, Value};

use crate::metrics::{Metric, Tally};
use crate::predicted::{Common, Predicted, insert_axes, natural_order};

/// For each fold and target, takes the predictions of the cell that does best on its validation rows.
///
/// This is the way to tune: test rows have no say. A tie goes to the cell that gives the right classes
/// the higher probability, then to the first. The further output `choices` lists every cell's score in
/// every fold, with 1 in `chosen` for the winner.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Choose {
    /// What the cells are judged by: `accuracy` unless told, or `mae` for a regression. Signed errors count by their size.
    metric: Option<Metric>,
}

impl Stage for Choose {
    fn about() -> About {
        About { gather: Gather::Over, ..About::new("choose", 1, &[Type::Predictions], Type::Predictions) }
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        check.input.clone()
    }

    fn work(&self) -> Work<'_> {
        Work::Whole(self)
    }
}

/// The metric on a fold's validation rows of one target, and the mean log-probability of their classes.
fn judge(metric: Metric, member: &Predicted, key: &[Value], rows: Option<&Vec<usize>>) -> Result<[f64; 2]> {
    let (fold, target) = (&key[0], &key[1]);
    let Some(rows) = rows else {
        let problem = Problem::new(format!("{} has no validation rows of `{target}` in fold {fold}", member.name));
        return Err(problem
            .hint("give the split a `validation` share, and all cells one `target`")
            .field("input")
            .into());
    };
    let Some(value) = metric.of(&Tally::new(member, [rows]).total()) else {
        let problem = Problem::new(format!("`{}` has no value on the validation rows of fold {fold}", metric.name()));
        return Err(problem.hint("leave `metric` out").field("metric").into());
    };
    let shares =
        rows.iter().map(|&row| &member.table.rows[row]).filter_map(|row| member.probability(row, &row[member.actual]));
    Ok([value, shares.map(|share| share.max(1e-12).ln()).sum::<f64>() / rows.len() as f64])
}

/// The folds that test on each group, which tells one split from another.
fn tested(member: &Predicted) -> BTreeMap<&Value, BTreeSet<&Value>> {
    let mut folds = BTreeMap::<_, BTreeSet<_>>::new();
    for row in member.table.rows.iter().filter(|row| row[member.role].is_spelled(Role::Test.name())) {
        folds.entry(&row[member.group]).or_default().insert(&row[member.fold]);
    }
    folds
}

impl Whole for Choose {
    fn run(&self, inputs: &[Input], _: &dyn Context) -> Result<Output> {
        if inputs.len() < 2 {
            let problem = Problem::new("there is only one cell to choose from");
            return Err(problem.hint("name the matrix axes in `over`, or give several inputs").field("input").into());
        }
        let mut members = Predicted::all(inputs)?;
        let first = tested(&members[0]);
        if let Some(other) = members[1..].iter().find(|member| tested(member) != first) {
            let problem =
                Problem::new(format!("{} and {} do not test on the same records", members[0].name, other.name));
            return Err(problem
                .hint("use one split, or one cell's validation rows are another's test rows")
                .field("input")
                .into());
        }
        if let Some(pooled) =
            members.iter().find(|member| member.table.rows.iter().any(|row| row[member.fold].is_null()))
        {
            let problem = Problem::new(format!("{} pools rows of several folds", pooled.name));
            return Err(problem.hint("add `fold` to its `per`, or choose before pooling").field("input").into());
        }
        let by_fold = |member: &Predicted, rows: &mut dyn Iterator<Item = usize>| {
            member.table.group(rows, &[member.fold, member.target])
        };
        let watched: Vec<_> =
            members.iter().map(|member| by_fold(member, &mut member.scorable(Role::Validation))).collect();
        let all: Vec<_> = members.iter().map(|member| by_fold(member, &mut (0..member.table.rows.len()))).collect();
        let mut folds: Vec<&Vec<Value>> = all.iter().flat_map(|rows| rows.keys()).collect();
        folds.sort_by(|a, b| natural_order(a, b));
        folds.dedup();

        let (common, metric) = (Common::of(&members)?, Metric::for_source(self.metric, &members[0])?);
        let (mut table, mut choices) =
            (common.table(&[]), Table::new([FOLD, TARGET, "input", "metric", "value", "chosen"]));
        for fold in folds {
            let scores =
                members.iter().zip(&watched).map(|(member, watched)| judge(metric, member, fold, watched.get(fold)));
            let scores = scores.collect::<Result<Vec<_>>>()?;
            let merit = |at: usize| [metric.merit(scores[at][0]), scores[at][1]];
            let best = (1..scores.len()).fold(0, |best, at| if merit(at) > merit(best) { at } else { best });
            for (at, [value, _]) in scores.iter().enumerate() {
                choices.push([
                    fold[0].clone(),
                    fold[1].clone(),
                    (at + 1).into(),
                    metric.name().into(),
                    (*value).into(),
                    usize::from(at == best).into(),
                ]);
            }
            let places: Vec<Option<usize>> =
                table.columns.iter().map(|column| members[best].table.position(column)).collect();
            let is_alike = members[best].table.columns == table.columns;
            for &row in &all[best][fold] {
                let row = std::mem::take(&mut members[best].table.rows[row]);
                let arranged = || places.iter().map(|at| at.map_or(Value::Null, |at| row[at].clone())).collect();
                table.rows.push(if is_alike { row } else { arranged() });
            }
        }
        let input_of: Vec<usize> = (0..choices.rows.len()).map(|row| row % inputs.len()).collect();
        insert_axes(&mut choices, 3, "", inputs, &input_of);
        Ok(Output::table(table).with_table("choices", choices))
    }
}

#[cfg(test)]
mod tests {
    use shmake_core::testing::table;

    use super::*;
    use crate::fixtures::{estimates, guesses, number, predictions, run};

    /// Two folds, in which the cell gives the right class of a validation row this probability.
    fn cell(rate: &str, shares: [f64; 2], on_test: usize) -> Input {
        let fold = |number: usize| {
            let watched = predictions("validation", &[("v", 0, [shares[number], 1.0 - shares[number], 0.0])]);
            let mut table = Table::stack([watched, guesses("test", &[(["a", "b"][number], 1, on_test)])]);
            table.rows.iter_mut().for_each(|row| row[1] = number.into());
            table
        };
        table("", &[("rate", rate)], Table::stack([fold(0), fold(1)]))
    }

    #[test]
    fn each_fold_has_its_own_winner_and_test_rows_have_no_say() {
        for on_test in [[1, 2], [2, 1]] {
            let inputs = [cell("0.1", [0.6, 0.7], on_test[0]), cell("0.2", [0.4, 0.9], on_test[1])];
            for yaml in ["{}", "{metric: mae}"] {
                let (chosen, extras) = run::<Choose>(yaml, &inputs).unwrap();
                assert_eq!([1, 3].map(|row| number(&chosen, row, "predicted") as usize), on_test);
                assert_eq!([0, 1, 2, 3].map(|row| number(&extras[0], row, "chosen")), [1.0, 0.0, 0.0, 1.0]);
                assert_eq!(number(&extras[0], 3, "rate"), 0.2);
            }
        }
    }

    #[test]
    fn a_regression_is_chosen_by_the_size_of_its_error() {
        let cell = |guess: f64| {
            let sides =
                [("validation", "v"), ("test", "t")].map(|(role, record)| estimates(role, &[(record, 5.0, &[guess])]));
            table("", &[], Table::stack(sides))
        };
        let inputs = [cell(1.0), cell(6.0), cell(8.0)];
        for yaml in ["{}", "{metric: bias}"] {
            assert_eq!(number(&run::<Choose>(yaml, &inputs).unwrap().0, 1, "predicted"), 6.0);
        }
        let mut other = cell(1.0).data.table(None).unwrap();
        other.rows.iter_mut().for_each(|row| row[5] = "angle".into());
        let joint = table("", &[], Table::stack([cell(1.0).data.table(None).unwrap(), other]));
        assert!(run::<Choose>("{}", &[cell(6.0), joint]).unwrap_err().contains("no validation rows of `angle`"));
        assert!(run::<Choose>("{metric: f1}", &inputs).unwrap_err().contains("predicts numbers, which have no `f1`"));
    }

    #[test]
    fn it_needs_validation_rows_of_one_split() {
        let only = |record| table("", &[], guesses("test", &[(record, 0, 0)]));
        assert!(
            run::<Choose>("{}", &[only("a"), only("a")]).unwrap_err().contains("give the split a `validation` share")
        );
        assert!(run::<Choose>("{}", &[only("a"), only("b")]).unwrap_err().contains("do not test on the same records"));
    }
}
