//! The marker segments that lossless JPEG (T.81 B.1) and JPEG-LS (T.87 C.1) share.

use memchr::memchr_iter;

use super::{DAMAGED, Fault, LOSSY, WRONG_SIZE};

pub const START: &[u8] = &[0xFF, 0xD8, 0xFF];
pub const START_OF_SCAN: u8 = 0xDA;
const RESTART_INTERVAL: u8 = 0xDD;
const FIRST_RESTART: u8 = 0xD0;

/// A stream of one component, split where its coded samples start.
pub struct Stream<'a> {
    /// Markers with their parameters, the scan header last.
    pub segments: Vec<(u8, &'a [u8])>,
    pub precision: u16,
    /// The predictor of lossless JPEG, or the error that JPEG-LS allows.
    pub selector: u8,
    coded: &'a [u8],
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
        let &[precision @ 2..=16, y1, y0, x1, x0, 1, ..] = frame.ok_or(LOSSY)?.1 else {
            return Err(DAMAGED);
        };
        if [[y1, y0], [x1, x0]].map(|side| usize::from(u16::from_be_bytes(side))) != shape {
            return Err(WRONG_SIZE);
        }
        let Some(&(_, &[1, _, _, selector, _, point_transform])) = segments.last() else {
            return Err(DAMAGED);
        };
        if point_transform & 0x0F != 0 {
            return Err(LOSSY);
        }
        Ok(Self { segments, precision: precision.into(), selector, coded: rest })
    }

    /// The coded bytes of each restart interval, and the number of samples or lines in one, if the
    /// stream has intervals. A marker is FF and then a byte of at least `first_marker`.
    pub fn intervals(&self, first_marker: u8) -> Result<(Vec<&'a [u8]>, Option<usize>), Fault> {
        let length = self.segments.iter().rfind(|segment| segment.0 == RESTART_INTERVAL);
        let length =
            length.map(|it| it.1.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte)));
        let mut intervals = Vec::new();
        let mut rest = self.coded;
        loop {
            let end = memchr_iter(0xFF, rest).find(|&at| rest.get(at + 1) >= Some(&first_marker));
            let (coded, after) = rest.split_at(end.ok_or(DAMAGED)?);
            // Any number of FF may precede a marker. DCMTK pads its streams that way.
            let fill = after.iter().take_while(|&&byte| byte == 0xFF).count();
            let (&marker, after) = after[fill..].split_first().ok_or(DAMAGED)?;
            let restart = FIRST_RESTART + (intervals.len() % 8) as u8;
            intervals.push(coded);
            if marker != restart {
                return Ok((intervals, length.filter(|&length| length > 0)));
            }
            rest = after;
        }
    }
}
