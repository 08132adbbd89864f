//! Mode tracks and alarms, from row to row.

use maud::html;
use shmake_core::Result;
use shmake_data::Table;
use shmake_figures::{Axis, Figure, Form, Ink, Marker, Panel, Scale, Series, thin};

use super::scene::{Stage, texts};
use super::sweep::{count, numbers, short, some};
use super::{Section, finding, modes, pruned, table};

/// The most markers in a panel.
pub const POINTS: usize = 1500;

/// Where each row lies in time: by a column that is named for it and rises, or else by its place.
fn timeline(table: &Table) -> (Axis, Vec<f64>) {
    let columns = ["day", "days", "hour", "hours", "time"].into_iter().map(|name| (name, numbers(table, name)));
    let mut rising = columns.filter(|(_, times)| times.len() > 1 && times.is_sorted_by(|a, b| a < b));
    let by_place = || (Axis::new("row", Scale::Whole), (0..table.rows.len()).map(|row| row as f64).collect());
    rising.next().map_or_else(by_place, |(name, times)| (Axis::linear(name), times))
}

/// Those of the points that have a value, without losing an outlier.
fn cloud(name: &str, ink: Ink, points: impl Iterator<Item = [f64; 2]>, most: usize) -> Series {
    let points = Vec::from_iter(points.filter(|point| point[1].is_finite()));
    Series::new(
        name,
        Form::Cloud,
        ink,
        thin(points.len(), most / 2, |at| points[at][1]).into_iter().map(|at| points[at]),
    )
}

pub fn tracks(stage: &Stage) -> Result<Section> {
    let (done, showing) = (stage.first(), stage.showing(1));
    let (rows, tracks) = (done.data.table(None)?, done.data.table(Some("tracks"))?);
    let ((x, times), shown) = (timeline(&rows), tracks.rows.len().min(stage.scene.panels));
    let panels = (1..=shown).map(|mode| {
        let points = times.iter().zip(numbers(&rows, &format!("frequency_{mode}"))).map(|(&time, hertz)| [time, hertz]);
        Panel::new(
            format!("mode {mode}"),
            x.clone(),
            Axis::linear("frequency (Hz)"),
            [cloud("", Ink::nth(0), points, POINTS / 2)],
        )
    });
    let caption = "The tracks: frequency in hertz and damping in the baseline, and the share of rows that have each.";
    Ok(Section::new(format!("{} through {}", count(tracks.rows.len(), "mode"), count(rows.rows.len(), "row")))
        .with(Figure::new(
            "tracks",
            format!("The frequencies of {shown} of {}.{showing}", count(tracks.rows.len(), "track")),
            panels,
        ))
        .with(Figure::new("shapes", format!("The shapes of the lowest tracks.{showing}"), [modes::shapes(&tracks)]))
        .with_table(
            "table",
            format!("{caption}{showing}"),
            table::narrowed(&tracks, &["mode", "frequency", "damping", "found"]),
        ))
}

pub fn alarms(stage: &Stage) -> Result<Section> {
    let (cells, most) = (stage.some(stage.scene.panels), stage.scene.panels);
    let tables = cells.iter().map(|done| done.data.table(None)).collect::<Result<Vec<_>>>()?;
    let (mut panels, mut lines) = (Vec::new(), Vec::new());
    for (done, rows) in cells.iter().zip(&tables) {
        let (x, times) = timeline(rows);
        let [baseline, score, threshold, alarm] =
            ["baseline", "score", "threshold", "alarm"].map(|name| numbers(rows, name));
        let side = |name, ink, test: &dyn Fn(usize) -> bool| {
            cloud(name, ink, (0..times.len()).filter(|&row| test(row)).map(|row| [times[row], score[row]]), POINTS / 3)
        };
        let limit = times.iter().zip(&threshold).filter(|it| it.1.is_finite()).map(|(&time, &limit)| [time, limit]);
        let series = [
            side("baseline", Ink::of(0x8a939b), &|row| baseline[row] == 1.0 && alarm[row] != 1.0),
            side("no alarm", Ink::nth(0), &|row| baseline[row] != 1.0 && alarm[row] != 1.0),
            side("alarm", Ink::nth(1).marked(Marker::Triangle), &|row| alarm[row] == 1.0),
            Series::new("threshold", Form::Path, Ink::DARK, some(limit, POINTS / 3)),
        ];
        panels.push(Panel::new(done.label(), x, Axis::new("distance from the healthy state", Scale::Log), series));
        let later = Vec::from_iter((0..alarm.len()).filter(|&row| baseline[row] != 1.0).map(|row| alarm[row]));
        let (raised, judged) =
            (later.iter().filter(|&&alarm| alarm == 1.0).count(), later.iter().filter(|it| !it.is_nan()).count());
        lines.push(html! {
            @if cells.len() > 1 { (done.label()) ": " }
            b { (raised) } " of " (count(judged, "row"))
            @if judged > 0 { " (" (short(100.0 * raised as f64 / judged as f64)) "\u{a0}%)" }
            @if judged < later.len() { "; " (later.len() - judged) " could not be judged" }
        });
    }

    // Against the first column that is compensated for, the fit can be seen.
    let at = cells.iter().position(|done| !texts(done.field("compensate")).is_empty()).unwrap_or(0);
    let (done, rows) = (cells[at], &tables[at]);
    let against = texts(done.field("compensate")).first().map(|&name| (Axis::linear(name), numbers(rows, name)));
    let ((x, places), residuals) = (against.unwrap_or_else(|| timeline(rows)), done.data.table(Some("residuals"))?);
    let ([row, value, expected], alarm) =
        (["row", "value", "expected"].map(|name| numbers(&residuals, name)), numbers(rows, "alarm"));
    let features = residuals.group(0..row.len(), residuals.position("feature").as_slice());
    let fits = features.iter().take(most.div_ceil(2)).map(|(feature, lines)| {
        let side = |name, ink, values: &[f64], test: &dyn Fn(f64) -> bool| {
            let lines = lines.iter().filter(|&&line| test(alarm[row[line] as usize]));
            cloud(name, ink, lines.map(|&line| [places[row[line] as usize], values[line]]), POINTS / 4)
        };
        let series = [
            side("no alarm", Ink::nth(0), &value, &|alarm| alarm != 1.0),
            side("alarm", Ink::nth(1).marked(Marker::Triangle), &value, &|alarm| alarm == 1.0),
            side("expected", Ink::DARK, &expected, &|_| true),
        ];
        let name = feature.first().map(ToString::to_string).unwrap_or_default();
        Panel::new(
            "",
            x.clone(),
            Axis::linear(if name.starts_with("frequency_") { name + " (Hz)" } else { name }),
            series,
        )
    });
    let whose = if stage.cells.len() > 1 { format!(" Shown for {}.", done.label()) } else { String::new() };
    let caption = format!("Each row's score, and the threshold for an alarm.{}", stage.showing(cells.len()));
    let section = Section {
        findings: vec![finding("Alarms outside the baseline", lines)],
        lead: pruned(Figure::new("alarms", caption, panels)),
        ..Section::new(format!("{} of {}", count(features.len(), "feature"), count(rows.rows.len(), "row")))
    };
    Ok(section
        .with(Figure::new(
            "features",
            format!("The first features, and what the baseline leads one to expect.{whose}"),
            fits,
        ))
        .with_table("summary", "How many rows raise an alarm.", stage.table(Some("summary"))?))
}
