//! Tables and signals as Parquet.
//!
//! In the cache a row's samples are one binary cell of little-endian `f32`, because a list column
//! costs levels per sample. Exports use plain lists, which every reader understands.

use std::io::Write;
use std::sync::Arc;

use arrow_array::builder::{Float32Builder, LargeListBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, LargeBinaryArray, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use serde::{Deserialize, Serialize};

use crate::{Error, Layout, Part, Result, Row, Split, Table, Value};

pub(crate) const VALUES: &str = "values";
/// The file's metadata entry that holds what is not a column, as JSON.
const METADATA: &str = "shmake";
/// Bounds row groups, and with them what a reader holds at once.
const GROUP_BYTES: usize = 16 << 20;
/// Row groups in the cache are smaller, so that the copies which the library makes stay in the processor's cache.
const PART_GROUP_BYTES: usize = 1 << 20;
/// A longer row is stored as several cells.
const CELL_SAMPLES: usize = 1 << 16;
/// Rows of a table that are turned into columns at a time.
const BATCH_ROWS: usize = 1024;

#[derive(Serialize, Deserialize)]
struct Header {
    record: String,
    length: usize,
    layout: Layout,
    /// How many cells each row takes.
    cells: Vec<usize>,
}

fn properties() -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true)
}

fn metadata(value: &impl Serialize) -> Result<Option<Vec<KeyValue>>> {
    Ok(Some(vec![KeyValue::new(METADATA.into(), serde_json::to_string(value)?)]))
}

/// The narrowest type that holds each column: integers, else floats, else text.
fn schema(columns: &[impl AsRef<str>], rows: &[impl AsRef<[Value]>]) -> Arc<Schema> {
    let mut ranks = vec![0; columns.len()];
    let rank = |cell: &Value| match cell {
        Value::Null => 0,
        Value::Int(_) => 1,
        Value::Float(_) => 2,
        Value::Text(_) => 3,
    };
    for row in rows {
        ranks.iter_mut().zip(row.as_ref()).for_each(|(widest, cell)| *widest = rank(cell).max(*widest));
    }
    let types = [DataType::Float64, DataType::Int64, DataType::Float64, DataType::Utf8];
    let fields = columns.iter().zip(ranks).map(|(name, rank)| Field::new(name.as_ref(), types[rank].clone(), true));
    Arc::new(Schema::new(Vec::from_iter(fields)))
}

fn columns(schema: &Arc<Schema>, rows: &[impl AsRef<[Value]>]) -> Result<RecordBatch> {
    let array = |(at, field): (usize, &Arc<Field>)| -> ArrayRef {
        let cells = rows.iter().map(|row| &row.as_ref()[at]);
        let whole = |cell: &Value| if let Value::Int(n) = cell { Some(*n) } else { None };
        match field.data_type() {
            DataType::Int64 => Arc::new(cells.map(whole).collect::<Int64Array>()),
            DataType::Float64 => Arc::new(cells.map(Value::number).collect::<Float64Array>()),
            _ => {
                let mut texts = StringBuilder::with_capacity(rows.len(), 16 * rows.len());
                cells.for_each(|cell| match cell {
                    Value::Null => texts.append_null(),
                    Value::Text(text) => texts.append_value(text),
                    number => texts.append_value(number.to_string()),
                });
                Arc::new(texts.finish())
            }
        }
    };
    Ok(RecordBatch::try_new(schema.clone(), schema.fields().iter().enumerate().map(array).collect())?)
}

fn batch(table: &Table) -> Result<RecordBatch> {
    columns(&schema(&table.columns, &table.rows), &table.rows)
}

/// `index`'s rows `from..` beside as many `values`.
fn with_values(index: &RecordBatch, from: usize, values: ArrayRef) -> Result<RecordBatch> {
    let mut fields = index.schema().fields().to_vec();
    fields.push(Arc::new(Field::new(VALUES, values.data_type().clone(), false)));
    let mut columns = index.slice(from, values.len()).columns().to_vec();
    columns.push(values);
    Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?)
}

