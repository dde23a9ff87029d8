//! A view of an encoded data set (PS3.5 7) that borrows every value.
//!
//! dicom-rs allocates from declared lengths, has no nesting limit, and decodes text on the way
//! in. Here a length is only ever used to slice the input, and a sequence is opened on request.

use std::str;

use dicom_core::{Tag, VR};
use dicom_dictionary_std::tags;

use super::charset;
use super::limits::{self, MAX_DEPTH, MAX_ELEMENTS, MAX_TEXT_BYTES};
use crate::outcome::{Declined, Reason};

const ITEM: Tag = Tag(0xFFFE, 0xE000);
const ITEM_END: Tag = Tag(0xFFFE, 0xE00D);
const SEQUENCE_END: Tag = Tag(0xFFFE, 0xE0DD);
const UNDEFINED_LENGTH: u32 = u32::MAX;

/// How elements are laid out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Implicit,
    Explicit,
    ExplicitBigEndian,
}

impl Layout {
    fn u16(self, bytes: [u8; 2]) -> u16 {
        match self {
            Self::ExplicitBigEndian => u16::from_be_bytes(bytes),
            _ => u16::from_le_bytes(bytes),
        }
    }

    fn u32(self, bytes: [u8; 4]) -> u32 {
        match self {
            Self::ExplicitBigEndian => u32::from_be_bytes(bytes),
            _ => u32::from_le_bytes(bytes),
        }
    }
}

/// An element or an item.
#[derive(Clone, Copy)]
pub struct Element<'a> {
    pub tag: Tag,
    /// The content, without a closing delimiter.
    pub value: &'a [u8],
    /// The layout of the content.
    pub layout: Layout,
    /// Whether the length was undefined, as that of compressed pixels is.
    pub delimited: bool,
}

impl<'a> Element<'a> {
    /// The items of a sequence, or the offset table and fragments of compressed pixels.
    pub fn items(self) -> impl Iterator<Item = Result<Element<'a>, Declined>> {
        let mut reader = Reader { rest: self.value, layout: self.layout };
        std::iter::from_fn(move || {
            reader.peek()?;
            match reader.element(0) {
                Ok(item) if item.tag == ITEM => Some(Ok(item)),
                // Some writers close a sequence although they gave its length.
                Ok(item) if item.tag == SEQUENCE_END => None,
                other => {
                    reader.rest = &[];
                    Some(other.and(Err(unreadable(format!("{} is not a sequence", self.tag)))))
                }
            }
        })
    }

    /// The elements of an item.
    pub fn open(self) -> Result<DataSet<'a>, Declined> {
        DataSet::read(self.value, self.layout, Tag(0xFFFD, 0xFFFF))
    }
}

pub fn unreadable(detail: impl Into<String>) -> Declined {
    Reason::UnreadableInstance.because(detail)
}

/// Whether the element that starts `bytes` has a VR.
pub fn is_explicit(bytes: &[u8]) -> bool {
    matches!(bytes, &[_, _, _, _, a, b, ..] if VR::from_binary([a, b]).is_some())
}

struct Reader<'a> {
    rest: &'a [u8],
    layout: Layout,
}

impl<'a> Reader<'a> {
    fn peek(&self) -> Option<Tag> {
        let &[a, b, c, d] = self.rest.first_chunk()?;
        Some(Tag(self.layout.u16([a, b]), self.layout.u16([c, d])))
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N], Declined> {
        let (bytes, rest) =
            self.rest.split_first_chunk().ok_or_else(|| unreadable("a file is cut short"))?;
        self.rest = rest;
        Ok(*bytes)
    }

    fn element(&mut self, depth: usize) -> Result<Element<'a>, Declined> {
        let [a, b, c, d, e, f, g, h] = self.take()?;
        let tag = Tag(self.layout.u16([a, b]), self.layout.u16([c, d]));
        let mut layout = self.layout;
        // An element with no VR is read as implicit even in an explicit file: gateways that
        // change the syntax are known to leave private sequences as they were.
        let vr = VR::from_binary([e, f]).filter(|_| layout != Layout::Implicit && tag.0 != ITEM.0);
        let length = match vr {
            None => layout.u32([e, f, g, h]),
            Some(VR::UN) => {
                let length = layout.u32(self.take()?);
                // The content of UN is implicit little endian in any syntax (PS3.5 6.2.2), but
                // some writers relabel a sequence and leave its items explicit.
                let first_item = self.rest.strip_prefix(&[0xFE, 0xFF, 0x00, 0xE0]);
                layout = match first_item.and_then(|item| item.get(4..)).is_some_and(is_explicit) {
                    true => Layout::Explicit,
                    false => Layout::Implicit,
                };
                length
            }
            Some(VR::OB | VR::OD | VR::OF | VR::OL | VR::OV | VR::OW | VR::SQ)
            | Some(VR::SV | VR::UC | VR::UR | VR::UT | VR::UV) => layout.u32(self.take()?),
            Some(_) => layout.u16([g, h]).into(),
        };
        let delimited = length == UNDEFINED_LENGTH;
        let value = if delimited {
            self.until(if tag == ITEM { ITEM_END } else { SEQUENCE_END }, layout, depth + 1)?
        } else {
            let value = self.rest.split_off(..length as usize);
            value.ok_or_else(|| unreadable(format!("a file ends inside {tag}")))?
        };
        Ok(Element { tag, value, layout, delimited })
    }

    fn until(&mut self, end: Tag, layout: Layout, depth: usize) -> Result<&'a [u8], Declined> {
        // A sequence and its item are a level each.
        limits::check(depth.div_ceil(2), MAX_DEPTH, "nested sequences")?;
        let mut inner = Reader { rest: self.rest, layout };
        while inner.peek() != Some(end) {
            inner.element(depth)?;
        }
        let value = &self.rest[..self.rest.len() - inner.rest.len()];
        inner.take::<8>()?;
        self.rest = inner.rest;
        Ok(value)
    }
}

