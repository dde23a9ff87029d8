//! The networks give PyTorch's numbers.

use std::collections::BTreeMap;
use std::fs;

use ctscribe::model::{Device, Model, Options, Positions, Precision, Prediction, import_ct_agrg};
use ctscribe::nn::KernelChoice;

use super::{small_bundle, small_checkpoint};

#[derive(serde::Deserialize)]
struct Expected {
    scores: Vec<f32>,
    beams: Vec<String>,
}

fn expected(positions: &str) -> Expected {
    let json = fs::read(small_checkpoint().join("expected.json")).unwrap();
    serde_json::from_slice::<BTreeMap<String, Expected>>(&json).unwrap().remove(positions).unwrap()
}

/// The volume of `write_expected`: noise between one triplet of padding and two.
fn predict(model: &Model) -> Vec<Prediction> {
    let [slices, height, width] = model.manifest().preprocessing.shape;
    let scanned = 3 * height * width..(slices - 6) * height * width;
    let value = |index| {
        if scanned.contains(&index) {
            (index * index % 1021) as f32 / 1021.0 - 0.449
        } else {
            -0.449
        }
    };
    model.predict((0..slices * height * width).map(value).collect()).unwrap().predictions
}

fn worst_error(predictions: &[Prediction], expected: &Expected) -> f32 {
    assert_eq!(predictions.len(), expected.scores.len());
    predictions
        .iter()
        .zip(&expected.scores)
        .map(|(it, score)| (it.score - score).abs())
        .fold(0.0, f32::max)
}

#[test]
fn in_f32_the_scores_and_every_beam_are_pytorchs() {
    for (positions, name) in [(Positions::Wpe, "wpe"), (Positions::Wte, "wte")] {
        let (bundle, expected) = (tempfile::tempdir().unwrap(), expected(name));
        import_ct_agrg(&small_checkpoint(), bundle.path(), positions).unwrap();
        for kernels in [KernelChoice::Auto, KernelChoice::Portable, KernelChoice::Stock] {
            let options = Options { device: Device::Cpu, precision: Precision::F32, kernels };
            let predictions = predict(&Model::load(bundle.path(), options).unwrap());
            assert!(
                worst_error(&predictions, &expected) < 1e-5,
                "{name} {kernels:?}: {predictions:?}"
            );
            let beams: Vec<_> = predictions.into_iter().flat_map(|it| it.beams).collect();
            assert_eq!(beams, expected.beams, "{name} {kernels:?}");
        }
    }
}

#[test]
fn at_the_default_precision_scores_stay_close() {
    let predictions = predict(&Model::load(small_bundle(), Options::default()).unwrap());
    assert!(worst_error(&predictions, &expected("wpe")) < 0.002, "{predictions:?}");
}

#[test]
fn a_scan_that_breaks_the_model_is_an_error_and_the_next_one_is_read() {
    let model = Model::load(small_bundle(), Options::default()).unwrap();
    let voxels = model.manifest().preprocessing.shape.iter().product();
    assert!(model.predict(vec![f32::NAN; voxels]).unwrap_err().to_string().contains("overflowed"));
    assert!(model.predict(vec![0.0; 7]).unwrap_err().to_string().contains("panicked"));
    assert_eq!(predict(&model).iter().filter(|it| it.present).count(), 5);
}
