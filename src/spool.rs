//! Bytes, unchanged and durable. Nothing here knows what they mean.

use std::error::Error as _;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io, iter};

use bytes::Bytes;
use object_store::ObjectStoreExt;
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use tokio::io::AsyncWriteExt;

/// An object up to this size is written in one go, and a larger one in parts of this size.
const PART_BYTES: usize = 5 << 20;

/// Why the spool failed. Keys hold UIDs, so no message names one.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("an object is missing from the spool")]
    Missing,
    #[error("the spool failed: {0}")]
    Failed(String),
}

impl From<object_store::Error> for Error {
    fn from(error: object_store::Error) -> Self {
        if let object_store::Error::NotFound { .. } = error {
            return Self::Missing;
        }
        let cause = iter::successors(error.source(), |error| (*error).source()).last();
        Self::Failed(cause.unwrap_or(&error).to_string())
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.downcast::<object_store::Error>() {
            Ok(error) => error.into(),
            Err(error) => Self::Failed(error.to_string()),
        }
    }
}

/// Objects by key. A key is a relative path with `/` between its parts.
#[derive(Debug, Clone)]
pub struct Spool(Arc<LocalFileSystem>);

impl Spool {
    /// A spool in a folder, which is made if need be. Each write syncs the file and its folder.
    pub fn in_folder(folder: &Path) -> Result<Self, Error> {
        fs::create_dir_all(folder)?;
        Ok(Self(Arc::new(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true))))
    }

    /// Starts an object, which appears whole or not at all.
    pub fn writer(&self, key: &str) -> Result<Writer, Error> {
        let parts = BufWriter::with_capacity(self.0.clone(), key.into(), PART_BYTES);
        Ok(Writer {
            parts: parts.with_max_concurrency(2),
            file: self.0.path_to_filesystem(&key.into())?,
        })
    }

    /// Writes an object durably.
    pub async fn put(&self, key: &str, bytes: Bytes) -> Result<(), Error> {
        self.0.put(&key.into(), bytes.into()).await?;
        Ok(())
    }

    /// Reads an object.
    pub async fn get(&self, key: &str) -> Result<Bytes, Error> {
        Ok(self.0.get(&key.into()).await?.bytes().await?)
    }

    /// Whether an object is there.
    pub async fn has(&self, key: &str) -> Result<bool, Error> {
        match self.0.head(&key.into()).await.map_err(Error::from) {
            Err(Error::Missing) => Ok(false),
            found => found.map(|_| true),
        }
    }

    /// Removes an object.
    pub async fn delete(&self, key: &str) -> Result<(), Error> {
        Ok(self.0.delete(&key.into()).await?)
    }
}

/// An object on its way into the spool. Dropping it discards what was written.
#[derive(Debug)]
pub struct Writer {
    parts: BufWriter,
    file: PathBuf,
}

impl Writer {
    /// Appends.
    pub async fn write(&mut self, bytes: Bytes) -> Result<(), Error> {
        Ok(self.parts.put(bytes).await?)
    }

    /// Returns once the object is durable.
    pub async fn finish(mut self) -> Result<(), Error> {
        self.parts.shutdown().await?;
        tokio::task::spawn_blocking(move || uncache(&self.file));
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
