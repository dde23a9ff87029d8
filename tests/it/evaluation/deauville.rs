//! Reading Deauville scores, and their agreement.

use ctscribe::eval::Texts;
use ctscribe::eval::deauville::{Agreement, score};
use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{from_value, json};

use super::cases::assert_near;
use super::texts::{FIXTURE, results};

/// Takes each reference's score and the generated one, with 0 for none.
fn agreement(scores: &[[usize; 2]]) -> Option<Agreement> {
    let texts = ["Stable.", "DS 1", "Deauville II", "Deauville three", "Deauville 3-4", "5PS: 5"];
    let pair =
        |&[a, b]: &[usize; 2]| Texts { reference: texts[a], generated: texts[b], findings: "" };
    results(&scores.iter().map(pair).collect_vec(), &[]).deauville
}

#[test]
fn scores_are_read_as_reports_write_them() {
    let cases = include_str!("deauville.txt").lines().filter(|it| !it.starts_with('#'));
    let cases = cases.filter_map(|line| line.split_once(' ')).collect_vec();
    let wrong = cases
        .iter()
        .filter(|(right, text)| score(&text.replace("\\n", "\n")) != right.parse().ok());
    assert_eq!(wrong.collect_vec(), [] as [&(&str, &str); 0]);
    assert!(cases.len() > 100);
}

#[test]
fn agreement_is_scikit_learns() {
    let expected = &FIXTURE["deauville"];
    let scores: Vec<[usize; 2]> = from_value(expected["scores"].clone()).unwrap();
    let ours = agreement(&scores).unwrap();
    assert_near(ours.accuracy.rate, expected["accuracy"].as_f64(), 1e-9);
    assert_near(ours.kappa, expected["kappa"].as_f64(), 1e-9);
    assert_near(ours.linear_kappa, expected["linear_kappa"].as_f64(), 1e-9);
    assert_eq!(json!(ours.confusion), expected["confusion"]);
}

#[test]
fn reports_without_both_scores_are_counted_and_left_out() {
    assert_eq!(agreement(&[[0, 0]]), None);
    let some = agreement(&[[4, 0], [5, 0], [0, 2], [0, 0], [3, 3]]).unwrap();
    assert_eq!([some.missing, some.unasked, some.accuracy.of], [2, 1, 1]);
    assert_eq!((some.accuracy.rate.value, some.kappa.value), (Some(1.0), None));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

    #[test]
    fn no_other_sentence_changes_a_score(
        noise in "(( |\n)?(score|of|to|from|on|now|prior|[0-9]|[-/,.(:é]|IV)){0,12}",
        given in 1..=5u8,
    ) {
        prop_assert_eq!(score(&noise), None);
        prop_assert_eq!(score(&format!("{noise} stable. Deauville {given}. Also {noise}")), Some(given));
        let jumbled = score(&format!("{noise} Deauville {noise}"));
        prop_assert!(jumbled.is_none_or(|it| (1..=5).contains(&it)));
    }
}
