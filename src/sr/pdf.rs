//! The report as an Encapsulated PDF (PS3.3 A.45.1).

use chrono::NaiveDate;
use dicom_core::Tag;
use dicom_dictionary_std::tags;
use itertools::Itertools;

use super::canvas::Canvas;
use super::data_set::DataSet;
use super::pages::{self, Pages, Style};
use super::{Document, Error, codes, header};
use crate::report::{Narrative, TITLE, View, Views};

const TITLE_STYLE: Style = Style { bold: true, size_pt: 16.0, space_before_pt: 0.0 };
const HEADING: Style = Style { bold: true, size_pt: 11.5, space_before_pt: 8.0 };
const IMPRESSION: Style = Style { bold: false, size_pt: 11.5, space_before_pt: 2.0 };
const BODY: Style = Style { bold: false, size_pt: 10.0, space_before_pt: 2.0 };
const SMALL: Style = Style { bold: false, size_pt: 8.0, space_before_pt: 2.0 };
/// A heading and the line after it.
const SECTION_START_PT: f32 = 48.0;
/// Keeps one view's L apart from the other's R.
const GAP_PIXELS: usize = 32;

const NOT_SHOWN: &str = "(see the DICOM header)";
/// No valid ID or group of a name is longer (PS3.5 6.2).
const MAX_SHOWN_CHARS: usize = 64;

pub(super) fn modules(document: &Document) -> Result<DataSet, Error> {
    let pdf = render(document).map_err(|error| Error::Write(error.into()))?;
    Ok(DataSet::new()
        .with(tags::MODALITY, "DOC")
        .with(tags::CONVERSION_TYPE, "WSD")
        .with(tags::ACQUISITION_DATE_TIME, "")
        .with(tags::BURNED_IN_ANNOTATION, "YES")
        .with(tags::VERIFICATION_FLAG, "UNVERIFIED")
        .with(tags::DOCUMENT_TITLE, TITLE)
        .sequence(tags::CONCEPT_NAME_CODE_SEQUENCE, [codes::CT_CHEST_REPORT.item()])
        .sequence(tags::SOURCE_INSTANCE_SEQUENCE, header::source_images(&document.draft.source))
        .optional_sequence(
            tags::PREDECESSOR_DOCUMENTS_SEQUENCE,
            header::predecessor_document(document),
        )
        .with(tags::MIME_TYPE_OF_ENCAPSULATED_DOCUMENT, "application/pdf")
        .with(tags::ENCAPSULATED_DOCUMENT_LENGTH, pdf.len() as u32)
        .binary(tags::ENCAPSULATED_DOCUMENT, pdf))
}

fn render(document: &Document) -> std::io::Result<Vec<u8>> {
    let mut pages = Pages::new(head(document));
    // Text that lies outside the source's own character set was decoded by guessing.
    let can_show = |text: &str| pages::can_show(text) && document.charset.can_encode(text);
    let Narrative { indication, procedure, mut findings, not_flagged, measurements, impression } =
        document.narrative(can_show);
    findings.extend(not_flagged);
    // No template binds a page, so it has a radiologist's headings, and the conclusion first.
    let sections = [
        ("Impression", IMPRESSION, impression),
        ("Findings", BODY, findings),
        ("Measurements", BODY, measurements),
        ("Indication", BODY, Vec::from_iter(indication)),
        ("Technique", BODY, procedure),
    ];
    for (heading, style, lines) in sections.into_iter().filter(|(.., lines)| !lines.is_empty()) {
        pages.keep_together(SECTION_START_PT);
        pages.paragraph(HEADING, heading);
        lines.iter().for_each(|line| pages.paragraph(style, line));
    }
    let size = [2 * View::COLUMNS + GAP_PIXELS, View::ROWS];
    let mut canvas = Canvas::new(size, [255; 3]);
    canvas.views(&document.draft.views, [[0, 0], [View::COLUMNS + GAP_PIXELS, 0]]);
    pages.image(size, canvas.into_bytes());
    pages.paragraph(SMALL, Views::CAPTION);
    pages.finish(TITLE)
}

fn head(document: &Document) -> Vec<(Style, String)> {
    let field = |caption, tag, format: fn(&str) -> String| {
        shown(document, tag, format).map(|value| format!("{caption}: {value}"))
    };
    let patient = [
        field("Patient", tags::PATIENT_NAME, person_name),
        field("ID", tags::PATIENT_ID, str::to_owned),
        field("Born", tags::PATIENT_BIRTH_DATE, date),
        field("Sex", tags::PATIENT_SEX, str::to_owned),
    ];
    let study = [
        field("Study date", tags::STUDY_DATE, date),
        field("Accession", tags::ACCESSION_NUMBER, str::to_owned),
        Some(format!("Drafted: {}", header::made_at(document).format("%Y-%m-%d %H:%M"))),
    ];
    let line = |fields: &[Option<String>]| (BODY, fields.iter().flatten().join("     "));
    vec![(TITLE_STYLE, TITLE.to_owned()), line(&patient), line(&study)]
}

/// An attribute of the source, exactly or not at all: a name that is nearly right is someone else's.
fn shown(document: &Document, tag: Tag, format: fn(&str) -> String) -> Option<String> {
    let Document { draft, charset, .. } = document;
    let bytes = header::raw_attribute(&draft.source, tag)?.trim_ascii();
    let text = draft.source.text(tag).unwrap_or_default();
    // Of a name, only the first group is alphabetic (PS3.5 6.2.1).
    let text =
        text.split(|c| c == '=' && tag == tags::PATIENT_NAME).next().unwrap_or_default().trim();
    let is_exact = bytes.starts_with(&charset.encode(text));
    let is_mislabelled_utf8 =
        !bytes.is_ascii() && str::from_utf8(bytes).is_ok() && !charset.is_utf8();
    let fits = (1..=MAX_SHOWN_CHARS).contains(&text.chars().count()) && pages::can_show(text);
    Some(if is_exact && fits && !is_mislabelled_utf8 { format(text) } else { NOT_SHOWN.to_owned() })
}

/// One group of a name, as "family, prefix given middle suffix".
fn person_name(name: &str) -> String {
    let mut components = name.splitn(5, '^').map(str::trim);
    let [family, given, middle, prefix, suffix] =
        [(); 5].map(|()| components.next().unwrap_or_default());
    let rest = [prefix, given, middle, suffix].iter().filter(|part| !part.is_empty()).join(" ");
    [family, &rest].iter().filter(|part| !part.is_empty()).join(", ")
}

fn date(value: &str) -> String {
    let date = NaiveDate::parse_from_str(value, "%Y%m%d").ok().filter(|_| value.len() == 8);
    date.map_or_else(|| value.to_owned(), |date| date.to_string())
}
