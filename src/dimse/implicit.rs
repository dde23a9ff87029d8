//! Small data sets in Implicit VR Little Endian (PS3.5 7.1.3): commands, queries and references.

use std::collections::BTreeMap;

use bytes::BufMut;
use dicom_core::Tag;

const ITEM: Tag = Tag(0xFFFE, 0xE000);

/// A data set to send.
#[derive(Debug, Clone, Default)]
pub struct Elements(BTreeMap<Tag, Vec<u8>>);

impl Elements {
    /// Adds text. In a query, empty text asks for the value.
    pub fn text(self, tag: Tag, text: &str) -> Self {
        self.padded(tag, text, b' ')
    }

    /// Adds a UID, or several with backslashes between them.
    pub fn uid(self, tag: Tag, uid: &str) -> Self {
        self.padded(tag, uid, 0)
    }

    /// Adds a US.
    pub fn short(self, tag: Tag, value: u16) -> Self {
        self.with(tag, value.to_le_bytes().into())
    }

    /// Adds a sequence.
    pub fn sequence(self, tag: Tag, items: impl IntoIterator<Item = Self>) -> Self {
        self.with(tag, items.into_iter().flat_map(|item| element(ITEM, &item.encode())).collect())
    }

    /// The elements in the order of their tags.
    pub fn encode(&self) -> Vec<u8> {
        self.0.iter().flat_map(|(tag, value)| element(*tag, value)).collect()
    }

    /// The elements that have a value, after the length of their group, which is 0.
    pub(super) fn encode_command(mut self) -> Vec<u8> {
        self.0.retain(|_, value| !value.is_empty());
        let length = self.encode().len() as u32;
        self.with(Tag(0, 0), length.to_le_bytes().into()).encode()
    }

    fn padded(self, tag: Tag, text: &str, padding: u8) -> Self {
        self.with(tag, [text.as_bytes(), &[padding][..text.len() % 2]].concat())
    }

    fn with(mut self, tag: Tag, value: Vec<u8>) -> Self {
        self.0.insert(tag, value);
        self
    }
}

fn element(Tag(group, number): Tag, value: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    bytes.put_u16_le(group);
    bytes.put_u16_le(number);
    bytes.put_u32_le(value.len() as u32);
    bytes.put_slice(value);
    bytes
}
