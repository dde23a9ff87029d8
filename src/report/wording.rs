//! The fixed words for each label, their order, and the Impression.

use itertools::Itertools;

use super::{Finding, one_line};
use crate::label::Label::{self, *};

/// What may need treatment today, then what needs follow-up, then what is chronic or incidental.
/// The order goes by the label alone: nothing computed says how severe a finding is.
pub(crate) const MOST_URGENT_FIRST: [Label; 18] = [
    PericardialEffusion,
    PleuralEffusion,
    Consolidation,
    LungNodule,
    Lymphadenopathy,
    LungOpacity,
    InterlobularSeptalThickening,
    Atelectasis,
    Cardiomegaly,
    CoronaryArteryWallCalcification,
    Emphysema,
    Bronchiectasis,
    MosaicAttenuationPattern,
    PeribronchialThickening,
    PulmonaryFibroticSequela,
    ArterialWallCalcification,
    HiatalHernia,
    MedicalMaterial,
];

/// The findings that are present, or those that are not, the most urgent first.
pub(super) fn by_urgency(findings: &[Finding], present: bool) -> impl Iterator<Item = &Finding> {
    MOST_URGENT_FIRST.into_iter().filter_map(move |label| {
        findings.iter().find(|it| it.label == label && it.present == present)
    })
}

/// What the report says when no generated sentence passes the guard.
pub(crate) fn fixed_sentence(label: Label) -> &'static str {
    match label {
        MedicalMaterial => "Medical material is detected.",
        ArterialWallCalcification => "Arterial wall calcification is detected.",
        Cardiomegaly => "Cardiomegaly is detected.",
        PericardialEffusion => "Pericardial effusion is detected.",
        CoronaryArteryWallCalcification => "Coronary artery wall calcification is detected.",
        HiatalHernia => "A hiatal hernia is detected.",
        Lymphadenopathy => "Lymphadenopathy is detected.",
        Emphysema => "Emphysema is detected.",
        Atelectasis => "Atelectasis is detected.",
        // The label does not count them.
        LungNodule => "At least one lung nodule is detected.",
        LungOpacity => "Lung opacity is detected.",
        PulmonaryFibroticSequela => "Pulmonary fibrotic sequelae are detected.",
        PleuralEffusion => "Pleural effusion is detected.",
        MosaicAttenuationPattern => "A mosaic attenuation pattern is detected.",
        PeribronchialThickening => "Peribronchial thickening is detected.",
        Consolidation => "Consolidation is detected.",
        Bronchiectasis => "Bronchiectasis is detected.",
        InterlobularSeptalThickening => "Interlobular septal thickening is detected.",
    }
}

/// One numbered line for each positive finding, or one line that says why there is none.
pub(super) fn impression(findings: &[Finding], not_assessed: Option<&str>) -> String {
    if let Some(reason) = not_assessed {
        return format!("Findings were not assessed: {}.", one_line(reason).trim_end_matches('.'));
    }
    if !findings.iter().any(|finding| finding.present) {
        return format!(
            "The model flagged none of the {} findings that it assesses.",
            findings.len()
        );
    }
    by_urgency(findings, true)
        .zip(1..)
        .map(|(finding, rank)| format!("{rank}. {}.", finding.label))
        .join("\n")
}
