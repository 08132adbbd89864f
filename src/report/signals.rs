//! Waveforms and spectra of a few records.

use indexmap::IndexSet;
use shmake_core::{Result, Type};
use shmake_data::{Axis as Along, Channel, Layout, Part, Row, Value};
use shmake_figures::{Axis, Figure, Form, Ink, Panel, Scale, Series, thin};

use super::Section;
use super::scene::{Done, Scene, Stage};
use super::sweep::{count, frequency, ink, levels, quantiles, short, some, title, without_folder};

/// A longer signal is thinned to the extremes of so many stretches, in its CSV file too.
const STRETCHES: usize = 4096;
/// Panels side by side on a wide page.
const ACROSS: usize = 3;

/// One row, under the name of its lane or its entry in the legend.
struct Trace {
    name: String,
    ink: Ink,
    row: Row,
}

/// Units are stored in ASCII.
fn typeset(unit: &str) -> String {
    unit.replace("/s2", "/s²").replace("^2", "²")
}

/// The axis of rows as long as this one, and the factor from [`Along::at`] to its unit.
fn along(layout: &Layout, row: &Row) -> (Axis, f64) {
    let end = layout.axis.at(row.samples(layout) - 1);
    let (label, factor) = match layout.axis {
        Along::Time { .. } if end < 2e-3 => ("time (µs)", 1e6),
        Along::Time { .. } if end < 0.2 => ("time (ms)", 1e3),
        Along::Time { .. } => ("time (s)", 1.0),
        Along::Frequency { .. } if end > 2e4 => ("frequency (kHz)", 1e-3),
        Along::Frequency { .. } => ("frequency (Hz)", 1.0),
        Along::Plane { .. } => ("x (m)", 1.0),

        Along::Index => return (Axis::new("sample", Scale::Whole), 1.0),
    };
    (Axis::linear(label), factor)
}

/// If a cell's samples are signal difference coefficients, the channels that they are of.
fn paths<'a>(scene: &'a Scene, done: &Done) -> Option<&'a [Channel]> {
    let sdc = scene.lineage(done).find(|done| done.cell.about.name == "sdc")?;
    let channels = &scene.inputs(sdc)[0].data.layout()?.channels;
    (done.data.summaries().first()?.samples == [channels.len(); 2]).then_some(channels)
}

/// What the values of a cell's channel are.
fn quantity(scene: &Scene, done: &Done, layout: &Layout, channel: usize) -> Axis {
    let scaling = scene.lineage(done).find(|done| done.cell.about.name == "normalize");
    let is_spectrum = matches!(layout.axis, Along::Frequency { .. });
    let noun = match (is_spectrum, paths(scene, done).is_some()) {
        (true, _) => "singular value",
        (_, true) => "signal difference",
        _ => "amplitude",
    };
    let label = match (scaling, &*layout.channels[channel].unit) {
        (Some(done), _) if done.field("method") == "log" && done.field("bounds").is_null() => format!("log₁₀ {noun}"),
        (Some(done), _) if done.field("method") == "log" => format!("scaled log {noun}"),
        (Some(_), _) => format!("scaled {noun}"),
        (None, "") if noun == "amplitude" => "amplitude, as recorded".to_owned(),
        (None, "") => noun.to_owned(),
        (None, unit) if is_spectrum => format!("{noun}, {}", typeset(unit)),
        (None, unit) => format!("{noun} ({})", typeset(unit)),
    };
    Axis::new(label, if is_spectrum && scaling.is_none() { Scale::Log } else { Scale::Linear })
}

fn values<'a>(layout: &Layout, row: &'a Row, channel: usize) -> &'a [f32] {
    row.channels(layout).nth(channel).expect("every row has every channel")
}

/// One channel of the traces on top of each other, from these samples on.
fn overlay(scene: &Scene, done: &Done, traces: &[Trace], channel: usize, samples: std::ops::Range<usize>) -> Panel {
    let layout = done.data.layout().expect("it has rows");
    let named = paths(scene, done).map(|paths| (Axis::names("channel", paths.iter().map(|path| &path.name)), 1.0));
    let form = if named.is_some() { Form::Joined } else { Form::Curve };
    let (x, factor) = named.unwrap_or_else(|| along(layout, &traces[0].row));
    let series = traces.iter().map(|trace| {
        let values = values(layout, &trace.row, channel);
        let values = &values[samples.start.min(values.len())..samples.end.min(values.len())];
        // By way of its text, so that 0.1 does not become 0.10000000149.
        let exact = |value: f32| value.to_string().parse().unwrap_or(f64::NAN);
        let point = |at: usize| [(factor * layout.axis.at(samples.start + at) * 1e9).round() / 1e9, exact(values[at])];
        let kept = thin(values.len(), STRETCHES, |at| values[at].into());
        Series::new(&trace.name, form, trace.ink, kept.into_iter().map(point))
    });
    let name = if layout.channels.len() > 1 { &*layout.channels[channel].name } else { "" };
    Panel::new(name, x, quantity(scene, done, layout, channel), series)
}

