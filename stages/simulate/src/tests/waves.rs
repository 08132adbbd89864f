use realfft::RealFftPlanner;

use super::*;
use crate::frame::System;
use crate::model::Model;
use crate::response::{Sea, strips};

const DEPTH: f64 = 30.0;
const DIAMETER: f64 = 1.5;
const WATER: f64 = 1025.0;

/// A pile from the sea bed up to `top`, with its structure's fields.
fn pile(top: f64, drag: f64) -> (Rig, String) {
    let rig = Rig::with_tables(
        &format!("joint,x,y,z,fixed\nfoot,0,0,-{DEPTH},true\ntop,0,0,{top},false\n"),
        "member,from,to,section\npile,foot,top,s\n",
        &format!(
            "section,youngs_modulus,poisson,density,diameter,thickness\ns,{YOUNG},0.3,{DENSITY},{DIAMETER},0.05\n"
        ),
    );
    (
        rig,
        format!("{FRAME}, elements_per_member: 7, beam: euler}}, water: {{depth: {DEPTH}, drag: {drag}, inertia: 2}}"),
    )
}

fn wave_number(omega: f64) -> f64 {
    bisect(1e-4, 10.0, |k| 9.80665 * k * (k * DEPTH).tanh() - omega * omega)
}

fn power(signal: &[f64]) -> Vec<f64> {
    let plan = RealFftPlanner::new().plan_fft_forward(signal.len());
    let mut lines = plan.make_output_vec();
    plan.process(&mut signal.to_vec(), &mut lines).unwrap();
    lines.iter().map(|line| line.norm_sqr()).collect()
}

#[test]
fn the_sea_returns_its_own_height_and_period() {
    let (rig, structure) = pile(5.0, 1.0);
    for (height, period) in [(8.0, 7.4), (12.8, 13.0)] {
        let load =
            format!("load: {{waves: {{height: {height}, period: {period}}}}}, sensors: sea, rate: 4, duration: 9000");
        let surface = &rig.signals(&structure, &load)[0];
        assert_near(4.0 * rms(surface), height, 0.02);
        // Young's estimate of the peak: the mean frequency under the spectrum's fourth power.
        let weights: Vec<f64> = power(surface).chunks(20).map(|lines| lines.iter().sum::<f64>().powi(4)).collect();
        let moment: f64 = (0..).zip(&weights).map(|(at, weight)| weight * (f64::from(at) * 20.0 + 9.5) / 9000.0).sum();
        assert_near(weights.iter().sum::<f64>() / moment, period, 0.02);
        // For a peak enhancement of 3.3 the mean period between upward crossings is 0.777 of the peak's. The
        // spectrum's tail, which is cut at four times the peak frequency, would add 3 % more crossings.
        let crossings = surface.windows(2).filter(|pair| pair[0] < 0.0 && pair[1] >= 0.0).count();
        assert_near(9000.0 / crossings as f64, 0.777 * 1.03 * period, 0.04);
    }
}

#[test]
fn a_regular_wave_loads_a_pile_as_morisons_equation_does_by_hand() {
    let (rig, structure) = pile(5.0, 1.2);
    let frame = Model::read(&rig.structure(&structure).unwrap().data).unwrap().intact;
    let (system, height, omega) = (System::new(&frame).unwrap(), 6.0, TAU / 9.0);
    let mut sea = Sea::calm(&frame.water.unwrap(), 9.0);
    sea.add_wave(1, (height / 2.0).into(), 30.0);
    let strips = strips(&system, &sea);
    let across = sea.morison(24).forces(&strips, &rig.0).unwrap();

    let k = wave_number(omega);
    let speed = omega * height / 2.0 / (k * DEPTH).sinh();
    let inertia = 2.0 * WATER * PI / 4.0 * DIAMETER.powi(2) * omega * speed * (k * DEPTH).sinh() / k;
    let drag = 0.5 * 1.2 * WATER * DIAMETER * speed.powi(2) * (DEPTH / 2.0 + (2.0 * k * DEPTH).sinh() / (4.0 * k));
    for phase in 0..24 {
        let (sin, cos) = (TAU * phase as f64 / 24.0).sin_cos();
        for (axis, share) in [(0, 0.75_f64.sqrt()), (1, 0.5), (2, 0.0)] {
            let on_nodes = |column: usize| strips[column / 2].on_nodes[column % 2] * across[(phase, column)];
            let total: f64 = (0..across.ncols()).map(on_nodes).map(|load| load[axis] + load[6 + axis]).sum();
            let expected = share * (drag * cos * cos.abs() - inertia * sin);
            assert_small((total - expected).abs() / inertia, 1e-3, &format!("phase {phase}, axis {axis}"));
        }
    }
}

