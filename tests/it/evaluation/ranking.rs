//! AUROC and thresholds, against their definitions.

use ctscribe::eval::{auroc, best_threshold};
use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Scores with many ties, both ends of the range, and neighbouring floats.
fn cases() -> impl Strategy<Value = (Vec<f32>, Vec<bool>)> {
    let score = prop_oneof![
        0.0f32..1.0,
        (0..=4u8).prop_map(|quarters| f32::from(quarters) / 4.0),
        (0..3u32).prop_map(|steps| f32::from_bits(1f32.to_bits() - steps)),
    ];
    prop::collection::vec((score, any::<bool>()), 0..30).prop_map(|it| it.into_iter().unzip())
}

fn f1(scores: &[f32], truth: &[bool], threshold: f32) -> f64 {
    let flagged = scores.iter().zip(truth).filter(|(score, _)| **score > threshold).collect_vec();
    let hits = flagged.iter().filter(|(_, truth)| **truth).count();
    2.0 * hits as f64 / (flagged.len() + truth.iter().filter(|it| **it).count()).max(1) as f64
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..ProptestConfig::default() })]

    #[test]
    fn auroc_is_the_share_of_pairs_in_the_right_order((scores, truth) in cases()) {
        let of = |class| scores.iter().zip(&truth).filter(move |it| *it.1 == class).map(|it| it.0);
        let pairs = of(true).cartesian_product(of(false));
        let wins = pairs.map(|(a, b)| if a == b { 0.5 } else { f64::from(a > b) }).collect_vec();
        let share = (!wins.is_empty()).then(|| wins.iter().sum::<f64>() / wins.len() as f64);
        prop_assert_eq!(auroc(&scores, &truth), share);
    }

    #[test]
    fn no_threshold_beats_the_best((scores, truth) in cases()) {
        let best = best_threshold(&scores, &truth);
        prop_assert!((0.0..=1.0).contains(&best));
        for &other in scores.iter().chain(&[0.0]) {
            prop_assert!(f1(&scores, &truth, best) >= f1(&scores, &truth, other));
        }
    }
}

#[test]
fn the_threshold_lies_in_the_middle_of_the_widest_best_gap() {
    assert_eq!(best_threshold(&[0.125, 0.25, 0.75, 0.875], &[false, false, true, true]), 0.5);
    // Flagging one case and flagging four both give an F1 of 2/3.
    let truth = [true, false, false, true, false];
    assert_eq!(best_threshold(&[1.0, 0.875, 0.75, 0.625, 0.125], &truth), 0.375);
    assert_eq!(best_threshold(&[1.0, 0.5, 0.375, 0.25, 0.125], &truth), 0.75);
}

#[test]
fn a_label_that_never_occurs_is_never_flagged() {
    assert_eq!(best_threshold(&[0.5, 0.75], &[false, false]), 0.875);
    assert_eq!(best_threshold(&[1.0, 0.0], &[false, false]), 1.0);
    assert_eq!(best_threshold(&[], &[]), 0.5);
}

#[test]
fn a_score_that_is_no_number_ranks_last() {
    let (scores, truth) = ([f32::NAN, 0.25, 0.75], [false, false, true]);
    assert_eq!((auroc(&scores, &truth), best_threshold(&scores, &truth)), (Some(1.0), 0.5));
}
