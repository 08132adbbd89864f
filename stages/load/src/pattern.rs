//! Globs that capture labels: `data/{state}/run_{run}_*.csv`.

use std::path::{Path, PathBuf};

use regex::Regex;
use shmake_core::{Listed, Problem};
use walkdir::WalkDir;

pub const PATH_HINT: &str = "paths are relative to the study's folder, or to the current one if given with --set";

pub struct Pattern {
    text: String,
    steps: Vec<Step>,
}

/// What stands between two slashes.
struct Step {
    text: String,
    /// `None` for `**`.
    regex: Option<Regex>,
    /// The label of each of the regex's groups.
    captures: Vec<String>,
}

impl Step {
    fn new(text: &str, is_last: bool) -> Result<Step, Problem> {
        if text == "**" {
            return Ok(Step { text: text.into(), regex: None, captures: Vec::new() });
        }
        // Loggers write DATA.CSV as readily as data.csv.
        let extension =
            text.rsplit_once('.').filter(|(_, extension)| is_last && extension.chars().all(char::is_alphanumeric));
        let (mut rest, extension) =
            extension.map_or((text, String::new()), |(stem, extension)| (stem, format!(r"\.(?i:{extension})")));
        let (mut regex, mut captures) = (String::new(), Vec::new());
        while let Some(c) = rest.chars().next() {
            rest = &rest[c.len_utf8()..];
            match (c, rest.split_once(if c == '{' { '}' } else { ']' })) {
                ('*', _) => regex += ".*",
                ('?', _) => regex += ".",
                ('[', Some((set, after))) if !set.is_empty() => {
                    let (negated, set) = set.strip_prefix(['!', '^']).map_or(("", set), |set| ("^", set));
                    regex += &format!("[{negated}{}]", regex::escape(set).replace(r"\-", "-"));
                    rest = after;
                }
                ('{', Some((inner, after))) if inner.contains(',') => {
                    regex += &format!("(?:{})", inner.split(',').map(regex::escape).collect::<Vec<_>>().join("|"));
                    rest = after;
                }
                ('{', Some((name, after)))
                    if !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)) =>
                {
                    regex += "(.+)";
                    captures.push(name.to_owned());
                    rest = after;
                }
                ('{', _) => {
                    return Err(Problem::new(format!("`{text}` has a `{{` that names no label"))
                        .hint("write {name}, with letters, digits, `-` and `_`"));
                }
                _ => regex += &regex::escape(c.encode_utf8(&mut [0; 4])),
            }
        }
        // Brackets that hold no valid set, as in `[2024-01]`, are part of the name.
        let regex = Regex::new(&format!("(?s)^{regex}{extension}$"))
            .or_else(|_| Regex::new(&format!("^{}$", regex::escape(text))));
        let regex = regex.map_err(|_| Problem::new("this glob is too long").hint("list the files in an `index`"))?;
        Ok(Step { text: text.into(), regex: Some(regex), captures })
    }

    fn is_fixed(&self) -> bool {
        !self.text.contains(['*', '?', '[', '{'])
    }
}

/// Tests names within a file against a name or a glob, in which `*` also matches `/`.
pub fn name_matcher(glob: &str) -> impl Fn(&str) -> bool + use<'_> {
    let step = glob.contains(['*', '?', '[', '{']).then(|| Step::new(glob, false).ok()).flatten();
    let regex = step.filter(|step| step.captures.is_empty()).and_then(|step| step.regex);
    move |name| name == glob || regex.as_ref().is_some_and(|regex| regex.is_match(name))
}

type Captured = Vec<(String, String)>;

impl Pattern {
    pub fn new(text: &str) -> Result<Pattern, Problem> {
        let mut steps: Vec<&str> = text.split(['/', '\\']).collect();
        if steps.last() == Some(&"**") {
            steps.push("*");
        }
        let steps = steps
            .iter()
            .enumerate()
            .map(|(at, step)| Step::new(step, at + 1 == steps.len()))
            .collect::<Result<_, _>>()?;
        Ok(Pattern { text: text.into(), steps })
    }

    /// The labels, each once.
    pub fn captures(&self) -> Vec<String> {
        let all: Vec<&String> = self.steps.iter().flat_map(|step| &step.captures).collect();
        all.iter().enumerate().filter(|(at, name)| !all[..*at].contains(name)).map(|(_, &name)| name.clone()).collect()
    }

    /// Whether the pattern matches a record's name, or its last steps.
    pub fn matches_end(&self, record: &str) -> bool {
        let names: Vec<&str> = record.split('/').collect();
        (0..names.len()).any(|from| matches(&self.steps, &names[from..], &mut Captured::new()))
    }

