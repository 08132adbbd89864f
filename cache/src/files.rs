//! Digests of the user's files, remembered so that an idle run reads none of them.

use std::collections::{BTreeMap, HashMap};
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Bucket, Cache, Digest};

/// A file changed this recently could change again within one tick of its file system's clock (two
/// seconds at the coarsest) and keep its stamp.
const TOO_FRESH: Duration = Duration::from_secs(3);

/// How many bytes of records stay in memory between being hashed and being parsed, which saves reading and
/// hashing them twice.
const HELD_BYTES: u64 = 128 << 20;

/// What any write to a file changes. Unlike the modification time, the change time cannot be set back.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Stamp {
    size: u64,
    inode: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    #[cfg(unix)]
    fn of(file: &Metadata) -> Option<Stamp> {
        use std::os::unix::fs::MetadataExt;
        let (modified, changed) = ((file.mtime(), file.mtime_nsec()), (file.ctime(), file.ctime_nsec()));
        Some(Stamp { size: file.len(), inode: file.ino(), modified, changed })
    }

    /// Without a change time there is no stamp to trust, and files are always read.
    #[cfg(not(unix))]
    fn of(_: &Metadata) -> Option<Stamp> {
        None
    }

    fn is_settled(&self, now: SystemTime) -> bool {
        let latest = self.modified.0.max(self.changed.0).max(0) as u64;
        now.duration_since(SystemTime::UNIX_EPOCH).is_ok_and(|now| now > Duration::from_secs(latest) + TOO_FRESH)
    }
}

type Known = BTreeMap<PathBuf, (Stamp, Digest)>;

pub struct FileDigests {
    name: Digest,
    before: Known,
    now: Mutex<Known>,
    /// By their digests, and how many bytes have been taken in so far.
    held: (Mutex<HashMap<Digest, Bytes>>, AtomicU64),
}

impl FileDigests {
    /// What was remembered under `name`.
    pub fn load(cache: &Cache, name: Digest) -> Self {
        let before = cache.recall(Bucket::Notes, name).and_then(|json| serde_json::from_slice(&json).ok());
        FileDigests { name, before: before.unwrap_or_default(), now: Mutex::default(), held: Default::default() }
    }

    fn now(&self) -> MutexGuard<'_, Known> {
        self.now.lock().expect("map operations do not panic")
    }

    fn held(&self) -> MutexGuard<'_, HashMap<Digest, Bytes>> {
        self.held.0.lock().expect("map operations do not panic")
    }

    /// With `hold`, a file that has to be hashed may be kept for the next [`FileDigests::read`] of it.
    pub fn digest(&self, path: &Path, hold: bool) -> io::Result<Digest> {
        let (started, file) = (SystemTime::now(), fs_err::metadata(path)?);
        let stamp = Stamp::of(&file);
        let fits = || hold && file.is_file() && self.held.1.fetch_add(file.len(), Relaxed) + file.len() <= HELD_BYTES;
        let name = std::path::absolute(path)?;
        let remembered = self.now().get(&name).or(self.before.get(&name)).copied();
        let digest = match remembered {
            Some((old, digest)) if Some(old) == stamp => digest,
            _ if fits() => {
                let bytes = Bytes::from(fs_err::read(path)?);
                let digest = Digest::of(&bytes);
                self.held().insert(digest, bytes);
                digest
            }
            _ => Digest(blake3::Hasher::new().update_reader(fs_err::File::open(path)?)?.finalize().into()),
        };
        if let Some(stamp) = stamp.filter(|stamp| stamp.is_settled(started) && name.to_str().is_some()) {
            self.now().insert(name, (stamp, digest));
        }
        Ok(digest)
    }

    /// A file's bytes, or `None` if they no longer have the digest that a key was made from.
    pub fn read(&self, path: &Path, expected: Digest) -> io::Result<Option<Bytes>> {
        if let Some(bytes) = self.held().remove(&expected) {
            return Ok(Some(bytes));
        }
        let bytes = fs_err::read(path)?;
        if Digest::of(&bytes) == expected {
            return Ok(Some(bytes.into()));
        }
        // A stamp that nothing can have overrides what was remembered.
        let never = Stamp { size: u64::MAX, inode: 0, modified: (0, 0), changed: (0, 0) };
        self.now().insert(std::path::absolute(path)?, (never, expected));
        Ok(None)
    }

    /// Remembers what is new, if anything is, and forgets files that are gone. A cache that cannot be
    /// written only costs the next run time.
    pub fn save(&self, cache: &Cache) {
        let mut known = self.now().clone();
        if known.iter().all(|(name, entry)| self.before.get(name) == Some(entry)) {
            return;
        }
        for (name, entry) in &self.before {
            if !known.contains_key(name) && name.exists() {
                known.insert(name.clone(), *entry);
            }
        }
        if let Ok(json) = serde_json::to_vec(&known) {
            let _ = cache.remember(Bucket::Notes, self.name, &json);
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_is_trusted_only_while_it_is_unchanged() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.csv");
        std::fs::write(&path, "1,2").unwrap();
        let metadata = std::fs::metadata(&path).unwrap();
        let (stamp, planted) = (Stamp::of(&metadata).unwrap(), Digest::of(b"planted"));
        assert!(!stamp.is_settled(metadata.modified().unwrap()));
        assert!(stamp.is_settled(metadata.modified().unwrap() + 2 * TOO_FRESH));

        let knowing = |stamp| FileDigests {
            name: planted,
            before: Known::from([(path.clone(), (stamp, planted))]),
            now: Mutex::default(),
            held: Default::default(),
        };
        assert_eq!(knowing(stamp).digest(&path, false).unwrap(), planted, "the file is not read again");
        let same_size_and_mtime = Stamp { changed: (stamp.changed.0 - 9, 0), ..stamp };
        assert_eq!(knowing(same_size_and_mtime).digest(&path, false).unwrap(), Digest::of(b"1,2"));

        let files = knowing(stamp);
        assert_eq!(files.read(&path, planted).unwrap(), None);
        assert_eq!(files.digest(&path, false).unwrap(), Digest::of(b"1,2"), "a digest found wrong is dropped");

        let hashed = files.digest(&path, true).unwrap();
        std::fs::write(&path, "3,4").unwrap();
        assert_eq!(files.read(&path, hashed).unwrap().unwrap(), "1,2", "what is held is what was hashed");
        assert_eq!(files.read(&path, hashed).unwrap(), None);
    }
}
