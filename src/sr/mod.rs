//! A report as DICOM objects. `docs/reports.md` describes each of them.

mod canvas;
mod charset;
mod codes;
mod content;
mod data_set;
mod header;
mod measurements;
mod narrative;
mod pages;
mod pdf;
mod picture;
mod read;
mod uid;
mod wrap;

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, FixedOffset};
use dicom_core::Tag;
use dicom_dictionary_std::uids;
use dicom_object::FileMetaTableBuilder;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use self::charset::Charset;
pub use self::read::narrative_text;
pub use self::uid::is_ours;
use crate::report::{Draft, Narrative};

/// The forms in which a report can be sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// The text for the radiologist: TID 2000 in an Enhanced SR.
    Narrative,
    /// The same text in a Basic Text SR, for archives that take no other.
    BasicText,
    /// Coded findings and numbers for machines: TID 1500 in a Comprehensive 3D SR.
    Measurements,
    /// The Impression beside two views of the lungs, as a Secondary Capture image.
    Picture,
    /// The text and the views as an Encapsulated PDF.
    Pdf,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 5] =
        [Self::Narrative, Self::BasicText, Self::Measurements, Self::Picture, Self::Pdf];
    /// What a destination gets unless it chooses.
    pub const DEFAULT: [Self; 3] = [Self::Narrative, Self::Measurements, Self::Picture];

    /// The SOP Class that a destination must accept.
    pub const fn sop_class_uid(self) -> &'static str {
        match self {
            Self::Narrative => uids::ENHANCED_SR_STORAGE,
            Self::BasicText => uids::BASIC_TEXT_SR_STORAGE,
            Self::Measurements => uids::COMPREHENSIVE3_DSR_STORAGE,
            Self::Picture => uids::SECONDARY_CAPTURE_IMAGE_STORAGE,
            Self::Pdf => uids::ENCAPSULATED_PDF_STORAGE,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl FromStr for Kind {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}

/// Which issue of a report this is. The same draft and stamp always give the same bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stamp {
    /// Every UID follows from this and the kind.
    pub id: Uuid,
    /// When the report was made, in local time.
    pub at: DateTime<FixedOffset>,
    /// The report that this one supersedes.
    pub predecessor: Option<Predecessor>,
}

/// An earlier report.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Predecessor {
    /// The id of its stamp.
    pub id: Uuid,
    /// The study that it lies in.
    pub study_uid: String,
}

/// One finished object.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Encoded {
    /// SOP Class UID.
    pub sop_class_uid: String,
    /// SOP Instance UID.
    pub sop_instance_uid: String,
    /// The series that it has to itself.
    pub series_uid: String,
    /// A Part 10 file in Explicit VR Little Endian.
    pub bytes: Vec<u8>,
}

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Why an object could not be written or read. No message holds patient data.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The scan did not come from DICOM images.
    #[error("the scan has no DICOM study, series and images that a report could refer to")]
    NoSource,
    /// An attribute that must be copied does not fit Explicit VR's 16-bit length.
    #[error("the source's attribute {0} is too long to copy")]
    CopyAttribute(Tag),
    /// A measurement or a score is not finite, or absurdly large.
    #[error("the value of \"{0}\" cannot be written as a decimal string")]
    WriteNumber(&'static str),
    /// The encoder refused the data set.
    #[error("could not write the DICOM object")]
    Write(#[source] Cause),
    /// The bytes are no Part 10 file in a transfer syntax that we know.
    #[error("could not read the DICOM object")]
    Read(#[source] Cause),
    /// The object has no headed sections of text.
    #[error("the DICOM object is not a narrative report")]
    NotNarrative,
}

/// What every part of one object is written from.
struct Document<'a> {
    kind: Kind,
    draft: &'a Draft,
    stamp: &'a Stamp,
    charset: Charset,
}

impl Document<'_> {
    fn narrative(&self, can_show: impl Fn(&str) -> bool) -> Narrative {
        let mut narrative = Narrative::new(&self.draft.report, can_show);
        if self.stamp.predecessor.is_some() {
            narrative.mention_predecessor();
        }
        narrative
    }
}

/// Writes a draft as one DICOM object, in a series of its own in the source's study.
pub fn encode(kind: Kind, draft: &Draft, stamp: &Stamp) -> Result<Encoded, Error> {
    let source = &draft.source;
    if source.study_uid.is_empty() || source.series_uid.is_empty() || source.images.is_empty() {
        return Err(Error::NoSource);
    }
    let document = Document { kind, draft, stamp, charset: Charset::of(source) };
    let body = match kind {
        Kind::Narrative | Kind::BasicText => narrative::modules(&document)?,
        Kind::Measurements => measurements::modules(&document)?,
        Kind::Picture => picture::modules(&document),
        Kind::Pdf => pdf::modules(&document)?,
    };
    let meta = FileMetaTableBuilder::new().transfer_syntax(uids::EXPLICIT_VR_LITTLE_ENDIAN);
    let object = header::modules(&document)?.merge(body).into_object();
    let mut bytes = Vec::new();
    let file = object.with_meta(meta).map_err(|error| Error::Write(error.into()))?;
    file.write_all(&mut bytes).map_err(|error| Error::Write(error.into()))?;
    Ok(Encoded {
        sop_class_uid: kind.sop_class_uid().to_owned(),
        sop_instance_uid: uid::instance(stamp.id, kind),
        series_uid: uid::series(stamp.id, kind),
        bytes,
    })
}
