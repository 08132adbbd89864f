use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use clap::{Parser, Subcommand, ValueEnum};

use super::Failure;
use crate::run::Engine;
use crate::study::Study;

/// Runs structural health monitoring studies written in YAML, and reruns only what changed.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 done, 1 a stage failed, 2 bad study or usage, 3 out of date, 130 interrupted."
)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run what is out of date and print the scores
    #[command(after_help = "Example: shmake run frame.yaml --set data=/records --set cnn.epochs=40")]
    Run(RunArgs),
    /// Say what would run and why, without running it
    Status(StatusArgs),
    /// Validate a study, and print the layers of its networks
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
    /// Print the study's graph
    Graph(GraphArgs),
    /// List the kinds of stage, or describe one
    Kinds(KindsArgs),
}

#[derive(clap::Args)]
pub struct StudyArgs {
    /// The study's YAML file
    pub study: PathBuf,
    /// Set a param (name=value) or a stage's field (stage.field=value); may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    pub set: Vec<String>,
    /// The cache's folder [default: .shmake beside the study]
    #[arg(long, value_name = "DIR", env = "SHMAKE_CACHE")]
    pub cache: Option<PathBuf>,
}

impl StudyArgs {
    pub fn load(&self) -> Result<Study, Failure> {
        Study::load(&self.study, &self.set).map_err(Failure::Usage)
    }

    pub fn engine(&self) -> Result<Arc<Engine>, Failure> {
        let study = self.load()?;
        let cache = self.cache.clone().unwrap_or_else(|| study.source.folder().join(".shmake"));
        Ok(Engine::new(study, &cache))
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
}

fn gigabytes(text: &str) -> Result<u64, &'static str> {
    text.parse()
        .ok()
        .filter(|size: &f64| *size > 0.0)
        .map(|size| (size * 1e9) as u64)
        .ok_or("give a number, such as 8 or 0.5")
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
