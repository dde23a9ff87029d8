//! Whether a clause affirms a finding in it, or denies it, recalls it or only asks about it.

use std::ops::Range;

use super::clauses::is_subordinate;
use super::concepts::Cue::*;
use super::concepts::{Concepts, Terms};
use super::place::is_thing;

/// How many terms may stand between "not" and its verb, as in "not yet clearly been seen".
const MAX_GAP: usize = 3;

/// What a sentence says of a thing in this scan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Polarity {
    /// It is there, or may be.
    Present,
    Absent,
    /// It is history or a question.
    Recalled,
}

/// The stretches of a clause that affirm nothing, each with its cue.
pub(super) struct Stance(Vec<(Range<usize>, Concepts)>);

impl Stance {
    pub fn of(clause: &[Concepts]) -> Self {
        Self((0..clause.len()).filter_map(|at| Some((reach(clause, at)?, clause[at]))).collect())
    }

    /// The cues that reach the term at `at`.
    pub fn cues(&self, at: usize) -> Concepts {
        self.0.iter().filter(|it| it.0.contains(&at)).map(|it| it.1).collect()
    }

    pub fn polarity(&self, at: usize) -> Polarity {
        match self.cues(at) {
            Concepts::NONE => Polarity::Present,
            cues if cues.has(Supposed | Past) && !cues.has(No | Not | Gone) => Polarity::Recalled,
            _ => Polarity::Absent,
        }
    }
}

/// The terms that the cue at `at` keeps from being affirmed.
fn reach(clause: &[Concepts], at: usize) -> Option<Range<usize>> {
    let (before, cue, after) = (&clause[..at], clause[at], &clause[at + 1..]);
    let next =
        after[..after.len().min(MAX_GAP + 1)].until(Finding | Comma | Preposition).concepts();
    let forward = || (!denies_only_change(after)).then(|| at..at + 1 + list_length(after));
    let backward = || {
        let start = subject_start(before);
        let is_new = after.until(Now | Comma).concepts().has(Past) && !cue.has(Gone);
        (!is_new && !denies_only_change(&before[start..])).then_some(start..at)
    };
    if cue.has(Gone) {
        let is_partly =
            before.since(Finding | Comma).concepts().has(Partly | Not | No) || next.has(Partly);
        let is_adjective = !before.since(Comma | With).concepts().has(Finding | Verb)
            || !before.concepts().has(Finding);
        return match (is_partly, is_adjective) {
            (true, _) => None,
            (false, true) => Some(at..at + 1 + list_length(after.until(With))),
            (false, false) => backward(),
        };
    }
    if cue.has(Not) {
        return match () {
            () if next.has(Excluded | Gone | Change) => None,
            () if next.has(Show)
                || next.has(Seen) && (is_subordinate(before) || is_already_seen(before)) =>
            {
                forward()
            }
            () if next.has(Seen) => {
                backward().map(|it| it.start..at + 1 + list_length(after.until(Comma | With)))
            }
            () => Some(
                at..at
                    + 1
                    + after.until(Comma | With | And | Verb).len().max(MAX_GAP.min(after.len())),
            ),
        };
    }
    let is_answer =
        before.last().is_some_and(|it| it.has(Colon)) && !after.concepts().has(Finding | Change);
    let is_doubted = || before.since(Finding | Comma).concepts().has(Not);
    if cue.has(Absent) && !after.until(Comma | With).concepts().has(Finding)
        || cue.has(Excluded) && before.last().is_some_and(|it| it.has(Verb)) && !is_doubted()
        || cue.has(No) && is_answer
    {
        return backward();
    }
    if cue.has(Supposed) {
        // "Given the history of asthma, the thickening is expected."
        let is_lead_in = after[after.until(Comma).len()..].concepts().has(Verb);
        let length = if is_lead_in { after.until(Comma).len() } else { list_length(after) };
        return (!is_doubted()).then_some(at..at + 1 + length);
    }
    // "On the prior scan there was consolidation."
    let opens_clause =
        before.len() <= MAX_GAP && before.first().is_some_and(|it| it.has(Preposition));
    if cue.has(Past) && opens_clause && !clause.concepts().has(Now | Change) {
        return Some(at..clause.len());
    }
    if cue.has(No | Absent) { forward() } else { None }
}

/// In "nodes are seen, the largest of which is round and not seen to enhance", they are there.
fn is_already_seen(before: &[Concepts]) -> bool {
    let is_main = |at: usize| {
        before[at - 1].has(Verb) && before[at].has(Seen) && !is_subordinate(&before[..at])
    };
    (1..before.len())
        .rfind(|&at| is_main(at))
        .is_some_and(|at| !before[at..].concepts().has(Finding | Past))
}

