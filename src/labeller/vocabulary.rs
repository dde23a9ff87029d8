//! Loads `vocabulary.toml`, and finds its phrases in a sentence.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use serde::Deserialize;

use super::concepts::{Concepts, Cue};
use super::place::Place;
use crate::label::Label;

pub(super) static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
    let file = toml::from_str(include_str!("vocabulary.toml"));
    Vocabulary::new(file.expect("the built-in vocabulary is valid"))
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
    pub rules: Vec<Rule>,
}

impl Vocabulary {
    fn new(file: File) -> Self {
        let mut lists = Vec::from_iter(file.cues.iter().map(|(&cue, list)| (cue.into(), list)));
        let mut named = HashMap::new();
        let groups = [
            (Cue::Site.into(), &file.sites),
            (Cue::Finding.into(), &file.findings),
            (Cue::Finding | Cue::Attribute, &file.attributes),
            (Concepts::NONE, &file.qualifiers),
        ];
        for (kind, group) in groups {
            for (name, list) in group {
                let concept = Concepts::numbered(named.len() as u32).expect("too many concepts");
                assert!(named.insert(name.as_str(), concept).is_none(), "{name} is defined twice");
                lists.push((concept | kind, list));
            }
        }

        let mut phrases = HashMap::<_, Vec<_>>::new();
        let marks = [(Cue::Comma, ","), (Cue::Colon, ":"), (Cue::Open, "("), (Cue::Close, ")")];
        let listed =
            lists.into_iter().flat_map(|(set, list)| list.split(',').map(move |it| (set, it)));
        for (concepts, phrase) in listed.chain(marks.map(|(cue, mark)| (cue.into(), mark))) {
            let words = Vec::from_iter(phrase.split_whitespace().map(str::to_owned));
            let first = words.first().expect("a phrase has a word");
            assert!(!first.ends_with('*') || first.len() > KEY_BYTES, "{first} is too short");
            phrases.entry(key(first)).or_default().push(Phrase { words, concepts });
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
        Self { phrases, rules: rules.collect() }
    }

    /// The meaning of each term of a sentence. A term is the longest phrase that starts at a word, or
    /// else that word, which then means nothing.
    pub fn terms(&self, sentence: &str) -> Vec<Concepts> {
        let sentence = sentence.to_lowercase();
        let words = words(&sentence);
        let mut terms = Vec::with_capacity(words.len());
        let mut rest = words.as_slice();
        while let Some(first) = rest.first() {
            let (mut length, mut concepts) = (1, Concepts::NONE);
            for phrase in self.phrases.get(&key(first)).into_iter().flatten() {
                if phrase.words.len() >= length && phrase.starts(rest) {
                    let same_length =
                        if phrase.words.len() == length { concepts } else { Concepts::NONE };
                    (length, concepts) = (phrase.words.len(), same_length | phrase.concepts);
                }
            }
            terms.push(concepts);
            rest = &rest[length..];
        }
        terms
    }
}

fn key(word: &str) -> [u8; KEY_BYTES] {
    std::array::from_fn(|at| word.as_bytes().get(at).copied().unwrap_or(0))
}

/// Runs of letters and digits, and the marks that carry meaning. Hyphens only part words.
fn words(sentence: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for run in sentence.split_inclusive(|it: char| !it.is_alphanumeric()) {
        let word = run.trim_end_matches(|it: char| !it.is_alphanumeric());
        let mark = &run[word.len()..];
        words.extend(Some(word).filter(|it| !it.is_empty()));
        words.extend(
            Some(mark).filter(|&it| matches!(it, "," | ";" | ":" | "(" | ")" | "?" | "/" | "&")),
        );
    }
    words
}
