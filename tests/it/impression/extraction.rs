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
        ("The heart is not normal in size.", "[1] The heart is not normal in size."),
        ("A nodule of 5 mm in size.", "[1] A nodule of 5 mm."),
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

#[test]
fn a_denial_advice_or_technique_hides_nothing_beside_it() {
    let lost = [
        "No pneumothorax, 9 mm nodule in the right upper lobe.",
        "No pleural effusion, 3 cm mass in the lingula.",
        "No effusion and a 3 cm mass in the left lung.",
        "No effusion, pneumothorax is present.",
        "No effusion, aorta 6.5 cm.",
        "No effusion, the trachea is deviated.",
        "There is no opacification of the right pulmonary artery.",
        "There is no flow in the SVC.",
        "Absent enhancement of the left kidney.",
        "Lack of opacification of the left pulmonary artery.",
        "The left lower lobe is not aerated.",
        "The right kidney is not seen.",
        "Aorta 6.5 cm, recommend surgical consult.",
        "The aorta measures 6.2 cm on this non-contrast study.",
        "Without contrast the aorta measures 6.2 cm.",
        "Trachea deviated, follow-up is recommended.",
        "Normal heart, aorta 6.5 cm.",
        "Question of a small pneumothorax.",
        "Non-diagnostic study due to motion.",
        "Evaluation for embolism is limited by motion.",
        "Sigmoid colon SUVmean 8.4.",
    ]
    .into_iter()
    .filter(|it| extract(&format!("The bones are normal. {it}")) != format!("[1] {it}"));
    assert_eq!(Vec::from_iter(lost), [""; 0]);
}

#[test]
fn an_empty_list_calls_nothing_normal() {
    let listed = [
        "The lungs are clear. No effusion.",
        "No mass, nodule or effusion is seen.",
        "No abnormal enhancement in the liver.",
        "No airspace opacification.",
        "No motion artifact.",
        "Pleura: None.",
        "The aorta is 31 mm, within normal limits.",
        "Trachea, both main bronchi are open.",
        "The mediastinum cannot be evaluated optimally without contrast.",
        "Mild uptake is seen in the liver, with no focal lesion.",
        "Liver SUVmean 2.3.",
    ]
    .into_iter()
    .filter(|it| extract(it) != "[1] No abnormal statement was extracted.");
    assert_eq!(Vec::from_iter(listed), [""; 0]);
}
