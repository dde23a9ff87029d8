//! Finds the Deauville score that a report gives to its scan.

use itertools::Itertools;

use super::terms::{BULLET, SCALE, terms};

/// How many terms after the scale's name, or after a score, a score can stand.
const REACH: usize = 14;

/// These can stand between the scale's name and a score.
#[rustfmt::skip]
const FILLERS: &[&str] = &[
    "\"", "#", "'", "(", ")", ",", "-", "~", "’", "a", "an", "approximately", "assessment", "at",
    "between", "category", "class", "classification", "considered", "consistent", "criteria",
    "criterion", "equal", "grade", "it", "least", "level", "likely", "max", "maximum", "most", "of",
    "overall", "pet", "rating", "response", "s", "scale", "score", "scores", "scoring", "still",
    "this", "uptake", "value", "with",
];
/// After these a score can follow other words, as in "the score of the mass is 4".
const LINKS: &[&str] = &[":", "=", "is", "are", "was", "be", "remains", "to", "at", "as"];
/// A number after these is something else.
#[rustfmt::skip]
const ENDS: &[&str] = &[
    ".", ";", "[", "x", SCALE, "cannot", "not", "suv", "suvmax", "stage", "series", "image",
];
/// So is a number before these.
#[rustfmt::skip]
const UNITS: &[&str] = &[
    "%", "=", "×", "cm", "mm", "ml", "cycles", "day", "days", "week", "weeks", "month", "months",
    "year", "years", "nd", "rd", "st", "th", "times",
];
/// A number that is not next to the scale's name counts only before a mark or one of these.
const FOLLOWERS: &[&str] = &[
    "and",
    "or",
    "to",
    "from",
    "in",
    "for",
    "on",
    "at",
    "out",
    "respectively",
    "today",
    "consistent",
];
const PAST: &[&str] = &["previously", "previous", "prior", "formerly", "initially", "baseline"];
const PRESENT: &[&str] = &["now", "currently", "today"];

/// The highest score that a text gives, as in the paper. A range counts as its upper end. Scores
/// of earlier scans, denied ones and a key to the scale do not count.
pub fn score(text: &str) -> Option<u8> {
    let terms = terms(text);
    let terms = terms.iter().map(String::as_str).collect_vec();
    let mut scores = Vec::new();
    let mut keys = Vec::new();
    for at in terms.iter().positions(|&it| it == SCALE) {
        let (before, after) = (&terms[..at], &terms[at + 1..]);
        if let Some((score, rest)) = following(before, after).or_else(|| preceding(before)) {
            scores.push(score);
            keys.push(matches!(rest, [":" | "-" | "(" | ",", ..]));
        }
        // Each of the five in turn, with its meaning, is the key.
        if scores.ends_with(&[1, 2, 3, 4, 5]) && keys.ends_with(&[true; 5]) {
            scores.truncate(scores.len() - 5);
        }
    }
    scores.into_iter().max()
}

