//! A coronal and an axial view through the lungs: all that the documents need from the pixels.

use std::io::{self, Read};
use std::ops::Range;

use flate2::Compression;
use flate2::read::{ZlibDecoder, ZlibEncoder};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::lungs::Lungs;
use crate::volume::Volume;

/// The usual lung window: centre -600 HU, width 1500 HU.
const WINDOW_HU: Range<f32> = -1350.0..150.0;
/// How much chest wall is shown around the lungs.
const MARGIN_MM: f64 = 20.0;
/// Gaps in the mask up to this area are mostly vessels. A ring around each would hide the lung.
const MAX_UNDRAWN_GAP_MM2: f64 = 150.0;

const Z: usize = 0;
const Y: usize = 1;
const X: usize = 2;

/// Two views through the middle of the lungs, at one scale, with the patient's right on the left.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Views {
    /// Seen from the front: superior is up.
    pub coronal: View,
    /// Seen from the feet: anterior is up.
    pub axial: View,
}

impl Views {
    /// What a reader must know of them.
    pub const CAPTION: &str = "Outline: the measured lung. The views do not locate findings.";

    /// Cuts the views from a volume.
    pub fn new(volume: &Volume, lungs: &Lungs) -> Self {
        let pixel_mm = [(Z, View::ROWS), (Y, View::ROWS), (X, View::COLUMNS)]
            .map(|(axis, pixels)| {
                (lungs.bounds[axis].len() as f64 * volume.spacing_mm[axis] + 2.0 * MARGIN_MM)
                    / pixels as f64
            })
            .into_iter()
            .fold(0.0, f64::max);
        let taps = |axis: usize, pixels| {
            let centre = (lungs.bounds[axis].start + lungs.bounds[axis].end) as f64 / 2.0 - 0.5;
            Tap::along(volume.shape[axis], centre, pixel_mm / volume.spacing_mm[axis], pixels)
        };
        let middle = |axis: usize| lungs.bounds[axis].start.midpoint(lungs.bounds[axis].end);
        let sample = |[z, y, x]: [usize; 3]| {
            let hu = volume.hu[(z * volume.shape[Y] + y) * volume.shape[X] + x];
            [f32::from(hu), f32::from(lungs.contains([z, y, x]))]
        };
        let columns = taps(X, View::COLUMNS);
        let mut downwards = taps(Z, View::ROWS);
        downwards.reverse();
        Self {
            coronal: View::new(&downwards, &columns, pixel_mm, |z, x| sample([z, middle(Y), x])),
            axial: View::new(&taps(Y, View::ROWS), &columns, pixel_mm, |y, x| {
                sample([middle(Z), y, x])
            }),
        }
    }
}

/// The two voxels along one axis that a pixel lies between.
#[derive(Clone, Copy)]
struct Tap {
    low: usize,
    high: usize,
    weight: f32,
}

impl Tap {
    /// A tap for each pixel that falls inside the volume. `centre` and `step` are in voxels.
    fn along(voxels: usize, centre: f64, step: f64, pixels: usize) -> Vec<Option<Self>> {
        let last = voxels as f64 - 1.0;
        let tap = |pixel| {
            let position = centre + (pixel as f64 - (pixels - 1) as f64 / 2.0) * step;
            (-0.5..last + 0.5).contains(&position).then(|| {
                let position = position.clamp(0.0, last);
                Self {
                    low: position as usize,
                    high: position.ceil() as usize,
                    weight: position.fract() as f32,
                }
            })
        };
        (0..pixels).map(tap).collect()
    }

    fn blend(self, value: impl Fn(usize) -> [f32; 2]) -> [f32; 2] {
        let (low, high) = (value(self.low), value(self.high));
        [0, 1].map(|channel| low[channel] + (high[channel] - low[channel]) * self.weight)
    }
}

/// Square pixels in a lung window, with the outline of the measured lung.
#[derive(Clone, PartialEq)]
pub struct View(Vec<u8>);

impl View {
    /// Every view's width.
    pub const COLUMNS: usize = 448;
    /// Every view's height.
    pub const ROWS: usize = 400;
    /// The pixel value that marks the outline. All lower values are greys.
    pub const OUTLINE: u8 = u8::MAX;
    const PIXELS: usize = Self::COLUMNS * Self::ROWS;

