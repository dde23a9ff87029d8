//! Series that must be declined by name, beside their relatives that must not.

use ctscribe::lungs::Lungs;
use ctscribe::outcome::Reason::{self, *};
use ctscribe::phantom::Phantom;
use dicom_core::Tag;
use dicom_dictionary_std::{tags, uids};
use proptest::prelude::*;

use super::images::*;

fn place(image: &mut Image, z_mm: f64) {
    set_numbers(image, tags::IMAGE_POSITION_PATIENT, &[-172.5, -172.5, z_mm]);
}

/// Slices of one thickness and step, numbered in steps of `number_step`.
fn spaced(thickness_mm: f64, step_mm: f64, number_step: usize) -> Vec<Image> {
    changed(|index, image| {
        place(image, index as f64 * step_mm);
        set_numbers(image, tags::SLICE_THICKNESS, &[thickness_mm]);
        set(image, tags::INSTANCE_NUMBER, (index * number_step).to_string());
    })
}

/// Twelve slices of 2 mm, then twelve of 4 mm.
fn two_parts() -> Vec<Image> {
    changed(|index, image| {
        place(image, 2.0 * (index + index.saturating_sub(11)) as f64);
        set(image, tags::SLICE_THICKNESS, if index < 12 { "2" } else { "4" });
    })
}

fn reason_with(tag: Tag, value: &str) -> Option<Reason> {
    reason(&changed(|_, image| set(image, tag, value)))
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn any_slices_lost_from_the_inside_are_a_gap(
        lost in prop::collection::btree_set(1_usize..23, 1..10),
        step_mm in 0.3..5.0,
        (is_renumbered, is_enhanced) in any::<(bool, bool)>(),
    ) {
        // Renumbered, every second slice of a long stretch would be a scan with gaps of its own.
        let is_renumbered = is_renumbered && lost.len() < 4;
        let mut images = spaced(step_mm, step_mm, 1);
        for &index in lost.iter().rev() {
            images.remove(index);
        }
        for (index, image) in images.iter_mut().enumerate().filter(|_| is_renumbered) {
            set(image, tags::INSTANCE_NUMBER, index.to_string());
        }
        let images = if is_enhanced { vec![enhanced(&images)] } else { images };
        prop_assert_eq!(reason(&images), Some(MissingSlices));
    }
}

#[test]
fn a_step_may_change_but_neither_part_may_lose_a_slice() {
    let facts = assemble(&two_parts()).unwrap().facts;
    assert_eq!((facts.slices, facts.slice_spacing_mm, facts.slice_thickness_mm), (24, 4.0, 4.0));
    for lost in 1..23 {
        let mut images = two_parts();
        images.remove(lost);
        assert_eq!(reason(&images), Some(MissingSlices), "without slice {lost}");
    }
}

#[test]
fn every_second_slice_lost_is_told_from_a_scan_with_gaps() {
    assert_eq!(reason(&spaced(1.25, 2.5, 2)), Some(MissingSlices));
    assert_eq!(reason(&spaced(1.25, 2.5, 1)), None);
    assert_eq!(reason(&spaced(1.25, 2.5, 10)), None);
    assert_eq!(reason(&spaced(2.5, 2.5, 2)), None);
    let mut images = images(&small());
    for index in [11, 9, 7, 5, 3, 1] {
        images.remove(index);
    }
    assert_eq!(reason(&images), Some(MissingSlices));
}

#[test]
fn five_millimetres_is_the_limit_for_thickness_and_step() {
    assert_eq!(reason(&spaced(5.00001, 5.0, 1)), None);
    assert_eq!(reason(&spaced(6.0, 3.0, 1)), Some(SlicesTooThick));
    assert_eq!(reason(&spaced(1.0, 10.0, 1)), Some(SlicesTooThick));
    assert_eq!(reason(&spaced(2.5, 7.5, 3)), Some(SlicesTooThick));
}

#[test]
fn a_transfer_cut_short_is_a_volume_but_not_a_whole_chest() {
    let volume = read_files(Phantom::default().files().split_off(26)).unwrap();
    assert_eq!(Lungs::find(&volume).unwrap_err().reason, ChestIncomplete);
}

#[test]
fn a_repeated_image_counts_once() {
    let mut images = images(&small());
    images.extend([images[3].clone(), twin(&images[12], 1)]);
    assert_small_phantom(read(&images));
    assert_eq!(assemble(&images).unwrap().source.images.len(), 24);
}

#[test]
fn different_images_at_one_position_are_inconsistent() {
    let mut images = images(&small());
    let mut other = twin(&images[12], 1);
    store(&mut other, |hu| hu + 1025);
    images.push(other);
    assert_eq!(reason(&images), Some(InconsistentSeries));
    assert_eq!(reason(&[enhanced(&images)]), Some(InconsistentSeries));
}

