//! Ordinary decimal numbers, converted side by side: each is a few 64-bit words of text, and one loop without
//! branches, which the compiler vectorises, turns them all into values.

use std::sync::LazyLock;

/// How many numbers are converted at once.
pub const BATCH: usize = 64;
const EACH: u64 = u64::MAX / 255;
/// A number may be divided by the powers of ten from `-BEYOND` on, which keeps every one within `f32`.
const BEYOND: u64 = 6;
/// The last stands for what is not an ordinary number.
static POWERS: LazyLock<[f64; 64]> = LazyLock::new(|| {
    let power = |at: usize| format!("1e{}", at as i64 - BEYOND as i64).parse().expect("it is a number");
    std::array::from_fn(|at| if at < 63 { power(at) } else { f64::NAN })
});

/// Converts the numbers `bytes[starts[n]..ends[n]]`. Each value is NaN, for the caller to read in another way, or
/// else rounds to the right `f32`, and is itself rounded correctly if `is_exact`.
#[inline(always)]
pub fn convert(
    bytes: &[u8],
    starts: &[usize; BATCH],
    ends: &[usize; BATCH],
    mark: u8,
    is_exact: bool,
    values: &mut [f64; BATCH],
) {
    match starts.iter().zip(ends).fold(0, |longest, (start, end)| (end - start).max(longest)) {
        0..=8 => convert_words::<1>(bytes, starts, ends, mark, is_exact, values),
        9..=16 => convert_words::<2>(bytes, starts, ends, mark, is_exact, values),
        17..=24 => convert_words::<3>(bytes, starts, ends, mark, is_exact, values),
        _ => convert_words::<4>(bytes, starts, ends, mark, is_exact, values),
    }
}

/// All ones if `holds`.
#[inline(always)]
fn mask(holds: bool) -> u64 {
    u64::from(holds).wrapping_neg()
}

/// The top bit of each byte that is above 9.
#[inline(always)]
fn others(word: u64) -> u64 {
    (word.wrapping_add(EACH * (0x80 - 10)) | word) & (EACH * 0x80)
}

