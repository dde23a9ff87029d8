//! The audit refuses changes, shows those that were forced on it, and answers the docs' queries.

use std::fs;

use ctscribe::phantom::Phantom;

use super::{examples, fails, new_database, run, study, succeeds};
use crate::model::small_bundle;
use crate::node::eventually;
use crate::node::pacs::Pacs;
use crate::node::scanner::push;
use crate::node::server::{Server, Session};

const VERIFY: &[&str] = &["audit", "verify"];
/// What a superuser does to get past the triggers.
const FORCE: &str = "set session_replication_role = replica";

/// A node with a report in PACS and a declined series, all sealed.
fn used_node(config: &str) -> Server {
    let destination = Pacs::start().destination("pacs");
    let server = Server::start(&format!("{config}\nmodel = {:?}{destination}", small_bundle()));
    push(server.address, &study(1));
    push(server.address, &Phantom { seed: 2, slices: 32, ..Phantom::default() }.files());
    server.await_rows("select state from audit.deliveries", &["delivered"; 3]);
    server.await_rows("select count(outcome) from audit.series", &["2"]);
    await_anchor(&server);
    server
}

fn await_anchor(server: &Server) -> String {
    let head = "select position || ':' || encode(hash, 'hex') from ctscribe.ledger
                where not exists (select from ctscribe.unsealed) order by position desc limit 1";
    eventually(|| {
        let kept = fs::read_to_string(server.data_dir().join("audit-head")).unwrap_or_default();
        server.rows(head).pop().filter(|head| kept.ends_with(&format!("{head}\n"))).ok_or(kept)
    })
}

#[test]
fn each_change_is_refused_or_found() {
    let server = used_node("");
    succeeds(&mut server.command(VERIFY));
    let mut session = server.session();
    for table in ["events", "findings", "objects", "deliveries", "ledger", "audited"] {
        for statement in ["delete from", "truncate"] {
            let cascade = if statement == "truncate" { "cascade" } else { "" };
            let error = session.error(&format!("{statement} ctscribe.{table} {cascade}"));
            assert!(error.contains("append-only"), "{table}: {error}");
        }
    }
    assert!(session.error("update ctscribe.findings set score = 2").contains("append-only"));

    // Each table is put back from a copy, after which the audit must verify again.
    let mut tamper = |table: &str, change: &str, fault: &str| {
        let table = format!("ctscribe.{table}");
        let change = change.replace("TABLE", &table);
        session.rows(&format!("{FORCE}; create temp table copy as table {table}; {change}"));
        fails(&mut server.command(VERIFY), &fault.replace("TABLE", &table));
        session.rows(&format!(
            "delete from {table}; insert into {table} overriding system value table copy;
             drop table copy"
        ));
    };
    let changes = [
        ("studies", "patient_id = 'other' || id"),
        ("studies", "accession = 'other'"),
        ("series", "sender_ae_title = 'other'"),
        ("series", "reason = 'not-chest' where outcome = 'declined'"),
        ("analyses", "impression = 'Normal.'"),
        ("analyses", "draft = draft || ' '::bytea"),
        ("findings", "score = score + 1e-6"),
        ("reports", "created_at = created_at + '1 microsecond'"),
        ("objects", "sop_instance_uid = sop_instance_uid || '0'"),
        ("deliveries", "state = 'failed'"),
        ("events", "actor = ''"),
        ("audited", "columns = '{at}' where name = 'events'"),
    ];
    for (table, change) in changes {
        tamper(table, &format!("update TABLE set {change}"), " was changed");
    }
    for table in ["studies", "series", "analyses", "findings", "reports", "objects", "deliveries"] {
        tamper(table, "delete from TABLE", " was removed");
    }
    tamper("events", "delete from TABLE where id = (select max(id) from TABLE)", " was removed");
    tamper("events", "insert into TABLE (kind, detail) values ('x', '')", "not by the node");
    tamper("audited", "delete from TABLE where name = 'events'", "TABLE events was removed");
    tamper("ledger", "update TABLE set hash = digest where position = 5", "entry 5 was changed");
    tamper("ledger", "delete from TABLE where position in (5, 6)", "entries 5 to 6 were removed");
    assert!(succeeds(&mut server.command(VERIFY)).contains("The audit verifies"));
}

