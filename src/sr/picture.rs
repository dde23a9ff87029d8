//! The summary picture, as a Secondary Capture image (PS3.3 A.8.1).

use dicom_dictionary_std::tags;
use noto_sans_mono_bitmap::FontWeight::{Bold, Regular};
use noto_sans_mono_bitmap::RasterHeight::{Size16, Size20, Size24};

use super::canvas::{Canvas, Font};
use super::data_set::DataSet;
use super::wrap::wrap;
use super::{Document, header};
use crate::report::{Narrative, TITLE, View, Views};

const COLUMNS: usize = 1024;
const MARGIN: usize = 16;
const VIEWS_LEFT: usize = COLUMNS - MARGIN - View::COLUMNS;
const AXIAL_TOP: usize = MARGIN + View::ROWS + MARGIN / 2;
const CAPTION_TOP: usize = AXIAL_TOP + View::ROWS + MARGIN / 2;

const TITLE_FONT: Font = Font { weight: Bold, size: Size24, colour: [255, 176, 48] };
const HEADING: Font = Font { weight: Bold, size: Size20, colour: [140, 170, 200] };
const IMPRESSION: Font = Font { weight: Bold, size: Size24, colour: [255; 3] };
const BODY: Font = Font { weight: Regular, size: Size20, colour: [235; 3] };
const SMALL: Font = Font { weight: Regular, size: Size16, colour: [200; 3] };

pub(super) fn modules(document: &Document) -> DataSet {
    // With no text from the source in it, the pixels name no patient.
    let narrative = document.narrative(|_| false);
    let (lines, text_bottom) = lay_out(&narrative);
    let rows = text_bottom.max(CAPTION_TOP + SMALL.height()) + MARGIN;
    let mut canvas = Canvas::new([COLUMNS, rows], [0; 3]);
    for (top, font, text) in lines {
        canvas.text([MARGIN, top], font, text);
    }
    canvas.views(&document.draft.views, [[VIEWS_LEFT, MARGIN], [VIEWS_LEFT, AXIAL_TOP]]);
    canvas.text([VIEWS_LEFT, CAPTION_TOP], SMALL, Views::CAPTION);

    DataSet::new()
        .with(tags::MODALITY, "OT")
        .with(tags::CONVERSION_TYPE, "WSD")
        .with(tags::IMAGE_TYPE, r"DERIVED\SECONDARY")
        // Empty, because the two views differ: a viewer would put wrong letters at the edges.
        .with(tags::PATIENT_ORIENTATION, "")
        .with(tags::IMAGE_LATERALITY, "B")
        .with(tags::BURNED_IN_ANNOTATION, "NO")
        .sequence(tags::SOURCE_IMAGE_SEQUENCE, header::source_images(&document.draft.source))
        .optional_sequence(tags::REFERENCED_IMAGE_SEQUENCE, header::predecessor_instance(document))
        .with(tags::SAMPLES_PER_PIXEL, 3_u16)
        .with(tags::PHOTOMETRIC_INTERPRETATION, "RGB")
        .with(tags::PLANAR_CONFIGURATION, 0_u16)
        .with(tags::ROWS, rows as u16)
        .with(tags::COLUMNS, COLUMNS as u16)
        .with(tags::BITS_ALLOCATED, 8_u16)
        .with(tags::BITS_STORED, 8_u16)
        .with(tags::HIGH_BIT, 7_u16)
        .with(tags::PIXEL_REPRESENTATION, 0_u16)
        .binary(tags::PIXEL_DATA, canvas.into_bytes())
}

/// Each line of the left column with its top and its font, and where the column ends.
fn lay_out(narrative: &Narrative) -> (Vec<(usize, Font, &str)>, usize) {
    let mut lines = vec![(MARGIN, TITLE_FONT, TITLE)];
    let mut top = MARGIN + TITLE_FONT.height();
    // The figures of a measurement stand together, on a line under its name.
    let measurements = narrative.measurements.iter().flat_map(|line| line.split_inclusive(": "));
    for (heading, font, paragraphs) in [
        (Some("Impression"), IMPRESSION, narrative.impression.iter().map(String::as_str).collect()),
        (None, SMALL, Vec::from_iter(narrative.not_flagged.as_deref())),
        (Some("Measurements"), BODY, measurements.collect()),
        (Some("Technique"), SMALL, narrative.procedure.iter().map(String::as_str).collect()),
    ] {
        top += HEADING.height() / 2;
        if let Some(heading) = heading {
            lines.push((top + HEADING.height() / 2, HEADING, heading));
            top += HEADING.height() * 3 / 2;
        }
        for paragraph in paragraphs {
            top += font.height() / 4;
            for line in wrap(paragraph, VIEWS_LEFT - 2 * MARGIN, |_| font.advance()) {
                lines.push((top, font, line));
                top += font.height();
            }
        }
    }
    (lines, top)
}
