//! A PyTorch checkpoint of CT-AGRG becomes a bundle.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Error;
use super::bundle::{self, Bundle, TOKENIZER, WEIGHTS};
use super::manifest::{FORMAT, Manifest, Network, Provenance, Threshold};
use super::scope::Scope;
use crate::label::Label;
use crate::nn::{
    Architecture, Checkpoint, CtAgrg, CtNetConfig, Device, EncoderConfig, Engine, Gpt2Config,
    HeadsConfig, Options, Positions, Search,
};
use crate::volume::{Direction, Grid, Sampling};

/// The optional `variant.json`: where a checkpoint departs from the released model.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Variant {
    scope: Scope,
    preprocessing: Grid,
    encoder: EncoderConfig,
    heads: HeadsConfig,
}

impl Default for Variant {
    fn default() -> Self {
        Self {
            scope: Scope::CT_RATE,
            preprocessing: Grid {
                axes: [Direction::Superior, Direction::Left, Direction::Posterior],
                shape: [240, 480, 480],
                spacing_mm: [1.5, 0.75, 0.75],
                window_hu: [-1000.0, 200.0],
                // 0 to 1, less ImageNet's mean.
                range: [-0.449, 0.551],
                sampling: Sampling::Pytorch,
            },
            encoder: EncoderConfig::CtNet(CtNetConfig {
                trunk_widths: [64, 128, 256, 512],
                reduction_widths: [64, 32, 16],
                reduction_padding: 0,
                features: 2048,
            }),
            heads: HeadsConfig {
                embedding: 1024,
                hidden: 128,
                conditioning: [4096, 1024],
                multi_task: true,
                multi_embedding: true,
            },
        }
    }
}

/// `gpt2/config.json`, as transformers writes it.
#[derive(Deserialize)]
struct TransformersConfig {
    #[serde(rename = "activation_function")]
    _activation: TanhGelu,
    n_layer: usize,
    n_embd: usize,
    n_inner: Option<usize>,
    n_head: usize,
    n_positions: usize,
    vocab_size: usize,
    layer_norm_epsilon: f64,
    bos_token_id: u32,
    eos_token_id: u32,
}

/// The names of the one activation that the decoder has.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum TanhGelu {
    GeluNew,
    GeluPytorchTanh,
}

#[derive(Deserialize)]
struct Thresholds {
    thresholds: BTreeMap<Label, f32>,
}

/// Makes a bundle from a folder of `model_state_dict.pth`, `thresholds.json` and `gpt2/`.
pub fn import_ct_agrg(source: &Path, folder: &Path, positions: Positions) -> Result<Bundle, Error> {
    let (state_dict, tokenizer) =
        (source.join("model_state_dict.pth"), source.join("gpt2/tokenizer.json"));
    let Variant { scope, preprocessing, encoder, heads } = read_variant(source)?;
    let (decoder, search) = read_gpt2_config(&source.join("gpt2/config.json"), positions)?;
    bundle::read_tokenizer(&tokenizer)?;
    let network = Architecture { encoder, heads, decoder, search };
    let manifest = Manifest {
        format: FORMAT,
        name: "CT-AGRG".into(),
        scope,
        preprocessing: preprocessing.clone(),
        network: Network::CtAgrg(network.clone()),
        labels: read_thresholds(&source.join("thresholds.json"))?,
        provenance: Provenance {
            made_by: concat!("ctscribe ", env!("CARGO_PKG_VERSION"), " model import ct-agrg")
                .into(),
            source_sha256: bundle::sha256(&state_dict)?,
            published: None,
            split_seed: None,
        },
        sha256: BTreeMap::new(),
        evaluation: None,
    };
    manifest.check().map_err(Error::reading(source))?;

    let checkpoint = Checkpoint::open(&state_dict).map_err(Error::reading(&state_dict))?;
    // Building the network is what checks each tensor, and picks those that it needs.
    CtAgrg::load(&checkpoint, &network, &preprocessing, checking_engine()?)
        .map_err(Error::reading(&state_dict))?;
    Bundle::create(folder, manifest, |partial| {
        checkpoint.save_used(&partial.join(WEIGHTS))?;
        Ok(fs::copy(tokenizer, partial.join(TOKENIZER)).map(drop)?)
    })
}

/// The sizes in a `config.json` of transformers, and the paper's search with its tokens.
pub fn read_gpt2_config(path: &Path, positions: Positions) -> Result<(Gpt2Config, Search), Error> {
    let config: TransformersConfig = read_json(path)?;
    let decoder = Gpt2Config {
        layers: config.n_layer,
        width: config.n_embd,
        inner_width: config.n_inner.unwrap_or(4 * config.n_embd),
        heads: config.n_head,
        vocabulary: config.vocab_size,
        context: config.n_positions,
        norm_epsilon: config.layer_norm_epsilon,
        positions,
    };
    Ok((decoder, paper_search(config.bos_token_id, config.eos_token_id)))
}

/// The paper's search: 4 beams of 60 tokens, counting the first.
pub fn paper_search(start_token: u32, end_token: u32) -> Search {
    Search { beams: 4, max_new_tokens: 59, length_penalty: 1.0, start_token, end_token }
}

fn read_thresholds(path: &Path) -> Result<Vec<Threshold>, Error> {
    let Thresholds { thresholds } = read_json(path)?;
    let threshold = |label| match thresholds.get(&label) {
        Some(&threshold) => Ok(Threshold { label, threshold }),
        None => Err(Error::reading(path)(format!("it has no threshold for {label}"))),
    };
    Label::ALL.into_iter().map(threshold).collect()
}

/// For a network that is built only to check its tensors, on a host that may have no GPU.
pub(super) fn checking_engine() -> Result<Engine, crate::nn::Error> {
    Engine::choose(Options { device: Device::Cpu, ..Options::default() })
}

pub(super) fn read_variant<T: DeserializeOwned + Default>(source: &Path) -> Result<T, Error> {
    let path = source.join("variant.json");
    if path.exists() { read_json(&path) } else { Ok(T::default()) }
}

pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    serde_json::from_slice(&fs::read(path).map_err(Error::reading(path))?)
        .map_err(Error::reading(path))
}
