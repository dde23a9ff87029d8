//! Names are copied as bytes, and our own text is valid beside them.

use ctscribe::sr::{self, Kind};
use dicom_dictionary_std::tags;
use proptest::prelude::*;

use super::fixtures::{SCRIPTS, bytes, draft, holds, seeded, set};

/// An element with a 16-bit length, as Explicit VR Little Endian writes it.
fn element(tag_and_vr: &[u8; 6], value: &[u8]) -> Vec<u8> {
    let padding = &b" "[..value.len() % 2];
    [tag_and_vr, &((value.len() + padding.len()) as u16).to_le_bytes()[..], value, padding].concat()
}

#[test]
fn names_are_copied_byte_for_byte_under_their_character_set() {
    for script in &SCRIPTS {
        for kind in Kind::ALL {
            let header = &bytes(kind, &script.draft())[..4000];
            assert!(
                holds(header, &element(b"\x10\0\x10\0PN", script.name_bytes)),
                "{kind} {}",
                script.charset
            );
            let charset = element(b"\x08\0\x05\0CS", script.charset.as_bytes());
            assert_eq!(
                holds(header, &charset),
                !script.charset.is_empty(),
                "{kind} {}",
                script.charset
            );
        }
    }
}

#[test]
fn the_indication_survives_in_every_character_set() {
    for script in &SCRIPTS {
        let draft = script.draft();
        let text = sr::narrative_text(&bytes(Kind::Narrative, &draft)).unwrap();
        assert!(text.contains(script.indication), "{}: {text}", script.charset);
        assert_eq!(text, draft.report.to_string());
    }
}

#[test]
fn a_value_ends_in_the_sets_that_it_began_in() {
    assert!(holds(
        &bytes(Kind::Narrative, &SCRIPTS[2].draft()),
        b"\x1b$B31\x1b(B 3 weeks\x1b$B!\"K\\F|\x1b(B"
    ));
    assert!(holds(
        &bytes(Kind::Narrative, &SCRIPTS[7].draft()),
        b"\xe9 \x1b-F\xe2\xde\xf7\xe1\xf2\x1b-A"
    ));
}

#[test]
fn text_outside_the_character_set_is_withheld_whole() {
    for (charset, text) in [
        ("", "Fièvre"),
        ("NO SUCH SET", "Fièvre"),
        ("ISO_IR 100", "Cough 咳"),
        ("ISO_IR 100", "Cough €"),
        ("ISO_IR 13", "Cough ~3 weeks"),
        (r"\ISO 2022 IR 87", "Cough ①"),
        ("ISO_IR 192", "Cough \u{fffd}"),
    ] {
        let mut draft = draft();
        set(&mut draft, tags::SPECIFIC_CHARACTER_SET, charset.as_bytes());
        (draft.report.facts.indication, draft.report.facts.description) =
            (text.into(), text.into());
        let object = bytes(Kind::Narrative, &draft);
        assert!(holds(&object, b"The indication cannot be shown here"), "{charset}");
        assert!(holds(&object, b"Series 3: 261 slices"), "{charset}");
    }
}

#[test]
fn the_pdf_shows_a_name_exactly_or_not_at_all() {
    let pdf = |charset: &str, name: &[u8]| {
        let mut draft = draft();
        set(&mut draft, tags::SPECIFIC_CHARACTER_SET, charset.as_bytes());
        set(&mut draft, tags::PATIENT_NAME, name);
        bytes(Kind::Pdf, &draft)
    };
    assert!(holds(&pdf("", b"Phantom^Chest^Two^Dr"), b"Patient: Phantom, Dr Chest Two "));
    assert!(holds(&pdf(SCRIPTS[2].charset, SCRIPTS[2].name_bytes), b"Patient: Phantom, Chest "));
    for (charset, name) in [
        ("ISO_IR 192", "Фантом".as_bytes()),
        ("ISO_IR 192", "Phantom^Płuco".as_bytes()),
        ("ISO_IR 192", "=模型".as_bytes()),
        ("ISO_IR 192", b"Fant\xf4me"),
        ("ISO_IR 100", "Fantôme".as_bytes()),
        ("", b"\xc4\xd0\xdd\xe2\xde\xdc"),
        ("", b"\x1b$BLO7?\x1b(B"),
        ("NO SUCH SET", b"Fant\xf4me"),
        ("GB18030", SCRIPTS[5].name_bytes),
    ] {
        assert!(
            holds(&pdf(charset, name), b"Patient: (see the DICOM header) "),
            "{charset} {name:?}"
        );
    }
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn any_bytes_are_copied_and_any_text_is_kept_or_withheld(
        script in 0..SCRIPTS.len(),
        id in proptest::collection::vec(33_u8.., 1..64),
        indication in "[a-c~\\\\éλжｾ咳本기]{1,12}",
    ) {
        let mut draft = SCRIPTS[script].draft();
        set(&mut draft, tags::PATIENT_ID, &id);
        draft.report.facts.indication = indication.clone();
        let object = bytes(Kind::Narrative, &draft);
        prop_assert!(holds(&object, &element(b"\x10\0\x20\0LO", &id)));
        let text = sr::narrative_text(&object).unwrap();
        let shown = text.lines().nth(3).unwrap().trim();
        prop_assert!(shown == indication || shown.starts_with("The indication cannot be shown"), "{}", shown);
    }
}
