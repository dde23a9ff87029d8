//! The words and numbers of a sentence that carry meaning, in forms that can be compared.

use std::iter::repeat;
use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex_lite::Regex;
use rust_stemmers::{Algorithm, Stemmer};

use super::concepts::Cue::*;
use super::concepts::{Concepts, Terms};
use super::place::is_thing;
use super::stance::Polarity;
use super::vocabulary::Term;

const COUNTS: [&str; 10] =
    ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"];
/// A size under this says that a thing is "millimetric".
const MILLIMETRIC_BELOW_MM: f64 = 10.0;
/// Each unit's spellings, the unit that it is compared in, and how many of that it is.
const UNITS: [(&str, &str, f64); 9] = [
    ("mm|millimet(?:er|re)s?", "mm", 1.0),
    ("cm|centimet(?:er|re)s?", "mm", 10.0),
    ("ml|cc", "ml", 1.0),
    ("l|lit(?:er|re)s?", "ml", 1000.0),
    ("hu", "hu", 1.0),
    ("days?", "days", 1.0),
    ("weeks?", "days", 7.0),
    ("months?", "months", 1.0),
    ("years?", "months", 12.0),
];

/// Numbers that share a unit, as in `12 x 8 mm` or `2.3 and 3 mm`. There is a group for each unit.
static MEASURES: LazyLock<Regex> = LazyLock::new(|| {
    let units = UNITS.iter().map(|it| format!("({})", it.0)).join("|");
    let number = r"\d+(?:[.,]\d+)*";
    let pattern = format!(
        r"(?i)\b({number}(?:\s*(?:x|×|\*|-|–|and|to|by)\s*{number})*)(?:[\s-]*(?:(?:{units})\b|(%)))?"
    );
    Regex::new(&pattern).expect("the pattern is valid")
});

/// The words before a number that make it a bound, or a measure of an earlier scan.
static LEAD: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = [
        r"(?i)(?:\b(at least|(?:more|greater|larger) than|over|exceeding)",
        r"\b(at most|(?:less|smaller|fewer) than|under|below)",
        r"(\b(?:from|previously|formerly|previous|prior)|[(,] ?w(?:as|ere)))",
    ]
    .join("|");
    let filler = r"(?:[\s:]+(?:measur\w+|about|approximately))*[\s:]*$";
    Regex::new(&(pattern + filler)).expect("the pattern is valid")
});

/// The words after a number that make it a measure of an earlier scan.
static TRAIL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)^ (?:(?:previously|before)(?:[,.;)]|$| and)|(?:on|in|at) (?:the )?(?:prior|previous|last|earlier))";
    Regex::new(pattern).expect("the pattern is valid")
});

/// The lists of the words that say how a finding has changed.
const COURSES: [&str; 7] = ["increase", "decrease", "smaller", "larger", "grown", "stable", "new"];

/// How a number stands to what it measures.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    Is,
    AtLeast,
    AtMost,
    /// In an earlier scan.
    Was,
}

impl Relation {
    /// That of the number at these bytes of a sentence.
    fn of(text: &str, bytes: &Range<usize>) -> Self {
        match LEAD.captures(&text[..bytes.start]) {
            Some(lead) if lead.get(1).is_some() => Self::AtLeast,
            Some(lead) if lead.get(2).is_some() => Self::AtMost,
            Some(_) => Self::Was,
            None if TRAIL.is_match(&text[bytes.end..]) => Self::Was,
            None => Self::Is,
        }
    }
}

/// What a word says.
#[derive(Debug, Clone, PartialEq)]
pub enum Sense {
    /// The stems of a term's words, and the names of the lists of synonyms that it is in.
    Term {
        stems: Vec<String>,
        names: Vec<String>,
    },
    Number {
        value: f64,
        unit: Option<&'static str>,
        relation: Relation,
    },
}

/// The kinds of words that are held against the findings in ways of their own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Site,
    Side,
    /// Part of a recommendation.
    Advice,
    /// It narrows a denial, as in "no new nodule".
    Narrowing,
    /// A "no" or a "not" that denies no abnormality, as in "no growth".
    Negation,
    Other,
}

