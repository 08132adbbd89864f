//! Modal identification and monitoring.

mod bell;
mod detect;
mod efdd;
mod modal;
mod mode;
mod spectra;
mod ssi;
#[cfg(test)]
mod tests;
mod track;

use shmake_core::Kind;

pub fn kinds() -> Vec<Kind> {
    vec![Kind::of::<modal::Modal>(), Kind::of::<track::Track>(), Kind::of::<detect::Detect>()]
}
