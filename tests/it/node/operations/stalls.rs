//! A full disk and a stalled peer each show, can be mended, and stop no other study.

use std::fs;
use std::process::Command;

use dicom_ul::pdu::Pdu;
use nix::unistd::Uid;

use super::{SERIES, new_database, run, study};
use crate::node::eventually;
use crate::node::pacs::Pacs;
use crate::node::scanner::{CT, Scanner, file_fragments, push};
use crate::node::server::Server;

#[track_caller]
fn await_status(server: &Server, is_well: bool, text: &str) {
    eventually(|| match run(&mut server.command(&["status"])) {
        (well, output) if well == is_well && output.contains(text) => Ok(()),
        (_, output) => Err(output),
    })
}

#[test]
fn under_the_watermark_images_are_refused_and_what_came_before_is_still_reported() {
    let mut server = Server::start("quiet_seconds = 1000");
    push(server.address, &study(1));
    assert!(server.terminate());
    let pacs = Pacs::start();
    server.restart(&format!("min_free_megabytes = {}{}", u32::MAX, pacs.destination("pacs")));
    let mut scanner = Scanner::associate(server.address);
    study(2).iter().for_each(|file| assert_eq!(scanner.store(file), 0xA700));
    pacs.await_objects(3);
    assert_eq!(server.rows(SERIES), ["reported||64"]);
    await_status(&server, false, "nearly full");
    let events = "select kind from audit.events where detail like '%min_free_megabytes' order by 1";
    assert_eq!(server.rows(events), ["disk-low", "instance-refused"]);
}

#[test]
#[ignore = "needs Linux's namespaces, for a small disk of its own"]
fn a_disk_that_fills_is_never_acknowledged_and_the_node_recovers_by_itself() {
    let (host, disk) = (Server::start(""), tempfile::tempdir().unwrap());
    // With the watermark and without, when the write itself fails.
    for megabytes in [2, 0] {
        let url = new_database(&host, &format!("site_{megabytes}"));
        let config = format!(
            "database_url = '{url}'\nspool_dir = {:?}\nmin_free_megabytes = {megabytes}",
            disk.path()
        );
        let server = Server::start_as(&config, |serve| {
            let mut unshare = Command::new("unshare");
            let script = r#"mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@""#;
            // Root needs no user namespace, and in one could not reach the database's socket.
            unshare.args((!Uid::effective().is_root()).then_some("--map-root-user"));
            unshare.args(["--mount", "sh", "-c", script]).arg(disk.path());
            unshare.arg(serve.get_program()).args(serve.get_args());
            unshare.envs(serve.get_envs().filter_map(|(name, value)| Some((name, value?))));
            unshare
        });
        let files = study(1);
        let mut scanner = Scanner::associate(server.address);
        scanner.store_all(&files[..30]);
        let ballast = format!("/proc/{}/root{}/ballast", server.pid(), disk.path().display());
        fs::write(&ballast, vec![0; 8 << 20]).unwrap_err();
        assert_eq!(scanner.store(&files[30]), 0xA700);
        assert_eq!(server.rows(SERIES), ["||30"]);
        let cause = if megabytes == 0 { "No space left" } else { "min_free_megabytes" };
        let refusal =
            server.rows("select detail from audit.events where kind = 'instance-refused'");
        assert!(refusal[0].contains(cause), "{refusal:?}");
        if megabytes > 0 {
            await_status(&server, false, "nearly full");
        }

        fs::remove_file(ballast).unwrap();
        scanner.store_all(&files[30..]);
        scanner.release();
        server.await_rows(SERIES, &["reported||64"]);
        await_status(&server, true, "0 waiting");
    }
}

#[test]
fn a_sender_that_stalls_and_a_pacs_that_goes_silent_are_timed_out() {
    let (pacs, silent) = (Pacs::start(), Pacs::scripted(|nth| (nth > 0).then_some(0)));
    let destinations = pacs.destination("pacs") + &silent.destination("silent");
    let server = Server::start(&format!("timeout_seconds = 3{destinations}"));
    let (files, other) = (study(1), study(2));
    let mut stalled = Scanner::associate(server.address);
    stalled.store_all(&files[..30]);
    stalled.send(Pdu::PData { data: file_fragments(CT, &files[30], 1000)[..4].into() });
    push(server.address, &other);
    pacs.await_objects(3);

    assert!(matches!(stalled.receive(), Some(Pdu::AbortRQ { .. })));
    await_status(&server, true, "0 receiving, 0 analysing, 1 waiting");
    let postponed = "select count(*) > 0 from audit.events
                     where kind = 'delivery-postponed' and detail like '% to silent:%'";
    server.await_rows(postponed, &["t"]);
    push(server.address, &files[30..]);
    server.await_rows("select state from audit.deliveries", &["delivered"; 12]);
}
