//! Finds the findings, the Impression and the indication in the text of a whole report.

use std::ops::Range;

use itertools::Itertools;

use super::concepts::Cue::*;
use super::concepts::{Concepts, Terms};
use super::vocabulary::VOCABULARY;
use super::{sections, split};

/// The sections that an Impression is written from and compared with. Each can be empty.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Parts<'a> {
    /// What stands under a heading such as "History", above the heading of the findings.
    pub indication: &'a str,
    /// All of the text, if it has no other part.
    pub findings: &'a str,
    /// What stands under a heading such as "Impression" or "Conclusion".
    pub impression: &'a str,
}

impl<'a> Parts<'a> {
    /// Cuts at the headings. With `by_bullets`, a list that follows prose on the same line is an
    /// Impression too: CT-RATE's authors joined their sections that way.
    pub fn of(text: &'a str, by_bullets: bool) -> Self {
        let headings = headings(text);
        let first = |cue: Concepts| headings.iter().find(|it| it.0.has(cue)).map(|it| it.1.clone());
        let under = |heading: &Range<usize>, ends: Concepts| {
            let mut later = headings.iter().filter(|it| it.1.start >= heading.end);
            let end = later.find(|it| it.0.has(ends)).map_or(text.len(), |it| it.1.start);
            text[heading.end..end].trim()
        };
        // Below other findings, "Findings:" is the heading of some of them only.
        let body = first(Body.into()).filter(|body| {
            let above = super::statements(&text[..body.start]);
            let is_preamble = above.iter().flat_map(|it| &it.claims).all(|it| !it.is_finding())
                && (headings[0].1.start == 0 || first(Preamble.into()).is_some());
            is_preamble || first(Summary.into()).is_some_and(|it| it.start < body.start)
        });
        let reason =
            first(Reason.into()).filter(|it| body.as_ref().is_some_and(|b| it.end <= b.start));
        let indication = reason.map_or("", |it| under(&it, Preamble | Body | Summary));
        let findings = under(&body.unwrap_or(0..0), Summary.into());
        let headed = first(Summary.into()).map(|it| under(&it, Body.into()));
        let (findings, impression) = match (headed, split::list_after_prose(findings)) {
            (Some(impression), _) => (findings, impression),
            (None, Some(at)) if by_bullets => (findings[..at].trim_end(), &findings[at..]),
            (None, _) => (findings, ""),
        };
        Self { indication, findings, impression }
    }
}

/// What each heading means, and where it stands.
fn headings(text: &str) -> Vec<(Concepts, Range<usize>)> {
    let pieces = split::pieces(text).into_iter();
    let headings = pieces.flat_map(|piece| {
        // "Findings: Lungs: clear." has two.
        let names = piece.text.split_inclusive(':').scan(piece.start, |at, name| {
            *at += name.len();
            Some((VOCABULARY.terms(name), *at - name.len()..*at))
        });
        names.map_while(|(terms, range)| {
            let heading = sections::heading(&terms)?;
            // "Summary of the nodules:" heads no Impression.
            let is_topic = terms.concepts().has(Finding | Site | Preposition);
            Some((if is_topic { heading.without(Summary) } else { heading }, range))
        })
    });
    headings.collect_vec()
}
