//! Finds the series in files and folders.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use itertools::Itertools;
use memmap2::Mmap;
use rayon::prelude::*;
use walkdir::WalkDir;

use crate::series::{self, limits};

/// The bytes of one scan.
#[derive(Debug, Clone)]
pub enum Scan {
    /// The files of one series, in any order.
    Dicom(Vec<Bytes>),
    /// One NIfTI file, gzipped or not.
    Nifti(Bytes),
}

/// The files of one scan, not yet read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Found {
    /// Series Instance UID. NIfTI has none, nor have files too damaged to tell theirs.
    pub series_uid: Option<String>,
    /// At least one file.
    pub files: Vec<PathBuf>,
}

impl Found {
    /// Maps the files into memory.
    pub fn load(&self) -> io::Result<Scan> {
        match self.files.as_slice() {
            [file] if self.series_uid.is_none() && is_nifti(file) => Ok(Scan::Nifti(map(file)?)),
            // One file past the limit is enough to have the series declined.
            files => {
                let files = files.iter().take(limits::MAX_FRAMES + 1);
                Ok(Scan::Dicom(files.map(|file| map(file)).try_collect()?))
            }
        }
    }
}

enum Content {
    Member { series_uid: String },
    Nifti,
    Damaged,
    Stray,
}

/// Groups the files at and below `paths` by series, in the order of their names. Files that are
/// neither DICOM nor NIfTI are passed over.
pub fn discover(paths: &[PathBuf]) -> io::Result<Vec<Found>> {
    let files = list(paths)?;
    let contents: Vec<Content> =
        files.par_iter().map(|file| inspect(file)).collect::<io::Result<_>>()?;

    let mut found = Vec::new();
    let mut series: BTreeMap<&str, Vec<PathBuf>> = BTreeMap::new();
    let mut series_in: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
    let mut damaged_in: BTreeMap<_, Vec<PathBuf>> = BTreeMap::new();
    for (file, content) in files.iter().zip(&contents) {
        match content {
            Content::Member { series_uid } => {
                series.entry(series_uid).or_default().push(file.clone());
                series_in.entry(file.parent()).or_default().insert(series_uid);
            }
            Content::Nifti => found.push(Found { series_uid: None, files: vec![file.clone()] }),
            Content::Damaged => damaged_in.entry(file.parent()).or_default().push(file.clone()),
            Content::Stray => {}
        }
    }
    // A damaged file is taken for a slice of the one series in its folder. Failing that, it gets
    // an outcome of its own, and a series that needed it shows a gap.
    for (folder, files) in damaged_in {
        match series_in.get(&folder).and_then(|uids| uids.iter().exactly_one().ok()) {
            Some(uid) => series.entry(uid).or_default().extend(files),
            None => found.push(Found { series_uid: None, files }),
        }
    }
    found.extend(
        series.into_iter().map(|(uid, files)| Found { series_uid: Some(uid.into()), files }),
    );
    found.sort_by(|a, b| a.files.cmp(&b.files));
    Ok(found)
}

/// The scan in a file or folder that must hold just one.
pub fn load_one(path: &Path) -> anyhow::Result<Scan> {
    match discover(&[path.into()])?.as_slice() {
        [] => anyhow::bail!("it holds no DICOM or NIfTI file"),
        [one] => Ok(one.load()?),
        several => anyhow::bail!("it holds {} series, and one is needed", several.len()),
    }
}

/// The regular files at and below `paths`, so that a pipe or a device is never opened.
pub fn list(paths: &[PathBuf]) -> io::Result<Vec<PathBuf>> {
    let mut files = BTreeSet::new();
    for entry in paths.iter().flat_map(|path| WalkDir::new(path).follow_links(true)) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.extend([entry.into_path()]),
            Ok(_) => {}
            // A link that loops or dangles holds no image.
            Err(error) if error.depth() > 0 && error.path().is_some_and(Path::is_symlink) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(files.into_iter().collect())
}

fn inspect(file: &Path) -> io::Result<Content> {
    if is_nifti(file) {
        return Ok(Content::Nifti);
    }
    let bytes = map(file)?;
    Ok(match series::identify(&bytes) {
        Ok(identity) => Content::Member { series_uid: identity.series_uid },
        Err(_) if series::may_be_ct(&bytes) => Content::Damaged,
        Err(_) => Content::Stray,
    })
}

/// Whether the name is that of a NIfTI file.
pub fn is_nifti(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    // macOS writes a file's metadata beside it, under the same name after "._".
    (name.ends_with(".nii") || name.ends_with(".nii.gz")) && !name.starts_with("._")
}

/// Mapping spares a copy of every pixel, and a file past the limits costs no memory to refuse.
#[allow(unsafe_code)]
fn map(path: &Path) -> io::Result<Bytes> {
    // SAFETY: the map is read-only, and the commands that read folders require that the files
    // do not change meanwhile. The node never comes here: it reads its spool into memory.
    let map = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
    map.map(Bytes::from_owner)
        .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}
