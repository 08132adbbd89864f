//! Progress on standard error: bars in a terminal, plain lines elsewhere.

use std::collections::HashMap;
use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use shmake_cache::{Digest, Observer};

use super::context::Gauge;
use super::report::TaskReport;

/// A task gets a bar once it has run this long.
const BAR_AFTER: Duration = Duration::from_millis(200);
/// Without a terminal, a running task gets a line this often.
const LINE_EVERY: Duration = Duration::from_secs(30);
const BAR_STEPS: u64 = 1000;

/// `None` without a terminal.
static BARS: LazyLock<Option<MultiProgress>> =
    LazyLock::new(|| std::io::stderr().is_terminal().then(MultiProgress::new).filter(|bars| !bars.is_hidden()));

/// Writes a line above the bars.
pub fn say(text: &str) {
    let write = || drop(std::io::stderr().write_all(format!("{}\n", text.trim_end()).as_bytes()));
    match &*BARS {
        Some(bars) => bars.suspend(write),
        None => write(),
    }
}

/// Shows what moves to and from a remote.
pub struct Transfers {
    interrupted: Arc<AtomicBool>,
    /// When the last line was due, and the bar, while something moves.
    shown: Mutex<Option<(Instant, Option<ProgressBar>)>>,
}

impl Transfers {
    pub fn new(interrupted: Arc<AtomicBool>) -> Self {
        Transfers { interrupted, shown: Mutex::default() }
    }
}

impl Observer for Transfers {
    fn warn(&self, text: &str) {
        say(&format!("warning: {text}"));
    }

    fn progress(&self, verb: &'static str, moved: u64, total: u64) {
        let Ok(mut shown) = self.shown.lock() else { return };
        if moved >= total {
            shown.take_if(|_| total > 0).and_then(|shown| shown.1).inspect(ProgressBar::finish_and_clear);
            return;
        }
        let label = format!("{verb} {}", bytesize::ByteSize(total).display().si());
        match shown.get_or_insert_with(|| (Instant::now(), BARS.as_ref().map(bar))) {
            (_, Some(bar)) => {
                bar.set_prefix(label);
                bar.set_position(moved * BAR_STEPS / total);
            }
            (since, None) if since.elapsed() >= LINE_EVERY => {
                *since = Instant::now();
                say(&format!("{label}: {} %", moved * 100 / total));
            }
            _ => {}
        }
    }

    fn is_interrupted(&self) -> bool {
        self.interrupted.load(Relaxed)
    }
}

struct Running {
    label: String,
    kind: &'static str,
    gauge: Arc<Gauge>,
    started: Instant,
    /// When the gauge was first seen to move, and where to: a resumed task does not start from 0.
    first_seen: Option<(Instant, f64)>,
    last_line: Instant,
    bar: Option<ProgressBar>,
}

impl Running {
    fn seconds_left(&self) -> Option<f64> {
        let ((since, from), now) = (self.first_seen?, self.gauge.get());
        (now > from).then(|| since.elapsed().as_secs_f64() * (1.0 - now) / (now - from))
    }
}

pub struct Progress {
    /// All bars, and the one for the whole run.
    terminal: Option<(MultiProgress, ProgressBar)>,
    running: HashMap<Digest, Running>,
    /// The total time and the number of the tasks of each kind that have run.
    spent: HashMap<&'static str, (f64, usize)>,
    last_tick: Instant,
}

fn bar(bars: &MultiProgress) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix:32!} {wide_bar:.cyan/dim} {percent:>3}% {msg:16}");
    bars.insert(0, ProgressBar::new(BAR_STEPS).with_style(style.expect("a valid template").progress_chars("━╸─")))
}

fn time_left(seconds: Option<f64>) -> String {
    match seconds.map(|seconds| seconds.ceil() as u64) {
        None => String::new(),
        Some(s @ ..100) => format!("{s} s left"),
        Some(s @ ..6000) => format!("{} min left", s.div_ceil(60)),
        Some(s) => format!("{:.1} h left", s as f64 / 3600.0),
    }
}

