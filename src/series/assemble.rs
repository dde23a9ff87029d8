//! The files of a series to one stack of slices. The order of the checks decides the reason.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use itertools::Itertools;
use rayon::prelude::*;

use super::frame::{Frame, Plane};
use super::instance::Instance;
use super::limits::{self, MAX_FRAMES, MAX_SERIES_BYTES, MAX_SLICE_MM, MIN_SLICES};
use super::pixels::{Pixels, Rescale};
use super::{Facts, ImageReference, Source, Stack, steps};
use crate::outcome::{Declined, Reason};

/// Gantries tilt by up to 30 degrees.
const MAX_TILT_DEGREES: f64 = 35.0;
/// Slices closer than this are at one position.
const SAME_POSITION_MM: f64 = 0.05;
/// How far the pixel axes of two slices may differ, as a share of a pixel.
const AXIS_TOLERANCE: f64 = 0.002;

/// A gap-free axial stack whose pixels are not yet decoded.
#[derive(Debug, Clone)]
pub struct Series {
    /// What the headers say of the scan.
    pub facts: Facts,
    /// What a report must copy from the images.
    pub source: Source,
    stack: Stack,
    frames: Vec<(Pixels, Rescale)>,
}

impl Series {
    /// Where the slices lie.
    pub fn stack(&self) -> &Stack {
        &self.stack
    }

    /// Writes the HU of one slice of the stack, row by row.
    pub fn decode(&self, slice: usize, hu: &mut [i16]) -> Result<(), Declined> {
        let (pixels, rescale) = &self.frames[slice];
        pixels.decode(*rescale, hu)
    }
}

struct Slice<'a> {
    instance: &'a Instance,
    frame: &'a Frame,
    plane: Plane,
}

/// Orders the files of one series, given in any order, or says why they make no volume.
pub fn assemble(files: Vec<Bytes>) -> Result<Series, Declined> {
    let instances = read(files)?;
    let slices = axial_slices(&instances)?;
    check_consistent(&slices)?;
    let slices = order(slices)?;
    limits::check_enough_slices(slices.len())?;
    check_not_interleaved(&slices)?;

    let frames: Vec<(Pixels, Rescale)> = slices
        .iter()
        .map(|slice| Ok((slice.frame.pixels.clone()?, slice.frame.rescale.clone()?)))
        .collect::<Result<_, Declined>>()?;
    let stack = Stack {
        shape: frames[0].0.shape,
        across_mm: slices[0].plane.across_mm,
        down_mm: slices[0].plane.down_mm,
        origins_mm: slices.iter().map(|slice| slice.plane.origin_mm).collect(),
    };
    limits::check_voxels([slices.len(), stack.shape[0], stack.shape[1]])?;
    steps::check_no_gap(&stack.steps_mm(), &slices.iter().map(|it| it.frame).collect_vec())?;
    Ok(Series { facts: facts(&slices, &stack)?, source: source(&slices), stack, frames })
}

fn read(files: Vec<Bytes>) -> Result<Vec<Instance>, Declined> {
    limits::check(files.len(), MAX_FRAMES, "files")?;
    limits::check(files.iter().map(Bytes::len).sum(), MAX_SERIES_BYTES, "bytes")?;
    // Running totals stop small files that unfold into a great deal.
    let (bytes, frames) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let add = |total: &AtomicUsize, count| total.fetch_add(count, Ordering::Relaxed) + count;
    let instances = files.into_par_iter().map(|file| {
        let instance = Instance::read(&file)?;
        limits::check(add(&bytes, instance.bytes), MAX_SERIES_BYTES, "bytes")?;
        limits::check(add(&frames, instance.frames.len()), MAX_FRAMES, "frames")?;
        Ok(instance)
    });
    instances.collect()
}

/// Sets aside what scanners file among the slices: localizers, dose pages and reference views.
fn axial_slices(instances: &[Instance]) -> Result<Vec<Slice<'_>>, Declined> {
    if !instances.is_empty() && !instances.iter().any(|instance| instance.is_ct) {
        return Err(Reason::NotCt.because("the series holds no CT image"));
    }
    let frames = instances.iter().flat_map(|it| it.frames.iter().map(move |frame| (it, frame)));
    let (axial, others): (Vec<_>, Vec<_>) = frames
        .filter(|(_, frame)| !frame.is_picture)
        .filter_map(|(instance, frame)| Some(Slice { instance, frame, plane: frame.plane? }))
        .partition(|slice| slice.plane.normal().z >= MAX_TILT_DEGREES.to_radians().cos());
    if axial.len() < MIN_SLICES && others.len() >= MIN_SLICES {
        let degrees = others[others.len() / 2].plane.normal().z.acos().to_degrees();
        return Err(Reason::NotAxial.because(format!("slices are {degrees:.0} degrees from axial")));
    }
    if axial.is_empty() {
        let detail = "the series holds only localizers, projections or images without a position";
        return Err(Reason::NotAVolume.because(detail));
    }
    Ok(axial)
}

