use std::fs::{File, TryLockError};
use std::path::PathBuf;

use crate::{Cache, Digest};

/// Tells other processes that a key is being computed, until it is dropped or its holder dies.
///
/// It only saves duplicate work. Where the file system cannot lock, everyone gets one.
pub struct Lock(Option<(File, PathBuf)>);

impl Cache {
    /// `None` if another process holds the key's lock. Never waits.
    pub fn try_lock(&self, key: Digest) -> Option<Lock> {
        let path = self.folder.below("locks").join(key.to_string());
        let Ok(file) = self.folder.append_to(&path) else {
            return Some(Lock(None));
        };
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => None,
            _ => Some(Lock(Some((file, path)))),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if let Some((_, path)) = &self.0 {
            let _ = std::fs::remove_file(path);
        }
    }
}