    /// The pixels, row by row from the top left.
    pub fn pixels(&self) -> &[u8] {
        &self.0
    }

    /// How a pixel is shown, in RGB.
    pub const fn colour(pixel: u8) -> [u8; 3] {
        if pixel == Self::OUTLINE { [0, 170, 255] } else { [pixel; 3] }
    }

    /// `sample` gives a voxel's HU, and 1 if it is lung.
    fn new(
        rows: &[Option<Tap>],
        columns: &[Option<Tap>],
        pixel_mm: f64,
        sample: impl Fn(usize, usize) -> [f32; 2],
    ) -> Self {
        let white = f32::from(Self::OUTLINE - 1);
        let mut pixels = vec![0; Self::PIXELS];
        let mut lung = vec![false; Self::PIXELS];
        let width = columns.iter().flatten().map(|tap| tap.high + 1).max().unwrap_or(0);
        for (start, row) in (0..).step_by(Self::COLUMNS).zip(rows) {
            let Some(row) = row else { continue };
            let line: Vec<_> = (0..width).map(|x| row.blend(|across| sample(across, x))).collect();
            for (pixel, column) in (start..).zip(columns) {
                let Some(column) = column else { continue };
                let [hu, inside] = column.blend(|x| line[x]);
                let level = (hu - WINDOW_HU.start) / (WINDOW_HU.end - WINDOW_HU.start);
                pixels[pixel] = (level.clamp(0.0, 1.0) * white) as u8;
                lung[pixel] = inside >= 0.5;
            }
        }
        fill_gaps(&mut lung, (MAX_UNDRAWN_GAP_MM2 / pixel_mm.powi(2)) as usize);
        for pixel in 0..Self::PIXELS {
            if lung[pixel] && neighbours(pixel).any(|neighbour| !lung[neighbour]) {
                pixels[pixel] = Self::OUTLINE;
            }
        }
        Self(pixels)
    }
}

/// The pixels above, below and beside one. Rows run into each other, which the margin makes harmless.
fn neighbours(pixel: usize) -> impl Iterator<Item = usize> {
    [pixel.wrapping_sub(View::COLUMNS), pixel.wrapping_sub(1), pixel + 1, pixel + View::COLUMNS]
        .into_iter()
        .filter(|&neighbour| neighbour < View::PIXELS)
}

/// Sets every connected gap of at most `max_pixels`.
fn fill_gaps(mask: &mut [bool], max_pixels: usize) {
    let mut seen = mask.to_vec();
    let mut gap = Vec::new();
    for start in 0..mask.len() {
        if std::mem::replace(&mut seen[start], true) {
            continue;
        }
        gap.clear();
        gap.push(start);
        let mut next = 0;
        while let Some(&pixel) = gap.get(next) {
            gap.extend(
                neighbours(pixel)
                    .filter(|&neighbour| !std::mem::replace(&mut seen[neighbour], true)),
            );
            next += 1;
        }
        if gap.len() <= max_pixels {
            gap.iter().for_each(|&pixel| mask[pixel] = true);
        }
    }
}

impl std::fmt::Debug for View {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("View").finish_non_exhaustive()
    }
}

/// Compressed and in hex: as a list of numbers, the pixels would take several times the space in JSON.
impl Serialize for View {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let packed = read_all(ZlibEncoder::new(self.pixels(), Compression::new(2)))
            .map_err(ser::Error::custom)?;
        serializer.serialize_str(&hex::encode(packed))
    }
}

impl<'de> Deserialize<'de> for View {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let packed = hex::decode(String::deserialize(deserializer)?).map_err(de::Error::custom)?;
        let unpacker = ZlibDecoder::new(packed.as_slice()).take(Self::PIXELS as u64 + 1);
        let pixels = read_all(unpacker).map_err(de::Error::custom)?;
        if pixels.len() != Self::PIXELS {
            return Err(de::Error::invalid_length(pixels.len(), &"the pixels of one view"));
        }
        Ok(Self(pixels))
    }
}

fn read_all(mut reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).map(|_| bytes)
}
