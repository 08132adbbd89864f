//! A cache elsewhere, and how to wait for it: many requests at once, and never for long without an answer.

mod s3;

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::folder::Folder;
use crate::{Blob, Bucket, Digest};

/// Requests in flight.
const AT_ONCE: usize = 16;
/// How long a remote may take to give its first sign of life.
const FIRST_ANSWER: Duration = Duration::from_secs(3);
/// How long it may be silent later, while it is read.
pub(crate) const READING: Duration = Duration::from_secs(20);
/// The same while it is written: a piece gives no sign until it is through, on however slow a line.
pub(crate) const WRITING: Duration = Duration::from_secs(900);

/// Whoever waits for a remote.
pub trait Observer: Send + Sync {
    fn warn(&self, text: &str);

    /// Called often while blobs move, and once with `moved` equal to `total` at the end.
    fn progress(&self, verb: &'static str, moved: u64, total: u64);

    /// Whether to stop waiting.
    fn is_interrupted(&self) -> bool;
}

enum Store {
    Folder(Folder),
    S3(s3::S3),
}

pub struct Remote {
    /// As the user named it.
    pub(crate) name: String,
    store: Store,
    pub(crate) observer: Box<dyn Observer>,
    /// Counts answers and pieces of answers.
    signs: AtomicU64,
    /// Why the remote has been given up, if it has.
    failure: OnceLock<String>,
}

/// Counts the bytes of one batch of requests.
#[derive(Default)]
pub(crate) struct Meter(AtomicU64);

impl Remote {
    /// `location` is a folder or `s3://bucket/prefix`. Nothing is contacted yet.
    pub fn new(location: &str, observer: impl Observer + 'static) -> Result<Self, String> {
        let store = match location.split_once("://") {
            None => Store::Folder(Folder::new(Path::new(location))),
            Some((scheme, rest)) => match &*scheme.to_lowercase() {
                "file" => Store::Folder(Folder::new(Path::new(rest))),
                "s3" => Store::S3(s3::S3::new(rest)?),
                _ => {
                    return Err(format!(
                        "a remote cannot begin with {scheme}://; give a folder or s3://bucket/prefix, \
                         with the server's address in AWS_ENDPOINT_URL"
                    ));
                }
            },
        };
        let (signs, failure) = Default::default();
        Ok(Remote { name: location.to_owned(), store, observer: Box::new(observer), signs, failure })
    }

    /// Makes a folder remote ready for its first push. Its parent must exist, or a share that is not mounted
    /// would fill the local disk.
    pub fn create(&self) -> io::Result<()> {
        match &self.store {
            Store::Folder(folder) if Path::new(".").join(&folder.base).parent().is_some_and(Path::is_dir) => {
                folder.within(&folder.base, || std::fs::metadata(&folder.base).map(drop))
            }
            _ => Ok(()),
        }
    }

