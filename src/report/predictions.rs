//! Estimates against the truth, an ordinal ensemble's normal curves, and maps of rows.

use indexmap::{IndexMap, IndexSet};
use shmake_core::{Result, cores};
use shmake_data::predictions::{ACTUAL, PREDICTED, ROLE, TARGET};
use shmake_data::{Role, Table, Value};
use shmake_figures::{Axis, Figure, Form, Ink, Marker, Panel, Point, Scale, Series};

use super::Section;
use super::scene::{Done, Stage, texts};
use super::sweep::{count, ink, levels, number, numbers, quantiles, some};
use super::table::{narrowed, with_axes};

/// The most cells that are read, points in a cloud, and values that each get their own whiskers or lane.
const CELLS: usize = 24;
const POINTS: usize = 2000;
const LEVELS: usize = 20;

/// A cell's test rows; with `are_clean`, without their noisy copies.
fn tested(done: &Done, are_clean: bool) -> Result<Table> {
    let mut table = done.data.table(None)?;
    let (role, noise) = (table.position(ROLE), table.position("noise").filter(|_| are_clean));
    table.rows.retain(|row| role.is_none_or(|at| row[at].is_spelled(Role::Test.name())));
    if let Some(at) = noise.filter(|&at| table.rows.iter().any(|row| number(&row[at]) == 0.0)) {
        table.rows.retain(|row| number(&row[at]) == 0.0);
    }
    Ok(table)
}

/// Actual and predicted values of one target in one cell.
struct Estimates<'a> {
    done: &'a Done<'a>,
    target: String,
    pairs: Vec<[f64; 2]>,
}

fn histogram(stage: &Stage, Estimates { done, target, pairs }: &Estimates) -> Panel {
    const BINS: usize = 20;
    let [low, high] = quantiles(pairs.iter().flatten().copied(), [0.0, 1.0]);
    let (step, mut counts) = (((high - low) / BINS as f64).max(1e-6 * high.abs() + 1e-30), [0.0; BINS]);
    pairs.iter().for_each(|pair| counts[(((pair[1] - low) / step) as usize).min(BINS - 1)] += 1.0);
    let bars = counts.into_iter().enumerate().map(|(at, rows)| {
        let from = low + step * at as f64;
        Point::at(from + step / 2.0, rows).between(from, from + step)
    });
    let truth = [0.0, counts.into_iter().fold(0.0, f64::max)].map(|rows| [pairs[0][0], rows]);
    let truth =
        Series::new("actual", Form::Path, Ink::nth(1).dashed(), truth.into_iter().filter(|at| at[0].is_finite()));
    let x = Axis::linear(format!("predicted {}", stage.scene.quantity(done, target)));
    Panel::new(
        done.label(),
        x,
        Axis::new("predictions", Scale::Whole),
        [Series::new("", Form::Bars, Ink::nth(0), bars), truth],
    )
}

/// A panel for each target and all matrix axes but the last, whose values are its series.
fn scatter(stage: &Stage, all: &[&Estimates]) -> Vec<Panel> {
    let (mut panels, mut names) = (IndexMap::<_, Panel>::new(), IndexSet::new());
    for Estimates { done, target, pairs } in all {
        let label = done.label();
        let (head, name) = label.rsplit_once(", ").unwrap_or(("", &label));
        let panel = panels.entry((head.to_owned(), target)).or_insert_with(|| {
            let ends = quantiles(pairs.iter().map(|pair| pair[0]), [0.0, 1.0]);
            let axis = |side| Axis::linear(format!("{side} {}", stage.scene.quantity(done, target)));
            Panel::new(
                head,
                axis(ACTUAL),
                axis(PREDICTED),
                [Series::new("exact", Form::Path, Ink::GUIDE, ends.map(|x| [x, x]))],
            )
        });
        let ink = Ink::nth(names.insert_full(name.to_owned()).0);
        let mut by_actual: IndexMap<u64, Vec<f64>> = IndexMap::new();
        pairs.iter().for_each(|pair| by_actual.entry(pair[0].to_bits()).or_default().push(pair[1]));
        panel.series.push(match by_actual.len() <= LEVELS {
            true => Series::new(
                name,
                Form::Dots,
                ink,
                by_actual.into_iter().map(|(actual, values)| {
                    let [low, median, high] = quantiles(values, [0.05, 0.5, 0.95]);
                    Point::at(f64::from_bits(actual), median).between(low, high)
                }),
            ),
            false => Series::new(name, Form::Cloud, ink, some(pairs.iter().copied(), POINTS / all.len().min(8))),
        });
    }
    let targets = IndexSet::<_>::from_iter(all.iter().map(|it| &it.target));
    panels.sort_by_cached_key(|key, _| targets.get_index_of(key.1));
    panels.into_values().collect()
}