#[derive(Debug, Clone)]
pub struct Word {
    pub sense: Sense,
    /// The index of its term in the sentence. For a course, that of the finding which took it.
    pub at: usize,
    pub polarity: Polarity,
    /// For a lobe, a course or a number, the nearest side in its phrase.
    pub sides: Concepts,
    /// It is a number, a lobe, a degree or a course, and so belongs to one finding and not to its sentence.
    pub is_bound: bool,
    pub role: Role,
}

impl Word {
    /// Whether the `given` words say what it does. A number may lose its unit. Neither it nor a lobe
    /// may change its side.
    pub fn is_among<'a>(&self, given: impl Iterator<Item = &'a Self>) -> bool {
        let may_share_side = |it: &&Self| {
            self.sides.has(it.sides) || [self.sides, it.sides].contains(&Concepts::NONE)
        };
        let mut given = given.filter(may_share_side).map(|it| &it.sense);
        match &self.sense {
            Sense::Number { value, unit, relation } => given.any(|it| {
                matches!(it, Sense::Number { value: same, unit: given, relation: alike }
                    if same == value && alike == relation && (unit.is_none() || unit == given))
            }),
            Sense::Term { stems, names } => {
                let (mut stems_left, mut names_left) =
                    (stems.iter().collect_vec(), names.iter().collect_vec());
                given.any(|it| {
                    if let Sense::Term { stems, names } = it {
                        stems_left.retain(|it| !stems.contains(it));
                        names_left.retain(|it| !names.contains(it));
                    }
                    stems_left.is_empty() || !names.is_empty() && names_left.is_empty()
                })
            }
        }
    }
}

/// Where a sentence `denies` an abnormality, that claim stands for its "no".
pub(super) fn of(
    text: &str,
    terms: &[Term],
    meanings: &[Concepts],
    polarities: &[Polarity],
    denies: bool,
) -> Vec<Word> {
    let is_course = |at: usize| {
        let mut lists = terms[at].findings.iter().chain(&terms[at].synonyms);
        meanings[at].has(Change) || lists.any(|it| COURSES.contains(it))
    };
    let word = |at: usize, sense| Word {
        sides: match sense {
            Sense::Term { .. } if !meanings[at].has(Lobe) && !is_course(at) => Concepts::NONE,
            _ => nearest_side(meanings, at),
        },
        is_bound: matches!(sense, Sense::Number { .. })
            || meanings[at].has(Lobe | Degree)
            || is_course(at),
        sense,
        at: if is_course(at) { subject(meanings, at).unwrap_or(at) } else { at },
        polarity: polarities[at],
        role: match meanings[at] {
            it if it.has(Site) && !it.has(Finding) => Role::Site,
            it if it.has(Left | Right) => Role::Side,
            it if it.has(Advice) => Role::Advice,
            it if it.has(Narrow) => Role::Narrowing,
            it if it.has(No | Not) => Role::Negation,
            _ => Role::Other,
        },
    };
    let stemmer = Stemmer::create(Algorithm::English);
    let mut words = Vec::new();
    let mut is_measure = vec![false; terms.len()];
    for found in MEASURES.captures_iter(text) {
        let bytes = found.get(0).expect("a match has a whole").range();
        let first = terms.partition_point(|it| it.bytes.end <= bytes.start);
        // The 19 of "COVID-19".
        if terms[first].bytes.start < bytes.start {
            continue;
        }
        let end = terms.partition_point(|it| it.bytes.end <= bytes.end);
        is_measure[first..end].fill(true);
        let named = UNITS.iter().zip(2..).find(|it| found.get(it.1).is_some());
        let percent = found.get(2 + UNITS.len()).map(|_| ("%", 1.0));
        let unit = named.map(|(it, _)| (it.1, it.2)).or(percent);
        // In "from 5 to 9 mm", the second is today's.
        let relation = Relation::of(text, &bytes);
        let numbers = found[1].to_lowercase();
        let (own, later) = numbers
            .split_once("to")
            .filter(|_| relation == Relation::Was)
            .unwrap_or((&numbers, ""));
        let all = [(own, relation), (later, Relation::Is)].into_iter();
        for (value, relation) in all.flat_map(|it| values(it.0).into_iter().zip(repeat(it.1))) {
            // In thousandths, so that 1.2 cm is 12 mm exactly.
            let value = (value * unit.map_or(1.0, |it| it.1) * 1e3).round() / 1e3;
            words.push(word(first, Sense::Number { value, unit: unit.map(|it| it.0), relation }));
            if unit.is_some_and(|it| it.0 == "mm") && value < MILLIMETRIC_BELOW_MM {
                let stems = vec![stemmer.stem("millimetric").into_owned()];
                words.push(word(first, Sense::Term { stems, names: Vec::new() }));
            }
        }
    }
    for (at, term) in terms.iter().enumerate().filter(|it| !is_measure[it.0]) {
        let own = text[term.bytes.clone()].to_lowercase();
        if let Some(count) = COUNTS.iter().position(|it| *it == own) {
            let (value, relation) = ((count + 1) as f64, Relation::of(text, &term.bytes));
            words.push(word(at, Sense::Number { value, unit: None, relation }));
        } else if term.concepts.has(No | Not) {
            let sense = Sense::Term { stems: vec!["no".into()], names: Vec::new() };
            words.extend((!denies).then(|| word(at, sense)));
        } else if !is_frame(term.concepts) {
            // "Non-calcified" is "noncalcified", and does not hold "calcified".
            let own = match own.strip_prefix("non") {
                Some(rest) => {
                    format!("non{}", rest.trim_start_matches(|it: char| !it.is_alphanumeric()))
                }
                None => own,
            };
            let parts = own
                .split(|it: char| !it.is_alphanumeric())
                .filter(|&it| !matches!(it, "" | "in" | "of" | "to"));
            let stems = parts.map(|it| stemmer.stem(it).into_owned()).collect();
            let names = term.synonyms.iter().map(|&it| it.into()).chain(term.abnormalities.clone());
            words.push(word(at, Sense::Term { stems, names: names.collect() }));
        }
    }
    words
}

