//! PDUs on a connection. Every wait has a timeout.

use std::io::ErrorKind;
use std::panic;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use dicom_ul::pdu::{Pdu, read_pdu, write_pdu};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Error;
use crate::net::{Pace, Stream};

/// The longest PDU that is announced and accepted. A usual slice fits in one.
pub const MAX_PDU_BYTES: u32 = 1 << 20;
/// The type, a reserved byte and the length (PS3.8 9.3.1).
const HEADER_BYTES: usize = 6;

#[derive(Debug)]
pub struct Wire {
    stream: Stream,
    unread: BytesMut,
    pub pace: Pace,
}

impl Wire {
    pub fn new(stream: Stream, timeout: Duration) -> Self {
        Self { stream, unread: BytesMut::new(), pace: Pace::new(timeout) }
    }

    /// The next PDU. An A-ABORT is an error. Cancelling this loses nothing.
    pub async fn receive(&mut self) -> Result<Pdu, Error> {
        let bytes = self.frame().await?.freeze();
        // The decoder indexes by lengths that the peer declares.
        let decode = || read_pdu(bytes, MAX_PDU_BYTES, true).map_err(Box::new);
        match panic::catch_unwind(decode).unwrap_or(Ok(None))? {
            Some(Pdu::AbortRQ { .. }) => Err(Error::Aborted),
            Some(pdu) => Ok(pdu),
            None => Err(Error::Protocol("the lengths in a PDU do not add up")),
        }
    }

    async fn frame(&mut self) -> Result<BytesMut, Error> {
        self.fill(HEADER_BYTES).await?;
        match self.unread[..] {
            [1..=7, ..] => {}
            // A TLS alert or handshake (RFC 8446 5.1).
            [21 | 22, 3, ..] => return Err(Error::UnexpectedTls),
            _ => return Err(Error::Protocol("it sent something other than a PDU, perhaps HTTP")),
        }
        let length = (&self.unread[2..]).get_u32();
        if length > MAX_PDU_BYTES {
            return Err(Error::TooLarge(MAX_PDU_BYTES as usize, "PDU"));
        }
        self.fill(HEADER_BYTES + length as usize).await?;
        Ok(self.unread.split_to(HEADER_BYTES + length as usize))
    }

    async fn fill(&mut self, bytes: usize) -> Result<(), Error> {
        while self.unread.len() < bytes {
            self.unread.reserve((bytes - self.unread.len()).max(16 << 10));
            match self.pace.wait(self.stream.read_buf(&mut self.unread)).await? {
                Ok(0) => return Err(Error::Closed),
                // Many peers hang up without closing TLS. PDUs have lengths, so a cut would show.
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                    return Err(Error::Closed);
                }
                read => self.pace.advance(read?),
            }
        }
        Ok(())
    }

    /// The peer has its whole time to take this, and again to go on.
    pub async fn send(&mut self, pdu: &Pdu) -> Result<(), Error> {
        let mut bytes = Vec::new();
        write_pdu(&mut bytes, pdu).map_err(Box::new)?;
        self.pace.renew();
        let write = async {
            self.stream.write_all(&bytes).await?;
            self.stream.flush().await
        };
        self.pace.wait(write).await??;
        self.pace.renew();
        Ok(())
    }

    /// Ends the connection, and its TLS, in good order.
    pub async fn close(&mut self) {
        self.pace.wait(self.stream.shutdown()).await.ok();
    }
}
