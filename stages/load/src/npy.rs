//! NumPy's `.npy` arrays.

use std::io;

use npyz::{DType, NpyFile, Order, TypeChar};
use shmake_core::Problem;

use crate::columns::{Column, Columns};
use crate::load::{Load, TimeAxis};
use crate::time::Times;

/// NumPy itself refuses a longer header by default.
const MAX_HEADER: usize = 10_000;

pub fn read<'a>(load: &Load, name: &'a str, bytes: &[u8]) -> Result<Columns<'a>, Problem> {
    let problem = |message: &str| Problem::new(format!("{name}: {message}"));
    let unreadable = |why: &dyn std::fmt::Display| {
        problem(&format!("this is not a whole NPY file ({why})")).hint("save it again with numpy.save, or `exclude` it")
    };
    if let [_, _, _, _, _, _, 2..=255, _, a, b, c, d, ..] = *bytes
        && u32::from_le_bytes([a, b, c, d]) as usize > MAX_HEADER
    {
        return Err(unreadable(&"its header is too long"));
    }
    let file = NpyFile::new(bytes).map_err(|error| unreadable(&error))?;
    let (first, last) = match *file.shape() {
        [samples] => (samples as usize, 1),
        [first, last] => (first as usize, last as usize),
        ref shape => {
            return Err(problem(&format!("the array has the shape {shape:?}"))
                .hint("save one record a file, as [sample] or [sample, channel]"));
        }
    };
    if first == 0 || last == 0 {
        return Err(problem("the array is empty").hint("leave the file out with `exclude`"));
    }
    if first.saturating_mul(last) > bytes.len() {
        return Err(unreadable(&"it is shorter than its header says"));
    }
    let time_axis = match load.time_axis {
        _ if file.shape().len() == 1 => TimeAxis::First,
        Some(axis) => axis,
        None if first == last => {
            return Err(problem("the array is square, so either axis may be time")
                .hint("say which: `time_axis: first` or `last`"));
        }
        None => {
            if first > last {
                TimeAxis::First
            } else {
                TimeAxis::Last
            }
        }
    };
    let (samples, channels) = if time_axis == TimeAxis::First { (first, last) } else { (last, first) };
    let is_interleaved = (time_axis == TimeAxis::First) == (file.order() == Order::C);

    let (mut columns, mut times) =
        ((0..channels).map(|_| Vec::with_capacity(samples)).collect::<Vec<_>>(), Vec::with_capacity(samples));
    let (mut channel, mut bad) = (0, None);
    let dtype = file.dtype();
    let read = for_each_value(file, |x| {
        if !(x as f32).is_finite() {
            bad.get_or_insert((columns[channel].len(), channel, x));
        }
        if channel == 0 {
            times.push(x);
        }
        columns[channel].push(x as f32);
        if is_interleaved || columns[channel].len() == samples {
            channel = if channel + 1 == channels { 0 } else { channel + 1 };
        }
    });
    let unsupported = || {
        problem(&format!("the array holds {}, not real numbers", dtype.descr())).hint("save it with .astype('float32')")
    };
    read.ok_or_else(unsupported)?.map_err(|error| unreadable(&error))?;
    if let Some((sample, channel, x)) = bad {
        return Err(problem(&format!("sample {sample} of channel {channel} (counting from 0) is {x}"))
            .hint("mend it, or leave the file out with `exclude`"));
    }
    Ok(Columns {
        name,
        columns: columns.into_iter().map(|values| Column { heading: None, values: Some(values) }).collect(),
        times: Some(Times { values: times, unit: None, is_declared: false }),
        place: Box::new(move |sample| format!("{name}, sample {sample}")),
    })
}

/// `None` if the array does not hold real numbers.
fn for_each_value(file: NpyFile<&[u8]>, mut take: impl FnMut(f64)) -> Option<io::Result<()>> {
    let DType::Plain(kind) = file.dtype() else { return None };
    macro_rules! read_as {
        ($($kind:ident $size:literal $type:ty),*) => {
            match (kind.type_char(), kind.size_field()) {
                $((TypeChar::$kind, $size) => Some(file.data::<$type>().ok()?.try_for_each(|x| x.map(|x| take(x as f64)))),)*
                _ => None,
            }
        };
    }
    read_as!(Float 4 f32, Float 8 f64, Int 1 i8, Int 2 i16, Int 4 i32, Int 8 i64, Uint 1 u8, Uint 2 u16, Uint 4 u32, Uint 8 u64)
}