pub(crate) fn cell(array: &dyn Array, row: usize) -> Result<Value> {
    Ok(match array.data_type() {
        _ if array.is_null(row) => Value::Null,
        DataType::Int64 => Value::Int(array.as_primitive::<Int64Type>().value(row)),
        DataType::Float64 => array.as_primitive::<Float64Type>().value(row).into(),
        DataType::Utf8 => array.as_string::<i32>().value(row).into(),
        other => return Err(unexpected(other)),
    })
}

/// Each row has room for one more cell, since a fold's table gets its number.
fn rows_of(arrays: &[ArrayRef], count: usize) -> Result<Vec<Vec<Value>>> {
    let mut rows: Vec<Vec<Value>> = (0..count).map(|_| Vec::with_capacity(arrays.len() + 1)).collect();
    for array in arrays {
        if let Some(numbers) = array.as_primitive_opt::<Float64Type>() {
            rows.iter_mut().zip(numbers).for_each(|(row, x)| row.push(x.into()));
        } else if let Some(numbers) = array.as_primitive_opt::<Int64Type>() {
            rows.iter_mut().zip(numbers).for_each(|(row, n)| row.push(n.map_or(Value::Null, Value::Int)));
        } else if let Some(texts) = array.as_string_opt::<i32>() {
            // Labels repeat, so a cell shares its text with the last one that ended alike if it can.
            let mut recent: [Option<Arc<str>>; 32] = Default::default();
            let mut shared = |text: &str| {
                let last = &mut recent[usize::from(text.bytes().last().unwrap_or(0) % 32)];
                last.take_if(|last| **last != *text);
                last.get_or_insert_with(|| text.into()).clone()
            };
            rows.iter_mut().zip(texts).for_each(|(row, text)| row.push(text.map(&mut shared).into()));
        } else {
            return Err(unexpected(array.data_type()));
        }
    }
    Ok(rows)
}

fn unexpected(kind: &DataType) -> Error {
    Error::Malformed(format!("a column has the unexpected type {kind}"))
}

fn table_properties(schema: &Schema) -> WriterProperties {
    let properties = WriterProperties::builder().set_statistics_enabled(EnabledStatistics::None);
    let floats = schema.fields().iter().filter(|field| field.data_type().is_floating());
    floats.fold(properties, |all, field| all.set_column_dictionary_enabled(field.name().as_str().into(), false)).build()
}

fn write_batches<Cells: AsRef<[Value]>>(
    schema: &Arc<Schema>,
    properties: WriterProperties,
    batches: impl Iterator<Item: AsRef<[Cells]>>,
) -> Result<Vec<u8>> {
    let mut writer = ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties))?;
    for rows in batches {
        writer.write(&columns(schema, rows.as_ref())?)?;
    }
    Ok(writer.into_inner()?)
}

pub fn write_table(table: &Table) -> Result<Vec<u8>> {
    let schema = schema(&table.columns, &table.rows);
    write_batches(&schema, table_properties(&schema), table.rows.chunks(BATCH_ROWS))
}

/// Writes the split's table, a fold at a time.
pub fn write_split(split: &Split) -> Result<Vec<u8>> {
    let schema = schema(&Split::COLUMNS, split.rows().flatten().next().as_slice());
    write_batches(&schema, table_properties(&schema), split.rows().map(Vec::from_iter))
}

fn read_batches(
    reader: ParquetRecordBatchReaderBuilder<Bytes>,
) -> Result<impl Iterator<Item = Result<Vec<Vec<Value>>>>> {
    let batches = reader.with_batch_size(BATCH_ROWS).build()?;
    Ok(batches.map(|batch| batch.map_err(Error::from).and_then(|batch| rows_of(batch.columns(), batch.num_rows()))))
}

pub fn read_table(bytes: Bytes) -> Result<Table> {
    let reader = ParquetRecordBatchReaderBuilder::try_new(bytes)?;
    let mut table = Table::new(reader.schema().fields().iter().map(|field| field.name()));
    for rows in read_batches(reader)? {
        table.rows.extend(rows?);
    }
    Ok(table)
}

