//! Destinations that are slow, full, choosy or not there.

use std::net::TcpListener;

use ctscribe::phantom::Phantom;
use ctscribe::{series, sr};
use dicom_core::{PrimitiveValue, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_object::DefaultDicomObject;

use super::pacs::Pacs;
use super::scanner::{push, with};
use super::server::Server;

#[test]
fn out_of_resources_is_retried_with_the_same_bytes_and_a_warning_is_success() {
    let pacs = Pacs::scripted(|nth| Some([0xA700, 0xB000, 0x0000, 0x0111][nth]));
    let server = Server::start(&pacs.destination("pacs"));
    push(server.address, &Phantom::default().files());
    server.await_rows(
        "select kind, state, attempts, last_error from audit.deliveries order by 1",
        &["measurements|delivered|1|", "narrative|delivered|2|", "picture|delivered|1|"],
    );
    let offered = pacs.offered();
    assert!(offered.len() == 4 && offered[3] == offered[0]);
    assert_eq!(
        server.rows("select detail from audit.events where kind = 'delivery-postponed'"),
        ["narrative to pacs: the peer answered with status A700"]
    );
}

#[test]
fn a_wrong_port_and_a_mute_peer_hold_up_no_other_and_a_correction_catches_up() {
    let (pacs, corrected) = (Pacs::start(), Pacs::start());
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    // The port of a connection's own end is taken, and nothing listens on it.
    let holder = std::net::TcpStream::connect(mute.local_addr().unwrap()).unwrap();
    let mut server = Server::start(&format!(
        "destinations.mute.address = 'X@{}'\ndestinations.wrong.address = 'X@{}'{}",
        mute.local_addr().unwrap(),
        holder.local_addr().unwrap(),
        pacs.destination("right")
    ));
    for seed in 1..=5 {
        push(server.address, &Phantom { seed, ..Phantom::default() }.files());
    }
    server.await_rows(
        "select destination, state, split_part(last_error, ':', 1), count(*) from audit.deliveries group by 1, 2, 3 order by 1",
        &["mute|pending||15", "right|delivered||15", "wrong|pending|cannot connect|15"],
    );
    drop(mute);
    assert!(server.terminate());
    server.restart(&corrected.destination("wrong"));
    corrected.await_objects(15);
    server.await_log("no destination is named \"mute\"");
}

#[test]
fn a_class_that_is_never_accepted_is_given_up_alone() {
    let pacs =
        Pacs::limited(&[uids::BASIC_TEXT_SR_STORAGE], uids::EXPLICIT_VR_LITTLE_ENDIAN, |_| Some(0));
    let server = Server::start(&(pacs.destination("pacs") + "kinds = ['basic-text', 'pdf']"));
    push(server.address, &Phantom::default().files());
    let states = "select kind, state, last_error like '%does not accept SOP class%' from audit.deliveries order by 1";
    server.await_rows(states, &["basic-text|delivered|", "pdf|pending|t"]);
    server.rows("update ctscribe.deliveries set refusals = 19");
    server.await_rows(states, &["basic-text|delivered|", "pdf|failed|t"]);
    assert_eq!(pacs.offered().len(), 1);
}

#[test]
fn a_pacs_with_only_implicit_vr_gets_the_same_content() {
    let (implicit, explicit) =
        (Pacs::limited(&[], uids::IMPLICIT_VR_LITTLE_ENDIAN, |_| Some(0)), Pacs::start());
    let server = Server::start(&(implicit.destination("old") + &explicit.destination("new")));
    let name = b"Yamada^Tarou=\x1b$B;3ED\x1b(B^\x1b$BB@O:\x1b(B";
    let files = Phantom::default().files().into_iter().map(|file| {
        let file = with(&file, tags::PATIENT_WEIGHT, VR::DS, "70.5");
        let file =
            with(&file, tags::PATIENT_NAME, VR::PN, PrimitiveValue::U8(name.to_vec().into()));
        with(&file, tags::SPECIFIC_CHARACTER_SET, VR::CS, "\\ISO 2022 IR 87")
    });
    push(server.address, &files.collect::<Vec<_>>());

    let (old, new) = (implicit.await_objects(3), explicit.await_objects(3));
    assert_eq!(
        sr::narrative_text(&old[0].file).unwrap(),
        sr::narrative_text(&new[0].file).unwrap()
    );
    for (old, new) in old.iter().zip(&new) {
        assert_eq!(series::identify(&old.file), series::identify(&new.file));
        assert!(old.file.windows(name.len()).any(|it| it == name));
        assert!(old.file.windows(12).any(|it| it == b"\x10\0\x30\x10\x04\0\0\x0070.5"));
    }
    let pixels = |file: &[u8]| {
        let object = DefaultDicomObject::from_reader(&file[128..]).unwrap();
        object.element(tags::PIXEL_DATA).unwrap().to_bytes().unwrap().into_owned()
    };
    assert!(pixels(&old[2].file) == pixels(&new[2].file));
}
