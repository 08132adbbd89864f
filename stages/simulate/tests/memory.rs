//! Alone in its executable, so that the process's peak memory is this test's.
#![cfg(target_os = "linux")]

use shmake_core::testing::Bench;
use shmake_core::{Outline, tree};

#[test]
fn a_frame_of_20000_degrees_of_freedom_is_solved_and_simulated_in_under_1_gb() {
    let bench = Bench::default();
    let run = |kind: usize, yaml: &str, inputs: &[_]| {
        let parsed = (shmake_simulate::kinds()[kind].parse)(&tree::parse(yaml).unwrap(), Outline::default());
        bench.input(bench.run(&*parsed.unwrap().stage, inputs).unwrap())
    };
    let structure = run(0, "stern: {elements_per_member: 5}", &[]);
    let [joints, members] = ["joints", "members"].map(|table| structure.data.table(Some(table)).unwrap());
    let joints = joints.column("joint").unwrap().filter(|name| name.to_string().starts_with('R')).count();
    assert!(6 * (joints + 4 * members.rows.len()) >= 20_000);
    let load = "{load: {half-sine: {at: P1.1n, peak: 1, length: 0.01}}, sensors: S1n, rate: 400, duration: 1}";
    assert_eq!(run(1, load, &[structure]).data.summaries()[0].samples, [400; 2]);

    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
    assert!(peak.is_some_and(|kilobytes: u64| kilobytes < 1_000_000), "{peak:?} kB");
}
