//! The node as systemd runs it.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::time::Duration;
use std::{fs, iter};

use super::{SERIES, run, study, succeeds};
use crate::node::scanner::push;
use crate::node::server::Server;

#[test]
fn systemd_hears_ready_then_the_watchdog_then_stopping_and_no_file_is_open_to_others() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("notify");
    let systemd = UnixDatagram::bind(&path).unwrap();
    systemd.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
    let mut server = Server::start_as("", |mut serve| {
        serve.env("NOTIFY_SOCKET", &path).env("WATCHDOG_USEC", "4000000");
        serve
    });
    let mut messages = iter::repeat_with(|| {
        let mut message = [0; 64];
        let length = systemd.recv(&mut message).unwrap();
        String::from_utf8_lossy(&message[..length]).trim().to_owned()
    });
    assert_eq!(Vec::from_iter(messages.by_ref().take(2)), ["READY=1", "WATCHDOG=1"]);
    push(server.address, &study(1));
    server.await_rows(SERIES, &["reported||64"]);
    assert!(server.terminate());
    assert_eq!(messages.find(|it| it != "WATCHDOG=1").unwrap(), "STOPPING=1");

    for entry in walkdir::WalkDir::new(server.data_dir()).into_iter().map(Result::unwrap) {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0, "{entry:?}");
    }
}

#[test]
#[ignore = "needs systemd-analyze"]
fn the_unit_is_valid_and_its_exposure_is_at_most_two() {
    let folder = tempfile::tempdir().unwrap();
    let unit = folder.path().join("ctscribe.service");
    let text = include_str!("../../../../systemd/ctscribe.service");
    fs::write(&unit, text.replace("/usr/local/bin/ctscribe", env!("CARGO_BIN_EXE_ctscribe")))
        .unwrap();
    // A setting that it does not know is only a warning.
    let (is_valid, said) = run(Command::new("systemd-analyze").arg("verify").arg(&unit));
    assert!(is_valid && !said.contains("ctscribe.service"), "{said}");
    let security = ["security", "--offline=true", "--threshold=20"];
    succeeds(Command::new("systemd-analyze").args(security).arg(&unit));
}
