//! Downloads, from a hub of the test's own.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::thread::{self, JoinHandle};
use std::{fs, slice};

use ctscribe::hub::Hub;

/// Gives each answer to one request, and ends with the requests.
fn serve(answers: Vec<String>) -> (String, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let answer = move |answer: String| {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let request = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        write!(stream, "HTTP/1.1 {answer}").unwrap();
        request
    };
    (endpoint, thread::spawn(move || answers.into_iter().map(answer).collect()))
}

fn hub(endpoint: String, cache: &Path) -> Hub {
    Hub { endpoint, token: Some("secret".into()), cache: cache.into() }
}

#[test]
fn a_file_comes_once_and_the_token_stays_with_the_hub() {
    let cache = tempfile::tempdir().unwrap();
    let (store, stored) = serve(vec!["200 OK\r\nContent-Length: 2\r\n\r\n{}".into()]);
    let (endpoint, asked) =
        serve(vec![format!("302 Found\r\nLocation: {store}/blob\r\nContent-Length: 0\r\n\r\n")]);
    let hub = hub(endpoint, cache.path());
    for _ in 0..2 {
        assert_eq!(fs::read(hub.file("owner/name@v1", "config.json").unwrap()).unwrap(), b"{}");
    }
    let request = asked.join().unwrap().concat();
    assert!(request.starts_with("GET /owner/name/resolve/v1/config.json "), "{request}");
    assert!(request.contains("Bearer secret"));
    assert!(!stored.join().unwrap().concat().contains("secret"));
}

#[test]
fn a_failed_download_says_why_and_leaves_nothing() {
    let cache = tempfile::tempdir().unwrap();
    let answers =
        ["200 OK\r\nContent-Length: 9\r\n\r\n{}", "401 Unauthorized\r\nContent-Length: 0\r\n\r\n"];
    let hub = hub(serve(answers.map(String::from).into()).0, cache.path());
    let message = |model: &str| format!("{:#}", hub.file(model, "config.json").unwrap_err());
    assert!(message("owner/name").contains("cannot download config.json of owner/name"));
    assert!(message("owner/name").contains("HF_TOKEN"));
    for model in ["name", "../gone", "a/b/c", "a/b@../c"] {
        assert!(message(model).contains("neither a folder nor"), "{model}");
    }
    assert!(message(cache.path().to_str().unwrap()).contains("has no config.json"));
    assert!(ctscribe::input::list(slice::from_ref(&hub.cache)).unwrap().is_empty());
}
