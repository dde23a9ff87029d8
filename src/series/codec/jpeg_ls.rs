//! Lossless JPEG-LS (T.87).
//!
//! `pure_jpegls` decodes samples correctly but knows only the plainest stream: no fill bytes, no
//! restart intervals, no defaulted RESET. Each interval is therefore handed over as such a stream.

use super::jpeg::{START, START_OF_SCAN, Stream};
use super::{DAMAGED, Decoded, Fault};

const START_OF_FRAME: u8 = 0xF7;
const PARAMETERS: u8 = 0xF8;
const END: [u8; 2] = [0xFF, 0xD9];
const DEFAULT_RESET: u8 = 64;

pub fn decode(stream: &[u8], shape: [usize; 2]) -> Result<Decoded, Fault> {
    let [rows, columns] = shape;
    let stream = Stream::open(stream, START_OF_FRAME, shape)?;
    if stream.selector != 0 {
        return Err("is not lossless");
    }
    let mut presets = Vec::new();
    for &(_, parameters) in stream.segments.iter().filter(|segment| segment.0 == PARAMETERS) {
        presets = match parameters {
            // Zero stands for a parameter's default (C.2.4.1.1).
            [1, .., 0, 0] => [&parameters[..parameters.len() - 1], &[DEFAULT_RESET]].concat(),
            [1, ..] => parameters.to_vec(),
            _ => return Err("uses a JPEG-LS mapping table"),
        };
    }

    // After a restart, coding begins afresh as at the top of an image.
    let (intervals, lines) = stream.intervals(0x80)?;
    let lines = lines.unwrap_or(rows).min(rows);
    let mut words = Vec::with_capacity(rows * columns);
    for (coded, first) in intervals.into_iter().zip((0..rows).step_by(lines)) {
        let height = lines.min(rows - first);
        let [[y1, y0], [x1, x0]] = [height, columns].map(|side| (side as u16).to_be_bytes());
        let segments: [(u8, &[u8]); 3] = [
            (START_OF_FRAME, &[stream.precision as u8, y1, y0, x1, x0, 1, 1, 0x11, 0]),
            (PARAMETERS, &presets),
            (START_OF_SCAN, &[1, 1, 0, 0, 0, 0]),
        ];
        let mut plain = START[..2].to_vec();
        for (marker, parameters) in segments.into_iter().filter(|segment| !segment.1.is_empty()) {
            plain.extend([[0xFF, marker], (parameters.len() as u16 + 2).to_be_bytes()].concat());
            plain.extend(parameters);
        }
        plain.extend([coded, &END].concat());
        words.extend(jpegls::decode(&plain, columns as u32, height as u32).map_err(|_| DAMAGED)?.0);
    }
    if words.len() != rows * columns {
        return Err(DAMAGED);
    }
    Ok(Decoded::new(&words, stream.precision))
}
