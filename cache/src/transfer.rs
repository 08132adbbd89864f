//! What moves between a cache and its remote. Records come first and blobs when they are needed; on the way
//! out, blobs go before the records that list them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Write};
use std::sync::Arc;

use serde::de::IgnoredAny;

use crate::remote::{READING, WRITING};
use crate::store::blobs_of;
use crate::{Blob, Bucket, Cache, Digest, Remote, seal};

/// A record of a million parts is smaller.
const LARGEST_RECORD: u64 = 512 << 20;
/// With more keys than this, listing the remote's 256 folders first saves requests for those that it lacks.
const WORTH_LISTING: usize = 2048;

#[derive(Debug, Default, PartialEq)]
pub struct Moved {
    pub records: usize,
    pub blobs: usize,
    pub bytes: u64,
    /// Records that were left out, because one of their blobs is nowhere to be had.
    pub incomplete: usize,
}

impl Cache {
    fn remote(&self) -> io::Result<&Arc<Remote>> {
        self.remote.as_ref().ok_or_else(|| io::Error::other("there is no remote"))
    }

    /// For a reader, a remote that fails is only a reason to compute.
    fn if_reachable(&self, read: impl FnOnce(&Arc<Remote>) -> io::Result<()>) {
        if let Some(remote) = self.remote.as_ref().filter(|remote| !remote.has_failed())
            && let Err(error) = read(remote)
            && !remote.observer.is_interrupted()
        {
            remote.observer.warn(&format!("going on without the remote {}: {error}", remote.name));
        }
    }

    /// The name of the note that the remote's entry is missing, damaged or superseded, so that a push replaces it.
    fn doubt_about(&self, entry: Digest) -> Digest {
        Digest::of_json(&("doubt", self.remote.as_ref().map(|remote| &remote.name), entry))
    }

    pub(crate) fn doubt(&self, entry: Digest) {
        if self.remote.as_ref().is_some_and(|remote| !remote.has_failed()) {
            let _ = self.remember(Bucket::Notes, self.doubt_about(entry), &[]);
        }
    }

    fn warn_of_damage(&self, remote: &Remote, entries: &[Digest], noun: &str) {
        entries.iter().for_each(|&entry| self.doubt(entry));
        if let [first, rest @ ..] = entries {
            let more = if rest.is_empty() { String::new() } else { format!(", and {} more", rest.len()) };
            remote.observer.warn(&format!(
                "the remote {} has a damaged or missing {noun}, {first:.12}{more}; the next push from here mends that",
                remote.name
            ));
        }
    }

    /// Asks the remote for those of the records that are not whole here. Lookups then find what it has.
    pub fn fetch_records(&self, keys: impl IntoIterator<Item = Digest>) {
        self.if_reachable(|remote| self.ask(remote, keys, WORTH_LISTING));
    }

    /// With more than `list_above` keys to ask for, those that the remote lacks are first found by listing.
    fn ask(&self, remote: &Arc<Remote>, keys: impl IntoIterator<Item = Digest>, list_above: usize) -> io::Result<()> {
        let is_new = |key: &Digest| !self.known().offers.contains_key(key);
        let is_needed = |key: &Digest| self.whole_here::<IgnoredAny>(*key).found().is_none();
        let mut wanted: HashSet<Digest> = keys.into_iter().filter(is_new).filter(is_needed).collect();
        if wanted.len() > list_above {
            let present = self.on_remote(Bucket::Records, wanted.iter().copied())?;
            self.known().offers.extend(wanted.extract_if(|key| !present.contains_key(key)).map(|key| (key, None)));
        }
        let answers = remote.each(wanted.into_iter().collect(), ("", 0, READING), |remote, &key, meter| {
            let mut file = Vec::new();
            let size = remote.read((Bucket::Records, key), LARGEST_RECORD, meter, |piece| file.write_all(piece))?;
            Ok((key, size.map(|_| seal::unseal(key, file).filter(|json| blobs_of(json).is_some()))))
        })?;
        let damaged: Vec<Digest> =
            answers.iter().filter(|answer| answer.1 == Some(None)).map(|answer| answer.0).collect();
        self.warn_of_damage(remote, &damaged, "record");
        self.known().offers.extend(answers.into_iter().map(|(key, json)| (key, json.flatten())));
        Ok(())
    }

