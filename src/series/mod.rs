//! Headers to ordered frames, or a reason to decline.

use serde::{Deserialize, Serialize};

/// What the headers say of a scan. A model's scope and the report's wording rest on it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    /// Series Number.
    pub number: Option<i32>,
    /// Series Description, decoded.
    pub description: String,
    /// Convolution Kernel.
    pub kernel: String,
    /// The reason for the study, decoded, or empty.
    pub indication: String,
    /// Distinct slices used.
    pub slices: usize,
    /// The largest step between neighbouring slices.
    pub slice_spacing_mm: f64,
    /// The largest slice thickness, or the step where none is stated.
    pub slice_thickness_mm: f64,
    /// Whether the headers record a contrast agent.
    pub contrast: bool,
    /// The patient's age at the study, if known.
    pub age_years: Option<f64>,
    /// Whether `ctscribe phantom` generated the scan.
    pub phantom: bool,
}

/// What a report must copy from its images to lie beside them in PACS.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// Study Instance UID.
    pub study_uid: String,
    /// Series Instance UID.
    pub series_uid: String,
    /// The character set and the patient's and study's attributes that the images have, by tag.
    pub attributes: Vec<RawAttribute>,
    /// Every image used, from inferior to superior.
    pub images: Vec<ImageReference>,
}

/// A text attribute as it was received, never decoded.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RawAttribute {
    /// Group and element.
    pub tag: (u16, u16),
    /// The value, with its padding.
    pub bytes: Vec<u8>,
}

/// One source image.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ImageReference {
    /// SOP Class UID.
    pub sop_class_uid: String,
    /// SOP Instance UID.
    pub sop_instance_uid: String,
}
