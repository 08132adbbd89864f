use std::collections::HashSet;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Digest;

/// The folder that holds this version of the format.
const FORMAT: &str = "v1";

/// A file in the blob store.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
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
}

/// Stores of sealed files that may be replaced or lost at any time.
#[derive(Clone, Copy)]
pub enum Bucket {
    Checkpoints,
    Notes,
}

impl Bucket {
    fn folder(self) -> &'static str {
        match self {
            Bucket::Checkpoints => "checkpoints",
            Bucket::Notes => "notes",
        }
    }
}

pub struct Cache {
    root: PathBuf,
    /// Blobs that failed verification, remembered because removing them may not be allowed.
    condemned: Mutex<HashSet<Digest>>,
}

impl Cache {
    /// Touches nothing: folders are made by the first write.
    pub fn new(folder: &Path) -> Self {
        Cache { root: folder.join(FORMAT), condemned: Mutex::default() }
    }

    pub(crate) fn folder(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    fn path(&self, store: &str, name: Digest) -> PathBuf {
        let name = name.to_string();
        [&*self.root, store.as_ref(), name[..2].as_ref(), name.as_ref()].iter().collect()
    }

    fn condemned(&self) -> MutexGuard<'_, HashSet<Digest>> {
        self.condemned.lock().expect("set operations do not panic")
    }

    /// The record under `key`, whether or not its blobs are here.
    pub fn record<T: DeserializeOwned>(&self, key: Digest) -> Lookup<Record<T>> {
        match unseal(&self.path("records", key), key) {
            Lookup::Found(json) => serde_json::from_slice(&json).map_or(Lookup::Damaged, Lookup::Found),
            Lookup::Absent => Lookup::Absent,
            Lookup::Damaged => Lookup::Damaged,
        }
    }

    /// The record under `key`, if all its blobs are here at their right size.
    pub fn whole_record<T: DeserializeOwned>(&self, key: Digest) -> Lookup<Record<T>> {
        match self.record(key) {
            Lookup::Found(record) if !record.blobs.iter().all(|blob| self.has(blob)) => Lookup::Damaged,
            other => other,
        }
    }

    fn has(&self, blob: &Blob) -> bool {
        !self.condemned().contains(&blob.file)
            && std::fs::metadata(self.path("blobs", blob.file)).is_ok_and(|file| file.len() == blob.size)
    }

    /// Publishes a record whose blobs have been put, and returns the one that now stands under `key`:
    /// an earlier writer's if that is whole, so that everyone builds on the same result.
    pub fn publish<T: Serialize + DeserializeOwned>(&self, key: Digest, record: Record<T>) -> io::Result<Record<T>> {
        match self.write(&self.path("records", key), &seal(key, &serde_json::to_vec(&record)?), false) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => match self.whole_record(key) {
                Lookup::Found(first) => Ok(first),
                _ => self.replace(key, record),
            },
            written => written.map(|()| record),
        }
    }

    /// Publishes a record over whatever stands under `key`.
    pub fn replace<T: Serialize>(&self, key: Digest, record: Record<T>) -> io::Result<Record<T>> {
        self.write(&self.path("records", key), &seal(key, &serde_json::to_vec(&record)?), true).map(|()| record)
    }

    pub fn put(&self, bytes: &[u8]) -> io::Result<Blob> {
        let blob = Blob { file: Digest::of(bytes), size: bytes.len() as u64 };
        let path = self.path("blobs", blob.file);
        if !std::fs::read(&path).is_ok_and(|present| present == bytes) {
            self.write(&path, &[bytes], true)?;
        }
        self.condemned().remove(&blob.file);
        Ok(blob)
    }

    /// A blob's verified bytes, or `None` if it is missing or damaged. The records that list it then
    /// stop being whole.
    pub fn get(&self, blob: &Blob) -> Option<Bytes> {
        let path = self.path("blobs", blob.file);
        match std::fs::read(&path) {
            Ok(bytes) if Digest::of(&bytes) == blob.file => return Some(bytes.into()),
            Ok(_) => drop(std::fs::remove_file(&path)),
            Err(_) => {}
        }
        self.condemned().insert(blob.file);
        None
    }

    pub fn recall(&self, bucket: Bucket, name: Digest) -> Option<Bytes> {
        unseal(&self.path(bucket.folder(), name), name).found()
    }

    pub fn remember(&self, bucket: Bucket, name: Digest, bytes: &[u8]) -> io::Result<()> {
        self.write(&self.path(bucket.folder(), name), &seal(name, bytes), true)
    }

    pub fn forget(&self, bucket: Bucket, name: Digest) {
        let _ = std::fs::remove_file(self.path(bucket.folder(), name));
    }

    /// A nameless file on the cache's disk, which unlike the system's temporary folder is not memory.
    pub fn scratch(&self) -> io::Result<File> {
        let folder = self.folder("tmp");
        self.within(&folder, || tempfile::tempfile_in(&folder)).map_err(|error| self.cannot_write(error))
    }

    fn write(&self, path: &Path, pieces: &[impl AsRef<[u8]>], overwrite: bool) -> io::Result<()> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let folder = self.folder("tmp");
        let attempt = || {
            let mut aside = self.within(&folder, || builder.tempfile_in(&folder))?;
            pieces.iter().try_for_each(|piece| aside.as_file_mut().write_all(piece.as_ref()))?;
            let mut aside = Some(aside.into_temp_path());
            self.within(path.parent().expect("entries lie in folders"), || {
                let file = aside.take().expect("a failed rename gives the file back");
                if overwrite { file.persist(path) } else { file.persist_noclobber(path) }.map_err(|failed| {
                    aside = Some(failed.path);
                    failed.error
                })
            })
        };
        attempt().map_err(|error| self.cannot_write(error))
    }

    /// Does something in a folder, making the folder if it turns out not to exist.
    pub(crate) fn within<T>(&self, folder: &Path, mut action: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        match action() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                if !self.root.exists() {
                    fs_err::create_dir_all(&self.root)?;
                    fs_err::write(self.root.join(".gitignore"), "*\n")?;
                }
                fs_err::create_dir_all(folder)?;
                action()
            }
            result => result,
        }
    }

    fn cannot_write(&self, error: io::Error) -> io::Error {
        let folder = self.root.parent().unwrap_or(&self.root).display();
        let mend = "make room or allow writing there, or choose another folder with --cache";
        io::Error::new(error.kind(), format!("cannot write to the cache in {folder}: {error}; {mend}"))
    }
}

