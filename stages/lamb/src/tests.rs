//! The solver against what physics demands. `tests/reference/waves.py` holds it against closed forms.

use std::f64::consts::TAU;

use shmake_core::testing::{Bench, stage};

use crate::simulate::SimulateLamb;

const RATE: f64 = 5e6;
const OPEN: &str = "plate: {size: [1, 1], thickness: 0.002, edges: absorbing}";

fn study(fields: &str) -> String {
    let burst = if fields.contains("burst") { "" } else { "burst: {frequency: 150e3}, " };
    format!("{{{burst}rate: {RATE}, {fields}}}")
}

/// `[record, path, sample]`; the intact plate comes first.
fn simulate(fields: &str) -> Vec<Vec<Vec<f32>>> {
    let bench = Bench::default();
    let output = bench.run(&*stage::<SimulateLamb>(&study(fields)).unwrap(), &[]).unwrap();
    let paths = |_, part: shmake_data::Part| Ok(part.rows[0].channels(&part.layout).map(<[f32]>::to_vec).collect());
    bench.input(output).data.map_parts(&bench, paths).unwrap()
}

fn norm(x: impl IntoIterator<Item = f32>) -> f64 {
    x.into_iter().map(|x| f64::from(x).powi(2)).sum::<f64>().sqrt()
}

/// Their difference, as a share of the second.
fn gap(a: &[f32], b: &[f32]) -> f64 {
    norm(a.iter().zip(b).map(|(a, b)| a - b)) / norm(b.iter().copied())
}

/// When the energy at 150 kHz arrives: the slope of the spectrum's phase there.
fn arrival(x: &[f32]) -> f64 {
    let phase = |frequency: f64| {
        let turn = |at: usize| TAU * frequency * at as f64 / RATE;
        let part =
            |wave: fn(f64) -> f64| x.iter().enumerate().map(|(at, &x)| f64::from(x) * wave(turn(at))).sum::<f64>();
        part(f64::sin).atan2(part(f64::cos))
    };
    (phase(151e3) - phase(149e3)).rem_euclid(TAU) / (TAU * 2e3)
}

#[test]
fn bursts_arrive_at_the_group_speeds_of_rayleigh_and_lamb() {
    // Along the grid and across it, 60 and 140 mm from the actuator.
    let sensors = "sensors: [[0, 0], [0.06, 0], [0.14, 0], [0.036, 0.048], [0.084, 0.112]]";
    for (mode, exact) in [("s0", 5276.0), ("a0", 2580.0)] {
        let paths = simulate(&format!("{OPEN}, {sensors}, modes: {mode}, duration: 120e-6")).remove(0);
        for [near, far] in [[0, 1], [2, 3]] {
            let speed = 0.08 / (arrival(&paths[far]) - arrival(&paths[near]));
            println!("{mode}: {speed:.0} m/s");
            assert!((speed / exact - 1.0).abs() < 0.02, "{mode} travels at {speed} m/s");
        }
    }
}

#[test]
fn a_path_and_its_reverse_agree_among_echoes_and_a_crack() {
    let run = |sensors: &str| {
        let plate = "plate: {size: [0.12, 0.09], thickness: 0.002}, cracks: {length: 0.02, angle: 25, x: 0.007}";
        simulate(&format!("{plate}, sensors: [{sensors}], duration: 150e-6")).remove(1).remove(0)
    };
    let difference = gap(&run("[-0.04, 0.0113], [0.0317, -0.02]"), &run("[0.0317, -0.02], [-0.04, 0.0113]"));
    println!("{difference:e}");
    assert!(difference < 1e-4);
}

#[test]
fn absorbing_edges_act_like_a_plate_too_large_for_echoes() {
    // Sensors on a line are the hardest case: their waves graze the rim.
    for sensors in ["{radius: 0.05, count: 4}", "[[0, 0], [0.14, 0]]"] {
        for (mode, grid) in [("s0", 0.0015), ("a0", 0.00085)] {
            let rest = format!("sensors: {sensors}, modes: {mode}, duration: 120e-6, grid: {grid}");
            let wide = simulate(&format!("plate: {{size: [1, 1], thickness: 0.002}}, {rest}"));
            let difference = gap(&simulate(&format!("{OPEN}, {rest}"))[0].concat(), &wide[0].concat());
            println!("{mode} {sensors}: {difference:e}");
            assert!(difference < 0.01, "{mode} is off by {difference} for {sensors}");
        }
    }
}

#[test]
fn a_crack_across_the_whole_plate_is_a_free_edge() {
    let run = |width: f64, fields: &str| {
        simulate(&format!("plate: {{size: [{width}, 0.1], thickness: 0.002}}, duration: 90e-6, grid: 0.0005, {fields}"))
    };
    // The left half of the first plate is the second.
    let cut = run(0.16, "sensors: [[-0.05, 0.01], [-0.02, -0.02], [0.04, 0]], cracks: {length: 0.1}");
    let half = run(0.08, "sensors: [[-0.01, 0.01], [0.02, -0.02]]");
    assert!(gap(&cut[1][0], &half[0][0]) < 1e-3 && gap(&cut[0][0], &half[0][0]) > 0.3);
    assert!(norm(cut[1][1].iter().copied()) == 0.0 && norm(cut[0][1].iter().copied()) > 0.0);
}

