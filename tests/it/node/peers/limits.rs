//! Peers that are silent, greedy, slow or refused again and again.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use ctscribe::phantom::Phantom;
use dicom_ul::pdu::{AssociationRJResult, AssociationRQ, Pdu, write_pdu};
use itertools::Itertools;

use crate::node::scanner::{CT, Scanner, file_fragments, request};
use crate::node::server::Server;

/// From another of this machine's loopback addresses.
fn connect_from_second_address(address: SocketAddr) -> Scanner {
    let stream = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.2:0".parse().unwrap()).unwrap();
        socket.connect(address).await.unwrap().into_std().unwrap()
    });
    stream.set_nonblocking(false).unwrap();
    Scanner::on(stream)
}

#[test]
#[cfg(target_os = "linux")]
fn one_address_can_take_neither_every_place_nor_every_connection() {
    let server = Server::start("max_associations = 4\nsenders = [{ address = '127.0.0.0/8' }]");
    let mut other = connect_from_second_address(server.address);
    let mut greedy = (0..3).map(|_| Scanner::associate(server.address)).collect_vec();
    let Pdu::AssociationRJ(rejection) = Scanner::ask(server.address, request()).1 else { panic!() };
    assert_eq!(rejection.result, AssociationRJResult::Transient);

    let mut silent = (0..250).map(|_| TcpStream::connect(server.address).unwrap()).collect_vec();
    // The first of them makes room for the last, and the older connection of the other stays.
    assert_eq!(silent[0].read(&mut [0]).unwrap(), 0);
    other.send(Pdu::AssociationRQ(request()));
    assert!(matches!(other.receive(), Some(Pdu::AssociationAC(_))));
    assert_eq!((other.echo(), greedy[0].echo()), (0, 0));
}

#[test]
fn a_trickle_of_small_pdus_does_not_keep_an_association() {
    let server = Server::start("timeout_seconds = 1");
    let mut scanner = Scanner::associate(server.address);
    let [command, _] = &file_fragments(CT, &Phantom::default().files()[0], 1 << 20)[..] else {
        panic!()
    };
    scanner.send(Pdu::PData { data: vec![command.clone()] });
    let mut drop = Vec::new();
    let piece = dicom_ul::pdu::PDataValue {
        value_type: dicom_ul::pdu::PDataValueType::Data,
        is_last: false,
        data: vec![0; 2],
        ..command.clone()
    };
    write_pdu(&mut drop, &Pdu::PData { data: vec![piece] }).unwrap();
    let is_cut_off = (0..900).any(|_| {
        std::thread::sleep(Duration::from_millis(100));
        scanner.stream.write_all(&drop).is_err()
    });
    assert!(is_cut_off);
    server.await_log("the peer did not go on within 1 s");
}

#[test]
fn each_association_is_in_the_audit_but_a_flood_of_refusals_is_only_counted() {
    let mut server = Server::start("");
    for _ in 0..120 {
        Scanner::ask(
            server.address,
            AssociationRQ { called_ae_title: "WRONG".into(), ..request() },
        );
    }
    (0..30).for_each(|_| Scanner::associate(server.address).release());
    assert!(server.terminate());
    assert_eq!(server.log().matches("rejected").count(), 20);
    server.restart("");
    assert_eq!(
        server.rows(
            "select count(*), min(detail) from audit.events
             where kind ~ 'association|refusals' group by kind order by kind"
        ),
        [
            "30|CT1 at 127.0.0.1, by DICOM without TLS",
            "20|rejected \"CT1\" at 127.0.0.1, calling \"WRONG\": the called AE title is not this node's",
            "1|100 more refusals, among them 100 of 127.0.0.1",
        ]
    );
}
