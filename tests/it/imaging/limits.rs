//! Input past a limit is refused without the memory that it asks for.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Output};

use bytes::Bytes;
use ctscribe::outcome::Reason;
use ctscribe::phantom::Phantom;
use ctscribe::series;
use ctscribe::series::limits::{MAX_DEPTH, MAX_ELEMENTS, MAX_FRAMES};
use dicom_core::value::PixelFragmentSequence;
use dicom_core::{DataElement, VR};
use dicom_dictionary_std::{tags, uids};
use flate2::Compression;
use flate2::write::DeflateEncoder;
use serde_json::Value;

use super::images::*;
use super::syntaxes::{file_that_panics_its_decoder, fixture};

/// Runs `ctscribe report` with 256 MB of memory, and gives each series' reason and detail.
fn outcomes_under_cap(path: &Path) -> Vec<(Option<Reason>, String)> {
    let Output { status, stdout, stderr } = Command::new("sh")
        .args(["-c", r#"ulimit -d 262144 && exec "$0" report --json "$1""#])
        .args([Path::new(env!("CARGO_BIN_EXE_ctscribe")), path])
        // Thread stacks count towards the cap.
        .env("RAYON_NUM_THREADS", "2")
        .output()
        .unwrap();
    assert!(status.success(), "{status}: {}", String::from_utf8_lossy(&stderr));
    let lines = serde_json::Deserializer::from_slice(&stdout).into_iter::<Value>().flatten();
    let outcome = |line: Value| {
        (serde_json::from_value(line["reason"].clone()).unwrap(), line["detail"].to_string())
    };
    lines.map(outcome).collect()
}

#[track_caller]
fn assert_refused(file: Bytes, reason: Reason, detail: &str) {
    let outcomes = outcomes_under_cap(folder(&[file]).path());
    let is_right =
        matches!(&outcomes[..], [one] if one.0 == Some(reason) && one.1.contains(detail));
    assert!(is_right, "{outcomes:?}");
}

fn nested(file: &[u8], depth: usize) -> Bytes {
    let open = b"\x53\x70\x00\x10SQ\0\0\xFF\xFF\xFF\xFF\xFE\xFF\x00\xE0\xFF\xFF\xFF\xFF";
    let close = b"\xFE\xFF\x0D\xE0\0\0\0\0\xFE\xFF\xDD\xE0\0\0\0\0";
    with_elements(file, &[open.repeat(depth), close.repeat(depth)].concat())
}

fn one_object() -> Image {
    enhanced(&images(&small()))
}

#[test]
fn sequences_nest_as_deep_as_stated_and_no_deeper() {
    let file = file(&one_object());
    assert_small_phantom(read_files(vec![nested(&file, MAX_DEPTH)]));
    assert_refused(nested(&file, MAX_DEPTH + 1), Reason::TooLarge, "nested");
    assert_refused(nested(&file, 200_000), Reason::TooLarge, "nested");
}

#[test]
fn a_declared_length_is_not_allocated() {
    let file = with_elements(&file(&one_object()), b"\x53\x70\x00\x10OB\0\0\xF0\xFF\xFF\xFF");
    assert_refused(file, Reason::UnreadableInstance, "ends inside");
}

#[test]
fn counts_past_their_limits_are_too_large() {
    let elements = b"\x53\x70\x00\x10LO\0\0".repeat(MAX_ELEMENTS);
    assert_refused(with_elements(&file(&one_object()), &elements), Reason::TooLarge, "elements");
    for (frames, side, detail) in [(24, 65_535, "rows"), (i32::MAX, 24, "frames")] {
        let mut object = one_object();
        set(&mut object, tags::NUMBER_OF_FRAMES, frames.to_string());
        set_short(&mut object, tags::ROWS, side);
        set_short(&mut object, tags::COLUMNS, side);
        assert_refused(file(&object), Reason::TooLarge, detail);
    }
    let files = vec![small().files().remove(0); MAX_FRAMES + 1];
    assert_eq!(series::assemble(files).unwrap_err().reason, Reason::TooLarge);
}

#[test]
fn small_files_cannot_claim_a_volume_past_the_limit_or_the_memory() {
    let claim = |frames: usize| {
        let mut object = enhanced(&images(&Phantom { slices: frames, ..small() }));
        set_short(&mut object, tags::ROWS, 2048);
        set_short(&mut object, tags::COLUMNS, 2048);
        let fragments = PixelFragmentSequence::new_fragments(vec![vec![0; 2]; frames]);
        object.put(DataElement::new(tags::PIXEL_DATA, VR::OB, fragments));
        file_in(uids::RLE_LOSSLESS, &object)
    };
    assert_refused(claim(257), Reason::TooLarge, "more than");
    assert_refused(claim(256), Reason::TooLarge, "no memory");
}

#[test]
fn a_deflated_file_is_not_inflated_past_its_image_size() {
    let deflated = fixture("deflated-dcmtk");
    let meta = &deflated[..deflated.len() - series::data_set(&deflated).unwrap().1.len()];
    let mut encoder = DeflateEncoder::new(meta.to_vec(), Compression::fast());
    encoder.write_all(&series::data_set(&fixture("explicit")).unwrap().1).unwrap();
    (0..400).for_each(|_| encoder.write_all(&[0; 1 << 20]).unwrap());
    let file = Bytes::from(encoder.finish().unwrap());
    assert!(read_files(vec![file.clone()]).unwrap_err().detail.contains("of this image size"));
    assert_refused(file, Reason::TooLarge, "");
}

#[test]
fn a_nifti_header_cannot_claim_what_the_file_lacks() {
    let folder = folder(&[]);
    let path = folder.path().join("scan.nii");
    for (side, reason) in [(1000_u16, Reason::UnreadableInstance), (30_000, Reason::TooLarge)] {
        small().volume().write_nifti(&path).unwrap();
        let mut file = std::fs::read(&path).unwrap();
        file[42..48].copy_from_slice(&side.to_le_bytes().repeat(3));
        std::fs::write(&path, file).unwrap();
        assert_eq!(outcomes_under_cap(&path)[0].0, Some(reason));
    }
}

#[test]
fn a_decoder_that_panics_declines_its_series_and_no_other() {
    let folder = folder(&[file_that_panics_its_decoder()]);
    Phantom::default().write(&folder.path().join("next")).unwrap();
    let outcomes = outcomes_under_cap(folder.path());
    let reasons: Vec<_> = outcomes.iter().map(|outcome| outcome.0).collect();
    assert_eq!(reasons, [Some(Reason::UnreadableInstance), None]);
    assert!(outcomes[0].1.contains("panic"), "{outcomes:?}");
}
