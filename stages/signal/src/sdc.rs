use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{
    About, Check, Context, Data, Filter, Input, Main, Outline, Output, Problem, Result, Stage, Whole, Work,
    find_column, listing,
};
use shmake_data::{Axis, Channel, Layout, Part, Row, Table, Value};

use crate::measure::mean;

/// Compares each channel with a baseline: the signal difference coefficient, 1 minus their correlation.
///
/// It is 0 for the same shape at any gain, 1 for unrelated signals and 2 for opposite ones. Each row
/// becomes one channel with a value for each channel of the input, and is named after them: `sdc 1-2;1-3`. Rows that
/// share samples with a baseline row are left out, so that they are never tested on.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Sdc {
    /// The rows of the healthy state. Several are averaged, sample by sample.
    baseline: Filter,
    /// Columns, such as a temperature or a specimen, whose values each have a baseline of their own.
    #[serde(default)]
    per: Vec<String>,
}

impl Stage for Sdc {
    fn about() -> About {
        About::signals("sdc", 1)
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        check.require(!self.baseline.is_empty(), "baseline", "pick some rows, as in {state: intact}");
        check.filter("baseline", &self.baseline);
        check.distinct("per", &self.per);
        self.per.iter().for_each(|column| check.column("per", column));
        Outline { channels: Some(1), samples: check.input.channels, time: Some(false), ..check.input.clone() }
    }

    fn work(&self) -> Work<'_> {
        Work::Whole(self)
    }

    /// Only the baseline rows and a few records are held at once.
    fn memory(&self, input_bytes: u64) -> u64 {
        input_bytes / 2
    }
}

/// The result's channel. Its name keeps the order of the input's, so that a model refuses another order.
fn channel(input: &Layout) -> Channel {
    let names: Vec<&str> = input.channels.iter().map(|channel| &*channel.name).collect();
    Channel::new(format!("sdc {}", names.join(";")), "")
}

/// The paths of such a channel, if each of its names holds two numbers, as `1-2` and `S1_S5` do.
pub fn named_paths(channel: &Channel) -> Option<Vec<[usize; 2]>> {
    let path = |name: &str| {
        let numbers = name.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
        numbers.collect::<Vec<usize>>().try_into().ok()
    };
    channel.name.strip_prefix("sdc ")?.split(';').map(path).collect()
}

/// One channel of a baseline without its mean, and the sum of its squares.
struct Reference(Vec<f32>, f64);

struct Baselines {
    by_key: BTreeMap<Vec<Value>, Vec<Reference>>,
    /// The spans of each record that they are made from.
    spans: HashMap<String, Vec<[usize; 2]>>,
}

/// The sums of `x * x` and of `x * y` about the mean of `x`, in lanes so that they vectorise.
fn moments(x: &[f32], y: &[f32]) -> [f64; 2] {
    let (centre, mut sums) = (mean(x), [[0.0; 8]; 2]);
    let mut add = |x: &[f32], y: &[f32]| {
        for (lane, (&x, &y)) in x.iter().zip(y).enumerate() {
            // Rounded as the baseline's own values were, so that an equal row gives exactly 0.
            let x = f64::from((f64::from(x) - centre) as f32);
            sums[0][lane] += x * x;
            sums[1][lane] += x * f64::from(y);
        }
    };
    let ((whole_x, rest_x), (whole_y, rest_y)) = (x.as_chunks::<8>(), y.as_chunks::<8>());
    whole_x.iter().zip(whole_y).for_each(|(x, y)| add(x, y));
    add(rest_x, rest_y);
    sums.map(|lanes| lanes.iter().sum())
}

impl Reference {
    fn new(x: &[f32]) -> Self {
        let centre = mean(x);
        let centred: Vec<f32> = x.iter().map(|&x| (f64::from(x) - centre) as f32).collect();
        let [squares, _] = moments(x, &centred);
        Reference(centred, squares)
    }

    /// `None` if either signal is constant.
    fn coefficient(&self, x: &[f32]) -> Option<f32> {
        let [squares, products] = moments(x, &self.0);
        let correlation = products / (squares * self.1).sqrt();
        correlation.is_finite().then(|| (1.0 - correlation).clamp(0.0, 2.0) as f32)
    }
}

