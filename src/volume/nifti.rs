//! NIfTI-1 in and out. Its x and y point to the right and the front, against DICOM's.

use std::borrow::Cow;
use std::io::{ErrorKind, Read};
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use flate2::Compression;
use flate2::bufread::MultiGzDecoder;
use glam::{DMat3, DQuat, DVec3};
use ndarray::ArrayView3;
use nifti::writer::WriterOptions;
use nifti::{Endianness, NiftiError, NiftiHeader, NiftiType, Unit, XForm};

use super::{Calibration, Volume, rebuild};
use crate::outcome::{Declined, Reason};
use crate::series::limits::{self, MAX_SERIES_BYTES};
use crate::series::{AIR_HU, Stack, nearest_hu};

const GZIP_MAGIC: [u8; 2] = [0x1F, 0x8B];
const HEADER_BYTES: usize = 348;
/// The whole of `descrip` in a generated scan.
const PHANTOM_MARK: &[u8] = b"ctscribe phantom";
const FROM_RAS: DVec3 = DVec3::new(-1.0, -1.0, 1.0);
/// Every CT has air in it. A file with no such value, padding aside, was shifted or normalised.
const AERATED_HU: RangeInclusive<i16> = AIR_HU..=-500;

impl Volume {
    /// Reads a single-file NIfTI-1 image of HU, gzipped or not.
    pub fn from_nifti(bytes: &[u8]) -> Result<Self, Declined> {
        Self::read_nifti(bytes, None)
    }

    /// Reads a NIfTI-1 image of the scanner's stored values, whose header does not place it.
    pub fn from_raw_nifti(bytes: &[u8], calibration: &Calibration) -> Result<Self, Declined> {
        Self::read_nifti(bytes, Some(calibration))
    }

    fn read_nifti(bytes: &[u8], calibration: Option<&Calibration>) -> Result<Self, Declined> {
        let header = header(bytes)?;
        let sizes = match header.dim() {
            Ok(&[i @ (2..), j @ (2..), k @ (2..), ref rest @ ..])
                if rest.iter().all(|&n| n == 1) =>
            {
                [i, j, k].map(usize::from)
            }
            _ => return Err(Reason::NotAVolume.because("the file is not one 3D image")),
        };
        limits::check_voxels(sizes)?;
        let placement = calibration.map_or_else(|| placement(&header), |it| Ok(it.placement()))?;
        let (stack, first, strides) = stack(placement, sizes)?;

        let (width, read) = line_reader(&header)?;
        let start = (header.vox_offset as usize).clamp(HEADER_BYTES + 4, MAX_SERIES_BYTES);
        let end = start + width * sizes.iter().product::<usize>();
        limits::check(end, MAX_SERIES_BYTES, "bytes")?;
        let samples = &first_bytes(bytes, end)?[start..];
        // A slope of zero, or one that is not a number, means no scaling.
        let scaling = match [header.scl_slope, header.scl_inter] {
            [slope, _] if !slope.is_normal() => [1.0, 0.0],
            [slope, intercept] => [slope, if intercept.is_finite() { intercept } else { 0.0 }],
        };
        let scaling = calibration.map_or(scaling, |calibration| {
            calibration.scaling(scaling, samples.chunks_exact(width * sizes[0]), sizes[0], read)
        });

        let has_air = AtomicBool::new(false);
        let volume = rebuild::rebuild(&stack, |slice, hu| {
            let mut gathered = Vec::new();
            for (row, hu) in hu.chunks_exact_mut(stack.shape[1]).enumerate() {
                let start = first + slice as isize * strides[0] + row as isize * strides[1];
                let mut line = &samples[start as usize * width..];
                if strides[2] > 1 {
                    let samples = line.chunks(width).step_by(strides[2] as usize).take(hu.len());
                    gathered.clear();
                    gathered.extend(samples.flatten());
                    line = &gathered;
                }
                read(line, scaling, hu);
            }
            if !has_air.load(Relaxed) && hu.iter().any(|hu| AERATED_HU.contains(hu)) {
                has_air.store(true, Relaxed);
            }
            Ok(())
        })?;
        if !has_air.into_inner() {
            let detail = "no voxel has the value of lung or air, so the values are not HU";
            return Err(Reason::NoHounsfieldUnits.because(detail));
        }
        Ok(volume)
    }

    /// Writes 16-bit HU, gzipped if the name ends in `.gz`.
    pub fn write_nifti(&self, path: &Path) -> Result<(), NiftiError> {
        self.write(WriterOptions::new(path), b"")
    }

