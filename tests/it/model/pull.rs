//! `model pull`, from a hub of the test's own. The published weights are not at hand, so what must
//! succeed is given the hash of the fixture's.

use std::fs;
use std::path::Path;

use ctscribe::hub::Hub;
use ctscribe::model::{Bundle, Model, Options, REV_CT, Release, Scope};
use serde_json::json;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::bundles::{edited, message};
use super::hub::{answer, serve};
use super::small_rev_ct;
use crate::node::server::ctscribe;

fn fixture(name: &str) -> Vec<u8> {
    fs::read(small_rev_ct().join(name)).unwrap()
}

fn whole(name: &str) -> Vec<u8> {
    answer("200 OK", fixture(name).len(), fixture(name))
}

fn fixture_sha256() -> String {
    hex::encode(Sha256::digest(fixture("model.safetensors")))
}

fn pull(endpoint: &str, home: &Path) -> anyhow::Result<Bundle> {
    let hub = Hub { endpoint: endpoint.into(), token: None, cache: home.join("cache") };
    let folder = home.join("ctscribe/models/rev-ct");
    Release { sha256: &fixture_sha256(), ..REV_CT }.pull(&hub, &folder)
}

/// Whether the command succeeded, and all that it printed.
fn run(line: &str, endpoint: &str, home: &Path) -> (bool, String) {
    let output = (ctscribe().args(line.split(' ')).current_dir(small_rev_ct()))
        .envs([("XDG_DATA_HOME", home), ("XDG_CACHE_HOME", home)])
        .envs([("HF_ENDPOINT", endpoint), ("HF_TOKEN", "secret")])
        .output()
        .unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn stored_bytes(folder: &Path) -> u64 {
    let files = walkdir::WalkDir::new(folder).into_iter().map(|it| it.unwrap().metadata().unwrap());
    files.filter(|it| it.is_file()).map(|it| it.len()).sum()
}

#[test]
fn the_pinned_revision_is_installed_once_and_no_copy_stays() {
    let home = TempDir::new().unwrap();
    let (endpoint, asked) = serve(vec![whole("config.json"), whole("model.safetensors")]);
    let Bundle { manifest, id, .. } = pull(&endpoint, home.path()).unwrap();
    let path = "GET /hcltech-robotics/rev-ct/resolve/v0.3.2/model.safetensors ";
    assert!(asked.join().unwrap()[1].starts_with(path));
    assert_eq!((id.name.as_str(), id.calibrated), ("RevCT", true));
    assert_eq!((manifest.provenance.published, manifest.scope), (Some(true), Scope::CT_RATE));
    assert_eq!(manifest.sha256["model.safetensors"], fixture_sha256());
    assert_eq!(stored_bytes(&home.path().join("cache")), 0);
    Model::load(&home.path().join("ctscribe/models/rev-ct"), Options::default()).unwrap();

    let (succeeded, said) = run("model pull rev-ct", &endpoint, home.path());
    assert!(succeeded && said.contains("Already installed"), "{said}");
}

#[test]
fn a_broken_transfer_installs_nothing_and_the_next_pull_resumes_it() {
    let (home, weights) = (TempDir::new().unwrap(), fixture("model.safetensors"));
    let (length, half) = (weights.len(), weights.len() / 2);
    let rest =
        format!("206 Partial Content\r\nContent-Range: bytes {half}-{}/{length}", length - 1);
    let (endpoint, asked) = serve(vec![
        whole("config.json"),
        answer("200 OK", length, &weights[..half]),
        answer("503 Service Unavailable", 0, ""),
        answer(&rest, length - half, &weights[half..]),
    ]);
    assert!(format!("{:#}", pull(&endpoint, home.path()).unwrap_err()).contains("503"));
    assert!(!home.path().join("ctscribe").exists());
    pull(&endpoint, home.path()).unwrap().verify().unwrap();
    assert!(asked.join().unwrap()[3].contains(&format!("range: bytes={half}-")));
}

#[test]
fn a_wrong_hash_or_a_refusal_leaves_nothing() {
    for (answers, cause) in [
        (vec![whole("config.json"), whole("model.safetensors")], "so it was deleted"),
        (vec![answer("403 Forbidden", 0, "")], "set HF_TOKEN"),
    ] {
        let (home, (endpoint, asked)) = (TempDir::new().unwrap(), serve(answers));
        let (succeeded, said) = run("model pull rev-ct", &endpoint, home.path());
        assert!(!succeeded && said.contains(cause) && !said.contains("secret"), "{said}");
        assert!(said.contains("Apache-2.0") && said.contains("not clinically validated"), "{said}");
        assert!(asked.join().unwrap().iter().all(|request| request.contains("Bearer secret")));
        assert_eq!(stored_bytes(home.path()), 0);
    }
}

#[test]
fn an_import_installs_only_the_published_weights_with_their_own_labels() {
    let home = TempDir::new().unwrap();
    let (succeeded, said) = run("model import rev-ct .", "", home.path());
    assert!(!succeeded && said.contains("not the published ones"), "{said}");
    assert_eq!(stored_bytes(home.path()), 0);

    let (sha256, folder) = (fixture_sha256(), home.path().join("bundle"));
    let release = Release { sha256: &sha256, ..REV_CT };
    let mut labels = ctscribe::label::Label::ALL;
    labels.swap(0, 1);
    let swapped = edited(&small_rev_ct(), "config.json", "/labels", json!(labels));
    assert!(message(release.install(swapped.path(), &folder)).contains("its labels are not"));
    let bundle = release.install(&small_rev_ct(), &folder).unwrap();
    assert_eq!(bundle.manifest.provenance.published, Some(true));
}
