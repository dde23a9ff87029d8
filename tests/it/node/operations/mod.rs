//! Running the node: its audit, its storage, its service, and what becomes of it under faults.

mod audit;
mod backup;
mod fault_run;
mod machines;
#[cfg(target_os = "linux")]
mod poison;
mod postgres;
mod retention;
mod seaweed;
mod service;
mod stalls;
mod upgrade;

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command};

use bytes::Bytes;
use ctscribe::phantom::Phantom;

use super::server::Server;

const SERIES: &str = "select outcome, reason, instances from audit.series order by series_id";

fn study(seed: u64) -> Vec<Bytes> {
    Phantom { seed, ..Phantom::default() }.files()
}

/// Whether a command succeeded, and all that it printed.
fn run(command: &mut Command) -> (bool, String) {
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
fn succeeds(command: &mut Command) -> String {
    let (has_succeeded, output) = run(command);
    assert!(has_succeeded, "{output}");
    output
}

#[track_caller]
fn fails(command: &mut Command, message: &str) -> String {
    let (has_succeeded, output) = run(command);
    assert!(!has_succeeded && output.contains(message), "no failure with {message:?}: {output}");
    output
}

/// The URL of a new database in a node's cluster, which then serves as a site's Postgres.
fn new_database(host: &Server, name: &str) -> String {
    host.rows(&format!("create database {name}"));
    host.url.replace("/postgres?", &format!("/{name}?"))
}

/// The code blocks of one language in a page of the docs.
fn examples(page: &str, language: &str) -> Vec<String> {
    let page = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(page);
    let text = fs::read_to_string(page).unwrap();
    let blocks = text.split("```").skip(1).step_by(2);
    blocks
        .filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.into()))
        .collect()
}

/// Ports on loopback that were free a moment ago, for servers that cannot take port 0.
fn free_ports<const COUNT: usize>() -> [u16; COUNT] {
    let listeners = [(); COUNT].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    listeners.each_ref().map(|listener| listener.local_addr().unwrap().port())
}

/// A process that ends with the test.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}
