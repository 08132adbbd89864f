//! Sensors and cracks on a plate, and tomograms. Lengths are drawn in millimetres.

use maud::html;
use shmake_core::{Result, cores, tree};
use shmake_data::{Axis as Along, Part, Row};
use shmake_figures::{Axis, Figure, Form, Ink, Marker, Panel, Point, Series};
use shmake_signal::Array;

use super::scene::{Stage, texts};
use super::sweep::{count, quantiles, short, some, title};
use super::{Section, finding, signals};
use crate::study::{Cell, Study};

/// The most tomograms whose places are read, and the most pixels drawn along a side.
const PLACES: usize = 200;
const PIXELS: usize = 256;
const ACTUAL: Ink = Ink::of(0xd55e00).marked(Marker::Ring);
const FOUND: Ink = Ink::of(0x222222).marked(Marker::Cross);

fn millimetres(at: [f64; 2]) -> [f64; 2] {
    at.map(|metres| (metres * 1e9).round() / 1e6)
}

fn array(cell: &Cell) -> Array {
    let node = cell.node.get("sensors").expect("the kind requires it");
    tree::read(node).expect("it has been read before")
}

fn sensors(cell: &Cell, are_numbered: bool) -> Series {
    let number = |number: usize| if are_numbered { number.to_string() } else { String::new() };
    let points = array(cell).points().into_iter().zip(1..).map(|(at, n)| Point::from(millimetres(at)).noted(number(n)));
    Series::new("sensor", Form::Dots, Ink::of(0x56b4e9).marked(Marker::Square), points)
}

fn map(title: String, series: impl IntoIterator<Item = Series>) -> Panel {
    Panel::new(title, Axis::linear("x (mm)"), Axis::linear("y (mm)"), series).map()
}

fn line([from, to]: [[f64; 2]; 2]) -> [Point; 3] {
    [millimetres(from).into(), millimetres(to).into(), Point::GAP]
}

pub fn simulation(stage: &Stage) -> Result<Section> {
    let cells = stage.some(stage.scene.panels.div_ceil(3));
    let panels = cells.iter().map(|done| {
        let (array, sweeps) = (array(done.cell), done.field("cracks").as_array().into_iter().flatten());
        let (places, mut cracks) = (array.points(), Vec::new());
        for sweep in sweeps {
            let list = |name| Vec::from_iter(sweep[name].as_array().into_iter().flatten().filter_map(|it| it.as_f64()));
            let half = list("length").into_iter().fold(0.0, f64::max) / 2.0;
            for (x, y) in list("x").into_iter().flat_map(|x| list("y").into_iter().map(move |y| (x, y))) {
                let ends = |(sin, cos): (f64, f64)| [-half, half].map(|half| [x - half * sin, y + half * cos]);
                cracks.extend(list("angle").iter().map(|angle| ends(angle.to_radians().sin_cos())));
            }
        }
        let paths = some(array.paths(), 500).into_iter().flat_map(|ends| line(ends.map(|end| places[end])));
        let cracks = Series::new("crack", Form::Path, ACTUAL, some(cracks, PLACES).into_iter().flat_map(line));
        map(done.label(), [Series::new("path", Form::Path, Ink::FAINT, paths), cracks, sensors(done.cell, true)])
    });
    let caption = "The sensors, their paths, and the longest crack at each place and angle. A record has one crack.";
    let layout = Figure::new("plate", format!("{caption}{}", stage.showing(cells.len())), panels);
    Ok(Section::new(signals::summary(stage))
        .with(signals::by_class(stage, stage.scene.panels.div_ceil(3))?)
        .with(layout))
}

/// Where a `rapid` cell found the damage, and where it is said to be.
fn places(cell: &Cell, part: &Part, row: &Row) -> [Option<[f64; 2]>; 2] {
    let label = |name: &str| row.labels[part.layout.labels.iter().position(|label| label == name)?].number();
    let place = |names: &[&str]| Some([label(names.first()?)?, label(names.get(1)?)?]);
    [place(&["found_x", "found_y"]), place(&texts(&cell.parsed.fields["actual"]))]
}

