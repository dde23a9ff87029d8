//! Storage commitment, with archives that answer at once, later, badly or never.

use ctscribe::phantom::Phantom;
use dicom_dictionary_std::{tags, uids};
use dicom_ul::pdu::{AssociationRQ, Pdu, RequestorRoles, UserVariableItem};

use super::archive::{Archive, Call, Message, text};
use super::{DELIVERIES, assert_has};
use crate::node::scanner::{Scanner, context, number, push, request};
use crate::node::server::Server;

const CLASS: &str = uids::STORAGE_COMMITMENT_PUSH_MODEL;
const STATES: &str =
    "select distinct state, commitment, committed_at is not null from audit.deliveries";

/// A node whose report the archive has taken, and the UIDs of its objects.
fn delivered() -> (Archive, Server, Vec<String>) {
    let archive = Archive::new();
    let server = Server::start(&(archive.destination() + "commitment = true"));
    push(server.address, &Phantom::default().files());
    let uids = archive.accept().store_all();
    (archive, server, uids)
}

/// Requires an N-ACTION for these objects. Also returns its Transaction UID.
fn asked(archive: &Archive, uids: &[String]) -> (Call, Message, String) {
    let mut call = archive.accept();
    let action = call.next().unwrap();
    let numbers = [tags::COMMAND_FIELD, tags::ACTION_TYPE_ID].map(|it| number(&action.command, it));
    assert_eq!(numbers, [0x0130, 1]);
    assert_eq!(text(&action.command, tags::REQUESTED_SOP_CLASS_UID), CLASS);
    assert_eq!(text(&action.command, tags::REQUESTED_SOP_INSTANCE_UID), "1.2.840.10008.1.20.1.1");
    let items = action.data.element(tags::REFERENCED_SOP_SEQUENCE).unwrap().items().unwrap();
    assert!(items.iter().map(|it| text(it, tags::REFERENCED_SOP_INSTANCE_UID)).eq(uids.to_vec()));
    let transaction = text(&action.data, tags::TRANSACTION_UID);
    (call, action, transaction)
}

/// Takes the request, and hangs up without a result.
fn taken(archive: &Archive, uids: &[String]) -> String {
    let (mut call, action, transaction) = asked(archive, uids);
    call.answer(&action, 0, None);
    transaction
}

fn call_back(server: &Server, title: &str, selects_role: bool) -> Call {
    let roles = RequestorRoles { scu: false, scp: true };
    let role = UserVariableItem::ScuScpRoleSelectionSubItem(CLASS.into(), roles);
    let mut request = AssociationRQ { calling_ae_title: title.into(), ..request() };
    request.presentation_contexts = vec![context(1, CLASS, &[uids::IMPLICIT_VR_LITTLE_ENDIAN])];
    request.user_variables.extend(selects_role.then(|| role.clone()));
    let (peer, Pdu::AssociationAC(answer)) = Scanner::ask(server.address, request) else {
        panic!()
    };
    assert_eq!(answer.user_variables.contains(&role), selects_role);
    Call(peer)
}

#[test]
fn a_result_on_the_same_association_counts_and_what_failed_is_sent_again() {
    let (archive, server, uids) = delivered();
    let (mut call, action, first) = asked(&archive, &uids);
    call.answer(&action, 0, None);
    assert_eq!(call.report(&first, &uids[1..], &uids[..1]), 0);
    call.end();

    assert_eq!(archive.accept().store_all(), uids[..1]);
    let (mut call, action, second) = asked(&archive, &uids[..1]);
    // What was said of the first copy says nothing of the second.
    assert_eq!(call_back(&server, "PACS", true).report(&first, &uids, &[]), 0);
    assert_eq!(server.rows(DELIVERIES)[1], "narrative|delivered|awaited|2");
    assert_eq!(call.report(&second, &uids[..1], &[]), 0);
    call.answer(&action, 0, None);
    call.end();
    assert_eq!(server.rows(STATES), ["delivered|committed|t"]);
    assert_eq!(
        server.rows("select detail from audit.events where kind = 'commitment-failed'"),
        ["narrative at pacs: no such object instance (0112); it is sent again"]
    );
}

