//! Bundles and the networks, on small models that `tests/python/make_*.py small` wrote.

mod bundles;
mod demo;
mod hub;
mod learning;
mod lesson;
mod parity;
mod pull;
pub mod pytorch;
mod rev_ct;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use ctscribe::model::{Bundle, Positions, import_ct_agrg};

pub fn small_checkpoint() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/small-checkpoint")
}

/// RevCT's files, with noise for weights, and a scope of phantoms.
pub fn small_rev_ct() -> PathBuf {
    small_checkpoint().with_file_name("small-rev-ct")
}

/// A bundle of noise that reads phantoms only. Five labels always fire.
pub fn small_bundle() -> &'static Path {
    static BUNDLE: LazyLock<PathBuf> = LazyLock::new(|| {
        // Named by its contents, so that runs share one folder and leave nothing else behind.
        let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let fresh = scratch.path().join("bundle");
        let version =
            import_ct_agrg(&small_checkpoint(), &fresh, Positions::Wpe).unwrap().id.version;
        let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("small-bundle-{version}"));
        fs::rename(fresh, &kept).ok();
        Bundle::open(&kept).unwrap().verify().unwrap();
        kept
    });
    &BUNDLE
}
