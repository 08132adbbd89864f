use std::fmt;

use crate::tree::Place;

/// Something the user can mend: the cause, where it is, and how.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub message: String,
    pub hint: Option<String>,
    /// The stage's field at fault, as a dotted path (`model.2.conv`); it is shown as a line of the study.
    pub field: Option<String>,
    pub place: Option<Place>,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Problem { message: message.into(), hint: None, field: None, place: None }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Problem { hint: Some(hint.into()), ..self }
    }

    pub fn field(self, field: impl Into<String>) -> Self {
        Problem { field: Some(field.into()), ..self }
    }

    pub fn at(self, place: Place) -> Self {
        Problem { place: Some(place), ..self }
    }

    /// `name` is not one of the `known` names of a `noun`, such as "column".
    pub fn unknown(noun: &str, name: &str, known: &[impl AsRef<str>]) -> Self {
        let problem = Problem::new(format!("unknown {noun} `{name}`"));
        match suggest(name, known) {
            Some(near) => problem.hint(format!("did you mean `{near}`?")),
            None if known.is_empty() => problem.hint("there are none here; remove it"),
            None => problem
                .hint(format!("expected one of {}", listing(known.iter().map(|name| format!("`{}`", name.as_ref()))))),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "; {hint}"))
    }
}

/// Why a stage gave no result.
#[derive(Clone, Debug)]
pub enum Error {
    Failed(Box<Problem>),
    Interrupted,
    /// A stored input was missing or damaged. Stages pass this on; the engine recomputes the input.
    Damaged,
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Error::Failed(Box::new(problem))
    }
}

impl From<shmake_data::Error> for Error {
    fn from(error: shmake_data::Error) -> Self {
        Problem::new(error.to_string()).into()
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Problem::new(error.to_string()).into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Failed(problem) => problem.fmt(f),
            Error::Interrupted => f.write_str("interrupted"),
            Error::Damaged => f.write_str("a cached result is missing or damaged"),
        }
    }
}

/// The known name that `name` is most likely a slip for.
pub fn suggest<'a>(name: &str, known: &'a [impl AsRef<str>]) -> Option<&'a str> {
    // Comparing takes time and memory in the product of the two lengths.
    let plain = |text: &str| text.chars().take(200).collect::<String>().to_lowercase().replace(['_', ' '], "-");
    let name = plain(name);
    (known.iter().map(AsRef::as_ref))
        .map(|candidate| (strsim::normalized_damerau_levenshtein(&name, &plain(candidate)), candidate))
        .filter(|(likeness, _)| *likeness >= 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// Items separated by commas, the tail of a long list counted rather than spelled out.
pub fn listing(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(24).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// "1 row", "2 rows".
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// The position of the column that the stage's `field` names.
pub fn find_column(columns: &[String], name: &str, field: &str) -> std::result::Result<usize, Problem> {
    columns
        .iter()
        .position(|column| column == name)
        .ok_or_else(|| Problem::unknown("column", name, columns).field(field))
}
