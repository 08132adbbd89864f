//! The OC4 jacket, against OpenSees. Its tables are not ours to ship.

use std::path::PathBuf;

use super::*;

fn text(file: &str) -> String {
    let shared = PathBuf::from(std::env::var_os("SHMAKE_SHARED").expect("SHMAKE_SHARED names the shared data"));
    std::fs::read_to_string(shared.join("reference/oc4-jacket").join(file)).unwrap()
}

fn column(file: &str, at: usize) -> Vec<f64> {
    text(file).lines().skip(1).map(|line| line.split(',').nth(at).unwrap().parse().unwrap()).collect()
}

fn jacket() -> (Rig, String) {
    let rig = Rig::with_tables(&text("joints.csv"), &text("members.csv"), &text("sections.csv"));
    (rig, format!("{FRAME}, elements_per_member: 2, beam: euler}}, damping: {{rayleigh: [0.25, 0.0003]}}"))
}

#[test]
#[ignore = "needs SHMAKE_SHARED"]
fn the_frequencies_are_those_of_opensees() {
    let (rig, structure) = jacket();
    let (found, expected) = (rig.frequencies(&structure), column("frequencies.csv", 1));
    assert_eq!(found.len(), expected.len());
    found.iter().zip(expected).for_each(|(&found, expected)| assert_near(found, expected, 2e-3));
}

#[test]
#[ignore = "needs SHMAKE_SHARED"]
fn the_transient_is_that_of_opensees() {
    let (rig, structure) = jacket();
    let load = "load: {half-sine: {at: 53x, peak: 1e5, length: 0.2}}, sensors: [23x, 23y, 21x]";
    let signals = rig.signals(&structure, &format!("{load}, rate: 100, duration: 5.01, anti_alias: false"));
    for (at, signal) in signals.iter().enumerate() {
        let error = misfit(&signal[1..], &column("transient.csv", at + 1));
        assert_small(error, 0.01, &format!("sensor {at}"));
    }
}
