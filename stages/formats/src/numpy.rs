//! NumPy's `.npy` arrays, and `.npz` archives of them. Pickles are never opened.

use std::borrow::Cow;
use std::io::{Cursor, Read};
use std::rc::Rc;

use npyz::{DType, Endianness, NpyHeader, Order, TimeUnits, TypeChar, TypeStr};
use zip::ZipArchive;

use crate::numbers::{Class, Scalar};
use crate::{Error, Kind, MAX_BYTES, Numbers, Result, Values, Variable};

/// NumPy itself refuses a longer header by default.
const MAX_HEADER: usize = 10_000;

/// Gives all of an NPY file's bytes.
type Fetch<'a> = Rc<dyn Fn() -> Result<Cow<'a, [u8]>> + 'a>;

pub fn array<'a>(name: &str, bytes: &'a [u8]) -> Result<Vec<Variable<'a>>> {
    variables(name, bytes, Rc::new(move || Ok(bytes.into())))
}

pub fn archive(bytes: &[u8]) -> Result<Vec<Variable<'_>>> {
    let (mut zip, mut all) = (ZipArchive::new(Cursor::new(bytes)).map_err(Error::damaged)?, Vec::new());
    for at in 0..zip.len() {
        let (shared, member) = (zip.clone(), zip.by_index(at).map_err(Error::damaged)?);
        let (name, size) = (member.name().map_err(Error::damaged)?.into_owned(), member.size());
        let Some(name) = name.strip_suffix(".npy") else { continue };
        let mut head = Vec::new();
        member.take(MAX_HEADER as u64 + 12).read_to_end(&mut head).map_err(Error::damaged)?;
        let fetch = move || {
            if size > MAX_BYTES as u64 {
                return Err(Error::too_large());
            }
            let (mut zip, mut whole) = (shared.clone(), Vec::new());
            // The checksum is compared only once the member's end is met.
            zip.by_index(at).map_err(Error::damaged)?.take(size + 1).read_to_end(&mut whole).map_err(Error::damaged)?;
            Ok(whole.into())
        };
        all.extend(variables(name, &head, Rc::new(fetch))?);
    }
    Ok(all)
}

/// One variable, or one for each field of a structured array. `head` holds at least the header.
fn variables<'a>(name: &str, head: &[u8], fetch: Fetch<'a>) -> Result<Vec<Variable<'a>>> {
    if let [_, _, _, _, _, _, 2..=255, _, a, b, c, d, ..] = *head
        && u32::from_le_bytes([a, b, c, d]) as usize > MAX_HEADER
    {
        return Err(Error::damaged("its header is too long"));
    }
    let mut rest = head;
    let header = NpyHeader::from_reader(&mut rest).map_err(Error::damaged)?;
    let (mut offset, stride) = (head.len() - rest.len(), header.dtype().num_bytes().unwrap_or(0));
    let shape: Vec<usize> = header.shape().iter().map(|&length| length as usize).collect();
    let (scope, fields) = match header.dtype() {
        DType::Record(fields) => {
            let scope = if name.is_empty() { String::new() } else { format!("{name}.") };
            (scope, fields.into_iter().map(|field| (field.name, field.dtype)).collect())
        }
        dtype => (String::new(), vec![(name.to_owned(), dtype)]),
    };
    let mut all = Vec::new();
    for (name, dtype) in fields {
        let (place, shape, fetch, from) = ((&*scope, &*name), shape.clone(), fetch.clone(), offset);
        offset = offset.saturating_add(dtype.num_bytes().unwrap_or(0));
        let mut variable = match &dtype {
            DType::Plain(plain) => match kind(plain) {
                Kind::Other(what) => Variable::other(place, shape, what),
                kind => {
                    let (plain, count) = (plain.clone(), crate::variable::elements(&shape));
                    Variable::new(place, shape, kind, move || values(fetch()?, from, stride, count, &plain))
                }
            },
            _ => Variable::other(place, shape, "nested fields"),
        };
        variable.is_column_major = header.order() == Order::Fortran;
        if matches!(&dtype, DType::Plain(plain) if plain.type_char() == TypeChar::TimeDelta) {
            variable.unit = "s".into();
        }
        all.push(variable);
    }
    Ok(all)
}

