//! Bytes, unchanged and durable. Nothing here knows what they mean.

mod s3;
mod watermark;

use std::error::Error as _;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs, io, iter};

use anyhow::Context;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::path::Path as Key;
use object_store::{ObjectStore, ObjectStoreExt};
use tokio::io::AsyncWriteExt;

pub use self::s3::S3;
pub use self::watermark::Watermark;

/// An object up to this size is written in one go, and a larger one in parts of this size.
const PART_BYTES: usize = 5 << 20;

/// Why the spool failed. Keys hold UIDs, so no message names one.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("an object is missing from the spool")]
    Missing,
    #[error("the disk has {} MB free, which is under min_free_megabytes", .free_bytes / 1_000_000)]
    Full { free_bytes: u64 },
    #[error("the spool failed: {0}")]
    Failed(String),
}

impl From<object_store::Error> for Error {
    fn from(error: object_store::Error) -> Self {
        if let object_store::Error::NotFound { .. } = error {
            return Self::Missing;
        }
        let cause = iter::successors(error.source(), |error| (*error).source()).last();
        Self::Failed(without_keys(&cause.unwrap_or(&error).to_string()))
    }
}

/// An S3 server's answer quotes the key and the signed request, so only its code is kept.
fn without_keys(message: &str) -> String {
    let (start, body) = message.split_once('<').unwrap_or((message, ""));
    let code = body.split_once("Code>").and_then(|(_, rest)| rest.split('<').next());
    let words = start.split_whitespace().chain(code).filter(|word| !word.contains("images/"));
    words.collect::<Vec<_>>().join(" ")
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.downcast::<object_store::Error>() {
            Ok(error) => error.into(),
            Err(error) => Self::Failed(error.to_string()),
        }
    }
}

/// The key that a series' instances lie under.
pub fn images_of(series_uid: &str) -> String {
    format!("images/{series_uid}")
}

/// Objects by key. A key is a relative path with `/` between its parts.
#[derive(Debug, Clone)]
pub struct Spool {
    store: Store,
    /// Where the objects are, if they are files.
    folder: Option<Arc<Path>>,
    watermark: Arc<Watermark>,
}

/// An S3 client would show its keys.
#[derive(Clone)]
struct Store(Arc<dyn ObjectStore>);

impl fmt::Debug for Store {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.0)
    }
}

impl Spool {
    /// A spool in a folder, which is made if need be. Each write syncs the file and its folder.
    pub fn in_folder(folder: &Path, watermark: Watermark) -> anyhow::Result<Self> {
        let open = || {
            crate::data_dir::make_durable(folder)?;
            anyhow::Ok(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true))
        };
        let files =
            open().with_context(|| format!("cannot use {} as the spool", folder.display()))?;
        let store = Store(Arc::new(files));
        Ok(Self { store, folder: Some(folder.into()), watermark: watermark.into() })
    }

    /// A spool in a bucket, which must exist.
    pub fn in_bucket(s3: &S3, watermark: Watermark) -> anyhow::Result<Self> {
        Ok(Self { store: Store(Arc::new(s3.client()?)), folder: None, watermark: watermark.into() })
    }

    /// Writes an object, reads it and removes it.
    pub async fn probe(&self) -> Result<(), Error> {
        let key = format!("probe-{:016x}", fastrand::u64(..));
        self.put(&key, key.clone().into()).await?;
        let read = self.get(&key).await;
        self.delete(&key).await?;
        if read? == key { Ok(()) } else { Err(Error::Failed("it changed an object".into())) }
    }

    /// What the fullest of the watched disks has left.
    pub fn free_bytes(&self) -> Option<u64> {
        self.watermark.free_bytes()
    }

    /// Fails while there is no room for new images.
    pub fn check_room(&self) -> Result<(), Error> {
        let too_few = self.free_bytes().filter(|&free| free < self.watermark.min_free_bytes);
        too_few.map_or(Ok(()), |free_bytes| Err(Error::Full { free_bytes }))
    }

    /// Starts an object, which appears whole or not at all.
    pub fn writer(&self, key: &str) -> Writer {
        let parts = BufWriter::with_capacity(self.store.0.clone(), key.into(), PART_BYTES);
        Writer { parts: parts.with_max_concurrency(2), file: self.file(key) }
    }

    fn file(&self, key: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(Key::from(key).as_ref()))
    }

    /// Writes an object durably.
    pub async fn put(&self, key: &str, bytes: Bytes) -> Result<(), Error> {
        self.store.0.put(&key.into(), bytes.into()).await?;
        Ok(())
    }

    /// Reads an object.
    pub async fn get(&self, key: &str) -> Result<Bytes, Error> {
        Ok(self.store.0.get(&key.into()).await?.bytes().await?)
    }

    /// Whether an object is there.
    pub async fn has(&self, key: &str) -> Result<bool, Error> {
        match self.store.0.head(&key.into()).await.map_err(Error::from) {
            Err(Error::Missing) => Ok(false),
            found => found.map(|_| true),
        }
    }

    /// Removes an object.
    pub async fn delete(&self, key: &str) -> Result<(), Error> {
        Ok(self.store.0.delete(&key.into()).await?)
    }

    /// Removes every object under a key, and the parts that a crash left in a folder.
    pub async fn delete_under(&self, key: &str) -> Result<(), Error> {
        if let Some(folder) = self.file(key) {
            return match tokio::fs::remove_dir_all(folder).await {
                Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
                _ => Ok(()),
            };
        }
        let keys = self.store.0.list(Some(&key.into())).map_ok(|object| object.location);
        Ok(self.store.0.delete_stream(keys.boxed()).map_ok(drop).try_collect::<()>().await?)
    }
}

/// An object on its way into the spool. Dropping it discards what was written.
#[derive(Debug)]
pub struct Writer {
    parts: BufWriter,
    file: Option<PathBuf>,
}

impl Writer {
    /// Appends.
    pub async fn write(&mut self, bytes: Bytes) -> Result<(), Error> {
        Ok(self.parts.put(bytes).await?)
    }

    /// Returns once the object is durable.
    pub async fn finish(mut self) -> Result<(), Error> {
        self.parts.shutdown().await?;
        if let Some(file) = self.file {
            tokio::task::spawn_blocking(move || uncache(&file));
        }
        Ok(())
    }
}

/// Hands a synced file's pages back, so that the next file gets the same ones. Filling fresh memory
/// is most of the cost of receiving, above all in a virtual machine.
fn uncache(_file: &Path) {
    #[cfg(target_os = "linux")]
    if let Ok(file) = fs::File::open(_file) {
        use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
        posix_fadvise(file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED).ok();
    }
}