/// Adds the figures of a regression.
pub fn estimates(stage: &Stage, section: Section) -> Result<Section> {
    let scene = stage.scene;
    let regresses = |done: &Done| done.field("task") == "regress";
    let models =
        |done: &Done| scene.lineage(done).flat_map(|done| scene.inputs(done).into_iter().chain([done])).any(regresses);
    let cells = Vec::from_iter(stage.some(CELLS).into_iter().filter(|done| models(done)));
    let has_noise = scene.lineage(stage.first()).any(|done| done.cell.about.name == "augment-noise");
    let columns = ["record", TARGET, ACTUAL, PREDICTED, "sd", "min", "max"];
    let tables = cores::try_map(cells.len(), |at| Ok(narrowed(&tested(cells[at], has_noise)?, &columns)))?;
    let mut all = Vec::new();
    for (done, table) in cells.iter().zip(&tables) {
        let (actual, predicted) = (numbers(table, ACTUAL), numbers(table, PREDICTED));
        all.extend(table.group(0..table.rows.len(), &[1]).into_iter().map(|(target, rows)| Estimates {
            done,
            target: target[0].to_string(),
            pairs: rows.iter().map(|&row| [actual[row], predicted[row]]).collect(),
        }));
    }
    let showing = stage.showing(cells.len());
    if all.iter().all(|estimates| estimates.pairs.len() < 4) {
        let table = with_axes(cells.iter().map(|done| done.cell).zip(tables).collect());
        return Ok(section.with_table("estimates", format!("The estimates.{showing}"), table));
    }
    let has_one_truth = |it: &&Estimates| it.pairs.iter().all(|pair| pair[0].to_bits() == it.pairs[0][0].to_bits());
    let (alike, spread): (Vec<_>, Vec<_>) = all.iter().partition(has_one_truth);
    let [scatters, histograms] = [scatter(stage, &spread), alike.into_iter().map(|it| histogram(stage, it)).collect()]
        .map(|panels| {
            let left_out = if panels.len() > scene.panels {
                format!(" Shown are {} of {} panels.", scene.panels, panels.len())
            } else {
                String::new()
            };
            (some(panels, scene.panels), left_out + &showing)
        });
    let has_whiskers = scatters.0.iter().flat_map(|panel| &panel.series).any(|series| series.form == Form::Dots);
    let caption = format!(
        "Predicted against actual, for the test rows{}.{}",
        if has_noise { " without added noise" } else { "" },
        if has_whiskers { " Whiskers run from the 5th to the 95th percentile, about the median." } else { "" }
    );
    Ok(section.with(Figure::new("estimates", format!("{caption}{}", scatters.1), scatters.0)).with(Figure::new(
        "histograms",
        format!("The predictions of all folds and repeats.{}", histograms.1),
        histograms.0,
    )))
}

