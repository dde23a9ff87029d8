//! Receivers and workers as separate processes, over one database and one spool.

use std::fs;

use ctscribe::phantom::Phantom;
use ctscribe::series;
use dicom_core::{PrimitiveValue, VR};
use dicom_dictionary_std::tags;

use super::seaweed::{SECRET, Seaweed};
use super::{SERIES, fails, new_database, study, succeeds};
use crate::node::pacs::Pacs;
use crate::node::scanner::{Scanner, push, with};
use crate::node::server::{Server, ctscribe};

/// `serve` with a configuration that must be refused. Returns what it printed.
#[track_caller]
fn refused(config: &str, message: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("wrong"), "not-the-secret").unwrap();
    fs::write(folder.path().join("c.toml"), format!("listen = '127.0.0.1:0'\n{config}")).unwrap();
    let mut serve = ctscribe();
    serve.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
    fails(serve.current_dir(folder.path()).args(["serve", "--config", "c.toml"]), message)
}

#[test]
fn a_slip_in_the_settings_is_refused_with_its_remedy() {
    refused("[senders]\naddress = '192.0.2.1'", "as in [[senders]]");
    refused("admin.listen = '23112'", "an IP address and a port");
    refused("admin.listen = '127.0.0.1:9'\ndicomweb.listen = '127.0.0.1:9'", "9 is named twice");
}

#[test]
fn a_process_that_would_not_share_the_database_and_the_spool_is_refused() {
    refused("role = 'worker'", "needs a database_url");
    let host = Server::start("");
    let database = format!("database_url = '{}'", new_database(&host, "site"));
    let receiver = Server::start(&format!("role = 'receiver'\n{database}"));
    refused(&format!("role = 'worker'\n{database}"), "with another spool");
    fails(&mut receiver.command(&["status"]), "no worker is running");
}

#[test]
#[ignore = "needs seaweedfs"]
fn a_series_goes_through_two_receivers_a_bucket_and_a_worker_and_is_purged() {
    let (mut s3, host, pacs) = (Seaweed::start(), Server::start(""), Pacs::start());
    let database = format!("database_url = '{}'", new_database(&host, "site"));
    let config = |role: &str| {
        let destination = pacs.destination("pacs");
        format!("role = '{role}'\n{database}\nkeep_reported_days = 0{}{destination}", s3.config)
    };
    refused(&config("all").replace("allow_http = true", ""), "unencrypted");
    let (_, file) = s3.config.split_once("secret_access_key_file = ").unwrap();
    let error = refused(&config("all").replace(file, "'wrong'\n"), "SignatureDoesNotMatch");
    assert!(!error.contains("not-the-secret"), "{error}");

    let receivers = [(); 2].map(|()| Server::start(&config("receiver")));
    let mut files = study(1);
    // This one goes up in parts.
    let padding = PrimitiveValue::U8(vec![0; 12 << 20].into());
    files[0] = with(&files[0], tags::DATA_SET_TRAILING_PADDING, VR::OB, padding);
    push(receivers[0].address, &files[..40]);
    push(receivers[1].address, &files[30..]);
    let uid = series::identify(&files[0]).unwrap().sop_instance_uid;
    let sql = format!("select spool_key from ctscribe.instances where sop_instance_uid = '{uid}'");
    let key = receivers[0].rows(&sql).remove(0);
    let stored = s3.runtime.block_on(s3.spool.get(&key)).unwrap();
    assert!(series::data_set(&stored) == series::data_set(&files[0]));

    let worker = Server::start(&config("worker"));
    pacs.await_objects(3);
    assert_eq!(worker.rows(SERIES), ["reported||64"]);
    let status = succeeds(&mut worker.command(&["status", "--json"]));
    let status: serde_json::Value = serde_json::from_str(&status).unwrap();
    assert_eq!(status["processes"].as_array().unwrap().len(), 3);
    worker.await_rows("select count(delivered_at) from audit.deliveries", &["3"]);
    worker.await_rest();
    worker.pass_time("1min");
    worker.await_rows("select count(purged_at) from audit.series", &["1"]);
    assert!(!s3.runtime.block_on(s3.spool.has(&key)).unwrap());

    s3.kill();
    assert_eq!(Scanner::associate(receivers[0].address).store(&study(2)[0]), 0xA700);
    let uid = Phantom { seed: 2, ..Phantom::default() }.series_uid();
    for server in receivers.iter().chain([&worker]) {
        assert!(server.spooled("").is_empty());
        assert!(!server.log().contains(SECRET) && !server.log().contains(&uid));
    }
}