#[inline(always)]
fn convert_words<const N: usize>(
    bytes: &[u8],
    starts: &[usize; BATCH],
    ends: &[usize; BATCH],
    mark: u8,
    is_exact: bool,
    values: &mut [f64; BATCH],
) {
    // Word 0 is a number's last eight bytes, with the very last one highest.
    let mut words = [[0; BATCH]; N];
    let Some(last_start) = bytes.len().checked_sub(8 * N) else { return values.fill(f64::NAN) };
    for n in 0..BATCH {
        let text = &bytes[ends[n].wrapping_sub(8 * N).min(last_start)..][..8 * N];
        for (word, eight) in words.iter_mut().zip(text.as_chunks().0.iter().rev()) {
            word[n] = u64::from_le_bytes(*eight);
        }
    }
    let mut powers = [0; BATCH];
    for n in 0..BATCH {
        let (span, last) = ((ends[n] - starts[n]) as i64, words[0][n]);
        let first = (0..N).fold(0, |first, at| first | words[at][n] & mask((span - 1) >> 3 == at as i64));
        let first = first >> ((-8 * span) & 63) & 0xff;
        let is_negative = first == u64::from(b'-');
        let has_sign = is_negative | (first == u64::from(b'+'));
        let length = span - i64::from(has_sign);

        // An exponent such as `e-05` is shifted out.
        let (tail, exponent) = (last >> 32 & 0xffff | 0x20, last >> 48 ^ 0x3030);
        let is_small = tail == u64::from(u16::from_le_bytes(*b"e-"));
        let has_exponent =
            mask((is_small | (tail == u64::from(u16::from_le_bytes(*b"e+")))) & (others(exponent) == 0) & (length > 4));
        let exponent = (10 * (exponent & 0xff) + (exponent >> 8)) & has_exponent;
        let length = length - (4 & has_exponent) as i64;
        let mut digits = [0; N];
        for at in 0..N {
            let shifted = words[at][n] << 32 | if at + 1 < N { words[at + 1][n] >> 32 } else { 0 };
            let kept = u64::MAX.unbounded_shl((64 - 8 * (length - 8 * at as i64).clamp(0, 8)) as u32);
            digits[at] = ((shifted & has_exponent | words[at][n] & !has_exponent) ^ (EACH * 0x30)) & kept;
        }

        // The digits before the mark close up to those after it.
        let (mut seen, mut flaws, mut decimals, mut whole) = (0, 0, 0, 0.0);
        for at in 0..N {
            let (word, odd) = (digits[at], others(digits[at]));
            let odd_bytes = (odd << 1).wrapping_sub(odd >> 7);
            flaws |= (word ^ (EACH * u64::from(mark ^ 0x30))) & odd_bytes | odd & (odd.wrapping_sub(1) | seen);
            let moved = seen | (odd << 1).wrapping_sub(1) & mask(odd != 0);
            seen |= mask(odd != 0);
            decimals += u64::from((!moved).count_ones()) / 8;
            let word = word & !moved | (word << 8 | if at + 1 < N { digits[at + 1] >> 56 } else { 0 }) & moved;
            // Neighbours are joined into pairs, fours and eights.
            let pairs = word.wrapping_mul(10).wrapping_add(word >> 8) & 0x00ff_00ff_00ff_00ff;
            let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
            let eight = (fours & 0xffff) * 10_000 + (fours >> 32);
            // This is `eight as f64`, which AVX2 lacks.
            whole += (f64::from_bits(eight | 0x433 << 52) - (1u64 << 52) as f64) * [1.0, 1e8, 1e16, 1e24][at];
        }
        let power =
            (BEYOND + (decimals & seen)).wrapping_add(if is_small { exponent } else { exponent.wrapping_neg() });
        // If both are exact, so that the power is from 0 to 22, their quotient is rounded correctly.
        let is_inexact = is_exact & ((whole > 9e15) | (power.wrapping_sub(BEYOND) > 22));
        let is_flawed =
            (flaws != 0) | (length <= (seen & 1) as i64) | (span > 8 * N as i64) | (ends[n] < 8 * N) | is_inexact;
        powers[n] = (power | mask(is_flawed)).min(63);
        values[n] = f64::from_bits(whole.to_bits() | u64::from(is_negative) << 63);
    }
    let table = &*POWERS;
    // Most columns have one power throughout.
    let mut divisors = [table[powers[0] as usize % 64]; BATCH];
    if powers.iter().fold(false, |any, &power| any | (power != powers[0])) {
        divisors.iter_mut().zip(&powers).for_each(|(divisor, &power)| *divisor = table[power as usize % 64]);
    }
    for (value, divisor) in values.iter_mut().zip(&divisors) {
        // An error of a few units in the last place matters to an `f32` only near halfway between two, or if tiny.
        let x = *value / divisor;
        let is_clear = (x.to_bits().wrapping_add(0x1000_0020) & 0x1fff_ffff > 64) & ((x == 0.0) | (x.abs() > 1e-37));
        *value = if is_exact | is_clear { x } else { f64::NAN };
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use shmake_core::Seed;

    use super::*;

    #[test]
    fn every_number_that_is_converted_is_the_one_that_the_standard_library_reads() {
        let (mut random, mut converted) = (Seed::new(0, 0, "digits").generator(), 0);
        for batch in 0..3000 {
            let texts: [String; BATCH] = std::array::from_fn(|_| {
                let x: f64 =
                    random.random_range(-1.0..1.0) * 10f64.powi(random.random_range(-45..20) / (1 + batch % 9));
                let halfway = (f64::from(x as f32) + f64::from((x as f32).next_up())) / 2.0;
                let digits = random.random_range(0..=batch as usize % 30);
                let text = match batch / 30 % 4 {
                    0 => format!("{x:.digits$}"),
                    1 => format!("{x:+.digits$e}"),
                    2 => format!("{halfway:.17e}"),
                    _ => {
                        return (0..digits)
                            .map(|_| char::from(b"0000112599.-+eE/:"[random.random_range(0..17)]))
                            .collect();
                    }
                };
                text.split_once('e')
                    .map_or(text.clone(), |(front, back)| format!("{front}e{:+03}", back.parse::<i32>().unwrap()))
            });
            let mut line = "9".repeat(batch as usize % 40);
            let ends = texts.each_ref().map(|text| {
                line += text;
                line.len()
            });
            let starts = std::array::from_fn(|n| ends[n] - texts[n].len());
            for is_exact in [true, false] {
                let mut values = [0.0; BATCH];
                convert(line.as_bytes(), &starts, &ends, b'.', is_exact, &mut values);
                for (text, found) in texts.iter().zip(values).filter(|(_, found)| !found.is_nan()) {
                    let expected: f64 = text.parse().expect(text);
                    assert!((expected as f32).is_finite() && (!is_exact || found == expected), "{text}");
                    assert_eq!((found as f32).to_bits(), (expected as f32).to_bits(), "{text}");
                    converted += 1;
                }
            }
        }
        assert!(converted > 100_000, "{converted}");
    }
}
