//! The C-STORE user: sends Part 10 files, and says of each whether to try again.

mod implicit;

use std::time::Duration;

use bytes::Bytes;
use dicom_dictionary_std::uids::{EXPLICIT_VR_LITTLE_ENDIAN, IMPLICIT_VR_LITTLE_ENDIAN};
use itertools::Itertools;

use crate::causes::Causes;
use crate::dimse::{self, AeTitle, Association, Command, Endpoint, Received, Status};
use crate::outcome::Declined;
use crate::{series, sr};

/// A file, ready to send.
#[derive(Debug, Clone)]
pub struct Object {
    sop_class_uid: String,
    sop_instance_uid: String,
    transfer_syntax: String,
    data_set: Bytes,
}

impl Object {
    /// Reads what the network needs from the start of a file.
    pub fn new(file: &Bytes) -> Result<Self, Declined> {
        let series::Identity { sop_class_uid, sop_instance_uid, .. } = series::identify(file)?;
        let (transfer_syntax, data_set) = series::data_set(file)?;
        Ok(Self { sop_class_uid, sop_instance_uid, transfer_syntax, data_set })
    }

    fn proposal(&self) -> (&str, Vec<&str>) {
        (&self.sop_class_uid, self.transfer_syntaxes())
    }

    /// The syntaxes that it can go out in. Every peer must take Implicit VR (PS3.5 10.1), and
    /// some take nothing else, so our own objects can be sent that way too.
    fn transfer_syntaxes(&self) -> Vec<&str> {
        if self.transfer_syntax == EXPLICIT_VR_LITTLE_ENDIAN && sr::is_ours(&self.sop_instance_uid)
        {
            return vec![EXPLICIT_VR_LITTLE_ENDIAN, IMPLICIT_VR_LITTLE_ENDIAN];
        }
        vec![&self.transfer_syntax]
    }
}

/// What became of one object.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Sent {
    /// The peer has it.
    Stored(Status),
    /// The peer could not be reached, or could not take it now.
    Retry(String),
    /// The peer will not take this object.
    Refused(String),
}

/// Sends objects in one association. The answers are in the objects' order.
pub async fn send(
    calling: &AeTitle,
    called: &Endpoint,
    objects: &[Object],
    timeout: Duration,
) -> Vec<Sent> {
    let proposals = objects.iter().map(Object::proposal).unique().collect_vec();
    let mut answers = Vec::with_capacity(objects.len());
    let exchange = async {
        let mut association = Association::open(calling, called, &proposals, timeout).await?;
        for (object, message_id) in objects.iter().zip((1..=u16::MAX).cycle()) {
            match store(&mut association, object, message_id).await {
                Ok(sent) => answers.push(sent),
                Err(error) => {
                    association.abort().await;
                    return Err(error);
                }
            }
        }
        association.release().await;
        Ok(())
    };
    if let Err(error) = exchange.await {
        answers.resize(objects.len(), Sent::Retry(Causes(&error).to_string()));
    }
    answers
}

async fn store(
    association: &mut Association,
    object: &Object,
    message_id: u16,
) -> Result<Sent, dimse::Error> {
    let Object { sop_class_uid, sop_instance_uid, transfer_syntax, data_set } = object;
    let syntaxes = object.transfer_syntaxes();
    let Some(context) = association.contexts().iter().find(|context| {
        context.sop_class_uid == *sop_class_uid && syntaxes.contains(&&*context.transfer_syntax)
    }) else {
        return Ok(Sent::Refused(format!(
            "the peer does not accept SOP class {sop_class_uid} in {}",
            syntaxes.join(" or ")
        )));
    };
    let data_set = if context.transfer_syntax == *transfer_syntax {
        data_set.clone()
    } else {
        match implicit::from_explicit(data_set) {
            Ok(implicit) => implicit.into(),
            Err(error) => return Ok(Sent::Refused(format!("cannot write Implicit VR: {error}"))),
        }
    };
    let request = Command::store(message_id, sop_class_uid, sop_instance_uid);
    association.send(context.id, &request, &data_set).await?;
    match association.next_command().await? {
        Received::Command(_, Command { message_id: id, status: Some(status), .. })
            if id == message_id =>
        {
            let answer = format!("the peer answered with status {status}");
            // A report's UID is its own, so a duplicate is an earlier try whose answer was lost.
            let is_ours = || sr::is_ours(sop_instance_uid);
            Ok(if status.is_done() || status == Status::DUPLICATE_SOP_INSTANCE && is_ours() {
                Sent::Stored(status)
            } else if status.is_transient() {
                Sent::Retry(answer)
            } else {
                Sent::Refused(answer)
            })
        }
        _ => Err(dimse::Error::Protocol("it did not answer a C-STORE")),
    }
}
