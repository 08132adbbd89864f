//! Figures that describe a run of samples. Sums are in double precision and in a fixed order.

/// The mean of `term` over `x`, summed in lanes so that it vectorises.
pub fn average(x: &[f32], term: impl Fn(f64) -> f64) -> f64 {
    let (chunks, rest) = x.as_chunks::<16>();
    let mut lanes = [0.0; 16];
    for chunk in chunks {
        for (lane, &x) in lanes.iter_mut().zip(chunk) {
            *lane += term(x.into());
        }
    }
    lanes.into_iter().chain(rest.iter().map(|&x| term(x.into()))).sum::<f64>() / x.len() as f64
}

pub fn mean(x: &[f32]) -> f64 {
    average(x, |x| x)
}

/// The root of the mean squared distance from `centre`.
pub fn rms_about(x: &[f32], centre: f64) -> f64 {
    average(x, |x| (x - centre) * (x - centre)).sqrt()
}

/// The smallest and the largest value.
pub fn extremes(x: &[f32]) -> (f32, f32) {
    let (mut low, mut high) = ([f32::INFINITY; 16], [f32::NEG_INFINITY; 16]);
    let mut take = |chunk: &[f32]| {
        for ((low, high), &x) in low.iter_mut().zip(&mut high).zip(chunk) {
            *low = if x < *low { x } else { *low };
            *high = if x > *high { x } else { *high };
        }
    };
    let (chunks, rest) = x.as_chunks::<16>();
    chunks.iter().for_each(|chunk| take(chunk));
    take(rest);
    (low.into_iter().fold(f32::INFINITY, f32::min), high.into_iter().fold(f32::NEG_INFINITY, f32::max))
}

/// The largest magnitude.
pub fn peak(x: &[f32]) -> f32 {
    let (low, high) = extremes(x);
    high.max(-low)
}

/// The middle value; the upper of the two if the count is even.
pub fn median(x: &[f32]) -> f32 {
    *x.to_vec().select_nth_unstable_by(x.len() / 2, f32::total_cmp).1
}
