//! The word by which a model knows each radiologist.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// Ordinary first names, which a published vocabulary already has. The paper's come first, in its order.
const FIRST_NAMES: &str = "James Robert John Michael David William Richard Joseph Thomas Charles \
    Christopher Daniel Matthew Anthony Mark Donald Steven Paul Andrew Kenneth Kevin Brian George Timothy \
    Ronald Edward Jason Mary Patricia Jennifer Linda Elizabeth Barbara Susan Jessica Sarah Karen Lisa \
    Nancy Betty Margaret Sandra Ashley Emily Donna Michelle Carol Amanda Melissa Deborah Stephanie \
    Rebecca Sharon Laura Amy Angela Anna Emma Nicole Helen Rachel Maria Julie Victoria Lauren Ryan Jacob \
    Gary Nicholas Eric Jonathan Larry Justin Scott Brandon Benjamin Samuel Frank Patrick Jack Dennis \
    Jerry Tyler Aaron Adam Nathan Henry Douglas Peter Kyle Walter Jeremy Keith Roger Terry Sean Arthur";
/// Words that do not tell one physician from another.
const TITLES: [&str; 9] = ["dr", "prof", "md", "phd", "mbbs", "frcr", "mr", "mrs", "ms"];

/// Each radiologist's token.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tokens {
    /// The token of anyone who has none.
    pub default: String,
    /// Names, as reports or DICOM write them, to tokens.
    pub radiologists: BTreeMap<String, String>,
}

impl Default for Tokens {
    fn default() -> Self {
        let first = FIRST_NAMES.split(' ').next().expect("there are names");
        Self { default: first.to_owned(), radiologists: BTreeMap::new() }
    }
}

impl Tokens {
    /// The name of the JSON file that holds them in a trained model's folder.
    pub const FILE: &str = "radiologists.json";

    /// Given the radiologist of each report, gives a token to each who wrote `min_reports` or more.
    /// The default is a token that the others share, if together they wrote as many. If not, a model
    /// could not learn it, and it is the token of whoever wrote most.
    pub fn assign<'a>(authors: impl IntoIterator<Item = &'a str>, min_reports: usize) -> Self {
        let authors = authors.into_iter().into_group_map_by(|name| words(name));
        let reports: usize = authors.values().map(Vec::len).sum();
        let frequent = authors
            .into_iter()
            .filter(|(words, reports)| !words.is_empty() && reports.len() >= min_reports)
            .map(|(_, reports)| (Reverse(reports.len()), reports[0]))
            .sorted();
        let assigned = frequent.zip(FIRST_NAMES.split(' ').skip(1)).collect_vec();
        let others = reports - assigned.iter().map(|((count, _), _)| count.0).sum::<usize>();
        let default = match assigned.first() {
            Some(&(_, token)) if others < min_reports.max(1) => token.to_owned(),
            _ => Self::default().default,
        };
        let named = assigned.into_iter().map(|((_, name), token)| (name.into(), token.into()));
        Self { default, radiologists: named.collect() }
    }

    /// The token of this name, or the default.
    pub fn of(&self, name: &str) -> &str {
        self.find(name).unwrap_or(&self.default)
    }

    /// The token of this name, whatever its case, punctuation, titles, order and trailing parts. A
    /// token stands for itself. A name that fits two radiologists equally has none.
    pub fn find(&self, name: &str) -> Option<&str> {
        // DICOM gives a name in up to three scripts (PS3.5 6.2.1).
        let spellings = |name: &str| name.split('=').map(words).collect_vec();
        let asked = spellings(name);
        let listed = self.radiologists.iter().filter_map(|(listed, token)| {
            let pairs = spellings(listed).into_iter().cartesian_product(&asked);
            Some((pairs.filter_map(|(listed, asked)| likeness(&listed, asked)).max()?, token))
        });
        let tokens = self.radiologists.values().chain([&self.default]);
        let itself = tokens.filter(|it| it.eq_ignore_ascii_case(name.trim()));
        let best = listed.chain(itself.map(|it| (Likeness::Token, it))).max_set_by_key(|it| it.0);
        best.into_iter().map(|it| it.1.as_str()).all_equal_value().ok()
    }
}

/// From the weakest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    /// This many words are the whole of one name and part of the other.
    Part(usize),
    Token,
    Same,
}

fn likeness(one: &[String], other: &[String]) -> Option<Likeness> {
    let (short, long) = if one.len() < other.len() { (one, other) } else { (other, one) };
    match short {
        [] => None,
        _ if short == long => Some(Likeness::Same),
        [family] => (*family == long[0]).then_some(Likeness::Part(1)),
        _ => short.iter().all(|it| long.contains(it)).then_some(Likeness::Part(short.len())),
    }
}

fn words(name: &str) -> Vec<String> {
    let name = name.to_lowercase().replace("m.d.", "").replace(['\'', '’'], "");
    let words = name.split(|it: char| !it.is_alphanumeric());
    words.filter(|it| !it.is_empty() && !TITLES.contains(it)).map(str::to_owned).collect()
}
