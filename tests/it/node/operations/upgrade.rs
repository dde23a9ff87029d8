//! What an earlier release stored.

use sha2::{Digest, Sha384};

use super::{fails, new_database, study, succeeds};
use crate::node::scanner::push;
use crate::node::server::{Server, Session, ctscribe};

const MIGRATION: &str = include_str!("../../../../migrations/0001_node.sql");
const ROWS: &str = include_str!("../../../fixtures/database-0.1.0.sql");
/// What the release recorded of its migration, which may therefore never change.
const CHECKSUM: &str = "206baeea611acd67ebcba4d75b4336e44b8f9b06de0ddb7eb0255546291cd871\
                        4df89e5d4309e854f989d9f2ad813ad6";

#[test]
fn the_first_releases_database_migrates_whole_and_verifies() {
    assert_eq!(hex::encode(Sha384::digest(MIGRATION)), CHECKSUM);
    let host = Server::start("");
    let url = new_database(&host, "released");
    let mut session = Session::open(&url);
    session.rows(&format!(
        "create schema ctscribe; {MIGRATION}; {ROWS};
         create table ctscribe.migrations (
            version bigint primary key, description text not null,
            installed_on timestamptz not null default now(), success boolean not null,
            checksum bytea not null, execution_time bigint not null);
         insert into ctscribe.migrations values (1, 'node', now(), true, '\\x{CHECKSUM}', 0)"
    ));
    let queries = session.rows(
        "select format('select %s from audit.%I', string_agg(quote_ident(column_name), ', '
            order by ordinal_position), table_name)
         from information_schema.columns where table_schema = 'audit' group by table_name",
    );
    let before: Vec<_> = queries.iter().map(|query| session.rows(query)).collect();
    assert!(before.len() == 5 && before.iter().all(|rows| !rows.is_empty()));
    // A command leaves the schema alone, since the old node may still run.
    fails(ctscribe().args(["status", "--database-url", &url]), "of an older version");

    let server = Server::start(&format!("database_url = '{url}'"));
    for (query, before) in queries.iter().zip(before) {
        let after = server.rows(query);
        assert!(before.iter().all(|row| after.contains(row)), "{query}");
    }
    push(server.address, &study(3));
    server.await_rows("select count(*) from audit.reports", &["2"]);
    succeeds(&mut server.command(&["audit", "verify"]));
    session.rows("set session_replication_role = replica; update ctscribe.findings set score = 0");
    fails(&mut server.command(&["audit", "verify"]), "/Pleural effusion was changed");
}
