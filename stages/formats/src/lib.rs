//! Readers of binary measurement files.