    /// The files that match, with their values of `labels`. Hidden files and folders match only a step that
    /// begins with a dot.
    pub fn find(&self, base: &Path, labels: &[String]) -> Result<Vec<Listed>, Problem> {
        let (mut root, mut steps) =
            (if self.text.starts_with('/') { PathBuf::from("/") } else { base.to_owned() }, &self.steps[..]);
        // A folder that is really named `run [2]` is fixed too.
        while let [step, rest @ ..] = steps
            && !rest.is_empty()
            && (step.is_fixed() || (step.captures.is_empty() && root.join(&step.text).is_dir()))
        {
            root.push(&step.text);
            steps = rest;
        }
        let folder = if root == Path::new("") { Path::new(".") } else { &root };
        let none = |why: String| Problem::new(format!("no file matches `{}`{why}", self.text));
        if !folder.is_dir() {
            return Err(none(format!(": there is no folder {}", folder.display())).hint(PATH_HINT));
        }

        let is_deep = steps.iter().any(|step| step.regex.is_none());
        let walk = WalkDir::new(folder).follow_links(true).min_depth(1).max_depth(if is_deep {
            usize::MAX
        } else {
            steps.len()
        });
        let may_match = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_shown = !name.starts_with('.') || steps.iter().any(|step| step.text.starts_with('.'));
            is_shown
                && (is_deep
                    || !entry.file_type().is_dir()
                    || matches(&steps[entry.depth() - 1..][..1], &[&name], &mut Captured::new()))
        };
        let (mut files, mut others) = (Vec::new(), Vec::new());
        for entry in walk.sort_by_file_name().into_iter().filter_entry(may_match) {
            // A link that leads nowhere is an error only if it matches, and is then reported when it is read.
            let (path, is_file) = match entry {
                Ok(entry) => (entry.path().to_owned(), entry.file_type().is_file()),
                Err(error) if error.loop_ancestor().is_some() => continue,
                Err(error) => match error.path().filter(|path| path.is_symlink() && !path.exists()) {
                    Some(link) => (link.to_owned(), true),
                    None => return Err(Problem::new(error.to_string()).hint("allow reading it, or narrow the glob")),
                },
            };
            let below = path.strip_prefix(folder).expect("the walk starts there");
            let names: Vec<_> = below.iter().map(|name| name.to_string_lossy()).collect();
            let (record, mut captured) = (names.join("/"), Captured::new());
            if is_file && matches(steps, &names.iter().map(|name| &**name).collect::<Vec<_>>(), &mut captured) {
                let value = |label: &String| {
                    captured.iter().find(|capture| capture.0 == *label).map(|capture| capture.1.as_str()).into()
                };
                files.push(Listed { path: root.join(below), record, labels: labels.iter().map(value).collect() });
            } else if others.len() < 4 {
                others.push(record);
            }
        }
        match (files.is_empty(), others.is_empty()) {
            (false, _) => Ok(files),
            (true, true) => Err(none(format!(" in {}", folder.display())).hint(PATH_HINT)),
            (true, false) => Err(none(String::new()).hint(format!(
                "{} holds {}, ...; mend the glob",
                folder.display(),
                others.join(", ")
            ))),
        }
    }
}

/// A label that is captured twice must have one value.
fn matches(steps: &[Step], names: &[&str], captured: &mut Captured) -> bool {
    let Some((step, later)) = steps.split_first() else { return names.is_empty() };
    let before = captured.len();
    let found = match (&step.regex, names.split_first()) {
        (None, _) => (0..=names.len()).any(|skipped| matches(later, &names[skipped..], captured)),
        (Some(_), None) => false,
        (Some(_), Some((name, rest))) if step.captures.is_empty() && step.text == *name => {
            matches(later, rest, captured)
        }
        (Some(regex), Some((name, rest))) => regex.captures(name).is_some_and(|groups| {
            let values = groups.iter().skip(1).flatten().map(|group| group.as_str().to_owned());
            captured.extend(step.captures.iter().cloned().zip(values));
            captured.iter().all(|a| captured.iter().all(|b| a.0 != b.0 || a.1 == b.1)) && matches(later, rest, captured)
        }),
    };
    if !found {
        captured.truncate(before);
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_find_files_and_capture_labels() {
        let folder = tempfile::tempdir().unwrap();
        for file in [
            "d [2]/ok/ok_007.csv",
            "d [2]/bad/bad_1.CSV",
            "d [2]/bad/ok_2.csv",
            "d [2]/bad/._ok_2.csv",
            "d [2]/bad/x/y/z.csv",
        ] {
            let path = folder.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "").unwrap();
        }
        let find = |text: &str| {
            let pattern = Pattern::new(text).unwrap();
            let found = pattern.find(folder.path(), &pattern.captures()).map_err(|problem| problem.message)?;
            Ok::<_, String>(
                found
                    .iter()
                    .map(|file| format!("{} {}", file.record, shmake_core::listing(&file.labels)))
                    .collect::<Vec<_>>(),
            )
        };
        assert_eq!(find("d [2]/{state}/{state}_{run}.csv").unwrap(), ["bad/bad_1.CSV bad, 1", "ok/ok_007.csv ok, 007"]);
        assert_eq!(find("d [2]/bad/**/*.csv").unwrap(), ["bad_1.CSV ", "ok_2.csv ", "x/y/z.csv "]);
        assert_eq!(find("d [2]/{ok,bad}/*_[!1].csv").unwrap(), ["bad/ok_2.csv "]);
        assert_eq!(find("d [2]/ok/ok_007.csv").unwrap(), ["ok_007.csv "]);
        assert!(find("e/*.csv").unwrap_err().contains("there is no folder"));
        assert!(Pattern::new("*_2.csv").unwrap().matches_end("bad/ok_2.csv"));
        assert!(!Pattern::new("ok/*").unwrap().matches_end("bad/ok_2.csv"));
    }
}
