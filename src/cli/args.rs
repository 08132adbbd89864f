use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Parser, Subcommand, ValueEnum};
use shmake_cache::{Cache, Remote};
use shmake_core::Problem;

use super::{Failure, INTERRUPTED};
use crate::run::{Engine, Transfers};
use crate::study::Study;

/// Runs structural health monitoring studies written in YAML, and reruns only what changed.
#[derive(Parser)]
#[command(
    version,
    after_help = "To begin:\n  shmake init\n  shmake run quickstart.yaml\n  shmake report quickstart.yaml -o report.html\n\n\
                  Exit codes: 0 done, 1 a stage failed, 2 bad study or usage, 3 out of date, 130 interrupted."
)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write a study that ships with shmake, or a starter for a folder of your records
    #[command(after_help = "Examples:\n  shmake init\n  shmake init caisson\n  shmake init data --rate 200")]
    Init(super::init::InitArgs),
    /// Run what is out of date and print the scores
    #[command(after_help = "Example: shmake run frame.yaml --set data=/records --set cnn.epochs=40")]
    Run(RunArgs),
    /// Say what would run and why, without running it
    #[command(after_help = "Example: shmake status frame.yaml --set cnn.epochs=40")]
    Status(StatusArgs),
    /// Validate a study, and print the layers of its networks
    #[command(after_help = "Example: shmake check frame.yaml")]
    Check(StudyArgs),
    /// Print a stage's result
    #[command(after_help = "Example: shmake show frame.yaml scores --output confusion")]
    Show(ShowArgs),
    /// Write a stage's result to a file
    #[command(after_help = "Example: shmake export frame.yaml 'cnn[view=svd]' model.safetensors")]
    Export(ExportArgs),
    /// Apply an exported model to raw files
    #[command(after_help = "Example: shmake predict model.safetensors new/*.csv --pool")]
    Predict(super::predict::PredictArgs),
    /// Show what a data file holds, and print a study that loads it
    #[command(after_help = "Example: shmake inspect run1.tdms > study.yaml")]
    Inspect(super::inspect_file::InspectArgs),
    /// Write a study's findings, figures and methods as one web page
    #[command(after_help = "Example: shmake report frame.yaml -o frame.html --figures figures")]
    Report(super::report::ReportArgs),
    /// Print the study's graph
    #[command(after_help = "Example: shmake graph frame.yaml --format dot")]
    Graph(GraphArgs),
    /// List the kinds of stage, or describe one
    #[command(after_help = "Example: shmake kinds fdd")]
    Kinds(KindsArgs),
    /// Pin the study's keys, digests and scores in a small file for git
    #[command(after_help = "Example: shmake lock frame.yaml")]
    Lock(super::lock::LockArgs),
    /// Compute the study afresh, and compare each stage with the lock file
    #[command(after_help = "Example: shmake verify frame.yaml --remote s3://lab/shmake")]
    Verify(super::lock::VerifyArgs),
    /// Say what changed between two lock files, and what it did to each score
    #[command(after_help = "Example: shmake diff before.lock frame.lock --format markdown")]
    Diff(super::lock::DiffArgs),
    /// Measure, check, shrink or share the cache
    #[command(subcommand, after_help = "Example: shmake cache gc --max-size 20GB")]
    Cache(super::cache::CacheCommand),
    /// Print the JSON Schema of studies, for completion and checking in editors
    #[command(after_help = "Example: shmake schema > shmake.schema.json")]
    Schema,
    /// Print the script that completes commands in a shell
    #[command(after_help = "Example: shmake completions bash > ~/.local/share/bash-completion/completions/shmake")]
    Completions { shell: clap_complete::Shell },
    /// What a Slurm job of `run --executor slurm` calls
    #[command(hide = true)]
    Job { folder: PathBuf, index: usize },
}

#[derive(clap::Args)]
pub struct StudyArgs {
    /// The study's YAML file
    pub study: PathBuf,
    /// Set a param (name=value) or a stage's field (stage.field=value); may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    pub set: Vec<String>,
    #[command(flatten)]
    pub places: Places,
}

/// Where results are kept.
#[derive(Clone, clap::Args)]
pub struct Places {
    /// The cache's folder [default: .shmake beside the study]
    #[arg(long, value_name = "DIR", env = "SHMAKE_CACHE")]
    pub cache: Option<PathBuf>,
    /// A shared cache to take results from: a folder, or s3://bucket/prefix
    #[arg(long, value_name = "URL", env = "SHMAKE_REMOTE", hide_env_values = true)]
    remote: Option<String>,
}

impl Places {
    pub fn folder(cache: Option<&Path>, project: &Path) -> Result<PathBuf, Problem> {
        if cache.is_some_and(|cache| cache.to_string_lossy().contains("://")) {
            return Err(Problem::new("the cache must be a folder").hint("give an address with --remote"));
        }
        Ok(cache.map_or_else(|| project.join(".shmake"), Path::to_owned))
    }

