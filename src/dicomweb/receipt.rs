//! The Store Instances Response Module (PS3.18 annex I), as JSON (annex F) and XML (PS3.19 A.1).

use dicom_core::Tag;
use dicom_core::dictionary::DataDictionary;
use dicom_dictionary_std::{StandardDataDictionary, tags};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::dimse::Status;
use crate::series::Identity;

/// The media type of DICOM's JSON.
pub const JSON: &str = "application/dicom+json";
/// The media type of DICOM's XML.
pub const XML: &str = "application/dicom+xml";

/// What became of each part of a request. One that could not be read has no identity.
#[derive(Debug, Default)]
pub struct Receipt(pub Vec<(Option<Identity>, Status)>);

/// A value. The UIDs of an `Identity` hold nothing that XML would need escaped.
enum Attribute<'a> {
    Uid(&'a str),
    Reason(Status),
    /// Nothing can be retrieved from here, and the Retrieve URL must be present.
    NoUrl,
    Sequence(Vec<Item<'a>>),
}

type Item<'a> = Vec<(Tag, Attribute<'a>)>;

impl Receipt {
    /// The body of a response, in [`JSON`] or [`XML`].
    pub fn write(&self, media_type: &str) -> String {
        let module = self.module();
        if media_type == JSON {
            return to_json(&module).to_string();
        }
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<NativeDicomModel \
             xmlns=\"http://dicom.nema.org/PS3.19/models/NativeDICOM\" xml:space=\"preserve\">\
             {}</NativeDicomModel>\n",
            to_xml(&module)
        )
    }

    fn module(&self) -> Item<'_> {
        let (mut failed, mut stored, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for (identity, status) in &self.0 {
            let reason = (tags::FAILURE_REASON, Attribute::Reason(*status));
            let Some(Identity { sop_class_uid, sop_instance_uid, .. }) = identity else {
                others.push(vec![reason]);
                continue;
            };
            let class = (tags::REFERENCED_SOP_CLASS_UID, Attribute::Uid(sop_class_uid));
            let instance = (tags::REFERENCED_SOP_INSTANCE_UID, Attribute::Uid(sop_instance_uid));
            match status.is_done() {
                true => stored.push(vec![class, instance, (tags::RETRIEVE_URL, Attribute::NoUrl)]),
                false => failed.push(vec![class, instance, reason]),
            }
        }
        let sequences = [
            (tags::FAILED_SOP_SEQUENCE, failed),
            (tags::REFERENCED_SOP_SEQUENCE, stored),
            (tags::OTHER_FAILURES_SEQUENCE, others),
        ];
        let present = sequences.into_iter().filter(|(_, items)| !items.is_empty());
        let present = present.map(|(tag, items)| (tag, Attribute::Sequence(items)));
        [(tags::RETRIEVE_URL, Attribute::NoUrl)].into_iter().chain(present).collect()
    }
}

fn key(Tag(group, element): Tag) -> String {
    format!("{group:04X}{element:04X}")
}

fn to_json(item: &Item<'_>) -> Value {
    let value = |attribute: &Attribute<'_>| match attribute {
        Attribute::Uid(uid) => json!({"vr": "UI", "Value": [uid]}),
        Attribute::Reason(status) => json!({"vr": "US", "Value": [status.0]}),
        Attribute::NoUrl => json!({"vr": "UR"}),
        Attribute::Sequence(items) => {
            json!({"vr": "SQ", "Value": items.iter().map(to_json).collect_vec()})
        }
    };
    item.iter().map(|(tag, attribute)| (key(*tag), value(attribute))).collect()
}

fn to_xml(item: &Item<'_>) -> String {
    let attributes = item.iter().map(|(tag, attribute)| {
        let (vr, content) = match attribute {
            Attribute::Uid(uid) => ("UI", format!("<Value number=\"1\">{uid}</Value>")),
            Attribute::Reason(status) => {
                ("US", format!("<Value number=\"1\">{}</Value>", status.0))
            }
            Attribute::NoUrl => ("UR", String::new()),
            Attribute::Sequence(items) => {
                let item =
                    |(number, it)| format!("<Item number=\"{number}\">{}</Item>", to_xml(it));
                ("SQ", (1..).zip(items).map(item).join(""))
            }
        };
        let keyword = StandardDataDictionary.by_tag(*tag).map_or("", |entry| entry.alias);
        let names = format!("tag=\"{}\" vr=\"{vr}\" keyword=\"{keyword}\"", key(*tag));
        format!("<DicomAttribute {names}>{content}</DicomAttribute>")
    });
    attributes.collect()
}

/// What a server's JSON says of the one object that it was sent, if it says anything.
pub fn status_in(body: &[u8]) -> Option<Status> {
    fn first(item: &Value, tag: Tag) -> Option<&Value> {
        item[key(tag)]["Value"].get(0)
    }
    let body: Value = serde_json::from_slice(body).ok()?;
    // Some servers put the module in an array, as they would the answers to a search.
    let module = body.get(0).unwrap_or(&body);
    let failure = first(module, tags::FAILED_SOP_SEQUENCE)
        .or_else(|| first(module, tags::OTHER_FAILURES_SEQUENCE));
    let Some(failure) = failure else {
        return first(module, tags::REFERENCED_SOP_SEQUENCE).map(|_| Status::SUCCESS);
    };
    // Others write the number as a string.
    let reason = first(failure, tags::FAILURE_REASON).map(Value::to_string);
    let reason = reason.and_then(|it| it.trim_matches('"').parse().ok()).map(Status);
    Some(reason.filter(|it| !it.is_done()).unwrap_or(Status::CANNOT_UNDERSTAND))
}
