//! Decides whether a generated sentence may stand in a report.
//!
//! The labeller says what the sentence asserts. It passes over words that it does not know, and no
//! list of forbidden words is ever complete, so each word must also be accounted for: by a name of
//! an asserted label, by that label's organ, or by the frame of a plain statement. A negation, a
//! size, a comparison, another abnormality and nonsense all need some other word.

use std::sync::LazyLock;

use itertools::Itertools;
use regex_lite::Regex;

use crate::label::Label::{self, *};
use crate::labeller::{self, Word};

const MAX_BYTES: usize = 200;

/// The phrases that claim nothing, by their part in [`GRAMMAR`].
const FRAME: [(&str, &str); 8] = [
    ("there", "there"),
    ("be", "is|are|was|were"),
    ("seen", "seen|observed|noted|detected|present|identified|demonstrated|found|evident|visible"),
    ("article", "a|an|the"),
    ("in", "in|on|within"),
    ("and", "and|,|, and|as well as"),
    ("before", "area of|areas of|evidence of|signs of|appearance of"),
    ("after", "area|areas|change|changes|appearance"),
];
const SIDES: [(&str, &str); 2] =
    [("side", "left|right|bilateral|left sided|right sided"), ("both", "both")];

/// The orders that the parts may come in.
static GRAMMAR: LazyLock<Regex> = LazyLock::new(|| {
    let place = "(in (article )?((side |both )?organ |side (flank )?|both flank ))";
    let item = "((article )?(before (article )?)?(side )?name (after )?)";
    let list = format!("({item}(and {item})*)");
    let there_is = format!("there be {list}{place}?");
    let is_seen = format!("{list}({place}?(be )?(seen )|(be )?seen {place}|{place})?");
    let stated = format!("(article )?statement {place}?");
    let pattern = format!("^({place}(and )?)?({there_is}|{is_seen}|{stated})$");
    Regex::new(&pattern).expect("the pattern is valid")
});

/// What may be said of a label: nothing finer than the label itself, so no lobe and no subtype.
/// Phrases are parted by `|`, and each may take a plural `s`.
struct Wording {
    names: &'static str,
    /// Names that hold their own verb.
    statements: &'static str,
    organs: &'static str,
    has_sides: bool,
}

fn wording(label: Label) -> Wording {
    let central =
        |names, statements, organs| Wording { names, statements, organs, has_sides: false };
    let sided = |names, organs| Wording { names, statements: "", organs, has_sides: true };
    let in_lung = |names| sided(names, "lung|lung parenchyma");
    match label {
        MedicalMaterial => sided("medical material|medical device", ""),
        ArterialWallCalcification => {
            central("arterial wall calcification|arterial calcification", "", "")
        }
        Cardiomegaly => central(
            "cardiomegaly|enlarged heart|cardiac enlargement",
            "heart is enlarged|heart size is increased|heart size increased",
            "",
        ),
        PericardialEffusion => central(
            "pericardial effusion|pericardial fluid|effusion|fluid",
            "",
            "pericardium|pericardial space",
        ),
        CoronaryArteryWallCalcification => central(
            "coronary artery wall calcification|coronary artery calcification|coronary calcification|\
             calcification|calcified plaque",
            "coronary arteries are calcified",
            "coronary arteries",
        ),
        HiatalHernia => central("hiatal hernia|hiatus hernia", "", ""),
        Lymphadenopathy => central("lymphadenopathy|enlarged lymph node", "", ""),
        Emphysema => in_lung("emphysema|pulmonary emphysema|emphysematous change"),
        Atelectasis => in_lung("atelectasis|atelectatic change"),
        LungNodule => in_lung("nodule|lung nodule|pulmonary nodule|parenchymal nodule"),
        LungOpacity => in_lung(
            "opacity|opacities|lung opacity|lung opacities|pulmonary opacity|pulmonary opacities",
        ),
        PulmonaryFibroticSequela => in_lung(
            "fibrotic sequela|fibrotic sequelae|pulmonary fibrotic sequela|pulmonary fibrotic sequelae|\
             fibrotic change|sequelae change",
        ),
        PleuralEffusion => sided("pleural effusion|pleural fluid|fluid", "pleural space"),
        MosaicAttenuationPattern => {
            in_lung("mosaic attenuation|mosaic attenuation pattern|mosaic pattern")
        }
        PeribronchialThickening => in_lung("peribronchial thickening|bronchial wall thickening"),
        Consolidation => in_lung("consolidation"),
        Bronchiectasis => in_lung("bronchiectasis|bronchiectatic change"),
        InterlobularSeptalThickening => Wording {
            statements: "interlobular septa are thickened",
            ..in_lung("interlobular septal thickening|septal thickening")
        },
    }
}

