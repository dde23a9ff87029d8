//! The files of a model, in each of the ways that transformers has saved them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::sentencepiece;
use super::vocabulary::{SpecialTokens, Vocabulary};
use crate::hub::Hub;
use crate::nn::{Family, Seq2SeqConfig, Seq2SeqTensors, Shards};

pub const CONFIG: &str = "config.json";
pub const GENERATION_CONFIG: &str = "generation_config.json";
pub const TOKENIZER: &str = "tokenizer.json";
/// The safer and faster form first.
pub const WEIGHTS: [&str; 2] = ["model.safetensors", "pytorch_model.bin"];

/// A model whose files are all on this machine.
pub struct Saved {
    pub config: Seq2SeqConfig,
    pub config_file: PathBuf,
    pub generation_file: Option<PathBuf>,
    pub tokenizer_json: String,
    pub weight_files: Vec<PathBuf>,
}

impl Saved {
    /// The small files come first, so that no weights are downloaded for a model that cannot run.
    pub fn find(model: &str) -> anyhow::Result<Self> {
        let hub = Hub::from_env();
        let config_file = hub.file(model, CONFIG)?;
        let config: Seq2SeqConfig = read_json(&config_file)?;
        Ok(Self {
            config,
            config_file,
            generation_file: hub.optional_file(model, GENERATION_CONFIG)?,
            tokenizer_json: tokenizer_json(&hub, model, config.family)?,
            weight_files: weight_files(&hub, model)?,
        })
    }

    pub fn tensors(&self) -> anyhow::Result<Seq2SeqTensors> {
        let shards = Shards::open(&self.weight_files).context("cannot read its weights")?;
        Ok(Seq2SeqTensors::new(self.config, shards)?)
    }

    pub fn vocabulary(&self) -> anyhow::Result<Vocabulary> {
        let in_config: SpecialTokens = read_json(&self.config_file)?;
        let own = self.generation_file.as_deref().map(read_json::<SpecialTokens>).transpose()?;
        let special = own.map_or(in_config, |own| own.or(in_config));
        Vocabulary::new(&self.tokenizer_json, special, self.config.context)
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    let read = || anyhow::Ok(serde_json::from_slice(&fs::read(path)?)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// The weights of any model that transformers saved.
pub fn weight_files(hub: &Hub, model: &str) -> anyhow::Result<Vec<PathBuf>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }
    for name in WEIGHTS {
        if let Some(whole) = hub.optional_file(model, name)? {
            return Ok(vec![whole]);
        }
        if let Some(index) = hub.optional_file(model, &format!("{name}.index.json"))? {
            let shards = BTreeSet::from_iter(read_json::<Index>(&index)?.weight_map.into_values());
            return shards.iter().map(|shard| hub.file(model, shard)).collect();
        }
    }
    bail!("it has no {}", WEIGHTS.join(" and no "))
}

/// Many published models have only the files that came before `tokenizer.json`. RoBERTa's
/// are as BART's.
pub fn tokenizer_json(hub: &Hub, model: &str, family: Family) -> anyhow::Result<String> {
    if let Some(file) = hub.optional_file(model, TOKENIZER)? {
        return Ok(fs::read_to_string(file)?);
    }
    let json = if let Some(file) = hub.optional_file(model, "spiece.model")? {
        sentencepiece::tokenizer(&fs::read(file)?, family).context("cannot read spiece.model")?
    } else if let Some(file) = hub.optional_file(model, "vocab.json")? {
        byte_pairs(read_json(&file)?, &fs::read_to_string(hub.file(model, "merges.txt")?)?)
    } else {
        bail!("it has no {TOKENIZER}, spiece.model or vocab.json")
    };
    Ok(json.to_string())
}

/// BART's tokenizer.
fn byte_pairs(vocabulary: Value, merges: &str) -> Value {
    let merges: Vec<_> = merges.lines().filter(|line| !line.starts_with("#version")).collect();
    let special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"].into_iter();
    let special = special.filter_map(|text| Some((vocabulary[text].as_u64()? as usize, text)));
    let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true});
    json!({
        "version": "1.0",
        "added_tokens": sentencepiece::added_tokens(special),
        "pre_tokenizer": bytes,
        "decoder": bytes,
        "post_processor": {
            "type": "RobertaProcessing",
            "cls": ["<s>", vocabulary["<s>"]],
            "sep": ["</s>", vocabulary["</s>"]],
            "add_prefix_space": false,
            "trim_offsets": true,
        },
        "model": {"type": "BPE", "vocab": vocabulary, "merges": merges},
    })
}
