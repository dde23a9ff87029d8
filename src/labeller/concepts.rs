//! What a term means, as a set of concepts.

use std::ops::{BitOr, Not};

use serde::Deserialize;

/// The concepts that the logic knows by name. `vocabulary.toml` explains them, and adds the sites,
/// findings and qualifiers that only its rules know.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cue {
    Finding,
    Site,
    Left,
    Right,
    Comma,
    Colon,
    Open,
    Close,
    And,
    Or,
    With,
    But,
    Which,
    There,
    Verb,
    Preposition,
    Beside,
    No,
    Not,
    Seen,
    Show,
    Excluded,
    Absent,
    Gone,
    Partly,
    Change,
    Dimension,
    Attribute,
    Supposed,
    Past,
    Now,
    Degree,
    Preamble,
    Reason,
    Body,
    Summary,
    Vague,
    Neutral,
    Healthy,
    Than,
    Hedge,
    Link,
    Narrow,
    Back,
    Lobe,
    Advice,
    Technique,
    Frame,
    Focal,
    Article,
    Addendum,
    Vital,
    Flaw,
    Reference,
    /// A word that starts with a digit.
    Number,
    /// A finding that the rules know.
    Ruled,
    /// An abnormality of `abnormalities.toml`.
    Other,
    Critical,
    Serious,
    Notable,
    Incidental,
    /// The last, after which the vocabulary numbers its own concepts.
    Ignored,
}

/// A set of concepts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Concepts(u128);

impl Concepts {
    pub const NONE: Self = Self(0);
    pub const BOTH_SIDES: Self = Self(1 << Cue::Left as u32 | 1 << Cue::Right as u32);

    /// The vocabulary's own concept number `index`, if the set has room for it.
    pub(super) fn numbered(index: u32) -> Option<Self> {
        1_u128.checked_shl(Cue::Ignored as u32 + 1 + index).map(Self)
    }

    pub(super) fn without(self, cue: Cue) -> Self {
        Self(self.0 & !Self::from(cue).0)
    }

    /// A term as the rules see it: an abnormality that they do not know is a word like any other.
    pub(super) fn for_rules(self) -> Self {
        if self.has(Cue::Ruled) { self } else { self.without(Cue::Finding) }
    }

    /// Those of the set that are among `others`.
    pub fn only(self, others: impl Into<Self>) -> Self {
        Self(self.0 & others.into().0)
    }

    /// Whether all of `others` are in the set.
    pub fn covers(self, others: Self) -> bool {
        self.only(others) == others
    }

    /// Whether any of `others` is in the set.
    pub fn has(self, others: impl Into<Self>) -> bool {
        self.0 & others.into().0 != 0
    }
}

impl From<Cue> for Concepts {
    fn from(cue: Cue) -> Self {
        Self(1 << cue as u32)
    }
}

impl<T: Into<Self>> BitOr<T> for Concepts {
    type Output = Self;

    fn bitor(self, other: T) -> Self {
        Self(self.0 | other.into().0)
    }
}

impl Not for Concepts {
    type Output = Self;

    fn not(self) -> Self {
        Self(!self.0)
    }
}

impl BitOr for Cue {
    type Output = Concepts;

    fn bitor(self, other: Self) -> Concepts {
        Concepts::from(self) | other
    }
}

impl FromIterator<Self> for Concepts {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        sets.into_iter().fold(Self::NONE, BitOr::bitor)
    }
}

/// Searches in a run of terms.
pub(super) trait Terms {
    /// The index of the first term that has any of `wanted`.
    fn first_of(&self, wanted: impl Into<Concepts>) -> Option<usize>;
    /// The index of the last.
    fn last_of(&self, wanted: impl Into<Concepts>) -> Option<usize>;
    /// The terms before the first that has any of `stops`, or all.
    fn until(&self, stops: impl Into<Concepts>) -> &Self;
    /// The terms after the last that has any of `stops`, or all.
    fn since(&self, stops: impl Into<Concepts>) -> &Self;
    /// The concepts of all the terms.
    fn concepts(&self) -> Concepts;
}

impl Terms for [Concepts] {
    fn first_of(&self, wanted: impl Into<Concepts>) -> Option<usize> {
        let wanted = wanted.into();
        self.iter().position(|term| term.has(wanted))
    }

    fn last_of(&self, wanted: impl Into<Concepts>) -> Option<usize> {
        let wanted = wanted.into();
        self.iter().rposition(|term| term.has(wanted))
    }

    fn until(&self, stops: impl Into<Concepts>) -> &Self {
        &self[..self.first_of(stops).unwrap_or(self.len())]
    }

    fn since(&self, stops: impl Into<Concepts>) -> &Self {
        &self[self.last_of(stops).map_or(0, |at| at + 1)..]
    }

    fn concepts(&self) -> Concepts {
        self.iter().copied().collect()
    }
}
