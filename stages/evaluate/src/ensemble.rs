mod pools;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{
    About, Check, Context, Gather, Input, Label, Outline, Output, Problem, Result, Stage, Type, Whole, Work,
};
use shmake_data::Value;
use statrs::statistics::Statistics;

use crate::metrics::{TRIM, trimmed_mean};
use crate::predicted::{Common, Predicted, like};
use pools::{Opinion, Pools};

const ORDINAL: [&str; 2] = ["mean", "sigma"];
const SPREAD: [&str; 3] = ["sd", "min", "max"];

/// Joins several predictions of one target into one.
///
/// Row by row, its inputs must have predicted the same rows under the same split. Members that were not
/// trained on a class give it a probability of 0. A regression gets the columns `sd`, `min` and `max` of
/// all its members' values.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Ensemble {
    /// How the predictions are joined.
    #[serde(default)]
    method: Method,
    /// Pools all rows that agree in these columns, such as the sensors of one strike, across inputs,
    /// folds and repeats. Validation and test rows stay apart. Columns that vary in a pool are left empty.
    #[serde(default)]
    per: Vec<String>,
    /// For `ordinal`: all classes, lowest first, untrained ones too. They then count as 0, 1, 2, ...
    #[serde(default)]
    order: Vec<Label>,
    /// For `trimmed`: the share of the members that is dropped at each end, rounded down.
    #[serde(default = "fifth")]
    trim: f64,
}

fn fifth() -> f64 {
    TRIM
}

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Method {
    /// The class with the highest mean probability, or a regression's mean.
    #[default]
    Mean,
    /// The class that most members predict; a tie goes by mean probability. `p_` columns hold shares of the vote.
    Vote,
    /// Like `mean`, without each class's highest and lowest probabilities, or the highest and lowest values.
    Trimmed,
    /// Fits a normal distribution to the predicted levels, and adds its `mean` and `sigma`. It predicts
    /// the level nearest to the mean: from `order`, else the nearest whole number if all classes are
    /// whole numbers, else the nearest class. Halfway between two, mean probabilities decide.
    Ordinal,
}

impl Stage for Ensemble {
    fn about() -> About {
        About { gather: Gather::Over, ..About::new("ensemble", 1, &[Type::Predictions], Type::Predictions) }
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        check.distinct("per", &self.per);
        self.per.iter().for_each(|column| check.column("per", column));
        check.distinct("order", &self.order);
        check.require((0.0..0.5).contains(&self.trim), "trim", "be a share from 0 to below 0.5");
        if self.method != Method::Trimmed {
            check.unused("trim", "unless `method` is `trimmed`");
        }
        if self.method == Method::Ordinal {
            return check.input.clone().with_columns(&ORDINAL);
        }
        check.unused("order", "unless `method` is `ordinal`");
        check.input.clone()
    }

    fn work(&self) -> Work<'_> {
        Work::Whole(self)
    }
}

/// The first place of the highest merit.
fn best<T: PartialOrd>(count: usize, merit: impl Fn(usize) -> T) -> usize {
    (1..count).fold(0, |best, at| if merit(at) > merit(best) { at } else { best })
}

impl Ensemble {
    fn level(&self, class: &Value) -> Result<f64> {
        let (level, problem) = match self.order.is_empty() {
            true => (class.number(), "is not a number"),
            false => {
                (self.order.iter().position(|label| class.is_spelled(label)).map(|at| at as f64), "is not in `order`")
            }
        };
        level.ok_or_else(|| {
            let problem = Problem::new(format!("the class `{class}` {problem}"));
            problem.hint("list all classes in `order`, lowest first").field("order").into()
        })
    }

    /// The class nearest to `aim`, which is a level.
    fn nearest(&self, aim: f64, classes: &[Value], levels: &[f64]) -> Value {
        let closest = best(levels.len(), |at| -(levels[at] - aim).abs());
        if !self.order.is_empty() {
            like(&classes[0], &self.order[aim.round() as usize])
        } else if levels.iter().all(|level| level.fract() == 0.0) && levels[closest] != aim.round() {
            like(&classes[0], &(aim.round() as i64).to_string())
        } else {
            classes[closest].clone()
        }
    }

    /// The share of the members that is dropped at each end.
    fn trimmed(&self) -> f64 {
        if self.method == Method::Trimmed { self.trim } else { 0.0 }
    }

