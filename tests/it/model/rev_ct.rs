//! RevCT: its numbers, its import, and its reports.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use ctscribe::label::Label;
use ctscribe::model::{Device, Model, Options, Precision, Prediction, REV_CT};
use ctscribe::nn::KernelChoice;
use ctscribe::phantom::Phantom;
use itertools::{Itertools, iproduct};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::json;
use tempfile::TempDir;

use super::bundles::{copy_of, edited, message};
use super::pytorch::json_lines;
use super::small_rev_ct;
use crate::node::server::ctscribe;

const EXACT: Options =
    Options { device: Device::Cpu, precision: Precision::F32, kernels: KernelChoice::Auto };

/// Of the volume of `write_expected`.
fn predict(source: &Path, options: Options) -> Vec<Prediction> {
    let bundle = TempDir::new().unwrap();
    REV_CT.import(source, bundle.path()).unwrap();
    let voxels = iproduct!(0..40, 0..48, 0..56).zip(0_usize..).map(|((_, y, z), index)| {
        let is_inside = (9..39).contains(&y) && (8..50).contains(&z);
        if is_inside { (index * index % 1021) as f32 / 1021.0 - 0.75 } else { -1.0 }
    });
    Model::load(bundle.path(), options).unwrap().predict(voxels.collect()).unwrap().predictions
}

/// The fixture with some flat tensors replaced. One with no values is left out.
fn with_tensors(changes: &[(&str, &[f32])]) -> TempDir {
    let (copy, name) = (copy_of(&small_rev_ct()), "model.safetensors");
    let bytes = fs::read(small_rev_ct().join(name)).unwrap();
    let mut tensors = BTreeMap::from_iter(SafeTensors::deserialize(&bytes).unwrap().tensors());
    for &(name, values) in changes {
        tensors.remove(name).unwrap();
        let view = TensorView::new(Dtype::F32, vec![values.len()], bytemuck::cast_slice(values));
        tensors.extend((!values.is_empty()).then(|| (name.into(), view.unwrap())));
    }
    safetensors::serialize_to_file(tensors, None, &copy.path().join(name)).unwrap();
    copy
}

#[test]
fn every_kernel_gives_the_scores_and_findings_of_colipri() {
    #[derive(serde::Deserialize)]
    struct Expected {
        scores: BTreeMap<Label, f32>,
        present: BTreeSet<Label>,
    }
    let Expected { scores, present } =
        serde_json::from_slice(&fs::read(small_rev_ct().join("expected.json")).unwrap()).unwrap();
    let exact = [KernelChoice::Auto, KernelChoice::Portable, KernelChoice::Stock]
        .map(|kernels| (Options { kernels, ..EXACT }, 0.001));
    for (options, limit) in exact.into_iter().chain([(Options::default(), 0.02)]) {
        for (ours, (label, score)) in predict(&small_rev_ct(), options).iter().zip_eq(&scores) {
            assert!((ours.score - score).abs() < limit, "{options:?}: {ours:?}, not {score}");
            assert_eq!((ours.present, ours.beams.len()), (present.contains(label), 0), "{label}");
        }
    }
}

#[test]
fn the_rows_of_the_heads_go_by_the_labels_in_the_config() {
    let mut labels = Label::ALL;
    labels.rotate_left(5);
    let turned = edited(&small_rev_ct(), "config.json", "/labels", json!(labels));
    let [before, after] = [&small_rev_ct(), turned.path()].map(|it| predict(it, EXACT));
    for (row, label) in before.iter().zip(labels) {
        assert_eq!(after[label as usize], Prediction { label, ..row.clone() });
    }
}

#[test]
fn where_a_calibration_is_level_the_logit_decides() {
    for (threshold, present) in [(-90.0, true), (90.0, false)] {
        let source = with_tensors(&[
            ("calibration.0.x", &[0.5]),
            ("calibration.0.y", &[0.25]),
            ("decision.threshold_bias", &[threshold; 18]),
        ]);
        let predictions = predict(source.path(), EXACT);
        assert_eq!(predictions[0].score, 0.25);
        assert!(predictions.iter().all(|it| it.present == present));
    }
}

