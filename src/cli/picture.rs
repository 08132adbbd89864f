//! Draws tomograms side by side into a PNG file.

use std::io::{self, Write};

use plotters::coord::Shift;
use plotters::prelude::*;
use shmake_core::{Data, Problem, Result};
use shmake_data::{Axis, Layout, Row};

use super::export::layout;
use super::select::Selection;
use super::text::{printable, three_digits};

const MAX_PANELS: usize = 144;
const MOST_COLUMNS: usize = 8;
/// In pixels: the side of a panel's square, its margins, and the strip for the colour bar.
const SIDE: u32 = 300;
const LEFT: u32 = 62;
const RIGHT: u32 = 18;
const TITLE: u32 = 46;
const BELOW: u32 = 46;
const BAR: u32 = 84;
const FONT: (&str, u32) = ("sans-serif", 15);
/// Characters of a record's name that fit over a panel.
const NAME: usize = 40;

type Area<'a> = DrawingArea<BitMapBackend<'a>, Shift>;
type Drawn = std::result::Result<(), Box<dyn std::error::Error>>;

pub fn check(selection: &Selection) -> std::result::Result<(), Problem> {
    let (stage, data) = (&selection.cells[0].0.stage, selection.only()?);
    if !selection.is_signals() || !matches!(layout(data).axis, Axis::Plane { .. }) {
        let problem = Problem::new(format!("`{stage}` has no tomograms to draw"));
        return Err(problem.hint("name a `rapid` stage, or write .parquet, .csv or .npz"));
    }
    match data.summaries().iter().map(|part| part.rows).sum::<usize>() {
        ..=MAX_PANELS => Ok(()),
        rows => Err(Problem::new(format!("`{stage}` has {rows} tomograms, and a picture holds {MAX_PANELS}"))
            .hint("pick some with a `select` stage")),
    }
}

pub fn write(signals: &Data, file: impl Write) -> Result<()> {
    let parts = (0..signals.summaries().len()).map(|at| signals.part(at)).collect::<Result<Vec<_>>>()?;
    let panels: Vec<(&str, &Row)> =
        parts.iter().flat_map(|part| part.rows.iter().map(|row| (&*part.record, row))).collect();
    let columns = (2 * panels.len()).isqrt().min(MOST_COLUMNS);
    let grid = (panels.len().div_ceil(columns), columns);
    let size = (grid.1 as u32 * (LEFT + SIDE + RIGHT) + BAR, grid.0 as u32 * (TITLE + SIDE + BELOW));
    let mut pixels = vec![0; 3 * (size.0 * size.1) as usize];

    let draw = |root: Area| -> Drawn {
        plotters::style::register_font(FONT.0, FontStyle::Normal, dejavu::sans::regular()).map_err(|_| "no font")?;
        root.fill(&WHITE)?;
        let (sheet, strip) = root.split_horizontally(size.0 - BAR);
        for (area, &(record, row)) in sheet.split_evenly(grid).iter().zip(&panels) {
            panel(area, record, row, layout(signals))?;
        }
        colour_bar(&strip.split_vertically(TITLE + SIDE + BELOW).0)
    };
    draw(BitMapBackend::with_buffer(&mut pixels, size).into_drawing_area())
        .map_err(|error| Problem::new(format!("cannot draw the tomograms: {error}")))?;

    let mut encoder = png::Encoder::new(file, size.0, size.1);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header().map_err(io::Error::from)?;
    Ok(writer.write_image_data(&pixels).and_then(|()| writer.finish()).map_err(io::Error::from)?)
}

/// One tomogram in millimetres, scaled to its own peak, with a cross where the damage was found.
fn panel(area: &Area, record: &str, row: &Row, layout: &Layout) -> Drawn {
    let Axis::Plane { x, y, step } = layout.axis else { return Err("they are not pictures".into()) };
    let (size, peak) =
        ([row.samples(layout), layout.channels.len()], row.values.iter().copied().fold(f32::MIN, f32::max));
    let floor = row.values.iter().copied().fold(0.0, f32::min);
    let name: Vec<char> = printable(record).chars().collect();
    let name = String::from_iter(&name[name.len().saturating_sub(NAME)..]);
    area.draw_text(&name, &FONT.into(), (LEFT as i32, 6))?;
    area.draw_text(&format!("peak {peak:.*}", three_digits(peak.into())), &FONT.into(), (LEFT as i32, 25))?;

    let longest = size[0].max(size[1]) as f64;
    let [width, height] = size.map(|pixels| ((f64::from(SIDE) * pixels as f64 / longest) as u32).max(1));
    let range = |first: f64, pixels: usize| 1e3 * (first - step / 2.0)..1e3 * (first + step * (pixels as f64 - 0.5));
    let area = area.margin(TITLE, SIDE - height, 0, RIGHT + SIDE - width);
    let mut chart = ChartBuilder::on(&area)
        .x_label_area_size(BELOW)
        .y_label_area_size(LEFT)
        .build_cartesian_2d(range(x, size[0]), range(y, size[1]))?;
    let tick = |value: &f64| format!("{}", (value * 1e3).round() / 1e3 + 0.0);
    let mut mesh = chart.configure_mesh();
    mesh.disable_mesh().x_labels(6).y_labels(6).x_label_formatter(&tick).y_label_formatter(&tick);
    mesh.label_style(FONT).x_desc("x, mm").y_desc("y, mm").draw()?;

    let canvas = chart.plotting_area().strip_coord_spec();
    for (across, down) in (0..height).flat_map(|down| (0..width).map(move |across| (across, down))) {
        let pixel = |at: u32, of: u32, axis: usize| at as usize * size[axis] / of as usize;
        let value = row.values[pixel(height - 1 - down, height, 1) * size[0] + pixel(across, width, 0)];
        canvas.draw_pixel(
            (across as i32, down as i32),
            &ViridisRGB::get_color((value - floor) / (peak - floor).max(f32::MIN_POSITIVE)),
        )?;
    }
    let found = |name: &str| Some(1e3 * row.labels[layout.labels.iter().position(|label| label == name)?].number()?);
    chart.draw_series(found("found_x").zip(found("found_y")).map(|at| Cross::new(at, 5, RED.stroke_width(2))))?;
    Ok(())
}

fn colour_bar(area: &Area) -> Drawn {
    let area = area.margin(TITLE, BELOW, 0, 8);
    let mut chart = ChartBuilder::on(&area).y_label_area_size(BAR - 26).build_cartesian_2d(0.0..1.0, 0.0..1.0)?;
    chart
        .configure_mesh()
        .disable_mesh()
        .y_labels(6)
        .set_all_tick_mark_size(4)
        .label_style(FONT)
        .y_desc("share of each peak")
        .draw()?;
    let band = |at: u32| {
        let [low, high] = [at, at + 1].map(|at| f64::from(at) / f64::from(SIDE));
        Rectangle::new([(0.0, low), (1.0, high)], ViridisRGB::get_color(low).filled())
    };
    chart.draw_series((0..SIDE).map(band))?;
    Ok(())
}
