//! Nothing that was acknowledged is lost, and nothing is reported twice.

use std::fs;

use ctscribe::phantom::Phantom;
use dicom_core::VR;
use dicom_dictionary_std::tags;
use dicom_ul::pdu::Pdu;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::pacs::Pacs;
use super::scanner::{CT, Scanner, file_fragments, push, with};
use super::server::Server;

const SERIES: &str = "select outcome, reason, instances from audit.series order by series_id";
const REPORTS: &str = "select count(*) from audit.reports";

#[test]
fn a_kill_during_a_transfer_keeps_what_was_acknowledged() {
    let mut server = Server::start("");
    let (whole, cut) =
        (Phantom::default().files(), Phantom { seed: 2, ..Phantom::default() }.files());
    let (mut first, mut second) =
        (Scanner::associate(server.address), Scanner::associate(server.address));
    first.store_all(&whole);
    second.store_all(&cut[..30]);
    second.send(Pdu::PData { data: file_fragments(CT, &cut[30], 1000)[..4].into() });
    server.kill();

    server.restart("");
    push(server.address, &cut[30..]);
    server.pass_time("15s");
    server.await_rows(SERIES, &["reported||64"; 2]);
    assert_eq!(server.rows(REPORTS), ["2"]);
}

#[test]
fn a_kill_between_an_instances_row_and_its_file_leaves_no_trace_of_it() {
    let mut server = Server::start("");
    let files = Phantom { slices: 80, scanned_mm: -144.0..216.0, ..Phantom::default() }.files();
    let mut scanner = Scanner::associate(server.address);
    scanner.store_all(&files);
    let last = server.rows("select last_key from ctscribe.transfers").remove(0);
    server.kill();
    fs::remove_file(server.data_dir().join("spool").join(last)).unwrap();

    server.restart("");
    server.pass_time("15s");
    server.await_rows(SERIES, &["reported||79"]);
}

#[test]
fn a_kill_during_an_analysis_makes_one_report() {
    let mut server = Server::start("");
    // The analysis runs, and then waits here to store its result.
    let mut obstacle = server.session();
    obstacle.rows("begin; lock ctscribe.analyses in exclusive mode");
    push(server.address, &Phantom::default().files());
    server.await_rows("select count(*) from pg_locks where not granted", &["1"]);
    server.kill();
    drop(obstacle);

    server.restart("");
    server.await_rows(SERIES, &["reported||64"]);
    assert_eq!(server.rows(REPORTS), ["1"]);
}

#[test]
fn a_kill_during_a_delivery_sends_the_same_object_again() {
    let pacs = Pacs::scripted(|nth| (nth != 1).then_some(0));
    let mut server = Server::start(&pacs.destination("pacs"));
    push(server.address, &Phantom::default().files());
    pacs.await_objects(2);
    server.kill();

    server.restart(&pacs.destination("pacs"));
    server.await_rows("select state from audit.deliveries", &["delivered"; 3]);
    let offered = pacs.offered();
    assert!(offered.len() == 5 && offered[..2] == offered[2..4]);
    assert_eq!(server.rows(REPORTS), ["1"]);
}

#[test]
fn a_series_that_keeps_killing_the_process_is_set_aside_until_it_is_sent_again() {
    let server = Server::start("");
    let files = Phantom::default().files();
    let mut scanner = Scanner::associate(server.address);
    scanner.store_all(&files);
    server.rows("update ctscribe.series set starts = 5");
    scanner.release();
    server.await_rows(SERIES, &["declined|analysis-failed|64"]);
    push(server.address, &files[..1]);
    server.await_rows(SERIES, &["reported||64"]);
}

#[test]
fn a_result_that_cannot_be_stored_is_not_held_against_the_series() {
    let server = Server::start("");
    server.rows("alter table ctscribe.analyses add constraint full_disk check (false)");
    push(server.address, &Phantom::default().files());
    server.await_log("will be tried again");
    server.await_rows("select starts from ctscribe.series", &["0"]);
    // As if the fault had lasted until the queue gave up.
    let give_up = "update graphile_worker._private_jobs set attempts = max_attempts \
                   where last_error is not null and locked_at is null returning 1";
    server.await_rows(give_up, &["1"]);
    server.rows("alter table ctscribe.analyses drop constraint full_disk");
    server.await_rows(SERIES, &["reported||64"]);
}

