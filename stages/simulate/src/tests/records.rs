use shmake_data::Value;

use super::*;

const BLOW: &str = "load: {half-sine: {at: facey, peak: 1000, length: 0.004, start: 0.1}}, rate: 1000, duration: 1";
const TWINS: &str = "caisson: {}, cases: {a: {labels: {level: 0}}, b: {labels: {level: 1}}}";

fn deviation(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    rms(&values.iter().map(|x| x - mean).collect::<Vec<_>>())
}

#[test]
fn records_carry_their_labels_and_are_alike_unless_scatter_is_asked_for() {
    let records = Rig::default().simulate(TWINS, &format!("{BLOW}, sensors: [2y, 1z], repeats: 2")).unwrap();
    assert_eq!(records.iter().map(|part| &part.record).collect::<Vec<_>>(), ["a/1", "a/2", "b/1", "b/2"]);
    assert_eq!(records[2].layout.labels, ["case", "level", "trial"]);
    assert_eq!(records[2].rows[0].labels, ["b".into(), Value::Int(1), Value::Int(1)]);
    assert!(records.iter().all(|part| part.length == 1000 && part.rows[0].values == records[0].rows[0].values));
}

#[test]
fn every_record_has_its_own_draws_which_more_cases_and_repeats_leave_alone() {
    let fields = |repeats| format!("{BLOW}, sensors: 2y, noise: 1e-3, scatter: {{load: 0.1}}, repeats: {repeats}");
    let few = Rig::default().simulate("caisson: {}, cases: {b: {labels: {level: 1}}}", &fields(1)).unwrap();
    let many = Rig::default().simulate(TWINS, &fields(2)).unwrap();
    assert_eq!(few[0], many[2]);
    assert!((0..4).all(|a| (0..a).all(|b| many[a].rows[0].values != many[b].rows[0].values)));
}

#[test]
fn noise_and_the_scatter_of_the_load_have_the_sizes_asked_for() {
    let rig = Rig::default();
    let clean = &rig.signals("caisson: {}", &format!("{BLOW}, sensors: 2y"))[0];
    let noisy = &rig.signals("caisson: {}", &format!("{BLOW}, sensors: 2y, noise: 0.02"))[0];
    assert_near(misfit(noisy, clean) * rms(clean), 0.02, 0.1);
    let records = rig.simulate("caisson: {}", &format!("{BLOW}, sensors: 2y, scatter: {{load: 0.1}}, repeats: 400"));
    let sizes: Vec<f64> = records.unwrap().iter().map(|part| (rms(&channels(part)[0]) / rms(clean)).ln()).collect();
    assert_near(deviation(&sizes), 0.1, 0.12);
}

#[test]
fn temperature_moves_a_frequency_by_half_its_change_of_stiffness() {
    let load = "load: {half-sine: {at: topx, peak: 1, length: 0.002}}, sensors: topx, rate: 2500, duration: 0.2";
    let records = Rig::default().simulate(
        "tube: {length: 1}, thermal: -0.002, damping: {ratio: 0.002}",
        &format!("{load}, band: 300, scatter: {{temperature: 10}}, repeats: 300"),
    );
    // A decaying sine has x[n + 1] + x[n - 1] = 2 cos(ω dt) x[n], to first order in the damping.
    let frequency = |part: &Part| {
        let x = &channels(part)[0][250..];
        let (across, square) =
            x.windows(3).fold((0.0, 0.0), |sums, x| (sums.0 + x[1] * (x[0] + x[2]), sums.1 + 2.0 * x[1] * x[1]));
        f64::acos(across / square).ln()
    };
    assert_near(deviation(&records.unwrap().iter().map(frequency).collect::<Vec<_>>()), 0.01, 0.15);
}

#[test]
fn a_roving_hammer_labels_each_record_and_obeys_reciprocity() {
    let places = "[P1.1n, P14.3n]";
    let load = format!("load: {{half-sine: {{at: {places}, peak: 1, length: 0.01}}}}, sensors: {places}");
    let records = Rig::default().simulate("stern: {}", &format!("{load}, rate: 400, duration: 0.5")).unwrap();
    assert_eq!(records[1].layout.labels, ["case", "point", "area", "trial"]);
    assert_eq!(records[1].rows[0].labels[1..3], ["P14.3n".into(), Value::Int(14)]);
    let [first, second] = [0, 1].map(|at| channels(&records[at]));
    assert!(misfit(&first[1], &second[0]) < 1e-5 && misfit(&first[0], &second[1]) > 0.1);
}
