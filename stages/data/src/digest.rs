use crate::Value;

/// BLAKE3 hashes many chunks side by side only if it gets them at once and aligned, so it is fed such blocks.
const BLOCK: usize = 1 << 16;

/// BLAKE3 over a sequence of items, each framed so that no two sequences feed it the same bytes.
#[derive(Clone)]
pub struct Hasher {
    fed: blake3::Hasher,
    /// Less than a block.
    waiting: Vec<u8>,
}

impl Hasher {
    /// Starts a digest of one sort of thing; digests of different sorts never collide.
    pub fn new(sort: &str) -> Self {
        let mut hasher = Hasher { fed: blake3::Hasher::new(), waiting: Vec::with_capacity(256) };
        hasher.text(sort);
        hasher
    }

    #[inline]
    fn put(&mut self, bytes: &[u8]) -> &mut Self {
        if self.waiting.len() + bytes.len() < BLOCK {
            self.waiting.extend_from_slice(bytes)
        } else {
            self.feed(bytes)
        }
        self
    }

    #[inline(never)]
    fn feed(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(BLOCK - self.waiting.len());
        let (blocks, tail) = rest.split_at(rest.len() / BLOCK * BLOCK);
        self.waiting.extend_from_slice(head);
        self.fed.update(&self.waiting).update(blocks);
        tail.clone_into(&mut self.waiting);
    }

    #[inline]
    pub fn count(&mut self, n: usize) -> &mut Self {
        self.put(&(n as u64).to_le_bytes())
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.count(bytes.len()).put(bytes)
    }

    #[inline]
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
        self.fed.clone().update(&self.waiting).finalize().into()
    }
}

// Samples are hashed and stored as their bytes in memory, which the format defines as little-endian.
const _: () = assert!(cfg!(target_endian = "little"));

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_do_not_show_in_a_digest() {
        let (mut hasher, mut plain) = (Hasher::new(""), vec![0; 8]);
        for length in [BLOCK - 17, 0, 1, BLOCK, 3 * BLOCK + 5, 7] {
            let bytes = Vec::from_iter((0..length).map(|at| (at % 251) as u8));
            plain.extend((length as u64).to_le_bytes().iter().chain(&bytes));
            assert_eq!(blake3::hash(&plain), hasher.bytes(&bytes).finish());
        }
    }
}
