//! Losses, gradients and weights of each stage against PyTorch's, and what a learner hands on.

use std::fs;
use std::path::Path;

use ctscribe::label::Label;
use ctscribe::nn::{
    CtAgrg, Device, Engine, Learner, Options, Precision, Pretrained, SafetensorsFile, Sentence,
    Stage, Store,
};
use safetensors::SafeTensors;
use serde_json::{Value, from_value, json};
use tempfile::TempDir;

use super::lesson::Lesson;

const STEPS: usize = 4;

fn ct_net() -> Value {
    json!({"kind": "ct-net", "trunk_widths": [8, 16, 16, 56], "reduction_widths": [8, 8, 6], "reduction_padding": 1, "features": 24})
}

fn ct_vit() -> Value {
    json!({"kind": "ct-vit", "patch": [2, 16, 32], "width": 24, "spatial_layers": 2, "axial_layers": 1, "heads": 3, "head_width": 4, "codes": 40})
}

fn lesson(encoder: Value, stage: Stage) -> Lesson {
    let architecture = json!({
        "encoder": encoder,
        "heads": {"embedding": 12, "hidden": 8, "conditioning": [20, 16]},
        "decoder": {"layers": 2, "width": 32, "inner_width": 48, "heads": 4, "vocabulary": 50, "context": 16, "norm_epsilon": 1e-5, "positions": "wpe"},
        "search": {"beams": 2, "max_new_tokens": 12, "length_penalty": 1.0, "start_token": 49, "end_token": 49},
    });
    let grid = json!({"axes": ["superior", "left", "posterior"], "shape": [6, 64, 128], "spacing_mm": [1, 1, 1], "window_hu": [0, 1], "range": [-1, 1]});
    let mut rng = fastrand::Rng::with_seed(2);
    Lesson {
        architecture: from_value(architecture).unwrap(),
        grid: from_value(grid).unwrap(),
        stage,
        volumes: (0..3).map(|_| (0..6 * 64 * 128).map(|_| rng.f32() - 0.5).collect()).collect(),
        sentences: vec![3, 9, 1, 6],
    }
}

fn values(file: &Path, name: &str) -> Vec<f32> {
    bytemuck::cast_slice(&SafetensorsFile::open(file).unwrap().read(name).unwrap().bytes).to_vec()
}

fn length(values: impl Iterator<Item = f32>) -> f32 {
    values.map(|it| it * it).sum::<f32>().sqrt()
}

fn assert_matches_pytorch(encoder: Value, stage: Stage) {
    let (lesson, folder) = (lesson(encoder, stage), TempDir::new().unwrap());
    let [start, first, last, theirs] = ["start", "first", "last", "pytorch"]
        .map(|name| folder.path().join(format!("{name}.safetensors")));
    let mut learner = lesson.learner(folder.path());
    for (step, [expected, _]) in
        lesson.in_pytorch(folder.path(), STEPS, true).into_iter().enumerate()
    {
        let [loss, _] = lesson.step(&mut learner);
        assert!(
            (loss / expected - 1.0).abs() < 1e-3,
            "step {step}: a loss of {loss}, not {expected}"
        );
        learner.save_state(if step == 0 { &first } else { &last }).unwrap();
    }
    let bytes = fs::read(&theirs).unwrap();
    let file = SafeTensors::deserialize(&bytes).unwrap();
    for name in file.names().into_iter().filter(|name| !name.starts_with("gradient.")) {
        let [mut before, mut ours, mut expected] =
            [&start, &last, &theirs].map(|it| values(it, name));
        let gradient = format!("gradient.{name}");
        if file.tensor(&gradient).is_ok() {
            // After one step, Adam's mean is a tenth of the gradient.
            let mean = values(&first, &format!("adam.mean.{name}"));
            let gradient = values(&theirs, &gradient);
            let error = length(mean.iter().zip(&gradient).map(|(mean, it)| 10.0 * mean - it));
            assert!(
                error <= 1e-3 * length(gradient.iter().copied()) + 1e-6,
                "the gradient of {name} is off by {error}"
            );
            // Adam makes a full step of a gradient that is only rounding error.
            for weights in [&mut before, &mut ours, &mut expected] {
                let mut is_real = gradient.iter().map(|it| it.abs() > 1e-6);
                weights.retain(|_| is_real.next().unwrap());
            }
        }
        let [moved, error] =
            [before, ours].map(|it| length(it.iter().zip(&expected).map(|(a, b)| a - b)));
        assert!(error <= 0.05 * moved, "{name} moved by {moved}, and is off by {error}");
    }
}

#[test]
#[ignore = "needs Python with PyTorch"]
fn pretraining_matches_pytorch() {
    assert_matches_pytorch(ct_net(), Stage::Pretrain);
}

#[test]
#[ignore = "needs Python with PyTorch"]
fn the_heads_match_pytorch_with_either_encoder() {
    assert_matches_pytorch(ct_net(), Stage::Heads);
    assert_matches_pytorch(ct_vit(), Stage::Heads);
}

