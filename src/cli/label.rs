//! `ctscribe label`.

use std::io;
use std::path::PathBuf;

use itertools::Itertools;
use rayon::prelude::*;

use crate::label::Label;
use crate::labeller::{self, FINDINGS_COLUMNS, IMPRESSION_COLUMNS};
use crate::table::{self, Table};

#[derive(clap::Args)]
pub struct Args {
    /// A CSV table with a column named report_text, findings or Findings_EN. A column named
    /// impression, impressions or Impressions_EN is read with it
    reports: PathBuf,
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
    let labels: Vec<_> = texts.par_iter().map(|text| labeller::labels(text)).collect();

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
