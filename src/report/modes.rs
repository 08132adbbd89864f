//! The modes that `modal` found: in its first row, and from row to row.

use maud::html;
use shmake_core::{Error, Result};
use shmake_data::{Table, Value, parquet};
use shmake_figures::{Axis, Figure, Form, Ink, Marker, Panel, Point, Scale, Series};

use super::monitoring::POINTS;
use super::scene::Stage;
use super::sweep::{count, frequency, number, numbers, quantiles, short, some};
use super::{Section, finding, table};

const SHAPES: usize = 4;

fn hertz() -> Axis {
    Axis::linear("frequency (Hz)")
}

/// The cells that say which row of the signals a line is about.
fn row_of(line: &[Value], table: &Table, end: &str) -> Vec<Value> {
    line[..table.position(end).unwrap_or(0)].to_vec()
}

/// The lines about one row.
fn about(mut table: Table, row: &[Value]) -> Table {
    table.rows.retain(|line| line.starts_with(row));
    table
}

fn spectrum(spectrum: &Table, found: &[f64]) -> Panel {
    let lines = numbers(spectrum, "frequency");
    let curve = |name: &str, ink| {
        let points = lines.iter().zip(numbers(spectrum, name)).filter(|line| line.1 > 0.0).map(|(&x, y)| [x, y]);
        Series::new(name, Form::Curve, ink, points)
    };
    let first = numbers(spectrum, "sv1");
    let picks = found.iter().filter_map(|&mode| {
        let nearest = (0..lines.len()).min_by(|&a, &b| (lines[a] - mode).abs().total_cmp(&(lines[b] - mode).abs()))?;
        Some(Point::at(mode, first[nearest]).noted(frequency(mode)))
    });
    let picks = Series::new("mode", Form::Dots, Ink::nth(1).marked(Marker::Ring), picks);
    let top = 6.0 * first.iter().copied().fold(0.0, f64::max);
    let y = Axis::new("singular value (1/Hz)", Scale::Log).covering([top]);
    Panel::new("", hertz(), y, [curve("sv1", Ink::nth(0)), curve("sv2", Ink::nth(5)), curve("sv3", Ink::FAINT), picks])
}

fn stabilisation(poles: &Table, band: [f64; 2]) -> Panel {
    let [pole, order, mode] = ["frequency", "order", "mode"].map(|column| numbers(poles, column));
    let side = |name, ink, is_stable: bool| {
        let rows = (0..mode.len()).filter(|&row| mode[row].is_nan() != is_stable);
        Series::new(name, Form::Cloud, ink, some(rows, POINTS / 2).into_iter().map(|row| [pole[row], order[row]]))
    };
    let series = [side("other pole", Ink::FAINT, false), side("pole of a mode", Ink::nth(1), true)];
    Panel::new("", hertz().covering(band), Axis::new("model order", Scale::Whole), series)
}

/// The `shape_` columns of a table of modes, for its first few lines.
pub fn shapes(modes: &Table) -> Panel {
    let first = modes.columns.iter().rposition(|name| !name.starts_with("shape_")).map_or(0, |at| at + 1);
    let channels = modes.columns[first..].iter().map(|name| &name["shape_".len()..]);
    let series =
        modes.rows.iter().zip(numbers(modes, "frequency")).take(SHAPES).enumerate().map(|(at, (line, hertz))| {
            let points = line[first..].iter().zip(0..).map(|(cell, channel)| [f64::from(channel), number(cell)]);
            Series::new(format!("{} Hz", frequency(hertz)), Form::Joined, Ink::nth(at), points)
        });
    Panel::new("", Axis::names("channel", channels), Axis::linear("shape, real part").covering([0.0]), series)
}

pub fn section(stage: &Stage) -> Result<Section> {
    let done = stage.first();
    let (modes, rows) = (done.data.table(None)?, done.data.table(Some("rows"))?);
    let Some(row) = rows.rows.first().map(|line| row_of(line, &rows, "modes")) else {
        return Ok(Section::new("no rows"));
    };
    let (first, showing) = (about(modes.clone(), &row), stage.showing(1));
    let found = numbers(&first, "frequency");
    let has_poles = done.finished.extras().iter().any(|extra| extra.0 == "poles");
    // These have a file for each record, and are large.
    let of_first = |extra| Ok::<_, Error>(about(parquet::read_table(done.data.bytes(extra)?.swap_remove(0))?, &row));
    let lines = of_first("spectrum")?;
    let (spectrum, band) = (spectrum(&lines, &found), quantiles(numbers(&lines, "frequency"), [0.0, 1.0]));
    let poles = has_poles.then(|| of_first("poles")).transpose()?.map(|poles| stabilisation(&poles, band));

    let places = rows.group(0..rows.rows.len(), &Vec::from_iter(0..row.len()));
    let frequencies = modes.rows.iter().zip(numbers(&modes, "frequency")).filter(|_| places.len() > 1);
    let cloud = frequencies.filter_map(|(line, hertz)| Some([places.get_index_of(&line[..row.len()])? as f64, hertz]));
    let cloud = Series::new("", Form::Cloud, Ink::nth(0), some(cloud, POINTS));
    let over_rows = Panel::new("", Axis::new("row", Scale::Whole), hertz(), [cloud]);

    let [usual] = quantiles(numbers(&rows, "modes"), [0.5]).map(short);
    let listed = shmake_core::listing(found.iter().map(|&hertz| frequency(hertz)));
    let lines = [html! { (row[0]) ": " b { (listed) @if found.is_empty() { "none" } @else { "\u{a0}Hz" } } }];
    let caption = format!(
        "Singular values of {}, with each channel scaled to an RMS of 1, and the modes found.{showing}",
        row[0]
    );
    let columns = ["mode", "frequency", "damping", "quality", "mpc", "mac"];
    let section = Section {
        findings: vec![finding("Modes of the first row", lines)],
        lead: super::pruned(Figure::new("spectrum", caption, [spectrum])),
        ..Section::new(format!("{}; the median number of modes is {usual}", count(rows.rows.len(), "row")))
    };
    Ok(section
        .with(Figure::new("stabilisation", format!("The stabilisation diagram of {}.{showing}", row[0]), poles))
        .with(Figure::new("shapes", format!("The lowest modes of {}.{showing}", row[0]), [shapes(&first)]))
        .with(Figure::new("frequencies", format!("The modes found in each row.{showing}"), [over_rows]))
        .with_table(
            "modes",
            format!("The modes of {}. Frequencies are in hertz.", row[0]),
            table::narrowed(&first, &columns),
        ))
}
