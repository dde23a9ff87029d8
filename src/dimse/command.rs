//! Command sets (PS3.7 6.3 and annex E). They are always in Implicit VR Little Endian.

use std::fmt;

use bytes::{Buf, BufMut};

use super::{Error, trim};

const GROUP_LENGTH: u16 = 0x0000;
const AFFECTED_SOP_CLASS_UID: u16 = 0x0002;
const COMMAND_FIELD: u16 = 0x0100;
const MESSAGE_ID: u16 = 0x0110;
const MESSAGE_ID_BEING_RESPONDED_TO: u16 = 0x0120;
const PRIORITY: u16 = 0x0700;
const COMMAND_DATA_SET_TYPE: u16 = 0x0800;
const STATUS: u16 = 0x0900;
const AFFECTED_SOP_INSTANCE_UID: u16 = 0x1000;

const RESPONSE_BIT: u16 = 0x8000;
const NO_DATA_SET: u16 = 0x0101;
const MEDIUM_PRIORITY: u16 = 0;

/// The Command Field of a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Operation(pub u16);

#[allow(missing_docs)]
impl Operation {
    pub const STORE: Self = Self(0x0001);
    pub const ECHO: Self = Self(0x0030);
    pub const CANCEL: Self = Self(0x0FFF);
}

/// How an operation ended (PS3.7 annex C, PS3.4 B.2.3).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Status(pub u16);

#[allow(missing_docs)]
impl Status {
    pub const SUCCESS: Self = Self(0x0000);
    pub const DUPLICATE_SOP_INSTANCE: Self = Self(0x0111);
    pub const SOP_CLASS_NOT_SUPPORTED: Self = Self(0x0122);
    pub const UNRECOGNIZED_OPERATION: Self = Self(0x0211);
    pub const OUT_OF_RESOURCES: Self = Self(0xA700);
    pub const CANNOT_UNDERSTAND: Self = Self(0xC000);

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
    /// Affected SOP Class UID.
    pub sop_class_uid: String,
    /// Affected SOP Instance UID, or empty.
    pub sop_instance_uid: String,
    /// Whether a data set follows.
    pub has_data_set: bool,
    /// A response has one, and a request has none.
    pub status: Option<Status>,
}

impl Command {
    /// A C-STORE request.
    pub fn store(message_id: u16, sop_class_uid: &str, sop_instance_uid: &str) -> Self {
        Self {
            operation: Operation::STORE,
            message_id,
            sop_class_uid: sop_class_uid.into(),
            sop_instance_uid: sop_instance_uid.into(),
            has_data_set: true,
            status: None,
        }
    }

    /// The response to this request.
    pub fn answer(&self, status: Status) -> Self {
        Self { has_data_set: false, status: Some(status), ..self.clone() }
    }

    /// The command set.
    pub fn encode(&self) -> Vec<u8> {
        let number = |value: u16| value.to_le_bytes().to_vec();
        let uid = |uid: &str| [uid.as_bytes(), &[0][..uid.len() % 2]].concat();
        let (field, id) = match self.status {
            Some(_) => (self.operation.0 | RESPONSE_BIT, MESSAGE_ID_BEING_RESPONDED_TO),
            None => (self.operation.0, MESSAGE_ID),
        };
        let has_priority = self.operation == Operation::STORE && self.status.is_none();
        let elements = [
            (AFFECTED_SOP_CLASS_UID, uid(&self.sop_class_uid)),
            (COMMAND_FIELD, number(field)),
            (id, number(self.message_id)),
            (PRIORITY, if has_priority { number(MEDIUM_PRIORITY) } else { Vec::new() }),
            (COMMAND_DATA_SET_TYPE, number(if self.has_data_set { 1 } else { NO_DATA_SET })),
            (STATUS, self.status.map(|status| number(status.0)).unwrap_or_default()),
            (AFFECTED_SOP_INSTANCE_UID, uid(&self.sop_instance_uid)),
        ];
        let present = elements.iter().filter(|(_, value)| !value.is_empty());
        let body: Vec<u8> = present.flat_map(|(number, value)| element(*number, value)).collect();
        [element(GROUP_LENGTH, &(body.len() as u32).to_le_bytes()), body].concat()
    }

    /// Reads a command set, passing over the elements that are of no use here.
    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        let elements = elements(bytes).ok_or(Error::Protocol("a command set is malformed"))?;
        let value = |number| elements.iter().find(|it| it.0 == number).map(|it| it.1);
        let uid = |number| trim(&String::from_utf8_lossy(value(number).unwrap_or(&[]))).to_owned();
        let number = |number| {
            let value = value(number).and_then(|mut value| value.try_get_u16_le().ok());
            value.ok_or(Error::Protocol("a command set lacks a mandatory element"))
        };
        let field = number(COMMAND_FIELD)?;
        Ok(Self {
            operation: Operation(field & !RESPONSE_BIT),
            message_id: number(MESSAGE_ID_BEING_RESPONDED_TO).or_else(|_| number(MESSAGE_ID))?,
            sop_class_uid: uid(AFFECTED_SOP_CLASS_UID),
            sop_instance_uid: uid(AFFECTED_SOP_INSTANCE_UID),
            has_data_set: number(COMMAND_DATA_SET_TYPE)? != NO_DATA_SET,
            status: (field & RESPONSE_BIT != 0).then(|| number(STATUS).map(Status)).transpose()?,
        })
    }
}

fn element(number: u16, value: &[u8]) -> Vec<u8> {
    let mut bytes = vec![0, 0];
    bytes.put_u16_le(number);
    bytes.put_u32_le(value.len() as u32);
    bytes.put_slice(value);
    bytes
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
