//! Stored values become HU.

use ctscribe::outcome::Reason;
use ctscribe::series::{AIR_HU, nearest_hu};
use dicom_dictionary_std::tags;
use proptest::prelude::*;

use super::images::*;

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn only_the_stored_bits_count(
        stored in 12_u16..=16,
        below in 0_u16..=4,
        signed: bool,
        other_bits: u16,
    ) {
        let below = below.min(16 - stored);
        let mask = ((1 << stored) - 1) << below;
        let intercept = if signed { 0 } else { -1024 };
        assert_small_phantom(read(&changed(|_, image| {
            store(image, |hu| (hu - intercept) << below & mask | i32::from(other_bits) & !mask);
            set_short(image, tags::BITS_STORED, stored);
            set_short(image, tags::HIGH_BIT, stored + below - 1);
            set_short(image, tags::PIXEL_REPRESENTATION, signed.into());
            set(image, tags::RESCALE_INTERCEPT, intercept.to_string());
        })));
    }

    #[test]
    fn rounding_is_to_the_nearest_and_saturates(value in -70_000.0_f32..70_000.0, half in -99..99) {
        for value in [value, half as f32 + 0.5] {
            prop_assert_eq!(nearest_hu(value), value.round_ties_even() as i16);
        }
    }
}

#[test]
fn each_slice_and_each_frame_has_its_own_rescale() {
    let images = changed(|index, image| {
        let (intercept, per_hu) = (-20_000 + 100 * index as i32, [2, 3, 1][index % 3]);
        store(image, |hu| (hu - intercept) * per_hu);
        set(image, tags::RESCALE_INTERCEPT, intercept.to_string());
        set_numbers(image, tags::RESCALE_SLOPE, &[1.0 / f64::from(per_hu)]);
    });
    assert_small_phantom(read(&images));
    assert_small_phantom(read(&[enhanced(&images)]));
}

#[test]
fn a_slope_may_be_negative() {
    assert_small_phantom(read(&changed(|_, image| {
        store(image, |hu| 3071 - hu);
        set(image, tags::RESCALE_INTERCEPT, "3071");
        set(image, tags::RESCALE_SLOPE, "-1");
    })));
}

#[test]
fn metal_saturates_and_does_not_wrap() {
    for (signed, word, intercept) in [(0, 0xFFFF, "-1024"), (1, 0x7FFF, "1024")] {
        let images = changed(|_, image| {
            store(image, |_| word);
            set_short(image, tags::PIXEL_REPRESENTATION, signed);
            set(image, tags::RESCALE_INTERCEPT, intercept);
        });
        assert!(read(&images).unwrap().hu.iter().all(|&hu| hu == i16::MAX));
    }
}

#[test]
fn numbers_are_read_however_they_are_spelt() {
    let spellings = [
        (" -1024 ", " 15 \\ 15 "),
        ("-1024.", "+15.\\+15.0"),
        ("-1.024E+03", "1.5e1\\.15E2"),
        ("-1024,0", "15,0\\15,00"),
        ("-001024\0", "15\0\\15\\"),
        ("-1024.000000000000000000", "15.000000000000000001\\15"),
    ];
    for (intercept, spacing) in spellings {
        assert_small_phantom(read(&changed(|_, image| {
            set(image, tags::RESCALE_INTERCEPT, intercept);
            set(image, tags::PIXEL_SPACING, spacing);
        })));
    }
}

#[test]
fn bright_padding_becomes_air_and_dark_padding_stays() {
    // Pixel Representation, the padding value and its range limit, a padded pixel, and its HU.
    let cases = [
        (0, 63_536, None, 63_536, AIR_HU),
        (0, 4095, None, 4095, AIR_HU),
        (0, 60_000, Some(65_535), 61_234, AIR_HU),
        (0, 65_535, Some(60_000), 61_234, AIR_HU),
        (1, 32_767, None, 32_767, AIR_HU),
        (1, -2000, None, -2000, -3024),
        (1, -2000, Some(-1500), -1600, -2624),
        (0, 60_000, Some(61_000), 3000, 1976),
    ];
    for (signed, value, limit, pixel, hu) in cases {
        let is_padded = |index: usize| index.is_multiple_of(50);
        let images = changed(|_, image| {
            let words = words(image).into_iter().enumerate();
            set_words(image, words.map(|(at, it)| if is_padded(at) { pixel as u16 } else { it }));
            set_short(image, tags::PIXEL_REPRESENTATION, signed);
            set_short(image, tags::PIXEL_PADDING_VALUE, value as u16);
            if let Some(limit) = limit {
                set_short(image, tags::PIXEL_PADDING_RANGE_LIMIT, limit as u16);
            }
        });
        let mut expected = small().volume();
        for slice in expected.hu.chunks_mut(24 * 24) {
            slice.iter_mut().step_by(50).for_each(|padded| *padded = hu);
        }
        assert_same(&read(&images).unwrap(), &expected);
    }
}

#[test]
fn a_padding_value_of_water_spares_the_patient() {
    let row = |ends: i16| [vec![ends; 3], vec![-990, 0, 40], vec![0; 15], vec![-990, ends, ends]];
    let images = changed(|_, image| {
        set_words(image, row(0).concat().repeat(24).into_iter().map(|hu| hu as u16));
        set_short(image, tags::PIXEL_REPRESENTATION, 1);
        set_short(image, tags::PIXEL_PADDING_VALUE, 0);
        set(image, tags::RESCALE_INTERCEPT, "0");
    });
    assert_eq!(read(&images).unwrap().hu[..24], row(AIR_HU).concat());
}

#[test]
fn hounsfield_units_are_never_assumed() {
    let changes: [fn(&mut Image); 7] = [
        |image| assert!(image.remove_element(tags::RESCALE_INTERCEPT)),
        |image| assert!(image.remove_element(tags::RESCALE_SLOPE)),
        |image| set(image, tags::RESCALE_INTERCEPT, ""),
        |image| set(image, tags::RESCALE_INTERCEPT, "NaN"),
        |image| set(image, tags::RESCALE_SLOPE, "0"),
        |image| set(image, tags::RESCALE_TYPE, "MGML"),
        |image| {
            let table = item(&[(tags::MODALITY_LUT_TYPE, "HU")]);
            set_items(image, tags::MODALITY_LUT_SEQUENCE, vec![table]);
        },
    ];
    for change in changes {
        let mut images = images(&small());
        change(&mut images[9]);
        assert_eq!(reason(&images), Some(Reason::NoHounsfieldUnits));
    }
}

#[test]
fn an_unspecified_unit_is_hu_only_where_the_standard_says_so() {
    let declined = Some(Reason::NoHounsfieldUnits);
    for (image_type, multi_energy, outcome) in [
        ("ORIGINAL\\PRIMARY\\AXIAL", "NO", None),
        ("ORIGINAL\\PRIMARY\\AXIAL", "YES", declined),
        ("DERIVED\\SECONDARY\\AXIAL", "NO", declined),
    ] {
        let images = changed(|_, image| {
            set(image, tags::RESCALE_TYPE, "US");
            set(image, tags::IMAGE_TYPE, image_type);
            set(image, tags::MULTIENERGY_CT_ACQUISITION, multi_energy);
        });
        assert_eq!(reason(&images), outcome, "{image_type} {multi_energy}");
    }
}
