//! A run: passes over the graph until one finds nothing damaged.
//!
//! A pass takes every cell from its inputs' digests to a record. A task that meets a damaged blob ends
//! without a result, and the blob's record stops being whole; the next pass then recomputes it and
//! resolves all that follows anew. So a healed result with another digest is never mixed with the old.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use shmake_cache::{Digest, Lease};
use shmake_core::{Error, Problem, Result};

use super::history::History;
use super::pass::Pass;
use super::progress::Progress;
use super::report::{Outcome, Run};
use super::result::Results;
use super::slurm::Cluster;
use super::{Engine, Limits};
use crate::study::CellId;

pub struct Options {
    pub limits: Limits,
    pub keep_going: bool,
    /// Cells to compute even if they are cached.
    pub forced: HashSet<CellId>,
    /// If tasks go to Slurm, how often one whose job has died is submitted again.
    pub slurm_retries: Option<usize>,
}

impl Options {
    pub fn new(limits: Limits) -> Self {
        Options { limits, keep_going: false, forced: HashSet::new(), slurm_retries: None }
    }
}

/// What one pass hands on to the next.
pub struct Ledger {
    pub progress: Progress,
    pub history: History,
    /// The keys that this run has computed, with the problem of those that failed.
    pub settled: HashMap<Digest, Option<Problem>>,
    /// What has been warned of, so that it is said once.
    pub announced: HashSet<Digest>,
    pub cluster: Option<Cluster>,
    /// The keys of all tasks and parts so far.
    pub keys: Vec<Digest>,
    /// Taken when the first task starts, so that an idle run writes nothing. It holds so many of `keys`.
    lease: Option<(Option<Lease>, usize)>,
}

impl Ledger {
    fn new(options: &Options) -> Self {
        let (history, settled, announced, keys, lease) = Default::default();
        let cluster = options.slurm_retries.map(Cluster::new);
        Ledger { progress: Progress::new(), history, settled, announced, cluster, keys, lease }
    }

    /// Keeps `gc` from all that the run has used or is about to make.
    pub fn hold_keys(&mut self, engine: &Engine) {
        let (lease, held) = self.lease.get_or_insert_with(|| (engine.cache.lease(), 0));
        if let Some(lease) = lease {
            lease.hold(&self.keys[std::mem::replace(held, self.keys.len())..]);
        }
    }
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
        let (mut run, mut ledger) = (Run::default(), Ledger::new(options));
        // Each pass heals at least one step of a chain, unless blobs are damaged as fast as they are made.
        let mut passes_left = 2 * cells.len() + 2;
        let value = loop {
            let mut pass = Pass::new(self, cells, options, &mut ledger);
            pass.drive();
            let (damaged, stopped) = (pass.damaged, pass.stopping);
            let earlier = std::mem::replace(&mut run, pass.run).tasks;
            for (slot, old) in earlier.into_iter().filter(|(_, old)| old.outcome == Outcome::Ran) {
                let new = run.tasks.get_mut(&slot);
                if let Some(new) = new.filter(|new| new.key == old.key && new.outcome == Outcome::Cached) {
                    *new = old;
                }
            }
            passes_left -= 1;
            match if damaged { Err(Error::Damaged) } else { read(&run.results) } {
                Err(Error::Damaged) if !stopped && passes_left > 0 => {}
                value => break value,
            }
        };
        run.interrupted = self.proceed().is_err();
        self.cache.note_use(&ledger.keys);
        run.keys = ledger.keys;
        self.extend_history(ledger.history);
        self.files.save(&self.cache);
        (run, value)
    }
}
