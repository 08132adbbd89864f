//! Who is in which fold.

use std::collections::HashSet;

use indexmap::IndexMap;
use shmake_core::Result;
use shmake_data::{Role, Split};
use shmake_figures::{Axis, Figure, Form, Ink, Panel, Point, Scale, Series};

use super::Section;
use super::scene::Stage;
use super::sweep::{count, some, without_folder};

/// The most that are drawn.
const FOLDS: usize = 40;
const RECORDS: usize = 130;
const SPANS: usize = 3000;

pub fn section(stage: &Stage) -> Result<Section> {
    let split = Split::from_table(&stage.first().data.table(None)?)?;
    let folds = some(split.folds.iter().enumerate(), FOLDS);
    let records = stage.scene.source(stage.first()).data.summaries().iter();
    let mut lengths = IndexMap::<&str, usize>::from_iter(records.map(|part| (&*part.record, 0)));
    for (record, span) in folds.iter().flat_map(|(_, fold)| fold.spans()) {
        let length = lengths.entry(record).or_default();
        *length = span.end.max(*length);
    }
    lengths.retain(|_, length| *length > 0);
    let (all, spans) = (lengths.len(), split.folds[0].spans().count());
    let records = IndexMap::<&str, usize>::from_iter(some(lengths, (SPANS * all / spans.max(1)).clamp(1, RECORDS)));

    let is_cut = spans > HashSet::<_>::from_iter(split.folds[0].spans().map(|span| span.0)).len();
    let is_by_sample = folds.len() == 1 && is_cut;
    let series = Role::ALL.into_iter().zip([0xb9d7ea, 0xe69f00, 0x0b4f7a]).map(|(role, colour)| {
        let mut points = Vec::new();
        for (column, (_, fold)) in folds.iter().enumerate() {
            for (record, span) in fold.spans().filter(|(_, span)| span.role == role) {
                let Some((row, _, &length)) = records.get_full(&**record) else { continue };
                let place =
                    |at: usize| if is_by_sample { at as f64 } else { column as f64 - 0.5 + at as f64 / length as f64 };
                let [from, to] = [span.start, span.end].map(place);
                points.push(Point::at((from + to) / 2.0, row as f64).between(from, to));
            }
        }
        points.sort_by(|a, b| a.y.total_cmp(&b.y));
        Series::new(role.name(), Form::Spans, Ink::of(colour), points)
    });
    let x = if is_by_sample {
        Axis::new("sample", Scale::Whole)
    } else if (10..=FOLDS).contains(&split.folds.len()) {
        Axis::new("fold", Scale::Whole)
    } else {
        Axis::names("fold", folds.iter().map(|it| it.0))
    };
    let panel = Panel::new("", x, Axis::names("record", without_folder(records.keys().copied())), series);

    let groups = Role::ALL.map(|role| {
        let spans = split.folds[0].spans().filter(|(_, span)| span.role == role);
        if is_cut { spans.count() } else { HashSet::<&str>::from_iter(spans.map(|(_, span)| &*span.group)).len() }
    });
    let [train, validation, test] = groups;
    let fold = if split.folds.len() > 1 {
        format!("{}; the first has ", count(split.folds.len(), "fold"))
    } else {
        String::new()
    };
    let summary = format!(
        "{fold}{} to train on, {validation} to validate on, {test} to test on",
        count(train, if is_cut { "span" } else { "group" })
    );
    let which = match (records.len() < all, folds.len() < split.folds.len()) {
        (false, false) => "each record".to_owned(),
        (_, false) => format!("{} of {}", records.len(), count(all, "record")),
        _ => format!("{} of {} in {} of the folds", records.len(), count(all, "record"), folds.len()),
    };
    let along = if is_cut && !is_by_sample { " Within a fold, a record runs from left to right." } else { "" };
    let caption = format!("The role of {which}.{along}{}", stage.showing(1));
    Ok(Section::new(summary).with(Figure::new("roles", caption, (validation + test > 0).then_some(panel))))
}
