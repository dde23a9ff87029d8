//! The encoding around the values: headers, sequences, and damage.

use bytes::Bytes;
use ctscribe::outcome::Reason;
use ctscribe::series::{self, identify, same_image};
use dicom_dictionary_std::{tags, uids};
use proptest::prelude::*;
use proptest::sample::Index;

use super::images::*;
use super::syntaxes::fixtures;

const NATIVE: [&str; 3] =
    [uids::IMPLICIT_VR_LITTLE_ENDIAN, uids::EXPLICIT_VR_LITTLE_ENDIAN, "1.2.840.10008.1.2.2"];

fn each_file(syntax: &str, change: impl Fn(Bytes) -> Bytes) -> Vec<Bytes> {
    images(&small()).iter().map(|image| change(file_in(syntax, image))).collect()
}

#[test]
fn a_file_needs_no_preamble_and_no_meta_information() {
    for syntax in NATIVE {
        let bare = |file: Bytes| series::data_set(&file).unwrap().1;
        assert_small_phantom(read_files(each_file(syntax, |file| file)));
        assert_small_phantom(read_files(each_file(syntax, |file| file.slice(128..))));
        assert_small_phantom(read_files(each_file(syntax, |file| file.slice(132..))));
        let files = each_file(syntax, bare);
        assert_eq!(series::data_set(&files[0]).unwrap(), (syntax.to_owned(), files[0].clone()));
        assert_small_phantom(read_files(files));
    }
}

#[test]
fn an_implicit_data_set_may_be_labelled_explicit() {
    let explicit = small().files().remove(0);
    let meta = &explicit[..explicit.len() - series::data_set(&explicit).unwrap().1.len()];
    assert_small_phantom(read_files(each_file(NATIVE[0], |file| {
        [meta, &series::data_set(&file).unwrap().1].concat().into()
    })));
}

#[test]
fn a_private_sequence_is_passed_over_however_it_is_encoded() {
    let elements: [&[u8]; 2] = [b"\x53\x70\x01\x10\x04\0\0\0ABCD", b"\x53\x70\x01\x10LO\x04\0ABCD"];
    for (vr, element) in itertools::iproduct!([b"UN", b"SQ"], elements) {
        let sequence = [
            b"\x53\x70\x00\x10",
            &vr[..],
            b"\0\0\xFF\xFF\xFF\xFF\xFE\xFF\x00\xE0\xFF\xFF\xFF\xFF",
            element,
            b"\xFE\xFF\x0D\xE0\0\0\0\0\xFE\xFF\xDD\xE0\0\0\0\0",
        ];
        let files = each_file(NATIVE[1], |file| with_elements(&file, &sequence.concat()));
        assert_small_phantom(read_files(files));
    }
}

#[test]
fn an_icon_and_trailing_bytes_are_not_taken_for_the_image() {
    let mut icon = Image::new_empty();
    set_short(&mut icon, tags::ROWS, 2);
    set_words(&mut icon, [1; 4]);
    let images =
        changed(|_, image| set_items(image, tags::ICON_IMAGE_SEQUENCE, vec![icon.clone()]));
    let files = files(&images).into_iter().map(|file| [&file[..], &[0; 13]].concat().into());
    assert_small_phantom(read_files(files.collect()));
}

#[test]
fn a_file_cut_anywhere_is_unreadable() {
    let whole = small().files();
    for length in (0..whole[23].len()).step_by(3) {
        let mut files = whole.clone();
        files[23].truncate(length);
        assert_eq!(read_files(files).unwrap_err().reason, Reason::UnreadableInstance, "{length}");
    }
}

#[test]
fn the_start_of_a_file_identifies_it() {
    let file = small().files().remove(0);
    let identity = identify(&file[..find(&file, b"\x20\0\x10\0SH")]).unwrap();
    assert_eq!(
        (identity.study_uid, identity.series_uid),
        (small().study_uid(), small().series_uid())
    );
    assert_eq!(identity.patient_id, "PHANTOM-1");
}

#[test]
fn a_uid_is_safe_as_a_file_name() {
    let mut image = images(&small()).remove(0);
    for uid in ["", "..", "../1.2", "1.2/3", "1.2\\3", &"1".repeat(130)] {
        set(&mut image, tags::SERIES_INSTANCE_UID, uid);
        assert_eq!(
            identify(&file(&image)).unwrap_err().reason,
            Reason::UnreadableInstance,
            "{uid}"
        );
    }
}

#[test]
fn an_image_is_the_same_in_any_syntax_and_no_other_is() {
    let image = images(&small()).remove(0);
    assert!(NATIVE.iter().all(|syntax| same_image(&file(&image), &file_in(syntax, &image))));
    let changes: [fn(&mut Image); 3] = [
        |image| store(image, |hu| hu + 1025),
        |image| set(image, tags::RESCALE_INTERCEPT, "-1000"),
        |image| set(image, tags::IMAGE_POSITION_PATIENT, "0\\0\\0"),
    ];
    for change in changes {
        let mut other = image.clone();
        change(&mut other);
        assert!(!same_image(&file(&image), &file(&other)));
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn damage_gives_a_whole_volume_or_a_reason(
        fixture: Index,
        edits in prop::collection::vec(
            (any::<Index>(), prop_oneof![Just(0), Just(0xFF), b'0'..=b'9', any::<u8>()], 1_usize..5),
            1..4,
        ),
    ) {
        let mut file = fixture.get(fixtures()).1.to_vec();
        for (at, byte, count) in edits {
            let at = at.index(file.len());
            file[at..].iter_mut().take(count).for_each(|it| *it = byte);
        }
        if let Ok(identity) = identify(&file) {
            prop_assert!(identity.series_uid.starts_with(|first: char| first.is_ascii_alphanumeric()));
        }
        if let Ok(volume) = read_files(vec![file.into()]) {
            prop_assert_eq!(volume.hu.len(), volume.shape.iter().product::<usize>());
            prop_assert!(volume.spacing_mm.iter().all(|mm| mm.is_normal() && *mm > 0.0));
        }
    }
}
