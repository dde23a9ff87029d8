//! Which generated sentences reach a report.

use ctscribe::label::Label::{self, *};
use ctscribe::report::{Finding, Report};
use proptest::prelude::*;

use super::fixtures::{MEASUREMENTS, assessed, facts, report, seeded};

/// The finding for the first of the `positives`.
fn finding(positives: &[Label], beams: &[&str]) -> Finding {
    report(assessed(positives, beams)).findings.swap_remove(positives[0] as usize)
}

fn passes(positives: &[Label], beam: &str) -> bool {
    finding(positives, &[beam]).sentence.unwrap() == beam
}

fn passes_with_sides(positives: &[Label], beam: &str) -> bool {
    let report = Report::new(facts(), MEASUREMENTS, assessed(positives, &[beam]), true);
    report.findings[positives[0] as usize].sentence.as_deref() == Some(beam)
}

#[test]
fn plain_statements_pass() {
    for (label, beam) in [
        (PleuralEffusion, "There is pleural effusion."),
        (PleuralEffusion, "Pleural effusions are present."),
        (Emphysema, "Emphysematous changes were observed in the lung parenchyma."),
        (LungNodule, "A nodule is seen in the lung."),
        (Cardiomegaly, "The heart is enlarged."),
        (PericardialEffusion, "Fluid is seen in the pericardial space."),
        (CoronaryArteryWallCalcification, "Calcified plaques are seen in the coronary arteries."),
        (Lymphadenopathy, "Enlarged lymph nodes are present."),
        (MosaicAttenuationPattern, "In the lungs, there is a mosaic attenuation pattern."),
        (Atelectasis, "There is an area of atelectasis."),
        (Consolidation, "Areas of consolidation are noted."),
    ] {
        assert!(passes(&[label], beam), "{beam}");
    }
    for label in Label::ALL {
        let beam = format!("{label} is observed.");
        assert!(passes(&[label], &beam), "{beam}");
    }
}

#[test]
fn everything_else_gives_way_to_the_fixed_sentence() {
    for beam in [
        "",
        " ",
        ".",
        "No pleural effusion is observed.",
        "Pleural effusion was not detected.",
        "Pleural effusion isn't seen.",
        "Pleural effusion is absent.",
        "Pleural effusion has resolved.",
        "Pleural effusion is normal.",
        "Pleural effusion?",
        "Possible pleural effusion.",
        "Pleural effusion of 12 mm is observed.",
        "Two pleural effusions are observed.",
        "A large pleural effusion is observed.",
        "Minimal pleural effusion is observed.",
        "Pleural effusion is evident on the right.",
        "Bilateral pleural effusion is observed.",
        "Pleural effusion is stable.",
        "A new pleural effusion is observed.",
        "Pleural effusion and pneumothorax are observed.",
        "Pleural effusion is observed in the lung.",
        "Pericardial effusion is observed.",
        "Effusion is observed.",
        "Fluid is observed.",
        "Fluid is observed in the pericardial space.",
        "Loculated pleural effusion is observed.",
        "Pleural effusion and pleural thickening are evident.",
        "Pleural effusion is observed, and the heart is normal.",
        "Pleural effusion due to cancer is observed.",
        "Pleural effusion cannot be excluded.",
        "History of pleural effusion.",
        "Pleural effusion and pleural fluid.",
        "Pleural effusion is observed. Pleural effusion is observed.",
        "Pleural effusion is observed",
        "Pleural effusion is observed in the.",
        "Pleural effusion is.",
        "Is pleural effusion present.",
        "The the pleural effusion.",
        "Pleural effusion pleural effusion.",
        "Pleural  effusion is observed.",
        "Pleural effusion is\nobserved.",
        "Pleural effusion\0 is observed.",
        "Pleural effusion is оbserved.",
        "Pleural effusion zxqv is observed.",
    ] {
        let finding = finding(&[PleuralEffusion], &[beam]);
        assert_eq!(finding.sentence.unwrap(), "Pleural effusion is detected.", "{beam:?}");
        assert_eq!(finding.generated.unwrap(), beam);
    }
}

#[test]
fn another_label_may_be_named_only_if_it_is_predicted() {
    let beam = "Consolidation and atelectasis are observed.";
    assert!(passes(&[Consolidation, Atelectasis], beam));
    assert!(!passes(&[Consolidation], beam));
    assert!(!passes(&[Emphysema, Consolidation, Atelectasis], beam));
    let text = report(assessed(&[Consolidation, Atelectasis], &[beam])).to_string();
    assert_eq!(text.matches(beam).count(), 1);
}

#[test]
fn a_side_is_named_only_if_sides_are_trusted() {
    for (label, beam) in [
        (PleuralEffusion, "Pleural effusion is seen on the right side."),
        (PleuralEffusion, "There is a left-sided pleural effusion."),
        (PleuralEffusion, "Bilateral pleural effusions are present."),
        (PleuralEffusion, "Pleural fluid is seen on both sides."),
        (LungNodule, "A nodule is visible within the left lung."),
        (Emphysema, "Emphysematous change is evident within both lungs."),
        (InterlobularSeptalThickening, "The interlobular septa are thickened in the right lung."),
    ] {
        assert!(passes_with_sides(&[label], beam) && !passes(&[label], beam), "{beam}");
    }
}

#[test]
fn trusted_sides_let_no_other_detail_through() {
    for (label, beam) in [
        (LungNodule, "A nodule is observed in the left upper lobe."),
        (LungNodule, "Both nodules are observed."),
        (LungNodule, "A nodule is observed in the left breast."),
        (LungNodule, "A nodule and a mass are observed in the left lung."),
        (LungOpacity, "Ground-glass opacity is seen in the right lung."),
        (MedicalMaterial, "A pacemaker is seen on the left."),
        (PleuralEffusion, "A left pleural effusion is seen on the right."),
        (HiatalHernia, "A hiatal hernia is seen on the left."),
    ] {
        assert!(!passes_with_sides(&[label], beam), "{beam}");
    }
}

#[test]
fn the_first_beam_that_passes_is_used() {
    let beams = [" No emphysema.", " Emphysema is seen. ", "Emphysema is noted."];
    let finding = finding(&[Emphysema], &beams);
    assert_eq!(finding.sentence.unwrap(), "Emphysema is seen.");
    assert_eq!(finding.generated.unwrap(), " No emphysema.");
}

#[test]
fn every_label_has_a_fixed_sentence_that_names_it() {
    for label in Label::ALL {
        let finding = finding(&[label], &[]);
        assert!(finding.sentence.unwrap().to_lowercase().contains(&label.name().to_lowercase()));
        assert_eq!(finding.generated, None);
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn one_word_that_adds_a_claim_refuses_a_sentence(
        word in "no|not|without|normal|left|right|both|small|mild|prior|increased|cancer|[0-9]{1,3}|[q-z]{5,9}",
        position in 1_usize..7,
    ) {
        let mut words = vec!["There", "is", "a", "nodule", "in", "the", "lung."];
        prop_assert!(passes(&[LungNodule], &words.join(" ")));
        words.insert(position, &word);
        prop_assert!(!passes(&[LungNodule], &words.join(" ")));
    }

    #[test]
    fn noise_never_reaches_the_report(beam in "(?s).{0,60}") {
        let with_noise = report(assessed(&Label::ALL, &[&beam]));
        prop_assert_eq!(with_noise.to_string(), report(assessed(&Label::ALL, &[])).to_string());
    }
}
