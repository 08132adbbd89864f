//! A figure as plain data, and its forms as SVG, PNG and CSV. It knows nothing of studies.
//!
//! A figure is a legend and some panels. Every panel is [`WIDTH`] wide, which is a phone's screen or a column of
//! a paper, so a page can let them flow and their text stays one size.

mod axis;
mod canvas;
mod ink;
mod marks;
mod panel;
mod sheet;
mod table;
#[cfg(test)]
mod tests;

pub use canvas::printable;
pub use ink::{Ink, Marker};
pub use table::inert;

/// In CSS pixels, like all lengths on a canvas.
pub const WIDTH: f64 = 360.0;

#[derive(Clone, Debug, Default)]
pub struct Figure {
    /// For its files.
    pub name: &'static str,
    pub caption: String,
    pub panels: Vec<Panel>,
}

#[derive(Clone, Debug, Default)]
pub struct Panel {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    /// Strips, from the top, that each repeat the `y` axis. Without any there is one.
    pub lanes: Vec<String>,
    /// Whether a unit is as long on one axis as on the other.
    pub is_map: bool,
    pub series: Vec<Series>,
}

#[derive(Clone, Debug, Default)]
pub struct Axis {
    /// The quantity and its unit.
    pub label: String,
    pub scale: Scale,
    /// Values that it reaches, besides those of the points.
    pub covers: Vec<f64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Scale {
    #[default]
    Linear,
    /// With ticks at whole numbers only.
    Whole,
    Log,
    /// A coordinate is a position in this list, which runs from the left or from the top.
    Names(Vec<String>),
    Hidden,
}

#[derive(Clone, Debug)]
pub struct Series {
    /// Its entry in the legend, unless it is empty. Series of one name share an entry.
    pub name: String,
    pub form: Form,
    pub ink: Ink,
    pub lane: usize,
    pub points: Vec<Point>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// A line along rising `x`, [thinned](thin) to the panel's resolution, with its interval as a band.
    Curve,
    /// A line in any direction. It breaks at a [`Point::GAP`].
    Path,
    /// Markers with their intervals and notes, and a line through them.
    Joined,
    /// The same without the line. Intervals run along `x` if `y` has names.
    Dots,
    /// Notes without markers.
    Notes,
    /// Small markers.
    Cloud,
    /// Columns from `low` to `high` along `x`, and up to `y`.
    Bars,
    /// Bars from `low` to `high` along `x`, in the row `y`.
    Spans,
    /// Counts in `value`, shaded by their share of their row.
    Cells,
    /// Pixels in `value`, so many to a row, from the lowest `x` and `y`.
    Picture(usize),
}

/// What a point lacks is NaN, or empty.
#[derive(Clone, Debug)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    pub low: f64,
    pub high: f64,
    pub value: f64,
    pub note: String,
}

impl Point {
    pub const GAP: Point = Point::at(f64::NAN, f64::NAN);

    pub const fn at(x: f64, y: f64) -> Self {
        Point { x, y, low: f64::NAN, high: f64::NAN, value: f64::NAN, note: String::new() }
    }

    pub fn between(self, low: f64, high: f64) -> Self {
        Point { low, high, ..self }
    }

    pub fn holding(self, value: f64) -> Self {
        Point { value, ..self }
    }

    pub fn noted(self, note: impl Into<String>) -> Self {
        Point { note: note.into(), ..self }
    }
}

impl From<[f64; 2]> for Point {
    fn from([x, y]: [f64; 2]) -> Self {
        Point::at(x, y)
    }
}

impl Axis {
    pub fn new(label: impl Into<String>, scale: Scale) -> Self {
        Axis { label: label.into(), scale, covers: Vec::new() }
    }

    pub fn linear(label: impl Into<String>) -> Self {
        Axis::new(label, Scale::Linear)
    }

    pub fn names(label: impl Into<String>, names: impl IntoIterator<Item = impl ToString>) -> Self {
        Axis::new(label, Scale::Names(names.into_iter().map(|name| name.to_string()).collect()))
    }

    pub fn covering(mut self, values: impl IntoIterator<Item = f64>) -> Self {
        self.covers.extend(values);
        self
    }
}

impl Series {
    pub fn new(name: impl ToString, form: Form, ink: Ink, points: impl IntoIterator<Item = impl Into<Point>>) -> Self {
        Series { name: name.to_string(), form, ink, lane: 0, points: points.into_iter().map(Into::into).collect() }
    }

    pub fn in_lane(self, lane: usize) -> Self {
        Series { lane, ..self }
    }
}

impl Panel {
    pub fn new(title: impl Into<String>, x: Axis, y: Axis, series: impl IntoIterator<Item = Series>) -> Self {
        Panel { title: title.into(), x, y, series: series.into_iter().collect(), ..Panel::default() }
    }

    pub fn with_lanes(self, lanes: impl IntoIterator<Item = impl ToString>) -> Self {
        Panel { lanes: lanes.into_iter().map(|lane| lane.to_string()).collect(), ..self }
    }

    pub fn map(self) -> Self {
        Panel { is_map: true, ..self }
    }
}

impl Figure {
    pub fn new(name: &'static str, caption: impl Into<String>, panels: impl IntoIterator<Item = Panel>) -> Self {
        Figure { name, caption: caption.into(), panels: panels.into_iter().collect() }
    }

    /// The first series of each name.
    pub fn legend(&self) -> Vec<&Series> {
        let mut seen = std::collections::HashSet::new();
        let all = self.panels.iter().flat_map(|panel| &panel.series);
        all.filter(|series| !series.name.is_empty() && !series.points.is_empty() && seen.insert(&series.name)).collect()
    }
}

/// Which of `count` values to keep so that no peak is lost: the ends, and the lowest and the highest in each of so
/// many `stretches`.
pub fn thin(count: usize, stretches: usize, value: impl Fn(usize) -> f64) -> Vec<usize> {
    if count <= 2 * stretches {
        return (0..count).collect();
    }
    let mut kept = vec![0];
    for stretch in 0..stretches {
        let within = (stretch * count / stretches..(stretch + 1) * count / stretches).filter(|&at| !value(at).is_nan());
        let order = |a: &usize, b: &usize| value(*a).total_cmp(&value(*b));
        kept.extend(within.clone().min_by(order).into_iter().chain(within.max_by(order)));
    }
    kept.push(count - 1);
    kept.sort();
    kept.dedup();
    kept
}
