use rand::SeedableRng;
use shmake_data::{Hasher, Part, Row};

/// The portable generator behind every random draw.
pub type Generator = rand_chacha::ChaCha8Rng;

/// A seed that is narrowed by the identity of what draws from it (a row, a fold, a repeat) and never
/// by a position in a list, so that adding one thing changes no other thing's draws.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Seed([u8; 32]);

impl Seed {
    pub fn new(study: u64, stage: u64, kind: &str) -> Self {
        Seed([0; 32]).with(study.to_le_bytes()).with(stage.to_le_bytes()).with(kind)
    }

    pub fn with(self, identity: impl AsRef<[u8]>) -> Self {
        Seed(Hasher::new("seed").bytes(&self.0).bytes(identity.as_ref()).finish())
    }

    pub fn with_number(self, number: usize) -> Self {
        self.with((number as u64).to_le_bytes())
    }

    /// Narrows to one row, by its record, span and labels.
    pub fn with_row(self, part: &Part, row: &Row) -> Self {
        let mut hasher = Hasher::new("row");
        for cell in row.cells(&part.record) {
            hasher.value(&cell);
        }
        self.with(hasher.finish())
    }

    pub fn generator(self) -> Generator {
        Generator::from_seed(self.0)
    }

    /// A random place in a queue: sorting things by the ranks of their seeds shuffles them, and their
    /// order stays the same when others join.
    pub fn rank(self) -> [u8; 32] {
        self.0
    }
}
