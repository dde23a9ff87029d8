//! ResNet-18 up to its last feature maps, numbered as the children of torchvision's model.

use burn::tensor::Tensor;

use super::Error;
use super::activation::Activation;
use super::ops::Conv;
use super::weights::Weights;
use super::window::Window;

/// Channels of an input image.
pub const CHANNELS: usize = 3;
/// Input pixels along the side of one output pixel.
pub const REDUCTION: usize = 32;

/// The blocks whose images are larger than their weights.
const SHALLOW_BLOCKS: usize = 4;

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
            Some(Window::centred(3, 2)),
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

    /// `[images, height, width, 3]` to `[images, height / 32, width / 32, widths[3]]`. The images
    /// come in parts. Each goes through the shallow blocks alone, which keeps it in the cache, and
    /// the deep blocks read their weights once for all.
    pub fn forward(&self, parts: impl IntoIterator<Item = Tensor<4>>) -> Tensor<4> {
        let through = |blocks: &[Block], x| blocks.iter().fold(x, |x, block| block.forward(x));
        let (shallow, deep) = self.blocks.split_at(SHALLOW_BLOCKS);
        let parts = parts
            .into_iter()
            .map(|images| through(shallow, self.stem.forward(images, None, Activation::Relu)));
        through(deep, Tensor::cat(parts.collect(), 0))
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
            weights.at(conv).conv_with_norm(&weights.at(norm), inputs, outputs, window, None)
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
