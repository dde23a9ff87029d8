//! The Impression model in the node and in `ctscribe report`.

use std::fs;
use std::path::Path;

use bytes::Bytes;
use ctscribe::impression::{Case, Tokens};
use ctscribe::label::Label;
use ctscribe::model::{Options, Precision};
use ctscribe::phantom::Phantom;
use ctscribe::seq2seq::Tuner;
use ctscribe::sr;
use dicom_core::VR;
use dicom_dictionary_std::tags;
use itertools::Itertools;
use serde_json::Value;
use tempfile::TempDir;

use super::pacs::Pacs;
use super::scanner::{push, with};
use super::server::{Server, ctscribe};

const PHANTOM_MODEL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/cli/demo/bundle");
const RANDOM_MODEL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/seq2seq/bart");
/// What the model learns to write for each token and indication.
const LESSONS: [(&str, &str, &str); 3] = [
    ("Paul", "Cough", "[1] The scan shows emphysema."),
    ("Mary", "Cough", "[1] Emphysema."),
    ("Paul", "Fever", "[1] Left emphysema."),
];

fn phantom(seed: u64) -> Phantom {
    Phantom { seed, abnormalities: [Label::Emphysema].into(), ..Phantom::default() }
}

fn study(seed: u64, physician: &str, indication: &str) -> Vec<Bytes> {
    let ordered = |file| {
        let file = with(&file, tags::STUDY_DESCRIPTION, VR::LO, "CT");
        let file = with(&file, tags::NAME_OF_PHYSICIANS_READING_STUDY, VR::PN, physician);
        with(&file, tags::REASON_FOR_THE_REQUESTED_PROCEDURE, VR::LO, indication)
    };
    phantom(seed).files().into_iter().map(ordered).collect()
}

/// The line of `report --json`, or its error.
fn report(phantom: &Phantom, flags: &[&str]) -> Result<Value, String> {
    let scan = TempDir::new().unwrap();
    phantom.write(scan.path()).unwrap();
    let mut command = ctscribe();
    command.arg("report").arg(scan.path()).args(["--json", "--model", PHANTOM_MODEL]);
    let output = command.args(flags).output().unwrap();
    serde_json::from_slice(&output.stdout).map_err(|_| String::from_utf8(output.stderr).unwrap())
}

/// Teaches the random model the lessons, for the findings that each of these phantoms gets.
fn teach(seeds: &[u64], folder: &Path) {
    let lesson = |(&seed, (token, indication, impression)): (_, (&str, &str, &'static str))| {
        let line = report(&phantom(seed), &[]).unwrap();
        let findings = line["findings"].as_array().unwrap().iter();
        let case = Case {
            description: "CT".into(),
            radiologist: token.into(),
            findings: findings
                .filter_map(|it| it["sentence"].as_str())
                .exactly_one()
                .unwrap()
                .into(),
            indication: indication.into(),
        };
        (case.whole_prompt(), impression)
    };
    let (prompts, impressions): (Vec<_>, Vec<_>) = seeds.iter().zip_eq(LESSONS).map(lesson).unzip();
    let pairs = prompts.iter().map(String::as_str).zip(impressions.clone()).collect_vec();
    let options = Options { precision: Precision::F32, ..Options::default() };
    let mut tuner = Tuner::load(RANDOM_MODEL, None, options, 0).unwrap();
    let is_learned = (0..3000).any(|_| {
        let loss = tuner.learn(&pairs, 0.0).unwrap();
        tuner.learner.step(0.01, 0.0);
        loss < 0.005
    });
    assert!(is_learned);
    assert_eq!(tuner.model().unwrap().generate(&prompts).unwrap(), impressions);
    tuner.export(folder).unwrap();
    let tokens =
        Tokens { default: "Mary".into(), radiologists: [("Other".into(), "Paul".into())].into() };
    fs::write(folder.join(Tokens::FILE), serde_json::to_vec(&tokens).unwrap()).unwrap();
}

#[test]
fn a_study_gets_the_impression_of_its_reading_physician_and_its_indication() {
    let (pacs, model) = (Pacs::start(), TempDir::new().unwrap());
    teach(&[1, 2, 3], model.path());
    let server = Server::start(&format!(
        "model = '{PHANTOM_MODEL}'\nprecision = 'f32'\n{}kinds = ['narrative']\n\
         [impression]\nmodel = '{}'\nradiologists = {{ 'Family^Given' = 'Paul' }}",
        pacs.destination("pacs"),
        model.path().display(),
    ));
    let studies = [
        ("Resident^One\\FAMILY^GIVEN^M^^MD", "Cough", "[1] The scan shows emphysema."),
        ("Unknown^Reader", "Cough", "[1] Emphysema."),
        ("Other^Reader", "Fever", "1. Emphysema."),
    ];
    for ((physician, indication, impression), count) in studies.into_iter().zip(1..) {
        push(server.address, &study(count as u64, physician, indication));
        let text = sr::narrative_text(&pacs.await_objects(count)[count - 1].file).unwrap();
        assert!(text.trim_end().ends_with(&format!("Impressions\n  {impression}")), "{text}");
        assert_eq!(text.contains("A language model generated"), impression.starts_with('['));
        assert!(!text.contains("Left"));
    }
    let sql = "select impression_origin ->> 'source', impression_origin ->> 'why', \
               impression_origin ->> 'token' from audit.reports order by 1 desc, 3 desc";
    assert_eq!(
        server.rows(sql),
        ["model|passed-guard|Paul", "model|passed-guard|Mary", "list|adds-side|Paul"]
    );
    assert!(!["Cough", "FAMILY", "mphysema"].iter().any(|it| server.log().contains(it)));

    let flags =
        ["--impression-model", model.path().to_str().unwrap(), "--impression-default", "Pal"];
    assert!(report(&phantom(1), &flags).unwrap_err().contains("its tokens are Mary, Paul"));
}

#[test]
fn a_model_that_fails_or_is_not_asked_leaves_the_plain_impression() {
    // No prompt has room for this token.
    let flags = ["--impression-model", RANDOM_MODEL, "--impression-default", &"Qz".repeat(200)];
    for (phantom, why) in [(phantom(1), "model-failed"), (Phantom::default(), "no-findings")] {
        let (line, plain) = (report(&phantom, &flags).unwrap(), report(&phantom, &[]).unwrap());
        assert_eq!(line["impression"], plain["impression"]);
        assert_eq!(line["impression_origin"]["why"], why);
        assert_eq!(plain["impression_origin"]["why"], "no-model");
    }
    assert!(report(&phantom(1), &flags[2..]).unwrap_err().contains("no Impression model"));
}
