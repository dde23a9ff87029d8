//! Coded bits, the most significant first.

use super::{DAMAGED, Fault};

/// Reads zeros past the end, so that a decoder's inner loop has no check to make.
pub struct Bits<'a> {
    bytes: &'a [u8],
    /// The first byte that is not yet wholly in `window`.
    next: usize,
    window: u64,
    /// How many of the top bits of `window` are accounted for.
    held: u32,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, next: 0, window: 0, held: 0 }
    }

    /// At least the next 56 bits, at the top of a word.
    #[inline]
    pub fn peek(&mut self) -> u64 {
        let ahead = self.bytes.get(self.next..).unwrap_or_default();
        let ahead = ahead.first_chunk().copied().unwrap_or_else(|| padded(ahead));
        self.window |= u64::from_be_bytes(ahead) >> self.held;
        self.next += (63 - self.held as usize) / 8;
        self.held |= 56;
        self.window
    }

    /// Passes over some of the 56 bits last peeked at.
    #[inline]
    pub fn skip(&mut self, count: u32) {
        self.window <<= count;
        self.held -= count;
    }

    /// The next `count` bits, up to 32, as a number.
    #[inline]
    pub fn take(&mut self, count: u32) -> u32 {
        let value = self.peek() >> 32 >> (32 - count);
        self.skip(count);
        value as u32
    }

    /// Fails if more than the first `length` bits were read.
    pub fn finish(self, length: usize) -> Result<(), Fault> {
        if 8 * self.next - self.held as usize > length { Err(DAMAGED) } else { Ok(()) }
    }
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; 8] {
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))
}
