//! The upper layer and DIMSE, as odd and as broken peers speak them.

use std::fs;
use std::io::Write;

use ctscribe::phantom::Phantom;
use ctscribe::series;
use dicom_core::{PrimitiveValue, Tag, VR};
use dicom_dictionary_std::uids;
use dicom_ul::pdu::{
    AssociationRJ, AssociationRJResult, AssociationRQ, Pdu, PresentationContextResultReason,
    RequestorRoles, UserVariableItem, write_pdu,
};
use itertools::Itertools;

use super::scanner::{CT, ECHO, Scanner, context, file_fragments, request, store_fragments, with};
use super::server::Server;

fn rejection(server: &Server, request: AssociationRQ) -> Option<AssociationRJ> {
    match Scanner::ask(server.address, request).1 {
        Pdu::AssociationRJ(rejection) => Some(rejection),
        _ => None,
    }
}

#[test]
fn any_packing_of_fragments_reaches_the_spool_unchanged() {
    let server = Server::start("");
    let mut files = Phantom::default().files()[..5].to_vec();
    // Past both the part that is held in memory and a part of the spool.
    let noise: Vec<u8> = (0..12 << 20).map(|index: u32| (index % 251) as u8).collect();
    files[4] = with(&files[4], Tag(0x7FE1, 0x1010), VR::OB, PrimitiveValue::U8(noise.into()));
    let mut scanner = Scanner::associate(server.address);
    for (file, (size, per_pdu)) in
        files.iter().zip([(1 << 19, 2), (30, 1), (2, 999), (998, 7), (1 << 19, 1)])
    {
        assert_eq!(scanner.exchange(&file_fragments(CT, file, size), per_pdu), 0);
    }
    let spooled = server.spooled("images").into_iter().map(|path| fs::read(path).unwrap().into());
    let data_set = |file| series::data_set(&file).unwrap();
    assert!(spooled.map(data_set).sorted().eq(files.into_iter().map(data_set).sorted()));
}