/// A score, and the terms after it.
type Found<'a> = (u8, &'a [&'a str]);

/// "Deauville 4", "Deauville score fell from 5 to 2", "Deauville scores 3 in the neck and 4 below".
fn following<'a>(before: &[&str], mut rest: &'a [&'a str]) -> Option<Found<'a>> {
    let is_article = |it: &&&str| ["a", "an", "the", "of", "was", "score"].contains(it);
    let cue = before.iter().rev().find(|it| !is_article(it)).copied().unwrap_or_default();
    if ["no", "without"].contains(&cue) {
        return None;
    }
    let mut is_past = PAST.contains(&cue)
        || cue == "from"
        || matches!(before, [.., "compared", "to" | "with"] | [.., "(", "was"]);
    let (mut is_due, mut is_next_to_name) = (true, true);
    let [mut says_score, mut is_list, mut compares, mut replaces] = [false; 4];
    let (mut found, mut reach) = (None::<Found>, REACH);
    while let ([term, others @ ..], 1..) = (rest, reach) {
        if is_due && let Some((score, after)) = stated(rest, is_next_to_name, is_past) {
            if !is_past && !is_aside(after) {
                let highest = found.filter(|_| !replaces).map_or(score, |it| it.0.max(score));
                found = Some((highest, after));
            }
            (rest, is_due, is_next_to_name, reach) = (after, false, false, REACH);
            continue;
        }
        if ENDS.contains(term) {
            break;
        }
        says_score |= term.starts_with("score");
        is_list |= *term == "scores";
        compares |= ["compared", "since", "unchanged"].contains(term);
        let is_open = found.is_none() || is_list;
        if (PAST.contains(term) || *term == "from") && !compares {
            (is_past, is_due) = (true, true);
        } else if PRESENT.contains(term) || is_past && *term == "to" && is_open {
            (is_past, is_due, replaces) = (false, true, true);
        } else if LINKS.contains(term) {
            is_due |= says_score && is_open;
        } else if is_list && [",", "and", BULLET].contains(term) {
            (is_due, is_next_to_name) = (true, false);
        } else if !FILLERS.contains(term) {
            (is_due, is_next_to_name) = (false, false);
        }
        (rest, reach) = (others, reach - 1);
    }
    found
}

/// "4 on the Deauville scale", "score 3 by Deauville criteria".
fn preceding<'a>(before: &[&str]) -> Option<Found<'a>> {
    let before = match before {
        [before @ .., "the" | "a"] => before,
        _ => before,
    };
    let (before, is_certain) = match before {
        [before @ .., "on"] => (before, true),
        [before @ .., "according", "to"] | [before @ .., "by" | "per" | "using" | "("] => {
            (before, false)
        }
        _ => return None,
    };
    let is_number = |it: &&&str| digit(it).is_some() || ["-", "/", "out", "of", "to"].contains(it);
    let start = before.len() - before.iter().rev().take_while(is_number).count();
    let cue = before[..start].last().copied().unwrap_or_default();
    let first = before[start..].iter().position(|it| digit(it).is_some())?;
    let is_score = ["score", "scored", "scores", "grade"].contains(&cue)
        || is_certain && cue != "cycle" && !ENDS.contains(&cue) && !PAST.contains(&cue);
    Some((stated(&before[start + first..], true, false).filter(|_| is_score)?.0, &[]))
}

/// The score at the start of `terms`, or the highest of a range or a list. In the past, "5 to 2"
/// is a change and no range.
fn stated<'a>(terms: &'a [&'a str], is_next_to_name: bool, is_past: bool) -> Option<Found<'a>> {
    let (score, rest) = match terms {
        [first, "a" | "b", rest @ ..] | [first, rest @ ..] => (digit(first)?, rest),
        [] => return None,
    };
    let next = rest.first().copied().unwrap_or(".");
    let stands_alone = FOLLOWERS.contains(&next) || !next.starts_with(char::is_alphanumeric);
    let is_size = matches!(rest, ["x", side, ..] if side.parse::<f64>().is_ok());
    let is_date = matches!(rest, ["/", _, "/", ..]);
    if UNITS.contains(&next) || is_size || is_date || !is_next_to_name && !stands_alone {
        return None;
    }
    let other = match rest {
        ["/" | "of", "5", rest @ ..] | ["out", "of", "5", rest @ ..] => return Some((score, rest)),
        ["to", ..] if is_past => None,
        ["-" | "/" | "to" | "or" | "vs" | "versus", rest @ ..] => stated(rest, true, is_past),
        [",", "and", rest @ ..] | ["," | "and" | "&", rest @ ..] => stated(rest, false, is_past),
        _ => None,
    };
    Some(other.map_or((score, rest), |(other, rest)| (score.max(other), rest)))
}

/// Whether what follows a score shows that it is not this scan's.
fn is_aside(after: &[&str]) -> bool {
    let is_scan = |rest: &[&str]| matches!(rest, ["study" | "scan" | "exam" | "pet", ..]);
    match after {
        ["on" | "at" | "in", "the", when, rest @ ..] | ["on" | "at" | "in", when, rest @ ..] => {
            // "In the prior site of disease" is a place.
            PAST.contains(when) && (after[0] == "on" || *when == "baseline" || is_scan(rest))
        }
        ["is" | "are", "considered", "positive" | "negative", ..] => true,
        ["previously"] | ["previously", "." | ")" | "," | ";", ..] => true,
        _ => false,
    }
}

fn digit(term: &str) -> Option<u8> {
    term.parse().ok().filter(|it| (1..=5).contains(it) && term.len() == 1)
}
