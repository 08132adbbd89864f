use rand::RngExt;
use rand_distr::StandardNormal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{
    About, Check, Context, Data, Filter, Gather, Input, Outline, Output, Packed, Problem, Result, Seed, Stage, Type,
    Whole, Work, count,
};
use shmake_data::predictions::{FOLD, ROLE, row_column};
use shmake_data::{Hasher, Role, Table, Value};
use shmake_eigen::Mat;
use shmake_learn::Model;

use crate::tsne::{Affinities, Point};

/// Time grows with the square of the rows.
const MAX_ROWS: usize = 20_000;
/// The most rows times features (1.6 GB).
const MAX_VALUES: usize = 200_000_000;
const COORDINATES: [&str; 2] = ["tsne_1", "tsne_2"];

/// Maps rows into the plane by t-SNE, so that rows that are alike lie together.
///
/// `input` is signals, or `[signals, train]` to map what that stage's network makes of its test rows. It gives a
/// table of the rows' columns with `tsne_1` and `tsne_2`. Distances between clusters, and their sizes, mean nothing.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Embed {
    /// With a network: how many of its layers the rows go through, as its list counts them. 0 gives its scaled
    /// input. All but the output layer unless given.
    layer: Option<usize>,
    /// With a network: the fold whose network and test rows are taken, with its first repeat.
    fold: usize,
    /// The rows to map.
    #[serde(rename = "where")]
    filter: Filter,
    /// If there are more rows than this, so many are drawn at random.
    rows: usize,
    /// About how many neighbours each row keeps close.
    perplexity: f64,
    /// Steps of gradient descent.
    steps: usize,
}

impl Default for Embed {
    fn default() -> Self {
        Embed { layer: None, fold: 0, filter: Filter::default(), rows: 2000, perplexity: 30.0, steps: 1000 }
    }
}

impl Stage for Embed {
    fn about() -> About {
        About { gather: Gather::Over, ..About::new("embed", 1, &[Type::Signals, Type::Predictions], Type::Table) }
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        check.unused("over", "on `embed`");
        check.filter("where", &self.filter);
        check.require((4..=MAX_ROWS).contains(&self.rows), "rows", &format!("be from 4 to {MAX_ROWS}"));
        check.require((2.0..=500.0).contains(&self.perplexity), "perplexity", "be from 2 to 500");
        check.require((1..=100_000).contains(&self.steps), "steps", "be from 1 to 100000");
        Outline { columns: check.input.columns.clone(), ..Outline::default() }.with_columns(&COORDINATES)
    }

    fn work(&self) -> Work<'_> {
        Work::Whole(self)
    }

    fn is_random(&self) -> bool {
        true
    }

    /// The signals are mapped from a file.
    fn memory(&self, input_bytes: u64) -> u64 {
        (3 * input_bytes).min(self.rows as u64 * (256 << 10))
    }
}

impl Embed {
    /// The fold's network, and for each of the signals' rows whether it is one of that fold's test rows.
    fn network(&self, trained: &Data, index: &Table) -> Result<(Model, Vec<bool>)> {
        let predictions = trained.table(None)?;
        let models = trained.bytes("model")?;
        let model = Model::from_bytes(models.get(self.fold).ok_or_else(|| {
            let problem = Problem::new(format!(
                "there is no fold {}: the input has {}",
                self.fold,
                count(models.len(), "network")
            ));
            problem.hint("folds count from 0, and only a `train` stage has networks").field("fold")
        })?)?;
        let column = |name: &str| {
            let problem =
                || Problem::new(format!("the network was not trained on these signals: it knows no column `{name}`"));
            predictions
                .position(name)
                .ok_or_else(|| problem().hint("name the `train` stage's own input").field("input"))
        };
        let columns =
            index.columns.iter().map(|name| column(&row_column(name))).collect::<std::result::Result<Vec<_>, _>>()?;
        let (role, fold) = (column(ROLE)?, column(FOLD)?);
        let is_test = |&row: &usize| {
            predictions.rows[row][role].is_spelled(Role::Test.name()) && predictions.rows[row][fold] == self.fold.into()
        };
        let tested = predictions.group((0..predictions.rows.len()).filter(is_test), &columns);
        Ok((model, index.rows.iter().map(|row| tested.contains_key(row)).collect()))
    }

    /// `[feature, row]`.
    fn features(&self, model: Option<&Model>, data: &Packed, rows: &[usize], cx: &dyn Context) -> Result<Mat<f64>> {
        let of = |rows: &[usize]| match model {
            Some(model) => model.features(0, self.layer.unwrap_or(model.layers()), data, rows, cx),
            None => Ok(rows.iter().flat_map(|&row| data.row(row)).copied().collect()),
        };
        let width = of(&rows[..1])?.len();
        if width * rows.len() > MAX_VALUES {
            let message =
                format!("{} rows of {width} values are more than the limit of {MAX_VALUES} in all", rows.len());
            return Err(Problem::new(message)
                .hint(format!("set `rows` to at most {}", MAX_VALUES / width))
                .field("rows")
                .into());
        }
        let values = of(rows)?;
        if let Some(at) = values.iter().position(|x| !x.is_finite()) {
            let message = format!("a row of `{}` holds a value that is not finite", data.lineage(rows[at / width]).0);
            return Err(Problem::new(message).hint("drop it with `screen`").field("input").into());
        }
        Ok(Mat::from_fn(width, rows.len(), |feature, row| values[row * width + feature].into()))
    }
}

