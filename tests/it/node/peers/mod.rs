//! The node and its neighbours: TLS, storage commitment, backfill, STOW-RS, limits and `check`.

mod archive;
mod backfill;
mod certificates;
mod check;
mod commitment;
mod limits;
mod orthanc;
mod stow_in;
mod stow_out;
mod tls;
mod web;

use std::net::{SocketAddr, TcpListener};
use std::process::{Command, Output};

use super::server::{Server, ctscribe};

const DELIVERIES: &str =
    "select kind, state, commitment, attempts from audit.deliveries order by 1";

/// An address that nothing listens on.
fn unused_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

/// What the log gives after "`name` is at".
fn announced(server: &Server, name: &str) -> String {
    let log = server.log();
    log.split_once(&format!("{name} is at ")).unwrap().1.lines().next().unwrap().into()
}

/// A command with a node's configuration.
fn beside(server: &Server, args: &[&str]) -> Command {
    let mut command = ctscribe();
    command.args(args).arg("--config").arg(server.data_dir().with_file_name("ctscribe.toml"));
    command
}

/// Whether a command succeeded, and all that it printed.
fn said(output: Output) -> (bool, String) {
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    (output.status.success(), text)
}

/// Runs a command with a configuration of its own, in a folder that it must leave as it was.
fn alone(name: &str, config: &str) -> (bool, String) {
    let folder = tempfile::TempDir::new().unwrap();
    let file = folder.path().join("ctscribe.toml");
    let listen = if config.starts_with("listen") { "" } else { "listen = '127.0.0.1:0'" };
    std::fs::write(&file, format!("{listen}\n{config}")).unwrap();
    let output = ctscribe().args([name, "--config"]).arg(file).output().unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    said(output)
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
