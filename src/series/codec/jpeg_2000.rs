//! JPEG 2000 and HTJ2K through OpenJPEG, once the size marker (T.800 A.5.1) has been checked.

use dicom_dictionary_std::uids;

use super::{DAMAGED, Decoded, Fault, WRONG_SIZE, decode_with_dicom_rs};

/// The markers that start a code stream and its size segment.
pub const START: &[u8] = &[0xFF, 0x4F, 0xFF, 0x51];
/// PS3.5 A.4.4 forbids the JP2 wrapper, and some writers send it anyway.
pub const JP2_START: &[u8] = b"\0\0\0\x0CjP  ";
/// OpenJPEG allocates for every tile before it reads any.
const MAX_TILES: usize = 4096;

pub fn decode(stream: &[u8], shape: [usize; 2]) -> Result<Decoded, Fault> {
    let start = stream.windows(START.len()).position(|window| window == START);
    let stream = &stream[start.ok_or(DAMAGED)?..];
    let header: &[u8; 45] = stream.first_chunk().ok_or(DAMAGED)?;
    let fields = header[8..40].as_chunks().0;
    let [right, bottom, left, top, tile_width, tile_height] =
        std::array::from_fn(|index| u32::from_be_bytes(fields[index]) as usize);
    // One component, at every point of the grid.
    let [.., 0, 1, depth, 1, 1] = *header else { return Err(WRONG_SIZE) };
    if [bottom.saturating_sub(top), right.saturating_sub(left)] != shape {
        return Err(WRONG_SIZE);
    }
    let tiles =
        right.div_ceil(tile_width.max(1)).saturating_mul(bottom.div_ceil(tile_height.max(1)));
    if tiles > MAX_TILES {
        return Err("has too many tiles");
    }
    let words = decode_with_dicom_rs(uids::JPEG2000_LOSSLESS, stream, shape)?;
    Ok(Decoded { words, precision: (u16::from(depth & 0x7F) + 1).min(16) })
}