#[test]
fn while_the_database_is_down_a_sender_is_told_to_retry() {
    let mut host = Server::start("");
    host.rows("create database other");
    let server =
        Server::start(&format!("database_url = '{}'", host.url.replace("/postgres?", "/other?")));
    let files = Phantom::default().files();
    let mut scanner = Scanner::associate(server.address);
    scanner.store_all(&files[..30]);
    assert!(host.terminate());
    assert_eq!(scanner.store(&files[30]), 0xA700);

    host.restart("");
    // The outage outlasted the transfer's lease.
    server.pass_time("15s");
    server.await_rows("select count(*) from audit.events where kind = 'transfer-lapsed'", &["1"]);
    scanner.store_all(&files[30..]);
    scanner.release();
    server.await_rows(SERIES, &["reported||64"]);
}

#[test]
fn the_private_database_is_started_again_if_it_dies() {
    let server = Server::start("");
    let pid = fs::read_to_string(server.data_dir().join("postgres/data/postmaster.pid")).unwrap();
    kill(Pid::from_raw(pid.lines().next().unwrap().parse().unwrap()), Signal::SIGKILL).unwrap();
    server.await_log("is started again");
    server.await_rows("select 1", &["1"]);
    push(server.address, &Phantom::default().files());
    server.await_rows(SERIES, &["reported||64"]);
}

#[test]
fn a_spool_that_cannot_be_written_is_never_acknowledged() {
    let server = Server::start("");
    let files = Phantom::default().files();
    let images = server.data_dir().join("spool/images");
    fs::write(&images, "in the way").unwrap();
    let mut scanner = Scanner::associate(server.address);
    assert_eq!(scanner.store(&files[0]), 0xA700);
    assert_eq!(server.rows(SERIES), ["||0"]);
    assert!(!server.log().contains(&Phantom::default().series_uid()));

    fs::remove_file(images).unwrap();
    scanner.store_all(&files);
    scanner.release();
    server.await_rows(SERIES, &["reported||64"]);
}

#[test]
fn a_file_lost_from_the_spool_is_named_and_a_resend_mends_it() {
    let server = Server::start("");
    let files = Phantom::default().files();
    let mut scanner = Scanner::associate(server.address);
    scanner.store_all(&files);
    fs::remove_file(&server.spooled("images")[0]).unwrap();
    scanner.release();
    server.await_rows(SERIES, &["declined|unreadable-instance|64"]);
    push(server.address, &files);
    server.await_rows(SERIES, &["reported||64"]);

    // With no file left to compare, the database still knows whose series it is.
    fs::remove_dir_all(server.data_dir().join("spool/images")).unwrap();
    let stranger = with(&files[0], tags::PATIENT_ID, VR::LO, "other");
    assert_eq!(Scanner::associate(server.address).store(&stranger), 0x0111);
    let flagged = "select count(report_id) from audit.events where kind = 'report-outdated'";
    assert_eq!((server.rows(flagged), server.spooled("images")), (vec!["1".into()], vec![]));
}

#[test]
fn sigterm_ends_open_associations_and_the_database_in_good_order() {
    let mut server = Server::start("");
    let mut scanner = Scanner::associate(server.address);
    scanner.store_all(&Phantom::default().files());
    assert!(server.terminate());
    assert!(matches!(scanner.receive(), Some(Pdu::AbortRQ { .. })));
    assert!(!server.data_dir().join("postgres/data/postmaster.pid").exists());

    server.restart("");
    server.await_rows(SERIES, &["reported||64"]);
    assert_eq!(
        server.rows("select count(*) from audit.events where kind = 'transfer-lapsed'"),
        ["0"]
    );
}
