//! Arguments and wiring. One file per command.

mod convert;
mod db;
mod demo;
mod model;
mod phantom;
mod report;
mod serve;

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::EnvFilter;

use crate::model::{Model, Options};

/// A DICOM node that drafts chest CT reports
#[derive(Parser)]
#[command(name = "ctscribe", version)]
enum Command {
    /// Push a scan through a node to a PACS on this machine, and show the report
    Demo(demo::Args),
    /// Run the node
    Serve(serve::Args),
    /// Report on DICOM folders, DICOM files or NIfTI files, with no database
    Report(report::Args),
    /// Write the rebuilt volume of one series as NIfTI, in HU
    Convert(convert::Args),
    /// Import and inspect model bundles
    Model(model::Args),
    /// Write a generated chest scan as DICOM
    Phantom(phantom::Args),
    /// Reach the node's database
    Db(db::Args),
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let command = Command::parse();
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "error,ctscribe=info".into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .init();
    let result = match command {
        Command::Demo(args) => demo::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Report(args) => report::run(args),
        Command::Convert(args) => convert::run(args),
        Command::Model(args) => model::run(args),
        Command::Phantom(args) => phantom::run(args),
        Command::Db(args) => db::run(args),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn load_model(bundle: Option<&Path>, options: Options) -> anyhow::Result<Option<Model>> {
    // A device that this machine lacks is an error even when there is nothing to run on it.
    crate::nn::Engine::choose(options)?;
    Ok(bundle.map(|bundle| Model::load(bundle, options)).transpose()?)
}
