//! The commands. Results go to standard output; progress and errors to standard error.

mod args;
mod cache;
mod export;
mod init;
mod inspect;
mod inspect_file;
mod lock;
mod npz;
mod origin;
mod picture;
mod predict;
mod reference;
mod report;
mod run;
mod schema;
mod select;
mod show;
mod starter;
mod text;
mod watch;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};

use clap::{CommandFactory, Parser};
use shmake_core::{Error, Problem};

use args::{Args, Command};

/// Why a command did not succeed. The text is complete, and may be empty if it has been shown.
pub enum Failure {
    Stage(String),
    Usage(String),
    OutOfDate(String),
    Interrupted,
    /// The reader of our output has gone, which is its right.
    ClosedPipe,
}

type Outcome = Result<(), Failure>;

fn spelled(problem: &Problem) -> String {
    let help = problem.hint.as_ref().map(|hint| format!("  help: {hint}\n"));
    format!("error: {}\n{}", problem.message, help.unwrap_or_default())
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Failure::Usage(spelled(&problem))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Failed(problem) => Failure::Stage(spelled(&problem)),
            Error::Interrupted => Failure::Interrupted,
            Error::Damaged => Failure::Stage(spelled(
                &Problem::new(error.to_string()).hint("check the cache's disk, or use another with --cache"),
            )),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe { Failure::ClosedPipe } else { Error::from(error).into() }
    }
}

/// Writes to standard error, which may be closed.
fn note(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Set once the user has asked to stop.
static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on Ctrl-C and SIGTERM only set the flag that this gives, and a second one exits.
fn stop_on_signals() -> io::Result<Arc<AtomicBool>> {
    for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
        // In this order, the first signal sets the flag and the second finds it set.
        signal_hook::flag::register_conditional_shutdown(signal, 130, INTERRUPTED.clone())?;
        signal_hook::flag::register(signal, INTERRUPTED.clone())?;
    }
    Ok(INTERRUPTED.clone())
}

pub fn main() -> ExitCode {
    // A panic on another thread is a stage's, and is reported as that stage's failure.
    let (main, usual) = (std::thread::current().id(), std::panic::take_hook());
    std::panic::set_hook(Box::new(move |panic| {
        if std::thread::current().id() == main || std::env::var_os("SHMAKE_BACKTRACE").is_some() {
            usual(panic);
        }
    }));

    let mut out = BufWriter::new(io::stdout().lock());
    let outcome = match Args::parse().command {
        Command::Init(args) => init::init(&args, &mut out),
        Command::Schema => schema::schema(&mut out),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Args::command(), "shmake", &mut script);
            out.write_all(&script).map_err(Failure::from)
        }
        Command::Run(args) if args.watch => watch::watch(&args.study),
        Command::Run(args) => run::run(&args, &mut out),
        Command::Status(args) => inspect::status(&args, &mut out),
        Command::Check(args) => inspect::check(&args, &mut out),
        Command::Show(args) => show::show(&args, &mut out),
        Command::Export(args) => export::export(&args),
        Command::Predict(args) => predict::predict(&args, &mut out),
        Command::Inspect(args) => inspect_file::inspect(&args, &mut out),
        Command::Report(args) => report::report(&args),
        Command::Graph(args) => inspect::graph(&args, &mut out),
        Command::Lock(args) => lock::lock(&args),
        Command::Verify(args) => lock::verify(&args, &mut out),
        Command::Diff(args) => lock::diff(&args, &mut out),
        Command::Cache(command) => cache::cache(&command, &mut out),
        Command::Job { folder, index } => run::job(&folder, index),
        Command::Kinds(args) => reference::kinds(&args, &mut out),
    };
    let flushed = out.flush().map_err(Failure::from);
    let (code, text) = match outcome.and(flushed) {
        Ok(()) | Err(Failure::ClosedPipe) => (0, String::new()),
        Err(Failure::Stage(text)) => (1, text),
        Err(Failure::Usage(text)) => (2, text),
        Err(Failure::OutOfDate(text)) => (3, text),
        Err(Failure::Interrupted) => {
            (130, "interrupted; finished tasks are kept, and the same command goes on from here\n".into())
        }
    };
    note(&text);
    ExitCode::from(code)
}
