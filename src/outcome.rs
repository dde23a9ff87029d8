//! Why a series gets no report. A declined series is an outcome, not an error.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The names are part of the interface: they appear in `--json` and in `audit.series`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// The images are not CT images.
    NotCt,
    /// A localizer, a dose page or too few slices.
    NotAVolume,
    /// The slices do not cross the body axis.
    NotAxial,
    /// The pixels show no lungs.
    NotChest,
    /// Part of the lungs lies outside the scan.
    ChestIncomplete,
    /// The slice positions have a gap.
    MissingSlices,
    /// The slices are over 5 mm.
    SlicesTooThick,
    /// The images contradict each other.
    InconsistentSeries,
    /// The pixel values cannot be turned into HU.
    NoHounsfieldUnits,
    /// An image cannot be parsed or decoded.
    UnreadableInstance,
    /// The series is past a stated limit.
    TooLarge,
    /// Another series of the study was the better one.
    NotSelected,
    /// The node tried the series several times, and each try crashed or failed.
    AnalysisFailed,
}

impl Reason {
    /// Those that more images may cure. Part of a chest can look like other things too, but late
    /// images reopen any series.
    pub const INCOMPLETE: [Self; 2] = [Self::MissingSlices, Self::ChestIncomplete];

    /// Declines a series. `detail` reaches logs, so it holds no patient data.
    pub fn because(self, detail: impl Into<String>) -> Declined {
        Declined { reason: self, detail: detail.into() }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A reason, and one sentence that tells an admin what was seen.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{reason}: {detail}")]
pub struct Declined {
    /// The kind of problem.
    pub reason: Reason,
    /// What was seen, free of patient data.
    pub detail: String,
}
