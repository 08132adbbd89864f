//! The coordinator: it alone decides what runs, and it alone waits.
//!
//! A pass takes every cell from its inputs' digests to a record. A task that meets a damaged blob ends
//! without a result, and the blob's record stops being whole; the next pass then recomputes it and
//! resolves all that follows anew. So a healed result with another digest is never mixed with the old.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use shmake_cache::{Digest, Lock, Lookup};
use shmake_core::{Data, Error, Input, Problem, Result, Work, cores};

use super::history::History;
use super::progress::Progress;
use super::report::{self, Outcome, RecordCounts, Run, TaskReport};
use super::result::{Finished, Record, Results};
use super::task::{Job, Slot, Task};
use super::work::{self, Computed, Worker};
use super::{Engine, Limits};
use crate::study::CellId;

pub const STACK: usize = 16 << 20;
/// How often the coordinator looks at locks, gauges and Ctrl-C.
const TICK: Duration = Duration::from_millis(40);
/// How long interrupted tasks get to save their state. Leaving them behind is safe.
const GRACE: Duration = Duration::from_millis(700);
/// What a task per fold weighs against any other, for finding the longest path.
const FOLD_WEIGHT: u64 = 100;

pub struct Options {
    pub limits: Limits,
    pub keep_going: bool,
    /// Cells to compute even if they are cached.
    pub forced: HashSet<CellId>,
}

impl Engine {
    /// Brings `cells`, which list inputs first, up to date. Then it calls `read` on the results, and
    /// goes round again if that finds one damaged.
    pub fn run<T>(
        self: &Arc<Self>,
        cells: &[CellId],
        options: &Options,
        read: impl Fn(&Results) -> Result<T>,
    ) -> (Run, Result<T>) {
        let (mut run, mut progress, mut history) = (Run::default(), Progress::new(), History::new());
        let mut settled = HashMap::new();
        // Each pass heals at least one step of a chain, unless blobs are damaged as fast as they are made.
        let mut passes_left = 2 * cells.len() + 2;
        let value = loop {
            let earlier = std::mem::take(&mut run).tasks;
            let mut pass = Pass::new(self, cells, options, &mut run, &mut progress, &mut history, &mut settled);
            pass.drive();
            let (damaged, stopped) = (pass.damaged, pass.stopping);
            for (slot, old) in earlier.into_iter().filter(|(_, old)| old.outcome == Outcome::Ran) {
                run.tasks
                    .get_mut(&slot)
                    .filter(|new| new.key == old.key && new.outcome == Outcome::Cached)
                    .map(|new| *new = old);
            }
            passes_left -= 1;
            match if damaged { Err(Error::Damaged) } else { read(&run.results) } {
                Err(Error::Damaged) if !stopped && passes_left > 0 => {}
                value => break value,
            }
        };
        run.interrupted = self.proceed().is_err();
        self.extend_history(history);
        self.files.save(&self.cache);
        (run, value)
    }
}

/// A cell whose tasks are known and not all done.
struct Open {
    recipe: super::recipe::Recipe,
    records: Vec<Option<Arc<Record>>>,
    missing: usize,
}

struct Running {
    task: Task,
    memory: u64,
    _lock: Lock,
}

struct Pass<'a> {
    engine: &'a Arc<Engine>,
    cells: &'a [CellId],
    options: &'a Options,
    run: &'a mut Run,
    progress: &'a mut Progress,
    history: &'a mut History,
    /// The keys that this run has computed, with the problem of those that failed.
    settled: &'a mut HashMap<Digest, Option<Problem>>,

    /// The weight of the longest path from each cell to the end.
    paths: HashMap<CellId, u64>,
    /// Cells that wait, with the number of inputs they wait for.
    waiting: HashMap<CellId, usize>,
    resolvable: VecDeque<CellId>,
    open: HashMap<CellId, Open>,
    ready: BTreeMap<(Reverse<u64>, Slot), Task>,
    /// Tasks that another process is computing.
    locked: Vec<Task>,
    running: HashMap<Digest, Running>,
    /// For each key that is ready, locked or running, the other tasks that have it.
    twins: HashMap<Digest, Vec<Slot>>,
    /// Results that some task holds, so that tasks share one packed copy.
    shared: HashMap<CellId, Weak<Data>>,
    announced: HashSet<Digest>,
    damaged: bool,
    stopping: bool,
}

