//! What holds of the figures whatever the cases, and what they make of chosen ones.

use ctscribe::dataset::Unusable;
use ctscribe::eval::Case;
use ctscribe::label::Label;
use ctscribe::model::{Estimate, Share, Trial};
use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::cases::{assert_near, case, evaluate, nodule, results, trial};

pub const LEFT: &str = "A nodule is seen in the left lung.";
const RIGHT: &str = "A nodule is seen in the right lung.";
const BOTH: &str = "Nodules are seen in both lungs.";
const SIZED: &str = "A 6 mm nodule is seen in the left lung.";
const PLAIN: &str = "A nodule is seen.";

fn text() -> impl Strategy<Value = String> {
    let words =
        vec!["a", "no", "nodule", "Nodules", "left", "right", "lung", "6.5", ".", "é", "\n"];
    prop::collection::vec(prop::sample::select(words), 0..12).prop_map(|words| words.join(" "))
}

fn cases() -> impl Strategy<Value = Vec<Case>> {
    let scan = (0..4usize, text(), text(), any::<bool>(), 0f32..1.0);
    let scan = scan.prop_map(|(patient, generated, reference, truth, score)| {
        let mut case = nodule(patient, &[&generated], &reference);
        case.truth[Label::LungNodule as usize] = truth;
        case.predictions[Label::LungNodule as usize].score = score;
        case
    });
    prop::collection::vec(scan, 1..8)
}

fn figures(cases: &[Case]) -> Vec<Estimate> {
    let it = evaluate(cases);
    let detections = [it.mean.text, it.mean.classifier].map(|it| [it.precision, it.recall, it.f1]);
    let (language, shares) = (it.language.named().map(|it| it.1), it.shares().map(|it| it.1.rate));
    [detections.as_flattened(), &[it.mean.auroc], &language, &shares].concat()
}

fn numbers(figures: &[Estimate]) -> Vec<f64> {
    figures
        .iter()
        .flat_map(|it| it.value.into_iter().chain(it.interval.into_iter().flatten()))
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..ProptestConfig::with_cases(16) })]

    #[test]
    fn every_figure_is_a_share_or_undefined(cases in cases()) {
        let figures = figures(&cases);
        prop_assert!(numbers(&figures).iter().all(|it| (0.0..=1.0 + 1e-12).contains(it)));
        prop_assert!(figures.iter().filter_map(|it| it.interval).all(|[low, high]| low <= high));
    }

    /// Resampling scans instead of patients would narrow the intervals.
    #[test]
    fn the_same_scans_again_in_another_order_add_no_certainty(cases in cases()) {
        let twice = cases.iter().rev().chain(&cases).cloned().collect_vec();
        let (once, twice) = (numbers(&figures(&cases)), numbers(&figures(&twice)));
        prop_assert!(once.iter().zip_eq(twice).all(|(a, b)| (a - b).abs() < 1e-9));
    }

    #[test]
    fn a_text_matches_itself_whatever_its_case_and_punctuation(text in text()) {
        let reference = format!("one two three four {text}");
        let generated = format!("({})!", reference.to_uppercase().replace(' ', ", "));
        let language = evaluate(&[nodule(0, &[&generated], &reference)]).language;
        for figure in [language.bleu_1, language.bleu_4, language.rouge_l] {
            assert_near(figure, Some(1.0), 1e-12);
        }
        // Even one chunk costs a little.
        assert_near(language.meteor, Some(1.0), 0.5 / 64.0);
    }
}

#[test]
fn the_seed_alone_decides_the_intervals() {
    let cases = (0..30).map(|at| nodule(at, &[&"lung ".repeat(at)], LEFT)).collect_vec();
    let rouge = |seed| results(Trial { seed, ..trial() }, &cases).evaluation.language.rouge_l;
    assert_eq!(rouge(1), rouge(1));
    assert_eq!(rouge(1).value, rouge(2).value);
    assert_ne!(rouge(1).interval, rouge(2).interval);
    assert_eq!(evaluate(&cases[..1]).language.rouge_l.interval, None, "one patient gives none");
}

