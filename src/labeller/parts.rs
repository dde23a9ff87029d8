//! Finds the findings, the Impression and the indication in the text of a whole report.

use std::ops::Range;

use itertools::Itertools;

use super::concepts::Cue::*;
use super::concepts::{Concepts, Terms};
use super::vocabulary::VOCABULARY;
use super::{sections, split};

/// The sections that an Impression is written from and compared with. Each can be empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Parts<'a> {
    /// What stands under a heading such as "History", above the heading of the findings.
    pub indication: &'a str,
    /// All of the text, if it has no other part. An addendum belongs to them, wherever it stands.
    pub findings: String,
    /// What stands under a heading such as "Impression" or "Conclusion".
    pub impression: &'a str,
}

impl<'a> Parts<'a> {
    /// Cuts at the headings. With `by_bullets`, a list that follows prose on the same line is an
    /// Impression too: CT-RATE's authors joined their sections that way.
    pub fn of(text: &'a str, by_bullets: bool) -> Self {
        let mut headings = headings(text);
        let (text, late) = text.split_at(closing_addendum(&headings).unwrap_or(text.len()));
        headings.retain(|it| it.1.end <= text.len());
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
        let indication = reason.map_or("", |it| under(&it, Preamble | Body | Summary | Addendum));
        let early = first(Addendum.into())
            .filter(|it| body.as_ref().is_some_and(|body| it.end <= body.start))
            .map_or("", |it| under(&(it.start..it.start), Preamble | Body | Summary));
        let findings = under(&body.unwrap_or(0..0), Summary.into());
        let headed = first(Summary.into()).map(|it| under(&it, Body.into()));
        let (findings, impression) = match (headed, split::list_after_prose(findings)) {
            (Some(impression), _) => (findings, impression),
            (None, Some(at)) if by_bullets => (findings[..at].trim_end(), &findings[at..]),
            (None, _) => (findings, ""),
        };
        let findings = [findings, early, late.trim()].into_iter().filter(|it| !it.is_empty());
        Self { indication, findings: findings.collect_vec().join("\n\n"), impression }
    }
}

/// Where an addendum starts that has the report above it. All from there on is its text.
fn closing_addendum(headings: &[(Concepts, Range<usize>)]) -> Option<usize> {
    let meanings = headings.iter().map(|it| it.0).collect_vec();
    let closes = |&at: &usize| {
        meanings[at].has(Addendum)
            && (meanings[..at].concepts().has(Summary)
                || !meanings[at..].concepts().has(Body | Summary))
    };
    (0..headings.len()).find(closes).map(|at| headings[at].1.start)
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
            // A date and a name can follow that word.
            if terms.first().is_some_and(|it| it.has(Addendum)) {
                return Some((Addendum.into(), range));
            }
            let heading = sections::heading(&terms)?;
            // "Summary of the nodules:" heads no Impression.
            let is_topic = terms.concepts().has(Finding | Site | Preposition);
            Some((if is_topic { heading.without(Summary) } else { heading }, range))
        })
    });
    headings.collect_vec()
}
