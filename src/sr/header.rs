//! The modules that all our objects share: patient, study, series, equipment and SOP Common.

use chrono::FixedOffset;
use dicom_core::Tag;
use dicom_dictionary_std::tags;
use itertools::Itertools;

use super::data_set::DataSet;
use super::{Document, Error, Kind, codes, uid};
use crate::report::DRAFT_NOTICE;
use crate::series::Source;

pub(super) const PRODUCT: &str = env!("CARGO_PKG_NAME");
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Type 2 in the Patient and General Study modules: written even when the source lacks them.
const ALWAYS_COPIED: [Tag; 9] = [
    tags::PATIENT_NAME,
    tags::PATIENT_ID,
    tags::PATIENT_BIRTH_DATE,
    tags::PATIENT_SEX,
    tags::STUDY_DATE,
    tags::STUDY_TIME,
    tags::STUDY_ID,
    tags::ACCESSION_NUMBER,
    tags::REFERRING_PHYSICIAN_NAME,
];

const COPIED_IF_GIVEN: [Tag; 12] = [
    tags::SPECIFIC_CHARACTER_SET,
    tags::TIMEZONE_OFFSET_FROM_UTC,
    tags::ISSUER_OF_PATIENT_ID,
    tags::OTHER_PATIENT_NAMES,
    tags::PATIENT_BIRTH_TIME,
    tags::PATIENT_AGE,
    tags::PATIENT_SIZE,
    tags::PATIENT_WEIGHT,
    tags::STUDY_DESCRIPTION,
    tags::PHYSICIANS_OF_RECORD,
    tags::NAME_OF_PHYSICIANS_READING_STUDY,
    tags::ADMITTING_DIAGNOSES_DESCRIPTION,
];

/// The longest even value under a 16-bit length (PS3.5 7.1.2).
const MAX_COPIED_BYTES: usize = 0xfffe;
/// The most characters in a Long String (PS3.5 6.2).
const MAX_LONG_STRING_CHARS: usize = 64;

pub(super) fn modules(document: &Document) -> Result<DataSet, Error> {
    let &Document { kind, draft, stamp, .. } = document;
    let at = made_at(document);
    let (date, time) = (at.format("%Y%m%d").to_string(), at.format("%H%M%S").to_string());
    // High numbers sort the reports after the scanner's series.
    let (series_number, contents) = match kind {
        Kind::Narrative => ("9001", "report"),
        Kind::BasicText => ("9002", "text"),
        Kind::Measurements => ("9003", "measurements"),
        Kind::Picture => ("9004", "summary"),
        Kind::Pdf => ("9005", "PDF"),
    };
    let model = draft.report.model.as_ref().map(|model| {
        equipment(&model.name, &model.version).sequence(
            tags::PURPOSE_OF_REFERENCE_CODE_SEQUENCE,
            [codes::PROCESSING_EQUIPMENT.item()],
        )
    });
    Ok(copied(&draft.source)?
        .with(tags::STUDY_INSTANCE_UID, draft.source.study_uid.as_str())
        .with(tags::SERIES_INSTANCE_UID, uid::series(stamp.id, kind))
        .with(tags::SERIES_NUMBER, series_number)
        .with(tags::SERIES_DESCRIPTION, format!("{DRAFT_NOTICE}: {contents}"))
        .with(tags::SERIES_DATE, date.as_str())
        .with(tags::SERIES_TIME, time.as_str())
        .with(tags::SOP_CLASS_UID, kind.sop_class_uid())
        .with(tags::SOP_INSTANCE_UID, uid::instance(stamp.id, kind))
        .with(tags::INSTANCE_NUMBER, "1")
        .with(tags::CONTENT_DATE, date)
        .with(tags::CONTENT_TIME, time)
        .merge(equipment(PRODUCT, VERSION))
        .optional_sequence(tags::CONTRIBUTING_EQUIPMENT_SEQUENCE, model))
}

/// The stamp's time in the source's time zone, if it states one: an object has only one (PS3.3 C.12.1.1.8).
pub(super) fn made_at(document: &Document) -> chrono::DateTime<FixedOffset> {
    let stated = raw_attribute(&document.draft.source, tags::TIMEZONE_OFFSET_FROM_UTC);
    let zone =
        stated.and_then(|zone| str::from_utf8(zone).ok()?.trim().parse::<FixedOffset>().ok());
    zone.map_or(document.stamp.at, |zone| document.stamp.at.with_timezone(&zone))
}

