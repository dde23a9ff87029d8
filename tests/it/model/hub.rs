//! Downloads, from a hub of the test's own.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::thread::{self, JoinHandle};

use ctscribe::hub::Hub;

/// Gives each answer to one request, and ends with the requests.
pub fn serve(answers: Vec<Vec<u8>>) -> (String, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let answer = move |answer: Vec<u8>| {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let request = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        stream.write_all(&answer).unwrap();
        request
    };
    (endpoint, thread::spawn(move || answers.into_iter().map(answer).collect()))
}

/// `head` is the status and any headers. A `body` under its `length` is a transfer that broke.
pub fn answer(head: &str, length: usize, body: impl AsRef<[u8]>) -> Vec<u8> {
    let head = format!("HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n");
    [head.as_bytes(), body.as_ref()].concat()
}

fn hub(endpoint: String, cache: &Path) -> Hub {
    Hub { endpoint, token: Some("secret".into()), cache: cache.into() }
}

#[test]
fn a_file_comes_once_and_the_token_stays_with_the_hub() {
    let cache = tempfile::tempdir().unwrap();
    let (store, stored) = serve(vec![answer("200 OK", 2, "{}")]);
    let (endpoint, asked) =
        serve(vec![answer(&format!("302 Found\r\nLocation: {store}/blob"), 0, "")]);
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
fn a_broken_transfer_is_resumed_at_once_or_by_the_next_call() {
    let cache = tempfile::tempdir().unwrap();
    let (endpoint, asked) = serve(vec![
        answer("200 OK\r\nETag: \"v1\"", 9, "abc"),
        answer("206 Partial Content\r\nContent-Range: bytes 3-8/9", 6, "de"),
        answer("206 Partial Content\r\nContent-Range: bytes 5-8/9", 4, ""),
        answer("206 Partial Content\r\nContent-Range: bytes 5-8/9", 4, "fghi"),
    ]);
    let hub = hub(endpoint, cache.path());
    assert!(format!("{:#}", hub.file("name", "weights").unwrap_err()).contains("try again"));
    assert_eq!(fs::read(hub.file("name", "weights").unwrap()).unwrap(), b"abcdefghi");
    let requests = asked.join().unwrap();
    assert!(requests[0].starts_with("GET /name/resolve/main/weights "));
    for (request, from) in requests[1..].iter().zip([3, 5, 5]) {
        assert!(request.contains(&format!("range: bytes={from}-")), "{request}");
        assert!(request.contains("if-range: \"v1\""), "{request}");
    }
}

#[test]
fn a_part_that_the_hub_does_not_continue_is_dropped() {
    let whole = answer("200 OK", 4, "wxyz");
    let elsewhere = answer("206 Partial Content\r\nContent-Range: bytes 1-3/4", 3, "xyz");
    let beyond = answer("416 Range Not Satisfiable", 0, "");
    for detour in [vec![], vec![elsewhere], vec![beyond]] {
        let cache = tempfile::tempdir().unwrap();
        let answers = [vec![answer("200 OK", 9, "abc")], detour, vec![whole.clone()]].concat();
        let hub = hub(serve(answers).0, cache.path());
        assert_eq!(fs::read(hub.file("owner/name", "weights").unwrap()).unwrap(), b"wxyz");
    }
}

#[test]
fn a_transfer_that_gets_no_further_is_given_up() {
    let cache = tempfile::tempdir().unwrap();
    let (broken, beyond) = (answer("200 OK", 9, "abc"), answer("416 Range Not Satisfiable", 0, ""));
    let hub = hub(serve(vec![broken.clone(), beyond, broken]).0, cache.path());
    assert!(format!("{:#}", hub.file("name", "weights").unwrap_err()).contains("try again"));
}

#[test]
fn an_absent_file_is_remembered_once_its_model_is_known() {
    let cache = tempfile::tempdir().unwrap();
    let absent = answer("404 Not Found", 0, "");
    let (endpoint, asked) = serve(vec![absent.clone(), answer("200 OK", 2, "{}"), absent]);
    let hub = hub(endpoint, cache.path());
    assert_eq!(hub.optional_file("owner/name", "config.json").unwrap(), None);
    assert!(hub.optional_file("owner/name", "config.json").unwrap().is_some());
    assert_eq!(hub.optional_file("owner/name", "shards.json").unwrap(), None);
    asked.join().unwrap();
    assert_eq!(hub.optional_file("owner/name", "shards.json").unwrap(), None);
}

#[test]
fn a_failure_says_why() {
    let cache = tempfile::tempdir().unwrap();
    let hub = hub(serve(vec![answer("401 Unauthorized", 0, "")]).0, cache.path());
    let message = |model: &str, file| format!("{:#}", hub.file(model, file).unwrap_err());
    let refused = message("owner/name", "config.json");
    assert!(refused.contains("cannot download config.json of owner/name"), "{refused}");
    assert!(refused.contains("HF_TOKEN"), "{refused}");
    for model in ["", "../gone", "a/b/c", "a/b@../c"] {
        assert!(message(model, "config.json").contains("neither a folder nor"), "{model}");
    }
    assert!(message("owner/name", "../config.json").contains("cannot be a file"));
    assert!(message(cache.path().to_str().unwrap(), "config.json").contains("has no config.json"));
}
