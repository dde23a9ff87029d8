//! Images go once their report is safe, and never before.

use std::fs;

use ctscribe::phantom::Phantom;

use super::{SERIES, fails, study, succeeds};
use crate::node::pacs::Pacs;
use crate::node::scanner::{Scanner, push};
use crate::node::server::Server;

/// Lets a purge run from start to end. Returns the series that are purged then.
fn purge(server: &Server) -> Vec<String> {
    let next = "update graphile_worker._private_jobs set run_at = now()
                where key like 'purge%' and locked_at is null returning 1";
    server.await_rows(next, &["1"]);
    let queued = "select run_at > now() from graphile_worker.jobs where task_identifier = 'purge'";
    server.await_rows(queued, &["t"]);
    server.rows("select series_id from audit.series where purged_at is not null order by 1")
}

fn pass_days(server: &Server, days: u32) {
    server.rows(&format!(
        "set ctscribe.is_node = on;
         update ctscribe.series set decided_at = decided_at - interval '{days} days'"
    ));
    server.pass_time(&format!("{days} days"));
}

#[test]
fn each_kind_of_series_is_kept_for_its_time_and_by_default_for_ever() {
    let destination = Pacs::start().destination("pacs");
    let mut server = Server::start(&destination);
    let series = |series, slices| Phantom { series, slices, ..Phantom::default() }.files();
    push(server.address, &[series(1, 96), series(2, 64), series(3, 32)].concat());
    let mut scanner = Scanner::associate(server.address);
    scanner.store_all(&study(2));
    server.rows("update ctscribe.series set starts = 5 where id = 4");
    scanner.release();
    server.await_rows(
        "select coalesce(reason, outcome) from audit.series order by series_id",
        &["reported", "not-selected", "slices-too-thick", "analysis-failed"],
    );
    server.await_rows("select state from audit.deliveries", &["delivered"; 3]);
    let images = server.data_dir().join("spool/images");
    let orphan = images
        .join(&server.rows("select series_uid from audit.series where series_id = 1")[0])
        .join("unacknowledged.dcm#1");
    let stranger = images.join("1.2.3/of-another-database.dcm");
    fs::create_dir(stranger.parent().unwrap()).unwrap();
    [&orphan, &stranger].iter().for_each(|file| fs::write(file, "").unwrap());

    pass_days(&server, 100);
    server.await_rest();
    assert_eq!(server.spooled("images").len(), 96 + 64 + 32 + 64 + 2);
    assert!(server.terminate());
    server.restart(&format!("keep_reported_days = 101\nkeep_declined_days = 102{destination}"));
    assert!(purge(&server).is_empty());
    pass_days(&server, 1);
    assert_eq!(purge(&server), ["1", "2"]);
    pass_days(&server, 1);
    assert_eq!(purge(&server), ["1", "2", "3"]);

    assert!(!orphan.exists() && stranger.exists());
    assert_eq!((server.spooled("images").len(), server.spooled("reports").len()), (64 + 1, 3));
    assert_eq!(server.rows(SERIES)[0], "reported||96");
    succeeds(&mut server.command(&["audit", "verify"]));
}

#[test]
fn nothing_goes_until_every_destination_has_confirmed_and_the_study_is_at_rest() {
    let keep_none = "keep_reported_days = 0\nkeep_declined_days = 0";
    let mut server = Server::start(keep_none);
    push(server.address, &study(1));
    server.await_rows(SERIES, &["reported||64"]);
    assert!(purge(&server).is_empty(), "its report is in no PACS");

    assert!(server.terminate());
    let (pacs, full) = (Pacs::start(), Pacs::scripted(|_| Some(0xA700)));
    server.restart(&format!("{keep_none}{}{}", pacs.destination("a"), full.destination("b")));
    push(server.address, &study(2));
    server.await_rows("select count(delivered_at) from audit.deliveries", &["3"]);
    assert!(purge(&server).is_empty(), "one destination lacks it");
    let set = |change: &str| {
        server.rows(&format!("update ctscribe.deliveries set {change} where destination = 'b'"))
    };
    for change in
        ["state = 'failed'", "state = 'delivered', commitment = 'awaited'", "commitment = 'failed'"]
    {
        set(change);
        server.await_rows("select from graphile_worker.jobs where key like 'deliver%'", &[]);
        assert!(purge(&server).is_empty(), "{change}");
    }

    let mut scanner = Scanner::associate(server.address);
    scanner.store_all(&study(2)[..1]);
    set("commitment = 'committed', committed_at = now()");
    assert!(purge(&server).is_empty(), "a transfer is open");
    scanner.release();
    assert_eq!(purge(&server), ["2"]);
}

#[test]
fn a_destination_that_was_removed_shows_as_such() {
    let full = Pacs::scripted(|_| Some(0xA700));
    let mut server = Server::start(&full.destination("old"));
    push(server.address, &study(1));
    full.await_objects(3);
    assert!(server.terminate());
    server.restart("");
    fails(&mut server.command(&["status"]), "no destination is named old any more, and 3 objects");
}

#[test]
fn a_purged_series_is_never_reported_in_part_and_a_resend_brings_it_back() {
    let destination = Pacs::start().destination("pacs");
    let server = Server::start(&format!("keep_reported_days = 1{destination}"));
    let files = Phantom { slices: 80, scanned_mm: -216.0..144.0, ..Phantom::default() }.files();
    push(server.address, &files[4..]);
    server.await_rows("select state from audit.deliveries", &["delivered"; 3]);
    pass_days(&server, 1);
    assert_eq!(purge(&server), ["1"]);

    push(server.address, &files[4..10]);
    server.await_rest();
    assert_eq!(server.rows(SERIES), ["reported||76"]);
    assert!(purge(&server).is_empty() && server.spooled("images").len() == 6);
    fails(&mut server.command(&["rerun", "1"]), "its images were purged");

    push(server.address, &files[..4]);
    server.await_rows(SERIES, &["declined|unreadable-instance|80"]);
    assert!(server.rows("select detail from audit.series")[0].contains("purged"));
    push(server.address, &files);
    server.await_rows(SERIES, &["reported||80"]);
    assert_eq!(server.rows("select is_current from audit.reports order by created_at"), ["f", "t"]);
}
