//! Where each channel's samples lie. A segment lists only what has changed since the one before it.

use std::collections::HashMap;

use super::{EPOCH, Properties, Property};
use crate::cursor::Cursor;
use crate::numbers::{Class, Scalar};
use crate::{Error, Kind, MAX_VARIABLES, Result};

const HAS_METADATA: usize = 1 << 1;
const NEW_OBJECT_LIST: usize = 1 << 2;
const HAS_DATA: usize = 1 << 3;
const INTERLEAVED: usize = 1 << 5;
const BIG_ENDIAN: usize = 1 << 6;

const NO_DATA: usize = 0xffff_ffff;
const AS_BEFORE: usize = 0;
const DAQMX: usize = 0x1269;
const DAQMX_DIGITAL: usize = 0x126a;

const STRING: usize = 0x20;
const TIME: usize = 0x44;
const RAW: usize = 0xffff_ffff;

/// The file, a group or a channel.
#[derive(Default)]
pub struct Object<'a> {
    pub path: String,
    pub properties: Properties,
    pub kind: Option<Kind>,
    pub count: usize,
    /// The number of the scale that a DAQmx channel's stored values stand for.
    pub stored_scale: Option<usize>,
    pieces: Vec<Piece<'a>>,
    index: Option<Index>,
    has_data: bool,
}

/// How an object's values are stored in each chunk of a segment.
#[derive(Clone)]
struct Index {
    data_type: usize,
    count: usize,
    /// Of all `count` values.
    bytes: usize,
    daqmx: Option<Daqmx>,
}

/// A chunk of DAQmx data is a series of buffers, each a table with a row for each sample.
#[derive(Clone)]
struct Daqmx {
    buffer: usize,
    offset: usize,
    bit: Option<usize>,
    widths: Vec<usize>,
}

/// One object's values in one segment: `count` of them `stride` bytes apart in each chunk.
struct Piece<'a> {
    data: Cursor<'a>,
    chunk: usize,
    offset: usize,
    stride: usize,
    count: usize,
    data_type: usize,
    bit: Option<usize>,
}

fn scalar(data_type: usize, is_big_endian: bool) -> Option<Scalar> {
    let (class, size) = match data_type {
        1..=4 => (Class::Signed, 1 << (data_type - 1)),
        5..=8 => (Class::Unsigned, 1 << (data_type - 5)),
        9 | 0x19 => (Class::Float, 4),
        10 | 0x1a => (Class::Float, 8),
        0x21 => (Class::Unsigned, 1),
        _ => return None,
    };
    Scalar::new(class, size, is_big_endian)
}

fn size(data_type: usize) -> Result<usize> {
    match data_type {
        0x08_000c => Ok(8),
        TIME | 0x10_000d | 11 | 0x1b => Ok(16),
        _ => scalar(data_type, false)
            .map(|scalar| scalar.size)
            .ok_or_else(|| Error::damaged(format!("it has data of the unknown type {data_type}"))),
    }
}

/// Seconds since 1904: one 128-bit number, of which half is the fraction.
fn time(mut from: Cursor) -> Result<f64> {
    let (first, second) = (from.uint(8)?, from.uint(8)?);
    let (seconds, fraction) = if from.is_big_endian { (first, second) } else { (second, first) };
    Ok(seconds as i64 as f64 + fraction as f64 / 2f64.powi(64))
}

fn string(from: &mut Cursor) -> Result<String> {
    let length = from.uint(4)?;
    Ok(crate::decode(from.take(length)?).into_owned())
}

