//! The square that a convolution or a pooling slides over an image.

use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Window {
    pub size: usize,
    pub stride: usize,
    pub padding: usize,
}

impl Window {
    /// Padded so that each output lies on an input.
    pub const fn centred(size: usize, stride: usize) -> Self {
        Self { size, stride, padding: size / 2 }
    }

    /// Outputs along a side of `inputs`: none, if the window does not fit.
    pub fn outputs(self, inputs: usize) -> usize {
        (inputs + 2 * self.padding).checked_sub(self.size).map_or(0, |room| room / self.stride + 1)
    }

    /// The inputs under one output, along a side of `inputs`.
    #[inline(always)]
    pub fn covered(self, output: usize, inputs: usize) -> Range<usize> {
        let start = output * self.stride;
        start.saturating_sub(self.padding)..inputs.min(start + self.size - self.padding)
    }

    /// For `[images, height, width, _]`.
    pub fn output_shape(
        self,
        [images, height, width, _]: [usize; 4],
        channels: usize,
    ) -> [usize; 4] {
        [images, self.outputs(height), self.outputs(width), channels]
    }
}
