//! Everything that is measured of generated Impressions.

use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use crate::eval::bootstrap::Bootstrap;
use crate::eval::deauville::{self, Agreement};
use crate::eval::summary::as_map;
use crate::eval::{Family, Metric, Reader, Scorers, Summary, Texts};
use crate::impression::{self, Fault, Row};
use crate::model::{FEW_PATIENTS, Share};

/// A report with two Impressions.
#[derive(Debug, Clone)]
pub struct Pair {
    /// The report.
    pub row: Row,
    /// The radiologist's.
    pub reference: String,
    /// The one that is judged.
    pub generated: String,
}

/// What is evaluated, and how.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Trial {
    /// The last part of the table's path.
    pub data: String,
    /// Where the generated Impressions are from.
    pub source: String,
    /// Whether one that the guard refuses is scored as the list that replaces it.
    pub guarded: bool,
    /// Whether the numbers and bullets of a list's items are scored as words.
    pub as_written: bool,
    /// What draws the resamples.
    pub seed: u64,
    /// How many rows lack an Impression or the findings to write one from.
    pub left_out: usize,
}

/// Everything that is measured of generated Impressions.
#[derive(Debug, Clone, Serialize)]
pub struct Results {
    /// What was evaluated.
    pub trial: Trial,
    /// How many reports were.
    pub reports: usize,
    /// How many patients those are of. A report that names none counts as one.
    pub patients: usize,
    /// What a reader must know before the figures.
    pub cautions: Vec<String>,
    /// The metrics' means.
    #[serde(flatten)]
    pub summary: Summary,
    /// Of the reports that have findings.
    pub guard: Guard,
    /// It is `None` if no Impression gives a Deauville score.
    pub deauville: Option<Agreement>,
    #[serde(skip)]
    pub(super) rows: Vec<Judged>,
    #[serde(skip)]
    pub(super) metrics: Vec<Metric>,
}

/// What the guard makes of the Impressions.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Guard {
    /// The generated ones that pass.
    pub generated: Share,
    /// The radiologists' own that would, which is what a model that wrote just like them reaches.
    pub reference: Share,
    /// How many generated ones each fault stopped.
    #[serde(serialize_with = "as_map")]
    pub faults: Vec<(Fault, usize)>,
}

/// A pair, and what is read in it. Each array is of the reference, then the generated.
#[derive(Debug, Clone)]
pub(super) struct Judged {
    pub pair: Pair,
    scored: [String; 2],
    pub verdicts: Option<[Result<(), Fault>; 2]>,
    pub deauville: [Option<u8>; 2],
}

impl Judged {
    fn new(mut pair: Pair, trial: &Trial) -> Self {
        let case = &pair.row.case;
        let verdict = |text: &String| impression::check(case, text).map_err(|it| it.fault);
        let verdicts =
            (!case.findings.is_empty()).then(|| [&pair.reference, &pair.generated].map(verdict));
        if trial.guarded && matches!(verdicts, Some([_, Err(_)])) {
            pair.generated = impression::extract(&case.findings);
        }
        let deauville = [&pair.reference, &pair.generated].map(|text| deauville::score(text));
        // Numbers would match by themselves. Each item has a line, and so ends a sentence.
        let scored = [&pair.reference, &pair.generated].map(|text| {
            if trial.as_written { text.clone() } else { impression::items(text).join("\n") }
        });
        Self { pair, scored, verdicts, deauville }
    }

    fn texts(&self) -> Texts<'_> {
        let [reference, generated] = &self.scored;
        Texts { generated, reference, findings: &self.pair.row.case.findings }
    }
}

impl Results {
    /// Measures the pairs. The same pairs and seed give the same results.
    pub fn new(
        trial: Trial,
        pairs: Vec<Pair>,
        scorers: &Scorers,
        readers: &[Reader],
    ) -> anyhow::Result<Self> {
        let patient = |Pair { row, .. }: &Pair| match &row.patient {
            Some(patient) => format!("patient {patient}"),
            None => format!("line {}", row.line),
        };
        let patients = pairs.iter().map(patient).collect_vec();
        let bootstrap =
            Bootstrap::new(&patients.iter().map(String::as_str).collect_vec(), trial.seed);
        let patients = patients.iter().unique().count();

        let rows: Vec<_> = pairs.into_par_iter().map(|pair| Judged::new(pair, &trial)).collect();
        let texts = rows.iter().map(Judged::texts).collect_vec();
        let mut metrics = Family::ALL.iter().flat_map(|it| it.measure(&texts)).collect_vec();
        metrics.extend(scorers.measure(&texts)?);

        let passes = |at: usize| {
            bootstrap.share(rows.iter().map(|it| it.verdicts.iter().map(move |it| it[at].is_ok())))
        };
        let faults = rows.iter().filter_map(|it| it.verdicts?[1].err()).counts();
        let faults = faults.into_iter().sorted().collect();
        Ok(Self {
            reports: rows.len(),
            patients,
            cautions: cautions(&rows, patients),
            summary: Summary::new(&metrics, readers, &bootstrap),
            guard: Guard { generated: passes(1), reference: passes(0), faults },
            deauville: Agreement::new(
                &rows.iter().map(|it| it.deauville).collect_vec(),
                &bootstrap,
            ),
            trial,
            rows,
            metrics,
        })
    }
}

impl Guard {
    /// Each share with its name.
    pub fn named(&self) -> [(&'static str, Share); 2] {
        [
            ("Guard passes the generated", self.generated),
            ("Guard passes the reference", self.reference),
        ]
    }
}

fn cautions(rows: &[Judged], patients: usize) -> Vec<String> {
    let count = |applies: fn(&Judged) -> bool| rows.iter().filter(|it| applies(it)).count();
    let counted = [
        (count(|it| it.pair.generated.trim().is_empty()), "the generated Impression is empty."),
        (
            count(|it| {
                let is_compared = it.deauville.iter().all(Option::is_some);
                is_compared && deauville::score(&it.pair.row.case.findings).is_some()
            }),
            "the findings give a Deauville score already, which flatters the agreement.",
        ),
    ];
    let counted = counted.into_iter().filter(|it| it.0 > 0);
    let counted = counted.map(|(count, what)| format!("In {count} of {}, {what}", rows.len()));
    let few = "With so few patients, the intervals are too narrow.";
    counted.chain((patients < FEW_PATIENTS).then(|| few.into())).collect()
}
