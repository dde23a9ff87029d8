//! Whether a passage of an Impression says more than the model was given.

use std::iter::repeat;

use itertools::Itertools;

use crate::impression::Case;
use crate::impression::passage::Passage;
use crate::label::Label;
use crate::labeller::Polarity::{Absent, Present, Recalled};
use crate::labeller::{Claim, Concepts, Kind, Role, Sense, Statement, Word};
use crate::report::{self, Fault};

/// What the model was given.
pub struct Source<'a> {
    pub findings: Vec<Passage<'a>>,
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
    pub fn new(case: &'a Case) -> Self {
        let background = [&case.indication, &case.description].map(|it| Passage::all(it));
        Self { findings: Passage::all(&case.findings), background: background.into_iter().concat() }
    }

    /// The error has the sentence at fault.
    pub fn allows<'b>(&'a self, passage: &Passage<'b>) -> Result<(), (Fault, &'b str)> {
        let support = self.support(passage);
        let mut statements = passage.0.iter().filter(|it| !self.has(it));
        statements.try_for_each(|it| {
            self.allows_statement(it, &support).map_err(|fault| (fault, it.text))
        })
    }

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
            (claims.is_empty() || !it.claims().any(Claim::is_finding)) && it.shares_topic(passage)
        });
        by_claim.chain(by_word).collect()
    }

    fn allows_statement(
        &'a self,
        statement: &Statement,
        support: &[&Passage],
    ) -> Result<(), Fault> {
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
        self.allows_sides(statement, support)?;
        self.allows_words(statement, support)
    }

    fn allows_sides(&self, statement: &Statement, support: &[&Passage]) -> Result<(), Fault> {
        let background = || self.background.iter().flat_map(|it| &it.0);
        let is_history = statement.claims.iter().any(|it| it.polarity == Recalled);
        let statements = support.iter().flat_map(|it| &it.0);
        let sided = statements.chain(background().filter(|_| is_history));
        // To deny something everywhere is to deny it on each side.
        let only_denies =
            !statement.claims.is_empty() && statement.claims.iter().all(|it| it.polarity == Absent);
        let sides: Concepts = sided.map(|it| it.sides).collect();
        ensure(only_denies || sides.covers(statement.sides), Fault::AddsSide)
    }

    fn allows_words(&self, statement: &Statement, support: &[&Passage]) -> Result<(), Fault> {
        let named = support.iter().flat_map(|it| it.claims()).filter_map(|it| match it.kind {
            // The label takes in any mediastinal node, and its name only large ones.
            Kind::Label(Label::Lymphadenopathy) if it.is_neutral && it.polarity == Present => None,
            Kind::Label(label) => Some(report::words_for(label).iter().zip(repeat(it.polarity))),
            _ => None,
        });
        let said = support.iter().flat_map(|it| it.words()).map(|it| (it, it.polarity));
        let given = said.chain(named.flatten()).collect_vec();
        // To narrow a denial that is not narrow yet is to claim less.
        let may_narrow = statement.claims.iter().any(|it| it.polarity == Absent)
            && !support
                .iter()
                .flat_map(|it| it.claims())
                .any(|it| it.polarity == Absent && it.is_narrow);
        for word in &statement.words {
            let is_neutral = matches!(word.role, Role::Site | Role::Side | Role::Negation);
            let alike = given.iter().filter(|it| is_neutral || it.1 == word.polarity);
            let known = self.background.iter().chain(&self.findings).flat_map(Passage::words);
            let is_allowed = word.role == Role::Advice && word.polarity != Absent
                || word.role == Role::Narrowing && word.polarity == Absent && may_narrow
                || word.is_among(alike.map(|it| it.0))
                || word.polarity == Recalled
                    && word.is_among(known.filter(|it| it.polarity != Absent));
            let fault = match (&word.sense, word.polarity) {
                (Sense::Number { .. }, _) => Fault::AddsNumber,
                _ if word.role == Role::Side => Fault::AddsSide,
                _ if word.role == Role::Negation => Fault::AddsNormality,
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
        // In "opacity may be pneumonia", the doubt is of the explanation.
        let allows_doubt = |it: &Ground| {
            it.claim.is_hedged
                || it.claim.is_explanation
                || !claim.is_explanation && it.passage.claims().any(|it| it.is_hedged)
        };
        ensure(!claim.is_hedged || grounds.iter().any(allows_doubt), Fault::AddsDoubt)?;
        ensure(!is_certain || grounds.iter().any(|it| !it.claim.is_hedged), Fault::AddsCertainty)
    }

    fn allows_denial(&'a self, claim: &Claim) -> bool {
        let is_at_odds = |it: Ground| {
            let (side, other) = (claim.place.side(), it.claim.place.side());
            it.claim.is_finding()
                && (claim.kind == Kind::Any || claim.kind == it.claim.kind)
                && claim.place.may_be(&it.claim.place)
                // A finding that names no site is taken to be in the lungs.
                && (it.claim.place.has_site() || !claim.place.has_site() || claim.place.is_in_chest())
                && (side == Concepts::NONE || other == Concepts::NONE || side.has(other))
        };
        let is_said = match claim.kind {
            // "A normal scan" needs findings that deny something, and have no remark at all.
            Kind::Any if !claim.place.has_site() => {
                self.claims().any(|it| it.claim.polarity == Absent)
                    && !self.findings.iter().any(Passage::is_abnormal)
                    || claim.is_narrow && self.grounds(claim).iter().any(|it| it.claim.is_narrow)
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
    let is_shared = word.role == Role::Site
        && word.at >= claim.place.terms.end
        && !statement
            .words
            .iter()
            .any(|it| it.is_bound && it.role == Role::Site && claim.place.terms.contains(&it.at));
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

fn ensure(is_right: bool, fault: Fault) -> Result<(), Fault> {
    if is_right { Ok(()) } else { Err(fault) }
}
