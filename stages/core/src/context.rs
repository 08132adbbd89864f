use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use shmake_data::Part;

use crate::{Result, Seed, UserPath};

/// The ticket for a part that has been handed to [`Context::keep`].
#[derive(Clone, Copy, Debug)]
pub struct Kept(pub usize);

/// A running stage's only view of the world.
pub trait Context: Sync {
    /// The study's seed mixed with the stage's. Only for stages that say they are random.
    fn seed(&self) -> Seed;

    /// Fails once the user has asked to stop. It is one atomic load: call it at least every 0.1 s.
    fn proceed(&self) -> Result<()>;

    /// Reports how far the stage is. Cheap enough to call for every batch.
    fn progress(&self, done: usize, total: usize);

    /// Says that the result can mislead. It is stored with the result; equal texts are shown once.
    fn caution(&self, text: &str);

    /// The content of one of the stage's declared files.
    fn file(&self, path: &UserPath) -> Result<Bytes>;

    /// Takes a finished part off the stage's hands, so that its signals need not fit in memory.
    fn keep(&self, part: &Part) -> Result<Kept>;

    /// The last state that an interrupted run of this very task saved, checked against damage.
    fn checkpoint(&self) -> Option<Bytes>;

    /// Offers a state to resume from. `state` is called only when enough work would be lost or the user
    /// has asked to stop, so offer often, and once more when [`Context::proceed`] has failed.
    fn offer_checkpoint(&self, state: &mut dyn FnMut() -> Vec<u8>);
}

/// Counts the steps of a parallel loop for the progress bar.
pub struct Progress<'a> {
    done: AtomicUsize,
    total: usize,
    cx: &'a dyn Context,
}

impl<'a> Progress<'a> {
    pub fn new(total: usize, cx: &'a dyn Context) -> Self {
        Progress { done: AtomicUsize::new(0), total, cx }
    }

    pub fn step<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        self.cx.proceed()?;
        body().inspect(|_| self.cx.progress(self.done.fetch_add(1, Relaxed) + 1, self.total))
    }
}