#[test]
fn the_nodes_next_change_does_not_cover_up_anothers() {
    let server = used_node("");
    server.rows("update ctscribe.series set reason = 'not-chest' where outcome = 'declined'");
    succeeds(&mut server.command(&["rerun", "2"]));
    server.await_rows("select reason from audit.series where series_id = 2", &["slices-too-thick"]);
    fails(&mut server.command(VERIFY), "ctscribe.series 2 was changed");
}

#[test]
fn a_row_removed_with_the_end_of_the_ledger_is_found_by_the_head_even_after_more_was_sealed() {
    let host = Server::start("");
    let config = format!("database_url = '{}'", new_database(&host, "site"));
    let mut server = Server::start(&config);
    assert!(server.terminate());
    let kept = server.data_dir().join("audit-head");
    let head = fs::read_to_string(&kept).unwrap().trim().to_owned();
    assert!(server.log().contains(&format!("head is {head}")));
    server.rows(&format!(
        "{FORCE}; delete from ctscribe.events where kind = 'node-stopped';
         delete from ctscribe.ledger where position = (select max(position) from ctscribe.ledger)"
    ));
    fails(&mut server.command(VERIFY), &format!("no longer holds the head {head}"));

    server.restart(&config);
    server.await_rows("select count(*) from audit.events where kind = 'audit-head-lost'", &["1"]);
    await_anchor(&server);
    fails(&mut server.command(VERIFY), &head);

    // Whoever can write in the data folder too is found by a head that was noted elsewhere.
    assert!(server.terminate());
    fs::remove_file(kept).unwrap();
    assert!(succeeds(&mut server.command(VERIFY)).contains("would not show"));
    fails(server.command(VERIFY).args(["--head", &head]), &head);
}

#[test]
fn the_docs_queries_run_for_a_role_that_sees_the_views_alone() {
    let server = used_node("");
    server.rows("create role \"Quality \"\"team\" login");
    succeeds(&mut server.command(&["db", "grant", "Quality \"team"]));
    assert!(!run(&mut server.command(&["db", "grant", "nobody"])).0);
    let private = succeeds(&mut server.command(&["db", "url", "--read-only"]));
    let granted = server.url.replace("user=ctscribe", "user=Quality%20%22team");

    let queries = examples("audit.md", "sql");
    assert!(queries.len() >= 5);
    for url in [private.trim(), &granted] {
        let mut session = Session::open(url);
        for query in &queries {
            assert!(!session.rows(&query.replace("A123", "1")).is_empty(), "{query}");
        }
        for sql in
            ["table ctscribe.studies", "table graphile_worker.jobs", "create table audit.x ()"]
        {
            assert!(session.error(sql).contains("permission denied"), "{sql}");
        }
    }
}

#[test]
fn a_rerun_sends_a_new_report_and_names_who_asked() {
    let mut server = used_node("");
    fails(&mut server.command(&["rerun", "1", "1.2.3"]), "there is no series 1.2.3");
    fails(&mut server.command(&["rerun", "--reason", "not-chest"]), "no series matches");
    succeeds(&mut server.command(&["rerun", &Phantom::default().series_uid()]));
    server.await_rows("select is_current from audit.reports order by created_at", &["f", "t"]);
    server.await_rows("select state from audit.deliveries", &["delivered"; 6]);

    // The commands reach a stopped node's private database too.
    assert!(server.terminate());
    let queued = succeeds(&mut server.command(&["rerun", "--accession", " 2"]));
    assert!(queued.contains("series 2: it will be analysed again"), "{queued}");
    fails(&mut server.command(&["status"]), "no node with a private database is running");
    succeeds(&mut server.command(VERIFY));
    server.restart("");
    server.await_rows("select count(*) from audit.events where kind = 'declined'", &["2"]);
    let reruns = "select detail from audit.events
                  where kind = 'rerun' and actor like 'shell user _%' order by event_id";
    assert_eq!(server.rows(reruns), ["it was reported", "it was slices-too-thick"]);
    assert_eq!(server.rows("select count(*) from audit.reports"), ["2"]);
    let status = succeeds(&mut server.command(&["status"]));
    assert!(status.contains("0 receiving, 0 analysing, 0 waiting"), "{status}");
}
