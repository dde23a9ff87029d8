//! Compressed frames (PS3.5 A.4). A stream's own header must agree with the image's before any
//! decoder allocates for it.

mod bits;
mod jpeg;
mod jpeg_2000;
mod jpeg_lossless;
mod jpeg_ls;

use std::panic;

use bytes::Bytes;
use dicom_core::value::{PixelFragmentSequence, PrimitiveValue};
use dicom_core::{DataElement, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_object::{FileMetaTableBuilder, InMemDicomObject};
use dicom_pixeldata::PixelDecoder;

use super::dataset::{Element, unreadable};
use super::limits::{self, MAX_FRAGMENTS};
use crate::outcome::Declined;

/// Why a stream was refused, to follow "a compressed image".
type Fault = &'static str;
const DAMAGED: Fault = "is damaged";
const LOSSY: Fault = "is not lossless";
const WRONG_SIZE: Fault = "disagrees with its header about its size";

#[derive(Debug, Clone, Copy)]
pub enum Codec {
    Rle,
    JpegLossless,
    JpegLs,
    /// With its high-throughput form, which OpenJPEG recognises from the stream.
    Jpeg2000,
}

pub struct Decoded {
    /// 16-bit words, little endian.
    pub words: Vec<u8>,
    /// How many low bits of each word the stream gave.
    pub precision: u16,
}

impl Decoded {
    fn new(words: &[u16], precision: u16) -> Self {
        let words: Vec<_> = words.iter().map(|word| word.to_le_bytes()).collect();
        Self { words: words.into_flattened(), precision }
    }
}

/// The fragments of each of `count` frames.
pub fn split_frames(
    pixel_data: Element,
    body: &Bytes,
    count: usize,
) -> Result<Vec<Vec<Bytes>>, Declined> {
    // The first item is the offset table. It may be empty, and is often wrong.
    let fragments = pixel_data.items().skip(1).take(MAX_FRAGMENTS + 1);
    let fragments: Vec<Bytes> =
        fragments.map(|item| Ok(body.slice_ref(item?.value))).collect::<Result<_, Declined>>()?;
    limits::check(fragments.len(), MAX_FRAGMENTS, "fragments in a file")?;
    let starts = [jpeg::START, jpeg_2000::START, jpeg_2000::JP2_START];
    let continues_frame = |fragment: &Bytes| {
        count == 1 || (fragments.len() > count && !starts.iter().any(|it| fragment.starts_with(it)))
    };
    let frames: Vec<_> =
        fragments.chunk_by(|_, next| continues_frame(next)).map(<[_]>::to_vec).collect();
    if frames.len() != count {
        return Err(unreadable("an image's fragments do not match its number of frames"));
    }
    Ok(frames)
}

impl Codec {
    pub fn of(transfer_syntax: &str) -> Option<Self> {
        match transfer_syntax {
            uids::RLE_LOSSLESS => Some(Self::Rle),
            uids::JPEG_LOSSLESS | uids::JPEG_LOSSLESS_SV1 => Some(Self::JpegLossless),
            uids::JPEGLS_LOSSLESS => Some(Self::JpegLs),
            uids::JPEG2000_LOSSLESS | uids::HTJ2K_LOSSLESS | uids::HTJ2K_LOSSLESS_RPCL => {
                Some(Self::Jpeg2000)
            }
            _ => None,
        }
    }

    /// Decodes one frame of `shape` rows and columns.
    pub fn decode(self, fragments: &[Bytes], shape: [usize; 2]) -> Result<Decoded, Declined> {
        // JPEG-LS has the worst case, of 8 bytes a pixel. The rest is room for tables and comments.
        let limit = 8 * shape[0] * shape[1] + (1 << 17);
        limits::check(
            fragments.iter().map(Bytes::len).sum(),
            limit,
            "bytes in a compressed frame",
        )?;
        let stream = fragments.concat();
        let decoded = panic::catch_unwind(|| match self {
            Self::Rle => decode_rle(&stream, shape),
            Self::JpegLossless => jpeg_lossless::decode(&stream, shape),
            Self::JpegLs => jpeg_ls::decode(&stream, shape),
            Self::Jpeg2000 => jpeg_2000::decode(&stream, shape),
        });
        decoded
            .unwrap_or(Err("made its decoder panic"))
            .map_err(|fault| unreadable(format!("a compressed image {fault}")))
    }
}

fn decode_rle(stream: &[u8], shape: [usize; 2]) -> Result<Decoded, Fault> {
    // One segment for each byte of a pixel (PS3.5 G.2). dicom-rs allocates from this count.
    if !stream.starts_with(&2u32.to_le_bytes()) {
        return Err(DAMAGED);
    }
    Ok(Decoded { words: decode_with_dicom_rs(uids::RLE_LOSSLESS, stream, shape)?, precision: 16 })
}

/// dicom-pixeldata decodes objects, so it gets one that holds only this checked frame.
fn decode_with_dicom_rs(syntax: &str, stream: &[u8], shape: [usize; 2]) -> Result<Vec<u8>, Fault> {
    let shorts = [
        (tags::SAMPLES_PER_PIXEL, 1),
        (tags::ROWS, shape[0] as u16),
        (tags::COLUMNS, shape[1] as u16),
        (tags::BITS_ALLOCATED, 16),
        (tags::BITS_STORED, 16),
        (tags::HIGH_BIT, 15),
        (tags::PIXEL_REPRESENTATION, 0),
    ];
    let mut object = InMemDicomObject::from_element_iter(
        shorts.map(|(tag, value)| DataElement::new(tag, VR::US, PrimitiveValue::from(value))),
    );
    object.put_str(tags::PHOTOMETRIC_INTERPRETATION, VR::CS, "MONOCHROME2");
    let fragments = PixelFragmentSequence::new_fragments(vec![stream.to_vec()]);
    object.put(DataElement::new(tags::PIXEL_DATA, VR::OB, fragments));
    let meta = FileMetaTableBuilder::new()
        .transfer_syntax(syntax)
        .media_storage_sop_class_uid(uids::CT_IMAGE_STORAGE)
        .media_storage_sop_instance_uid("2.25.0");
    let object = object.with_meta(meta).map_err(|_| DAMAGED)?;
    Ok(object.decode_pixel_data_frame(0).map_err(|_| DAMAGED)?.data().to_vec())
}
