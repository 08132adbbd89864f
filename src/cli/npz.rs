//! Results as NumPy archives. Text is stored at a fixed width, so no array needs a pickle.

use std::io::{self, Seek, Write};

use npyz::{AutoSerialize, DType, WriteOptions, WriterBuilder};
use shmake_core::{Data, Problem, Result};
use shmake_data::{Table, Value};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

const SIGNAL_ARRAYS: [&str; 4] = ["values", "axis", "channels", "units"];

/// Writes an array for each column of `table`, and for `signals` those of [`SIGNAL_ARRAYS`] too.
pub fn write(table: &Table, signals: Option<&Data>, file: impl Write + Seek) -> Result<()> {
    let mut archive = Archive(ZipWriter::new(file));
    if let Some(signals) = signals {
        if let Some(name) = table.columns.iter().find(|name| SIGNAL_ARRAYS.contains(&name.as_str())) {
            let problem = Problem::new(format!("the column `{name}` has the name of one of the archive's own arrays"));
            return Err(problem.hint("rename the column, or write .parquet").into());
        }
        let (layout, samples) = (super::export::layout(signals), signals.equal_length()?);
        let shape = [table.rows.len(), layout.channels.len(), samples];
        let mut values = archive.begin::<f32>("values", f32::default_dtype(), &shape)?;
        for at in 0..signals.summaries().len() {
            signals.part(at)?.rows.iter().try_for_each(|row| values.extend(row.values.iter().copied()))?;
        }
        values.finish()?;
        archive.numbers("axis", (0..samples).map(|sample| layout.axis.at(sample)).collect())?;
        archive.texts("channels", layout.channels.iter().map(|channel| channel.name.clone()).collect())?;
        archive.texts("units", layout.channels.iter().map(|channel| channel.unit.clone()).collect())?;
    }
    for (at, name) in table.columns.iter().enumerate() {
        let cells = table.rows.iter().map(|row| &row[at]);
        let integers = cells.clone().map(|cell| if let Value::Int(n) = cell { Some(*n) } else { None });
        match integers.collect::<Option<Vec<i64>>>() {
            Some(integers) => archive.numbers(name, integers),
            None if cells.clone().any(|cell| matches!(cell, Value::Text(_))) => {
                archive.texts(name, cells.map(Value::to_string).collect())
            }
            None => archive.numbers(name, cells.map(|cell| cell.number().unwrap_or(f64::NAN)).collect()),
        }?;
    }
    archive.0.finish().map_err(io::Error::from)?;
    Ok(())
}

struct Archive<W: Write + Seek>(ZipWriter<W>);

impl<W: Write + Seek> Archive<W> {
    fn begin<T: npyz::Serialize + ?Sized>(
        &mut self,
        name: &str,
        dtype: DType,
        shape: &[usize],
    ) -> io::Result<npyz::NpyWriter<T, io::BufWriter<&mut ZipWriter<W>>>> {
        // Deflating samples would take twenty times as long as writing them, to save a few percent.
        let method =
            if name == "values" || name == "axis" { CompressionMethod::Stored } else { CompressionMethod::Deflated };
        let options = SimpleFileOptions::default().large_file(true).compression_method(method);
        self.0.start_file(format!("{name}.npy"), options)?;
        let shape: Vec<u64> = shape.iter().map(|&length| length as u64).collect();
        WriteOptions::new()
            .dtype(dtype)
            .shape(&shape)
            .writer(io::BufWriter::with_capacity(1 << 18, &mut self.0))
            .begin_nd()
    }

    fn numbers<T: AutoSerialize>(&mut self, name: &str, numbers: Vec<T>) -> io::Result<()> {
        let mut array = self.begin(name, T::default_dtype(), &[numbers.len()])?;
        array.extend(numbers)?;
        array.finish()
    }

    fn texts(&mut self, name: &str, texts: Vec<String>) -> io::Result<()> {
        let width = texts.iter().map(|text| text.chars().count()).max().unwrap_or(0).max(1);
        let dtype = DType::Plain(format!("<U{width}").parse().map_err(io::Error::other)?);
        let mut array = self.begin::<str>(name, dtype, &[texts.len()])?;
        texts.iter().try_for_each(|text| array.push(text))?;
        array.finish()
    }
}
