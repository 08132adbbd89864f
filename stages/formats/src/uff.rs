//! The Universal File Format's dataset 58, "function at nodal DOF", as text or binary (58b).

use std::collections::HashSet;

use crate::numbers::{Class, Scalar};
use crate::{Error, Result, Start, Variable, decode};

const HEADER_LINES: usize = 11;
const DIRECTIONS: [&str; 6] = ["X", "Y", "Z", "RX", "RY", "RZ"];
const FUNCTIONS: [&str; 13] = [
    "a general function",
    "a time record of complex numbers",
    "an auto spectrum",
    "a cross spectrum",
    "a frequency response function",
    "a transmissibility",
    "a coherence",
    "an autocorrelation",
    "a cross-correlation",
    "a power spectral density",
    "an energy spectral density",
    "a probability density",
    "a spectrum",
];

struct Lines<'a> {
    rest: &'a [u8],
    /// The number of the line that was read last.
    number: usize,
}

impl<'a> Iterator for Lines<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let end = self.rest.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(self.rest.len());
        let (line, rest) = Some(self.rest.split_at(end)).filter(|_| !self.rest.is_empty())?;
        self.rest = rest.strip_prefix(b"\r\n").or(rest.get(1..)).unwrap_or_default();
        self.number += 1;
        Some(line)
    }
}

/// The mark before and after each dataset stands in the first six columns, unlike a value of -1.
fn is_mark(line: &[u8]) -> bool {
    line.trim_ascii() == b"-1" && line.trim_ascii_end().len() <= 6
}

fn number(text: &[u8]) -> Option<f64> {
    let fortran = || text.iter().map(|&byte| if b"Dd".contains(&byte) { b'e' } else { byte }).collect::<Vec<_>>();
    fast_float2::parse(text).or_else(|_| fast_float2::parse(fortran())).ok()
}

/// The numbers of a line. A minus that fills its field leaves no space before it.
fn numbers(line: &[u8]) -> impl Iterator<Item = Option<f64>> {
    let words =
        line.split(u8::is_ascii_whitespace).flat_map(|word| word.chunk_by(|a, b| !(a.is_ascii_digit() && *b == b'-')));
    words.map(number)
}

/// The text in fixed columns; `NONE` stands for none.
fn field(line: &str, from: usize, width: usize) -> String {
    let text: String = line.chars().skip(from).take(width).collect();
    Some(text.trim()).filter(|text| !text.eq_ignore_ascii_case("none")).unwrap_or_default().to_owned()
}

struct Function<'a> {
    /// By its node and direction, its entity, and its first line of text.
    names: [String; 3],
    variable: Variable<'a>,
    times: Option<Vec<f64>>,
}

pub fn read<'a>(bytes: &[u8]) -> Result<Vec<Variable<'a>>> {
    let mut lines = Lines { rest: bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes), number: 0 };
    let (mut functions, mut others) = (Vec::new(), Vec::new());
    while lines.any(is_mark) {
        let title = decode(lines.next().ok_or_else(Error::cut)?).into_owned();
        match title.split_whitespace().collect::<Vec<_>>()[..] {
            ["58", ..] => functions.push(function(&mut lines, None)?),
            ["58b" | "58B", order @ ("1" | "2"), "2", ..] => functions.push(function(&mut lines, Some(order == "2"))?),
            ["58b" | "58B", ..] => return Err(Error::at(lines.number, "the binary numbers are not in IEEE format")),
            _ => others.push(Variable::other(
                ("", &format!("dataset {}", title.trim())),
                Vec::new(),
                content(title.trim()),
            )),
        }
        if !lines.any(is_mark) {
            return Err(Error::cut());
        }
    }
    if functions.is_empty() && others.is_empty() {
        return Err(Error::damaged("no line holds the `-1` that begins a dataset"));
    }

    let records: Vec<&Function> = functions.iter().filter(|function| function.variable.values().is_ok()).collect();
    let scheme = (0..3).find(|&scheme| {
        let mut seen = HashSet::from([""]);
        records.iter().all(|function| seen.insert(&function.names[scheme]))
    });
    let mut all = Vec::new();
    for (at, Function { names, mut variable, times }) in functions.into_iter().enumerate() {
        let name = scheme.filter(|_| variable.values().is_ok()).map(|scheme| names[scheme].clone());
        variable.name = name.unwrap_or(format!("ch{}", at + 1));
        let times = times.map(|times| Variable::times_of(&variable, times));
        all.extend([variable].into_iter().chain(times));
    }
    all.extend(others);
    Ok(all)
}

