//! Which heading each sentence stands under.

use super::concepts::Cue::*;
use super::concepts::{Concepts, Terms};
use super::split::Piece;

/// The most terms that a heading has.
const MAX_HEADING_TERMS: usize = 6;

/// What the heading over each piece means, given the terms of each.
pub(super) fn headings(pieces: &[Piece<'_>], terms: &[Vec<Concepts>]) -> Vec<Concepts> {
    let own: Vec<_> = terms.iter().map(|terms| heading(terms)).collect();
    let mut section = Concepts::NONE;
    // Whether no text has followed the heading yet.
    let mut is_bare = false;
    // Whether a heading "Findings" is known to end this section.
    let mut is_closed = false;
    let mut headings = Vec::with_capacity(pieces.len());
    for (at, piece) in pieces.iter().enumerate() {
        let is_preamble = section.has(Preamble);
        match own[at] {
            Some(heading) if !is_closed || heading.has(Body | Addendum) => {
                section = heading;
                // What stands under "Exam:" at the top is no finding either.
                let may_be_preamble = heading.has(Preamble)
                    || at == 0 && !heading.has(Site | Finding | Body | Summary | Addendum);
                let mut later = own[at + 1..].iter().flatten();
                is_closed = may_be_preamble
                    && later.find(|it| it.has(Body | Summary)).is_some_and(|it| it.has(Body));
                if is_closed {
                    section = Preamble.into();
                }
            }
            // With nothing to end it, a history is one sentence, or it would hide the findings.
            _ if !is_bare && !is_closed && (is_preamble || piece.opens_paragraph) => {
                section = Concepts::NONE;
            }
            _ => {}
        }
        is_bare = own[at].is_some() && terms[at].until(Colon).len() + 1 >= terms[at].len();
        headings.push(section);
    }
    headings
}

/// A sentence without a heading that only names its topic, as "Hila and nodes:" does, or "Nodules:"
/// before findings. In "Emphysema: mild" the heading is the finding.
pub(super) fn without_topic(terms: &[Concepts]) -> &[Concepts] {
    let (name, rest) = terms.split_at(terms.until(Colon).len());
    let is_topic = heading(terms).is_some()
        && !name.concepts().has(Degree | Preposition)
        && (name.concepts().has(And | Or | Comma)
            || rest.until(Comma | With).concepts().has(Finding));
    if is_topic { rest } else { terms }
}

/// What a sentence's leading `Heading:` means, or a section's name that stands alone.
pub(super) fn heading(terms: &[Concepts]) -> Option<Concepts> {
    let heading = terms.until(Colon);
    let concepts = heading.concepts();
    let is_heading = match terms {
        [only] => only.has(Preamble | Body | Summary | Addendum | Site),
        _ => heading.len() < terms.len().min(MAX_HEADING_TERMS + 1) && !concepts.has(Verb | Open),
    };
    // "Other findings:" can come after most of them.
    let concepts =
        if concepts.has(Body) && heading.len() > 1 { concepts.without(Body) } else { concepts };
    is_heading.then_some(concepts)
}
