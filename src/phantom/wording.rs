//! The report that goes with a phantom.

use itertools::Itertools;

use super::chance::{Chance, Topic};
use super::{Laterality, Phantom};
use crate::label::Label::{self, *};

/// How often an absent abnormality is said to be so.
const DENIED_SHARE: f64 = 0.2;

impl Phantom {
    /// The Findings of its report: one sentence for each abnormality, and for a few absent ones.
    pub fn findings(&self) -> String {
        let mut chance = Chance::new(self.seed, Topic::Wording);
        let mut sentences = vec!["The trachea is open.".to_owned()];
        for label in Label::ALL {
            let (statements, denial) = forms(label);
            let (statement, denied) = (chance.pick(&statements), chance.happens(DENIED_SHARE));
            if self.has(label) {
                sentences.push(with_side(statement, self.laterality(label)));
            } else if denied {
                sentences.push(denial.into());
            }
        }
        sentences.join(" ")
    }

    /// The Impression of its report: the names of the abnormalities.
    pub fn impression(&self) -> String {
        if self.abnormalities.is_empty() {
            return "No abnormality is seen.".into();
        }
        self.abnormalities.iter().map(|label| format!("{label}.")).join(" ")
    }
}

fn with_side(form: &str, laterality: Option<Laterality>) -> String {
    let (lung, side) = match laterality {
        None => return form.into(),
        Some(Laterality::Right) => ("the right lung", "the right side"),
        Some(Laterality::Left) => ("the left lung", "the left side"),
        Some(Laterality::Both) => ("both lungs", "both sides"),
    };
    form.replace("{lung}", lung).replace("{side}", side)
}

/// Ways to state an abnormality, of which the first two say nothing else, and a way to deny it.
pub(super) fn forms(label: Label) -> ([&'static str; 4], &'static str) {
    match label {
        MedicalMaterial => (
            [
                "A medical device is present.",
                "Medical material is seen.",
                "A pacemaker is seen in the chest wall on {side}.",
                "There is a pacemaker on {side}, with its lead in the heart.",
            ],
            "No medical device is seen.",
        ),
        ArterialWallCalcification => (
            [
                "Arterial wall calcification is present.",
                "There is arterial calcification.",
                "The wall of the aorta is calcified.",
                "Calcified plaques line the thoracic aorta.",
            ],
            "There is no calcification of the aorta.",
        ),
        Cardiomegaly => (
            [
                "Cardiomegaly is present.",
                "The heart is enlarged.",
                "The heart size is increased.",
                "There is marked cardiomegaly.",
            ],
            "The heart is not enlarged.",
        ),
        PericardialEffusion => (
            [
                "Pericardial effusion is present.",
                "There is pericardial fluid.",
                "A pericardial effusion surrounds the heart.",
                "Fluid is seen in the pericardial space.",
            ],
            "There is no pericardial effusion.",
        ),
        CoronaryArteryWallCalcification => (
            [
                "Coronary artery calcification is present.",
                "There is coronary calcification.",
                "The coronary arteries are calcified.",
                "Calcified plaques are seen in the coronary arteries.",
            ],
            "No coronary calcification is seen.",
        ),
        HiatalHernia => (
            [
                "A hiatal hernia is present.",
                "There is a hiatus hernia.",
                "A hiatal hernia is seen behind the heart.",
                "There is a hiatal hernia that holds gas.",
            ],
            "There is no hiatal hernia.",
        ),
        Lymphadenopathy => (
            [
                "Lymphadenopathy is present.",
                "There is lymphadenopathy.",
                "Enlarged lymph nodes are seen in the mediastinum.",
                "There is mediastinal lymphadenopathy beside the trachea.",
            ],
            "No enlarged lymph nodes are seen.",
        ),
        Emphysema => (
            [
                "Emphysema is present.",
                "There are emphysematous changes in the lungs.",
                "Emphysema is seen in {lung}.",
                "There is emphysema in the upper lobes of {lung}.",
            ],
            "There is no emphysema.",
        ),
        Atelectasis => (
            [
                "Atelectasis is present.",
                "There is an area of atelectasis.",
                "Atelectasis is seen in {lung}.",
                "There is a band of atelectasis at the base of {lung}.",
            ],
            "No atelectasis is seen.",
        ),
        LungNodule => (
            [
                "Lung nodules are present.",
                "There are nodules in the lung.",
                "Nodules are seen in {lung}.",
                "There are solid nodules in the upper part of {lung}.",
            ],
            "No lung nodule is seen.",
        ),
        LungOpacity => (
            [
                "Lung opacity is present.",
                "There is an opacity in the lung.",
                "Ground-glass opacity is seen in {lung}.",
                "There is an area of ground-glass opacity in {lung}.",
            ],
            "There is no ground-glass opacity.",
        ),
        PulmonaryFibroticSequela => (
            [
                "Fibrotic sequelae are present.",
                "There are pulmonary fibrotic sequelae.",
                "Fibrotic sequelae are seen in {lung}.",
                "There are fibrotic bands at the apex of {lung}.",
            ],
            "No fibrotic change is seen.",
        ),
        PleuralEffusion => (
            [
                "Pleural effusion is present.",
                "There is pleural fluid.",
                "Pleural effusion is seen on {side}.",
                "There is a layer of pleural fluid on {side}.",
            ],
            "There is no pleural effusion.",
        ),
        MosaicAttenuationPattern => (
            [
                "A mosaic attenuation pattern is present.",
                "There is mosaic attenuation in the lungs.",
                "Mosaic attenuation is seen in {lung}.",
                "There is a mosaic pattern throughout {lung}.",
            ],
            "There is no mosaic attenuation.",
        ),
        PeribronchialThickening => (
            [
                "Peribronchial thickening is present.",
                "There is bronchial wall thickening.",
                "Peribronchial thickening is seen in {lung}.",
                "There is central peribronchial thickening on {side}.",
            ],
            "No peribronchial thickening is seen.",
        ),
        Consolidation => (
            [
                "Consolidation is present.",
                "There is an area of consolidation.",
                "Consolidation is seen in {lung}.",
                "There is consolidation with air bronchograms in {lung}.",
            ],
            "There is no consolidation.",
        ),
        Bronchiectasis => (
            [
                "Bronchiectasis is present.",
                "There are bronchiectatic changes.",
                "Bronchiectasis is seen in {lung}.",
                "There is cylindrical bronchiectasis in {lung}.",
            ],
            "No bronchiectasis is seen.",
        ),
        InterlobularSeptalThickening => (
            [
                "Interlobular septal thickening is present.",
                "There is septal thickening in the lungs.",
                "Interlobular septal thickening is seen in {lung}.",
                "There is smooth septal thickening in the lower lobes of {lung}.",
            ],
            "There is no septal thickening.",
        ),
    }
}
