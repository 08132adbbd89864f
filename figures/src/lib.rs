//! The figures of reports.
