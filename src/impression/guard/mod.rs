//! Decides whether a generated Impression may stand in a report.
//!
//! The labeller says what the findings and the Impression claim, and the claims must agree. No list of
//! abnormalities is complete, so each word and number must also be accounted for: by the sentences of
//! the findings that make the same claim. What the guard cannot understand, it refuses.

mod added;
mod dropped;

use itertools::Itertools;

use self::added::Source;
use super::passage::Passage;
use super::{Case, items};
use crate::labeller;
use crate::report::Fault;

/// The first fault that the guard found.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Objection {
    /// Its kind, which may be logged.
    pub fault: Fault,
    /// The sentence at fault, or the one left out. It is patient data.
    pub sentence: String,
}

/// Passes an Impression that keeps every positive finding of the case and claims nothing more.
pub fn check(case: &Case, generated: &str) -> Result<(), Objection> {
    let items = items(generated);
    let object = |fault, sentence: &str| Objection { fault, sentence: sentence.to_owned() };
    if is_malformed(case, generated, &items) {
        return Err(object(Fault::Malformed, items.last().map_or("", String::as_str)));
    }
    let source = Source::new(case);
    let impression = items.iter().flat_map(|it| Passage::all(it)).collect_vec();
    for passage in &impression {
        source.allows(passage).map_err(|(fault, sentence)| object(fault, sentence))?;
    }
    match source.findings.iter().find_map(|it| dropped::statement(it, &impression)) {
        Some(statement) => Err(object(Fault::DropsFinding, statement.text)),
        None => Ok(()),
    }
}

fn is_malformed(case: &Case, generated: &str, items: &[String]) -> bool {
    let is_foreign =
        |it: char| (!it.is_ascii() || "<>".contains(it)) && !case.findings.contains(it);
    let is_unclosed = |text: &str, [open, close]: [char; 2]| {
        text.matches(open).count() > text.matches(close).count()
    };
    let is_broken = |item: &String| {
        labeller::is_unfinished(item.trim_end_matches('.'))
            || is_unclosed(item, ['(', ')'])
            || is_unclosed(item, ['[', ']'])
            || !item.contains(char::is_alphabetic)
            || item.contains(is_foreign)
            || labeller::statements(item)
                .iter()
                .all(|it| it.claims.is_empty() && it.words.is_empty())
    };
    // A number with no item after it.
    let last_word = generated.split_whitespace().next_back().unwrap_or_default();
    items.is_empty()
        || items.iter().any(is_broken)
        || last_word.starts_with('[') && !last_word.contains(char::is_alphabetic)
}
