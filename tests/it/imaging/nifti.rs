//! NIfTI as other tools write it. The files are built here from the offsets in `nifti1.h`.

use std::io::Write;

use ctscribe::outcome::Reason;
use ctscribe::volume::Volume;
use flate2::Compression;
use flate2::write::GzEncoder;
use glam::{DMat3, DQuat, DVec3, Vec3Swizzles};
use itertools::{Itertools, iproduct};
use proptest::prelude::*;
use proptest::sample::Index;

use super::images::{assert_same, folder, seeded, small};

const DATA_TYPE: usize = 70;
const PIXDIM: usize = 76;
const SCALING: usize = 112;
const UNITS: usize = 123;
const QFORM_CODE: usize = 252;
const SFORM_CODE: usize = 254;
const QUATERNION: usize = 256;
const SFORM: usize = 280;

/// Phantom voxels on a grid whose three axes differ in length and spacing.
fn volume() -> Volume {
    let hu = small().volume().hu[..9 * 10 * 11].to_vec();
    Volume { shape: [9, 10, 11], spacing_mm: [2.5, 0.7, 0.9], origin_mm: [-300.0, 20.0, -50.0], hu }
}

struct File {
    header: [u8; 352],
    samples: Vec<u8>,
    big_endian: bool,
}

impl File {
    /// `axes` are the patient's x, y or z along which the file's three axes run, and whether they
    /// run backwards. Both the sform and the qform say so.
    fn new(axes: [(usize, bool); 3], big_endian: bool) -> Self {
        let volume = volume();
        let sizes = axes.map(|(axis, _)| volume.shape[2 - axis]);
        let voxel = |index: [usize; 3]| {
            let mut voxel = [0; 3];
            for (i, (axis, backwards)) in axes.into_iter().enumerate() {
                voxel[2 - axis] = if backwards { sizes[i] - 1 - index[i] } else { index[i] };
            }
            voxel
        };
        let ras = |index| {
            let offset =
                DVec3::from(voxel(index).map(|it| it as f64)) * DVec3::from(volume.spacing_mm);
            (DVec3::from(volume.origin_mm) + offset).zyx() * DVec3::new(-1.0, -1.0, 1.0)
        };
        let origin = ras([0; 3]);
        let steps = [[1, 0, 0], [0, 1, 0], [0, 0, 1]].map(|index| ras(index) - origin);
        let [i, j, k] = steps.map(DVec3::normalize);
        let handedness = i.cross(j).dot(k);
        let turn = DQuat::from_mat3(&DMat3::from_cols(i, j, k * handedness));

        let mut file = Self { header: [0; 352], samples: Vec::new(), big_endian };
        file.put(0, [348_i32.to_le_bytes()]);
        file.put_shorts(40, &[3, sizes[0], sizes[1], sizes[2], 1, 1, 1, 1]);
        file.put_shorts(DATA_TYPE, &[4, 16]);
        file.put_floats(PIXDIM, [handedness].into_iter().chain(steps.map(DVec3::length)));
        file.put_floats(108, [352.0]);
        file.put_shorts(QFORM_CODE, &[1, 1]);
        file.put_floats(
            QUATERNION,
            [turn.xyz() * turn.w.signum(), origin].iter().flat_map(DVec3::to_array),
        );
        file.put_floats(
            SFORM,
            (0..3).flat_map(|row| [steps[0], steps[1], steps[2], origin].map(|it| it[row])),
        );
        file.header[344..348].copy_from_slice(b"n+1\0");
        let samples = iproduct!(0..sizes[2], 0..sizes[1], 0..sizes[0]).map(|(k, j, i)| {
            let [z, y, x] = voxel([i, j, k]);
            volume.hu[(z * volume.shape[1] + y) * volume.shape[2] + x].to_le_bytes()
        });
        file.samples = file.ordered(samples);
        file
    }

    fn plain(big_endian: bool) -> Self {
        Self::new([(0, false), (1, false), (2, false)], big_endian)
    }

    /// A plain file whose samples are of another type.
    fn of_type<const N: usize>(code: usize, big_endian: bool, sample: fn(i16) -> [u8; N]) -> Self {
        let mut file = Self::plain(big_endian);
        file.put_shorts(DATA_TYPE, &[code, 8 * N]);
        file.samples = file.ordered(volume().hu.into_iter().map(sample));
        file
    }

    fn ordered<const N: usize>(&self, numbers: impl IntoIterator<Item = [u8; N]>) -> Vec<u8> {
        let swap = |bytes: &mut [u8; N]| bytes[..N * usize::from(self.big_endian)].reverse();
        numbers.into_iter().update(swap).flatten().collect()
    }

    fn put<const N: usize>(&mut self, at: usize, numbers: impl IntoIterator<Item = [u8; N]>) {
        let bytes = self.ordered(numbers);
        self.header[at..at + bytes.len()].copy_from_slice(&bytes);
    }

    fn put_shorts(&mut self, at: usize, numbers: &[usize]) {
        self.put(at, numbers.iter().map(|&number| (number as u16).to_le_bytes()));
    }

    fn put_floats(&mut self, at: usize, numbers: impl IntoIterator<Item = f64>) {
        self.put(at, numbers.into_iter().map(|number| (number as f32).to_le_bytes()));
    }

    fn bytes(&self) -> Vec<u8> {
        [&self.header[..], &self.samples].concat()
    }

    #[track_caller]
    fn assert_reads(&self) {
        assert_same(&Volume::from_nifti(&self.bytes()).unwrap(), &volume());
    }

    fn reason(&self) -> Reason {
        Volume::from_nifti(&self.bytes()).unwrap_err().reason
    }
}

