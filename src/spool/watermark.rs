//! The room that new images may not take, so that reports and the database always have some.

use std::path::PathBuf;

use nix::sys::statvfs::statvfs;

/// Disks, and how much of each must stay free.
#[derive(Debug, Default)]
pub struct Watermark {
    /// A folder on each disk.
    pub folders: Vec<PathBuf>,
    /// The least that each must have.
    pub min_free_bytes: u64,
}

impl Watermark {
    /// What the fullest disk has left. A folder that cannot be asked fails its next write instead.
    #[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
    pub fn free_bytes(&self) -> Option<u64> {
        let disks = self.folders.iter().filter_map(|folder| statvfs(folder).ok());
        disks.map(|disk| disk.blocks_available() as u64 * disk.fragment_size() as u64).min()
    }
}
