//! Aligned memory that is used again from step to step.
//!
//! A training step asks for the same sizes as the one before. Fresh memory from the allocator
//! would cost a page fault and a clearing pass for each of them, which is more than the arithmetic.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::simd::{LANES, Line};

/// A thread's spare allocations, by the logarithm of their size.
type Shelves = Mutex<Vec<Vec<Vec<f32>>>>;

static EVERY_THREAD: Mutex<Vec<Weak<Shelves>>> = Mutex::new(Vec::new());

thread_local! {
    static SPARES: Arc<Shelves> = {
        let shelves = Arc::new(Mutex::new(vec![Vec::new(); usize::BITS as usize]));
        let mut all = lock(&EVERY_THREAD);
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&shelves));
        shelves
    };
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives every thread's spare memory back to the allocator.
pub fn release_spares() {
    for shelves in lock(&EVERY_THREAD).iter().filter_map(Weak::upgrade) {
        lock(&shelves).iter_mut().for_each(Vec::clear);
    }
}

/// Zeros, and the index from which `len` of them start on a cache line.
pub fn aligned_zeros(len: usize) -> (Vec<f32>, usize) {
    let memory = vec![0.0; len + LANES];
    let start = first_aligned(&memory);
    (memory, start)
}

fn first_aligned(memory: &[f32]) -> usize {
    memory.as_ptr().addr().wrapping_neg() % size_of::<Line>() / size_of::<f32>()
}

/// Floats that start on a cache line. When dropped they return to the thread that took them.
#[derive(Debug)]
pub struct Buffer {
    memory: Vec<f32>,
    start: usize,
    len: usize,
    home: Arc<Shelves>,
}

impl Buffer {
    /// Holds whatever its last user left, so write each value before reading it.
    pub fn stale(len: usize) -> Self {
        let home = SPARES.with(Arc::clone);
        let size = len.next_power_of_two();
        let spare = lock(&home)[size.ilog2() as usize].pop();
        let memory = spare.unwrap_or_else(|| aligned_zeros(size).0);
        let start = first_aligned(&memory);
        Self { memory, start, len, home }
    }

    /// All zeros.
    pub fn zeros(len: usize) -> Self {
        let mut buffer = Self::stale(len);
        buffer.fill(0.0);
        buffer
    }

    /// A copy of `values`.
    pub fn copy_of(values: &[f32]) -> Self {
        let mut buffer = Self::stale(values.len());
        buffer.copy_from_slice(values);
        buffer
    }

    pub(crate) fn lines(&self) -> &[Line] {
        self.as_chunks().0
    }

    pub(crate) fn lines_mut(&mut self) -> &mut [Line] {
        self.as_chunks_mut().0
    }
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        Self::copy_of(self)
    }
}

impl Deref for Buffer {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        &self.memory[self.start..self.start + self.len]
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.memory[self.start..self.start + self.len]
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let shelf = self.len.next_power_of_two().ilog2() as usize;
        lock(&self.home)[shelf].push(std::mem::take(&mut self.memory));
    }
}
