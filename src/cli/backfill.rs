//! `ctscribe backfill`.

use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use chrono::{Days, Local, NaiveDate};
use clap::ArgGroup;
use itertools::Itertools;

use super::settings::{Location, user};
use crate::backfill::{Backfill, Outcome, Query, Study};
use crate::causes::Causes;
use crate::config::Config;
use crate::dates;
use crate::deliver::{Address, Destination, Route};
use crate::dimse::{AeTitle, Link};
use crate::node::Database;

type Span = RangeInclusive<NaiveDate>;

#[derive(clap::Args)]
#[command(group(ArgGroup::new("which").required(true).args(["date", "from", "accession"])))]
pub struct Args {
    /// A day, a month or a range, as in 2026-03-14, yesterday, 2026-03 or 2026-03-01..2026-03-14
    #[arg(long, value_parser = span)]
    date: Option<Span>,
    /// The first day
    #[arg(long, alias = "since", value_name = "DATE", value_parser = span)]
    from: Option<Span>,
    /// The last day [default: today]
    #[arg(long, alias = "until", value_name = "DATE", value_parser = span)]
    #[arg(conflicts_with_all = ["date", "accession"])]
    to: Option<Span>,
    /// Accession numbers
    #[arg(long, value_name = "NUMBER", num_args = 1.., value_delimiter = ',', value_parser = accession)]
    accession: Vec<String>,
    /// Only studies whose description holds this text, in any letter case
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Show what would be fetched, and fetch nothing
    #[arg(long)]
    dry_run: bool,
    /// The archive to ask: a destination's name, or an address [default: the one destination]
    #[arg(long, value_name = "NAME|AE@HOST:PORT", env = "CTSCRIBE_PACS")]
    pacs: Option<String>,
    /// The node's title, which the archive sends to [default: CTSCRIBE]
    #[arg(long, value_name = "TITLE", env = "CTSCRIBE_AE_TITLE")]
    ae_title: Option<AeTitle>,
    #[command(flatten)]
    location: Location,
}

fn span(text: &str) -> Result<Span, String> {
    dates::days(text, Local::now().date_naive())
}

fn accession(text: &str) -> Result<String, &'static str> {
    let number = text.trim();
    match number.is_empty() || number.contains(['*', '?', '\\']) {
        true => Err("an accession number is not empty, and has no *, ? or backslash"),
        false => Ok(number.into()),
    }
}

impl Args {
    fn queries(&self) -> anyhow::Result<Vec<Query>> {
        let today = Local::now().date_naive();
        let (first, last) = match (&self.date, &self.from) {
            (Some(days), _) => (*days.start(), *days.end()),
            (_, Some(from)) => (*from.start(), self.to.as_ref().map_or(today, |to| *to.end())),
            _ => {
                return Ok(self.accession.iter().unique().cloned().map(Query::Accession).collect());
            }
        };
        // The scanners may be a time zone ahead.
        let latest = today + Days::new(1);
        ensure!(first <= latest, "{first} is in the future");
        ensure!(first <= last, "the first day, {first}, is after the last, {last}");
        Ok(first.iter_days().take_while(|day| *day <= last.min(latest)).map(Query::Day).collect())
    }
}

fn link(config: &Config, pacs: Option<&str>) -> anyhow::Result<Link> {
    let archives =
        || config.destinations.iter().filter(|(_, it)| matches!(it.address, Address::Dimse(_)));
    let choose = || {
        let names = archives().map(|(name, _)| format!("{name} or ")).join("");
        anyhow!("name the archive with --pacs, as {names}AE@HOST:PORT")
    };
    let destination = match pacs {
        None => archives().exactly_one().map_err(|_| choose())?.1.clone(),
        Some(name) if config.destinations.contains_key(name) => config.destinations[name].clone(),
        Some(text) if !text.contains('@') => return Err(choose()),
        Some(text) => {
            let address: Address = text.parse().map_err(anyhow::Error::msg)?;
            // A destination's address keeps its TLS.
            let known = archives().find(|(_, it)| it.address == address);
            known.map_or_else(|| Destination::from(address), |(_, it)| it.clone())
        }
    };
    let timeout = Duration::from_secs(config.timeout_seconds.get().into());
    match destination.route(&config.ae_title, timeout)? {
        Route::Dimse(link) => Ok(link),
        Route::Web(_) => bail!("a backfill needs C-FIND and C-MOVE, and not a DICOMweb URL"),
    }
}

/// The database of a node that takes images.
async fn receiving(config: &Config) -> anyhow::Result<Database> {
    let database = Database::running(config).await?;
    let processes = database.db.status().await?.processes;
    ensure!(
        processes.iter().any(|it| it.is_alive && it.role != "worker"),
        "no receiver is running"
    );
    Ok(database)
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let queries = args.queries()?;
    let Args { location, ae_title, pacs, description, dry_run, .. } = args;
    let file = location.into_config()?;
    let config = Config { ae_title: ae_title.unwrap_or(file.ae_title), ..file };
    let link = link(&config, pacs.as_deref())?;
    super::block_on(async {
        let database = match receiving(&config).await {
            Err(error) if dry_run => {
                tracing::warn!("what the node has is not skipped: {}", Causes(error.as_ref()));
                None
            }
            database => {
                Some(database.context("start the node first, so that it takes the images")?)
            }
        };
        let db = database.as_ref().map(|it| it.db.clone());
        let description = description.unwrap_or_default();
        let backfill = Backfill { link, description, db, dry_run, by: user() };
        let mut unmatched =
            queries.iter().filter(|it| matches!(it, Query::Accession(_))).collect_vec();
        let (mut found, mut held, mut failed) = (0, 0, 0);
        let tell = |query: &Query, study: &Study, outcome: Outcome| {
            println!("{}: {outcome}", name(study));
            unmatched.retain(|it| *it != query);
            found += 1;
            held += usize::from(outcome == Outcome::Held);
            failed += usize::from(matches!(outcome, Outcome::Failed(_)));
        };
        backfill.run(&queries, tell).await?;
        for query in &unmatched {
            if let Query::Accession(number) = query {
                println!("{number}: PACS has no CT study that matches");
            }
        }
        let (taken, verb) = (found - held - failed, if dry_run { "to fetch" } else { "fetched" });
        println!("CT studies: {found} found, {taken} {verb}, {held} skipped, {failed} failed.");
        ensure!(failed == 0, "not every study came. Run the same command again for the rest");
        ensure!(unmatched.is_empty(), "not every accession number was found");
        Ok(())
    })
}

fn name(Study { date, accession, description, .. }: &Study) -> String {
    let date = date.map(|date| date.to_string()).unwrap_or_default();
    let name = [&date, accession, description].into_iter().filter(|it| !it.is_empty()).join("  ");
    // The archive's text must not drive the terminal.
    name.replace(char::is_control, " ")
}
