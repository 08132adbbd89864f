//! Seeded damage to bytes, text and JSON, for the fuzz tests.

use std::io::{Cursor, Read, Write};
use std::ops::Range;

use rand::RngExt;
use serde_json::{Value, json};
use shmake_core::{Generator, Seed};

const INTEGERS: [u64; 12] = [0, 1, 2, 8, 0x7f, 0xff, 0xffff, 1 << 24, 0x7fff_ffff, 0xffff_ffff, 1 << 62, u64::MAX];

pub const NUMBERS: [&str; 8] =
    ["0", "1", "-1", "1e-300", "1e300", "nan", "9223372036854775807", "18446744073709551615"];

#[rustfmt::skip]
const MARKS: [&str; 32] = [
    "", " ", "\n", "\r", "\t", ",", ";", ":", ": ", ".", "-", "\"", "'", "[", "]", "{", "}", "[]", "{}", "#", "*a", "&a ",
    "<<: ", "${", "null", "é", "\u{feff}", "\0", "inf", "2024-13-32", "25:61:61", "{from: 1, to: 9}",
];

/// The numbers of the cases to try: `usual` of them, times `SHMAKE_EFFORT`.
pub fn cases(usual: u64) -> Range<u64> {
    0..usual * std::env::var("SHMAKE_EFFORT").map_or(1, |effort| effort.parse().unwrap())
}

/// The draws of one case.
pub struct Dice(Generator);

impl Dice {
    pub fn new(case: u64) -> Self {
        Dice(Seed::new(case, 0, "dice").generator())
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.0.random_range(0..end.max(1))
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }

    /// One to three edits. In a ZIP archive most go into a member, behind its checksum.
    pub fn bytes(&mut self, file: &[u8]) -> Vec<u8> {
        if file.starts_with(b"PK") && self.below(4) > 0 {
            return self.member(file);
        }
        let (mut bytes, is_text) = (file.to_vec(), str::from_utf8(file).is_ok());
        for _ in 0..=self.below(3) {
            let at = self.below(bytes.len());
            let span = at..(at + 1 + self.below(40)).min(bytes.len());
            match self.below(if is_text { 20 } else { 9 }) {
                _ if bytes.is_empty() => {}
                0 => bytes.truncate(at),
                1 => drop(bytes.drain(span)),
                2 => drop(bytes.splice(at..at, bytes[span].repeat(1 + self.below(3)))),
                3 => bytes[at] ^= 1 << self.below(8),
                4 => bytes[at] = self.below(256) as u8,
                5..=7 => {
                    let (size, number) = (1 << self.below(4), self.pick(&INTEGERS).to_le_bytes());
                    bytes[at - at % size..].iter_mut().zip(&number[..size]).for_each(|(old, new)| *old = *new);
                }
                8..=14 => self.number(&mut bytes),
                _ => drop(bytes.splice(at..at + self.below(2), self.pick(&MARKS).bytes())),
            }
        }
        bytes
    }

    /// Puts an extreme number in place of one that the text holds.
    pub fn number(&mut self, text: &mut Vec<u8>) {
        let is_part = |byte: &u8| byte.is_ascii_digit() || *byte == b'.';
        let is_start = |&at: &usize| text[at].is_ascii_digit() && !text[..at].last().is_some_and(is_part);
        let starts = Vec::from_iter((0..text.len()).filter(is_start));
        if let Some(&start) = starts.get(self.below(starts.len())) {
            let length = text[start..].iter().take_while(|byte| is_part(byte)).count();
            text.splice(start..start + length, self.pick(&NUMBERS).bytes());
        }
    }

    fn member(&mut self, archive: &[u8]) -> Vec<u8> {
        let mut old = zip::ZipArchive::new(Cursor::new(archive)).unwrap();
        let (mut new, chosen) = (zip::ZipWriter::new(Cursor::new(Vec::new())), self.below(old.len()));
        let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        for at in 0..old.len() {
            if at != chosen {
                new.raw_copy_file(old.by_index_raw(at).unwrap()).unwrap();
                continue;
            }
            let (mut member, mut bytes) = (old.by_index(at).unwrap(), Vec::new());
            member.read_to_end(&mut bytes).unwrap();
            new.start_file(member.name().unwrap(), stored).unwrap();
            new.write_all(&self.bytes(&bytes)).unwrap();
        }
        new.finish().unwrap().into_inner()
    }

    /// One edit that keeps a value's type, so that the result is read and then contradicts itself.
    pub fn json(&mut self, value: &mut Value) {
        match value {
            Value::Object(fields) if !fields.is_empty() => {
                let name = fields.keys().nth(self.below(fields.len())).unwrap().clone();
                if self.below(12) == 0 { drop(fields.shift_remove(&name)) } else { self.json(&mut fields[&name]) }
            }
            Value::Array(items) if !items.is_empty() => match (self.below(8), self.below(items.len())) {
                (0, _) => items.clear(),
                (1, at) => drop(items.remove(at)),
                (2, at) => items.push(items[at].clone()),
                (3, at) if at > 0 => items.swap(0, at),
                (_, at) => self.json(&mut items[at]),
            },
            Value::Number(number) if number.is_f64() => *value = json!(self.pick(&[0.0, -1.0, 1e-300, 1e300])),
            Value::Number(_) => *value = json!(self.pick(&INTEGERS)),
            Value::String(text) if text.len() == 64 => *text = "0".repeat(64),
            Value::String(_) => *value = json!(self.pick(&["", "record", "values", "table", "bytes", "modal", "fdd"])),
            Value::Bool(flag) => *flag = !*flag,
            _ => *value = self.pick(&[json!(1), json!("x"), json!([1]), json!([0, 0])]).clone(),
        }
    }
}
