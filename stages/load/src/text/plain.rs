//! The quick way through rows that hold nothing but bare cells. It stops at the first row of another kind.

use shmake_core::{Context, Result};

use super::dialect::Dialect;
use super::{Use, digits};
use crate::delimited::{self, Separator};
use crate::load::Decimal;

/// After so many rows, the columns make room for as many as the text seems to hold.
const SAMPLE_ROWS: usize = 64;

struct Scanner<'a> {
    text: &'a str,
    bytes: &'a [u8],
    /// `None` for white space.
    separator: Option<u8>,
    decimal: Decimal,
}

impl Scanner<'_> {
    fn skip(&self, at: usize, passes: impl Fn(u8) -> bool) -> usize {
        at + self.bytes[at..].iter().take_while(|&&byte| passes(byte)).count()
    }

    fn skip_spaces(&self, at: usize) -> usize {
        self.skip(at, |byte| byte == b' ' || (byte == b'\t' && self.separator != Some(b'\t')))
    }

    /// The number at `at`: exactly if `is_exact`, or else near enough to round to the same single precision.
    #[inline(always)]
    fn number(&self, at: &mut usize, is_exact: bool) -> Option<f64> {
        let mark = if self.decimal == Decimal::Point { b'.' } else { b',' };
        let window = self.bytes[*at..].first_chunk();
        let (x, length) =
            window.and_then(|window| digits::number(window, mark, is_exact)).or_else(|| self.unusual_number(*at))?;
        *at += length;
        Some(x)
    }

    #[cold]
    fn unusual_number(&self, start: usize) -> Option<(f64, usize)> {
        let end = self.skip(start, |byte| byte.is_ascii_graphic() && Some(byte) != self.separator);
        let x = delimited::number(&self.text[start..end], self.decimal)?;
        (x as f32).is_finite().then_some((x, end - start))
    }

    fn word(&self, at: &mut usize) -> &str {
        let (start, end) = (*at, self.separator.unwrap_or(b' '));
        *at = self.skip(start, |byte| (b' '..=b'~').contains(&byte) && byte != b'"' && byte != end);
        &self.text[start..*at]
    }

    /// Appends the row at `at` to the columns, and says where it ends.
    fn row(&self, mut at: usize, uses: &mut [Use], times: &mut Vec<f64>) -> Option<usize> {
        for (column, used) in uses.iter_mut().enumerate() {
            match self.separator {
                _ if column == 0 => {}
                Some(separator) if self.bytes.get(at) == Some(&separator) => at += 1,
                Some(separator) => {
                    at = Some(self.skip_spaces(at)).filter(|&at| self.bytes.get(at) == Some(&separator))? + 1
                }
                None => at = Some(self.skip_spaces(at)).filter(|&to| to > at && self.bytes.get(to) > Some(&b' '))?,
            }
            if self.bytes.get(at) <= Some(&b' ') {
                at = self.skip_spaces(at);
            }
            match used {
                Use::Channel(values) => values.push(self.number(&mut at, false)? as f32),
                Use::First(values) => {
                    let x = self.number(&mut at, true)?;
                    values.push(x as f32);
                    times.push(x);
                }
                Use::Time => times.push(self.number(&mut at, true)?),
                _ if column == 0 && self.bytes.get(at) == Some(&b'#') => return None,
                Use::Clock(clock) => times.push(clock.seconds(self.word(&mut at).trim_ascii_end())?),
                Use::Unread | Use::Dropped => _ = self.word(&mut at),
            }
        }
        let end = self.skip(at, |byte| byte == b' ' || byte == b'\t' || Some(byte) == self.separator);
        matches!(self.bytes.get(end), None | Some(b'\r' | b'\n')).then_some(end)
    }
}

/// Appends plain rows from `from` on. Gives where the first other row begins.
pub fn take(
    text: &str,
    from: usize,
    dialect: &Dialect,
    uses: &mut [Use],
    times: &mut Vec<f64>,
    cx: &dyn Context,
) -> Result<usize> {
    let separator = if let Separator::Byte(byte) = dialect.separator { Some(byte) } else { None };
    // A header of numbers that comes again would pass for a sample.
    let is_numbered =
        dialect.header_rows.iter().flatten().any(|cell| delimited::number(cell, dialect.decimal).is_some());
    if is_numbered || (dialect.decimal, separator) == (Decimal::Comma, Some(b',')) {
        return Ok(from);
    }
    let bytes = text.as_bytes();
    let (scanner, mut at, mut rows) = (Scanner { text, bytes, separator, decimal: dialect.decimal }, from, 0);
    loop {
        at = scanner.skip(at, |byte| byte == b'\r' || byte == b'\n');
        let Some(end) = Some(at).filter(|&at| at < bytes.len()).and_then(|at| scanner.row(at, uses, times)) else {
            break;
        };
        (at, rows) = (end, rows + 1);
        if rows == SAMPLE_ROWS {
            let expected = (bytes.len() - at) / ((at - from) / rows) * 11 / 10;
            uses.iter_mut().filter_map(Use::values).for_each(|values| values.reserve(expected));
            times.reserve(if times.is_empty() { 0 } else { expected });
        } else if rows.is_multiple_of(1 << 14) {
            cx.proceed()?;
        }
    }
    uses.iter_mut().filter_map(Use::values).for_each(|values| values.truncate(rows));
    times.truncate(rows);
    Ok(at)
}
