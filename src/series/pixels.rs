//! Stored values to HU: bits, sign, rescale and padding (PS3.3 C.7.6.3, C.11.1).

use std::borrow::Cow;
use std::ops::RangeInclusive;

use bytes::Bytes;
use dicom_dictionary_std::tags;

use super::codec::{self, Codec};
use super::dataset::{DataSet, Layout, unreadable};
use super::file::TRANSFER_SYNTAXES;
use super::limits::{self, MAX_SIDE};
use super::record;
use crate::outcome::{Declined, Reason};

/// What fills space that was not scanned: the lowest value of most scanners, just below air.
pub const AIR_HU: i16 = -1024;
/// A padding value in this range also occurs inside the patient.
const TISSUE_HU: RangeInclusive<i16> = -999..=1500;

/// Rounds to a whole HU, ties to even, and saturates. Unlike `round` and a cast, it compiles to
/// vector code on any processor.
#[inline]
pub fn nearest_hu(value: f32) -> i16 {
    // Added to this, a value loses its fraction, and the low bits of the sum are the integer.
    const SHIFT: f32 = (3 << 22) as f32;
    (value.clamp(i16::MIN.into(), i16::MAX.into()) + SHIFT).to_bits() as i16
}

/// The line from stored values to HU.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rescale {
    slope: f64,
    intercept: f64,
}

impl Rescale {
    pub const IDENTITY: Self = Self { slope: 1.0, intercept: 0.0 };

    pub fn of(header: &DataSet) -> Result<Self, Declined> {
        let decline = |detail| Reason::NoHounsfieldUnits.because(detail);
        // A table's output is unsigned (PS3.3 C.11.1.1.1), so it cannot hold air.
        if header.item(tags::MODALITY_LUT_SEQUENCE)?.is_some() {
            return Err(decline("an image has a Modality LUT"));
        }
        // In a CT image, an absent Rescale Type means HU (PS3.3 C.8.2.1).
        let unit = header.ascii(tags::RESCALE_TYPE).to_ascii_uppercase();
        let is_hu = match unit.as_str() {
            "" | "HU" => true,
            // Gateways fill in "unspecified", but an original single-energy image must be in HU.
            "US" => {
                record::image_type(header).starts_with("ORIGINAL")
                    && header.ascii(tags::MULTIENERGY_CT_ACQUISITION) != "YES"
            }
            unit => unit.starts_with("HOUNSFIELD"),
        };
        if !is_hu {
            return Err(decline("an image has a Rescale Type other than HU"));
        }
        let slope = header.number(tags::RESCALE_SLOPE).filter(|&slope| slope != 0.0);
        let intercept = header.number(tags::RESCALE_INTERCEPT);
        Ok(Self {
            slope: slope.ok_or_else(|| decline("an image has no Rescale Slope"))?,
            intercept: intercept.ok_or_else(|| decline("an image has no Rescale Intercept"))?,
        })
    }

    fn hu(self, stored: i32) -> i16 {
        nearest_hu((f64::from(stored) * self.slope + self.intercept) as f32)
    }
}

/// Where a value lies in its 16-bit word.
#[derive(Debug, Clone, Copy)]
struct Bits {
    stored: u16,
    unused_below: u16,
    signed: bool,
}

impl Bits {
    /// The bits around the value may hold anything (PS3.5 8.1.1), so the sign is extended here.
    fn value(self, word: u16) -> i32 {
        let sign = if self.signed { 1 << (self.stored - 1) } else { 0 };
        let bits = (word >> self.unused_below) & (u16::MAX >> (16 - self.stored));
        (i32::from(bits) ^ sign) - sign
    }
}

#[derive(Debug, Clone)]
enum Data {
    Native { bytes: Bytes, big_endian: bool },
    Compressed { codec: Codec, fragments: Vec<Bytes> },
}

/// The pixels of one frame, still as they were sent.
#[derive(Debug, Clone)]
pub struct Pixels {
    /// Rows and columns.
    pub shape: [usize; 2],
    bits: Bits,
    /// Pixel Padding Value and Range Limit, as words.
    padding: Option<[u16; 2]>,
    data: Data,
}

