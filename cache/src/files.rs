//! Digests of the user's files, remembered so that an idle run reads none of them.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Bucket, Cache, Digest};

/// A file changed this recently could change again within one tick of its file system's clock (two
/// seconds at the coarsest) and keep its stamp.
const TOO_FRESH: Duration = Duration::from_secs(3);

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
}

impl FileDigests {
    /// What was remembered under `name`.
    pub fn load(cache: &Cache, name: Digest) -> Self {
        let before = cache.recall(Bucket::Notes, name).and_then(|json| serde_json::from_slice(&json).ok());
        FileDigests { name, before: before.unwrap_or_default(), now: Mutex::default() }
    }

    fn now(&self) -> MutexGuard<'_, Known> {
        self.now.lock().expect("map operations do not panic")
    }

    pub fn digest(&self, path: &Path) -> io::Result<Digest> {
        let started = SystemTime::now();
        let stamp = Stamp::of(&fs_err::metadata(path)?);
        let name = std::path::absolute(path)?;
        let remembered = self.now().get(&name).or(self.before.get(&name)).copied();
        let digest = match remembered {
            Some((old, digest)) if Some(old) == stamp => digest,
            _ => Digest(blake3::Hasher::new().update_reader(fs_err::File::open(path)?)?.finalize().into()),
        };
        if let Some(stamp) = stamp.filter(|stamp| stamp.is_settled(started) && name.to_str().is_some()) {
            self.now().insert(name, (stamp, digest));
        }
        Ok(digest)
    }

    /// A file's bytes, or `None` if they no longer have the digest that a key was made from.
    pub fn read(&self, path: &Path, expected: Digest) -> io::Result<Option<Bytes>> {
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
        };
        assert_eq!(knowing(stamp).digest(&path).unwrap(), planted, "the file is not read again");
        let same_size_and_mtime = Stamp { changed: (stamp.changed.0 - 9, 0), ..stamp };
        assert_eq!(knowing(same_size_and_mtime).digest(&path).unwrap(), Digest::of(b"1,2"));

        let files = knowing(stamp);
        assert_eq!(files.read(&path, planted).unwrap(), None);
        assert_eq!(files.digest(&path).unwrap(), Digest::of(b"1,2"), "a digest found wrong is dropped");
    }
}
