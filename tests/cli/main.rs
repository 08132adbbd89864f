//! Tests that drive the real binary, a file for each topic. Those marked `ignore` need Python with SciPy
//! (`SHMAKE_PYTHON`) or measured data (`SHMAKE_SHARED`).

mod cache;
mod commands;
mod docs;
mod evaluation;
mod failures;
mod guided_waves;
mod keys;
mod loading;
mod messages;
mod pins;
mod project;
mod reference;
mod reruns;
mod simulated_studies;
