//! Lossless JPEG-LS (T.87). Names and section numbers are the standard's.
//!
//! dicom-pixeldata has it only through CharLS, which needs CMake and a C++ compiler.

use std::hint::select_unpredictable;
use std::mem;

use super::bits::Bits;
use super::jpeg::Stream;
use super::{DAMAGED, Decoded, Fault, LOSSY};

const START_OF_FRAME: u8 = 0xF7;
const PARAMETERS: u8 = 0xF8;
/// The bits in a run's length, by how long the runs before it were (A.2.1).
const J: [u32; 32] = [
    0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7, 8, 9, 10, 11, 12, 13,
    14, 15,
];

pub fn decode(stream: &[u8], shape: [usize; 2]) -> Result<Decoded, Fault> {
    let [rows, columns] = shape;
    let stream = Stream::open(stream, START_OF_FRAME, shape)?;
    if stream.selector != 0 {
        return Err(LOSSY);
    }
    let parameters = Parameters::of(&stream)?;
    let (intervals, lines) = stream.intervals(0x80)?;
    let lines = lines.unwrap_or(rows).min(rows);
    if intervals.len() < rows.div_ceil(lines) {
        return Err(DAMAGED);
    }
    let mut words = vec![0; rows * columns];
    // After a restart, coding begins afresh as at the top of an image.
    for (coded, words) in intervals.into_iter().zip(words.chunks_mut(lines * columns)) {
        let (bytes, length) = unstuff(coded);
        let mut decoder = Decoder::new(&parameters, Bits::new(&bytes));
        // Each line has a sample to spare at either end (A.2.1).
        let (mut above, mut line) = (vec![0; columns + 2], vec![0; columns + 2]);
        for row in words.chunks_exact_mut(columns) {
            (line[0], above[columns + 1]) = (above[1], above[columns]);
            decoder.line(&above, &mut line[..=columns])?;
            row.copy_from_slice(&line[1..=columns]);
            mem::swap(&mut above, &mut line);
        }
        decoder.bits.finish(length)?;
    }
    Ok(Decoded::new(&words, stream.precision))
}

/// Drops the zero bit that follows each FF (A.1), and counts the bits that are left.
fn unstuff(coded: &[u8]) -> (Vec<u8>, usize) {
    let mut bytes = Vec::with_capacity(coded.len() + 4);
    let (mut pending, mut count, mut width) = (0_u64, 0, 8);
    for &byte in coded {
        pending = pending << width | u64::from(byte);
        count += width;
        width = if byte == 0xFF { 7 } else { 8 };
        if count >= 32 {
            count -= 32;
            bytes.extend(((pending >> count) as u32).to_be_bytes());
        }
    }
    let length = 8 * bytes.len() + count;
    bytes.extend(((pending << (32 - count)) as u32).to_be_bytes());
    (bytes, length)
}

struct Parameters {
    max_value: i32,
    reset: i32,
    /// The bits of an error that is sent plainly, and the zeros that announce one (A.5.3).
    plain_bits: u32,
    escape_zeros: u32,
    /// The region of each gradient (A.3.3), starting from that of -65,536.
    regions: Box<[i8; 1 << 17]>,
}

