//! Cuts a sentence into clauses, which are as far as a negation reaches.

use super::concepts::Cue::*;
use super::concepts::{Concepts, Terms};
use super::stance::{Polarity, Stance};
use super::vocabulary::VOCABULARY;
use super::{place, sections};
use crate::label::Label;

pub(super) struct Clause<'a> {
    pub terms: &'a [Concepts],
    /// The index of the first of them in the sentence.
    pub start: usize,
    pub stance: Stance,
    /// The last clause before it that has a site, or else the heading.
    pub context: Concepts,
    pub is_preamble: bool,
}

impl Clause<'_> {
    pub fn polarity(&self, at: usize) -> Polarity {
        if self.is_preamble { Polarity::Recalled } else { self.stance.polarity(at) }
    }

    /// The labels that the term at `at` names, whether to affirm them or not.
    pub fn labels(&self, at: usize) -> Vec<Label> {
        let terms = Vec::from_iter(self.terms.iter().map(|it| it.for_rules()));
        if !terms[at].has(Finding) || place::describes_another(&terms, at) {
            return Vec::new();
        }
        let place = place::of(&terms, at, self.context);
        let item = terms[..at].since(Comma).concepts() | terms[at..].until(Comma).concepts();
        let rules = VOCABULARY.rules.iter().filter(|it| it.fits(terms[at], &place, item));
        rules.map(|it| it.label).collect()
    }
}

/// The clauses of a sentence under a heading.
pub(super) fn of_sentence(terms: &[Concepts], heading: Concepts) -> Vec<Clause<'_>> {
    let mut clauses = Vec::new();
    let mut rest = sections::without_topic(terms);
    let (mut context, is_preamble) = (heading, heading.has(Preamble));
    while !rest.is_empty() {
        let start = terms.len() - rest.len();
        let (terms, after) = rest.split_at(end_of_clause(rest));
        clauses.push(Clause { terms, start, stance: Stance::of(terms), context, is_preamble });
        if terms.concepts().has(Site) {
            context = terms.concepts();
        }
        rest = after;
    }
    clauses
}

/// The length of the first clause, which is at least 1. The next starts with the word that parts them.
fn end_of_clause(terms: &[Concepts]) -> usize {
    let mut verb = None;
    for at in 1..terms.len() {
        let (before, term, after) = (&terms[..at], terms[at], &terms[at + 1..]);
        // "Effusion: none" and "Effusion: small, on the left" are one clause each.
        let is_answered = !after.until(Comma | But).concepts().has(Finding);
        let starts_anew = after.first().is_some_and(|next| next.has(There | No))
            && before.concepts().has(Finding | Verb | No);
        if term.has(But) || term.has(Colon) && !is_answered || term.has(Comma | And) && starts_anew
        {
            return at;
        }
        if term.has(Verb) && !is_subordinate(before) && !terms[at - 1].has(Verb | Not) {
            if let Some(cut) = verb.and_then(|first| cut_between(terms, first, at)) {
                return cut;
            }
            verb = Some(at);
        }
    }
    terms.len()
}

/// Whether a verb after these terms belongs to a "which" or stands in brackets.
pub(super) fn is_subordinate(before: &[Concepts]) -> bool {
    let group = before.iter().rposition(|term| !term.has(Verb | Not)).map_or(0, |at| at + 1);
    before[..group].since(Verb | Comma).concepts().has(Which)
        || before.since(Close).concepts().has(Open)
}

/// Where the subject of the second verb begins.
fn cut_between(terms: &[Concepts], first_verb: usize, second_verb: usize) -> Option<usize> {
    let between = || first_verb + 1..second_verb;
    // Items that name only a place still belong to the first verb.
    let opens_subject = |&at: &usize| {
        let item = terms[at + 1..second_verb].until(Comma);
        item.concepts().has(Finding) || at + 1 + item.len() == second_verb
    };
    between()
        .rfind(|&at| terms[at].has(Comma) && terms[at + 1].has(And))
        .or_else(|| between().filter(|&at| terms[at].has(Comma)).find(opens_subject))
        .or_else(|| between().rfind(|&at| terms[at].has(And)))
}
