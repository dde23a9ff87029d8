//! An RGB image that text and views can be drawn on.

use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

use crate::report::{View, Views};

pub(super) type Rgb = [u8; 3];

const MARK: Font =
    Font { weight: FontWeight::Bold, size: RasterHeight::Size20, colour: [255, 224, 64] };
const MARK_PADDING: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Font {
    pub(super) weight: FontWeight,
    pub(super) size: RasterHeight,
    pub(super) colour: Rgb,
}

impl Font {
    pub(super) const fn advance(self) -> usize {
        get_raster_width(self.weight, self.size)
    }

    pub(super) const fn height(self) -> usize {
        self.size.val()
    }
}

pub(super) struct Canvas {
    columns: usize,
    pixels: Vec<Rgb>,
}

impl Canvas {
    /// A plain image. Whatever is drawn must fit inside it.
    pub(super) fn new([columns, rows]: [usize; 2], ground: Rgb) -> Self {
        Self { columns, pixels: vec![ground; columns * rows] }
    }

    pub(super) fn into_bytes(self) -> Vec<u8> {
        self.pixels.into_flattened()
    }

    /// Draws one line on a black ground, from its top left corner.
    pub(super) fn text(&mut self, [left, top]: [usize; 2], font: Font, text: &str) {
        let raster = |character| get_raster(character, font.weight, font.size);
        let glyphs = text.chars().filter_map(|character| raster(character).or_else(|| raster('?')));
        for (glyph, left) in glyphs.zip((left..).step_by(font.advance())) {
            for (row, y) in glyph.rows().zip(top..) {
                let shade = |&ink: &u8| {
                    font.colour.map(|full| (u16::from(full) * u16::from(ink) / 255) as u8)
                };
                self.row([left, y], row.iter().map(shade));
            }
        }
    }

    /// Draws the coronal and the axial view, each from its top left corner, and marks their sides.
    pub(super) fn views(&mut self, views: &Views, [coronal, axial]: [[usize; 2]; 2]) {
        for (view, [left, top], [up, down]) in
            [(&views.coronal, coronal, ["H", "F"]), (&views.axial, axial, ["A", "P"])]
        {
            for (row, y) in view.pixels().chunks_exact(View::COLUMNS).zip(top..) {
                self.row([left, y], row.iter().copied().map(View::colour));
            }
            let (width, height) = (MARK.advance() + 2 * MARK_PADDING, MARK.height());
            let (right, bottom) = (View::COLUMNS - width, View::ROWS - height);
            for (mark, x, y) in [
                ("R", 0, bottom / 2),
                ("L", right, bottom / 2),
                (up, right / 2, 0),
                (down, right / 2, bottom),
            ] {
                (0..height).for_each(|row| {
                    self.row([left + x, top + y + row], std::iter::repeat_n([0; 3], width))
                });
                self.text([left + x + MARK_PADDING, top + y], MARK, mark);
            }
        }
    }

    fn row(&mut self, [left, y]: [usize; 2], colours: impl Iterator<Item = Rgb>) {
        let row = &mut self.pixels[y * self.columns..][left..self.columns];
        row.iter_mut().zip(colours).for_each(|(pixel, colour)| *pixel = colour);
    }
}
