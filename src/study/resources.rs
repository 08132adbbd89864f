//! What a stage's jobs ask of Slurm. None of it enters a key.

use std::num::NonZero;

use schemars::JsonSchema;
use serde::Deserialize;

/// What each job of `run --executor slurm` asks for. A stage's settings go before the study's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
pub struct Resources {
    pub partition: Option<String>,
    pub account: Option<String>,
    /// The limit of one job: `90m`, `2h` or `1:30:00`.
    #[schemars(with = "Option<String>")]
    pub time: Option<Minutes>,
    /// With its unit: `500M` or `8G`.
    #[schemars(with = "Option<String>")]
    pub memory: Option<Mebibytes>,
    /// 1 if left out.
    pub cores: Option<NonZero<u32>>,
    /// A number, or a type and a number: `a100:2`.
    #[schemars(with = "Option<shmake_core::Label>")]
    pub gpus: Option<String>,
    /// How many tasks one job runs in turn: 1 for trainings and simulations if left out, otherwise 32.
    pub bundle: Option<NonZero<usize>>,
    /// Further options of `sbatch`, such as `--qos=short`.
    pub options: Option<Vec<String>>,
}

impl Resources {
    pub fn or(self, other: &Resources) -> Resources {
        let other = other.clone();
        Resources {
            partition: self.partition.or(other.partition),
            account: self.account.or(other.account),
            time: self.time.or(other.time),
            memory: self.memory.or(other.memory),
            cores: self.cores.or(other.cores),
            gpus: self.gpus.or(other.gpus),
            bundle: self.bundle.or(other.bundle),
            options: self.options.or(other.options),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Minutes(pub u64);

/// A bare number would be minutes to Slurm and seconds to the rest of a study, and `1:30` minutes to Slurm and
/// hours to most people. Both are refused.
impl TryFrom<String> for Minutes {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (days, clock) = text.split_once('-').unwrap_or(("0", &text));
        let numbers: Result<Vec<u32>, _> = std::iter::once(days).chain(clock.split(':')).map(str::parse).collect();
        let seconds = match numbers.as_deref() {
            Ok(parts @ [_, _, _, _]) => {
                parts.iter().zip([86_400, 3600, 60, 1]).map(|(&n, unit)| u64::from(n) * unit).sum()
            }
            _ => humantime::parse_duration(&text.to_lowercase()).map_or(0, |time| time.as_secs()),
        };
        if seconds == 0 {
            return Err(format!("`{text}` is not a clear time; write it like 90m, 2h or 1:30:00"));
        }
        Ok(Minutes(seconds.div_ceil(60)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Mebibytes(pub u64);

/// As in Slurm, every unit is a power of 1,024.
impl TryFrom<String> for Mebibytes {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let binary = format!("{}iB", text.trim_end_matches(['b', 'B']).trim_end_matches('i'));
        match binary.parse::<bytesize::ByteSize>() {
            Ok(size) if size.0 > 0 => Ok(Mebibytes(size.0.div_ceil(1 << 20))),
            _ => Err(format!("`{text}` is not an amount of memory; write it with a unit, like 500M or 8G")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_and_sizes_are_read_as_typed_unless_they_are_ambiguous() {
        let minutes = |text: &str| Minutes::try_from(text.to_owned()).ok().map(|time| time.0);
        let spellings = ["90m", "90M", "1h 30min", "1:30:00", "0-01:29:01", "1.5h"];
        assert_eq!(spellings.map(minutes), [Some(90); 6]);
        assert_eq!(["2-00:00:00", "90", "1:30", "0s"].map(minutes), [Some(2880), None, None, None]);
        let size = |text: &str| Mebibytes::try_from(text.to_owned()).ok().map(|size| size.0);
        assert_eq!(["8G", "8 GB", "8GiB", "8192m", "8g"].map(size), [Some(8192); 5]);
        assert_eq!(["8", "8B", "much"].map(size), [None; 3]);
    }
}
