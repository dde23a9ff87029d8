//! `ctscribe evaluate`, with the small bundle on a few phantoms.

use std::fs;
use std::path::Path;
use std::process::Command;

use ctscribe::phantom::Phantom;
use itertools::Itertools;
use serde_json::{Value, json};

use super::own_bundle;
use crate::model::small_bundle;

const TABLE: &str = "path,patient,split,contrast,report
0,a,test,no,There is emphysema. A nodule is seen in the left lung.
1,a,test,no,There is emphysema. A nodule is seen in the left lung.
2,b,test,no,The heart is enlarged.
3,c,test,yes,The heart is enlarged.
empty,d,valid,no,The heart is enlarged.
<lost>,e,test,no,The heart is enlarged.
";

/// Its output, or its error.
fn ctscribe(folder: &Path, words: &str, bundle: &Path) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ctscribe"));
    outcome(command.current_dir(folder).args(words.split(' ')).arg(bundle))
}

pub fn outcome(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
fn a_bundle_is_measured_as_it_serves_and_keeps_the_results() {
    let (folder, bundle) = (tempfile::tempdir().unwrap(), own_bundle());
    let run = |words| ctscribe(folder.path(), words, bundle.path()).unwrap();
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    let parse = |json: &str| serde_json::from_str::<Value>(json).unwrap();
    fs::write(folder.path().join("scans.csv"), TABLE).unwrap();
    fs::create_dir(folder.path().join("empty")).unwrap();
    for seed in 0..4 {
        let phantom = Phantom { seed, ..Phantom::default() };
        phantom.write(&folder.path().join(seed.to_string())).unwrap();
    }

    let table = run("evaluate scans.csv --out out --model");
    assert!(table.contains("test set of scans.csv: 3 scans, 2 patients, 2 left out"), "{table}");
    for caution in ["nothing of clinical accuracy", "so few patients", "occur in no scan"] {
        assert!(table.contains(caution), "{table}");
    }
    let files = folder.path().join("out").read_dir().unwrap().map(|it| it.unwrap().file_name());
    assert_eq!(
        files.sorted().collect_vec(),
        ["evaluation.html", "evaluation.json", "left-out.csv", "scans.jsonl"]
    );
    let left_out = read("out/left-out.csv");
    assert!(left_out.contains("\n<lost>,line 7: cannot find the scan"), "{left_out}");
    assert!(left_out.contains("\n3,the model reads only scans without contrast"), "{left_out}");
    assert!(read("out/evaluation.html").contains("&#60;lost&#62;"));
    let results = parse(&read("out/evaluation.json"));
    let positives = results["labels"].as_array().unwrap().iter().filter(|it| it["positives"] != 0);
    assert_eq!(
        Value::from_iter(positives.map(|it| json!([it["label"], it["positives"]]))),
        json!([["Cardiomegaly", 1], ["Emphysema", 2], ["Lung nodule", 2]])
    );

    let (scan, served) = (
        parse(read("out/scans.jsonl").lines().nth(2).unwrap()),
        parse(&run("report 2 --json --model")),
    );
    for at in 0..18 {
        let (ours, served) = (&scan["findings"][at], &served["findings"][at]);
        let [a, b] = [ours, served].map(|it| it["score"].as_f64().unwrap());
        assert!((a - b).abs() < 1e-3, "{ours}, {served}");
        assert_eq!(
            (&ours["present"], &ours["beams"][0]),
            (&served["present"], &served["generated"])
        );
    }

    assert!(scan["metrics"]["chrf"].is_f64() && results["metrics"]["cider"]["value"].is_f64());
    assert!(table.contains("ROUGE-Lsum") && read("out/evaluation.html").contains("ROUGE-Lsum"));

    assert!(run("model show").contains("None is recorded"));
    run("evaluate scans.csv --out again --record --cache cache --model");
    assert_eq!(read("again/evaluation.json"), read("out/evaluation.json"));
    assert!(folder.path().join("cache").read_dir().unwrap().next().is_some());
    let shown = run("model show");
    assert!(shown.contains(table.rsplit_once("\n\n  ").unwrap().0.trim_end()), "{shown}");
    assert!(shown.contains("Reports never name a side"), "{shown}");
}

#[test]
fn nothing_to_measure_is_an_error_that_says_why() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("scans.csv"), TABLE).unwrap();
    fs::create_dir(folder.path().join("empty")).unwrap();
    for (words, cause) in [
        (
            "evaluate scans.csv --out out --model",
            "has no scan; out/left-out.csv lists 5 unusable rows",
        ),
        ("evaluate scans.csv --out out --split valid --model", "it holds no DICOM or NIfTI file"),
        ("evaluate scans.csv --out scans.csv --model", "cannot write scans.csv/left-out.csv"),
        ("evaluate other.csv --out out --model", "cannot read other.csv"),
    ] {
        let error = ctscribe(folder.path(), words, small_bundle()).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    assert!(!folder.path().join("out/evaluation.json").exists());
}
