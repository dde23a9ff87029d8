//! From a file's bytes to its data set: preamble, File Meta Information and deflate (PS3.10 7).

use std::io::{ErrorKind, Read};

use bytes::Bytes;
use dicom_core::Tag;
use dicom_dictionary_std::{tags, uids};
use flate2::bufread::DeflateDecoder;

use super::dataset::{DataSet, Layout, is_explicit, unreadable};
use super::limits;
use crate::outcome::Declined;

/// Retired, and still sent by old archives.
const EXPLICIT_VR_BIG_ENDIAN: &str = "1.2.840.10008.1.2.2";

/// The transfer syntaxes whose pixels can be decoded. All are lossless.
pub const TRANSFER_SYNTAXES: &[&str] = &[
    uids::EXPLICIT_VR_LITTLE_ENDIAN,
    uids::IMPLICIT_VR_LITTLE_ENDIAN,
    EXPLICIT_VR_BIG_ENDIAN,
    uids::DEFLATED_EXPLICIT_VR_LITTLE_ENDIAN,
    uids::RLE_LOSSLESS,
    uids::JPEG_LOSSLESS,
    uids::JPEG_LOSSLESS_SV1,
    uids::JPEGLS_LOSSLESS,
    uids::JPEG2000_LOSSLESS,
    uids::HTJ2K_LOSSLESS,
    uids::HTJ2K_LOSSLESS_RPCL,
];

/// The transfer syntax of a file, from its start.
pub fn transfer_syntax(file: &[u8]) -> Result<&str, Declined> {
    Ok(File::open(file)?.transfer_syntax)
}

/// The transfer syntax of a file, and its data set without preamble and File Meta Information.
pub fn data_set(file: &Bytes) -> Result<(String, Bytes), Declined> {
    let opened = File::open(file)?;
    Ok((opened.transfer_syntax.to_owned(), file.slice_ref(opened.body)))
}

/// What follows the DICM prefix, if there is one.
pub fn after_prefix(bytes: &[u8]) -> Option<&[u8]> {
    [128, 0].into_iter().find_map(|preamble| bytes.get(preamble..)?.strip_prefix(b"DICM"))
}

/// A file split into its File Meta Information, which may be empty, and its data set.
pub struct File<'a> {
    pub meta: DataSet<'a>,
    pub transfer_syntax: &'a str,
    pub body: &'a [u8],
}

impl<'a> File<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self, Declined> {
        let meta = DataSet::read_meta(after_prefix(bytes).unwrap_or(bytes))?;
        let body = meta.rest;
        let explicit = is_explicit(body);
        let little_endian = match explicit {
            true => uids::EXPLICIT_VR_LITTLE_ENDIAN,
            false => uids::IMPLICIT_VR_LITTLE_ENDIAN,
        };
        let transfer_syntax = match (meta.ascii(tags::TRANSFER_SYNTAX_UID), body) {
            // Every composite object starts in group 8, which shows the byte order.
            ("", [8, 0, ..]) => little_endian,
            ("", [0, 8, ..]) if explicit => EXPLICIT_VR_BIG_ENDIAN,
            ("", _) => return Err(unreadable("a file is not DICOM")),
            // Some archives label one of these two as the other.
            (uids::EXPLICIT_VR_LITTLE_ENDIAN | uids::IMPLICIT_VR_LITTLE_ENDIAN, _) => little_endian,
            (stated, _) => stated,
        };
        Ok(Self { meta, transfer_syntax, body })
    }

    pub fn is_deflated(&self) -> bool {
        self.transfer_syntax == uids::DEFLATED_EXPLICIT_VR_LITTLE_ENDIAN
    }

    /// At most `limit` bytes of a deflated data set, and none past a break in the stream.
    pub fn inflate(&self, limit: usize) -> Result<Vec<u8>, Declined> {
        let mut inflated = Vec::new();
        match DeflateDecoder::new(self.body).take(limit as u64).read_to_end(&mut inflated) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => Err(limits::no_memory()),
            // The caller may have only the start of a file. If it needs more, parsing tells it so.
            _ => Ok(inflated),
        }
    }

    /// Reads `body`, which is this file's own or its inflated form, as far as `last`.
    pub fn read<'b>(&self, body: &'b [u8], last: Tag) -> Result<DataSet<'b>, Declined> {
        let layout = match self.transfer_syntax {
            uids::IMPLICIT_VR_LITTLE_ENDIAN => Layout::Implicit,
            EXPLICIT_VR_BIG_ENDIAN => Layout::ExplicitBigEndian,
            _ => Layout::Explicit,
        };
        DataSet::read(body, layout, last)
    }
}
