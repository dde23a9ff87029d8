//! Loads `vocabulary.toml` and `abnormalities.toml`, and finds their phrases in a sentence.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use serde::Deserialize;

use super::concepts::{Concepts, Cue};
use super::place::Place;
use crate::label::Label;

pub(super) static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
    let file = toml::from_str(include_str!("vocabulary.toml"));
    let others = toml::from_str(include_str!("abnormalities.toml"));
    Vocabulary::new(
        file.expect("the built-in vocabulary is valid"),
        others.expect("the built-in abnormalities are valid"),
    )
});

/// Phrases are indexed by this many bytes of their first word, so no stem there may be shorter.
const KEY_BYTES: usize = 4;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    cues: BTreeMap<Cue, String>,
    sites: BTreeMap<String, String>,
    findings: BTreeMap<String, String>,
    attributes: BTreeMap<String, String>,
    qualifiers: BTreeMap<String, String>,
    rules: Vec<Rule<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Others {
    endings: String,
    organs: BTreeMap<String, String>,
    regions: BTreeMap<String, String>,
    abnormalities: BTreeMap<Cue, BTreeMap<String, String>>,
    synonyms: BTreeMap<String, String>,
}

/// The longest phrase that starts at a word, or else that word.
#[derive(Default)]
pub(super) struct Term {
    pub concepts: Concepts,
    /// Where it stands in the sentence.
    pub bytes: Range<usize>,
    /// The names of the lists that it is in, of each [`List`].
    pub findings: Vec<&'static str>,
    pub abnormalities: Vec<String>,
    pub synonyms: Vec<&'static str>,
}

/// A list whose name matters outside the rules.
#[derive(Clone)]
enum List {
    Finding(String),
    Abnormality(String),
    Synonyms(String),
}

/// When an affirmed finding is a label. `vocabulary.toml` explains the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule<T = Concepts> {
    pub label: Label,
    finding: T,
    at: Option<T>,
    not_at: Option<T>,
    with: Option<T>,
    unless: Option<T>,
}

impl Rule {
    pub fn fits(&self, finding: Concepts, place: &Place, item: Concepts) -> bool {
        let is_placed = match (self.at, self.not_at) {
            (None, None) => true,
            (at, not_at) => {
                at.is_some_and(|it| (place.sites | place.possible_sites).has(it))
                    || not_at.is_some_and(|it| !place.sites.has(it))
            }
        };
        finding.has(self.finding)
            && is_placed
            && self.with.is_none_or(|it| item.has(it))
            && self.unless.is_none_or(|it| !item.has(it))
    }
}

struct Phrase {
    /// A word that ends in `*` is a stem.
    words: Vec<String>,
    concepts: Concepts,
    list: Option<List>,
}

impl Phrase {
    fn starts(&self, words: &[&str]) -> bool {
        self.words.len() <= words.len()
            && self.words.iter().zip(words).all(|(own, word)| match own.strip_suffix('*') {
                Some(stem) => word.starts_with(stem),
                None => own == word,
            })
    }
}

pub(super) struct Vocabulary {
    phrases: HashMap<[u8; KEY_BYTES], Vec<Phrase>>,
    endings: Vec<String>,
    pub rules: Vec<Rule>,
    /// The concept of each site, and of each organ.
    pub sites: Concepts,
    pub organs: Concepts,
    /// The lung and the pleura.
    pub lungs: Concepts,
    /// The sites whose uptake is a yardstick in PET.
    pub yardsticks: Concepts,
}

impl Vocabulary {
    fn new(file: File, others: Others) -> Self {
        let mut lists =
            Vec::from_iter(file.cues.iter().map(|(&cue, list)| (cue.into(), None, list)));
        let mut named = HashMap::new();
        let groups = [
            (Cue::Site.into(), &file.sites),
            (Cue::Finding | Cue::Ruled, &file.findings),
            (Cue::Finding | Cue::Ruled | Cue::Attribute, &file.attributes),
            (Concepts::NONE, &file.qualifiers),
            (Cue::Site.into(), &others.organs),
            (Cue::Site.into(), &others.regions),
        ];
        for (kind, group) in groups {
            for (name, list) in group {
                let concept = Concepts::numbered(named.len() as u32).expect("too many concepts");
                assert!(named.insert(name.as_str(), concept).is_none(), "{name} is defined twice");
                let finding = kind.has(Cue::Finding).then(|| List::Finding(name.clone()));
                lists.push((concept | kind, finding, list));
            }
        }
        for (&urgency, group) in &others.abnormalities {
            let kind = Cue::Finding | Cue::Other | urgency;
            lists
                .extend(group.iter().map(|it| (kind, Some(List::Abnormality(it.0.clone())), it.1)));
        }
        let synonyms = others.organs.iter().chain(&others.synonyms);
        lists.extend(synonyms.map(|it| (Concepts::NONE, Some(List::Synonyms(it.0.clone())), it.1)));

        let mut phrases = HashMap::<_, Vec<_>>::new();
        let marks = [(Cue::Comma, ","), (Cue::Colon, ":"), (Cue::Open, "("), (Cue::Close, ")")];
        let listed = lists
            .into_iter()
            .flat_map(|(set, name, list)| list.split(',').map(move |it| (set, name.clone(), it)));
        let marks = marks.map(|(cue, mark)| (cue | Cue::Frame, None, mark));
        for (concepts, list, phrase) in listed.chain(marks) {
            let words = Vec::from_iter(phrase.split_whitespace().map(str::to_owned));
            let first = words.first().expect("a phrase has a word");
            assert!(!first.ends_with('*') || first.len() > KEY_BYTES, "{first} is too short");
            phrases.entry(key(first)).or_default().push(Phrase { words, concepts, list });
        }

        let set = |names: String| names.split(", ").map(|name| named[name]).collect();
        let rules = file.rules.into_iter().map(|rule| Rule {
            label: rule.label,
            finding: set(rule.finding),
            at: rule.at.map(set),
            not_at: rule.not_at.map(set),
            with: rule.with.map(set),
            unless: rule.unless.map(set),
        });
        let all = |group: &BTreeMap<String, _>| -> Concepts {
            group.keys().map(|it| named[it.as_str()]).collect()
        };
        Self {
            phrases,
            endings: others.endings.split(',').map(|it| it.trim().to_owned()).collect(),
            rules: rules.collect(),
            sites: all(&file.sites),
            lungs: set("lung, pleura".into()),
            yardsticks: set("liver, artery, mediastinum".into()),
            organs: all(&others.organs) | all(&others.regions),
        }
    }