#[test]
fn all_48_orientations_give_the_same_voxels_by_either_transform() {
    let ways = [false, true];
    for (order, a, b, c) in iproduct!((0..3).permutations(3), ways, ways, ways) {
        for unused in [QFORM_CODE, SFORM_CODE] {
            let mut file = File::new([(order[0], a), (order[1], b), (order[2], c)], a);
            file.put_shorts(unused, &[0]);
            file.assert_reads();
        }
    }
}

#[test]
fn the_sform_wins_and_a_file_with_no_transform_is_declined() {
    let mut file = File::plain(false);
    file.put_floats(QUATERNION, [0.0; 6]);
    file.assert_reads();
    file.put_shorts(QFORM_CODE, &[0, 0]);
    assert_eq!(file.reason(), Reason::NotAVolume);
}

#[test]
fn samples_of_any_type_are_scaled_to_hu() {
    for big_endian in [false, true] {
        File::of_type(8, big_endian, |hu| i32::from(hu).to_le_bytes()).assert_reads();
        File::of_type(16, big_endian, |hu| (f32::from(hu) + 0.4).to_le_bytes()).assert_reads();
        File::of_type(64, big_endian, |hu| (f64::from(hu) - 0.4).to_le_bytes()).assert_reads();
        let mut file = File::of_type(512, big_endian, |hu| ((hu + 1024) as u16 * 16).to_le_bytes());
        file.put_floats(SCALING, [1.0 / 16.0, -1024.0]);
        file.assert_reads();
    }
    for unscaled in [[0.0, 5.0], [f64::NAN, f64::NAN], [1.0, f64::NAN]] {
        let mut file = File::plain(false);
        file.put_floats(SCALING, unscaled);
        file.assert_reads();
    }
}

#[test]
fn metres_become_millimetres() {
    let mut file = File::plain(false);
    file.header[UNITS] = 1;
    let sform: [f32; 12] = bytemuck::pod_read_unaligned(&file.header[SFORM..SFORM + 48]);
    file.put_floats(SFORM, sform.map(|mm| f64::from(mm) / 1000.0));
    file.assert_reads();
}

#[test]
fn values_that_are_not_hu_are_declined() {
    let shifted = File::of_type(4, false, |hu| (hu + 1024).to_le_bytes());
    let padded =
        File::of_type(4, false, |hu| if hu < -1010 { -2000 } else { hu + 1024 }.to_le_bytes());
    let mut turned = File::of_type(16, false, |hu| (f32::from(hu) / 1000.0).to_le_bytes());
    turned.put_shorts(SFORM_CODE, &[0]);
    turned.put_floats(QUATERNION, [0.0, 0.0, 0.3]);
    let colour = File::of_type(128, false, |_| [0; 3]);
    for file in [shifted, padded, turned, colour] {
        assert_eq!(file.reason(), Reason::NoHounsfieldUnits);
    }
}

#[test]
fn only_one_3d_image_is_a_volume() {
    let mut file = File::plain(false);
    file.put_shorts(40, &[4]);
    file.assert_reads();
    file.put_shorts(48, &[2]);
    assert_eq!(file.reason(), Reason::NotAVolume);
    file.put_shorts(40, &[2]);
    assert_eq!(file.reason(), Reason::NotAVolume);
}

#[test]
fn a_short_or_damaged_file_is_unreadable() {
    let plain = File::plain(false).bytes();
    let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
    encoder.write_all(&plain).unwrap();
    let mut gzipped = encoder.finish().unwrap();
    assert_same(&Volume::from_nifti(&gzipped).unwrap(), &volume());
    gzipped[1000] ^= 1;
    for bytes in [&gzipped[..], &gzipped[..900], &plain[..plain.len() - 1], &plain[..100], &[]] {
        assert_eq!(Volume::from_nifti(bytes).unwrap_err().reason, Reason::UnreadableInstance);
    }
}

#[test]
fn what_is_written_reads_back_by_either_transform() {
    let folder = folder(&[]);
    let path = folder.path().join("scan.nii");
    volume().write_nifti(&path).unwrap();
    for unused in [QFORM_CODE, SFORM_CODE] {
        let mut bytes = std::fs::read(&path).unwrap();
        bytes[unused] = 0;
        assert_same(&Volume::from_nifti(&bytes).unwrap(), &volume());
    }
}

#[test]
fn a_volume_without_headers_has_the_same_bounds_on_its_slices() {
    let facts = volume().facts().unwrap();
    assert_eq!((facts.slices, facts.slice_spacing_mm, facts.phantom), (9, 2.5, false));
    let thick = Volume { spacing_mm: [1.0, 8.0, 1.0], ..volume() };
    assert_eq!(thick.facts().unwrap_err().reason, Reason::SlicesTooThick);
    let few = Volume { shape: [2, 45, 11], ..volume() };
    assert_eq!(few.facts().unwrap_err().reason, Reason::NotAVolume);
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn a_damaged_header_gives_a_whole_volume_or_a_reason(
        edits in prop::collection::vec(any::<(Index, u8)>(), 1..6),
        has_sform: bool,
    ) {
        let mut file = File::plain(false);
        file.put_shorts(SFORM_CODE, &[has_sform.into()]);
        for (at, byte) in edits {
            *at.get_mut(&mut file.header) = byte;
        }
        if let Ok(volume) = Volume::from_nifti(&file.bytes()) {
            prop_assert_eq!(volume.hu.len(), volume.shape.iter().product::<usize>());
            prop_assert!(volume.spacing_mm.iter().all(|mm| mm.is_normal() && *mm > 0.0));
        }
    }
}
