mod cli;
mod kinds;
mod run;
mod study;

fn main() -> std::process::ExitCode {
    cli::main()
}
