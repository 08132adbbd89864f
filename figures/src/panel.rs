//! Where a panel's title, axes and lanes go.

use plotters::style::text_anchor::HPos;

use crate::axis::Range;
use crate::canvas::{At, Canvas, EM, Shape, fit, width};
use crate::{Form, Ink, Panel, Scale, WIDTH, marks};

/// The heights of a plot, of a lane and of a line of text, and the side of a square plot.
const HEIGHT: f64 = 196.0;
const LANE: f64 = 42.0;
pub const ROW: f64 = EM + 3.5;
const SQUARE: f64 = 270.0;
/// The most that names take beside a plot, and below it.
const BESIDE: f64 = 135.0;
const BELOW: f64 = 80.0;
const GAP: f64 = 6.0;
pub const COLOUR_BAR: f64 = 56.0;
const GRID: Ink = Ink::of(0xe7eaed);
const RULE: Ink = Ink::of(0x8a939b);

/// The rectangle of a lane, with its axes.
pub struct Frame<'a> {
    pub corner: At,
    pub size: At,
    pub x: &'a Range<'a>,
    pub y: &'a Range<'a>,
}

impl Frame<'_> {
    pub fn at(&self, x: f64, y: f64) -> At {
        let down = if matches!(self.y.axis.scale, Scale::Names(_)) { self.y.share(y) } else { 1.0 - self.y.share(y) };
        [self.corner[0] + self.size[0] * self.x.share(x), self.corner[1] + self.size[1] * down]
    }
}

fn widest<'a>(texts: impl IntoIterator<Item = &'a String>) -> f64 {
    texts.into_iter().map(|text| width(text)).fold(0.0, f64::max)
}

impl Panel {
    fn has(&self, test: impl Fn(Form) -> bool) -> bool {
        self.series.iter().any(|series| test(series.form))
    }

    fn ranges(&self) -> [Range<'_>; 2] {
        let has_rows = matches!(self.y.scale, Scale::Names(_));
        let values = |axis: usize| {
            self.series.iter().flat_map(move |series| {
                let interval = usize::from(!has_rows && series.form != Form::Bars);
                series.points.iter().flat_map(move |point| {
                    let [low, high] = if interval == axis { [point.low, point.high] } else { [f64::NAN; 2] };
                    [[point.x, point.y][axis], low, high]
                })
            })
        };
        let is_flush = !self.has(|form| !matches!(form, Form::Curve | Form::Spans));
        let margin = if self.is_map { 0.06 } else { 0.045 };
        let mut ranges = [
            Range::new(&self.x, values(0), if is_flush { 0.0 } else { margin }),
            Range::new(&self.y, values(1), margin),
        ];
        if self.is_map {
            let longest = ranges[0].span().max(ranges[1].span());
            ranges.iter_mut().for_each(|range| range.widen_to(longest));
        }
        ranges
    }

    /// The height of each lane.
    fn height(&self) -> f64 {
        match &self.y.scale {
            Scale::Hidden if self.is_map => WIDTH - 2.0 * ROW,
            _ if self.is_map || self.has(|form| form == Form::Cells) => SQUARE,
            Scale::Names(names) => {
                let abreast = self.series.iter().filter(|series| series.form == Form::Dots).count();
                let row = if abreast == 0 { ROW + 3.0 } else { 16.0 + 5.0 * abreast as f64 };
                (names.len() as f64 * row).clamp(110.0, if abreast == 0 { SQUARE } else { 480.0 })
            }
            _ => (HEIGHT / self.lanes.len().max(1) as f64).max(LANE),
        }
    }

    fn y_ticks(&self, y: &Range, height: f64) -> Vec<(f64, String)> {
        let ticks = match self.y.scale {
            Scale::Names(_) => y.ticks((height / (EM + 1.0)) as usize),
            _ if self.lanes.len() < 2 => y.ticks((height / 32.0) as usize),
            // The outermost two that are clear of the next lane's.
            _ => {
                let mut ticks = y.ticks(10);
                ticks.retain(|tick| (y.share(tick.0) - 0.5).abs() * height <= (height - EM) / 2.0);
                let mut ticks = Vec::from_iter(ticks.first().into_iter().chain(ticks.last()).cloned());
                ticks.dedup_by(|a, b| (y.share(a.0) - y.share(b.0)) * height < EM);
                ticks
            }
        };
        ticks.into_iter().map(|(at, text)| (at, fit(&text, BESIDE))).collect()
    }

