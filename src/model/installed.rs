//! Where a pulled model lies, so that the commands find it with no flag.

use std::env;
use std::path::PathBuf;

/// The folder that `ctscribe model pull` makes, in the user's data folder.
pub fn install_folder() -> PathBuf {
    let data = env::var_os("XDG_DATA_HOME").filter(|value| !value.is_empty());
    data.map_or_else(|| env::home_dir().unwrap_or_default().join(".local/share"), PathBuf::from)
        .join("ctscribe/models/rev-ct")
}

/// The bundle to use when none is named.
pub fn installed() -> Option<PathBuf> {
    Some(install_folder()).filter(|folder| folder.exists())
}
