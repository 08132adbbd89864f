//! `shmake cache`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use clap::Subcommand;
use shmake_cache::{Cache, Digest, Moved, Policy};
use shmake_core::{Problem, cores, count};

use super::args::{Places, StudyArgs};
use super::{Failure, Outcome, inspect, note, spelled};
use crate::lock::{self, Lock};
use crate::run::Limits;

#[derive(Subcommand)]
pub enum CacheCommand {
    /// Say how much the cache holds, and which lock files pin results in it
    Size {
        #[command(flatten)]
        local: Local,
        /// Print files and bytes as JSON
        #[arg(long)]
        json: bool,
    },
    /// Read every entry, and remove those that are damaged
    Verify(Local),
    /// Remove leftovers, and results by age or to meet a size; never what is pinned or in use
    #[command(after_help = "Example: shmake cache gc --older-than 30d --max-size 20GB --dry-run")]
    Gc(GcArgs),
    /// Send a study's results, or the whole cache, to the remote
    #[command(after_help = "Example: shmake cache push frame.yaml --remote s3://lab/shmake")]
    Push(Shared),
    /// Fetch a study's results, or all, from the remote, to work without it
    Pull(Shared),
    /// Stop sparing the results of a lock file that is gone
    Unpin {
        /// The lock file, as `cache size` lists it
        file: PathBuf,
        #[command(flatten)]
        local: Local,
    },
}

#[derive(clap::Args)]
pub struct Local {
    /// A study, for the cache beside it [default: the cache in the current folder]
    study: Option<PathBuf>,
    /// The cache's folder
    #[arg(long, value_name = "DIR", env = "SHMAKE_CACHE")]
    cache: Option<PathBuf>,
}

impl Local {
    fn project(&self) -> &Path {
        self.study.as_deref().and_then(Path::parent).unwrap_or(Path::new(""))
    }

    fn open(&self) -> Result<Cache, Problem> {
        if let Some(study) = self.study.as_ref().filter(|study| !study.is_file()) {
            let problem = Problem::new(format!("{} is not a study's file", study.display()));
            return Err(problem.hint("to name a cache's folder, write --cache before it"));
        }
        let folder = Places::folder(self.cache.as_deref(), self.project())?;
        if !folder.is_dir() {
            let problem = Problem::new(format!("there is no cache in {}", folder.display()));
            return Err(problem.hint("name a study that has been run, or the cache's folder with --cache"));
        }
        Ok(Cache::new(&folder, None))
    }
}

#[derive(clap::Args)]
pub struct GcArgs {
    #[command(flatten)]
    local: Local,
    /// Remove results that no run has used for this long, such as 30d or 12h
    #[arg(long, value_name = "AGE", value_parser = age)]
    older_than: Option<Duration>,
    /// Remove the results used longest ago until the cache is this small, such as 500MB or 20GB
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_size: Option<u64>,
    /// List the files that would go, and remove nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
}

/// `6m` is more likely to mean months than minutes, and would empty the cache.
fn age(text: &str) -> Result<Duration, &'static str> {
    let is_clear = !text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "m");
    let age = humantime::parse_duration(text).ok().filter(|_| is_clear);
    age.ok_or("give an age with its unit, such as 30min, 12h, 30d or 6months")
}

/// `20` is more likely to mean gigabytes than bytes, and would empty the cache.
fn size(text: &str) -> Result<u64, &'static str> {
    let has_unit = text.ends_with(char::is_alphabetic) || text == "0";
    text.parse::<ByteSize>()
        .ok()
        .filter(|_| has_unit)
        .map(|size| size.0)
        .ok_or("give a size with its unit, such as 500MB or 20GB")
}

#[derive(clap::Args)]
pub struct Shared {
    /// The study whose results to move [default: everything]
    study: Option<PathBuf>,
    /// Only these stages or cells, and what they need
    #[arg(value_name = "STAGE")]
    stages: Vec<String>,
    /// Set a param (name=value) or a stage's field (stage.field=value); may be repeated
    #[arg(long, value_name = "NAME=VALUE", requires = "study")]
    set: Vec<String>,
    #[command(flatten)]
    places: Places,
}

pub fn cache(command: &CacheCommand, out: &mut impl Write) -> Outcome {
    match command {
        CacheCommand::Size { local, json } => show_size(&local.open()?, *json, out),
        CacheCommand::Verify(local) => verify(&local.open()?, out),
        CacheCommand::Gc(args) => gc(args, out),
        CacheCommand::Push(args) => {
            share(args, "pushed", Cache::keys, |cache, keys| push(cache, keys, args.study.as_deref()))
        }
        CacheCommand::Pull(args) => share(args, "fetched", Cache::remote_keys, Cache::pull),
        CacheCommand::Unpin { file, local } => match local.open()?.unpin(&lock::pin_name(file))? {
            true => Ok(writeln!(out, "unpinned {}", file.display())?),
            false => Err(Problem::new(format!("{} pins nothing here", file.display()))
                .hint("`shmake cache size` lists the pins")
                .into()),
        },
    }
}

fn bytes(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}