#[test]
fn the_text_is_judged_by_what_it_says_and_the_classifier_by_what_it_flags() {
    let mut cases =
        [nodule(0, &[PLAIN], ""), nodule(1, &["No nodule is seen.", PLAIN], ""), case(2)];
    cases[0].predictions[Label::LungNodule as usize].beams[0] += " There is emphysema.";
    cases[2].truth[Label::Emphysema as usize] = true;
    let evaluation = evaluate(&cases);
    let of = |label| evaluation.labels[label as usize];
    assert_eq!(of(Label::LungNodule).scores.text.recall.value, Some(0.5));
    assert_eq!(of(Label::LungNodule).scores.classifier.recall.value, Some(1.0));
    assert_eq!(of(Label::Emphysema).scores.text.precision.value, Some(0.0));
    assert_near(evaluation.mean.text.f1, Some(1.0 / 3.0), 1e-12);
    assert_eq!(evaluation.language.bleu_1.value, None, "no scan has a reference");
}

#[test]
fn a_model_with_no_decoder_is_judged_by_its_fixed_sentences() {
    let evaluation = evaluate(&[nodule(0, &[], PLAIN), case(1)]);
    assert_eq!(evaluation.mean.text.f1.value, Some(1.0));
    assert_eq!(counts(evaluation.guard.any_beam), [0, 0], "there is nothing to guard");
}

fn counts(Share { count, of, .. }: Share) -> [usize; 2] {
    [count, of]
}

#[test]
fn sides_are_judged_in_the_best_beam_and_in_the_one_that_the_guard_takes() {
    let evaluation = evaluate(&[
        nodule(0, &[LEFT], LEFT),
        nodule(1, &[SIZED, RIGHT], LEFT),
        nodule(2, &[BOTH], &format!("{LEFT} {RIGHT}")),
        nodule(3, &[LEFT], BOTH),
        nodule(4, &[PLAIN], LEFT),
        nodule(5, &[LEFT, PLAIN], "A nodule is seen. There is a right pleural effusion."),
    ]);
    assert_eq!(counts(evaluation.sides.generated), [3, 4]);
    assert_eq!(counts(evaluation.sides.reported), [2, 4]);
    assert_eq!(counts(evaluation.sides.one_sided), [1, 3]);
    // These sides earn no trust, so only the plain sentence passes.
    assert_eq!(counts(evaluation.guard.best_beam), [1, 6]);
    assert_eq!(counts(evaluation.guard.any_beam), [2, 6]);
}

#[test]
fn sides_suffice_when_nine_in_ten_are_right_for_a_hundred_patients() {
    let scans = |groups: &[(usize, &'static str, &'static str)]| {
        let scans = groups.iter().flat_map(|&(count, said, truth)| vec![(said, truth); count]);
        scans.enumerate().map(|(at, (said, truth))| nodule(at, &[said], truth)).collect_vec()
    };
    let suffice = |cases: &[Case]| evaluate(cases).sides.suffice();
    let enough = scans(&[(90, LEFT, LEFT), (10, LEFT, RIGHT)]);
    assert!(suffice(&enough));
    assert_eq!(counts(evaluate(&enough).guard.best_beam), [100, 100]);
    assert!(!suffice(&scans(&[(89, LEFT, LEFT), (11, LEFT, RIGHT)])));
    assert!(!suffice(&scans(&[(99, LEFT, LEFT)])));
    assert!(!suffice(&vec![nodule(0, &[LEFT], LEFT); 200]), "one patient");
    assert!(!suffice(&scans(&[(90, BOTH, BOTH), (5, LEFT, LEFT), (5, LEFT, RIGHT)])), "a coin");
}

#[test]
fn the_page_escapes_what_users_wrote_and_fetches_nothing() {
    let markup = "<script src=x>'\"&";
    let trial = Trial { model: markup.into(), data: markup.into(), ..trial() };
    let results = results(trial, &[nodule(0, &[LEFT], RIGHT), case(1)]);
    let page = results.page(&[Unusable { id: markup.into(), reason: markup.into() }]);
    assert_eq!(page.matches("&#60;script src=x&#62;&#39;&#34;&#38;").count(), 5);
    for absent in ["<script", "href", "url(", "//", "NaN", "nodule is seen", "patient 0"] {
        assert!(!page.contains(absent), "{absent}");
    }
    assert_eq!(page.matches("<svg").count(), 36);
    assert!(page.contains(r#"<polyline points="0.0,100.0 0.0,0.0 100.0,0.0"/>"#));
}
