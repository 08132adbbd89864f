//! A cache's files on a disk: where each lies, how it gets there whole, and who may use it.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use bytes::Bytes;
use tempfile::NamedTempFile;

use crate::{Digest, Lookup, seal};

/// The folder that holds this version of the format.
pub const FORMAT: &str = "v1";

/// A folder of files that are named by digests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bucket {
    /// Records that were computed here, or pushed here.
    Records,
    /// Records from a remote, whose blobs are fetched when they are needed.
    Fetched,
    Blobs,
    Checkpoints,
    Notes,
    /// The keys of lock files.
    Pins,
    /// The keys that a run used. The file's time says when.
    Uses,
    /// The keys that a live run holds.
    Leases,
}

impl Bucket {
    pub fn name(self) -> &'static str {
        match self {
            Bucket::Records => "records",
            Bucket::Fetched => "fetched",
            Bucket::Blobs => "blobs",
            Bucket::Checkpoints => "checkpoints",
            Bucket::Notes => "notes",
            Bucket::Pins => "pins",
            Bucket::Uses => "uses",
            Bucket::Leases => "leases",
        }
    }

    /// An entry's path below the format's folder.
    pub(crate) fn entry(self, name: Digest) -> String {
        format!("{}/{name:.2}/{name}", self.name())
    }
}

#[derive(Clone, Debug)]
pub struct Listed {
    pub path: PathBuf,
    pub size: u64,
    pub modified: SystemTime,
}

pub struct Folder {
    /// As the user named it.
    pub base: PathBuf,
    group: OnceLock<Option<u32>>,
}

impl Folder {
    /// Touches nothing: folders are made by the first write.
    pub fn new(base: &Path) -> Self {
        Folder { base: base.to_owned(), group: OnceLock::new() }
    }

    pub fn below(&self, name: &str) -> PathBuf {
        self.base.join(FORMAT).join(name)
    }

    pub fn path(&self, bucket: Bucket, name: Digest) -> PathBuf {
        self.below(&bucket.entry(name))
    }

    pub fn size(&self, bucket: Bucket, name: Digest) -> Option<u64> {
        std::fs::metadata(self.path(bucket, name)).ok().map(|file| file.len())
    }

    /// Whether the cache is marked as not to be written, which the system would not tell a superuser.
    pub fn is_read_only(&self) -> bool {
        std::fs::metadata(self.below("")).is_ok_and(|folder| folder.permissions().readonly())
    }

