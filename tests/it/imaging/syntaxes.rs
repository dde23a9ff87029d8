//! Every transfer syntax, as other toolkits write it. `tests/python/make_images.py` makes the files.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use bytes::Bytes;
use ctscribe::outcome::Reason;
use ctscribe::series::{self, TRANSFER_SYNTAXES, same_image};
use dicom_core::value::{PixelFragmentSequence, Value};
use dicom_core::{DataElement, VR};
use dicom_dictionary_std::{tags, uids};
use itertools::Itertools;

use super::images::*;

pub const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/images");

fn load(folder: &str) -> Vec<(String, Bytes)> {
    let paths = fs::read_dir(Path::new(FOLDER).join(folder)).unwrap().map(|it| it.unwrap().path());
    let name = |path: &Path| path.file_stem().unwrap().to_str().unwrap().to_owned();
    paths.sorted().map(|path| (name(&path), fs::read(path).unwrap().into())).collect()
}

/// One Enhanced CT object of eight frames, by the name of its encoding.
pub fn fixtures() -> &'static [(String, Bytes)] {
    static FIXTURES: LazyLock<Vec<(String, Bytes)>> = LazyLock::new(|| load("lossless"));
    &FIXTURES
}

pub fn fixture(name: &str) -> Bytes {
    fixtures().iter().find(|fixture| fixture.0 == name).unwrap().1.clone()
}

/// A compressed file with other fragments.
fn with_fragments(file: &Bytes, change: impl Fn(&[Vec<u8>]) -> Vec<Vec<u8>>) -> Bytes {
    let mut image = dicom_object::from_reader(&file[128..]).unwrap().into_inner();
    let fragments = change(image.element(tags::PIXEL_DATA).unwrap().fragments().unwrap());
    let pixels = Value::from(PixelFragmentSequence::new_fragments(fragments));
    image.put(DataElement::new(tags::PIXEL_DATA, VR::OB, pixels));
    file_in(&series::data_set(file).unwrap().0, &image)
}

/// RLE whose first segment is one run, far short of the frame. dicom-rs indexes past its end.
pub fn file_that_panics_its_decoder() -> Bytes {
    let mut frame = [2, 64, 66].map(u32::to_le_bytes).concat();
    frame.resize(64, 0);
    frame.extend([0xFE, 1, 0xFE, 1]);
    with_fragments(&fixture("rle-dcmtk"), |frames| vec![frame.clone(); frames.len()])
}

#[test]
fn every_syntax_that_is_offered_decodes_exactly() {
    let hu: Vec<i16> =
        bytemuck::pod_collect_to_vec(&fs::read(Path::new(FOLDER).join("hu.i16")).unwrap());
    let mut syntaxes = BTreeSet::new();
    for (name, file) in fixtures() {
        let volume = read_files(vec![file.clone()]).unwrap_or_else(|why| panic!("{name}: {why}"));
        assert!(volume.hu == hu, "{name}");
        assert!(same_image(file, &fixture("explicit")), "{name}");
        syntaxes.insert(series::data_set(file).unwrap().0);
    }
    assert_eq!(syntaxes, TRANSFER_SYNTAXES.iter().map(|&uid| uid.to_owned()).collect());
}

#[test]
fn lossy_pixels_are_refused_even_under_a_lossless_label() {
    let files = load("lossy");
    assert_eq!(files.len(), 3);
    for (name, file) in files {
        let declined = read_files(vec![file]).unwrap_err();
        assert_eq!(declined.detail, "a compressed image is not lossless", "{name}");
    }
    let lossy = file_in(uids::JPEG_BASELINE8_BIT, &enhanced(&images(&small())));
    assert_eq!(read_files(vec![lossy]).unwrap_err().reason, Reason::UnreadableInstance);
}

fn compressed() -> impl Iterator<Item = &'static (String, Bytes)> {
    fixtures().iter().filter(|(name, _)| name.contains("jpeg") || name.contains("rle"))
}

#[test]
fn a_frame_may_come_in_several_fragments() {
    for (name, file) in compressed().filter(|(name, _)| !name.contains("rle")) {
        let split = with_fragments(file, |frames| {
            frames.iter().flat_map(|frame| frame.chunks(100).map(<[u8]>::to_vec)).collect()
        });
        assert!(same_image(file, &split), "{name}");
    }
}

#[test]
fn a_stream_that_ends_early_is_never_filled_in() {
    for ((name, file), has_end_marker) in compressed().cartesian_product([false, true]) {
        let cut = with_fragments(file, |frames| {
            let mut frames = frames.to_vec();
            let length = frames[5].len() - 40;
            frames[5].truncate(length);
            frames[5].extend([0xFF, 0xD9].iter().filter(|_| has_end_marker));
            frames
        });
        let reason = read_files(vec![cut]).err().map(|declined| declined.reason);
        assert_eq!(reason, Some(Reason::UnreadableInstance), "{name}");
    }
}

#[test]
fn a_stream_must_have_the_size_that_the_header_states() {
    for (name, file) in compressed() {
        // RLE states no size, so only a shortfall shows.
        for rows in [24, 6].into_iter().take(if name.contains("rle") { 1 } else { 2 }) {
            let mut file = file.to_vec();
            let at = find(&file, b"\x28\0\x10\0US") + 8;
            file[at] = rows;
            let reason = read_files(vec![file.into()]).err().map(|declined| declined.reason);
            assert_eq!(reason, Some(Reason::UnreadableInstance), "{name} with {rows} rows");
        }
    }
}

#[test]
fn jpeg_2000_cannot_claim_more_packets_than_it_has_bytes() {
    let file = with_fragments(&fixture("jpeg-2000-gdcm"), |frames| {
        let mut frames = frames.to_vec();
        let layers = find(&frames[0], b"\xFF\x52") + 6;
        frames[0][layers] = 0xFF;
        frames
    });
    assert_eq!(read_files(vec![file]).unwrap_err().detail, "a compressed image is damaged");
}
