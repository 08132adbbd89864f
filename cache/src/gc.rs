//! What a cache can do without. A [`Sweep`] is decided first and carried out afterwards, so a dry run is
//! the same decision.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::io;
use std::time::{Duration, SystemTime};

use crate::claims::LEASE_LASTS;
use crate::folder::Listed;
use crate::store::blobs_of;
use crate::{Bucket, Cache, Digest, Tally};

const HOUR: Duration = Duration::from_secs(3600);
/// How long a blob without a record, or a half-written file, is left for its writer to finish: when no run is
/// live, and when one is.
const GRACE: [Duration; 2] = [HOUR, Duration::from_secs(24 * 3600)];
/// How long the logs of cluster jobs are kept.
const LOGS_LAST: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Default)]
pub struct Policy {
    /// Results that no run has used for this long go.
    pub older_than: Option<Duration>,
    /// Then those used longest ago go, until the cache has at most this many bytes.
    pub max_size: Option<u64>,
    /// Keys to spare besides those of pins and leases.
    pub spared: Vec<Digest>,
}

#[derive(Debug)]
pub struct Sweep {
    /// Records come before blobs, so that no record is ever left without its blobs.
    files: Vec<Listed>,
    pub records: usize,
    pub removed: Tally,
    /// The bytes that stay.
    pub left: u64,
    pub live_runs: usize,
}

/// A record or a checkpoint.
struct Entry {
    key: Digest,
    file: Listed,
    is_record: bool,
    /// Those of its blobs that are here.
    blobs: Vec<Digest>,
    used: SystemTime,
}

struct Holders {
    file: Listed,
    /// The entries that list the blob and stay.
    entries: Vec<usize>,
}

impl Cache {
    /// Decides what to remove. Writes nothing.
    pub fn plan_sweep(&self, policy: &Policy) -> io::Result<Sweep> {
        let now = SystemTime::now();
        let age = |time: SystemTime| now.duration_since(time).unwrap_or_default();
        // Listed in the reverse of the order in which a run writes them, so that whatever is seen is seen with
        // all that claims it.
        let blobs = self.folder.list(Bucket::Blobs)?.into_iter();
        let mut blobs: HashMap<_, _> =
            blobs.map(|(name, file)| (name, Holders { file, entries: Vec::new() })).collect();
        let (mut entries, mut files) = self.entries(&mut blobs)?;
        let damaged = files.len();
        let uses = self.date(&mut entries)?;

        let mut spared: HashSet<Digest> = self.pins()?.into_iter().flat_map(|pin| pin.1).collect();
        spared.extend(&policy.spared);
        let (live, dead): (Vec<_>, Vec<_>) =
            self.folder.files(Bucket::Leases.name())?.into_iter().partition(|lease| age(lease.modified) < LEASE_LASTS);
        for lease in &live {
            match fs_err::read_to_string(&lease.path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                text => spared.extend(text?.lines().filter_map(|line| line.parse::<Digest>().ok())),
            }
        }
        let grace = GRACE[usize::from(!live.is_empty())];
        let mut litter = dead;
        let orphans = blobs.values().filter(|blob| blob.entries.is_empty()).map(|blob| blob.file.clone());
        litter.extend(orphans.chain(self.folder.files("tmp")?).filter(|file| age(file.modified) > grace));
        litter.extend(self.folder.files("jobs")?.into_iter().filter(|file| age(file.modified) > LOGS_LAST));

        // A single part stays with the spared result that it belongs to.
        let lists_spared = |blob: &Digest| blobs[blob].entries.iter().any(|&at| spared.contains(&entries[at].key));
        let is_spared =
            |entry: &Entry| spared.contains(&entry.key) || matches!(&entry.blobs[..], [blob] if lists_spared(blob));
        let mut queue: Vec<usize> = (0..entries.len()).filter(|&at| !is_spared(&entries[at])).collect();
        let weight =
            |entry: &Entry| entry.blobs.iter().map(|blob| blobs[blob].file.size).sum::<u64>() + entry.file.size;
        queue.sort_by_cached_key(|&at| (entries[at].used, Reverse(weight(&entries[at])), entries[at].key));

        let total = self.census()?.total.bytes;
        let mut left = total.saturating_sub(files.iter().chain(&litter).map(|file| file.size).sum());
        let mut may_go = vec![false; entries.len()];
        queue.iter().for_each(|&at| may_go[at] = true);
        let (mut records, mut kept_keys) = (damaged, HashSet::new());
        let mut is_gone = vec![false; entries.len()];
        for first in queue {
            let is_old = policy.older_than.is_some_and(|limit| age(entries[first].used) >= limit);
            if !is_old && policy.max_size.is_none_or(|cap| left <= cap) {
                break;
            }
            // A result goes together with the records of its parts, which would otherwise hold on to its blobs.
            let is_part = |&at: &usize| entries[at].blobs.len() == 1 && entries[at].used <= entries[first].used;
            let parts: Vec<usize> =
                entries[first].blobs.iter().flat_map(|blob| &blobs[blob].entries).copied().filter(is_part).collect();
            for at in parts.into_iter().chain([first]).filter(|&at| may_go[at]) {
                if std::mem::replace(&mut is_gone[at], true) {
                    continue;
                }
                files.push(entries[at].file.clone());
                records += usize::from(entries[at].is_record);
                left = left.saturating_sub(entries[at].file.size);
                for blob in &entries[at].blobs {
                    let blob = blobs.get_mut(blob).expect("only blobs that are here are listed");
                    blob.entries.retain(|&holder| holder != at);
                    if blob.entries.is_empty() {
                        left = left.saturating_sub(blob.file.size);
                        litter.push(blob.file.clone());
                    }
                }
            }
        }
        kept_keys.extend(
            entries.iter().zip(is_gone).filter(|(_, is_gone)| !is_gone).map(|(entry, _)| (entry.key, entry.used)),
        );
        // A note of use is spent once it is the latest for no record.
        let is_spent =
            |(note, keys): &(Listed, Vec<Digest>)| !keys.iter().any(|&key| kept_keys.contains(&(key, note.modified)));
        files.extend(litter.into_iter().chain(uses.into_iter().filter(is_spent).map(|note| note.0)));

        let removed: Tally = files.iter().collect();
        Ok(Sweep { files, records, removed, left: total.saturating_sub(removed.bytes), live_runs: live.len() })
    }

