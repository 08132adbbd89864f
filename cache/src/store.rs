//! Records and blobs: which of them can be used, and who wins when two are published.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::folder::Folder;
use crate::{Bucket, Digest, Remote};

/// A file in the blob store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Blob {
    /// The digest of its bytes, and its name.
    pub file: Digest,
    pub size: u64,
}

/// What a key stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record<T> {
    /// The digest of the result's logical content, which does not depend on how the blobs encode it.
    pub digest: Digest,
    /// Every blob that the result needs.
    pub blobs: Vec<Blob>,
    /// What the blobs are; the cache does not look inside.
    pub details: T,
}

/// A record's details. If they do not fit its blobs, the record is damaged.
pub trait Describes: DeserializeOwned {
    fn fits(&self, _: &[Blob]) -> bool {
        true
    }
}

impl Describes for IgnoredAny {}

/// The blobs that a record's JSON lists, if it is a record.
pub(crate) fn blobs_of(json: &[u8]) -> Option<Vec<Blob>> {
    serde_json::from_slice::<Record<IgnoredAny>>(json).ok().map(|record| record.blobs)
}

#[derive(Debug, PartialEq)]
pub enum Lookup<T> {
    Found(T),
    Absent,
    /// There is an entry, but it cannot be used.
    Damaged,
}

impl<T> Lookup<T> {
    pub fn found(self) -> Option<T> {
        if let Lookup::Found(found) = self { Some(found) } else { None }
    }

    fn and_then<U>(self, usable: impl FnOnce(T) -> Option<U>) -> Lookup<U> {
        match self {
            Lookup::Found(found) => usable(found).map_or(Lookup::Damaged, Lookup::Found),
            Lookup::Absent => Lookup::Absent,
            Lookup::Damaged => Lookup::Damaged,
        }
    }

    fn or_else(self, other: impl FnOnce() -> Self) -> Self {
        match self {
            Lookup::Absent => other(),
            Lookup::Damaged => other().found().map_or(Lookup::Damaged, Lookup::Found),
            found => found,
        }
    }
}

fn parse<T: Describes>(json: Bytes) -> Option<Record<T>> {
    serde_json::from_slice(&json).ok().filter(|record: &Record<T>| record.details.fits(&record.blobs))
}

/// What this process has learnt.
#[derive(Default)]
pub(crate) struct Known {
    /// Blobs that could not be had. They are remembered because removing them may not be allowed.
    pub condemned: HashSet<Digest>,
    /// The remote's answer for each key that it has been asked for.
    pub offers: HashMap<Digest, Option<Bytes>>,
    /// The keys whose offers have been taken.
    taken: HashSet<Digest>,
}

pub struct Cache {
    pub(crate) folder: Arc<Folder>,
    pub(crate) remote: Option<Arc<Remote>>,
    known: Mutex<Known>,
}

impl Cache {
    /// Touches nothing: folders are made by the first write.
    pub fn new(folder: &Path, remote: Option<Remote>) -> Self {
        Cache { folder: Arc::new(Folder::new(folder)), remote: remote.map(Arc::new), known: Mutex::default() }
    }

    pub fn location(&self) -> &Path {
        &self.folder.base
    }

