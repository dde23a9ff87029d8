//! A scripted sender. Its commands are written and read by dicom-rs, not by the code under test.

use std::io::Write;
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use ctscribe::series;
use dicom_core::{DataElement, PrimitiveValue, Tag, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_object::{DefaultDicomObject, InMemDicomObject};
use dicom_transfer_syntax_registry::entries::IMPLICIT_VR_LITTLE_ENDIAN;
use dicom_ul::association::read_pdu_from_wire;
use dicom_ul::pdu::{
    AssociationRQ, PDataValue, PDataValueType, Pdu, PresentationContextProposed, UserVariableItem,
    write_pdu,
};

/// The contexts of [`request`].
pub const CT: u8 = 1;
pub const ECHO: u8 = 3;

pub fn context(id: u8, class: &str, syntaxes: &[&str]) -> PresentationContextProposed {
    let transfer_syntaxes = syntaxes.iter().map(ToString::to_string).collect();
    PresentationContextProposed { id, abstract_syntax: class.into(), transfer_syntaxes }
}

pub fn request() -> AssociationRQ {
    AssociationRQ {
        protocol_version: 1,
        calling_ae_title: "CT1".into(),
        called_ae_title: "CTSCRIBE".into(),
        application_context_name: "1.2.840.10008.3.1.1.1".into(),
        presentation_contexts: vec![
            context(CT, uids::CT_IMAGE_STORAGE, &[uids::EXPLICIT_VR_LITTLE_ENDIAN]),
            context(ECHO, uids::VERIFICATION, &[uids::IMPLICIT_VR_LITTLE_ENDIAN]),
        ],
        user_variables: vec![UserVariableItem::MaxLength(65535)],
    }
}

pub fn command(numbers: &[(Tag, u16)], uids: &[(Tag, &str)]) -> Vec<u8> {
    let numbers =
        numbers.iter().map(|&(tag, it)| DataElement::new(tag, VR::US, PrimitiveValue::from(it)));
    let uids = uids.iter().map(|&(tag, uid)| DataElement::new(tag, VR::UI, uid));
    let command = InMemDicomObject::command_from_element_iter(numbers.chain(uids));
    let mut bytes = Vec::new();
    command.write_dataset_with_ts(&mut bytes, &IMPLICIT_VR_LITTLE_ENDIAN.erased()).unwrap();
    bytes
}

pub fn read_command(bytes: &[u8]) -> InMemDicomObject {
    InMemDicomObject::read_dataset_with_ts(bytes, &IMPLICIT_VR_LITTLE_ENDIAN.erased()).unwrap()
}

pub fn number(command: &InMemDicomObject, tag: Tag) -> u16 {
    command.element(tag).unwrap().to_int().unwrap()
}

pub fn fragments(id: u8, kind: PDataValueType, bytes: &[u8], size: usize) -> Vec<PDataValue> {
    let fragment = |(index, data): (usize, &[u8])| PDataValue {
        presentation_context_id: id,
        value_type: kind.clone(),
        is_last: (index + 1) * size >= bytes.len(),
        data: data.into(),
    };
    bytes.chunks(size).enumerate().map(fragment).collect()
}

/// A C-STORE request, in fragments of at most `size` bytes.
pub fn store_fragments(id: u8, uid: &str, data_set: &[u8], size: usize) -> Vec<PDataValue> {
    let command = command(
        &[
            (tags::COMMAND_FIELD, 1),
            (tags::MESSAGE_ID, 7),
            (tags::PRIORITY, 0),
            (tags::COMMAND_DATA_SET_TYPE, 0),
        ],
        &[
            (tags::AFFECTED_SOP_CLASS_UID, uids::CT_IMAGE_STORAGE),
            (tags::AFFECTED_SOP_INSTANCE_UID, uid),
        ],
    );
    let command = fragments(id, PDataValueType::Command, &command, size);
    [command, fragments(id, PDataValueType::Data, data_set, size)].concat()
}

pub fn file_fragments(id: u8, file: &Bytes, size: usize) -> Vec<PDataValue> {
    let uid = series::identify(file).unwrap().sop_instance_uid;
    store_fragments(id, &uid, &series::data_set(file).unwrap().1, size)
}

/// A file with one attribute changed.
pub fn with(file: &Bytes, tag: Tag, vr: VR, value: impl Into<PrimitiveValue>) -> Bytes {
    let mut object = DefaultDicomObject::from_reader(&file[128..]).unwrap();
    object.put(DataElement::new(tag, vr, value.into()));
    let mut bytes = Vec::new();
    object.write_all(&mut bytes).unwrap();
    bytes.into()
}

/// Sends files in one association, and requires success for each.
pub fn push(address: SocketAddr, files: &[Bytes]) {
    let mut scanner = Scanner::associate(address);
    scanner.store_all(files);
    scanner.release();
}

pub struct Scanner {
    pub stream: TcpStream,
    unread: BytesMut,
}

impl Scanner {
    pub fn on(stream: TcpStream) -> Self {
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
        Self { stream, unread: BytesMut::new() }
    }

    pub fn connect(address: SocketAddr) -> Self {
        Self::on(TcpStream::connect(address).unwrap())
    }

    pub fn ask(address: SocketAddr, request: AssociationRQ) -> (Self, Pdu) {
        let mut scanner = Self::connect(address);
        scanner.send(Pdu::AssociationRQ(request));
        let answer = scanner.receive().unwrap();
        (scanner, answer)
    }

    pub fn associate(address: SocketAddr) -> Self {
        let (scanner, answer) = Self::ask(address, request());
        assert!(matches!(answer, Pdu::AssociationAC(_)), "{answer:?}");
        scanner
    }

    pub fn send(&mut self, pdu: Pdu) {
        let mut bytes = Vec::new();
        write_pdu(&mut bytes, &pdu).unwrap();
        self.stream.write_all(&bytes).unwrap();
    }

    /// `None` once the connection is closed.
    pub fn receive(&mut self) -> Option<Pdu> {
        read_pdu_from_wire(&mut self.stream, &mut self.unread, 65535, true).ok()
    }

    /// Sends fragments, so many to a PDU, and returns the status of the response.
    pub fn exchange(&mut self, fragments: &[PDataValue], per_pdu: usize) -> u16 {
        fragments.chunks(per_pdu).for_each(|data| self.send(Pdu::PData { data: data.into() }));
        let Some(Pdu::PData { data }) = self.receive() else { panic!("no response") };
        let response = read_command(&data[0].data);
        assert_eq!(number(&response, tags::MESSAGE_ID_BEING_RESPONDED_TO), 7);
        assert_eq!(number(&response, tags::COMMAND_FIELD) & 0x8000, 0x8000);
        number(&response, tags::STATUS)
    }

    pub fn store(&mut self, file: &Bytes) -> u16 {
        self.exchange(&file_fragments(CT, file, 65528), 1)
    }

    pub fn store_all(&mut self, files: &[Bytes]) {
        files.iter().for_each(|file| assert_eq!(self.store(file), 0));
    }

    /// Sends a request that has no data set.
    pub fn operate(&mut self, field: u16) -> u16 {
        let request = command(
            &[
                (tags::COMMAND_FIELD, field),
                (tags::MESSAGE_ID, 7),
                (tags::COMMAND_DATA_SET_TYPE, 0x0101),
            ],
            &[(tags::AFFECTED_SOP_CLASS_UID, uids::VERIFICATION)],
        );
        self.exchange(&fragments(ECHO, PDataValueType::Command, &request, 1024), 1)
    }

    pub fn echo(&mut self) -> u16 {
        self.operate(0x0030)
    }

    /// Returns once the node has closed the connection, and so has ended the transfer.
    pub fn release(mut self) {
        self.send(Pdu::ReleaseRQ);
        assert_eq!((self.receive(), self.receive()), (Some(Pdu::ReleaseRP), None));
    }
}
