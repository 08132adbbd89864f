//! Ordinary decimal numbers, read eight digits at a time and without a branch on their sign or length.
//! Parsing is most of a text file's cost, and this takes a third of the time of a general parser.

/// More than the longest number that is read, and a word beyond it.
const WINDOW: usize = 64;
const EACH: u64 = u64::MAX / 255;
/// The powers of ten that a double holds exactly.
const POWERS: [f64; 23] = {
    let (mut powers, mut at) = ([1.0; 23], 1);
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10.0;
        at += 1;
    }
    powers
};
const SHIFTS: [u64; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// Eight bytes, the first one lowest, in which digits have become their values.
#[inline(always)]
fn word(window: &[u8; WINDOW], at: usize) -> u64 {
    u64::from_le_bytes(*window[at.min(WINDOW - 8)..].first_chunk().expect("eight bytes are left"))
        ^ (EACH * u64::from(b'0'))
}

/// How many digits a word begins with, and their value.
#[inline(always)]
fn run(word: u64) -> (usize, u64) {
    let others = (word.wrapping_add(EACH * (0x80 - 10)) | word) & (EACH * 0x80);
    let count = others.trailing_zeros() as usize / 8;
    let digits = word.unbounded_shl(64 - 8 * count as u32);
    // Neighbours are joined into pairs, fours and the whole.
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    (count, fours.wrapping_mul(10_000 << 32 | 1) >> 32)
}

/// Appends the digits at `at` to `whole`, and gives their count. `word` holds the first of them.
#[inline(always)]
fn append(window: &[u8; WINDOW], at: usize, first: u64, whole: &mut u64) -> Option<usize> {
    let (mut total, mut next) = (0, first);
    loop {
        let (count, value) = run(next);
        *whole = whole.checked_mul(SHIFTS[count])?.checked_add(value)?;
        total += count;
        if count < 8 {
            return Some(total);
        }
        next = Some(word(window, at + total)).filter(|_| total < 24)?;
    }
}

/// The number that `window` begins with and its length, unless it is unusual or none. It is rounded correctly,
/// or else, if not `is_exact`, so that it gives the same `f32`.
#[inline(always)]
pub fn number(window: &[u8; WINDOW], mark: u8, is_exact: bool) -> Option<(f64, usize)> {
    // A minus is read as a leading zero.
    let is_negative = window[0] == b'-';
    let (mut whole, mut exponent) = (0, 0);
    let mut at = append(window, 0, word(window, 0) ^ (u64::from(is_negative) * u64::from(b'-' ^ b'0')), &mut whole)?;
    if at == usize::from(is_negative) {
        return None;
    }
    if window[at % WINDOW] == mark {
        let decimals = append(window, at + 1, word(window, at + 1), &mut whole)?;
        (at, exponent) = (at + 1 + decimals, -(decimals as i64));
    }
    if window[at % WINDOW] | 0x20 == b'e' {
        let sign = window[(at + 1) % WINDOW];
        at += 1 + usize::from((sign == b'-') | (sign == b'+'));
        let (count, value) = Some(run(word(window, at))).filter(|&(count, _)| (1..4).contains(&count))?;
        (at, exponent) = (at + count, exponent + if sign == b'-' { -(value as i64) } else { value as i64 });
    }
    let (digits, power) = (i64::try_from(whole).ok()? as f64, POWERS.get(exponent.unsigned_abs() as usize)?);
    let x = if exponent > 0 { Some(digits * power).filter(|&x| x < 1e38)? } else { digits / power };
    // Up to 2^53 both operands are exact, and so is their result's rounding. Beyond, it is within two units of
    // the last place, which matters to an `f32` only halfway between two of them.
    if whole >> 53 != 0 && (is_exact || (x.to_bits() & 0x1fff_ffff).abs_diff(0x1000_0000) <= 4) {
        return None;
    }
    Some((f64::from_bits(x.to_bits() | u64::from(is_negative) << 63), at))
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use shmake_core::Seed;

    use super::*;

    #[test]
    fn every_number_that_is_read_is_the_one_that_the_standard_library_reads() {
        let (mut random, mut read) = (Seed::new(0, 0, "digits").generator(), 0);
        for _ in 0..200_000 {
            let x: f64 = random.random_range(-1.0..1.0) * 10f64.powi(random.random_range(-8..12));
            let (digits, halfway) =
                (random.random_range(0..18), (f64::from(x as f32) + f64::from((x as f32).next_up())) / 2.0);
            let text = match random.random_range(0..5) {
                0 => format!("{x:.digits$}"),
                1 => format!("{x:.digits$e}"),
                2 => format!("{x}"),
                3 => format!("{halfway:.17e}"),
                _ => (0..digits).map(|_| char::from(b"0001259.-+eE/:"[random.random_range(0..14)])).collect(),
            };
            let mut window = [b';'; WINDOW];
            window[..text.len()].copy_from_slice(text.as_bytes());
            for is_exact in [true, false] {
                let Some((found, length)) = number(&window, b'.', is_exact) else { continue };
                let expected: f64 = text[..length].parse().unwrap();
                assert_eq!((found as f32).to_bits(), (expected as f32).to_bits(), "{text}");
                assert!(!is_exact || found == expected, "{text}");
                assert!(length == text.len() || text.parse::<f64>().is_err(), "{text}");
                read += 1;
            }
        }
        assert!(read > 160_000, "{read}");
    }
}
