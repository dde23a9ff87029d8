//! `manifest.json`: all that there is to know of a model, apart from its numbers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Cause;
use super::evaluation::{Evaluation, Split};
use super::scope::{Scope, Subjects};
use crate::label::Label;
use crate::nn::Architecture;
use crate::volume::Grid;

/// The version of the bundle format that this release writes.
pub const FORMAT: u32 = 1;
/// Ten times CT-AGRG's grid.
const MAX_GRID_VOXELS: f64 = 6e8;

/// The description of a bundle.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// The version of the bundle format.
    pub format: u32,
    /// What reports call the model.
    pub name: String,
    /// The scans that it may read.
    pub scope: Scope,
    /// The input that it was trained on.
    pub preprocessing: Grid,
    /// The sizes of its layers.
    pub network: Architecture,
    /// All 18, in the order of its outputs.
    pub labels: Vec<Threshold>,
    /// Where it came from.
    pub provenance: Provenance,
    /// The hash of each other file of the bundle, by name.
    pub sha256: BTreeMap<String, String>,
    /// What `ctscribe evaluate --record` measured of this model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evaluation: Option<Evaluation>,
}

/// A label is present when its score is over the threshold.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Threshold {
    /// The abnormality.
    pub label: Label,
    /// From 0 to 1.
    pub threshold: f32,
}

/// Where a model came from.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provenance {
    /// The program and the command that made the bundle.
    pub made_by: String,
    /// The hash of the file that the weights were taken from.
    pub source_sha256: String,
    /// The seed that split the patients, if ctscribe trained the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub split_seed: Option<u64>,
}

impl Manifest {
    /// Whether reports may name a side. Phantoms prove nothing of a model that reads patients.
    pub fn sides_trusted(&self) -> bool {
        self.evaluation.as_ref().is_some_and(|it| {
            it.trial.split == Split::Test
                && it.sides.suffice()
                && (it.phantoms == 0 || self.scope.subjects == Subjects::Phantoms)
        })
    }

    pub(super) fn parse(json: &[u8]) -> Result<Self, Cause> {
        // By itself first, so that a later format is named as such and not as an unknown field.
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let Versioned { format } = serde_json::from_slice(json)?;
        if format != FORMAT {
            return Err(
                format!("it has format {format}, and this release reads format {FORMAT}").into()
            );
        }
        let manifest: Self = serde_json::from_slice(json)?;
        manifest.check()?;
        Ok(manifest)
    }

    /// What the types cannot say. The network checks its own sizes.
    pub(super) fn check(&self) -> Result<(), Cause> {
        if !self.labels.iter().map(|it| it.label).eq(Label::ALL) {
            return Err("`labels` must list the 18 labels in CT-RATE's order".into());
        }
        if let Some(it) = self.labels.iter().find(|it| !(0.0..=1.0).contains(&it.threshold)) {
            return Err(format!("the threshold of {} is not between 0 and 1", it.label).into());
        }
        let Grid { axes, shape, spacing_mm, window_hu, range } = &self.preprocessing;
        let voxels: f64 = shape.iter().map(|&side| side as f64).product();
        // Opposite directions are declared in pairs.
        let distinct_axes =
            itertools::Itertools::all_unique(&mut axes.iter().map(|&axis| axis as u8 / 2));
        let sound = distinct_axes
            && (1.0..MAX_GRID_VOXELS).contains(&voxels)
            && spacing_mm.iter().all(|&spacing| spacing >= 0.1)
            && window_hu[0] < window_hu[1]
            && range[0] < range[1];
        if !sound {
            return Err("`preprocessing` needs three different axes, under 600 million voxels of at least 0.1 mm, and ranges that rise".into());
        }
        Ok(())
    }
}
