//! Tables of reports.

use ctscribe::impression::{Case, Row, read_table, write_table};
use ctscribe::labeller::Parts;
use ctscribe::phantom::styled_reports;

use crate::labeller::tables::saved;

fn read(table: impl AsRef<[u8]>) -> Vec<Row> {
    read_table(saved(table).path()).unwrap()
}

#[test]
fn ct_rates_columns_are_known() {
    let rows = read(
        "VolumeName,ClinicalInformation_EN,Technique_EN,Findings_EN,Impressions_EN\n\
         train_12_a_1.nii.gz,Cough,Axial.,Emphysema. • Bulla.,Not given.\n\
         train_12_b_1.nii.gz,Not given.,,Not given.,Emphysema\n",
    );
    let case = Case { indication: "Cough".into(), ..super::case("Emphysema. • Bulla.") };
    let (id, patient) = ("train_12_a_1.nii.gz".into(), Some("train_12".into()));
    assert_eq!(rows[0], Row { id, line: 2, patient, case, impression: None });
    assert_eq!(
        (&rows[1].case, rows[1].impression.as_deref()),
        (&Case::default(), Some("Emphysema"))
    );
}

#[test]
fn a_sites_columns_are_known_and_a_field_is_no_id() {
    let rows =
        read("Report text;Study Description;Reading Physician;MRN;Clinical History\nA;B;C;7;D\n");
    assert_eq!((rows[0].id.as_str(), rows[0].patient.as_deref()), ("1", Some("7")));
    assert_eq!(
        rows[0].case.whole_prompt(),
        "Description: B Radiologist: C Findings: A Indication: D"
    );
}

#[test]
fn a_written_table_reads_back() {
    let (mut rows, mut table) = (styled_reports(20, 1), Vec::new());
    rows[0].patient = None;
    rows[1].id = "=A1".into();
    rows[1].case.indication = "'Cough'; + fever".into();
    rows[19].case.findings = "- 20 mm nodule.\n- Emphysema.".into();
    write_table(&rows, &mut table).unwrap();
    assert_eq!(read(table), rows);
}

#[test]
fn an_impression_in_the_text_is_no_part_of_the_findings() {
    for (text, indication, findings, impression) in [
        ("A mass. IMPRESSION: Cancer.", "", "A mass.", "Cancer."),
        ("A mass.\nConclusion\n1. Cancer.", "", "A mass.", "1. Cancer."),
        ("Impression: Cancer.\nFindings: A mass.", "", "A mass.", "Cancer."),
        (
            "Exam: CT\nHistory: Cough.\nTechnique: Axial.\nFindings: Lungs: A mass.\nImpression: Cancer.",
            "Cough.",
            "Lungs: A mass.",
            "Cancer.",
        ),
        ("A mass. \" Cancer \" Emphysema", "", "A mass.", "\" Cancer \" Emphysema"),
        ("A mass (new). • Cancer.", "", "A mass (new).", "• Cancer."),
        (
            "Findings: Clear. Impression: Normal. Addendum: A mass.",
            "",
            "Clear.\n\nAddendum: A mass.",
            "Normal.",
        ),
        (
            "Clear.\nImpression: Normal.\nADDENDUM (2 May, 10:30)\nFindings: A mass.",
            "",
            "Clear.\n\nADDENDUM (2 May, 10:30)\nFindings: A mass.",
            "Normal.",
        ),
        (
            "Addendum: No flow.\nHistory: Cough.\nFindings: Clear.\nImpression: Normal.",
            "Cough.",
            "Clear.\n\nAddendum: No flow.",
            "Normal.",
        ),
    ] {
        assert_eq!(
            Parts::of(text, true),
            Parts { indication, findings: findings.into(), impression }
        );
    }
    for findings in [
        "A mass. \"Tree-in-bud\" opacities are seen.",
        "A mass with a \"halo\". A 2\" wire. Emphysema.",
        "• A mass. • Emphysema.",
        "Nodules as follows.\n• Left, 4 mm.",
        "Lungs: A mass.\nFindings: Emphysema.",
        "It gives the impression of a mass. Impression on the trachea: mild.",
    ] {
        assert_eq!(
            Parts::of(findings, true),
            Parts { indication: "", findings: findings.into(), impression: "" }
        );
    }
}
