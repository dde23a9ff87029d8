//! An archive that a test plays message by message. dicom-rs writes and reads its data sets.

use std::net::{SocketAddr, TcpListener, TcpStream};

use dicom_core::value::DataSetSequence;
use dicom_core::{DataElement, PrimitiveValue, Tag, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_object::InMemDicomObject;
use dicom_transfer_syntax_registry::entries::IMPLICIT_VR_LITTLE_ENDIAN;
use dicom_ul::pdu::{
    AssociationAC, PDataValueType, Pdu, PresentationContextResult, PresentationContextResultReason,
    UserVariableItem,
};

use crate::node::eventually;
use crate::node::scanner::{Scanner, command, fragments, number, read_command};

pub fn next_connection(listener: &TcpListener) -> TcpStream {
    listener.set_nonblocking(true).unwrap();
    let (stream, _) = eventually(|| listener.accept().map_err(|error| error.to_string()));
    stream.set_nonblocking(false).unwrap();
    stream
}

pub struct Archive(TcpListener);

impl Archive {
    pub fn new() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").unwrap())
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }

    /// The lines of a configuration file that send here.
    pub fn destination(&self) -> String {
        format!("\n[destinations.pacs]\naddress = 'PACS@{}'\n", self.address())
    }

    /// The next association, with each context accepted in the last syntax that it proposes.
    pub fn accept(&self) -> Call {
        self.accept_but(&[])
    }

    pub fn accept_but(&self, refused: &[&str]) -> Call {
        let mut peer = Scanner::on(next_connection(&self.0));
        let Some(Pdu::AssociationRQ(request)) = peer.receive() else { panic!("no request") };
        let results = request.presentation_contexts.iter().map(|it| PresentationContextResult {
            id: it.id,
            reason: match refused.contains(&it.abstract_syntax.trim_end_matches('\0')) {
                true => PresentationContextResultReason::AbstractSyntaxNotSupported,
                false => PresentationContextResultReason::Acceptance,
            },
            transfer_syntax: it.transfer_syntaxes.last().unwrap().clone(),
        });
        peer.send(Pdu::AssociationAC(AssociationAC {
            protocol_version: 1,
            presentation_contexts: results.collect(),
            calling_ae_title: request.calling_ae_title,
            called_ae_title: request.called_ae_title,
            application_context_name: request.application_context_name,
            user_variables: vec![UserVariableItem::MaxLength(16384)],
        }));
        Call(peer)
    }
}

pub struct Message {
    pub context_id: u8,
    pub command: InMemDicomObject,
    pub data: InMemDicomObject,
}

pub fn text(object: &InMemDicomObject, tag: Tag) -> String {
    object.element(tag).unwrap().to_str().unwrap().into()
}

pub fn object(values: &[(Tag, VR, &str)]) -> InMemDicomObject {
    let element = |&(tag, vr, value): &(Tag, VR, &str)| DataElement::new(tag, vr, value);
    InMemDicomObject::from_element_iter(values.iter().map(element))
}

/// One side of an association.
pub struct Call(pub Scanner);

impl Call {
    /// `None` once the association is released or aborted.
    pub fn next(&mut self) -> Option<Message> {
        let (context_id, command) = self.gather()?;
        let has_data = number(&command, tags::COMMAND_DATA_SET_TYPE) != 0x0101;
        let data = if has_data { self.gather()?.1 } else { InMemDicomObject::new_empty() };
        Some(Message { context_id, command, data })
    }

    fn gather(&mut self) -> Option<(u8, InMemDicomObject)> {
        let mut bytes = Vec::new();
        loop {
            match self.0.receive()? {
                Pdu::PData { data } => {
                    bytes.extend(&data[0].data);
                    if data[0].is_last {
                        return Some((data[0].presentation_context_id, read_command(&bytes)));
                    }
                }
                Pdu::ReleaseRQ => {
                    self.0.send(Pdu::ReleaseRP);
                    return None;
                }
                _ => return None,
            }
        }
    }

