//! `ctscribe check`, with a node and without one.

use std::net::TcpListener;
use std::thread;

use dicom_dictionary_std::uids;

use super::archive::Archive;
use super::{alone, announced, assert_has, beside, said, unused_address};
use crate::model::small_bundle;
use crate::node::server::Server;

/// Answers one C-ECHO, and refuses these classes. Returns the lines that send there.
fn echoing(refused: &'static [&'static str]) -> String {
    let archive = Archive::new();
    let destination = archive.destination();
    thread::spawn(move || {
        let mut call = archive.accept_but(refused);
        let echo = call.next().unwrap();
        call.answer(&echo, 0, None);
        call.end();
    });
    destination
}

#[test]
fn a_sound_installation_passes_before_its_first_start_and_nothing_is_made() {
    let config = format!("model = {:?}{}commitment = true", small_bundle(), echoing(&[]));
    let (succeeded, output) = alone("check", &config);
    assert!(succeeded && !output.contains("FAILED"), "{output}");
    let parts =
        ["database:", "can be made", "loads", "answers C-ECHO", "accepts storage commitment"];
    assert_has(&output, &parts);
}

#[test]
fn each_fault_is_named_with_its_remedy_and_none_hides_another() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let node = Server::start("[dicomweb]\nlisten = '127.0.0.1:0'");
    let choosy = echoing(&[uids::ENHANCED_SR_STORAGE, uids::STORAGE_COMMITMENT_PUSH_MODEL]);
    let config = format!(
        "listen = '{}'\nmodel = 'absent'\nmin_free_megabytes = 4000000000
         database_url = 'postgres://me:hunter2@{nobody}/db'
         destinations.closed.address = 'X@{nobody}'
         destinations.misnamed.address = 'WRONG@{}'
         destinations.lost.url = '{url}/elsewhere'
         destinations.web.url = '{url}'
         {choosy}commitment = true",
        taken.local_addr().unwrap(),
        node.address,
        nobody = unused_address(),
        url = announced(&node, "STOW-RS"),
    );
    let (succeeded, output) = alone("check", &config);
    assert!(!succeeded && !output.contains("hunter2"));
    for (part, remedy) in [
        ("DICOM port", "set another `listen`"),
        ("database", "Check `database_url`"),
        ("spool", "Make room"),
        ("model", "absent"),
        ("destination closed", "is right, and reachable"),
        ("destination misnamed", "Check that its AE title is WRONG"),
        ("destination lost", "check the URL"),
        ("destination pacs", "does not accept narrative"),
        ("destination pacs", "take `commitment` off"),
    ] {
        let start = format!("FAILED   {part}: ");
        assert!(output.lines().any(|it| it.starts_with(&start) && it.contains(remedy)), "{output}");
    }
    assert_has(&output, &["ok       destination web", "9 of the checks failed"]);

    let config =
        format!("senders = [{{ address = '192.0.2.1' }}]{}commitment = true", echoing(&[]));
    assert_has(&alone("check", &config).1, &["Add PACS at 127.0.0.1 to `senders`"]);
    assert_has(
        &alone("check", "listen = '0.0.0.0:0'").1,
        &["FAILED   configuration", "[[senders]]"],
    );
}

#[test]
fn a_node_is_left_as_it_was_whether_it_runs_or_not() {
    let mut server = Server::start("");
    let listen = server.address.to_string();
    let check =
        |server: &Server| said(beside(server, &["check", "--listen", &listen]).output().unwrap());
    let events = server.rows("select * from audit.events");
    let (succeeded, output) = check(&server);
    assert!(succeeded, "{output}");
    assert_has(&output, &["and the node runs", "schema is up to date", "can be written and read"]);
    assert_eq!(server.rows("select * from audit.events"), events);

    assert!(server.terminate());
    let files = || {
        let entries =
            walkdir::WalkDir::new(server.data_dir()).sort_by_file_name().into_iter().flatten();
        let files = entries.filter(|it| it.file_type().is_file());
        files
            .map(|it| (it.metadata().unwrap().modified().unwrap(), it.into_path()))
            .collect::<Vec<_>>()
    };
    let before = files();
    assert!(check(&server).0 && files() == before);
}
