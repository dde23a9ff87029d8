//! The report's sentences. The SR, the picture, the PDF and the plain text all show these.

use itertools::Itertools;

use super::{Author, Report, wording};
use crate::lungs::Measurements;
use crate::series::Facts;

/// Stands in every object, because some viewers do not show an SR's Preliminary flag.
pub const DRAFT_NOTICE: &str = "AI draft, not reviewed";
/// The first line of every document.
pub const TITLE: &str = "Chest CT: AI draft, not reviewed";

/// The most characters quoted from one attribute of the source.
const MAX_QUOTED_CHARS: usize = 1024;
const UNCOVERED: &str = "mass, pneumothorax, pulmonary embolism, fracture, the upper abdomen";

/// A section of the narrative.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Heading {
    /// Why the study was ordered.
    Indications,
    /// What was read, by what, and what was not assessed.
    Procedure,
    /// The findings and the measurements.
    Findings,
    /// The conclusion.
    Impressions,
}

impl Heading {
    /// Its name in PS3.16 CID 7001.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Indications => "Indications for Procedure",
            Self::Procedure => "Current Procedure Descriptions",
            Self::Findings => "Findings",
            Self::Impressions => "Impressions",
        }
    }
}

/// A report in words. No line holds a control character.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Narrative {
    /// The reason for the study, if the images give one.
    pub indication: Option<String>,
    /// The series used, the author, and what was not assessed.
    pub procedure: Vec<String>,
    /// A sentence for each positive finding.
    pub findings: Vec<String>,
    /// The list of the other findings that were assessed.
    pub not_flagged: Option<String>,
    /// The lung measurements.
    pub measurements: Vec<String>,
    /// The lines of the Impression.
    pub impression: Vec<String>,
}

impl Narrative {
    /// Words a report for a medium that `can_show` only some text. Text from the source is quoted whole
    /// or not at all, since a sentence with characters missing can mean its opposite.
    pub fn new(report: &Report, can_show: impl Fn(&str) -> bool) -> Self {
        let quote = |text: &str| {
            let text = shortened(one_line(text));
            (!text.contains(char::REPLACEMENT_CHARACTER) && can_show(&text)).then_some(text)
        };
        let indication = quote(&report.facts.indication)
            .unwrap_or_else(|| "The indication cannot be shown here; see the order.".to_owned());
        Self {
            indication: Some(indication).filter(|_| !one_line(&report.facts.indication).is_empty()),
            procedure: vec![series(&report.facts, quote), author(report), limits(report)],
            findings: report.positive_sentences(),
            not_flagged: not_flagged(report),
            measurements: measurements(&report.measurements),
            impression: report.impression.lines().map(one_line).collect(),
        }
    }

    /// Says that an earlier draft is superseded, for viewers that do not show the reference to it.
    pub fn mention_predecessor(&mut self) {
        self.procedure.insert(0, "This draft replaces an earlier one.".to_owned());
    }

    /// The sections that have lines, in the order of a written report.
    pub fn into_sections(self) -> Vec<(Heading, Vec<String>)> {
        let mut sections = vec![
            (Heading::Indications, Vec::from_iter(self.indication)),
            (Heading::Procedure, self.procedure),
            (
                Heading::Findings,
                [self.findings, Vec::from_iter(self.not_flagged), self.measurements].concat(),
            ),
            (Heading::Impressions, self.impression),
        ];
        sections.retain(|(_, lines)| !lines.is_empty());
        sections
    }
}

fn series(facts: &Facts, quote: impl Fn(&str) -> Option<String>) -> String {
    let quote = |text| quote(text).filter(|text| !text.is_empty());
    let name = [
        Some(if facts.phantom { "Synthetic phantom, series" } else { "Series" }.to_owned()),
        facts.number.map(|number| number.to_string()),
        quote(&facts.description).map(|description| format!("\"{description}\"")),
    ];
    let technique = [
        Some(format!(
            "{} slices of {} mm",
            facts.slices,
            (facts.slice_thickness_mm * 1e3).round() / 1e3
        )),
        quote(&facts.kernel).map(|kernel| format!("kernel {kernel}")),
        Some(if facts.contrast { "contrast recorded" } else { "no contrast recorded" }.to_owned()),
    ];
    format!("{}: {}.", name.iter().flatten().join(" "), technique.iter().flatten().join(", "))
}

fn author(report: &Report) -> String {
    let model = report
        .model
        .as_ref()
        .map(|model| format!(" with the model {} ({})", model.name, model.version));
    let impression = match report.impression_origin.source {
        Author::Model => " A language model generated the Impression from the findings.",
        Author::List => "",
    };
    one_line(&format!(
        "Written by ctscribe {}{}.{impression} No physician has reviewed it.",
        env!("CARGO_PKG_VERSION"),
        model.unwrap_or_default()
    ))
}

fn limits(report: &Report) -> String {
    match report.findings.len() {
        0 => {
            format!("Not assessed: {UNCOVERED} or any other finding. Only the lungs were measured.")
        }
        count => format!(
            "Not assessed: {UNCOVERED} or anything else outside the model's {count} findings."
        ),
    }
}

/// A score under its threshold does not prove absence, so the report says no more than this.
fn not_flagged(report: &Report) -> Option<String> {
    let labels = wording::by_urgency(&report.findings, false).map(|it| it.label).join(", ");
    (!labels.is_empty()).then(|| format!("Not flagged by the model: {}.", labels.to_lowercase()))
}

fn measurements(lungs: &Measurements) -> Vec<String> {
    vec![
        format!(
            "Aerated lung volume: {:.0} ml (right {:.0} ml, left {:.0} ml).",
            lungs.lung_volume_ml, lungs.right_lung_volume_ml, lungs.left_lung_volume_ml
        ),
        format!(
            "Lung density after a 1 mm in-plane Gaussian filter: mean {:.0} HU, Perc15 {:.0} HU, LAA-950 {:.1}%.",
            lungs.mean_hu, lungs.perc15_hu, lungs.laa950_percent
        ),
    ]
}

/// Text with nothing in it that could start a line, steer a terminal or reorder what follows.
pub(crate) fn one_line(text: &str) -> String {
    let is_bidi_control = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_gap = |c: char| c.is_whitespace() || c.is_control() || is_bidi_control(c);
    text.split(is_gap).filter(|word| !word.is_empty()).join(" ")
}

fn shortened(text: String) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{} [cut short]", &text[..end]),
        None => text,
    }
}

/// Lays out a title and its headed sections for a terminal.
pub(crate) fn plain_text(
    title: &str,
    sections: impl IntoIterator<Item = (String, Vec<String>)>,
) -> String {
    let sections =
        sections.into_iter().map(|(heading, lines)| format!("{heading}\n  {}", lines.join("\n  ")));
    std::iter::once(title.to_owned()).chain(sections).join("\n\n")
}
