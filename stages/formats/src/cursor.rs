use crate::{Error, Result};

/// Reads forward through bytes; reading past their end is an error.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub rest: &'a [u8],
    pub is_big_endian: bool,
}

impl<'a> Cursor<'a> {
    pub fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..count).ok_or_else(Error::cut)
    }

    /// A cursor over the next `count` bytes.
    pub fn part(&mut self, count: usize) -> Result<Cursor<'a>> {
        Ok(Cursor { rest: self.take(count)?, ..*self })
    }

    /// An unsigned integer of `size` bytes.
    pub fn uint(&mut self, size: usize) -> Result<usize> {
        let (bytes, shift) = (self.take(size)?.iter(), |number: usize, &byte: &u8| number << 8 | usize::from(byte));
        Ok(if self.is_big_endian { bytes.fold(0, shift) } else { bytes.rev().fold(0, shift) })
    }
}