/// An attribute's bytes, unless it is missing or blank.
pub(super) fn raw_attribute(source: &Source, tag: Tag) -> Option<&[u8]> {
    let attribute = source.attributes.iter().find(|attribute| attribute.tag == (tag.0, tag.1))?;
    Some(attribute.bytes.as_slice()).filter(|bytes| bytes.iter().any(|byte| !b" \0".contains(byte)))
}

/// An archive that sees any change in these files the report under another patient or study.
fn copied(source: &Source) -> Result<DataSet, Error> {
    let always = ALWAYS_COPIED.map(|tag| (tag, raw_attribute(source, tag).unwrap_or_default()));
    let given =
        COPIED_IF_GIVEN.into_iter().filter_map(|tag| Some((tag, raw_attribute(source, tag)?)));
    always.into_iter().chain(given).try_fold(DataSet::new(), |data_set, (tag, bytes)| {
        if bytes.len() > MAX_COPIED_BYTES {
            return Err(Error::CopyAttribute(tag));
        }
        Ok(data_set.encoded(tag, bytes.to_vec()))
    })
}

fn equipment(name: &str, version: &str) -> DataSet {
    DataSet::new()
        .with(tags::MANUFACTURER, PRODUCT)
        .with(tags::MANUFACTURER_MODEL_NAME, long_string(name))
        .with(tags::SOFTWARE_VERSIONS, long_string(version))
}

/// A name from a model's manifest as one value that is valid in every character set and never blank.
pub(super) fn long_string(name: &str) -> String {
    let is_safe = |c: char| c == ' ' || (c.is_ascii_graphic() && !matches!(c, '\\' | '~'));
    let name = Some(name.trim()).filter(|name| !name.is_empty()).unwrap_or("?");
    name.chars().take(MAX_LONG_STRING_CHARS).map(|c| if is_safe(c) { c } else { '?' }).collect()
}

/// The SOP Instance Reference Macro (PS3.3 10.8).
fn reference(sop_class_uid: &str, sop_instance_uid: &str) -> DataSet {
    DataSet::new()
        .with(tags::REFERENCED_SOP_CLASS_UID, sop_class_uid)
        .with(tags::REFERENCED_SOP_INSTANCE_UID, sop_instance_uid)
}

pub(super) fn source_images(source: &Source) -> impl Iterator<Item = DataSet> {
    let images = source.images.iter().unique_by(|image| &image.sop_instance_uid);
    images.map(|image| reference(&image.sop_class_uid, &image.sop_instance_uid))
}

/// The Hierarchical SOP Instance Reference Macro (PS3.3 C.17.2.1).
pub(super) fn in_study(
    study_uid: &str,
    series_uid: &str,
    instances: impl IntoIterator<Item = DataSet>,
) -> DataSet {
    let series = DataSet::new()
        .with(tags::SERIES_INSTANCE_UID, series_uid)
        .sequence(tags::REFERENCED_SOP_SEQUENCE, instances);
    DataSet::new()
        .with(tags::STUDY_INSTANCE_UID, study_uid)
        .sequence(tags::REFERENCED_SERIES_SEQUENCE, [series])
}

/// The superseded report's object of the same kind.
pub(super) fn predecessor_instance(&Document { kind, stamp, .. }: &Document) -> Option<DataSet> {
    let instance =
        reference(kind.sop_class_uid(), &uid::instance(stamp.predecessor.as_ref()?.id, kind));
    Some(
        instance
            .sequence(tags::PURPOSE_OF_REFERENCE_CODE_SEQUENCE, [codes::REPLACED_REPORT.item()]),
    )
}

/// The same, with its study and series.
pub(super) fn predecessor_document(document: &Document) -> Option<DataSet> {
    let predecessor = document.stamp.predecessor.as_ref()?;
    let series_uid = uid::series(predecessor.id, document.kind);
    Some(in_study(&predecessor.study_uid, &series_uid, predecessor_instance(document)))
}
