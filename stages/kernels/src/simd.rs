//! The instruction set that kernels run on.

use std::sync::LazyLock;

use fearless_simd::{Level, Simd, SimdBase, f32x16};

/// The variable that caps the instruction set: `avx2` or `baseline`.
pub const CAP_VARIABLE: &str = "SHMAKE_SIMD";

/// Floats in a cache line, the unit to which rows are padded.
pub(crate) const LANES: usize = 16;

/// One cache line of floats.
pub(crate) type Line = [f32; LANES];

static LEVEL: LazyLock<Result<Level, String>> = LazyLock::new(|| {
    let best = Level::new();
    match std::env::var(CAP_VARIABLE).unwrap_or_default().as_str() {
        "" => Ok(best),
        #[cfg(target_arch = "x86_64")]
        "avx2" => Ok(best.as_avx2().map_or(best, Level::Avx2)),
        "baseline" => Ok(Level::baseline()),
        other => Err(other.to_owned()),
    }
});

/// The best instruction set of this processor, capped by [`CAP_VARIABLE`].
pub fn level() -> Level {
    LEVEL.as_ref().map_or_else(|_| Level::new(), |level| *level)
}

/// The value of [`CAP_VARIABLE`] if it names no instruction set.
pub fn unknown_cap() -> Option<&'static str> {
    LEVEL.as_ref().err().map(String::as_str)
}

/// Runs an expression compiled for the instruction set in use. Whatever it calls on vectors must
/// be `#[inline(always)]`, or it is compiled for the baseline.
macro_rules! vectorised {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!($crate::simd::level(), $simd => $body)
    };
}
pub(crate) use vectorised;

/// `count` rounded up to whole native vectors.
pub(crate) fn whole_vectors(count: usize) -> usize {
    fn lanes<S: Simd>(_: S) -> usize {
        S::f32s::LEN
    }
    count.next_multiple_of(vectorised!(simd => lanes(simd)))
}

#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, line: &Line) -> f32x16<S> {
    f32x16::load_array_ref(simd, line)
}

#[inline(always)]
pub(crate) fn splat<S: Simd>(simd: S, value: f32) -> f32x16<S> {
    f32x16::splat(simd, value)
}

/// The cache line's worth of floats from `start` on, which need not be aligned.
#[inline(always)]
pub(crate) fn load_at<S: Simd>(simd: S, values: &[f32], start: usize) -> f32x16<S> {
    f32x16::from_slice(simd, &values[start..start + LANES])
}

/// Whether the instruction set has 32 vector registers; the others have 16.
#[inline(always)]
pub(crate) const fn has_32_registers<S: Simd>() -> bool {
    S::f32s::LEN == 16 || cfg!(target_arch = "aarch64")
}

/// Reads one native vector.
///
/// # Safety
/// `from` must be valid for reading `S::f32s::LEN` floats.
#[inline(always)]
pub(crate) unsafe fn read<S: Simd>(simd: S, from: *const f32) -> S::f32s {
    // SAFETY: the caller vouches for the range.
    S::f32s::from_slice(simd, unsafe { std::slice::from_raw_parts(from, S::f32s::LEN) })
}