impl Object<'_> {
    /// The values as they are stored; times are seconds since 1970.
    pub fn values(&self) -> Result<Vec<f64>> {
        let mut all = Vec::with_capacity(self.count);
        for piece in &self.pieces {
            for chunk in piece.data.rest.chunks(piece.chunk) {
                let rest = &chunk[piece.offset..];
                let convert = |x: f64| piece.bit.map_or(x, |bit| (x as u64 >> bit & 1) as f64);
                match scalar(piece.data_type, piece.data.is_big_endian) {
                    Some(scalar) => scalar.extend(&mut all, rest, piece.stride, piece.count, convert),
                    None => {
                        for rest in rest.chunks(piece.stride).take(piece.count) {
                            all.push(time(Cursor { rest, ..piece.data })? - EPOCH);
                        }
                    }
                }
            }
        }
        Ok(all)
    }

    fn read_index(&mut self, from: &mut Cursor) -> Result<()> {
        let header = from.uint(4)?;
        self.has_data = header != NO_DATA;
        if header == NO_DATA || (header == AS_BEFORE && self.index.is_some()) {
            return Ok(());
        }
        let (mut data_type, dimensions, count) = (from.uint(4)?, from.uint(4)?, from.uint(8)?);
        if header == AS_BEFORE || dimensions != 1 {
            return Err(Error::damaged(format!("the index of {} makes no sense", self.path)));
        }
        let mut daqmx = None;
        if header == DAQMX || header == DAQMX_DIGITAL {
            if from.uint(4)? != 1 {
                return Err(Error::new(format!(
                    "{} is put together from several DAQmx values, which is not read",
                    self.path
                )));
            }
            let (code, buffer, offset) = (from.uint(4)?, from.uint(4)?, from.uint(4)?);
            from.take(if header == DAQMX { 4 } else { 1 })?;
            self.stored_scale = Some(from.uint(4)?).filter(|_| data_type == RAW);
            let widths = (0..from.uint(4)?).map(|_| from.uint(4)).collect::<Result<_>>()?;
            data_type = [5, 1, 6, 2, 7, 3, 8, 4, 9, 10].get(code).copied().unwrap_or(TIME);
            let (offset, bit) = if header == DAQMX { (offset, None) } else { (offset / 8, Some(offset % 8)) };
            daqmx = Some(Daqmx { buffer, offset, bit, widths });
        }
        let bytes = if data_type == STRING { from.uint(8)? } else { count.saturating_mul(size(data_type)?) };
        let kind = match data_type {
            TIME => Kind::Times,
            STRING => Kind::Other("text".into()),
            _ if scalar(data_type, false).is_some() => Kind::Numbers,
            _ => Kind::Other("complex or extended numbers".into()),
        };
        if self.kind.replace(kind.clone()).is_some_and(|before| before != kind) {
            return Err(Error::damaged(format!("the type of {} changes", self.path)));
        }
        self.index = Some(Index { data_type, count, bytes, daqmx });
        Ok(())
    }

    fn read_properties(&mut self, from: &mut Cursor) -> Result<()> {
        for _ in 0..from.uint(4)? {
            let (name, data_type) = (string(from)?, from.uint(4)?);
            let value = match (data_type, scalar(data_type, from.is_big_endian)) {
                (STRING, _) => Property::Text(string(from)?),
                (TIME, _) => Property::Number(time(from.part(16)?)?),
                (_, Some(scalar)) => Property::Number(scalar.all(from.take(scalar.size)?)[0]),
                (_, None) => from.take(size(data_type)?).map(|_| Property::Number(f64::NAN))?,
            };
            // Later segments of a waveform may state their own start.
            if !(name.contains("tart") && self.count > 0 && self.properties.0.contains_key(&name)) {
                self.properties.0.insert(name, value);
            }
        }
        Ok(())
    }
}

