use std::f64::consts::TAU;

use rand::RngExt;
use rand_distr::StandardNormal;
use shmake_core::testing::{Bench, record, stage, table};
use shmake_core::{Extra, Main, Output, Seed};
use shmake_data::{Part, Table};
use shmake_eigen::c64;

use crate::modal::Modal;
use crate::mode::{mac, mpc, upright};
use crate::track::Track;

const RATE: f64 = 20.0;
const METHODS: [&str; 2] = ["efdd", "ssi-cov"];

/// A frequency, a damping ratio and a shape.
type Truth = (f64, f64, [f64; 3]);

/// A sharp mode, a close pair and a broad mode.
const MODES: [Truth; 4] = [
    (1.5, 0.002, [0.3, 0.7, 1.0]),
    (3.0, 0.01, [1.0, 0.4, -0.6]),
    (3.05, 0.01, [0.2, 1.0, 0.5]),
    (6.0, 0.05, [-0.7, 1.0, -0.5]),
];

/// Exactly sampled oscillators of equal power under independent white forces, in a little noise.
fn channels(name: &str, modes: &[Truth], seconds: usize) -> Vec<Vec<f32>> {
    let mut random = Seed::new(0, 0, name).generator();
    let mut normal = || random.sample::<f64, _>(StandardNormal);
    let mut channels = vec![vec![0.0; seconds * RATE as usize]; 3];
    channels.iter_mut().flatten().for_each(|x| *x = 0.05 * normal() as f32);
    for (frequency, damping, shape) in modes {
        let pole = (c64::new(-damping, (1.0 - damping * damping).sqrt()) * TAU * frequency / RATE).exp();
        let mut state = c64::new(normal(), normal());
        for at in 0..channels[0].len() {
            state = state * pole + c64::new(normal(), normal()) * (1.0 - pole.norm_sqr()).sqrt();
            channels.iter_mut().zip(shape).for_each(|(x, entry)| x[at] += (entry * state.re) as f32);
        }
    }
    channels
}

fn run(yaml: &str, part: Part) -> Result<Output, String> {
    Bench::default().tabulate(&*stage::<Modal>(yaml)?, part).map_err(|error| error.to_string())
}

fn main(output: Output) -> Table {
    let Main::Table(table) = output.main else { panic!("not a table") };
    table
}

fn found(yaml: &str, channels: &[Vec<f32>]) -> Table {
    main(run(yaml, record("a", RATE, &[], channels)).unwrap())
}

fn column(table: &Table, name: &str) -> Vec<f64> {
    table.column(name).unwrap().map(|cell| cell.number().unwrap_or(f64::NAN)).collect()
}

#[track_caller]
fn assert_near(table: &Table, name: &str, expected: &[f64], share: f64) {
    let found = column(table, name);
    let is_near = |(found, expected): (&f64, &f64)| (found / expected - 1.0).abs() < share;
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(is_near), "{name}: {found:?}");
}

#[test]
fn sharp_close_and_broad_modes_are_found_whatever_the_units() {
    let plain = channels("modes", &MODES, 10_000);
    let units = [1e-9, 1.0, 1e12];
    let mixed: Vec<Vec<f32>> =
        plain.iter().zip(units).map(|(x, unit)| x.iter().map(|x| (x + 50.0) * unit).collect()).collect();
    for method in ["fdd", "efdd", "ssi-cov"] {
        let table = found(&format!("{{method: {method}}}"), &mixed);
        assert_near(&table, "frequency", &MODES.map(|mode| mode.0), 0.01);
        match method {
            "fdd" => assert!(table.column("damping").unwrap().all(|cell| cell.is_null())),
            _ => assert_near(&table, "damping", &MODES.map(|mode| mode.1), 0.25),
        }
        for (at, (_, _, shape)) in MODES.iter().enumerate() {
            let seen = [0, 1, 2].map(|c| c64::from(column(&table, &format!("shape_c{c}"))[at] / f64::from(units[c])));
            assert!(mac(&seen, &shape.map(c64::from)) > 0.98, "{method}: mode {at} is {seen:?}");
        }
    }
}

#[test]
fn noise_and_silence_have_no_modes_and_dead_or_repeated_channels_hide_none() {
    let x = channels("odd", &MODES[1..2], 1000).remove(0);
    for method in METHODS.map(|method| format!("{{method: {method}}}")) {
        for samples in [64, 100, 1001, 20_000] {
            let noise: Vec<Vec<f32>> = channels("noise", &[], 1000).iter().map(|x| x[..samples].to_vec()).collect();
            assert!(found(&method, &noise).rows.is_empty(), "{method}, {samples}");
            assert!(found(&method, &vec![vec![9.81; samples]; 2]).rows.is_empty());
        }
        for channels in [vec![x.clone()], vec![x.clone(), x.clone()], vec![vec![9.81; x.len()], x.clone()]] {
            assert_near(&found(&method, &channels), "frequency", &[3.0], 0.01);
        }
    }
}

