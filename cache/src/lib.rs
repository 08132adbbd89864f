//! A content-addressed store that many processes can share.
//!
//! There are two stores: key to [`Record`], and digest to [`Blob`]. Every file is written aside and
//! renamed into place, blobs before the record that lists them, and is verified when read. So nothing is
//! synced to disk: whatever a crash tears fails verification and counts as absent.
//!
//! ```text
//! v1/records/ab/abcd…      a checksum line, then JSON
//! v1/blobs/ab/abcd…        named by the BLAKE3 digest of its bytes
//! v1/checkpoints/, notes/  sealed like records; losing them costs only time or an explanation
//! v1/locks/, tmp/
//! ```

mod digest;
mod files;
mod lock;
mod store;

pub use digest::Digest;
pub use files::FileDigests;
pub use lock::Lock;
pub use store::{Blob, Bucket, Cache, Lookup, Record};
