//! How well a model did on one data set, as a bundle records it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::label::Label;

/// How often sides must be right before a report may name one.
const MIN_SIDES_RIGHT: f64 = 0.9;
/// With this many, 90% is known to about six points either way.
const MIN_SIDED_PATIENTS: usize = 100;
/// Resamples of fewer patients than this vary less than new patients would.
pub const FEW_PATIENTS: usize = 30;

/// The results of `ctscribe evaluate`. It holds nothing of any one patient.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Evaluation {
    /// What was run on what.
    pub trial: Trial,
    /// How many scans the model read.
    pub scans: usize,
    /// How many patients those are of.
    pub patients: usize,
    /// How many of the scans are generated ones.
    pub phantoms: usize,
    /// The unweighted mean over the labels that occur.
    pub mean: Scores,
    /// All 18, in label order.
    pub labels: Vec<LabelScores>,
    /// The generated words against the reference's.
    pub language: Language,
    /// What the guard makes of the generated sentences.
    pub guard: Guarded,
    /// The generated sides against the reference's.
    pub sides: Sides,
}

/// What was run on what.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trial {
    /// The model's name.
    pub model: String,
    /// The digits of its version. An evaluation holds for these weights and thresholds alone.
    pub digest: String,
    /// The last part of the data set's path.
    pub data: String,
    /// The part of the data set.
    pub split: Split,
    /// What split the patients and drew the resamples.
    pub seed: u64,
    /// How many scans were unusable or outside the model's scope.
    pub left_out: usize,
}

/// A part of a data set that a model did not learn from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    /// The patients that training never saw
    Test,
    /// The patients that the thresholds were fitted on
    Valid,
}

/// A figure from 0 to 1. The default is one that the data leaves undefined.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Estimate {
    /// On the data as it is.
    pub value: Option<f64>,
    /// The middle 95% of its values on resampled patients.
    pub interval: Option<[f64; 2]>,
}

/// How well abnormalities are found.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scores {
    /// By what the labeller reads in the generated text: the paper's clinical efficacy.
    pub text: Detection,
    /// By the scores and their thresholds.
    pub classifier: Detection,
    /// By the scores, whatever the threshold.
    pub auroc: Estimate,
}

/// Decisions against the truth.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Detection {
    /// The share of flagged scans that have the label; 0 if none is flagged.
    pub precision: Estimate,
    /// The share of scans with the label that are flagged.
    pub recall: Estimate,
    /// Their harmonic mean.
    pub f1: Estimate,
}

/// One label's results.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LabelScores {
    /// The abnormality.
    pub label: Label,
    /// How many scans have it. With none, its scores are undefined.
    pub positives: usize,
    /// How many the classifier flagged.
    pub flagged: usize,
    /// How well it is found.
    pub scores: Scores,
}

/// The overlap of generated and reference reports.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Language {
    /// Single words.
    pub bleu_1: Estimate,
    /// Runs of up to four words.
    pub bleu_4: Estimate,
    /// Words and stems, and their order.
    pub meteor: Estimate,
    /// The longest common subsequence.
    pub rouge_l: Estimate,
}

/// Of the flagged findings, those whose sentence in a report would be the decoder's own.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Guarded {
    /// The best beam passes.
    pub best_beam: Share,
    /// Some beam passes.
    pub any_beam: Share,
}

/// Of the sentences that give a finding a side, where the reference does too, those that agree.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sides {
    /// The best beams.
    pub generated: Share,
    /// The sentences that reports would hold if sides were allowed. Some are later beams.
    pub reported: Share,
    /// Those of them that say left or right, which easy cases of "both" cannot flatter.
    pub one_sided: Share,
}

/// So many of so many.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Share {
    /// The sentences that count.
    pub count: usize,
    /// All of them.
    pub of: usize,
    /// How many patients all of them are about.
    pub patients: usize,
    /// One over the other.
    pub rate: Estimate,
}