pub fn read(bytes: &[u8]) -> Result<Vec<Object<'_>>> {
    let (mut objects, mut positions) = (Vec::<Object>::new(), HashMap::new());
    // The objects of the current segment, in the order of their data, and each one's list when it was last in it.
    let (mut listed, mut list, mut last_list) = (Vec::new(), 1, Vec::new());
    let mut file = Cursor { rest: bytes, is_big_endian: false };
    while !file.rest.is_empty() {
        let at = bytes.len() - file.rest.len();
        file.is_big_endian = false;
        if file.take(4)? != b"TDSm" {
            return Err(Error::damaged(format!("no TDMS segment begins at byte {at}")));
        }
        let flags = file.uint(4)?;
        file.is_big_endian = flags & BIG_ENDIAN != 0;
        let (_version, length, metadata_length) = (file.uint(4)?, file.uint(8)?, file.uint(8)?);
        // A writer that crashed has left the length at its greatest value.
        let mut data = file.part(if length == usize::MAX { file.rest.len() } else { length })?;
        let mut metadata = data.part(metadata_length)?;
        if flags & HAS_METADATA != 0 {
            if flags & NEW_OBJECT_LIST != 0 {
                (listed, list) = (Vec::new(), list + 1);
            }
            for _ in 0..metadata.uint(4)? {
                let at = *positions.entry(string(&mut metadata)?).or_insert_with_key(|path: &String| {
                    objects.push(Object { path: path.clone(), ..Object::default() });
                    last_list.push(0);
                    objects.len() - 1
                });
                if objects.len() > MAX_VARIABLES {
                    return Err(Error::too_many());
                }
                if std::mem::replace(&mut last_list[at], list) != list {
                    listed.push(at);
                }
                objects[at].read_index(&mut metadata)?;
                objects[at].read_properties(&mut metadata)?;
            }
        }
        if flags & HAS_DATA != 0 && !data.rest.is_empty() {
            place(data, flags & INTERLEAVED != 0, &listed, &mut objects)?;
        }
    }
    Ok(objects)
}

/// Gives each listed object its piece of a segment's data.
fn place<'a>(data: Cursor<'a>, is_interleaved: bool, listed: &[usize], objects: &mut [Object<'a>]) -> Result<()> {
    let index =
        |&at: &usize| Some((at, objects[at].index.clone().filter(|index| objects[at].has_data && index.count > 0)?));
    let indices: Vec<(usize, Index)> = listed.iter().filter_map(index).collect();
    let senseless = || Error::damaged("a segment's data do not fit its index");
    let first = &indices.first().ok_or_else(senseless)?.1;

    // Every layout is a series of tables: the width and the rows of each, and each object's table and offset.
    let (mut tables, mut spots) = (Vec::new(), Vec::new());
    if let Some(daqmx) = &first.daqmx {
        tables.extend(daqmx.widths.iter().map(|&width| (width, 0)));
        for (_, index) in &indices {
            let own = index.daqmx.as_ref().ok_or_else(senseless)?;
            let (width, rows) = tables.get_mut(own.buffer).ok_or_else(senseless)?;
            *rows = index.count.max(*rows);
            spots.push(
                Some((own.buffer, own.offset))
                    .filter(|_| own.offset + index.bytes / index.count <= *width)
                    .ok_or_else(senseless)?,
            );
        }
    } else if is_interleaved && first.data_type != STRING {
        // Rows follow each other whatever the chunks are.
        tables.push((0, 1));
        for (_, index) in &indices {
            spots.push((0, tables[0].0));
            tables[0].0 += size(index.data_type)?;
        }
    } else {
        for (_, index) in &indices {
            spots.push((tables.len(), 0));
            tables.push(if index.data_type == STRING {
                (index.bytes, 1)
            } else {
                (size(index.data_type)?, index.count)
            });
        }
    }
    let mut starts = vec![0usize];
    for (width, rows) in &tables {
        starts.push(starts[starts.len() - 1].saturating_add(width.saturating_mul(*rows)));
    }
    let chunk = starts[tables.len()];
    if !data.rest.len().is_multiple_of(chunk) {
        return Err(Error::cut());
    }
    for ((at, index), (table, offset)) in indices.iter().zip(spots) {
        let (stride, count) = (tables[table].0, tables[table].1.min(index.count));
        let (data_type, bit) = (index.data_type, index.daqmx.as_ref().and_then(|daqmx| daqmx.bit));
        objects[*at].count += count * (data.rest.len() / chunk);
        objects[*at].pieces.push(Piece { data, chunk, offset: starts[table] + offset, stride, count, data_type, bit });
    }
    Ok(())
}
