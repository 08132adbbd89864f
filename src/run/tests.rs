//! What only a stage that misbehaves on purpose can show. The rest is tested through the binary.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{About, Check, Context, Input, Kind, Outline, Output, Result, Stage, Type, UserPath, Whole, Work};
use shmake_data::Table;

use super::*;

/// For each `name`: the probes that have started, that are running, and the most that ran at once.
static COUNTS: Mutex<BTreeMap<String, [usize; 3]>> = Mutex::new(BTreeMap::new());

fn count(name: &str, change: impl FnOnce(&mut [usize; 3])) -> [usize; 3] {
    let mut counts = COUNTS.lock().unwrap();
    let counts = counts.entry(name.to_owned()).or_default();
    change(counts);
    *counts
}

/// Gives how many probes of its name have started, so a rerun gives another result.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Probe {
    name: String,
    number: usize,
    panics: bool,
    gigabytes: u64,
    /// Waits until this many run at once.
    company: usize,
    /// A file that it rewrites, then reads.
    rewrites: Option<UserPath>,
}

impl Stage for Probe {
    fn about() -> About {
        About::new("probe", 1, &[], Type::Table)
    }

    fn check(&mut self, _: &mut Check) -> Outline {
        Outline::default()
    }

    fn work(&self) -> Work<'_> {
        Work::Whole(self)
    }

    fn files(&self) -> Vec<&UserPath> {
        self.rewrites.iter().collect()
    }

    fn memory(&self, _: u64) -> u64 {
        self.gigabytes << 30
    }
}

impl Whole for Probe {
    fn run(&self, _: &[Input], cx: &dyn Context) -> Result<Output> {
        assert!(!self.panics, "on purpose");
        let [started, ..] = count(&self.name, |[started, running, most]| {
            (*started, *running) = (*started + 1, *running + 1);
            *most = *running.max(most);
        });
        for _ in (0..20_000).take_while(|&waited| waited < 10 || count(&self.name, |_| {})[2] < self.company) {
            std::thread::sleep(Duration::from_millis(1));
        }
        count(&self.name, |[_, running, _]| *running -= 1);
        if let Some(path) = &self.rewrites {
            std::fs::write(path.text(), "rewritten")?;
            cx.file(path)?;
        }
        Ok(Output::table(Table { columns: vec!["started".into()], rows: vec![vec![started.into()]] }))
    }
}

/// Passes its input on, under another column name.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Relay {
    column: String,
}

impl Stage for Relay {
    fn about() -> About {
        About::new("relay", 1, &[Type::Table], Type::Table)
    }

    fn check(&mut self, _: &mut Check) -> Outline {
        Outline::default()
    }

    fn work(&self) -> Work<'_> {
        Work::Whole(self)
    }
}

impl Whole for Relay {
    fn run(&self, inputs: &[Input], _: &dyn Context) -> Result<Output> {
        Ok(Output::table(Table { columns: vec![self.column.clone()], ..inputs[0].data.table(None)? }))
    }
}

pub fn kinds() -> Vec<Kind> {
    vec![Kind::of::<Probe>(), Kind::of::<Relay>()]
}

/// Runs the stages on 4 cores and 10 GiB, going on after failures.
fn run(folder: &Path, stages: &str) -> (Arc<Engine>, Run) {
    let path = folder.join("study.yaml");
    std::fs::write(&path, format!("stages: {{{stages}}}")).unwrap();
    let engine = Engine::new(
        Study::load(&path, &[]).unwrap_or_else(|problems| panic!("{problems}")),
        shmake_cache::Cache::new(folder, None),
        Default::default(),
    );
    let options = Options { keep_going: true, ..Options::new(Limits::new(NonZero::new(4), Some(10 << 30))) };
    let (run, _) = engine.run(&engine.study.targets(&[]).unwrap(), &options, |_| Ok(()));
    (engine, run)
}

fn errors(run: &Run) -> Vec<&str> {
    run.tasks.values().filter_map(|task| task.error.as_deref()).collect()
}

#[test]
fn a_panic_is_the_failure_of_its_stage() {
    let folder = tempfile::tempdir().unwrap();
    let (_, run) = run(folder.path(), "a: {kind: probe, panics: true}, b: {kind: probe, name: calm}");
    assert!(errors(&run)[0].starts_with("internal error: on purpose"));
    assert_eq!(run.with_outcome(Outcome::Ran).map(|task| &*task.stage).collect::<Vec<_>>(), ["b"]);
}

#[test]
fn tasks_fill_the_cores_and_the_memory_and_no_more() {
    for (name, gigabytes, at_once) in [("small", 0, 4), ("big", 4, 2), ("larger than the budget", 30, 1)] {
        let folder = tempfile::tempdir().unwrap();
        let fields = format!("name: {name}, gigabytes: {gigabytes}, company: {at_once}");
        let matrix = "matrix: {n: {from: 1, to: 9, step: 1}}, number: '${n}'";
        run(folder.path(), &format!("a: {{kind: probe, {matrix}, {fields}}}"));
        assert_eq!(count(name, |_| {}), [9, 0, at_once], "{name}");
    }
}

#[test]
fn a_file_rewritten_while_it_is_read_publishes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("input.txt");
    let stages = format!("a: {{kind: probe, name: reader, rewrites: '{}'}}", file.display());
    // The second time round, a record published under the first content would be found.
    for _ in 0..2 {
        std::fs::write(&file, "original").unwrap();
        assert!(errors(&run(folder.path(), &stages).1)[0].contains("input.txt changed while it was being read"));
    }
    assert_eq!(run(folder.path(), &stages).1.with_outcome(Outcome::Ran).count(), 1);
}

#[test]
fn a_healed_result_that_comes_out_otherwise_is_never_mixed_with_the_old() {
    let folder = tempfile::tempdir().unwrap();
    let stages = "a: {kind: probe, name: unsteady}, old: {kind: relay, input: a, column: old}";
    run(folder.path(), "a: {kind: probe, name: unsteady}");
    let only = |folder: &Path| std::fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
    let blob = only(&only(&folder.path().join("v1/blobs")));
    run(folder.path(), stages);
    let mut bytes = std::fs::read(&blob).unwrap();
    bytes[9] ^= 1;
    std::fs::write(&blob, bytes).unwrap();

    let (engine, run) = run(folder.path(), &format!("{stages}, new: {{kind: relay, input: a, column: new}}"));
    let seen: Vec<_> = run.results.values().map(|result| engine.data(result).table(None).unwrap().rows).collect();
    assert_eq!(seen, [[[2.into()]], [[2.into()]], [[2.into()]]]);
}
