//! A sample's files, and the way from them to a model's input.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::{fs, slice};

use sha2::{Digest, Sha256};

use crate::input;
use crate::lungs::Lungs;
use crate::outcome::Declined;
use crate::rebuilt::Rebuilt;
use crate::series::{self, Facts};
use crate::volume::{Calibration, Grid};

#[derive(Debug, Clone, PartialEq)]
pub struct Source {
    /// A NIfTI file, or a folder or file with one DICOM series.
    pub path: PathBuf,
    pub calibration: Option<Calibration>,
}

impl Source {
    /// The Patient ID of the first DICOM file, unless it is empty.
    pub fn patient_id(&self) -> anyhow::Result<Option<String>> {
        for file in input::list(slice::from_ref(&self.path))? {
            if !input::is_nifti(&file)
                && let Ok(identity) = series::identify(&fs::read(file)?)
            {
                return Ok(Some(identity.patient_id).filter(|id| !id.is_empty()));
            }
        }
        Ok(None)
    }

    /// Adds all that the voxels depend on: each file's name, size and time, and the calibration.
    pub fn hash(&self, hasher: &mut Sha256) -> anyhow::Result<()> {
        hasher.update(serde_json::to_vec(&self.calibration)?);
        for file in input::list(&[self.path.canonicalize()?])? {
            let it = file.metadata()?;
            hasher.update(file.as_os_str().as_bytes());
            hasher.update(format!("\0{} {} {}\0", it.size(), it.mtime(), it.mtime_nsec()));
        }
        Ok(())
    }

    /// What serving would feed a model, or why serving would decline the scan.
    pub fn prepare(&self, grid: &Grid) -> anyhow::Result<Result<(Facts, Vec<f32>), Declined>> {
        let rebuilt = Rebuilt::calibrated(input::load_one(&self.path)?, self.calibration.as_ref());
        Ok(rebuilt.and_then(|Rebuilt { volume, facts, .. }| {
            Ok((facts, volume.resample(grid, &Lungs::find(&volume)?.bounds)))
        }))
    }
}
