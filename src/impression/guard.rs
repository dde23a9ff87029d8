//! Decides whether a generated Impression may stand in a report.
//!
//! The labeller says what the findings and the Impression claim, and the claims must agree. No list of
//! abnormalities is complete, so each word and number must also be accounted for: by the sentences of
//! the findings that make the same claim. What the guard cannot understand, it refuses.

use std::iter::repeat;

use itertools::Itertools;

use super::passage::Passage;
use super::{Case, items};
use crate::label::Label;
use crate::labeller::Polarity::{Absent, Present, Recalled};
use crate::labeller::{self, Claim, Concepts, Kind, Sense, Statement, Word};
use crate::report::{self, Fault};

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
    let source = Source {
        findings: Passage::all(&case.findings),
        background: [&case.indication, &case.description].map(|it| Passage::all(it)).concat(),
    };
    let impression = items.iter().flat_map(|it| Passage::all(it)).collect_vec();
    for passage in &impression {
        let support = source.support(passage);
        for statement in passage.0.iter().filter(|it| !source.has(it)) {
            source.allows(statement, &support).map_err(|fault| object(fault, statement.text))?;
        }
    }
    match source.findings.iter().find_map(|it| dropped(it, &impression)) {
        Some(statement) => Err(object(Fault::DropsFinding, statement.text)),
        None => Ok(()),
    }
}

fn is_malformed(case: &Case, generated: &str, items: &[String]) -> bool {
    let is_foreign = |it: char| !it.is_ascii() && !case.findings.contains(it);
    let is_unclosed = |text: &str, [open, close]: [char; 2]| {
        text.matches(open).count() > text.matches(close).count()
    };
    let breaks_off = |item: &String| {
        labeller::is_unfinished(item.trim_end_matches('.'))
            || is_unclosed(item, ['(', ')'])
            || is_unclosed(item, ['[', ']'])
            || !item.contains(char::is_alphabetic)
    };
    // A number with no item after it.
    let last_word = generated.split_whitespace().next_back().unwrap_or_default();
    items.is_empty()
        || items.iter().any(breaks_off)
        || last_word.starts_with('[') && !last_word.contains(char::is_alphabetic)
        || generated.contains(is_foreign)
}

/// What the model was given.
struct Source<'a> {
    findings: Vec<Passage<'a>>,
    /// The indication and the description. They say what was known or asked, not what was seen.
    background: Vec<Passage<'a>>,
}

/// A claim of the findings, and where it stands.
struct Ground<'a> {
    claim: &'a Claim,
    statement: &'a Statement<'a>,
    passage: &'a Passage<'a>,
}

