//! `shmake export`.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use shmake_core::{Data, Problem, Result};
use shmake_data::{Table, Value, parquet};

use super::args::ExportArgs;
use super::select::{self, Selection};
use super::{Outcome, note, npz, picture};

const MODEL: &str = "model";

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Parquet,
    Csv,
    Npz,
    Safetensors,
    Png,
}

pub fn export(args: &ExportArgs) -> Outcome {
    let extension = args.file.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let format = match &*extension {
        "parquet" => Format::Parquet,
        "csv" => Format::Csv,
        "npz" => Format::Npz,
        "safetensors" => Format::Safetensors,
        "png" => Format::Png,
        other => {
            return Err(
                Problem::unknown("file extension", other, &["parquet", "csv", "npz", "safetensors", "png"]).into()
            );
        }
    };
    if args.fold.is_some() && format != Format::Safetensors {
        return Err(Problem::new("--fold picks a model, and has no effect here")
            .hint("tables have a `fold` column")
            .into());
    }
    let check = |selection: &Selection| match format {
        Format::Safetensors if !selection.extras.iter().any(|extra| extra.0 == MODEL) => {
            Err(Problem::new(format!("`{}` has no model", args.result.stage))
                .hint("name a `train` stage, or write .parquet, .csv or .npz"))
        }
        Format::Safetensors => selection.only().map(drop),
        Format::Png => picture::check(selection),
        _ if selection.is_signals() => selection.only().map(drop),
        _ => select::require_tabular(selection),
    };
    select::with_result(&args.result, check, |selection| {
        replace(&args.file, |file| write(selection, format, args.fold, file))
    })?;
    note(&format!("wrote {}\n", args.file.display()));
    Ok(())
}

type Sink<'a> = BufWriter<&'a mut std::fs::File>;

/// Writes beside `path` and renames, so that a failure leaves an existing file as it was.
fn replace(path: &Path, write: impl FnOnce(&mut Sink) -> Result<()>) -> Result<()> {
    let cannot = |error: io::Error| {
        Problem::new(format!("cannot write {}: {error}", path.display())).hint("check the folder and its free space")
    };
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    fs_err::create_dir_all(folder).map_err(cannot)?;
    let create = |name: &Path| std::fs::File::create_new(name);
    let mut aside = tempfile::Builder::new().make_in(folder, create).map_err(cannot)?;
    let mut sink = BufWriter::new(aside.as_file_mut());
    write(&mut sink)?;
    sink.into_inner().map_err(|error| cannot(error.into_error()))?;
    aside.persist(path).map_err(|failed| cannot(failed.error))?;
    Ok(())
}

fn write(selection: &Selection, format: Format, fold: Option<usize>, file: &mut Sink) -> Result<()> {
    let signals = selection.is_signals().then(|| &selection.cells[0].1);
    match (format, signals) {
        (Format::Safetensors, _) => {
            let models = selection.only()?.bytes(MODEL)?;
            let model =
                fold.or((models.len() == 1).then_some(0)).and_then(|fold| models.get(fold)).ok_or_else(|| {
                    Problem::new("there is one model for each fold")
                        .hint(format!("pick one with --fold, from 0 to {}", models.len() - 1))
                })?;
            Ok(file.write_all(model)?)
        }
        (Format::Png, _) => picture::write(selection.only()?, file),
        (Format::Npz, _) => npz::write(&selection.table()?, signals, file),
        (Format::Parquet, None) => Ok(file.write_all(&parquet::write_table(&selection.table()?)?)?),
        (Format::Parquet, Some(signals)) => {
            let mut writer = parquet::ListWriter::new(file, layout(signals), &selection.table()?)?;
            for at in 0..signals.summaries().len() {
                writer.write(&signals.part(at)?)?;
            }
            Ok(writer.finish().map(drop)?)
        }
        (Format::Csv, None) => table_csv(&selection.table()?, &mut csv::Writer::from_writer(file))
            .map_err(|error| io::Error::from(error).into()),
        (Format::Csv, Some(signals)) => signals_csv(signals, &mut csv::Writer::from_writer(file)),
    }
}

pub fn layout(signals: &Data) -> &shmake_data::Layout {
    signals.layout().expect("signals are never empty")
}

/// Text that a spreadsheet would run as a formula gets an apostrophe in front.
fn inert(text: &str) -> String {
    let is_formula = text.starts_with(['=', '+', '-', '@', '\t', '\r']) && !text.parse().is_ok_and(f64::is_finite);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

fn field(cell: &Value) -> String {
    match cell {
        Value::Float(x) => format!("{x:?}"),
        other => inert(&other.to_string()),
    }
}

fn table_csv(table: &Table, writer: &mut csv::Writer<impl Write>) -> csv::Result<()> {
    writer.write_record(table.columns.iter().map(|name| inert(name)))?;
    table.rows.iter().try_for_each(|row| writer.write_record(row.iter().map(field)))?;
    Ok(writer.flush()?)
}

/// One line for each sample: the row's columns, the axis, then a column for each channel.
fn signals_csv(signals: &Data, writer: &mut csv::Writer<impl Write>) -> Result<()> {
    let layout = layout(signals);
    let names = layout
        .columns()
        .into_iter()
        .chain([layout.axis.name().to_owned()])
        .chain(layout.channels.iter().map(ToString::to_string));
    writer.write_record(names.map(|name| inert(&name))).map_err(io::Error::from)?;
    for at in 0..signals.summaries().len() {
        let part = signals.part(at)?;
        for row in &part.rows {
            let mut line: Vec<String> = row.cells(&part.record).iter().map(field).collect();
            let fixed = line.len();
            for sample in 0..row.samples(layout) {
                line.truncate(fixed);
                line.push(layout.axis.at(sample).to_string());
                line.extend(row.channels(layout).map(|channel| format!("{:?}", channel[sample])));
                writer.write_record(&line).map_err(io::Error::from)?;
            }
        }
    }
    Ok(writer.flush()?)
}
