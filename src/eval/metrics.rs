//! Every metric that gives each generated text a value of its own.

use std::time::Instant;

use itertools::Itertools;
use rayon::prelude::*;

use super::language::tokens::{tokens, words};
use super::language::{bleu, chrf, cider, fragments, meteor, rouge};

/// A generated text, and what it is compared with.
#[derive(Debug, Clone, Copy)]
pub struct Texts<'a> {
    /// What is judged.
    pub generated: &'a str,
    /// What a radiologist wrote. With no word in it, every metric is undefined.
    pub reference: &'a str,
    /// What the generated text sums up. It can be empty.
    pub findings: &'a str,
}

/// One metric of each of some texts.
#[derive(Debug, Clone, PartialEq)]
pub struct Metric {
    /// Its name in JSON and CSV.
    pub key: String,
    /// Its name for people.
    pub name: String,
    /// One for each text, where it is defined.
    pub values: Vec<Option<f64>>,
}

/// Metrics that are computed together.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    /// ROUGE-1, -2, -3, -L and -Lsum.
    Rouge,
    /// BLEU-4, smoothed.
    Bleu,
    /// METEOR without synonyms.
    Meteor,
    /// chrF of two orders.
    Chrf,
    /// CIDEr-D.
    Cider,
    /// How much is copied from the findings.
    Fragments,
}

impl Family {
    /// In the order of the tables.
    pub const ALL: [Self; 6] =
        [Self::Rouge, Self::Bleu, Self::Meteor, Self::Chrf, Self::Cider, Self::Fragments];

    /// Its metrics of these texts.
    pub fn measure(self, texts: &[Texts]) -> Vec<Metric> {
        let started = Instant::now();
        let values = self.values(&judged(texts));
        log_time(self.names()[0].0, started);
        let names = self.names().iter().map(|&(key, name)| (key.into(), name.into()));
        columns(names, texts, &values)
    }

    fn names(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Rouge => &[
                ("rouge_1", "ROUGE-1"),
                ("rouge_2", "ROUGE-2"),
                ("rouge_3", "ROUGE-3"),
                ("rouge_l", "ROUGE-L"),
                ("rouge_lsum", "ROUGE-Lsum"),
            ],
            Self::Bleu => &[("bleu", "BLEU")],
            Self::Meteor => &[("meteor", "METEOR (NLTK)")],
            Self::Chrf => &[("chrf", "chrF"), ("chrf_10", "chrF, runs of up to 10")],
            Self::Cider => &[("cider", "CIDEr")],
            Self::Fragments => &[
                ("compression", "Compression"),
                ("coverage", "Coverage"),
                ("density", "Density"),
                ("novel_1", "Novel words"),
                ("novel_2", "Novel bigrams"),
                ("novel_3", "Novel trigrams"),
            ],
        }
    }

    /// For each text, a value for each name.
    fn values(self, texts: &[Texts]) -> Vec<Vec<Option<f64>>> {
        let each = |score: fn(&Texts) -> Vec<Option<f64>>| texts.par_iter().map(score).collect();
        match self {
            Self::Rouge => each(|it| rouge::scores(it.generated, it.reference).map(Some).into()),
            Self::Bleu => each(|it| {
                let [generated, reference] = it.lowered();
                vec![Some(bleu::of_one(&tokens(&generated), &tokens(&reference)))]
            }),
            Self::Meteor => each(|it| {
                let [generated, reference] = it.lowered();
                vec![Some(meteor::score(&words(&generated), &words(&reference)))]
            }),
            Self::Chrf => each(|it| chrf::scores(it.generated, it.reference).map(Some).into()),
            Self::Cider => {
                let texts: Vec<_> = texts.par_iter().map(Texts::lowered).collect();
                let pairs: Vec<_> = texts.par_iter().map(|[a, b]| [words(a), words(b)]).collect();
                cider::scores(&pairs).into_iter().map(|it| vec![Some(it)]).collect()
            }
            Self::Fragments => each(|it| {
                let [summary, source] = [it.generated, it.findings].map(str::to_lowercase);
                let (summary, source) = (tokens(&summary), tokens(&source));
                let statistics = fragments::statistics(&summary, &source).map(Some);
                let novelty = [1, 2, 3].map(|length| fragments::novelty(&summary, &source, length));
                let values = statistics.into_iter().chain(novelty);
                values.map(|value| value.filter(|_| !source.is_empty())).collect()
            }),
        }
    }
}

impl Texts<'_> {
    /// Whether there is anything to compare with.
    pub fn has_reference(&self) -> bool {
        self.reference.contains(char::is_alphanumeric)
    }

    fn lowered(&self) -> [String; 2] {
        [self.generated, self.reference].map(str::to_lowercase)
    }
}

/// The texts that metrics are defined for.
pub(super) fn judged<'a>(texts: &[Texts<'a>]) -> Vec<Texts<'a>> {
    texts.iter().copied().filter(Texts::has_reference).collect()
}

/// Takes each metric's key and name, and their values for each of the texts that are judged.
pub(super) fn columns(
    names: impl IntoIterator<Item = (String, String)>,
    texts: &[Texts],
    values: &[Vec<Option<f64>>],
) -> Vec<Metric> {
    let column = |(at, (key, name))| {
        let mut values = values.iter().map(|row| row[at]);
        let values = texts.iter().map(|it| if it.has_reference() { values.next()? } else { None });
        Metric { key, name, values: values.collect() }
    };
    names.into_iter().enumerate().map(column).collect_vec()
}

/// `tests/python/bench_metrics.py` reads these lines.
pub(super) fn log_time(metric: &str, started: Instant) {
    tracing::debug!(metric, seconds = started.elapsed().as_secs_f64(), "measured");
}
