//! Each metric against what `tests/python/make_metrics.py` had the usual libraries compute.

use std::sync::LazyLock;

use ctscribe::eval::{Case, Results};
use ctscribe::model::{Language, Scores};
use serde_json::{Value, from_value};

use super::cases::{assert_near, case, evaluate, nodule, results, trial};

static FIXTURE: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../fixtures/metrics.json")).unwrap());

static RESULTS: LazyLock<Results> = LazyLock::new(|| {
    let scan = |number: usize| {
        let mut case = Case { patient: format!("patient {}", number / 2), ..case(number) };
        for (at, label) in labels().iter().enumerate() {
            let prediction = &mut case.predictions[at];
            prediction.score = label["sixteenths"][number].as_f64().unwrap() as f32 / 16.0;
            prediction.present = prediction.score > 0.5;
            case.truth[at] = label["truth"][number] == 1;
        }
        case
    };
    let scans = labels()[0]["truth"].as_array().unwrap().len();
    results(trial(), &Vec::from_iter((0..scans).map(scan)))
});

fn labels() -> &'static [Value; 18] {
    FIXTURE["labels"].as_array().unwrap().as_slice().try_into().unwrap()
}

#[test]
fn language_agrees_with_pycocoevalcap_and_nltk() {
    let check = |cases: &[Case], expected: &Value| {
        let Language { bleu_1, bleu_4, meteor, rouge_l } = evaluate(cases).language;
        assert_near(bleu_1, expected["bleu_1"].as_f64(), 1e-8);
        // Where no run of four matches, pycocoevalcap counts 1e-15 of one, and takes its fourth root.
        assert_near(
            bleu_4,
            expected["bleu_4"].as_f64(),
            if bleu_4.value == Some(0.0) { 1e-4 } else { 1e-8 },
        );
        assert_near(meteor, expected["meteor"].as_f64(), 1e-12);
        assert_near(rouge_l, expected["rouge_l"].as_f64(), 1e-12);
    };
    let mut corpus = Vec::new();
    for (number, text) in FIXTURE["texts"].as_array().unwrap().iter().enumerate() {
        let [generated, reference]: [String; 2] = from_value(text["pair"].clone()).unwrap();
        corpus.push(nodule(number, &[&generated], &reference));
        check(&corpus[number..], &text["expected"]);
    }
    check(&corpus, &FIXTURE["corpus"]);
}

#[test]
fn detection_agrees_with_scikit_learn() {
    let check = |Scores { classifier, auroc, .. }: Scores, expected: &Value| {
        assert_near(classifier.precision, expected["precision"].as_f64(), 1e-12);
        assert_near(classifier.recall, expected["recall"].as_f64(), 1e-12);
        assert_near(classifier.f1, expected["f1"].as_f64(), 1e-12);
        assert_near(auroc, expected["auroc"].as_f64(), 1e-12);
    };
    for (ours, label) in RESULTS.evaluation.labels.iter().zip(labels()) {
        check(ours.scores, &label["expected"]);
    }
    check(RESULTS.evaluation.mean, &FIXTURE["mean"]);
}

#[test]
fn curves_agree_with_scikit_learn() {
    let check = |ours: &[[f64; 2]], expected: &Value| {
        let expected: Vec<[f64; 2]> = from_value(expected.clone()).unwrap();
        let mut pairs = ours.as_flattened().iter().zip(expected.as_flattened());
        let agree = ours.len() == expected.len() && pairs.all(|(a, b)| (a - b).abs() < 1e-8);
        assert!(agree, "{ours:?}\n{expected:?}");
    };
    for (curves, label) in RESULTS.curves.iter().zip(labels()) {
        check(&curves.roc, &label["roc"]);
        let bins = curves.calibration.iter().map(|bin| [bin.score, bin.observed]);
        check(&Vec::from_iter(bins), &label["calibration"]);
        check(curves.operating_point.as_slice(), &label["operating_point"]);
    }
}

#[test]
fn an_interval_agrees_with_scipy_as_far_as_chance_allows() {
    let ours = RESULTS.evaluation.labels[0].scores.auroc.interval.unwrap();
    let scipy: [f64; 2] = from_value(FIXTURE["first_auroc_interval"].clone()).unwrap();
    assert!(ours.iter().zip(scipy).all(|(a, b)| (a - b).abs() < 0.025), "{ours:?}, {scipy:?}");
}
