//! The node as a STOW-RS client.

use std::fs;
use std::net::TcpListener;

use ctscribe::phantom::Phantom;

use super::archive::next_connection;
use super::certificates::Certificates;
use super::{alone, announced, assert_has, web};
use crate::node::scanner::push;
use crate::node::server::Server;

#[test]
fn only_a_dicomweb_success_is_a_delivery_and_no_redirect_is_followed() {
    let [service, other] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let password = tempfile::NamedTempFile::new().unwrap();
    fs::write(&password, "open sesame\n").unwrap();
    let server = Server::start(&format!(
        "[destinations.web]\nurl = 'http://{}/dicom-web/'\nkinds = ['narrative']
         credentials = {{ username = 'Aladdin', password_file = {:?} }}",
        service.local_addr().unwrap(),
        password.path()
    ));
    push(server.address, &Phantom::default().files());
    let location = format!("Location: http://{}/studies", other.local_addr().unwrap());
    let (json, html) = ("Content-Type: application/dicom+json", "Content-Type: text/html");
    let failure = |reason: u16| {
        format!(r#"{{"00081198": {{"Value": [{{"00081197": {{"Value": [{reason}]}}}}]}}}}"#)
    };
    let script = [
        (
            "307 Temporary Redirect",
            &*location,
            String::new(),
            "pending|0|redirects are not followed",
        ),
        ("401 Unauthorized", html, String::new(), "pending|0|check `credentials`"),
        ("200 OK", html, "<p>Sign in</p>".into(), "pending|0|not as DICOMweb"),
        ("409 Conflict", json, failure(0xA700), "pending|0|status A700"),
        ("200 OK", json, failure(0x0122), "pending|1|status 0122"),
        ("415 Unsupported Media Type", html, String::new(), "pending|2|answered 415"),
        ("409 Conflict", json, failure(0x0111), "delivered|2|"),
    ];
    let object = || fs::read(&server.spooled("reports")[0]).unwrap();
    for (attempt, (status, header, body, expected)) in (1..).zip(script) {
        let stream = next_connection(&service);
        let (head, sent) = web::read(&stream).unwrap();
        // The example of RFC 7617.
        let login = "authorization: Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==";
        assert_has(&head, &["POST /dicom-web/studies ", login, "type=\"application/dicom\""]);
        assert!(memchr::memmem::find(&sent, &object()).is_some());
        web::write(&stream, &[&format!("HTTP/1.1 {status}"), header], body.as_bytes());
        let error = expected.rsplit('|').next().unwrap();
        let sql = format!(
            "select state, refusals, substring(last_error, '{error}') from ctscribe.deliveries
             where attempts >= {attempt}"
        );
        server.await_rows(&sql, &[expected]);
        server.pass_time("1 minute");
    }
    other.set_nonblocking(true).unwrap();
    assert!(other.accept().is_err() && !server.log().contains("sesame"));
}

#[test]
fn https_works_with_a_private_authority_a_client_certificate_and_a_token_that_changes() {
    let files = Certificates::new();
    let [wanted, given] = ["wanted", "given"].map(|name| files.path(name));
    fs::write(&wanted, "new").and_then(|()| fs::write(&given, "old")).unwrap();
    let archive = Server::start(&format!(
        "[dicomweb]\nlisten = '127.0.0.1:0'\ntls = {}\ncredentials.token_file = {wanted:?}",
        files.table("peer", "client_ca", "ca")
    ));
    let destination = |name: &str, trusted: &str| {
        format!(
            "[destinations.{name}]\naddress = '{}'\ntls = {}\ncredentials.token_file = {given:?}\n",
            announced(&archive, "STOW-RS"),
            files.table("node", "ca", trusted)
        )
    };
    let server = Server::start(&(destination("a", "ca") + &destination("b", "lone")));
    push(server.address, &Phantom::default().files());
    let sql =
        "select distinct destination, state, substring(last_error, 'answered 401|not trusted')
               from audit.deliveries order by 1";
    server.await_rows(sql, &["a|pending|answered 401", "b|pending|not trusted"]);
    fs::write(&given, "new").unwrap();
    server.await_rows(sql, &["a|delivered|", "b|pending|not trusted"]);
}

#[test]
fn settings_that_would_leak_a_secret_are_refused_without_repeating_it() {
    for (settings, expected) in [
        ("url = 'https://me:hunter2@pacs.example/'", "no user, password or query"),
        ("url = 'https://pacs.example/?key=hunter2'", "no user, password or query"),
        ("url = 'https://pacs.example/'\ncredentials = 'me:hunter2'", "`password_file`"),
        ("url = 'https://pacs.example/'\ncredentials.password = 'hunter2'", "`password_file`"),
        ("url = 'http://pacs.example/'\ncredentials.token_env = 'PATH'", "use https"),
        ("url = 'http://pacs.example/'\ntls = true", "must start with https"),
        ("url = 'https://pacs.example/'\ncommitment = true", "AE@HOST:PORT"),
        ("url = 'http://localhost/'\ncredentials.token_env = 'CTSCRIBE_UNSET'", "no value for"),
    ] {
        let (succeeded, output) = alone("serve", &format!("[destinations.web]\n{settings}"));
        assert!(!succeeded && output.contains(expected) && !output.contains("hunter2"), "{output}");
    }
}
