//! Command sets (PS3.7 6.3 and annex E). They are always in Implicit VR Little Endian.

use std::fmt;

use bytes::Buf;
use dicom_core::Tag;
use dicom_dictionary_std::tags;

use super::{Elements, Error, trim};

const AFFECTED: [Tag; 2] = [tags::AFFECTED_SOP_CLASS_UID, tags::AFFECTED_SOP_INSTANCE_UID];
const REQUESTED: [Tag; 2] = [tags::REQUESTED_SOP_CLASS_UID, tags::REQUESTED_SOP_INSTANCE_UID];
const RESPONSE_BIT: u16 = 0x8000;
const NO_DATA_SET: u16 = 0x0101;
const MEDIUM_PRIORITY: u16 = 0;
const LOW_PRIORITY: u16 = 2;
/// The one action that is ever asked for (PS3.4 J.3.2.1.1).
const REQUEST_STORAGE_COMMITMENT: u16 = 1;

/// The Command Field of a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Operation(pub u16);

#[allow(missing_docs)]
impl Operation {
    pub const STORE: Self = Self(0x0001);
    pub const FIND: Self = Self(0x0020);
    pub const MOVE: Self = Self(0x0021);
    pub const ECHO: Self = Self(0x0030);
    pub const EVENT_REPORT: Self = Self(0x0100);
    pub const ACTION: Self = Self(0x0130);
    pub const CANCEL: Self = Self(0x0FFF);
}

/// How an operation ended (PS3.7 annex C, PS3.4 B.2.3).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Status(pub u16);

#[allow(missing_docs)]
impl Status {
    pub const SUCCESS: Self = Self(0x0000);
    pub const PROCESSING_FAILURE: Self = Self(0x0110);
    pub const DUPLICATE_SOP_INSTANCE: Self = Self(0x0111);
    pub const INVALID_ARGUMENT_VALUE: Self = Self(0x0115);
    pub const SOP_CLASS_NOT_SUPPORTED: Self = Self(0x0122);
    pub const UNRECOGNIZED_OPERATION: Self = Self(0x0211);
    pub const OUT_OF_RESOURCES: Self = Self(0xA700);
    pub const MOVE_DESTINATION_UNKNOWN: Self = Self(0xA801);
    pub const CANNOT_UNDERSTAND: Self = Self(0xC000);
    pub const TRANSFER_SYNTAX_NOT_SUPPORTED: Self = Self(0xC122);

    /// Whether more responses to the same request follow.
    pub fn is_pending(self) -> bool {
        matches!(self.0, 0xFF00 | 0xFF01)
    }

    /// Whether the operation was carried out, with a warning or without.
    pub fn is_done(self) -> bool {
        matches!(self.0, 0x0000 | 0x0001 | 0x0107 | 0x0116 | 0xB000..=0xBFFF)
    }

    /// Whether the peer blames its own state, and not what it was sent.
    pub fn is_transient(self) -> bool {
        matches!(self.0, 0x0110 | 0x0213 | 0xA700..=0xA7FF)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:04X}", self.0)
    }
}

/// A request or a response.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Command {
    /// What is asked for, or was.
    pub operation: Operation,
    /// The request's id.
    pub message_id: u16,
    /// Affected or Requested SOP Class UID.
    pub sop_class_uid: String,
    /// Affected or Requested SOP Instance UID, or empty.
    pub sop_instance_uid: String,
    /// The title that a C-MOVE sends to, or empty.
    pub move_destination: String,
    /// Whether a data set follows.
    pub has_data_set: bool,
    /// A response has one, and a request has none.
    pub status: Option<Status>,
}

impl Command {
    /// A request. All but C-ECHO have a data set.
    pub fn request(operation: Operation, sop_class_uid: &str, sop_instance_uid: &str) -> Self {
        Self {
            operation,
            message_id: 0,
            sop_class_uid: sop_class_uid.into(),
            sop_instance_uid: sop_instance_uid.into(),
            move_destination: String::new(),
            has_data_set: operation != Operation::ECHO,
            status: None,
        }
    }

    /// The response to this request.
    pub fn answer(&self, status: Status) -> Self {
        let move_destination = String::new();
        Self { has_data_set: false, status: Some(status), move_destination, ..self.clone() }
    }

    /// The command set.
    pub fn encode(&self) -> Vec<u8> {
        let data_set_type = if self.has_data_set { 1 } else { NO_DATA_SET };
        let set = Elements::default()
            .text(tags::MOVE_DESTINATION, &self.move_destination)
            .short(tags::COMMAND_DATA_SET_TYPE, data_set_type);
        let set = match self.status {
            Some(Status(status)) => set
                .short(tags::COMMAND_FIELD, self.operation.0 | RESPONSE_BIT)
                .short(tags::MESSAGE_ID_BEING_RESPONDED_TO, self.message_id)
                .short(tags::STATUS, status),
            None => set
                .short(tags::COMMAND_FIELD, self.operation.0)
                .short(tags::MESSAGE_ID, self.message_id),
        };
        let (set, [class, instance]) = match (self.operation, self.status) {
            (Operation::STORE, None) => (set.short(tags::PRIORITY, MEDIUM_PRIORITY), AFFECTED),
            // Only a backfill asks, and it can wait.
            (Operation::FIND | Operation::MOVE, None) => {
                (set.short(tags::PRIORITY, LOW_PRIORITY), AFFECTED)
            }
            (Operation::ACTION, None) => {
                (set.short(tags::ACTION_TYPE_ID, REQUEST_STORAGE_COMMITMENT), REQUESTED)
            }
            _ => (set, AFFECTED),
        };
        set.uid(class, &self.sop_class_uid).uid(instance, &self.sop_instance_uid).encode_command()
    }

    /// Reads a command set, passing over the elements that are of no use here.
    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        let elements = elements(bytes).ok_or(Error::Protocol("a command set is malformed"))?;
        let value = |Tag(_, number)| elements.iter().find(|it| it.0 == number).map(|it| it.1);
        let text = |tags: &[Tag]| {
            let value = tags.iter().find_map(|tag| value(*tag)).unwrap_or_default();
            trim(&String::from_utf8_lossy(value)).to_owned()
        };
        let number = |tag| {
            let value = value(tag).and_then(|mut value| value.try_get_u16_le().ok());
            value.ok_or(Error::Protocol("a command set lacks a mandatory element"))
        };
        let field = number(tags::COMMAND_FIELD)?;
        let status = (field & RESPONSE_BIT != 0).then(|| number(tags::STATUS).map(Status));
        Ok(Self {
            operation: Operation(field & !RESPONSE_BIT),
            message_id: number(tags::MESSAGE_ID_BEING_RESPONDED_TO)
                .or_else(|_| number(tags::MESSAGE_ID))?,
            sop_class_uid: text(&[AFFECTED[0], REQUESTED[0]]),
            sop_instance_uid: text(&[AFFECTED[1], REQUESTED[1]]),
            move_destination: text(&[tags::MOVE_DESTINATION]),
            has_data_set: number(tags::COMMAND_DATA_SET_TYPE)? != NO_DATA_SET,
            status: status.transpose()?,
        })
    }
}

/// The values of group 0, by element number.
fn elements(mut bytes: &[u8]) -> Option<Vec<(u16, &[u8])>> {
    let mut elements = Vec::new();
    while !bytes.is_empty() {
        let (group, number) = (bytes.try_get_u16_le().ok()?, bytes.try_get_u16_le().ok()?);
        let length = bytes.try_get_u32_le().ok()?;
        let value = bytes.split_off(..length as usize)?;
        elements.extend((group == 0).then_some((number, value)));
    }
    Some(elements)
}