impl Whole for Embed {
    fn run(&self, inputs: &[Input], cx: &dyn Context) -> Result<Output> {
        let are_signals: Vec<bool> = inputs.iter().map(|input| input.data.layout().is_some()).collect();
        if !matches!(are_signals[..], [true] | [true, false]) {
            let problem = Problem::new("`input` must be signals, or signals and then a `train` stage");
            return Err(problem.hint("write `input: windows` or `input: [windows, cnn]`").field("input").into());
        }
        if inputs.len() == 1 && (self.layer.is_some() || self.fold > 0) {
            let problem = Problem::new("`layer` and `fold` have no effect without a network");
            return Err(problem.hint("add a `train` stage to `input`, after the signals").field("input").into());
        }
        let data = inputs[0].data.packed(cx)?;
        let index = &data.index;
        let (model, tested) = inputs.get(1).map(|trained| self.network(&trained.data, index)).transpose()?.unzip();
        let wanted = self.filter.select(index, "where")?;
        let seed = |row: usize| -> Seed {
            let mut identity = Hasher::new("row");
            index.rows[row].iter().for_each(|cell| _ = identity.value(cell));
            cx.seed().with(identity.finish())
        };
        let mut rows: Vec<usize> =
            (0..wanted.len()).filter(|&row| wanted[row] && tested.as_ref().is_none_or(|tested| tested[row])).collect();
        rows.sort_by_cached_key(|&row| seed(row).rank());
        rows.truncate(self.rows);
        rows.sort();
        if rows.is_empty() {
            let problem = Problem::new("a network's layer is mapped on its fold's test rows, and there are none");
            return Err(problem.hint("give its split a `test` share, or widen `where`").field("input").into());
        }
        if rows.len() as f64 <= self.perplexity + 1.0 {
            let message = format!("a `perplexity` of {} is too much for {}", self.perplexity, count(rows.len(), "row"));
            return Err(Problem::new(message).hint("keep it under a third of the rows").field("perplexity").into());
        }

        let affinities = Affinities::new(self.features(model.as_ref(), data, &rows, cx)?, self.perplexity, cx)?;
        let start = |&row: &usize| -> Point {
            let mut random = seed(row).with("start").generator();
            [(); 2].map(|()| 1e-4 * random.sample::<f32, _>(StandardNormal))
        };
        let mut map: Vec<Point> = rows.iter().map(start).collect();
        affinities.descend(&mut map, self.steps, cx)?;
        let mut table = Table::new(index.columns.iter().cloned().chain(COORDINATES.map(|name| index.free_name(name))));
        for (&row, point) in rows.iter().zip(map) {
            table.push(index.rows[row].iter().cloned().chain(point.map(|x| Value::from(f64::from(x)))));
        }
        Ok(Output::table(table))
    }
}

#[cfg(test)]
mod tests {
    use shmake_core::testing::{Bench, record, signals, stage};

    use super::*;

    /// Three clouds of 60 records, each about its own corner in 20 dimensions.
    fn embed(yaml: &str, seed: u64) -> std::result::Result<Table, String> {
        let mut random = Seed::new(0, 0, "").generator();
        let cloud = |at: usize| {
            let value =
                |axis| 1000.0 + random.sample::<f32, _>(StandardNormal) + if axis == at % 3 { 8.0 } else { 0.0 };
            record(&format!("r{at}"), 1.0, &[("cloud", ["a", "b", "c"][at % 3])], &[(0..20).map(value).collect()])
        };
        let bench = Bench { seed: Seed::new(seed, 0, ""), ..Bench::default() };
        let output = bench.run(&*stage::<Embed>(yaml)?, &[signals((0..180).map(cloud).collect())]);
        Ok(bench.input(output.map_err(|error| error.to_string())?).data.table(None).unwrap())
    }

    #[test]
    fn clouds_come_apart_and_the_seed_alone_decides_how() {
        let table = embed("{}", 1).unwrap();
        let distance = |a: &[Value], b: &[Value]| {
            let [dx, dy] = [4, 5].map(|axis| a[axis].number().unwrap() - b[axis].number().unwrap());
            dx.hypot(dy)
        };
        for row in &table.rows {
            let mut others: Vec<&Vec<Value>> = table.rows.iter().collect();
            others.sort_by(|a, b| distance(a, row).total_cmp(&distance(b, row)));
            assert!(others[..40].iter().all(|other| other[3] == row[3]), "{row:?} lies in another cloud");
        }
        assert_eq!(embed("{}", 1).unwrap(), table);
        assert_ne!(embed("{}", 2).unwrap(), table);
    }

    #[test]
    fn rows_are_filtered_then_drawn() {
        let table = embed("{where: {cloud: [a, c]}, rows: 50, perplexity: 5, steps: 100}", 1).unwrap();
        let among = |cloud: &str| table.column("cloud").unwrap().filter(|cell| cell.is_spelled(cloud)).count();
        assert!(among("a") + among("c") == 50 && table.rows.len() == 50 && among("a").abs_diff(25) < 12);
        assert!(embed("{rows: 20}", 1).unwrap_err().contains("too much for 20 rows"));
        assert!(embed("{layer: 1}", 1).unwrap_err().contains("no effect without a network"));
    }
}
