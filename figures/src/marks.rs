//! What each form of series looks like.

use plotters::style::colors::colormaps::ViridisRGB;
use plotters::style::text_anchor::HPos;
use plotters::style::{Color, RGBColor, WHITE};

use crate::axis::even;
use crate::canvas::{At, Canvas, EM, Shape, TEXT, fit, width};
use crate::panel::Frame;
use crate::{Form, Ink, Point, Scale, Series, thin};

const MARKER: f64 = 3.0;

fn is_placed(at: &At) -> bool {
    at.iter().all(|value| value.is_finite())
}

pub fn draw(canvas: &mut Canvas, frame: &Frame, all: &[&Series]) {
    let has_intervals = |series: &Series| {
        let has_rows = matches!(frame.y.axis.scale, Scale::Names(_));
        matches!(series.form, Form::Dots | Form::Joined)
            && (has_rows || series.points.iter().any(|p| p.low.is_finite()))
    };
    let (abreast, mut rank) = (all.iter().filter(|series| has_intervals(series)).count() as f64, 0.0);
    for series in all {
        // Side by side, so that equal values do not hide each other.
        let aside = if has_intervals(series) { rank - (abreast - 1.0) / 2.0 } else { 0.0 };
        rank += f64::from(has_intervals(series));
        let (ink, points) = (series.ink, &series.points);
        let place = |point: &Point| frame.at(point.x, point.y);
        match series.form {
            Form::Curve => curve(canvas, frame, series),
            Form::Path => lines(canvas, points.iter().map(place), ink, if ink == Ink::FAINT { 0.8 } else { 1.2 }),
            Form::Joined | Form::Dots => dots(canvas, frame, series, aside, abreast),
            Form::Cloud => points.iter().map(place).filter(is_placed).for_each(|at| canvas.marker(at, ink, 1.9)),
            Form::Bars => {
                for bar in points.iter().filter(|bar| bar.y > 0.0) {
                    let [from, to] = [frame.at(bar.low, bar.y), frame.at(bar.high, 0.0)];
                    canvas.rectangle([from, [(to[0] - 0.7).max(from[0] + 0.4), to[1]]], ink.colour);
                }
            }
            Form::Spans => {
                let half = if frame.size[1] / frame.y.span() > 6.0 { 0.42 } else { 0.5 };
                for run in points.chunk_by(|a, b| a.y == b.y && a.high == b.low) {
                    let (first, last) = (&run[0], &run[run.len() - 1]);
                    canvas.rectangle(
                        [frame.at(first.low, first.y - half), frame.at(last.high, last.y + half)],
                        ink.colour,
                    );
                }
            }
            Form::Notes => {}
            Form::Cells => cells(canvas, frame, series),
            Form::Picture(columns) => picture(canvas, frame, points, columns),
        }
    }
    notes(canvas, frame, all);
}

fn lines(canvas: &mut Canvas, places: impl Iterator<Item = At>, ink: Ink, width: f64) {
    for run in Vec::from_iter(places).split(|at| !is_placed(at)) {
        match run {
            [] => {}
            [alone] => canvas.marker(*alone, ink, 2.0),
            _ => canvas.line(run, ink, width),
        }
    }
}

fn curve(canvas: &mut Canvas, frame: &Frame, series: &Series) {
    let points = &series.points;
    let kept =
        Vec::from_iter(thin(points.len(), frame.size[0] as usize, |at| points[at].y).iter().map(|&at| &points[at]));
    let edge = |end: fn(&Point) -> f64| kept.iter().map(move |point| frame.at(point.x, end(point))).filter(is_placed);
    let band: Vec<At> = edge(|point| point.low).chain(edge(|point| point.high).rev()).collect();
    if band.len() > 2 {
        canvas.shapes.push(Shape::Area { points: band, colour: series.ink.colour.mix(0.16) });
    }
    let places = kept.iter().map(|point| frame.at(point.x, point.y));
    lines(canvas, places, series.ink, if points.len() > 600 { 0.8 } else { 1.3 });
}

/// The series is so many steps `aside` from the middle of those `abreast`.
fn dots(canvas: &mut Canvas, frame: &Frame, series: &Series, aside: f64, abreast: f64) {
    let has_rows = matches!(frame.y.axis.scale, Scale::Names(_));
    let shift = match has_rows {
        true => [0.0, aside * (0.7 * frame.size[1] / frame.y.span() / abreast.max(1.0)).min(7.0)],
        false => [aside * (14.0 / abreast.max(1.0)).min(3.5), 0.0],
    };
    let place = |x, y| [0, 1].map(|axis| frame.at(x, y)[axis] + shift[axis]);
    if series.form == Form::Joined {
        lines(canvas, series.points.iter().map(|point| place(point.x, point.y)), series.ink, 1.4);
    }
    for point in series.points.iter().filter(|point| is_placed(&place(point.x, point.y))) {
        let ends = [point.low, point.high].map(|end| if has_rows { place(end, point.y) } else { place(point.x, end) });
        if ends.iter().all(is_placed) {
            canvas.line(ends, Ink { is_dashed: false, ..series.ink }, 0.9);
        }
        canvas.marker(place(point.x, point.y), series.ink, MARKER);
    }
}