    /// Every file below a folder of the cache.
    pub fn files(&self, folder: &str) -> io::Result<Vec<Listed>> {
        let mut files = Vec::new();
        for entry in walkdir::WalkDir::new(self.below(folder)) {
            match entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))) {
                Ok((file, path)) if file.is_file() => {
                    files.push(Listed { path, size: file.len(), modified: file.modified()? })
                }
                Err(error) if error.io_error().is_none_or(|error| error.kind() != ErrorKind::NotFound) => {
                    return Err(error.into());
                }
                _ => {}
            }
        }
        Ok(files)
    }

    pub fn list(&self, bucket: Bucket) -> io::Result<Vec<(Digest, Listed)>> {
        let named = |file: Listed| Some((file.path.file_name()?.to_str()?.parse().ok()?, file));
        Ok(self.files(bucket.name())?.into_iter().filter_map(named).collect())
    }

    pub fn read_sealed(&self, bucket: Bucket, name: Digest) -> Lookup<Bytes> {
        match std::fs::read(self.path(bucket, name)) {
            Ok(file) => seal::unseal(name, file).map_or(Lookup::Damaged, Lookup::Found),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Lookup::Absent,
            Err(_) => Lookup::Damaged,
        }
    }

    pub fn write_sealed(&self, bucket: Bucket, name: Digest, body: &[u8], overwrite: bool) -> io::Result<()> {
        self.write(bucket, name, &[seal::checksum(name, body).as_bytes(), body], overwrite)
    }

    pub fn write(&self, bucket: Bucket, name: Digest, pieces: &[&[u8]], overwrite: bool) -> io::Result<()> {
        let mut aside = self.aside()?;
        pieces.iter().try_for_each(|piece| aside.as_file_mut().write_all(piece)).map_err(|error| self.cannot(error))?;
        self.place(aside, &self.path(bucket, name), overwrite)
    }

    /// A file that vanishes unless it is given to [`Folder::place`].
    pub fn aside(&self) -> io::Result<NamedTempFile> {
        let folder = self.below("tmp");
        let create = |path: &Path| File::create_new(path);
        let aside = self.within(&folder, || tempfile::Builder::new().make_in(&folder, create));
        aside.inspect(|aside| self.share(aside.path())).map_err(|error| self.cannot(error))
    }

    pub fn place(&self, aside: NamedTempFile, path: &Path, overwrite: bool) -> io::Result<()> {
        let mut aside = Some(aside.into_temp_path());
        let placed = self.within(path.parent().expect("entries lie in folders"), || {
            let file = aside.take().expect("a failed rename gives the file back");
            if overwrite { file.persist(path) } else { file.persist_noclobber(path) }.map_err(|failed| {
                aside = Some(failed.path);
                failed.error
            })
        });
        placed.map_err(|error| self.cannot(error))
    }

    pub fn append_to(&self, path: &Path) -> io::Result<File> {
        let open = || File::options().append(true).create(true).open(path);
        self.within(path.parent().expect("entries lie in folders"), open).inspect(|_| self.share(path))
    }

    pub fn remove(&self, bucket: Bucket, name: Digest) {
        if !self.is_read_only() {
            let _ = std::fs::remove_file(self.path(bucket, name));
        }
    }

    /// Does something in a folder, making the folder if it turns out not to exist.
    pub fn within<T>(&self, folder: &Path, mut action: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        // Whoever else makes a shared folder at the same moment may replace it, or one above it, while it is empty.
        for _ in 0..32 {
            match action()
                .map_err(|error| if error.kind() == ErrorKind::NotFound { self.make(folder) } else { Err(error) })
            {
                Ok(done) => return Ok(done),
                Err(Err(error)) if error.kind() != ErrorKind::NotFound => return Err(error),
                Err(_) => {}
            }
        }
        action()
    }

    fn make(&self, folder: &Path) -> io::Result<()> {
        let Some(parent) = folder.parent().filter(|_| !folder.exists()) else { return Ok(()) };
        self.make(parent)?;
        if self.group().is_none() {
            fs_err::create_dir_all(folder)?;
        } else {
            // Shared before it has its name, so that no one ever finds it closed.
            let aside = tempfile::Builder::new().tempdir_in(Path::new(".").join(parent))?;
            self.share(aside.path());
            fs_err::rename(aside.path(), folder).or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })?;
        }
        if folder == self.base.join(FORMAT) {
            self.append_to(&self.below(".gitignore"))?.write_all(b"*\n")?;
        }
        Ok(())
    }

    /// The group that shares the cache: one that may write to its folder or, before that exists, to a
    /// set-group-ID folder above it.
    fn group(&self) -> Option<u32> {
        *self.group.get_or_init(|| {
            #[cfg(unix)]
            for (depth, folder) in Path::new(".").join(&self.base).ancestors().enumerate() {
                use std::os::unix::fs::MetadataExt;
                if let Ok(folder) = folder.metadata() {
                    let needed = if depth == 0 { 0o020 } else { 0o2020 };
                    let is_public = folder.mode() & 0o1002 == 0o1002;
                    return (folder.mode() & needed == needed && !is_public).then(|| folder.gid());
                }
            }
            None
        })
    }

    /// Opens something that we made to the cache's group, whatever the umask.
    pub fn share(&self, path: &Path) {
        #[cfg(unix)]
        if let Some((group, made)) = self.group().and_then(|group| Some((group, path.metadata().ok()?))) {
            use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
            // If we are not in the group, our own group must not be let in instead.
            if made.gid() == group || chown(path, None, Some(group)).is_ok() {
                let mode = made.mode() | if made.is_dir() { 0o2070 } else { 0o060 };
                let _ = std::fs::set_permissions(path, PermissionsExt::from_mode(mode));
            }
        }
        #[cfg(not(unix))]
        let _ = path;
    }

    pub fn cannot(&self, error: io::Error) -> io::Error {
        let mend = "make room or allow writing there, or choose another folder with --cache";
        io::Error::new(error.kind(), format!("cannot write to the cache in {}: {error}; {mend}", self.base.display()))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn writers_that_make_a_shared_cache_at_once_all_succeed() {
        let group = tempfile::tempdir().unwrap();
        std::fs::set_permissions(group.path(), std::os::unix::fs::PermissionsExt::from_mode(0o2770)).unwrap();
        for round in 0..200 {
            let (base, start) = (group.path().join(round.to_string()), std::sync::Barrier::new(4));
            let write = |writer: u8| {
                start.wait();
                Folder::new(&base).write(Bucket::Blobs, Digest([writer; 32]), &[b"blob"], true).unwrap();
            };
            std::thread::scope(|scope| (0..4).for_each(|writer| _ = scope.spawn(move || write(writer))));
            assert_eq!(Folder::new(&base).list(Bucket::Blobs).unwrap().len(), 4);
        }
    }
}
