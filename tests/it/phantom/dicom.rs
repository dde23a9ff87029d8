//! A phantom as DICOM files.

use std::fs;
use std::process::Command;

use ctscribe::label::Label;
use ctscribe::phantom::{Phantom, Tissue};
use itertools::Itertools;
use tempfile::TempDir;

use super::phantom_command;

fn small() -> Phantom {
    Phantom { slices: 3, size: 32, ..Phantom::default() }
}

#[test]
fn equal_fields_give_equal_bytes_and_other_images_get_other_uids() {
    assert_eq!(small().files(), small().files());
    let (sibling, stranger) = (Phantom { series: 2, ..small() }, Phantom { seed: 2, ..small() });
    assert_eq!(small().study_uid(), sibling.study_uid());
    assert_ne!(small().study_uid(), stranger.study_uid());
    let all = [small(), sibling, stranger, Phantom { noise_hu: 1.0, ..small() }];
    let instances = all.iter().flat_map(Phantom::instances);
    assert!(instances.map(|it| it.meta().media_storage_sop_instance_uid.clone()).all_unique());
}

#[test]
fn the_larger_lung_is_on_the_patients_right() {
    let phantom = Phantom::default();
    let columns = |side| {
        phantom.tissues().into_iter().positions(move |it| it == side).map(|at| at % phantom.size)
    };
    assert!(columns(Tissue::RightLung).max() < columns(Tissue::LeftLung).min());
    assert!(columns(Tissue::RightLung).count() * 10 > columns(Tissue::LeftLung).count() * 11);
}

#[test]
fn the_command_writes_the_phantom_and_replaces_no_file() {
    let folder = TempDir::new().unwrap();
    let args = ["--slices", "3", "--size", "32", "--with", "Lung nodule", "--with", "emphysema"];
    let run = || phantom_command(folder.path(), &args);
    let abnormalities = [Label::LungNodule, Label::Emphysema].into();
    let expected = Phantom { slices: 3, size: 32, abnormalities, ..Phantom::random(1, 0.0) };
    assert!(run().status.success());
    let paths = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).sorted();
    assert_eq!(paths.map(|path| fs::read(path).unwrap()).collect_vec(), expected.files());
    let again = run();
    assert!(!again.status.success() && String::from_utf8_lossy(&again.stderr).contains("exists"));
}

#[test]
#[ignore = "needs dicom3tools"]
fn dciodvfy_finds_a_valid_ct_image() {
    let folder = TempDir::new().unwrap();
    small().write(folder.path()).unwrap();
    let output = Command::new("dciodvfy").arg(folder.path().join("1-00001.dcm")).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(said.contains("CTImage") && !said.contains("Error"), "{said}");
}