/// The same with a lane for each trace.
fn stack(scene: &Scene, done: &Done, traces: &[Trace], channel: usize) -> Panel {
    let mut panel = overlay(scene, done, traces, channel, 0..usize::MAX);
    for (lane, series) in panel.series.iter_mut().enumerate() {
        (series.lane, series.name) = (lane, String::new());
        series.ink = if series.ink == Ink::DARK { Ink::DARK } else { Ink::nth(0) };
    }
    panel.with_lanes(traces.iter().map(|trace| &trace.name))
}

/// The first row of each example, and what tells them apart.
fn examples(scene: &Scene, done: &Done) -> Result<(Vec<Trace>, String)> {
    let first = |at| done.data.part(at).map(|mut part| (part.record, part.rows.swap_remove(0)));
    let mut rows = scene.examples(done).into_iter().map(first).collect::<Result<Vec<_>>>()?;
    let labels = &done.data.layout().expect("it has rows").labels;
    let class = scene.class(labels).filter(|&at| levels(rows.iter().map(|row| &row.1.labels[at])).len() == rows.len());
    class.inspect(|&at| rows.sort_by(|a, b| a.1.labels[at].natural_cmp(&b.1.labels[at])));
    let records = without_folder(rows.iter().map(|row| &*row.0)).into_iter().map(Value::from);
    let names: Vec<Value> =
        class.map_or_else(|| records.collect(), |at| rows.iter().map(|row| row.1.labels[at].clone()).collect());
    let all = IndexSet::from_iter(&names);
    let trace = |(at, (_, row)): (usize, (String, Row))| {
        let column = class.filter(|_| names[at].number().is_some()).map(|class| format!("{} ", labels[class]));
        Trace { name: format!("{}{}", column.unwrap_or_default(), names[at]), ink: ink(&all, at), row }
    };
    let what = match class {
        Some(at) if rows.len() > 1 => {
            format!("one record for each of {} of {}", count(rows.len(), "value"), labels[at])
        }
        _ => count(rows.len(), "record"),
    };
    Ok((rows.into_iter().enumerate().map(trace).collect(), what))
}

/// Stretches around the two peaks of a spectrum that stand highest above their surroundings.
fn peaks(spectrum: &[f32], is_log: bool) -> Vec<std::ops::Range<usize>> {
    let (last, reach) = (spectrum.len() - 1, (spectrum.len() / 50).max(6));
    let around = |at: usize, reach: usize| at.saturating_sub(reach)..(at + reach).min(last) + 1;
    let level = |at: usize| if is_log { f64::from(spectrum[at]).log10() } else { spectrum[at].into() };
    let tops =
        (0..=last).step_by(reach).filter_map(|at| around(at, reach).max_by(|&a, &b| level(a).total_cmp(&level(b))));
    let tops =
        tops.filter(|&at| (1..last).contains(&at) && around(at, 2 * reach).all(|other| level(other) <= level(at)));
    let height = |at: usize| level(at) - quantiles(around(at, 4 * reach).map(level), [0.5])[0];
    let mut tops = Vec::from_iter(IndexSet::<usize>::from_iter(tops).into_iter().map(|at| (height(at), at)));
    tops.sort_by(|a, b| b.0.total_cmp(&a.0));
    tops.truncate(if last > 8 * reach { ACROSS - 1 } else { 0 });
    tops.sort_by_key(|top| top.1);
    tops.into_iter().map(|(_, at)| around(at, reach)).collect()
}

