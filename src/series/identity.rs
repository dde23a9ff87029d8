//! Which object a file holds, from the start of its header.

use dicom_core::Tag;
use dicom_dictionary_std::tags;

use super::SOP_CLASSES;
use super::dataset::{DataSet, unreadable};
use super::file::{File, after_prefix};
use super::limits::MAX_DEFLATED_HEADER_BYTES;
use crate::outcome::Declined;

/// PS3.5 9.1 allows 64 characters. Some anonymisers write more.
const MAX_UID_LENGTH: usize = 128;

/// What files an object under its series, study and patient.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    /// SOP Class UID.
    pub sop_class_uid: String,
    /// SOP Instance UID.
    pub sop_instance_uid: String,
    /// Series Instance UID.
    pub series_uid: String,
    /// Study Instance UID.
    pub study_uid: String,
    /// Patient ID, decoded. It may be empty.
    pub patient_id: String,
    /// Accession Number, decoded. It may be empty.
    pub accession: String,
}

/// Identifies any composite object. Nothing after Series Instance UID is read, or need be there.
///
/// Each UID starts with a letter or digit and holds only those, dots, hyphens and underscores.
pub fn identify(part10: &[u8]) -> Result<Identity, Declined> {
    let file = File::open(part10)?;
    let read = |body: &[u8]| Identity::of(&file.read(body, tags::SERIES_INSTANCE_UID)?);
    if !file.is_deflated() {
        return read(file.body);
    }
    read(&file.inflate(16 << 10)?).or_else(|_| read(&file.inflate(MAX_DEFLATED_HEADER_BYTES)?))
}

/// Whether a file that cannot be identified may be a damaged CT image, and not a stray file.
pub fn may_be_ct(bytes: &[u8]) -> bool {
    after_prefix(bytes).is_some()
        && File::open(bytes).ok().is_none_or(|file| {
            let class = file.meta.ascii(tags::MEDIA_STORAGE_SOP_CLASS_UID);
            class.is_empty() || SOP_CLASSES.contains(&class)
        })
}

impl Identity {
    pub(super) fn of(header: &DataSet) -> Result<Self, Declined> {
        let uid = |tag: Tag, name: &str| {
            let uid = header.ascii(tag);
            let usable = uid.len() <= MAX_UID_LENGTH
                && uid.starts_with(|first: char| first.is_ascii_alphanumeric())
                && uid.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
            usable
                .then(|| uid.to_owned())
                .ok_or_else(|| unreadable(format!("a file has no usable {name} UID")))
        };
        Ok(Self {
            sop_class_uid: uid(tags::SOP_CLASS_UID, "SOP Class")?,
            sop_instance_uid: uid(tags::SOP_INSTANCE_UID, "SOP Instance")?,
            series_uid: uid(tags::SERIES_INSTANCE_UID, "Series Instance")?,
            study_uid: uid(tags::STUDY_INSTANCE_UID, "Study Instance")?,
            patient_id: header.text(tags::PATIENT_ID).unwrap_or_default(),
            accession: header.text(tags::ACCESSION_NUMBER).unwrap_or_default(),
        })
    }
}