/// For each actual class, a normal distribution fitted to the levels that each member, and all together, predict.
fn normal_curves(stage: &Stage, done: &Done) -> Result<Panel> {
    let order = texts(done.field("order"));
    let level = |class: &Value| match order.is_empty() {
        true => number(class),
        false => order.iter().position(|label| class.is_spelled(label)).map_or(f64::NAN, |at| at as f64),
    };
    let inputs = stage.scene.inputs(done);
    let tables = inputs.iter().map(|input| Ok(narrowed(&tested(input, false)?, &[TARGET, ACTUAL, PREDICTED])));
    let tables = tables.collect::<Result<Vec<_>>>()?;
    let rows = || tables.iter().flat_map(|table| &table.rows);
    let mut classes = Vec::from_iter(levels(rows().map(|row| &row[1])));
    classes.sort_by(|a, b| level(a).total_cmp(&level(b)));
    let [first, last] = quantiles(rows().flat_map(|row| [level(&row[1]), level(&row[2])]), [0.0, 1.0]);
    let (classes, margin) = (some(classes, 12), 0.1 * (last - first).max(1e-9));

    let mut series = Vec::new();
    for (lane, &class) in classes.iter().enumerate() {
        let curve = |tables: &[Table]| {
            let rows = tables.iter().flat_map(|table| &table.rows).filter(|row| row[1] == *class);
            let levels = Vec::from_iter(rows.map(|row| level(&row[2])));
            let mean = levels.iter().sum::<f64>() / levels.len() as f64;
            let sigma = (levels.iter().map(|level| (level - mean).powi(2)).sum::<f64>() / levels.len() as f64).sqrt();
            let steps = (-14..=14).map(|step| f64::from(step) / 4.0);
            let points = steps.map(move |z| [mean + z * sigma, (-z * z / 2.0).exp()]);
            points.filter(|at| (first - margin..=last + margin).contains(&at[0]))
        };
        for (at, link) in done.cell.inputs.iter().enumerate().filter(|_| (2..=4).contains(&inputs.len())) {
            let name = Vec::from_iter(link.values.iter().map(|(axis, value)| format!("{axis}={value}"))).join(", ");
            let name = if name.is_empty() { &inputs[at].cell.name } else { &name };
            series.push(Series::new(name, Form::Path, Ink::nth(at), curve(&tables[at..=at])).in_lane(lane));
        }
        series.push(Series::new("joined", Form::Path, Ink::nth(6), curve(&tables)).in_lane(lane));
        series.push(
            Series::new(ACTUAL, Form::Dots, Ink::nth(4).marked(Marker::Triangle), [[level(class), 0.0]]).in_lane(lane),
        );
    }
    let target = rows().next().map(|row| row[0].to_string()).unwrap_or_default();
    let label = format!("predicted {target}");
    let x = if order.is_empty() {
        Axis::linear(label).covering([first - margin, last + margin])
    } else {
        Axis::names(label, &order)
    };
    let y = Axis::new("density, as a share of its peak", Scale::Hidden).covering([-0.06, 1.1]);
    let lane = |class: &&Value| if class.number().is_some() { format!("{target} {class}") } else { class.to_string() };
    Ok(Panel::new(done.label(), x, y, series).with_lanes(classes.iter().map(lane)))
}

/// For each record, its commonest class.
fn verdicts(done: &Done) -> Result<Table> {
    let (table, mut verdicts) = (
        narrowed(&tested(done, false)?, &["record", ACTUAL, PREDICTED]),
        Table::new(["record", ACTUAL, PREDICTED, "share"]),
    );
    for (key, rows) in table.group(0..table.rows.len(), &[0, 1]) {
        let votes = table.group(rows.iter().copied(), &[2]);
        let (class, agreeing) = votes.into_iter().max_by_key(|vote| vote.1.len()).expect("a group has rows");
        verdicts.push(key.into_iter().chain(class).chain([(agreeing.len() as f64 / rows.len() as f64).into()]));
    }
    Ok(verdicts)
}

