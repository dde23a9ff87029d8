//! A scripted PACS, on dicom-ul's own acceptor.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use bytes::Bytes;
use dicom_dictionary_std::{tags, uids};
use dicom_object::FileMetaTableBuilder;
use dicom_ul::ServerAssociationOptions;
use dicom_ul::pdu::{PDataValueType, Pdu};

use super::eventually;
use super::scanner::{command, fragments, number, read_command};

/// An object as it was offered, whatever the answer.
#[derive(Debug, Clone, PartialEq)]
pub struct Offered {
    pub class: String,
    pub uid: String,
    pub file: Bytes,
}

/// The status for the nth object offered. With `None`, the PACS never answers.
type Script = fn(usize) -> Option<u16>;

pub struct Pacs {
    pub address: SocketAddr,
    offered: Arc<Mutex<Vec<Offered>>>,
}

impl Pacs {
    pub fn start() -> Self {
        Self::scripted(|_| Some(0))
    }

    pub fn scripted(script: Script) -> Self {
        Self::limited(&[], uids::EXPLICIT_VR_LITTLE_ENDIAN, script)
    }

    /// Takes these classes, or all, in one transfer syntax and in small PDUs.
    pub fn limited(classes: &[&'static str], syntax: &'static str, script: Script) -> Self {
        let options = ServerAssociationOptions::new().promiscuous(classes.is_empty());
        let options = options.with_transfer_syntax(syntax).max_pdu_length(4096);
        let options =
            classes.iter().fold(options, |options, class| options.with_abstract_syntax(*class));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let pacs = Self { address: listener.local_addr().unwrap(), offered: Arc::default() };
        let offered = pacs.offered.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                stream.set_nodelay(true).unwrap();
                if let Ok(association) = options.establish(stream) {
                    serve(association, syntax, script, &offered);
                }
            }
        });
        pacs
    }

    /// The lines of a configuration file that send here.
    pub fn destination(&self, name: &str) -> String {
        format!("\n[destinations.{name}]\naddress = 'PACS@{}'\n", self.address)
    }

    pub fn offered(&self) -> Vec<Offered> {
        self.offered.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn await_objects(&self, count: usize) -> Vec<Offered> {
        eventually(|| match self.offered() {
            offered if offered.len() >= count => Ok(offered),
            offered => Err(format!("{} objects in PACS", offered.len())),
        })
    }
}

fn serve(
    mut association: dicom_ul::ServerAssociation<TcpStream>,
    syntax: &str,
    script: Script,
    offered: &Mutex<Vec<Offered>>,
) -> Option<()> {
    let (mut request, mut data_set) = (Vec::new(), Vec::new());
    loop {
        let Pdu::PData { data } = association.receive().ok()? else {
            return association.send(&Pdu::ReleaseRP).ok();
        };
        let [fragment] = &data[..] else { panic!("a PDU with several fragments") };
        let is_data = fragment.value_type == PDataValueType::Data;
        if is_data { &mut data_set } else { &mut request }.extend(&fragment.data);
        if !(is_data && fragment.is_last) {
            continue;
        }
        let request = read_command(&std::mem::take(&mut request));
        let [class, uid] = [tags::AFFECTED_SOP_CLASS_UID, tags::AFFECTED_SOP_INSTANCE_UID]
            .map(|tag| request.element(tag).unwrap().to_str().unwrap().into_owned());
        let meta = FileMetaTableBuilder::new().media_storage_sop_class_uid(&class);
        let meta = meta.media_storage_sop_instance_uid(&uid).transfer_syntax(syntax);
        let mut file = [&[0; 128][..], b"DICM"].concat();
        meta.build().unwrap().write(&mut file).unwrap();
        file.append(&mut data_set);
        let mut offered = offered.lock().unwrap();
        let status = script(offered.len());
        offered.push(Offered { class, uid, file: file.into() });
        let Some(status) = status else { continue };
        let numbers = [
            (tags::COMMAND_FIELD, 0x8001),
            (tags::MESSAGE_ID_BEING_RESPONDED_TO, number(&request, tags::MESSAGE_ID)),
            (tags::COMMAND_DATA_SET_TYPE, 0x0101),
            (tags::STATUS, status),
        ];
        let id = fragment.presentation_context_id;
        let data = fragments(id, PDataValueType::Command, &command(&numbers, &[]), 1024);
        association.send(&Pdu::PData { data }).ok()?;
    }
}
