//! Parquet that another program wrote, with whatever widths of number and list it chose.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, downcast_integer_array};
use arrow_schema::DataType;
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};

use crate::parquet::VALUES;
use crate::{Error, Result, Table, Value};

/// A row's `[channel][sample]`.
pub type Samples = Vec<Vec<f32>>;

/// The plain columns, and each row's samples if there is a column of `values` that holds lists.
pub fn read(bytes: Bytes) -> Result<(Table, Option<Vec<Samples>>)> {
    // Without the writer's Arrow schema, dictionaries and all forms of text and list come as the plain ones.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let reader = ParquetRecordBatchReaderBuilder::try_new_with_options(bytes, options)?;
    let fields = reader.schema().fields().clone();
    let lists = fields.iter().position(|field| field.name() == VALUES && field.data_type().is_nested());
    // pandas stores a frame's index as a column.
    let is_plain = |at: &usize| Some(*at) != lists && !fields[*at].name().starts_with("__index_level_");
    let plain: Vec<usize> = (0..fields.len()).filter(is_plain).collect();
    let (mut table, mut values) = (Table::new(plain.iter().map(|&at| fields[at].name())), Vec::new());
    for batch in reader.with_batch_size(if lists.is_some() { 16 } else { 1024 }).build()? {
        let batch = batch?;
        for row in 0..batch.num_rows() {
            let cells = plain.iter().map(|&at| {
                let (name, kind) = (fields[at].name(), fields[at].data_type());
                cell(batch.column(at), row)
                    .ok_or_else(|| Error::Malformed(format!("the column `{name}` holds {kind}, not numbers or text")))
            });
            table.rows.push(cells.collect::<Result<_>>()?);
            if let Some(at) = lists {
                let problem = "`values` must hold a list of channels in each row, and each channel a list of floats";
                values.push(samples(batch.column(at), row).ok_or_else(|| Error::Malformed(problem.into()))?);
            }
        }
    }
    Ok((table, lists.map(|_| values)))
}

fn cell(array: &dyn Array, row: usize) -> Option<Value> {
    if array.is_null(row) || array.data_type().is_null() {
        return Some(Value::Null);
    }
    downcast_integer_array!(
        array => i64::try_from(i128::from(array.value(row))).ok().map(Value::Int),
        DataType::Boolean => Some(array.as_boolean().value(row).to_string().into()),
        DataType::Float32 => Some(f64::from(array.as_primitive::<Float32Type>().value(row)).into()),
        _ => crate::parquet::cell(array, row).ok(),
    )
}

fn samples(column: &dyn Array, row: usize) -> Option<Samples> {
    let channels = column.as_list_opt::<i32>()?.value(row);
    let channels = channels.as_list_opt::<i32>()?.iter().map(|channel| {
        let channel = channel.filter(|channel| channel.null_count() == 0)?;
        Some(match channel.data_type() {
            DataType::Float32 => channel.as_primitive::<Float32Type>().values().to_vec(),
            _ => channel.as_primitive_opt::<Float64Type>()?.values().iter().map(|&x| x as f32).collect(),
        })
    });
    channels.collect()
}