impl Parameters {
    /// Zero, or no segment, stands for a parameter's default (C.2.4.1.1).
    fn of(stream: &Stream) -> Result<Self, Fault> {
        let mut stated = [0; 5];
        for (_, segment) in stream.segments.iter().filter(|segment| segment.0 == PARAMETERS) {
            let [1, values @ ..] = segment else { return Err("uses a JPEG-LS mapping table") };
            let values: &[[u8; 2]; 5] = values.as_chunks().0.first_chunk().ok_or(DAMAGED)?;
            stated = values.map(|value| u16::from_be_bytes(value).into());
        }
        let or =
            |index: usize, default: i32| if stated[index] == 0 { default } else { stated[index] };
        let max_value = or(0, (1 << stream.precision) - 1);

        let mut regions = Box::new([-4; 1 << 17]);
        let (negative, positive) = regions.split_at_mut(1 << 16);
        let (mut start, mut threshold) = (1, 1);
        for (region, (basic, least)) in (1..).zip([(3, 2), (7, 3), (21, 4)]) {
            let default = match max_value {
                128.. => (max_value.min(4095) + 128) / 256 * (basic - least) + least,
                _ => least.max(basic / (256 / (max_value + 1))),
            };
            let fits = (threshold..=max_value).contains(&default);
            threshold = or(region, if fits { default } else { threshold });
            let end = threshold as usize;
            positive.get_mut(start..end).ok_or(DAMAGED)?.fill(region as i8);
            negative[(1 << 16) + 1 - end..(1 << 16) + 1 - start].fill(-(region as i8));
            start = end;
        }
        positive[0] = 0;
        positive[start..].fill(4);

        let plain_bits = max_value.ilog2() + 1;
        let limit = 2 * (plain_bits.max(2) + plain_bits.max(8));
        let escape_zeros = limit - plain_bits - 1;
        Ok(Self { max_value, reset: or(4, 64), plain_bits, escape_zeros, regions })
    }

    fn region(&self, gradient: i32) -> i32 {
        self.regions[(gradient + (1 << 16)) as usize % (1 << 17)].into()
    }

    /// Undoes the encoder's reduction of an error modulo the range (A.4.5).
    fn wrap(&self, value: i32) -> i32 {
        match value {
            ..0 => value + self.max_value + 1,
            _ if value > self.max_value => value - self.max_value - 1,
            _ => value,
        }
    }
}

/// What is known of the errors in one context: A, B, C and N. In the two contexts that end runs,
/// `bias` counts the negative errors instead (Nn).
#[derive(Clone, Copy)]
struct Context {
    magnitudes: u32,
    bias: i32,
    correction: i32,
    count: i32,
}

impl Context {
    /// The Golomb parameter: the least k for which `count << k` reaches A plus `extra` (A.5.1).
    fn k(&self, extra: u32) -> u32 {
        let (sum, count) = (self.magnitudes + extra, self.count as u32);
        let k = (sum | 1).ilog2().saturating_sub((count | 1).ilog2());
        k + u32::from(count << k < sum)
    }

    /// A.6.1.
    fn learn(&mut self, magnitude: u32, bias: i32, reset: i32) {
        let halve = u32::from(self.count >= reset);
        self.magnitudes = (self.magnitudes + magnitude) >> halve;
        self.bias = (self.bias + bias) >> halve;
        self.count = (self.count >> halve) + 1;
    }

    /// A.6.2, without branches: noise makes them unpredictable.
    fn correct(&mut self) {
        let step = i32::from(self.bias > 0) - i32::from(self.bias <= -self.count);
        self.bias = (self.bias - step * self.count).max(1 - self.count).min(0);
        self.correction = (self.correction + step).clamp(-128, 127);
    }
}

struct Decoder<'a> {
    parameters: &'a Parameters,
    bits: Bits<'a>,
    regular: [Context; 365],
    run_ends: [Context; 2],
    run_index: usize,
}

impl<'a> Decoder<'a> {
    fn new(parameters: &'a Parameters, bits: Bits<'a>) -> Self {
        let magnitudes = ((parameters.max_value as u32 + 33) / 64).max(2);
        let context = Context { magnitudes, bias: 0, correction: 0, count: 1 };
        Self { parameters, bits, regular: [context; 365], run_ends: [context; 2], run_index: 0 }
    }

