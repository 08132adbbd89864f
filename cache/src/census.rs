//! How much a cache holds, and whether it is sound.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;

use crate::folder::Listed;
use crate::store::blobs_of;
use crate::{Bucket, Cache, Digest};

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Tally {
    pub files: usize,
    pub bytes: u64,
}

impl<'a> FromIterator<&'a Listed> for Tally {
    fn from_iter<I: IntoIterator<Item = &'a Listed>>(files: I) -> Self {
        files
            .into_iter()
            .fold(Tally::default(), |sum, file| Tally { files: sum.files + 1, bytes: sum.bytes + file.size })
    }
}

#[derive(Debug, serde::Serialize)]
pub struct Census {
    pub records: Tally,
    pub blobs: Tally,
    pub checkpoints: Tally,
    /// With notes, pins and the files of runs.
    pub total: Tally,
}

#[derive(Debug, Default)]
pub struct Verified {
    pub sound: Tally,
    /// Files that failed their check, and records that lack a blob. They have been removed if that is allowed.
    pub damaged: Vec<PathBuf>,
}

impl Cache {
    pub fn census(&self) -> io::Result<Census> {
        let files = self.folder.files("")?;
        let of = |buckets: &[Bucket]| {
            let folders: Vec<PathBuf> = buckets.iter().map(|bucket| self.folder.below(bucket.name())).collect();
            files.iter().filter(|file| folders.iter().any(|folder| file.path.starts_with(folder))).collect()
        };
        Ok(Census {
            records: of(&[Bucket::Records, Bucket::Fetched]),
            blobs: of(&[Bucket::Blobs]),
            checkpoints: of(&[Bucket::Checkpoints]),
            total: files.iter().collect(),
        })
    }

    /// Reads every blob and record. `map` applies its function to `0..count`, in parallel if it likes.
    pub fn verify(
        &self,
        map: impl Fn(usize, &(dyn Fn(usize) -> io::Result<bool> + Sync)) -> Vec<io::Result<bool>>,
    ) -> io::Result<Verified> {
        let (mut verified, mut sound_files, mut bad_blobs) = (Verified::default(), Vec::new(), HashSet::new());
        for bucket in [Bucket::Blobs, Bucket::Records, Bucket::Fetched] {
            let entries = self.folder.list(bucket)?;
            let is_sound = |at: usize| {
                let (name, file): &(Digest, Listed) = &entries[at];
                // An entry that may not be read is not known to be damaged, and one that is gone is not damaged.
                let file = match fs_err::File::open(&file.path) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(true),
                    file => file?,
                };
                if bucket == Bucket::Blobs {
                    return Ok(blake3::Hasher::new().update_reader(file)?.finalize() == name.0);
                }
                let is_there = |blob: &crate::Blob| self.has(blob) && !bad_blobs.contains(&blob.file);
                let blobs = self.recall(bucket, *name).and_then(|json| blobs_of(&json));
                Ok(blobs.is_some_and(|blobs| bucket == Bucket::Fetched || blobs.iter().all(is_there)))
            };
            let verdicts = map(entries.len(), &is_sound);
            for ((name, file), is_sound) in entries.into_iter().zip(verdicts) {
                if is_sound? {
                    sound_files.push(file);
                } else {
                    self.folder.remove(bucket, name);
                    bad_blobs.extend((bucket == Bucket::Blobs).then_some(name));
                    verified.damaged.push(file.path);
                }
            }
        }
        verified.sound = sound_files.iter().collect();
        Ok(verified)
    }
}
