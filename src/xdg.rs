//! The user's own folders for ctscribe, by the XDG base directory specification.

use std::env;
use std::path::PathBuf;

/// For what can be fetched again.
pub fn cache() -> PathBuf {
    folder("XDG_CACHE_HOME", ".cache")
}

/// For what is installed.
pub fn data() -> PathBuf {
    folder("XDG_DATA_HOME", ".local/share")
}

fn folder(variable: &str, in_home: &str) -> PathBuf {
    let named = env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    named.unwrap_or_else(|| env::home_dir().unwrap_or_default().join(in_home)).join("ctscribe")
}
