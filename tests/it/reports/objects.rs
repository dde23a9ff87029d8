//! Headers, UIDs and refusals.

use std::collections::HashSet;

use ctscribe::label::Label;
use ctscribe::series::Source;
use ctscribe::sr::{self, Error, Kind, Stamp};
use dicom_core::Tag;
use dicom_dictionary_std::{tags, uids};
use dicom_object::InMemDicomObject;
use proptest::prelude::*;
use uuid::Uuid;

use super::fixtures::{
    assessed, bytes, draft, draft_of, holds, images, parse, second_stamp, seeded, set, stamp,
};

const REPORTS: [Kind; 3] = [Kind::Narrative, Kind::BasicText, Kind::Measurements];

fn text(object: &InMemDicomObject, tag: Tag) -> String {
    object.element(tag).unwrap().to_str().unwrap().into_owned()
}

fn items(object: &InMemDicomObject, tag: Tag) -> &[InMemDicomObject] {
    object.element(tag).unwrap().items().unwrap()
}

#[test]
fn each_object_is_a_marked_draft_in_its_own_series_of_the_study() {
    let mut seen = HashSet::new();
    for kind in Kind::ALL {
        let encoded = sr::encode(kind, &draft(), &stamp()).unwrap();
        let object = parse(&encoded.bytes);
        assert_eq!(object.meta().transfer_syntax(), uids::EXPLICIT_VR_LITTLE_ENDIAN);
        assert_eq!(object.meta().media_storage_sop_instance_uid(), encoded.sop_instance_uid);
        assert_eq!(text(&object, tags::SOP_CLASS_UID), encoded.sop_class_uid);
        assert_eq!(text(&object, tags::SOP_INSTANCE_UID), encoded.sop_instance_uid);
        assert_eq!(text(&object, tags::SERIES_INSTANCE_UID), encoded.series_uid);
        assert_eq!(text(&object, tags::STUDY_INSTANCE_UID), draft().source.study_uid);
        assert_eq!(text(&object, tags::PATIENT_WEIGHT), "70.50");
        assert!(text(&object, tags::SERIES_DESCRIPTION).starts_with("AI draft, not reviewed"));
        let model = &items(&object, tags::CONTRIBUTING_EQUIPMENT_SEQUENCE)[0];
        assert_eq!(text(model, tags::MANUFACTURER_MODEL_NAME), "test-model");
        assert!(seen.insert(encoded.sop_instance_uid) && seen.insert(encoded.series_uid));
        if REPORTS.contains(&kind) {
            assert_eq!(text(&object, tags::VERIFICATION_FLAG), "UNVERIFIED");
            assert_eq!(text(&object, tags::PRELIMINARY_FLAG), "PRELIMINARY");
        }
    }
}

#[test]
fn missing_attributes_are_written_empty_and_unlisted_ones_are_left_out() {
    let mut draft = draft();
    draft.source.attributes.clear();
    set(&mut draft, tags::BODY_PART_EXAMINED, b"CHEST ");
    for kind in Kind::ALL {
        let object = parse(&bytes(kind, &draft));
        for tag in [tags::PATIENT_NAME, tags::PATIENT_ID, tags::STUDY_DATE, tags::ACCESSION_NUMBER]
        {
            assert_eq!(text(&object, tag), "");
        }
        assert!(
            object.get(tags::BODY_PART_EXAMINED).is_none()
                && object.get(tags::PATIENT_AGE).is_none()
        );
    }
}

#[test]
fn times_are_in_the_zone_of_the_source_if_it_has_one() {
    for (zone, date, time) in [("", "20260304", "233005"), ("+0900 ", "20260305", "073005")] {
        let mut draft = draft();
        set(&mut draft, tags::TIMEZONE_OFFSET_FROM_UTC, zone.as_bytes());
        let object = parse(&bytes(Kind::Narrative, &draft));
        assert_eq!(
            [text(&object, tags::CONTENT_DATE), text(&object, tags::CONTENT_TIME)],
            [date, time]
        );
    }
}

#[test]
fn every_image_is_evidence_once() {
    let mut draft = draft();
    draft.source.images = [images(2000), images(3)].concat();
    for kind in REPORTS {
        let object = parse(&bytes(kind, &draft));
        let study = &items(&object, tags::CURRENT_REQUESTED_PROCEDURE_EVIDENCE_SEQUENCE)[0];
        let series = &items(study, tags::REFERENCED_SERIES_SEQUENCE)[0];
        assert_eq!(text(series, tags::SERIES_INSTANCE_UID), draft.source.series_uid);
        let listed = items(series, tags::REFERENCED_SOP_SEQUENCE).iter();
        let listed = listed.map(|image| text(image, tags::REFERENCED_SOP_INSTANCE_UID));
        assert!(listed.eq(images(2000).into_iter().map(|image| image.sop_instance_uid)));
    }
}

