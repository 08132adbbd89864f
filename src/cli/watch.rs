//! `shmake run --watch`. Each run is a process of its own, which a save simply kills: the cache is made to
//! survive that.

use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use shmake_core::Work;
use shmake_data::Value;

use super::args::StudyArgs;
use super::{Failure, Outcome, note};

const PAUSE: Duration = Duration::from_millis(200);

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

struct Run(Child);

impl Drop for Run {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub fn watch(args: &StudyArgs) -> Outcome {
    let (interrupted, program) = (super::stop_on_signals()?, std::env::current_exe()?);
    let start = || {
        Command::new(&program)
            .args(std::env::args_os().skip(1).filter(|argument| argument != "--watch"))
            .spawn()
            .map(Run)
    };
    let (mut seen, mut run, mut pause) = (Snapshot::take(args), Some(start()?), PAUSE);
    let mut is_due = false;
    while !interrupted.load(Relaxed) {
        std::thread::sleep(pause);
        if run.take_if(|run| !matches!(run.0.try_wait(), Ok(None))).is_some() && !interrupted.load(Relaxed) {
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
            run = Some(start()?);
        }
    }
    // Ctrl-C has reached the run too, which now saves its checkpoints.
    let asked = Instant::now();
    while run.as_mut().is_some_and(|run| matches!(run.0.try_wait(), Ok(None)))
        && asked.elapsed() < Duration::from_secs(1)
    {
        std::thread::sleep(PAUSE / 10);
    }
    Err(Failure::Interrupted)
}
