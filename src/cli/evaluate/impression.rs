//! `ctscribe evaluate impression`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::bail;
use itertools::Itertools;

use super::Judging;
use crate::dataset::Unusable;
use crate::eval::impressions::{Given, Pair, Results, Trial};
use crate::eval::{Scorers, short_name};
use crate::impression::{self, Row, Writer};
use crate::labeller::FINDINGS_COLUMNS;
use crate::table::Table;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A CSV of reports with their Impressions, as for `ctscribe impression`. A column named
    /// generated is what is judged; with no such column, file or model, the extracted statements are
    reports: PathBuf,
    /// Judge the Impressions in this CSV or JSON Lines file, such as `ctscribe impression` prints
    #[arg(long, value_name = "FILE")]
    generated: Option<PathBuf>,
    /// The column of generated Impressions, in that file or else in the reports' table
    #[arg(long, value_name = "NAME")]
    column: Option<String>,
    /// Judge what this model writes: a folder, or a hub's name
    #[arg(long, value_name = "MODEL", conflicts_with_all = ["generated", "column"])]
    model: Option<String>,
    /// Score what a report would hold: the extracted statements, where the guard refuses
    #[arg(long)]
    guarded: bool,
    /// Score the numbers and bullets of a list's items as words too, as the paper does
    #[arg(long)]
    as_written: bool,
    /// A folder for the page, the JSON and each report's values
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print JSON instead of tables
    #[arg(long)]
    json: bool,
    /// The seed that draws the resamples
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

pub fn run(args: Args, judging: &Judging) -> anyhow::Result<()> {
    let rows = impression::read_table(&args.reports)?;
    let table = Table::open(&args.reports, FINDINGS_COLUMNS)?;
    let given = match (&args.model, &args.generated) {
        (Some(_), _) => None,
        (_, Some(file)) => Some(Given::in_file(file, args.column.as_deref(), &rows)?),
        _ => Given::in_column(&table, args.column.as_deref())?,
    };
    let source = match (&args.model, &given) {
        (Some(model), _) => format!("the model {}", short_name(model)),
        (_, Some(Given { column, .. })) => {
            let file = args.generated.as_ref().unwrap_or(&args.reports);
            format!("the column {column} of {}", short_name(file))
        }
        _ => "the findings' abnormal statements".into(),
    };

    let (mut pairs, left_out) = pair(rows, given.as_ref());
    // Now, so that a folder which cannot be written costs no run.
    if let Some(out) = &args.out {
        Unusable::write_all(&left_out, &out.join("left-out.csv"))?;
    }
    if pairs.is_empty() {
        let last = left_out.last().map_or("it has no rows", |it| &it.reason);
        bail!("{} has no report to evaluate ({last})", args.reports.display());
    }
    let ids = pairs.iter().map(|it| it.row.id.as_str()).collect_vec();
    let readers =
        judging.ratings(&["id", table.header().get(table.first_column())], &ids)?.of(&ids);
    let scorers = Scorers::load(&judging.scorers, judging.options)?;
    if given.is_none() {
        let writer = args.model.map(|it| Writer::load(&it, judging.options)).transpose()?;
        generate(writer.as_ref(), &mut pairs)?;
    }

    let trial = Trial {
        data: short_name(&args.reports),
        source,
        guarded: args.guarded,
        as_written: args.as_written,
        seed: args.seed,
        left_out: left_out.len(),
    };
    let results = Results::new(trial, pairs, &scorers, &readers)?;
    let page = args.out.map(|out| results.write(&left_out, &out)).transpose()?;
    let mut stdout = io::stdout().lock();
    if args.json {
        return Ok(writeln!(stdout, "{}", serde_json::to_string(&results)?)?);
    }
    write!(stdout, "{results}")?;
    Ok(page.map_or(Ok(()), |page| writeln!(stdout, "\nWrote {}", page.display()))?)
}

/// The reports that can be evaluated, and the others.
fn pair(rows: Vec<Row>, given: Option<&Given>) -> (Vec<Pair>, Vec<Unusable>) {
    let pairs = rows.into_iter().enumerate().map(|(at, row)| {
        let lacks = |what| Unusable {
            id: row.id.clone(),
            reason: format!("line {} has no {what}", row.line),
        };
        let reference = row.impression.clone().filter(|it| it.contains(char::is_alphanumeric));
        let reference = reference.ok_or_else(|| lacks("Impression to compare with"))?;
        let generated = match given {
            Some(it) => it.texts[at].clone().ok_or_else(|| lacks("generated Impression"))?,
            None if row.case.findings.is_empty() => return Err(lacks("findings")),
            None => String::new(),
        };
        Ok(Pair { row, reference, generated })
    });
    pairs.partition_result()
}

/// Gives each pair the model's own words, or with no model the extracted statements.
fn generate(writer: Option<&Writer>, pairs: &mut [Pair]) -> anyhow::Result<()> {
    let rows = pairs.iter().map(|it| it.row.clone()).collect_vec();
    let mut pairs = pairs.iter_mut();
    impression::write_all(writer, &rows, |_, written| {
        let pair = pairs.next().expect("one for each row");
        pair.generated = written.origin.generated.unwrap_or(written.impression);
        Ok(())
    })
}
