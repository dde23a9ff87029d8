//! All that a sentence claims, and not only its labels: any abnormality, its denial, and normality.

use std::ops::Range;

use itertools::{Itertools, izip};

use super::clauses::Clause;
use super::concepts::Cue::*;
use super::concepts::{Concepts, Terms};
use super::place::{self, Place};
use super::stance::Polarity;
use super::vocabulary::{Term, VOCABULARY};
use super::words::{self, Word};
use super::{clauses, sections, split};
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
    /// It is a word such as "normal", and no denial.
    pub is_normal: bool,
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
                (0..own.len()).flat_map(|at| claims_at(&clause, at, &own[at])).collect_vec();
            if !is_bare_heading && (found.iter().any(Claim::is_finding) || is_unexplained(&clause))
            {
                remarks.push(own[0].bytes.start..own[own.len() - 1].bytes.end);
            }
            for at in 0..own.len() {
                polarities[clause.start + at] = clause.polarity(at);
            }
            claims.extend(found);
        }
        mark_qualities(&mut claims);
        // An article may come first, and "Findings:" is a heading.
        let opening = meanings.iter().take(3).find(|it| it.has(Back) || !it.has(Frame));
        let opens_with_back =
            opening.is_some_and(|it| it.has(Back)) && sections::heading(meanings).is_none();
        let all = meanings.concepts();
        Self {
            text,
            heading: None,
            words: words::of(text, terms, meanings, &polarities),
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

/// What the term at `at` claims.
fn claims_at(clause: &Clause, at: usize, term: &Term) -> Vec<Claim> {
    let (terms, own) = (clause.terms, term.concepts);
    if !own.has(Finding | Vague | Healthy) {
        return Vec::new();
    }
    let (before, after) = (&terms[..at], &terms[at + 1..]);
    let mut place = place::of(terms, at, clause.context);
    let labels = clause.labels(at, &place).collect_vec();
    place.terms = place.terms.start + clause.start..place.terms.end + clause.start;
    let mut claim = Claim {
        kind: Kind::Any,
        polarity: clause.polarity(at),
        place,
        urgency: match () {
            () if own.has(Critical) => Urgency::Critical,
            () if own.has(Serious) => Urgency::Serious,
            () if own.has(Incidental) => Urgency::Incidental,
            () => Urgency::Notable,
        },
        is_implied: false,
        is_quality: own.has(Attribute | Vague) && !own.has(Other),
        is_normal: false,
        is_neutral: own.has(Neutral) && !terms.concepts().has(Attribute),
        is_hedged: before.since(Close).concepts().has(Hedge)
            || after.until(Comma | Open | With).concepts().has(Hedge | Excluded),
        is_explanation: before.concepts().has(Link | Hedge | Open),
        is_narrow: before.since(No | Comma).concepts().has(Narrow),
        is_gone: clause.stance.cues(at).has(Gone),
    };
    if !own.has(Finding | Vague) {
        if !is_healthy(clause, at) {
            return Vec::new();
        }
        let named = terms.concepts();
        claim.place.sites = if named.has(Site) { named } else { clause.context };
        claim.place.sides = named;
        return vec![Claim { polarity: Polarity::Absent, is_normal: true, ..claim }];
    }
    // The terms with no verb, comma or "and" between them and this one.
    let stops = Comma | And | Or | With | Verb | Colon;
    let item = at - before.since(stops).len()..at + 1 + after.until(stops).len();
    let describes_another = item.clone().any(|other| {
        other != at && place::is_thing(terms[other]) && (other > at || !place::is_thing(own))
            || other != at && terms[other].has(Other) && !terms[other].has(Neutral)
    });
    let is_normal = own.has(Neutral | Attribute | Vague)
        && (0..terms.len()).any(|other| {
            let is_predicate = other > at && terms[at..other].concepts().has(Verb);
            (item.contains(&other) || is_predicate) && is_healthy(clause, other)
        });
    // "Findings compatible with pneumonia", and "no node of pathological size".
    let leans_on_another = describes_another
        || after.iter().take(2).any(|it| it.has(Link)) && after.concepts().has(Finding)
        || claim.polarity == Polarity::Absent
            && before.since(Or).iter().any(|&it| place::is_thing(it));
    if labels.is_empty() && (is_normal || !own.has(Finding) && leans_on_another) {
        return Vec::new();
    }
    let is_implied = !labels.is_empty() || describes_another || own.has(Other);
    let of = |kind, is_implied| Claim { kind, is_implied, ..claim.clone() };
    let labelled =
        labels.iter().map(|&it| Claim { is_quality: false, ..of(Kind::Label(it), false) });
    let others = term.abnormalities.iter().map(|it| of(Kind::Named(it.clone()), false));
    let findings = term.findings.iter().map(|&it| of(Kind::Named(it.into()), is_implied));
    let vague = (!own.has(Finding)).then(|| of(Kind::Any, false));
    labelled.chain(others).chain(findings).chain(vague).collect()
}

/// Whether the term at `at` calls something normal, as "wider than normal" does not.
fn is_healthy(clause: &Clause, at: usize) -> bool {
    let compared = &clause.terms[at.saturating_sub(MAX_COMPARED_TERMS)..at];
    clause.terms[at].has(Healthy)
        && clause.polarity(at) == Polarity::Present
        && !compared.concepts().has(Than)
}

/// Whether a clause states something that is not known to be normal. No list has every abnormality.
fn is_unexplained(clause: &Clause) -> bool {
    let is_excused = |at: usize| {
        clause.terms[at].has(Technique | Advice | No | Not | Absent | Gone)
            || is_healthy(clause, at)
    };
    let is_unknown = |at: usize| {
        clause.terms[at].only(!Concepts::from(Ignored)) == Concepts::NONE
            && clause.polarity(at) == Polarity::Present
    };
    let mut all = 0..clause.terms.len();
    !all.clone().any(is_excused) && all.any(is_unknown)
}

/// "The nodule has increased" and "a lesion that may be a cyst" are one finding each.
fn mark_qualities(claims: &mut [Claim]) {
    let things =
        claims.iter().filter(|it| it.is_finding() && !it.is_quality).cloned().collect_vec();
    for claim in claims.iter_mut().filter(|it| it.is_quality && it.polarity == Polarity::Present) {
        claim.is_implied |= things.iter().any(|it| it.place.may_be(&claim.place));
    }
}
