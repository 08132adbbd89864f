//! Every kind of stage in this build.

use std::sync::LazyLock;

use shmake_core::{Kind, Problem};

pub static ALL: LazyLock<Vec<Kind>> = LazyLock::new(|| {
    [
        shmake_load::kinds(),
        shmake_simulate::kinds(),
        shmake_lamb::kinds(),
        shmake_signal::kinds(),
        shmake_modal::kinds(),
        shmake_learn::kinds(),
        shmake_evaluate::kinds(),
        shmake_embed::kinds(),
        shmake_command::kinds(),
        #[cfg(test)]
        crate::run::tests::kinds(),
    ]
    .concat()
});

pub fn find(name: &str) -> Result<&'static Kind, Problem> {
    let names = || ALL.iter().map(|kind| kind.about.name).collect::<Vec<_>>();
    ALL.iter().find(|kind| kind.about.name == name).ok_or_else(|| Problem::unknown("kind", name, &names()))
}
