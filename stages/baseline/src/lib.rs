//! Simple models that keep a network honest.
