//! One frame: where it lies in the patient, and how its pixels become HU.

use dicom_dictionary_std::tags;
use glam::DVec3;

use super::dataset::DataSet;
use super::limits::{MAX_POSITION_MM, PIXEL_SPACING_MM};
use super::pixels::{Pixels, Rescale};
use super::record;
use crate::outcome::Declined;

/// Words of Image Type or Frame Type that mark a projection. Its values are not one slice's HU.
const PROJECTIONS: [&str; 9] =
    ["LOCALIZER", "SCOUT", "TOPOGRAM", "MIP", "MINIP", "MAX_IP", "MIN_IP", "MAXIMUM", "MINIMUM"];

/// The Image Plane module (PS3.3 C.7.6.2), in patient coordinates.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Plane {
    /// The centre of the first pixel.
    pub origin_mm: DVec3,
    /// From one pixel to the next in its row.
    pub across_mm: DVec3,
    /// From one row to the next.
    pub down_mm: DVec3,
}

impl Plane {
    fn of(header: &DataSet) -> Option<Self> {
        let origin_mm = DVec3::from(header.numbers(tags::IMAGE_POSITION_PATIENT)?);
        let cosines: [f64; 6] = header.numbers(tags::IMAGE_ORIENTATION_PATIENT)?;
        let across = DVec3::from_slice(&cosines[..3]).try_normalize()?;
        let down = DVec3::from_slice(&cosines[3..]).try_normalize()?;
        // The distance between rows comes first (PS3.3 10.7.1.3).
        let [down_mm, across_mm] = header.numbers(tags::PIXEL_SPACING)?;
        Self { origin_mm, across_mm: across * across_mm, down_mm: down * down_mm }.checked()
    }

    /// This plane, unless its axes are skewed or its numbers are absurd.
    pub fn checked(self) -> Option<Self> {
        let axes = [self.across_mm, self.down_mm];
        let sound = self.origin_mm.length() <= MAX_POSITION_MM
            && axes.iter().all(|axis| PIXEL_SPACING_MM.contains(&axis.length()))
            && axes[0].normalize().dot(axes[1].normalize()).abs() < 0.05;
        sound.then_some(self)
    }

    /// The unit normal that points towards the head.
    pub fn normal(&self) -> DVec3 {
        let normal = self.across_mm.cross(self.down_mm).normalize();
        normal * normal.z.signum()
    }
}

/// Faults are kept, not raised: they matter only if the frame turns out to be a slice.
#[derive(Debug, Clone)]
pub struct Frame {
    pub plane: Option<Plane>,
    /// A localizer, a projection or a colour picture.
    pub is_picture: bool,
    pub thickness_mm: Option<f64>,
    /// Instance Number, which a frame of a multi-frame object lacks.
    pub number: Option<f64>,
    pub acquisition: Option<f64>,
    pub contrast: bool,
    pub rescale: Result<Rescale, Declined>,
    pub pixels: Result<Pixels, Declined>,
}

impl Frame {
    /// `header` has the frame's functional groups laid over the object's attributes.
    pub fn of(header: &DataSet, pixels: Result<Pixels, Declined>) -> Result<Self, Declined> {
        let kind = record::image_type(header);
        let is_single = header.number(tags::NUMBER_OF_FRAMES).is_none_or(|count| count <= 1.0);
        Ok(Self {
            plane: Plane::of(header),
            is_picture: kind.split(['\\', ' ']).any(|word| PROJECTIONS.contains(&word))
                || header.short(tags::SAMPLES_PER_PIXEL).is_some_and(|samples| samples > 1),
            thickness_mm: header.number(tags::SLICE_THICKNESS).map(f64::abs).filter(|&mm| mm > 0.0),
            number: header.number(tags::INSTANCE_NUMBER).filter(|_| is_single),
            acquisition: header.number(tags::ACQUISITION_NUMBER),
            contrast: record::contrast(header)?,
            rescale: Rescale::of(header),
            pixels,
        })
    }

    /// Whether two frames decode to the same values, whatever their transfer syntaxes.
    pub fn has_pixels_of(&self, other: &Self) -> Result<bool, Declined> {
        let decode = |frame: &Self| {
            let pixels = frame.pixels.clone()?;
            let mut values = vec![0; pixels.shape[0] * pixels.shape[1]];
            pixels.decode(frame.rescale.clone().unwrap_or(Rescale::IDENTITY), &mut values)?;
            Ok::<_, Declined>((pixels.shape, frame.rescale.is_ok(), values))
        };
        Ok(decode(self)? == decode(other)?)
    }
}
