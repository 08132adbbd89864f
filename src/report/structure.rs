//! A structure with its sensors and damage, its modes, and what the damage does to them.

use indexmap::IndexMap;
use shmake_core::Result;
use shmake_figures::{Axis, Figure, Form, Ink, Marker, Panel, Point, Scale, Series};
use shmake_simulate::{ModeShape, Sketch, Spot};

use super::Section;
use super::scene::{Done, Stage, texts};
use super::sweep::{count, number, numbers, short, some};

const MOST_LINES: usize = 3000;
/// More places than this are not named.
const NAMED: usize = 12;

/// As seen from the front, the right and above, without perspective.
fn project([x, y, z]: Spot) -> [f64; 2] {
    let ((sin, cos), (down, level)) = (28f64.to_radians().sin_cos(), 18f64.to_radians().sin_cos());
    [x * cos + y * sin, z * level + (y * cos - x * sin) * down]
}

fn lines(name: &str, ink: Ink, lines: impl IntoIterator<Item = [Spot; 2]>) -> Series {
    let (mut points, mut end) = (Vec::new(), None);
    for [from, to] in some(lines, MOST_LINES) {
        points
            .extend((end.replace(to) != Some(from)).then(|| [Point::GAP, project(from).into()]).into_iter().flatten());
        points.push(project(to).into());
    }
    Series::new(name, Form::Path, ink, points)
}

/// Places that coincide share a marker and a note.
fn places(name: &str, ink: Ink, places: impl IntoIterator<Item = (String, Spot)>) -> Series {
    let mut names: IndexMap<[u64; 3], indexmap::IndexSet<String>> = IndexMap::new();
    places.into_iter().for_each(|(name, at)| _ = names.entry(at.map(f64::to_bits)).or_default().insert(name));
    let form = if names.len() > NAMED { Form::Cloud } else { Form::Dots };
    let point = |(at, names): ([u64; 3], _)| {
        Point::from(project(at.map(f64::from_bits))).noted(Vec::from_iter(names).join(" "))
    };
    Series::new(name, form, ink, some(names, MOST_LINES).into_iter().map(point))
}

fn view(title: String, series: impl IntoIterator<Item = Series>) -> Panel {
    Panel::new(title, Axis::new("", Scale::Hidden), Axis::new("", Scale::Hidden), series).map()
}

/// The lowest corner of the box around the structure, and its sides.
fn extent(sketch: &Sketch) -> [Spot; 2] {
    let end = |pick: fn(f64, f64) -> f64| {
        [0, 1, 2].map(|i| sketch.lines.iter().flatten().map(|at| at[i]).fold(f64::NAN, pick))
    };
    let (low, high) = (end(f64::min), end(f64::max));
    [low, [0, 1, 2].map(|i| high[i] - low[i])]
}

fn layout(stage: &Stage, sketch: &Sketch) -> Figure {
    let ([low, sides], takers) = (extent(sketch), stage.scene.takers(stage.first()));
    let sensors = takers.iter().flat_map(|done| texts(done.field("sensors")));
    let loads =
        takers.iter().filter_map(|done| done.field("load").as_array()).flatten().filter_map(|it| it.as_object());
    let loaded = loads.flat_map(|load| load.values()).flat_map(|load| texts(&load["at"]));
    // The directions, beside the structure.
    let arm = 0.12 * sides.into_iter().fold(0.0, f64::max);
    let corner = [low[0] - 2.5 * arm, low[1], low[2]];
    let tips = [0, 1, 2].map(|axis| (["x", "y", "z"][axis], [0, 1, 2].map(|i| corner[i] + arm * f64::from(i == axis))));
    let series = [
        lines("", Ink::of(0xaab2b9), sketch.lines.iter().copied()),
        lines("", Ink::DARK, tips.map(|(_, tip)| [corner, tip])),
        Series::new("", Form::Notes, Ink::DARK, tips.map(|(name, tip)| Point::from(project(tip)).noted(name))),
        places("support", Ink::DARK.marked(Marker::Triangle), sketch.supports.iter().map(|&at| (String::new(), at))),
        places("damage", Ink::nth(1).marked(Marker::Ring), sketch.damage.iter().cloned()),
        places(
            "load",
            Ink::nth(2).marked(Marker::Diamond),
            loaded.flat_map(|text| sketch.places(text)).map(|(_, at)| (String::new(), at)),
        ),
        places("sensor", Ink::nth(0), sensors.flat_map(|text| sketch.places(text))),
    ];
    let size = sides.map(short).join(" × ");
    let damage = if sketch.damage.is_empty() { "" } else { " Damage is named after the first case that has it." };
    let caption = format!("The structure as lines, which span {size} m.{damage}{}", stage.showing(1));
    Figure::new("layout", caption, (!sketch.lines.is_empty()).then(|| view(String::new(), series)))
}