/// The examples in at most `most` panels, for a cell or two.
pub fn by_class(stage: &Stage, most: usize) -> Result<Figure> {
    // Cells that differ only by their inputs look alike.
    let mut cells = stage.cells.clone();
    cells.retain(|done| done.id == stage.first().id || done.cell.parsed.fields != stage.first().cell.parsed.fields);
    cells.dedup_by_key(|done| &done.cell.parsed.fields);
    cells.retain(|done| done.data.layout().is_some());
    cells.truncate(most.min(2));
    let mut figure = Figure::new("signals", "", []);
    for done in &cells {
        let (scene, layout) = (stage.scene, done.data.layout().expect("it has rows"));
        let ((traces, what), all) = (examples(scene, done)?, 0..usize::MAX);
        let channels = some(0..layout.channels.len(), most);
        let is_spectrum = matches!(layout.axis, Along::Frequency { .. });
        let is_overlay = is_spectrum || paths(scene, done).is_some();
        let panel = |&channel: &usize| match is_overlay {
            true => overlay(scene, done, &traces, channel, all.clone()),
            false => stack(scene, done, &traces, channel),
        };
        let mut panels = Vec::from_iter(channels.iter().map(panel));
        let zooms = match &panels[..] {
            [whole] if is_spectrum && most >= ACROSS => {
                peaks(values(layout, &traces[0].row, 0), whole.y.scale == Scale::Log)
            }
            _ => Vec::new(),
        };
        let zoom = |samples| Panel { title: "near a peak".into(), ..overlay(scene, done, &traces, 0, samples) };
        panels.extend(zooms.into_iter().map(zoom));
        let label = if cells.len() > 1 { done.label() } else { String::new() };
        figure.panels.extend(panels.into_iter().map(|panel| Panel { title: title(&[&label, &panel.title]), ..panel }));
        let rows = if done.data.summaries().iter().any(|part| part.rows > 1) {
            "The first row of"
        } else if is_overlay {
            "Curves of"
        } else {
            "Signals of"
        };
        let which = match (channels.len(), layout.channels.len()) {
            (shown, all) if shown < all => format!(", in {shown} of {all} channels"),
            _ => String::new(),
        };
        figure.caption = format!(
            "{rows} {what}{which}.{}{}",
            if is_overlay || traces.len() < 2 { "" } else { " The lanes of a panel share one scale." },
            stage.showing(cells.len())
        );
    }
    Ok(figure)
}

/// One row beside its copies, which differ in the label `column`.
fn copies(stage: &Stage, column: &str) -> Result<Figure> {
    let (scene, done) = (stage.scene, stage.first());
    let Part { record, layout, rows, .. } = done.data.part(scene.examples(done)[0])?;
    let at = layout.labels.iter().position(|label| label == column).expect("the stage adds this column");
    let mut rows = Vec::from_iter(rows.iter().filter(|row| row.start == rows[0].start || column != "noise"));
    let mut seen = IndexSet::new();
    rows.retain(|row| seen.insert(&row.labels[at]));
    let trace = |row: &Row| {
        let ink = if row.labels[at].number() == Some(0.0) { Ink::DARK } else { Ink::nth(0) };
        Trace { name: format!("{column} {}", row.labels[at]), ink, row: row.clone() }
    };
    let traces = Vec::from_iter(some(rows, 5).into_iter().map(trace));
    let panels = some(0..layout.channels.len(), scene.panels.div_ceil(2 * ACROSS))
        .into_iter()
        .map(|at| stack(scene, done, &traces, at));
    Ok(Figure::new("copies", format!("A row of {record} above some of its copies.{}", stage.showing(1)), panels))
}

/// The records of the input that lost rows, each with its position among those that are kept.
fn lessened<'a>(input: &'a Done, done: &'a Done) -> impl Iterator<Item = (usize, Option<usize>)> {
    let after = IndexSet::<&str>::from_iter(done.data.summaries().iter().map(|part| &*part.record));
    input.data.summaries().iter().enumerate().filter_map(move |(at, part)| {
        let kept = after.get_index_of(&*part.record);
        kept.is_none_or(|kept| done.data.summaries()[kept].rows < part.rows).then_some((at, kept))
    })
}

fn dropped(stage: &Stage) -> Result<Figure> {
    let (scene, done) = (stage.scene, stage.first());
    let (input, mut traces) = (scene.inputs(done)[0], Vec::new());
    for (at, kept) in some(lessened(input, done), 6) {
        let (before, after) = (input.data.part(at)?, kept.map(|at| done.data.part(at)).transpose()?);
        let is_kept = |row: &Row| {
            after.iter().flat_map(|part| &part.rows).any(|it| (it.start, &it.labels) == (row.start, &row.labels))
        };
        let row = before.rows.into_iter().find(|row| !is_kept(row));
        traces.extend(row.map(|row| Trace { name: before.record, ink: Ink::nth(0), row }));
    }
    let channels = input.data.layout().filter(|_| !traces.is_empty()).map_or(0, |layout| layout.channels.len());
    let panels = some(0..channels, ACROSS.min(scene.panels)).into_iter().map(|at| stack(scene, input, &traces, at));
    Ok(Figure::new("dropped", format!("Some of the rows that were dropped.{}", stage.showing(1)), panels))
}