/// "No change in the nodule" leaves the nodule there. "No increase in thickness" is a denial.
fn denies_only_change(terms: &[Concepts]) -> bool {
    let finding = terms.iter().position(|&term| is_thing(term));
    finding.is_some_and(|at| terms[..at].concepts().has(Change) && !terms[at].has(Dimension))
}

/// How many terms the list after a "no" has. It ends at a bracket's end, and where a note goes on
/// to something that is there: "no pneumothorax, small effusion".
fn list_length(terms: &[Concepts]) -> usize {
    let ends_list = |&at: &usize| {
        let (term, rest) = (terms[at], &terms[at + 1..]);
        let item = rest.until(Finding | Comma | Preposition).concepts();
        let is_other = item.has(Degree | Left | Right | With) && !rest.concepts().has(Or);
        let is_about_place = terms[..at].since(Comma | Finding).concepts().has(Preposition);
        term.has(Close) && !terms[..at].concepts().has(Open)
            || term.has(Comma) && is_other && (item.has(Degree | With) || !is_about_place)
            || term.has(With | And) && rest.first().is_some_and(|it| it.has(Degree))
            || term.has(Comma | And | With) && opens_note(&terms[..at], term, rest)
    };
    (0..terms.len()).find(ends_list).unwrap_or(terms.len())
}

/// Whether the `rest` after a denied `list` and its `joint` tells of something that is there. What is
/// denied has no size, article, lobe or verb of its own.
fn opens_note(list: &[Concepts], joint: Concepts, rest: &[Concepts]) -> bool {
    // "3rd and 4th rib fracture" is one item.
    let is_in_number =
        [list.last(), rest.first()].iter().all(|it| it.is_some_and(|it| it.has(Number)));
    if is_in_number || list.is_empty() || list.since(Close).concepts().has(Open) {
        return false;
    }
    let item = rest.until(Comma | No | Not | Which | Open);
    let (listed, own) = (list.concepts(), item.concepts());
    let is_named = item.until(Preposition).concepts().has(Finding | Vague);
    let is_last = !rest.concepts().has(Or);
    let opening = item.iter().find(|it| !it.has(Article | And));
    if is_named && opening.is_some_and(|it| it.has(Number)) {
        return true;
    }
    if joint.has(With) {
        return false;
    }
    let subject = item.until(Verb);
    let is_seen = rest[subject.len()..].until(Comma).concepts().has(Seen | Show | Not);
    // "No mass, nodule, infiltration was seen" has one verb for all.
    let is_closed = list.last_of(Or).is_some_and(|at| list[..at].concepts().has(Finding));
    let is_second = joint.has(Comma)
        && (is_closed || !listed.has(Comma))
        && subject.iter().filter(|it| it.has(Finding)).count() == 1
        && !subject.concepts().has(And | Or);
    let has_article = item.first().is_some_and(|it| it.has(Article)) && !listed.has(Article);
    if own.has(Verb) {
        return is_second
            || is_named && has_article && !subject.concepts().has(Or)
            || !is_seen && subject.concepts().has(Finding | Site);
    }
    let is_placed = (own.has(Lobe) || own.has(Left) != own.has(Right))
        && !listed.has(Left | Right | Preposition);
    is_last
        && !rest.concepts().has(Verb)
        && (has_size(item) && (is_named || own.has(Site))
            || is_named && has_article
            || is_second && (is_closed || is_placed))
}

/// Whether terms give a measure, and no threshold such as "over 5 mm".
fn has_size(terms: &[Concepts]) -> bool {
    terms.concepts().has(Number) && !terms.concepts().has(Than)
}

/// Where the subject of a closing "is not seen" starts: at the clause's start, within its brackets,
/// or after a note of something that is there: "small effusion, pneumothorax not seen".
fn subject_start(before: &[Concepts]) -> usize {
    if before.since(Close).concepts().has(Open) {
        return before.last_of(Open).unwrap_or(0);
    }
    let is_note = |&at: &usize| {
        let terms = before[..at].since(Comma);
        let item = terms.concepts();
        before[at].has(Comma)
            && item.has(Finding)
            && (item.has(Degree | Seen) || has_size(terms))
            && before[at..].concepts().has(Finding)
            && !item.has(Past)
    };
    (0..before.len()).rfind(is_note).unwrap_or(0)
}
