//! The generalised eigenproblem `K φ = ω² M φ` of a supported structure, and dense routines, on faer.
//!
//! This crate depends on no other of the workspace and exports nothing generic, so faer's heavy
//! routines are compiled once and not again whenever a stage changes. Everything runs on one thread.

mod dense;
mod lanczos;
mod pencil;

pub use dense::{general_eigen, multiply_add, product, symmetric_eigen, whitener};
pub use faer::{Mat, MatMut, MatRef, c64};
pub use pencil::{Entry, Pencil};

/// Natural modes, lowest first.
pub struct Modes {
    /// Circular frequencies, in rad/s.
    pub omega: Vec<f64>,
    /// `[degree of freedom, mode]`, scaled to unit modal mass.
    pub shapes: Mat<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The stiffness is not positive, to working precision, at this degree of freedom.
    Singular(usize),
    /// The factor or the modes would take more memory than is allowed.
    TooLarge,
    NoConvergence,
    /// The caller asked to stop.
    Stopped,
}