impl<'a> Pass<'a> {
    fn new(
        engine: &'a Arc<Engine>,
        cells: &'a [CellId],
        options: &'a Options,
        run: &'a mut Run,
        progress: &'a mut Progress,
        history: &'a mut History,
        settled: &'a mut HashMap<Digest, Option<Problem>>,
    ) -> Self {
        let graph = &engine.study.graph;
        let mut paths = HashMap::new();
        for &id in cells.iter().rev() {
            let onward = graph.neighbors(id).filter_map(|next| paths.get(&next)).max().copied().unwrap_or(0);
            paths.insert(id, onward + if graph[id].about.per_fold { FOLD_WEIGHT } else { 1 });
        }
        let needs = |id| graph.neighbors_directed(id, petgraph::Incoming).count();
        Pass {
            engine,
            cells,
            options,
            run,
            progress,
            history,
            settled,
            paths,
            waiting: cells.iter().map(|&id| (id, needs(id))).filter(|&(_, needs)| needs > 0).collect(),
            resolvable: cells.iter().copied().filter(|&id| needs(id) == 0).collect(),
            open: HashMap::new(),
            ready: BTreeMap::new(),
            locked: Vec::new(),
            running: HashMap::new(),
            twins: HashMap::new(),
            shared: HashMap::new(),
            announced: HashSet::new(),
            damaged: false,
            stopping: false,
        }
    }

    fn drive(&mut self) {
        let (sender, receiver) = mpsc::channel();
        let (mut deadline, mut last_retry) = (None, Instant::now());
        loop {
            if deadline.is_none() && self.engine.proceed().is_err() {
                (deadline, self.stopping) = (Some(Instant::now() + GRACE), true);
            }
            if last_retry.elapsed() >= TICK {
                last_retry = Instant::now();
                std::mem::take(&mut self.locked).into_iter().for_each(|task| self.enqueue(task));
            }
            while let Some(id) = self.resolvable.pop_front() {
                self.expand(id);
            }
            self.admit(&sender);
            if !self.resolvable.is_empty() {
                continue;
            }
            let is_idle = self.running.is_empty() && (self.stopping || self.locked.is_empty());
            if is_idle || deadline.is_some_and(|deadline| Instant::now() > deadline) {
                break;
            }
            if let Ok((key, computed)) = receiver.recv_timeout(TICK) {
                self.collect(key, computed);
            }
            let kind = |id: CellId| self.engine.study.graph[id].about.name;
            let waiting = self.waiting.keys().copied().chain(self.ready.keys().map(|(_, slot)| slot.0)).map(kind);
            self.progress.tick((self.run.results.len(), self.cells.len()), self.options.limits.cores, waiting);
        }
        for &id in self.cells.iter().filter(|id| self.waiting.contains_key(id)) {
            self.run
                .tasks
                .insert((id, None), TaskReport::new(&self.engine.study.graph[id].name, None, Outcome::Skipped, None));
        }
    }

    /// Turns a cell whose inputs are done into tasks, and settles those that the cache has.
    fn expand(&mut self, id: CellId) {
        let (engine, cell) = (self.engine, &self.engine.study.graph[id]);
        let resolved = {
            let _core = cores::Claim::take();
            work::contain(|| engine.resolve(id, &self.run.results))
        };
        let resolved = match resolved {
            Ok(resolved) => resolved,
            Err(error) => {
                self.run.tasks.insert((id, None), TaskReport::new(&cell.name, None, Outcome::Skipped, None));
                return self.give_up((id, None), &error, true);
            }
        };
        for warning in resolved.listing.warnings.iter().map(|warning| format!("warning: {}: {warning}", cell.stage)) {
            if self.announced.insert(Digest::of(warning.as_bytes())) {
                self.progress.say(&warning);
            }
        }
        let keys = resolved.keys();
        let parts = resolved.inputs.first().map_or(resolved.recipe.records.len(), |input| input.pieces().len());
        let counts = matches!(cell.parsed.stage.work(), Work::Files(_) | Work::Rows(_))
            .then_some(RecordCounts { ran: 0, cached: parts });
        self.open
            .insert(id, Open { recipe: resolved.recipe.clone(), records: vec![None; keys.len()], missing: keys.len() });
        let inputs = (cell.inputs.iter().zip(&resolved.inputs))
            .map(|(link, finished)| Input {
                source: link.source.clone(),
                cell: link.values.clone(),
                data: self.share(link.cell, finished),
            })
            .collect();
        let job = Arc::new(Job { resolved, inputs, split: OnceLock::new() });

        for (fold, key) in keys {
            let task = Task { job: job.clone(), fold, key };
            let report =
                TaskReport { records: counts, ..TaskReport::new(&cell.name, fold, Outcome::Skipped, Some(key)) };
            self.run.tasks.insert(task.slot(), report);
            if let Some(Some(problem)) = self.settled.get(&key) {
                self.give_up(task.slot(), &problem.clone().into(), false);
                continue;
            }
            match self.lookup(&task) {
                Lookup::Found(record) => self.complete(task.slot(), &Arc::new(record), Outcome::Cached),
                lookup => {
                    if matches!(lookup, Lookup::Damaged) {
                        self.warn_of_damage(&task);
                    }
                    match self.twins.entry(key) {
                        Entry::Occupied(twins) => twins.into_mut().push(task.slot()),
                        Entry::Vacant(first) => {
                            first.insert(Vec::new());
                            self.enqueue(task);
                        }
                    }
                }
            }
        }
    }

    fn share(&mut self, id: CellId, finished: &Arc<Finished>) -> Arc<Data> {
        let data = self.shared.get(&id).and_then(Weak::upgrade).unwrap_or_else(|| Arc::new(self.engine.data(finished)));
        self.shared.insert(id, Arc::downgrade(&data));
        data
    }

