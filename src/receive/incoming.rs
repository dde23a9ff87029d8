//! One instance on its way in, as the bytes of a Part 10 file.

use std::mem;

use bytes::Bytes;
use dicom_object::FileMetaTableBuilder;

use super::Peer;
use crate::dicomweb::multipart::Parts;
use crate::dimse::{self, Association, Command, Context};
use crate::series::limits::MAX_SERIES_BYTES;

/// PS3.10 7.1.
const PREAMBLE_BYTES: usize = 128;

/// The File Meta Information, then the data set exactly as it is sent.
pub struct Incoming<'a> {
    source: Source<'a>,
    /// What has been read and not yet handed out.
    head: Vec<u8>,
    received_bytes: usize,
}

enum Source<'a> {
    Store(&'a mut Association),
    Stow(&'a mut Parts<'static>),
}

impl<'a> Incoming<'a> {
    /// The data set of a C-STORE.
    pub(super) fn of_store(
        association: &'a mut Association,
        context: &Context,
        command: &Command,
        peer: &Peer,
    ) -> Result<Self, dimse::Error> {
        let invalid = dimse::Error::Protocol("a command's SOP Instance UID is not text");
        let head = file_meta(context, command, peer).ok_or(invalid)?;
        Ok(Self { source: Source::Store(association), head, received_bytes: 0 })
    }

    /// The present part of a STOW-RS request.
    pub(super) fn of_part(parts: &'a mut Parts<'static>) -> Self {
        Self { source: Source::Stow(parts), head: Vec::new(), received_bytes: 0 }
    }

    /// The start of the file: at least `bytes` of it, or all.
    pub async fn head(&mut self, bytes: usize) -> Result<Bytes, dimse::Error> {
        self.peek(bytes).await?;
        Ok(mem::take(&mut self.head).into())
    }

    /// What [`Self::head`] will give.
    pub(super) async fn peek(&mut self, bytes: usize) -> Result<&[u8], dimse::Error> {
        // A slice of 512 by 512 fits without growing.
        self.head.reserve(bytes.min(576 << 10).saturating_sub(self.head.len()));
        while self.head.len() < bytes
            && let Some(piece) = self.next().await?
        {
            self.head.extend_from_slice(&piece);
        }
        Ok(&self.head)
    }

    /// The next piece after the head, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Bytes>, dimse::Error> {
        let piece = match &mut self.source {
            Source::Store(association) => association.next_data().await?.map(Bytes::from),
            Source::Stow(parts) => parts.next_piece().await?,
        };
        self.received_bytes += piece.as_ref().map_or(0, Bytes::len);
        if self.received_bytes > MAX_SERIES_BYTES {
            return Err(dimse::Error::TooLarge(MAX_SERIES_BYTES, "instance"));
        }
        Ok(piece)
    }
}

fn file_meta(context: &Context, command: &Command, peer: &Peer) -> Option<Vec<u8>> {
    let meta = FileMetaTableBuilder::new()
        .media_storage_sop_class_uid(&context.sop_class_uid)
        .media_storage_sop_instance_uid(&command.sop_instance_uid)
        .transfer_syntax(&context.transfer_syntax)
        .implementation_class_uid(dimse::IMPLEMENTATION_CLASS_UID)
        .implementation_version_name(dimse::IMPLEMENTATION_VERSION_NAME)
        .source_application_entity_title(peer.ae_title.to_string());
    let mut file = [&[0; PREAMBLE_BYTES][..], b"DICM"].concat();
    meta.build().ok()?.write(&mut file).ok()?;
    Some(file)
}