fn check_consistent(slices: &[Slice]) -> Result<(), Declined> {
    let instances = || slices.iter().map(|slice| slice.instance);
    let shapes: Vec<_> = slices
        .iter()
        .map(|slice| slice.frame.pixels.as_ref().map(|it| it.shape))
        .try_collect()
        .map_err(Declined::clone)?;
    let first = slices[0].plane;
    let parallel = |Slice { plane, .. }: &Slice| {
        [(plane.across_mm, first.across_mm), (plane.down_mm, first.down_mm)]
            .iter()
            .all(|(axis, first)| axis.distance(*first) <= AXIS_TOLERANCE * first.length())
    };
    let references = instances().map(|it| &it.frame_of_reference).filter(|uid| !uid.is_empty());
    let checks = [
        ("patient", instances().map(|it| (&it.identity.patient_id, &it.person)).all_equal()),
        ("study", instances().map(|it| &it.identity.study_uid).all_equal()),
        ("series", instances().map(|it| &it.identity.series_uid).all_equal()),
        ("frame of reference", { references }.all_equal()),
        ("image size", shapes.iter().all_equal()),
        ("orientation or pixel spacing", slices.iter().all(parallel)),
    ];
    match checks.into_iter().find(|(_, agree)| !agree) {
        Some((what, _)) => Err(inconsistent(format!("the slices have more than one {what}"))),
        None => Ok(()),
    }
}

/// Sorts by position alone, and keeps one copy of an image that came twice.
fn order(mut slices: Vec<Slice>) -> Result<Vec<Slice>, Declined> {
    let normal = slices[0].plane.normal();
    let height_mm = |slice: &Slice| slice.plane.origin_mm.dot(normal);
    // The UID breaks ties, so that the order of arrival changes nothing.
    slices.sort_by(|a, b| {
        let [first, second] = [a, b].map(|slice| &slice.instance.identity.sop_instance_uid);
        height_mm(a).total_cmp(&height_mm(b)).then(first.cmp(second))
    });
    let mut distinct: Vec<Slice> = Vec::with_capacity(slices.len());
    for slice in slices {
        match distinct.last() {
            Some(last) if height_mm(&slice) - height_mm(last) < SAME_POSITION_MM => {
                if !slice.frame.has_pixels_of(last.frame)? {
                    return Err(inconsistent("different images lie at one position"));
                }
            }
            _ => distinct.push(slice),
        }
    }
    Ok(distinct)
}

/// Two passes over the chest whose positions happen to differ would shuffle into one volume.
fn check_not_interleaved(slices: &[Slice]) -> Result<(), Declined> {
    let acquisitions = slices.iter().filter_map(|slice| slice.frame.acquisition).dedup();
    let mut seen = HashSet::new();
    let returns = acquisitions.filter(|number| !seen.insert(number.to_bits())).count();
    if returns > slices.len() / 4 {
        return Err(inconsistent("the slices of several acquisitions alternate"));
    }
    Ok(())
}

fn inconsistent(detail: impl Into<String>) -> Declined {
    Reason::InconsistentSeries.because(detail)
}

fn facts(slices: &[Slice], stack: &Stack) -> Result<Facts, Declined> {
    let step_mm = match stack.even_step_mm() {
        Some(step) => step.dot(stack.normal()),
        None => stack.steps_mm().into_iter().fold(0.0, f64::max),
    };
    let thickness_mm = slices.iter().filter_map(|slice| slice.frame.thickness_mm).reduce(f64::max);
    // Scanners that compute the thickness write 5.00001 and the like.
    if let Some(mm) = thickness_mm.filter(|&mm| mm > MAX_SLICE_MM + 0.01) {
        let detail = format!("slices are {mm:.2} mm thick; the limit is {MAX_SLICE_MM} mm");
        return Err(Reason::SlicesTooThick.because(detail));
    }
    limits::check_step(step_mm)?;
    // To a micrometre, so that a scope of "at most 2.5 mm" is not missed by the last bit.
    let rounded = |mm: f64| (mm * 1000.0).round() / 1000.0;
    Ok(Facts {
        slices: slices.len(),
        slice_spacing_mm: rounded(step_mm),
        slice_thickness_mm: rounded(thickness_mm.unwrap_or(step_mm)),
        contrast: slices.iter().any(|slice| slice.frame.contrast),
        ..slices[0].instance.facts.clone()
    })
}

fn source(slices: &[Slice]) -> Source {
    let first = slices[0].instance;
    let identities = slices.iter().map(|slice| &slice.instance.identity);
    let images = identities.unique_by(|it| &it.sop_instance_uid).map(|it| ImageReference {
        sop_class_uid: it.sop_class_uid.clone(),
        sop_instance_uid: it.sop_instance_uid.clone(),
    });
    Source {
        study_uid: first.identity.study_uid.clone(),
        series_uid: first.identity.series_uid.clone(),
        attributes: first.attributes.clone(),
        images: images.collect(),
    }
}