impl Progress {
    pub fn new() -> Self {
        let terminal = BARS.as_ref().map(|bars| (bars.clone(), bar(bars)));
        Progress { terminal, running: HashMap::new(), spent: HashMap::new(), last_tick: Instant::now() }
    }

    pub fn start(&mut self, key: Digest, label: String, kind: &'static str) -> Arc<Gauge> {
        let (gauge, now) = (Arc::<Gauge>::default(), Instant::now());
        self.running.insert(
            key,
            Running { label, kind, gauge: gauge.clone(), started: now, first_seen: None, last_line: now, bar: None },
        );
        gauge
    }

    /// Ends a task's display, and gives the seconds it took if it ran here.
    pub fn stop(&mut self, key: Digest) -> Option<f64> {
        let running = self.running.remove(&key)?;
        running.bar.inspect(ProgressBar::finish_and_clear);
        let seconds = running.started.elapsed().as_secs_f64();
        let spent = self.spent.entry(running.kind).or_default();
        *spent = (spent.0 + seconds, spent.1 + 1);
        Some(seconds)
    }

    pub fn ran(task: &TaskReport) {
        let records = task.records.map(|counts| match counts.cached {
            0 => format!(", {}", shmake_core::count(counts.ran, "record")),
            cached => format!(", {} of {} records", counts.ran, counts.ran + cached),
        });
        say(&format!("ran {} ({:.2} s{})", task.label(), task.seconds, records.unwrap_or_default()));
    }

    /// Redraws. `cells` is how many are done and how many there are; `waiting` gives the kind of each
    /// task that has not started.
    pub fn tick(&mut self, cells: (usize, usize), cores: usize, waiting: impl Iterator<Item = &'static str>) {
        if self.last_tick.elapsed() < Duration::from_millis(80) {
            return;
        }
        self.last_tick = Instant::now();
        let mut lines = Vec::new();
        for task in self.running.values_mut() {
            let share = task.gauge.get();
            task.first_seen = task.first_seen.or((share > 0.0).then(|| (Instant::now(), share)));
            let left = time_left(task.seconds_left());
            match &self.terminal {
                Some((bars, _)) if task.started.elapsed() >= BAR_AFTER => {
                    let bar = task.bar.get_or_insert_with(|| bar(bars).with_prefix(task.label.clone()));
                    bar.set_message(left);
                    bar.set_position((share * BAR_STEPS as f64) as u64);
                }
                None if task.last_line.elapsed() >= LINE_EVERY => {
                    task.last_line = Instant::now();
                    lines.push(format!("running {}: {:.0} %  {left}", task.label, 100.0 * share));
                }
                _ => {}
            }
        }
        lines.iter().for_each(|line| say(line));
        if let Some((_, whole)) = &self.terminal {
            whole.set_prefix(format!("{} of {} cells", cells.0, cells.1));
            whole.set_message(time_left(self.seconds_left(cores, waiting)));
            whole.set_position(BAR_STEPS * cells.0 as u64 / cells.1.max(1) as u64);
        }
    }

    /// Takes each waiting task to be as long as those of its kind so far.
    fn seconds_left(&self, cores: usize, waiting: impl Iterator<Item = &'static str>) -> Option<f64> {
        let mut spent = self.spent.clone();
        let (mut work, mut longest) = (0.0, None::<f64>);
        for (task, left) in self.running.values().filter_map(|task| Some((task, task.seconds_left()?))) {
            let total = spent.entry(task.kind).or_default();
            *total = (total.0 + task.started.elapsed().as_secs_f64() + left, total.1 + 1);
            work += left;
            longest = Some(longest.map_or(left, |longest| longest.max(left)));
        }
        work += waiting.filter_map(|kind| spent.get(kind)).map(|(seconds, tasks)| seconds / *tasks as f64).sum::<f64>();
        longest.map(|longest| longest.max(work / cores as f64))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        let tasks = self.running.values().filter_map(|task| task.bar.as_ref());
        tasks.chain(self.terminal.as_ref().map(|(_, whole)| whole)).for_each(ProgressBar::finish_and_clear);
    }
}