/// The words that say no more than the label does.
pub(crate) fn words_for(label: Label) -> &'static [Word] {
    static WORDS: LazyLock<[Vec<Word>; 18]> = LazyLock::new(|| {
        Label::ALL.map(|label| {
            let Wording { names, statements, organs, .. } = wording(label);
            let text = [names, statements, organs].join("|").replace('|', ", ");
            labeller::statements(&text).into_iter().flat_map(|it| it.words).collect()
        })
    });
    &WORDS[label as usize]
}

/// Whether `sentence` is one plain statement that `label` is present, and claims nothing more than
/// that other `predicted` labels are too, and on which side if `sides_trusted`.
pub(super) fn passes(
    sentence: &str,
    label: Label,
    predicted: &[Label],
    sides_trusted: bool,
) -> bool {
    let Some(text) = plain_words(sentence) else { return false };
    let [meaning] = &labeller::sentences(sentence)[..] else { return false };
    if !meaning.asserts(label) || !meaning.labels().all(|it| predicted.contains(&it)) {
        return false;
    }
    let wordings = meaning.labels().map(wording).collect_vec();
    let may_give_side = sides_trusted && wordings.iter().all(|it| it.has_sides);
    let Some(parts) = parts(&text, &phrases(&wordings, may_give_side)) else { return false };
    let count = |wanted: &[&str]| parts.iter().filter(|part| wanted.contains(part)).count();
    // A second of any of these repeats the first, or contradicts it.
    count(&["name", "statement"]) == wordings.len()
        && count(&["side", "both"]) <= 1
        && count(&["in"]) <= 1
        && GRAMMAR.is_match(&(parts.join(" ") + " "))
}

/// A sentence in lower case with a space after each word and comma, if it is written plainly.
fn plain_words(sentence: &str) -> Option<String> {
    let body = sentence.strip_suffix('.')?;
    let mut letters = body.bytes();
    let is_plain = sentence.len() <= MAX_BYTES
        && letters.next()?.is_ascii_uppercase()
        && letters.all(|letter| letter.is_ascii_lowercase() || b" ,-".contains(&letter));
    is_plain.then(|| body.to_ascii_lowercase().replace("-sided", " sided").replace(',', " ,") + " ")
}

/// Each phrase that a sentence about these labels may use, with its part.
fn phrases(wordings: &[Wording], may_give_side: bool) -> Vec<(&'static str, String)> {
    let listed = |part, list: &'static str| list.split_terminator('|').map(move |it| (part, it));
    let suits_all = |organ| wordings.iter().all(|it| it.organs.split('|').contains(&organ));
    let nouns = wordings.iter().flat_map(|it| {
        listed("name", it.names).chain(listed("organ", it.organs).filter(|it| suits_all(it.1)))
    });
    let nouns = nouns.chain([("flank", "side")]);
    let others = FRAME.into_iter().chain(SIDES.into_iter().filter(|_| may_give_side));
    let others = others.chain(wordings.iter().map(|it| ("statement", it.statements)));
    let others = others.flat_map(|(part, list)| listed(part, list));
    let nouns = nouns.flat_map(|(part, it)| [(part, format!("{it} ")), (part, format!("{it}s "))]);
    nouns.chain(others.map(|(part, it)| (part, format!("{it} ")))).collect()
}

/// The part of each phrase of `text`, if all of it is made of `phrases`.
fn parts(mut text: &str, phrases: &[(&'static str, String)]) -> Option<Vec<&'static str>> {
    let mut parts = Vec::new();
    while !text.is_empty() {
        let starting = phrases.iter().filter(|it| text.starts_with(&it.1));
        let (part, phrase) = starting.max_by_key(|it| it.1.len())?;
        parts.push(*part);
        text = &text[phrase.len()..];
    }
    Some(parts)
}
