//! In f32, each family gives transformers' tokens, however its files were saved.

use std::collections::BTreeMap;
use std::fs;

use ctscribe::causes::Causes;
use ctscribe::nn::{KernelChoice, Options};
use ctscribe::seq2seq::Seq2Seq;
use itertools::Itertools;
use serde::Deserialize;

use super::{exact, fixture, python, stdout};

#[derive(Deserialize)]
struct Fixtures {
    texts: Vec<String>,
    models: BTreeMap<String, Answers>,
}

#[derive(Deserialize)]
pub struct Answers {
    tokens: Vec<Vec<u32>>,
    generated: Vec<String>,
    log_likelihoods: Vec<f32>,
}

impl Answers {
    pub fn of_transformers(model: &str, texts: &[String]) -> Self {
        serde_json::from_str(&stdout(python("seq2seq.py").arg(model).args(texts))).unwrap()
    }

    pub fn assert_same(&self, name: &str, texts: &[String], options: Options) {
        let model = Seq2Seq::load(name, options).unwrap();
        self.assert_likelihoods(&model, texts, 1e-4);
        assert_eq!(model.generate_tokens(texts).unwrap(), self.tokens, "{name}");
        assert_eq!(model.generate(&texts[..1]).unwrap(), self.generated[..1], "{name}");
    }

    fn assert_likelihoods(&self, model: &Seq2Seq, texts: &[String], tolerance: f32) {
        let pairs = texts.iter().map(String::as_str).circular_tuple_windows().collect_vec();
        let ours = model.log_likelihoods(&pairs).unwrap();
        let is_close =
            ours.iter().zip_eq(&self.log_likelihoods).all(|(a, b)| (a - b).abs() < tolerance);
        assert!(is_close, "{ours:?}, not {:?}", self.log_likelihoods);
    }
}

fn fixtures() -> Fixtures {
    serde_json::from_slice(&fs::read(fixture("answers.json")).unwrap()).unwrap()
}

#[test]
fn each_family_gives_the_tokens_of_transformers() {
    let Fixtures { texts, models } = fixtures();
    assert_eq!(models.len(), 4);
    for (name, answers) in models {
        let folder = fixture(&name).display().to_string();
        answers.assert_same(&folder, &texts, exact());
        answers.assert_same(&folder, &texts, Options { kernels: KernelChoice::Stock, ..exact() });
        let rounded = Seq2Seq::load(&folder, Options::default()).unwrap();
        answers.assert_likelihoods(&rounded, &texts, 0.005);
    }
}

#[test]
fn a_prompt_fits_up_to_the_models_last_position() {
    let model = Seq2Seq::load(fixture("bart").to_str().unwrap(), exact()).unwrap();
    // One token each, and two special ones.
    assert!(model.fits(&"~".repeat(94)).unwrap());
    assert!(!model.fits(&"~".repeat(95)).unwrap());
    // As text, it takes more than one token.
    assert!(!model.fits(&format!("{}</s>", "~".repeat(93))).unwrap());
}

#[test]
fn a_broken_folder_is_refused_with_its_cause() {
    type Damage = fn(&std::path::Path);
    fn edit(folder: &std::path::Path, old: &str, new: &str) {
        let path = folder.join("config.json");
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(old, new)).unwrap();
    }
    let cases: [(Damage, &str); 6] = [
        (|it| fs::remove_file(it.join("model.safetensors")).unwrap(), "no model.safetensors"),
        (|it| fs::remove_file(it.join("vocab.json")).unwrap(), "no tokenizer.json"),
        (|it| fs::write(it.join("model.safetensors"), "cut").unwrap(), "cannot read its weights"),
        (|it| edit(it, "\"bart\"", "\"gpt2\""), "expected one of `bart`, `pegasus`, `t5`"),
        (|it| edit(it, "\"d_model\": 16", "\"d_model\": 15"), "sizes do not fit"),
        (|it| edit(it, "\"decoder_layers\": 2", "\"decoder_layers\": 3"), "decoder.layers.2"),
    ];
    for (damage, expected) in cases {
        let folder = tempfile::tempdir().unwrap();
        for file in fs::read_dir(fixture("bart")).unwrap().map(Result::unwrap) {
            fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
        }
        damage(folder.path());
        let error = Seq2Seq::load(folder.path().to_str().unwrap(), exact()).unwrap_err();
        let error = Causes(error.as_ref()).to_string();
        assert!(error.contains(expected), "{error}");
    }
}

/// `SEQ2SEQ_MODELS` names others, with commas between, and `SEQ2SEQ_PROMPTS` a file of prompts.
#[test]
#[ignore = "needs Python with transformers, and the hub"]
fn published_models_give_the_tokens_of_transformers() {
    let texts = match std::env::var_os("SEQ2SEQ_PROMPTS") {
        Some(file) => fs::read_to_string(file).unwrap().lines().map(String::from).collect(),
        None => fixtures().texts,
    };
    for name in std::env::var("SEQ2SEQ_MODELS").unwrap_or("google/flan-t5-small".into()).split(',')
    {
        Answers::of_transformers(name, &texts).assert_same(name, &texts, exact());
    }
}
