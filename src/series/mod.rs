//! Headers to ordered frames, or a reason to decline.

mod assemble;
mod charset;
mod codec;
mod dataset;
mod file;
mod frame;
mod identity;
mod instance;
pub mod limits;
mod order;
mod pixels;
mod record;
mod stack;
mod steps;

use dicom_core::Tag;
use dicom_dictionary_std::{tags, uids};
use serde::{Deserialize, Serialize};

pub use self::assemble::{Series, assemble};
pub(crate) use self::dataset::{DataSet, Layout};
pub use self::file::{TRANSFER_SYNTAXES, data_set, transfer_syntax};
pub use self::identity::{Identity, identify, may_be_ct};
pub use self::instance::same_image;
pub use self::pixels::{AIR_HU, nearest_hu};
pub use self::stack::Stack;

/// The storage classes whose images can make a volume.
pub const SOP_CLASSES: &[&str] = &[
    uids::CT_IMAGE_STORAGE,
    uids::ENHANCED_CT_IMAGE_STORAGE,
    uids::LEGACY_CONVERTED_ENHANCED_CT_IMAGE_STORAGE,
];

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
    /// The names and codes of the reading physicians, decoded.
    #[serde(default)]
    pub readers: Vec<String>,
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

impl Source {
    /// An attribute decoded for display, without its padding. `None` if it is absent or empty.
    pub fn text(&self, tag: Tag) -> Option<String> {
        let bytes = |tag: Tag| {
            let attribute = self.attributes.iter().find(|it| it.tag == (tag.0, tag.1))?;
            Some(attribute.bytes.as_slice())
        };
        charset::decode(tag, bytes(tag)?, bytes(tags::SPECIFIC_CHARACTER_SET).unwrap_or_default())
    }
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