impl Sdc {
    fn key(&self, part: &Part, row: &Row) -> Result<Vec<Value>> {
        let (columns, cells) = (part.layout.columns(), row.cells(&part.record));
        self.per.iter().map(|name| Ok(cells[find_column(&columns, name, "per")?].clone())).collect()
    }

    fn baselines(&self, input: &Data, cx: &dyn Context) -> Result<Baselines> {
        let samples = input.equal_length()?;
        let picked = input.map_parts(cx, |_, mut part| {
            let index = part.index();
            let mut is_baseline = self.baseline.test(&index, "baseline")?.into_iter();
            part.rows.retain(|_| is_baseline.next() == Some(true));
            Ok((index, part))
        })?;
        let (indexes, parts): (Vec<Table>, Vec<Part>) = picked.into_iter().unzip();
        self.baseline.select(&Table::stack(indexes), "baseline")?;

        let (mut sums, mut spans) = (BTreeMap::<_, (Vec<f64>, f64)>::new(), HashMap::<_, Vec<_>>::new());
        for part in &parts {
            let mut starts = BTreeMap::new();
            for row in &part.rows {
                let key = self.key(part, row)?;
                if *starts.entry(key.clone()).or_insert(row.start) != row.start {
                    let message = format!("the baseline would average different stretches of `{}`", part.record);
                    let hint = "add `start` to `per`, to compare each window with the same window";
                    return Err(Problem::new(message).hint(hint).field("baseline").into());
                }
                let (sum, rows) = sums.entry(key).or_insert_with(|| (vec![0.0; row.values.len()], 0.0));
                sum.iter_mut().zip(&row.values).for_each(|(sum, &x)| *sum += f64::from(x));
                *rows += 1.0;
                spans.entry(part.record.clone()).or_default().push([row.start, row.end]);
            }
        }
        let references = |(sum, rows): (Vec<f64>, f64)| {
            let average: Vec<f32> = sum.iter().map(|sum| (sum / rows) as f32).collect();
            average.chunks_exact(samples).map(Reference::new).collect()
        };
        Ok(Baselines { by_key: sums.into_iter().map(|(key, sum)| (key, references(sum))).collect(), spans })
    }

    fn compare(&self, part: &Part, row: &Row, baselines: &Baselines) -> Result<Row> {
        let key = self.key(part, row)?;
        let Some(references) = baselines.by_key.get(&key) else {
            let values = listing(self.per.iter().zip(&key).map(|(name, value)| format!("`{name}` equal to `{value}`")));
            let problem = Problem::new(format!("`{}` has {values}, and no baseline row does", part.record));
            return Err(problem.hint("widen `baseline`, or shorten `per`").field("per").into());
        };
        let channels = row.channels(&part.layout).zip(references).zip(&part.layout.channels);
        let values = channels.map(|((x, reference), channel)| {
            reference.coefficient(x).ok_or_else(|| {
                let whose = if reference.1 > 0.0 { format!("`{}`", part.record) } else { "the baseline".into() };
                let message =
                    format!("the channel `{}` of {whose} is constant, so it has no correlation", channel.name);
                Problem::new(message).hint("leave it out with a `select` stage").field("input").into()
            })
        });
        Ok(row.with_values(values.collect::<Result<_>>()?))
    }
}

impl Whole for Sdc {
    fn run(&self, inputs: &[Input], cx: &dyn Context) -> Result<Output> {
        let baselines = self.baselines(&inputs[0].data, cx)?;
        let kept = inputs[0].data.map_parts(cx, |_, part| {
            let spans = baselines.spans.get(&part.record).map_or(&[][..], Vec::as_slice);
            let others =
                part.rows.iter().filter(|row| spans.iter().all(|span| row.end <= span[0] || span[1] <= row.start));
            let rows = others.map(|row| self.compare(&part, row, &baselines)).collect::<Result<Vec<Row>>>()?;
            let layout = Layout { channels: vec![channel(&part.layout)], axis: Axis::Index, ..part.layout };
            (!rows.is_empty()).then(|| cx.keep(&Part { layout, rows, ..part })).transpose()
        })?;
        if kept.iter().all(Option::is_none) {
            let problem = Problem::new("`baseline` takes every record");
            return Err(problem.hint("narrow it to the healthy state").field("baseline").into());
        }
        Ok(Output::new(Main::Signals(kept.into_iter().flatten().collect())))
    }
}

