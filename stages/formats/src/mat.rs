//! MATLAB's files, as its "MAT-File Format" describes them. Version 7.3 is HDF5.

use std::borrow::Cow;
use std::io::Read;

use crate::cursor::Cursor;
use crate::numbers::{Class, Scalar};
use crate::variable::elements;
use crate::{Error, Kind, MAX_BYTES, MAX_DEPTH, MAX_VARIABLES, Numbers, Result, Values, Variable, hdf5};

const MATRIX: usize = 14;
const COMPRESSED: usize = 15;
const UTF8: usize = 16;
const COMPLEX: usize = 0x800;

pub const OBJECT: &str = "a MATLAB object, such as a table, string or datetime (save it as a plain array)";

pub fn read(bytes: &[u8]) -> Result<Vec<Variable<'_>>> {
    let is_big_endian = match bytes.get(124..128) {
        // Later versions begin with text.
        _ if bytes.get(..4).is_some_and(|head| head.contains(&0)) => return version_4(bytes),
        Some([0, 2, b'I', b'M'] | [2, 0, b'M', b'I']) => return hdf5::read(bytes),
        Some([0, 1, b'I', b'M']) => false,
        Some([1, 0, b'M', b'I']) => true,
        _ if hdf5_pure::is_hdf5_bytes(bytes) => return hdf5::read(bytes),
        _ => return Err(Error::damaged("it does not begin like a MAT file; save it with -v7")),
    };
    let (mut file, mut all, mut unpacked) = (Cursor { rest: &bytes[128..], is_big_endian }, Vec::new(), 0);
    while !file.rest.is_empty() {
        let (kind, body) = element(&mut file)?;
        if kind == COMPRESSED {
            let (mut inflater, mut tag, mut inner) = (flate2::bufread::ZlibDecoder::new(body.rest), [0; 8], Vec::new());
            inflater.read_exact(&mut tag).map_err(Error::damaged)?;
            let size = Cursor { rest: &tag[4..], is_big_endian }.uint(4)?;
            unpacked += size;
            if unpacked > MAX_BYTES {
                return Err(Error::too_large());
            }
            // The checksum is compared only once the stream's end is met.
            inflater.take(size as u64 + 8).read_to_end(&mut inner).map_err(Error::damaged)?;
            matrix(Cursor { rest: &inner, is_big_endian }, None, 0, &mut all)?;
        } else if kind == MATRIX {
            matrix(body, None, 0, &mut all)?;
        }
    }
    Ok(all)
}

/// The next data element's type and content.
fn element<'a>(from: &mut Cursor<'a>) -> Result<(usize, Cursor<'a>)> {
    let tag = from.uint(4)?;
    // Up to four bytes share their tag's eight.
    if tag >> 16 != 0 {
        return Ok((tag & 0xffff, from.part(4)?.part(tag >> 16)?));
    }
    let size = from.uint(4)?;
    let body = from.part(size)?;
    if tag != COMPRESSED {
        from.take((size.next_multiple_of(8) - size).min(from.rest.len()))?;
    }
    Ok((tag, body))
}

fn scalar(kind: usize, is_big_endian: bool) -> Result<Scalar> {
    let (class, size) = match kind {
        1 | 3 | 5 => (Class::Signed, 1 << (kind / 2)),
        2 | 4 | 6 => (Class::Unsigned, 1 << (kind / 2 - 1)),
        7 => (Class::Float, 4),
        9 => (Class::Float, 8),
        12 => (Class::Signed, 8),
        13 => (Class::Unsigned, 8),
        17 => (Class::Unsigned, 2),
        18 => (Class::Unsigned, 4),
        _ => return Err(Error::damaged(format!("it has data of the unknown type {kind}"))),
    };
    Ok(Scalar::new(class, size, is_big_endian).expect("these sizes are read"))
}