pub fn read_split(bytes: Bytes) -> Result<Split> {
    Split::from_batches(read_batches(ParquetRecordBatchReaderBuilder::try_new(bytes)?)?)
}

pub fn write_part(part: &Part) -> Result<Vec<u8>> {
    let pieces: Vec<(&Row, &[f32])> =
        part.rows.iter().flat_map(|row| row.values.chunks(CELL_SAMPLES).map(move |piece| (row, piece))).collect();
    let index = batch(&Table {
        columns: part.layout.columns(),
        rows: part.cells(pieces.iter().map(|piece| piece.0)).collect(),
    })?;
    let header = Header {
        record: part.record.clone(),
        length: part.length,
        layout: part.layout.clone(),
        cells: part.rows.iter().map(|row| row.values.len().div_ceil(CELL_SAMPLES)).collect(),
    };
    let binary = |pieces: &[(&Row, &[f32])]| {
        let size = pieces.iter().map(|(_, piece)| size_of_val(*piece)).sum();
        let mut builder = arrow_array::builder::LargeBinaryBuilder::with_capacity(pieces.len(), size);
        for (_, piece) in pieces {
            builder.append_value(bytemuck::cast_slice::<f32, u8>(piece));
        }
        Arc::new(builder.finish())
    };

    let longest = pieces.iter().map(|(_, piece)| size_of_val(*piece)).max().unwrap_or(1);
    // A file holds fewer than 2^15 row groups.
    let per_group = (PART_GROUP_BYTES / longest).max(1 + (pieces.len() >> 14));
    let size: usize = pieces.iter().map(|(_, piece)| size_of_val(*piece) + 128).sum();
    let size = size + 1024 * pieces.len().div_ceil(per_group) * index.num_columns();
    let properties =
        properties().set_key_value_metadata(metadata(&header)?).set_max_row_group_row_count(Some(per_group));
    let schema = with_values(&index, 0, binary(&[]))?.schema();
    let mut writer = ArrowWriter::try_new(Vec::with_capacity(size + 4096), schema, Some(properties.build()))?;
    for (number, group) in pieces.chunks(per_group).enumerate() {
        writer.write(&with_values(&index, number * per_group, binary(group))?)?;
    }
    Ok(writer.into_inner()?)
}

pub fn read_part(bytes: Bytes) -> Result<Part> {
    let malformed = || Error::Malformed("the file does not hold signals".into());
    let reader = ParquetRecordBatchReaderBuilder::try_new(bytes)?;
    let header: Header = serde_json::from_str(reader.schema().metadata().get(METADATA).ok_or_else(malformed)?)?;
    let per_group = reader.metadata().row_groups().first().map_or(1, |group| group.num_rows() as usize);

    let mut rows: Vec<Row> = Vec::with_capacity(header.cells.len());
    let mut cells_left = 0;
    for batch in reader.with_batch_size(per_group).build()? {
        let batch = batch?;
        let [_, start, end, labels @ .., values] = batch.columns() else { return Err(malformed()) };
        let values: &LargeBinaryArray = values.as_binary_opt().ok_or_else(malformed)?;
        for (at, labels) in rows_of(labels, batch.num_rows())?.into_iter().enumerate() {
            let piece = values.value(at);
            if cells_left == 0 {
                let (Value::Int(start), Value::Int(end)) = (cell(start, at)?, cell(end, at)?) else {
                    return Err(malformed());
                };
                cells_left = *header.cells.get(rows.len()).ok_or_else(malformed)?;
                let values = Vec::with_capacity(cells_left * piece.len() / 4);
                rows.push(Row { start: start as usize, end: end as usize, labels, values });
            }
            let row = rows.last_mut().ok_or_else(malformed)?;
            row.values.extend(piece.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)));
            cells_left -= 1;
        }
    }
    Ok(Part { record: header.record, length: header.length, layout: header.layout, rows })
}

