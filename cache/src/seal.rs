//! Small files that carry their own checksum: a line with it, then the body.

use bytes::Bytes;

use crate::Digest;

const LINE: usize = 65;

/// The checksum covers the name too, so that a file copied under another name is damaged.
pub fn checksum(name: Digest, body: &[u8]) -> String {
    format!("{}\n", blake3::Hasher::new().update(&name.0).update(body).finalize())
}

pub fn seal(name: Digest, body: &[u8]) -> Vec<u8> {
    [checksum(name, body).as_bytes(), body].concat()
}

/// The body, unless the file is damaged.
pub fn unseal(name: Digest, file: Vec<u8>) -> Option<Bytes> {
    let (line, body) = file.split_at_checked(LINE)?;
    (line == checksum(name, body).as_bytes()).then(|| Bytes::from(file).slice(LINE..))
}
