//! Modal identification and monitoring.
