//! How an Impression came about.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What the audit keeps of it. No document shows any of this but whether it was generated.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// Which kind of Impression stands.
    pub source: Author,
    /// Why that one.
    pub why: Why,
    /// The Impression model, as the settings name it.
    pub model: Option<String>,
    /// The token that it was asked to write as.
    pub token: Option<String>,
    /// What it wrote, untouched. It can be anything.
    pub generated: Option<String>,
}

/// What wrote an Impression.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Author {
    /// The Impression model.
    Model,
    /// Nothing: it is the plain list.
    #[default]
    List,
}

/// Why an Impression is the model's, or is not. `Display` gives its code, such as `adds-side`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Why {
    /// The model's passed the guard.
    PassedGuard,
    /// No Impression model is set.
    #[default]
    NoModel,
    /// There was nothing to write about, so the model was not asked.
    NoFindings,
    /// The model gave an error.
    ModelFailed,
    /// The model's did not pass the guard.
    #[serde(untagged)]
    Refused(Fault),
}

impl fmt::Display for Why {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for Author {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// What is wrong with an Impression.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    /// It is empty, breaks off, or holds characters that its input does not.
    Malformed,
    /// It affirms what the findings deny, lack, or have in another organ.
    AddsAbnormality,
    /// It denies something, or calls something normal, and the findings do not.
    AddsNormality,
    /// It gives a finding a side that the findings do not give it.
    AddsSide,
    /// It gives a finding a number, or a unit, that the findings do not give it.
    AddsNumber,
    /// It states as certain what the findings only suspect.
    AddsCertainty,
    /// It only suspects what the findings state.
    AddsDoubt,
    /// It says something else of a finding, such as a lobe, a severity or a course.
    AddsDetail,
    /// It leaves out a positive finding, or one of its two sides.
    DropsFinding,
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Malformed => "is empty, cut short or garbled",
            Self::AddsAbnormality => "adds an abnormality",
            Self::AddsNormality => "adds a claim of normality",
            Self::AddsSide => "adds or moves a side",
            Self::AddsNumber => "adds or moves a number",
            Self::AddsCertainty => "states a suspicion as a fact",
            Self::AddsDoubt => "states a fact as a suspicion",
            Self::AddsDetail => "adds a detail",
            Self::DropsFinding => "drops a finding",
        })
    }
}
