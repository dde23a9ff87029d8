//! Files and folders that appear whole or not at all.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, ensure};

/// Replaces `path` with what `fill` writes to the path that it is given. Only its owner can read
/// it, since it may hold scans or reports.
pub fn write(path: &Path, fill: impl FnOnce(&Path) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let write = || -> anyhow::Result<()> {
        let folder = path.parent().context("it is no file's name")?;
        fs::create_dir_all(folder)?;
        let partial = tempfile::Builder::new().prefix(".partial-").tempfile_in(folder)?;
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

/// Makes the folder `path`, with the files that `fill` writes to the folder that it is given.
pub fn write_folder(
    path: &Path,
    fill: impl FnOnce(&Path) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    check_vacant(path)?;
    let write = || -> anyhow::Result<()> {
        let path = std::path::absolute(path)?;
        let parent = path.parent().context("it is no folder's name")?;
        fs::create_dir_all(parent)?;
        let partial = tempfile::Builder::new().prefix(".partial-").tempdir_in(parent)?;
        fill(partial.path())?;
        // An admin makes a model, and the service's own user reads it.
        for entry in walkdir::WalkDir::new(partial.path()) {
            let entry = entry?;
            let mode = if entry.file_type().is_dir() { 0o755 } else { 0o644 };
            let file = File::open(entry.path())?;
            file.set_permissions(Permissions::from_mode(mode))?;
            file.sync_all()?;
        }
        Ok(fs::rename(partial.path(), path)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Refuses a place for a new folder that holds anything.
pub fn check_vacant(path: &Path) -> anyhow::Result<()> {
    let is_vacant = !path.exists() || path.read_dir().is_ok_and(|mut it| it.next().is_none());
    ensure!(is_vacant, "{} already exists: remove it, or choose another folder", path.display());
    Ok(())
}
