//! One instance on its way in, as the bytes of a Part 10 file.

use bytes::Bytes;
use dicom_object::FileMetaTableBuilder;

use super::Peer;
use crate::dimse::{self, Association, Command, Context};
use crate::series::limits::MAX_SERIES_BYTES;

/// PS3.10 7.1.
const PREAMBLE_BYTES: usize = 128;

/// The File Meta Information, then the data set exactly as it is sent.
#[derive(Debug)]
pub struct Incoming<'a> {
    association: &'a mut Association,
    context: &'a Context,
    command: &'a Command,
    peer: &'a Peer,
    received_bytes: usize,
}

impl<'a> Incoming<'a> {
    pub(super) fn new(
        association: &'a mut Association,
        context: &'a Context,
        command: &'a Command,
        peer: &'a Peer,
    ) -> Self {
        Self { association, context, command, peer, received_bytes: 0 }
    }

    /// The start of the file: at least `bytes` of it, or all.
    pub async fn head(&mut self, bytes: usize) -> Result<Bytes, dimse::Error> {
        let invalid = dimse::Error::Protocol("a command's SOP Instance UID is not text");
        let mut head = self.file_meta().ok_or(invalid)?;
        // A slice of 512 by 512 fits without growing.
        head.reserve(bytes.min(576 << 10));
        while head.len() < bytes
            && let Some(piece) = self.next().await?
        {
            head.extend_from_slice(&piece);
        }
        Ok(head.into())
    }

    /// The next piece after the head, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Bytes>, dimse::Error> {
        let piece = self.association.next_data().await?;
        self.received_bytes += piece.as_ref().map_or(0, Vec::len);
        if self.received_bytes > MAX_SERIES_BYTES {
            return Err(dimse::Error::TooLarge(MAX_SERIES_BYTES, "instance"));
        }
        Ok(piece.map(Bytes::from))
    }

    fn file_meta(&self) -> Option<Vec<u8>> {
        let meta = FileMetaTableBuilder::new()
            .media_storage_sop_class_uid(&self.context.sop_class_uid)
            .media_storage_sop_instance_uid(&self.command.sop_instance_uid)
            .transfer_syntax(&self.context.transfer_syntax)
            .implementation_class_uid(dimse::IMPLEMENTATION_CLASS_UID)
            .implementation_version_name(dimse::IMPLEMENTATION_VERSION_NAME)
            .source_application_entity_title(self.peer.ae_title.to_string());
        let mut file = [&[0; PREAMBLE_BYTES][..], b"DICM"].concat();
        meta.build().ok()?.write(&mut file).ok()?;
        Some(file)
    }
}
