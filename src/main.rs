mod cli;
mod kinds;
mod lock;
mod report;
mod run;
mod study;

/// Stages allocate and free buffers of megabytes for each record. The system's allocator maps each anew,
/// and its page faults took a fifth of the time of `load` and `fdd`.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
