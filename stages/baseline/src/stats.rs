/// How many features [`channel_stats`] makes of a channel.
pub const STATISTICS: usize = 4;

/// Writes each channel's mean, standard deviation, lowest and highest value. `row` is `[channel, sample]`.
pub fn channel_stats(row: &[f32], samples: usize, out: &mut [f32]) {
    for (x, out) in row.chunks_exact(samples).zip(out.as_chunks_mut::<STATISTICS>().0) {
        let mean = x.iter().map(|&x| f64::from(x)).sum::<f64>() / samples as f64;
        let (mut squares, mut low, mut high) = (0.0, x[0], x[0]);
        for &x in x {
            squares += (f64::from(x) - mean).powi(2);
            (low, high) = (if x < low { x } else { low }, if x > high { x } else { high });
        }
        let deviation = (squares / samples as f64).sqrt();
        // What rounding leaves of a mean that was removed would be scaled up to a feature.
        let mean = if mean.abs() < 1e-6 * deviation { 0.0 } else { mean };
        *out = [mean as f32, deviation as f32, low, high];
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn statistics_are_those_worked_out_by_hand() {
        let mut out = [0.0; 8];
        super::channel_stats(&[1.0, 5.0, 1.0, 5.0, 0.1, 0.2, -0.3, 0.0], 4, &mut out);
        assert_eq!(out, [3.0, 2.0, 1.0, 5.0, 0.0, 0.035f32.sqrt(), -0.3, 0.2]);
    }
}
