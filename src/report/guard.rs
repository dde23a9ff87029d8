//! Decides whether a generated sentence may stand in a report.
//!
//! No list of forbidden words is ever complete, so the guard lists the words that are allowed. A
//! negation, a claim of normality, a size, a side, a comparison and nonsense all need some other word.

use itertools::Itertools;

use crate::label::Label::{self, *};

const MAX_BYTES: usize = 160;

/// A word's part in a sentence.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    /// Before the first word and after the last.
    Edge,
    There,
    Be,
    Seen,
    Link,
    Article,
    /// A word that only some labels may use.
    Term,
    Filler,
}

fn part(word: &str) -> Part {
    match word {
        "there" => Part::There,
        "is" | "are" | "was" | "were" => Part::Be,
        "observed" | "seen" | "noted" | "detected" | "present" => Part::Seen,
        "in" | "of" | "and" | "with" => Part::Link,
        "a" | "an" | "the" => Part::Article,
        "area" | "areas" | "change" | "changes" | "appearance" => Part::Filler,
        _ => Part::Term,
    }
}

fn may_follow(first: Part, second: Part) -> bool {
    use Part::*;
    matches!(
        (first, second),
        (Edge, There)
            | (There, Be)
            | (Be, Seen)
            | (Edge | Be | Link, Article | Term | Filler)
            | (Article | Term, Term | Filler)
            | (Term | Filler, Be | Seen)
            | (Term | Filler | Seen, Link | Edge)
    )
}

/// The phrases that name a label, separated by `|`, and the further words that may go with them.
fn terms(label: Label) -> (&'static str, &'static str) {
    const LUNG: &str = "lung lungs parenchyma pulmonary";
    match label {
        MedicalMaterial => ("medical material|medical device", ""),
        ArterialWallCalcification => ("arterial wall calcification|arterial calcification", ""),
        Cardiomegaly => ("cardiomegaly|heart is enlarged", ""),
        PericardialEffusion => ("pericardial effusion|pericardial fluid", ""),
        CoronaryArteryWallCalcification => (
            "coronary artery wall calcification|coronary artery calcification|coronary calcification",
            "",
        ),
        HiatalHernia => ("hiatal hernia|hiatus hernia", ""),
        Lymphadenopathy => ("lymphadenopathy", ""),
        Emphysema => ("emphysema|emphysematous change", LUNG),
        Atelectasis => ("atelectasis|atelectatic change", LUNG),
        LungNodule => ("nodule", LUNG),
        LungOpacity => ("opacity|opacities", LUNG),
        PulmonaryFibroticSequela => ("fibrotic sequela|fibrotic sequelae", LUNG),
        PleuralEffusion => ("pleural effusion|pleural fluid", ""),
        MosaicAttenuationPattern => {
            ("mosaic attenuation|mosaic attenuation pattern|mosaic pattern", LUNG)
        }
        PeribronchialThickening => ("peribronchial thickening|bronchial wall thickening", LUNG),
        Consolidation => ("consolidation", LUNG),
        Bronchiectasis => ("bronchiectasis|bronchiectatic change", LUNG),
        InterlobularSeptalThickening => ("interlobular septal thickening|septal thickening", LUNG),
    }
}

/// Whether `word` is `term` or its plural.
fn is_term(word: &str, term: &str) -> bool {
    matches!(word.strip_prefix(term), Some("" | "s"))
}

/// Whether `sentence` is one plain statement that `label` is present, and claims nothing more than
/// that other `predicted` labels are too.
pub(super) fn passes(sentence: &str, label: Label, predicted: &[Label]) -> bool {
    let Some(body) = sentence.strip_suffix('.') else { return false };
    let mut letters = body.bytes();
    let is_plain = sentence.len() <= MAX_BYTES
        && letters.next().is_some_and(|first| first.is_ascii_uppercase())
        && letters.all(|letter| letter.is_ascii_lowercase() || letter == b' ');
    if !is_plain {
        return false;
    }
    let body = body.to_ascii_lowercase();
    let words: Vec<_> = body.split(' ').collect();
    let parts: Vec<_> = words.iter().map(|word| part(word)).collect();

    let mut named = Vec::new();
    let mut explained: Vec<_> = parts.iter().map(|&part| part != Part::Term).collect();
    for &candidate in predicted {
        for phrase in terms(candidate).0.split('|').map(|phrase| phrase.split(' ').collect_vec()) {
            let is_phrase =
                |run: &[&str]| run.iter().zip(&phrase).all(|(word, term)| is_term(word, term));
            if let Some(start) = words.windows(phrase.len()).position(is_phrase) {
                explained[start..start + phrase.len()].fill(true);
                named.push(candidate);
            }
        }
    }
    let goes_with_all =
        |word| named.iter().all(|&it| terms(it).1.split_whitespace().contains(word));
    let is_faithful = named.contains(&label)
        && words.iter().zip(explained).all(|(word, explained)| explained || goes_with_all(word));

    let count = |wanted| parts.iter().filter(|&&part| part == wanted).count();
    let chain = [Part::Edge].iter().chain(&parts).chain(&[Part::Edge]);
    let is_grammatical = chain.tuple_windows().all(|(&first, &second)| may_follow(first, second))
        && count(Part::Be) <= 1
        && count(Part::Seen) <= 1
        && words.iter().filter(|word| matches!(part(word), Part::Term | Part::Filler)).all_unique();

    is_faithful && is_grammatical
}
