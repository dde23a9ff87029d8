//! Lossless JPEG (T.81 annex H).
//!
//! The decoder behind dicom-pixeldata does not reset its predictor at a restart marker, and makes
//! up samples when a scan ends early. Both give wrong HU and no error.

use std::array;
use std::hint::select_unpredictable;

use itertools::izip;
use memchr::memchr_iter;

use super::bits::Bits;
use super::jpeg::{START_OF_SCAN, Stream};
use super::{DAMAGED, Decoded, Fault};

const START_OF_FRAME: u8 = 0xC3;
const HUFFMAN_TABLES: u8 = 0xC4;
const SHORT_BITS: u8 = 10;

pub fn decode(stream: &[u8], shape: [usize; 2]) -> Result<Decoded, Fault> {
    let [rows, columns] = shape;
    let stream = Stream::open(stream, START_OF_FRAME, shape)?;
    let mut tables = [None; 4];
    let mut table = None;
    for &segment in &stream.segments {
        match segment {
            (HUFFMAN_TABLES, mut rest) => {
                while let Some((&slot, after)) = rest.split_first() {
                    let (counts, after) = after.split_first_chunk::<16>().ok_or(DAMAGED)?;
                    let total = counts.iter().copied().map(usize::from).sum();
                    let (symbols, after) = after.split_at_checked(total).ok_or(DAMAGED)?;
                    if let Some(table) = tables.get_mut(usize::from(slot)) {
                        *table = Some((counts, symbols));
                    }
                    rest = after;
                }
            }
            (START_OF_SCAN, &[_, _, slots, ..]) => table = tables[usize::from(slots >> 4 & 3)],
            _ => {}
        }
    }
    let (intervals, interval) = stream.intervals(0x01)?;
    let interval = interval.unwrap_or(rows * columns);
    if intervals.len() < (rows * columns).div_ceil(interval) {
        return Err(DAMAGED);
    }
    // A restart interval is a whole number of rows (H.1.1).
    if !interval.is_multiple_of(columns) || !(1..=7).contains(&stream.selector) {
        return Err(DAMAGED);
    }
    let (counts, symbols) = table.ok_or(DAMAGED)?;
    let codes = Codes::new(counts, symbols)?;

    let mut words = vec![0; rows * columns];
    for (coded, words) in intervals.into_iter().zip(words.chunks_mut(interval)) {
        codes.read_differences(&unstuff(coded), words)?;
        predict(words, columns, stream.selector, stream.precision);
    }
    // Unlike the other codecs', this precision is not where writers put the sign.
    Ok(Decoded::new(&words, 16))
}

/// Drops the zero that follows each FF (B.1.1.5).
fn unstuff(coded: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(coded.len());
    let mut start = 0;
    for at in memchr_iter(0xFF, coded) {
        bytes.extend_from_slice(&coded[start..=at]);
        start = at + 2;
    }
    bytes.extend_from_slice(&coded[start..]);
    bytes
}

/// For any next 16 bits: the length of their Huffman code, and the bits in the difference after it.
struct Codes {
    all: Vec<[u8; 2]>,
    /// The same for the next few bits, small enough for the fastest cache.
    short: [[u8; 2]; 1 << SHORT_BITS],
}

impl Codes {
    fn new(counts: &[u8; 16], symbols: &[u8]) -> Result<Self, Fault> {
        let lengths =
            (1..).zip(counts).flat_map(|(length, &n)| std::iter::repeat_n(length, n.into()));
        let mut entries = Vec::with_capacity(1 << 16);
        // Codes are assigned in order (annex C), so each takes the next share of the table.
        for (length, &size) in lengths.zip(symbols) {
            let end = entries.len() + (1 << (16 - length));
            if end > 1 << 16 {
                return Err(DAMAGED);
            }
            entries.resize(end, [length, size]);
        }
        // What no code begins with is marked by a size that cannot be.
        entries.resize(1 << 16, [16, u8::MAX]);
        let short = array::from_fn(|index| entries[index << (16 - SHORT_BITS)]);
        Ok(Self { all: entries, short })
    }

    fn read_differences(&self, bytes: &[u8], words: &mut [u16]) -> Result<(), Fault> {
        let mut bits = Bits::new(bytes);
        for word in words {
            let window = bits.peek();
            let [length, size] = match self.short[(window >> (64 - SHORT_BITS)) as usize] {
                code @ [..=SHORT_BITS, _] => code,
                _ => self.all[(window >> 48) as usize],
            };
            // Table H.2: a leading 0 marks a negative difference, and size 16 has no further bits.
            *word = match size {
                ..16 => {
                    bits.skip((length + size).into());
                    let rest = window << length;
                    let value = (rest >> 1 >> (63 - size)) as u16;
                    let is_negative = rest >> 63 == 0;
                    value.wrapping_sub(select_unpredictable(is_negative, (1 << size) - 1, 0))
                }
                16 => {
                    bits.skip(length.into());
                    0x8000
                }
                _ => return Err(DAMAGED),
            };
        }
        bits.finish(8 * bytes.len())
    }
}

/// Turns the differences of one restart interval into samples, modulo 2^16 (H.1.2.1).
fn predict(words: &mut [u16], columns: usize, predictor: u8, precision: u16) {
    let mut rows = words.chunks_exact_mut(columns);
    let Some(mut above) = rows.next() else { return };
    let mut left: u16 = 1 << (precision - 1);
    for word in above.iter_mut() {
        left = left.wrapping_add(*word);
        *word = left;
    }
    for row in rows {
        left = row[0].wrapping_add(above[0]);
        row[0] = left;
        for (word, &b, &c) in izip!(&mut row[1..], &above[1..], &*above) {
            let [a, b, c] = [left, b, c].map(i32::from);
            let prediction = match predictor {
                1 => a,
                2 => b,
                3 => c,
                4 => a + b - c,
                5 => a + ((b - c) >> 1),
                6 => b + ((a - c) >> 1),
                _ => (a + b) >> 1,
            };
            left = word.wrapping_add(prediction as u16);
            *word = left;
        }
        above = row;
    }
}
