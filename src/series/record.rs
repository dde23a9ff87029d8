//! What the headers record of the patient, the study and the technique.

use chrono::NaiveDate;
use dicom_core::Tag;
use dicom_dictionary_std::tags;

use super::dataset::DataSet;
use super::{Facts, RawAttribute, order};
use crate::outcome::Declined;

const DAYS_PER_YEAR: f64 = 365.25;
/// An age past this comes from an anonymiser's dummy date.
const MAX_AGE_YEARS: f64 = 120.0;

/// What a report copies: the character set, and text of the Patient, General Study and Patient
/// Study modules (PS3.3 C.7.1.1, C.7.2.1, C.7.2.2).
const COPIED: [Tag; 22] = [
    tags::SPECIFIC_CHARACTER_SET,
    tags::STUDY_DATE,
    tags::STUDY_TIME,
    tags::ACCESSION_NUMBER,
    tags::REFERRING_PHYSICIAN_NAME,
    tags::TIMEZONE_OFFSET_FROM_UTC,
    tags::STUDY_DESCRIPTION,
    tags::PHYSICIANS_OF_RECORD,
    tags::NAME_OF_PHYSICIANS_READING_STUDY,
    tags::ADMITTING_DIAGNOSES_DESCRIPTION,
    tags::PATIENT_NAME,
    tags::PATIENT_ID,
    tags::ISSUER_OF_PATIENT_ID,
    tags::PATIENT_BIRTH_DATE,
    tags::PATIENT_BIRTH_TIME,
    tags::PATIENT_SEX,
    tags::QUALITY_CONTROL_SUBJECT,
    tags::OTHER_PATIENT_NAMES,
    tags::PATIENT_AGE,
    tags::PATIENT_SIZE,
    tags::PATIENT_WEIGHT,
    tags::STUDY_ID,
];

pub fn attributes(header: &DataSet) -> Vec<RawAttribute> {
    let copy =
        |tag: Tag| Some(RawAttribute { tag: (tag.0, tag.1), bytes: header.raw(tag)?.into() });
    COPIED.into_iter().filter_map(copy).collect()
}

/// The name and birth date, in a form that is the same for every image of one patient.
pub fn person(header: &DataSet) -> (String, Option<NaiveDate>) {
    let name = header.text(tags::PATIENT_NAME).unwrap_or_default();
    // Empty components at the end are optional (PS3.5 6.2.1).
    (name.trim_end_matches(['^', '=', ' ']).to_uppercase(), date(header, tags::PATIENT_BIRTH_DATE))
}

/// The facts that one image can tell. Those of the slices and of contrast need the whole series.
pub fn facts(header: &DataSet) -> Facts {
    Facts {
        number: header.number(tags::SERIES_NUMBER).map(|number| number as i32),
        description: header.text(tags::SERIES_DESCRIPTION).unwrap_or_default(),
        kernel: header.text(tags::CONVOLUTION_KERNEL).unwrap_or_default(),
        indication: order::indication(header),
        readers: order::readers(header),
        age_years: stated_age_years(header).or_else(|| age_from_dates_years(header)),
        phantom: header.ascii(tags::MANUFACTURER) == "ctscribe"
            && header.ascii(tags::QUALITY_CONTROL_SUBJECT) == "YES",
        ..Facts::default()
    }
}

/// Frame Type, or else Image Type.
pub fn image_type<'a>(header: &DataSet<'a>) -> &'a str {
    match header.ascii(tags::FRAME_TYPE) {
        "" => header.ascii(tags::IMAGE_TYPE),
        kind => kind,
    }
}

/// Anonymisers write an age of zero, or a birth on the day of the study, for an unknown age.
fn plausible(age_years: f64) -> Option<f64> {
    (age_years > 0.0 && age_years <= MAX_AGE_YEARS).then_some(age_years)
}

fn stated_age_years(header: &DataSet) -> Option<f64> {
    let age = header.ascii(tags::PATIENT_AGE);
    let (count, unit) = age.split_at(age.bytes().take_while(u8::is_ascii_digit).count());
    let per_year = match unit.trim() {
        "Y" | "y" | "" => 1.0,
        "M" | "m" => 12.0,
        "W" | "w" => DAYS_PER_YEAR / 7.0,
        "D" | "d" => DAYS_PER_YEAR,
        _ => return None,
    };
    plausible(count.parse::<f64>().ok()? / per_year)
}

fn age_from_dates_years(header: &DataSet) -> Option<f64> {
    let (birth, study) = (date(header, tags::PATIENT_BIRTH_DATE)?, date(header, tags::STUDY_DATE)?);
    // Whole years by the calendar, so that an 18th birthday is 18 whatever the leap days.
    match study.years_since(birth)? {
        0 => plausible((study - birth).num_days() as f64 / DAYS_PER_YEAR),
        years => plausible(years.into()),
    }
}

fn date(header: &DataSet, tag: Tag) -> Option<NaiveDate> {
    // ACR-NEMA wrote dates with dots.
    NaiveDate::parse_from_str(&header.ascii(tag).replace(['.', '-'], ""), "%Y%m%d").ok()
}

/// Whether a frame records a contrast agent, by any route (PS3.3 C.7.6.4, C.7.6.4b).
pub fn contrast(header: &DataSet) -> Result<bool, Declined> {
    match header.ascii(tags::CONTRAST_BOLUS_AGENT_ADMINISTERED) {
        "YES" => return Ok(true),
        "NO" => return Ok(false),
        _ => {}
    }
    let amounts = [tags::CONTRAST_BOLUS_VOLUME, tags::CONTRAST_BOLUS_TOTAL_DOSE];
    if amounts.into_iter().any(|tag| header.number(tag).is_some_and(|amount| amount > 0.0)) {
        return Ok(true);
    }
    let coded = header
        .item(tags::CONTRAST_BOLUS_AGENT_SEQUENCE)?
        .and_then(|code| code.text(tags::CODE_MEANING).or_else(|| code.text(tags::CODE_VALUE)));
    // The first of these that is filled decides: a route often stays set when the agent is "none".
    let entry = coded
        .or_else(|| header.text(tags::CONTRAST_BOLUS_AGENT))
        .or_else(|| header.text(tags::CONTRAST_BOLUS_INGREDIENT))
        .or_else(|| header.text(tags::CONTRAST_BOLUS_ROUTE));
    Ok(entry.is_some_and(|entry| !means_none(&entry)))
}

/// Only a whole entry counts: "non-ionic" and "no oral, 80 ml IV" are contrast.
fn means_none(entry: &str) -> bool {
    const NONE: [&str; 18] = [
        "",
        "0",
        "N",
        "NA",
        "NO",
        "NON",
        "NONE",
        "NIL",
        "OFF",
        "WO",
        "WITHOUT",
        "NOTAPPLIED",
        "UNENHANCED",
        "NATIVE",
        "NATIV",
        "PLAIN",
        "KEIN",
        "SANS",
    ];
    let letters = entry.to_uppercase().replace(|letter: char| !letter.is_alphanumeric(), "");
    letters != "CONTRAST" && NONE.contains(&letters.trim_end_matches("CONTRAST"))
}