    pub(crate) fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().expect("set operations do not panic")
    }

    /// The JSON of the record that is stored here under `key`.
    pub(crate) fn stored(&self, key: Digest) -> Lookup<Bytes> {
        self.folder.read_sealed(Bucket::Records, key).or_else(|| self.folder.read_sealed(Bucket::Fetched, key))
    }

    fn offer(&self, key: Digest) -> Option<Bytes> {
        self.known().offers.get(&key).cloned().flatten()
    }

    /// The record under `key`, whether or not its blobs can be had. Writes nothing.
    pub fn record<T: Describes>(&self, key: Digest) -> Option<Record<T>> {
        self.stored(key).found().or_else(|| self.offer(key)).and_then(parse)
    }

    /// The record under `key`, if its blobs can be counted on. One that was computed here needs them all
    /// here; one from a remote stands until a blob is needed and cannot be had.
    pub fn whole_record<T: Describes>(&self, key: Digest) -> Lookup<Record<T>> {
        self.whole_here(key).or_else(|| self.take_offer(key).map_or(Lookup::Absent, Lookup::Found))
    }

    pub(crate) fn whole_here<T: Describes>(&self, key: Digest) -> Lookup<Record<T>> {
        let own = self.folder.read_sealed(Bucket::Records, key);
        own.and_then(|json| parse(json).filter(|record| record.blobs.iter().all(|blob| self.has(blob)))).or_else(|| {
            let fetched = self.folder.read_sealed(Bucket::Fetched, key);
            fetched.and_then(|json| parse(json).filter(|record| self.is_promising(record)))
        })
    }

    fn take_offer<T: Describes>(&self, key: Digest) -> Option<Record<T>> {
        let json = self.offer(key)?;
        let Some(record) = parse(json.clone()).filter(|record| self.is_promising(record)) else {
            self.doubt(key);
            return None;
        };
        if self.remember(Bucket::Fetched, key, &json).is_ok() {
            self.folder.remove(Bucket::Records, key);
        }
        self.known().taken.insert(key);
        Some(record)
    }

    /// Whether this process took the record under `key` from the remote.
    pub fn was_fetched(&self, key: Digest) -> bool {
        self.known().taken.contains(&key)
    }

    fn is_promising<T>(&self, record: &Record<T>) -> bool {
        let known = self.known();
        record.blobs.iter().all(|blob| !known.condemned.contains(&blob.file))
    }

    pub(crate) fn has(&self, blob: &Blob) -> bool {
        !self.known().condemned.contains(&blob.file) && self.folder.size(Bucket::Blobs, blob.file) == Some(blob.size)
    }

    /// The blobs that this process could not get, for another that works on its behalf.
    pub fn condemned(&self) -> Vec<Digest> {
        self.known().condemned.iter().copied().collect()
    }

    pub fn condemn(&self, blobs: &[Digest]) {
        self.known().condemned.extend(blobs);
    }

    /// Counts on those of the blobs again that another process has put back.
    pub fn pardon(&self) {
        self.known().condemned.retain(|&blob| self.folder.size(Bucket::Blobs, blob).is_none());
    }

    /// Publishes a record whose blobs have been put, and returns the one that now stands under `key`:
    /// an earlier writer's if that is whole, so that everyone builds on the same result.
    pub fn publish<T: Serialize + Describes>(&self, key: Digest, record: Record<T>) -> io::Result<Record<T>> {
        // A result that is joined from fetched parts lists blobs that need not be here.
        if self.stands_on_fetched(&record) {
            return self.overwrite(key, record);
        }
        match self.folder.write_sealed(Bucket::Records, key, &serde_json::to_vec(&record)?, false) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => match self.whole_here(key) {
                Lookup::Found(first) => Ok(first),
                _ => self.overwrite(key, record),
            },
            written => written.map(|()| record),
        }
    }

    fn stands_on_fetched<T>(&self, record: &Record<T>) -> bool {
        !record.blobs.iter().all(|blob| self.has(blob))
    }

    /// Publishes a record over whatever stands under `key`, here and, with the next push, on the remote.
    pub fn replace<T: Serialize>(&self, key: Digest, record: Record<T>) -> io::Result<Record<T>> {
        self.doubt(key);
        self.overwrite(key, record)
    }

    fn overwrite<T: Serialize>(&self, key: Digest, record: Record<T>) -> io::Result<Record<T>> {
        let mut buckets = [Bucket::Records, Bucket::Fetched];
        if self.stands_on_fetched(&record) {
            buckets.reverse();
        }
        self.folder.write_sealed(buckets[0], key, &serde_json::to_vec(&record)?, true)?;
        self.folder.remove(buckets[1], key);
        Ok(record)
    }

    pub fn put(&self, bytes: &[u8]) -> io::Result<Blob> {
        let blob = Blob { file: Digest::of(bytes), size: bytes.len() as u64 };
        if !std::fs::read(self.folder.path(Bucket::Blobs, blob.file)).is_ok_and(|present| present == bytes) {
            self.folder.write(Bucket::Blobs, blob.file, &[bytes], true)?;
        }
        self.known().condemned.remove(&blob.file);
        Ok(blob)
    }

    /// A blob's verified bytes, from here or from the remote. If it cannot be had, the records that list it
    /// stop being whole.
    pub fn get(&self, blob: &Blob) -> Option<Bytes> {
        let read = || {
            let bytes = std::fs::read(self.folder.path(Bucket::Blobs, blob.file)).ok()?;
            let is_sound = Digest::of(&bytes) == blob.file;
            if !is_sound {
                self.folder.remove(Bucket::Blobs, blob.file);
            }
            is_sound.then(|| Bytes::from(bytes))
        };
        let bytes = read().or_else(|| {
            self.fetch_blobs([blob]);
            read()
        });
        if bytes.is_none() {
            self.condemn(&[blob.file]);
        }
        bytes
    }

    pub fn recall(&self, bucket: Bucket, name: Digest) -> Option<Bytes> {
        self.folder.read_sealed(bucket, name).found()
    }

    pub fn remember(&self, bucket: Bucket, name: Digest, bytes: &[u8]) -> io::Result<()> {
        if self.folder.is_read_only() {
            return Err(self.folder.cannot(ErrorKind::PermissionDenied.into()));
        }
        self.folder.write_sealed(bucket, name, bytes, true)
    }

    pub fn forget(&self, bucket: Bucket, name: Digest) {
        self.folder.remove(bucket, name);
    }

    /// A nameless file on the cache's disk, which unlike the system's temporary folder is not memory.
    pub fn scratch(&self) -> io::Result<File> {
        let folder = self.folder.below("tmp");
        self.folder.within(&folder, || tempfile::tempfile_in(&folder)).map_err(|error| self.folder.cannot(error))
    }

    /// Where work that is handed to other machines keeps its folders.
    pub fn jobs(&self) -> PathBuf {
        self.folder.below("jobs")
    }

    /// A new folder under [`Cache::jobs`].
    pub fn new_job(&self) -> io::Result<PathBuf> {
        let (folder, mut builder) = (self.jobs(), tempfile::Builder::new());
        let made = self.folder.within(&folder, || builder.prefix("").rand_bytes(10).tempdir_in(&folder));
        made.map(tempfile::TempDir::keep)
            .inspect(|job| self.folder.share(job))
            .map_err(|error| self.folder.cannot(error))
    }

    /// Writes a file of a job, which appears whole.
    pub fn write_job(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut aside = self.folder.aside()?;
        io::Write::write_all(&mut aside, bytes).map_err(|error| self.folder.cannot(error))?;
        self.folder.place(aside, path, true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Describes for String {}

    fn record(cache: &Cache, content: &str) -> Record<String> {
        let blobs = vec![cache.put(content.as_bytes()).unwrap()];
        Record { digest: Digest::of(content.as_bytes()), blobs, details: content.to_owned() }
    }

    #[test]
    fn the_first_whole_record_wins() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, key) = (Cache::new(folder.path(), None), Digest::of(b"key"));
        let first = cache.publish(key, record(&cache, "first")).unwrap();
        assert_eq!(cache.publish(key, record(&cache, "second")).unwrap(), first);

        std::fs::write(cache.folder.path(Bucket::Blobs, first.blobs[0].file), "fIrst").unwrap();
        assert_eq!(cache.get(&first.blobs[0]), None);
        assert_eq!(cache.whole_record::<String>(key), Lookup::Damaged);
        assert_eq!(cache.publish(key, record(&cache, "third")).unwrap().details, "third");
        assert_eq!(cache.whole_record::<String>(key).found().unwrap().details, "third");
    }

    #[test]
    fn a_record_with_any_byte_changed_or_under_another_key_is_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, key, other) = (Cache::new(folder.path(), None), Digest::of(b"key"), Digest::of(b"other"));
        cache.publish(other, record(&cache, "other")).unwrap();
        cache.publish(key, record(&cache, "content")).unwrap();
        let good = std::fs::read(cache.folder.path(Bucket::Records, key)).unwrap();
        for at in 0..good.len() {
            let mut flipped = good.clone();
            flipped[at] ^= 1;
            for bytes in [&flipped[..], &good[..at]] {
                std::fs::write(cache.folder.path(Bucket::Records, key), bytes).unwrap();
                assert_eq!(cache.whole_record::<String>(key), Lookup::Damaged);
            }
        }
        std::fs::write(cache.folder.path(Bucket::Records, other), good).unwrap();
        assert_eq!(cache.whole_record::<String>(other), Lookup::Damaged);
    }
}