/// Puts each note at the first corner of its point where it is clear of the others, or leaves it out.
fn notes(canvas: &mut Canvas, frame: &Frame, all: &[&Series]) {
    let mut taken: Vec<[At; 2]> = Vec::new();
    let noted = all
        .iter()
        .filter(|series| matches!(series.form, Form::Dots | Form::Joined | Form::Notes))
        .flat_map(|series| &series.points);
    for point in noted.filter(|point| !point.note.is_empty()) {
        let (at, text) = (frame.at(point.x, point.y), fit(&point.note, 110.0));
        let size = [width(&text), EM];
        let corners = [[5.0, -3.0 - EM], [-5.0 - size[0], -3.0 - EM], [5.0, 3.0], [-5.0 - size[0], 3.0]];
        let boxes = corners.map(|by| [0.0, 1.0].map(|far| [0, 1].map(|i| at[i] + by[i] + far * size[i])));
        let is_inside = |[from, to]: &[At; 2]| {
            (0..2).all(|i| from[i] >= frame.corner[i] - 4.0 && to[i] <= frame.corner[i] + frame.size[i] + 4.0)
        };
        let is_clear = |ours: &[At; 2]| {
            taken.iter().all(|theirs| (0..2).any(|i| ours[1][i] < theirs[0][i] || ours[0][i] > theirs[1][i]))
        };
        if let Some(free) = boxes.into_iter().find(|place| is_inside(place) && is_clear(place)) {
            canvas.shapes.push(Shape::Area {
                points: [[0, 0], [1, 0], [1, 1], [0, 1]].map(|[i, j]| [free[i][0], free[j][1]]).into(),
                colour: WHITE.mix(0.75),
            });
            canvas.text(text, [free[0][0] + size[0] / 2.0, free[0][1] + EM / 2.0], HPos::Center);
            taken.push(free);
        }
    }
}

fn cells(canvas: &mut Canvas, frame: &Frame, series: &Series) {
    let mut totals = vec![0.0; frame.y.span().round() as usize];
    series.points.iter().for_each(|cell| totals[cell.y as usize] += cell.value);
    let side = (frame.size[0] / frame.x.span()).min(frame.size[1] / frame.y.span());
    let longest = series.points.iter().map(|cell| width(&cell.value.to_string())).fold(1.0, f64::max);
    let size = (EM * (side - 3.0) / longest).min(EM).min(side - 2.0);
    for cell in &series.points {
        let share = 0.08 + 0.92 * cell.value / totals[cell.y as usize];
        let RGBColor(red, green, blue) = series.ink.colour;
        let [red, green, blue] = [red, green, blue].map(|full| (255.0 - share * f64::from(255 - full)) as u8);
        canvas.rectangle([-0.5, 0.5].map(|half| frame.at(cell.x + half, cell.y + half)), RGBColor(red, green, blue));
        if size >= 7.0 {
            let (at, text, colour) =
                (frame.at(cell.x, cell.y), cell.value.to_string(), if share > 0.65 { WHITE } else { TEXT });
            canvas.shapes.push(Shape::Text { at, text, size, colour, side: HPos::Center, is_turned: false });
        }
    }
}

/// The picture, from 0 or below to its own peak, and its colour bar.
fn picture(canvas: &mut Canvas, frame: &Frame, points: &[Point], columns: usize) {
    let [first, second, .., last] = points else { return };
    let values = points.iter().map(|pixel| pixel.value).filter(|value| value.is_finite());
    let (floor, peak) = (values.clone().fold(0.0, f64::min), values.fold(0.0, f64::max));
    let peak = if peak > floor { peak } else { floor + 1.0 };
    let colour = |share: f64| {
        let RGBColor(red, green, blue) = ViridisRGB::get_color(if share.is_finite() { share } else { 0.0 });
        [red, green, blue]
    };
    let half = (second.x - first.x).max(second.y - first.y) / 2.0;
    canvas.shapes.push(Shape::Picture {
        corners: [frame.at(first.x - half, last.y + half), frame.at(last.x + half, first.y - half)],
        size: [columns, points.len() / columns],
        pixels: points
            .rchunks(columns)
            .flatten()
            .flat_map(|pixel| colour((pixel.value - floor) / (peak - floor)))
            .collect(),
    });
    let (left, [top, height]) = (frame.corner[0] + frame.size[0] + 5.0, [frame.corner[1], frame.size[1]]);
    let pixels = (0..64).rev().flat_map(|step| colour(f64::from(step) / 63.0)).collect();
    canvas.shapes.push(Shape::Picture { corners: [[left, top], [left + 8.0, top + height]], size: [1, 64], pixels });
    for (value, text) in even(floor, peak, 5, 0.0) {
        canvas.text(text, [left + 11.0, top + height * (peak - value) / (peak - floor)], HPos::Left);
    }
}
