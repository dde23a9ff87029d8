//! What is wrong with a checkpoint or a bundle is refused by name.

use std::fs;
use std::path::Path;
use std::process::Command;

use ctscribe::model::{Bundle, Model, Options, Positions, import_ct_agrg};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{small_bundle, small_checkpoint};

pub fn copy_of(folder: &Path) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    assert!(
        Command::new("cp")
            .arg("-R")
            .arg(folder.join("."))
            .arg(copy.path())
            .status()
            .unwrap()
            .success()
    );
    copy
}

pub fn edited(folder: &Path, file: &str, pointer: &str, value: Value) -> TempDir {
    let copy = copy_of(folder);
    let mut json: Value = serde_json::from_slice(&fs::read(folder.join(file)).unwrap()).unwrap();
    *json.pointer_mut(pointer).unwrap() = value;
    fs::write(copy.path().join(file), json.to_string()).unwrap();
    copy
}

pub fn message<T: std::fmt::Debug>(result: Result<T, ctscribe::model::Error>) -> String {
    format!("{:#}", anyhow::Error::from(result.unwrap_err()))
}

#[test]
fn a_faulty_checkpoint_is_refused_and_leaves_no_bundle() {
    for (file, pointer, value, cause) in [
        (
            "gpt2/config.json",
            "/n_layer",
            json!(3),
            "language_model.gpt.h.2.attn.uk.weight is missing",
        ),
        (
            "variant.json",
            "/heads/hidden",
            json!(9),
            "heads_out.0.0.weight has the shape [8, 8], and the network needs [9, 8]",
        ),
        ("variant.json", "/preprocessing/shape/1", json!(64), "over 160 pixels"),
        ("gpt2/config.json", "/activation_function", json!("relu"), "unknown variant `relu`"),
        (
            "thresholds.json",
            "/thresholds",
            json!({"Medical material": 0.5}),
            "no threshold for Arterial wall calcification",
        ),
        ("thresholds.json", "/thresholds/Emphysema", json!(50), "threshold of Emphysema"),
    ] {
        let (source, out) =
            (edited(&small_checkpoint(), file, pointer, value), tempfile::tempdir().unwrap());
        let message =
            message(import_ct_agrg(source.path(), &out.path().join("bundle"), Positions::Wpe));
        assert!(message.contains(cause), "{message}");
        assert_eq!(out.path().read_dir().unwrap().count(), 0);
    }
}

#[test]
fn an_import_replaces_nothing() {
    let bundle = copy_of(small_bundle());
    assert!(
        message(import_ct_agrg(&small_checkpoint(), bundle.path(), Positions::Wte))
            .contains("already exists")
    );
}

#[test]
fn a_faulty_manifest_is_refused() {
    for (pointer, value, cause) in [
        ("/format", json!(2), "it has format 2"),
        ("/labels/0/label", json!("Emphysema"), "18 labels"),
        ("/preprocessing/axes/1", json!("inferior"), "three different axes"),
        ("/network/decoder/heads", json!(0), "heads must divide"),
        ("/network/search/beams", json!(0), "search must fit"),
    ] {
        let bundle = edited(small_bundle(), "manifest.json", pointer, value);
        let message = message(Model::load(bundle.path(), Options::default()));
        assert!(message.contains(cause), "{message}");
    }
    assert!(message(Model::load(&small_checkpoint(), Options::default())).contains("model import"));
}

#[test]
fn one_changed_bit_of_the_weights_is_noticed() {
    let bundle = copy_of(small_bundle());
    let path = bundle.path().join("model.safetensors");
    let mut bytes = fs::read(&path).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(path, bytes).unwrap();
    let message = message(Model::load(bundle.path(), Options::default()));
    assert!(
        message.contains("model.safetensors is not the file that the manifest names"),
        "{message}"
    );
}

/// The demo's bundle is as release 0.1.0 stored it, and so is its version in that release's audit.
#[test]
fn a_bundle_of_the_first_release_opens_as_the_same_model() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/cli/demo/bundle");
    let Bundle { manifest, id, .. } = Bundle::open(&folder).unwrap();
    let stored: Value =
        serde_json::from_slice(&fs::read(folder.join("manifest.json")).unwrap()).unwrap();
    // Nothing is added, so the hashes that caches and runs hold of these parts are still true.
    let written: Value = serde_json::from_str(&serde_json::to_string(&manifest).unwrap()).unwrap();
    for part in ["preprocessing", "network", "labels", "provenance"] {
        assert_eq!(written[part], stored[part]);
    }
    assert_eq!((id.version.as_str(), id.calibrated), ("ffffe64a5029", false));
    Model::load(&folder, Options::default()).unwrap();
}
