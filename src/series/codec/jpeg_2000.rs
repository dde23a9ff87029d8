//! JPEG 2000 and HTJ2K through OpenJPEG, once their headers (T.800 annex A) have been checked.

use dicom_dictionary_std::uids;

use super::{DAMAGED, Decoded, Fault, LOSSY, WRONG_SIZE, decode_with_dicom_rs};

/// The markers that start a code stream and its size segment.
pub const START: &[u8] = &[0xFF, 0x4F, 0xFF, 0x51];
/// PS3.5 A.4.4 forbids the JP2 wrapper, and some writers send it anyway.
pub const JP2_START: &[u8] = b"\0\0\0\x0CjP  ";
/// OpenJPEG allocates for every tile before it reads any.
const MAX_TILES: usize = 4096;
const CODING_STYLE: u8 = 0x52;
const COMPONENT_CODING_STYLE: u8 = 0x53;
const START_OF_TILE_PART: u8 = 0x90;
const START_OF_DATA: u8 = 0x93;
const END: u8 = 0xD9;
const REVERSIBLE: u8 = 1;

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
    check_coding_styles(stream, shape)?;
    let words = decode_with_dicom_rs(uids::JPEG2000_LOSSLESS, stream, shape)?;
    Ok(Decoded { words, precision: (u16::from(depth & 0x7F) + 1).min(16) })
}

/// Walks the main header and every tile-part's, as far as the end marker.
fn check_coding_styles(stream: &[u8], shape: [usize; 2]) -> Result<(), Fault> {
    let (mut at, mut end_of_part) = (2, 0);
    let (mut layers, mut precincts) = (1, 1);
    loop {
        let (marker, length) = match *stream.get(at..).ok_or(DAMAGED)? {
            [0xFF, END, ..] => break,
            // A tile-part of unstated length is the last.
            [0xFF, START_OF_DATA, ..] if end_of_part < at => break,
            [0xFF, START_OF_DATA, ..] => {
                at = end_of_part.max(at + 2);
                continue;
            }
            [0xFF, marker, high, low, ..] => (marker, usize::from(u16::from_be_bytes([high, low]))),
            _ => return Err(DAMAGED),
        };
        match (marker, stream.get(at + 4..at + 2 + length).ok_or(DAMAGED)?) {
            (START_OF_TILE_PART, &[_, _, a, b, c, d, ..]) => {
                end_of_part = at + u32::from_be_bytes([a, b, c, d]) as usize;
            }
            (CODING_STYLE, &[_, _, high, low, _, ref style @ ..]) => {
                layers = layers.max(u16::from_be_bytes([high, low]).into());
                precincts = precincts.max(count_precincts(style, shape)?);
            }
            (COMPONENT_CODING_STYLE, [_, _, style @ ..]) => {
                precincts = precincts.max(count_precincts(style, shape)?);
            }
            _ => {}
        }
        at += 2 + length;
    }
    // Each layer of each precinct takes a byte at least, and OpenJPEG allocates for them all.
    if layers * precincts > stream.len() { Err(DAMAGED) } else { Ok(()) }
}

/// About how many precincts a lossless coding style (table A.15) cuts the image into.
fn count_precincts(style: &[u8], [rows, columns]: [usize; 2]) -> Result<usize, Fault> {
    let &[_, _, _, _, REVERSIBLE, ref sizes @ ..] = style else { return Err(LOSSY) };
    // The sizes are powers of two, for each resolution from the coarsest.
    let count = |(size, level): (&u8, u32)| {
        let along = |side: usize, size: u8| side >> size >> level;
        along(rows, size >> 4) * along(columns, size & 0x0F)
    };
    Ok(sizes.iter().rev().zip(0..=32).map(count).sum())
}
