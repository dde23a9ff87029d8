//! From DICOM files to scores and sentences, `ctscribe report` agrees with the PyTorch script.

use std::path::Path;
use std::process::Command;

use ctscribe::phantom::Phantom;
use serde_json::Value;

use super::{small_bundle, small_checkpoint};

fn json_lines(command: &mut Command) -> Vec<Value> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}

#[test]
#[ignore = "needs Python with torch, transformers and SimpleITK"]
fn a_phantom_gets_the_scores_and_sentences_of_pytorch() {
    let scratch = tempfile::tempdir().unwrap();
    let (series, converted) = (scratch.path().join("series"), scratch.path().join("scan.nii"));
    Phantom::default().write(&series).unwrap();
    let ctscribe = || Command::new(env!("CARGO_BIN_EXE_ctscribe"));
    json_lines(ctscribe().arg("convert").args([&series, &converted]));
    let report = ["report", "--json", "--precision", "f32", "--device", "cpu", "--model"];
    let ours = json_lines(ctscribe().args(report).args([small_bundle(), &series]));
    let findings = ours[0]["findings"].as_array().unwrap();
    assert_eq!(findings.len(), 18);

    // The script reads the series by itself, and then the volume that we made of it.
    let python = std::env::var_os("PYTHON").unwrap_or("python3".into());
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/python/baseline.py");
    let theirs =
        json_lines(Command::new(python).args([script, small_checkpoint(), series, converted]));
    assert_eq!(theirs.len(), 2);
    for (expected, finding) in itertools::iproduct!(&theirs, findings) {
        let label = finding["label"].as_str().unwrap();
        let error =
            finding["score"].as_f64().unwrap() - expected["scores"][label].as_f64().unwrap();
        assert!(error.abs() < 1e-5, "{label} is off by {error}");
        assert_eq!(finding["generated"], expected["sentences"][label], "{label}");
    }
}
