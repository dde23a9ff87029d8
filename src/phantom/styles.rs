//! Short reports by two readers, to show that a model learns a style from a token alone.

use itertools::Itertools;

use super::chance::{Chance, Topic};
use super::wording::forms;
use crate::impression::{Case, Row, numbered};
use crate::label::Label::{self, *};
use crate::report::{MOST_URGENT_FIRST, fixed_sentence};

const DESCRIPTIONS: [&str; 3] = ["CT CHEST", "CT THORAX", "Chest CT without contrast"];
const INDICATIONS: [&str; 5] = ["Cough.", "Chest pain.", "Shortness of breath.", "Fever.", ""];
/// A report has at most one of each pair. Their names end alike, and the search repeats no trigram.
const RHYMES: [[Label; 2]; 4] = [
    [PericardialEffusion, PleuralEffusion],
    [ArterialWallCalcification, CoronaryArteryWallCalcification],
    [PeribronchialThickening, InterlobularSeptalThickening],
    [Atelectasis, Bronchiectasis],
];
const DENIAL_SHARE: f64 = 0.25;

/// A way to write an Impression.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// `[1] Pleural effusion. [2] Emphysema.`
    Terse,
    /// `[1] The scan shows pleural effusion and emphysema. [2] Clinical correlation is advised.`
    Narrative,
}

impl Style {
    /// Both of them.
    pub const ALL: [Self; 2] = [Self::Terse, Self::Narrative];

    /// The name of the reader who writes so.
    pub const fn radiologist(self) -> &'static str {
        match self {
            Self::Terse => "Terse^Reader",
            Self::Narrative => "Narrative^Reader",
        }
    }

    /// The Impression of these abnormalities, the most urgent first.
    pub fn impression(self, labels: &[Label]) -> String {
        let names = MOST_URGENT_FIRST.into_iter().filter(|it| labels.contains(it)).map(Label::name);
        numbered(&match self {
            Self::Terse => names.map(|name| format!("{name}.")).join("\n"),
            Self::Narrative => format!(
                "The scan shows {}.\nClinical correlation is advised.",
                names.map(str::to_lowercase).join(" and ")
            ),
        })
    }
}

/// Reports of one to three abnormalities, in each [`Style`] by turns. Nothing but the radiologist
/// tells which. The findings are worded as a phantom's or the node's.
pub fn styled_reports(count: usize, seed: u64) -> Vec<Row> {
    let report = |(index, style): (usize, Style)| {
        let mut chance = Chance::new(seed, Topic::Styled(index));
        let mut labels = Vec::new();
        for _ in 0..chance.pick(&[1, 2, 2, 3, 3]) {
            let label = chance.pick(&Label::ALL);
            let rhyme = RHYMES.iter().find(|pair| pair.contains(&label));
            if !rhyme.is_some_and(|pair| pair.iter().any(|it| labels.contains(it))) {
                labels.push(label);
            }
        }
        let present = MOST_URGENT_FIRST.into_iter().filter(|it| labels.contains(it));
        let mut sentences = Vec::from_iter(present.map(|label| {
            let [one, other, ..] = forms(label).0;
            chance.pick(&[one, other, fixed_sentence(label)])
        }));
        let absent = chance.pick(&Label::ALL);
        if chance.happens(DENIAL_SHARE) && !labels.contains(&absent) {
            sentences.push(forms(absent).1);
        }
        let id = format!("styled-{seed}-{}", index + 1);
        let case = Case {
            description: chance.pick(&DESCRIPTIONS).into(),
            radiologist: style.radiologist().into(),
            findings: sentences.join(" "),
            indication: chance.pick(&INDICATIONS).into(),
        };
        let impression = Some(style.impression(&labels));
        Row { patient: Some(id.clone()), id, line: index + 2, case, impression }
    };
    (0..count).zip(Style::ALL.into_iter().cycle()).map(report).collect()
}
