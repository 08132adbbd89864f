//! WAV, also as RIFX, RF64 and Broadcast Wave. Integers are scaled so that full scale is -1 to 1.

use crate::cursor::Cursor;
use crate::numbers::{Class, Scalar};
use crate::{Error, Kind, Numbers, Result, Start, Values, Variable};

const INTEGER: usize = 1;
const FLOAT: usize = 3;
const EXTENSIBLE: usize = 0xfffe;
/// Stands for a size that is in the `ds64` chunk, or that a writer to a pipe could not know.
const UNKNOWN_SIZE: usize = 0xffff_ffff;

pub fn read(bytes: &[u8]) -> Result<Vec<Variable<'_>>> {
    let mut file = Cursor { rest: bytes, is_big_endian: bytes.starts_with(b"RIFX") };
    let head = file.take(12)?;
    if !matches!(&head[..4], b"RIFF" | b"RIFX" | b"RF64" | b"BW64") || &head[8..] != b"WAVE" {
        return Err(Error::damaged("it does not begin like a WAV file"));
    }
    let (mut format, mut long_size, mut start) = (None, None, None);
    let data = loop {
        let (id, size) = (file.take(4)?, file.uint(4)?);
        if id == b"data" {
            break file.take(if size == UNKNOWN_SIZE { long_size.unwrap_or(file.rest.len()) } else { size })?;
        }
        let mut chunk = file.part(size)?;
        file.take(size % 2)?;
        match id {
            b"fmt " => format = Some(chunk),
            b"ds64" => long_size = Some(chunk.take(8).and_then(|_| chunk.uint(8))?),
            b"bext" => {
                let spelled = |from, to| str::from_utf8(chunk.rest.get(from..to)?).ok();
                let date = spelled(320, 330).filter(|date| date.starts_with(['1', '2']));
                start = date.zip(spelled(330, 338)).map(|(date, time)| format!("{} {time}", date.replace(':', "-")));
            }
            _ => {}
        }
    };

    let mut format = format.ok_or_else(|| Error::damaged("no `fmt` chunk comes before the samples"))?;
    let (mut coding, channels, rate) = (format.uint(2)?, format.uint(2)?, format.uint(4)?);
    let frame = format.take(4).and_then(|_| format.uint(2))?;
    if coding == EXTENSIBLE {
        coding = format.take(10).and_then(|_| format.uint(4))?;
    }
    if channels == 0 || rate == 0 || !frame.is_multiple_of(channels) {
        return Err(Error::damaged("its `fmt` chunk makes no sense"));
    }
    let size = frame / channels;
    let class = match coding {
        INTEGER => Some(if size == 1 { Class::Unsigned } else { Class::Signed }),
        FLOAT => Some(Class::Float),
        _ => None,
    };
    let scalar = class.and_then(|class| Scalar::new(class, size, file.is_big_endian)).ok_or_else(|| {
        Error::new(format!("the samples are compressed (WAV format {coding}), and only integers and floats are read"))
    })?;
    if !data.len().is_multiple_of(frame) {
        return Err(Error::cut());
    }
    let mut samples = Variable::new(("", ""), vec![data.len() / frame, channels], Kind::Numbers, move || {
        if coding == FLOAT {
            return Ok(Values::Numbers(Numbers::Stored(data.into(), scalar)));
        }
        // Samples of fewer bits than their bytes hold are aligned to the top, and single bytes are unsigned.
        let (mut scaled, full, zero) = (Vec::new(), 2f64.powi(8 * size as i32 - 1), f64::from(size == 1));
        scalar.extend(&mut scaled, data, size, data.len() / size, |x| x / full - zero);
        Ok(scaled.into())
    });
    (samples.rate, samples.start) = (Some(rate as f64), start.map(Start::Spelled));
    Ok(vec![samples])
}
