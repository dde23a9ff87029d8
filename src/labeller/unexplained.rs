//! Whether a clause states something that is not known to be normal. No list has every abnormality.

use std::ops::Range;

use itertools::{Itertools, chain};

use super::claim::is_healthy;
use super::clauses::Clause;
use super::concepts::Cue::*;
use super::concepts::{Concepts, Terms};
use super::stance::Polarity;
use super::vocabulary::VOCABULARY;

pub(super) fn is_unexplained(clause: &Clause) -> bool {
    let all = || 0..clause.terms.len();
    let is_flaw = |at: usize| clause.terms[at].has(Flaw) && clause.polarity(at) != Polarity::Absent;
    let is_excused = all().any(|at| is_excuse(clause, at) || is_healthy(clause, at));
    !clause.is_preamble
        && !is_reference_value(clause.terms)
        && (all().any(is_flaw)
            || lacks_something(clause)
            || !is_excused && all().any(|at| is_unknown(clause, at))
            || topics(clause.terms).any(|it| says_more_than_its_excuse(clause, it)))
}

/// Whether a term makes the words around it technique, advice or a denial.
fn is_excuse(clause: &Clause, at: usize) -> bool {
    clause.terms[at].has(Technique | Advice | No | Not | Absent | Gone)
}

/// Whether a term is affirmed, and in no list.
fn is_unknown(clause: &Clause, at: usize) -> bool {
    // A size of something can be abnormal, and a number by itself is left over from another clause.
    let idle = if clause.terms.concepts().has(Site) { Ignored | Number } else { Ignored.into() };
    clause.terms[at].only(!(idle | Vital | Reference)) == Concepts::NONE
        && clause.polarity(at) == Polarity::Present
}

/// "Liver SUVmean 2.3".
fn is_reference_value(terms: &[Concepts]) -> bool {
    let mut sites = terms.iter().filter(|it| it.has(Site)).peekable();
    terms.concepts().has(Reference)
        && !terms.concepts().has(Than | Focal)
        && sites.peek().is_some()
        && sites.all(|it| it.has(VOCABULARY.yardsticks))
}

/// A denial is good news only if it is of an abnormality, which "no flow" and "the kidney is not seen"
/// are not.
fn lacks_something(clause: &Clause) -> bool {
    let terms = clause.terms;
    let mut denied = (0..terms.len()).filter(|&at| clause.polarity(at) == Polarity::Absent);
    // "No abnormal enhancement" and "no airspace opacification" do deny one.
    let is_vital = |at: usize| {
        let before = terms[..at].last().copied().unwrap_or_default();
        terms[at].has(Vital)
            && !before.has(Finding | Vague | Focal | Narrow)
            && !(terms[at].has(Finding) && before.has(VOCABULARY.lungs))
    };
    // "Pleura: none" denies whatever the heading asks about.
    let is_understood =
        terms.concepts().has(Finding | Vague | Change | Technique | Advice | Healthy | Gone | Past)
            || terms.windows(2).any(|it| {
                it[0].has(Colon) && it[1].has(No | Absent) && terms.last() == Some(&it[1])
            });
    denied.any(|at| {
        is_vital(at) || !is_understood && (terms[at].has(Site) || terms[at] == Concepts::NONE)
    })
}

/// The stretches of a clause. A comma starts one if a site or advice follows it.
fn topics(terms: &[Concepts]) -> impl Iterator<Item = Range<usize>> {
    let starts = (1..terms.len()).filter(|&at| {
        terms[at].has(Comma) && terms[at + 1..].until(Comma).concepts().has(Site | Advice)
    });
    chain!([0], starts, [terms.len()]).tuple_windows().map(|(start, end)| start..end)
}

/// Whether a topic says something of a site, apart from the phrase of its excuse: "[the aorta measures
/// 6 cm] on this unenhanced scan", or "without contrast [the trachea is deviated]".
fn says_more_than_its_excuse(clause: &Clause, topic: Range<usize>) -> bool {
    let terms = clause.terms;
    if topic.clone().any(|at| is_healthy(clause, at)) {
        return false;
    }
    let has = |range: Range<usize>, cues: Concepts| terms[range].concepts().has(cues);
    let says_something =
        |mut it: Range<usize>| has(it.clone(), Site.into()) && it.any(|at| is_unknown(clause, at));
    let excuses = topic.clone().filter(|&at| is_excuse(clause, at)).collect_vec();

    let head_end = excuses.first().map_or(topic.end, |&first| {
        let joints = Preposition | Beside | With | And | Comma | Open | No;
        topic.start + terms[topic.start..=first].last_of(joints).unwrap_or(0)
    });
    let (head, rest) = (topic.start..head_end, &terms[head_end..]);
    // Without a verb or a measure, it can be a part of a later verb's subject.
    let is_whole = has(head.clone(), Verb | Number)
        || !rest.concepts().has(Verb | Healthy)
        || rest[0].has(Comma | And) && rest.concepts().has(Advice);

    let tail = excuses.last().filter(|&&at| terms[at].has(Technique)).map(|at| at + 1..topic.end);
    let is_statement = |tail: Range<usize>| {
        let verb = tail.start + terms[tail.clone()].until(Verb).len();
        has(tail.start..verb, Site.into()) && (verb..tail.end).any(|at| is_unknown(clause, at))
    };
    is_whole && says_something(head) || tail.is_some_and(is_statement)
}
