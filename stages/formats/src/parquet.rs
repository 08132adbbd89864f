//! The columns of a Parquet file.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, TimeUnit};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};

use crate::{Error, Kind, Result, Values, Variable};

const BATCH_ROWS: usize = 1 << 16;

pub fn read<'a>(bytes: &[u8]) -> Result<Vec<Variable<'a>>> {
    let bytes = Bytes::copy_from_slice(bytes);
    let metadata = ArrowReaderMetadata::load(&bytes, Default::default()).map_err(Error::damaged)?;
    let rows = usize::try_from(metadata.metadata().file_metadata().num_rows()).map_err(Error::damaged)?;
    let column = |(at, field): (usize, &arrow_schema::FieldRef)| {
        let (bytes, metadata, kind) = (bytes.clone(), metadata.clone(), kind(field.data_type()));
        let is_text = kind == Kind::Text;
        let read = move || {
            let mask = ProjectionMask::roots(metadata.parquet_schema(), [at]);
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, metadata).with_projection(mask);
            let (mut all_numbers, mut all_texts) = (Vec::new(), Vec::new());
            for batch in builder.with_batch_size(BATCH_ROWS).with_limit(rows).build().map_err(Error::damaged)? {
                let batch: RecordBatch = batch.map_err(Error::damaged)?;
                if is_text {
                    all_texts.extend(texts(batch.column(0)))
                } else {
                    all_numbers.extend(numbers(batch.column(0)))
                }
            }
            Ok(if is_text { Values::Text(all_texts) } else { all_numbers.into() })
        };
        let mut variable = match kind {
            Kind::Other(what) => Variable::other(("", field.name()), vec![rows], what),
            kind => Variable::new(("", field.name()), vec![rows], kind, read),
        };
        let unit = field.metadata().get("unit").or(field.metadata().get("units")).cloned();
        variable.unit =
            if matches!(field.data_type(), DataType::Duration(_)) { "s".into() } else { unit.unwrap_or_default() };
        variable
    };
    Ok(metadata.schema().fields().iter().enumerate().map(column).collect())
}

fn kind(data_type: &DataType) -> Kind {
    match data_type {
        DataType::Timestamp(..) => Kind::Times,
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Kind::Text,
        DataType::Dictionary(_, values) if kind(values) == Kind::Text => Kind::Text,
        DataType::Boolean | DataType::Duration(_) | DataType::Decimal128(..) => Kind::Numbers,
        number if number.is_integer() || number.is_floating() => Kind::Numbers,
        other => Kind::Other(format!("values of the type {other}")),
    }
}

/// A null becomes NaN, and times become seconds.
fn numbers(array: &dyn Array) -> Vec<f64> {
    macro_rules! read {
        ($type:ty, $divisor:expr) => {
            array.as_primitive::<$type>().iter().map(|x| x.map_or(f64::NAN, |x| x as f64 / $divisor)).collect()
        };
    }
    match array.data_type() {
        DataType::Boolean => array.as_boolean().iter().map(|x| x.map_or(f64::NAN, f64::from)).collect(),
        DataType::Float16 => {
            array.as_primitive::<Float16Type>().iter().map(|x| x.map_or(f64::NAN, f64::from)).collect()
        }
        DataType::Float32 => read!(Float32Type, 1.0),
        DataType::Float64 => read!(Float64Type, 1.0),
        DataType::Int8 => read!(Int8Type, 1.0),
        DataType::Int16 => read!(Int16Type, 1.0),
        DataType::Int32 => read!(Int32Type, 1.0),
        DataType::Int64 => read!(Int64Type, 1.0),
        DataType::UInt8 => read!(UInt8Type, 1.0),
        DataType::UInt16 => read!(UInt16Type, 1.0),
        DataType::UInt32 => read!(UInt32Type, 1.0),
        DataType::UInt64 => read!(UInt64Type, 1.0),
        DataType::Decimal128(_, scale) => read!(Decimal128Type, 10f64.powi(i32::from(*scale))),
        DataType::Timestamp(TimeUnit::Second, _) => read!(TimestampSecondType, 1.0),
        DataType::Timestamp(TimeUnit::Millisecond, _) => read!(TimestampMillisecondType, 1e3),
        DataType::Timestamp(TimeUnit::Microsecond, _) => read!(TimestampMicrosecondType, 1e6),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => read!(TimestampNanosecondType, 1e9),
        DataType::Duration(TimeUnit::Second) => read!(DurationSecondType, 1.0),
        DataType::Duration(TimeUnit::Millisecond) => read!(DurationMillisecondType, 1e3),
        DataType::Duration(TimeUnit::Microsecond) => read!(DurationMicrosecondType, 1e6),
        DataType::Duration(TimeUnit::Nanosecond) => read!(DurationNanosecondType, 1e9),
        other => unreachable!("{other} is not listed as numbers"),
    }
}

/// A null becomes empty text.
fn texts(array: &dyn Array) -> Vec<String> {
    let owned = |text: Option<&str>| text.unwrap_or_default().to_owned();
    match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().iter().map(owned).collect(),
        DataType::LargeUtf8 => array.as_string::<i64>().iter().map(owned).collect(),
        DataType::Utf8View => array.as_string_view().iter().map(owned).collect(),
        _ => {
            let dictionary = array.as_any_dictionary();
            let words = texts(dictionary.values());
            numbers(dictionary.keys())
                .into_iter()
                .map(|key| owned((!key.is_nan()).then(|| &*words[key as usize])))
                .collect()
        }
    }
}
