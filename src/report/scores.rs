//! Scores against whatever was swept, and tests between them.

use indexmap::{IndexMap, IndexSet};
use maud::{Markup, html};
use shmake_core::Result;
use shmake_data::{Table, Value};
use shmake_figures::{Axis, Figure, Form, Ink, Panel, Point, Scale, Series};

use super::methods::restriction;
use super::scene::Stage;
use super::sweep::{count, distinct, name, number, quantiles, short, some, varying};
use super::{Section, confusion, finding, pruned, table};

/// Each metric's name in words, and whether it is a share. The first that a target has is its headline.
const METRICS: [(&str, &str, bool); 12] = [
    ("pod", "probability of detection", true),
    ("accuracy", "accuracy", true),
    ("mae", "mean absolute error", false),
    ("untrained_accuracy", "accuracy on untrained classes", true),
    ("untrained_mae", "mean error on untrained classes", false),
    ("false_alarms", "false alarms", true),
    ("f1", "F1 score", true),
    ("fpr", "false positive rate", true),
    ("fnr", "false negative rate", true),
    ("bias", "bias", false),
    ("relative_error", "relative error", true),
    ("rmse", "RMS error", false),
];
/// Those that are drawn besides the headline: always, and only along a swept number.
const FURTHER: [&str; 4] = ["untrained_accuracy", "untrained_mae", "false_alarms", "relative_error"];
const SWEPT: [&str; 3] = ["f1", "fpr", "fnr"];
/// The most that a panel holds.
const SERIES: usize = 10;
const ROWS: usize = 24;

/// The rows of one metric and target.
struct Scores<'a> {
    stage: &'a Stage<'a>,
    table: &'a Table,
    rows: Vec<usize>,
    target: String,
    metric: String,
    words: &'static str,
    is_share: bool,
    /// The column that they are drawn along, whether it holds swept numbers, and the other columns that vary.
    along: Option<usize>,
    is_swept: bool,
    others: Vec<usize>,
}

impl<'a> Scores<'a> {
    fn new(stage: &'a Stage, table: &'a Table, key: &[Value], rows: Vec<usize>) -> Self {
        let (target, metric) = (key[0].to_string(), key[1].to_string());
        let (_, words, is_share) = METRICS.into_iter().find(|known| known.0 == metric).unwrap_or(("", "score", false));
        let mut others = varying(table, &rows, 0..table.columns.len() - 5);
        let values = |column: usize| distinct(table, &rows, column);
        let is_numeric =
            |column: usize| values(column).len() > 2 && values(column).iter().all(|it| it.number().is_some());
        let along = others.iter().copied().max_by_key(|&column| (is_numeric(column), values(column).len()));
        others.retain(|&column| Some(column) != along);
        Scores {
            stage,
            table,
            target,
            metric,
            words,
            is_share,
            along,
            is_swept: along.is_some_and(is_numeric),
            others,
            rows,
        }
    }

