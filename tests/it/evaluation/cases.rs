//! Cases made by hand, with no model.

use ctscribe::eval::{Case, Results, Scorers};
use ctscribe::label::Label;
use ctscribe::model::{Estimate, Evaluation, Prediction, Split, Trial};

/// A scan of its own patient, with nothing in it and nothing flagged.
pub fn case(number: usize) -> Case {
    let absent = |label| Prediction { label, score: 0.0, present: false, beams: Vec::new() };
    Case {
        id: format!("scan {number}"),
        patient: format!("patient {number}"),
        phantom: false,
        truth: [false; 18],
        reference: String::new(),
        predictions: Label::ALL.map(absent).into(),
    }
}

/// A scan whose nodule the model found and described.
pub fn nodule(number: usize, beams: &[&str], reference: &str) -> Case {
    let (mut case, label) = (case(number), Label::LungNodule);
    let beams = beams.iter().map(|&beam| beam.into()).collect();
    case.predictions[label as usize] = Prediction { label, score: 0.9, present: true, beams };
    case.truth[label as usize] = true;
    Case { reference: reference.into(), ..case }
}

pub fn trial() -> Trial {
    let (model, digest, data) = ("model".into(), "0123456789ab".into(), "scans.csv".into());
    Trial { model, digest, data, split: Split::Test, seed: 0, left_out: 0 }
}

pub fn results(trial: Trial, cases: &[Case]) -> Results {
    Results::new(trial, cases, &Scorers::default(), &[]).unwrap()
}

pub fn evaluate(cases: &[Case]) -> Evaluation {
    results(trial(), cases).evaluation
}

#[track_caller]
pub fn assert_near(estimate: Estimate, expected: Option<f64>, tolerance: f64) {
    match estimate.value.zip(expected) {
        Some((value, expected)) => {
            assert!((value - expected).abs() <= tolerance, "{value}, {expected}")
        }
        None => assert_eq!(estimate.value, expected),
    }
}