/// Writes signals for other programs: a row's `values` are a list of channels, each a list of samples.
pub struct ListWriter<W: Write + Send> {
    writer: ArrowWriter<W>,
    index: RecordBatch,
    written: usize,
}

impl<W: Write + Send> ListWriter<W> {
    /// `index` describes all the rows that will be written, in order.
    pub fn new(sink: W, layout: &Layout, index: &Table) -> Result<Self> {
        let index = batch(index)?;
        let schema = with_values(&index, 0, Self::lists(layout, &[]))?.schema();
        let properties =
            properties().set_key_value_metadata(metadata(layout)?).set_max_row_group_bytes(Some(GROUP_BYTES));
        Ok(ListWriter { writer: ArrowWriter::try_new(sink, schema, Some(properties.build()))?, index, written: 0 })
    }

    fn lists(layout: &Layout, rows: &[Row]) -> ArrayRef {
        let mut lists = LargeListBuilder::new(LargeListBuilder::new(Float32Builder::new()));
        for row in rows {
            for channel in row.channels(layout) {
                lists.values().values().append_slice(channel);
                lists.values().append(true);
            }
            lists.append(true);
        }
        Arc::new(lists.finish())
    }

    pub fn write(&mut self, part: &Part) -> Result<()> {
        self.writer.write(&with_values(&self.index, self.written, Self::lists(&part.layout, &part.rows))?)?;
        self.written += part.rows.len();
        Ok(())
    }

    pub fn finish(self) -> Result<W> {
        Ok(self.writer.into_inner()?)
    }
}

#[cfg(test)]
mod tests {
    use parquet::file::properties::WriterVersion;

    use super::*;
    use crate::{Axis, Channel};

    fn part() -> Part {
        let layout = Layout {
            channels: vec![Channel::new("a", "g"), Channel::new("b", "g")],
            axis: Axis::Time { rate: 50.0 },
            labels: vec!["state".into(), "noise".into()],
        };
        Part::whole("r", layout, vec!["007".into(), 0.5.into()], vec![1.0, -2.0, 3.5, 0.0])
    }

    #[test]
    fn rows_of_any_length_come_back_as_written() {
        let mut part = part();
        for samples in [2 * CELL_SAMPLES + 6, 2, CELL_SAMPLES] {
            part.rows.push(part.rows[0].with_values((0..samples).map(|i| i as f32).collect()));
        }
        assert!(read_part(write_part(&part).unwrap().into()).unwrap() == part);
        part.rows.clear();
        assert_eq!(read_part(write_part(&part).unwrap().into()).unwrap(), part);
    }

    #[test]
    fn another_writer_keeps_a_digest() {
        let mut table = Table::new(["name", "count", "score"]);
        for n in 0..100usize {
            table.push([format!("{:03}", n % 7).into(), n.into(), (n % 3 > 0).then_some(n as f64 / 7.0).into()]);
        }
        let usual = write_table(&table).unwrap();
        let other = properties().set_writer_version(WriterVersion::PARQUET_2_0).set_max_row_group_row_count(Some(7));
        let (schema, other) = (schema(&table.columns, &table.rows), other.set_created_by("another".into()).build());
        let other = write_batches(&schema, other, table.rows.chunks(30)).unwrap();
        assert_ne!(usual, other);
        for bytes in [usual, other] {
            assert_eq!(read_table(bytes.into()).unwrap().digest(), table.digest());
        }
    }

    #[test]
    fn another_rate_unit_or_label_changes_a_digest() {
        let edits: [fn(&mut Part); 5] = [
            |part| part.layout.axis = Axis::Time { rate: 51.0 },
            |part| part.layout.channels[1].unit = "m/s2".into(),
            |part| part.rows[0].labels[0] = "7".into(),
            |part| part.rows[0].values[3] = 1e-30,
            |part| part.record.push('2'),
        ];
        for edit in edits {
            let mut edited = part();
            edit(&mut edited);
            assert_ne!(edited.digest(), part().digest());
        }
    }
}
