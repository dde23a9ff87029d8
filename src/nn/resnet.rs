//! ResNet-18 up to its last feature maps, numbered as the children of torchvision's model.

use burn::tensor::Tensor;

use super::Error;
use super::activation::Activation;
use super::engine::Engine;
use super::ops::{self, Conv};
use super::weights::Weights;
use super::window::Window;

/// Channels of an input image.
pub const CHANNELS: usize = 3;
/// Input pixels along the side of one output pixel.
pub const REDUCTION: usize = 32;

pub struct ResNet {
    stem: Conv,
    blocks: Vec<Block>,
}

impl ResNet {
    pub fn load(weights: &Weights, widths: [usize; 4]) -> Result<Self, Error> {
        let stem = weights.at(0).conv_with_norm(
            &weights.at(1),
            CHANNELS,
            widths[0],
            Window::centred(7, 2),
        )?;
        let mut blocks = Vec::new();
        for (stage, width) in widths.into_iter().enumerate() {
            let (inputs, stride) = if stage == 0 { (width, 1) } else { (widths[stage - 1], 2) };
            let weights = weights.at(4 + stage);
            blocks.push(Block::load(&weights.at(0), inputs, width, stride)?);
            blocks.push(Block::load(&weights.at(1), width, width, 1)?);
        }
        Ok(Self { stem, blocks })
    }

    /// `[images, height, width, 3]` to `[images, height / 32, width / 32, widths[3]]`.
    pub fn forward(&self, engine: &Engine, images: Tensor<4>) -> Tensor<4> {
        let x = self.stem.forward(images, None, Activation::Relu);
        let x = ops::max_pool(engine, x, Window::centred(3, 2));
        self.blocks.iter().fold(x, |x, block| block.forward(x))
    }
}

struct Block {
    first: Conv,
    second: Conv,
    shortcut: Option<Conv>,
}

impl Block {
    fn load(
        weights: &Weights,
        inputs: usize,
        outputs: usize,
        stride: usize,
    ) -> Result<Self, Error> {
        let conv = |conv: &str, norm: &str, inputs, window| {
            weights.at(conv).conv_with_norm(&weights.at(norm), inputs, outputs, window)
        };
        Ok(Self {
            first: conv("conv1", "bn1", inputs, Window::centred(3, stride))?,
            second: conv("conv2", "bn2", outputs, Window::centred(3, 1))?,
            shortcut: (stride > 1)
                .then(|| conv("downsample.0", "downsample.1", inputs, Window::centred(1, stride)))
                .transpose()?,
        })
    }

    fn forward(&self, x: Tensor<4>) -> Tensor<4> {
        let inner = self.first.forward(x.clone(), None, Activation::Relu);
        let residual = match &self.shortcut {
            Some(shortcut) => shortcut.forward(x, None, Activation::None),
            None => x,
        };
        self.second.forward(inner, Some(residual), Activation::Relu)
    }
}
