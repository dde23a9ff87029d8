//! The 18 abnormalities of CT-RATE, in its order and spelling.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! labels {
    ($($variant:ident => $name:literal,)*) => {
        /// One abnormality. `label as usize` is its index in a model's outputs.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Label {
            $(#[doc = $name] #[serde(rename = $name)] $variant,)*
        }

        impl Label {
            /// Every label, in the order of a model's outputs.
            pub const ALL: [Self; 18] = [$(Self::$variant,)*];

            /// The name in reports, tables and manifests.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

labels! {
    MedicalMaterial => "Medical material",
    ArterialWallCalcification => "Arterial wall calcification",
    Cardiomegaly => "Cardiomegaly",
    PericardialEffusion => "Pericardial effusion",
    CoronaryArteryWallCalcification => "Coronary artery wall calcification",
    HiatalHernia => "Hiatal hernia",
    Lymphadenopathy => "Lymphadenopathy",
    Emphysema => "Emphysema",
    Atelectasis => "Atelectasis",
    LungNodule => "Lung nodule",
    LungOpacity => "Lung opacity",
    PulmonaryFibroticSequela => "Pulmonary fibrotic sequela",
    PleuralEffusion => "Pleural effusion",
    MosaicAttenuationPattern => "Mosaic attenuation pattern",
    PeribronchialThickening => "Peribronchial thickening",
    Consolidation => "Consolidation",
    Bronchiectasis => "Bronchiectasis",
    InterlobularSeptalThickening => "Interlobular septal thickening",
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}
