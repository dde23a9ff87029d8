//! A scan's bytes to its volume and its facts. Serving and training both come through here.

use crate::input::Scan;
use crate::outcome::Declined;
use crate::series::{self, Facts, Source};
use crate::volume::{Calibration, Volume, is_phantom_nifti};

/// A scan in HU, and what its headers say.
#[derive(Debug)]
pub struct Rebuilt {
    /// The voxels.
    pub volume: Volume,
    /// The technique and the patient's age.
    pub facts: Facts,
    /// What a report copies. It is empty for NIfTI.
    pub source: Source,
}

impl Rebuilt {
    /// Reads a scan whose headers are true.
    pub fn new(scan: Scan) -> Result<Self, Declined> {
        Self::calibrated(scan, None)
    }

    /// As [`Self::new`], but a calibration replaces the header of a NIfTI file.
    pub fn calibrated(scan: Scan, calibration: Option<&Calibration>) -> Result<Self, Declined> {
        match scan {
            Scan::Dicom(files) => {
                let series = series::assemble(files)?;
                let volume = Volume::from_series(&series)?;
                Ok(Self { volume, facts: series.facts, source: series.source })
            }
            Scan::Nifti(bytes) => {
                let volume = match calibration {
                    Some(calibration) => Volume::from_raw_nifti(&bytes, calibration)?,
                    None => Volume::from_nifti(&bytes)?,
                };
                let facts = Facts { phantom: is_phantom_nifti(&bytes), ..volume.facts()? };
                Ok(Self { facts, volume, source: Source::default() })
            }
        }
    }
}