    /// A regression's cells from `predicted` on.
    fn average(&self, opinions: &[Opinion]) -> Vec<Value> {
        let mut values: Vec<f64> = opinions.iter().filter_map(|it| it.row[it.source.predicted].number()).collect();
        values.sort_by(f64::total_cmp);
        let spread = [Statistics::std_dev(&values), Statistics::min(&values), Statistics::max(&values)];
        [trimmed_mean(values, self.trimmed())].into_iter().chain(spread).map(Value::from).collect()
    }

    /// A classifier's cells from `predicted` on.
    fn join(&self, opinions: &[Opinion], classes: &[Value], levels: &[f64]) -> Result<Vec<Value>> {
        let n = opinions.len() as f64;
        let (mut means, mut known) = (Vec::new(), Vec::new());
        for class in classes {
            let shares = opinions.iter().map(|opinion| opinion.source.probability(opinion.row, class));
            let mut is_known = false;
            let shares = shares.inspect(|share| is_known |= share.is_some());
            means.push(trimmed_mean(shares.map(Option::unwrap_or_default).collect(), self.trimmed()));
            known.push(is_known);
        }
        let total = means.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        means.iter_mut().for_each(|mean| *mean /= total);

        let predicted = || opinions.iter().map(|opinion| &opinion.row[opinion.source.predicted]);
        let (outcome, shares) = match self.method {
            Method::Mean | Method::Trimmed => {
                (vec![classes[best(means.len(), |at| (means[at], known[at]))].clone()], means)
            }
            Method::Vote => {
                let votes: Vec<f64> =
                    classes.iter().map(|class| predicted().filter(|&vote| vote == class).count() as f64 / n).collect();
                (vec![classes[best(votes.len(), |at| (votes[at], means[at]))].clone()], votes)
            }
            Method::Ordinal => {
                let named = predicted().map(|class| self.level(class)).collect::<Result<Vec<f64>>>()?;
                let mean = named.iter().sum::<f64>() / n;
                let expected: f64 = levels.iter().zip(&means).map(|(level, share)| level * share).sum();
                let aim = mean + 1e-9f64.copysign(expected - mean);
                (vec![self.nearest(aim, classes, levels), mean.into(), named.population_std_dev().into()], means)
            }
        };
        Ok(outcome
            .into_iter()
            .chain(shares.into_iter().zip(known).map(|(share, known)| known.then_some(share).into()))
            .collect())
    }
}

impl Whole for Ensemble {
    fn run(&self, inputs: &[Input], cx: &dyn Context) -> Result<Output> {
        if inputs.len() < 2 && self.per.is_empty() {
            let problem = Problem::new("there is only one prediction of each row to join");
            return Err(problem
                .hint("name the matrix axes in `over`, give several inputs, or pool rows with `per`")
                .field("input")
                .into());
        }
        let members = Predicted::all(inputs)?;
        let common = Common::of(&members)?;
        let (is_ordinal, is_regression) = (self.method == Method::Ordinal, members[0].is_regression());
        if is_regression && (is_ordinal || self.method == Method::Vote) {
            let problem = Problem::new(format!("this method joins classes, but {} predicts numbers", members[0].name));
            return Err(problem.hint("use `mean` or `trimmed`").field("method").into());
        }
        let added: &[&str] = if is_regression { &SPREAD } else { &ORDINAL[..2 * usize::from(is_ordinal)] };
        if let Some(name) = added.iter().find(|&name| common.columns.iter().any(|column| column == name)) {
            let problem = Problem::new(format!("this method adds the column `{name}`, which the rows already have"));
            return Err(problem.hint("give your own column another name").field("method").into());
        }
        let levels = common
            .classes
            .iter()
            .filter(|_| is_ordinal)
            .map(|class| self.level(class))
            .collect::<Result<Vec<f64>>>()?;
        let pools = Pools::new(&members, &common, &self.per)?;
        let mut table = common.table(added);
        for opinions in pools.iter() {
            cx.proceed()?;
            let joined =
                if is_regression { self.average(opinions) } else { self.join(opinions, &common.classes, &levels)? };
            table.push(pools.describe(opinions)?.chain(joined));
        }
        Ok(Output::table(table))
    }
}
