//! An evaluation in a bundle's manifest.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use ctscribe::eval::Case;
use ctscribe::model::{Bundle, Evaluation};
use serde_json::{Value, json};

use super::cases::{evaluate, nodule};
use super::measures::LEFT;
use super::own_bundle;

/// Of the bundle as it is now, on phantoms whose sides are all right.
fn evaluation(bundle: &Path, patients: usize) -> Evaluation {
    let case = |number| Case { phantom: true, ..nodule(number, &[LEFT], LEFT) };
    let mut evaluation = evaluate(&Vec::from_iter((0..patients).map(case)));
    evaluation.trial.digest = Bundle::open(bundle).unwrap().digest;
    evaluation
}

fn edit(bundle: &Path, pointer: &str, value: Value) {
    let path = bundle.join("manifest.json");
    let mut manifest: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    *manifest.pointer_mut(pointer).unwrap() = value;
    fs::write(path, manifest.to_string()).unwrap();
}

#[test]
fn the_version_changes_only_when_reports_do() {
    let folder = own_bundle();
    let (before, manifest) =
        (Bundle::open(folder.path()).unwrap(), folder.path().join("manifest.json"));
    assert!(!before.manifest.sides_trusted());
    fs::set_permissions(&manifest, Permissions::from_mode(0o640)).unwrap();

    let trusted = Bundle::record(folder.path(), evaluation(folder.path(), 100)).unwrap();
    assert!(trusted.manifest.sides_trusted());
    assert_eq!(trusted.id.version, format!("{}+sides", before.id.version));

    let mut few = Bundle::record(folder.path(), evaluation(folder.path(), 3)).unwrap();
    assert!(!few.manifest.sides_trusted());
    assert_eq!(few.manifest.evaluation.take().unwrap().scans, 3);
    assert_eq!((&few.id, &few.manifest), (&before.id, &before.manifest));
    few.verify().unwrap();
    assert_eq!(manifest.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(folder.path().read_dir().unwrap().count(), 3);
}

#[test]
fn an_evaluation_does_not_pass_to_other_thresholds() {
    let folder = own_bundle();
    let old = evaluation(folder.path(), 100);
    let before = Bundle::record(folder.path(), old.clone()).unwrap();
    edit(folder.path(), "/labels/0/threshold", json!(0.123));

    let after = Bundle::open(folder.path()).unwrap();
    assert_ne!(after.digest, before.digest);
    assert!(after.manifest.evaluation.is_none() && !after.manifest.sides_trusted());
    let error = Bundle::record(folder.path(), old).unwrap_err().to_string();
    assert!(error.contains("has changed since it was evaluated"), "{error}");
}

#[test]
fn phantoms_earn_no_trust_for_a_model_that_reads_patients() {
    let folder = own_bundle();
    edit(folder.path(), "/scope/subjects", json!("patients"));
    let on_phantoms = evaluation(folder.path(), 100);
    let trusts =
        |evaluation| Bundle::record(folder.path(), evaluation).unwrap().manifest.sides_trusted();
    assert!(trusts(Evaluation { phantoms: 0, ..on_phantoms.clone() }));
    assert!(!trusts(on_phantoms));
}
