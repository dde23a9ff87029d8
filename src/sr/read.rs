//! Reads a narrative SR back as plain text.

use dicom_core::Tag;
use dicom_dictionary_std::tags;
use dicom_encoding::TransferSyntaxIndex;
use dicom_object::FileMetaTable;
use dicom_parser::dataset::DataToken;
use dicom_parser::dataset::read::{DataSetReader, DataSetReaderOptions, ValueReadStrategy};
use dicom_transfer_syntax_registry::TransferSyntaxRegistry;

use super::{Cause, Error};
use crate::report::{one_line, plain_text};
use crate::series::{RawAttribute, Source};

const PREAMBLE_BYTES: usize = 128;

/// The title and the sections of a TID 2000 report, laid out as `Report`'s `Display` does.
pub fn narrative_text(part10: &[u8]) -> Result<String, Error> {
    const CONTENT: Tag = tags::CONTENT_SEQUENCE;
    let mut is_narrative = false;
    let mut charset = Vec::new();
    let mut name = String::new();
    let mut title = None;
    let mut sections: Vec<(String, Vec<String>)> = Vec::new();
    let visit = |path: &[Tag], bytes: &[u8]| {
        let text = || decode(&charset, bytes);
        match *path {
            [tags::SPECIFIC_CHARACTER_SET] => charset = bytes.to_vec(),
            [tags::CONTENT_TEMPLATE_SEQUENCE, tags::TEMPLATE_IDENTIFIER] => {
                is_narrative = text() == "2000"
            }
            [CONTENT, tags::CONCEPT_NAME_CODE_SEQUENCE, tags::CODE_MEANING] => name = text(),
            [CONTENT, tags::CONTINUITY_OF_CONTENT] => {
                sections.push((std::mem::take(&mut name), Vec::new()))
            }
            [CONTENT, tags::TEXT_VALUE] if title.is_none() => title = Some(text()),
            [CONTENT, CONTENT, tags::TEXT_VALUE] => {
                sections.last_mut().into_iter().for_each(|it| it.1.push(text()))
            }
            _ => {}
        }
    };
    visit_values(part10, visit).map_err(Error::Read)?;
    match title {
        Some(title) if is_narrative && !sections.is_empty() => Ok(plain_text(&title, sections)),
        _ => Err(Error::NotNarrative),
    }
}

/// Passes on each value undecoded, since dicom-rs cannot decode ISO 2022, with the tags that lead to it.
fn visit_values(part10: &[u8], mut visit: impl FnMut(&[Tag], &[u8])) -> Result<(), Cause> {
    let mut rest = part10.get(PREAMBLE_BYTES..).ok_or("it is too short")?;
    let meta = FileMetaTable::from_reader(&mut rest)?;
    let syntax = TransferSyntaxRegistry
        .get(meta.transfer_syntax())
        .ok_or("its transfer syntax is unknown")?;
    let options = DataSetReaderOptions::default().value_read(ValueReadStrategy::Raw);
    let mut path = Vec::new();
    for token in DataSetReader::new_with_ts_options(rest, syntax, options)? {
        match token? {
            // The parser would allocate whatever length is declared.
            DataToken::ElementHeader(header) if header.len.0 as usize > rest.len() => {
                Err("it is cut short")?
            }
            DataToken::ElementHeader(header) => path.push(header.tag),
            DataToken::SequenceStart { tag, .. } => path.push(tag),
            DataToken::PrimitiveValue(value) => {
                visit(&path, &value.to_bytes());
                path.pop();
            }
            DataToken::SequenceEnd => _ = path.pop(),
            DataToken::PixelSequenceStart => break,
            _ => {}
        }
    }
    if path.is_empty() { Ok(()) } else { Err("it is cut short".into()) }
}

fn decode(charset: &[u8], text: &[u8]) -> String {
    let attributes = [(tags::SPECIFIC_CHARACTER_SET, charset), (tags::TEXT_VALUE, text)]
        .map(|(tag, bytes)| RawAttribute { tag: (tag.0, tag.1), bytes: bytes.to_vec() });
    let source = Source { attributes: attributes.into(), ..Source::default() };
    one_line(&source.text(tags::TEXT_VALUE).unwrap_or_default())
}