    /// The same for a generated scan, which is marked as one.
    pub fn write_phantom_nifti(&self, path: &Path) -> Result<(), NiftiError> {
        self.write(WriterOptions::new(path), PHANTOM_MARK)
    }

    /// The same for a whole data set. A phantom's noise hardly compresses, so the gzip stream
    /// holds stored blocks, which are many times faster to write and to read.
    pub(crate) fn write_phantom_nifti_gz(&self, path: &Path) -> Result<(), NiftiError> {
        self.write(WriterOptions::new(path).compression_level(Compression::none()), PHANTOM_MARK)
    }

    fn write(&self, options: WriterOptions, description: &[u8]) -> Result<(), NiftiError> {
        let [dz, dy, dx] = self.spacing_mm.map(|mm| mm as f32);
        let [z, y, x] = self.origin_mm.map(|mm| mm as f32);
        let mut header = NiftiHeader {
            pixdim: [1.0, dx, dy, dz, 0.0, 0.0, 0.0, 0.0],
            xyzt_units: Unit::Mm as u8,
            sform_code: XForm::ScannerAnat as i16,
            srow_x: [-dx, 0.0, 0.0, -x],
            srow_y: [0.0, -dy, 0.0, -y],
            srow_z: [0.0, 0.0, dz, z],
            // The same again as a quaternion: half a turn about z.
            qform_code: XForm::ScannerAnat as i16,
            quatern_d: 1.0,
            quatern_x: -x,
            quatern_y: -y,
            quatern_z: z,
            ..NiftiHeader::default()
        };
        header.set_description(description)?;
        let voxels =
            ArrayView3::from_shape(self.shape, &self.hu).expect("a volume fills its shape");
        options.reference_header(&header).write_nifti(&voxels.reversed_axes())
    }
}

/// Whether a NIfTI file bears the mark of a generated scan.
pub fn is_phantom_nifti(bytes: &[u8]) -> bool {
    header(bytes).is_ok_and(|it| it.descrip.split(|&byte| byte == 0).next() == Some(PHANTOM_MARK))
}

fn header(bytes: &[u8]) -> Result<NiftiHeader, Declined> {
    NiftiHeader::from_reader(&*first_bytes(bytes, HEADER_BYTES)?)
        .ok()
        .filter(|header| header.magic == *nifti::header::MAGIC_CODE_NIP1)
        .ok_or_else(|| unreadable("the file is not single-file NIfTI-1"))
}

fn unreadable(detail: &str) -> Declined {
    Reason::UnreadableInstance.because(detail)
}

/// Exactly `count` bytes of the file's content. Memory grows with what is there, not with `count`.
fn first_bytes(file: &[u8], count: usize) -> Result<Cow<'_, [u8]>, Declined> {
    let content = if file.starts_with(&GZIP_MAGIC) {
        let mut content = Vec::new();
        // Asking for a byte more reaches the checksum.
        let read = MultiGzDecoder::new(file).take(count as u64 + 1).read_to_end(&mut content);
        read.map_err(|error| match error.kind() {
            ErrorKind::OutOfMemory => limits::no_memory(),
            _ => unreadable("the gzip stream is damaged"),
        })?;
        content.truncate(count);
        Cow::Owned(content)
    } else {
        Cow::Borrowed(&file[..count.min(file.len())])
    };
    if content.len() < count { Err(unreadable("the file is cut short")) } else { Ok(content) }
}

/// Turns the first samples of a line into HU, given a slope and an intercept.
pub(super) type LineReader = fn(&[u8], [f32; 2], &mut [i16]);

fn read_line<const N: usize>(
    line: &[u8],
    [slope, intercept]: [f32; 2],
    hu: &mut [i16],
    number: impl Fn([u8; N]) -> f32,
) {
    for (hu, &bytes) in hu.iter_mut().zip(line.as_chunks().0) {
        let value = number(bytes) * slope + intercept;
        *hu = if value.is_nan() { AIR_HU } else { nearest_hu(value) };
    }
}