fn shape(sketch: &Sketch, number: usize, mode: &ModeShape) -> Panel {
    let largest = mode.lines.iter().flatten().flat_map(|end| end.1).fold(0.0, |largest, x| x.abs().max(largest));

    let gain = if largest > 0.0 { 0.1 * extent(sketch)[1].into_iter().fold(0.0, f64::max) / largest } else { 0.0 };
    let moved = mode.lines.iter().map(|ends| ends.map(|(at, by)| [0, 1, 2].map(|i| at[i] + gain * by[i])));
    let series = [lines("at rest", Ink::FAINT, sketch.lines.iter().copied()), lines("displaced", Ink::nth(0), moved)];
    view(format!("mode {number}, {} Hz{}", short(mode.hertz), if largest > 0.0 { "" } else { ", pure twist" }), series)
}

/// Each case's frequencies against those of the intact one, or else the first.
fn shifts(done: &Done) -> Result<(Panel, String)> {
    let table = done.data.table(None)?;
    let (hertz, cases) = (numbers(&table, "frequency"), table.group(0..table.rows.len(), &[0]));
    let intact = cases.keys().position(|case| done.intact().is_some_and(|name| case[0].is_spelled(name)));
    let Some((first, before)) = cases.get_index(intact.unwrap_or(0)) else { return Ok(Default::default()) };
    let shown = some(cases.iter().filter(|case| case.0 != first), 16);
    let series = before.iter().take(4).enumerate().map(|(mode, &was)| {
        let change =
            |rows: &Vec<usize>| rows.get(mode).map_or(f64::NAN, |&row| 100.0 * (hertz[row] / hertz[was] - 1.0));
        // What is finer is the eigen-solver's rounding.
        let points = shown.iter().enumerate().map(|(at, case)| [(change(case.1) * 1e8).round() / 1e8, at as f64]);
        Series::new(format!("mode {}, {} Hz", mode + 1, short(hertz[was])), Form::Dots, Ink::nth(mode), points)
    });
    let (x, y) =
        (Axis::linear("change of frequency (%)").covering([0.0]), Axis::names("case", shown.iter().map(|it| &it.0[0])));
    let summary = format!("{}, first mode at {} Hz", count(cases.len(), "case"), short(hertz[before[0]]));
    Ok((Panel::new(format!("against {}", first[0]), x, y, series), summary))
}

fn stresses(done: &Done) -> Result<Panel> {
    let table = done.data.table(Some("stresses"))?;
    let rows = 0..table.rows.len().min(12);
    let names = rows.clone().map(|row| format!("{}: {}", table.rows[row][0], table.rows[row][1]));
    let points = rows.map(|row| [number(&table.rows[row][4]) / 1e6, row as f64]);
    let (x, y) = (Axis::linear("stress (MPa)").covering([0.0]), Axis::names("hot spot and joint", names));
    Ok(Panel::new("", x, y, [Series::new("", Form::Dots, Ink::nth(0), points)]))
}

pub fn section(stage: &Stage) -> Result<Section> {
    let done = stage.first();
    let sketch = Sketch::of(&done.data, serde_json::from_value(done.field("caisson")["size"].clone()).ok())?;
    let ((shifts, summary), showing) = (shifts(done)?, stage.showing(1));
    let modes = sketch.modes(stage.scene.panels.div_ceil(2)).filter(|_| !sketch.lines.is_empty()).unwrap_or_default();
    let shapes = modes.iter().zip(1..).map(|(mode, number)| shape(&sketch, number, mode));
    let has_stresses = done.finished.extras().iter().any(|extra| extra.0 == "stresses");
    let stresses = has_stresses.then(|| stresses(done)).transpose()?;
    Ok(Section::new(summary)
        .with(layout(stage, &sketch))
        .with(Figure::new("frequencies", format!("What the damage does to the lowest modes.{showing}"), [shifts]))
        .with(Figure::new("stresses", "The most stressed joints under the design load.", stresses))
        .with(Figure::new("modes", "The lowest modes of the intact structure, much enlarged.", shapes)))
}
