//! Runs a program in a folder that holds copies of its declared files and nothing else. What is not in the
//! key is then not there to be read, and cannot make a result stale.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use shmake_core::{Context, Label, Problem, Result, UserPath};
use shmake_data::Table;
use shmake_data::foreign::{self, Samples};
use shmake_load::Pattern;

use crate::lineage::wrong;

const LOG_LINES: usize = 15;

#[derive(Default)]
pub struct Program {
    /// A name to look for on the path, or a full path.
    program: PathBuf,
    arguments: Vec<String>,
    /// By the name under which the program finds each.
    pub files: BTreeMap<String, UserPath>,
}

impl Program {
    pub fn find(run: &[Label], deps: &[UserPath], study_folder: &Path) -> std::result::Result<Self, Problem> {
        let unusable = |error: std::io::Error| Problem::new(error.to_string());
        let is_path = Path::new(&*run[0]).components().count() > 1;
        let program = if is_path {
            std::path::absolute(study_folder.join(&*run[0])).map_err(unusable)?
        } else {
            run[0].0.clone().into()
        };
        let mut files = BTreeMap::new();
        for argument in &run[usize::from(!is_path)..] {
            // Also the file in `--option=file`.
            let names = [&**argument].into_iter().chain(argument.split_once('=').map(|(_, value)| value));
            let is_listed = |name: &str| deps.iter().any(|dep| Path::new(dep.text()).starts_with(name));
            let is_outside = |name: &&str| name.len() > 1 && Path::new(name).has_root() && Path::new(name).is_dir();
            if let Some(folder) = names.clone().filter(is_outside).find(|name| !is_listed(name)) {
                let problem =
                    Problem::new(format!("`run` names the folder {folder}, whose changes would go unnoticed"));
                return Err(problem.hint("list it in `deps`, or the files in it that the program reads").field("run"));
            }
            let named = names.filter(|name| study_folder.join(name).is_file());
            files.extend(named.map(|name| (name.to_owned(), UserPath::new(name))));
        }
        for (at, dep) in deps.iter().enumerate() {
            let (base, path) = (dep.base(study_folder), dep.resolve(study_folder));
            if path.is_file() {
                files.insert(dep.text().to_owned(), dep.clone());
                continue;
            }
            let glob =
                if path.is_dir() { format!("{}/**", dep.text().trim_end_matches('/')) } else { dep.text().to_owned() };
            let found = Pattern::new(&glob).and_then(|pattern| pattern.find(base, &[]));
            for file in found.map_err(|problem| problem.field(format!("deps.{at}")))? {
                let is_relative = Path::new(dep.text()).is_relative();
                let name = file.path.strip_prefix(base).ok().filter(|_| is_relative).unwrap_or(&file.path);
                // Python writes these itself, and they hold the times of their sources.
                if !name.iter().any(|step| step == "__pycache__") {
                    let path = if base == study_folder {
                        name.to_owned()
                    } else {
                        std::path::absolute(&file.path).map_err(unusable)?
                    };
                    let name = name.strip_prefix(".").unwrap_or(name).to_string_lossy().replace('\\', "/");
                    files.insert(name, UserPath::new(path.to_string_lossy()));
                }
            }
        }
        Ok(Program { program, arguments: run[1..].iter().map(Label::to_string).collect(), files })
    }

    /// Gives what the program wrote for the input that `write` makes.
    pub fn run(
        &self,
        cx: &dyn Context,
        write: impl FnOnce(File) -> Result<()>,
    ) -> Result<(Table, Option<Vec<Samples>>)> {
        let scratch = tempfile::tempdir()?;
        let [input, output, log] = ["input.parquet", "output.parquet", "log"].map(|name| scratch.path().join(name));
        write(File::create(&input)?)?;

        // Deep enough that a name with `..` stays inside.
        let ups = |name: &String| Path::new(name).components().filter(|step| *step == Component::ParentDir).count();
        let depth = self.files.keys().map(ups).max().unwrap_or(0);
        let folder = scratch.path().join("study/".repeat(depth + 1));
        fs_err::create_dir_all(&folder)?;
        let (copied, in_place): (Vec<_>, Vec<_>) = self.files.iter().partition(|(name, _)| !Path::new(name).has_root());
        for (name, path) in copied {
            let copy = folder.join(name);
            fs_err::create_dir_all(copy.parent().expect("it lies in the folder"))?;
            fs_err::write(&copy, cx.file(path)?)?;
            // Any may be a helper that the program starts, and modes are not in the key.
            #[cfg(unix)]
            fs_err::set_permissions(&copy, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        }

        let filled = |text: &String| {
            text.replace("{input}", &input.to_string_lossy()).replace("{output}", &output.to_string_lossy())
        };
        let (mut command, printed) = (Command::new(&self.program), File::create(&log)?);
        command
            .args(self.arguments.iter().map(filled))
            .current_dir(&folder)
            .env("SHMAKE_INPUT", &input)
            .env("SHMAKE_OUTPUT", &output);
        let mut child =
            command.stdin(Stdio::null()).stdout(printed.try_clone()?).stderr(printed).spawn().map_err(|error| {
                Problem::new(format!("cannot start `{}`: {error}", self.program.display()))
                    .hint("`run` is a list whose first item is a program on the path, or the path of one")
                    .field("run")
            })?;
        let status = loop {
            let status = child.try_wait()?;
            // Also once it has ended: Ctrl-C reaches it too, and that is no failure of its own.
            cx.proceed().inspect_err(|_| _ = child.kill().and_then(|()| child.wait()))?;
            match status {
                Some(status) => break status,
                None => std::thread::sleep(Duration::from_millis(2)),
            }
        };
        if !status.success() {
            let problem = Problem::new(format!(
                "the program ended with {status}:{}",
                last_lines(&fs_err::read(&log)?, LOG_LINES)
            ));
            return Err(problem.hint("it finds only the files that `run` names and `deps` lists").field("run").into());
        }
        // Those that were not copied must still be what the key says.
        in_place.iter().try_for_each(|(_, path)| cx.file(path).map(drop))?;
        let bytes = std::fs::read(&output)
            .map_err(|_| wrong("is missing", "write it to the file that \"{output}\" stands for in `run`"))?;
        let mend = "write Parquet, with columns of numbers or text, and `values` for signals";
        Ok(foreign::read(bytes.into()).map_err(|error| wrong(&format!("cannot be used: {error}"), mend))?)
    }
}

/// The end of a log, each line indented on a line of its own and unable to steer the terminal.
pub fn last_lines(log: &[u8], most: usize) -> String {
    let text = String::from_utf8_lossy(log);
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let shown = |line: &&str| line.chars().take(300).map(|c| if c.is_control() { ' ' } else { c }).collect::<String>();
    match &lines[lines.len().saturating_sub(most)..] {
        [] => " (nothing)".into(),
        lines => lines.iter().map(|line| format!("\n    {}", shown(line))).collect(),
    }
}
