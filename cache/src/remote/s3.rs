//! S3 and servers like it, as blocking calls.

use std::collections::HashMap;
use std::io::{self, Read};
use std::sync::OnceLock;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::path::Path;
use object_store::{BackoffConfig, ClientOptions, Error, ObjectStore, ObjectStoreExt, RetryConfig};
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;

use crate::folder::FORMAT;
use crate::{Blob, Bucket, Digest};

/// A larger blob is sent in pieces of this size. S3 wants at least 5 MiB, and at most 10,000 pieces.
const PIECE: u64 = 8 << 20;
/// The pieces that may be in memory, of all blobs together.
const PIECES_HELD: usize = 12;
/// A listing gives this many names with each request.
pub const PAGE: usize = 1000;

pub struct S3 {
    bucket: String,
    prefix: String,
    /// Made at the first request, since reading the system's certificates takes longer than an idle run.
    client: OnceLock<Result<(Runtime, AmazonS3), String>>,
    pieces: Semaphore,
}

/// The settings in `AWS_*` variables. Empty ones, which CI gives for secrets that it withholds, are not set.
fn builder(variables: impl Iterator<Item = (String, String)>) -> AmazonS3Builder {
    let backoff = BackoffConfig { init_backoff: Duration::from_millis(50), ..BackoffConfig::default() };
    let mut builder = AmazonS3Builder::new()
        // Waiting is bounded by silence instead, so that a large blob may take as long as it needs.
        .with_client_options(ClientOptions::new().with_timeout_disabled())
        .with_retry(RetryConfig { backoff, max_retries: 3, ..RetryConfig::default() })
        // Whoever reads an entry checks its BLAKE3 digest.
        .with_unsigned_payload(true);
    for (name, value) in variables.filter(|(name, value)| name.starts_with("AWS_") && !value.is_empty()) {
        let Ok(key) = name.to_lowercase().parse() else { continue };
        if matches!(key, Key::Endpoint | Key::S3Endpoint) && value.starts_with("http://") {
            builder = builder.with_allow_http(true);
        }
        builder = builder.with_config(key, value);
    }
    // Without one of these sets, object_store would ask the instance metadata address of its own accord.
    let sources: [&[Key]; 6] = [
        &[Key::AccessKeyId],
        &[Key::SecretAccessKey],
        &[Key::WebIdentityTokenFile, Key::RoleArn],
        &[Key::ContainerCredentialsRelativeUri],
        &[Key::ContainerCredentialsFullUri, Key::ContainerAuthorizationTokenFile],
        &[Key::MetadataEndpoint],
    ];
    let has_credentials = sources.iter().any(|keys| keys.iter().all(|key| builder.get_config_value(key).is_some()));
    if has_credentials { builder } else { builder.with_skip_signature(true) }
}

/// The cause alone. A server's own words are left out, as they may quote the request with its credentials.
fn cause(error: Error) -> io::Error {
    let text = error.to_string();
    let code = text.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<')).map(|(code, _)| code);
    let code = code.filter(|code| code.chars().all(|c| c.is_ascii_alphabetic()));
    io::Error::other(match (&error, code) {
        (Error::PermissionDenied { .. } | Error::Unauthenticated { .. }, code) => format!(
            "access was refused ({}); check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
            code.unwrap_or("no reason given")
        ),
        (_, Some(code)) => format!("the server answered {code}"),
        _ => {
            let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
            let deepest = causes.last().map(ToString::to_string).unwrap_or_default();
            deepest.split(": ").take(2).collect::<Vec<_>>().join(": ")
        }
    })
}

/// Turns "no such object", but not "no such bucket", into `None`.
fn if_there<T>(result: object_store::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error @ Error::NotFound { .. }) if !error.to_string().contains("NoSuchBucket") => Ok(None),
        result => result.map(Some).map_err(cause),
    }
}

