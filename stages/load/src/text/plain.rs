//! The quick way through rows of bare cells: it finds where cells end 64 bytes at a time, and converts a batch of
//! rows column by column. It stops before the first batch that holds anything else, such as a quote or a flaw.

use fearless_simd::{Simd, SimdBase, SimdMask, u8x64};
use shmake_core::{Context, Result};

use super::Use;
use super::dialect::Dialect;
use super::digits::{self, BATCH};
use crate::delimited::{self, Separator};
use crate::load::Decimal;

/// Where each of a column's cells begins, and where it ends.
type Cells = [[usize; BATCH]; 2];

fn is_line_end(byte: u8) -> bool {
    (byte == b'\n') | (byte == b'\r')
}

struct Scanner<'a> {
    text: &'a str,
    /// `None` for white space.
    separator: Option<u8>,
    decimal: Decimal,
    /// Where the cells that have been found but not read end.
    ends: Vec<usize>,
    /// The same for their lines.
    line_ends: Vec<usize>,
    /// How far the text has been searched for those.
    searched: usize,
}

impl Scanner<'_> {
    /// Finds at least `count` ends of cells, unless the text has fewer. Of a run of line ends or of white space
    /// that parts cells, the first byte counts.
    #[inline(always)]
    fn search(&mut self, simd: impl Simd, count: usize) {
        let (bytes, mut found, mut searched) = (self.text.as_bytes(), self.ends.len(), self.searched);
        self.ends.resize(count.max(found) + 72, 0);
        let ends = &mut self.ends[..];
        while found < count && searched < bytes.len() {
            let chunk = match bytes[searched..].first_chunk::<64>() {
                Some(chunk) => u8x64::from_slice(simd, chunk),
                None => u8x64::from_fn(simd, |at| bytes.get(searched + at).copied().unwrap_or(b'\n')),
            };
            let before = searched.checked_sub(1).map_or(b'\n', |at| bytes[at]);
            let firsts = |run: u64, follows_run: bool| run & !(run << 1 | u64::from(follows_run));
            let breaks = (chunk.simd_eq(b'\n') | chunk.simd_eq(b'\r')).to_bitmask();
            let mut lines = firsts(breaks, is_line_end(before));
            let mut bits = match self.separator {
                Some(separator) => chunk.simd_eq(separator).to_bitmask() | lines,
                None => firsts(
                    (chunk.simd_eq(b' ') | chunk.simd_eq(b'\t')).to_bitmask() | breaks,
                    b" \t\r\n".contains(&before),
                ),
            };
            while lines != 0 {
                self.line_ends.push(searched + lines.trailing_zeros() as usize);
                lines &= lines - 1;
            }
            let total = found + bits.count_ones() as usize;
            // Eight at a time, whether there are as many or not, is quicker than a branch on each.
            while found < total {
                for end in &mut ends[found..found + 8] {
                    (*end, bits) = (searched + bits.trailing_zeros() as usize, bits & bits.wrapping_sub(1));
                }
                found += 8;
            }
            (found, searched) = (total, searched + 64);
        }
        self.ends.truncate(found);
        self.searched = searched;
    }

    /// Whether each of the next `rows` lines holds `width` cells.
    fn has_width(&self, rows: usize, width: usize) -> bool {
        let fits = |(row, &end): (usize, &usize)| {
            let next = (row + 1) * width;
            self.ends[next - 1] <= end && self.ends.get(next).is_none_or(|&next| end < next)
        };
        self.line_ends[..rows].iter().enumerate().all(fits)
    }

    /// Moves `cells` on from the column before to this one, in the `rows` of `width` cells from `from` on.
    #[inline(always)]
    fn cells(&self, from: usize, rows: usize, width: usize, column: usize, cells: &mut Cells) {
        let [starts, ends] = cells;
        if column == 0 {
            let lasts = self.ends.chunks_exact(width).take(rows).map(|row| row[width - 1]);
            ends.iter_mut().zip(std::iter::once(from.wrapping_sub(1)).chain(lasts)).for_each(|(end, last)| *end = last);
        }
        for (start, end) in starts.iter_mut().zip(&*ends) {
            *start = end.wrapping_add(1);
        }
        for (end, row) in ends.iter_mut().zip(self.ends.chunks_exact(width)) {
            *end = row[column];
        }
        // A short batch is filled up with its first cell.
        let (start, end) = (starts[0], ends[0]);
        starts[rows..].fill(start);
        ends[rows..].fill(end);
        let bytes = self.text.as_bytes();
        if column == 0
            || self.separator.is_none()
            || bytes.get(starts[0]) == Some(&b' ')
            || bytes.get(starts[1]) == Some(&b' ')
        {
            for (start, &end) in starts.iter_mut().zip(&*ends) {
                while *start < end && bytes[*start].is_ascii_whitespace() {
                    *start += 1;
                }
            }
        }
    }

    /// Reads one column of a batch, if all its cells are what they should be.
    #[inline(always)]
    fn read(
        &self,
        [starts, ends]: &Cells,
        rows: usize,
        used: Option<&mut Use>,
        values: &mut [f64; BATCH],
    ) -> Option<()> {
        let cell = |row: usize| self.text[starts[row]..ends[row]].trim_ascii();
        let is_bare = |cell: &&str| !cell.starts_with('#') && !cell.contains('"') && cell.is_ascii();
        match used {
            None => (0..rows).map(cell).all(str::is_empty).then_some(())?,
            Some(Use::Unread | Use::Dropped) => (0..rows).map(cell).all(|cell| is_bare(&cell)).then_some(())?,
            Some(Use::Clock(clock)) => {
                for (row, value) in values[..rows].iter_mut().enumerate() {
                    let cell = cell(row);
                    *value = clock.within_minute(cell).or_else(|| clock.seconds(Some(cell).filter(is_bare)?))?;
                }
            }
            Some(used) => {
                let mark = if self.decimal == Decimal::Point { b'.' } else { b',' };
                digits::convert(self.text.as_bytes(), starts, ends, mark, !matches!(used, Use::Channel(_)), values);
                if values.iter().fold(false, |any, value| any | value.is_nan()) {
                    for (row, value) in values[..rows].iter_mut().enumerate().filter(|(_, value)| value.is_nan()) {
                        *value = delimited::number(cell(row), self.decimal).filter(|&x| (x as f32).is_finite())?;
                    }
                }
            }
        }
        Some(())
    }

    #[inline(always)]
    fn rows(&mut self, simd: impl Simd, uses: &mut [Use], times: &mut Vec<f64>, cx: &dyn Context) -> Result<usize> {
        let mut from = self.searched;
        self.search(simd, uses.len() + BATCH);
        // Rows may end in separators, which the first one shows.
        let width = self.ends.iter().take_while(|&end| Some(end) <= self.line_ends.first()).count().max(uses.len());
        let (mut batch, mut cells) = (vec![[0.0; BATCH]; width], [[0; BATCH]; 2]);
        let clock = uses.iter().position(|used| matches!(used, Use::Clock(_)));
        loop {
            cx.proceed()?;
            self.search(simd, width * BATCH + 1);
            let rows = (self.ends.len() / width).min(self.line_ends.len()).min(BATCH);
            if rows == 0 || !self.has_width(rows, width) {
                return Ok(from);
            }
            let before = clock.map(|at| (at, uses[at].clone()));
            for (column, values) in batch.iter_mut().enumerate() {
                self.cells(from, rows, width, column, &mut cells);
                if self.read(&cells, rows, uses.get_mut(column), values).is_none() {
                    before.into_iter().for_each(|(at, clock)| uses[at] = clock);
                    return Ok(from);
                }
            }
            // The first batch shows how many rows to make room for.
            let end = self.ends[rows * width - 1];
            let expected =
                |held| if held == 0 { rows * (self.text.len() - from) / (end - from).max(1) * 11 / 10 } else { 0 };
            for (used, batch) in uses.iter_mut().zip(&batch) {
                if let Use::First(_) | Use::Time | Use::Clock(_) = used {
                    times.reserve(expected(times.len()));
                    times.extend_from_slice(&batch[..rows]);
                }
                if let Use::First(values) | Use::Channel(values) = used {
                    values.reserve(expected(values.len()));
                    let held = values.len();
                    values.resize(held + rows, 0.0);
                    values[held..].iter_mut().zip(batch).for_each(|(value, &x)| *value = x as f32);
                }
            }
            self.ends.drain(..rows * width);
            self.line_ends.drain(..rows);
            from = end;
        }
    }
}

/// Appends plain rows from `from` on, and says where the others begin.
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
    let searched = text.len() - text[from..].trim_start_matches(['\r', '\n']).len();
    let mut scanner =
        Scanner { text, separator, decimal: dialect.decimal, ends: Vec::new(), line_ends: Vec::new(), searched };
    fearless_simd::dispatch!(shmake_kernels::simd::level(), simd => scanner.rows(simd, uses, times, cx))
}
