//! What one term claims: an abnormality, its denial, or that something is normal.

use std::ops::Range;

use itertools::{Itertools, chain};

use super::clauses::Clause;
use super::concepts::Cue::*;
use super::concepts::{Concepts, Terms};
use super::place::{self, Place, is_thing};
use super::stance::Polarity;
use super::vocabulary::Term;
use crate::label::Label;

/// How many terms may stand between "than" and "normal", as in "above the liver background".
const MAX_COMPARED_TERMS: usize = 3;

/// What is claimed to be there, or not.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Kind {
    Label(Label),
    /// Another abnormality, by the name of its list or by its own.
    Named(String),
    /// "A lesion". To call something normal is to deny this.
    Any,
}

/// How soon an abnormality needs attention, going by its name alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    Critical,
    Serious,
    Notable,
    /// A measure, or words that no list has.
    Unclear,
    Incidental,
}

#[derive(Debug, Clone)]
pub struct Claim {
    pub kind: Kind,
    pub polarity: Polarity,
    pub place: Place,
    pub urgency: Urgency,
    /// It restates or describes another claim, as "calcified" does in "calcified nodule".
    pub is_implied: bool,
    /// It is a quality that many words can state, as "enlarged" is.
    pub is_quality: bool,
    /// It names what a healthy body has too, such as lymph nodes, and does not call that enlarged.
    pub is_neutral: bool,
    /// It is only possible.
    pub is_hedged: bool,
    /// It explains what went before, as in "compatible with pneumonia".
    pub is_explanation: bool,
    /// It is of some cases only, as in "no new nodule".
    pub is_narrow: bool,
    /// It was there before.
    pub is_gone: bool,
}

impl Claim {
    /// Whether it is a positive finding in its own right.
    pub fn is_finding(&self) -> bool {
        self.polarity == Polarity::Present && !self.is_implied
    }
}

/// What the term at `at` claims.
pub(super) fn all_at(clause: &Clause, at: usize, term: &Term) -> Vec<Claim> {
    let (terms, own) = (clause.terms, term.concepts);
    if !own.has(Finding | Vague) {
        return Vec::from_iter(normality(clause, at));
    }
    let (claim, labels) = (unnamed(clause, at), clause.labels(at));
    let describes_another = item(terms, at).filter(|&it| it != at).any(|other| {
        is_thing(terms[other]) && (other > at || !is_thing(own))
            || terms[other].has(Other) && !terms[other].has(Neutral)
    });
    // "Findings compatible with pneumonia", and "no node of pathological size".
    let (before, after) = (&terms[..at], &terms[at + 1..]);
    let leans_on_another = describes_another
        || after.iter().take(2).any(|it| it.has(Link)) && after.concepts().has(Finding)
        || claim.polarity == Polarity::Absent && before.since(Or).iter().any(|&it| is_thing(it));
    if labels.is_empty() && (is_called_normal(clause, at) || !own.has(Finding) && leans_on_another)
    {
        return Vec::new();
    }
    let is_implied = !labels.is_empty() || describes_another || own.has(Other);
    let of = |kind, is_implied| Claim { kind, is_implied, ..claim.clone() };
    chain!(
        labels.iter().map(|&it| Claim { is_quality: false, ..of(Kind::Label(it), false) }),
        term.abnormalities.iter().map(|it| of(Kind::Named(it.clone()), false)),
        term.findings.iter().map(|&it| of(Kind::Named(it.into()), is_implied)),
        (!own.has(Finding)).then(|| claim.clone()),
    )
    .collect()
}