    /// Brings those of the blobs that are not here, many at once.
    pub fn fetch_blobs<'a>(&self, blobs: impl IntoIterator<Item = &'a Blob>) {
        self.if_reachable(|remote| self.bring(remote, blobs).map(drop));
    }

    /// Brings those of the records that the remote has, with their blobs, for a process that has no remote.
    pub fn fetch_whole(&self, keys: &[Digest]) {
        self.fetch_records(keys.iter().copied());
        self.if_reachable(|_| self.pull(keys).map(drop));
    }

    /// Gives the blobs that arrived.
    fn bring<'a>(&self, remote: &Arc<Remote>, blobs: impl IntoIterator<Item = &'a Blob>) -> io::Result<Vec<Blob>> {
        let is_wanted = |blob: &&Blob| !self.has(blob) && !self.known().condemned.contains(&blob.file);
        let mut seen = HashSet::new();
        let wanted: Vec<Blob> =
            blobs.into_iter().filter(|blob| seen.insert(blob.file)).filter(is_wanted).copied().collect();
        let (total, folder) =
            (wanted.iter().fold(0, |sum: u64, blob| sum.saturating_add(blob.size)), self.folder.clone());
        let answers = remote.each(wanted, ("fetching", total, READING), move |remote, blob, meter| {
            let (mut aside, mut hasher) = (folder.aside()?, blake3::Hasher::new());
            let size = remote.read((Bucket::Blobs, blob.file), blob.size, meter, |piece| {
                hasher.update(piece);
                aside.write_all(piece).map_err(|error| folder.cannot(error))
            })?;
            let is_sound = size == Some(blob.size) && hasher.finalize() == blob.file.0;
            if is_sound {
                folder.place(aside, &folder.path(Bucket::Blobs, blob.file), true)?;
            }
            Ok((*blob, is_sound))
        })?;
        let damaged: Vec<Digest> = answers.iter().filter(|answer| !answer.1).map(|answer| answer.0.file).collect();
        self.warn_of_damage(remote, &damaged, "blob");
        self.condemn(&damaged);
        Ok(answers.into_iter().filter(|answer| answer.1).map(|answer| answer.0).collect())
    }

    /// The keys of all the remote's records.
    pub fn remote_keys(&self) -> io::Result<Vec<Digest>> {
        let list = |remote: &Remote, &first: &u8, _: &_| remote.keys(first);
        Ok(self.remote()?.each((0..=u8::MAX).collect(), ("", 0, READING), list)?.concat())
    }

    /// The keys of all records here.
    pub fn keys(&self) -> io::Result<Vec<Digest>> {
        let records = [self.folder.list(Bucket::Records)?, self.folder.list(Bucket::Fetched)?];
        Ok(records.iter().flatten().map(|record| record.0).collect())
    }

    /// Brings the records under `keys` that the remote has, with all their blobs.
    pub fn pull(&self, keys: &[Digest]) -> io::Result<Moved> {
        let remote = self.remote()?;
        // Most of what is pulled is there, so a listing would save nothing.
        self.ask(remote, keys.iter().copied(), usize::MAX)?;
        let keys: HashSet<Digest> = keys.iter().copied().collect();
        let records: Vec<_> = keys.iter().filter_map(|&key| self.whole_record::<IgnoredAny>(key).found()).collect();
        let arrived = self.bring(remote, records.iter().flat_map(|record| &record.blobs))?;
        Ok(Moved {
            records: keys.iter().filter(|&&key| self.was_fetched(key)).count(),
            blobs: arrived.len(),
            bytes: arrived.iter().map(|blob| blob.size).sum(),
            incomplete: records.iter().filter(|record| !record.blobs.iter().all(|blob| self.has(blob))).count(),
        })
    }

    /// The sizes of those entries that the remote has, and that no one here has found damaged.
    fn on_remote(&self, bucket: Bucket, names: impl Iterator<Item = Digest>) -> io::Result<HashMap<Digest, u64>> {
        let mut shards: BTreeMap<u8, Vec<Digest>> = BTreeMap::new();
        names.for_each(|name| shards.entry(name.0[0]).or_default().push(name));
        let sizes = move |remote: &Remote, names: &Vec<Digest>, _: &_| {
            let sizes = remote.sizes(bucket, names)?;
            Ok(names.iter().filter_map(|name| Some((*name, *sizes.get(name)?))).collect::<Vec<_>>())
        };
        // A young remote is listed by one request, which saves one for each of its folders.
        let (remote, all) = (self.remote()?, move |remote: &Remote, (): &(), _: &_| remote.all_sizes(bucket));
        let listed =
            if shards.len() > 8 { remote.each(vec![()], ("", 0, READING), all)?.pop().flatten() } else { None };
        let found = match listed {
            Some(all) => vec![shards.values().flatten().filter_map(|name| Some((*name, *all.get(name)?))).collect()],
            None => remote.each(shards.into_values().collect(), ("", 0, READING), sizes)?,
        };
        let is_trusted = |entry: &(Digest, u64)| self.folder.size(Bucket::Notes, self.doubt_about(entry.0)).is_none();
        Ok(found.into_iter().flatten().filter(is_trusted).collect())
    }

    /// Sends the records under `keys`, with their blobs, as far as the remote lacks them.
    pub fn push(&self, keys: &[Digest]) -> io::Result<Moved> {
        let remote = self.remote()?;
        remote.create()?;
        let record = |&key: &Digest| {
            let json = self.stored(key).found()?;
            Some((key, (blobs_of(&json)?, json)))
        };
        let mut records: HashMap<Digest, _> = keys.iter().filter_map(record).collect();
        let blobs: HashSet<Blob> = records.values().flat_map(|record| &record.0).copied().collect();
        let present = self.on_remote(Bucket::Records, records.keys().copied())?;
        records.retain(|key, _| !present.contains_key(key));
        let mut there = self.on_remote(Bucket::Blobs, blobs.iter().map(|blob| blob.file))?;

        let is_due = |blob: &Blob| there.get(&blob.file) != Some(&blob.size) && self.has(blob);
        let due: Vec<Blob> = blobs.into_iter().filter(is_due).collect();
        let (total, folder) = (due.iter().map(|blob| blob.size).sum(), self.folder.clone());
        let sent = remote.each(due, ("pushing", total, WRITING), move |remote, blob, meter| {
            let Ok(file) = std::fs::File::open(folder.path(Bucket::Blobs, blob.file)) else { return Ok(None) };
            let is_sound = remote.send(blob, file, meter)?;
            if !is_sound {
                folder.remove(Bucket::Blobs, blob.file);
            }
            Ok(is_sound.then_some(*blob))
        })?;
        let sent: Vec<Blob> = sent.into_iter().flatten().collect();
        there.extend(sent.iter().map(|blob| (blob.file, blob.size)));

        let wanted = records.len();
        records.retain(|_, record| record.0.iter().all(|blob| there.get(&blob.file) == Some(&blob.size)));
        let keys = remote.each(records.into_iter().collect(), ("", 0, WRITING), |remote, (key, (_, json)), _| {
            remote.write(Bucket::Records, *key, seal::seal(*key, json)).map(|()| *key)
        })?;
        for &entry in keys.iter().chain(sent.iter().map(|blob| &blob.file)) {
            self.forget(Bucket::Notes, self.doubt_about(entry));
        }
        let bytes = sent.iter().map(|blob| blob.size).sum();
        Ok(Moved { records: keys.len(), blobs: sent.len(), bytes, incomplete: wanted - keys.len() })
    }

    /// Copies the pin of one lock file, or all pins, to the remote, where a `gc` of that folder finds them.
    pub fn push_pins(&self, lock_file: Option<&str>) -> io::Result<()> {
        let names = match lock_file {
            Some(lock_file) => vec![crate::claims::pin_name(lock_file)],
            None => self.folder.list(Bucket::Pins)?.into_iter().map(|pin| pin.0).collect(),
        };
        let pins = names.into_iter().filter_map(|name| Some((name, self.recall(Bucket::Pins, name)?))).collect();
        let write = |remote: &Remote, (name, json): &(Digest, bytes::Bytes), _: &_| {
            remote.write(Bucket::Pins, *name, seal::seal(*name, json))
        };
        self.remote()?.each(pins, ("", 0, WRITING), write).map(drop)
    }
}
