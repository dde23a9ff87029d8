//! The node's folder, which one node at a time may use.
//!
//! It holds `spool`, `postgres`, `audit-head`, and `lock`, which has the private database's URL
//! while a node runs.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

/// Makes a private folder if there is none. A file that is synced is durable only once each folder
/// above it is.
pub fn make_durable(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    for folder in folder.canonicalize()?.ancestors() {
        File::open(folder).and_then(|folder| folder.sync_all()).ok();
    }
    Ok(())
}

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
            make_durable(path)?;
            // The images are private even if a copy of the folder has left them open.
            let spool = path.join("spool");
            if spool.exists() {
                fs::set_permissions(spool, fs::Permissions::from_mode(0o700))?;
            }
            File::options().create(true).append(true).mode(0o600).open(path.join("lock"))
        };
        let lock =
            open().with_context(|| format!("cannot use {} as the data folder", path.display()))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another node runs in {}", path.display()),
            locked => locked?,
        }
        lock.set_len(0)?;
        Ok(Self { path: path.canonicalize()?, lock })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Lets other commands find the private database.
    pub fn publish_url(&self, url: &str) -> anyhow::Result<()> {
        Ok((&self.lock).write_all(url.as_bytes())?)
    }

    /// Whether a node runs in a folder. Asking takes the lock for an instant.
    pub fn is_claimed(path: &Path) -> bool {
        File::open(path.join("lock")).is_ok_and(|lock| lock.try_lock_shared().is_err())
    }

    /// The private database's URL, if a node runs in the folder.
    pub fn published_url(path: &Path) -> anyhow::Result<String> {
        let folder = path.display();
        let url = match fs::read_to_string(path.join("lock")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            url => {
                url.with_context(|| format!("cannot read {folder}; run this as the node's user"))?
            }
        };
        // A node that is starting has published nothing.
        if url.is_empty() || !Self::is_claimed(path) {
            bail!(
                "no node with a private database is running in {folder}; start it, or name its \
                 folder with --config or --data-dir"
            );
        }
        Ok(url)
    }
}

impl Drop for DataDir {
    fn drop(&mut self) {
        self.lock.set_len(0).ok();
    }
}
