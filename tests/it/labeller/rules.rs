//! What the rules read in a report.

use ctscribe::label::Label::{self, *};
use ctscribe::labeller::{self, Side};
use itertools::Itertools;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};

fn found(text: &str) -> Vec<Label> {
    let labels = labeller::labels(text);
    Label::ALL.into_iter().filter(|&label| labels[label as usize]).collect()
}

fn cases() -> impl Iterator<Item = (String, &'static str)> {
    let lines = include_str!("cases.txt").lines();
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
        let (text, labels) = line.split_once(" =>").unwrap();
        (text.replace("\\n", "\n"), labels.trim())
    })
}

#[test]
fn every_case_gives_its_labels() {
    let wrong = cases().filter_map(|(text, expected)| {
        let labels = found(&text).iter().join("|");
        (labels != expected).then(|| format!("{text:?} gave {labels:?}"))
    });
    assert_eq!(Vec::from_iter(wrong), [""; 0]);
}

#[test]
fn sentences_keep_their_text_and_their_own_labels() {
    let report = "A 6.5 mm nodule, approx. 2 cm from the pleura. No effusion.\n\
                  IMPRESSION:\n1. Emphysema and\n   atelectasis\n2) Cardiomegaly \" Hiatal hernia";
    let sentences = labeller::sentences(report);
    assert_eq!(
        sentences.iter().map(|it| (it.text, it.labels().collect_vec())).collect_vec(),
        [
            ("A 6.5 mm nodule, approx. 2 cm from the pleura.", vec![LungNodule]),
            ("No effusion.", vec![]),
            ("IMPRESSION:", vec![]),
            ("Emphysema and\n   atelectasis", vec![Emphysema, Atelectasis]),
            ("Cardiomegaly", vec![Cardiomegaly]),
            ("Hiatal hernia", vec![HiatalHernia]),
        ]
    );
}

#[test]
fn each_finding_has_its_own_side() {
    let (left, right, both) = (Some(Side::Left), Some(Side::Right), Some(Side::Both));
    for (text, effusion, atelectasis) in [
        ("Pleural effusion and atelectasis.", None, None),
        ("Left effusion and right lower lobe atelectasis.", left, right),
        ("Effusion on the left and atelectasis on the right.", left, right),
        ("Effusion on the left, right basal atelectasis.", left, right),
        ("Effusion and atelectasis on the right.", right, right),
        ("On the left, there is an effusion.", left, None),
        ("On the left, effusion and atelectasis are seen.", left, left),
        ("Bilateral effusions with lingular atelectasis.", both, left),
        ("Left and right pleural effusions.", both, None),
        ("Effusions, larger on the right than on the left.", both, None),
        ("Atelectasis in both lungs, mostly on the right.", None, both),
        ("Right effusion, no left effusion.", right, None),
        ("RLL atelectasis.", None, right),
        ("Atelectasis in the middle lobe.", None, right),
        ("Atelectasis behind the left atrium.", None, None),
        ("Left effusion and atelectasis.", left, None),
        ("No left effusion.", None, None),
    ] {
        let sentence = labeller::sentences(text).remove(0);
        let sides = (sentence.side(PleuralEffusion), sentence.side(Atelectasis));
        assert_eq!(sides, (effusion, atelectasis), "{text}");
    }
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_list_is_affirmed_or_denied_as_a_whole(
        labels in subsequence(Label::ALL.to_vec(), 1..5).prop_shuffle(),
    ) {
        let list = |last: &str| match labels.split_last().unwrap() {
            (only, []) => only.to_string(),
            (end, rest) => format!("{} {last} {end}", rest.iter().join(", ")),
        };
        let sorted = labels.iter().copied().sorted().collect_vec();
        prop_assert_eq!(&found(&format!("There is {}.", list("and"))), &sorted);
        prop_assert_eq!(&found(&format!("{} are seen.", list("and"))), &sorted);
        prop_assert_eq!(found(&format!("No {}.", list("or"))), []);
        prop_assert_eq!(found(&format!("{} are not seen.", list("and"))), []);
        prop_assert_eq!(found(&format!("History of {}.", list("and"))), []);
    }

    #[test]
    fn any_text_gives_sentences_that_are_parts_of_it(
        parts in prop::collection::vec(
            prop_oneof![
                select(cases().flat_map(|it| it.0.split(' ').map(|it| format!("{it} ")).collect_vec()).collect_vec()),
                "[.,;:()?\"•\n 1İé-]{1,3}",
                "(?s).",
            ],
            0..40,
        ),
    ) {
        let text = parts.concat();
        let mut rest = text.as_str();
        for sentence in labeller::sentences(&text) {
            let after = rest.split_once(sentence.text);
            prop_assert!(after.is_some() && !sentence.text.is_empty());
            rest = after.unwrap().1;
        }
    }
}
