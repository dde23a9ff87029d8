//! All that a sentence claims, and not only its labels: any abnormality, its denial, and normality.

use std::ops::Range;

use itertools::{Itertools, izip};

use super::claim::{self, Claim};
use super::concepts::Cue::*;
use super::concepts::{Concepts, Terms};
use super::stance::Polarity;
use super::unexplained::is_unexplained;
use super::vocabulary::{Term, VOCABULARY};
use super::words::{self, Word};
use super::{clauses, sections, split};

/// One sentence.
#[derive(Debug, Clone)]
pub struct Statement<'a> {
    pub text: &'a str,
    /// The heading that says where it is, if it does not say so itself.
    pub heading: Option<&'a str>,
    pub claims: Vec<Claim>,
    pub words: Vec<Word>,
    /// The sides that it names.
    pub sides: Concepts,
    /// The bytes from the first clause to the last that says more than what is normal or how the
    /// scan was read. `None` if there is no such clause.
    pub remark: Option<Range<usize>>,
    /// It says how the scan was read, and names no single side and no organ.
    pub is_lead_in: bool,
    /// It goes on about the sentence before, as "This measures 2 cm" or a recommendation does.
    pub refers_back: bool,
}

/// Every sentence of a text, in order.
pub fn statements(text: &str) -> Vec<Statement<'_>> {
    let pieces = split::pieces(text);
    let terms = pieces.iter().map(|piece| VOCABULARY.read(piece.text)).collect_vec();
    let meanings =
        terms.iter().map(|it| it.iter().map(|it| it.concepts).collect_vec()).collect_vec();
    let mut title = "";
    izip!(&pieces, &terms, &meanings, sections::headings(&pieces, &meanings))
        .map(|(piece, terms, meanings, heading)| {
            if sections::heading(meanings).is_some() {
                title = piece.text.split(':').next().unwrap_or_default().trim_end_matches('.');
            }
            let is_placed_by_heading = heading.has(Site) && !meanings.concepts().has(Site);
            Statement {
                heading: is_placed_by_heading.then_some(title),
                ..Statement::new(piece.text, terms, meanings, heading)
            }
        })
        .collect()
}

impl<'a> Statement<'a> {
    fn new(text: &'a str, terms: &[Term], meanings: &[Concepts], heading: Concepts) -> Self {
        let mut claims = Vec::new();
        let mut polarities = vec![Polarity::Recalled; terms.len()];
        let mut remarks = Vec::new();
        let is_bare_heading = sections::heading(meanings).is_some()
            && meanings.until(Colon).len() + 1 >= meanings.len();
        for clause in clauses::of_sentence(meanings, heading) {
            let own = &terms[clause.start..][..clause.terms.len()];
            let found =
                (0..own.len()).flat_map(|at| claim::all_at(&clause, at, &own[at])).collect_vec();
            if !is_bare_heading && (found.iter().any(Claim::is_finding) || is_unexplained(&clause))
            {
                remarks.push(own[0].bytes.start..own[own.len() - 1].bytes.end);
            }
            for at in 0..own.len() {
                polarities[clause.start + at] = clause.polarity(at);
            }
            claims.extend(found);
        }
        claim::mark_qualities(&mut claims);
        // An article may come first, and "Findings:" is a heading.
        let opening = meanings.iter().take(3).find(|it| it.has(Back) || !it.has(Frame));
        let opens_with_back =
            opening.is_some_and(|it| it.has(Back)) && sections::heading(meanings).is_none();
        let denies = claims.iter().any(|it| it.polarity == Polarity::Absent);
        let all = meanings.concepts();
        Self {
            text,
            heading: None,
            words: words::of(text, terms, meanings, &polarities, denies),
            sides: all.only(Left | Right),
            remark: remarks.first().zip(remarks.last()).map(|(first, last)| first.start..last.end),
            is_lead_in: all.has(Technique)
                && all.has(Left) == all.has(Right)
                && !all.has(VOCABULARY.organs),
            refers_back: opens_with_back
                || !claims.iter().any(|it| it.is_finding() && !it.is_explanation)
                    && (all.has(Advice)
                        || all.has(Link) && !all.has(No)
                        || all.has(Change | Now) && !all.has(Site)),
            claims,
        }
    }
}
