//! A table of reports.

use std::io::Write;
use std::path::Path;

use super::Case;
use crate::labeller::{self, FINDINGS_COLUMNS, IMPRESSION_COLUMNS, Parts};
use crate::table::{self, Column, Table};

const DESCRIPTION: &[&str] =
    &["description", "study_description", "exam_description", "exam", "examination", "procedure"];
const RADIOLOGIST: &[&str] = &[
    "radiologist",
    "reading_radiologist",
    "reading_physician",
    "NameOfPhysiciansReadingStudy",
    "physician",
    "reader",
    "author",
];
const INDICATION: &[&str] = &[
    "indication",
    "indications",
    "clinical_indication",
    "ClinicalInformation_EN",
    "clinical_information",
    "clinical_history",
    "history",
    "reason_for_exam",
    "reason_for_study",
];

/// One report.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Row {
    /// Its first cell, or its number from 1 if that cell is one of the fields below.
    pub id: String,
    /// The line of the file that it starts on, from 1.
    pub line: usize,
    /// Whose it is, if the table says.
    pub patient: Option<String>,
    /// The radiologist is a name as the table writes it, and not yet a token.
    pub case: Case,
    /// The radiologist's own Impression, as written.
    pub impression: Option<String>,
}

/// Reads every row, also those with no findings. An Impression inside the text of a report is taken
/// out of the findings, and so is what stands above a heading "Findings".
pub fn read_table(path: &Path) -> anyhow::Result<Vec<Row>> {
    let table = Table::open(path, FINDINGS_COLUMNS)?;
    let findings = table.column(FINDINGS_COLUMNS)?;
    let [description, radiologist, indication, impression] =
        [DESCRIPTION, RADIOLOGIST, INDICATION, IMPRESSION_COLUMNS].map(|names| table.find(names));
    let fields = [Some(findings), description?, radiologist?, indication?, impression?];
    let id = Some(table.first_column()).filter(|&it| !fields.contains(&Some(it)));
    let patient = table.find(table::PATIENT_COLUMNS)?;
    let volume = table.find(&["VolumeName"])?;

    let rows = table.rows().iter().zip(1_usize..).map(|(row, number)| {
        let cell = |column: Option<Column>| {
            table::from_inert(column.map_or("", |it| labeller::given(row.get(it))))
        };
        let cells = fields.map(cell);
        let [text, description, radiologist, indication, impression] = cells.each_ref();
        let parts = Parts::of(text, fields[4].is_none());
        let either = |own: &str, part: &str| if own.is_empty() { part } else { own }.to_owned();
        let some = |text: String| Some(text).filter(|it| !it.is_empty());
        Row {
            id: id.map_or_else(|| number.to_string(), |it| table::from_inert(row.get(it))),
            line: row.line,
            patient: some(either(&cell(patient), ct_rate_patient(&cell(volume)))),
            impression: some(either(impression, labeller::given(parts.impression))),
            case: Case {
                description: description.to_owned(),
                radiologist: radiologist.to_owned(),
                findings: labeller::given(&parts.findings).to_owned(),
                indication: either(indication, labeller::given(parts.indication)),
            },
        }
    });
    Ok(rows.collect())
}

/// Writes rows as a table that [`read_table`] reads, and that a spreadsheet can open safely.
pub fn write_table(rows: &[Row], out: impl Write) -> anyhow::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    csv.write_record([
        "id",
        "patient",
        "description",
        "radiologist",
        "findings",
        "indication",
        "impression",
    ])?;
    for Row { id, patient, case, impression, .. } in rows {
        let Case { description, radiologist, findings, indication } = case;
        let [patient, impression] =
            [patient, impression].map(|it| it.as_deref().unwrap_or_default());
        let cells: [&str; 7] =
            [id, patient, description, radiologist, findings, indication, impression];
        csv.write_record(cells.map(table::inert))?;
    }
    Ok(csv.flush()?)
}

/// The patient `train_1` of the volume `train_1_a_2.nii.gz`, or nothing.
fn ct_rate_patient(volume: &str) -> &str {
    volume.match_indices('_').nth(1).map_or("", |(at, _)| &volume[..at])
}