    /// Fills `line` from its second sample on. `above` is one sample longer.
    fn line(&mut self, above: &[u16], line: &mut [u16]) -> Result<(), Fault> {
        let (mut x, mut a) = (1, i32::from(line[0]));
        while x < line.len() {
            let [c, b, d] = [above[x - 1], above[x], above[x + 1]].map(i32::from);
            let [q1, q2, q3] = [d - b, b - c, c - a].map(|it| self.parameters.region(it));
            a = match 81 * q1 + 9 * q2 + q3 {
                0 => {
                    let length = self.run(line.len() - x)?;
                    line[x..x + length].fill(a as u16);
                    x += length;
                    if x == line.len() {
                        break;
                    }
                    self.end_of_run(a, above[x].into())?
                }
                // The edge-detecting predictor (A.4.1) is the median of these three.
                context => self.sample(context, (a + b - c).min(a.max(b)).max(a.min(b)))?,
            };
            line[x] = a as u16;
            x += 1;
        }
        Ok(())
    }

    /// A sample in regular mode (A.4 to A.6).
    #[inline(always)]
    fn sample(&mut self, signed_context: i32, prediction: i32) -> Result<i32, Fault> {
        let signed = |value: i32| select_unpredictable(signed_context < 0, -value, value);
        let mut context = self.regular[signed_context.unsigned_abs() as usize];
        let prediction =
            (prediction + signed(context.correction)).max(0).min(self.parameters.max_value);
        let k = context.k(0);
        let mapped = self.golomb(k, self.parameters.escape_zeros)?;
        let is_mirrored = (k == 0) & (2 * context.bias <= -context.count);
        let error = (mapped >> 1) ^ -((mapped & 1) ^ i32::from(is_mirrored));
        context.learn(error.unsigned_abs(), error, self.parameters.reset);
        context.correct();
        self.regular[signed_context.unsigned_abs() as usize] = context;
        Ok(self.parameters.wrap(prediction + signed(error)))
    }

    /// The length of a run that has `room` samples to the end of its line (A.7.1).
    #[inline(always)]
    fn run(&mut self, room: usize) -> Result<usize, Fault> {
        let mut length = 0;
        while self.bits.take(1) == 1 {
            length += 1 << J[self.run_index];
            if length <= room {
                self.run_index = (self.run_index + 1).min(J.len() - 1);
            }
            if length >= room {
                return Ok(room);
            }
        }
        length += self.bits.take(J[self.run_index]) as usize;
        if length < room { Ok(length) } else { Err(DAMAGED) }
    }

    /// The sample that interrupts a run of `a`, below `b` (A.7.2).
    #[inline(always)]
    fn end_of_run(&mut self, a: i32, b: i32) -> Result<i32, Fault> {
        let kind = i32::from(a == b);
        let mut context = self.run_ends[kind as usize];
        let k = context.k((kind * (context.count >> 1)) as u32);
        let mapped = self.golomb(k, self.parameters.escape_zeros - J[self.run_index] - 1)?;
        let is_odd = (mapped + kind) & 1 == 1;
        let is_negative = is_odd == (k != 0 || 2 * context.bias >= context.count);
        let error = (mapped + kind + 1) / 2 * if is_negative { -1 } else { 1 };
        context.learn((mapped + 1 - kind) as u32 / 2, (error < 0).into(), self.parameters.reset);
        self.run_ends[kind as usize] = context;
        self.run_index = self.run_index.saturating_sub(1);
        Ok(self.parameters.wrap(if a > b { b - error } else { b + error }))
    }

    /// A Golomb code of limited length (A.5.3).
    #[inline(always)]
    fn golomb(&mut self, k: u32, escape_zeros: u32) -> Result<i32, Fault> {
        let zeros = self.bits.peek().leading_zeros();
        if zeros > escape_zeros {
            return Err(DAMAGED);
        }
        self.bits.skip(zeros + 1);
        let mapped = match zeros < escape_zeros {
            true => zeros << k | self.bits.take(k),
            false => self.bits.take(self.parameters.plain_bits) + 1,
        };
        // This also keeps a context's sums from overflowing.
        if mapped > self.parameters.max_value as u32 + 1 { Err(DAMAGED) } else { Ok(mapped as i32) }
    }
}
