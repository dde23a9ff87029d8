//! An established association: messages in and out, then release or abort.

use std::collections::VecDeque;

use dicom_ul::pdu::{AbortRQSource, PDV_HEADER_SIZE, PDataValue, PDataValueType, Pdu};

use super::assembler::{Assembler, Part};
use super::wire::{MAX_PDU_BYTES, Wire};
use super::{Command, Error, Status};

/// The longest data set that is read whole: an answer to a query, or a commitment's result.
const MAX_WHOLE_BYTES: usize = 1 << 20;

/// An accepted presentation context.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Context {
    /// Its id in this association.
    pub id: u8,
    /// The abstract syntax.
    pub sop_class_uid: String,
    /// The encoding of its data sets.
    pub transfer_syntax: String,
}

/// What a peer does between messages.
#[derive(Debug)]
pub enum Received {
    /// It sent a command. Its data set, if it has one, comes from [`Association::next_data`].
    Command(Context, Command),
    /// It asked for release, which has been granted.
    Released,
}

/// Either side of an association. After an error, only [`Self::abort`] is of use.
#[derive(Debug)]
pub struct Association {
    wire: Wire,
    contexts: Vec<Context>,
    fragment_bytes: usize,
    unread: VecDeque<PDataValue>,
    assembler: Assembler,
    /// The id of our last request.
    message_id: u16,
}

impl Association {
    pub(super) fn new(wire: Wire, contexts: Vec<Context>, peer_max_pdu_bytes: u32) -> Self {
        // Zero means no limit (PS3.8 D.1). Some peers count the PDU's header against their limit.
        let limit = if peer_max_pdu_bytes == 0 { MAX_PDU_BYTES } else { peer_max_pdu_bytes };
        let fragment_bytes = (limit.clamp(32, MAX_PDU_BYTES) - 2 * PDV_HEADER_SIZE) as usize & !1;
        let (unread, assembler) = Default::default();
        Self { wire, contexts, fragment_bytes, unread, assembler, message_id: 0 }
    }

    /// The contexts that both sides agreed on.
    pub fn contexts(&self) -> &[Context] {
        &self.contexts
    }

    /// The id of a class's context. `service` names the class if the peer refused it.
    pub fn context_id(&self, sop_class_uid: &str, service: &'static str) -> Result<u8, Error> {
        let context = self.contexts.iter().find(|it| it.sop_class_uid == sop_class_uid);
        context.map(|it| it.id).ok_or(Error::Unsupported(service))
    }

    /// Sends a request under the next message id.
    pub async fn ask(
        &mut self,
        context_id: u8,
        request: Command,
        data_set: &[u8],
    ) -> Result<(), Error> {
        self.message_id = self.message_id.wrapping_add(1);
        self.send(context_id, &Command { message_id: self.message_id, ..request }, data_set).await
    }

    /// Waits for the next response to our last request.
    pub async fn response(&mut self) -> Result<Status, Error> {
        match self.next_command().await? {
            Received::Command(_, Command { message_id, status: Some(status), .. })
                if message_id == self.message_id =>
            {
                Ok(status)
            }
            _ => Err(Error::Protocol("it did not answer a request")),
        }
    }

    /// Waits for the next command, passing over any unread data set.
    pub async fn next_command(&mut self) -> Result<Received, Error> {
        loop {
            match self.next_part().await? {
                Some(Part::Command { context_id, command }) => {
                    self.wire.pace.renew();
                    let context = self.contexts.iter().find(|context| context.id == context_id);
                    let unknown = Error::Protocol("it used a context that was not accepted");
                    return Ok(Received::Command(context.ok_or(unknown)?.clone(), command));
                }
                Some(Part::Data(_)) => {}
                None => {
                    self.wire.send(&Pdu::ReleaseRP).await?;
                    return Ok(Received::Released);
                }
            }
        }
    }

    /// The next piece of the last command's data set, or `None` at its end.
    pub async fn next_data(&mut self) -> Result<Option<Vec<u8>>, Error> {
        if !matches!(self.assembler, Assembler::InDataSet { .. }) {
            return Ok(None);
        }
        match self.next_part().await? {
            Some(Part::Data(bytes)) => Ok(Some(bytes)),
            _ => Err(Error::Protocol("it asked for release within a data set")),
        }
    }

    /// The whole of the last command's data set, which is expected to be small.
    pub async fn whole_data(&mut self) -> Result<Vec<u8>, Error> {
        let mut whole = Vec::new();
        while let Some(piece) = self.next_data().await? {
            whole.extend(piece);
            if whole.len() > MAX_WHOLE_BYTES {
                return Err(Error::TooLarge(MAX_WHOLE_BYTES, "data set"));
            }
        }
        Ok(whole)
    }

    /// `None` is a request for release.
    async fn next_part(&mut self) -> Result<Option<Part>, Error> {
        loop {
            while let Some(fragment) = self.unread.pop_front() {
                if let Some(part) = self.assembler.push(fragment)? {
                    return Ok(Some(part));
                }
            }
            match self.wire.receive().await? {
                Pdu::PData { data } => self.unread = data.into(),
                Pdu::ReleaseRQ => return Ok(None),
                _ => return Err(Error::Protocol("it sent an unexpected PDU")),
            }
        }
    }

    /// Sends a command and, if it announces one, its data set.
    pub async fn send(
        &mut self,
        context_id: u8,
        command: &Command,
        data_set: &[u8],
    ) -> Result<(), Error> {
        self.send_fragments(context_id, PDataValueType::Command, &command.encode()).await?;
        if command.has_data_set {
            self.send_fragments(context_id, PDataValueType::Data, data_set).await?;
        }
        Ok(())
    }

    /// Each fragment has a PDU to itself, since some peers take no other packing.
    async fn send_fragments(
        &mut self,
        presentation_context_id: u8,
        value_type: PDataValueType,
        mut bytes: &[u8],
    ) -> Result<(), Error> {
        loop {
            let (data, rest) = bytes.split_at(bytes.len().min(self.fragment_bytes));
            let (value_type, is_last) = (value_type.clone(), rest.is_empty());
            let data =
                PDataValue { presentation_context_id, value_type, is_last, data: data.into() };
            self.wire.send(&Pdu::PData { data: vec![data] }).await?;
            if is_last {
                return Ok(());
            }
            bytes = rest;
        }
    }

    /// Ends the association: in good order if its work went well, and at once if not.
    pub async fn end<T, E>(self, result: Result<T, E>) -> Result<T, E> {
        match result {
            Ok(_) => self.release().await,
            Err(_) => self.abort().await,
        }
        result
    }

    /// Every request of ours has had its answer, so a peer that hangs up instead does no harm.
    async fn release(mut self) {
        if self.wire.send(&Pdu::ReleaseRQ).await.is_ok() {
            self.wire.receive().await.ok();
        }
        self.close().await;
    }

    /// Ends the association at once, and tells the peer if it still listens.
    pub async fn abort(mut self) {
        if self.wire.send(&Pdu::AbortRQ { source: AbortRQSource::ServiceUser }).await.is_ok() {
            self.close().await;
        }
    }

    /// Ends the connection of an association that is released.
    pub async fn close(mut self) {
        self.wire.close().await;
    }
}
