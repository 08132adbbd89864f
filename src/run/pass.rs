//! One pass over the graph: which cells wait, which tasks they become, and what is known of each.

mod dispatch;

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Arc, Weak};

use shmake_cache::{Digest, Lookup};
use shmake_core::{Data, Error, cores};

use super::progress::say;
use super::report::{self, Outcome, RecordCounts, Run, TaskReport};
use super::result::{Finished, Record};
use super::schedule::{Ledger, Options};
use super::task::{Job, Resolved, Slot, Task};
use super::{Engine, work};
use crate::study::CellId;
use dispatch::Running;

/// What a task per fold weighs against any other, for finding the longest path.
const FOLD_WEIGHT: u64 = 100;

/// A cell whose tasks are known and not all done.
struct Open {
    recipe: super::recipe::Recipe,
    records: Vec<Option<Arc<Record>>>,
    missing: usize,
}

pub struct Pass<'a> {
    engine: &'a Arc<Engine>,
    cells: &'a [CellId],
    options: &'a Options,
    pub run: Run,
    ledger: &'a mut Ledger,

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
    pub damaged: bool,
    pub stopping: bool,
}

impl<'a> Pass<'a> {
    pub fn new(engine: &'a Arc<Engine>, cells: &'a [CellId], options: &'a Options, ledger: &'a mut Ledger) -> Self {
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
            run: Run::default(),
            ledger,
            paths,
            waiting: cells.iter().map(|&id| (id, needs(id))).filter(|&(_, needs)| needs > 0).collect(),
            resolvable: cells.iter().copied().filter(|&id| needs(id) == 0).collect(),
            open: HashMap::new(),
            ready: BTreeMap::new(),
            locked: Vec::new(),
            running: HashMap::new(),
            twins: HashMap::new(),
            shared: HashMap::new(),
            damaged: false,
            stopping: false,
        }
    }

    /// Turns the cells whose inputs are done into tasks. The remote is asked for a whole wave of them at once.
    fn expand_all(&mut self) {
        while !self.resolvable.is_empty() {
            let wave: Vec<Resolved> =
                std::mem::take(&mut self.resolvable).into_iter().filter_map(|id| self.resolve(id)).collect();
            let unforced = wave.iter().filter(|resolved| !self.options.forced.contains(&resolved.cell));
            self.engine.cache.fetch_records(unforced.flat_map(Resolved::keys).map(|(_, key)| key));
            wave.into_iter().for_each(|resolved| self.expand(resolved));
        }
    }

    fn resolve(&mut self, id: CellId) -> Option<Resolved> {
        let _core = cores::Claim::take();
        let resolved = work::contain(|| self.engine.resolve(id, &self.run.results));
        if let Err(error) = &resolved {
            let name = &self.engine.study.graph[id].name;
            self.run.tasks.insert((id, None), TaskReport::new(name, None, Outcome::Skipped, None));
            self.give_up((id, None), error, true);
        }
        resolved.ok()
    }

    /// Makes a cell's tasks, and settles those that the cache has.
    fn expand(&mut self, resolved: Resolved) {
        let (engine, id) = (self.engine, resolved.cell);
        let cell = &engine.study.graph[id];
        for warning in resolved.listing.warnings.iter().map(|warning| format!("warning: {}: {warning}", cell.stage)) {
            if self.ledger.announced.insert(Digest::of(warning.as_bytes())) {
                say(&warning);
            }
        }
        let keys = resolved.keys();
        let parts = resolved.part_keys(&cell.parsed.stage.work());
        let counts = parts.as_ref().map(|parts| RecordCounts { ran: 0, cached: parts.len() });
        self.ledger.keys.extend(parts.into_iter().flatten().chain(keys.iter().map(|&(_, key)| key)));
        self.open
            .insert(id, Open { recipe: resolved.recipe.clone(), records: vec![None; keys.len()], missing: keys.len() });
        let job = Job::new(&engine.study, resolved, |input, finished| self.share(input, finished));

        for (fold, key) in keys {
            let task = Task { job: job.clone(), fold, key };
            let report =
                TaskReport { records: counts, ..TaskReport::new(&cell.name, fold, Outcome::Skipped, Some(key)) };
            self.run.tasks.insert(task.slot(), report);
            if let Some(Some(problem)) = self.ledger.settled.get(&key) {
                self.give_up(task.slot(), &problem.clone().into(), false);
                continue;
            }
            match self.lookup(&task) {
                Lookup::Found(record) => self.complete(task.slot(), &Arc::new(record), self.found(key)),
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
        self.options.forced.contains(&task.slot().0) && !self.ledger.settled.contains_key(&task.key)
    }

    fn lookup(&self, task: &Task) -> Lookup<Record> {
        if self.is_forced(task) { Lookup::Absent } else { self.engine.cache.whole_record(task.key) }
    }

    /// The outcome of a task whose record was there.
    fn found(&self, key: Digest) -> Outcome {
        if self.engine.cache.was_fetched(key) { Outcome::Fetched } else { Outcome::Cached }
    }

    fn label(&self, (id, fold): Slot) -> String {
        report::label(&self.engine.study.graph[id].name, fold)
    }

    fn warn_of_damage(&mut self, task: &Task) {
        if self.ledger.announced.insert(task.key) {
            say(&format!(
                "warning: {}: its cached result is damaged or missing, and is computed again",
                self.label(task.slot())
            ));
        }
    }

    fn enqueue(&mut self, task: Task) {
        self.ready.insert((Reverse(self.paths[&task.slot().0]), task.slot()), task);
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
        self.ledger.history.insert(graph[id].name.clone(), recipe);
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
                    say(&self.engine.render(slot.0, &self.label(slot), problem));
                }
                let report = self.run.tasks.get_mut(&slot).expect("every task has a report");
                (report.outcome, report.error, report.records) = (Outcome::Failed, Some(problem.to_string()), None);
                self.stopping |= !self.options.keep_going;
            }
        }
    }
}
