//! One file as frames. Classic, Enhanced and Legacy Converted CT differ only in where a frame's
//! attributes lie.

use bytes::Bytes;
use chrono::NaiveDate;
use dicom_core::Tag;
use dicom_dictionary_std::{tags, uids};
use itertools::Itertools;

use super::dataset::{DataSet, unreadable};
use super::file::File;
use super::frame::Frame;
use super::limits::{self, MAX_DEFLATED_HEADER_BYTES, MAX_FRAMES};
use super::pixels::Pixels;
use super::{Facts, Identity, RawAttribute, SOP_CLASSES, record};
use crate::outcome::Declined;

/// The functional groups that are read (PS3.3 C.7.6.16.2, C.8.15.3). An earlier one wins.
const FUNCTIONAL_GROUPS: [Tag; 9] = [
    tags::PLANE_POSITION_SEQUENCE,
    tags::PLANE_ORIENTATION_SEQUENCE,
    tags::PIXEL_MEASURES_SEQUENCE,
    tags::PIXEL_VALUE_TRANSFORMATION_SEQUENCE,
    tags::CT_IMAGE_FRAME_TYPE_SEQUENCE,
    tags::CT_RECONSTRUCTION_SEQUENCE,
    tags::CONTRAST_BOLUS_USAGE_SEQUENCE,
    tags::UNASSIGNED_PER_FRAME_CONVERTED_ATTRIBUTES_SEQUENCE,
    tags::UNASSIGNED_SHARED_CONVERTED_ATTRIBUTES_SEQUENCE,
];

pub struct Instance {
    pub identity: Identity,
    pub person: (String, Option<NaiveDate>),
    pub frame_of_reference: String,
    /// Whether the object came from a CT scan, as a dose page also does.
    pub is_ct: bool,
    pub facts: Facts,
    pub attributes: Vec<RawAttribute>,
    /// Empty unless the object is of a CT image class.
    pub frames: Vec<Frame>,
    /// The memory that the frames keep alive.
    pub bytes: usize,
}

/// Whether two files hold the same CT frames at the same places, whatever their transfer syntaxes.
/// False if either cannot be decoded.
pub fn same_image(first: &Bytes, second: &Bytes) -> bool {
    let (Ok(first), Ok(second)) = (Instance::read(first), Instance::read(second)) else {
        return false;
    };
    let same = |(a, b): (&Frame, &Frame)| a.plane == b.plane && a.has_pixels_of(b) == Ok(true);
    !first.frames.is_empty()
        && first.frames.len() == second.frames.len()
        && first.frames.iter().zip(&second.frames).all(same)
}

impl Instance {
    pub fn read(bytes: &Bytes) -> Result<Self, Declined> {
        let file = File::open(bytes)?;
        let body = if file.is_deflated() { inflate(&file)? } else { bytes.slice_ref(file.body) };
        let header = file.read(&body, tags::PIXEL_DATA)?;
        let identity = Identity::of(&header)?;
        let is_ct_class = SOP_CLASSES.contains(&identity.sop_class_uid.as_str());
        let is_ct = match header.ascii(tags::MODALITY) {
            "" => is_ct_class,
            modality => {
                let is_capture =
                    identity.sop_class_uid.starts_with(uids::SECONDARY_CAPTURE_IMAGE_STORAGE);
                modality == "CT" && (is_ct_class || is_capture)
            }
        };
        let shared = header.item(tags::SHARED_FUNCTIONAL_GROUPS_SEQUENCE)?.unwrap_or_default();
        let common = flatten(&shared)?.over(&header);
        let first = header.item(tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE)?.unwrap_or_default();
        Ok(Self {
            identity,
            person: record::person(&header),
            frame_of_reference: header.ascii(tags::FRAME_OF_REFERENCE_UID).to_owned(),
            is_ct,
            facts: record::facts(&flatten(&first)?.over(&common)),
            attributes: record::attributes(&header),
            frames: match is_ct && is_ct_class {
                true => frames(&common, &body, file.transfer_syntax)?,
                false => Vec::new(),
            },
            bytes: body.len(),
        })
    }
}

/// Inflates no more than the header's own size and frame count call for.
fn inflate(file: &File) -> Result<Bytes, Declined> {
    let mut body = file.inflate(MAX_DEFLATED_HEADER_BYTES)?;
    if body.len() == MAX_DEFLATED_HEADER_BYTES {
        let header = file.read(&body, tags::COLUMNS).unwrap_or_default();
        let side = |tag| usize::from(header.short(tag).unwrap_or(0));
        let shape = [frame_count(&header)?, side(tags::ROWS), side(tags::COLUMNS)];
        limits::check_voxels(shape)?;
        let limit = MAX_DEFLATED_HEADER_BYTES + 2 * shape.iter().product::<usize>();
        drop(body);
        body = file.inflate(limit + 1)?;
        limits::check(body.len(), limit, "bytes in a deflated file of this image size")?;
    }
    body.shrink_to_fit();
    Ok(body.into())
}

fn frame_count(header: &DataSet) -> Result<usize, Declined> {
    let count = header.number(tags::NUMBER_OF_FRAMES).map_or(1, |count| count as usize).max(1);
    limits::check(count, MAX_FRAMES, "frames")?;
    Ok(count)
}

/// The attributes of a functional groups item, as a classic image would hold them.
fn flatten<'a>(groups: &DataSet<'a>) -> Result<DataSet<'a>, Declined> {
    FUNCTIONAL_GROUPS.into_iter().try_fold(DataSet::default(), |flat, tag| {
        Ok(flat.over(&groups.item(tag)?.unwrap_or_default()))
    })
}

fn frames(common: &DataSet, body: &Bytes, transfer_syntax: &str) -> Result<Vec<Frame>, Declined> {
    let count = frame_count(common)?;
    let pixels = match Pixels::frames(common, body, transfer_syntax, count) {
        Ok(frames) => frames.into_iter().map(Ok).collect(),
        Err(fault) => vec![Err(fault); count],
    };
    // A file that stops between two elements parses, and must not pass for a picture.
    if common.get(tags::PIXEL_DATA).is_none() {
        return Err(unreadable("an image has no pixels"));
    }
    let Some(per_frame) = common.get(tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE) else {
        return pixels.into_iter().map(|pixels| Frame::of(common, pixels)).collect();
    };
    let pairs = per_frame.items().zip_longest(pixels).map(|pair| {
        let mismatch = || unreadable("an image's functional groups do not match its frames");
        let (item, pixels) = pair.both().ok_or_else(mismatch)?;
        Frame::of(&flatten(&item?.open()?)?.over(common), pixels)
    });
    pairs.collect()
}