    fn unit(&self) -> Option<&'static str> {
        if self.is_share { Some("%") } else { self.stage.scene.unit(self.stage.first(), &self.target) }
    }

    /// A row's value and interval, in the [`Scores::unit`].
    fn figures(&self, row: usize) -> [f64; 3] {
        let cells = self.table.rows[row].last_chunk::<3>().expect("a table of scores ends in these");
        cells.each_ref().map(|cell| if self.is_share { 100.0 * number(cell) } else { number(cell) })
    }

    /// `guesses` has the accuracy of always naming the commonest class, for each key that a row begins with.
    fn panel(&self, names: &mut IndexSet<String>, guesses: &IndexMap<Vec<Value>, f64>) -> Panel {
        let (table, along) = (self.table, self.along.unwrap_or(0));
        let places = IndexSet::<&Value>::from_iter(some(distinct(table, &self.rows, along), ROWS));
        let place = |row: usize| match self.is_swept {
            true => Some(number(&table.rows[row][along])),
            false => places.get_index_of(&table.rows[row][along]).map(|at| at as f64),
        };
        let at = |place: f64, value: f64| if self.is_swept { Point::at(place, value) } else { Point::at(value, place) };
        let mut series = Vec::from_iter(
            some(table.group(self.rows.clone(), &self.others).into_values(), SERIES).into_iter().map(|rows| {
                let mut points = Vec::from_iter(rows.iter().filter_map(|&row| {
                    let [value, low, high] = self.figures(row);
                    Some(at(place(row)?, value).between(low, high))
                }));
                points.sort_by(|a, b| a.x.total_cmp(&b.x));
                let name = name(table, rows[0], &self.others);
                let ink = if name.is_empty() { Ink::nth(0) } else { Ink::nth(names.insert_full(name.clone()).0) };
                Series::new(name, if self.is_swept { Form::Joined } else { Form::Dots }, ink, points)
            }),
        );

        let keys = table.columns.len() - 4;
        let level = |row: usize| match &*self.metric {
            "accuracy" => guesses.get(&table.rows[row][..keys]).copied(),
            "false_alarms" | "pod" => self.stage.first().field("false_alarms").as_f64(),
            _ => None,
        };
        let mut guide = Vec::new();
        for rows in table.group(self.rows.clone(), &[along]).values() {
            let highest = rows.iter().filter_map(|&row| level(row)).reduce(f64::max);
            guide.extend(place(rows[0]).zip(highest).map(|(place, level)| (place, 100.0 * level)));
        }
        guide.sort_by(|a, b| a.0.total_cmp(&b.0));
        let reach: &[f64] = if self.is_swept { &[0.0] } else { &[-0.499, 0.499] };
        let guide = guide.iter().flat_map(|&(place, level)| reach.iter().map(move |by| at(place + by, level)));
        let label = if self.metric == "accuracy" { "always the commonest class" } else { "false-alarm rate asked for" };
        series.insert(0, Series::new(label, Form::Path, Ink::GUIDE, guide));

        let label = self.unit().map_or(self.words.to_owned(), |unit| format!("{} ({unit})", self.words));
        let ends: &[f64] = match &*self.metric {
            "pod" | "untrained_accuracy" => &[0.0, 100.0],
            "accuracy" | "f1" => &[100.0],
            _ => &[0.0],
        };
        let value = Axis::linear(label).covering(ends.iter().copied());
        let column = &table.columns[along];
        if !self.is_swept {
            let names = places.iter().map(|place| if place.is_null() { "none".into() } else { place.to_string() });
            return Panel::new(
                &self.target,
                value,
                Axis::names(if column == "source" { "" } else { column }, names),
                series,
            );
        }
        let scene = self.stage.scene;
        let label = match &**column {
            "actual" => format!("actual {}", scene.quantity(self.stage.first(), &self.target)),
            _ => scene.quantity(self.stage.first(), column),
        };
        let swept = || self.rows.iter().filter_map(|&row| place(row));
        let [least, middle, most] = quantiles(swept(), [0.0, 0.5, 1.0]);
        let scale = match swept().all(|x| x.fract() == 0.0) {
            _ if least > 0.0 && most > 20.0 * least && middle < 0.2 * most => Scale::Log,
            true => Scale::Whole,
            false => Scale::Linear,
        };
        Panel::new(&self.target, Axis::new(label, scale), value, series)
    }

    fn scope(&self) -> String {
        Some(restriction(self.stage))
            .filter(|rows| !rows.is_empty())
            .map(|rows| format!(", on the rows{rows}"))
            .unwrap_or_default()
    }

    /// A line for each of a few sources, or else the two ends.
    fn findings(&self) -> Markup {
        let unit =
            self.unit().map(|unit| if unit == "°" { unit.into() } else { format!("\u{a0}{unit}") }).unwrap_or_default();
        let (table, value) = (self.table, |row: usize| self.figures(row)[0]);
        let whole = |row: usize| {
            let [value, low, high] = self.figures(row);
            html! { b { (short(value)) (unit) } @if low.is_finite() { " (" (short(low)) "\u{a0}to\u{a0}" (short(high)) ")" } }
        };
        let all =
            Vec::from_iter((0..table.columns.len()).filter(|at| self.others.contains(at) || self.along == Some(*at)));
        let named = |row: usize, columns: &[usize], text: Markup| {
            let name = name(table, row, columns);
            html! { @if !name.is_empty() { (name) ": " } (text) }
        };
        let series = table.group(self.rows.clone(), &self.others);
        let ends = |rows: &[usize], by: &dyn Fn(usize) -> f64| {
            let order = |a: &&usize, b: &&usize| by(**a).total_cmp(&by(**b));
            [rows.iter().min_by(order), rows.iter().max_by(order)].map(|row| *row.expect("a group has rows"))
        };
        let lines: Vec<Markup> = match self.along {
            Some(along) if self.is_swept && series.len() <= 7 => (series.values())
                .map(|rows| {
                    let [first, last] = ends(rows, &|row| number(&table.rows[row][along]))
                        .map(|row| html! { b { (short(value(row))) (unit) } " at " (name(table, row, &[along])) });
                    named(rows[0], &self.others, html! { (first) ", " (last) })
                })
                .collect(),
            _ if self.rows.len() <= 4 => self.rows.iter().map(|&row| named(row, &all, whole(row))).collect(),
            _ => (ends(&self.rows, &value).into_iter().zip(["lowest", "highest"]))
                .map(|(row, end)| html! { (end) " of " (self.rows.len()) ": " (whole(row)) ", for " (name(table, row, &all)) })
                .collect(),
        };
        let of = if self.metric == "pod" { String::new() } else { format!(" for {}", self.target) };
        finding(&format!("{}{}{of}{}", self.words[..1].to_uppercase(), &self.words[1..], self.scope()), lines)
    }
}

