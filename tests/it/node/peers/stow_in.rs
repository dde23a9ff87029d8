//! The node as a STOW-RS server.

use std::fs;
use std::net::{Shutdown, TcpStream};

use bytes::Bytes;
use ctscribe::dicomweb::multipart::Parts;
use ctscribe::phantom::Phantom;
use ctscribe::series;
use dicom_core::VR;
use dicom_dictionary_std::{tags, uids};
use dicom_object::DefaultDicomObject;
use futures::executor::block_on;
use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::web::{self, CONTENT_TYPE, multipart};
use super::{alone, announced, assert_has};
use crate::node::scanner::{Scanner, with};
use crate::node::server::Server;

const ON: &str = "\n[dicomweb]\nlisten = '127.0.0.1:0'\n";

fn begin(server: &Server, path: &str, headers: &[&str], body: &[u8]) -> TcpStream {
    let url = announced(server, "STOW-RS");
    let address = url.split('/').nth(2).unwrap();
    let (start, host) = (format!("POST {path} HTTP/1.1"), format!("Host: {address}"));
    let lacks =
        |line: &&str| !headers.iter().any(|it| it.split(':').next() == line.split(':').next());
    let defaults = [&host, CONTENT_TYPE].into_iter().filter(lacks).collect_vec();
    let stream = TcpStream::connect(address).unwrap();
    web::write(&stream, &[&[&*start], &defaults[..], headers].concat(), body);
    stream
}

fn answer(stream: &TcpStream) -> (u16, String) {
    let (head, body) = web::read(stream).unwrap();
    (head[9..12].parse().unwrap(), String::from_utf8(body).unwrap())
}

fn post(server: &Server, path: &str, files: &[Bytes]) -> (u16, Value) {
    let (status, body) = answer(&begin(server, path, &[], &multipart(files)));
    (status, serde_json::from_str(&body).unwrap())
}

/// One attribute of each item of a sequence.
fn column(receipt: &Value, sequence: &str, attribute: &str) -> Value {
    let items = receipt[sequence]["Value"].as_array().into_iter().flatten();
    items.map(|item| item[attribute]["Value"][0].clone()).collect()
}

#[test]
fn a_posted_series_is_durable_when_it_is_acknowledged_and_is_reported() {
    let mut server = Server::start(ON);
    let mut files = Phantom::default().files();
    let noise: Vec<u8> = (0..12 << 20).map(|index: u32| b"\r\n--A"[index as usize % 5]).collect();
    let noise = dicom_core::PrimitiveValue::U8(noise.into());
    files[4] = with(&files[4], dicom_core::Tag(0x7FE1, 0x1010), VR::OB, noise);
    let (status, receipt) = post(&server, "/dicom-web/studies", &files);
    server.kill();
    let uids: Value =
        files.iter().map(|it| series::identify(it).unwrap().sop_instance_uid).collect();
    assert_eq!((status, column(&receipt, "00081199", "00081155")), (200, uids));
    let spooled = server.spooled("images").into_iter().map(|path| fs::read(path).unwrap());
    assert!(spooled.sorted().eq(files.iter().map(|file| file.to_vec()).sorted()));

    server.restart(ON);
    let sql = "select outcome, instances, sender_ae_title from audit.series";
    server.await_rows(sql, &["reported|64|DICOMWEB"]);
    let (status, xml) = answer(&begin(
        &server,
        "/studies",
        &["Accept: application/dicom+xml"],
        &multipart(&files[..2]),
    ));
    assert_eq!((status, xml.matches("keyword=\"ReferencedSOPInstanceUID\"").count()), (200, 2));
    assert_eq!(server.spooled("images").len(), 64);
}

#[test]
fn each_part_gets_its_own_reason_and_the_request_the_standard_status() {
    let mut server = Server::start(ON);
    let files = Phantom::default().files();
    let study = format!("/studies/{}", series::identify(&files[0]).unwrap().study_uid);
    let mut lossy = Vec::new();
    let mut object = DefaultDicomObject::from_reader(&files[1][128..]).unwrap();
    object.update_meta(|meta| meta.transfer_syntax = uids::JPEG2000.into());
    object.write_all(&mut lossy).unwrap();
    let parts = [
        files[0].clone(),
        lossy.into(),
        with(&files[2], tags::SOP_CLASS_UID, VR::UI, uids::HANGING_PROTOCOL_STORAGE),
        with(&files[3], tags::STUDY_INSTANCE_UID, VR::UI, "1.2.3"),
        with(&files[0], tags::PATIENT_ID, VR::LO, "ANOTHER"),
        Bytes::from_static(b"not DICOM"),
    ];
    let (status, receipt) = post(&server, &study, &parts);
    assert_eq!(status, 202);
    assert_eq!(column(&receipt, "00081198", "00081197"), json!([0xC122, 0x0122, 0xC409, 0x0111]));
    assert_eq!(column(&receipt, "0008119A", "00081197"), json!([0xC000]));
    assert_eq!(column(&receipt, "00081199", "00081150"), json!([uids::CT_IMAGE_STORAGE]));
    let statuses = [&parts[1..], &parts[5..], &[]].map(|parts| post(&server, &study, parts).0);
    assert_eq!(statuses, [409, 400, 400]);

    // A body that stops within a part, with the connection or without it.
    let cut = &multipart(&files[5..7])[..files[5].len() + 5000];
    assert_eq!(answer(&begin(&server, "/studies", &[], cut)).0, 202);
    let broken = begin(&server, "/studies", &["Content-Length: 99999999"], cut);
    broken.shutdown(Shutdown::Both).unwrap();
    server.await_rows("select count(*) from ctscribe.transfers", &["0"]);
    assert_eq!(server.rows("select instances from audit.series"), ["2"]);

    assert!(server.terminate());
    server.restart(&format!("min_free_megabytes = 4000000000{ON}"));
    let (status, receipt) = post(&server, "/studies", &files[9..10]);
    assert_eq!((status, column(&receipt, "00081198", "00081197")), (503, json!([0xA700])));
}