    pub(crate) fn canvas(&self) -> Canvas {
        let ([x, y], mut canvas, mut height) = (self.ranges(), Canvas::default(), self.height());
        let is_square = self.is_map || self.has(|form| form == Form::Cells);
        let beside = widest(self.y_ticks(&y, height).iter().map(|tick| &tick.1));
        // Long names stand above their lanes.
        let head = if widest(&self.lanes) > BELOW { ROW } else { 0.0 };
        let label = if self.y.label.is_empty() { 0.0 } else { ROW + GAP };
        let mut left = label + beside + GAP + 2.0;
        let right = match self.has(|form| matches!(form, Form::Picture(_))) {
            true => COLOUR_BAR,
            false => (if head > 0.0 { 0.0 } else { widest(&self.lanes) + GAP + 2.0 }).max(18.0),
        };
        let mut across = WIDTH - left - right;
        if is_square {
            height = height.min(across);
            (left, across) = (left + (across - height) / 2.0, height);
        }
        let top = ROW + 2.0 * GAP;
        let count = self.lanes.len().max(1);
        let bottom = top + (head + height) * count as f64;
        let title = fit(&self.title, WIDTH - 4.0);
        let half = width(&title) / 2.0 + 2.0;
        canvas.text(title, [(left + across / 2.0).min(WIDTH - half).max(half), ROW / 2.0 + 3.0], HPos::Center);

        let ((x_ticks, is_turned), y_ticks) = (x_ticks(&x, across), self.y_ticks(&y, height));
        let has_grid = !self.has(|form| matches!(form, Form::Cells | Form::Picture(_) | Form::Spans));
        for lane in 0..count {
            let frame = Frame {
                corner: [left, top + head + (head + height) * lane as f64],
                size: [across, height],
                x: &x,
                y: &y,
            };
            let [above, below] = [frame.corner[1], frame.corner[1] + height];
            // Many lanes have the scale only on the first.
            for (value, text) in y_ticks.iter().filter(|_| lane == 0 || count < 4) {
                let at = frame.at(f64::NAN, *value)[1];
                let (ends, ink) =
                    if has_grid && count == 1 { ([left, left + across], GRID) } else { ([left - 3.0, left], RULE) };
                canvas.line(ends.map(|x| [x, at]), ink, 0.7);
                canvas.text(text, [left - GAP, at], HPos::Right);
            }
            for (value, _) in x_ticks.iter().filter(|_| has_grid) {
                let at = frame.at(*value, f64::NAN)[0];
                canvas.line([[at, above], [at, below]], GRID, 0.7);
            }
            if let Some(name) = self.lanes.get(lane) {
                let at = if head > 0.0 {
                    [left + GAP, above - EM / 2.0]
                } else {
                    [left + across + GAP, above + height / 2.0]
                };
                canvas.text(fit(name, across - GAP), at, HPos::Left);
                canvas.line([[left, below], [left + across, below]], Ink::FAINT, 0.7);
            }
            marks::draw(&mut canvas, &frame, &Vec::from_iter(self.series.iter().filter(|series| series.lane == lane)));
        }
        if self.x.scale != Scale::Hidden {
            canvas.line([[left, top], [left, bottom], [left + across, bottom]], RULE, 1.0);
        }

        let mut end = bottom + GAP;
        for (value, text) in &x_ticks {
            let at = left + across * x.share(*value);
            canvas.line([[at, bottom], [at, bottom + 3.0]], RULE, 0.7);
            match is_turned {
                true => canvas.turned(text, [at, end], HPos::Right),
                false if at + width(text) / 2.0 > WIDTH => {}
                false => canvas.text(text, [at, end + EM / 2.0], HPos::Center),
            }
        }
        end += if is_turned { widest(x_ticks.iter().map(|tick| &tick.1)) } else { ROW * x_ticks.len().min(1) as f64 };
        if !self.x.label.is_empty() {
            let room = 2.0 * (WIDTH - left - across / 2.0);
            canvas.text(fit(&self.x.label, room), [left + across / 2.0, end + 2.0 + ROW / 2.0], HPos::Center);
            end += ROW + 2.0;
        }
        let label = fit(&self.y.label, bottom - top + 2.0 * GAP);
        canvas.turned(label, [left - beside - 2.0 * GAP - ROW / 2.0, (top + bottom) / 2.0], HPos::Center);
        canvas.shapes.retain(|shape| !matches!(shape, Shape::Text { text, .. } if text.is_empty()));
        Canvas { size: [WIDTH, end + GAP], ..canvas }
    }
}

/// As many ticks as fit, and whether their texts must be turned for it.
fn x_ticks(x: &Range, across: f64) -> (Vec<(f64, String)>, bool) {
    let fits = |ticks: &Vec<(f64, String)>, gap: f64| {
        let room = |pair: &[(f64, String)]| across * (x.share(pair[1].0) - x.share(pair[0].0));
        ticks.windows(2).all(|pair| room(pair) >= (width(&pair[0].1) + width(&pair[1].1)) / 2.0 + gap)
    };
    let Scale::Names(names) = &x.axis.scale else {
        return ((2..=7).rev().map(|most| x.ticks(most)).find(|ticks| fits(ticks, 10.0)).unwrap_or_default(), false);
    };
    let mut ticks = x.ticks((across / ROW) as usize);
    ticks.iter_mut().for_each(|tick| tick.1 = fit(&tick.1, BELOW));
    let is_turned = !fits(&ticks, if names.iter().all(|name| name.len() < 3) { 1.0 } else { 5.0 });
    (ticks, is_turned)
}