#[test]
#[ignore = "needs Python with PyTorch"]
fn the_decoder_matches_pytorch_fine_tuned_and_frozen() {
    assert_matches_pytorch(ct_net(), Stage::Decoder { frozen: false });
    assert_matches_pytorch(ct_net(), Stage::Decoder { frozen: true });
}

#[test]
fn a_restored_state_goes_on_exactly_even_with_dropout() {
    let (lesson, folder) = (lesson(ct_net(), Stage::Heads), TempDir::new().unwrap());
    let state = folder.path().join("state");
    let [mut first, mut second] = [(); 2].map(|()| lesson.learner(folder.path()));
    [&mut first, &mut second].into_iter().for_each(|it| it.begin(Stage::Heads, 0.5));
    lesson.step(&mut first);
    first.save_state(&state).unwrap();
    second.restore_state(&state).unwrap();
    for _ in 0..2 {
        assert_eq!(lesson.step(&mut first)[0], lesson.step(&mut second)[0]);
    }
}

#[test]
fn what_was_learned_is_what_is_served_in_every_ablation() {
    let cases = [(ct_net(), true, true), (ct_net(), false, true), (ct_vit(), true, false)];
    for (encoder, multi_task, multi_embedding) in cases {
        let (mut lesson, folder) = (lesson(encoder, Stage::Heads), TempDir::new().unwrap());
        let heads = &mut lesson.architecture.heads;
        (heads.multi_task, heads.multi_embedding) = (multi_task, multi_embedding);
        let mut learner = lesson.learner(folder.path());
        lesson.step(&mut learner);
        let reading = learner.classifier().unwrap().read(lesson.volumes[0].clone()).unwrap();
        let (labels, texts) = ([Label::Emphysema, Label::LungNodule], [vec![3, 4, 5], vec![7, 3]]);
        let examples = [0, 1].map(|it| Sentence {
            label: labels[it],
            embedding: reading.embeddings[labels[it] as usize].clone(),
            tokens: texts[it].clone(),
        });
        learner.begin(Stage::Decoder { frozen: false }, 0.0);
        for _ in 0..80 {
            learner.learn_sentences(&examples).unwrap();
            learner.step(4e-3, 0.0);
        }

        let file = folder.path().join("weights");
        learner.save_weights(&file).unwrap();
        let engine = Engine::choose(Options {
            device: Device::Cpu,
            precision: Precision::F32,
            ..Options::default()
        });
        let served = CtAgrg::load(
            &SafetensorsFile::open(&file).unwrap(),
            &lesson.architecture,
            &lesson.grid,
            engine.unwrap(),
        )
        .unwrap();
        let scan = served.classify(lesson.volumes[0].clone()).unwrap();
        assert!(scan.scores.iter().zip(&reading.scores).all(|(a, b)| (a - b).abs() < 0.01));
        let best: Vec<_> = served
            .describe(&scan, &labels)
            .unwrap()
            .into_iter()
            .map(|beams| beams[0].clone())
            .collect();
        assert_eq!(best, texts);
    }
}

#[test]
fn published_weights_are_taken_by_their_own_names() {
    let (lesson, folder) = (lesson(ct_net(), Stage::Pretrain), TempDir::new().unwrap());
    let [donor, published, adopted] =
        ["donor", "published.safetensors", "adopted"].map(|name| folder.path().join(name));
    let learner =
        |seed| Learner::new(&lesson.architecture, &lesson.grid, Device::Cpu, seed).unwrap();
    learner(1).save_weights(&donor).unwrap();
    let renames = [
        ("0", "conv1"),
        ("1", "bn1"),
        ("4", "layer1"),
        ("5", "layer2"),
        ("6", "layer3"),
        ("7", "layer4"),
    ];
    let rename = |name: String| {
        let name = name.replace("language_model.gpt.", "transformer.");
        renames.iter().fold(name, |name, (old, new)| {
            name.replace(&format!("visual_encoder.encoder.features.{old}"), new)
        })
    };
    let bytes = fs::read(&donor).unwrap();
    let tensors = SafeTensors::deserialize(&bytes).unwrap().tensors();
    safetensors::serialize_to_file(
        tensors.into_iter().map(|(name, it)| (rename(name), it)),
        None,
        &published,
    )
    .unwrap();

    let mut taker = learner(2);
    [Pretrained::ResNet, Pretrained::Gpt2]
        .into_iter()
        .for_each(|part| taker.adopt(part, &published).unwrap());
    taker.save_weights(&adopted).unwrap();
    let is_same = |name| values(&donor, name) == values(&adopted, name);
    assert!(is_same("visual_encoder.encoder.features.7.0.downsample.0.weight"));
    assert!(is_same("language_model.gpt.h.1.mlp.c_fc.weight"));
    assert!(!is_same("language_model.gpt.h.1.attn.uk.weight"));

    let mut wider = lesson.architecture.clone();
    wider.decoder.inner_width += 1;
    let error = Learner::new(&wider, &lesson.grid, Device::Cpu, 1)
        .unwrap()
        .adopt(Pretrained::Gpt2, &published);
    assert!(
        error.unwrap_err().to_string().contains("transformer.h.0.mlp.c_fc.bias has the shape [48]")
    );
}
