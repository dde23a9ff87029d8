//! Finds the 18 labels in the text of a report, by rules and with no weights.
//!
//! Text is cut into sentences (`split`, `sections`), a sentence into terms (`vocabulary`) and clauses
//! (`clauses`). Each finding is affirmed or not (`stance`) and has a site and a side (`place`), and a
//! rule turns that into a label. All words and rules are in `vocabulary.toml`.
//!
//! An Impression needs more than labels. `statement`, `claim` and `words` give all that a sentence claims, with
//! the further words of `abnormalities.toml`.

mod claim;
mod clauses;
mod concepts;
mod parts;
mod place;
mod sections;
mod split;
mod stance;
mod statement;
pub mod trained;
mod unexplained;
mod vocabulary;
mod words;

use itertools::izip;

pub(crate) use self::claim::{Claim, Kind, Urgency};
pub(crate) use self::concepts::Concepts;
use self::concepts::{Cue, Terms};
pub use self::parts::Parts;
pub(crate) use self::split::is_unfinished;
pub use self::split::list_items;
pub(crate) use self::stance::Polarity;
pub(crate) use self::statement::{Statement, statements};
use self::vocabulary::VOCABULARY;
pub(crate) use self::words::{Role, Sense, Word};
use crate::label::Label;

/// The names that a table may give to the column of a report's text.
pub const FINDINGS_COLUMNS: &[&str] = &["report_text", "findings", "Findings_EN", "report"];
/// The names that a table may give to a separate column of impressions.
pub const IMPRESSION_COLUMNS: &[&str] = &["impression", "impressions", "Impressions_EN"];

/// A side of the patient.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    /// The left alone.
    Left,
    /// The right alone.
    Right,
    /// Left and right.
    Both,
}

/// One sentence of a report, with what it asserts.
#[derive(Debug, Clone, PartialEq)]
pub struct Sentence<'a> {
    /// As it stands in the report, without a list's number or bullet.
    pub text: &'a str,
    /// Each label that it asserts, with the cues for its side. A label can come more than once.
    mentions: Vec<(Label, Concepts)>,
}

impl Sentence<'_> {
    /// Whether it says that `label` is, or may be, present in this scan.
    pub fn asserts(&self, label: Label) -> bool {
        self.mentions.iter().any(|it| it.0 == label)
    }

    /// The labels that it asserts, in label order.
    pub fn labels(&self) -> impl Iterator<Item = Label> {
        Label::ALL.into_iter().filter(|&label| self.asserts(label))
    }

    /// The side that it gives to `label`, if it asserts the label and names one.
    pub fn side(&self, label: Label) -> Option<Side> {
        let cues: Concepts =
            self.mentions.iter().filter(|it| it.0 == label).map(|it| it.1).collect();
        match (cues.has(Cue::Left), cues.has(Cue::Right)) {
            (true, true) => Some(Side::Both),
            (true, false) => Some(Side::Left),
            (false, true) => Some(Side::Right),
            (false, false) => None,
        }
    }
}

/// Whether the report asserts each label, in the order of [`Label::ALL`].
pub fn labels(text: &str) -> [bool; 18] {
    let mut labels = [false; 18];
    for (label, _) in sentences(text).into_iter().flat_map(|sentence| sentence.mentions) {
        labels[label as usize] = true;
    }
    labels
}

/// Every sentence of the report, in order.
pub fn sentences(text: &str) -> Vec<Sentence<'_>> {
    let pieces = split::pieces(text);
    let terms: Vec<_> = pieces.iter().map(|piece| VOCABULARY.terms(piece.text)).collect();
    izip!(&pieces, &terms, sections::headings(&pieces, &terms))
        .map(|(piece, terms, heading)| Sentence {
            text: piece.text,
            mentions: mentions(terms, heading),
        })
        .collect()
}

/// One text from a table's findings and impression. Either can be empty.
pub fn whole_report(findings: &str, impression: &str) -> String {
    let texts = [findings, impression].into_iter().map(given);
    Vec::from_iter(texts.filter(|it| !it.is_empty())).join("\n\n")
}

/// A table's text, or nothing for the words that stand in for a missing one.
pub fn given(text: &str) -> &str {
    if text.trim_end_matches('.').eq_ignore_ascii_case("Not given") { "" } else { text }
}

/// What one sentence asserts under a heading.
fn mentions(terms: &[Concepts], heading: Concepts) -> Vec<(Label, Concepts)> {
    let mut mentions = Vec::new();
    if !terms.concepts().has(Cue::Finding) {
        return mentions;
    }
    for clause in clauses::of_sentence(terms, heading) {
        for (at, term) in clause.terms.iter().enumerate() {
            if term.has(Cue::Finding) && clause.polarity(at) == Polarity::Present {
                let place = place::of(clause.terms, at, clause.context);
                mentions.extend(clause.labels(at).into_iter().map(|label| (label, place.sides)));
            }
        }
    }
    mentions
}