#[test]
fn a_superseding_report_names_its_predecessor() {
    for kind in Kind::ALL {
        let first = sr::encode(kind, &draft(), &stamp()).unwrap();
        let second = sr::encode(kind, &draft(), &second_stamp()).unwrap();
        assert_ne!(first.sop_instance_uid, second.sop_instance_uid);
        assert!(parse(&first.bytes).get(tags::PREDECESSOR_DOCUMENTS_SEQUENCE).is_none());
        let object = parse(&second.bytes);
        let named = if kind == Kind::Picture {
            &items(&object, tags::REFERENCED_IMAGE_SEQUENCE)[0]
        } else {
            assert!(
                holds(&second.bytes, b"replaces an earlier one")
                    && !holds(&first.bytes, b"replaces")
            );
            let study = &items(&object, tags::PREDECESSOR_DOCUMENTS_SEQUENCE)[0];
            let series = &items(study, tags::REFERENCED_SERIES_SEQUENCE)[0];
            assert_eq!(text(series, tags::SERIES_INSTANCE_UID), first.series_uid);
            &items(series, tags::REFERENCED_SOP_SEQUENCE)[0]
        };
        assert_eq!(text(named, tags::REFERENCED_SOP_INSTANCE_UID), first.sop_instance_uid);
    }
}

#[test]
fn what_cannot_be_written_is_refused_by_name() {
    let mut draft = draft();
    for value in [f64::NAN, f64::INFINITY, 1e20] {
        draft.report.measurements.mean_hu = value;
        assert!(matches!(
            sr::encode(Kind::Measurements, &draft, &stamp()),
            Err(Error::WriteNumber(_))
        ));
    }
    set(&mut draft, tags::PATIENT_ID, &[b'x'; 0xffff]);
    assert!(matches!(
        sr::encode(Kind::Narrative, &draft, &stamp()),
        Err(Error::CopyAttribute(tags::PATIENT_ID))
    ));
    draft.source = Source::default();
    for kind in Kind::ALL {
        assert!(matches!(sr::encode(kind, &draft, &stamp()), Err(Error::NoSource)));
    }
}

#[test]
fn the_picture_shows_the_impression_and_nothing_of_the_patient() {
    let pixels = |draft| {
        parse(&bytes(Kind::Picture, &draft))
            .element(tags::PIXEL_DATA)
            .unwrap()
            .to_bytes()
            .unwrap()
            .into_owned()
    };
    let mut other = draft();
    other.source.attributes.clear();
    (other.report.facts.indication, other.report.facts.description) =
        ("Other".into(), "Other".into());
    assert!(pixels(other) == pixels(draft()));
    assert!(pixels(draft_of(assessed(&[Label::Emphysema], &[]))) != pixels(draft()));
    // It grows rather than lose a line.
    assert!(pixels(draft_of(assessed(&Label::ALL, &[]))).len() > pixels(draft()).len());
}

#[test]
fn kinds_have_stable_names() {
    let names = Kind::ALL.map(|kind| kind.to_string());
    assert_eq!(names, ["narrative", "basic-text", "measurements", "picture", "pdf"]);
    assert_eq!(names.map(|name| name.parse::<Kind>().unwrap()), Kind::ALL);
    assert!("html".parse::<Kind>().unwrap_err().to_string().contains("basic-text"));
}

/// Archives hold these, and a later version must name them as predecessors and know them as ours.
#[test]
fn uids_never_change() {
    let encoded = sr::encode(Kind::Narrative, &draft(), &stamp()).unwrap();
    assert_eq!(encoded.sop_instance_uid, "2.25.292140817909886602830260568028606750597");
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn our_uids_are_told_from_all_others(id: u128, bit in 0..128) {
        let stamp = Stamp { id: Uuid::from_u128(id), ..stamp() };
        let uid = sr::encode(Kind::BasicText, &draft(), &stamp).unwrap().sop_instance_uid;
        prop_assert!(sr::is_ours(&uid) && sr::is_ours(&(uid.clone() + "\0")));
        let number: u128 = uid["2.25.".len()..].parse().unwrap();
        for other in [
            format!("2.25.{}", number ^ (1_u128 << bit)),
            format!("2.25.{id}"),
            format!("2.25.0{number}"),
            format!("1.2.{number}"),
            format!("{uid}.1"),
            String::new(),
        ] {
            prop_assert!(!sr::is_ours(&other), "{}", other);
        }
    }
}
