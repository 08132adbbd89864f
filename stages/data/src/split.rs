use std::collections::HashSet;
use std::sync::Arc;

use crate::{Error, Hasher, Result, Table, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    Train,
    Validation,
    Test,
}

impl Role {
    pub const ALL: [Role; 3] = [Role::Train, Role::Validation, Role::Test];

    pub fn name(self) -> &'static str {
        match self {
            Role::Train => "train",
            Role::Validation => "validation",
            Role::Test => "test",
        }
    }
}

/// Samples `start..end` of one record, and the side they are on.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub start: usize,
    pub end: usize,
    pub role: Role,
    /// The independent unit that the span belongs to; intervals and paired tests count these.
    pub group: Arc<str>,
}

/// One assignment of roles. The spans of a record never overlap.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fold {
    /// Sorted by record, then by start.
    spans: Vec<(Arc<str>, Span)>,
}

impl FromIterator<(Arc<str>, Span)> for Fold {
    fn from_iter<I: IntoIterator<Item = (Arc<str>, Span)>>(spans: I) -> Self {
        let mut spans = Vec::from_iter(spans);
        spans.sort_by(|a, b| (&a.0, a.1.start).cmp(&(&b.0, b.1.start)));
        spans.shrink_to_fit();
        Fold { spans }
    }
}

impl Fold {
    pub fn spans(&self) -> impl Iterator<Item = (&Arc<str>, &Span)> {
        self.spans.iter().map(|(record, span)| (record, span))
    }

    pub fn knows(&self, record: &str) -> bool {
        self.spans.binary_search_by(|(name, _)| (**name).cmp(record)).is_ok()
    }

    /// The span whose role a row takes, or `None` if the row's samples do not all have one role.
    pub fn place(&self, record: &str, start: usize, end: usize) -> Option<&Span> {
        let at = self.spans.partition_point(|(name, span)| (&**name, span.end) <= (record, start));
        let mut from = self.spans[at..].iter().take_while(|(name, _)| **name == *record).map(|it| &it.1).peekable();
        let first = *from.peek()?;
        let mut covered = start;
        for span in from {
            if span.start > covered || span.role != first.role {
                break;
            }
            covered = span.end;
            if covered >= end {
                return Some(first);
            }
        }
        None
    }

    /// The digest of the whole membership.
    pub fn digest(&self) -> [u8; 32] {
        self.digest_of(|_| true)
    }

    /// The digest of the training and validation spans alone. It seeds a fold's training, so that
    /// nothing about the test rows, not even their names, reaches the weights.
    pub fn fitted_digest(&self) -> [u8; 32] {
        self.digest_of(|role| role != Role::Test)
    }

