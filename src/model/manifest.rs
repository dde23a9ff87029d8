//! `manifest.json`: all that there is to know of a model, apart from its numbers.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::Cause;
use super::bundle::{TOKENIZER, WEIGHTS};
use super::evaluation::{Evaluation, Split};
use super::scope::{Scope, Subjects};
use crate::label::Label;
use crate::nn::{Architecture, ColipriConfig, EncoderConfig, RevCtConfig};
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
    pub network: Network,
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

/// The kinds of model.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Network {
    /// Scores, and a sentence for each finding.
    CtAgrg(Architecture),
    /// A classifier alone, whose scores are probabilities.
    RevCt(RevCtConfig),
}

/// By hand, since serde's own for untagged enums does not say which field is wrong.
impl<'de> Deserialize<'de> for Network {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Value::deserialize(deserializer)?;
        match json.get("colipri") {
            Some(_) => serde_json::from_value(json).map(Self::RevCt),
            None => serde_json::from_value(json).map(Self::CtAgrg),
        }
        .map_err(D::Error::custom)
    }
}

impl Network {
    /// The sizes of its encoder, if that is a COLIPRI.
    pub fn colipri(&self) -> Option<ColipriConfig> {
        match *self {
            Self::RevCt(RevCtConfig { colipri, .. })
            | Self::CtAgrg(Architecture { encoder: EncoderConfig::Colipri(colipri), .. }) => {
                Some(colipri)
            }
            Self::CtAgrg(_) => None,
        }
    }

    /// A bundle's files, beside its manifest.
    pub(super) fn files(&self) -> &'static [&'static str] {
        match self {
            Self::CtAgrg(_) => &[TOKENIZER, WEIGHTS],
            Self::RevCt(_) => &[WEIGHTS],
        }
    }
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

impl Threshold {
    /// From their values in label order.
    pub(super) fn all(values: impl IntoIterator<Item = f32>) -> Vec<Self> {
        let pairs = Label::ALL.into_iter().zip_eq(values);
        pairs.map(|(label, threshold)| Self { label, threshold }).collect()
    }
}

/// Where a model came from.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provenance {
    /// The program and the command that made the bundle.
    pub made_by: String,
    /// The hash of the file that the weights were taken from.
    pub source_sha256: String,
    /// Whether that is the published hash, for a model that has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub published: Option<bool>,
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
        let Grid { axes, shape, spacing_mm, window_hu, range, .. } = &self.preprocessing;
        let voxels: f64 = shape.iter().map(|&side| side as f64).product();
        // Opposite directions are declared in pairs.
        let distinct_axes = axes.iter().map(|&axis| axis as u8 / 2).all_unique();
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