/// All that the clause says of the term at `at`, but for its name.
fn unnamed(clause: &Clause, at: usize) -> Claim {
    let (before, own, after) = (&clause.terms[..at], clause.terms[at], &clause.terms[at + 1..]);
    let mut place = place::of(clause.terms, at, clause.context);
    place.terms = place.terms.start + clause.start..place.terms.end + clause.start;
    Claim {
        kind: Kind::Any,
        polarity: clause.polarity(at),
        place,
        urgency: match () {
            () if own.has(Critical) => Urgency::Critical,
            () if own.has(Serious) => Urgency::Serious,
            () if own.has(Incidental) => Urgency::Incidental,
            () if own.has(Attribute) => Urgency::Unclear,
            () => Urgency::Notable,
        },
        is_implied: false,
        is_quality: own.has(Attribute | Vague) && !own.has(Other),
        is_neutral: own.has(Neutral) && !clause.terms.concepts().has(Attribute),
        is_hedged: before.since(Close).concepts().has(Hedge)
            || after.until(Comma | Open | With).concepts().has(Hedge | Excluded),
        is_explanation: before.concepts().has(Link | Hedge | Open),
        is_narrow: before.since(No | Comma).concepts().has(Narrow),
        is_gone: clause.stance.cues(at).has(Gone),
    }
}

/// The claim of a word such as "normal", which is about every site of its clause.
fn normality(clause: &Clause, at: usize) -> Option<Claim> {
    let is_normal = is_healthy(clause, at);
    let is_not_normal = clause.terms[at].has(Healthy) && shortly_before(clause, at).has(Not);
    (is_normal || is_not_normal).then(|| {
        let (mut claim, named) = (unnamed(clause, at), clause.terms.concepts());
        claim.place.sites = if named.has(Site) { named } else { clause.context };
        claim.place.sides = named;
        let polarity = if is_normal { Polarity::Absent } else { Polarity::Present };
        Claim { polarity, is_quality: true, ..claim }
    })
}

/// Whether the term at `at` calls something normal, as "wider than normal" does not.
pub(super) fn is_healthy(clause: &Clause, at: usize) -> bool {
    let compared = &clause.terms[at.saturating_sub(MAX_COMPARED_TERMS)..at];
    clause.terms[at].has(Healthy)
        && clause.polarity(at) == Polarity::Present
        && !compared.concepts().has(Than)
}

/// "Increased uptake is physiologic" calls it so. "A lesion is seen in the otherwise normal liver"
/// does not, but the same words would of plain uptake, and so would "with no focal abnormality".
fn is_called_normal(clause: &Clause, at: usize) -> bool {
    let (terms, item) = (clause.terms, item(clause.terms, at));
    let is_neutral = terms[at].has(Neutral);
    let is_plain = is_neutral && !terms[item.clone()].concepts().has(Focal | Attribute);
    let says_so = |other: usize| {
        let is_predicate = other > at && terms[at..other].concepts().has(Verb);
        let reaches = is_neutral && (item.start..at).contains(&other)
            || is_plain && (item.contains(&other) || is_predicate)
            || is_predicate && shortly_before(clause, other).has(Verb);
        is_healthy(clause, other) && reaches
            || is_plain
                && other > at
                && terms[other].has(Focal)
                && clause.polarity(other) == Polarity::Absent
    };
    terms[at].has(Neutral | Attribute | Vague) && (0..terms.len()).any(says_so)
}

/// The two terms before the one at `at`.
fn shortly_before(clause: &Clause, at: usize) -> Concepts {
    clause.terms[at.saturating_sub(2)..at].concepts()
}

/// The terms with no verb, comma or "and" between them and the one at `at`.
fn item(terms: &[Concepts], at: usize) -> Range<usize> {
    let stops = Comma | And | Or | With | Verb | Colon;
    at - terms[..at].since(stops).len()..at + 1 + terms[at + 1..].until(stops).len()
}

/// "The nodule has increased" and "a lesion that may be a cyst" are one finding each.
pub(super) fn mark_qualities(claims: &mut [Claim]) {
    let things =
        claims.iter().filter(|it| it.is_finding() && !it.is_quality).cloned().collect_vec();
    for claim in claims.iter_mut().filter(|it| it.is_quality && it.polarity == Polarity::Present) {
        claim.is_implied |= things.iter().any(|it| it.place.may_be(&claim.place));
    }
}
