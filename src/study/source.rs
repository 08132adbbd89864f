//! The text of a study, and problems shown against it.

use std::collections::HashSet;
use std::fmt::Write;
use std::io::Read;
use std::path::{Path, PathBuf};

use shmake_core::tree::Place;
use shmake_core::{Problem, count};

const MAX_BYTES: u64 = 16 << 20;
/// How many problems are shown.
pub const SHOWN: usize = 100;
/// How much of a long line is shown on either side of the place.
const CONTEXT: usize = 100;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Source {
    pub path: PathBuf,
    pub text: String,
    pub overrides: Vec<String>,
}

/// Problems, each with the stage it is in. The cells of a stage often share one; it is kept once.
#[derive(Default)]
pub struct Findings {
    found: Vec<(String, Problem)>,
    seen: HashSet<(Option<Place>, String)>,
}

impl Findings {
    pub fn add(&mut self, stage: &str, problem: Problem) {
        if self.seen.insert((problem.place, problem.message.clone())) {
            self.found.push((stage.to_owned(), problem));
        }
    }

    pub fn extend(&mut self, stage: &str, problems: impl IntoIterator<Item = Problem>) {
        problems.into_iter().for_each(|problem| self.add(stage, problem));
    }

    /// The value, or `None` with its problems noted.
    pub fn take<T>(&mut self, stage: &str, result: Result<T, Vec<Problem>>) -> Option<T> {
        result.map_err(|problems| self.extend(stage, problems)).ok()
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }
}

/// Whether a line has a list such as `[0,05]`, which YAML reads as 0 and 5.
fn has_decimal_comma(line: &str) -> bool {
    let code = line.split(['#', '"', '\'']).next().unwrap_or_default();
    let mut items = code.split('[').skip(1).flat_map(|list| list.split(']').take(1)).flat_map(|list| list.split(' '));
    items.any(|item| {
        item.trim_start_matches('-')
            .strip_prefix("0,0")
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    })
}

impl Source {
    pub fn read(path: &Path, overrides: &[String]) -> Result<Source, String> {
        let mut bytes = Vec::new();
        let read = fs_err::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        if let Err(error) = read {
            return Err(format!("error: {error}\n  help: give the path of a study's YAML file\n"));
        }
        if bytes.len() as u64 > MAX_BYTES {
            let mend = "give the path of a study's YAML file, and keep long tables in files of their own";
            return Err(format!("error: {} is larger than {} MiB\n  help: {mend}\n", path.display(), MAX_BYTES >> 20));
        }
        let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        // What a comment holds does not matter.
        let is_garbled =
            |line: &str| line.split('#').next().is_some_and(|code| code.contains(['\0', char::REPLACEMENT_CHARACTER]));
        if let Some(at) = text.lines().position(is_garbled).filter(|_| has_errors || text.contains('\0')) {
            return Err(format!(
                "error: {}:{}: this line is not UTF-8 text\n  help: save the study as UTF-8\n",
                path.display(),
                at + 1
            ));
        }
        if let Some(at) = text.lines().position(has_decimal_comma) {
            let message = "a comma in this list may part two numbers or mark decimals";
            return Err(format!(
                "error: {}:{}: {message}\n  help: write 0.05, or put a space after the comma\n",
                path.display(),
                at + 1
            ));
        }
        Ok(Source { path: path.to_owned(), text, overrides: overrides.to_vec() })
    }

    /// The folder that the study's paths start from.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    pub fn render(&self, stage: &str, problem: &Problem) -> String {
        let subject = if stage.is_empty() { String::new() } else { format!("{stage}: ") };
        let mut text = format!("error: {subject}{}\n", problem.message);
        match problem.place {
            Some(Place::File { line, column }) => {
                let skipped = column.saturating_sub(CONTEXT);
                let source = self.text.lines().nth(line.saturating_sub(1)).unwrap_or("").chars().skip(skipped);
                let shown: String = source.take(2 * CONTEXT).map(|c| if c.is_control() { ' ' } else { c }).collect();
                let caret = column - skipped;
                let _ =
                    writeln!(text, "  --> {}:{line}:{column}\n   | {shown}\n   | {:>caret$}", self.path.display(), "^");
            }
            Some(Place::Argument(index)) => drop(writeln!(text, "  --> --set {}", self.overrides[index])),
            None => {}
        }
        if let Some(hint) = &problem.hint {
            let _ = writeln!(text, "  help: {hint}");
        }
        text
    }

    pub fn render_all(&self, findings: Findings) -> String {
        let mut found = findings.found;
        found.sort_by_key(|(_, problem)| problem.place);
        let shown: String =
            found.iter().take(SHOWN).map(|(stage, problem)| self.render(stage, problem) + "\n").collect();
        format!("{shown}{} in {}; nothing was run\n", count(found.len(), "error"), self.path.display())
    }
}
