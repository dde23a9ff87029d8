//! Channels-last images, and the bands of rows that threads share them out in.

/// `[images, height, width, channels]`.
#[derive(Clone, Copy)]
pub struct Images<'a> {
    pub values: &'a [f32],
    pub shape: [usize; 4],
}

impl<'a> Images<'a> {
    /// Row `y` of an image, counted from `padding` above its top, unless that is padding.
    #[inline(always)]
    pub fn padded_row(&self, image: usize, y: usize, padding: usize) -> Option<&'a [f32]> {
        let [_, height, width, channels] = self.shape;
        let y = y.checked_sub(padding).filter(|&y| y < height)?;
        Some(&self.values[(image * height + y) * width * channels..][..width * channels])
    }
}

/// Whole rows of one output image.
pub struct Band<'a> {
    pub image: usize,
    pub top: usize,
    /// Where `values` begins among all the images.
    pub offset: usize,
    pub values: &'a mut [f32],
}

/// Cuts images of `[height, row_values]` into bands of at most `rows`.
pub fn bands(y: &mut [f32], [height, row_values]: [usize; 2], rows: usize) -> Vec<Band<'_>> {
    let images = y.chunks_mut(height * row_values).enumerate();
    images
        .flat_map(|(image, values)| {
            values.chunks_mut(rows * row_values).enumerate().map(move |(index, values)| {
                let top = index * rows;
                Band { image, top, offset: (image * height + top) * row_values, values }
            })
        })
        .collect()
}