/// Without drag the pile is linear, and a slow sea bends it almost statically.
#[test]
fn a_piles_top_follows_the_sea_as_its_static_deflection_says() {
    let (rig, structure) = pile(0.0, 0.0);
    let load = "load: {waves: {height: 3, period: 20}}, sensors: [sea, topx, topy], rate: 2, duration: 8000";
    let signals = rig.signals(&structure, load);
    let [surface, along] = [0, 1].map(|at| power(&signals[at])[395..=405].iter().sum::<f64>().sqrt());

    let (omega, (area, inertia)) = (TAU / 20.0, tube(DIAMETER, 0.05));
    let (k, displaced) = (wave_number(omega), WATER * PI / 4.0 * DIAMETER.powi(2));
    let slice = |at: i32| {
        let up = (f64::from(at) + 0.5) * DEPTH / 1000.0;
        let force = 2.0 * displaced * omega * omega * (k * up).cosh() / (k * DEPTH).sinh() * DEPTH / 1000.0;
        force * up * up * (3.0 * DEPTH - up) / (6.0 * YOUNG * inertia)
    };
    let first = TAU * bending(CANTILEVER_ROOTS[0], DEPTH, inertia, DENSITY * area + displaced);
    let expected = omega * omega * (0..1000).map(slice).sum::<f64>() / (1.0 - (omega / first).powi(2));
    assert_near(along / surface, expected, 0.02);
    assert!(rms(&signals[2]) < 1e-6 * rms(&signals[1]), "nothing acts across the waves");
}

#[test]
fn water_adds_the_mass_that_a_submerged_pile_displaces() {
    let ((rig, structure), (area, inertia)) = (pile(0.0, 1.0), tube(DIAMETER, 0.05));
    let wet = DENSITY * area + WATER * PI / 4.0 * DIAMETER.powi(2);
    let found = rig.frequencies(&structure);
    assert_near(found[0], bending(CANTILEVER_ROOTS[0], DEPTH, inertia, wet), 1e-4);
    assert_among(&found, (YOUNG / DENSITY).sqrt() / (4.0 * DEPTH), 5e-3);
}

#[test]
fn the_design_wave_stresses_a_piles_foot_by_its_overturning_moment() {
    let (rig, structure) = pile(5.0, 0.0);
    let solved = rig.structure(&format!("{structure}, design_load: {{waves: {{height: 4, period: 9}}}}")).unwrap();
    let stresses = solved.data.table(Some("stresses")).unwrap();
    let (omega, k) = (TAU / 9.0, wave_number(TAU / 9.0));
    let per_metre = 2.0 * WATER * PI / 4.0 * DIAMETER.powi(2) * omega * omega * 1.86 * 2.0 / (k * DEPTH).sinh();
    let moment = per_metre * (k * DEPTH * (k * DEPTH).sinh() - (k * DEPTH).cosh() + 1.0) / (k * k);
    assert_eq!(stresses.rows[0][1], "foot".into());
    assert_near(numbers(&stresses, "stress")[0], moment * DIAMETER / 2.0 / tube(DIAMETER, 0.05).1, 1e-3);
}
