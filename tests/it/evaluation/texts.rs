//! Each text metric against what `tests/python/make_text_metrics.py` had the usual libraries compute.

use std::sync::LazyLock;

use ctscribe::eval::impressions::{Pair, Results, Trial};
use ctscribe::eval::{Family, Metric, Reader, ScorerChoice, Scorers, Texts, rouge_l};
use ctscribe::impression::{Case, Row};
use ctscribe::model::{Device, Options, Precision};
use ctscribe::nn::KernelChoice;
use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, from_value};

use super::cases::assert_near;

pub static FIXTURE: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../fixtures/text-metrics.json")).unwrap()
});

pub fn fixture_model(name: &str) -> String {
    format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn rows() -> &'static [Value] {
    FIXTURE["texts"].as_array().unwrap()
}

fn texts() -> Vec<Texts<'static>> {
    let texts = rows().iter().map(|row| {
        let [generated, reference, findings] =
            ["generated", "reference", "findings"].map(|it| row[it].as_str().unwrap());
        Texts { generated, reference, findings }
    });
    texts.collect()
}

fn measure(texts: &[Texts]) -> Vec<Metric> {
    Family::ALL.into_iter().flat_map(|family| family.measure(texts)).collect()
}

/// Each report is of its own patient.
pub fn results(texts: &[Texts], readers: &[Reader]) -> Results {
    let pair = |(line, it): (usize, &Texts)| {
        let case = Case { findings: it.findings.into(), ..Case::default() };
        let row = Row { id: line.to_string(), line, patient: None, case, impression: None };
        Pair { row, reference: it.reference.into(), generated: it.generated.into() }
    };
    let pairs = texts.iter().enumerate().map(pair).collect();
    let trial = Trial { as_written: true, ..Trial::default() };
    Results::new(trial, pairs, &Scorers::default(), readers).unwrap()
}

#[track_caller]
fn assert_agree(metrics: &[Metric], expected: &[&Value], tolerance: f64) {
    let keys = metrics.iter().map(|it| &it.key).sorted().collect_vec();
    assert_eq!(keys, expected[0].as_object().unwrap().keys().sorted().collect_vec());
    for Metric { key, values, .. } in metrics {
        for (at, (ours, row)) in values.iter().zip_eq(expected).enumerate() {
            let theirs = row[key].as_f64();
            let agree =
                ours.zip(theirs).map_or(*ours == theirs, |(a, b)| (a - b).abs() < tolerance);
            assert!(agree, "{key} of text {at}: {ours:?}, {theirs:?}");
        }
    }
}

#[test]
fn each_text_agrees_with_the_libraries() {
    let expected = rows().iter().map(|row| &row["expected"]).collect_vec();
    assert_agree(&measure(&texts()), &expected, 1e-9);
    for (texts, expected) in texts().iter().zip(expected) {
        let ours = rouge_l(texts.generated, texts.reference);
        assert!((ours - expected["rouge_l"].as_f64().unwrap()).abs() < 1e-9, "{texts:?}");
    }
}

#[test]
fn words_match_where_nltk_gives_them_one_stem() {
    let stems: Vec<(String, String, String)> = from_value(FIXTURE["stems"].clone()).unwrap();
    for (word, stem, stem_of_stem) in stems {
        assert_eq!(rouge_l(&word, &stem), f64::from(stem == stem_of_stem), "{word}, {stem}");
    }
}

#[test]
fn means_and_correlations_agree_with_scipy() {
    let scores = rows().iter().map(|row| row["reader"].as_f64()).collect();
    let summary = results(&texts(), &[Reader { name: "A".into(), scores }]).summary;
    assert_eq!(summary.metrics.len(), FIXTURE["spearman"].as_object().unwrap().len());
    for (key, figure) in &summary.metrics {
        let values = rows().iter().filter_map(|row| row["expected"][key].as_f64()).collect_vec();
        assert_near(figure.mean, Some(values.iter().sum::<f64>() / values.len() as f64), 1e-9);
        assert_near(figure.spearman[0].1, FIXTURE["spearman"][key].as_f64(), 1e-9);
    }
    let ours = summary.metrics[0].1.spearman[0].1.interval.unwrap();
    let scipy: [f64; 2] = from_value(FIXTURE["rouge_1_spearman_interval"].clone()).unwrap();
    assert!(ours.iter().zip(scipy).all(|(a, b)| (a - b).abs() < 0.03), "{ours:?}, {scipy:?}");
}

#[test]
fn a_reader_who_gives_one_score_to_all_correlates_with_nothing() {
    let reader = Reader { name: "A".into(), scores: vec![Some(3.0); 4] };
    let summary = results(&texts()[..4], &[reader]).summary;
    assert!(summary.metrics.iter().all(|it| it.1.spearman[0].1 == Default::default()));
}

#[test]
fn scorers_agree_with_bert_score_and_transformers() {
    let bert = || ScorerChoice {
        bertscore: Some(fixture_model("roberta")),
        bertscore_layer: Some(2),
        ..ScorerChoice::default()
    };
    let bart = |name| ScorerChoice {
        bartscore: vec![fixture_model(&format!("seq2seq/{name}"))],
        ..ScorerChoice::default()
    };
    let exact = Options { device: Device::Cpu, precision: Precision::F32, ..Options::default() };
    for (name, choice, options, tolerance) in [
        ("roberta", bert(), exact, 1e-5),
        ("roberta", bert(), Options { kernels: KernelChoice::Stock, ..exact }, 1e-5),
        ("roberta", bert(), Options { precision: Precision::Auto, ..exact }, 2e-3),
        ("bart", bart("bart"), exact, 1e-4),
        ("bart", bart("bart"), Options { precision: Precision::Auto, ..exact }, 5e-3),
        ("pegasus", bart("pegasus"), exact, 1e-4),
        ("t5", bart("t5"), exact, 1e-4),
    ] {
        let expected = FIXTURE["models"][name].as_array().unwrap().iter().collect_vec();
        let metrics = Scorers::load(&choice, options).unwrap().measure(&texts()[..expected.len()]);
        assert_agree(&metrics.unwrap(), &expected, tolerance);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::with_cases(64) })]

    #[test]
    fn any_text_has_values_in_range(texts in prop::array::uniform3("[abİé1.\n _≥]{0,40}|\\PC{0,20}")) {
        let [generated, reference, findings] = texts.each_ref().map(String::as_str);
        let texts = Texts { generated, reference, findings };
        for Metric { key, values, .. } in measure(&[texts, Texts { reference: "other", ..texts }]) {
            let most = match key.as_str() {
                "cider" => 10.0,
                "compression" | "density" => 100.0,
                _ => 1.0,
            };
            prop_assert!(values[0].is_none_or(|it| (0.0..=most + 1e-12).contains(&it)), "{key}");
            prop_assert!(texts.has_reference() || values[0].is_none());
        }
    }

    #[test]
    fn rouge_l_finds_every_word_that_was_kept(words in prop::collection::vec(("[abc]", any::<bool>()), 1..200)) {
        let all = words.iter().map(|it| &it.0).join(" ");
        let kept = words.iter().filter(|it| it.1).map(|it| &it.0).collect_vec();
        let expected = 2.0 * kept.len() as f64 / (kept.len() + words.len()) as f64;
        let kept = kept.iter().join(" ");
        prop_assert_eq!([rouge_l(&kept, &all), rouge_l(&all, &kept)], [expected; 2]);
    }
}
