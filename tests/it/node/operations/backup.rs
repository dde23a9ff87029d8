//! The commands of `docs/storage.md`, run as they stand.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use super::{SERIES, examples, new_database, study, succeeds};
use crate::node::pacs::Pacs;
use crate::node::scanner::push;
use crate::node::server::Server;

/// Backs up a node that holds a report and half a series, loses it, and carries on from the backup.
fn back_up_and_restore(scripts: &[String], databases: [Option<String>; 2]) {
    let [config, restored_config] = databases
        .each_ref()
        .map(|url| url.as_ref().map(|url| format!("database_url = '{url}'\n")).unwrap_or_default());
    let folder = tempfile::tempdir().unwrap();
    let shell = |script: &str, data: &Path, url: &Option<String>| {
        let programs = Path::new(env!("CARGO_BIN_EXE_ctscribe")).parent().unwrap();
        let mut bash = Command::new("bash");
        bash.env("PATH", format!("{}:{}", programs.display(), env::var("PATH").unwrap()));
        bash.env("data", data).env("backup", folder.path().join("backup"));
        succeeds(bash.envs(url.iter().map(|url| ("url", url))).args(["-euc", script]));
    };
    let full = Pacs::scripted(|_| Some(0xA700));
    let mut server = Server::start(&(config + &full.destination("pacs")));
    push(server.address, &study(1));
    push(server.address, &study(2)[..30]);
    server.await_rows(SERIES, &["reported||64", "||30"]);
    let offered = full.await_objects(3);
    shell(&scripts[0], &server.data_dir(), &databases[0]);
    server.kill();

    let data = folder.path().join("restored");
    shell(&scripts[1], &data, &databases[1]);
    let pacs = Pacs::start();
    let restored = Server::start(&format!(
        "data_dir = {data:?}\n{restored_config}{}",
        pacs.destination("pacs")
    ));
    assert!(pacs.await_objects(3)[..3] == offered[..3]);
    push(restored.address, &study(2)[30..]);
    restored.await_rows(SERIES, &["reported||64"; 2]);
    succeeds(&mut restored.command(&["audit", "verify"]));
    assert_eq!(fs::read_to_string(data.join("audit-head")).unwrap().lines().count(), 1);
    assert!(restored.session().error("delete from ctscribe.events").contains("append-only"));
}

#[test]
#[ignore = "needs pg_basebackup"]
fn a_running_node_with_a_private_database_is_backed_up_and_restored() {
    back_up_and_restore(&examples("storage.md", "sh")[..2], [None, None]);
}

#[test]
#[ignore = "needs pg_dump and pg_restore"]
fn a_running_node_with_a_sites_postgres_is_backed_up_and_restored() {
    let host = Server::start("");
    let databases = ["site", "restored"].map(|name| Some(new_database(&host, name)));
    back_up_and_restore(&examples("storage.md", "sh")[2..], databases);
}