/// The finding that the term at `at` describes: "increased [effusion]", or "the [nodule] has grown".
fn subject(terms: &[Concepts], at: usize) -> Option<usize> {
    let stops = Comma | And | But | With;
    let (start, after) = (at - terms[..at].since(stops).len(), terms[at + 1..].until(stops));
    let thing = |range: Range<usize>| range.into_iter().find(|&it| is_thing(terms[it]));
    thing(at..at + 1 + after.until(Verb | Preposition).len())
        .or_else(|| thing(start..at + 1 + after.len()))
        .or_else(|| terms[..at].iter().rposition(|&it| is_thing(it)))
}

/// Whether a term is grammar, or says nothing that its sentence's claims and sides do not.
fn is_frame(term: Concepts) -> bool {
    let grammar = And | Or | With | But | Which | There | Verb | Preposition | Seen | Show;
    let claimed = Healthy | Hedge | Link | Vague | Absent;
    !term.has(Finding | Site | Narrow)
        && (term.has(grammar | claimed | Frame) || term.covers(Concepts::BOTH_SIDES))
}

/// A comma is a decimal one, unless the number is a date or has more of them.
fn values(numbers: &str) -> Vec<f64> {
    let numbers = numbers.split(|it: char| !it.is_ascii_digit() && !".,".contains(it));
    let values = numbers.flat_map(|number| match number.replace(',', ".").parse() {
        Ok(value) => vec![value],
        Err(_) => number.split(['.', ',']).filter_map(|it| it.parse().ok()).collect(),
    });
    values.collect()
}

/// The side that goes with the term at `at`: "left [lung] lobe" or "lobe of the left". A lobe that
/// its phrase gives no side has that of its sentence, or the one that its name implies.
fn nearest_side(terms: &[Concepts], at: usize) -> Concepts {
    let stops = Comma | And | But | With;
    let item = at - terms[..at].since(stops).len()..at + terms[at..].until(stops).len();
    let is_side = |it: Concepts| it.has(Left | Right) && !it.has(Lobe);
    let nearest = item.filter(|&it| is_side(terms[it])).min_by_key(|it| it.abs_diff(at));
    let all: Concepts = terms.iter().copied().filter(|&it| is_side(it)).collect();
    let sides = match nearest {
        Some(side) => terms[side],
        None if terms[at].has(Left | Right) => terms[at],
        None if terms[at].has(Lobe) && !all.covers(Concepts::BOTH_SIDES) => all,
        None => Concepts::NONE,
    };
    sides.only(Left | Right)
}