pub fn section(stage: &Stage) -> Result<Section> {
    let long = stage.table_ending(None, 5)?;
    let keys = long.columns.len() - 5;
    let groups = long.group(0..long.rows.len(), &[keys, keys + 1]);
    let mut all = Vec::from_iter(groups.into_iter().map(|(key, rows)| Scores::new(stage, &long, &key, rows)));
    all.sort_by_key(|scores| METRICS.iter().position(|known| known.0 == scores.metric));
    let mut targets = IndexSet::new();
    let (heads, mut further): (Vec<_>, Vec<_>) = all.iter().partition(|scores| targets.insert(&scores.target));
    further.retain(|it| {
        it.rows.len() > 1 && (FURTHER.contains(&&*it.metric) || it.is_swept && SWEPT.contains(&&*it.metric))
    });

    // Accuracy leaves untrained classes out, and the counts do not.
    let has_guesses = stage.kind() == "evaluate" && !all.iter().any(|scores| scores.metric == "untrained_accuracy");
    let guesses =
        if has_guesses { confusion::guesses(&stage.table_ending(Some("confusion"), 4)?) } else { IndexMap::new() };
    let mut names = IndexSet::new();
    let mut figure = |name, caption: &str, shown: &[&Scores]| {
        let is_cut = |it: &&Scores| {
            let groups = |columns: &[usize]| long.group(it.rows.clone(), columns).len();
            groups(&it.others) > SERIES || !it.is_swept && groups(it.along.as_slice()) > ROWS
        };
        let rest = if shown.len() > stage.scene.panels || shown.iter().any(is_cut) {
            " Not all are drawn; the table has all."
        } else {
            ""
        };
        let has_intervals = shown.iter().any(|it| it.rows.iter().any(|&row| it.figures(row)[1].is_finite()));
        let whiskers = if has_intervals {
            "Whiskers are 95 % intervals."
        } else {
            "There are too few independent groups for intervals."
        };
        let panels = shown.iter().take(stage.scene.panels).map(|scores| {
            let panel = scores.panel(&mut names, &guesses);
            if targets.len() > 1 { panel } else { Panel { title: String::new(), ..panel } }
        });
        Figure::new(name, format!("{caption} on the test rows{}. {whiskers}{rest}", restriction(stage)), panels)
    };
    let sources = long.group(0..long.rows.len(), &Vec::from_iter(0..=keys)).len();
    let section = Section {
        findings: heads.iter().take(stage.scene.panels).map(|scores| scores.findings()).collect(),
        lead: pruned(figure("headline", "Scores", &heads)),
        ..Section::new(format!("{} of scores", count(sources, "line")))
    };
    let caption =
        "Scores on the test rows, with the interval of the first metric. Accuracies and rates are shares of 1.";
    Ok(section.with(figure("metrics", "Further scores", &further)).with_table("table", caption, table::scores(&long)))
}

pub fn comparison(stage: &Stage) -> Result<Section> {
    let table = stage.table_ending(None, 7)?;
    let (against, keys) = (table.position("against").expect("a comparison has it"), table.columns.len() - 7);
    let is_theirs = |column: &usize| *column == against || table.columns[*column].starts_with("against_");
    let (theirs, ours): (Vec<usize>, Vec<usize>) = (0..keys).partition(is_theirs);
    let line = |row: usize| {
        let [metric, pairs, difference, _, _, p] = table.rows[row].last_chunk().expect("a comparison ends in these");
        let (_, words, is_share) =
            METRICS.into_iter().find(|known| metric.is_spelled(known.0)).unwrap_or(("", "score", false));
        let (size, unit) =
            if is_share { (100.0 * number(difference), "\u{a0}points") } else { (number(difference), "") };
        let p = p.number().map_or("no test is possible".into(), |p| format!("p\u{a0}=\u{a0}{}", short(p)));
        let [ours, theirs] = [&ours, &theirs].map(|side| name(&table, row, side).replace("against_", ""));
        let sign = if size > 0.0 { "+" } else { "" };
        html! { (ours) " against " (theirs) ": " b { (sign) (short(size)) (unit) } " in " (words) " over " (pairs) " pairs, " (p) }
    };
    let (all, shown) = (table.rows.len(), table.rows.len().min(4));
    let holm = if all > 1 { format!(", with p adjusted for all {all} by Holm's method") } else { String::new() };
    let tests = if shown < all { format!("The first {shown} paired tests") } else { count(all, "paired test") };
    let aim = match stage.first().field("alternative").as_str() {
        Some("greater") => "the first is higher",
        Some("less") => "the first is lower",
        _ => "the two differ",
    };
    let head = format!("{tests} on the test rows{} of whether {aim}{holm}", restriction(stage));
    let findings = vec![finding(&head, (0..shown).map(line))];
    Ok(Section { findings, ..Section::new(count(all, "paired test")) }.with_table("table", "Paired tests.", table))
}
