//! `ctscribe label`.

use std::io;
use std::path::PathBuf;

use itertools::Itertools;
use rayon::prelude::*;

use crate::label::Label;
use crate::labeller::trained::{Scored, Trained};
use crate::labeller::{self, FINDINGS_COLUMNS, IMPRESSION_COLUMNS};
use crate::model::Options;
use crate::table::{self, Table};

#[derive(clap::Args)]
pub struct Args {
    /// A CSV table with a column named report_text, findings, Findings_EN or report. A column named
    /// impression, impressions or Impressions_EN is read with it
    reports: PathBuf,
    /// A trained RoBERTa labeller to use instead of the rules: a folder of config.json,
    /// tokenizer.json and RadBertClassifier.pth
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let table = Table::open(&args.reports, FINDINGS_COLUMNS)?;
    let columns = [Some(table.column(FINDINGS_COLUMNS)?), table.find(IMPRESSION_COLUMNS)?];
    let mut texts = Vec::new();
    for row in table.rows() {
        let [findings, impression] = columns.map(|it| it.map_or("", |column| row.get(column)));
        let text = labeller::whole_report(findings, impression);
        if text.is_empty() {
            tracing::warn!("line {} has no report, so its labels are all 0", row.line);
        }
        texts.push(text);
    }
    let labels = match args.model {
        None => texts.par_iter().map(|text| labeller::labels(text)).collect(),
        Some(folder) => by_model(&Trained::load(&folder, args.options)?, &texts)?,
    };

    let id = table.first_column();
    let mut out = csv::Writer::from_writer(io::stdout().lock());
    out.write_field(table::inert(table.header().get(id)))?;
    out.write_record(Label::ALL.map(Label::name))?;
    for (row, labels) in table.rows().iter().zip_eq(labels) {
        out.write_field(table::inert(row.get(id)))?;
        out.write_record(labels.map(|present| if present { "1" } else { "0" }))?;
    }
    Ok(out.flush()?)
}

fn by_model(model: &Trained, texts: &[String]) -> anyhow::Result<Vec<[bool; 18]>> {
    let scored = texts.iter().map(|text| (!text.is_empty()).then(|| model.score(text)).transpose());
    let scored: Vec<_> = scored.try_collect()?;
    let cut = scored.iter().flatten().filter(|it| it.is_cut).count();
    if cut > 0 {
        tracing::warn!("the model had no room for the end of {cut} of {} reports", texts.len());
    }
    Ok(scored.iter().map(|it| it.as_ref().map_or([false; 18], Scored::labels)).collect())
}
