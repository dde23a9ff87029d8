//! `ctscribe impression`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use itertools::Itertools;
use serde::Serialize;

use crate::impression::{self, Row, Writer, Written};
use crate::model::Options;
use crate::report::{Author, Why};
use crate::table;

const HEADER: [&str; 6] = ["id", "impression", "source", "why", "objection", "generated"];

#[derive(clap::Args)]
pub struct Args {
    /// A CSV table with a column named report_text, findings, Findings_EN or report. It may have
    /// columns named description, radiologist and indication
    reports: PathBuf,
    /// The model that writes; without one, the abnormal statements are listed
    #[arg(long, value_name = "DIR_OR_HUB_ID")]
    model: Option<String>,
    /// Print one line of JSON for each row, in place of CSV
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let rows = impression::read_table(&args.reports)?;
    if let count @ 1.. = rows.iter().filter(|row| row.impression.is_some()).count() {
        tracing::info!(
            "{count} of {} rows have an Impression already, which is not read",
            rows.len()
        );
    }
    let writer = args.model.map(|model| Writer::load(&model, args.options)).transpose()?;

    // Rust flushes standard output at each line's end.
    let mut out = io::stdout().lock();
    if !args.json {
        write_csv(&mut out, HEADER)?;
    }
    let mut counts = BTreeMap::new();
    impression::write_all(writer.as_ref(), &rows, |row, written| {
        let line = Line::new(row, &written);
        if line.why == Why::NoFindings {
            tracing::warn!("line {} has no findings, so its Impression is empty", row.line);
        }
        *counts.entry(line.why).or_insert(0) += 1;
        if args.json {
            return Ok(writeln!(out, "{}", serde_json::to_string(&line)?)?);
        }
        let [objection, generated] =
            [line.objection, line.generated].map(Option::unwrap_or_default);
        let (source, why) = (line.source.to_string(), line.why.to_string());
        write_csv(&mut out, [line.id, line.impression, &source, &why, objection, generated])
    })?;
    if writer.is_some() && !counts.is_empty() {
        let counts = counts.iter().map(|(why, count)| format!("{count} {why}")).join(", ");
        tracing::info!("of {} rows: {counts}", rows.len());
    }
    Ok(())
}

fn write_csv(out: impl Write, cells: [&str; HEADER.len()]) -> anyhow::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    csv.write_record(cells.map(table::inert))?;
    Ok(csv.flush()?)
}

/// One row in `--json`.
#[derive(Serialize)]
struct Line<'a> {
    id: &'a str,
    prompt: &'a str,
    generated: Option<&'a str>,
    impression: &'a str,
    source: Author,
    why: Why,
    objection: Option<&'a str>,
}

impl<'a> Line<'a> {
    fn new(row: &'a Row, Written { prompt, impression, origin, objection }: &'a Written) -> Self {
        Self {
            id: &row.id,
            prompt,
            generated: origin.generated.as_deref(),
            impression,
            source: origin.source,
            why: origin.why,
            objection: objection.as_deref(),
        }
    }
}
