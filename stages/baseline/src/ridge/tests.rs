use rand::RngExt;
use shmake_core::Seed;
use shmake_core::testing::Bench;

use super::*;

/// Features of many sizes and offsets, and two outputs that follow the first feature by `signal`, in noise.
fn examples(training: usize, width: usize, signal: f32) -> Examples {
    let mut generator = Seed::new(0, 0, "ridge").generator();
    let mut examples = Examples { features: Vec::new(), width, wanted: Vec::new(), outputs: 2, training };
    for _ in 0..training + 40 {
        let row: Vec<f32> = (0..width).map(|_| generator.random_range(-1.0..1.0)).collect();
        examples.wanted.extend([3.0, -1.0].map(|mean| mean + signal * row[0] + generator.random_range(-0.1..0.1)));
        examples.features.extend(row.iter().enumerate().map(|(at, x)| (x + 2.0) * (1 + at % 7) as f32));
    }
    examples
}

#[test]
fn weights_meet_the_normal_equations_with_few_and_with_many_features() {
    for (rows, width) in [(30, 5), (30, 30), (31, 30), (20, 90), (600, 300), (300, 600)] {
        let trials = [Vec::from_iter(0..5), Vec::from_iter(rows..rows + 40)];
        let (linear, penalty) = Linear::ridge(examples(rows, width, 1.0), &trials, false, &Bench::default()).unwrap();
        let data = examples(rows, width, 1.0);
        let miss = |row: usize| f64::from(data.wanted[2 * row + 1] - linear.apply(data.row(row)).nth(1).unwrap());
        let misses: Vec<f64> = (0..rows).map(miss).collect();
        assert!(misses.iter().sum::<f64>().abs() < 1e-3, "the intercept has no penalty");
        // At the minimum, the slope of the squared error cancels that of the penalty.
        for feature in 0..width {
            let centred = |row: usize| f64::from(data.row(row)[feature] - linear.offset[feature]);
            let variance = (0..rows).map(|row| centred(row).powi(2)).sum::<f64>() / rows as f64;
            let slope: f64 = (0..rows).map(|row| centred(row) * misses[row]).sum();
            let held = penalty * variance * f64::from(linear.weights[width + feature]);
            assert!((slope - held).abs() < 1e-3 * (1.0 + held.abs()), "{rows} x {width}: {slope} against {held}");
        }
    }
}

#[test]
fn a_trial_scores_like_a_fit_that_never_had_its_rows() {
    for (rows, width) in [(60, 8), (40, 100)] {
        let (cx, left_out) = (Bench::default(), Vec::from_iter(rows - 10..rows));
        let scores = |training: usize| {
            let data = Examples { training, ..examples(rows, width, 1.0) };
            let systems = Systems::new(&data, &[0.0; 2], &cx).unwrap();
            let mut system = systems.without(&left_out, &cx).unwrap();
            systems.reader(&system, &left_out) * system.solve(50.0).unwrap()
        };
        assert!((scores(rows) - scores(rows - 10)).norm_max() < 1e-3);
    }
}

#[test]
fn noise_gets_a_larger_penalty_than_signal() {
    let penalty = |signal| {
        let trials = Vec::from_iter((0..5).map(|first| (first..100).step_by(5).collect()));
        Linear::ridge(examples(100, 20, signal), &trials, false, &Bench::default()).unwrap().1
    };
    assert!(penalty(0.0) >= 200.0 && penalty(5.0) <= 2.0, "{} and {}", penalty(0.0), penalty(5.0));
}

#[test]
fn probabilities_are_as_sure_as_the_trials_were_right() {
    // Scores that differ by 1 and are right four times in five.
    let wanted = (0..1000).flat_map(|row| if row % 5 == 0 { [0.0, 1.0] } else { [1.0, 0.0] }).collect();
    let factor = Tried { scores: [1.0, 0.0].repeat(1000), wanted, failed: false }.sharpness(2);
    assert!((1.0 / (1.0 + (-factor).exp()) - 0.8).abs() < 0.02);
}
