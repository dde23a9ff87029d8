//! Generated chest scans, for the demo, tests and benchmarks.
//!
//! A phantom is a list of solids, so any slice can be drawn by itself at any resolution.

mod anatomy;
mod dicom;
mod solid;

use std::ops::Range;

use fastrand::Rng;
use rayon::prelude::*;

use crate::volume::Volume;
use solid::Solid;

/// One series of a generated patient. Equal fields give equal bytes.
#[derive(Debug, Clone, PartialEq)]
pub struct Phantom {
    /// Chooses the patient, the anatomy and the study. Series with one seed share a study.
    pub seed: u64,
    /// Series Number. Each series has noise of its own.
    pub series: u16,
    /// How many slices share `scanned_mm`. By default, 58 or more are within 5 mm of each other.
    pub slices: usize,
    /// Rows, and columns. DICOM allows up to 65,535.
    pub size: usize,
    /// The width of the square image.
    pub field_of_view_mm: f64,
    /// The heights scanned, from inferior to superior. The lungs lie within -125 to 130; the body
    /// runs from the thighs at -850 to the crown at 450.
    pub scanned_mm: Range<f64>,
    /// The standard deviation of the noise.
    pub noise_hu: f64,
}

impl Default for Phantom {
    fn default() -> Self {
        Self {
            seed: 1,
            series: 1,
            slices: 64,
            size: 96,
            field_of_view_mm: 360.0,
            scanned_mm: -144.0..144.0,
            noise_hu: 15.0,
        }
    }
}

/// What a voxel truly holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Tissue {
    Air,
    Table,
    Fat,
    Muscle,
    Organ,
    Blood,
    Bone,
    LeftLung,
    RightLung,
    /// The trachea and the main bronchi.
    Airway,
    /// In the gut and the sinuses.
    Gas,
}

impl Tissue {
    /// Its density without noise.
    pub fn hu(self) -> i16 {
        match self {
            Self::Air | Self::Airway | Self::Gas => -1000,
            Self::LeftLung | Self::RightLung => -850,
            Self::Fat => -100,
            Self::Muscle => 35,
            Self::Blood => 45,
            Self::Organ => 60,
            Self::Table => 150,
            Self::Bone => 600,
        }
    }
}

impl Phantom {
    /// The scan, as reading its DICOM files gives it.
    pub fn volume(&self) -> Volume {
        let body = anatomy::body(self.seed);
        let slices: Vec<_> =
            (0..self.slices).into_par_iter().map(|slice| self.pixels(&body, slice)).collect();
        Volume {
            shape: [self.slices, self.size, self.size],
            spacing_mm: [self.step_mm(), self.pixel_mm(), self.pixel_mm()],
            origin_mm: self.corner_mm(0),
            hu: slices.concat(),
        }
    }

    /// The truth about each voxel of [`Self::volume`].
    pub fn tissues(&self) -> Vec<Tissue> {
        let body = anatomy::body(self.seed);
        (0..self.slices).flat_map(|slice| self.cut(&body, slice)).collect()
    }

    /// How much of a tissue the scanned region holds, counted on a grid of about 1.5 mm whatever
    /// the scan's own.
    pub fn true_volume_ml(&self, tissue: Tissue) -> f64 {
        let steps = |mm: f64| (mm / 1.5).ceil() as usize;
        let fine = Self {
            slices: steps(self.scanned_mm.end - self.scanned_mm.start),
            size: steps(self.field_of_view_mm),
            ..self.clone()
        };
        let voxels = fine.tissues().into_iter().filter(|&found| found == tissue).count();
        voxels as f64 * fine.step_mm() * fine.pixel_mm().powi(2) / 1000.0
    }

    fn step_mm(&self) -> f64 {
        (self.scanned_mm.end - self.scanned_mm.start) / self.slices as f64
    }

    fn pixel_mm(&self) -> f64 {
        self.field_of_view_mm / self.size as f64
    }

    /// The centre of a slice's first pixel, as z, y, x.
    fn corner_mm(&self, slice: usize) -> [f64; 3] {
        let edge_mm = (self.pixel_mm() - self.field_of_view_mm) / 2.0;
        [self.scanned_mm.start + (slice as f64 + 0.5) * self.step_mm(), edge_mm, edge_mm]
    }

    fn cut(&self, body: &[Solid], slice: usize) -> Vec<Tissue> {
        let mut plane = vec![Tissue::Air; self.size * self.size];
        let (pixel_mm, z_mm) = (self.pixel_mm(), self.corner_mm(slice)[0]);
        for solid in body {
            solid.draw(&mut plane, self.size, pixel_mm, z_mm);
        }
        plane
    }

    fn pixels(&self, body: &[Solid], slice: usize) -> Vec<i16> {
        let stream = u64::from(self.series) << 32 | slice as u64;
        let mut rng =
            Rng::with_seed(Rng::with_seed(self.seed).u64(..) ^ Rng::with_seed(stream).u64(..));
        // The sum of four random bytes is close to Gaussian, with mean 510 and deviation 147.8.
        let noise: Vec<i32> = (-510..=510)
            .map(|sum| (f64::from(sum) / 147.8 * self.noise_hu).round() as i32)
            .collect();
        let noisy = |tissue: Tissue| {
            let sum: usize = rng.u32(..).to_le_bytes().into_iter().map(usize::from).sum();
            noise[sum].saturating_add(tissue.hu().into()).clamp(-1024, 3071) as i16
        };
        self.cut(body, slice).into_iter().map(noisy).collect()
    }
}
