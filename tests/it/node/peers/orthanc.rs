//! TLS, storage commitment, backfill and STOW-RS, against dcmtk and Orthanc.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use ctscribe::phantom::Phantom;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{announced, assert_has, beside, said, unused_address};
use crate::node::interop::{Orthanc, run};
use crate::node::scanner::push;
use crate::node::server::Server;

const PLUGIN: &str = "/usr/share/orthanc/plugins/libOrthancDicomWeb.so";

fn write(phantom: &Phantom) -> TempDir {
    let folder = TempDir::new().unwrap();
    phantom.write(folder.path()).unwrap();
    folder
}

fn storescu(title: &str, address: SocketAddr, scan: &TempDir, options: &[&str]) {
    let (port, scan) = (address.port().to_string(), scan.path().to_str().unwrap());
    run("storescu", &[options, &["-aec", title, "+sd", "127.0.0.1", &port, scan]].concat());
}

/// A certificate and its key, made as Orthanc's manual says: RSA, self-signed, with no host's name.
fn self_signed(folder: &Path, name: &str) -> [String; 2] {
    let files = ["crt", "key"].map(|end| format!("{}/{name}.{end}", folder.display()));
    let request =
        ["req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", &format!("/CN={name}")];
    run("openssl", &[&request[..], &["-out", &files[0], "-keyout", &files[1]]].concat());
    files
}

#[test]
#[ignore = "needs dcmtk, Orthanc and openssl"]
fn with_mutual_tls_throughout_a_report_reaches_orthanc_and_is_committed_to() {
    let (folder, address) = (TempDir::new().unwrap(), unused_address());
    let [[ours, our_key], [theirs, their_key]] =
        ["node", "peer"].map(|it| self_signed(folder.path(), it));
    let identity = format!("certificate = '{ours}', key = '{our_key}'");
    let server = Server::start(&format!(
        "tls = {{ {identity}, client_ca = '{theirs}' }}
         [destinations.pacs]\naddress = 'ORTHANC@{address}'\ncommitment = true
         tls = {{ {identity}, ca = '{theirs}' }}"
    ));
    let node = json!({"AET": "CTSCRIBE", "Host": "127.0.0.1", "Port": server.address.port(), "UseDicomTls": true});
    let _orthanc = Orthanc::at(
        address,
        json!({
            "DicomTlsEnabled": true,
            "DicomTlsCertificate": theirs,
            "DicomTlsPrivateKey": their_key,
            "DicomTlsTrustedCertificates": ours,
            "DicomTlsRemoteCertificateRequired": true,
            "DicomModalities": {"node": node},
        }),
    );
    let (succeeded, output) = said(beside(&server, &["check"]).output().unwrap());
    assert!(succeeded && output.contains("it accepts storage commitment\n"), "{output}");

    let tls = ["+tls", &their_key, &theirs, "+cf", &ours];
    storescu("CTSCRIBE", server.address, &write(&Phantom::default()), &tls);
    server
        .await_rows("select state, commitment from audit.deliveries", &["delivered|committed"; 3]);
    let port = server.address.port().to_string();
    let anonymous = ["+tla", "+cf", &ours, "-aec", "CTSCRIBE", "127.0.0.1", &port];
    std::process::Command::new("echoscu").args(anonymous).output().unwrap();
    server.await_log("the peer showed no certificate");
}

#[test]
#[ignore = "needs dcmtk and Orthanc"]
fn a_backfill_from_orthanc_fetches_each_study_once_and_its_reports_go_back() {
    let address = unused_address();
    let server = Server::start(&format!(
        "quiet_seconds = 2\ndestinations.pacs.address = 'ORTHANC@{address}'"
    ));
    let node = json!(["CTSCRIBE", "127.0.0.1", server.address.port()]);
    let _orthanc = Orthanc::at(address, json!({"DicomModalities": {"node": node}}));
    for (seed, series) in [(1, 1), (1, 2), (2, 1)] {
        storescu("ORTHANC", address, &write(&Phantom { seed, series, ..Phantom::default() }), &[]);
    }
    let backfill =
        |args: &[&str]| said(beside(&server, &[&["backfill"], args].concat()).output().unwrap());
    for (args, succeeds, expected) in [
        (&["--date", "2025-01", "--description", "head"][..], true, "0 found"),
        (&["--date", "1.1.2025", "--dry-run"], true, "2 found, 2 to fetch"),
        (&["--accession", "1", "--ae-title", "STRANGER"], false, "STRANGER"),
        (&["--accession", "1", "9"], false, "fetched 128 instances"),
        (
            &["--date", "2024-12-31..2025-01-02", "--description", "CHEST"],
            true,
            "1 fetched, 1 skipped",
        ),
    ] {
        let (succeeded, output) = backfill(args);
        assert!(succeeded == succeeds && output.contains(expected), "{args:?}: {output}");
    }
    server.await_rows("select state from audit.deliveries", &["delivered"; 6]);
    assert_has(&backfill(&["--date", "2025-01-01"]).1, &["0 fetched, 2 skipped"]);
    assert_eq!(server.rows("select sum(instances) from audit.series"), ["192"]);
}

#[test]
#[ignore = "needs dcmtk, curl and Orthanc with its DICOMweb plugin"]
fn a_study_comes_from_orthanc_by_stow_rs_and_its_report_goes_back_the_same_way() {
    let (address, http, folder) = (unused_address(), unused_address(), TempDir::new().unwrap());
    let password = folder.path().join("password");
    fs::write(&password, "pass word").unwrap();
    let credentials = format!("credentials = {{ username = 'me', password_file = {password:?} }}");
    let server = Server::start(&format!(
        "[dicomweb]\nlisten = '127.0.0.1:0'\n{credentials}
         [destinations.pacs]\nurl = 'http://{http}/dicom-web'\n{credentials}"
    ));
    let _orthanc = Orthanc::at(
        address,
        json!({
            "HttpServerEnabled": true,
            "HttpPort": http.port(),
            "AuthenticationEnabled": true,
            "RegisteredUsers": {"me": "pass word"},
            "Plugins": [PLUGIN],
            "DicomWeb": {"Servers": {"node": [announced(&server, "STOW-RS") + "/", "me", "pass word"]}},
        }),
    );
    let ask = |path: &str, body: &[&str]| -> Value {
        let options =
            ["-sS", "--fail-with-body", "--noproxy", "*", "--retry", "5", "--retry-connrefused"];
        let url = format!("http://{http}/{path}");
        serde_json::from_str(&run(
            "curl",
            &[&options[..], &["-u", "me:pass word", &url], body].concat(),
        ))
        .unwrap()
    };
    storescu("ORTHANC", address, &write(&Phantom::default()), &[]);
    let request = json!({"Resources": ask("studies", &[]), "Synchronous": true}).to_string();
    let (succeeded, output) = said(beside(&server, &["check"]).output().unwrap());
    assert!(succeeded && output.contains("answers STOW-RS"), "{output}");
    ask("dicom-web/servers/node/stow", &["-d", &request]);
    server.await_rows("select state from audit.deliveries", &["delivered"; 3]);
    let statistics = ask("statistics", &[]);
    assert_eq!(
        (&statistics["CountStudies"], &statistics["CountInstances"]),
        (&json!(1), &json!(67))
    );

    fs::write(&password, "wrong").unwrap();
    push(server.address, &Phantom { seed: 7, ..Phantom::default() }.files());
    server.await_log("401 Unauthorized");
}
