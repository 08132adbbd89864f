//! A figure's numbers.

use crate::{Axis, Figure, Scale};

const COLUMNS: [&str; 11] = ["panel", "lane", "series", "x_axis", "x", "y_axis", "y", "low", "high", "value", "note"];

/// Text that a spreadsheet would run as a formula gets an apostrophe in front.
pub fn inert(text: &str) -> String {
    let is_formula = text.starts_with(['=', '+', '-', '@', '\t', '\r']) && !text.parse().is_ok_and(f64::is_finite);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

fn number(value: f64) -> String {
    if value.is_nan() { String::new() } else { format!("{value:?}").trim_end_matches(".0").to_owned() }
}

impl Axis {
    fn cell(&self, value: f64) -> String {
        match &self.scale {
            Scale::Names(names) => names.get(value.round() as usize).map(|name| inert(name)).unwrap_or_default(),
            _ => number(value),
        }
    }
}

impl Figure {
    /// A line for each point, without the columns that are empty in all.
    pub fn csv(&self) -> Vec<u8> {
        let lines = || {
            let series = self.panels.iter().flat_map(|panel| panel.series.iter().map(move |series| (panel, series)));
            series.flat_map(|(panel, series)| {
                series.points.iter().map(move |point| {
                    let lane = panel.lanes.get(series.lane).map_or("", String::as_str);
                    let [title, lane, name, x_axis, y_axis, note] =
                        [&panel.title, lane, &series.name, &panel.x.label, &panel.y.label, &point.note].map(inert);
                    let [low, high, value] = [point.low, point.high, point.value].map(number);
                    [
                        title,
                        lane,
                        name,
                        x_axis,
                        panel.x.cell(point.x),
                        y_axis,
                        panel.y.cell(point.y),
                        low,
                        high,
                        value,
                        note,
                    ]
                })
            })
        };
        let is_used =
            lines().fold([false; 11], |used, line| std::array::from_fn(|at| used[at] || !line[at].is_empty()));
        let mut writer = csv::Writer::from_writer(Vec::new());
        for line in [COLUMNS.map(String::from)].into_iter().chain(lines()) {
            let cells = line.iter().zip(is_used).filter(|cell| cell.1).map(|cell| cell.0);
            writer.write_record(cells).expect("the lines are equally long, and go to memory");
        }
        writer.into_inner().expect("they go to memory")
    }
}
