//! HTTP as bare bytes, for both of a test's roles.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use bytes::Bytes;

pub const CONTENT_TYPE: &str =
    "Content-Type: multipart/related; type=application/dicom; boundary=B";

pub fn multipart(files: &[Bytes]) -> Vec<u8> {
    let head = b"--B\r\nContent-Type: application/dicom\r\n\r\n";
    let parts = files.iter().flat_map(|file| [&head[..], file, b"\r\n"].concat());
    parts.chain(*b"--B--").collect()
}

/// Sends a message. The length that it states is the body's, unless `head` has one.
pub fn write(mut stream: &TcpStream, head: &[&str], body: &[u8]) {
    let has_length = head.iter().any(|line| line.starts_with("Content-Length"));
    let length =
        if has_length { String::new() } else { format!("Content-Length: {}\r\n", body.len()) };
    stream.write_all(format!("{}\r\n{length}\r\n", head.join("\r\n")).as_bytes()).unwrap();
    stream.write_all(body).unwrap();
}

/// The next message's head, with the names of its headers in lower case as hyper writes them, and
/// its body. `None` if the connection ends first.
pub fn read(stream: &TcpStream) -> Option<(String, Vec<u8>)> {
    stream.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") {
        reader.read_line(&mut head).ok().filter(|bytes| *bytes > 0)?;
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).unwrap();
    Some((head, body))
}
