//! Tests that drive the real binary, a file for each topic. Those marked `ignore` need Python with SciPy
//! (`SHMAKE_PYTHON`), measured data (`SHMAKE_SHARED`) or the servers of `.ci/servers`, or are slow.

mod cache;
mod commands;
mod docs;
mod evaluation;
mod failures;
mod formats;
#[cfg(target_os = "linux")]
mod fuzz;
mod gc;
mod guided_waves;
mod incremental;
mod keys;
#[cfg(target_os = "linux")]
mod limits;
mod loading;
mod locks;
mod messages;
mod modal;
mod models;
mod mutation;
mod pins;
#[cfg(unix)]
mod programs;
mod project;
mod reference;
mod report;
mod reruns;
#[cfg(unix)]
mod servers;
mod sharing;
mod signals;
mod simulated_studies;
mod starting;
mod stored;
