//! Slurm's commands. Each gets a list of arguments; no value passes through a shell.

use std::collections::HashMap;
use std::path::Path;
use std::process::{Command, Stdio};

use shmake_core::Problem;

use crate::study::Resources;

pub const SCRIPT: (&str, &str) = ("job.sh", "#!/bin/sh\nexec \"$@\" \"$SLURM_ARRAY_TASK_ID\"\n");

/// The states in which a job does nothing more.
const ENDS: [&str; 10] = [
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "REVOKED",
    "TIMEOUT",
];

/// One job of an array.
pub struct Queued {
    pub array: String,
    pub state: String,
    pub reason: String,
}

impl Queued {
    pub fn has_ended(&self) -> bool {
        ENDS.contains(&&*self.state)
    }
}

/// By the array's name and the job's index.
pub type Queue = HashMap<(String, usize), Queued>;

fn call(command: &mut Command) -> Result<String, Problem> {
    // Ctrl-C must not reach it: a job that was submitted unheard could not be cancelled.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    // These hold the user's filters, which would hide our jobs.
    let is_filter = |name: &str| name.starts_with("SQUEUE_") || name.starts_with("SCANCEL_");
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_filter)) {
        command.env_remove(name);
    }
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().map_err(|error| {
        Problem::new(format!("cannot start `{program}`: {error}"))
            .hint("run this on a node where Slurm's commands are on the path, or leave out --executor")
    })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(Problem::new(format!("`{program}` failed: {}", said.trim()))
            .hint("check the settings under `slurm`")
            .field("slurm"));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The options of `sbatch` that ask for these resources.
pub fn options(resources: &Resources) -> Vec<String> {
    let Resources { partition, account, time, memory, cores, gpus, bundle: _, options } = resources;
    let asked = [
        partition.as_ref().map(|partition| format!("--partition={partition}")),
        account.as_ref().map(|account| format!("--account={account}")),
        time.map(|minutes| format!("--time={}", minutes.0)),
        memory.map(|mebibytes| format!("--mem={}M", mebibytes.0)),
        gpus.as_ref().filter(|gpus| *gpus != "0").map(|gpus| format!("--gres=gpu:{gpus}")),
        Some(format!("--cpus-per-task={}", cores.map_or(1, |cores| cores.get()))),
    ];
    asked.into_iter().flatten().chain(options.iter().flatten().cloned()).collect()
}

/// Submits an array of `jobs` that run `program job FOLDER INDEX`, and gives its id.
pub fn submit(name: &str, folder: &Path, jobs: usize, options: &[String], program: &Path) -> Result<String, Problem> {
    let mut sbatch = Command::new("sbatch");
    sbatch.args(options);
    // Ours come last, since the last of two options counts.
    sbatch.args(["--parsable", "--ntasks=1", "--output=%a.log", "--open-mode=append"]);
    sbatch.args([format!("--job-name={name}"), format!("--array=0-{}", jobs - 1)]).arg("--chdir").arg(folder);
    let printed = call(sbatch.arg(folder.join(SCRIPT.0)).arg(program).arg("job").arg(folder))?;
    // The id, then perhaps `;cluster`, and perhaps after a site's own lines.
    let id = printed.lines().last().and_then(|line| line.split(';').next()).filter(|id| id.parse::<u64>().is_ok());
    id.map(String::from).ok_or_else(|| Problem::new(format!("`sbatch` gave no job id: {}", printed.trim())))
}

/// The user's jobs in the arrays of these names, those that ended in the last minutes too.
pub fn queue(names: &[&str]) -> Result<Queue, Problem> {
    let options = ["--me", "--all", "--noheader", "--array", "--states=all", "--format=%j|%K|%F|%T|%r"];
    let printed = call(Command::new("squeue").args(options).arg(format!("--name={}", names.join(","))))?;
    let job = |line: &str| {
        let [name, index, array, state, reason] = line.splitn(5, '|').collect::<Vec<_>>()[..] else { return None };
        Some((
            (name.to_owned(), index.parse().ok()?),
            Queued { array: array.into(), state: state.into(), reason: reason.into() },
        ))
    };
    Ok(printed.lines().filter_map(job).collect())
}

pub fn cancel(arrays: &[&str]) -> Result<(), Problem> {
    call(Command::new("scancel").arg("--quiet").args(arrays)).map(drop)
}