fn show_size(cache: &Cache, json: bool, out: &mut impl Write) -> Outcome {
    let census = cache.census()?;
    if json {
        return Ok(writeln!(out, "{}", serde_json::json!(census))?);
    }
    writeln!(out, "{}", cache.location().display())?;
    let rows = [
        ("records", census.records),
        ("blobs", census.blobs),
        ("checkpoints", census.checkpoints),
        ("in all", census.total),
    ];
    for (name, tally) in rows {
        writeln!(out, "  {name:<12}{:>10}  in {}", bytes(tally.bytes), count(tally.files, "file"))?;
    }
    for (file, keys) in cache.pins()? {
        writeln!(out, "pinned: {} by {}", count(keys.len(), "task"), super::text::printable(&file))?;
    }
    Ok(())
}

fn verify(cache: &Cache, out: &mut impl Write) -> Outcome {
    Limits::new(None, None).install();
    let _core = cores::Claim::take();
    let verified = cache.verify(|count, check| cores::map(count, check))?;
    verified.damaged.iter().try_for_each(|path| writeln!(out, "damaged: {}", path.display()))?;
    let (sound, damaged) = (verified.sound, verified.damaged.len());
    writeln!(out, "{} sound ({}), {damaged} damaged", count(sound.files, "file"), bytes(sound.bytes))?;
    if damaged > 0 {
        return Err(Failure::Stage("damaged entries are dropped, and the next run computes what it needs\n".into()));
    }
    Ok(())
}

fn gc(args: &GcArgs, out: &mut impl Write) -> Outcome {
    let cache = args.local.open()?;
    let policy =
        Policy { older_than: args.older_than, max_size: args.max_size, spared: locked_in(args.local.project())? };
    let sweep = cache.plan_sweep(&policy)?;
    if args.dry_run {
        sweep.paths().try_for_each(|path| writeln!(out, "{}", path.display()))?;
    } else {
        sweep.carry_out()?;
    }
    let verb = if args.dry_run { "would remove" } else { "removed" };
    let removed = format!(
        "{} ({}, {})",
        count(sweep.removed.files, "file"),
        count(sweep.records, "record"),
        bytes(sweep.removed.bytes)
    );
    writeln!(out, "{verb} {removed}, leaving {} in {}", bytes(sweep.left), cache.location().display())?;
    if args.max_size.is_some_and(|cap| sweep.left > cap) {
        let live = count(sweep.live_runs, "live run");
        note(&format!(
            "warning: that is over --max-size: the rest is notes, is pinned, is held by {live}, or is still being written\n"
        ));
    } else if args.older_than.is_none() && args.max_size.is_none() {
        note("only leftovers go by default; --older-than and --max-size remove results\n");
    }
    Ok(())
}

/// The keys in a project's lock files, which may have come with a checkout that this cache has not seen yet.
fn locked_in(project: &Path) -> Result<Vec<Digest>, Failure> {
    let mut keys = Vec::new();
    for entry in fs_err::read_dir(Path::new(".").join(project))? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "lock") && Lock::is_at(&path) {
            keys.extend(Lock::read(&path)?.keys());
        }
    }
    Ok(keys)
}

fn share(
    args: &Shared,
    verb: &str,
    all: impl Fn(&Cache) -> io::Result<Vec<Digest>>,
    transfer: impl Fn(&Cache, &[Digest]) -> io::Result<Moved>,
) -> Outcome {
    let remote = args.places.require_remote()?;
    let moved = match args.study.clone() {
        None => {
            let cache = args.places.open(Path::new(""))?;
            all(&cache).and_then(|keys| transfer(&cache, &keys))
        }
        Some(study) => {
            let engine = StudyArgs { study, set: args.set.clone(), places: args.places.clone() }.engine()?;
            let cells = engine.study.closure(&engine.study.targets(&args.stages)?);
            let status = inspect::look(&engine, &cells, &Limits::new(None, None))?;
            if !status.stale.is_empty() {
                note(&format!(
                    "no one has run {} of the study's {} yet\n",
                    status.stale.len(),
                    count(cells.len(), "cell")
                ));
            }
            Lock::pin_beside(&engine.study.source.path, &engine.cache);
            transfer(&engine.cache, &status.keys)
        }
    };
    let moved = moved.map_err(|error| {
        let problem = Problem::new(format!("the remote {remote}: {error}"));
        Failure::Stage(spelled(&problem.hint("what has been moved is kept; the same command goes on from there")))
    })?;
    note(&told(verb, &moved));
    if moved.incomplete > 0 { Err(Failure::Stage(String::new())) } else { Ok(()) }
}

/// Pushes results, and the pin of the study's lock file or, without a study, all pins.
pub fn push(cache: &Cache, keys: &[Digest], study: Option<&Path>) -> io::Result<Moved> {
    let sent = cache.push(keys)?;
    cache.push_pins(study.map(|study| lock::pin_name(&Lock::beside(study))).as_deref()).map(|()| sent)
}

pub fn told(verb: &str, moved: &Moved) -> String {
    let Moved { records, blobs, bytes: size, incomplete } = *moved;
    let line = format!("{verb} {} and {} ({})\n", count(records, "record"), count(blobs, "blob"), bytes(size));
    let mend = "`cache pull` them from a remote that has them, or compute them with `run --force`";
    match incomplete {
        0 => line,
        _ => {
            format!("{line}warning: the blobs of {} are neither here nor there; {mend}\n", count(incomplete, "record"))
        }
    }
}