impl Pixels {
    /// The `count` frames of an object. `header` borrows from `body`.
    pub fn frames(
        header: &DataSet,
        body: &Bytes,
        transfer_syntax: &str,
        count: usize,
    ) -> Result<Vec<Self>, Declined> {
        if !TRANSFER_SYNTAXES.contains(&transfer_syntax) {
            return Err(unreadable("an image is in a lossy or unknown transfer syntax"));
        }
        let short = |tag| {
            header.short(tag).ok_or_else(|| unreadable(format!("an image lacks attribute {tag}")))
        };
        let shape = [short(tags::ROWS)?, short(tags::COLUMNS)?].map(usize::from);
        limits::check(shape[0].max(shape[1]), MAX_SIDE, "rows or columns")?;
        limits::check_voxels([count, shape[0], shape[1]])?;
        let stored = short(tags::BITS_STORED)?;
        if short(tags::BITS_ALLOCATED)? != 16 || !(1..=16).contains(&stored) || shape.contains(&0) {
            return Err(unreadable("an image is not a grid of 16-bit pixels, as CT must be"));
        }
        let high_bit = header.short(tags::HIGH_BIT).filter(|&bit| bit < 16).unwrap_or(0);
        let unused_below = (high_bit + 1).saturating_sub(stored);
        let bits = Bits { stored, unused_below, signed: short(tags::PIXEL_REPRESENTATION)? == 1 };
        let padding = header
            .short(tags::PIXEL_PADDING_VALUE)
            .map(|value| [value, header.short(tags::PIXEL_PADDING_RANGE_LIMIT).unwrap_or(value)]);

        let element =
            header.get(tags::PIXEL_DATA).ok_or_else(|| unreadable("an image has no pixels"))?;
        let data: Vec<Data> = if element.delimited {
            let codec = Codec::of(transfer_syntax)
                .ok_or_else(|| unreadable("an uncompressed image holds compressed pixels"))?;
            let frames = codec::split_frames(element, body, count)?;
            frames.into_iter().map(|fragments| Data::Compressed { codec, fragments }).collect()
        } else {
            let frame_bytes = 2 * shape[0] * shape[1];
            // A little trailing padding is common. More means that the size is misstated.
            let spare = element.value.len().checked_sub(count * frame_bytes);
            if spare.is_none_or(|spare| spare >= frame_bytes / 2) {
                return Err(unreadable("an image's pixels do not match its stated size"));
            }
            let big_endian = element.layout == Layout::ExplicitBigEndian;
            let frames = element.value.chunks_exact(frame_bytes);
            frames.map(|frame| Data::Native { bytes: body.slice_ref(frame), big_endian }).collect()
        };
        Ok(data.into_iter().map(|data| Self { shape, bits, padding, data }).collect())
    }

    /// Fills `hu`, which has room for this frame, row by row.
    pub fn decode(&self, rescale: Rescale, hu: &mut [i16]) -> Result<(), Declined> {
        let (bytes, bits): (Cow<[u8]>, _) = match &self.data {
            Data::Native { bytes, big_endian: false } => (Cow::Borrowed(bytes), self.bits),
            Data::Native { bytes, big_endian: true } => {
                let words = bytes.as_chunks().0.iter().map(|&word| u16::from_be_bytes(word));
                (Vec::from_iter(words.map(u16::to_le_bytes)).into_flattened().into(), self.bits)
            }
            Data::Compressed { codec, fragments } => {
                let decoded = codec.decode(fragments, self.shape)?;
                let stored = self.bits.stored.min(decoded.precision);
                let unused_below = self.bits.unused_below.min(decoded.precision - stored);
                (decoded.words.into(), Bits { stored, unused_below, ..self.bits })
            }
        };
        let words = bytes.as_chunks::<2>().0;
        let values = words.iter().map(|&word| bits.value(u16::from_le_bytes(word)));
        let offset = rescale.intercept as i16;
        // Nearly every scanner takes the first branch, which compiles to 16-bit vector code.
        if rescale == (Rescale { slope: 1.0, intercept: offset.into() })
            && (bits.signed || bits.stored < 16)
        {
            hu.iter_mut().zip(values).for_each(|(hu, it)| *hu = (it as i16).saturating_add(offset));
        } else {
            hu.iter_mut().zip(values).for_each(|(hu, value)| *hu = rescale.hu(value));
        }
        self.clear_padding(words, bits, rescale, hu);
        Ok(())
    }

    /// Turns padding that is brighter than air into air (PS3.3 C.7.5.1.1.2). Darker padding keeps
    /// its value, because the models were trained on volumes that kept it.
    fn clear_padding(&self, words: &[[u8; 2]], bits: Bits, rescale: Rescale, hu: &mut [i16]) {
        let Some(padding) = self.padding else { return };
        // Writers confuse US and SS here, so only Pixel Representation gives the sign.
        let ends = padding.map(|word| Bits { stored: 16, unused_below: 0, ..bits }.value(word));
        let range = ends[0].min(ends[1])..=ends[0].max(ends[1]);
        let fits = |end: i32| bits.value((end as u16) << bits.unused_below) == end;
        if ends.into_iter().all(|end| fits(end) && rescale.hu(end) < *TISSUE_HU.start()) {
            return;
        }
        let is_padding = |word: &[u8; 2]| {
            let word = u16::from_le_bytes(*word);
            word == padding[0] || range.contains(&bits.value(word))
        };
        let columns = self.shape[1];
        for (words, hu) in words.chunks_exact(columns).zip(hu.chunks_exact_mut(columns)) {
            // A value that tissue can have, such as 0, is padding only from a row's ends inwards.
            let inside = words.iter().take_while(|word| is_padding(word)).count()
                ..columns - words.iter().rev().take_while(|word| is_padding(word)).count();
            for (column, (word, hu)) in words.iter().zip(hu).enumerate() {
                let is_tissue = inside.contains(&column) && TISSUE_HU.contains(hu);
                if is_padding(word) && *hu >= *TISSUE_HU.start() && !is_tissue {
                    *hu = AIR_HU;
                }
            }
        }
    }
}
