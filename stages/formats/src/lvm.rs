//! LabVIEW's measurement files: a header, then segments that each have a header and rows of samples.

use std::collections::HashMap;

use crate::{Error, Result, Start, Variable, decode};

const END_OF_HEADER: &str = "***End_of_Header***";
const X: &str = "X_Value";

/// A header's rows by their first cell. The cells after it stand above their channels.
type Header<'t> = HashMap<&'t str, Vec<&'t str>>;

/// Rows that follow each other without a break.
struct Segment<'t> {
    header: Header<'t>,
    names: Vec<&'t str>,
    columns: Vec<Vec<f64>>,
    lines: Vec<usize>,
}

fn number(cell: &str) -> Option<f64> {
    fast_float2::parse(cell).or_else(|_| fast_float2::parse(cell.trim().replace(',', "."))).ok()
}

pub fn read<'a>(bytes: &[u8]) -> Result<Vec<Variable<'a>>> {
    let text = decode(bytes);
    if !text.starts_with("LabVIEW Measurement") {
        return Err(Error::new("the file has no LabVIEW header; if it is plain columns, rename it to end in .txt"));
    }
    let separator = if text.lines().take(20).any(|line| line.starts_with("Separator,")) { ',' } else { '\t' };
    let (mut header, mut in_header, mut in_special) = (Header::new(), true, false);
    let mut segments: Vec<Segment> = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let first = line.split(separator).next().unwrap_or_default();
        match (first, segments.last_mut()) {
            ("***Start_Special***" | "***End_Special***", _) => in_special = first == "***Start_Special***",
            _ if in_special || first == END_OF_HEADER || line.trim_matches([separator, ' ']).is_empty() => {}
            (X, _) => {
                let names: Vec<&str> = line.trim_end_matches(separator).split(separator).collect();
                let columns = vec![Vec::new(); names.len() - usize::from(names.last() == Some(&"Comment"))];
                segments.push(Segment { header: header.clone(), names, columns, lines: Vec::new() });
                in_header = false;
            }
            (_, Some(segment)) if !in_header && !["Channels", "Notes"].contains(&first) => {
                segment.push(line, separator, number)?
            }
            _ => {
                in_header = true;
                header.insert(first, line.split(separator).skip(1).collect());
            }
        }
    }
    if segments.is_empty() {
        return Err(Error::new(format!("no row begins with `{X}` and names the channels")));
    }

    let mut joined: Vec<Segment> = Vec::new();
    let mut follows = vec![false];
    follows.extend(segments.array_windows().map(|[before, after]| after.follows(before)));
    for (segment, follows) in segments.into_iter().zip(follows) {
        match joined.last_mut().filter(|_| follows) {
            Some(last) => {
                last.columns.iter_mut().zip(segment.columns).for_each(|(column, more)| column.extend(more));
                last.lines.extend(segment.lines);
            }
            None => joined.push(segment),
        }
    }
    let scope = |at: usize| if joined.len() == 1 { String::new() } else { format!("segment {}/", at + 1) };
    Ok(joined.iter().enumerate().flat_map(|(at, segment)| segment.variables(&scope(at))).collect())
}

impl Segment<'_> {
    /// A channel with fewer samples than the others has empty cells at its end, and only there.
    fn push(&mut self, line: &str, separator: char, at: usize) -> Result<()> {
        let mut cells = line.split(separator);
        for (column, name) in self.columns.iter_mut().zip(&self.names) {
            let wrong = |at, what| Error::at(at, format!("the cell under `{name}` is {what}"));
            match cells.next().unwrap_or_default() {
                "" => {}
                _ if column.len() < self.lines.len() => return Err(wrong(self.lines[column.len()], "empty")),
                cell => column.push(number(cell).ok_or_else(|| wrong(at, "not a number"))?),
            }
        }
        self.lines.push(at);
        Ok(())
    }

    /// What the header says of the channel in `column`.
    fn says(&self, key: &str, column: usize) -> Option<&str> {
        self.header.get(key)?.get(column.checked_sub(1)?).copied().filter(|cell| !cell.is_empty())
    }

    /// Whether this segment begins where the one before it ends: by its times, or else by its header.
    fn follows(&self, before: &Segment) -> bool {
        let step = |segment: &Segment| number(segment.says("Delta_X", 1)?);
        let is_whole = before.columns.iter().all(|column| [0, before.lines.len()].contains(&column.len()));
        if self.names != before.names || step(self) != step(before) || !is_whole {
            return false;
        }
        if let Some((next, last)) = self.columns[0].first().zip(before.columns[0].last())
            && next > last
        {
            return true;
        }
        let offset = |segment: &Segment| number(segment.says("X0", 1)?);
        let clock = |segment: &Segment| {
            segment.says("Time", 1)?.split(':').try_fold(0.0, |seconds, part| Some(60.0 * seconds + number(part)?))
        };
        let apart = [offset(self).zip(offset(before)), clock(self).zip(clock(before))];
        let (step, rows) = (step(self).unwrap_or(0.0), before.lines.len() as f64);
        // `Delta_X` may be rounded to six decimals.
        let fits = |(now, then): (f64, f64)| {
            ((now - then).rem_euclid(86_400.0) - rows * step).abs() < step / 2.0 + rows * 5e-7
        };
        self.columns[0].is_empty() && apart.into_iter().flatten().any(fits)
    }

    fn variables<'a>(&self, scope: &str) -> Vec<Variable<'a>> {
        let (mut all, mut times) = (Vec::new(), &self.columns[0]);
        for (at, (column, &name)) in self.columns.iter().zip(&self.names).enumerate() {
            if name == X {
                times = column;
                continue;
            }
            if let Some(dimension) = self.says("X_Dimension", at).filter(|&dimension| dimension != "Time") {
                all.push(Variable::other(
                    (scope, name),
                    vec![column.len()],
                    format!("a function of {}", dimension.to_lowercase()),
                ));
                continue;
            }
            // Values that are written one at a time have a `Delta_X` that means nothing.
            let fits = |step: &f64| match times[..] {
                [first, .., last] => (last - first - (times.len() - 1) as f64 * step).abs() < step / 2.0,
                _ => true,
            };
            let step = self.says("Delta_X", at).and_then(number).filter(fits);
            let mut channel = Variable::numbers((scope, name), column.clone()).stepping(step);
            channel.unit = self.says("Y_Unit_Label", at).unwrap_or_default().to_owned();
            channel.start = (self.says("Date", at).zip(self.says("Time", at)))
                .map(|(date, time)| Start::Spelled(format!("{date} {time}")));
            if !column.is_empty() && times.len() >= column.len() {
                let mut times = Variable::times_of(&channel, times[..column.len()].to_vec());
                times.lines = self.lines.clone();
                all.push(times);
            }
            all.push(channel);
        }
        all
    }
}
