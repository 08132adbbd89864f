use super::*;

const MASS: f64 = 10.0;
const HERTZ: f64 = 5.0;

/// The joint `tip` as a mass on a spring along `x`, and the structure's fields for it.
fn oscillator(damping: &str) -> (Rig, String) {
    let area = MASS * (TAU * HERTZ).powi(2) / YOUNG;
    let rig = Rig::with_tables(
        "joint,x,y,z,fixed\nroot,0,0,0,true\ntip,1,0,0,y z rx ry rz\n",
        "member,from,to,section\nm,root,tip,s\n",
        &format!("section,youngs_modulus,poisson,density,area,iy,iz,torsion\ns,{YOUNG},0.3,0,{area},1,1,1\n"),
    );
    (rig, format!("{FRAME}, elements_per_member: 1}}, masses: {{at: tip, mass: {MASS}}}, damping: {damping}"))
}

/// The oscillator's acceleration at 200 Hz for 3 s, by the classical Runge-Kutta method.
fn integrate(ratio: f64, force: impl Fn(f64) -> f64) -> Vec<f64> {
    let (omega, step) = (TAU * HERTZ, 5e-5);
    let slope = |t, state: nalgebra::Vector2<f64>| {
        nalgebra::Vector2::new(state.y, force(t) / MASS - 2.0 * ratio * omega * state.y - omega * omega * state.x)
    };
    let steps = (0..60_000).scan(nalgebra::Vector2::zeros(), |state, at| {
        let t = f64::from(at) * step;
        let a = slope(t, *state);
        let b = slope(t + step / 2.0, *state + a * step / 2.0);
        let c = slope(t + step / 2.0, *state + b * step / 2.0);
        *state += (a + 2.0 * (b + c) + slope(t + step, *state + c * step)) * step / 6.0;
        Some(a.y)
    });
    steps.step_by(100).collect()
}

fn pulse(t: f64) -> f64 {
    if (0.0..0.12).contains(&t) { 40.0 * (PI * t / 0.12).sin() } else { 0.0 }
}

#[test]
fn loads_from_rest_match_direct_integration() {
    let half_sine = "{half-sine: {at: tipx, peak: 40, length: 0.12, start: 0.2}}";
    let sine = "{sine: {at: tipx, peak: 7, frequency: 3}}";
    let swing = |t: f64| 7.0 * (TAU * 3.0 * t).sin();
    let loads: [(&str, &dyn Fn(f64) -> f64); 4] = [
        (half_sine, &|t| pulse(t - 0.2)),
        ("{pulse-train: {at: tipx, peak: 40, length: 0.12, period: 0.7}}", &|t| pulse(t % 0.7)),
        (sine, &swing),
        (&format!("[{half_sine}, {sine}]"), &|t| pulse(t - 0.2) + swing(t)),
    ];
    let omega = TAU * HERTZ;
    let dampings =
        [("{ratio: 0.03}", 0.03), ("{ratio: 0}", 0.0), ("{rayleigh: [2, 0.001]}", 1.0 / omega + 0.0005 * omega)];
    for ((load, force), (damping, ratio)) in loads.into_iter().flat_map(|load| dampings.map(|damping| (load, damping)))
    {
        let (rig, structure) = oscillator(damping);
        let fields = format!("load: {load}, sensors: tipx, rate: 200, duration: 3, anti_alias: false");
        let error = misfit(&rig.signals(&structure, &fields)[0], &integrate(ratio, force));
        assert_small(error, 2e-3, &format!("{load} with {damping}"));
    }
}

#[test]
fn ringing_above_half_the_rate_is_filtered_out_unless_told() {
    let (rig, structure) = oscillator("{ratio: 0.01}");
    let ringing = |anti_alias| {
        let load = "load: {half-sine: {at: tipx, peak: 40, length: 0.12}}";
        rms(&rig
            .signals(&structure, &format!("{load}, sensors: tipx, rate: 6, duration: 20, anti_alias: {anti_alias}"))[0]
            [40..])
    };
    assert!(ringing(true) < 0.01 * ringing(false), "{} and {}", ringing(true), ringing(false));
    assert!(rig.0.cautions.lock().unwrap().concat().contains("first mode lies above half the sampling rate"));
}

#[test]
fn white_noise_gives_the_variance_of_its_transfer_function() {
    let (rig, structure) = oscillator("{ratio: 0.05}");
    let load = "load: {white-noise: {at: tipx, rms: 30, band: 20}}, sensors: tipx, rate: 100, duration: 3000";
    let gain = |line: i32| {
        let r = (f64::from(line) + 0.5) / 500.0 / HERTZ;
        r * r / (1.0 - r * r).hypot(0.1 * r) / MASS
    };
    let expected = 30.0 * rms(&(0..10_000).map(gain).collect::<Vec<_>>());
    assert_near(rms(&rig.signals(&structure, load)[0]), expected, 0.03);
}

/// All of a cantilever's modes take part in the motion of its loaded tip, and the band keeps few of them.
#[test]
fn the_modes_that_the_band_keeps_give_a_cantilevers_exact_steady_response() {
    let ((area, inertia), length) = (tube(0.1, 0.005), 6.0);
    let rig = Rig::member([0.0, 0.0, length], ["true", ""], 0.0, ["diameter,thickness", "0.1,0.005"]);
    // Damping by mass alone leaves the beam's equation in closed form, with a complex wave number.
    let structure = format!("{FRAME}, elements_per_member: 30, beam: euler}}, damping: {{rayleigh: [3, 0]}}");
    for hertz in [1.0, 12.0, 38.0, 70.0] {
        let load = format!(
            "load: {{sine: {{at: tipx, peak: 1, frequency: {hertz}}}}}, sensors: tipx, rate: 200, duration: 12"
        );
        let omega: f64 = TAU * hertz;
        let inertial = realfft::num_complex::Complex64::new(omega * omega, -3.0 * omega) * DENSITY * area;
        let x = (inertial / (YOUNG * inertia)).powf(0.25) * length;
        let shape = (x.sin() * x.cosh() - x.cos() * x.sinh()) / (x.powi(3) * (1.0 + x.cos() * x.cosh()));
        let expected = omega * omega * shape.norm() * length.powi(3) / (YOUNG * inertia);
        assert_near(amplitude(&rig.signals(&structure, &load)[0][2000..], hertz / 200.0), expected, 5e-3);
    }
}
