//! A site's reports as prompts and Impressions, split by patient.

use std::path::Path;

use anyhow::ensure;
use itertools::Itertools;
use rayon::prelude::*;

use crate::dataset::Split;
use crate::impression::{self, Case, Row, Tokens};
use crate::seq2seq::Vocabulary;

/// What the model reads, and what it should write.
#[derive(serde::Serialize)]
pub struct Example {
    pub prompt: String,
    pub impression: String,
}

pub struct Reports {
    pub tokens: Tokens,
    pub train: Vec<Row>,
    pub valid: Vec<Row>,
    /// Those that neither train nor validate.
    pub test: Vec<Row>,
}

impl Reports {
    /// Keeps one of each report that has both findings and an Impression.
    pub fn read(path: &Path, min_reports: usize, seed: u64) -> anyhow::Result<Self> {
        let rows = impression::read_table(path)?;
        let all = rows.len();
        let whole =
            rows.into_iter().filter(|it| it.impression.is_some() && !it.case.findings.is_empty());
        let distinct = whole.unique_by(|it| (it.case.whole_prompt(), it.impression.clone()));
        let (mut train, mut valid, mut test) = (Vec::new(), Vec::new(), Vec::new());
        for row in distinct {
            match Split::of(row.patient.as_ref().unwrap_or(&row.case.findings), seed) {
                Split::Train => train.push(row),
                Split::Valid => valid.push(row),
                Split::Test => test.push(row),
            }
        }
        let usable = train.len() + valid.len() + test.len();
        ensure!(
            !train.is_empty() && !valid.is_empty(),
            "{} has {usable} distinct reports with both findings and an Impression, which is too \
             few. An Impression is in a column named impression, or under that heading in the text",
            path.display()
        );
        tracing::info!(
            "{} reports train, {} validate and {} are set aside; {} are repeats or lack a part",
            train.len(),
            valid.len(),
            test.len(),
            all - usable
        );
        let tokens = Tokens::assign(train.iter().map(|it| &*it.case.radiologist), min_reports);
        tracing::info!("{} radiologists have a token of their own", tokens.radiologists.len());
        Ok(Self { tokens, train, valid, test })
    }

    pub fn examples(&self, rows: &[Row], vocabulary: &Vocabulary) -> anyhow::Result<Vec<Example>> {
        let example = |row: &Row| {
            let radiologist = self.tokens.of(&row.case.radiologist).to_owned();
            let prompt =
                Case { radiologist, ..row.case.clone() }.prompt(|it| vocabulary.fits(it))?;
            let impression = impression::numbered(row.impression.as_deref().unwrap_or_default());
            Ok(Example { prompt, impression })
        };
        rows.par_iter().map(example).collect()
    }
}
