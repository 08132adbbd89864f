//! The coordinator's loop: it alone starts tasks, and it alone waits, for them and for other runs' locks.

use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use shmake_cache::{Digest, Lock, Lookup};
use shmake_core::{Error, Problem, Result, Work, cores};

use super::Pass;
use crate::run::limits::STACK;
use crate::run::progress::{Progress, say};
use crate::run::report::{Outcome, TaskReport};
use crate::run::task::Task;
use crate::run::work::{self, Computed, Worker};
use crate::study::CellId;

/// How often the coordinator looks at locks, gauges and Ctrl-C.
const TICK: Duration = Duration::from_millis(40);
/// How long interrupted tasks get to save their state. Leaving them behind is safe.
const GRACE: Duration = Duration::from_millis(700);

pub struct Running {
    task: Task,
    memory: u64,
    /// Jobs on a cluster take none.
    _lock: Option<Lock>,
}

impl Pass<'_> {
    pub fn drive(&mut self) {
        let (sender, receiver) = mpsc::channel();
        let (mut deadline, mut last_retry) = (None, Instant::now());
        loop {
            if deadline.is_none() && self.engine.proceed().is_err() {
                (deadline, self.stopping) = (Some(Instant::now() + GRACE), true);
                if let Some(cluster) = &mut self.ledger.cluster {
                    cluster.cancel();
                    self.running.clear();
                }
            }
            if last_retry.elapsed() >= TICK {
                last_retry = Instant::now();
                std::mem::take(&mut self.locked).into_iter().for_each(|task| self.enqueue(task));
            }
            self.expand_all();
            if !(self.ready.is_empty() && self.running.is_empty()) {
                self.ledger.hold_keys(self.engine);
            }
            if self.ledger.cluster.is_some() {
                self.delegate()
            } else {
                self.admit(&sender)
            }
            if !self.resolvable.is_empty() {
                continue;
            }
            let is_idle =
                self.running.is_empty() && (self.stopping || (self.locked.is_empty() && self.ready.is_empty()));
            if is_idle || deadline.is_some_and(|deadline| Instant::now() > deadline) {
                break;
            }
            if let Ok((key, computed)) = receiver.recv_timeout(TICK) {
                self.collect(key, computed);
            }
            let kind = |id: CellId| self.engine.study.graph[id].about.name;
            let waiting = self.waiting.keys().copied().chain(self.ready.keys().map(|(_, slot)| slot.0)).map(kind);
            self.ledger.progress.tick((self.run.results.len(), self.cells.len()), self.options.limits.cores, waiting);
        }
        for &id in self.cells.iter().filter(|id| self.waiting.contains_key(id)) {
            self.run
                .tasks
                .insert((id, None), TaskReport::new(&self.engine.study.graph[id].name, None, Outcome::Skipped, None));
        }
    }

    fn memory(&self, task: &Task) -> u64 {
        let stage = &self.engine.study.graph[task.slot().0].parsed.stage;
        let sizes = task.job.resolved.inputs.iter().flat_map(|input| input.sizes());
        let by_record = matches!(stage.work(), Work::Rows(_) | Work::Tables(_));
        stage.memory(if by_record { sizes.max().unwrap_or(0) } else { sizes.sum() })
    }

    /// Starts ready tasks, longest path first, while cores and memory last.
    fn admit(&mut self, sender: &Sender<(Digest, Result<Computed>)>) {
        while !self.stopping && self.running.len() < self.options.limits.cores {
            let Some((_, next)) = self.ready.first_key_value() else { return };
            let memory = self.memory(next);
            let in_use = self.running.values().fold(memory, |sum, running| sum.saturating_add(running.memory));
            if !self.running.is_empty() && !self.options.limits.has_room(in_use) {
                return;
            }
            let (_, task) = self.ready.pop_first().expect("it was just looked at");
            let Some(lock) = self.engine.cache.try_lock(task.key) else {
                if self.ledger.announced.insert(task.key) {
                    say(&format!("waiting for another run to finish {}", self.label(task.slot())));
                }
                self.locked.push(task);
                continue;
            };
            match self.lookup(&task) {
                Lookup::Found(record) => self.complete_with_twins(&task, record, Outcome::Cached),
                _ => self.start(Running { task, memory, _lock: Some(lock) }, sender.clone()),
            }
        }
    }

    /// Hands all ready tasks to the cluster, and takes back those that have ended there.
    fn delegate(&mut self) {
        let (ready, mut tasks) =
            (if self.stopping { Default::default() } else { std::mem::take(&mut self.ready) }, Vec::new());
        for task in ready.into_values() {
            tasks.push((task.clone(), self.is_forced(&task)));
            self.running.insert(task.key, Running { task, memory: 0, _lock: None });
        }
        let cluster = self.ledger.cluster.as_mut().expect("only a run on a cluster delegates");
        let mut fates = if tasks.is_empty() { Vec::new() } else { cluster.submit(self.engine, tasks) };
        fates.extend(cluster.poll(self.engine));
        for (key, fate) in fates {
            match fate {
                Some(computed) => self.collect(key, computed),
                None => self.running.remove(&key).into_iter().for_each(|running| self.enqueue(running.task)),
            }
        }
    }

    fn start(&mut self, running: Running, sender: Sender<(Digest, Result<Computed>)>) {
        let (engine, task, force) = (self.engine.clone(), running.task.clone(), self.is_forced(&running.task));
        let key = task.key;
        let gauge =
            self.ledger.progress.start(key, self.label(task.slot()), engine.study.graph[task.slot().0].about.name);
        self.running.insert(key, running);
        let core = cores::Claim::take();
        let spawned = std::thread::Builder::new().stack_size(STACK).spawn(move || {
            let computed = work::contain(|| Worker { engine: &engine, task: &task, gauge: &gauge, force }.compute());
            drop((core, task));
            let _ = sender.send((key, computed));
        });
        if let Err(error) = spawned {
            self.collect(key, Err(error.into()));
        }
    }

    fn collect(&mut self, key: Digest, computed: Result<Computed>) {
        let Running { task, .. } = self.running.remove(&key).expect("only running tasks report");
        let seconds = self.ledger.progress.stop(key);
        let report = self.run.tasks.get_mut(&task.slot()).expect("every task has a report");
        let made = computed.as_ref().ok().and_then(|computed| computed.record.details.made.as_ref());
        report.seconds = seconds.or(made.map(|made| made.seconds)).unwrap_or(0.0);
        match computed {
            Ok(Computed { record, records, healed }) => {
                report.records = records;
                if healed {
                    self.warn_of_damage(&task);
                }
                self.ledger.settled.insert(key, None);
                self.complete_with_twins(&task, record, Outcome::Ran);
                Progress::ran(&self.run.tasks[&task.slot()]);
            }
            Err(error) => {
                if let Error::Failed(problem) = &error {
                    self.ledger.settled.insert(key, Some(Problem::clone(problem)));
                }
                self.give_up(task.slot(), &error, true);
                for twin in self.twins.remove(&key).unwrap_or_default() {
                    self.give_up(twin, &error, false);
                }
            }
        }
    }
}
