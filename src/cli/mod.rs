//! Arguments and wiring. One file per command.

mod abandon;
mod admin;
mod audit;
mod backfill;
mod check;
mod convert;
mod db;
mod demo;
mod evaluate;
mod impression;
mod label;
mod model;
mod phantom;
mod report;
mod rerun;
mod serve;
mod settings;
mod status;
mod train;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::EnvFilter;

use crate::causes::Causes;

/// A DICOM node that drafts chest CT reports
#[derive(Parser)]
#[command(name = "ctscribe", version)]
enum Command {
    /// Push a scan through a node to a PACS on this machine, and show the report
    Demo(demo::Args),
    /// Run the node
    Serve(serve::Args),
    /// Try the configuration, database, spool, models and destinations, and say what to fix
    Check(serve::Args),
    /// Fetch earlier studies from PACS into the running node, by date or accession number
    Backfill(backfill::Args),
    /// Report on DICOM folders, DICOM files or NIfTI files, with no database
    Report(report::Args),
    /// Write the rebuilt volume of one series as NIfTI, in HU
    Convert(convert::Args),
    /// Find the 18 labels in a table of reports, and print them as CSV
    Label(label::Args),
    /// Write the Impression of each report in a table
    Impression(impression::Args),
    /// Measure a model on a data set, or Impressions against the radiologists' own
    Evaluate(evaluate::Args),
    /// Import and inspect model bundles
    Model(model::Args),
    /// Train a model, from scans and reports to a bundle
    Train(train::Args),
    /// Write a generated chest scan as DICOM
    Phantom(phantom::Args),
    /// Show the queue, the processes and the destinations; fails if any needs attention
    Status(status::Args),
    /// Have series analysed and reported again
    Rerun(rerun::Args),
    /// Give up what is owed to a destination that has been removed or renamed
    Abandon(abandon::Args),
    /// Manage who may use the admin page and its API
    #[command(subcommand)]
    Admin(admin::Action),
    /// Check the audit
    Audit(audit::Args),
    /// Reach the node's database
    Db(db::Args),
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let command = Command::parse();
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "ctscribe=info".into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .init();
    let result = match command {
        Command::Demo(args) => demo::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Check(args) => check::run(args),
        Command::Backfill(args) => backfill::run(args),
        Command::Report(args) => report::run(args),
        Command::Convert(args) => convert::run(args),
        Command::Label(args) => label::run(args),
        Command::Impression(args) => impression::run(args),
        Command::Evaluate(args) => evaluate::run(args),
        Command::Model(args) => model::run(args),
        Command::Train(args) => train::run(args),
        Command::Phantom(args) => phantom::run(args),
        Command::Status(args) => status::run(args),
        Command::Rerun(args) => rerun::run(args),
        Command::Abandon(args) => abandon::run(args),
        Command::Admin(action) => admin::run(action),
        Command::Audit(args) => audit::run(args),
        Command::Db(args) => db::run(args),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", Causes(error.as_ref()));
            ExitCode::FAILURE
        }
    }
}

/// Runs async work. An analysis that outlasts it is not waited for: its job is queued again.
fn block_on(work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    // Each thread keeps a heap of its own, and under steady load none is ever idle long enough to
    // end. So without a low limit, every burst would leave the node larger.
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.max_blocking_threads(32).enable_all().build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}
