//! Maps in the plane of signals, and of what a trained network makes of them.

mod embed;
mod tsne;

use shmake_core::Kind;

pub fn kinds() -> Vec<Kind> {
    vec![Kind::of::<embed::Embed>()]
}