fn marks(places: &[[Option<[f64; 2]>; 2]]) -> [Series; 2] {
    let side = |side: usize| places.iter().filter_map(move |both| both[side]).map(millimetres);
    [Series::new("true place", Form::Dots, ACTUAL, side(1)), Series::new("found", Form::Dots, FOUND, side(0))]
}

/// A panel for each row of a part of a `rapid` cell, or of one that follows it.
pub fn tomograms<'a>(study: &'a Study, cell: &'a Cell, part: &'a Part) -> impl Iterator<Item = Panel> {
    let mut lineage = std::iter::successors(Some(cell), |cell| Some(&study.graph[cell.inputs.first()?.cell]));
    let rapid = lineage.find(|cell| cell.about.name == "rapid");
    part.rows.iter().filter_map(move |row| {
        let Along::Plane { x, y, step } = part.layout.axis else { return None };
        let size = [row.samples(&part.layout), part.layout.channels.len()];
        let stride = size[0].max(size[1]).div_ceil(PIXELS);
        let [across, up] = size.map(|pixels| (0..pixels).step_by(stride));
        let pixel = |i: usize, j: usize| {
            let place = millimetres([x + step * i as f64, y + step * j as f64]);
            Point::from(place).holding(row.values[j * size[0] + i].into())
        };
        let pixels = up.flat_map(|j| across.clone().map(move |i| pixel(i, j)));
        let picture = Series::new("", Form::Picture(across.len()), Ink::DARK, pixels);
        let marks = rapid
            .into_iter()
            .flat_map(|cell| [sensors(cell, false)].into_iter().chain(marks(&[places(cell, part, row)])));
        Some(map(part.record.clone(), [picture].into_iter().chain(marks)))
    })
}

pub fn locations(stage: &Stage) -> Result<Section> {
    let all = stage.cells.iter().flat_map(|done| done.data.summaries()).map(|part| part.rows).sum();
    let (most, mut section) = (stage.scene.panels, Section::new(count(all, "tomogram")));
    let (cells, mut pictures, mut maps) = (stage.some(most.div_ceil(3)), Vec::new(), Vec::new());
    let mut lines = Vec::new();
    for done in &cells {
        let records = done.data.summaries();
        for at in some(0..records.len(), most / cells.len()) {
            let panel = tomograms(stage.scene.study, done.cell, &done.data.part(at)?).next();
            pictures.extend(panel.map(|panel| Panel { title: title(&[&done.label(), &panel.title]), ..panel }));
        }
        let read = some(0..records.len(), PLACES);
        let first = |part: Part| places(done.cell, &part, &part.rows[0]);
        let places = cores::try_map(read.len(), |at| done.data.part(read[at]).map(first))?;
        let pairs = Vec::from_iter(places.iter().filter_map(|&[found, actual]| Some([found?, actual?])));
        let misses = Series::new("", Form::Path, Ink::FAINT, pairs.iter().copied().flat_map(line));
        maps.push(map(done.label(), [misses, sensors(done.cell, false)].into_iter().chain(marks(&places))));
        if !pairs.is_empty() {
            let misses = pairs.iter().map(|&[found, actual]| 1e3 * shmake_signal::distance(found, actual));
            let [median, worst] = quantiles(misses, [0.5, 1.0]).map(short);
            lines.push(html! {
                @if cells.len() > 1 { (done.label()) ": " }
                b { (median) "\u{a0}mm" } " in the median and " (worst) "\u{a0}mm at most, over "
                @if pairs.len() < records.len() { (pairs.len()) " of " } (count(records.len(), "record"))
            });
        }
    }
    let showing = stage.showing(cells.len());
    let head = if lines.is_empty() { "Where the damage was found" } else { "Distance from the true place" };
    section.findings.push(finding(head, lines));
    section.lead =
        super::pruned(Figure::new("places", format!("Where the damage was found in each record.{showing}"), maps));
    let caption = format!(
        "Tomograms of some records: the sum of the paths' weighted differences, each to its own scale.{showing}"
    );
    Ok(section.with(Figure::new("tomograms", caption, pictures)))
}
