//! Where the page listens, and what it refuses before it asks who is there.

use std::fs;
use std::net::TcpListener;

use reqwest::{Certificate, Method};
use tempfile::TempDir;

use super::site::Site;
use crate::node::server::{Server, ctscribe};

#[test]
fn other_sites_other_names_and_large_bodies_are_refused() {
    let site = Site::start("admin.hosts = ['ctscribe.example']");
    let ada = site.user(&["ada"]);
    let ask = |method, path, headers: &[(&str, &str)]| {
        let request = site.request(method, path).header("cookie", &ada.cookie);
        site.send(headers.iter().fold(request, |it, (name, value)| it.header(*name, *value)))
    };
    // A request that is let through finds no such series.
    for (headers, status) in [
        (&[("sec-fetch-site", "same-origin")][..], 404),
        (&[("origin", &site.url)], 404),
        (&[("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "document")], 403),
        (&[("sec-fetch-site", "same-site"), ("sec-fetch-dest", "document")], 403),
        (&[("origin", "http://127.0.0.1")], 403),
        (&[("origin", "null")], 403),
    ] {
        assert_eq!(ask(Method::POST, "/series/1/rerun", headers).status, status, "{headers:?}");
    }
    for (kind, status) in [("document", 200), ("image", 403), ("iframe", 403), ("empty", 403)] {
        let headers = [("sec-fetch-site", "same-site"), ("sec-fetch-dest", kind)];
        assert_eq!(ask(Method::GET, "/series", &headers).status, status, "{kind}");
    }
    for (host, status) in [("LOCALHOST:1", 200), ("ctscribe.example", 200), ("other.example", 421)]
    {
        for path in ["/login", "/metrics"] {
            assert_eq!(ask(Method::GET, path, &[("host", host)]).status, status, "{host}{path}");
        }
    }
    site.log_in("ada", &"x".repeat(17_000)).assert(413, "too large");

    for (next, location) in [
        ("/series/3?report=a-1", "/series/3?report=a-1"),
        ("//other.example", "/"),
        ("/\\other", "/"),
        ("/\t/other", "/"),
        ("https://other.example", "/"),
    ] {
        let fields = [("name", "ada"), ("password", &ada.password), ("next", next)];
        assert_eq!(site.send(site.form("/login", &fields)).header("location"), location);
    }
    for answer in [
        ada.page("/"),
        ada.page("/nothing"),
        ada.get("/status"),
        site.get("/series"),
        ada.page("/export"),
    ] {
        assert!(answer.header("content-security-policy").starts_with("default-src 'none';"));
        assert_eq!(answer.header("cache-control"), "no-store");
    }
}

#[test]
fn only_an_address_that_was_asked_for_must_be_free_and_safe() {
    let (first, second) = (Site::start(""), Site::start(""));
    assert_ne!(first.url, second.url);
    assert!((first.server.log() + &second.server.log()).contains("takes another port than 11180"));
    let [one, other] = [&first, &second].map(|it| it.user(&["ada"]).cookie);
    assert_ne!(one.split('=').next(), other.split('=').next(), "one would replace the other");
    let mut without = Server::start("admin.enabled = false");
    assert!(without.terminate() && !without.log().contains("admin page"));

    let (folder, taken) = (TempDir::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let taken = taken.local_addr().unwrap().to_string();
    for (config, address, message) in [
        ("", "0.0.0.0:0", "behind_tls_proxy"),
        ("admin.hosts = ['https://ctscribe.example']", "127.0.0.1:0", "no scheme or port"),
        (
            "admin.tls = { certificate = 'absent.pem', key = 'absent.key' }",
            "127.0.0.1:0",
            "absent.",
        ),
        ("", &taken, "cannot serve the admin page on"),
    ] {
        fs::write(folder.path().join("c.toml"), format!("listen = '127.0.0.1:0'\n{config}"))
            .unwrap();
        let mut serve = ctscribe();
        serve.current_dir(folder.path()).args(["serve", "--config", "c.toml", "--admin", address]);
        let output = serve.output().unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && error.contains(message), "{error}");
    }
}

#[test]
fn with_tls_or_a_proxy_the_cookie_is_secure_and_the_audit_has_the_client() {
    let (folder, identity) = (
        TempDir::new().unwrap(),
        rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap(),
    );
    let [certificate, key] = ["admin.pem", "admin.key"].map(|name| folder.path().join(name));
    fs::write(&certificate, identity.cert.pem()).unwrap();
    fs::write(&key, identity.signing_key.serialize_pem()).unwrap();
    let trusted = vec![Certificate::from_der(identity.cert.der()).unwrap()];
    let direct = Site::trusting(
        &format!("admin.tls = {{ certificate = {certificate:?}, key = {key:?} }}"),
        trusted,
    );
    assert!(direct.url.starts_with("https://"));

    for (site, client) in
        [(direct, "127.0.0.1"), (Site::start("admin.behind_tls_proxy = true"), "192.0.2.7")]
    {
        let ada = site.user(&["ada"]);
        ada.page("/").assert(200, "Overview");
        let login = site.form("/login", &[("name", "ada"), ("password", &ada.password)]);
        let welcome = site.send(login.header("x-forwarded-for", "198.51.100.1, 192.0.2.7"));
        let cookie = welcome.header("set-cookie");
        assert!(cookie.starts_with("__Host-") && cookie.ends_with("; Secure"), "{cookie}");
        let last = "select detail from audit.events where kind = 'logged-in' order by event_id desc limit 1";
        assert_eq!(site.server.rows(last), [format!("from {client}")]);
    }
}
