//! Which sites and sides of a clause belong to a finding in it.

use std::ops::Range;

use super::concepts::Cue::*;
use super::concepts::{Concepts, Terms};
use super::vocabulary::VOCABULARY;

#[derive(Debug, Clone)]
pub struct Place {
    /// The terms that describe the finding.
    pub terms: Range<usize>,
    pub sites: Concepts,
    /// The sites that it may share with an earlier finding: "pericardial thickening and fluid" does,
    /// and "mediastinal nodes and emphysema" does not.
    pub possible_sites: Concepts,
    pub sides: Concepts,
}

impl Place {
    pub fn has_site(&self) -> bool {
        self.sites.has(Site)
    }

    /// Whether it is where an Impression of the chest need not say: in the lungs or the pleura.
    pub fn is_in_chest(&self) -> bool {
        self.sites.has(VOCABULARY.lungs)
    }

    /// Left, right, both or neither.
    pub fn side(&self) -> Concepts {
        self.sides.only(Left | Right)
    }

    /// Whether both have a site in common, and an organ if both name one.
    pub fn overlaps(&self, other: &Self) -> bool {
        let have = |level| self.sites.has(level) && other.sites.has(level);
        let level = if have(VOCABULARY.organs) { VOCABULARY.organs } else { VOCABULARY.sites };
        self.sites.only(level).has(other.sites)
    }

    /// Whether both overlap, or one names no site.
    pub fn may_be(&self, other: &Self) -> bool {
        !self.has_site() || !other.has_site() || self.overlaps(other)
    }

    /// Whether it has every site and organ of the other, and is no narrower.
    pub fn includes(&self, other: &Self) -> bool {
        let (sites, organs) = (VOCABULARY.sites, VOCABULARY.organs);
        self.sites.covers(other.sites.only(sites))
            && (!self.sites.has(organs)
                || other.sites.has(organs) && self.sites.covers(other.sites.only(organs)))
    }
}

/// The place of the finding at `at`. Without one of its own it shares a neighbour's, or else takes
/// that of the `context`: an earlier clause or a heading.
pub(super) fn of(clause: &[Concepts], at: usize, context: Concepts) -> Place {
    let start = phrase_start(clause, at);
    let (earlier, later) = (&clause[..start], &clause[at + 1..]);
    let mut later_starts = (at + 1..clause.len())
        .filter(|&it| clause[it].has(Finding))
        .map(|it| phrase_start(clause, it));
    let end = later_starts.find(|&it| it > at + 1).unwrap_or(clause.len());
    let own = subject(earlier).concepts()
        | clause[start..=at].concepts()
        | clause[at + 1..end].until(Beside | With).concepts();
    // "Plaques and a stent in the aorta", but not "nodules and a pleural effusion".
    let shared = later[later.until(Preposition | Beside).len()..].concepts();

    let is_taken = |it: usize| {
        (it..start).any(|other| is_thing(clause[other]) && phrase_start(clause, other) <= it)
    };
    let free = (0..start)
        .filter(|&it| earlier[it].has(Site) && !is_taken(it))
        .map(|it| earlier[it])
        .collect();
    // Of the sides before it, only one that opens the clause is for all of its findings.
    let lead = earlier.first_of(Finding).map_or(start, |first| phrase_start(clause, first));
    let first_with = |wanted: Concepts, sets: &[Concepts]| {
        sets.iter().copied().find(|set| set.has(wanted)).unwrap_or_default()
    };
    Place {
        terms: start..end,
        sites: first_with(Site.into(), &[own, free, shared, context]),
        possible_sites: first_with(Site.into(), &[own, earlier.concepts()]),
        sides: first_with(Left | Right, &[own, earlier[..lead].concepts(), shared]),
    }
}

/// The subject of a verb that ends these terms, as in "[the septa] are thickened", or nothing.
fn subject(terms: &[Concepts]) -> &[Concepts] {
    let ends_in_verb = terms.last().is_some_and(|it| it.has(Verb));
    let subject = terms.since(Comma | And | Which | There);
    if ends_in_verb && !subject.concepts().has(Finding) { subject } else { &[] }
}

/// Whether a term is a finding, and no mere quality of one.
pub(super) fn is_thing(term: Concepts) -> bool {
    term.has(Finding) && !term.has(Attribute)
}

/// Whether the term at `at` only says that another finding is, for one, "enlarged".
pub(super) fn describes_another(clause: &[Concepts], at: usize) -> bool {
    let stops = Comma | And | With | Colon;
    let mut around =
        clause[..at].since(stops).iter().chain(clause[at + 1..].until(stops | Verb | Preposition));
    clause[at].has(Attribute) && around.any(|&term| is_thing(term))
}

/// Where the words that describe the finding at `at` begin: "[small pleural and pericardial] fluid".
fn phrase_start(clause: &[Concepts], at: usize) -> usize {
    let run = clause[..at].since(Finding | Verb | Preposition | Beside | With | Colon | No | Open);
    let start = at - run.len();
    // After another finding, the words up to a comma or "and" say where that one is.
    let follows_finding = clause[..start].since(With | No).concepts().has(Finding);
    match run.first_of(Comma | And | Or) {
        Some(_) if follows_finding && clause[start - 1].has(Preposition | Beside) => {
            at - run.since(Comma | And | Or).len()
        }
        Some(separator) if follows_finding => start + separator + 1,
        _ if !run.since(Comma).concepts().has(Site) => at - run.since(Comma).len(),
        _ => start,
    }
}
