//! `ctscribe status`.

use anyhow::ensure;
use chrono::{DateTime, Utc};
use indicatif::{DecimalBytes, HumanDuration};

use super::settings::Location;
use crate::db::{Backlog, Process, Queue, Status};
use crate::node::Database;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    location: Location,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    status: &'a Status,
    problems: &'a [String],
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let config = args.location.into_config()?;
    super::block_on(async {
        let status = Database::running(&config).await?.db.status().await?;
        let problems = status.problems();
        if args.json {
            println!("{}", serde_json::to_string(&Json { status: &status, problems: &problems })?);
        } else {
            show(&status);
            problems.iter().for_each(|problem| println!("Problem: {problem}"));
        }
        ensure!(problems.is_empty(), "the node needs attention");
        Ok(())
    })
}

fn show(Status { now, queue, processes, destinations }: &Status) {
    let since = |at: &DateTime<Utc>| HumanDuration((*now - at).to_std().unwrap_or_default());
    let clause = |text: Option<String>| text.map(|text| format!(", {text}")).unwrap_or_default();

    let Queue { receiving, analysing, waiting, oldest_open_at, set_aside, .. } = queue;
    let oldest = clause(oldest_open_at.map(|at| format!("the oldest for {}", since(&at))));
    println!(
        "Series: {receiving} receiving, {analysing} analysing, {waiting} waiting{oldest}; \
         {set_aside} set aside"
    );
    for process in processes {
        let Process { name, role, version, started_at, seen_at, .. } = process;
        let life = match process.is_alive {
            true => format!("up for {}", since(started_at)),
            false => format!("silent for {}", since(seen_at)),
        };
        let model = clause(process.model.as_ref().map(|model| format!("model {model}")));
        let free = clause(process.free_bytes.map(|it| format!("{} free", DecimalBytes(it as u64))));
        println!("Process {name}: role {role}, version {version}, {life}{model}{free}");
    }
    for Backlog { name, pending, failed, last_error, last_delivered_at, .. } in destinations {
        let last = clause(last_delivered_at.map(|at| format!("last delivery {} ago", since(&at))));
        let error = clause(last_error.as_ref().map(|error| format!("last error: {error}")));
        println!("Destination {name}: {pending} pending, {failed} failed{last}{error}");
    }
}