#[test]
fn faulty_files_are_refused_by_name_and_leave_no_bundle() {
    const GATE: &str = "encoder.image_encoder.backbone.eva.blocks.1.mlp.fc1_g.bias";
    let json = |file, pointer, value| edited(&small_rev_ct(), file, pointer, value);
    for (source, cause) in [
        (with_tensors(&[(GATE, &[])]), "blocks.1.mlp.fc1_g.bias is missing"),
        (with_tensors(&[(GATE, &[f32::NAN; 192])]), "fc1_g.bias holds a NaN"),
        (with_tensors(&[("head.original_bias", &[0.0; 17])]), "has the shape [17]"),
        (with_tensors(&[("scaler.scale", &[0.0; 24])]), "scaler.scale must be positive"),
        (with_tensors(&[("calibration.3.y", &[0.5, 0.4])]), "calibration.3.y must rise"),
        (with_tensors(&[("calibration.3.y", &[0.4, 0.5])]), "calibration.3.y has the shape"),
        (json("config.json", "/labels/0", json!("Emphysema")), "each of the 18 labels once"),
        (json("config.json", "/labels/0", json!("Fracture")), "unknown variant `Fracture`"),
        (json("variant.json", "/heads", json!(0)), "heads that divide"),
        (json("variant.json", "/preprocessing/shape/0", json!(41)), "tile the grid"),
        (TempDir::new().unwrap(), "model.safetensors"),
    ] {
        let out = TempDir::new().unwrap();
        let message = message(REV_CT.import(source.path(), &out.path().join("bundle")));
        assert!(message.contains(cause), "{message}");
        assert_eq!(out.path().read_dir().unwrap().count(), 0);
    }
}

#[test]
fn a_scan_that_breaks_the_encoder_is_an_error() {
    let bundle = TempDir::new().unwrap();
    REV_CT.import(&small_rev_ct(), bundle.path()).unwrap();
    let mut volume = vec![0.0; 40 * 48 * 56];
    volume[9999] = f32::NAN;
    let model = Model::load(bundle.path(), Options::default()).unwrap();
    assert!(message(model.predict(volume)).contains("overflowed"));
}

#[test]
fn the_installed_classifier_is_found_and_reports_probabilities_in_fixed_sentences() {
    let home = TempDir::new().unwrap();
    let run = |line: &str| {
        let mut command = ctscribe();
        command.current_dir(&home).env("XDG_DATA_HOME", home.path()).args(line.split(' '));
        command
    };
    Phantom::random(4, 0.3).write(&home.path().join("scan")).unwrap();
    assert_eq!(json_lines(&mut run("report scan --json"))[0]["findings"], json!([]));

    let folder = home.path().join("ctscribe/models/rev-ct");
    REV_CT.import(&small_rev_ct(), &folder).unwrap();
    let line = json_lines(&mut run("report scan --json --out . --kinds measurements")).remove(0);
    assert_eq!(line["model"]["name"], "RevCT (unverified weights)");
    let findings = line["findings"].as_array().unwrap();
    assert!(findings.iter().any(|it| it["present"] == true));
    assert!(findings.iter().all(|it| it["present"] == it["sentence"].is_string()));
    assert!(findings.iter().all(|it| it["generated"].is_null()));
    let object = fs::read(home.path().join(line["objects"][0].as_str().unwrap())).unwrap();
    let object = String::from_utf8_lossy(&object);
    assert_eq!(["Probability", "Uncalibrated"].map(|code| object.matches(code).count()), [18, 0]);

    let score = format!("{:36}{:.3}", Label::ALL[0], findings[0]["score"].as_f64().unwrap());
    for (line, expected) in [
        ("demo scan", "the model RevCT"),
        ("model show", "NOT the published"),
        ("model scores scan", &score),
    ] {
        let shown = String::from_utf8(run(line).output().unwrap().stdout).unwrap();
        assert!(shown.contains(expected), "{shown}");
    }
}

#[test]
fn scores_are_printed_for_part_of_a_chest_but_never_outside_the_scope() {
    let folder = TempDir::new().unwrap();
    let [bundle, scan] = ["bundle", "scan"].map(|name| folder.path().join(name));
    Phantom { scanned_mm: 0.0..144.0, ..Phantom::default() }.write(&scan).unwrap();
    let scores = |widest_mm: f64| {
        let pointer = "/scope/max_slice_spacing_mm";
        let source = edited(&small_rev_ct(), "variant.json", pointer, json!(widest_mm));
        fs::remove_dir_all(&bundle).ok();
        REV_CT.import(source.path(), &bundle).unwrap();
        ctscribe().args(["model", "scores", "--model"]).args([&bundle, &scan]).output().unwrap()
    };
    assert_eq!(String::from_utf8(scores(5.0).stdout).unwrap().lines().count(), 18);
    assert!(String::from_utf8(scores(1.0).stderr).unwrap().contains("only slices up to 1 mm"));
}