/// The checksum covers the name too, so that a file copied under another name is damaged.
fn checksum(name: Digest, body: &[u8]) -> String {
    format!("{}\n", blake3::Hasher::new().update(&name.0).update(body).finalize())
}

fn seal(name: Digest, body: &[u8]) -> [std::borrow::Cow<'_, [u8]>; 2] {
    [checksum(name, body).into_bytes().into(), body.into()]
}

fn unseal(path: &Path, name: Digest) -> Lookup<Bytes> {
    const LINE: usize = 65;
    match std::fs::read(path) {
        Ok(bytes) if bytes.len() >= LINE && bytes[..LINE] == *checksum(name, &bytes[LINE..]).as_bytes() => {
            Lookup::Found(Bytes::from(bytes).slice(LINE..))
        }
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Lookup::Absent,
        _ => Lookup::Damaged,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(cache: &Cache, content: &str) -> Record<String> {
        let blobs = vec![cache.put(content.as_bytes()).unwrap()];
        Record { digest: Digest::of(content.as_bytes()), blobs, details: content.to_owned() }
    }

    #[test]
    fn the_first_whole_record_wins() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, key) = (Cache::new(folder.path()), Digest::of(b"key"));
        let first = cache.publish(key, record(&cache, "first")).unwrap();
        assert_eq!(cache.publish(key, record(&cache, "second")).unwrap(), first);

        std::fs::write(cache.path("blobs", first.blobs[0].file), "fIrst").unwrap();
        assert_eq!(cache.get(&first.blobs[0]), None);
        assert_eq!(cache.whole_record::<String>(key), Lookup::Damaged);
        assert_eq!(cache.publish(key, record(&cache, "third")).unwrap().details, "third");
        assert_eq!(cache.whole_record::<String>(key).found().unwrap().details, "third");
    }

    #[test]
    fn a_record_with_any_byte_changed_or_under_another_key_is_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, key, other) = (Cache::new(folder.path()), Digest::of(b"key"), Digest::of(b"other"));
        cache.publish(other, record(&cache, "other")).unwrap();
        cache.publish(key, record(&cache, "content")).unwrap();
        let good = std::fs::read(cache.path("records", key)).unwrap();
        for at in 0..good.len() {
            let mut flipped = good.clone();
            flipped[at] ^= 1;
            for bytes in [&flipped[..], &good[..at]] {
                std::fs::write(cache.path("records", key), bytes).unwrap();
                assert_eq!(cache.record::<String>(key), Lookup::Damaged);
            }
        }
        std::fs::write(cache.path("records", other), good).unwrap();
        assert_eq!(cache.record::<String>(other), Lookup::Damaged);
    }
}
