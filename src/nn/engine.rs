//! Where the networks run, and in what precision.

use std::fmt;

use burn::tensor::{DType, Device as BurnDevice, Int, Tensor, TensorData};
use itertools::iproduct;
use ndarray::{ArrayView, Dimension};
use serde::{Deserialize, Serialize};

use super::Error;
use super::cpu::{Format, Instructions, Isa};

/// How a user wants the model run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// Where the model runs
    #[arg(long, value_enum, default_value_t, env = "CTSCRIBE_DEVICE", ignore_case = true)]
    pub device: Device,
    /// The precision of the model's products
    #[arg(long, value_enum, default_value_t, env = "CTSCRIBE_PRECISION", ignore_case = true)]
    pub precision: Precision,
    /// The CPU kernels, for comparisons
    #[arg(long, value_enum, default_value_t, env = "CTSCRIBE_KERNELS", ignore_case = true)]
    pub kernels: KernelChoice,
}

/// Where the model runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Device {
    /// A GPU if there is one, else the CPU
    #[default]
    Auto,
    /// The CPU
    Cpu,
    /// The first NVIDIA GPU
    Cuda,
}

/// The precision of the factors of each product. All else is f32.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// Fewer bits where the device is faster for it
    #[default]
    Auto,
    /// 32 bits everywhere
    F32,
}

/// The CPU kernels.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum KernelChoice {
    /// The fastest that this processor has
    #[default]
    Auto,
    /// AVX2 with FMA
    Avx2,
    /// Plain loops, in f32
    Portable,
    /// burn's own operations, in f32
    Stock,
}

/// A device, and the way that the fused operations are carried out on it.
#[derive(Debug, Clone)]
pub struct Engine {
    device: BurnDevice,
    pub(super) method: Method,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Method {
    /// burn's own operations, with products in this type.
    Stock(DType),
    Kernels(Isa),
}

impl Engine {
    /// The engine that `options` ask for, if this build and this machine have it.
    pub fn choose(options: Options) -> Result<Self, Error> {
        let exact = options.precision == Precision::F32;
        if options.device != Device::Cpu {
            match gpu() {
                // f16 has three more bits than bfloat16, and every tensor core has it.
                Ok(device) => {
                    let method = Method::Stock(if exact { DType::F32 } else { DType::F16 });
                    return Ok(Self { device, method });
                }
                Err(error) if options.device == Device::Cuda => return Err(error),
                Err(_) => {}
            }
        }
        let wanted: &[_] = match options.kernels {
            KernelChoice::Auto => &Instructions::ALL,
            KernelChoice::Avx2 => &[Instructions::Avx2],
            KernelChoice::Portable => &[Instructions::Portable],
            KernelChoice::Stock => return Ok(Self::cpu(Method::Stock(DType::F32))),
        };
        let formats: &[_] = if exact { &[Format::F32] } else { &[Format::Int16, Format::F32] };
        let isa = iproduct!(formats, wanted).find_map(|(&format, &set)| Isa::detect(set, format));
        Ok(Self::cpu(Method::Kernels(isa.ok_or(Error::NoAvx2)?)))
    }

    /// This engine for linear layers that can do with 8 bits, if it rounds at all and has them.
    pub(super) fn coarse(&self) -> Self {
        match self.method {
            Method::Kernels(isa) if isa.format() == Format::Int16 => Self::cpu(Method::Kernels(
                Isa::detect(isa.instructions(), Format::Int8).unwrap_or(isa),
            )),
            _ => self.clone(),
        }
    }

    /// This engine for a network whose numbers can outgrow f16.
    pub(super) fn wide_ranged(&self) -> Self {
        match self.method {
            Method::Stock(_) => Self { method: Method::Stock(DType::F32), ..self.clone() },
            Method::Kernels(_) => self.clone(),
        }
    }

    pub(super) fn cpu(method: Method) -> Self {
        Self { device: BurnDevice::flex(), method }
    }

    /// Whether the work is done by this machine's own threads.
    pub fn is_cpu(&self) -> bool {
        self.device == BurnDevice::flex()
    }

    pub(super) fn floats<const D: usize>(&self, values: Vec<f32>, shape: [usize; D]) -> Tensor<D> {
        Tensor::from_data(TensorData::new(values, shape), (&self.device, DType::F32))
    }

    pub(super) fn array<const D: usize>(&self, array: ArrayView<f32, impl Dimension>) -> Tensor<D> {
        let shape = array.shape().try_into().expect("the same rank");
        self.floats(array.as_standard_layout().into_owned().into_raw_vec_and_offset().0, shape)
    }

    pub(super) fn indices<const D: usize>(
        &self,
        values: Vec<i32>,
        shape: [usize; D],
    ) -> Tensor<D, Int> {
        Tensor::from_data(TensorData::new(values, shape), (&self.device, DType::I32))
    }

    pub(super) fn zeros<const D: usize>(&self, shape: [usize; D]) -> Tensor<D> {
        Tensor::zeros(shape, (&self.device, DType::F32))
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let device = if self.is_cpu() { "CPU" } else { "CUDA GPU" };
        match self.method {
            Method::Stock(dtype) => {
                write!(formatter, "{device} (burn's operations, {})", dtype.name())
            }
            Method::Kernels(isa) => write!(formatter, "{device} ({isa})"),
        }
    }
}

#[cfg(feature = "cuda")]
fn gpu() -> Result<BurnDevice, Error> {
    // `Device::cuda` and `Device::default` panic on a machine without one.
    BurnDevice::enumerate(burn::tensor::DeviceType::Cuda).into_iter().next().ok_or(Error::NoGpu)
}

#[cfg(not(feature = "cuda"))]
fn gpu() -> Result<BurnDevice, Error> {
    Err(Error::BuiltWithoutCuda)
}
