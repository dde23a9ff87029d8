//! UIDs that follow from a report's id, and that we can recognise later without a record of them.
//!
//! Each is a version 8 UUID under the root 2.25 (PS3.5 B.2): 82 bits of a hash of the id and the UID's
//! purpose, then a 40-bit keyed check of those bits.

use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::Kind;

/// Public, so it stops forwarding loops and authenticates nothing. Changing it disowns every sent object.
const KEY: &[u8] = b"ctscribe uid 1";
const CHECK_START: usize = 11;

pub(super) fn instance(id: Uuid, kind: Kind) -> String {
    derive(id, &format!("instance {kind}"))
}

pub(super) fn series(id: Uuid, kind: Kind) -> String {
    derive(id, &format!("series {kind}"))
}

pub(super) fn tracking(id: Uuid, identifier: &str) -> String {
    derive(id, &format!("tracking {identifier}"))
}

/// Names the software as an observer. It is the same for every installation.
pub(super) fn device() -> String {
    derive(Uuid::nil(), "device")
}

/// Whether any ctscribe made this UID. Of other UUIDs under 2.25, at most one in 2^40 passes.
pub fn is_ours(sop_instance_uid: &str) -> bool {
    let uid = sop_instance_uid.trim_end_matches(['\0', ' ']);
    let number = uid.strip_prefix("2.25.").and_then(|digits| digits.parse::<u128>().ok());
    number.is_some_and(|number| sealed(number.to_be_bytes()) == uid)
}

fn derive(id: Uuid, purpose: &str) -> String {
    let hash = Sha256::new().chain_update(id).chain_update(purpose).finalize();
    sealed(std::array::from_fn(|index| hash[index]))
}

/// The UID that has these leading bits, with its version and check set.
fn sealed(bytes: [u8; 16]) -> String {
    let mut bytes = uuid::Builder::from_custom_bytes(bytes).into_uuid().into_bytes();
    let (body, check) = bytes.split_at_mut(CHECK_START);
    let hash = Sha256::new().chain_update(KEY).chain_update(body).finalize();
    check.copy_from_slice(&hash[..check.len()]);
    format!("2.25.{}", u128::from_be_bytes(bytes))
}