    fn is_forced(&self, task: &Task) -> bool {
        self.options.forced.contains(&task.slot().0) && !self.settled.contains_key(&task.key)
    }

    fn lookup(&self, task: &Task) -> Lookup<Record> {
        if self.is_forced(task) { Lookup::Absent } else { self.engine.cache.whole_record(task.key) }
    }

    fn label(&self, (id, fold): Slot) -> String {
        report::label(&self.engine.study.graph[id].name, fold)
    }

    fn warn_of_damage(&mut self, task: &Task) {
        if self.announced.insert(task.key) {
            self.progress.say(&format!(
                "warning: {}: its cached result is damaged or missing, and is computed again",
                self.label(task.slot())
            ));
        }
    }

    fn enqueue(&mut self, task: Task) {
        self.ready.insert((Reverse(self.paths[&task.slot().0]), task.slot()), task);
    }

    fn memory(&self, task: &Task) -> u64 {
        let stage = &self.engine.study.graph[task.slot().0].parsed.stage;
        let sizes = task.job.resolved.inputs.iter().flat_map(|input| input.sizes());
        stage.memory(if matches!(stage.work(), Work::Rows(_)) { sizes.max().unwrap_or(0) } else { sizes.sum() })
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
                if self.announced.insert(task.key) {
                    self.progress.say(&format!("waiting for another run to finish {}", self.label(task.slot())));
                }
                self.locked.push(task);
                continue;
            };
            match self.lookup(&task) {
                Lookup::Found(record) => self.complete_with_twins(&task, record, Outcome::Cached),
                _ => self.start(Running { task, memory, _lock: lock }, sender.clone()),
            }
        }
    }

    fn start(&mut self, running: Running, sender: Sender<(Digest, Result<Computed>)>) {
        let (engine, task, force) = (self.engine.clone(), running.task.clone(), self.is_forced(&running.task));
        let key = task.key;
        let gauge = self.progress.start(key, self.label(task.slot()), engine.study.graph[task.slot().0].about.name);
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
        let seconds = self.progress.stop(key);
        let report = self.run.tasks.get_mut(&task.slot()).expect("every task has a report");
        report.seconds = seconds;
        match computed {
            Ok(Computed { record, records, healed }) => {
                report.records = records;
                if healed {
                    self.warn_of_damage(&task);
                }
                self.settled.insert(key, None);
                self.complete_with_twins(&task, record, Outcome::Ran);
                self.progress.ran(&self.run.tasks[&task.slot()]);
            }
            Err(error) => {
                if let Error::Failed(problem) = &error {
                    self.settled.insert(key, Some(Problem::clone(problem)));
                }
                self.give_up(task.slot(), &error, true);
                for twin in self.twins.remove(&key).unwrap_or_default() {
                    self.give_up(twin, &error, false);
                }
            }
        }
    }

    fn complete_with_twins(&mut self, task: &Task, record: Record, outcome: Outcome) {
        let record = Arc::new(record);
        self.complete(task.slot(), &record, outcome);
        for twin in self.twins.remove(&task.key).unwrap_or_default() {
            self.complete(twin, &record, Outcome::Cached);
        }
    }

    fn complete(&mut self, slot @ (id, fold): Slot, record: &Arc<Record>, outcome: Outcome) {
        let report = self.run.tasks.get_mut(&slot).expect("every task has a report");
        (report.outcome, report.digest) = (outcome, Some(record.digest));
        let Entry::Occupied(mut open) = self.open.entry(id) else {
            unreachable!("a cell is open until its last task is done")
        };
        open.get_mut().records[fold.unwrap_or(0)] = Some(record.clone());
        open.get_mut().missing -= 1;
        if open.get().missing > 0 {
            return;
        }
        let (Open { recipe, records, .. }, graph) = (open.remove(), &self.engine.study.graph);
        self.history.insert(graph[id].name.clone(), recipe);
        self.run.results.insert(id, Arc::new(Finished::new(records.into_iter().flatten().collect(), fold.is_some())));
        for next in graph.neighbors(id) {
            if let Entry::Occupied(mut needs) = self.waiting.entry(next) {
                *needs.get_mut() -= 1;
                if *needs.get() == 0 {
                    self.resolvable.push_back(needs.remove_entry().0);
                }
            }
        }
    }

    /// Leaves a task without a result in this pass.
    fn give_up(&mut self, slot: Slot, error: &Error, announce: bool) {
        match error {
            Error::Interrupted => self.stopping = true,
            Error::Damaged => self.damaged = true,
            Error::Failed(problem) => {
                if announce {
                    self.progress.say(&self.engine.render(slot.0, &self.label(slot), problem));
                }
                let report = self.run.tasks.get_mut(&slot).expect("every task has a report");
                (report.outcome, report.error, report.records) = (Outcome::Failed, Some(problem.to_string()), None);
                self.stopping |= !self.options.keep_going;
            }
        }
    }
}
