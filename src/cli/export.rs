//! `shmake export`.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use shmake_core::{Alone, Data, Error, Problem, Result};
use shmake_data::{Table, Value, parquet};
use shmake_figures::inert;
use shmake_learn::Model;

use super::args::ExportArgs;
use super::select::{self, Selection};
use super::{Outcome, note, npz, origin, picture};
use crate::run::Engine;

const MODEL: &str = "model";

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Parquet,
    Csv,
    Npz,
    Safetensors,
    Png,
}

/// Those for tables come first.
const FORMATS: [(&str, Format); 5] = [
    ("parquet", Format::Parquet),
    ("csv", Format::Csv),
    ("npz", Format::Npz),
    ("safetensors", Format::Safetensors),
    ("png", Format::Png),
];

fn format_among(formats: &[(&str, Format)], path: &Path) -> std::result::Result<Format, Problem> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let unknown =
        || Problem::unknown("file extension", &extension, &Vec::from_iter(formats.iter().map(|format| format.0)));
    Ok(formats.iter().find(|format| format.0 == extension).ok_or_else(unknown)?.1)
}

pub fn table_format(path: &Path) -> std::result::Result<Format, Problem> {
    format_among(&FORMATS[..3], path)
}

pub fn export(args: &ExportArgs) -> Outcome {
    let format = format_among(&FORMATS, &args.file)?;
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
    if format == Format::Safetensors {
        let engine = args.result.study.engine()?;
        let bytes = select::with_result(&args.result, check, |selection| model(&engine, selection, args.fold))??;
        replace(&args.file, |file| Ok(file.write_all(&bytes)?))?;
    } else {
        select::with_result(&args.result, check, |selection| {
            replace(&args.file, |file| write(selection, format, file))
        })?;
    }
    wrote(&args.file)
}

/// Writes a table in the format that the path's extension names.
pub fn table(table: &Table, path: &Path) -> Outcome {
    let format = table_format(path)?;
    replace(path, |file| write_table(table, format, file))?;
    wrote(path)
}

fn wrote(path: &Path) -> Outcome {
    note(&format!("wrote {}\n", path.display()));
    Ok(())
}

/// One fold's model with its origin. The inner error is the command's.
fn model(engine: &Engine, selection: &Selection, fold: Option<usize>) -> Result<std::result::Result<Vec<u8>, Problem>> {
    let models = selection.only()?.bytes(MODEL)?;
    let Some(fold) = fold.or((models.len() == 1).then_some(0)).filter(|&fold| fold < models.len()) else {
        let hint = format!("pick one with --fold, from 0 to {}", models.len() - 1);
        return Ok(Err(Problem::new("there is one model for each fold").hint(hint)));
    };
    let name = &selection.cells[0].0.name;
    let cell = engine.study.graph.node_indices().find(|&cell| engine.study.graph[cell].name == *name);
    let origin = origin::of(
        engine,
        cell.ok_or_else(|| Problem::new("the study changed while it was being read"))?,
        fold,
        &Alone::default(),
    )?;
    if let Some(obstacle) = &origin.obstacle {
        note(&format!("caution: `shmake predict` will refuse this model: {obstacle}\n"));
    }
    Model::from_bytes(&models[fold])?.export(origin).map(Ok)
}

type Sink<'a> = BufWriter<&'a mut std::fs::File>;

/// Writes beside `path` and renames, so that a failure leaves an existing file as it was.
pub fn replace(path: &Path, write: impl FnOnce(&mut Sink) -> Result<()>) -> Result<()> {
    let cannot = |error: io::Error| {
        Problem::new(format!("cannot write {}: {error}", path.display())).hint("check the folder and its free space")
    };
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    fs_err::create_dir_all(folder).map_err(cannot)?;
    let create = |name: &Path| std::fs::File::create_new(name);
    let mut aside = tempfile::Builder::new().make_in(folder, create).map_err(cannot)?;
    let mut sink = BufWriter::new(aside.as_file_mut());
    write(&mut sink).map_err(|error| match error {
        Error::Failed(problem) if problem.hint.is_none() => cannot(io::Error::other(problem.message)).into(),
        other => other,
    })?;
    sink.into_inner().map_err(|error| cannot(error.into_error()))?;
    aside.persist(path).map_err(|failed| cannot(failed.error))?;
    Ok(())
}

fn write(selection: &Selection, format: Format, file: &mut Sink) -> Result<()> {
    match (format, selection.is_signals().then(|| &selection.cells[0].1)) {
        (Format::Png, _) => picture::write(selection.only()?, file),
        (_, None) => write_table(&selection.table()?, format, file),
        (Format::Npz, signals) => npz::write(&selection.table()?, signals, file),
        (Format::Parquet, Some(signals)) => {
            let mut writer = parquet::ListWriter::new(file, layout(signals), &selection.table()?)?;
            for at in 0..signals.summaries().len() {
                writer.write(&signals.part(at)?)?;
            }
            Ok(writer.finish().map(drop)?)
        }
        (_, Some(signals)) => signals_csv(signals, &mut csv::Writer::from_writer(file)),
    }
}

fn write_table(table: &Table, format: Format, file: &mut Sink) -> Result<()> {
    match format {
        Format::Npz => npz::write(table, None, file),
        Format::Parquet => Ok(file.write_all(&parquet::write_table(table)?)?),
        _ => table_csv(table, &mut csv::Writer::from_writer(file)).map_err(|error| io::Error::from(error).into()),
    }
}

pub fn layout(signals: &Data) -> &shmake_data::Layout {
    signals.layout().expect("signals are never empty")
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
