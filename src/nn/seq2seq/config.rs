//! The BART and T5 families, from `config.json` as transformers writes it.

use serde::Deserialize;

use crate::nn::activation::Activation;

/// The sizes and the form of an encoder-decoder.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "Saved")]
pub struct Seq2SeqConfig {
    /// Its form.
    pub family: Family,
    /// Rows of the token table.
    pub vocabulary: usize,
    /// The longest sequence that it has positions for.
    pub context: usize,
    pub(super) width: usize,
    pub(super) encoder: StackConfig,
    pub(super) decoder: StackConfig,
    pub(super) activation: Activation,
    /// Whether a second projection multiplies the activation's result.
    pub(super) is_gated: bool,
    pub(super) norm_epsilon: f64,
    /// Factors on the tokens' embeddings, and on what the last layer reads.
    pub(super) scales: [f32; 2],
    /// T5's classes of distance, and the distance from which all share the last class.
    pub(super) buckets: [usize; 2],
}

/// The forms of encoder-decoder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    /// Norms after each part, and learned positions. BioBART too.
    Bart,
    /// BART with norms before each part, and sinusoids for positions.
    Pegasus,
    /// No biases, and attention that knows distances. T5 v1.1, FLAN-T5 and Clinical-T5 too.
    T5,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct StackConfig {
    pub layers: usize,
    pub heads: usize,
    pub head_width: usize,
    pub inner_width: usize,
}

#[derive(Deserialize)]
#[serde(tag = "model_type", rename_all = "lowercase")]
enum Saved {
    Bart(SavedBart),
    Pegasus(SavedBart),
    T5(SavedT5),
}

#[derive(Deserialize)]
struct SavedBart {
    vocab_size: usize,
    d_model: usize,
    max_position_embeddings: usize,
    encoder_layers: usize,
    encoder_attention_heads: usize,
    encoder_ffn_dim: usize,
    decoder_layers: usize,
    decoder_attention_heads: usize,
    decoder_ffn_dim: usize,
    activation_function: String,
    #[serde(default)]
    scale_embedding: bool,
}

#[derive(Deserialize)]
struct SavedT5 {
    vocab_size: usize,
    d_model: usize,
    d_kv: usize,
    d_ff: usize,
    num_heads: usize,
    num_layers: usize,
    num_decoder_layers: Option<usize>,
    relative_attention_num_buckets: usize,
    relative_attention_max_distance: Option<usize>,
    layer_norm_epsilon: f64,
    feed_forward_proj: Option<String>,
    /// Before transformers 5, the next one also said this.
    scale_decoder_outputs: Option<bool>,
    tie_word_embeddings: Option<bool>,
}

impl TryFrom<Saved> for Seq2SeqConfig {
    type Error = String;

    fn try_from(saved: Saved) -> Result<Self, String> {
        let config = match saved {
            Saved::Bart(saved) => saved.into_config(Family::Bart)?,
            Saved::Pegasus(saved) => saved.into_config(Family::Pegasus)?,
            Saved::T5(saved) => saved.into_config()?,
        };
        let is_whole = |it: StackConfig| {
            (1..=256).contains(&it.layers)
                && [it.heads, it.head_width, it.inner_width]
                    .iter()
                    .all(|it| (1..1 << 20).contains(it))
        };
        let fits = is_whole(config.encoder)
            && is_whole(config.decoder)
            && (2..1 << 20).contains(&config.width)
            && config.vocabulary.min(config.context) > 1
            && (4..config.buckets[1]).contains(&config.buckets[0]);
        fits.then_some(config).ok_or("its sizes do not fit together".into())
    }
}

impl SavedBart {
    fn into_config(self, family: Family) -> Result<Seq2SeqConfig, String> {
        let width = self.d_model;
        let stack = |layers, heads: usize, inner_width| {
            let head_width = if width.is_multiple_of(heads) { width / heads.max(1) } else { 0 };
            StackConfig { layers, heads, head_width, inner_width }
        };
        Ok(Seq2SeqConfig {
            family,
            vocabulary: self.vocab_size,
            context: self.max_position_embeddings,
            width,
            encoder: stack(self.encoder_layers, self.encoder_attention_heads, self.encoder_ffn_dim),
            decoder: stack(self.decoder_layers, self.decoder_attention_heads, self.decoder_ffn_dim),
            activation: activation(&self.activation_function)?,
            is_gated: false,
            norm_epsilon: 1e-5,
            scales: [if self.scale_embedding { (width as f32).sqrt() } else { 1.0 }, 1.0],
            buckets: [32, 128],
        })
    }
}

impl SavedT5 {
    fn into_config(self) -> Result<Seq2SeqConfig, String> {
        let (heads, head_width, inner_width) = (self.num_heads, self.d_kv, self.d_ff);
        let stack = |layers| StackConfig { layers, heads, head_width, inner_width };
        let form = self.feed_forward_proj.as_deref().unwrap_or("relu");
        let is_scaled = self.scale_decoder_outputs.or(self.tie_word_embeddings).unwrap_or(true);
        Ok(Seq2SeqConfig {
            family: Family::T5,
            vocabulary: self.vocab_size,
            context: usize::MAX,
            width: self.d_model,
            encoder: stack(self.num_layers),
            decoder: stack(self.num_decoder_layers.unwrap_or(self.num_layers)),
            activation: match form {
                "gated-gelu" => Activation::Gelu,
                _ => activation(form.trim_start_matches("gated-"))?,
            },
            is_gated: form.starts_with("gated-"),
            norm_epsilon: self.layer_norm_epsilon,
            scales: [1.0, if is_scaled { (self.d_model as f32).sqrt().recip() } else { 1.0 }],
            buckets: [
                self.relative_attention_num_buckets,
                self.relative_attention_max_distance.unwrap_or(128),
            ],
        })
    }
}

fn activation(name: &str) -> Result<Activation, String> {
    match name {
        "relu" => Ok(Activation::Relu),
        "gelu" => Ok(Activation::GeluErf),
        "gelu_new" | "gelu_pytorch_tanh" => Ok(Activation::Gelu),
        "silu" | "swish" => Ok(Activation::Silu),
        _ => Err(format!("the activation {name:?} is not supported")),
    }
}
