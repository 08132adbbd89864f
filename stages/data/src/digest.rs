use crate::Value;

/// BLAKE3 over a sequence of items, each framed so that no two sequences feed it the same bytes.
#[derive(Clone)]
pub struct Hasher(blake3::Hasher);

impl Hasher {
    /// Starts a digest of one sort of thing; digests of different sorts never collide.
    pub fn new(sort: &str) -> Self {
        let mut hasher = Hasher(blake3::Hasher::new());
        hasher.text(sort);
        hasher
    }

    pub fn count(&mut self, n: usize) -> &mut Self {
        self.0.update(&(n as u64).to_le_bytes());
        self
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.count(bytes.len()).0.update(bytes);
        self
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        self.bytes(text.as_bytes())
    }

    pub fn samples(&mut self, samples: &[f32]) -> &mut Self {
        self.bytes(bytemuck::cast_slice(samples))
    }

    pub fn value(&mut self, value: &Value) -> &mut Self {
        match value {
            Value::Null => self.count(0),
            Value::Int(n) => self.count(1).bytes(&n.to_le_bytes()),
            Value::Float(x) => self.count(2).bytes(&x.to_le_bytes()),
            Value::Text(text) => self.count(3).text(text),
        }
    }

    pub fn finish(&self) -> [u8; 32] {
        self.0.finalize().into()
    }
}

// Samples are hashed and stored as their bytes in memory, which the format defines as little-endian.
const _: () = assert!(cfg!(target_endian = "little"));