#[test]
fn titles_are_trimmed_and_strangers_are_rejected_with_a_reason() {
    let server = Server::start("[[senders]]\nae_title = 'CT1'\naddress = '127.0.0.0/8'");
    let call = |calling: &str, called: &str| {
        let (calling_ae_title, called_ae_title) = (calling.into(), called.into());
        let request = AssociationRQ { calling_ae_title, called_ae_title, ..request() };
        rejection(&server, request).map(|it| it.source.to_string())
    };
    assert_eq!(call(" CT1\0", "  CTSCRIBE\0\0"), None);
    assert_eq!(call("ct1", "ctscribe"), None);
    assert!(call("CT1", "ANY-SCP").unwrap().contains("called AE title"));
    server
        .await_log(r#"rejected "CT1" at 127.0.0.1, calling "ANY-SCP": the called AE title is not"#);
    assert!(call("CT2", "CTSCRIBE").unwrap().contains("calling AE title"));
    server.await_log("no entry of `senders`");

    // dicom-ul will not write a blank title.
    let mut bytes = Vec::new();
    write_pdu(&mut bytes, &Pdu::AssociationRQ(request())).unwrap();
    bytes[26..42].fill(b' ');
    let mut scanner = Scanner::connect(server.address);
    scanner.stream.write_all(&bytes).unwrap();
    assert!(matches!(scanner.receive(), Some(Pdu::AssociationRJ(_))));
    server.await_log("the calling AE title is blank");
}

#[test]
fn only_storage_in_a_lossless_syntax_is_negotiated_and_roles_are_answered() {
    use PresentationContextResultReason::*;
    let server = Server::start("");
    let (implicit, lossy) = (uids::IMPLICIT_VR_LITTLE_ENDIAN, uids::JPEG_EXTENDED12_BIT);
    let roles = |scp| {
        let class = uids::CT_IMAGE_STORAGE.into();
        UserVariableItem::ScuScpRoleSelectionSubItem(class, RequestorRoles { scu: true, scp })
    };
    let mut request = request();
    request.user_variables.push(roles(true));
    request.presentation_contexts = vec![
        context(1, uids::CT_IMAGE_STORAGE, &[lossy, uids::JPEGLS_LOSSLESS, implicit]),
        context(3, uids::CT_IMAGE_STORAGE, &[lossy, uids::JPEGLS_NEAR_LOSSLESS]),
        context(5, uids::X_RAY_RADIATION_DOSE_SR_STORAGE, &[implicit]),
        context(7, uids::STORAGE_COMMITMENT_PUSH_MODEL, &[implicit]),
        context(9, uids::PROTOCOL_APPROVAL_INFORMATION_MODEL_FIND, &[implicit]),
    ];
    let Pdu::AssociationAC(answer) = Scanner::ask(server.address, request).1 else { panic!() };
    let contexts = answer.presentation_contexts;
    assert_eq!(
        contexts.iter().map(|it| it.reason.clone()).collect_vec(),
        [
            Acceptance,
            TransferSyntaxesNotSupported,
            Acceptance,
            AbstractSyntaxNotSupported,
            AbstractSyntaxNotSupported
        ]
    );
    assert_eq!(contexts[0].transfer_syntax, uids::JPEGLS_LOSSLESS);
    assert!(answer.user_variables.contains(&roles(false)));
}

#[test]
fn a_bad_request_gets_a_status_and_the_association_goes_on() {
    let server = Server::start("");
    let file = &Phantom::default().files()[0];
    let mut scanner = Scanner::associate(server.address);
    assert_eq!(scanner.operate(0x0020), 0x0211);
    assert_eq!(scanner.exchange(&file_fragments(ECHO, file, 1000), 1), 0x0122);
    assert_eq!(scanner.exchange(&store_fragments(CT, "1.2", &[0xFF; 3000], 1000), 1), 0xC000);
    let escaping = with(file, dicom_dictionary_std::tags::SERIES_INSTANCE_UID, VR::UI, "../../x");
    let data_set = series::data_set(&escaping).unwrap().1;
    assert_eq!(scanner.exchange(&store_fragments(CT, "1.2", &data_set, 1000), 1), 0xC000);
    assert_eq!((scanner.echo(), scanner.store(file)), (0, 0));
    assert_eq!(server.spooled("").len() - server.spooled("processes").len(), 1);
    assert_eq!(
        server.rows("select count(*) from audit.events where kind = 'instance-refused'"),
        ["2"]
    );
}

#[test]
fn a_broken_peer_is_cut_off_and_harms_no_other() {
    let server = Server::start("");
    let mut healthy = Scanner::associate(server.address);
    let mut stranger = Scanner::connect(server.address);
    stranger.stream.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    assert_eq!(stranger.receive(), None);

    let data_alone: &[u8] = &[4, 0, 0, 0, 0, 8, 0, 0, 0, 4, CT, 2, 0, 0];
    for bytes in [&[4, 0, 255, 255, 255, 0], data_alone, &[4, 0, 0, 0, 0, 2, 9, 9]] {
        let mut scanner = Scanner::associate(server.address);
        scanner.stream.write_all(bytes).unwrap();
        assert!(matches!(scanner.receive(), Some(Pdu::AbortRQ { .. })), "{bytes:?}");
    }

    let mut valid = Vec::new();
    write_pdu(&mut valid, &Pdu::AssociationRQ(request())).unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let mut damaged = valid.clone();
        (0..3).for_each(|_| damaged[rng.usize(6..valid.len())] = rng.u8(..));
        let mut scanner = Scanner::connect(server.address);
        scanner.stream.write_all(&damaged).unwrap();
        scanner.receive();
    }
    assert_eq!(healthy.echo(), 0);
}

#[test]
fn past_the_limit_a_peer_is_told_to_come_back_and_a_silent_one_loses_its_place() {
    let server = Server::start("max_associations = 1\ntimeout_seconds = 3");
    let mut unspoken = Scanner::connect(server.address);
    let mut silent = Scanner::associate(server.address);
    assert_eq!(rejection(&server, request()).unwrap().result, AssociationRJResult::Transient);
    assert!(matches!(silent.receive(), Some(Pdu::AbortRQ { .. })));
    assert_eq!((silent.receive(), unspoken.receive()), (None, None));
    super::eventually(|| rejection(&server, request()).map_or(Ok(()), |_| Err("busy".into())));
}
