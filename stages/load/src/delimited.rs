//! Rows and cells of delimited text.

use std::borrow::Cow;

use csv::StringRecord;

use crate::load::Decimal;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Separator {
    Byte(u8),
    /// Any run of white space.
    Spaces,
}

/// In the order in which they win a tie.
pub const SEPARATORS: [Separator; 5] =
    [Separator::Byte(b','), Separator::Byte(b';'), Separator::Byte(b'\t'), Separator::Byte(b'|'), Separator::Spaces];

/// UTF-8, or the UTF-16 that a byte-order mark announces. Other bytes become [`char::REPLACEMENT_CHARACTER`].
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

pub const ENCODING_HINT: &str = "save the file as UTF-8";

/// Counts lines that end in LF, CRLF or CR, moving forward through a text.
pub struct Lines<'a> {
    text: &'a [u8],
    offset: usize,
    line: usize,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        Lines { text: text.as_bytes(), offset: 0, line: 1 }
    }

    /// The line of the row at `offset`, which may point at the line ends before it.
    pub fn at(&mut self, offset: usize) -> usize {
        while let Some(&byte) = self.text.get(self.offset).filter(|byte| self.offset < offset || b"\r\n".contains(byte))
        {
            self.offset += 1;
            self.line += usize::from(byte == b'\n' || (byte == b'\r' && self.text.get(self.offset) != Some(&b'\n')));
        }
        self.line
    }
}

/// The rows of a text that are not blank.
pub struct Rows<'a> {
    text: &'a str,
    reader: Option<csv::Reader<&'a [u8]>>,
    offset: usize,
    record: StringRecord,
}

pub struct Row<'a> {
    /// Where the row begins in the text; [`Lines`] turns it into a line.
    pub offset: usize,
    record: &'a StringRecord,
}

impl<'a> Row<'a> {
    pub fn cells(&self) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        self.record.iter().map(str::trim)
    }

    /// Without the empty cells at the end.
    pub fn to_vec(&self) -> Vec<String> {
        let mut cells: Vec<String> = self.cells().map(str::to_owned).collect();
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        cells
    }
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a str, separator: Separator) -> Self {
        let reader = match separator {
            Separator::Byte(byte) => Some(
                csv::ReaderBuilder::new()
                    .delimiter(byte)
                    .has_headers(false)
                    .flexible(true)
                    .from_reader(text.as_bytes()),
            ),
            Separator::Spaces => None,
        };
        Rows { text, reader, offset: 0, record: StringRecord::new() }
    }

    pub fn next(&mut self) -> Option<Row<'_>> {
        loop {
            let offset = self.offset;
            if let Some(reader) = &mut self.reader {
                // Text in memory, cut at ASCII bytes into rows of any length, cannot fail to read.
                reader.read_record(&mut self.record).ok().filter(|&more| more)?;
                self.offset = reader.position().byte() as usize;
            } else {
                let line = self.text[offset..].split_inclusive(['\n', '\r']).next()?;
                self.offset += line.len();
                self.record.clear();
                self.record.extend(line.split_whitespace().map(|cell| cell.trim_matches('"')));
            }
            if self.record.iter().any(|cell| !cell.trim().is_empty()) {
                return Some(Row { offset, record: &self.record });
            }
        }
    }
}

/// A finite number with the given decimal mark. A typographic minus and Fortran's `D` exponent are read too.
pub fn number(cell: &str, decimal: Decimal) -> Option<f64> {
    let parse = |text: &[u8]| fast_float2::parse(text).ok().filter(|x: &f64| x.is_finite());
    let respelled = || {
        let mut text = [0; 64];
        let characters = cell.chars().map(|c| match (c, decimal) {
            (',', Decimal::Comma) => b'.',
            ('.', Decimal::Comma) => b'?',
            ('\u{2212}', _) => b'-',
            ('D' | 'd', _) if cell.contains(['.', ',']) => b'e',
            _ => u8::try_from(c).unwrap_or(b'?'),
        });
        let length = text.iter_mut().zip(characters).map(|(to, from)| *to = from).count();
        parse(&text[..length]).filter(|_| length < text.len())
    };
    if decimal == Decimal::Point { parse(cell.as_bytes()).or_else(respelled) } else { respelled() }
}

/// A cell for a message: short, and with nothing invisible.
pub fn quoted(cell: &str) -> String {
    let shown: String = cell.chars().take(24).flat_map(char::escape_debug).collect();
    format!("`{shown}{}`", if cell.chars().count() > 24 { "..." } else { "" })
}
