//! A content-addressed store that many processes, users and machines can share.
//!
//! There are two stores: key to [`Record`], and digest to [`Blob`]. Every file is written aside and
//! renamed into place, blobs before the record that lists them, and is verified when read. So nothing is
//! synced to disk: whatever a crash tears fails verification and counts as absent. A [`Remote`] has the
//! same layout, and is trusted no further.

mod census;
mod claims;
mod digest;
mod files;
mod folder;
mod gc;
mod lock;
mod remote;
mod seal;
mod store;
mod transfer;

pub use census::{Census, Tally, Verified};
pub use claims::Lease;
pub use digest::Digest;
pub use files::FileDigests;
pub use folder::Bucket;
pub use gc::{Policy, Sweep};
pub use lock::Lock;
pub use remote::{Observer, Remote};
pub use store::{Blob, Cache, Describes, Lookup, Record};
pub use transfer::Moved;
