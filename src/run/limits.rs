//! The cores and memory that a run may use.

use std::num::NonZero;
use std::sync::OnceLock;

use shmake_core::cores;

/// The stack of every thread that runs a stage.
pub const STACK: usize = 16 << 20;
/// Tasks that together stay below this are admitted without asking the system what it has.
const ALWAYS_FREE: u64 = 256 << 20;

pub struct Limits {
    pub cores: usize,
    memory: OnceLock<u64>,
}

impl Limits {
    /// What is not given is what the process has been allotted: by its affinity mask, its control group
    /// or its batch job, which on a shared node is far less than the machine has.
    pub fn new(cores: Option<NonZero<usize>>, memory: Option<u64>) -> Self {
        let allotted = || {
            let job = std::env::var("SLURM_CPUS_PER_TASK").ok().and_then(|cores| cores.parse().ok());
            std::thread::available_parallelism().into_iter().chain(job).min()
        };
        Limits {
            cores: cores.or_else(allotted).map_or(1, NonZero::get),
            memory: memory.map(OnceLock::from).unwrap_or_default(),
        }
    }

    /// Hands the cores to the parallel loops of this process. Call it once.
    pub fn install(&self) {
        cores::give(self.cores);
        if self.cores > 1 {
            // The thread that starts a loop works too, so the pool needs one thread less.
            let _ = rayon::ThreadPoolBuilder::new().num_threads(self.cores - 1).stack_size(STACK).build_global();
        }
    }

    pub(super) fn has_room(&self, bytes: u64) -> bool {
        (bytes <= ALWAYS_FREE && self.memory.get().is_none()) || bytes <= *self.memory.get_or_init(free_memory)
    }
}

/// Four fifths of what is free, leaving room for estimates that fall short.
fn free_memory() -> u64 {
    let Ok(mut system) = sysinfo::System::new() else { return u64::MAX };
    system.refresh_memory();
    let allotted = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    system.available_memory().min(allotted) / 5 * 4
}
