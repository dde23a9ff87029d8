//! Drafts to test with.

use std::sync::LazyLock;

use chrono::DateTime;
use ctscribe::label::Label;
use ctscribe::lungs::{Lungs, Measurements};
use ctscribe::model::{Assessment, ModelId, Prediction};
use ctscribe::phantom::Phantom;
use ctscribe::report::{Draft, Report, Views};
use ctscribe::series::{Facts, ImageReference, RawAttribute, Source};
use ctscribe::sr::{self, Kind, Predecessor, Stamp};
use dicom_core::Tag;
use dicom_dictionary_std::{tags, uids};
use dicom_object::DefaultDicomObject;
use proptest::test_runner::{Config, RngSeed};
use uuid::Uuid;

pub const POSITIVES: [Label; 4] =
    [Label::Emphysema, Label::LungNodule, Label::PulmonaryFibroticSequela, Label::PleuralEffusion];

pub const MEASUREMENTS: Measurements = Measurements {
    lung_volume_ml: 5250.44,
    left_lung_volume_ml: 2400.12,
    right_lung_volume_ml: 2850.32,
    mean_hu: -812.34,
    laa950_percent: 4.816,
    perc15_hu: -921.0,
};

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn facts() -> Facts {
    Facts {
        number: Some(3),
        description: "Chest 1.25 mm".into(),
        kernel: "STANDARD".into(),
        indication: "Cough for three weeks".into(),
        slices: 261,
        slice_spacing_mm: 1.25,
        slice_thickness_mm: 1.25,
        ..Facts::default()
    }
}

/// Each positive label gets the same `beams`.
pub fn assessed(positives: &[Label], beams: &[&str]) -> Assessment {
    let predict = |label| {
        let present = positives.contains(&label);
        let beams = beams.iter().filter(|_| present).map(|&beam| beam.to_owned()).collect();
        Prediction { label, score: if present { 0.75 } else { 0.125 }, present, beams }
    };
    let model =
        ModelId { name: "test-model".into(), version: "0123456789ab".into(), calibrated: false };
    Assessment::Assessed { model, predictions: Label::ALL.map(predict).into() }
}

pub fn not_assessed() -> Assessment {
    Assessment::NotAssessed("no model is installed".into())
}

pub fn report(assessment: Assessment) -> Report {
    Report::new(facts(), MEASUREMENTS, assessment, false)
}

pub fn images(count: usize) -> Vec<ImageReference> {
    let image = |index| ImageReference {
        sop_class_uid: uids::CT_IMAGE_STORAGE.into(),
        sop_instance_uid: format!("2.25.{}", 100_000_000_000_000_000_000 + index as u128),
    };
    (0..count).map(image).collect()
}

pub fn draft_of(assessment: Assessment) -> Draft {
    static VIEWS: LazyLock<Views> = LazyLock::new(|| {
        let volume = Phantom::default().volume();
        Views::new(&volume, &Lungs::find(&volume).unwrap())
    });
    let source = Source {
        study_uid: "2.25.11111111111111111111".into(),
        series_uid: "2.25.22222222222222222222".into(),
        images: images(5),
        ..Source::default()
    };
    let mut draft = Draft { report: report(assessment), source, views: VIEWS.clone() };
    for (tag, value) in [
        (tags::PATIENT_NAME, "Phantom^Chest "),
        (tags::PATIENT_ID, "P-0001"),
        (tags::PATIENT_BIRTH_DATE, "19700102"),
        (tags::PATIENT_SEX, "O "),
        (tags::PATIENT_WEIGHT, "70.50 "),
        (tags::STUDY_DATE, "20260304"),
        (tags::STUDY_TIME, "101112"),
        (tags::STUDY_ID, "S1"),
        (tags::ACCESSION_NUMBER, "A-0001"),
    ] {
        set(&mut draft, tag, value.as_bytes());
    }
    draft
}

pub fn draft() -> Draft {
    draft_of(assessed(&POSITIVES, &["Emphysematous changes are observed in the lungs."]))
}