/// A record and its baseline, on the paths where they differ most.
fn against_baseline(stage: &Stage) -> Result<Figure> {
    let (scene, done) = (stage.scene, stage.first());
    let (input, mut figure) = (scene.inputs(done)[0], Figure::new("baseline", "", []));
    let Some(changed) = scene.examples(done).last().map(|&at| done.data.part(at)).transpose()? else {
        return Ok(figure);
    };
    let at = input.data.summaries().iter().position(|part| part.record == changed.record).expect("it came from there");
    let record = input.data.part(at)?;
    let per = super::scene::texts(done.field("per"));
    let key = |part: &Part| -> Vec<Value> {
        let cells = part.layout.columns().into_iter().zip(part.rows[0].cells(&part.record));
        cells.filter(|cell| per.contains(&&*cell.0)).map(|cell| cell.1).collect()
    };
    for (at, _) in lessened(input, done).filter(|(_, kept)| kept.is_none()) {
        let baseline = input.data.part(at)?;
        if key(&baseline) == key(&record) {
            let trace = |part: &Part, ink| Trace { name: part.record.clone(), ink, row: part.rows[0].clone() };
            let traces = [trace(&baseline, Ink::DARK), trace(&record, Ink::nth(1))];
            let coefficients = &changed.rows[0].values;
            let mut paths = Vec::from_iter(0..coefficients.len());
            paths.sort_by(|&a, &b| coefficients[b].total_cmp(&coefficients[a]));
            figure.panels.extend(paths.into_iter().take(scene.panels.div_ceil(ACROSS)).map(|path| {
                let panel = overlay(scene, input, &traces, path, 0..usize::MAX);
                Panel {
                    title: title(&[&panel.title, &format!("difference {}", short(coefficients[path].into()))]),
                    ..panel
                }
            }));
            figure.caption = format!("A record over one of its baseline, where they differ most.{}", stage.showing(1));
            break;
        }
    }
    Ok(figure)
}

pub fn summary(stage: &Stage) -> String {
    let (parts, Some(layout)) = (stage.first().data.summaries(), stage.first().data.layout()) else {
        return "no rows".into();
    };
    let rows: usize = parts.iter().map(|part| part.rows).sum();
    let ends = [0, 1].map(|end| parts.iter().map(move |part| part.samples[end]));
    let [shortest, longest] = [ends[0].clone().min(), ends[1].clone().max()].map(Option::unwrap_or_default);
    let records = count(parts.len(), "record");
    format!(
        "{}{} of {} × {}{}{}",
        if stage.cells.len() > 1 { "first cell: " } else { "" },
        if rows == parts.len() { records } else { format!("{} from {records},", count(rows, "row")) },
        count(layout.channels.len(), "channel"),
        if shortest < longest { format!("{shortest} to ") } else { String::new() },
        count(longest, "sample"),
        if let Along::Time { rate } = layout.axis {
            match rate {
                ..1e4 => format!(" at {} Hz", frequency(rate)),
                ..1e6 => format!(" at {} kHz", frequency(rate / 1e3)),
                _ => format!(" at {} MHz", frequency(rate / 1e6)),
            }
        } else {
            String::new()
        },
    )
}

pub fn section(stage: &Stage) -> Result<Section> {
    let (section, done) = (Section::new(summary(stage)), stage.first());
    let is_source = stage.scene.inputs(done).iter().all(|input| input.cell.about.gives != Type::Signals);
    let most = stage.scene.panels.div_ceil(if is_source || stage.kind() == "fdd" { 2 } else { 2 * ACROSS });
    Ok(match stage.kind() {
        _ if done.data.layout().is_none() => section,
        // Their samples are those of their input.
        "select" | "split-channels" | "join" => section,
        "screen" => section.with(dropped(stage)?),
        "augment-noise" => section.with(copies(stage, "noise")?),
        "augment" => section.with(copies(stage, "variant")?),
        "sdc" => section.with(against_baseline(stage)?).with(by_class(stage, most)?),
        _ if done.finished.extras().iter().any(|extra| extra.0 == "skipped") => section
            .with(by_class(stage, most)?)
            .with_table("skipped", "Unreadable files.", stage.table(Some("skipped"))?),
        _ => section.with(by_class(stage, most)?),
    })
}
