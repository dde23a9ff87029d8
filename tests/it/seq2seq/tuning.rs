//! Steps of fine-tuning, whole and through adapters.

use std::fs;
use std::path::Path;

use ctscribe::nn::{Lora, Options, SafetensorsFile, Store};
use ctscribe::seq2seq::{Seq2Seq, Tuner};
use itertools::Itertools;

use super::parity::Answers;
use super::{exact, fixture, python, stdout};

const FAMILIES: [&str; 4] = ["bart", "pegasus", "t5", "t5-1.0"];
const PAIRS: [(&str, &str); 2] = [
    ("Findings: A nodule lies in the right lower lobe.", "[1] Nodule."),
    ("The heart is enlarged.", "[1] Cardiomegaly. [2] No pleural effusion."),
];
const RATE: f64 = 0.01;
const DECAY: f64 = 0.1;
const STEPS: usize = 4;

fn tuner(name: &str, rank: Option<usize>, options: Options) -> Tuner {
    let lora = rank.map(|rank| Lora { rank: rank.try_into().unwrap() });
    Tuner::load(fixture(name).to_str().unwrap(), lora, options, 0).unwrap()
}

fn losses(tuner: &mut Tuner, dropout: f64) -> Vec<f32> {
    let step = |_| {
        let loss = tuner.learn(&PAIRS, dropout).unwrap();
        tuner.learner.step(RATE, DECAY);
        loss
    };
    (0..STEPS).map(step).collect()
}

fn assert_close(ours: &[f32], expected: &[f32], tolerance: f32) {
    let is_close = ours.iter().zip_eq(expected).all(|(a, b)| (a - b).abs() < tolerance);
    assert!(is_close, "{ours:?}, not {expected:?}");
}

#[test]
fn the_exported_model_is_the_one_that_learned() {
    for (name, rank) in itertools::iproduct!(FAMILIES, [None, Some(2)]) {
        let (mut tuner, folder) = (tuner(name, rank, exact()), tempfile::tempdir().unwrap());
        let losses = losses(&mut tuner, 0.0);
        assert!(losses[STEPS - 1] < losses[0] - 0.01, "{name}: {losses:?}");
        tuner.export(folder.path()).unwrap();
        let exported = Seq2Seq::load(folder.path().to_str().unwrap(), exact()).unwrap();
        let loss = tuner.learn(&PAIRS[..1], 0.0).unwrap();
        assert_close(&exported.log_likelihoods(&PAIRS[..1]).unwrap(), &[-loss], 1e-4);
    }
}

#[test]
fn adapters_change_only_the_queries_and_the_values() {
    let (mut tuner, folder) = (tuner("bart", Some(2), exact()), tempfile::tempdir().unwrap());
    losses(&mut tuner, 0.1);
    tuner.export(folder.path()).unwrap();
    let open = |folder: &Path| SafetensorsFile::open(&folder.join("model.safetensors")).unwrap();
    let (before, after) = (open(&fixture("bart")), open(folder.path()));
    let is_changed = |name| {
        let name = format!("model.decoder.layers.1.{name}.weight");
        before.read(&name).unwrap().bytes != after.read(&name).unwrap().bytes
    };
    let names = ["self_attn.q_proj", "encoder_attn.v_proj", "self_attn.k_proj", "fc1"];
    assert_eq!(names.map(is_changed), [true, true, false, false]);
}

#[test]
fn a_restored_state_goes_on_as_if_nothing_had_happened() {
    for rank in [None, Some(2)] {
        let (mut first, state) =
            (tuner("t5", rank, exact()), tempfile::NamedTempFile::new().unwrap());
        losses(&mut first, 0.1);
        first.learner.save_state(state.path()).unwrap();
        let mut second = tuner("t5", rank, exact());
        second.learner.restore_state(state.path()).unwrap();
        assert_eq!(losses(&mut second, 0.1), losses(&mut first, 0.1));
    }
}

#[test]
fn rounded_products_learn_as_exact_ones_do() {
    let [rounded, exact] =
        [Options::default(), exact()].map(|it| losses(&mut tuner("bart", None, it), 0.0));
    assert_close(&rounded, &exact, 0.05);
}

#[test]
#[ignore = "needs Python with transformers"]
fn steps_agree_with_transformers_and_it_reads_the_result() {
    for name in ["bart", "pegasus", "t5"] {
        let scratch = tempfile::tempdir().unwrap();
        let batches = scratch.path().join("batches.json");
        fs::write(&batches, serde_json::to_vec(&[PAIRS; STEPS]).unwrap()).unwrap();
        let rates = [RATE, DECAY].map(|it| it.to_string());
        let theirs = stdout(python("tune_seq2seq.py").args([fixture(name), batches]).args(rates));
        let theirs: Vec<[f32; 2]> = serde_json::from_str(&theirs).unwrap();
        let mut tuner = tuner(name, None, exact());
        assert_close(&losses(&mut tuner, 0.0), &theirs.iter().map(|it| it[0]).collect_vec(), 2e-3);

        tuner.export(scratch.path()).unwrap();
        let (folder, texts) = (scratch.path().to_str().unwrap(), PAIRS.map(|it| it.0.to_owned()));
        Answers::of_transformers(folder, &texts).assert_same(folder, &texts, exact());
    }
}
