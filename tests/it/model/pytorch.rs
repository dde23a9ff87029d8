//! From DICOM files to scores and sentences, `ctscribe report` agrees with the PyTorch scripts.

use std::env;
use std::path::Path;
use std::process::Command;

use ctscribe::input;
use ctscribe::lungs::Lungs;
use ctscribe::model::REV_CT;
use ctscribe::phantom::Phantom;
use ctscribe::rebuilt::Rebuilt;
use itertools::Itertools;
use serde_json::Value;

use super::bundles::copy_of;
use super::{small_bundle, small_checkpoint, small_rev_ct};
use crate::node::server::ctscribe;

pub fn stdout(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

pub fn json_lines(command: &mut Command) -> Vec<Value> {
    serde_json::Deserializer::from_slice(&stdout(command)).into_iter().map(Result::unwrap).collect()
}

pub fn python(script: &str) -> Command {
    let mut command = Command::new(env::var_os("PYTHON").unwrap_or("python3".into()));
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/python").join(script));
    command
}

#[test]
#[ignore = "needs Python with torch, transformers and SimpleITK"]
fn a_phantom_gets_the_scores_and_sentences_of_pytorch() {
    let scratch = tempfile::tempdir().unwrap();
    let (series, converted) = (scratch.path().join("series"), scratch.path().join("scan.nii"));
    Phantom::default().write(&series).unwrap();
    json_lines(ctscribe().arg("convert").args([&series, &converted]));
    let report = ["report", "--json", "--precision", "f32", "--device", "cpu", "--model"];
    let ours = json_lines(ctscribe().args(report).args([small_bundle(), &series]));
    let findings = ours[0]["findings"].as_array().unwrap();
    assert_eq!(findings.len(), 18);

    // The script reads the series by itself, and then the volume that we made of it.
    let theirs = json_lines(python("baseline.py").args([small_checkpoint(), series, converted]));
    assert_eq!(theirs.len(), 2);
    for (expected, finding) in itertools::iproduct!(&theirs, findings) {
        let label = finding["label"].as_str().unwrap();
        let error =
            finding["score"].as_f64().unwrap() - expected["scores"][label].as_f64().unwrap();
        assert!(error.abs() < 1e-5, "{label} is off by {error}");
        assert_eq!(finding["generated"], expected["sentences"][label], "{label}");
    }
}

#[test]
#[ignore = "needs Python with colipri"]
fn a_phantom_gets_the_scores_and_findings_of_colipri() {
    let scratch = tempfile::tempdir().unwrap();
    let (series, bundle) = (scratch.path().join("series"), scratch.path().join("bundle"));
    Phantom::random(4, 0.3).write(&series).unwrap();
    REV_CT.import(&small_rev_ct(), &bundle).unwrap();
    let theirs = json_lines(python("revct.py").arg(small_rev_ct()).arg(&series)).remove(0);
    for (precision, limit) in [("f32", 0.001), ("auto", 0.02)] {
        let report = ["report", "--json", "--precision", precision, "--model"];
        let ours = json_lines(ctscribe().args(report).args([&bundle, &series])).remove(0);
        let findings = ours["findings"].as_array().unwrap();
        assert_eq!(findings.len(), 18);
        for finding in findings {
            let label = finding["label"].as_str().unwrap();
            let [ours, expected] =
                [&finding["score"], &theirs["scores"][label]].map(|it| it.as_f64().unwrap());
            assert!((ours - expected).abs() < limit, "{precision}, {label}: {ours} for {expected}");
            assert_eq!(finding["present"], theirs["sentences"].get(label).is_some(), "{label}");
        }
    }
}

/// `$SCANS` adds DICOM folders or NIfTI files, with colons between them.
#[test]
#[ignore = "needs Python with colipri"]
fn the_published_grid_holds_what_colipri_prepares() {
    let (source, scratch) = (copy_of(&small_rev_ct()), tempfile::tempdir().unwrap());
    std::fs::remove_file(source.path().join("variant.json")).unwrap();
    let bundle = REV_CT.import(source.path(), &scratch.path().join("bundle")).unwrap();
    let mut scans = vec![scratch.path().join("series")];
    Phantom { slices: 67, ..Phantom::random(5, 0.3) }.write(&scans[0]).unwrap();
    scans.extend(env::var_os("SCANS").iter().flat_map(env::split_paths));

    let theirs = stdout(python("prepare_revct.py").args(&scans));
    let theirs: Vec<f32> = bytemuck::pod_collect_to_vec(&theirs);
    for (scan, theirs) in scans.into_iter().zip_eq(theirs.chunks(192_usize.pow(3))) {
        let found = input::discover(std::slice::from_ref(&scan)).unwrap().remove(0);
        let volume = Rebuilt::new(found.load().unwrap()).unwrap().volume;
        let lungs = Lungs::find(&volume).unwrap().bounds;
        let ours = volume.resample(&bundle.manifest.preprocessing, &lungs);
        let errors_hu = ours.iter().zip_eq(theirs).map(|(a, b)| ((a - b).abs() * 1e3).round());
        let errors_hu = errors_hu.filter(|&it| it != 0.0).collect_vec();
        let worst_hu = errors_hu.iter().copied().max_by(f32::total_cmp).unwrap_or(0.0);
        let share = errors_hu.len() as f64 / ours.len() as f64;
        println!(
            "{}: {:.4}% of voxels differ, by up to {worst_hu} HU",
            scan.display(),
            share * 1e2
        );
        // A sample that is a whole number, but for rounding, may lose its last HU or keep it.
        assert!(worst_hu <= 1.0 && share < 0.005);
    }
}