pub fn set(draft: &mut Draft, Tag(group, element): Tag, bytes: &[u8]) {
    draft.source.attributes.retain(|attribute| attribute.tag != (group, element));
    draft.source.attributes.push(RawAttribute { tag: (group, element), bytes: bytes.into() });
    draft.source.attributes.sort_by_key(|attribute| attribute.tag);
}

pub fn stamp() -> Stamp {
    let at = DateTime::parse_from_rfc3339("2026-03-04T23:30:05+01:00").unwrap();
    Stamp { id: Uuid::from_u128(1), at, predecessor: None }
}

/// The stamp of a report that supersedes the one with [`stamp`].
pub fn second_stamp() -> Stamp {
    let predecessor = Predecessor { id: stamp().id, study_uid: draft().source.study_uid };
    Stamp { id: Uuid::from_u128(2), predecessor: Some(predecessor), ..stamp() }
}

pub fn bytes(kind: Kind, draft: &Draft) -> Vec<u8> {
    sr::encode(kind, draft, &stamp()).unwrap().bytes
}

pub fn parse(part10: &[u8]) -> DefaultDicomObject {
    dicom_object::from_reader(&part10[128..]).unwrap()
}

pub fn holds(haystack: &[u8], needle: &[u8]) -> bool {
    haystack.windows(needle.len()).any(|window| window == needle)
}

/// A name and an indication in one character set.
pub struct Script {
    pub charset: &'static str,
    pub name_bytes: &'static [u8],
    pub name: &'static str,
    pub indication: &'static str,
}

impl Script {
    pub fn draft(&self) -> Draft {
        let mut draft = draft();
        set(&mut draft, tags::SPECIFIC_CHARACTER_SET, self.charset.as_bytes());
        set(&mut draft, tags::PATIENT_NAME, self.name_bytes);
        draft.report.facts.indication = self.indication.into();
        draft
    }
}

/// Every name means "phantom". The kanji 本 and the hanzi 乗 each hold the byte 0x5C, a backslash.
pub const SCRIPTS: [Script; 9] = [
    Script {
        charset: "ISO_IR 100",
        name_bytes: b"Fant\xf4me^Thorax",
        name: "Fantôme^Thorax",
        indication: "Dyspnée, fièvre à 39 °C",
    },
    Script {
        charset: "ISO_IR 192",
        name_bytes: "Фантом^Грудь".as_bytes(),
        name: "Фантом^Грудь",
        indication: "Кашель; 咳 ≥ 3 weeks",
    },
    Script {
        charset: r"\ISO 2022 IR 87",
        name_bytes: b"Phantom^Chest=\x1b$BLO7?\x1b(B^\x1b$B6;\x1b(B",
        name: "Phantom^Chest=模型^胸",
        indication: "咳 3 weeks、本日",
    },
    Script {
        charset: r"ISO 2022 IR 13\ISO 2022 IR 87",
        name_bytes: b"\xd3\xb9\xb2=\x1b$BLO7?\x1b(J",
        name: "ﾓｹｲ=模型",
        indication: "ｾｷ咳ｾｷ CT",
    },
    Script {
        charset: r"\ISO 2022 IR 149",
        name_bytes: b"Phantom^Chest=\x1b$)C\xb8\xf0\xc7\xfc",
        name: "Phantom^Chest=모형",
        indication: "기침 3 weeks 발열",
    },
    Script {
        charset: "GB18030",
        name_bytes: b"\xc4\xa3\xd0\xcd^\x81\x5c",
        name: "模型^乗",
        indication: "咳嗽乗 3 weeks",
    },
    Script {
        charset: "ISO_IR 144",
        name_bytes: b"\xc4\xd0\xdd\xe2\xde\xdc",
        name: "Фантом",
        indication: "Кашель 3 недели",
    },
    Script {
        charset: r"ISO 2022 IR 100\ISO 2022 IR 126",
        name_bytes: b"Fant\xf4me",
        name: "Fantôme",
        indication: "é βήχας é βήχας",
    },
    Script {
        charset: "",
        name_bytes: b"Phantom",
        name: "Phantom",
        indication: r"Cough \ fever (3 weeks",
    },
];