#[test]
fn browsers_strangers_and_other_media_are_turned_away_unread() {
    let token = tempfile::NamedTempFile::new().unwrap();
    fs::write(&token, "s3cret\n").unwrap();
    let settings =
        format!("{ON}hosts = ['ct.example']\ncredentials.token_file = {:?}", token.path());
    let mut server = Server::start(&settings);
    let body = multipart(&Phantom::default().files());
    let status =
        |server: &Server, headers: &[&str]| answer(&begin(server, "/studies", headers, &body)).0;
    let right = "Authorization: Bearer s3cret";
    for (header, expected) in [
        ("Origin: https://page.example", 403),
        ("Sec-Fetch-Site: same-origin", 403),
        ("Host: rebound.example:8042", 403),
        ("Content-Type: multipart/form-data; boundary=B", 415),
        ("Content-Type: multipart/related; type=\"application/dicom+json\"; boundary=B", 415),
        ("Content-Encoding: gzip", 415),
        ("Accept: text/html", 406),
    ] {
        assert_eq!(status(&server, &[right, header]), expected, "{header}");
    }
    assert_eq!(
        [status(&server, &[]), status(&server, &["Authorization: Bearer s3cre"])],
        [401, 401]
    );
    assert!(server.spooled("images").is_empty());
    assert_eq!(status(&server, &[right, "Host: CT.example:8042"]), 200);
    let refusals = "select count(*) from audit.events where kind = 'association-refused'";
    assert_eq!(server.rows(refusals), ["9"]);
    assert!(!server.log().contains("s3cre"));

    assert!(server.terminate());
    server.restart(&format!("senders = [{{ ae_title = 'CT1', address = '127.0.0.1' }}]{settings}"));
    assert_eq!(status(&server, &[right]), 403);
    let (_, output) = alone("serve", "[dicomweb]\nlisten = '0.0.0.0:8042'");
    assert_has(&output, &["listening on 0.0.0.0:8042 would let other machines connect"]);
}

#[test]
fn a_request_takes_an_associations_place_and_loses_it_when_it_stalls() {
    let server = Server::start(&format!("max_associations = 1\ntimeout_seconds = 3{ON}"));
    let scanner = Scanner::associate(server.address);
    assert_eq!(answer(&begin(&server, "/studies", &[], b"")).0, 503);
    scanner.release();
    let stalled =
        || answer(&begin(&server, "/studies", &["Content-Length: 999"], b"--B\r\n\r\nDICM")).0;
    crate::node::eventually(|| Some(stalled()).filter(|it| *it == 408).ok_or("busy".into()));
    Scanner::associate(server.address).release();
}

fn parse(body: &[u8], chunk_bytes: usize) -> Option<Vec<Vec<u8>>> {
    let chunks = body.chunks(chunk_bytes).map(|chunk| Ok(Bytes::copy_from_slice(chunk)));
    let mut parts = Parts::new(futures::stream::iter(chunks), "B");
    let mut all = Vec::new();
    while block_on(parts.next_part()).ok()? {
        let mut part = Vec::new();
        while let Some(piece) = block_on(parts.next_piece()).ok()? {
            part.extend(piece);
        }
        all.push(part);
    }
    Some(all)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_chunking_gives_the_same_parts_and_any_cut_is_an_error(
        parts in vec(vec(select(&b"\r\n-x"[..]), 0..40), 0..4),
        (preamble, chunk_bytes, cut) in (select(&["", "\r\n", "words\r\n"][..]), 1..60usize, 1..60usize),
    ) {
        let files = parts.iter().cloned().map(Bytes::from).collect_vec();
        let body = [preamble.as_bytes(), &multipart(&files)].concat();
        prop_assert_eq!(parse(&body, chunk_bytes), Some(parts));
        prop_assert_eq!(parse(&body[..body.len().saturating_sub(cut)], chunk_bytes), None);
    }
}
