//! The metrics that need a model of their own. None is loaded unless the user names it.

mod bart_score;
mod bert_score;

use std::path::Path;
use std::time::Instant;

use anyhow::Context;
use itertools::Itertools;

use self::bert_score::BertScore;
use super::metrics::{self, Metric, Texts};
use crate::model::Options;
use crate::progress;
use crate::seq2seq::Seq2Seq;

/// How many texts are scored between two steps of the progress bar.
const BATCH: usize = 32;

/// Which models score the texts.
#[derive(Debug, Default, clap::Args)]
pub struct ScorerChoice {
    /// Add BERTScore by this RoBERTa: a folder, or a hub's name such as FacebookAI/roberta-large
    #[arg(long, value_name = "MODEL")]
    pub bertscore: Option<String>,
    /// The layer that BERTScore compares [default: bert-score's for that model]
    #[arg(long, value_name = "N", requires = "bertscore")]
    pub bertscore_layer: Option<usize>,
    /// Add BARTScore by this BART, PEGASUS or T5: a folder, or a hub's name such as
    /// facebook/bart-large-cnn. Repeat it for several
    #[arg(long, value_name = "MODEL")]
    pub bartscore: Vec<String>,
}

/// The models that score texts, each with its metric's key and name.
#[derive(Default)]
pub struct Scorers(Vec<(String, String, Scorer)>);

enum Scorer {
    Bert(Box<BertScore>),
    Bart(Box<Seq2Seq>),
}

impl Scorers {
    /// Loads the chosen ones, and downloads those that are a hub's.
    pub fn load(choice: &ScorerChoice, options: Options) -> anyhow::Result<Self> {
        let mut scorers = Vec::new();
        if let Some(model) = &choice.bertscore {
            let scorer = BertScore::load(model, choice.bertscore_layer, options)
                .with_context(|| format!("cannot load {model} for BERTScore"))?;
            let name = format!("BERTScore, {} layer {}", short_name(model), scorer.layer);
            scorers.push(("bertscore".into(), name, Scorer::Bert(scorer.into())));
        }
        for (model, number) in choice.bartscore.iter().zip(1..) {
            let scorer = Seq2Seq::load(model, options).context("cannot compute BARTScore")?;
            let key = if number == 1 { "bartscore".into() } else { format!("bartscore_{number}") };
            let name = format!("BARTScore, {}", short_name(model));
            scorers.push((key, name, Scorer::Bart(scorer.into())));
        }
        Ok(Self(scorers))
    }

    /// Each scorer's F-score, precision and recall.
    pub fn measure(&self, texts: &[Texts]) -> anyhow::Result<Vec<Metric>> {
        // As in the paper. How a text was wrapped says nothing.
        let pair = |it: &Texts| [it.generated, it.reference].map(|it| it.replace('\n', " "));
        let judged = metrics::judged(texts).iter().map(pair).collect_vec();
        let mut all = Vec::new();
        for (key, name, scorer) in &self.0 {
            let (started, bar) = (Instant::now(), progress::bar(name, judged.len()));
            let mut values = Vec::new();
            for batch in judged.chunks(BATCH) {
                let scores = match scorer {
                    Scorer::Bert(model) => model.scores(batch),
                    Scorer::Bart(model) => bart_score::scores(model, batch),
                };
                let scores = scores.with_context(|| format!("cannot compute {name}"))?;
                values.extend(scores.into_iter().map(with_f_score));
                bar.inc(batch.len() as u64);
            }
            metrics::log_time(key, started);
            let parts =
                ["precision", "recall"].map(|it| (format!("{key}_{it}"), format!("Its {it}")));
            let names = [(key.clone(), name.clone())].into_iter().chain(parts);
            all.extend(metrics::columns(names, texts, &values));
        }
        Ok(all)
    }
}

/// The paper takes the harmonic mean of BARTScore's too, although they are logarithms.
fn with_f_score([precision, recall]: [f64; 2]) -> Vec<Option<f64>> {
    let f_score = Some(2.0 * precision * recall / (precision + recall)).filter(|it| it.is_finite());
    [f_score.unwrap_or(0.0), precision, recall].into_iter().map(Some).collect_vec()
}

/// The last part of a path or of a hub's name. Results are passed on, and paths are private.
pub fn short_name(name: impl AsRef<Path>) -> String {
    let path = name.as_ref().canonicalize().unwrap_or_else(|_| name.as_ref().into());
    path.file_name().unwrap_or_default().display().to_string()
}
