//! The networks, in burn. They are written once, over the fused operations of `ops`, and run on
//! any [`Engine`]. No tensor leaves this module.

mod activation;
mod beam;
mod classifier;
mod colipri;
mod cpu;
mod ctagrg;
mod ctnet;
mod ctvit;
mod describer;
mod engine;
mod files;
mod gpt2;
mod learn;
mod ops;
mod patches;
mod resnet;
mod revct;
mod roberta;
mod seq2seq;
mod weights;
mod window;

pub use self::beam::{Rules, Search};
pub use self::classifier::{Classifier, EncoderConfig, HeadsConfig, Reading};
pub use self::colipri::{Colipri, ColipriConfig};
pub use self::ctagrg::{Architecture, CtAgrg};
pub use self::ctnet::CtNetConfig;
pub use self::ctvit::CtVitConfig;
pub use self::engine::{Device, Engine, KernelChoice, Options, Precision};
pub use self::files::{Checkpoint, SafetensorsFile, Shards};
pub use self::gpt2::{Gpt2Config, Positions};
pub use self::learn::{Learner, Pretrained, Sentence, Stage};
pub use self::revct::{RevCt, RevCtConfig, Verdict};
pub use self::roberta::{Roberta, RobertaConfig, RobertaEncoder};
pub use self::seq2seq::{
    EncoderDecoder, Family, Lora, Pair, Seq2SeqConfig, Seq2SeqLearner, Seq2SeqTensors,
};
pub use self::weights::{Store, Stored};

/// Why a network cannot be loaded or run.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error(
        "this build has no CUDA support: build it with `--features cuda`, or use `--device cpu`"
    )]
    BuiltWithoutCuda,
    #[error("no CUDA GPU was found: check the driver with `nvidia-smi`, or use `--device cpu`")]
    NoGpu,
    #[error("this processor does not have AVX2 and FMA")]
    NoAvx2,
    #[error("the tensor {0} is missing")]
    MissingTensor(String),
    #[error("the tensor {name} has the shape {found:?}, and the network needs {expected:?}")]
    MisshapenTensor { name: String, found: Vec<usize>, expected: Vec<usize> },
    #[error("the tensor {name} {problem}")]
    UnusableTensor { name: String, problem: &'static str },
    #[error("the network's sizes do not fit together: {0}")]
    Sizes(&'static str),
    #[error("the network's numbers overflowed: try `--precision f32`")]
    NotFinite,
    #[error("the loss is no longer finite: try a lower learning rate")]
    Diverged,
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Safetensors(#[from] safetensors::SafeTensorError),
    #[error(transparent)]
    Pytorch(#[from] pytorch_reader::PytorchError),
}