#[test]
fn no_answer_is_asked_again_and_a_late_result_counts_at_another_process() {
    let (archive, server, uids) = delivered();
    let first = taken(&archive, &uids);
    server.await_rest();
    assert_eq!(server.rows(STATES), ["delivered|awaited|f"]);
    server.pass_time("61 seconds");
    assert_ne!(taken(&archive, &uids), first);
    let unanswered = "select distinct last_error like '%has no answer%' from audit.deliveries";
    server.await_rows(unanswered, &["t"]);

    let spool = server.data_dir().join("spool");
    let other = Server::start(&format!(
        "role = 'receiver'\ndatabase_url = '{}'\nspool_dir = {spool:?}",
        server.url
    ));
    let mut call = call_back(&other, "ARCHIVE", true);
    assert_eq!(call.report("2.25.1", &uids, &[]), 0x0211);
    assert_eq!(call.report(&first, &uids[..2], &[]), 0);
    assert_eq!(server.rows(DELIVERIES)[2], "picture|delivered|awaited|1");
    assert_eq!(call_back(&server, "PACS", false).report(&first, &uids, &[]), 0);
    assert_eq!(server.rows(STATES), ["delivered|committed|t"]);
    assert_eq!(server.rows("select count(last_error) from audit.deliveries"), ["0"]);
}

#[test]
fn a_refused_request_is_shown_and_ends_when_commitment_is_taken_off() {
    let (archive, mut server, uids) = delivered();
    let errors = "select distinct last_error from audit.deliveries";
    let cannot = "cannot ask for storage commitment: the peer";
    archive.accept_but(&[CLASS]).end();
    server.await_rows(errors, &[&format!("{cannot} does not accept storage commitment")]);

    assert!(server.terminate());
    server.restart(&(archive.destination() + "commitment = true"));
    let (mut call, action, _) = asked(&archive, &uids);
    call.answer(&action, 0x0213, None);
    server.await_rows(errors, &[&format!("{cannot} answered with status 0213")]);

    assert!(server.terminate());
    server.restart(&archive.destination());
    server.await_rows(STATES, &["delivered||f"]);
}

#[test]
fn an_object_that_is_never_kept_is_given_up_until_it_is_resent() {
    let (archive, server, uids) = delivered();
    let transaction = taken(&archive, &uids);
    server.rows("update ctscribe.deliveries set refusals = 19");
    assert_eq!(call_back(&server, "PACS", true).report(&transaction, &uids[..2], &uids[2..]), 0);
    assert_eq!(server.rows(DELIVERIES)[2], "picture|failed|failed|1");
    server.await_rest();

    let report = server.rows("select report_id from audit.reports")[0].parse().unwrap();
    let resent = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let db = ctscribe::db::Db::connect(server.url.parse().unwrap()).await.unwrap();
        let unknown = db.resend(report, "other", "ann").await.unwrap();
        (unknown, db.resend(report, "pacs", "ann").await.unwrap())
    });
    assert_eq!(resent, (0, 3));
    assert_eq!(archive.accept().store_all(), uids);
    let transaction = taken(&archive, &uids);
    assert_eq!(call_back(&server, "PACS", true).report(&transaction, &uids, &[]), 0);
    assert_eq!(server.rows(STATES), ["delivered|committed|t"]);
    let events = server.rows("select kind, actor from audit.events").join("\n");
    assert_has(&events, &["delivery-resent|ann", "committed|PACS at 127.0.0.1"]);
    assert!(server.command(&["audit", "verify"]).output().unwrap().status.success());
}

#[test]
fn what_is_owed_to_a_destination_can_be_abandoned_once_that_is_removed() {
    let (archive, mut server, uids) = delivered();
    let transaction = taken(&archive, &uids);
    assert_eq!(call_back(&server, "PACS", true).report(&transaction, &uids[..1], &[]), 0);
    let abandon =
        |server: &Server| super::said(server.command(&["abandon", "pacs"]).output().unwrap()).1;
    assert_has(&abandon(&server), &["is still a destination"]);

    assert!(server.terminate());
    server.restart("");
    assert_has(&abandon(&server), &["Gave up 2 objects"]);
    assert_has(&abandon(&server), &["nothing is owed"]);
    assert_eq!(
        server.rows(DELIVERIES),
        ["measurements|abandoned||1", "narrative|delivered|committed|1", "picture|abandoned||1"]
    );
    let events = "select detail from audit.events where kind = 'delivery-abandoned'";
    assert_eq!(server.rows(events), ["2 objects to pacs"]);
    assert!(server.command(&["audit", "verify"]).output().unwrap().status.success());
}
