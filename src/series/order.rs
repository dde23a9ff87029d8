//! Why a study was ordered, and who reads it.

use dicom_core::Tag;
use dicom_dictionary_std::tags;
use itertools::Itertools;

use super::dataset::DataSet;

/// These two are retired, and still filled by many information systems.
const REASON_FOR_STUDY: Tag = Tag(0x0032, 0x1030);
const REASON_FOR_THE_IMAGING_SERVICE_REQUEST: Tag = Tag(0x0040, 0x2001);
/// The most items that are read of one sequence.
const MAX_ITEMS: usize = 16;

#[derive(Clone, Copy)]
enum Form {
    Text,
    Codes,
}

/// From the nearest to the exam to the farthest (PS3.3 10.6, C.7.2.1, C.7.2.2).
const REASONS: [(Tag, Form); 10] = [
    (tags::REASON_FOR_THE_REQUESTED_PROCEDURE, Form::Text),
    (REASON_FOR_STUDY, Form::Text),
    (REASON_FOR_THE_IMAGING_SERVICE_REQUEST, Form::Text),
    (tags::REASON_FOR_REQUESTED_PROCEDURE_CODE_SEQUENCE, Form::Codes),
    (tags::REASON_FOR_PERFORMED_PROCEDURE_CODE_SEQUENCE, Form::Codes),
    (tags::REASON_FOR_VISIT, Form::Text),
    (tags::REASON_FOR_VISIT_CODE_SEQUENCE, Form::Codes),
    (tags::ADMITTING_DIAGNOSES_DESCRIPTION, Form::Text),
    (tags::ADMITTING_DIAGNOSES_CODE_SEQUENCE, Form::Codes),
    (tags::ADDITIONAL_PATIENT_HISTORY, Form::Text),
];

/// The first reason that is filled, in the requests or else beside them. One scan can serve several
/// requests, and then their reasons are joined.
pub fn indication(header: &DataSet) -> String {
    let requests = items(header, tags::REQUEST_ATTRIBUTES_SEQUENCE);
    let places =
        REASONS.into_iter().cartesian_product([&requests[..], std::slice::from_ref(header)]);
    let mut reasons = places.map(|((tag, form), sets)| {
        let texts = sets.iter().flat_map(|set| match form {
            Form::Text => Vec::from_iter(set.text(tag)),
            Form::Codes => {
                items(set, tag).iter().filter_map(|it| it.text(tags::CODE_MEANING)).collect()
            }
        });
        texts.unique().join("; ")
    });
    reasons.find(|it| !it.is_empty()).unwrap_or_default()
}

/// The reading physicians' names, and then the names and codes that identify them (PS3.3 C.7.2.1, 10.1).
pub fn readers(header: &DataSet) -> Vec<String> {
    let names = header.text(tags::NAME_OF_PHYSICIANS_READING_STUDY).unwrap_or_default();
    let people = items(header, tags::PHYSICIANS_READING_STUDY_IDENTIFICATION_SEQUENCE);
    let codes = people.iter().flat_map(|it| items(it, tags::PERSON_IDENTIFICATION_CODE_SEQUENCE));
    let coded = codes.flat_map(|it| [it.text(tags::CODE_MEANING), it.text(tags::CODE_VALUE)]);
    let all =
        names.split('\\').take(MAX_ITEMS).map(|it| it.trim().to_owned()).chain(coded.flatten());
    all.filter(|it| it.contains(char::is_alphanumeric)).unique().collect()
}

/// A sequence's items, in their parent's character set unless they name one (PS3.5 7.5.3). A damaged
/// order is no reason to decline a scan, so what cannot be read is passed over.
fn items<'a>(parent: &DataSet<'a>, tag: Tag) -> Vec<DataSet<'a>> {
    let items = parent.get(tag).into_iter().flat_map(|it| it.items()).take(MAX_ITEMS);
    let inherited = parent.only(tags::SPECIFIC_CHARACTER_SET);
    items.filter_map(|item| Some(item.ok()?.open().ok()?.over(&inherited))).collect()
}
