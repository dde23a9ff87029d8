//! What the headers say of the patient and the scan.

use ctscribe::series::{Facts, RawAttribute};
use dicom_core::Tag;
use dicom_dictionary_std::tags;

use super::images::*;

fn facts_with(attributes: &[(Tag, &str)]) -> Facts {
    let images = changed(|_, image| attributes.iter().for_each(|&(tag, it)| set(image, tag, it)));
    assemble(&images).unwrap().facts
}

/// The character set, a name in it, and the name. Python's codecs gave the bytes.
const NAMES: &[(&str, &[u8], &str)] = &[
    ("", b"Phantom^Chest", "Phantom^Chest"),
    ("ISO_IR 100", b"Fant\xF4me", "Fantôme"),
    ("ISO_IR 101", b"P\xB3uco", "Płuco"),
    ("ISO_IR 109", b"\xA6imero", "Ĥimero"),
    ("ISO_IR 110", b"Plau\xB9as^\xD3", "Plaušas^Ķ"),
    ("ISO_IR 144", b"\xC4\xD0\xDD\xE2\xDE\xDC", "Фантом"),
    ("ISO_IR 127", b"\xD4\xC8\xCD", "شبح"),
    ("ISO_IR 126", b"\xCF\xEC\xEF\xDF\xF9\xEC\xE1", "Ομοίωμα"),
    ("ISO_IR 138", b"\xE3\xEE\xE4", "דמה"),
    ("ISO_IR 148", b"G\xF6\xF0\xFCs", "Göğüs"),
    ("ISO_IR 203", b"C\xBDur", "Cœur"),
    ("ISO_IR 166", b"\xBB\xCD\xB4", "ปอด"),
    ("ISO_IR 13", b"\xD3\xB9\xB2", "ﾓｹｲ"),
    ("ISO_IR 192", b"P\xC5\x82uco=\xE6\xA8\xA1\xE5\x9E\x8B", "Płuco=模型"),
    ("GB18030", b"\xC4\xA3\xD0\xCD^\x81\x5C\x952\x826", "模型^乗𠀀"),
    ("GBK", b"\xC4\xA3\xD0\xCD^\x81\x5C", "模型^乗"),
    ("\\ISO 2022 IR 87", b"Mokei=\x1B$BLO7?\x1B(B^\x1B$BK\x5C\x1B(B", "Mokei=模型^本"),
    ("\\ISO 2022 IR 87\\ISO 2022 IR 159", b"\x1B$BLO7?\x1B(B^\x1B$(Dl?\x1B(B", "模型^鷗"),
    ("ISO-IR 144", b"\xC4\xD0\xDD\xE2\xDE\xDC", "Фантом"),
    ("", b"P\xC5\x82uco", "Płuco"),
    ("", b"Fant\xF4me", "Fantôme"),
    ("ISO 2022 IR 13\\ISO 2022 IR 87", b"\xD3\xB9\xB2=\x1B$BLO7?\x1B(J", "ﾓｹｲ=模型"),
    ("\\ISO 2022 IR 149", b"Mo=\x1B$)C\xB8\xF0\xC7\xFC", "Mo=모형"),
    ("\\ISO 2022 IR 58", b"Mo=\x1B$)A\xC4\xA3\xD0\xCD", "Mo=模型"),
    ("ISO 2022 IR 100\\ISO 2022 IR 144", b"\x1B-L\xC4\xD0\xDD\xE2\xDE\xDC^\xE9", "Фантом^é"),
];

#[test]
fn a_name_is_kept_as_bytes_and_decoded_for_display_in_every_character_set() {
    for &(character_set, bytes, name) in NAMES {
        // The writer would refuse some of the sets, so the element is put in afterwards.
        let mut value = character_set.as_bytes().to_vec();
        value.resize(value.len().next_multiple_of(2), b' ');
        let element = [b"\x08\0\x05\0CS", &(value.len() as u16).to_le_bytes()[..], &value].concat();
        let files = files(&changed(|_, image| set(image, tags::PATIENT_NAME, bytes)));
        let files = files.iter().map(|file| {
            let (meta, rest) = file.split_at(find(file, b"\x08\0\x08\0CS"));
            [meta, &element, rest].concat().into()
        });
        let source = ctscribe::series::assemble(files.collect()).unwrap().source;
        assert_eq!(source.text(tags::PATIENT_NAME).as_deref(), Some(name), "{character_set}");
        let padded = [bytes, &b" "[..bytes.len() % 2]].concat();
        assert!(source.attributes.contains(&RawAttribute { tag: (0x10, 0x10), bytes: padded }));
        assert!(source.attributes.contains(&RawAttribute { tag: (8, 5), bytes: value }));
    }
}

#[test]
fn case_and_empty_components_do_not_make_another_patient() {
    assert_small_phantom(read(&changed(|index, image| {
        set(image, tags::PATIENT_NAME, ["Phantom^Chest", "PHANTOM^CHEST^^^"][index % 2]);
    })));
}

