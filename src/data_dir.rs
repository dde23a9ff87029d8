//! The node's folder, which one node at a time may use.
//!
//! It holds `spool`, `postgres`, and `lock`, which has the private database's URL while a node runs.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

/// A data folder that this process has to itself.
#[derive(Debug)]
pub struct DataDir {
    path: PathBuf,
    lock: File,
}

impl DataDir {
    /// Makes the folder if need be, and locks it.
    pub fn claim(path: &Path) -> anyhow::Result<Self> {
        let open = || {
            let spool = path.join("spool");
            DirBuilder::new().recursive(true).mode(0o700).create(&spool)?;
            // The images are private even if the folder was made by someone else, and is not.
            fs::set_permissions(&spool, fs::Permissions::from_mode(0o700))?;
            // A file that is synced is durable only once each folder above it is.
            for folder in path.canonicalize()?.ancestors() {
                File::open(folder).and_then(|folder| folder.sync_all()).ok();
            }
            File::options().create(true).append(true).open(path.join("lock"))
        };
        let lock =
            open().with_context(|| format!("cannot use {} as the data folder", path.display()))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another node runs in {}", path.display()),
            locked => locked?,
        }
        lock.set_len(0)?;
        Ok(Self { path: path.into(), lock })
    }

    /// Where the images and reports are.
    pub fn spool(&self) -> PathBuf {
        self.path.join("spool")
    }

    /// Where the private cluster is.
    pub fn postgres(&self) -> PathBuf {
        self.path.join("postgres")
    }

    /// Lets other commands find the private database.
    pub fn publish_url(&self, url: &str) -> anyhow::Result<()> {
        Ok((&self.lock).write_all(url.as_bytes())?)
    }

    /// The private database's URL, if a node runs in the folder.
    pub fn published_url(path: &Path) -> anyhow::Result<String> {
        let no_node =
            || format!("no node with a private database is running in {}", path.display());
        let lock = path.join("lock");
        let url = fs::read_to_string(&lock).with_context(no_node)?;
        // Asking takes the lock for an instant. A node that is starting has published nothing.
        if url.is_empty() || File::open(lock)?.try_lock_shared().is_ok() {
            bail!(no_node());
        }
        Ok(url)
    }
}

impl Drop for DataDir {
    fn drop(&mut self) {
        self.lock.set_len(0).ok();
    }
}
