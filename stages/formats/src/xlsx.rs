//! Excel's workbooks, as the tab-separated text that their sheets would be saved as.

use std::collections::HashMap;
use std::fmt::Write;
use std::io::Cursor;

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};

use crate::{Error, MAX_BYTES, Result, contain};

const MAX_TEXT: usize = 1 << 30;

pub struct Workbook<'a>(Xlsx<Cursor<&'a [u8]>>);

impl<'a> Workbook<'a> {
    /// Whether bytes begin like a workbook, and so are not text.
    pub fn is_one(bytes: &[u8]) -> bool {
        bytes.starts_with(b"PK\x03\x04")
    }

    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(Error::damaged)?;
        if archive.decompressed_size().is_some_and(|size| size > MAX_BYTES as u128) {
            return Err(Error::too_large());
        }
        contain(|| Xlsx::new(Cursor::new(bytes)).map(Workbook).map_err(Error::damaged))
    }

    /// The names of the sheets of cells that are not hidden.
    pub fn sheets(&self) -> Vec<String> {
        let all = self.0.sheets_metadata().iter();
        let shown = all.filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);
        shown.map(|sheet| sheet.name.clone()).collect()
    }

    /// A line for each row from the first, so that lines and rows have the same numbers. Dates are year first.
    pub fn text(&mut self, sheet: &str) -> Result<String> {
        // A column of dates is written with times only if one of them has a time.
        let mut has_time = HashMap::new();
        let text = contain(|| self.write(sheet, &mut has_time, true))?;
        if has_time.values().all(|&has| has) { Ok(text) } else { contain(|| self.write(sheet, &mut has_time, false)) }
    }

    fn write(&mut self, sheet: &str, has_time: &mut HashMap<u32, bool>, always_times: bool) -> Result<String> {
        let mut cells = self.0.worksheet_cells_reader(sheet).map_err(Error::damaged)?;
        let (mut text, mut last) = (String::new(), None);
        while let Some(cell) = cells.next_cell().map_err(Error::damaged)? {
            if *cell.get_value() == DataRef::Empty {
                continue;
            }
            let (place @ (row, column), (last_row, last_column)) = (cell.get_position(), last.unwrap_or((0, 0)));
            if last.replace(place).is_some_and(|last| last >= place) {
                return Err(Error::damaged("its cells are out of order"));
            }
            let (lines, tabs) =
                ((row - last_row) as usize, (column - if row > last_row { 0 } else { last_column }) as usize);
            if text.len() + lines + tabs > MAX_TEXT {
                return Err(Error::new("the sheet would be more than 1 GiB as text"));
            }
            text.extend(std::iter::repeat_n('\n', lines).chain(std::iter::repeat_n('\t', tabs)));
            match cell.get_value() {
                DataRef::Int(n) => text += &n.to_string(),
                DataRef::Float(x) => number(*x, &mut text),
                DataRef::Bool(flag) => text += if *flag { "TRUE" } else { "FALSE" },
                DataRef::String(words) | DataRef::DateTimeIso(words) | DataRef::DurationIso(words) => {
                    quote(words, &mut text)
                }
                DataRef::SharedString(words) => quote(words, &mut text),
                DataRef::DateTime(time) => {
                    let has_time = has_time.entry(column).or_default();
                    *has_time |= time.as_f64().fract() != 0.0;
                    text += &date_and_time(time, *has_time || always_times);
                }
                DataRef::Error(error) => text += &error.to_string(),
                DataRef::Empty => {}
            }
        }
        Ok(text)
    }
}

/// With the 15 digits that Excel shows, so that a formula's 0.1 + 0.2 is the label 0.3.
fn number(x: f64, text: &mut String) {
    let start = text.len();
    let _ = write!(text, "{x}");
    if text.len() - start > 16 {
        text.truncate(start);
        let _ = write!(text, "{}", format!("{x:.14e}").parse().unwrap_or(x));
    }
}

fn quote(words: &str, text: &mut String) {
    let _ = write!(text, "\"{}\"", words.replace('"', "\"\"").replace(['\r', '\n', '\t'], " "));
}

/// To the millisecond, which is as fine as Excel shows.
fn date_and_time(time: &ExcelDateTime, with_time: bool) -> String {
    let clock = |hours: u64, minutes: u64, seconds: u64, milli: u64| match milli {
        0 => format!("{hours:02}:{minutes:02}:{seconds:02}"),
        _ => format!("{hours:02}:{minutes:02}:{seconds:02}.{milli:03}"),
    };
    if time.is_duration() || time.as_f64() < 1.0 {
        let milli = (time.as_f64() * 86_400e3).round() as u64;
        return clock(milli / 3_600_000, milli / 60_000 % 60, milli / 1000 % 60, milli % 1000);
    }
    let (year, month, day, hours, minutes, seconds, milli) = time.to_ymd_hms_milli();
    let date = format!("{year}-{month:02}-{day:02}");
    if with_time {
        format!("{date} {}", clock(hours.into(), minutes.into(), seconds.into(), milli.into()))
    } else {
        date
    }
}
