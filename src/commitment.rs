//! Storage commitment, as the user of the Push Model (PS3.4 J.3): the request, and its result.

use std::time::Duration;

use dicom_core::Tag;
use dicom_dictionary_std::tags;
use dicom_dictionary_std::uids::{
    IMPLICIT_VR_LITTLE_ENDIAN, STORAGE_COMMITMENT_PUSH_MODEL as CLASS,
    STORAGE_COMMITMENT_PUSH_MODEL_INSTANCE as INSTANCE,
};
use itertools::Itertools;
use tokio::time::{sleep, timeout};
use tracing::warn;
use uuid::Uuid;

use crate::causes::Causes;
use crate::db::{Commitment, Db};
use crate::dimse::{
    self, Association, Command, Context, Elements, Link, Operation, Received, Status,
};
use crate::series::{DataSet, Layout};

/// How long the association is kept open for the result. A later one comes on a new association.
const LINGER: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(50);

/// Nobody can guess it, so only the peer that was asked can answer.
pub fn new_transaction_uid() -> String {
    format!("2.25.{}", Uuid::new_v4().as_u128())
}

/// Asks a peer to commit to objects, each a SOP class and instance. Success means only that the
/// peer took the request. A result that comes at once is recorded.
pub async fn request(
    link: &Link,
    transaction_uid: &str,
    objects: &[(&str, &str)],
    db: &Db,
) -> Result<(), dimse::Error> {
    let references = objects.iter().map(|(class, instance)| {
        let item = Elements::default().uid(tags::REFERENCED_SOP_CLASS_UID, class);
        item.uid(tags::REFERENCED_SOP_INSTANCE_UID, instance)
    });
    let information = Elements::default()
        .uid(tags::TRANSACTION_UID, transaction_uid)
        .sequence(tags::REFERENCED_SOP_SEQUENCE, references);
    let mut association = link.associate_for(&[CLASS]).await?;
    let exchange = async {
        let context_id = association.context_id(CLASS, "storage commitment")?;
        let action = Command::request(Operation::ACTION, CLASS, INSTANCE);
        association.ask(context_id, action, &information.encode()).await?;
        follow(&mut association, transaction_uid, db, &link.called.to_string()).await
    };
    let followed = exchange.await;
    association.end(followed).await
}

/// Waits for the response, and a moment longer for the result. Some peers send the result first.
async fn follow(
    association: &mut Association,
    transaction_uid: &str,
    db: &Db,
    peer: &str,
) -> Result<(), dimse::Error> {
    let mut is_taken = false;
    loop {
        let answered = async {
            while db.awaits_commitment(transaction_uid).await.unwrap_or(true) {
                sleep(POLL).await;
            }
        };
        let received = tokio::select! {
            received = association.next_command() => received,
            _ = timeout(LINGER, answered), if is_taken => return Ok(()),
        };
        match received {
            Ok(Received::Command(context, command)) if is_result(&context, &command) => {
                take_result(association, &context, &command, db, peer).await?;
                if is_taken {
                    return Ok(());
                }
            }
            // How the association ends no longer matters.
            _ if is_taken => return Ok(()),
            Ok(Received::Command(_, Command { status: Some(status), .. })) => {
                match status.is_done() {
                    true => is_taken = true,
                    false => return Err(dimse::Error::Failed(status)),
                }
            }
            Ok(_) => return Err(dimse::Error::Protocol("it did not answer a request")),
            Err(error) => return Err(error),
        }
    }
}

/// Whether a command is the N-EVENT-REPORT that brings a result.
pub fn is_result(context: &Context, command: &Command) -> bool {
    context.sop_class_uid == CLASS
        && command.operation == Operation::EVENT_REPORT
        && command.status.is_none()
}

/// Reads a result, records it, and then answers it.
pub async fn take_result(
    association: &mut Association,
    context: &Context,
    command: &Command,
    db: &Db,
    peer: &str,
) -> Result<(), dimse::Error> {
    let information = association.whole_data().await?;
    let refuse = |status: Status, why: &dyn std::fmt::Display| {
        warn!("answered a storage commitment of {peer} with status {status}: {why}");
        status
    };
    let status = match read(&information, &context.transfer_syntax) {
        None => refuse(Status::INVALID_ARGUMENT_VALUE, &"it cannot be read"),
        Some(result) => match db.record_commitment(&result, peer).await {
            Ok(true) => Status::SUCCESS,
            Ok(false) => refuse(Status::UNRECOGNIZED_OPERATION, &"it was never asked for"),
            Err(error) => refuse(Status::PROCESSING_FAILURE, &Causes(&error)),
        },
    };
    association.send(context.id, &command.answer(status), &[]).await
}

/// The two sequences say all that the Event Type ID does.
fn read(information: &[u8], transfer_syntax: &str) -> Option<Commitment> {
    let is_implicit = transfer_syntax == IMPLICIT_VR_LITTLE_ENDIAN;
    let layout = if is_implicit { Layout::Implicit } else { Layout::Explicit };
    let result = DataSet::read(information, layout, tags::REFERENCED_SOP_SEQUENCE).ok()?;
    let items = |tag: Tag| -> Option<Vec<DataSet<'_>>> {
        let items = result.get(tag).into_iter().flat_map(|sequence| sequence.items());
        items.map(|item| item?.open()).try_collect().ok()
    };
    let uid = |item: &DataSet<'_>| item.ascii(tags::REFERENCED_SOP_INSTANCE_UID).to_owned();
    let failure = |item: &DataSet<'_>| (uid(item), reason(item.short(tags::FAILURE_REASON)));
    Some(Commitment {
        transaction_uid: result.ascii(tags::TRANSACTION_UID).into(),
        committed: items(tags::REFERENCED_SOP_SEQUENCE)?.iter().map(uid).collect(),
        failed: items(tags::FAILED_SOP_SEQUENCE)?.iter().map(failure).collect(),
    })
}

/// PS3.3 C.14.1.1.
fn reason(code: Option<u16>) -> String {
    let Some(code) = code else { return "no reason was given".into() };
    let meaning = match code {
        0x0110 => "processing failure",
        0x0112 => "no such object instance",
        0x0119 => "class and instance conflict",
        0x0122 => "SOP class not supported",
        0x0131 => "duplicate transaction UID",
        0x0213 => "resource limitation",
        _ => "an unknown reason",
    };
    format!("{meaning} ({})", Status(code))
}