pub fn section(stage: &Stage) -> Result<Section> {
    let (scene, done) = (stage.scene, stage.first());
    let section = match (stage.kind(), texts(done.field("per")).join(" and ")) {
        ("ensemble", per) if !per.is_empty() => Section::new(format!("one prediction for each {per}")),
        ("ensemble", _) => Section::new(format!("joins {}, row by row", count(done.cell.inputs.len(), "prediction"))),
        ("choose", _) => {
            let mut choices = stage.table(Some("choices"))?;
            choices.rows.retain(|row| row.last() == Some(&1.into()));
            let columns = Vec::from_iter(
                choices.columns.iter().map(|name| &**name).filter(|name| !["input", "chosen"].contains(name)),
            );
            let caption = "The cell that each fold chose, with its score on the validation rows.";
            Section::new(format!("the best of {} in each fold", count(done.cell.inputs.len(), "cell"))).with_table(
                "choices",
                caption,
                narrowed(&choices, &columns),
            )
        }
        _ => Section::new(format!(
            "for the rows of {}",
            scene.inputs(done).first().map_or("", |input| &input.cell.stage)
        )),
    };
    let mut section = estimates(stage, section)?;
    if stage.kind() == "predict" && section.figures.is_empty() && section.tables.is_empty() {
        let tables = stage.some(CELLS).into_iter().map(|done| Ok((done.cell, verdicts(done)?)));
        let caption = "Each record's commonest prediction, and its share of all.";
        section = section.with_table("verdicts", caption, with_axes(tables.collect::<Result<_>>()?));
    }
    // Where the same members are also pooled, the curves are drawn there.
    let members = |done: &Done| Vec::from_iter(done.cell.needs());
    let pools = |done: &Done| done.field("method") == "ordinal" && !texts(done.field("per")).is_empty();
    let is_pooled = || scene.done.values().any(|other| pools(other) && members(other) == members(done));
    if done.field("method") == "ordinal" && (pools(done) || !is_pooled()) {
        let cells = &stage.cells[..stage.cells.len().min(scene.panels.div_ceil(2))];
        let panels = cells.iter().map(|done| normal_curves(stage, done)).collect::<Result<Vec<_>>>()?;
        let caption = "Normal curves fitted to the levels predicted for the test rows of each actual class. An upright \
                       line means that all agree.";
        section = section.with(Figure::new("curves", format!("{caption}{}", stage.showing(cells.len())), panels));
    }
    Ok(section)
}

pub fn embedding(stage: &Stage) -> Result<Section> {
    let cells = stage.some(stage.scene.panels.div_ceil(2));
    let tables = cells.iter().map(|done| done.data.table(None)).collect::<Result<Vec<_>>>()?;
    let labels = stage.scene.inputs(stage.first())[0].data.layout().map_or(&[][..], |layout| &layout.labels);
    let column = stage.scene.class(labels).map_or("", |at| &labels[at]);
    let classes = levels(tables.iter().filter_map(|table| table.column(column)).flatten());
    let column = if classes.len() <= 28 { column } else { "" };
    let panels = cells.iter().zip(&tables).map(|(done, table)| {
        let [x, y] = ["tsne_1", "tsne_2"].map(|column| numbers(table, column));
        let mut groups = table.group(some(0..table.rows.len(), POINTS), table.position(column).as_slice());
        groups.sort_by_cached_key(|class, _| class.first().and_then(|class| classes.get_index_of(class)));
        let series = groups.into_iter().map(|(class, rows)| {
            let at = class.first().and_then(|class| classes.get_index_of(class)).unwrap_or(0);
            let name = class.first().map(Value::to_string).unwrap_or_default();
            Series::new(name, Form::Cloud, ink(&classes, at), rows.iter().map(|&row| [x[row], y[row]]))
        });
        Panel::new(done.label(), Axis::linear("t-SNE 1"), Axis::linear("t-SNE 2"), series).map()
    });
    let by = if column.is_empty() { String::new() } else { format!(", marked by {column}") };
    let caption =
        format!("Rows mapped by t-SNE{by}. Distances between clusters mean nothing.{}", stage.showing(cells.len()));
    Ok(Section::new(count(tables[0].rows.len(), "row")).with(Figure::new("map", caption, panels)))
}
