//! The marker segments that lossless JPEG (T.81 B.1) and JPEG-LS (T.87 C.1) share.

use super::{DAMAGED, Decoded, Fault, WRONG_SIZE};

pub const START: &[u8] = &[0xFF, 0xD8, 0xFF];
pub const START_OF_SCAN: u8 = 0xDA;
const START_OF_LS_FRAME: u8 = 0xF7;

/// A stream of one component, split where its coded samples start.
pub struct Stream<'a> {
    /// Markers with their parameters, the scan header last.
    pub segments: Vec<(u8, &'a [u8])>,
    pub precision: u16,
    /// The predictor of lossless JPEG, or the error that JPEG-LS allows.
    pub selector: u8,
    pub coded: &'a [u8],
}

impl<'a> Stream<'a> {
    /// Accepts only a lossless frame of the kind `start_of_frame` and the size `shape`.
    pub fn open(stream: &'a [u8], start_of_frame: u8, shape: [usize; 2]) -> Result<Self, Fault> {
        let mut rest = stream.strip_prefix(&START[..2]).ok_or(DAMAGED)?;
        let mut segments = Vec::new();
        while segments.last().is_none_or(|&(marker, _)| marker != START_OF_SCAN) {
            match *rest {
                [0xFF, 0xFF, ..] => rest = &rest[1..],
                [0xFF, marker, high, low, ..] => {
                    let end = 2 + usize::from(u16::from_be_bytes([high, low]));
                    segments.push((marker, rest.get(4..end).ok_or(DAMAGED)?));
                    rest = &rest[end..];
                }
                _ => return Err(DAMAGED),
            }
        }
        let frame = segments.iter().find(|segment| segment.0 == start_of_frame);
        let &[precision @ 2..=16, y1, y0, x1, x0, 1, ..] = frame.ok_or("is not lossless")?.1 else {
            return Err(DAMAGED);
        };
        if [[y1, y0], [x1, x0]].map(|side| usize::from(u16::from_be_bytes(side))) != shape {
            return Err(WRONG_SIZE);
        }
        let Some(&(_, &[1, _, _, selector, _, point_transform])) = segments.last() else {
            return Err(DAMAGED);
        };
        if point_transform & 0x0F != 0 {
            return Err("is not lossless");
        }
        Ok(Self { segments, precision: precision.into(), selector, coded: rest })
    }
}

pub fn decode_ls(stream: &[u8], shape: [usize; 2]) -> Result<Decoded, Fault> {
    let header = Stream::open(stream, START_OF_LS_FRAME, shape)?;
    if header.selector != 0 {
        return Err("is not lossless");
    }
    let (words, ..) = jpegls::decode(stream, shape[1] as u32, shape[0] as u32)
        .map_err(|_| "is damaged, or uses JPEG-LS restart intervals or mapping tables")?;
    Ok(Decoded::new(&words, header.precision))
}
