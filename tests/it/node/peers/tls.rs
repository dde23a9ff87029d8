//! DICOM over TLS, in and out, and certificates that will not do.

use std::fs;
use std::io::Read;
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use ctscribe::deliver::{Object, Route, Sent};
use ctscribe::dimse::Link;
use ctscribe::phantom::Phantom;
use ctscribe::tls;
use dicom_ul::pdu::Pdu;

use super::certificates::Certificates;
use super::{alone, announced, assert_has};
use crate::node::pacs::Pacs;
use crate::node::scanner::{Scanner, push, request};
use crate::node::server::Server;

/// Sends one image. `Err` is why it was not stored.
fn store(address: SocketAddr, client: Option<tls::Client>) -> Result<(), String> {
    let link = Link {
        calling: "CT1".parse().unwrap(),
        called: format!("CTSCRIBE@{address}").parse().unwrap(),
        tls: client.map(|client| client.connector("127.0.0.1").unwrap()),
        timeout: Duration::from_secs(60),
    };
    let object = Object::new(&Phantom::default().files()[0]).unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    match runtime.block_on(Route::Dimse(link).send(&[object])).remove(0) {
        Sent::Stored(_) => Ok(()),
        Sent::Retry(error) | Sent::Refused(error) => Err(error),
    }
}

#[test]
fn a_port_with_mutual_tls_takes_only_those_it_trusts_and_the_audit_says_why() {
    let files = Certificates::new();
    let both = ["ca.crt", "lone.crt"].map(|name| fs::read(files.path(name)).unwrap());
    fs::write(files.path("both.crt"), both.concat()).unwrap();
    let server = Server::start(&format!("tls = {}", files.table("node", "client_ca", "both")));
    let mut silent = TcpStream::connect(server.address).unwrap();
    let call = |own, trusted| store(server.address, Some(files.client(own, trusted)));
    assert_eq!((call(Some("peer"), "ca"), call(Some("lone"), "node")), (Ok(()), Ok(())));

    let foreign = Certificates::new();
    let forged =
        tls::Client { ca: Some(files.path("ca.crt")), ..foreign.client(Some("lone"), "ca") };
    for (refused, reason) in [
        (call(None, "ca"), "showed no certificate"),
        (call(Some("expired"), "ca"), "certificate has expired"),
        (store(server.address, Some(forged)), "certificate is not trusted"),
        (call(Some("peer"), "lone"), "does not trust our certificate"),
        (store(server.address, None), "does not speak TLS"),
    ] {
        assert!(refused.is_err(), "{reason}");
        let sql = format!("select kind from audit.events where detail like '%{reason}%'");
        server.await_rows(&sql, &["association-refused"]);
    }
    let accepted = "select detail from audit.events where kind = 'association-accepted'";
    server.await_rows(accepted, &["CT1 at 127.0.0.1, by DICOM with TLS"; 2]);
    silent.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
    assert_eq!(silent.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_second_port_leaves_the_first_plain_but_not_for_a_sender_that_must_use_tls() {
    let files = Certificates::new();
    let server = Server::start(&format!(
        "senders = [{{ address = '127.0.0.1' }}, {{ ae_title = 'CT1', address = '127.0.0.1', tls = true }}]
         tls = {{ listen = '127.0.0.1:0', certificate = {:?}, key = {:?} }}",
        files.path("node.crt"),
        files.path("node.key")
    ));
    let secure = announced(&server, "DICOM over TLS").parse().unwrap();
    assert_eq!(store(secure, Some(files.client(None, "ca"))), Ok(()));
    assert_has(&store(server.address, None).unwrap_err(), &["rejected"]);
    server.await_log("its entry of `senders` asks for TLS");
    let mut other = request();
    other.calling_ae_title = "CT2".into();
    assert!(matches!(Scanner::ask(server.address, other).1, Pdu::AssociationAC(_)));

    assert!(store(server.address, Some(files.client(None, "ca"))).is_err());
    server.await_log("the peer speaks TLS, and `tls` is not set");
}

#[test]
fn a_report_goes_only_to_a_destination_whose_certificate_is_right() {
    let (files, plain) = (Certificates::new(), Pacs::start());
    let archive = |own| Server::start(&format!("tls = {}", files.table(own, "client_ca", "ca")));
    let (right, misnamed) = (archive("peer"), archive("elsewhere"));
    let destinations = [
        ("a", right.address, "ca"),
        ("b", misnamed.address, "elsewhere"),
        ("c", misnamed.address, "ca"),
        ("d", right.address, "lone"),
        ("e", plain.address, "ca"),
    ];
    let config = destinations.map(|(name, address, trusted)| {
        let tls = files.table("node", "ca", trusted);
        format!(
            "[destinations.{name}]\naddress = 'CTSCRIBE@{address}'\nkinds = ['pdf']\ntls = {tls}\n"
        )
    });
    let server = Server::start(&format!("timeout_seconds = 5\n{}", config.concat()));
    push(server.address, &Phantom::default().files());
    server.await_rows(
        "select state, substring(last_error, 'another name|not trusted|TLS handshake failed')
         from audit.deliveries order by destination",
        &[
            "delivered|",
            "delivered|",
            "pending|another name",
            "pending|not trusted",
            "pending|TLS handshake failed",
        ],
    );
    assert!(plain.offered().is_empty());
}

#[test]
fn files_that_will_not_do_are_named_and_no_key_is_ever_printed() {
    let files = Certificates::new();
    let key = fs::read_to_string(files.path("node.key")).unwrap();
    fs::write(files.path("one-line.key"), key.replace('\n', " ")).unwrap();
    fs::write(files.path("cut.key"), &key[..100]).unwrap();
    fs::write(files.path("locked.key"), key.replace("PRIVATE", "ENCRYPTED PRIVATE")).unwrap();
    let path = |name| files.path(name).display().to_string();
    for (certificate, given, expected) in [
        ("node.crt", path("absent.key"), "cannot read"),
        ("node.crt", path("peer.key"), "is not the key of the first certificate"),
        ("node.key", path("node.key"), "node.key holds no certificate"),
        ("node.crt", path("node.crt"), "node.crt holds no private key"),
        ("node.crt", path("one-line.key"), "holds no private key"),
        ("node.crt", path("cut.key"), "holds no private key"),
        ("node.crt", path("locked.key"), "protected by a passphrase"),
        ("node.crt", key.clone(), "give a file's path"),
        ("node.crt", key.replace('\n', " "), "give a file's path"),
        ("expired.crt", path("expired.key"), "expired on 2020-01-01"),
    ] {
        let config = format!("[tls]\ncertificate = {:?}\nkey = {given:?}", path(certificate));
        let (succeeded, output) = alone("check", &config);
        assert!(!succeeded && output.contains(expected), "{expected}: {output}");
        assert!(!output.contains(&key.lines().nth(1).unwrap()[..40]));
    }
    let config = "[destinations.pacs]\naddress = 'A@127.0.0.1:1'\ntls.ca = 'absent.crt'";
    assert_has(&alone("serve", config).1, &["the destination \"pacs\": cannot read", "absent.crt"]);
}