#[test]
fn a_crack_scatters_alike_at_any_angle_to_the_grid_and_on_a_finer_one() {
    let scattered = |angle: f64, grid: f64| {
        let (sin, cos) = angle.to_radians().sin_cos();
        let [x, y] = [0.03 * cos, 0.03 * sin];
        let turned = format!("sensors: [[{x}, {y}], [{}, {}]], cracks: {{length: 0.015, angle: {angle}}}", -x, -y);
        let records = simulate(&format!("{OPEN}, {turned}, duration: 70e-6, grid: {grid}"));
        gap(&records[1][0], &records[0][0])
    };
    let fine = scattered(0.0, 0.00025);
    assert!(fine > 0.3);
    for angle in [0.0, 11.25, 30.0, 45.0, 90.0] {
        let share = scattered(angle, 0.0005) / fine;
        println!("{angle}: {share}");
        assert!((share - 1.0).abs() < 0.02, "{share} times as much at {angle} degrees");
    }
}

#[test]
fn a_long_record_between_free_edges_stays_bounded() {
    let plate = "plate: {size: [0.04, 0.03], thickness: 0.002}, cracks: {length: 0.012, angle: 37}";
    let records = simulate(&format!("{plate}, sensors: [[-0.013, 0], [0.012, 0.004]], duration: 4e-3"));
    let [early, late] = [1000..6000, 15_000..20_000].map(|samples| norm(records[1][0][samples].iter().copied()));
    assert!((0.7..1.4).contains(&(late / early)), "{early} became {late}");
}

#[test]
fn noise_and_temperature_are_drawn_for_each_record() {
    let run = |fields: &str| {
        let far = "cracks: {length: 0.01, x: 0.4}, plate: {size: [1, 1], thickness: 0.002}";
        simulate(&format!("{far}, sensors: [[0, 0], [0.03, 0]], duration: 60e-6, modes: s0, {fields}"))
    };
    let (clean, noisy, warm) = (run("noise: 0"), run("noise: 0.01"), run("scatter: {temperature: 20}"));
    assert_eq!(clean[0], clean[1], "the crack is too far off to be heard");
    let rms = gap(&noisy[0][0], &clean[0][0]) * norm(clean[0][0].iter().copied()) / 300f64.sqrt();
    assert!((rms / 0.01 - 1.0).abs() < 0.15 && noisy[0] != noisy[1]);
    assert!((1e-4..0.2).contains(&gap(&warm[0][0], &warm[1][0])));
}

#[test]
fn slips_say_what_to_change() {
    let pair = "sensors: [[-0.05, 0], [0.05, 0]], duration: 1e-4";
    for (fields, expected) in [
        (
            format!("{OPEN}, {pair}, grid: 0.001"),
            "too coarse for the shortest wave, of 0.01 m; set `grid` to at most 0.00085",
        ),
        (
            format!("{OPEN}, {pair}, grid: 0.0005, cracks: {{length: 0.001}}"),
            "the shortest crack, of 0.001 m; set `grid` to at most 0.00025",
        ),
        (
            format!("{OPEN}, sensors: [[0, 0], [0.1, 0.499]], duration: 1e-4"),
            "sensor 2 at [0.1000, 0.4990] is off the plate",
        ),
        (format!("{OPEN}, sensors: [[0, 0], [0.004, 0]], duration: 1e-4"), "sensors 1 and 2 lie on each other"),
        (format!("{OPEN}, {pair}, cracks: {{length: 20}}"), "a tip of the crack `l20_a0_x0_y0` is off the plate"),
        (format!("{OPEN}, {pair}, cracks: {{length: 0.1, angle: 90}}"), "touches sensor 1"),
        (format!("{OPEN}, {pair}, cracks: {{length: 0.01, angle: [-90, 90]}}"), "twice"),
        (format!("{OPEN}, sensors: [[0, 0], [0.3, 0]], duration: 5e-5"), "takes 9.00e-5 s to pass the furthest sensor"),
        (format!("plate: {{size: [1, 1], thickness: 0.002, density: 7.85}}, {pair}"), "`density` in kg/m³"),
        (format!("{OPEN}, {pair}, burst: {{frequency: 1e6}}"), "set `burst.frequency` to at most 430000 Hz"),
        (format!("{OPEN}, sensors: [[0, 0], [0.1, 0]], duration: 100"), "time steps, and the limit is 1.0e6; lower it"),
        (format!("{OPEN}, {pair}, grid: 1e-5"), "cells, and the limit is 2.5e7"),
    ] {
        let found = stage::<SimulateLamb>(&study(&fields)).err().unwrap_or_default();
        assert!(found.contains(expected), "{fields}: {found}");
    }
}
