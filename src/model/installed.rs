//! Where a pulled model lies, so that the commands find it with no flag.

use std::path::{Path, PathBuf};

use crate::xdg;

const NAME: &str = "models/rev-ct";
/// What `xdg::data` is for a model that is installed for all users, and so for the service.
const FOR_ALL_USERS: &str = "/usr/local/share/ctscribe";

/// The folder that `ctscribe model pull` makes, in the user's data folder.
pub fn install_folder() -> PathBuf {
    xdg::data().join(NAME)
}

/// The bundle to use when none is named.
pub fn installed() -> Option<PathBuf> {
    [install_folder(), Path::new(FOR_ALL_USERS).join(NAME)].into_iter().find(|it| it.exists())
}
