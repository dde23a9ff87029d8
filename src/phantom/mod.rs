//! Generated chest scans, for the demo, training, tests and benchmarks.
//!
//! A phantom is a list of solids, so any slice can be drawn by itself at any resolution.
//! `docs/phantoms.md` shows what each abnormality looks like.

mod anatomy;
mod build;
mod chance;
mod cohort;
mod dicom;
mod lung_disease;
mod mediastinal_disease;
mod solid;
mod styles;
mod wording;

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;
use rayon::prelude::*;

use crate::label::Label;
use crate::volume::Volume;
use chance::{Chance, Topic};
pub use cohort::Cohort;
use solid::Solid;
pub use styles::{Style, styled_reports};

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
    /// Whether the seed also chooses the proportions of the body, the lungs and the heart, and
    /// where the patient lies.
    pub varied: bool,
    /// What is drawn in. The seed chooses the side, the size and the exact place of each.
    pub abnormalities: BTreeSet<Label>,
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
            varied: false,
            abnormalities: BTreeSet::new(),
        }
    }
}

/// The side of the patient that an abnormality lies on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Laterality {
    Right,
    Left,
    Both,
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
    /// In the pleura or the pericardium.
    Fluid,
    Calcium,
    Metal,
    /// Lung that emphysema has destroyed.
    Bulla,
    /// The denser patches of a mosaic.
    Haze,
    GroundGlass,
    Septum,
    /// Airless lung, a scar, a nodule, a lymph node or a thickened wall.
    Lesion,
}

impl Tissue {
    /// Its density without noise.
    pub fn hu(self) -> i16 {
        match self {
            Self::Air | Self::Airway | Self::Gas | Self::Bulla => -1000,
            Self::LeftLung | Self::RightLung => -850,
            Self::Haze => -620,
            Self::GroundGlass => -350,
            Self::Septum => -200,
            Self::Fat => -100,
            Self::Fluid => 0,
            Self::Muscle => 35,
            Self::Blood => 45,
            Self::Organ => 60,
            Self::Lesion => 70,
            Self::Table => 150,
            Self::Bone => 600,
            Self::Calcium => 800,
            Self::Metal => 2500,
        }
    }
}

impl Phantom {
    /// A varied chest with noise of its own, in which each abnormality is present with the
    /// probability `prevalence`, whatever the others are.
    pub fn random(seed: u64, prevalence: f64) -> Self {
        let mut chance = Chance::new(seed, Topic::Patient);
        Self {
            seed,
            noise_hu: chance.within(8.0..25.0),
            varied: true,
            abnormalities: Label::ALL.into_iter().filter(|_| chance.happens(prevalence)).collect(),
            ..Self::default()
        }
    }

    /// The side of an abnormality, if it is present and of a kind that has one.
    pub fn laterality(&self, label: Label) -> Option<Laterality> {
        use {Label::*, Laterality::*};
        let choices: &[_] = match label {
            MedicalMaterial => &[Right, Left],
            Atelectasis
            | LungNodule
            | LungOpacity
            | PulmonaryFibroticSequela
            | PleuralEffusion
            | Consolidation
            | Bronchiectasis => &[Right, Left, Both],
            Emphysema
            | MosaicAttenuationPattern
            | PeribronchialThickening
            | InterlobularSeptalThickening => &[Both],
            ArterialWallCalcification
            | Cardiomegaly
            | PericardialEffusion
            | CoronaryArteryWallCalcification
            | HiatalHernia
            | Lymphadenopathy => return None,
        };
        self.has(label).then(|| Chance::new(self.seed, Topic::Side(label)).pick(choices))
    }

    /// The scan, as reading its DICOM files gives it.
    pub fn volume(&self) -> Volume {
        let body = anatomy::body(self);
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
        let body = anatomy::body(self);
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

    fn has(&self, label: Label) -> bool {
        self.abnormalities.contains(&label)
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
