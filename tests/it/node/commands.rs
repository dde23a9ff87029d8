//! `demo`, `report`, `db url`, and what `serve` makes of its settings.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use ctscribe::config::Config;
use ctscribe::phantom::Phantom;
use dicom_core::VR;
use dicom_dictionary_std::tags;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::scanner::with;
use super::server::{Server, ctscribe};
use crate::model::small_bundle;

#[track_caller]
fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn assert_fails(command: &mut Command, message: &str) -> String {
    let output = command.output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && error.contains(message), "{error}");
    error
}

#[test]
fn the_demo_shows_what_pacs_received() {
    let shown = output(ctscribe().arg("demo"));
    assert!(
        shown.contains("(120 instances): reported") && shown.contains("received 3 objects"),
        "{shown}"
    );
    let impression = "1. Pleural effusion.\n  2. Consolidation.\n  3. Cardiomegaly.\n\n";
    assert!(shown.contains(impression), "{shown}");
    let folder = TempDir::new().unwrap();
    Phantom { scanned_mm: 0.0..144.0, ..Phantom::default() }.write(folder.path()).unwrap();
    let shown = output(ctscribe().arg("demo").arg(folder.path()));
    assert!(
        shown.contains("declined as chest-incomplete") && shown.contains("received 0"),
        "{shown}"
    );
}

#[test]
fn the_demos_model_never_reads_a_patient() {
    let folder = TempDir::new().unwrap();
    for (index, file) in Phantom::default().files().iter().enumerate() {
        let unmarked = with(file, tags::MANUFACTURER, VR::LO, "Another");
        fs::write(folder.path().join(index.to_string()), unmarked).unwrap();
    }
    let shown = output(ctscribe().arg("demo").arg(folder.path()));
    assert!(shown.contains("not assessed: the model was trained on phantoms"), "{shown}");
}

#[test]
fn report_gives_each_series_a_line_and_writes_objects_for_the_reported() {
    let (scans, out) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    Phantom::default().write(scans.path()).unwrap();
    Phantom { series: 2, slices: 32, ..Phantom::default() }.write(scans.path()).unwrap();
    let mut report = ctscribe();
    report.arg("report").arg(scans.path()).arg("--json").arg("--out").arg(out.path());
    let lines = output(report.arg("--model").arg(small_bundle()));
    let lines: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let [reported, declined] = &lines[..] else { panic!("{lines:?}") };

    assert_eq!(reported["series_uid"], Phantom::default().series_uid());
    assert_eq!((&reported["outcome"], &reported["reason"]), (&json!("reported"), &Value::Null));
    assert_eq!(reported["findings"].as_array().unwrap().len(), 18);
    assert_eq!(reported["findings"][0]["label"], "Medical material");
    assert!(reported["impression"].as_str().unwrap().starts_with("1. "));
    let seconds = |stage: &str| reported["seconds"][stage].as_f64().unwrap();
    let stages = ["read", "measure", "resample", "classify", "describe", "impress"].map(seconds);
    assert!(stages.iter().all(|&it| it > 0.0) && stages.iter().sum::<f64>() <= seconds("total"));
    assert_eq!(
        (&declined["reason"], &declined["findings"]),
        (&json!("slices-too-thick"), &json!([]))
    );
    assert_eq!(fs::read_dir(out.path()).unwrap().count(), 3);

    let empty = TempDir::new().unwrap();
    assert_fails(ctscribe().arg("report").arg(empty.path()), "found no DICOM or NIfTI file");
    assert_fails(ctscribe().arg("report").arg(empty.path().join("absent")), "absent");
}

#[test]
fn the_example_configuration_shows_the_defaults_and_its_comments_are_valid() {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("config/ctscribe.toml");
    let expected = Config { data_dir: "/var/lib/ctscribe".into(), ..Config::default() };
    assert_eq!(Config::read(&example).unwrap(), expected);

    let text = fs::read_to_string(example).unwrap();
    let lines = text
        .lines()
        .map(|line| line.strip_prefix('#').filter(|it| !it.starts_with(' ')).unwrap_or(line));
    let full: Config = toml::from_str(&lines.collect::<Vec<_>>().join("\n")).unwrap();
    assert!(full.model.is_some() && full.senders.len() == 2 && full.destinations.len() == 3);
}

#[test]
fn bad_settings_are_refused_with_their_cause() {
    let folder = TempDir::new().unwrap();
    let serve = |config: &str| {
        fs::write(folder.path().join("c.toml"), config).unwrap();
        let mut serve = ctscribe();
        serve.current_dir(folder.path()).args(["serve", "--config", "c.toml"]);
        serve
    };
    assert_fails(&mut serve("listen = '0.0.0.0:0'"), "[[senders]]");
    assert_fails(
        &mut serve("\u{FEFF}\r\nquiet_second = 1\r\n"),
        "line 2: unknown field `quiet_second`",
    );
    assert_fails(&mut serve("destinations.a.address = 'host:104'"), "AE@HOST:PORT");
    assert_fails(&mut serve("[[senders]]\naddress = 'ct.example'"), "no IP address");
    assert_fails(&mut serve("model = 'absent'"), "absent");
    let error = assert_fails(&mut serve("database_url = postgres://u:hunter2@h/d"), "line 1");
    assert!(!error.contains("hunter2"));

    // A flag wins over a variable, and that over the file.
    let (file, variable) = ("listen = '192.0.2.1:1'", ("CTSCRIBE_LISTEN", "192.0.2.2:2"));
    assert_fails(serve(file).envs([variable]), "192.0.2.2:2");
    assert_fails(serve(file).envs([variable]).args(["--listen", "192.0.2.3:3"]), "192.0.2.3:3");
}

#[test]
fn db_url_shows_no_password_and_no_node_that_is_gone() {
    let url = "postgres://user:hunter2@db.example/audit?password=hunter2&sslmode=require";
    let shown = output(ctscribe().args(["db", "url"]).env("CTSCRIBE_DATABASE_URL", url));
    assert_eq!(shown, "postgres://user@db.example/audit?sslmode=require\n");

    let mut server = Server::start("");
    assert_fails(
        ctscribe().args(["serve", "--data-dir"]).arg(server.data_dir()),
        "another node runs in",
    );
    for part in ["", "spool", "postgres"] {
        let mode = fs::metadata(server.data_dir().join(part)).unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{part}");
    }
    server.kill();
    assert_fails(ctscribe().args(["db", "url", "--data-dir"]).arg(server.data_dir()), "no node");
    server.restart("");
}

#[test]
fn the_data_folder_may_have_any_path() {
    for name in ["a b,c&d'é".into(), "long".repeat(40)] {
        let server = Server::start(&format!("data_dir = {name:?}"));
        assert_eq!(server.rows("select count(*) from audit.series"), ["0"]);
    }
}
