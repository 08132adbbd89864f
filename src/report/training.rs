//! Losses by epoch.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use shmake_core::{Result, cores};
use shmake_data::parquet;
use shmake_figures::{Axis, Figure, Form, Ink, Panel, Point, Scale, Series};

use super::scene::{Done, Stage};
use super::sweep::{count, number, quantiles};
use super::{Section, predictions};

const COLUMNS: [&str; 3] = ["loss", "validation_loss", "validation_accuracy"];
/// The most cells that are drawn, and the most that each get a colour.
const CELLS: usize = 36;
const COLOURS: usize = 9;

/// For each of the [`COLUMNS`], the median over folds and repeats, with the 10th and the 90th percentile.
fn curves(done: &Done) -> Result<[Vec<Point>; 3]> {
    let mut columns = COLUMNS.map(|column| (column, BTreeMap::<u64, Vec<f64>>::new()));
    // Fold by fold, for together they can have millions of rows.
    for bytes in done.data.bytes("history")? {
        let table = parquet::read_table(bytes)?;
        for (column, epochs) in &mut columns {
            for (epoch, value) in
                table.column("epoch").into_iter().flatten().zip(table.column(column).into_iter().flatten())
            {
                epochs.entry(number(epoch) as u64).or_default().extend(value.number());
            }
        }
    }
    Ok(columns.map(|(column, epochs)| {
        let factor = if column == COLUMNS[2] { 100.0 } else { 1.0 };
        let point = |(epoch, values): (u64, Vec<f64>)| {
            let (runs, [low, median, high]) = (values.len(), quantiles(values, [0.1, 0.5, 0.9]).map(|x| factor * x));
            let point = Point::at(epoch as f64, median);
            if runs > 1 { point.between(low, high) } else { point }
        };
        epochs.into_iter().filter(|epoch| !epoch.1.is_empty()).map(point).collect()
    }))
}

pub fn section(stage: &Stage) -> Result<Section> {
    let mut cells = stage.some(CELLS);
    cells.retain(|done| done.finished.extras().iter().any(|extra| extra.0 == "history"));
    let all = cores::try_map(cells.len(), |at| curves(cells[at]))?;
    let models = |done: &&Done| done.finished.records.len() * done.field("repeats").as_u64().unwrap_or(1) as usize;
    let section = Section::new(count(stage.cells.iter().map(models).sum(), "model"));
    let runs = if cells.iter().any(|done| models(done) > 1) {
        " Lines are medians over the folds and repeats that reached each epoch"
    } else {
        ""
    };

    // Many cells take their colour from the first axis that has few values.
    let values = |axis: usize| IndexSet::<_>::from_iter(cells.iter().map(|done| &done.cell.values[axis])).len();
    let axis = (0..stage.first().cell.values.len())
        .find(|&axis| cells.len() > COLOURS && (2..=COLOURS).contains(&values(axis)));
    let names = Vec::from_iter(cells.iter().map(|done| match axis.map(|axis| &done.cell.values[axis]) {
        Some((axis, value)) => format!("{axis}={value}"),
        None if cells.len() > COLOURS => String::new(),
        None => done.label(),
    }));
    let (order, are_few) = (IndexSet::<&String>::from_iter(&names), cells.len() <= stage.scene.panels / 3);
    let panel = |title: String, column: usize, series: Vec<Series>| {
        let loss =
            if stage.first().field("task") == "regress" { "mean squared error, scaled" } else { "cross-entropy" };
        let y = if column < 2 { Axis::new(loss, Scale::Log) } else { Axis::linear("accuracy (%)") };
        Panel::new(title, Axis::new("epoch", Scale::Whole), y, series)
    };
    let across = |title: &str, column: usize| {
        let series = all.iter().zip(&cells).zip(&names).map(|((curves, done), name)| {
            let plain =
                |point: &Point| if are_few { point.clone() } else { Point::at(point.x, point.y).noted(done.label()) };
            let ink = Ink::nth(order.get_index_of(name).expect("all are listed") + 2 * usize::from(are_few));
            Series::new(name, Form::Curve, ink, curves[column].iter().map(plain))
        });
        panel(title.to_owned(), column, series.collect())
    };
    let (mut panels, end) = match are_few {
        true => {
            let own = all.iter().zip(&cells).map(|(curves, done)| {
                let side = |at: usize| {
                    Series::new(["training", "validation"][at], Form::Curve, Ink::nth(at), curves[at].clone())
                };
                panel(done.label(), 0, vec![side(0), side(1)])
            });
            (own.collect(), ", with a band from the 10th to the 90th percentile.")
        }
        false => (vec![across("training", 0), across("validation", 1)], "."),
    };
    panels.push(across("validation", 2));
    let caption = format!(
        "The course of training.{runs}{}{}",
        if runs.is_empty() { "" } else { end },
        stage.showing(cells.len())
    );
    predictions::estimates(stage, section.with(Figure::new("losses", caption, panels)))
}