impl S3 {
    /// `location` is `bucket/prefix`.
    pub fn new(location: &str) -> Result<Self, String> {
        let (bucket, prefix) = location.split_once('/').unwrap_or((location, ""));
        if bucket.is_empty() || !bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
            return Err("the remote does not name a bucket; write s3://bucket/prefix, and put the server in \
                        AWS_ENDPOINT_URL and credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
                .into());
        }
        Ok(S3 {
            bucket: bucket.into(),
            prefix: prefix.into(),
            client: OnceLock::new(),
            pieces: Semaphore::new(PIECES_HELD),
        })
    }

    fn client(&self) -> io::Result<&(Runtime, AmazonS3)> {
        let connect = || {
            let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
                name.into_string().ok().zip(value.into_string().ok())
            };
            let store = builder(std::env::vars_os().filter_map(text)).with_bucket_name(&self.bucket).build();
            let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
            Ok((runtime?, store.map_err(cause)?))
        };
        let client = self.client.get_or_init(|| connect().map_err(|error: io::Error| error.to_string()));
        client.as_ref().map_err(|error| io::Error::other(error.clone()))
    }

    fn path(&self, entry: &str) -> Path {
        Path::from(format!("{}/{FORMAT}/{entry}", self.prefix))
    }

    pub fn read(
        &self,
        entry: &str,
        limit: u64,
        mut sink: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<Option<u64>> {
        let (runtime, store) = self.client()?;
        runtime.block_on(async {
            let Some(object) = if_there(store.get(&self.path(entry)).await)? else { return Ok(None) };
            let (size, mut pieces) = (object.meta.size, object.into_stream());
            while size <= limit
                && let Some(piece) = pieces.try_next().await.map_err(cause)?
            {
                sink(&piece)?;
            }
            Ok(Some(size))
        })
    }

    /// The sizes of the first `most` entries in a folder.
    pub fn list(&self, folder: &str, most: usize) -> io::Result<HashMap<Digest, u64>> {
        let (runtime, store) = self.client()?;
        let objects: Vec<_> =
            runtime.block_on(store.list(Some(&self.path(folder))).take(most).try_collect()).map_err(cause)?;
        Ok(objects.iter().filter_map(|object| Some((object.location.filename()?.parse().ok()?, object.size))).collect())
    }

    /// Lists the names' folder for as long as that takes fewer requests than asking for each.
    pub fn sizes(&self, bucket: Bucket, names: &[Digest], answered: impl Fn()) -> io::Result<HashMap<Digest, u64>> {
        let (runtime, store) = self.client()?;
        let most = names.len() / 4 * PAGE;
        let mut sizes = self.list(&format!("{}/{:.2}", bucket.name(), names[0]), most)?;
        if sizes.len() == most {
            for &name in names {
                if !sizes.contains_key(&name) {
                    let object = if_there(runtime.block_on(store.head(&self.path(&bucket.entry(name)))))?;
                    sizes.extend(object.map(|object| (name, object.size)));
                    answered();
                }
            }
        }
        Ok(sizes)
    }

    pub fn write(&self, entry: &str, bytes: Vec<u8>) -> io::Result<()> {
        let (runtime, store) = self.client()?;
        runtime.block_on(store.put(&self.path(entry), bytes.into())).map(drop).map_err(cause)
    }

    pub fn send(&self, blob: &Blob, mut file: impl Read, moved: impl Fn(usize)) -> io::Result<bool> {
        let ((runtime, store), entry) = (self.client()?, Bucket::Blobs.entry(blob.file));
        let (mut hasher, size) = (blake3::Hasher::new(), PIECE.max(blob.size.div_ceil(10_000)));
        let mut next_piece = || {
            let mut piece = Vec::with_capacity(size.min(blob.size) as usize);
            file.by_ref().take(size).read_to_end(&mut piece)?;
            hasher.update(&piece);
            Ok::<_, io::Error>(piece)
        };
        if blob.size <= size {
            let piece = next_piece()?;
            let is_sound = hasher.finalize() == blob.file.0;
            if is_sound {
                self.write(&entry, piece)?;
            }
            moved(blob.size as usize);
            return Ok(is_sound);
        }
        let mut upload = runtime.block_on(store.put_multipart(&self.path(&entry))).map_err(cause)?;
        let permits = stream::iter(0..blob.size.div_ceil(size)).then(|_| self.pieces.acquire());
        let pieces = permits.map(|permit| {
            let (sending, moved) = (next_piece().map(|piece| (piece.len(), upload.put_part(piece.into()))), &moved);
            async move {
                let (_permit, (bytes, sending)) = (permit, sending?);
                sending.await.map(|()| moved(bytes)).map_err(cause)
            }
        });
        let sent = runtime.block_on(pieces.buffer_unordered(4).try_collect::<()>());
        if sent.is_ok() && hasher.finalize() == blob.file.0 {
            return runtime.block_on(upload.complete()).map(|_| true).map_err(cause);
        }
        let _ = runtime.block_on(upload.abort());
        sent.map(|()| false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An unsigned client asks no one for credentials.
    fn is_unsigned(variables: &[(&str, &str)]) -> bool {
        let builder = builder(variables.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())));
        builder.get_config_value(&Key::SkipSignature).as_deref() == Some("true")
    }

    #[test]
    fn credentials_are_sought_only_where_the_variables_say() {
        assert!(is_unsigned(&[]));
        assert!(is_unsigned(&[("AWS_ACCESS_KEY_ID", ""), ("AWS_SECRET_ACCESS_KEY", ""), ("AWS_PROFILE", "lab")]));
        assert!(is_unsigned(&[("AWS_ROLE_ARN", "half of a pair")]));
        assert!(!is_unsigned(&[("AWS_ACCESS_KEY_ID", "id"), ("AWS_SECRET_ACCESS_KEY", "secret")]));
        assert!(!is_unsigned(&[("AWS_ROLE_ARN", "role"), ("AWS_WEB_IDENTITY_TOKEN_FILE", "token")]));
    }
}
