//! Parallel loops that stay within the cores a run was given.
//!
//! The calling thread always works, and borrows whichever cores no task is using, so a lone task gets
//! them all and a full machine is never oversubscribed. Callers cut work by its shape and never ask how
//! many cores there are; results therefore cannot depend on it. Loop bodies must not block.

use std::sync::Mutex;
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::Result;

/// Negative while a newly started task waits for a borrowed core to come back.
static SPARE: AtomicIsize = AtomicIsize::new(0);

/// How many times a core has been borrowed.
static LOANS: AtomicUsize = AtomicUsize::new(0);

/// How long a thread waits before it sleeps. Loops often follow each other within microseconds, and a
/// thread that is woken may be queued behind its waker for a whole time slice.
const AWAKE: Duration = Duration::from_millis(1);

fn stay_awake(waiting: impl Fn() -> bool) {
    let start = Instant::now();
    while waiting() && start.elapsed() < AWAKE {
        std::thread::yield_now();
    }
}

/// Makes `cores` more cores available to loops.
pub fn give(cores: usize) {
    SPARE.fetch_add(cores as isize, Relaxed);
}

/// A core that a task is using, or that a loop has borrowed, until this is dropped.
pub struct Claim(());

impl Claim {
    /// Takes a core for a task. If a loop has borrowed it, the loop lets go after its current item.
    pub fn take() -> Self {
        SPARE.fetch_sub(1, Relaxed);
        Claim(())
    }

    fn borrow() -> Option<Self> {
        SPARE.fetch_update(Relaxed, Relaxed, |spare| (spare > 0).then(|| spare - 1)).ok().map(|_| Claim(()))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        SPARE.fetch_add(1, Relaxed);
    }
}

/// Calls `body` on every item, in any order. Pair items with their outputs by `zip` and `chunks_mut`.
pub fn for_each<I>(items: I, body: impl Fn(I::Item) + Sync)
where
    I: IntoIterator<IntoIter: Send>,
{
    let mut items = items.into_iter();
    // Alone, but looking up after each item in case a core has come free.
    while SPARE.load(Relaxed) <= 0 || items.size_hint().1.is_some_and(|left| left < 2) {
        let Some(item) = items.next() else { return };
        body(item);
    }
    let queue = Mutex::new(items);
    let lock = || queue.lock().expect("an iterator of work items panicked");
    let step = || {
        let item = lock().next();
        item.map(&body).is_some()
    };
    let helping = AtomicUsize::new(0);
    rayon::in_place_scope(|scope| {
        loop {
            let others = lock().size_hint().1.map_or(usize::MAX, |left| left.saturating_sub(1));
            for claim in std::iter::from_fn(Claim::borrow).take(others) {
                helping.fetch_add(1, Relaxed);
                scope.spawn(|_| {
                    while SPARE.load(Relaxed) >= 0 && step() {}
                    let loans = LOANS.load(Relaxed);
                    drop(claim);
                    rayon::spawn(move || stay_awake(|| SPARE.load(Relaxed) > 0 && LOANS.load(Relaxed) == loans));
                    helping.fetch_sub(1, Relaxed);
                });
                LOANS.fetch_add(1, Relaxed);
            }
            if !step() {
                break;
            }
        }
        stay_awake(|| helping.load(Relaxed) > 0);
    });
}

/// `body(0)` to `body(count - 1)`, in order.
pub fn map<T: Send>(count: usize, body: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let mut results: Vec<Option<T>> = (0..count).map(|_| None).collect();
    for_each(results.iter_mut().enumerate(), |(at, result)| *result = Some(body(at)));
    results.into_iter().flatten().collect()
}

/// Like [`map`], but gives the first error in order, and starts nothing that comes after an error.
pub fn try_map<T: Send>(count: usize, body: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
    let failed = AtomicIsize::new(isize::MAX);
    let results = map(count, |at| {
        ((at as isize) < failed.load(Relaxed)).then(|| {
            body(at).inspect_err(|_| {
                failed.fetch_min(at as isize, Relaxed);
            })
        })
    });
    results.into_iter().flatten().collect()
}
