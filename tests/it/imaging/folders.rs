//! Finding series on disk, and `ctscribe convert`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use ctscribe::input::{Found, Scan, discover};
use ctscribe::outcome::{Declined, Reason};
use ctscribe::phantom::Phantom;
use ctscribe::volume::Volume;

use super::images::*;

fn found_in(folder: &Path) -> Vec<Found> {
    discover(&[folder.to_owned()]).unwrap()
}

fn volume_of(found: &Found) -> Result<Volume, Declined> {
    match found.load().unwrap() {
        Scan::Dicom(files) => read_files(files),
        Scan::Nifti(bytes) => Volume::from_nifti(&bytes),
    }
}

fn second_series() -> Phantom {
    Phantom { series: 2, ..small() }
}

/// The volume that `convert` writes, or its message.
fn convert(path: &Path, out: &Path, options: &[&str]) -> Result<Volume, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ctscribe"));
    let output = command.arg("convert").args([path, out]).args(options).output().unwrap();
    if !output.status.success() {
        assert!(!out.exists());
        return Err(String::from_utf8(output.stderr).unwrap());
    }
    Ok(Volume::from_nifti(&fs::read(out).unwrap()).unwrap())
}

#[test]
fn an_exported_disc_holds_one_series() {
    let disc = folder(&[]);
    let (root, files) = (disc.path(), small().files());
    write(&root.join("DICOM/ST 01/é"), &files[..10]);
    write(&root.join("DICOM/ST 01/SE2"), &files[10..]);
    fs::write(root.join("README.TXT"), "Open VIEWER.EXE\r\n").unwrap();
    fs::write(root.join("DICOM/ST 01/SE2/.DS_Store"), [0; 64]).unwrap();
    fs::write(root.join("._scan.nii"), [0; 64]).unwrap();
    fs::write(root.join("empty"), "").unwrap();
    let meta =
        b"DICM\x02\0\x02\0UI\x14\x001.2.840.10008.1.3.10\x02\0\x10\0UI\x12\x001.2.840.10008.1.2\0";
    fs::write(root.join("DICOMDIR"), [&[0; 128][..], meta].concat()).unwrap();
    symlink(root, root.join("loop")).unwrap();
    symlink(root.join("gone"), root.join("dangling")).unwrap();

    let found = found_in(root);
    assert_eq!(found.len(), 1);
    assert_eq!(found[0].series_uid, Some(small().series_uid()));
    assert_small_phantom(volume_of(&found[0]));
}

#[test]
fn scans_in_one_folder_are_told_apart() {
    let folder = folder(&small().files());
    second_series().write(folder.path()).unwrap();
    small().volume().write_nifti(&folder.path().join("scan.nii.gz")).unwrap();
    let volumes: Vec<_> = found_in(folder.path()).iter().flat_map(volume_of).collect();
    assert_eq!(volumes.len(), 3);
    for (found, phantom) in volumes.iter().zip([second_series(), small(), small()]) {
        assert_same(found, &phantom.volume());
    }
}

#[test]
fn a_file_too_damaged_to_name_its_series_is_not_overlooked() {
    let mut files = small().files();
    files[23].truncate(400);
    let folder = folder(&files);
    let reasons = || {
        let found = found_in(folder.path());
        Vec::from_iter(found.iter().map(|it| volume_of(it).err().map(|declined| declined.reason)))
    };
    assert_eq!(reasons(), [Some(Reason::UnreadableInstance)]);
    second_series().write(folder.path()).unwrap();
    assert_eq!(reasons(), [None, None, Some(Reason::UnreadableInstance)]);
}

#[test]
fn a_path_that_does_not_exist_is_named() {
    let error = discover(&[folder(&[]).path().join("mistyped")]).unwrap_err();
    assert!(error.to_string().contains("mistyped"), "{error}");
}

#[test]
fn convert_writes_the_volume_and_can_be_repeated() {
    let folder = folder(&small().files());
    for name in ["scan.nii", "scan.nii", "scan.nii.gz"] {
        let volume = convert(folder.path(), &folder.path().join(name), &[]).unwrap();
        assert_same(&volume, &small().volume());
    }
}

#[test]
fn convert_says_why_it_cannot() {
    let (folder, elsewhere) = (folder(&[]), folder(&[]));
    let (path, out) = (folder.path(), &elsewhere.path().join("scan.nii"));
    assert!(convert(path, out, &[]).unwrap_err().contains("no series"));
    write(path, &small().files()[..3]);
    assert!(convert(path, out, &[]).unwrap_err().contains("not-a-volume"));
    assert!(convert(path, &out.with_extension("png"), &[]).unwrap_err().contains(".nii.gz"));

    second_series().write(path).unwrap();
    let uid = second_series().series_uid();
    assert!(convert(path, out, &[]).unwrap_err().contains(&uid));
    assert_same(&convert(path, out, &["--series", &uid]).unwrap(), &second_series().volume());
}

#[test]
fn a_converted_phantom_is_still_one_and_no_other_scan_becomes_one() {
    let scanned = changed(|_, image| set(image, dicom_dictionary_std::tags::MANUFACTURER, "Other"));
    for (files, is_phantom) in [(small().files(), true), (files(&scanned), false)] {
        let (scan, out) = (folder(&files), folder(&[]));
        let [first, second] = ["first.nii.gz", "second.nii"].map(|it| out.path().join(it));
        for (from, to) in [(scan.path(), &first), (&first, &second)] {
            convert(from, to, &[]).unwrap();
            assert_eq!(ctscribe::volume::is_phantom_nifti(&fs::read(to).unwrap()), is_phantom);
        }
    }
}
