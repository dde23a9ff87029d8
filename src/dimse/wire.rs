//! PDUs on a TCP connection. Every wait has a timeout.

use std::panic;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use dicom_ul::pdu::{Pdu, read_pdu, write_pdu};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::Error;

/// The longest PDU that is announced and accepted. A usual slice fits in one.
pub const MAX_PDU_BYTES: u32 = 1 << 20;
/// The type, a reserved byte and the length (PS3.8 9.3.1).
const HEADER_BYTES: usize = 6;

#[derive(Debug)]
pub struct Wire {
    stream: TcpStream,
    unread: BytesMut,
    /// How long one PDU may take to arrive or to leave.
    pub timeout: Duration,
}

impl Wire {
    pub fn new(stream: TcpStream, timeout: Duration) -> Result<Self, Error> {
        // Otherwise each small response waits for the peer's delayed ACK.
        stream.set_nodelay(true)?;
        Ok(Self { stream, unread: BytesMut::new(), timeout })
    }

    pub async fn connect(address: &str, timeout: Duration) -> Result<Self, Error> {
        let connect = async { TcpStream::connect(address).await.map_err(Error::Connect) };
        Self::new(within(timeout, connect).await?, timeout)
    }

    /// The next PDU. An A-ABORT is an error. Cancelling this loses nothing.
    pub async fn receive(&mut self) -> Result<Pdu, Error> {
        let bytes = within(self.timeout, self.frame()).await?.freeze();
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
        if !(1..=7).contains(&self.unread[0]) {
            return Err(Error::Protocol("it sent something other than a PDU, perhaps TLS or HTTP"));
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
            // A sender that leaves Nagle's algorithm on holds back the end of each message until
            // we acknowledge its start, which Linux would put off for 40 ms.
            #[cfg(target_os = "linux")]
            self.stream.set_quickack(true)?;
            if self.stream.read_buf(&mut self.unread).await? == 0 {
                return Err(Error::Closed);
            }
        }
        Ok(())
    }

    pub async fn send(&mut self, pdu: &Pdu) -> Result<(), Error> {
        let mut bytes = Vec::new();
        write_pdu(&mut bytes, pdu).map_err(Box::new)?;
        within(self.timeout, async { Ok(self.stream.write_all(&bytes).await?) }).await
    }
}

async fn within<T>(
    timeout: Duration,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    tokio::time::timeout(timeout, work).await.unwrap_or(Err(Error::TimedOut(timeout.as_secs())))
}
