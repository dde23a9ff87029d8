//! The Impression that needs no model: the abnormal statements of the findings.

use std::sync::LazyLock;

use itertools::Itertools;
use regex_lite::Regex;

use super::items::number;
use super::passage::Passage;
use crate::label::Label;
use crate::labeller::{self, Claim, Kind, Statement, Urgency};
use crate::report::{MOST_URGENT_FIRST, one_line};

/// It speaks of the extraction. The rules can miss a finding, so it calls nothing normal.
const NOTHING_EXTRACTED: &str = "No abnormal statement was extracted.";
/// This label and those after it are chronic or incidental.
const FIRST_CHRONIC: Label = Label::Cardiomegaly;

const SEEN: &str = "(?:observed|seen|noted|detected|present|identified|demonstrated|visualized)";

/// The words that a list does without. What a group matches stays.
static FILLER: LazyLock<Regex> = LazyLock::new(|| {
    let scan = r"the (?:upper )?(?:abdom\w+ )?(?:study|examination|exam|sections?|images?|field of view)(?: area)?";
    let within = format!("(?:(?:included|visible) (?:in|within)|entering|within|in) {scan}");
    let patterns = [
        r"^(?:in addition|additionally|apart from this|also|again),? ".into(),
        format!("^in the (?:upper )?(?:abdominal )?sections(?: {within})?, "),
        format!(r",? as far as (?:it )?can be {SEEN}"),
        format!(r" {within}([,.;]|$)"),
        r" with a diameter( of )|(\d ?[mc]m) in (?:diameter|size)([,.]| in | on | at )".into(),
    ];
    pattern(&patterns.join("|"))
});

/// The verb that makes a sentence of a finding.
static VERB: LazyLock<Regex> = LazyLock::new(|| {
    let is = "(?:is|are|was|were)(?: also)?";
    pattern(&format!(
        r"(^|[,:] )there {is} (?:an? )?| {is} {SEEN}(\.?$|, the | (?:in|at|on|within) )"
    ))
});

/// A second clause, or a denial, needs the verb.
static NEEDS_VERB: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:no|not|but|although|(?:which|that) (?:is|are|was|were) [a-z]+ed|and (?:it|there|is|are|was|were))\b",
    )
});

fn pattern(pattern: &str) -> Regex {
    Regex::new(&format!("(?i){pattern}")).expect("the pattern is valid")
}

/// The abnormal statements of CT or PET findings as `[1] ... [2] ...`, the most urgent first.
pub fn extract(findings: &str) -> String {
    let passages = Passage::all(findings);
    let abnormal =
        passages.iter().filter(|it| it.is_abnormal() || it.claims().any(|it| it.is_gone));
    let sentences = |passage: &Passage| {
        // What only denies something about the finding adds nothing to it, unless it denies a change.
        let says_more = |it: &&Statement| it.claims.is_empty() || it.remark.is_some();
        let (first, more) = (&passage.0[0], passage.0[1..].iter().filter(says_more));
        std::iter::once(first).chain(more).map(shortened).join(" ")
    };
    let mut items = abnormal.sorted_by_key(|it| urgency(it)).map(sentences).unique().collect_vec();
    if items.is_empty() {
        items.push(NOTHING_EXTRACTED.to_owned());
    }
    number(items).join(" ")
}

/// That of its most urgent finding. What has resolved is incidental.
fn urgency(passage: &Passage) -> Urgency {
    let is_acute =
        |label| MOST_URGENT_FIRST.iter().take_while(|&&it| it != FIRST_CHRONIC).contains(&label);
    let findings = passage.claims().filter(|it| it.is_finding());
    let urgencies = findings.map(|claim| match claim.kind {
        Kind::Label(Label::Lymphadenopathy) if claim.is_neutral => Urgency::Unclear,
        Kind::Label(label) if is_acute(label) => Urgency::Notable,
        Kind::Label(_) => Urgency::Incidental,
        _ => claim.urgency,
    });
    urgencies.min().unwrap_or(if passage.is_abnormal() {
        Urgency::Unclear
    } else {
        Urgency::Incidental
    })
}

/// A sentence in the fewest of its own words that state the same findings.
fn shortened(statement: &Statement) -> String {
    let heading =
        statement.heading.filter(|_| !statement.refers_back && !statement.claims.is_empty());
    let heading = heading.map(|it| format!("{it}: ")).unwrap_or_default();
    let item = |text: &str| {
        let mut letters = text.trim_matches([' ', ',', ';', ':']).chars();
        let first = letters.next().into_iter().flat_map(char::to_uppercase);
        let text = String::from_iter(first.chain(letters));
        format!("{heading}{text}{}", if text.ends_with(['.', '?', '!']) { "" } else { "." })
    };
    let whole = one_line(statement.text);
    let Some(remark) = statement.remark.clone() else { return item(&whole) };
    let (before, after) = (&statement.text[..remark.start], &statement.text[remark.end..]);
    // Only at a semicolon or a colon does a clause stand alone. What names a side or an organ stays.
    let is_denial = |it: &Statement| !it.claims.is_empty() && it.remark.is_none();
    let is_free = statement.text[remark.start..].starts_with([';', ':'])
        && labeller::statements(before).iter().all(|it| it.is_lead_in || is_denial(it));
    let start = if is_free { remark.start + 1 } else { 0 };
    // In "infiltration, no mass" the denial can be of both, and "except" limits what went before.
    let is_apart = [";", ", and ", " and ", " but "].iter().any(|it| after.starts_with(it));
    let end = if is_apart { remark.end } else { statement.text.len() };
    let remark = one_line(statement.text[start..end].trim_end_matches(','));
    let mut bare = FILLER.replace_all(&remark, "$1$2$3$4").into_owned();
    if !NEEDS_VERB.is_match(&bare) && VERB.find_iter(&bare).count() == 1 {
        bare = VERB.replace(&bare, "$1$2").into_owned();
    }
    let wanted = findings(&item(&whole));
    let is_whole =
        |it: &String| !labeller::is_unfinished(it.trim_end_matches('.')) && findings(it) == wanted;
    let shorter = [item(&bare), item(&remark)].into_iter().find(is_whole);
    shorter.unwrap_or_else(|| item(&whole))
}

fn findings(text: &str) -> Vec<(Kind, labeller::Concepts)> {
    let claims = labeller::statements(text).into_iter().flat_map(|it| it.claims);
    claims.filter(Claim::is_finding).map(|it| (it.kind, it.place.side())).collect()
}
