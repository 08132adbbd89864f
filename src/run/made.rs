//! Who computed a result. It is stored with the result, and is no part of any key or digest.

use std::sync::LazyLock;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sysinfo::CpuRefreshKind;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Made {
    pub build: String,
    pub processor: String,
    pub seconds: f64,
}

static PROCESSOR: LazyLock<String> = LazyLock::new(|| {
    let brand = sysinfo::System::new().ok().and_then(|mut system| {
        system.refresh_cpu_list(CpuRefreshKind::nothing());
        Some(system.cpus().first()?.brand().trim().to_owned())
    });
    brand.unwrap_or_else(|| std::env::consts::ARCH.to_owned())
});

impl Made {
    pub fn here(took: Duration) -> Self {
        use std::env::consts::{ARCH, OS};
        let build = format!("shmake {} for {ARCH} {OS}", env!("CARGO_PKG_VERSION"));
        Made { build, processor: PROCESSOR.clone(), seconds: took.as_millis() as f64 / 1e3 }
    }
}
