//! Numbers as files store them.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scalar {
    class: Class,
    pub size: usize,
    is_big_endian: bool,
}

impl Scalar {
    /// `None` for a size that is not read.
    pub fn new(class: Class, size: usize, is_big_endian: bool) -> Option<Scalar> {
        let is_read = matches!((class, size), (_, 4 | 8) | (Class::Signed, 1..=3) | (Class::Unsigned, 1 | 2));
        is_read.then_some(Scalar { class, size, is_big_endian })
    }

    /// Appends `count` numbers that lie `stride` bytes apart from the start of `bytes`, which must hold them.
    pub fn extend<T>(self, to: &mut Vec<T>, bytes: &[u8], stride: usize, count: usize, convert: impl Fn(f64) -> T) {
        fn each<const N: usize>(
            bytes: &[u8],
            stride: usize,
            count: usize,
            swap: bool,
        ) -> impl Iterator<Item = [u8; N]> {
            (0..count).map(move |at| {
                let mut number: [u8; N] = bytes[at * stride..][..N].try_into().expect("it is N long");
                if swap {
                    number.reverse();
                }
                number
            })
        }
        macro_rules! read {
            ($decode:expr) => {
                to.extend(each(bytes, stride, count, self.is_big_endian).map(|x| convert($decode(x) as f64)))
            };
        }
        match (self.class, self.size) {
            (Class::Float, 4) => read!(f32::from_le_bytes),
            (Class::Float, _) => read!(f64::from_le_bytes),
            (Class::Signed, 1) => read!(i8::from_le_bytes),
            (Class::Signed, 2) => read!(i16::from_le_bytes),
            (Class::Signed, 3) => read!(|[a, b, c]: [u8; 3]| i32::from_le_bytes([0, a, b, c]) >> 8),
            (Class::Signed, 4) => read!(i32::from_le_bytes),
            (Class::Signed, _) => read!(i64::from_le_bytes),
            (Class::Unsigned, 1) => read!(u8::from_le_bytes),
            (Class::Unsigned, 2) => read!(u16::from_le_bytes),
            (Class::Unsigned, 4) => read!(u32::from_le_bytes),
            (Class::Unsigned, _) => read!(u64::from_le_bytes),
        }
    }

    /// Every whole number that begins at a multiple of `stride`.
    pub fn every(self, bytes: &[u8], stride: usize) -> Vec<f64> {
        let (mut all, count) = (Vec::new(), bytes.len().checked_sub(self.size).map_or(0, |last| last / stride + 1));
        self.extend(&mut all, bytes, stride, count, |x| x);
        all
    }

    pub fn all(self, bytes: &[u8]) -> Vec<f64> {
        self.every(bytes, self.size)
    }
}

pub enum Numbers<'a> {
    Stored(Cow<'a, [u8]>, Scalar),
    Computed(Vec<f64>),
}

impl Numbers<'_> {
    pub fn count(&self) -> usize {
        match self {
            Numbers::Stored(bytes, scalar) => bytes.len() / scalar.size,
            Numbers::Computed(all) => all.len(),
        }
    }

    /// The `count` numbers that lie `step` apart from `first`.
    pub fn pick<T>(&self, first: usize, step: usize, count: usize, convert: impl Fn(f64) -> T) -> Vec<T> {
        let mut picked = Vec::with_capacity(count);
        match self {
            Numbers::Stored(bytes, scalar) => {
                scalar.extend(&mut picked, &bytes[first * scalar.size..], step * scalar.size, count, convert)
            }
            Numbers::Computed(all) => picked.extend((0..count).map(|at| convert(all[first + at * step]))),
        }
        picked
    }
}