impl<'a> Source<'a> {
    fn claims(&'a self) -> impl Iterator<Item = Ground<'a>> {
        self.findings.iter().flat_map(|passage| {
            passage.0.iter().flat_map(move |statement| {
                statement.claims.iter().map(move |claim| Ground { claim, statement, passage })
            })
        })
    }

    /// Whether the findings have this very sentence, and it needs no other to be understood.
    fn has(&self, statement: &Statement) -> bool {
        let plain = |it: &Statement| report::one_line(it.text.trim_end_matches('.')).to_lowercase();
        let wanted = plain(statement);
        let mut openings = self.findings.iter().map(|it| &it.0[0]);
        let is_about_scan = |it: &Statement| it.claims.iter().all(|it| it.polarity != Recalled);
        openings.any(|it| it.heading.is_none() && is_about_scan(it) && plain(it) == wanted)
    }

    /// The claims of the findings that say what `claim` does, whatever their side.
    fn grounds(&'a self, claim: &Claim) -> Vec<Ground<'a>> {
        let says_so = |it: &Claim| match claim.polarity {
            Present => it.polarity == Present && is_same(claim, it),
            Absent => it.polarity == Absent && denies_as_much(it, claim),
            Recalled => it.polarity != Absent && is_same(claim, it),
        };
        self.claims().filter(|it| says_so(it.claim)).collect()
    }

    /// The passages of the findings that a passage of the Impression is about.
    fn support(&'a self, passage: &Passage) -> Vec<&'a Passage<'a>> {
        let claims = passage.claims().filter(|it| !it.is_implied).collect_vec();
        let by_claim = claims.iter().flat_map(|it| self.grounds(it)).map(|it| it.passage);
        let by_word = self.findings.iter().filter(|it| {
            (claims.is_empty() || !it.claims().any(Claim::is_finding)) && shares_topic(it, passage)
        });
        by_claim.chain(by_word).collect()
    }

    fn allows(&'a self, statement: &Statement, support: &[&Passage]) -> Result<(), Fault> {
        for claim in statement.claims.iter().filter(|it| !it.is_implied) {
            match claim.polarity {
                Present => self.allows_finding(claim, statement)?,
                Absent => ensure(self.allows_denial(claim), Fault::AddsNormality)?,
                Recalled => {
                    let mut known = self.background.iter().flat_map(Passage::claims);
                    let is_known = known.any(|it| it.polarity != Absent && is_same(claim, it));
                    ensure(is_known || !self.grounds(claim).is_empty(), Fault::AddsAbnormality)?;
                }
            }
        }
        let background = || self.background.iter().flat_map(|it| &it.0);
        let is_history = statement.claims.iter().any(|it| it.polarity == Recalled);
        let statements = support.iter().flat_map(|it| &it.0);
        let sided = statements.chain(background().filter(|_| is_history));
        // To deny something everywhere is to deny it on each side.
        let only_denies =
            !statement.claims.is_empty() && statement.claims.iter().all(|it| it.polarity == Absent);
        let sides: Concepts = sided.map(|it| it.sides).collect();
        ensure(only_denies || sides.covers(statement.sides), Fault::AddsSide)?;

        let named = support.iter().flat_map(|it| it.claims()).filter_map(|it| match it.kind {
            // The label takes in any mediastinal node, and its name only large ones.
            Kind::Label(Label::Lymphadenopathy) if it.is_neutral && it.polarity == Present => None,
            Kind::Label(label) => Some(report::words_for(label).iter().zip(repeat(it.polarity))),
            _ => None,
        });
        let said = support.iter().flat_map(|it| it.words()).map(|it| (it, it.polarity));
        let given = said.chain(named.flatten()).collect_vec();
        for word in &statement.words {
            let alike = given.iter().filter(|it| it.0.is_site || it.1 == word.polarity);
            let known = self.background.iter().chain(&self.findings).flat_map(Passage::words);
            let is_allowed = word.is_advice && word.polarity != Absent
                || word.is_among(alike.map(|it| it.0))
                || word.polarity == Recalled
                    && word.is_among(known.filter(|it| it.polarity != Absent));
            let fault = match (&word.sense, word.polarity) {
                (Sense::Number { .. }, _) => Fault::AddsNumber,
                (_, Absent) => Fault::AddsNormality,
                _ => Fault::AddsDetail,
            };
            ensure(is_allowed, fault)?;
        }
        Ok(())
    }

    fn allows_finding(&'a self, claim: &Claim, statement: &Statement) -> Result<(), Fault> {
        let mut grounds = self.grounds(claim);
        ensure(!grounds.is_empty(), Fault::AddsAbnormality)?;
        let side = claim.place.side();
        ensure(
            grounds.iter().map(Ground::sides).collect::<Concepts>().covers(side),
            Fault::AddsSide,
        )?;
        grounds.retain(|it| {
            side == Concepts::NONE || it.sides().has(side) || it.statement.sides == Concepts::NONE
        });
        for word in statement.words.iter().filter(|it| it.is_bound && belongs(it, claim, statement))
        {
            let is_given = word.is_among(grounds.iter().flat_map(Ground::words));
            let is_number = matches!(word.sense, Sense::Number { .. });
            ensure(is_given, if is_number { Fault::AddsNumber } else { Fault::AddsDetail })?;
        }
        let is_certain = !statement.claims.iter().any(|it| it.is_hedged);
        ensure(!is_certain || grounds.iter().any(|it| !it.claim.is_hedged), Fault::AddsCertainty)
    }

    fn allows_denial(&'a self, claim: &Claim) -> bool {
        let is_at_odds = |it: Ground| {
            let (side, other) = (claim.place.side(), it.claim.place.side());
            it.claim.is_finding()
                && (claim.kind == Kind::Any || claim.kind == it.claim.kind)
                && claim.place.may_be(&it.claim.place)
                && (side == Concepts::NONE || other == Concepts::NONE || side.has(other))
        };
        let is_said = match claim.kind {
            // "A normal scan" needs findings that deny something, and have no remark at all.
            Kind::Any if !claim.place.has_site() && !claim.is_narrow => {
                self.claims().any(|it| it.claim.polarity == Absent)
                    && !self.findings.iter().any(Passage::is_abnormal)
            }
            _ => !self.grounds(claim).is_empty(),
        };
        is_said && (claim.is_narrow || claim.is_gone || !self.claims().any(is_at_odds))
    }
}

impl Ground<'_> {
    /// Its own, and those of its passage that are no other finding's. What explains a finding has all.
    fn sides(&self) -> Concepts {
        let own = self.claim.place.side();
        let rivals = self.statement.claims.iter().filter(|it| it.is_finding() && !it.is_quality);
        let taken = match self.claim.is_explanation && own == Concepts::NONE {
            true => Concepts::NONE,
            false => rivals.map(|it| it.place.side()).collect(),
        };
        own | self.passage.0.iter().map(|it| it.sides).collect::<Concepts>().only(!taken)
    }

    /// The words that are about it.
    fn words(&self) -> impl Iterator<Item = &Word> {
        self.passage.0.iter().flat_map(move |statement| {
            let is_own = std::ptr::eq(statement, self.statement) && !self.claim.is_explanation;
            statement
                .words
                .iter()
                .filter(move |it| !is_own || may_belong(it, self.claim, statement))
        })
    }
}

/// Whether a word stands in the phrase of this claim.
fn belongs(word: &Word, claim: &Claim, statement: &Statement) -> bool {
    claim.place.terms.contains(&word.at)
        || statement.claims.iter().all(|it| it.is_implied || it.place.terms == claim.place.terms)
}

/// Whether a word stands in the phrase of this claim, or of no other.
fn may_belong(word: &Word, claim: &Claim, statement: &Statement) -> bool {
    let is_rival =
        |it: &Claim| it.is_finding() && !it.is_quality && it.place.terms.contains(&word.at);
    // "Nodules and scars in the upper lobe" are both there.
    let is_shared = word.is_site
        && word.at >= claim.place.terms.end
        && !statement
            .words
            .iter()
            .any(|it| it.is_bound && it.is_site && claim.place.terms.contains(&it.at));
    claim.place.terms.contains(&word.at) || is_shared || !statement.claims.iter().any(is_rival)
}

/// Whether two claims can be of one abnormality.
fn is_same(one: &Claim, other: &Claim) -> bool {
    match (&one.kind, &other.kind) {
        (Kind::Label(one), Kind::Label(other)) => one == other,
        _ => (one.kind == other.kind || one.is_quality) && one.place.may_be(&other.place),
    }
}

/// Whether one denial reaches as far as another.
fn denies_as_much(given: &Claim, claimed: &Claim) -> bool {
    let (side, claimed_side) = (given.place.side(), claimed.place.side());
    let is_as_wide = match claimed.kind {
        Kind::Label(_) => true,
        _ if claimed.place.has_site() => {
            given.place.includes(&claimed.place)
                || !given.place.has_site() && given.kind != Kind::Any
        }
        _ => !given.place.has_site() || given.kind != Kind::Any && given.place.is_in_chest(),
    };
    given.kind == claimed.kind
        && is_as_wide
        && (side == Concepts::NONE || side == Concepts::BOTH_SIDES || side == claimed_side)
        && (claimed.is_narrow || !given.is_narrow)
}

/// Whether two passages have a word in common that is neither a site nor a number.
fn shares_topic(one: &Passage, other: &Passage) -> bool {
    let is_topic = |it: &&Word| !it.is_site && matches!(it.sense, Sense::Term { .. });
    let mut topics = other.words().filter(is_topic);
    topics.any(|word| word.is_among(one.words().filter(|it| it.polarity == word.polarity)))
}

/// A sentence of this passage whose finding the Impression lacks.
fn dropped<'a>(passage: &'a Passage, impression: &[Passage]) -> Option<&'a Statement<'a>> {
    if passage.is_abnormal() && !passage.claims().any(Claim::is_finding) {
        let is_kept = impression.iter().any(|it| shares_topic(passage, it));
        return (!is_kept).then_some(&passage.0[0]);
    }
    let is_kept = |finding: &Claim| {
        let statements = impression.iter().flat_map(|it| &it.0);
        let claims =
            statements.flat_map(|statement| statement.claims.iter().map(move |it| (statement, it)));
        let same = claims.filter(|(_, it)| it.polarity == Present && is_same(finding, it));
        // To name no side is to leave none out.
        let sides = same.map(|(statement, it)| match it.place.side() {
            Concepts::NONE => Concepts::BOTH_SIDES,
            _ if statement
                .claims
                .iter()
                .all(|other| !other.is_finding() || other.kind == it.kind) =>
            {
                statement.sides
            }
            own => own,
        });
        sides.reduce(|all, it| all | it).is_some_and(|all| all.covers(finding.place.side()))
    };
    passage.0.iter().find(|it| !it.claims.iter().filter(|it| it.is_finding()).all(is_kept))
}

fn ensure(is_right: bool, fault: Fault) -> Result<(), Fault> {
    if is_right { Ok(()) } else { Err(fault) }
}