    pub fn end(mut self) {
        assert!(self.next().is_none());
    }

    pub fn answer(&mut self, request: &Message, status: u16, data: Option<InMemDicomObject>) {
        let numbers = [
            (tags::COMMAND_FIELD, number(&request.command, tags::COMMAND_FIELD) | 0x8000),
            (tags::MESSAGE_ID_BEING_RESPONDED_TO, number(&request.command, tags::MESSAGE_ID)),
            (tags::STATUS, status),
        ];
        self.send(request.context_id, &numbers, &[], data);
    }

    /// Answers a C-FIND, and returns it.
    pub fn find(&mut self, matches: impl IntoIterator<Item = InMemDicomObject>) -> Message {
        let query = self.next().unwrap();
        assert_eq!(number(&query.command, tags::COMMAND_FIELD), 0x0020);
        matches.into_iter().for_each(|found| self.answer(&query, 0xFF00, Some(found)));
        self.answer(&query, 0, None);
        query
    }

    /// Takes C-STOREs until the association ends, and returns their SOP Instance UIDs.
    pub fn store_all(mut self) -> Vec<String> {
        let mut uids = Vec::new();
        while let Some(store) = self.next() {
            uids.push(text(&store.command, tags::AFFECTED_SOP_INSTANCE_UID));
            self.answer(&store, 0, None);
        }
        uids
    }

    /// Sends a commitment's result, and returns the status of the response.
    pub fn report(&mut self, transaction: &str, committed: &[String], failed: &[String]) -> u16 {
        let mut result = object(&[(tags::TRANSACTION_UID, VR::UI, transaction)]);
        for (tag, uids) in
            [(tags::REFERENCED_SOP_SEQUENCE, committed), (tags::FAILED_SOP_SEQUENCE, failed)]
        {
            let items = uids.iter().map(|uid| {
                let mut item = object(&[(tags::REFERENCED_SOP_INSTANCE_UID, VR::UI, uid)]);
                if tag == tags::FAILED_SOP_SEQUENCE {
                    let reason = PrimitiveValue::from(0x0112u16);
                    item.put(DataElement::new(tags::FAILURE_REASON, VR::US, reason));
                }
                item
            });
            result.put(DataElement::new(
                tag,
                VR::SQ,
                DataSetSequence::from(items.collect::<Vec<_>>()),
            ));
        }
        let numbers = [
            (tags::COMMAND_FIELD, 0x0100),
            (tags::MESSAGE_ID, 9),
            (tags::EVENT_TYPE_ID, if failed.is_empty() { 1 } else { 2 }),
        ];
        let uids = [
            (tags::AFFECTED_SOP_CLASS_UID, uids::STORAGE_COMMITMENT_PUSH_MODEL),
            (tags::AFFECTED_SOP_INSTANCE_UID, uids::STORAGE_COMMITMENT_PUSH_MODEL_INSTANCE),
        ];
        self.send(1, &numbers, &uids, Some(result));
        let response = self.next().unwrap().command;
        assert_eq!(number(&response, tags::COMMAND_FIELD), 0x8100);
        number(&response, tags::STATUS)
    }

    fn send(
        &mut self,
        id: u8,
        numbers: &[(Tag, u16)],
        uids: &[(Tag, &str)],
        data: Option<InMemDicomObject>,
    ) {
        let kind = (tags::COMMAND_DATA_SET_TYPE, if data.is_some() { 0 } else { 0x0101 });
        let command = command(&[numbers, &[kind]].concat(), uids);
        let mut all = fragments(id, PDataValueType::Command, &command, 1024);
        if let Some(data) = data {
            let mut bytes = Vec::new();
            data.write_dataset_with_ts(&mut bytes, &IMPLICIT_VR_LITTLE_ENDIAN.erased()).unwrap();
            all.extend(fragments(id, PDataValueType::Data, &bytes, 100));
        }
        self.0.send(Pdu::PData { data: all });
    }
}