#[cfg(test)]
mod tests {
    use std::f32::consts::TAU;

    use shmake_core::testing::{Bench, record, signals, stage};

    use super::*;

    fn tone(gain: f32, phase: f32) -> Vec<f32> {
        (0..100).map(|at| 3.0 + gain * (TAU * at as f32 / 20.0 + phase).sin()).collect()
    }

    fn part(name: &str, state: &str, day: &str, channels: &[Vec<f32>]) -> Part {
        record(name, 1.0, &[("state", state), ("day", day)], channels)
    }

    fn run(yaml: &str, parts: Vec<Part>) -> std::result::Result<Vec<(String, Vec<f32>)>, String> {
        let bench = Bench::default();
        let output = bench.run(&*stage::<Sdc>(yaml)?, &[signals(parts)]).map_err(|error| error.to_string())?;
        let data = bench.input(output).data;
        Ok(data.map_parts(&bench, |_, part| Ok((part.record, part.rows[0].values.clone()))).unwrap())
    }

    #[test]
    fn a_shifted_tone_gives_one_minus_the_cosine_whatever_its_gain() {
        let healthy = part("a", "ok", "1", &[tone(1.0, 0.0), tone(1.0, 0.0), tone(1.0, 0.0)]);
        let changed = part("b", "bad", "1", &[tone(1.0, 0.0), tone(7.0, 1.0), tone(-2.0, 0.0)]);
        let [(name, values)] = &run("{baseline: {state: ok}}", vec![healthy, changed]).unwrap()[..] else { panic!() };
        assert_eq!((&**name, values[0]), ("b", 0.0));
        assert!((values[1] - (1.0 - 1f32.cos())).abs() < 1e-6 && (values[2] - 2.0).abs() < 1e-6);
    }

    #[test]
    fn baselines_are_averaged_or_kept_apart() {
        let parts = || {
            let phases = [("a", "ok", "1", 0.4), ("b", "ok", "2", -0.4), ("c", "bad", "1", 0.0)];
            phases.map(|(name, state, day, phase)| part(name, state, day, &[tone(1.0, phase)])).to_vec()
        };
        assert!(run("{baseline: {state: ok}}", parts()).unwrap()[0].1[0] < 1e-6);
        let apart = run("{baseline: {state: ok}, per: day}", parts()).unwrap()[0].1[0];
        assert!((apart - (1.0 - 0.4f32.cos())).abs() < 1e-6);
        assert!(run("{baseline: {record: a}, per: day}", parts()).unwrap_err().contains("`b` has `day` equal to `2`"));
        assert!(run("{baseline: {day: [1, 2]}}", parts()).unwrap_err().contains("takes every record"));
    }

    #[test]
    fn copies_of_a_baseline_row_are_left_out_and_its_windows_are_not_averaged() {
        let (mut healthy, other) = (part("a", "ok", "1", &[tone(1.0, 0.0)]), part("b", "bad", "1", &[tone(1.0, 1.0)]));
        healthy.rows.push(Row { labels: vec!["ok".into(), "2".into()], ..healthy.rows[0].clone() });
        assert_eq!(run("{baseline: {day: 1, state: ok}}", vec![healthy.clone(), other.clone()]).unwrap().len(), 1);
        healthy.rows[1].start = 50;
        assert!(run("{baseline: {state: ok}}", vec![healthy, other]).unwrap_err().contains("add `start` to `per`"));
    }

    #[test]
    fn a_dead_channel_is_named() {
        let parts = vec![part("a", "ok", "1", &[tone(1.0, 0.0)]), part("b", "bad", "1", &[tone(0.0, 0.0)])];
        assert!(run("{baseline: {state: ok}}", parts.clone()).unwrap_err().contains("`c0` of `b` is constant"));
        assert!(run("{baseline: {state: bad}}", parts).unwrap_err().contains("`c0` of the baseline is constant"));
    }
}
