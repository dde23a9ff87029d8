//! Files that appear whole or not at all.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Context;

/// Replaces `path` with what `fill` writes to the path that it is given.
pub fn write(path: &Path, fill: impl FnOnce(&Path) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let write = || -> anyhow::Result<()> {
        let folder = path.parent().context("it is no file's name")?;
        fs::create_dir_all(folder)?;
        let partial = tempfile::Builder::new()
            .prefix(".partial-")
            // The umask narrows this, as it does for any new file.
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        fill(partial.path())?;
        File::open(partial.path())?.sync_all()?;
        partial.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Replaces `path` with `bytes`.
pub fn write_bytes(path: &Path, bytes: impl AsRef<[u8]>) -> anyhow::Result<()> {
    write(path, |partial| Ok(fs::write(partial, bytes)?))
}