fn scalar(plain: &TypeStr) -> Option<Scalar> {
    let (class, size) = match (plain.type_char(), plain.size_field() as usize) {
        (TypeChar::Float, size) => (Class::Float, size),
        (TypeChar::Int | TypeChar::DateTime | TypeChar::TimeDelta, size) => (Class::Signed, size),
        (TypeChar::Uint | TypeChar::Bool, size) => (Class::Unsigned, size),
        (TypeChar::UnicodeStr, _) => (Class::Unsigned, 4),
        _ => return None,
    };
    Scalar::new(class, size, plain.endianness() == Endianness::Big)
}

fn ticks_a_second(plain: &TypeStr) -> Option<f64> {
    Some(match plain.time_units()? {
        TimeUnits::Day => 1.0 / 86_400.0,
        TimeUnits::Hour => 1.0 / 3600.0,
        TimeUnits::Minute => 1.0 / 60.0,
        TimeUnits::Second => 1.0,
        TimeUnits::Millisecond => 1e3,
        TimeUnits::Microsecond => 1e6,
        TimeUnits::Nanosecond => 1e9,
        _ => return None,
    })
}

fn kind(plain: &TypeStr) -> Kind {
    match plain.type_char() {
        TypeChar::ByteStr | TypeChar::UnicodeStr if plain.size_field() > 0 => Kind::Text,
        TypeChar::DateTime if ticks_a_second(plain).is_some() => Kind::Times,
        TypeChar::TimeDelta if ticks_a_second(plain).is_some() => Kind::Numbers,
        TypeChar::Float | TypeChar::Int | TypeChar::Uint | TypeChar::Bool if scalar(plain).is_some() => Kind::Numbers,
        TypeChar::Complex => Kind::Other("complex numbers".into()),
        TypeChar::Object => Kind::Other("Python objects (save them with .astype(str) or .astype('float32'))".into()),
        _ => Kind::Other(format!("values of the type {plain} (save them with .astype('float32'))")),
    }
}

/// The `count` values that lie `stride` bytes apart, from the byte `from` on.
fn values<'a>(file: Cow<'a, [u8]>, from: usize, stride: usize, count: usize, plain: &TypeStr) -> Result<Values<'a>> {
    let size =
        plain.num_bytes().filter(|&size| size <= stride).ok_or_else(|| Error::damaged("its type has no size"))?;
    let bytes =
        file.get(from..).filter(|bytes| (bytes.len() + stride - size) / stride >= count).ok_or_else(Error::cut)?;
    let cells = || bytes.chunks(stride).take(count).map(|cell| &cell[..size]);
    let text = |text: String| text.trim_end_matches('\0').to_owned();
    Ok(match (scalar(plain), ticks_a_second(plain)) {
        (None, _) => Values::Text(cells().map(|cell| text(String::from_utf8_lossy(cell).into())).collect()),
        (Some(scalar), _) if plain.type_char() == TypeChar::UnicodeStr => {
            let letter = |code: f64| char::from_u32(code as u32).unwrap_or(char::REPLACEMENT_CHARACTER);
            Values::Text(cells().map(|cell| text(scalar.all(cell).into_iter().map(letter).collect())).collect())
        }
        (Some(scalar), Some(ticks)) => {
            // The least integer stands for "not a time".
            let seconds = |x: f64| if x == i64::MIN as f64 { f64::NAN } else { x / ticks };
            scalar.every(bytes, stride).into_iter().map(seconds).collect::<Vec<_>>().into()
        }
        (Some(scalar), None) if size < stride => scalar.every(bytes, stride).into(),
        (Some(scalar), None) => {
            let bytes = match file {
                Cow::Borrowed(file) => Cow::Borrowed(&file[from..]),
                Cow::Owned(mut file) => Cow::Owned(file.split_off(from)),
            };
            Values::Numbers(Numbers::Stored(bytes, scalar))
        }
    })
}