    /// An empty name is none, so that `--remote ''` turns off `SHMAKE_REMOTE`.
    pub fn require_remote(&self) -> Result<&str, Problem> {
        let none = || Problem::new("there is no remote").hint("give --remote or set SHMAKE_REMOTE");
        self.remote.as_deref().filter(|remote| !remote.is_empty()).ok_or_else(none)
    }

    pub fn remote(&self) -> Result<Option<Remote>, Problem> {
        let remote = self.require_remote().ok().map(|name| Remote::new(name, Transfers::new(INTERRUPTED.clone())));
        remote.transpose().map_err(Problem::new)
    }

    pub fn open(&self, project: &Path) -> Result<Cache, Problem> {
        Ok(Cache::new(&Places::folder(self.cache.as_deref(), project)?, self.remote()?))
    }
}

impl StudyArgs {
    pub fn load(&self) -> Result<Study, Failure> {
        Study::load(&self.study, &self.set).map_err(Failure::Usage)
    }

    pub fn engine(&self) -> Result<Arc<Engine>, Failure> {
        let study = self.load()?;
        let cache = self.places.open(study.source.folder())?;
        Ok(Engine::new(study, cache, INTERRUPTED.clone()))
    }
}

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub study: StudyArgs,
    /// Run only these stages or cells, and what they need
    #[arg(value_name = "STAGE")]
    pub stages: Vec<String>,
    /// Cores to use in all [default: those allotted to the process]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZero<usize>>,
    /// Gigabytes that running tasks may hold together [default: most of what is free]
    #[arg(long, value_name = "GB", value_parser = gigabytes)]
    pub memory: Option<u64>,
    /// Compute the named stages, or all, even if they are cached
    #[arg(long)]
    pub force: bool,
    /// After a failure, go on with all that does not depend on it
    #[arg(short, long)]
    pub keep_going: bool,
    /// Print what became of each task as JSON, instead of the scores
    #[arg(long)]
    pub json: bool,
    /// Run again whenever the study or a file that it reads is saved
    #[arg(long, conflicts_with_all = ["executor", "force"])]
    pub watch: bool,
    /// Afterwards, send the results to the remote
    #[arg(long)]
    pub push: bool,
    /// Where tasks run
    #[arg(long, value_enum, default_value_t = Executor::Local)]
    pub executor: Executor,
    /// How often to submit a task again whose Slurm job has died [default: 0]
    #[arg(long, value_name = "N")]
    pub retries: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Executor {
    /// In this process
    Local,
    /// As job arrays, over a cache that all nodes see
    Slurm,
}

fn gigabytes(text: &str) -> Result<u64, &'static str> {
    positive(text).map(|size| (size * 1e9) as u64)
}

pub fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|x: &f64| *x > 0.0 && x.is_finite()).ok_or("give a number above 0, such as 8 or 0.5")
}

#[derive(clap::Args)]
pub struct StatusArgs {
    #[command(flatten)]
    pub study: StudyArgs,
    /// Look only at these stages or cells, and what they need
    #[arg(value_name = "STAGE")]
    pub stages: Vec<String>,
    /// Exit with 3 if anything would run
    #[arg(long)]
    pub check: bool,
    /// Print the cells that would run as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct ResultArgs {
    #[command(flatten)]
    pub study: StudyArgs,
    /// A stage, or one of its cells: 'cnn[view=svd]'
    pub stage: String,
    /// Take one of the stage's other outputs, such as `history` or `confusion`
    #[arg(long, value_name = "NAME")]
    pub output: Option<String>,
}

#[derive(clap::Args)]
pub struct ShowArgs {
    #[command(flatten)]
    pub result: ResultArgs,
    /// Print every row, as an array of objects
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct ExportArgs {
    #[command(flatten)]
    pub result: ResultArgs,
    /// The file to write: .parquet, .csv, .npz, .safetensors for a trained model, or .png for tomograms
    pub file: PathBuf,
    /// The fold whose model to write, if there are several
    #[arg(long, value_name = "N")]
    pub fold: Option<usize>,
}

#[derive(clap::Args)]
pub struct GraphArgs {
    #[command(flatten)]
    pub study: StudyArgs,
    #[arg(long, value_enum, default_value_t = GraphFormat::Mermaid)]
    pub format: GraphFormat,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum GraphFormat {
    Mermaid,
    Dot,
}

#[derive(clap::Args)]
pub struct KindsArgs {
    /// The kind to describe
    pub kind: Option<String>,
    /// Print the whole reference, as Markdown
    #[arg(long, conflicts_with = "kind")]
    pub all: bool,
    /// Print each kind's version and JSON Schema
    #[arg(long, conflicts_with = "all")]
    pub json: bool,
}
