use rand::RngExt;
use shmake_core::Seed;
use shmake_core::testing::{Bench, record, stage};

use super::*;

fn noise(channel: usize, samples: usize) -> Vec<f32> {
    let mut generator = Seed::new(0, 0, "fdd").with_number(channel).generator();
    (0..samples).map(|_| generator.random_range(-1.0..1.0)).collect()
}

fn spectra(yaml: &str, channels: &[Vec<f32>]) -> Vec<Vec<f32>> {
    let part = Bench::default().map(&*stage::<Fdd>(yaml).unwrap(), record("a", 50.0, &[], channels)).unwrap();
    part.rows[0].channels(&part.layout).map(<[f32]>::to_vec).collect()
}

fn assert_close(found: &[f32], expected: impl IntoIterator<Item = f32>) {
    let expected: Vec<f32> = expected.into_iter().collect();
    assert_eq!(found.len(), expected.len());
    let floor = 1e-9 * expected.iter().copied().fold(0.0, f32::max);
    for (line, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!((found - expected).abs() <= 1e-4 * expected + floor, "line {line}: {found} is not {expected}");
    }
}

#[test]
fn the_density_integrates_to_the_variance_for_even_and_odd_lengths() {
    for samples in [64, 65] {
        let x: Vec<f32> = noise(0, samples).iter().map(|x| x + 1000.0).collect();
        let density = &spectra(&format!("{{segment: {samples}, window: boxcar}}"), std::slice::from_ref(&x))[0];
        let variance = crate::measure::rms_about(&x, crate::measure::mean(&x)).powi(2) as f32;
        assert_close(&[density.iter().sum::<f32>() * 50.0 / samples as f32], [variance]);
    }
}

#[test]
fn singular_values_are_sorted_and_sum_to_the_channels_densities() {
    // More segments than channels, in two batches; then fewer.
    for (channels, samples) in [(7, 800), (40, 100), (3, 100), (2, 100)] {
        let channels: Vec<Vec<f32>> = (0..channels).map(|channel| noise(channel, samples)).collect();
        let all = spectra(&format!("{{segment: 40, singular_values: {}}}", channels.len()), &channels);
        let alone: Vec<_> = channels.chunks(1).map(|channel| spectra("{segment: 40}", channel).remove(0)).collect();
        let total =
            |spectra: &[Vec<f32>]| (0..21).map(|line| spectra.iter().map(|x| x[line]).sum()).collect::<Vec<f32>>();
        assert_close(&total(&all), total(&alone));
        assert!((0..21).all(|line| all.is_sorted_by(|a, b| a[line] >= b[line])));
        assert_close(&spectra("{segment: 40}", &channels)[0], all[0].clone());
    }
}

#[test]
fn dead_and_equal_channels_give_a_result() {
    let (x, dead) = (noise(0, 400), vec![3.0; 400]);
    let alone = spectra("{segment: 32}", std::slice::from_ref(&x)).remove(0);
    let both = spectra("{segment: 32, singular_values: 2}", &[x.clone(), dead.clone(), x.clone(), x]);
    assert_close(&both[0], alone.iter().map(|density| 3.0 * density));
    assert!(both[1].iter().zip(&both[0]).all(|(second, first)| (0.0..1e-12 * first).contains(second)));
    assert_eq!(spectra("{segment: 32}", &[dead.clone(), dead]), [vec![0.0; 17]]);
}

#[test]
fn the_size_of_the_unit_does_not_matter() {
    let channels = [noise(0, 200), noise(1, 200), noise(2, 200)];
    let plain = spectra("{segment: 16}", &channels).remove(0);
    for factor in [1e-15f32, 1e17] {
        let scaled = channels.clone().map(|x| x.iter().map(|x| x * factor).collect());
        assert_close(&spectra("{segment: 16}", &scaled)[0], plain.iter().map(|density| density * factor * factor));
    }
}

#[test]
fn a_band_keeps_its_ends() {
    let channels = [noise(0, 300), noise(1, 300)];
    let fdd = stage::<Fdd>("{segment: 100, band: [1.5, 20]}").unwrap();
    let part = Bench::default().map(&*fdd, record("a", 50.0, &[], &channels)).unwrap();
    assert_eq!(part.layout.axis, Axis::Frequency { first: 1.5, step: 0.5 });
    assert_eq!(part.rows[0].values, spectra("{segment: 100}", &channels)[0][3..=40]);
}

#[test]
fn a_single_segment_is_pointed_out() {
    let bench = Bench::default();
    bench.map(&*stage::<Fdd>("{segment: 50}").unwrap(), record("a", 1.0, &[], &[noise(0, 70), noise(1, 70)])).unwrap();
    assert!(bench.cautions.lock().unwrap()[0].contains("single segment"));
}
