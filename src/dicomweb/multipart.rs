//! `multipart/related` bodies of DICOM files (RFC 2046 5.1.1, PS3.18 8.6.1.2).
//!
//! The parsers made for web forms read ahead of their consumer without a bound. This one holds one
//! chunk of the body at a time, and hands out pieces of it without copying.

use std::mem;

use bytes::{Buf, Bytes};
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};
use memchr::memmem;
use uuid::Uuid;

use crate::dimse::Error;
use crate::series::limits::MAX_SERIES_BYTES;

/// For a part's headers, and for what follows the last part.
const MAX_TEXT_BYTES: usize = 16 << 10;

/// The `Content-Type` and the body of a request that holds one file, or none.
pub fn write(file: Option<&[u8]>) -> (String, Vec<u8>) {
    let boundary = Uuid::new_v4().simple();
    let mut body = Vec::new();
    if let Some(file) = file {
        let headers = format!("Content-Type: application/dicom\r\nContent-Length: {}", file.len());
        body = [format!("--{boundary}\r\n{headers}\r\n\r\n").as_bytes(), file, b"\r\n"].concat();
    }
    body.extend(format!("--{boundary}--\r\n").bytes());
    (format!("multipart/related; type=\"application/dicom\"; boundary={boundary}"), body)
}

/// The boundary in a `Content-Type`, if that is of DICOM files. Clients differ in what they quote.
pub fn boundary(content_type: &str) -> Option<&str> {
    let (media_type, parameters) = content_type.split_once(';')?;
    let parameter = |wanted: &str| {
        let mut pairs = parameters.split(';').filter_map(|pair| pair.split_once('='));
        let (_, value) = pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted))?;
        Some(value.trim().trim_matches('"'))
    };
    let is_dicom = media_type.trim().eq_ignore_ascii_case("multipart/related")
        && parameter("type").is_none_or(|it| it.eq_ignore_ascii_case("application/dicom"));
    // The RFC allows 70 characters, and Orthanc sends 73.
    parameter("boundary").filter(|boundary| is_dicom && (1..=200).contains(&boundary.len()))
}

/// Reads a body part by part, and each part piece by piece.
pub struct Parts<'a> {
    body: BoxStream<'a, Result<Bytes, Error>>,
    delimiter: memmem::Finder<'static>,
    unread: Bytes,
    /// How much of the present part has been read. `None` once its delimiter has been too.
    part_bytes: Option<usize>,
}

impl<'a> Parts<'a> {
    /// Starts before the first part.
    pub fn new(body: impl Stream<Item = Result<Bytes, Error>> + Send + 'a, boundary: &str) -> Self {
        let delimiter = memmem::Finder::new(&format!("\r\n--{boundary}")).into_owned();
        // So the first delimiter looks like the others, and the preamble like a part.
        let unread = Bytes::from_static(b"\r\n");
        Self { body: body.boxed(), delimiter, unread, part_bytes: Some(0) }
    }

    /// Moves to the content of the next part. Returns whether there is one.
    pub async fn next_part(&mut self) -> Result<bool, Error> {
        while self.next_piece().await?.is_some() {}
        while !self.unread.starts_with(b"--") {
            // The headers are passed over: a file says itself what it is.
            let text = &self.unread[..self.unread.len().min(MAX_TEXT_BYTES)];
            if let Some(end) = memmem::find(text, b"\r\n\r\n") {
                self.unread.advance(end + 4);
                self.part_bytes = Some(0);
                return Ok(true);
            } else if text.len() == MAX_TEXT_BYTES {
                return Err(Error::TooLarge(MAX_TEXT_BYTES, "part's headers"));
            }
            self.read_on().await?;
        }
        // A connection can be used again only if its body was read to the end.
        while self.unread.len() < MAX_TEXT_BYTES && self.read_on().await.is_ok() {}
        Ok(false)
    }

    /// The next piece of the present part, or `None` at its end. A part that is cut off is an error.
    pub async fn next_piece(&mut self) -> Result<Option<Bytes>, Error> {
        while let Some(read) = self.part_bytes {
            let delimiter = self.delimiter.needle();
            let length = self.delimiter.find(&self.unread).unwrap_or_else(|| {
                let mut tail = self.unread.len().saturating_sub(delimiter.len())..self.unread.len();
                let start = tail.find(|&at| delimiter.starts_with(&self.unread[at..]));
                start.unwrap_or(self.unread.len())
            });
            if read + length > MAX_SERIES_BYTES {
                return Err(Error::TooLarge(MAX_SERIES_BYTES, "part"));
            } else if length > 0 {
                self.part_bytes = Some(read + length);
                return Ok(Some(self.unread.split_to(length)));
            } else if self.unread.starts_with(delimiter) {
                self.unread.advance(delimiter.len());
                self.part_bytes = None;
            } else {
                self.read_on().await?;
            }
        }
        Ok(None)
    }

    async fn read_on(&mut self) -> Result<(), Error> {
        let cut = Error::Protocol("the body ends before its closing boundary");
        let chunk = self.body.try_next().await?.ok_or(cut)?;
        let rest = mem::take(&mut self.unread);
        self.unread = if rest.is_empty() { chunk } else { [rest, chunk].concat().into() };
        Ok(())
    }
}
