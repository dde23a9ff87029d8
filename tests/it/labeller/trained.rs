//! `ctscribe label --model`.

use std::path::Path;
use std::process::Command;

use ctscribe::label::Label;
use ctscribe::labeller::trained::Trained;
use ctscribe::nn::{Device, KernelChoice, Options, Precision};
use itertools::{Itertools, iproduct};

use super::command::{label, row};

#[test]
#[ignore = "needs Python with torch and transformers"]
fn a_small_roberta_gives_the_scores_of_transformers() {
    let long = "Nodules, 6.5 mm, and no effusion. ".repeat(9);
    let texts = ["Mild emphysema.", "Œdème: 30 µm\nNo nodule.", "", &long];
    let folder = tempfile::tempdir().unwrap();
    let mut python = Command::new(std::env::var_os("PYTHON").unwrap_or("python3".into()));
    python.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/python/make_labeller.py"));
    let output = python.arg(folder.path()).args(texts).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let expected: Vec<Vec<f32>> = serde_json::from_slice(&output.stdout).unwrap();

    let precisions = [(Precision::F32, 1e-5), (Precision::Auto, 5e-3)];
    for ((precision, limit), kernels) in
        iproduct!(precisions, [KernelChoice::Auto, KernelChoice::Stock])
    {
        let options = Options { device: Device::Cpu, precision, kernels };
        let model = Trained::load(folder.path(), options).unwrap();
        for (text, expected) in texts.iter().zip_eq(&expected) {
            let scored = model.score(text).unwrap();
            assert_eq!(scored.is_cut, *text == long);
            for (ours, theirs) in scored.scores.iter().zip_eq(expected) {
                assert!((ours - theirs).abs() < limit, "{ours} and {theirs} with {options:?}");
            }
        }
    }

    let options = ["--precision", "f32", "--model", folder.path().to_str().unwrap()];
    let output = label(&format!("id,findings\n1,{}\n2,\n3,\"{long}\"\n", texts[0]), &options);
    let present = Label::ALL.into_iter().filter(|&it| expected[0][it as usize] > 0.5).collect_vec();
    let rows = String::from_utf8(output.stdout).unwrap();
    assert_eq!(rows.lines().collect_vec()[1..3], [row("1", &present), row("2", &[])]);
    assert!(String::from_utf8(output.stderr).unwrap().contains("the end of 1 of 3 reports"));
}

#[test]
fn a_folder_without_a_labeller_is_refused_by_the_file_that_it_lacks() {
    let folder = tempfile::tempdir().unwrap();
    let output = label("id,findings\n1,Emphysema\n", &["--model", folder.path().to_str().unwrap()]);
    assert!(!output.status.success() && output.stdout.is_empty());
    assert!(String::from_utf8(output.stderr).unwrap().contains("config.json"));
}
