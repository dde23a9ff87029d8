//! Fragments to messages (PS3.8 annex E), however they were packed into PDUs.

use std::mem;

use dicom_ul::pdu::{PDataValue, PDataValueType};

use super::{Command, Error};

/// Real command sets have a few hundred bytes.
const MAX_COMMAND_BYTES: usize = 16 << 10;

/// A command is given whole, and its data set piece by piece.
#[derive(Debug, PartialEq, Eq)]
pub enum Part {
    Command { context_id: u8, command: Command },
    Data(Vec<u8>),
}

#[derive(Debug, Default)]
pub enum Assembler {
    #[default]
    BetweenMessages,
    InCommand {
        context_id: u8,
        bytes: Vec<u8>,
    },
    InDataSet {
        context_id: u8,
    },
}

impl Assembler {
    pub fn push(&mut self, fragment: PDataValue) -> Result<Option<Part>, Error> {
        let PDataValue { presentation_context_id: context_id, value_type, is_last, data } =
            fragment;
        if let Self::InCommand { context_id: open, .. } | Self::InDataSet { context_id: open } =
            self
            && *open != context_id
        {
            return Err(Error::Protocol("a message changed its presentation context"));
        }
        let bytes = match (mem::take(self), value_type) {
            (Self::BetweenMessages, PDataValueType::Command) => data,
            (Self::InCommand { bytes, .. }, PDataValueType::Command) => [bytes, data].concat(),
            (Self::InDataSet { .. }, PDataValueType::Command) => {
                return Err(Error::Protocol("a command came within a data set"));
            }
            (state @ Self::InDataSet { .. }, PDataValueType::Data) => {
                if !is_last {
                    *self = state;
                }
                return Ok(Some(Part::Data(data)));
            }
            (_, PDataValueType::Data) => {
                return Err(Error::Protocol("a data set came that no command announced"));
            }
        };
        if bytes.len() > MAX_COMMAND_BYTES {
            return Err(Error::TooLarge(MAX_COMMAND_BYTES, "command set"));
        }
        if !is_last {
            *self = Self::InCommand { context_id, bytes };
            return Ok(None);
        }
        let command = Command::decode(&bytes)?;
        if command.has_data_set {
            *self = Self::InDataSet { context_id };
        }
        Ok(Some(Part::Command { context_id, command }))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::dimse::{Operation, Status};

    type Message = (u8, Command, Vec<u8>);

    fn message() -> impl Strategy<Value = Message> {
        let uid = || "[0-9.]{0,64}";
        let data = proptest::option::of(vec(any::<u8>(), 0..300));
        (any::<(u8, u16, Option<u16>)>(), 0..0x8000u16, uid(), uid(), data).prop_map(
            |((context_id, message_id, status), field, sop_class_uid, sop_instance_uid, data)| {
                let command = Command {
                    operation: Operation(field),
                    message_id,
                    sop_class_uid,
                    sop_instance_uid,
                    move_destination: String::new(),
                    has_data_set: data.is_some(),
                    status: status.map(Status),
                };
                (context_id, command, data.unwrap_or_default())
            },
        )
    }

    /// Equal cuts give empty fragments.
    fn fragments((id, command, data): &Message, cuts: &[Index]) -> Vec<PDataValue> {
        let cut = |bytes: &[u8], value_type: PDataValueType| {
            let mut ends: Vec<_> = cuts.iter().map(|cut| cut.index(bytes.len() + 1)).collect();
            ends.extend([0, bytes.len()]);
            ends.sort();
            let fragment = |index: usize| PDataValue {
                presentation_context_id: *id,
                value_type: value_type.clone(),
                is_last: index + 1 == ends.len(),
                data: bytes[ends[index - 1]..ends[index]].to_vec(),
            };
            (1..ends.len()).map(fragment).collect::<Vec<_>>()
        };
        let data = command.has_data_set.then(|| cut(data, PDataValueType::Data));
        [cut(&command.encode(), PDataValueType::Command), data.unwrap_or_default()].concat()
    }

    fn assemble(fragments: Vec<PDataValue>) -> Result<Vec<Message>, Error> {
        let mut assembler = Assembler::default();
        let mut messages: Vec<Message> = Vec::new();
        for fragment in fragments {
            match assembler.push(fragment)? {
                Some(Part::Command { context_id, command }) => {
                    messages.push((context_id, command, Vec::new()))
                }
                Some(Part::Data(data)) => {
                    let (_, command, bytes) = messages.last_mut().unwrap();
                    assert!(command.has_data_set);
                    bytes.extend(data);
                }
                None => {}
            }
        }
        Ok(messages)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_fragmentation_gives_the_same_messages(
            messages in vec(message(), 1..4),
            cuts in vec(any::<Index>(), 0..6),
        ) {
            let sent = messages.iter().flat_map(|message| fragments(message, &cuts)).collect();
            prop_assert_eq!(assemble(sent).unwrap(), messages);
        }

        #[test]
        fn a_fragment_of_another_context_is_refused(
            message in message(),
            cuts in vec(any::<Index>(), 1..6),
            which: Index,
        ) {
            let mut sent = fragments(&message, &cuts);
            which.get_mut(&mut sent).presentation_context_id ^= 2;
            prop_assert!(assemble(sent).is_err());
        }

        #[test]
        fn damage_never_panics_or_gives_data_without_its_command(
            messages in vec(message(), 1..4),
            cuts in vec(any::<Index>(), 0..3),
            damage in vec(any::<(Index, Index, u8)>(), 1..4),
        ) {
            let mut sent: Vec<_> = messages.iter().flat_map(|it| fragments(it, &cuts)).collect();
            for (which, at, value) in damage {
                let (first, second) = (which.index(sent.len()), at.index(sent.len()));
                match value % 3 {
                    0 => sent.swap(first, second),
                    1 => sent[first].is_last ^= true,
                    _ if sent[first].data.is_empty() => {}
                    _ => *at.get_mut(&mut sent[first].data) = value,
                }
            }
            assemble(sent).ok();
        }
    }

    #[test]
    fn an_endless_command_is_refused() {
        let fragment = PDataValue {
            presentation_context_id: 1,
            value_type: PDataValueType::Command,
            is_last: false,
            data: vec![0; 1 << 10],
        };
        assert!(matches!(assemble(vec![fragment; 17]), Err(Error::TooLarge(..))));
    }
}
