//! Draws tomograms side by side into a PNG file.

use std::io::Write;

use shmake_core::{Problem, Result};
use shmake_data::Axis;
use shmake_figures::Figure;

use super::export::layout;
use super::select::{Picked, Selection};
use crate::report::tomograms;

const MAX_PANELS: usize = 144;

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

pub fn write(Picked(cell, signals, study): &Picked, mut file: impl Write) -> Result<()> {
    let mut figure = Figure::default();
    for at in 0..signals.summaries().len() {
        figure.panels.extend(tomograms(study, cell, &signals.part(at)?));
    }
    Ok(file.write_all(&figure.png())?)
}