#[test]
fn one_slice_that_disagrees_makes_the_series_inconsistent() {
    for (tag, value) in [
        (tags::PATIENT_ID, "PHANTOM-2"),
        (tags::PATIENT_NAME, "Phantom^Other"),
        (tags::PATIENT_BIRTH_DATE, "19800101"),
        (tags::STUDY_INSTANCE_UID, "2.25.1"),
        (tags::SERIES_INSTANCE_UID, "2.25.1"),
        (tags::FRAME_OF_REFERENCE_UID, "2.25.1"),
        (tags::PIXEL_SPACING, "14\\14"),
        (tags::IMAGE_ORIENTATION_PATIENT, "-1\\0\\0\\0\\-1\\0"),
    ] {
        let mut images = images(&small());
        set(&mut images[20], tag, value);
        let declined = read(&images).unwrap_err();
        assert_eq!(declined.reason, InconsistentSeries, "{tag}");
        assert!(!declined.detail.contains(value), "{declined}");
    }
    let mut images = images(&small());
    set_short(&mut images[20], tags::ROWS, 12);
    set_words(&mut images[20], [0; 12 * 24]);
    assert_eq!(reason(&images), Some(InconsistentSeries));
}

#[test]
fn acquisitions_may_follow_each_other_but_not_alternate() {
    let acquired = |number: fn(usize) -> usize| {
        changed(|index, image| {
            set(image, tags::ACQUISITION_NUMBER, number(index).to_string());
            set(image, tags::X_RAY_TUBE_CURRENT, (80 + index).to_string());
        })
    };
    assert_small_phantom(read(&acquired(|index| index / 4)));
    assert_small_phantom(read(&acquired(|index| index)));
    assert_eq!(reason(&acquired(|index| index % 2)), Some(InconsistentSeries));
}

#[test]
fn pictures_among_the_slices_are_set_aside() {
    let pictures: [fn(&mut Image); 5] = [
        |image| assert!(image.remove_element(tags::IMAGE_POSITION_PATIENT)),
        |image| set(image, tags::IMAGE_TYPE, "ORIGINAL\\PRIMARY\\LOCALIZER"),
        |image| set(image, tags::IMAGE_ORIENTATION_PATIENT, "1\\0\\0\\0\\0\\-1"),
        |image| set(image, tags::SOP_CLASS_UID, uids::SECONDARY_CAPTURE_IMAGE_STORAGE),
        |image| set_short(image, tags::SAMPLES_PER_PIXEL, 3),
    ];
    for make_picture in pictures {
        let mut images = images(&small());
        let mut picture = twin(&images[0], 1);
        set_words(&mut picture, [0; 10]);
        make_picture(&mut picture);
        images.insert(0, picture);
        assert_small_phantom(read(&images));
    }
}

#[test]
fn what_is_no_axial_ct_volume_is_named() {
    for (tag, value, expected) in [
        (tags::MODALITY, "MR", NotCt),
        (tags::SOP_CLASS_UID, uids::MR_IMAGE_STORAGE, NotCt),
        (tags::SOP_CLASS_UID, uids::SECONDARY_CAPTURE_IMAGE_STORAGE, NotAVolume),
        (tags::IMAGE_TYPE, "ORIGINAL\\PRIMARY\\LOCALIZER", NotAVolume),
        (tags::IMAGE_TYPE, "DERIVED\\PRIMARY\\AXIAL\\CT_SOM5 MIP", NotAVolume),
        (tags::PIXEL_SPACING, "0\\0", NotAVolume),
        (tags::IMAGE_ORIENTATION_PATIENT, "1\\0\\0\\1\\0\\0", NotAVolume),
        (tags::IMAGE_ORIENTATION_PATIENT, "1\\0\\0\\0\\0\\-1", NotAxial),
        (tags::IMAGE_ORIENTATION_PATIENT, "0\\1\\0\\0\\0\\-1", NotAxial),
    ] {
        assert_eq!(reason_with(tag, value), Some(expected), "{value}");
    }
    assert_eq!(reason(&images(&small())[..7]), Some(NotAVolume));
    assert_eq!(reason(&[]), Some(NotAVolume));
}

#[test]
fn pixels_must_match_what_the_header_says_of_them() {
    for (tag, value) in [(tags::BITS_ALLOCATED, 8), (tags::BITS_STORED, 0), (tags::ROWS, 25)] {
        let images = changed(|_, image| set_short(image, tag, value));
        assert_eq!(reason(&images), Some(UnreadableInstance), "{tag}");
    }
    let mut object = enhanced(&images(&small()));
    set(&mut object, tags::NUMBER_OF_FRAMES, "23");
    assert_eq!(reason(&[object]), Some(UnreadableInstance));
}
