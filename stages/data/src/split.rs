use std::collections::BTreeMap;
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
    /// Sorted by start within each record.
    spans: BTreeMap<Arc<str>, Vec<Span>>,
}

impl Fold {
    pub fn insert(&mut self, record: impl Into<Arc<str>>, span: Span) {
        let spans = self.spans.entry(record.into()).or_default();
        spans.insert(spans.partition_point(|other| other.start < span.start), span);
    }

    pub fn spans(&self) -> impl Iterator<Item = (&Arc<str>, &Span)> {
        self.spans.iter().flat_map(|(record, spans)| spans.iter().map(move |span| (record, span)))
    }

    pub fn knows(&self, record: &str) -> bool {
        self.spans.contains_key(record)
    }

    /// The span whose role a row takes, or `None` if the row's samples do not all have one role.
    pub fn place(&self, record: &str, start: usize, end: usize) -> Option<&Span> {
        let spans = self.spans.get(record)?;
        let from = &spans[spans.partition_point(|span| span.end <= start)..];
        let first = from.first()?;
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

    pub fn to_table(&self) -> Table {
        let mut table = Table::new(Self::COLUMNS);
        for (number, fold) in self.folds.iter().enumerate() {
            for (record, span) in fold.spans() {
                let Span { start, end, role, group } = span.clone();
                table.push([
                    number.into(),
                    record.clone().into(),
                    start.into(),
                    end.into(),
                    role.name().into(),
                    group.into(),
                ]);
            }
        }
        table
    }

    pub fn from_table(table: &Table) -> Result<Split> {
        use Value::{Int, Text};
        let malformed = || Error::Malformed("the table is not a split".into());
        let mut split = Split::default();
        for row in &table.rows {
            let [Int(fold), Text(record), Int(start), Int(end), role, Text(group)] = &row[..] else {
                return Err(malformed());
            };
            let role = *Role::ALL.iter().find(|known| role.is_spelled(known.name())).ok_or_else(malformed)?;
            if *fold as usize == split.folds.len() {
                split.folds.push(Fold::default());
            }
            let span = Span { start: *start as usize, end: *end as usize, role, group: group.clone() };
            split.folds.get_mut(*fold as usize).ok_or_else(malformed)?.insert(record.clone(), span);
        }
        Ok(split)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_takes_a_role_only_if_all_its_samples_have_it() {
        let mut fold = Fold::default();
        for (start, end, role) in
            [(20, 30, Role::Test), (0, 10, Role::Train), (10, 20, Role::Train), (35, 40, Role::Test)]
        {
            fold.insert("a", Span { start, end, role, group: "a".into() });
        }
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
    }
}
