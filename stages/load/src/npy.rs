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
    // How far apart a channel's samples lie in the file, and the first samples of two channels.
    let (along, across) = if is_interleaved { (channels, 1) } else { (1, samples) };

    let dtype = file.dtype();
    let unsupported = || {
        problem(&format!("the array holds {}, not real numbers", dtype.descr())).hint("save it with .astype('float32')")
    };
    let (values, times) = numbers(file, along, samples).ok_or_else(unsupported)?.map_err(|error| unreadable(&error))?;
    if values.iter().fold(false, |any, x| any | !x.is_finite()) {
        let at = values.iter().take_while(|x| x.is_finite()).count();
        let (sample, channel, x) = (at / along % samples, at / across % channels, values[at]);
        let large = if x.is_nan() { "" } else { " in single precision" };
        return Err(problem(&format!("sample {sample} of channel {channel} (counting from 0) is {x}{large}"))
            .hint("mend it, or leave the file out with `exclude`"));
    }
    let column = |channel: usize| {
        let from = &values[channel * across..];
        let values = if along == 1 { from[..samples].to_vec() } else { from.iter().step_by(along).copied().collect() };
        Column { heading: None, values: Some(values) }
    };
    Ok(Columns {
        name,
        columns: (0..channels).map(column).collect(),
        times: Some(Times { values: times, unit: None, is_declared: false }),
        place: Box::new(move |sample| format!("{name}, sample {sample}")),
    })
}

/// All values, and in full precision the `count` of them that lie `step` apart from the first, which may
/// be times. `None` if the array does not hold real numbers.
fn numbers(file: NpyFile<&[u8]>, step: usize, count: usize) -> Option<io::Result<(Vec<f32>, Vec<f64>)>> {
    let DType::Plain(kind) = file.dtype() else { return None };
    macro_rules! read_as {
        ($($kind:ident $size:literal $type:ty),*) => {
            match (kind.type_char(), kind.size_field()) {
                $((TypeChar::$kind, $size) => Some(file.into_vec::<$type>().map(|all| {
                    let first = all.iter().step_by(step).take(count).map(|&x| x as f64).collect();
                    (all.into_iter().map(|x| x as f32).collect(), first)
                })),)*
                _ => None,
            }
        };
    }
    read_as!(Float 4 f32, Float 8 f64, Int 1 i8, Int 2 i16, Int 4 i32, Int 8 i64, Uint 1 u8, Uint 2 u16, Uint 4 u32, Uint 8 u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loaded(shape: &str, fortran: &str, values: &[f64]) -> Result<(f64, Vec<f32>), Problem> {
        let header = format!("{{'descr': '<f8', 'fortran_order': {fortran}, 'shape': ({shape}), }}\n");
        let mut bytes = [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat();
        bytes.extend(values.iter().flat_map(|x| x.to_le_bytes()));
        let load = shmake_core::testing::read::<Load>("{}");
        read(&load, "a.npy", &bytes)?.into_record(&load).map(|(_, rate, values)| (rate, values))
    }

    #[test]
    fn every_order_gives_the_same_record_and_names_the_same_flaw() {
        // Times that single precision could not tell apart, and two channels.
        let by_channel = [1e9, 1e9 + 0.25, 1e9 + 0.5, 1e9 + 0.75, 3.0, 1.0, 4.0, 1.0, 5.0, 9.0, 2.0, 6.0];
        let by_sample: [f64; 12] = std::array::from_fn(|at| by_channel[at % 3 * 4 + at / 3]);
        for (shape, fortran, values) in [
            ("3, 4", "False", by_channel),
            ("4, 3", "True", by_channel),
            ("4, 3", "False", by_sample),
            ("3, 4", "True", by_sample),
        ] {
            assert_eq!(loaded(shape, fortran, &values).unwrap(), (4.0, vec![3.0, 1.0, 4.0, 1.0, 5.0, 9.0, 2.0, 6.0]));
            let flawed = loaded(shape, fortran, &values.map(|x| if x == 9.0 { f64::NAN } else { x }));
            assert!(flawed.unwrap_err().message.contains("sample 1 of channel 2"));
            assert!(loaded(shape, fortran, &values[..11]).unwrap_err().message.contains("not a whole NPY file"));
        }
    }
}
