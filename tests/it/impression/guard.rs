//! What the guard lets through.

use ctscribe::impression::{Case, Fault, check, extract, items, numbered};
use ctscribe::label::Label;
use ctscribe::labeller;
use ctscribe::phantom::{Phantom, Style, styled_reports};
use ctscribe::report::Why;
use itertools::Itertools;
use proptest::prelude::*;
use proptest::sample::select;

use super::{CT, PET, case};
use crate::reports::fixtures::seeded;

fn fault(case: &Case, impression: &str) -> Option<Fault> {
    check(case, impression).err().map(|it| it.fault)
}

#[test]
fn every_case_gets_its_verdict() {
    let mut wrong = Vec::new();
    for block in include_str!("guard.txt").split("\n\n").skip(1) {
        let mut lines = block.lines().peekable();
        let findings = lines.next().unwrap();
        let indication = lines.next_if(|it| it.starts_with('?')).map_or("", |it| &it[2..]);
        let case = Case { indication: indication.into(), ..case(findings) };
        for (expected, impression) in lines.map(|it| it.split_once(':').unwrap()) {
            let found =
                fault(&case, impression).map_or("pass".into(), |it| Why::Refused(it).to_string());
            wrong.extend(
                (found != expected).then(|| format!("{found}, not {expected}:{impression}")),
            );
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_objection_names_the_sentence() {
    let case = case("Emphysema is seen. A hiatal hernia is seen.");
    let sentence = |impression| check(&case, impression).unwrap_err().sentence;
    assert_eq!(sentence("[1] Emphysema."), "A hiatal hernia is seen.");
    assert_eq!(sentence("[1] Emphysema. [2] A mass. [3] Hiatal hernia."), "A mass.");
}

#[test]
fn an_extracted_impression_passes_and_none_of_its_items_may_go() {
    for case in [CT, PET].map(case) {
        let extracted = extract(&case.findings);
        assert_eq!(check(&case, &extracted), Ok(()), "{extracted}");
        let items = items(&extracted);
        for fewer in items.iter().combinations(items.len() - 1) {
            let fewer = numbered(&fewer.into_iter().join("\n"));
            assert_eq!(fault(&case, &fewer), Some(Fault::DropsFinding), "{fewer}");
        }
    }
}

#[test]
fn either_style_passes_with_its_own_findings_and_no_others() {
    for row in styled_reports(60, 3) {
        let found = labeller::labels(&row.case.findings);
        let labels = Label::ALL.into_iter().filter(|&it| found[it as usize]).collect_vec();
        let own = Style::ALL.into_iter().find(|it| it.radiologist() == row.case.radiologist);
        assert_eq!(row.impression, Some(own.unwrap().impression(&labels)));
        for style in Style::ALL {
            assert_eq!(check(&row.case, &style.impression(&labels)), Ok(()), "{row:?}");
            for other in Label::ALL.into_iter().filter(|it| !labels.contains(it)) {
                let more = style.impression(&[&labels[..], &[other]].concat());
                assert_eq!(fault(&row.case, &more), Some(Fault::AddsAbnormality), "{more}");
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn a_phantoms_report_passes_until_a_side_is_flipped(seed: u64) {
        let case = case(&Phantom::random(seed, 0.3).findings());
        let extracted = extract(&case.findings);
        prop_assume!(extracted.contains("[2]"));
        prop_assert_eq!(check(&case, &extracted), Ok(()), "{}", extracted);
        for (side, other) in [("left", "right"), ("right", "left")] {
            for (at, _) in extracted.match_indices(side) {
                let flipped = [&extracted[..at], other, &extracted[at + side.len()..]].concat();
                prop_assert!(check(&case, &flipped).is_err(), "{}", flipped);
            }
        }
    }

    #[test]
    fn no_text_breaks_the_guard_or_the_extraction(
        words in prop::collection::vec(select(&[
            "no", "mass", "left", "12", "mm", "x", "3,5", "1.2.2020", "(", ")", ":", ";", ".", ",", "?",
            "\"", "•", "\n", "[1]", "2.", "İ", "é", "×", "%", "is", "not", "seen", "normal", "than",
            "Findings:", "Impression:", "Liver:", "resolved", "covid-19", "this", "nodule", "and",
        ][..]), 0..40),
        gap in select(&[" ", ""][..]),
    ) {
        let text = words.join(gap);
        let extracted = extract(&text);
        prop_assert!(extracted.starts_with("[1] ") && !extracted.contains('\n'));
        labeller::Parts::of(&text, true);
        let added = format!("Pneumothorax. {text}");
        prop_assert!(check(&case(&text), &added).is_err());
        check(&case(&text), &text).ok();
    }
}
