//! An SR's content tree (PS3.3 C.17.3), and the modules that both templates put around it.

use dicom_dictionary_std::tags;

use super::charset::Charset;
use super::codes::{self, Code};
use super::data_set::DataSet;
use super::{Document, Error, header, uid};
use crate::report::TITLE;

/// The most characters in a Decimal String (PS3.5 6.2).
const MAX_DECIMAL_CHARS: usize = 16;

enum Value {
    Container { template: Option<&'static str> },
    Text(String),
    Code { code: Code, equivalent: Option<Code> },
    Uid(String),
    Number { value: f64, decimals: usize, unit: Code },
}

/// A content item, with the items below it.
pub(super) struct Item {
    name: Code,
    value: Value,
    children: Vec<(&'static str, Item)>,
}

impl Item {
    fn new(name: Code, value: Value) -> Self {
        Self { name, value, children: Vec::new() }
    }

    pub(super) fn container(name: Code) -> Self {
        Self::new(name, Value::Container { template: None })
    }

    /// A container that is the root of one of PS3.16's templates.
    pub(super) fn template(tid: &'static str, name: Code) -> Self {
        Self::new(name, Value::Container { template: Some(tid) })
    }

    pub(super) fn text(name: Code, text: impl Into<String>) -> Self {
        Self::new(name, Value::Text(text.into()))
    }

    pub(super) fn code(name: Code, code: Code) -> Self {
        Self::code_with_equivalent(name, code, None)
    }

    pub(super) fn code_with_equivalent(name: Code, code: Code, equivalent: Option<Code>) -> Self {
        Self::new(name, Value::Code { code, equivalent })
    }

    pub(super) fn uid(name: Code, uid: String) -> Self {
        Self::new(name, Value::Uid(uid))
    }

    pub(super) fn number(name: Code, value: f64, decimals: usize, unit: Code) -> Self {
        Self::new(name, Value::Number { value, decimals, unit })
    }

    pub(super) fn contains(self, items: impl IntoIterator<Item = Self>) -> Self {
        self.related("CONTAINS", items)
    }

    pub(super) fn modified_by(self, items: impl IntoIterator<Item = Self>) -> Self {
        self.related("HAS CONCEPT MOD", items)
    }

    pub(super) fn in_context(self, items: impl IntoIterator<Item = Self>) -> Self {
        self.related("HAS OBS CONTEXT", items)
    }

    /// TID 1204.
    pub(super) fn in_english(self) -> Self {
        self.modified_by([Self::code(codes::LANGUAGE, codes::ENGLISH)])
    }

    /// TID 1210: the title, which says that this is a draft.
    pub(super) fn titled(self) -> Self {
        self.modified_by([Self::text(codes::EQUIVALENT_MEANING, TITLE)])
    }

    /// TID 1002 and TID 1004.
    pub(super) fn observed_by_device(self) -> Self {
        self.in_context([
            Self::code(codes::OBSERVER_TYPE, codes::DEVICE),
            Self::uid(codes::DEVICE_UID, uid::device()),
            Self::text(codes::DEVICE_NAME, header::PRODUCT),
        ])
    }

    fn related(
        mut self,
        relationship: &'static str,
        items: impl IntoIterator<Item = Self>,
    ) -> Self {
        self.children.extend(items.into_iter().map(|item| (relationship, item)));
        self
    }

    fn encode(self, charset: &Charset) -> Result<DataSet, Error> {
        let typed = |value_type| DataSet::new().with(tags::VALUE_TYPE, value_type);
        let item = match self.value {
            Value::Container { template } => {
                let template = template.map(|tid| {
                    DataSet::new()
                        .with(tags::MAPPING_RESOURCE, "DCMR")
                        .with(tags::TEMPLATE_IDENTIFIER, tid)
                });
                typed("CONTAINER")
                    .with(tags::CONTINUITY_OF_CONTENT, "SEPARATE")
                    .optional_sequence(tags::CONTENT_TEMPLATE_SEQUENCE, template)
            }
            Value::Text(text) => typed("TEXT").encoded(tags::TEXT_VALUE, charset.encode(&text)),
            Value::Code { code, equivalent } => {
                let code = code
                    .item()
                    .optional_sequence(tags::EQUIVALENT_CODE_SEQUENCE, equivalent.map(Code::item));
                typed("CODE").sequence(tags::CONCEPT_CODE_SEQUENCE, [code])
            }
            Value::Uid(uid) => typed("UIDREF").with(tags::UID, uid),
            Value::Number { value, decimals, unit } => {
                let digits = format!("{value:.decimals$}");
                if !value.is_finite() || digits.len() > MAX_DECIMAL_CHARS {
                    return Err(Error::WriteNumber(self.name.meaning));
                }
                let measured = DataSet::new()
                    .with(tags::NUMERIC_VALUE, digits)
                    .sequence(tags::MEASUREMENT_UNITS_CODE_SEQUENCE, [unit.item()]);
                typed("NUM").sequence(tags::MEASURED_VALUE_SEQUENCE, [measured])
            }
        };
        let children = self.children.into_iter().map(|(relationship, child)| {
            child.encode(charset).map(|child| child.with(tags::RELATIONSHIP_TYPE, relationship))
        });
        Ok(item
            .sequence(tags::CONCEPT_NAME_CODE_SEQUENCE, [self.name.item()])
            .optional_sequence(tags::CONTENT_SEQUENCE, children.collect::<Result<Vec<_>, _>>()?))
    }
}

/// The SR Document Series, General and Content modules (PS3.3 C.17).
pub(super) fn modules(document: &Document, root: Item) -> Result<DataSet, Error> {
    let source = &document.draft.source;
    let evidence =
        header::in_study(&source.study_uid, &source.series_uid, header::source_images(source));
    Ok(root
        .encode(&document.charset)?
        .with(tags::MODALITY, "SR")
        // It has all that it will ever have, and nobody has checked it.
        .with(tags::COMPLETION_FLAG, "COMPLETE")
        .with(tags::VERIFICATION_FLAG, "UNVERIFIED")
        .with(tags::PRELIMINARY_FLAG, "PRELIMINARY")
        .sequence(tags::REFERENCED_PERFORMED_PROCEDURE_STEP_SEQUENCE, [])
        .sequence(tags::PERFORMED_PROCEDURE_CODE_SEQUENCE, [])
        .sequence(tags::CURRENT_REQUESTED_PROCEDURE_EVIDENCE_SEQUENCE, [evidence])
        .optional_sequence(
            tags::PREDECESSOR_DOCUMENTS_SEQUENCE,
            header::predecessor_document(document),
        ))
}