/// Elements by tag.
#[derive(Clone, Default)]
pub struct DataSet<'a> {
    elements: Vec<Element<'a>>,
    /// The bytes after the last element that was read.
    pub rest: &'a [u8],
}

impl<'a> DataSet<'a> {
    /// Reads up to and including `last`. What follows it may be missing or broken.
    pub fn read(bytes: &'a [u8], layout: Layout, last: Tag) -> Result<Self, Declined> {
        let mut reader = Reader { rest: bytes, layout };
        let mut elements = Vec::new();
        while let Some(tag) = reader.peek().filter(|&tag| tag <= last) {
            elements.push(reader.element(0)?);
            limits::check(elements.len(), MAX_ELEMENTS, "elements in a data set")?;
            if tag == last {
                break;
            }
        }
        elements.sort_by_key(|element| element.tag);
        Ok(Self { elements, rest: reader.rest })
    }

    /// Reads the File Meta Information, which ends where group 2 does: its length is often wrong.
    pub fn read_meta(bytes: &'a [u8]) -> Result<Self, Declined> {
        let mut reader = Reader { rest: bytes, layout: Layout::Explicit };
        for _ in 0..MAX_ELEMENTS {
            if reader.peek().is_none_or(|tag| tag.0 != 2) {
                break;
            }
            reader.element(0)?;
        }
        let meta = &bytes[..bytes.len() - reader.rest.len()];
        Ok(Self { rest: reader.rest, ..Self::read(meta, Layout::Explicit, Tag(2, 0xFFFF))? })
    }

    /// These elements, and those of `defaults` that are missing here.
    pub fn over(mut self, defaults: &Self) -> Self {
        self.elements.retain(|element| !element.value.is_empty());
        self.elements.extend(&defaults.elements);
        self.elements.sort_by_key(|element| element.tag);
        self.elements.dedup_by_key(|element| element.tag);
        self
    }

    /// A data set of this one element, or of none.
    pub fn only(&self, tag: Tag) -> Self {
        Self { elements: Vec::from_iter(self.get(tag)), rest: &[] }
    }

    pub fn get(&self, tag: Tag) -> Option<Element<'a>> {
        let at = self.elements.partition_point(|element| element.tag < tag);
        self.elements.get(at).copied().filter(|element| element.tag == tag)
    }

    /// The first item of a sequence.
    pub fn item(&self, tag: Tag) -> Result<Option<Self>, Declined> {
        self.get(tag).and_then(|it| it.items().next()).map(|item| item?.open()).transpose()
    }

    /// A text value as it was written.
    pub fn raw(&self, tag: Tag) -> Option<&'a [u8]> {
        self.get(tag).map(|element| element.value).filter(|value| value.len() <= MAX_TEXT_BYTES)
    }

    /// A code, UID or number string without its padding. Empty if it is absent or not text.
    pub fn ascii(&self, tag: Tag) -> &'a str {
        let text = self.raw(tag).and_then(|value| str::from_utf8(value).ok());
        text.unwrap_or_default().trim_matches(is_padding)
    }

    /// Text in the data set's character set.
    pub fn text(&self, tag: Tag) -> Option<String> {
        let character_set = self.raw(tags::SPECIFIC_CHARACTER_SET).unwrap_or_default();
        charset::decode(tag, self.raw(tag)?, character_set)
    }

    /// The first `N` values of a DS or IS.
    pub fn numbers<const N: usize>(&self, tag: Tag) -> Option<[f64; N]> {
        let mut values = self.ascii(tag).split('\\');
        let mut numbers = [0.0; N];
        for number in &mut numbers {
            // Software that formats by locale writes a decimal comma.
            let text = values.next()?.trim_matches(is_padding).replace(',', ".");
            *number = text.parse().ok().filter(|number: &f64| number.is_finite())?;
        }
        Some(numbers)
    }

    pub fn number(&self, tag: Tag) -> Option<f64> {
        self.numbers(tag).map(|[number]| number)
    }

    /// The bits of a US or SS.
    pub fn short(&self, tag: Tag) -> Option<u16> {
        let element = self.get(tag)?;
        Some(element.layout.u16(*element.value.first_chunk()?))
    }
}

fn is_padding(character: char) -> bool {
    character == '\0' || character.is_ascii_whitespace()
}
