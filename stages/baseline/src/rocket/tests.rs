use shmake_core::testing::Bench;

use super::*;

fn noise(name: &str, count: usize) -> Vec<f32> {
    let mut generator = Seed::new(0, 0, name).generator();
    (0..count).map(|_| generator.random_range(-1.0..1.0)).collect()
}

fn fitted(row: &[f32], samples: usize) -> Rocket {
    let channel = |_, channel: usize| row[channel * samples..][..samples].to_vec();
    Rocket::fit([1, row.len() / samples, samples], &channel, Seed::new(1, 0, ""), &Bench::default()).unwrap()
}

fn features(rocket: &Rocket, row: &[f32]) -> Vec<f32> {
    let mut out = vec![f32::NAN; Rocket::FEATURES];
    rocket.transform(row, &mut out);
    out
}

#[test]
fn features_are_shares_of_a_plain_convolution_with_the_papers_weights() {
    for (channels, samples) in [(1, 9), (2, 17), (1, 160), (11, 45), (3, 301)] {
        let (rocket, row) = (fitted(&noise("fit", channels * samples), samples), noise("row", channels * samples));
        let mut found = features(&rocket, &row).into_iter();
        for kernel in &rocket.kernels {
            let output = |t: usize| {
                let tap = |channel: usize, tap: usize| {
                    let at = (t + tap * kernel.dilation).checked_sub(4 * kernel.dilation).filter(|&at| at < samples);
                    let weight = if kernel.heavy.contains(&tap) { 2.0 } else { -1.0 };
                    weight * at.map_or(0.0, |at| f64::from(row[channel * samples + at]))
                };
                kernel.channels.iter().map(|&channel| (0..9).map(|at| tap(channel, at)).sum::<f64>()).sum::<f64>()
            };
            let outputs: Vec<f64> = kernel.outputs.clone().map(output).collect();
            for (&bias, share) in kernel.biases.iter().zip(&mut found) {
                let above = |margin| outputs.iter().filter(|&&y| y > 3.0 * f64::from(bias) + margin).count();
                let count = (share * outputs.len() as f32).round() as usize;
                assert!((above(1e-4)..=above(-1e-4)).contains(&count), "{channels} x {samples}: {kernel:?}");
            }
        }
        assert_eq!(found.len(), 0);
    }
}

#[test]
fn the_row_that_gave_the_biases_exceeds_them_in_the_share_of_their_quantiles() {
    let row = noise("row", 2 * 400);
    let rocket = fitted(&row, 400);
    let lengths = rocket.kernels.iter().flat_map(|kernel| vec![kernel.outputs.len(); kernel.biases.len()]);
    for ((share, length), feature) in features(&rocket, &row).into_iter().zip(lengths).zip(1..) {
        let quantile = (f64::from(feature) * (1.0 + 5f64.sqrt()) / 2.0).fract();
        assert!((f64::from(share) - (1.0 - quantile)).abs() <= 1.001 / length as f64);
    }
    assert_eq!(rocket.kernels.iter().filter(|kernel| kernel.outputs.len() == 400).count() * 2, rocket.kernels.len());
    assert_eq!([rocket.kernels[0].dilation, rocket.kernels.last().unwrap().dilation], [1, 49]);
}

#[test]
fn arrays_are_read_back_unless_they_do_not_fit_the_rows() {
    let rocket = fitted(&noise("row", 3 * 100), 100);
    let [table, biases] = rocket.to_arrays();
    assert_eq!(Rocket::from_arrays([&table, &biases], [3, 100]), Some(rocket));
    for shape in [[2, 100], [3, 90], [3, 0]] {
        assert_eq!(Rocket::from_arrays([&table, &biases], shape), None);
    }
    assert_eq!(Rocket::from_arrays([&table[Rocket::COLUMNS..], &biases], [3, 100]), None);
}
