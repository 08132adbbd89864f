//! `shmake run --watch`. Each run is a process of its own, which stops as on Ctrl-C when its
//! standard input is closed: by a save, or because the watcher has ended in any way.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use shmake_core::Work;
use shmake_data::Value;

use super::args::StudyArgs;
use super::{Failure, Outcome, note};

const PAUSE: Duration = Duration::from_millis(200);
/// How long a run gets to stop its programs and save its checkpoints.
const GRACE: Duration = Duration::from_secs(2);
const WATCHED: &str = "SHMAKE_WATCHED";

/// What changes when the study or a file that it reads does.
#[derive(PartialEq)]
struct Snapshot {
    text: Option<Vec<u8>>,
    files: Vec<Seen>,
}

#[derive(PartialEq)]
struct Seen {
    path: PathBuf,
    labels: Vec<Value>,
    /// Its size and time, if it exists.
    stamp: Option<(u64, SystemTime)>,
}

impl Snapshot {
    fn take(args: &StudyArgs) -> Self {
        let (text, mut files) = (std::fs::read(&args.study).ok(), Vec::new());
        let mut add = |path: PathBuf, labels| {
            let stamp = path.metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok();
            files.push(Seen { path, labels, stamp });
        };
        let study = args.load().ok();
        for (study, cell) in study.iter().flat_map(|study| study.graph.node_weights().map(move |cell| (study, cell))) {
            let (stage, folder) = (&cell.parsed.stage, study.source.folder());
            stage.files().iter().for_each(|path| add(path.resolve(folder), Vec::new()));
            if let Work::Files(work) = stage.work() {
                let listed = work.list(folder).unwrap_or_default().files;
                listed.into_iter().for_each(|file| add(file.path, file.labels));
            }
        }
        Snapshot { text, files }
    }
}

/// Called by every run.
pub fn stop_with_watcher(interrupted: Arc<AtomicBool>) {
    if std::env::var_os(WATCHED).is_some() {
        std::thread::spawn(move || {
            let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
            interrupted.store(true, Relaxed);
        });
    }
}

struct Run(Child);

impl Run {
    fn start(program: &Path) -> std::io::Result<Run> {
        let arguments = std::env::args_os().skip(1).filter(|argument| argument != "--watch");
        Command::new(program).args(arguments).env(WATCHED, "1").stdin(Stdio::piped()).spawn().map(Run)
    }

    fn has_ended(&mut self) -> bool {
        !matches!(self.0.try_wait(), Ok(None))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        let asked = Instant::now();
        while !self.has_ended() && asked.elapsed() < GRACE {
            std::thread::sleep(PAUSE / 10);
        }
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub fn watch(args: &StudyArgs) -> Outcome {
    let (interrupted, program) = (super::stop_on_signals()?, std::env::current_exe()?);
    let (mut seen, mut run, mut pause) = (Snapshot::take(args), Some(Run::start(&program)?), PAUSE);
    let mut is_due = false;
    while !interrupted.load(Relaxed) {
        std::thread::sleep(pause);
        if run.take_if(Run::has_ended).is_some() && !interrupted.load(Relaxed) {
            note(&format!("watching {} and its files; Ctrl-C ends\n", args.study.display()));
        }
        let (started, now) = (Instant::now(), Snapshot::take(args));
        // A large archive is looked at less often.
        pause = PAUSE.max(started.elapsed() * 5);
        // Only once nothing has changed for a moment, so that no half-saved file is read.
        if now != seen {
            (seen, is_due) = (now, true);
        } else if std::mem::take(&mut is_due) {
            drop(run.take());
            note("\nsomething changed; running again\n");
            run = Some(Run::start(&program)?);
        }
    }
    Err(Failure::Interrupted)
}