#[test]
fn the_source_lists_its_images_from_inferior_to_superior() {
    let mut images = images(&small());
    let uid = |it: &Image| it.element(tags::SOP_INSTANCE_UID).unwrap().to_str().unwrap().into();
    let uids: Vec<String> = images.iter().map(uid).collect();
    images.reverse();
    let source = assemble(&images).unwrap().source;
    assert_eq!(Vec::from_iter(source.images.into_iter().map(|it| it.sop_instance_uid)), uids);
}

#[test]
fn age_comes_from_the_header_or_the_dates_and_dummies_are_unknown() {
    for (age, birth, years) in [
        ("063Y", "19750101", Some(63.0)),
        ("018M", "", Some(1.5)),
        ("", "20070101", Some(18.0)),
        ("000Y", "2007.01.02", Some(17.0)),
        ("", "20250101", None),
        ("", "19000101", None),
        ("", "", None),
    ] {
        let facts = facts_with(&[(tags::PATIENT_AGE, age), (tags::PATIENT_BIRTH_DATE, birth)]);
        assert_eq!(facts.age_years, years, "{age} {birth}");
    }
}

#[test]
fn contrast_is_any_agent_that_does_not_mean_none() {
    let agents = [("Iohexol 350", true), ("non-ionic", true), ("CONTRAST", true)];
    let none = [("", false), ("NONE", false), ("No contrast", false), ("n/a", false)];
    for (agent, contrast) in agents.into_iter().chain(none) {
        assert_eq!(
            facts_with(&[(tags::CONTRAST_BOLUS_AGENT, agent)]).contrast,
            contrast,
            "{agent}"
        );
    }
    assert!(facts_with(&[(tags::CONTRAST_BOLUS_VOLUME, "80")]).contrast);
    assert!(!facts_with(&[(tags::CONTRAST_BOLUS_VOLUME, "0.0")]).contrast);
    let mut object = enhanced(&images(&small()));
    let agent = item(&[(tags::CODE_MEANING, "Iohexol")]);
    set_items(&mut object, tags::CONTRAST_BOLUS_AGENT_SEQUENCE, vec![agent]);
    assert!(assemble(&[object]).unwrap().facts.contrast);
}

#[test]
fn only_our_own_phantom_is_a_phantom() {
    assert!(facts_with(&[]).phantom);
    assert!(!facts_with(&[(tags::MANUFACTURER, "Other")]).phantom);
    assert!(!facts_with(&[(tags::QUALITY_CONTROL_SUBJECT, "NO")]).phantom);
}

#[test]
fn the_indication_is_the_nearest_reason_that_is_filled() {
    let coded = |meaning| vec![item(&[(tags::CODE_MEANING, meaning)])];
    let request = |reason| item(&[(tags::REASON_FOR_THE_REQUESTED_PROCEDURE, reason)]);
    let mut coded_request = item(&[]);
    let codes = tags::REASON_FOR_REQUESTED_PROCEDURE_CODE_SEQUENCE;
    let mut code = item(&[]);
    set(&mut code, tags::CODE_MEANING, b"\xB6\xD0\xE0");
    set_items(&mut coded_request, codes, vec![code]);
    let mut object = enhanced(&images(&small()));
    set(&mut object, tags::SPECIFIC_CHARACTER_SET, "ISO_IR 144");
    set(&mut object, tags::ADDITIONAL_PATIENT_HISTORY, "Smoker");
    assert_eq!(assemble(&[object.clone()]).unwrap().facts.indication, "Smoker");
    for (tag, items, indication) in [
        (tags::ADMITTING_DIAGNOSES_CODE_SEQUENCE, coded("Sepsis"), "Sepsis"),
        (tags::REASON_FOR_VISIT_CODE_SEQUENCE, coded("Fall"), "Fall"),
        (tags::REASON_FOR_PERFORMED_PROCEDURE_CODE_SEQUENCE, coded("Pain"), "Pain"),
        (tags::REQUEST_ATTRIBUTES_SEQUENCE, vec![item(&[]), coded_request], "Жар"),
        (tags::REQUEST_ATTRIBUTES_SEQUENCE, ["A", "", "B", "A"].map(request).into(), "A; B"),
    ] {
        set_items(&mut object, tag, items);
        assert_eq!(assemble(&[object.clone()]).unwrap().facts.indication, indication);
    }
}

#[test]
fn the_readers_are_the_names_and_then_the_codes() {
    let mut person = item(&[]);
    let code = item(&[(tags::CODE_VALUE, "R17"), (tags::CODE_MEANING, "Second^Reader")]);
    set_items(&mut person, tags::PERSON_IDENTIFICATION_CODE_SEQUENCE, vec![code]);
    let mut object = enhanced(&images(&small()));
    set(&mut object, tags::NAME_OF_PHYSICIANS_READING_STUDY, "First^Reader\\^^\\Second^Reader");
    set_items(&mut object, tags::PHYSICIANS_READING_STUDY_IDENTIFICATION_SEQUENCE, vec![person]);
    assert_eq!(
        assemble(&[object]).unwrap().facts.readers,
        ["First^Reader", "Second^Reader", "R17"]
    );
}
