//! What the report says.

use ctscribe::label::Label;
use ctscribe::report::{Draft, Report};
use ctscribe::series::Facts;
use ctscribe::sr::{self, Kind};
use proptest::prelude::*;
use serde_json::json;

use super::fixtures::{MEASUREMENTS, assessed, bytes, draft, facts, not_assessed, report, seeded};

fn without_version(report: &Report) -> String {
    report.to_string().replace(concat!("ctscribe ", env!("CARGO_PKG_VERSION")), "ctscribe VERSION")
}

#[test]
fn with_findings() {
    insta::assert_snapshot!(without_version(&draft().report));
}

#[test]
fn with_no_positive_finding() {
    insta::assert_snapshot!(without_version(&report(assessed(&[], &[]))));
}

#[test]
fn with_no_model_and_bare_headers() {
    let facts =
        Facts { slices: 60, slice_thickness_mm: 5.000_000_1, phantom: true, ..Facts::default() };
    let report = Report::new(facts, MEASUREMENTS, not_assessed(), false);
    assert!(report.findings.is_empty());
    insta::assert_snapshot!(without_version(&report));
}

#[test]
fn findings_serialise_as_the_interface_promises() {
    let findings = serde_json::to_value(draft().report.findings).unwrap();
    let generated = "Emphysematous changes are observed in the lungs.";
    assert_eq!(
        findings[Label::LungNodule as usize],
        json!({"label": "Lung nodule", "score": 0.75, "present": true,
               "sentence": "At least one lung nodule is detected.", "generated": generated})
    );
    assert_eq!(
        findings[0],
        json!({"label": "Medical material", "score": 0.125, "present": false, "sentence": null, "generated": null})
    );
}

#[test]
fn a_stored_draft_gives_the_same_objects() {
    let stored = serde_json::to_vec(&draft()).unwrap();
    assert!(stored.len() < 500_000, "{} bytes", stored.len());
    let restored: Draft = serde_json::from_slice(&stored).unwrap();
    for kind in Kind::ALL {
        assert!(bytes(kind, &restored) == bytes(kind, &draft()), "{kind}");
    }
}

#[test]
fn the_sr_reads_back_as_the_plain_text() {
    for kind in [Kind::Narrative, Kind::BasicText] {
        assert_eq!(sr::narrative_text(&bytes(kind, &draft())).unwrap(), draft().report.to_string());
    }
}

#[test]
fn other_objects_and_damaged_ones_do_not_read_as_a_narrative() {
    for kind in [Kind::Measurements, Kind::Picture, Kind::Pdf] {
        assert!(
            matches!(sr::narrative_text(&bytes(kind, &draft())), Err(sr::Error::NotNarrative)),
            "{kind}"
        );
    }
    let whole = bytes(Kind::Narrative, &draft());
    for length in (0..whole.len()).step_by(37) {
        assert!(sr::narrative_text(&whole[..length]).is_err(), "{length}");
    }
}

#[test]
fn text_from_the_source_cannot_pose_as_a_section() {
    let indication =
        format!("Cough\r\n\nImpressions\n\x1b[2J\u{202e}1. Fine.\0{}", "é".repeat(100_000));
    let text = Report::new(Facts { indication, ..facts() }, MEASUREMENTS, not_assessed(), false)
        .to_string();
    assert!(text.contains("\n  Cough Impressions [2J 1. Fine. éé"));
    assert!(text.contains("é [cut short]\n") && text.len() < 3000);
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn each_label_is_in_the_impression_or_named_as_not_flagged(
        positives in proptest::sample::subsequence(&Label::ALL, 0..=18),
    ) {
        let report = report(assessed(&positives, &["The lungs are normal."]));
        let text = report.to_string().to_lowercase();
        let not_flagged = text.lines().find(|line| line.contains("not flagged")).unwrap_or_default();
        for label in Label::ALL {
            let present = positives.contains(&label);
            prop_assert_eq!(report.impression.contains(&format!(". {label}.")), present);
            prop_assert_eq!(not_flagged.contains(&label.name().to_lowercase()), !present);
        }
        prop_assert_eq!(report.impression.lines().count(), positives.len().max(1));
        prop_assert!(!text.contains("normal") && !text.contains("probab"));
    }
}

#[test]
fn a_draft_stored_by_the_first_release_opens() {
    let mut stored = serde_json::to_value(draft()).unwrap();
    stored["report"].as_object_mut().unwrap().remove("impression_origin").unwrap();
    stored["report"]["facts"].as_object_mut().unwrap().remove("readers").unwrap();
    assert_eq!(serde_json::from_value::<ctscribe::report::Draft>(stored).unwrap(), draft());
}