    /// The meaning of each term of a sentence, for the rules.
    pub fn terms(&'static self, sentence: &str) -> Vec<Concepts> {
        self.read(sentence).into_iter().map(|term| term.concepts.for_rules()).collect()
    }

    /// The terms of a sentence.
    pub fn read(&'static self, sentence: &str) -> Vec<Term> {
        let sentence = sentence.to_ascii_lowercase();
        let (starts, words): (Vec<_>, Vec<_>) = words(&sentence).into_iter().unzip();
        let mut terms = Vec::<Term>::with_capacity(words.len());
        let mut at = 0;
        while let Some(&first) = words.get(at) {
            let phrases = self.phrases.get(&key(first)).into_iter().flatten();
            let phrases = phrases.filter(|it| it.starts(&words[at..]));
            let longest = phrases.max_set_by_key(|it| it.words.len());
            let last = at + longest.first().map_or(0, |it| it.words.len() - 1);
            let mut term = Term {
                concepts: longest.iter().map(|it| it.concepts).collect(),
                bytes: starts[at]..starts[last] + words[last].len(),
                ..Term::default()
            };
            for list in longest.iter().filter_map(|it| it.list.as_ref()) {
                match list {
                    List::Finding(name) => term.findings.push(name),
                    List::Abnormality(name) => term.abnormalities.push(name.clone()),
                    List::Synonyms(name) => term.synonyms.push(name),
                }
            }
            let has_ending = |it: &String| first.len() > it.len() + 2 && first.ends_with(it);
            let is_named =
                term.concepts.has(Cue::Finding | Cue::Frame | Cue::Advice | Cue::Ignored);
            if last == at && !is_named && self.endings.iter().any(has_ending) {
                term.concepts = term.concepts | Cue::Finding | Cue::Other;
                term.abnormalities.push(first.replace("omas", "oma"));
            }
            if longest.is_empty() && first.starts_with(|it: char| it.is_ascii_digit()) {
                term.concepts = Cue::Number.into();
            }
            // "Non-occlusive" is one word, and names no occlusion.
            let is_prefix = |it: &mut Term| &sentence[it.bytes.clone()] == "non";
            if let Some(prefix) =
                terms.pop_if(|it| is_prefix(it) && first.starts_with(char::is_alphabetic))
            {
                let (concepts, bytes) =
                    (term.concepts.only(Cue::Technique), prefix.bytes.start..term.bytes.end);
                term = Term { concepts, bytes, ..Term::default() };
            }
            terms.push(term);
            at = last + 1;
        }
        terms
    }
}

fn key(word: &str) -> [u8; KEY_BYTES] {
    std::array::from_fn(|at| word.as_bytes().get(at).copied().unwrap_or(0))
}

/// Runs of letters and digits, and the marks that carry meaning, each with where it starts. Hyphens
/// only part words.
fn words(sentence: &str) -> Vec<(usize, &str)> {
    let mut words = Vec::new();
    let mut start = 0;
    for run in sentence.split_inclusive(|it: char| !it.is_alphanumeric()) {
        let word = run.trim_end_matches(|it: char| !it.is_alphanumeric());
        let mark = &run[word.len()..];
        let is_decimal = word.ends_with(|it: char| it.is_ascii_digit())
            && sentence[start + run.len()..].starts_with(|it: char| it.is_ascii_digit());
        let is_mark =
            matches!(mark, ";" | ":" | "(" | ")" | "?" | "/" | "&") || mark == "," && !is_decimal;
        words.extend((!word.is_empty()).then_some((start, word)));
        words.extend(is_mark.then_some((start + word.len(), mark)));
        start += run.len();
    }
    words
}
