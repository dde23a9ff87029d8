//! A data set built by chaining, with each attribute's VR taken from the dictionary.

use dicom_core::dictionary::{DataDictionary, DataDictionaryEntry};
use dicom_core::value::DataSetSequence;
use dicom_core::{DataElement, PrimitiveValue, Tag, VR};
use dicom_dictionary_std::StandardDataDictionary;
use dicom_object::InMemDicomObject;

pub(super) struct DataSet(InMemDicomObject);

impl DataSet {
    pub(super) fn new() -> Self {
        Self(InMemDicomObject::new_empty())
    }

    /// Adds a number, or text that is ASCII and so the same in every character set.
    pub(super) fn with(self, tag: Tag, value: impl Into<PrimitiveValue>) -> Self {
        self.put(tag, vr(tag), value.into())
    }

    /// Adds text that is already encoded. dicom-rs re-encodes strings, but writes bytes as they are.
    pub(super) fn encoded(self, tag: Tag, mut text: Vec<u8>) -> Self {
        // dicom-rs would pad bytes with NUL, which text may not hold (PS3.5 6.2).
        text.resize(text.len().next_multiple_of(2), b' ');
        match vr(tag) {
            // The exception: it would print each byte of a decimal string as a number.
            VR::DS => self.with(tag, text.iter().map(|&byte| char::from(byte)).collect::<String>()),
            _ => self.with(tag, PrimitiveValue::U8(text.into())),
        }
    }

    pub(super) fn binary(self, tag: Tag, bytes: Vec<u8>) -> Self {
        self.put(tag, VR::OB, PrimitiveValue::U8(bytes.into()))
    }

    pub(super) fn sequence(mut self, tag: Tag, items: impl IntoIterator<Item = Self>) -> Self {
        let items: Vec<_> = items.into_iter().map(|item| item.0).collect();
        self.0.put(DataElement::new(tag, VR::SQ, DataSetSequence::from(items)));
        self
    }

    /// Adds a sequence only if it has items, as one that is optional or conditional requires.
    pub(super) fn optional_sequence(self, tag: Tag, items: impl IntoIterator<Item = Self>) -> Self {
        let mut items = items.into_iter().peekable();
        if items.peek().is_some() { self.sequence(tag, items) } else { self }
    }

    pub(super) fn merge(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub(super) fn into_object(self) -> InMemDicomObject {
        self.0
    }

    fn put(mut self, tag: Tag, vr: VR, value: PrimitiveValue) -> Self {
        self.0.put(DataElement::new(tag, vr, value));
        self
    }
}

fn vr(tag: Tag) -> VR {
    StandardDataDictionary.by_tag(tag).expect("only standard attributes are written").vr().relaxed()
}
