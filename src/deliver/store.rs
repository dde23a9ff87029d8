//! The C-STORE user (PS3.4 B.2).

use dicom_dictionary_std::uids::{EXPLICIT_VR_LITTLE_ENDIAN, IMPLICIT_VR_LITTLE_ENDIAN};
use itertools::Itertools;

use super::{Object, Sent, implicit};
use crate::dimse::{self, Association, Command, Link, Operation};
use crate::{sr, tls};

/// What our own objects can go out in. Every peer must take Implicit VR (PS3.5 10.1), and some
/// take nothing else.
pub const OWN_SYNTAXES: [&str; 2] = [EXPLICIT_VR_LITTLE_ENDIAN, IMPLICIT_VR_LITTLE_ENDIAN];

/// Sends objects in one association, and adds an answer for each until something breaks.
pub async fn send(link: &Link, objects: &[Object], answers: &mut Vec<Sent>) -> Result<(), String> {
    let proposals = objects.iter().map(proposal).unique().collect_vec();
    let exchange = async {
        let mut association = link.associate(&proposals).await?;
        let stores = async {
            for object in objects {
                answers.push(store(&mut association, object).await?);
            }
            Ok::<_, dimse::Error>(())
        };
        let stored = stores.await;
        association.end(stored).await
    };
    exchange.await.map_err(|error| tls::explain(&error))
}

/// An object's class, and the syntaxes that it can go out in.
fn proposal(object: &Object) -> (&str, Vec<&str>) {
    let Object { sop_class_uid, sop_instance_uid, transfer_syntax, .. } = object;
    match transfer_syntax == EXPLICIT_VR_LITTLE_ENDIAN && sr::is_ours(sop_instance_uid) {
        true => (sop_class_uid, OWN_SYNTAXES.into()),
        false => (sop_class_uid, vec![transfer_syntax]),
    }
}

async fn store(association: &mut Association, object: &Object) -> Result<Sent, dimse::Error> {
    let (class, syntaxes) = proposal(object);
    let Some(context) = association.contexts().iter().find(|context| {
        context.sop_class_uid == class && syntaxes.contains(&&*context.transfer_syntax)
    }) else {
        return Ok(Sent::Refused(format!(
            "the peer does not accept SOP class {class} in {}",
            syntaxes.join(" or ")
        )));
    };
    let data_set = if context.transfer_syntax == object.transfer_syntax {
        object.data_set.clone()
    } else {
        match implicit::from_explicit(&object.data_set) {
            Ok(implicit) => implicit.into(),
            Err(error) => return Ok(Sent::Refused(format!("cannot write Implicit VR: {error}"))),
        }
    };
    let request = Command::request(Operation::STORE, class, &object.sop_instance_uid);
    association.ask(context.id, request, &data_set).await?;
    Ok(object.judge(association.response().await?))
}