fn numbers(from: &mut Cursor) -> Result<Vec<f64>> {
    let (kind, body) = element(from)?;
    Ok(scalar(kind, body.is_big_endian)?.all(body.rest))
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

/// Adds the variables of one array. One that lies in another is given its `place`; others hold their own name.
fn matrix(mut body: Cursor, place: Option<(&str, &str)>, depth: usize, all: &mut Vec<Variable>) -> Result<()> {
    if depth > MAX_DEPTH || all.len() > MAX_VARIABLES {
        return Err(Error::too_many());
    }
    if body.rest.is_empty() {
        all.extend(place.map(|place| Variable::numbers(place, Vec::new())));
        return Ok(());
    }
    let flags = element(&mut body)?.1.uint(4)?;
    let class = flags & 0xff;
    // An object of a newer class has no dimensions here.
    let shape = if class == 17 { Vec::new() } else { numbers(&mut body)? };
    let shape: Vec<usize> = shape.into_iter().map(|length| length as usize).collect();
    let own_name = text(element(&mut body)?.1.rest);
    let place = place.unwrap_or(("", &own_name));
    let variable = match class {
        // The data behind a file's objects has no name.
        _ if place.1.is_empty() => return Ok(()),
        1 => {
            let first = all.len();
            for at in 0..elements(&shape) {
                matrix(element(&mut body)?.1, Some((place.0, &item(place.1, at))), depth + 1, all)?;
            }
            gather_cells(place, first, elements(&shape), all);
            return Ok(());
        }
        2 => {
            let width = element(&mut body)?.1.uint(4)?.max(1);
            let fields: Vec<String> = element(&mut body)?.1.rest.chunks(width).map(text).collect();
            let count = elements(&shape);
            for at in 0..count.saturating_mul(fields.len()) {
                let scope = struct_scope(place, at / fields.len(), count);
                matrix(element(&mut body)?.1, Some((&scope, &fields[at % fields.len()])), depth + 1, all)?;
            }
            return Ok(());
        }
        4 => {
            let (kind, letters) = element(&mut body)?;
            let codes = match kind {
                UTF8 => String::from_utf8_lossy(letters.rest).encode_utf16().map(f64::from).collect(),
                _ => scalar(kind, letters.is_big_endian)?.all(letters.rest),
            };
            Variable::texts(place, lines(&codes, &shape))
        }
        5 => Variable::other(place, shape, "a sparse matrix"),
        6..=15 if flags & COMPLEX != 0 => Variable::other(place, shape, "complex numbers"),
        6..=15 => {
            let (kind, stored) = element(&mut body)?;
            array(place, shape, stored.rest.to_vec().into(), scalar(kind, stored.is_big_endian)?)
        }
        _ => Variable::other(place, shape, OBJECT),
    };
    all.push(variable);
    Ok(())
}

fn array<'a>(place: (&str, &str), shape: Vec<usize>, bytes: Cow<'a, [u8]>, scalar: Scalar) -> Variable<'a> {
    let read = move || Ok(Values::Numbers(Numbers::Stored(bytes, scalar)));
    let mut variable = Variable::new(place, shape, Kind::Numbers, read);
    variable.is_column_major = true;
    variable
}

/// The name of an element of a cell or struct array, counted from 1 as in MATLAB.
pub fn item(name: &str, at: usize) -> String {
    format!("{name}({})", at + 1)
}

/// The scope of the fields of element `at` of a struct array with `count` elements.
pub fn struct_scope((scope, name): (&str, &str), at: usize, count: usize) -> String {
    format!("{scope}{}.", if count == 1 { name.to_owned() } else { item(name, at) })
}

/// The rows of a column-major array of UTF-16 codes, without the spaces that pad them.
pub fn lines(codes: &[f64], shape: &[usize]) -> Vec<String> {
    let rows = shape.first().map_or(1, |&rows| rows.clamp(1, codes.len().max(1)));
    let line = |row: usize| {
        let codes: Vec<u16> = codes.iter().skip(row).step_by(rows).map(|&code| code as u16).collect();
        String::from_utf16_lossy(&codes).trim_end_matches([' ', '\0']).to_owned()
    };
    (0..rows).map(line).collect()
}

/// Makes one vector of the `count` cells that begin at `all[first]`, if each holds one text or each one number.
pub fn gather_cells(place: (&str, &str), first: usize, count: usize, all: &mut Vec<Variable>) {
    let (mut texts, mut numbers) = (Vec::new(), Vec::new());
    for cell in all[first..].iter().filter(|cell| cell.count() == 1 && cell.scope == place.0) {
        match cell.values() {
            Ok(Values::Text(text)) => texts.push(text[0].clone()),
            Ok(Values::Numbers(number)) => numbers.extend(number.pick(0, 1, 1, |x| x)),
            Err(_) => {}
        }
    }
    if all.len() - first == count && (texts.len() == count || numbers.len() == count) {
        all.truncate(first);
        all.push(if texts.is_empty() { Variable::numbers(place, numbers) } else { Variable::texts(place, texts) });
    }
}

/// The format of before 1996, which oscilloscopes still write: matrices end to end, each behind five integers.
fn version_4(bytes: &[u8]) -> Result<Vec<Variable<'_>>> {
    let is_big_endian = Cursor { rest: bytes, is_big_endian: false }.uint(4)? >= 1000;
    let (mut file, mut all) = (Cursor { rest: bytes, is_big_endian }, Vec::new());
    while !file.rest.is_empty() && all.len() <= MAX_VARIABLES {
        let (code, shape) = (file.uint(4)?, vec![file.uint(4)?, file.uint(4)?]);
        let (is_complex, name_length) = (file.uint(4)? != 0, file.uint(4)?);
        let kind = [9, 7, 5, 3, 4, 2].get(code / 10 % 100).filter(|_| code / 1000 == usize::from(is_big_endian));
        let scalar = scalar(*kind.ok_or_else(|| Error::damaged("it does not begin like a MAT file"))?, is_big_endian)?;
        let name = text(file.take(name_length)?);
        let stored = file.take(elements(&shape).saturating_mul(scalar.size << usize::from(is_complex)))?;
        all.push(match code % 10 {
            _ if is_complex => Variable::other(("", &name), shape, "complex numbers"),
            0 => array(("", &name), shape, stored.into(), scalar),
            1 => Variable::texts(("", &name), lines(&scalar.all(stored), &shape)),
            _ => Variable::other(("", &name), shape, "a sparse matrix"),
        });
    }
    Ok(all)
}