    fn digest_of(&self, counts: impl Fn(Role) -> bool) -> [u8; 32] {
        let mut hasher = Hasher::new("fold");
        for (record, span) in self.spans().filter(|(_, span)| counts(span.role)) {
            hasher.text(record).count(span.start).count(span.end).text(span.role.name()).text(&span.group);
        }
        hasher.finish()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Split {
    pub folds: Vec<Fold>,
}

impl Split {
    pub const COLUMNS: [&str; 6] = ["fold", "record", "start", "end", "role", crate::predictions::GROUP];

    /// The name of the group that has these values in the columns that the split is by.
    pub fn group_name(values: &[Value]) -> String {
        // Doubled, a slash within a value cannot be taken for the one between two.
        let part = |value: &Value| value.to_string().replace(" /", " //");
        values.iter().map(part).collect::<Vec<_>>().join(" / ")
    }

    /// The values that a group is named after.
    pub fn group_parts(name: &str) -> Vec<String> {
        name.split(" / ").map(|part| part.replace(" //", " /")).collect()
    }

    /// Each fold's rows under [`Split::COLUMNS`].
    pub(crate) fn rows(&self) -> impl Iterator<Item = impl Iterator<Item = [Value; 6]>> {
        self.folds.iter().enumerate().map(|(number, fold)| {
            let roles = Role::ALL.map(|role| Value::from(role.name()));
            fold.spans.iter().cloned().map(move |(record, Span { start, end, role, group })| {
                [number.into(), record.into(), start.into(), end.into(), roles[role as usize].clone(), group.into()]
            })
        })
    }

    pub fn to_table(&self) -> Table {
        Table { rows: self.rows().flatten().map(Vec::from).collect(), ..Table::new(Self::COLUMNS) }
    }

    /// That of its table, which would take several times the split's memory.
    pub fn digest(&self) -> [u8; 32] {
        let spans = self.folds.iter().map(|fold| fold.spans.len()).sum();
        crate::table::digest(&Self::COLUMNS, spans, self.rows().flatten())
    }

    pub fn from_table(table: &Table) -> Result<Split> {
        Split::from_batches([Ok(&table.rows)])
    }

    pub(crate) fn from_batches(batches: impl IntoIterator<Item = Result<impl AsRef<[Vec<Value>]>>>) -> Result<Split> {
        use Value::{Int, Text};
        let malformed = || Error::Malformed("the table is not a split".into());
        // Every fold names the same records and groups.
        let mut names = HashSet::<Arc<str>>::new();
        let mut shared = |name: &Arc<str>| {
            names.get(name).cloned().unwrap_or_else(|| {
                names.insert(name.clone());
                name.clone()
            })
        };
        let mut folds: Vec<Vec<_>> = Vec::new();
        for batch in batches {
            for row in batch?.as_ref() {
                let [Int(fold), Text(record), Int(start), Int(end), role, Text(group)] = &row[..] else {
                    return Err(malformed());
                };
                let role = *Role::ALL.iter().find(|known| role.is_spelled(known.name())).ok_or_else(malformed)?;
                if *fold as usize == folds.len() {
                    folds.push(Vec::with_capacity(folds.last().map_or(0, Vec::len)));
                }
                let span = Span { start: *start as usize, end: *end as usize, role, group: shared(group) };
                let record = if record == group { span.group.clone() } else { shared(record) };
                folds.get_mut(*fold as usize).ok_or_else(malformed)?.push((record, span));
            }
        }
        Ok(Split { folds: folds.into_iter().map(Fold::from_iter).collect() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_takes_a_role_only_if_all_its_samples_have_it() {
        let spans = [(20, 30, Role::Test), (0, 10, Role::Train), (10, 20, Role::Train), (35, 40, Role::Test)];
        let spans = spans.map(|(start, end, role)| ("a".into(), Span { start, end, role, group: "a".into() }));
        let next = ("c".into(), Span { start: 40, end: 50, role: Role::Test, group: "a".into() });
        let fold = Fold::from_iter([next].into_iter().chain(spans));
        let role = |start, end| fold.place("a", start, end).map(|span| span.role);
        assert_eq!(role(0, 10), Some(Role::Train));
        assert_eq!(role(5, 20), Some(Role::Train));
        assert_eq!(role(20, 30), Some(Role::Test));
        assert_eq!(role(19, 21), None, "two roles");
        assert_eq!(role(25, 38), None, "across a gap");
        assert_eq!(role(32, 38), None, "from inside a gap");
        assert_eq!(role(38, 41), None, "past the end");
        assert!(fold.place("b", 0, 1).is_none());

        let split = Split { folds: vec![fold.clone(), fold] };
        assert_eq!(Split::from_table(&split.to_table()).unwrap(), split);
        assert_eq!(split.digest(), split.to_table().digest());
        let bytes = bytes::Bytes::from(crate::parquet::write_split(&split).unwrap());
        assert_eq!(crate::parquet::read_table(bytes.clone()).unwrap(), split.to_table());
        assert_eq!(crate::parquet::read_split(bytes).unwrap(), split);
    }
}
