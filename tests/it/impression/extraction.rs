//! The Impression that needs no model.

use ctscribe::impression::{extract, items};

use super::{CT, PET};

#[test]
fn a_structured_ct_report_gives_its_abnormal_statements_by_urgency() {
    assert_eq!(
        items(&extract(CT)),
        [
            "Pleura: Moderate left pneumothorax.",
            "Lungs: 9 mm solid nodule in the left upper lobe. It is new.",
            "Pleura: Small right pleural effusion.",
            "Lines and tubes: A right chest port ends in the superior vena cava.",
            "Lungs: Mild emphysema.",
            "Liver: A 2 cm cyst.",
            "Bones: Degenerative changes in the spine.",
        ]
    );
}

#[test]
fn a_pet_report_loses_its_reference_values_and_physiologic_uptake() {
    assert_eq!(
        items(&extract(PET)),
        [
            "Hypermetabolic mass in the right lower lobe, 3.1 x 2.2 cm, SUV max 11.4.",
            "Focal uptake in the T7 vertebra, SUV max 5.2, is suspicious for metastasis.",
            "Colonic diverticulosis.",
        ]
    );
}

#[test]
fn each_text_gives_its_list() {
    for (findings, impression) in [
        ("The lungs are clear. No effusion.", "[1] The stated findings are within normal limits."),
        ("No effusion.", "[1] The findings state no abnormality."),
        ("The heart is not normal.", "[1] The heart is not normal."),
        ("The trachea is open; a nodule is seen in the lung.", "[1] A nodule in the lung."),
        ("Emphysema is seen, but there is no mass.", "[1] Emphysema."),
        ("No pneumothorax, small effusion.", "[1] No pneumothorax, small effusion."),
        ("The aorta is wider than normal.", "[1] The aorta is wider than normal."),
        (
            "Uptake in the node is above liver background.",
            "[1] Uptake in the node is above liver background.",
        ),
        (
            "Hiatal hernia. Situs inversus. Sarcoidosis.",
            "[1] Sarcoidosis. [2] Situs inversus. [3] Hiatal hernia.",
        ),
        (
            "Emphysema. A mass. PET is recommended.",
            "[1] A mass. PET is recommended. [2] Emphysema.",
        ),
        ("The effusion has resolved. A nodule.", "[1] A nodule. [2] The effusion has resolved."),
        ("History: lung cancer.\nFindings: Emphysema.", "[1] Emphysema."),
        (
            "Mild uptake is seen in the liver, with no focal lesion.",
            "[1] The findings state no abnormality.",
        ),
        (
            "Focal uptake is seen in the otherwise normal liver.",
            "[1] Focal uptake in the otherwise normal liver.",
        ),
        ("A lesion is seen near the midline.", "[1] A lesion is seen near the midline."),
        ("The aorta measures 5.5 cm.", "[1] The aorta measures 5.5 cm."),
        ("Blood pool SUV 2.2; previously 2.3. Emphysema.", "[1] Emphysema."),
        ("Emphysema. Emphysema.", "[1] Emphysema."),
        ("Opacity (edema? Infection?) is seen.", "[1] Opacity (edema? Infection?)."),
    ] {
        assert_eq!(extract(findings), impression);
    }
}
