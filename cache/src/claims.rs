//! Who wants which keys: lock files through pins, live runs through leases, and past runs through a note of
//! their use. All are kept inside the cache, where any `gc` finds them.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use crate::{Bucket, Cache, Digest};

/// How often a live run touches its lease. File locks would not do: they are unreliable on NFS and Lustre.
const HEARTBEAT: Duration = Duration::from_secs(20);
/// A lease that has not been touched for this long is a killed run's.
pub(crate) const LEASE_LASTS: Duration = Duration::from_secs(300);
/// A use is noted again only after this long, so that idle runs seldom write.
const USE_LASTS: Duration = Duration::from_secs(3600);

/// Keeps `gc` from the records under some keys, and from their blobs, until it is dropped.
pub struct Lease {
    file: Arc<Mutex<File>>,
    path: PathBuf,
    held: HashSet<Digest>,
    _alive: mpsc::Sender<()>,
}

impl Lease {
    pub fn hold(&mut self, keys: &[Digest]) {
        let lines: String = keys.iter().filter(|&&key| self.held.insert(key)).map(|key| format!("{key}\n")).collect();
        let _ = self.file.lock().map(|mut file| file.write_all(lines.as_bytes()));
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

pub(crate) fn pin_name(lock_file: &str) -> Digest {
    Digest::of_json(&("pin", lock_file))
}

impl Cache {
    /// `None` if the cache cannot be written. Results stay right without a lease.
    pub fn lease(&self) -> Option<Lease> {
        if self.folder.is_read_only() {
            return None;
        }
        let unique = self.folder.aside().ok()?;
        let name = Digest::of_json(&(unique.path().to_string_lossy(), std::process::id(), SystemTime::now()));
        let path = self.folder.path(Bucket::Leases, name);
        let file = Arc::new(Mutex::new(self.folder.append_to(&path).ok()?));
        let ((alive, ended), beating) = (mpsc::channel(), file.clone());
        let beat = move || {
            while ended.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                let _ = beating.lock().map(|mut file| file.write_all(b"\n"));
            }
        };
        std::thread::Builder::new().spawn(beat).ok()?;
        Some(Lease { file, path, held: HashSet::new(), _alive: alive })
    }

    /// Notes that these keys have been used now, which is what `gc` goes by.
    pub fn note_use(&self, keys: &[Digest]) {
        let mut keys = keys.to_vec();
        keys.sort();
        keys.dedup();
        let json = serde_json::to_vec(&keys).expect("digests are plain data");
        let name = Digest::of(&json);
        let noted = std::fs::metadata(self.folder.path(Bucket::Uses, name)).and_then(|note| note.modified());
        if !keys.is_empty() && !noted.is_ok_and(|noted| noted.elapsed().unwrap_or_default() < USE_LASTS) {
            let _ = self.remember(Bucket::Uses, name, &json);
        }
    }

    /// Pins the keys of the lock file at this path, in place of those that it had.
    pub fn pin(&self, lock_file: &str, keys: &[Digest]) -> io::Result<()> {
        let (name, json) = (pin_name(lock_file), serde_json::to_vec(&(lock_file, keys))?);
        if self.recall(Bucket::Pins, name).is_some_and(|pinned| pinned == json) {
            return Ok(());
        }
        self.remember(Bucket::Pins, name, &json)
    }

    /// Gives whether there was such a pin.
    pub fn unpin(&self, lock_file: &str) -> io::Result<bool> {
        match fs_err::remove_file(self.folder.path(Bucket::Pins, pin_name(lock_file))) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true),
        }
    }

    /// Each pin's lock file and keys.
    pub fn pins(&self) -> io::Result<Vec<(String, Vec<Digest>)>> {
        let pin = |(name, _): (Digest, _)| serde_json::from_slice(&self.recall(Bucket::Pins, name)?).ok();
        let mut pins: Vec<_> = self.folder.list(Bucket::Pins)?.into_iter().filter_map(pin).collect();
        pins.sort();
        Ok(pins)
    }
}
