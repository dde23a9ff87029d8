//! What a model was trained to read.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::series::Facts;

/// Slice positions are rounded in the headers, so a 5 mm series can measure a little over.
const SPACING_TOLERANCE: f64 = 1.02;

/// The scans that a model may read.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scope {
    /// What it was trained on.
    pub subjects: Subjects,
    /// Whether it reads scans with a contrast agent too.
    pub contrast: bool,
    /// The youngest patient. An unknown age passes.
    pub min_age_years: u32,
    /// The widest step between slices.
    pub max_slice_spacing_mm: f64,
}

/// What a model was trained on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Subjects {
    /// Real scans. It reads generated ones too, which is how an installation is tried out.
    Patients,
    /// Generated scans. It never reads a patient.
    Phantoms,
}

impl Scope {
    /// Adults without contrast.
    pub const CT_RATE: Self = Self {
        subjects: Subjects::Patients,
        contrast: false,
        min_age_years: 18,
        max_slice_spacing_mm: 5.0,
    };

    /// Why a scan is outside the scope, as a clause for the report.
    pub fn objection(&self, facts: &Facts) -> Option<String> {
        let Self { subjects, contrast, min_age_years, max_slice_spacing_mm } = *self;
        if subjects == Subjects::Phantoms && !facts.phantom {
            Some("the model was trained on phantoms, not on patients".into())
        } else if facts.contrast && !contrast {
            Some("the model reads only scans without contrast".into())
        } else if facts.age_years.is_some_and(|age| age < f64::from(min_age_years)) {
            Some(format!("the model reads only patients of {min_age_years} years or older"))
        } else if facts.slice_spacing_mm > max_slice_spacing_mm * SPACING_TOLERANCE {
            Some(format!("the model reads only slices up to {max_slice_spacing_mm} mm apart"))
        } else {
            None
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.subjects {
            Subjects::Patients => {
                write!(formatter, "patients of {} years or older", self.min_age_years)?
            }
            Subjects::Phantoms => write!(formatter, "phantoms only")?,
        }
        let contrast = if self.contrast { "with or without" } else { "without" };
        write!(
            formatter,
            ", {contrast} contrast, slices up to {} mm apart",
            self.max_slice_spacing_mm
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_limit_is_named() {
        let adult = Facts { age_years: Some(18.0), slice_spacing_mm: 5.001, ..Facts::default() };
        let objection = |facts| Scope::CT_RATE.objection(&facts);
        assert_eq!(objection(adult.clone()), None);
        assert_eq!(objection(Facts { age_years: None, ..adult.clone() }), None);
        assert!(
            objection(Facts { age_years: Some(17.9), ..adult.clone() })
                .unwrap()
                .contains("18 years")
        );
        assert!(objection(Facts { contrast: true, ..adult.clone() }).unwrap().contains("contrast"));
        assert!(objection(Facts { slice_spacing_mm: 5.5, ..adult }).unwrap().contains("5 mm"));
    }

    #[test]
    fn a_phantom_model_never_reads_a_patient() {
        let scope = Scope { subjects: Subjects::Phantoms, ..Scope::CT_RATE };
        assert!(scope.objection(&Facts::default()).unwrap().contains("phantoms"));
        assert_eq!(scope.objection(&Facts { phantom: true, ..Facts::default() }), None);
    }
}