    /// Calls `request` on every item, many at once. The first error, or a silence longer than `patience`, gives
    /// the remote up for the rest of this process. `total` is the bytes that the requests will meter.
    pub(crate) fn each<I: Send + Sync + 'static, T: Send + 'static>(
        self: &Arc<Self>,
        items: Vec<I>,
        (verb, total, patience): (&'static str, u64, Duration),
        request: impl Fn(&Remote, &I, &Meter) -> io::Result<T> + Send + Sync + 'static,
    ) -> io::Result<Vec<T>> {
        if let Some(failure) = self.failure.get() {
            return Err(io::Error::other(failure.clone()));
        }
        let threads = items.len().min(AT_ONCE);
        let shared = Arc::new((items, request, AtomicUsize::new(0), Meter::default()));
        let (sender, receiver) = mpsc::channel();
        // The threads are not joined: one that hangs in a dead mount must not hold up its caller.
        for _ in 0..threads {
            let (remote, shared, sender) = (self.clone(), shared.clone(), sender.clone());
            std::thread::Builder::new().spawn(move || {
                let (items, request, next, meter) = &*shared;
                let taken = std::iter::from_fn(|| items.get(next.fetch_add(1, Relaxed)));
                let answers = taken
                    .take_while(|_| remote.failure.get().is_none())
                    .map(|item| request(&remote, item, meter).inspect(|_| _ = remote.signs.fetch_add(1, Relaxed)));
                let _ = sender.send(answers.collect::<io::Result<Vec<T>>>());
            })?;
        }
        drop(sender);

        let (mut answers, mut last) = (Vec::new(), (self.signs.load(Relaxed), Instant::now()));
        let failure = loop {
            match receiver.recv_timeout(Duration::from_millis(50)) {
                Ok(Ok(more)) => answers.extend(more),
                Ok(Err(error)) => break Some(error.to_string()),
                Err(RecvTimeoutError::Disconnected) => break self.failure.get().cloned(),
                Err(RecvTimeoutError::Timeout) if self.observer.is_interrupted() => break Some("interrupted".into()),
                Err(RecvTimeoutError::Timeout) => {
                    self.observer.progress(verb, shared.3.0.load(Relaxed), total);
                    let signs = self.signs.load(Relaxed);
                    let patience = if signs == 0 { FIRST_ANSWER } else { patience };
                    if signs != last.0 {
                        last = (signs, Instant::now());
                    } else if last.1.elapsed() > patience {
                        break Some(format!("it gave no answer for {} s", patience.as_secs()));
                    }
                }
            }
        };
        self.observer.progress(verb, total, total);
        failure.map_or(Ok(answers), |failure| Err(io::Error::other(self.failure.get_or_init(|| failure).clone())))
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }

    fn moved(&self, meter: &Meter, bytes: usize) {
        self.signs.fetch_add(1, Relaxed);
        meter.0.fetch_add(bytes as u64, Relaxed);
    }

    /// Copies an entry into `sink`, unless it is absent or larger than `limit`. Gives its size if it exists.
    pub(crate) fn read(
        &self,
        (bucket, name): (Bucket, Digest),
        limit: u64,
        meter: &Meter,
        mut sink: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<Option<u64>> {
        let mut sink = |piece: &[u8]| sink(piece).inspect(|()| self.moved(meter, piece.len()));
        let folder = match &self.store {
            Store::S3(s3) => return s3.read(&bucket.entry(name), limit, sink),
            Store::Folder(folder) => folder,
        };
        let file = match fs_err::File::open(folder.path(bucket, name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return is_there(folder).map(|()| None),
            file => file?,
        };
        let size = file.metadata()?.len();
        if size <= limit {
            in_pieces(file.take(size), &mut sink)?;
        }
        Ok(Some(size))
    }

    /// The sizes of those of `names` that exist. They must all begin with the same byte.
    pub(crate) fn sizes(&self, bucket: Bucket, names: &[Digest]) -> io::Result<HashMap<Digest, u64>> {
        match &self.store {
            Store::S3(s3) => s3.sizes(bucket, names, || _ = self.signs.fetch_add(1, Relaxed)),
            Store::Folder(folder) => {
                is_there(folder)?;
                Ok(names.iter().filter_map(|&name| Some((name, folder.size(bucket, name)?))).collect())
            }
        }
    }

    /// The sizes of all that a bucket holds, if one request can tell.
    pub(crate) fn all_sizes(&self, bucket: Bucket) -> io::Result<Option<HashMap<Digest, u64>>> {
        let Store::S3(s3) = &self.store else { return Ok(None) };
        Ok(Some(s3.list(bucket.name(), s3::PAGE)?).filter(|sizes| sizes.len() < s3::PAGE))
    }

    /// The keys of all records that begin with this byte.
    pub(crate) fn keys(&self, first: u8) -> io::Result<Vec<Digest>> {
        let shard = format!("{}/{first:02x}", Bucket::Records.name());
        match &self.store {
            Store::S3(s3) => Ok(s3.list(&shard, usize::MAX)?.into_keys().collect()),
            Store::Folder(folder) => {
                is_there(folder)?;
                let files = folder.files(&shard)?;
                Ok(files.iter().filter_map(|file| file.path.file_name()?.to_str()?.parse().ok()).collect())
            }
        }
    }

    pub(crate) fn write(&self, bucket: Bucket, name: Digest, bytes: Vec<u8>) -> io::Result<()> {
        match &self.store {
            Store::S3(s3) => s3.write(&bucket.entry(name), bytes),
            Store::Folder(folder) => folder.write(bucket, name, &[&bytes], true),
        }
    }

    /// Sends a blob from a file. Gives `false`, having written nothing, if the file is not that blob.
    pub(crate) fn send(&self, blob: &Blob, file: impl Read, meter: &Meter) -> io::Result<bool> {
        let moved = |bytes| self.moved(meter, bytes);
        let folder = match &self.store {
            Store::S3(s3) => return s3.send(blob, file, moved),
            Store::Folder(folder) => folder,
        };
        let (mut aside, mut hasher) = (folder.aside()?, blake3::Hasher::new());
        in_pieces(file, |piece| {
            hasher.update(piece);
            aside.write_all(piece).inspect(|()| moved(piece.len()))
        })?;
        let is_sound = hasher.finalize() == blob.file.0;
        if is_sound {
            folder.place(aside, &folder.path(Bucket::Blobs, blob.file), true)?;
        }
        Ok(is_sound)
    }
}

fn is_there(folder: &Folder) -> io::Result<()> {
    if folder.base.is_dir() { Ok(()) } else { Err(io::Error::other("there is no such folder")) }
}

fn in_pieces(file: impl Read, mut sink: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let mut file = BufReader::with_capacity(1 << 18, file);
    while !file.fill_buf()?.is_empty() {
        sink(file.buffer())?;
        file.consume(file.buffer().len());
    }
    Ok(())
}