impl Sides {
    /// Whether they are right often enough, for enough patients, to stand in reports.
    pub fn suffice(&self) -> bool {
        let is_right = |it: Share| it.count as f64 / it.of as f64 >= MIN_SIDES_RIGHT;
        self.reported.patients >= MIN_SIDED_PATIENTS
            && is_right(self.reported)
            && (self.one_sided.of == 0 || is_right(self.one_sided))
    }
}

impl Evaluation {
    /// What a reader must know before the figures.
    pub fn cautions(&self) -> impl Iterator<Item = &'static str> {
        [
            (
                self.phantoms > 0,
                "Phantoms test the machinery. They say nothing of clinical accuracy.",
            ),
            (
                self.trial.split == Split::Valid,
                "Thresholds are fitted on the validation set, so its figures flatter the model.",
            ),
            (self.patients < FEW_PATIENTS, "With so few patients, the intervals are too narrow."),
            (
                self.labels.iter().any(|it| it.positives == 0),
                "Some labels occur in no scan. The means leave them out.",
            ),
        ]
        .into_iter()
        .filter_map(|(applies, caution)| applies.then_some(caution))
    }

    /// The guard's and the sides' figures, each with its name.
    pub fn shares(&self) -> [(&'static str, Share); 5] {
        [
            ("Guard passes the best beam", self.guard.best_beam),
            ("Guard passes some beam", self.guard.any_beam),
            ("Side right, best beam", self.sides.generated),
            ("Side right, after the guard", self.sides.reported),
            ("Side right, left or right alone", self.sides.one_sided),
        ]
    }
}

impl Language {
    /// Each figure with its usual name.
    pub fn named(&self) -> [(&'static str, Estimate); 4] {
        let Self { bleu_1, bleu_4, meteor, rouge_l } = *self;
        [("BLEU-1", bleu_1), ("BLEU-4", bleu_4), ("METEOR (NLTK)", meteor), ("ROUGE-L", rouge_l)]
    }
}

/// The short table for a terminal.
impl fmt::Display for Evaluation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { trial: Trial { data, split, left_out, .. }, scans, patients, mean, .. } = self;
        writeln!(
            out,
            "The {split} of {data}: {scans} scans, {patients} patients, {left_out} left out"
        )?;
        self.cautions().try_for_each(|caution| writeln!(out, "{caution}"))?;
        writeln!(out, "\n  {:46}From the generated text", "")?;
        writeln!(out, "  {:35}Positive   Precision  Recall     F1    AUROC", "")?;
        for LabelScores { label, positives, scores: Scores { text, auroc, .. }, .. } in &self.labels
        {
            let Detection { precision, recall, f1 } = text;
            writeln!(out, "  {label:36}{positives:7}{precision:>12}{recall:>8}{f1:>7}{auroc:>9}")?;
        }
        writeln!(out, "\n  {:36}Value (95% interval)", "")?;
        let means = [
            ("Mean precision, from the text", mean.text.precision),
            ("Mean recall, from the text", mean.text.recall),
            ("Mean F1, from the text", mean.text.f1),
            ("Mean F1 of the classifier", mean.classifier.f1),
            ("Mean AUROC", mean.auroc),
        ];
        for (name, estimate) in means.into_iter().chain(self.language.named()) {
            writeln!(out, "  {name:36}{estimate:#}")?;
        }
        self.shares().into_iter().try_for_each(|(name, Share { count, of, rate, .. })| {
            writeln!(out, "  {name:36}{rate:<#24}{count} of {of}")
        })
    }
}

impl fmt::Display for Split {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Test => "test set",
            Self::Valid => "validation set",
        })
    }
}

/// `{}` is the value, and `{:#}` adds the interval.
impl fmt::Display for Estimate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.value, self.interval.filter(|_| out.alternate())) {
            (None, _) => out.pad("-"),
            (Some(value), None) => out.pad(&format!("{value:.3}")),
            (Some(value), Some([low, high])) => {
                out.pad(&format!("{value:.3} ({low:.3} to {high:.3})"))
            }
        }
    }
}
