//! The metrics, the record in a bundle, and `ctscribe evaluate`.

mod cases;
mod command;
mod deauville;
mod impressions;
mod measures;
mod python;
mod ranking;
mod record;
mod texts;

use std::fs;

use tempfile::TempDir;

/// A copy of the small bundle, to record in.
fn own_bundle() -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    for file in crate::model::small_bundle().read_dir().unwrap().flatten() {
        fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    copy
}
