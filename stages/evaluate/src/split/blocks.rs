//! Splits by time: contiguous blocks of every record.

use std::ops::Range;

use shmake_data::{Fold, Role, Span};

use super::units::Records;

/// Tests on the stretch `test` of each record, given in shares of what its rows cover. Validation
/// takes the end of the rest.
pub fn fold(records: &Records, test: Range<f64>, validation: f64) -> Fold {
    let mut spans = Vec::new();
    for record in &records.records {
        let first = record.spans.keys().map(|span| span.0).min().unwrap_or(0);
        let last = record.spans.keys().map(|span| span.1).max().unwrap_or(0);
        let at = |share: f64| first + (share * (last - first) as f64).round() as usize;
        let (from, to) = (at(test.start), at(test.end));
        let watched = (validation * (last - first - (to - from)) as f64).round() as usize;
        let after = watched.min(last - to);
        let before = watched - after;
        let ends = [
            (from - before, Role::Train),
            (from, Role::Validation),
            (to, Role::Test),
            (last - after, Role::Train),
            (last, Role::Validation),
        ];
        let mut start = first;
        for (end, role) in ends {
            if end > start {
                spans.push((record.name.clone(), Span { start, end, role, group: record.name.clone() }));
            }
            start = end;
        }
    }
    Fold::from_iter(spans)
}