fn content(dataset: &str) -> &'static str {
    match dataset {
        "151" => "a header",
        "156" | "164" => "units",
        "15" | "2411" => "nodes",
        "18" | "2420" => "coordinate systems",
        "82" | "2431" => "trace lines",
        "2412" => "elements",
        "55" | "2414" => "results at nodes, such as mode shapes",
        _ => "data of another kind",
    }
}

/// Reads a header and as many values as it declares: writers pad the last line, and miscount the bytes of 58b.
fn function<'a>(lines: &mut Lines, big_endian: Option<bool>) -> Result<Function<'a>> {
    let first_line = lines.number + 1;
    let header: Vec<String> = lines.take(HEADER_LINES).map(|line| decode(line).into_owned()).collect();
    let [id, _, date, _, _, place, form, abscissa, ordinate, _, _] = &header[..] else { return Err(Error::cut()) };
    let wrong = |line: usize| Error::at(first_line + line, "this line of the header is not as dataset 58 has it");
    let integer = |line: &str, from, width| field(line, from, width).parse::<i64>().ok();
    let form: Option<Vec<f64>> = numbers(form.as_bytes()).take(5).collect();
    let Some(&[precision, count, spacing, _, step]) = form.as_deref() else { return Err(wrong(6)) };
    let (count, is_even, is_complex) = (count as usize, spacing == 1.0, precision > 4.0);
    let size = match precision {
        2.0 | 5.0 => 4,
        4.0 | 6.0 => 8,
        _ => return Err(wrong(6)),
    };
    let each = 1 + usize::from(is_complex) + usize::from(!is_even);
    let wanted = count.saturating_mul(each);

    let mut values = Vec::new();
    if let Some(is_big_endian) = big_endian {
        // Uneven times are stated to be single, and are written at the ordinates' precision too.
        if !is_even && size == 8 {
            return Err(Error::at(first_line + 6, "binary values of double precision at uneven steps are not read"));
        }
        let bytes = lines.rest.split_off(..wanted.saturating_mul(size)).ok_or_else(Error::cut)?;
        values = Scalar::new(Class::Float, size, is_big_endian).expect("floats have these sizes").all(bytes);
        // The closing mark follows at once, or after padding.
        let end = lines.rest.iter().position(|byte| !b"\0 \r\n".contains(byte)).unwrap_or(0);
        if !lines.rest[end..].starts_with(b"-1") {
            return Err(Error::at(
                first_line + 6,
                format!("the dataset does not end after the {count} values that it declares"),
            ));
        }
        lines.rest = &lines.rest[end..];
    }
    while values.len() < wanted {
        let line = lines.next().ok_or_else(Error::cut)?;
        if is_mark(line) {
            return Err(Error::at(
                lines.number,
                format!("the dataset ends after {} of {count} values", values.len() / each),
            ));
        }
        for value in numbers(line).take(wanted - values.len()) {
            values.push(value.ok_or_else(|| Error::at(lines.number, "the line holds something that is not a number"))?);
        }
    }

    let function = integer(place, 0, 5).ok_or_else(|| wrong(5))?;
    let unit = field(abscissa, 47, 20);
    let is_time = function == 1 || (function == 0 && (integer(abscissa, 0, 10) == Some(17) || unit == "s"));
    let seconds = match &*unit.trim_matches(['[', ']']).to_lowercase() {
        "ms" | "msec" => 1e-3,
        "us" | "µs" | "usec" => 1e-6,
        "min" => 60.0,
        _ => 1.0,
    };
    let (mut variable, mut times) =
        (Variable::numbers(("", ""), values.iter().skip(each - 1).step_by(each).copied().collect()), None);
    if !is_time || is_complex {
        let what = FUNCTIONS.get(function as usize).unwrap_or(&"a function of something other than time");
        variable = Variable::other(("", ""), vec![count], *what);
    } else if is_even {
        variable = variable.stepping(Some(step * seconds));
    } else {
        times = Some(values.iter().step_by(each).map(|time| time * seconds).collect());
    }
    variable.unit = field(ordinate, 47, 20);
    variable.start = Some(field(date, 0, 80)).filter(|date| !date.is_empty()).map(Start::Spelled);
    let node = match (integer(place, 41, 10), integer(place, 51, 4)) {
        (Some(node @ 1..), Some(direction @ (-6..=-1 | 1..=6))) => {
            format!(
                "{node}{}{}",
                if direction < 0 { '-' } else { '+' },
                DIRECTIONS[direction.unsigned_abs() as usize - 1]
            )
        }
        _ => String::new(),
    };
    Ok(Function { names: [node, field(place, 31, 10), field(id, 0, 80)], variable, times })
}