/// The bytes in one sample, and how to read them.
fn line_reader(header: &NiftiHeader) -> Result<(usize, LineReader), Declined> {
    macro_rules! reader {
        ($number:ty) => {
            (
                size_of::<$number>(),
                match header.endianness {
                    Endianness::Big => |line, scaling, hu| {
                        read_line(line, scaling, hu, |it| <$number>::from_be_bytes(it) as f32)
                    },
                    Endianness::Little => |line, scaling, hu| {
                        read_line(line, scaling, hu, |it| <$number>::from_le_bytes(it) as f32)
                    },
                },
            )
        };
    }
    Ok(match header.data_type() {
        Ok(NiftiType::Uint8) => reader!(u8),
        Ok(NiftiType::Int8) => reader!(i8),
        Ok(NiftiType::Uint16) => reader!(u16),
        Ok(NiftiType::Int16) => reader!(i16),
        Ok(NiftiType::Uint32) => reader!(u32),
        Ok(NiftiType::Int32) => reader!(i32),
        Ok(NiftiType::Int64) => reader!(i64),
        Ok(NiftiType::Float32) => reader!(f32),
        Ok(NiftiType::Float64) => reader!(f64),
        _ => return Err(Reason::NoHounsfieldUnits.because("the voxels are not plain numbers")),
    })
}

/// The image cut across whichever axis is nearest the body's. With it come the index of the
/// stack's first sample, and the strides between its slices, rows and columns.
fn stack(
    (steps, mut origin): ([DVec3; 3], DVec3),
    sizes: [usize; 3],
) -> Result<(Stack, isize, [isize; 3]), Declined> {
    let strides = [1, sizes[0], sizes[0] * sizes[1]].map(|stride| stride as isize);
    let upright = |axis: usize| steps[axis].normalize_or_zero().z.abs();
    let [across, down, up] = [[0, 1, 2], [0, 2, 1], [1, 2, 0]]
        .into_iter()
        .max_by(|a, b| upright(a[2]).total_cmp(&upright(b[2])))
        .expect("there are three candidates");
    let (mut step, mut first, mut stride) = (steps[up], 0, strides[up]);
    if step.z < 0.0 {
        let last = sizes[up] - 1;
        origin += step * last as f64;
        (step, first, stride) = (-step, last as isize * stride, -stride);
    }
    let stack = Stack {
        shape: [sizes[down], sizes[across]],
        across_mm: steps[across],
        down_mm: steps[down],
        origins_mm: (0..sizes[up]).map(|slice| origin + step * slice as f64).collect(),
    };
    let is_stacked = || step.dot(stack.normal()) >= *limits::PIXEL_SPACING_MM.start();
    if !(stack.is_sound() && is_stacked() && stack.normal().z > 0.5) {
        return Err(Reason::NotAVolume.because("the file's voxel-to-patient matrix is unusable"));
    }
    Ok((stack, first, [stride, strides[down], strides[across]]))
}

/// The step along each of the file's axes, and the first voxel, in DICOM's patient coordinates.
fn placement(header: &NiftiHeader) -> Result<([DVec3; 3], DVec3), Declined> {
    // The shortest decimal, so that a spacing of 0.7 resamples as it does when read from DICOM.
    let widen = |value: f32| value.to_string().parse().unwrap_or(f64::NAN);
    let vector = |values: [f32; 3]| DVec3::from(values.map(widen));
    let (matrix, origin) = if header.sform_code > 0 {
        let column = |i: usize| vector([header.srow_x[i], header.srow_y[i], header.srow_z[i]]);
        (DMat3::from_cols(column(0), column(1), column(2)), column(3))
    } else if header.qform_code > 0 {
        let axis = vector([header.quatern_b, header.quatern_c, header.quatern_d]);
        // As in nifti1_io: single precision leaves a half turn with a real part just above zero.
        let real =
            Some(1.0 - axis.length_squared()).filter(|&it| it >= 1e-7).map_or(0.0, f64::sqrt);
        let rotation = DMat3::from_quat(DQuat::from_vec4(axis.extend(real)).normalize());
        let [handedness, dx, dy, dz, ..] = header.pixdim;
        let scale = vector([dx, dy, if handedness < 0.0 { -dz } else { dz }]);
        let origin = vector([header.quatern_x, header.quatern_y, header.quatern_z]);
        (rotation * DMat3::from_diagonal(scale), origin)
    } else {
        let detail = "the file has neither sform nor qform, so left and right are unknown";
        return Err(Reason::NotAVolume.because(detail));
    };
    let to_patient = FROM_RAS
        * match header.xyzt_to_space() {
            Ok(Unit::Meter) => 1000.0,
            Ok(Unit::Micron) => 0.001,
            _ => 1.0,
        };
    Ok(([0, 1, 2].map(|axis| matrix.col(axis) * to_patient), origin * to_patient))
}