#[test]
fn a_free_decay_from_the_first_sample_gives_its_damping() {
    let decay = |t: f64, (f, damping, _): Truth| (-damping * TAU * f * t).exp() * (TAU * f * t).cos();
    let modes = [MODES[1], MODES[3]];
    let sample =
        |c: usize, at: u32| modes.iter().map(|&mode| mode.2[c] * decay(f64::from(at) / RATE, mode)).sum::<f64>();
    let channels = [0, 1, 2].map(|c| (0..800).map(|at| sample(c, at) as f32).collect());
    for method in METHODS {
        assert_near(&found(&format!("{{method: {method}}}"), &channels), "damping", &[0.01, 0.05], 0.1);
    }
}

#[test]
fn the_band_exclusions_and_hints_narrow_the_search() {
    let mut channels = channels("tone", &MODES, 2000);
    for x in &mut channels[..2] {
        x.iter_mut().enumerate().for_each(|(at, x)| *x += 5.0 * (TAU * 4.2001 * at as f64 / RATE).sin() as f32);
    }
    for method in METHODS {
        let with = |more: &str| found(&format!("{{method: {method}, {more}}}"), &channels);
        assert_near(&with("band: [2, 5]"), "frequency", &[3.0, 3.05, 4.2], 0.01);
        assert_near(&with("band: [2, 99], exclude: [4.1, 4.3]"), "frequency", &[3.0, 3.05, 6.0], 0.01);
        assert_near(&with("near: [6.2, 1.45, 2.2]"), "frequency", &[1.5, 6.0], 0.01);
        assert!(with("exclude: [[0, 1e300]]").rows.is_empty() && with("band: [4.6, 4.60001]").rows.is_empty());
    }
    assert!(run("{band: [10, 20]}", record("a", RATE, &[], &channels)).unwrap_err().contains("half the rate"));
}

#[test]
fn collinearity_and_the_upright_shape_ignore_a_common_phase() {
    let shape = [0.5, -2.0].map(|entry| c64::cis(1.0) * entry);
    assert!((mpc(&shape) - 1.0).abs() < 1e-12 && mpc(&[c64::ONE, c64::I]) < 1e-12);
    assert!((upright(&shape)[0] + 0.25).norm() < 1e-12);
}

/// Tracks the modes of one record for each list of true modes.
fn track(yaml: &str, days: &[Vec<Truth>]) -> Result<Table, String> {
    let mut tables: [Vec<Table>; 3] = Default::default();
    for (day, modes) in days.iter().enumerate() {
        let day = day.to_string();
        let part = record(&day, RATE, &[("day", &day), ("mode", "mine")], &channels(&day, modes, 1000));
        let Output { main: Main::Table(main), extras } = run("{method: efdd}", part)? else { panic!("not a table") };
        let extras =
            extras.into_iter().filter_map(|extra| if let Extra::Table(table) = extra.1 { Some(table) } else { None });
        tables.iter_mut().zip([main].into_iter().chain(extras)).for_each(|(all, table)| all.push(table));
    }
    let ([modes, shapes, rows], bench) = (tables.map(Table::stack), Bench::default());
    let input = bench.input(Output::table(modes).with_table("shapes", shapes).with_table("rows", rows));
    bench.run(&*stage::<Track>(yaml)?, &[input]).map(main).map_err(|error| error.to_string())
}

#[test]
fn tracks_cross_by_their_shapes_and_leave_gaps_where_a_mode_is_absent() {
    let rising = [2.9, 2.94, 2.98, 3.08, 3.12, 3.16];
    let mut days: Vec<Vec<Truth>> = rising.iter().map(|&f| vec![(f, 0.005, MODES[1].2), MODES[2]]).collect();
    days[1].push(MODES[3]);
    days.extend([vec![MODES[2]], vec![]]);
    let mut table = track("{baseline: {day: {max: 2}}}", &days).unwrap();
    assert!(table.position("frequency_3").is_none() && table.position("row_mode").is_some());
    let gaps = |name: &str| column(&table, name)[6..].iter().map(|x| x.is_nan()).collect::<Vec<_>>();
    assert_eq!([gaps("frequency_1"), gaps("frequency_2")], [[true, true], [false, true]]);
    table.rows.truncate(6);
    assert_near(&table, "frequency_1", &rising, 0.005);
    assert_near(&table, "frequency_2", &[3.05; 6], 0.005);
    assert!(track("{baseline: {day: 7}}", &days).unwrap_err().contains("no mode is found"));
}

#[test]
fn twin_modes_make_two_tracks_however_their_shapes_turn() {
    let twins = |day: i32| {
        let (sin, cos) = f64::from(day).sin_cos();
        vec![(3.0, 0.01, [cos, sin, 0.0]), (3.002, 0.01, [-sin, cos, 0.0])]
    };
    let table = track("{}", &(0..12).map(twins).collect::<Vec<_>>()).unwrap();
    assert!(table.position("frequency_3").is_none());
    ["frequency_1", "frequency_2"].iter().for_each(|name| assert_near(&table, name, &[3.0; 12], 0.005));
}

#[test]
fn another_table_is_refused() {
    let input = table("", &[], Table::new(["case", "mode", "frequency"]));
    let error = Bench::default().run(&*stage::<Track>("{}").unwrap(), &[input]).unwrap_err();
    assert!(error.to_string().contains("give `track` a `modal` stage"));
}
