//! Flows text and one image down A4 pages of a PDF, in fonts that every reader has.

use std::io::Write;

use encoding_rs::WINDOWS_1252;
use flate2::{Compression, write::ZlibEncoder};
use pdf_writer::{Content, Filter, Finish, Name, Pdf, Rect, Ref, Str, TextStr};

use super::wrap::wrap;

// Lengths are in points.
const PAGE_WIDTH: f32 = 595.0;
const PAGE_HEIGHT: f32 = 842.0;
const MARGIN: f32 = 56.0;
const TEXT_WIDTH: f32 = PAGE_WIDTH - 2.0 * MARGIN;
const LINE_HEIGHT_EM: f32 = 1.25;

const REGULAR: Name = Name(b"Helvetica");
const BOLD: Name = Name(b"Helvetica-Bold");
const IMAGE: Name = Name(b"Image");

#[derive(Clone, Copy)]
pub(super) struct Style {
    pub(super) bold: bool,
    pub(super) size_pt: f32,
    pub(super) space_before_pt: f32,
}

/// Whether the fonts have every character of `text`.
pub(super) fn can_show(text: &str) -> bool {
    !text.chars().any(|character| glyph(character).is_none())
}

/// A character's code in WinAnsiEncoding.
fn glyph(character: char) -> Option<u8> {
    let text = character.to_string();
    let (bytes, _, unmappable) = WINDOWS_1252.encode(&text);
    (!unmappable && !character.is_control()).then(|| bytes[0])
}

/// At least a character's width in Helvetica, in thousandths of the font size.
fn advance(character: char, bold: bool) -> usize {
    let regular = match character {
        ' ' | '.' | ',' | ':' | 'i' | 'j' | 'l' | 'f' | 't' | 'I' => 280,
        'r' | '-' | '(' | ')' => 335,
        'm' | 'w' | 'M' | 'W' => 945,
        'a'..='z' | '0'..='9' => 560,
        'A'..='Z' => 780,
        _ => 1015,
    };
    if bold { regular + 60 } else { regular }
}

/// A document in the making.
pub(super) struct Pages {
    /// What every page starts with, so that no page can be taken for another patient's.
    head: Vec<(Style, String)>,
    full: Vec<Content>,
    current: Content,
    /// How far above the page's lower edge the next line starts.
    top: f32,
    image: Option<([usize; 2], Vec<u8>)>,
}

impl Pages {
    /// `head` must leave room on the page.
    pub(super) fn new(head: Vec<(Style, String)>) -> Self {
        let mut pages =
            Self { head, full: Vec::new(), current: Content::new(), top: 0.0, image: None };
        pages.start_page();
        pages
    }

    pub(super) fn paragraph(&mut self, style: Style, text: &str) {
        self.top -= style.space_before_pt;
        let width = (TEXT_WIDTH / style.size_pt * 1000.0) as usize;
        for line in wrap(text, width, |character| advance(character, style.bold)) {
            self.keep_together(style.size_pt * LINE_HEIGHT_EM);
            let glyphs: Vec<_> =
                line.chars().map(|character| glyph(character).unwrap_or(b'?')).collect();
            self.current
                .begin_text()
                .set_font(if style.bold { BOLD } else { REGULAR }, style.size_pt);
            self.current.next_line(MARGIN, self.top - style.size_pt).show(Str(&glyphs)).end_text();
            self.top -= style.size_pt * LINE_HEIGHT_EM;
        }
    }

    /// Places the document's one RGB image across the page, with room for a caption under it.
    pub(super) fn image(&mut self, [columns, rows]: [usize; 2], rgb: Vec<u8>) {
        const GAP: f32 = 14.0;
        let height = TEXT_WIDTH * rows as f32 / columns as f32;
        self.keep_together(GAP + height + GAP);
        self.top -= GAP + height;
        self.current.save_state().transform([TEXT_WIDTH, 0.0, 0.0, height, MARGIN, self.top]);
        self.current.x_object(IMAGE).restore_state();
        self.image = Some(([columns, rows], rgb));
    }

    /// Turns the page unless this much more fits on it.
    pub(super) fn keep_together(&mut self, height_pt: f32) {
        if self.top - height_pt < MARGIN {
            self.full.push(std::mem::replace(&mut self.current, Content::new()));
            self.start_page();
        }
    }

    fn start_page(&mut self) {
        self.top = PAGE_HEIGHT - MARGIN;
        for (style, text) in self.head.clone() {
            self.paragraph(style, &text);
        }
        self.top -= 6.0;
        self.current
            .set_line_width(0.5)
            .move_to(MARGIN, self.top)
            .line_to(PAGE_WIDTH - MARGIN, self.top)
            .stroke();
        self.top -= 4.0;
    }

    pub(super) fn finish(mut self, title: &str) -> std::io::Result<Vec<u8>> {
        self.full.push(self.current);
        let mut next = Ref::new(1);
        let [catalog, info, tree, regular, bold, image] = [(); 6].map(|()| next.bump());
        let mut pdf = Pdf::new();
        pdf.catalog(catalog).pages(tree).lang(TextStr("en"));
        pdf.document_info(info).title(TextStr(title));
        for (id, name) in [(regular, REGULAR), (bold, BOLD)] {
            pdf.type1_font(id).base_font(name).encoding_predefined(Name(b"WinAnsiEncoding"));
        }
        if let Some(([columns, rows], rgb)) = &self.image {
            let mut packer = ZlibEncoder::new(Vec::new(), Compression::new(2));
            packer.write_all(rgb)?;
            let packed = packer.finish()?;
            let mut object = pdf.image_xobject(image, &packed);
            object
                .width(*columns as i32)
                .height(*rows as i32)
                .bits_per_component(8)
                .filter(Filter::FlateDecode);
            object.color_space().device_rgb();
        }
        let mut kids = Vec::new();
        for content in self.full {
            let (id, stream) = (next.bump(), next.bump());
            pdf.stream(stream, &content.finish());
            let mut page = pdf.page(id);
            page.parent(tree)
                .media_box(Rect::new(0.0, 0.0, PAGE_WIDTH, PAGE_HEIGHT))
                .contents(stream);
            let mut resources = page.resources();
            resources.fonts().pair(REGULAR, regular).pair(BOLD, bold);
            resources.x_objects().pairs(self.image.as_ref().map(|_| (IMAGE, image)));
            resources.finish();
            kids.push(id);
        }
        pdf.pages(tree).count(kids.len() as i32).kids(kids);
        Ok(pdf.finish())
    }
}