    /// The records and checkpoints, entered with their blobs, and the records that are damaged.
    fn entries(&self, blobs: &mut HashMap<Digest, Holders>) -> io::Result<(Vec<Entry>, Vec<Listed>)> {
        let (mut entries, mut damaged) = (Vec::new(), Vec::new());
        for bucket in [Bucket::Records, Bucket::Fetched, Bucket::Checkpoints] {
            let is_record = bucket != Bucket::Checkpoints;
            for (key, file) in self.folder.list(bucket)? {
                let listed = match is_record.then(|| fs_err::read(&file.path)) {
                    None => Some(Vec::new()),
                    Some(Err(error)) if error.kind() == io::ErrorKind::NotFound => continue,
                    // A record that may not be read could list any blob, so nothing is decided without it.
                    Some(sealed) => crate::seal::unseal(key, sealed?).and_then(|json| blobs_of(&json)),
                };
                let Some(listed) = listed else {
                    damaged.push(file);
                    continue;
                };
                let here: HashSet<Digest> =
                    listed.iter().map(|blob| blob.file).filter(|blob| blobs.contains_key(blob)).collect();
                here.iter().for_each(|blob| _ = blobs.get_mut(blob).map(|blob| blob.entries.push(entries.len())));
                entries.push(Entry { key, used: file.modified, file, is_record, blobs: here.into_iter().collect() });
            }
        }
        Ok((entries, damaged))
    }

    /// Moves each entry's time on to its last use, and gives the notes that say so.
    fn date(&self, entries: &mut [Entry]) -> io::Result<Vec<(Listed, Vec<Digest>)>> {
        let keys = |name| serde_json::from_slice(&self.recall(Bucket::Uses, name)?).ok();
        let notes = self.folder.list(Bucket::Uses)?.into_iter();
        let notes: Vec<(Listed, Vec<Digest>)> =
            notes.map(|(name, note)| (note, keys(name).unwrap_or_default())).collect();
        let mut latest = HashMap::new();
        for (note, &key) in notes.iter().flat_map(|(note, keys)| keys.iter().map(move |key| (note, key))) {
            latest.entry(key).and_modify(|time| *time = note.modified.max(*time)).or_insert(note.modified);
        }
        for entry in entries {
            entry.used = latest.get(&entry.key).map_or(entry.used, |&time| entry.used.max(time));
        }
        Ok(notes)
    }
}

impl Sweep {
    pub fn paths(&self) -> impl Iterator<Item = &std::path::Path> {
        self.files.iter().map(|file| &*file.path)
    }

    pub fn carry_out(&self) -> io::Result<()> {
        for path in self.paths() {
            match fs_err::remove_file(path) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
            // The folder of a job goes with its last file.
            if let Some(job) = path.parent().filter(|job| job.parent().is_some_and(|jobs| jobs.ends_with("jobs"))) {
                let _ = std::fs::remove_dir(job);
            }
        }
        Ok(())
    }
}
