//! A study in a folder of its own, and the binary run on it.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rand::RngExt;
use serde_json::Value;
use shmake_core::Seed;
use tempfile::TempDir;

pub const STUDY: &str = "study.yaml";

/// From the files of [`Project::tones`] to scores, in a fraction of a second.
pub const PIPELINE: &str = "
seed: 1
params: {epochs: 3}
stages:
  records: {kind: load, files: 'data/{state}/*.csv', rate: 64}
  folds:   {kind: split, input: records, stratify: state, test: 0.25, validation: 0.25}
  windows: {kind: window, input: records, length: 32}
  noisy:   {kind: augment-noise, input: windows, levels: [0.001, 0.1], copies: 2}
  net:
    kind: train
    input: noisy
    split: folds
    target: state
    model: [{conv: {filters: 4, kernel: 8}}, relu, global-max-pool]
    learning_rate: 0.02
    epochs: ${epochs}
  scores:  {kind: evaluate, input: net}
";

pub struct Project {
    folder: TempDir,
}

#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// What `run --json` printed.
pub struct Report(pub Vec<Value>);

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Uniform between -1 and 1, and the same for the same name.
pub fn noise(name: &str) -> impl FnMut() -> f64 + use<> {
    let mut generator = Seed::new(0, 0, name).generator();
    move || generator.random_range(-1.0..1.0)
}

/// A record with the channels `x` and `y` and 128 samples: a tone of so many cycles a sample, in noise.
pub fn tone(name: &str, frequency: f64) -> String {
    let (mut text, mut noise) = ("x,y\n".to_owned(), noise(name));
    let phase = 3.0 * noise();
    for sample in 0..128 {
        let angle = std::f64::consts::TAU * frequency * f64::from(sample) + phase;
        writeln!(text, "{:.4},{:.4}", angle.sin() + 0.1 * noise(), 0.5 * angle.cos() + 0.1 * noise()).unwrap();
    }
    text
}

impl Project {
    pub fn new(study: &str) -> Self {
        let project = Project { folder: tempfile::tempdir().unwrap() };
        project.write(STUDY, study);
        project
    }

    /// With `data/low/0.csv` to `7.csv`, and the same in `data/high`.
    pub fn tones(study: &str) -> Self {
        let project = Project::new(study);
        for (state, frequency) in [("low", 0.06), ("high", 0.3)] {
            for name in (0..8).map(|number| format!("data/{state}/{number}.csv")) {
                project.write(&name, tone(&name, frequency));
            }
        }
        project
    }

    /// A study from `pipelines/`.
    pub fn shipped(name: &str) -> Self {
        Project::new(&std::fs::read_to_string(repository().join("pipelines").join(name)).unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Replaces text that the file must hold.
    #[track_caller]
    pub fn edit(&self, name: &str, from: &str, to: &str) {
        assert!(self.read(name).contains(from), "{name} does not hold {from}");
        self.write(name, self.read(name).replace(from, to));
    }

    /// Every file below a folder, in order.
    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        let (mut files, mut folders) = (Vec::new(), vec![self.path(folder)]);
        while let Some(folder) = folders.pop() {
            for path in std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()) {
                if path.is_dir() { folders.push(path) } else { files.push(path) }
            }
        }
        files.sort();
        files
    }

    /// A program to be run in the project's folder, with its output captured.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).env_remove("SHMAKE_CACHE").env_remove("SHMAKE_REMOTE");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_shmake"));
        command.args(args);
        command
    }

    pub fn shmake(&self, args: &[&str]) -> Ended {
        self.command(args).output().unwrap().into()
    }

    /// Runs the study, which must succeed.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Report {
        self.shmake(&[&["run", STUDY, "--json"], args].concat()).exits(0).report()
    }

    #[track_caller]
    pub fn status(&self, args: &[&str]) -> String {
        self.shmake(&[&["status", STUDY], args].concat()).exits(0).stdout
    }

    /// The rows of a result; `args` begins with its stage.
    #[track_caller]
    pub fn show(&self, args: &[&str]) -> Vec<Value> {
        serde_json::from_str(&self.shmake(&[&["show", STUDY, "--json"], args].concat()).exits(0).stdout).unwrap()
    }
}

impl From<std::process::Output> for Ended {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ended { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ended {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    /// Standard error must hold each text.
    #[track_caller]
    pub fn says(self, texts: &[&str]) -> Self {
        for text in texts {
            assert!(self.stderr.contains(text), "`{text}` is not in:\n{}", self.stderr);
        }
        self
    }

    pub fn report(&self) -> Report {
        Report(serde_json::from_str::<Value>(&self.stdout).unwrap()["tasks"].as_array().unwrap().clone())
    }
}

impl Report {
    /// The cell of each task with this outcome, sorted.
    pub fn with(&self, outcome: &str) -> Vec<&str> {
        let tasks = self.0.iter().filter(|task| task["outcome"] == outcome);
        let mut cells: Vec<&str> = tasks.map(|task| task["stage"].as_str().unwrap()).collect();
        cells.sort();
        cells
    }

    pub fn ran(&self) -> Vec<&str> {
        self.with("ran")
    }

    pub fn ran_nothing(&self) -> bool {
        self.with("cached").len() == self.0.len()
    }

    #[track_caller]
    pub fn task(&self, cell: &str) -> &Value {
        self.0.iter().find(|task| task["stage"] == cell).unwrap_or_else(|| panic!("no task of {cell}"))
    }

    pub fn digests(&self) -> Vec<&Value> {
        self.0.iter().map(|task| &task["digest"]).collect()
    }
}

/// The value of a metric in the one row of scores that has these cells.
#[track_caller]
pub fn score(rows: &[Value], metric: &str, cells: &[(&str, Value)]) -> f64 {
    let fits = |row: &&Value| row["metric"] == metric && cells.iter().all(|(column, value)| row[column] == *value);
    let [row] = rows.iter().filter(fits).collect::<Vec<_>>()[..] else {
        panic!("not one {metric} at {cells:?} in {rows:?}")
    };
    row["value"].as_f64().unwrap()
}
